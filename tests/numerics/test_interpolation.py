import pickle

import numpy as np
import pytest

from priorsmith.numerics.interpolation import NODES, Interpolant, Points

ALLOWED = 1e-5


def truth(x, y):
    """Something smooth, something with a slanting kink, and a constant."""
    return np.array([np.tanh(x * np.exp(y)) + x, np.maximum(x - y, 0.3), 0 * x + 0.1])


class Counted:
    def __init__(self):
        self.calls = 0

    def __call__(self, points):
        self.calls += points.shape[1]
        values = truth(*points)
        return values, np.full(values.shape, ALLOWED)


def scattered(count, seed=0):
    rng = np.random.default_rng(seed)
    return 2 * rng.standard_t(3, count), rng.normal(0, 0.3, count)


def looked_up(interpolant, exact, x, y, total, outputs=3):
    found = np.full((outputs, len(x)), np.nan)
    left = interpolant.fill(found, exact, Points.of(x, y, np.arange(len(x))), total)
    assert sorted(left) == np.flatnonzero(np.isnan(found).any(axis=0)).tolist()
    return found


def test_values_are_within_the_error_allowed_and_kinks_are_left_out():
    (x, y), exact = scattered(60_000), Counted()
    found = looked_up(Interpolant(), exact, x, y, len(x))
    assert np.nanmax(np.abs(found - truth(x, y))) < ALLOWED
    assert np.isnan(found[0]).mean() < 0.1 and 0 < np.isnan(found[1]).mean() < 0.25
    assert set(found[2][~np.isnan(found[2])]) == {0.1}
    assert exact.calls < len(x) / 4


def test_batches_share_tiles_and_a_point_gets_one_value_in_all_of_them():
    (x, y), exact, shared = scattered(40_000), Counted(), Interpolant()
    first = looked_up(shared, exact, x[:30_000], y[:30_000], 10**6)
    built, copy = exact.calls, pickle.loads(pickle.dumps(shared))
    for interpolant in (copy, Interpolant()):
        second = looked_up(interpolant, Counted(), x[29_990:], y[29_990:], 10**6)
        assert second[0, :10].tolist() == first[0, -10:].tolist()
    looked_up(shared, exact, x[:30_000], y[:30_000], 10**6)
    assert exact.calls == built


def test_a_few_points_are_not_worth_a_tile():
    exact = Counted()
    assert np.isnan(looked_up(Interpolant(), exact, *scattered(NODES), NODES)).all()
    assert exact.calls == 0


@pytest.mark.parametrize("size", [1e-200, 1e3, 1e200])
def test_points_may_lie_anywhere_that_floats_reach(size):
    rng = np.random.default_rng(1)
    x, y = size * rng.uniform(-1, 1, 5000), rng.uniform(-200.9, -200.1, 5000)

    def plane(points):
        values = np.array([points[0] / max(size, 1) + points[1]])
        return values, np.full(values.shape, ALLOWED)

    found = looked_up(Interpolant(), plane, x, y, 10**6, outputs=1)
    assert found == pytest.approx(plane(np.array([x, y]))[0], abs=ALLOWED)
