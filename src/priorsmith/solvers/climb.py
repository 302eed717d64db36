"""The maxima of many functions of one variable: scan a grid, then close in by golden sections."""

from collections.abc import Callable

import numpy as np

from .arrays import Array

_GOLDEN = (3 - 5**0.5) / 2


def climb(
    function: Callable[[Array], Array],
    grid: Array,
    values: Array,
    floor: Array = 0.0,
    peaks: int = 2,
    blur: Array = 0.0,
) -> tuple[Array, Array]:
    """The highest value of each problem, and its place. `grid` is (points, problems), sorted.

    The best `peaks` local maxima of `values` on the grid are each refined, so `function` takes
    (peaks, problems). It stops when a bracket's values agree to ten digits, or within `floor`.
    Kinks and plateaus do no harm, since the best point so far is always kept. Points of the grid
    that lie within `blur` of each other count as one.
    """
    values = np.where(np.isnan(values), -np.inf, values)
    before, after = _neighbours(grid, blur)
    sides = [np.take_along_axis(values, side, 0) for side in (before, after)]
    first = np.take_along_axis(after, before, 0) == np.arange(len(grid))[:, None]
    first[0] = True
    summit = first & (values >= np.maximum(*sides)) & (values > np.minimum(*sides))
    heights = np.where(summit, values, -np.inf)
    picks = []
    for _ in range(peaks):
        pick = np.where(
            heights.max(axis=0) > -np.inf, heights.argmax(axis=0), values.argmax(axis=0)
        )
        np.put_along_axis(heights, pick[None], -np.inf, 0)
        picks.append(pick)
    middle = np.array(picks)
    three = np.take_along_axis(before, middle, 0), middle, np.take_along_axis(after, middle, 0)
    (a, x, b), (at_a, best, at_b) = (
        [np.take_along_axis(column, index, 0) for index in three] for column in (grid, values)
    )
    for _ in range(90):
        with np.errstate(invalid="ignore"):
            spread = best - np.minimum(at_a, at_b)
        # A lower peak is given up once it is clear that it cannot catch the highest.
        behind = best + 4 * spread < best.max(axis=0)
        loose = (spread > np.maximum(floor, 1e-10 * np.abs(best))) & (b - a > 4e-16 * np.abs(x))
        if not (loose & ~behind).any():
            break
        rightward = b - x > x - a
        probe = x + _GOLDEN * (np.where(rightward, b, a) - x)
        found = np.fmax(function(probe), -np.inf)
        better = found > best
        end, at_end = np.where(better, x, probe), np.where(better, best, found)
        left = better == rightward
        a, at_a = np.where(left, end, a), np.where(left, at_end, at_a)
        b, at_b = np.where(left, b, end), np.where(left, at_b, at_end)
        x, best = np.where(better, probe, x), np.maximum(found, best)
    return best.max(axis=0), np.take_along_axis(x, best.argmax(axis=0)[None], 0)[0]


def _neighbours(grid: Array, blur: Array) -> tuple[Array, Array]:
    """The first index of the runs before and after each point's own run of nearly equal points."""
    index, gaps = np.arange(len(grid))[:, None], np.diff(grid, axis=0)
    fresh = np.ones(grid.shape, bool)
    fresh[1:] = gaps > 1e-13 * np.abs(grid[1:]) + blur
    own = np.maximum.accumulate(index * fresh, axis=0)
    before = np.take_along_axis(own, np.maximum(own - 1, 0), 0)
    later = np.minimum.accumulate(np.where(fresh, index, len(grid))[::-1], axis=0)[::-1]
    after = np.vstack([later[1:], np.full_like(later[:1], len(grid))])
    return before, np.where(after < len(grid), after, own)
