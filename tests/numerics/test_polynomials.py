import numpy as np
import pytest
from numpy.polynomial import chebyshev, polynomial

from priorsmith.numerics.polynomials import polynomial_at, powers_through, series_through


def test_a_polynomial_is_recovered_from_uneven_nodes_of_its_own():
    rng = np.random.default_rng(0)
    powers, nodes = rng.normal(size=(5, 7)), np.cumsum(rng.uniform(0.2, 1, (5, 7)), axis=0) - 1
    values = polynomial.polyval(nodes, powers, tensor=False)
    assert powers_through(nodes, values) == pytest.approx(powers, abs=1e-9)
    assert polynomial_at(powers, nodes) == pytest.approx(values)


def test_a_series_is_recovered_from_shared_nodes():
    series, nodes = np.random.default_rng(0).normal(size=(6, 3)), chebyshev.chebpts2(6)
    assert series_through(nodes, chebyshev.chebval(nodes, series).T) == pytest.approx(series)
