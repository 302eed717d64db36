"""The maxima of many functions of one variable: scan a grid, then close in on its best points."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .arrays import EVERY, BoolArray, FloatArray, Floats, IntArray

_GOLDEN = (3 - 5**0.5) / 2


class Peak(NamedTuple):
    height: FloatArray
    place: FloatArray
    width: FloatArray  # the sd of a bell whose log is so curved; a scale, not a precise figure


def maximise(
    function: Callable[[FloatArray, IntArray | slice], FloatArray],
    grid: FloatArray,
    floor: Floats = 0.0,
    blur: Floats = 0.0,
    values: FloatArray | None = None,
) -> Peak:
    """The highest point of each problem. `grid` is (points, problems), sorted.

    `function(x, which)` takes (points, chosen) for the problems `which`, an index or a full slice.
    The two best local maxima on the grid are refined until their brackets' values agree to ten
    digits, or within `floor`. Points of the grid that lie within `blur` count as one.
    """
    values = np.fmax(function(grid, EVERY) if values is None else values, -np.inf)
    count, problems = grid.shape[1], np.arange(grid.shape[1])
    before, fresh, after = _neighbours(grid, blur)
    left, right = values[before, problems], values[after, problems]
    summits = fresh & (values >= np.maximum(left, right)) & (values > np.minimum(left, right))
    heights = np.where(summits, values, -np.inf)
    first = np.where(summits.any(axis=0), heights.argmax(axis=0), values.argmax(axis=0))
    heights[first, problems] = -np.inf
    twice = np.flatnonzero(heights.max(axis=0) > -np.inf)
    which = np.concatenate([problems, twice])
    middle = np.concatenate([first, heights[:, twice].argmax(axis=0)])
    three = np.array([before[middle, which], middle, after[middle, which]])
    floor = (floor + np.zeros(count))[which]
    with np.errstate(all="ignore"):
        found = _refine(function, grid[three, which], values[three, which], which, floor)
        wins = count + np.flatnonzero(found[4, count:] > found[4, twice])
        found[:, which[wins]] = found[:, wins]
        a, x, b, at_a, best, at_b, _ = found[:, :count]
        curvature = 2 * ((best - at_a) / (x - a) + (best - at_b) / (b - x)) / (b - a)
        # At an end of the grid only a slope is known, and on a flat top nothing.
        width = np.where(curvature > 0, curvature**-0.5, (b - a) / (2 * best - at_a - at_b))
    return Peak(best, x, np.fmin(width, 100 * (b - a)))


def _refine(
    function: Callable,
    places: FloatArray,
    heights: FloatArray,
    which: IntArray,
    floor: FloatArray,
) -> FloatArray:
    """Narrow brackets (3, problems). The best point is always kept, so kinks do no harm."""
    found = state = np.vstack([places, heights, floor])
    active = np.arange(len(which))
    for turn in range(150):
        a, x, b, at_a, best, at_b, floor = found[:, active] = state
        enough = np.maximum(floor, 1e-10 * np.abs(best))
        # A bracket whose best point is its end may hide a hump, until it has been probed.
        loose = (best - np.minimum(at_a, at_b) > enough) | ((turn == 0) & ((a == x) | (b == x)))
        loose &= b - a > 4e-16 * np.abs(x)
        if not loose.any():
            break
        active, enough, state = active[loose], enough[loose], state[:, loose]
        a, x, b, at_a, best, at_b, floor = state
        probe = x + _step(x - a, b - x, best - at_a, best - at_b, enough, golden=turn % 3 == 2)
        value = np.fmax(function(probe[None], which[active])[0], -np.inf)
        better = value > best
        end, at_end = np.where(better, x, probe), np.where(better, best, value)
        moves_left = better == (probe > x)
        state[0], state[3] = np.where(moves_left, end, a), np.where(moves_left, at_end, at_a)
        state[2], state[5] = np.where(moves_left, b, end), np.where(moves_left, at_b, at_end)
        state[1], state[4] = np.where(better, probe, x), np.maximum(value, best)
    return found


def _step(
    left: FloatArray,
    right: FloatArray,
    rise: FloatArray,
    fall: FloatArray,
    enough: FloatArray,
    golden: bool,
) -> FloatArray:
    """To the top of the parabola through a bracket, or else a golden section of its longer side."""
    section = np.where(right > left, right, -left) * np.where(left * right > 0, _GOLDEN, 0.02)
    curvature = (rise / left + fall / right) / (left + right)
    step = (rise / left / curvature - left) / 2
    # Once at the top, a short step to the lower side is what closes the bracket.
    least = 0.5 * np.sqrt(enough / curvature)
    arrived = np.abs(step) < least
    step = np.where(arrived, np.where(fall > rise, least, -least), step)
    usable = (-left < step) & (step < right) & (step != 0)
    return np.where(usable & (arrived | (not golden)), step, section)


def _neighbours(grid: FloatArray, blur: Floats) -> tuple[IntArray, BoolArray, IntArray]:
    """Where each run of nearly equal points starts, and a point of the runs before and after."""
    fresh = np.ones(grid.shape, bool)
    fresh[1:] = np.diff(grid, axis=0) > 1e-13 * np.abs(grid[1:]) + blur
    index = np.arange(len(grid))[:, None] + np.zeros(grid.shape, np.intp)
    after = np.full(grid.shape, len(grid))
    after[:-1] = np.minimum.accumulate(np.where(fresh, index, after)[:0:-1])[::-1]
    return np.maximum(index - 1, 0), fresh, np.where(after < len(grid), after, index)
