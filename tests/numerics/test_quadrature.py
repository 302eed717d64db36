import numpy as np
import pytest
from scipy import special

from priorsmith.numerics.maxima import maximise
from priorsmith.numerics.quadrature import ladder, legendre_rule, panel_rule, resolve


def test_panels_are_split_until_they_resolve_a_cliff_far_from_the_peak():
    slopes = np.array([[0.02], [0.3], [30.0]])

    def log_f(x, which=slice(None)):
        return slopes[which] * x - np.exp(np.minimum(x, 700))

    grid = ladder(np.zeros(3), 1, 3.0 ** np.arange(6)).T
    peak = maximise(lambda at, own: log_f(at.T, own).T, grid, floor=1).place
    edges, values = resolve(log_f, ladder(peak, 1, np.array([3.0, 30, 2000])))
    integrals = (panel_rule(edges)[1] * np.exp(values)).sum(axis=(1, 2))
    assert integrals == pytest.approx(special.gamma(slopes[:, 0]), rel=1e-7)


def test_a_legendre_rule_is_exact_to_twice_its_order():
    nodes, weights = legendre_rule(5)
    powers = np.arange(10)
    assert nodes ** powers[:, None] @ weights == pytest.approx(1 / (powers + 1), rel=1e-13)
