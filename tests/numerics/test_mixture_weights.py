import numpy as np
import pytest
from scipy import stats
from scipy.optimize import nnls

from priorsmith.numerics.mixture_weights import nonnegative_minimum, solve_weights


def test_mixture_weights_meet_the_conditions_for_an_optimum():
    rng = np.random.default_rng(0)
    x = rng.normal(rng.choice([-2, 3], 500), 1)
    logs = stats.norm.logpdf(x, np.linspace(-6, 6, 80)[:, None])
    found = solve_weights(logs.copy(), np.ones(500), 1e-6)
    marginal = found.weights @ np.exp(logs[found.columns])
    assert found.log_likelihood == pytest.approx(np.log(marginal).sum())
    assert (np.exp(logs) / marginal).mean(axis=1).max() < 1 + 1e-8


def test_a_search_gives_up_only_on_a_goal_that_is_out_of_reach():
    x = np.append(np.random.default_rng(0).standard_t(4, 2000), 40)
    logs = stats.norm.logpdf(x, np.linspace(-45, 45, 300)[:, None], 0.5)

    def reached(**options):
        return solve_weights(logs.copy(), np.ones(len(x)), 1e-4, **options).log_likelihood

    best = reached()
    assert reached(goal=best - 1) == pytest.approx(best, abs=1e-3)
    assert reached(goal=best + 1000) < best - 0.01


@pytest.mark.parametrize("width", [0.02, 0.1, 0.4])
def test_the_nonnegative_minimum_is_that_of_nnls_however_alike_the_columns(width):
    x, places = np.linspace(0, 1, 200)[:, None], np.linspace(0, 1, 30)
    design = np.exp(-(((x - places) / width) ** 2))
    y = np.random.default_rng(0).normal(np.sin(9 * x[:, 0]) + 0.5, 0.3)
    found = nonnegative_minimum(design.T @ design + 1e-12 * np.eye(30), design.T @ y)
    assert found.min() >= 0
    assert np.linalg.norm(design @ found - y) == pytest.approx(nnls(design, y)[1], rel=1e-8)
