import numpy as np
import pytest
from scipy import stats

from priorsmith.numerics.mixture_weights import solve_weights


def test_mixture_weights_meet_the_conditions_for_an_optimum():
    rng = np.random.default_rng(0)
    x = rng.normal(rng.choice([-2, 3], 500), 1)
    logs = stats.norm.logpdf(x, np.linspace(-6, 6, 80)[:, None])
    found = solve_weights(logs.copy(), np.ones(500), 1e-6)
    marginal = found.weights @ np.exp(logs[found.columns])
    assert found.log_likelihood == pytest.approx(np.log(marginal).sum())
    assert (np.exp(logs) / marginal).mean(axis=1).max() < 1 + 1e-8
