"""Where each row stands among the others, how sure that is, and its chance of being the highest.

A row's true rank is 1 plus the number of rows above it. Each posterior is sketched by a few of its
quantiles, and all else works on the sketches, in time that is linear in the rows.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import log_ndtr, ndtri

from ..bayes.rowwise import Posteriors
from ..numerics.arrays import TINY, FloatArray, IntArray
from .sketches import Sketches

COLUMNS = ("rank", "rank_lower", "rank_upper", "prob_best")
_BUDGET = 100_000  # points that stand for all the posteriors together
_FARTHEST, _LOWEST = 6.0, -4.5  # the probits beyond which a posterior is taken to have nothing
_GOLDEN = 0.6180339887498949


def ranks(
    posteriors: Posteriors,
    columns: Mapping[str, FloatArray],
    level: float,
    groups: IntArray | None = None,
) -> dict[str, FloatArray]:
    """Each row's place in its group by posterior mean, an interval, and its chance of being top.

    Rank 1 is the highest, and equal rows share a rank. `columns` are the table's, at this level.
    """
    mean, weights = columns["posterior_mean"], posteriors.data.weights
    found = np.full((len(COLUMNS), len(mean)), np.nan)
    groups = np.zeros(len(mean), np.intp) if groups is None else groups
    counts = np.ones(len(mean)) if weights is None else weights
    rows = np.flatnonzero(np.isfinite(columns["posterior_upper"]) & (counts > 0))
    if len(rows):
        rows = rows[_order(groups[rows], -mean[rows])]
        groups, counts = _numbered(groups[rows]), counts[rows]
        sketch = Sketches.of(posteriors, columns, rows)
        place = _places(mean[rows], groups, counts)
        best, worst = _true_ranks(sketch, level, groups, counts)
        top = _chance_of_top(sketch, groups, counts)
        each = place, np.minimum(best, place), np.maximum(worst, place), top
        for line, values in zip(found, each, strict=True):
            line[rows] = values
    return dict(zip(COLUMNS, found, strict=True))


def _order(groups: IntArray, values: FloatArray) -> IntArray:
    """By group and then by value. Lines of values share the rows' groups."""
    order = np.argsort(values, axis=None)
    if groups.any():
        order = order[np.argsort(groups[order % len(groups)], kind="stable")]
    return order


def _numbered(groups: IntArray) -> IntArray:
    """Sorted groups, numbered from 0 with none left out."""
    return np.r_[0, np.cumsum(np.diff(groups) > 0)]


def _starts(groups: IntArray) -> IntArray:
    return np.flatnonzero(np.r_[True, np.diff(groups) > 0])


def _places(mean: FloatArray, groups: IntArray, counts: FloatArray) -> FloatArray:
    before = np.cumsum(counts) - counts
    fresh = np.r_[True, (mean[1:] != mean[:-1]) | (groups[1:] != groups[:-1])]
    return 1 + np.maximum.accumulate(before * fresh) - before[_starts(groups)][groups]


def _true_ranks(
    sketch: Sketches, level: float, groups: IntArray, counts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The ends of each row's interval.

    Were its value known, the number of rows above it would be a sum of independent chances, with a
    mean and a variance. Doubt about its own value adds to that variance, on each side.
    """
    z, tail = ndtri((1 + level) / 2), (1 - level) / 2
    low, middle, high = (sketch.quantile(probit) for probit in (-z, 0.0, z))
    # Rows that tie with an end, as exact nulls do, could lie on either side of it.
    places = np.array([low, middle, high])
    places += [[-1], [1], [1]] * (3e-16 * np.abs(places) + TINY)
    own = np.array([[1 - tail], [0.5], [tail]]) * (high > low)
    above, variance = _rows_above(sketch, places, groups, counts)
    above[0] -= high == low
    above, variance = above - own, np.maximum(variance - own * (1 - own), 0)
    worst, best = (
        above[1]
        + side * np.sqrt((above[end] - above[1]) ** 2 + z**2 * (variance[end] + variance[1]) / 2)
        for end, side in ((0, 1), (2, -1))
    )
    size = np.bincount(groups, counts)[groups]
    return np.clip(np.rint(1 + best), 1, size), np.clip(np.rint(1 + worst), 1, size)


def _rows_above(
    sketch: Sketches, places: FloatArray, groups: IntArray, counts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The mean and variance of the number of a row's group that lie above each of its `places`.

    Every posterior is cut into equal slices, each a point, and one sort counts them all. The points
    are staggered from row to row, so that many rows need few of them.
    """
    rows = len(groups)
    wanted = 300 / np.sqrt(np.median(np.bincount(groups)))
    slices = int(np.clip(max(wanted if groups.any() else 0, _BUDGET / rows), 2, 400))
    stagger = 0.5 if slices > 100 else (0.5 + _GOLDEN * np.arange(rows)) % 1
    tails = (np.arange(slices)[:, None] + np.clip(stagger, 1e-6, 1 - 1e-6)) / slices
    points = sketch.quantile(-ndtri(tails))
    edges = np.arange(slices + 1)[:, None] / slices
    values = np.concatenate([points, places])
    order = _order(groups, np.negative(values, out=values))
    is_place = order >= points.size
    passed = np.flatnonzero(is_place)
    which, order = order[passed] - points.size, order[np.flatnonzero(~is_place)]
    before = np.empty(places.size, np.intp)  # how many points come before each place
    before[which] = passed - np.arange(places.size)
    mean, variance = (
        np.r_[0, np.cumsum((np.diff(moment, axis=0) * counts).take(order))][before]
        for moment in (edges, edges * (1 - edges))
    )
    sizes = np.bincount(groups, counts)
    return mean.reshape(-1, rows) - (np.cumsum(sizes) - sizes)[groups], variance.reshape(-1, rows)


def _chance_of_top(sketch: Sketches, groups: IntArray, counts: FloatArray) -> FloatArray:
    """Step down through the values that each group's highest could take.

    The chance that it lies within a step is the fall in the product of the rows' cdfs. The rows
    share that by how far the log of each one's cdf falls, so the chances add up to 1.
    """
    probits = np.linspace(_FARTHEST, _LOWEST, int(np.clip(2 * _BUDGET / len(groups), 30, 120)))
    reach, found = sketch.quantile(_FARTHEST), np.zeros(len(groups))
    floor = np.maximum.reduceat(sketch.quantile(_LOWEST), _starts(groups))
    rivals = np.flatnonzero(reach >= floor[groups])
    sketch, groups, counts, reach = (
        sketch.take(rivals),
        groups[rivals],
        counts[rivals],
        reach[rivals],
    )
    starts, chance = _starts(groups), np.zeros(len(groups))
    log_cdf, below = np.zeros(len(groups)), np.ones(len(starts))
    for probit in probits:
        value = np.maximum.reduceat(sketch.quantile(probit), starts)[groups]
        if probit == probits[-1]:  # what is left lies on point masses at this value
            value = np.nextafter(value, -np.inf)
        rows = np.flatnonzero(reach > value)
        lower = log_ndtr(np.maximum(sketch.take(rows).probit(value[rows]), -30))
        falls = np.maximum(log_cdf[rows] - lower, 0)
        total = np.bincount(groups[rows], falls * counts[rows], len(starts))
        within = -below * np.expm1(-total)
        chance[rows] += falls * (within / np.maximum(total, TINY))[groups[rows]]
        log_cdf[rows] -= falls
        below -= within
        if below.max() < 1e-4:
            break
    found[rivals] = chance / np.add.reduceat(chance * counts, starts)[groups]
    return found
