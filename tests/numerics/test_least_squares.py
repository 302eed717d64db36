import numpy as np
import pytest

from priorsmith.numerics.least_squares import highest, levenberg_marquardt


def test_every_start_follows_rosenbrocks_valley_to_its_end():
    def misses(point):
        x, y = point
        return np.array([10 * (y - x**2), 1 - x])

    points, miss, _ = levenberg_marquardt(misses, np.array([[-1.2, 1], [0, 0], [3, -2]]))
    assert points == pytest.approx(np.ones((3, 2)), abs=1e-10)
    assert np.abs(miss).max() < 1e-10


def test_a_start_with_no_value_is_reported_and_leaves_the_others_alone():
    with np.errstate(invalid="ignore"):
        points, miss, _ = levenberg_marquardt(lambda x: np.log(x) - 1, np.array([[-1.0], [2.0]]))
    assert miss[0, 0] == np.inf
    assert points[1, 0] == pytest.approx(np.e)


def test_the_highest_point_of_a_sphere_lies_along_the_gradient():
    slope = np.array([1.0, 2, -2])
    top = highest(lambda x: slope @ x, lambda x: (x**2).sum(0)[None] - 1, np.ones(3), reach=9)
    assert top == pytest.approx(slope / 3, abs=1e-6)
