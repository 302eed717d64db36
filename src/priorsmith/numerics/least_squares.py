"""Nonlinear least squares from many starts at once, and the best among exact solutions.

`newton.ascend` needs a regular top. Here there may be fewer equations than unknowns, so that the
solutions are a whole surface, and the misses must vanish to the last digit.
"""

from collections.abc import Callable

import numpy as np

from .arrays import FloatArray
from .newton import stencil

# From coordinates (size, count) to values (values, count).
Batched = Callable[[FloatArray], FloatArray]
_NUDGE = 1e-6


def with_slopes(function: Batched, points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Values (count, values) and central differences (count, values, size), from one call."""
    count, size = points.shape
    nudges = _NUDGE * stencil(size)[0][: 2 * size + 1].T
    values = function((points.T[..., None] + nudges[:, None]).reshape(size, -1))
    values = values.reshape(-1, count, 2 * size + 1).transpose(1, 0, 2)
    return values[..., 0], (values[..., 1 : size + 1] - values[..., size + 1 :]) / (2 * _NUDGE)


def levenberg_marquardt(
    misses: Batched, starts: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """From each start (count, size): the points, misses and slopes reached."""
    points = np.array(starts, dtype=float)
    miss, slope = with_slopes(misses, points)
    cost = _cost(miss, slope)
    lost = cost == np.inf
    miss[lost], slope[lost] = 0, 0
    damping, identity = np.full((len(points), 1, 1), 1e-5), np.eye(points.shape[1])
    for _ in range(80):
        curve, pull = slope.mT @ slope, slope.mT @ miss[..., None]
        ridge = damping * (curve.max((1, 2), keepdims=True) + 1e-30)
        step = np.linalg.solve(curve + ridge * identity, pull)[..., 0]
        going = (np.vecdot(step, pull[..., 0]) > 1e-11 * cost + 1e-28).nonzero()[0]
        if not len(going):
            break
        trial = (points - step / np.maximum(np.abs(step).max(1, keepdims=True) / 2, 1))[going]
        new_miss, new_slope = with_slopes(misses, trial)
        new_cost = _cost(new_miss, new_slope)
        better = new_cost < cost[going]
        moved = going[better]
        points[moved], cost[moved] = trial[better], new_cost[better]
        miss[moved], slope[moved] = new_miss[better], new_slope[better]
        # It falls more slowly than it rises, or in a bent valley it would swing between two sizes.
        damping[going] *= 30
        damping[moved] = np.maximum(damping[moved] / 300, 1e-14)
    miss[lost] = np.inf
    return points, miss, slope


def _cost(miss: FloatArray, slope: FloatArray) -> FloatArray:
    cost = np.vecdot(miss, miss)
    return np.where(cost + (slope * slope).sum((1, 2)) < 1e200, cost, np.inf)


def highest(height: Batched, misses: Batched, start: FloatArray, reach: float) -> FloatArray:
    """The highest point at which the misses, all independent, are zero; or the first past `reach`.

    Each Newton step runs along the surface of solutions, and is then pulled back onto it.
    """
    points, _, slopes = levenberg_marquardt(misses, start[None])
    point, slope, apart = points[0], slopes[0], 1e-4
    for _ in range(60):
        along = np.linalg.svd(slope)[2][len(slope) :]
        around = np.vstack([point, point + apart * along])
        values, slopes = with_slopes(lambda u: np.vstack([height(u), misses(u)]), around)
        if not np.isfinite(slopes).all():
            break
        prices = np.linalg.lstsq(slopes[0, 1:].T, slopes[0, 0])[0]
        rises = (slopes[:, 0] - prices @ slopes[:, 1:]) @ along.T
        bends, axes = np.linalg.eigh((rises[1:] - rises[0]) / apart)
        step = axes @ (rises[0] @ axes / np.maximum(np.abs(bends), 1e-6))
        if step @ rises[0] < 1e-14:
            break
        step = step @ along / max(np.abs(step).max() / 2, 1)
        for lengths in ([1.0], [0.3, 0.1, 0.01]):
            trials, miss, slopes = levenberg_marquardt(misses, point + np.outer(lengths, step))
            heights = np.where((np.abs(miss) < 1e-9).all(1), height(trials.T), -np.inf)
            if heights[best := np.fmax(heights, -np.inf).argmax()] > values[0, 0]:
                break
        else:
            break
        point, slope = trials[best], slopes[best]
        if np.abs(point).max() > reach:
            break
    return point
