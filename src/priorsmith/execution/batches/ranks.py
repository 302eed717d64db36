"""Medians and s-values of values that are spread over batches, by bins that split where needed.

Each pass counts every batch's sorted values below a set of edges. The counts add, so the answer
does not depend on how the rows were ordered or cut.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from itertools import product
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from ...numerics.arrays import BoolArray, FloatArray, IntArray, known_order
from ..engines.base import Engine, Promises
from ..row_source import Columns, RunningMean
from ..rows import Rows, runs

_STEP = 6e-5  # the most that an s-value changes within a bin
_TIED = 1e-14  # values that differ by less than this share differ by rounding
_WAYS = 8192  # a bin that holds a median is split this many ways
_SIZES = 2.0 ** np.arange(-30, 30, 1 / 16)
_MEDIAN_EDGES = np.r_[-_SIZES[::-1], 0, _SIZES]
_LFSR_EDGES = expit(np.r_[-np.inf, np.arange(-700, -20, 0.5), np.arange(-20, 20, 0.04)])


class Sorted(NamedTuple):
    values: FloatArray
    weights: FloatArray | None

    @classmethod
    def of(cls, values: FloatArray, weights: FloatArray | None) -> "Sorted":
        """Without those that are NaN."""
        if weights is None:
            values = np.sort(values)
            return cls(values[: np.searchsorted(values, np.nan)], None)
        order = known_order(values)
        return cls(values[order], weights[order])


class _Counts(NamedTuple):
    """For each edge: the weight and sum of the values up to it, and the nearest on each side."""

    edges: FloatArray
    weight: FloatArray
    total: FloatArray
    below: FloatArray
    above: FloatArray

    @classmethod
    def of(cls, column: Sorted, edges: FloatArray) -> "_Counts":
        values, weights = column
        at = np.searchsorted(values, edges, "right")
        weight = at.astype(float) if weights is None else _sums_before(weights, at)
        total = _sums_before(values if weights is None else values * weights, at)
        known = values if len(values) else np.zeros(1)
        below = np.where(at > 0, known.take(at - 1, mode="clip"), -np.inf)
        above = np.where(at < len(values), known.take(at, mode="clip"), np.inf)
        return cls(edges, weight, total, below, above)

    def plus(self, other: "_Counts") -> "_Counts":
        """Those of both sets of values, at the same edges."""
        below, above = np.maximum(self.below, other.below), np.minimum(self.above, other.above)
        weight, total = self.weight + other.weight, self.total + other.total
        return _Counts(self.edges, weight, total, below, above)

    def with_edges_of(self, other: "_Counts") -> "_Counts":
        """Those of the same values, at both sets of edges."""
        _, order = np.unique(np.r_[self.edges, other.edges], return_index=True)
        return _Counts(*np.hstack([self, other])[:, order])

    @property
    def spans(self) -> tuple[FloatArray, FloatArray]:
        """The least and the greatest value in each bin; the wrong way round if it is empty."""
        return self.above[:-1], self.below[1:]


def _sums_before(terms: FloatArray, places: IntArray) -> FloatArray:
    """The sum of the terms before each of these places, which are in order."""
    ends = np.r_[0, places]
    fresh = np.diff(ends) > 0
    sums = np.zeros(len(places))
    if fresh.any():
        sums[fresh] = np.add.reduceat(terms[: ends[-1]], ends[:-1][fresh])
    return np.cumsum(sums)


def merged_by_key(merge: Callable, first: Mapping, second: Mapping) -> dict:
    return {**second, **{k: merge(v, second[k]) if k in second else v for k, v in first.items()}}


def _refined(
    engine: Engine,
    columns: Promises,
    start: FloatArray,
    ways: Callable[[_Counts], IntArray],
    title: str,
) -> dict[Hashable, _Counts]:
    """Split each bin as many ways as `ways` asks, until it asks for no more.

    Each of `columns` is a dict of `Sorted`, by a key such as the group.
    """
    found: dict[Hashable, _Counts] = {}
    first, edges = np.r_[-np.inf, start, np.inf], None
    while edges is None or edges:
        each = engine.map(partial(_count, first, edges), columns)
        counted = engine.total(each, partial(merged_by_key, _Counts.plus), title)
        found = merged_by_key(_Counts.with_edges_of, found, counted)
        added = {key: _splits(found[key].spans, ways(found[key])) for key in counted}
        edges = {key: new for key, new in added.items() if len(new)}
    return found


def _count(first: FloatArray, edges: Mapping | None, columns: Mapping) -> dict[Hashable, _Counts]:
    wanted = dict.fromkeys(columns, first) if edges is None else edges
    return {key: _Counts.of(own, wanted[key]) for key, own in columns.items() if key in wanted}


def _splits(spans: tuple[FloatArray, FloatArray], ways: IntArray) -> FloatArray:
    """Edges in even steps of a float's bits, which no outlier stretches. No bin straddles 0."""
    low, high = spans
    split = (ways > 1) & (low < high)
    low, high, ways = low[split], high[split], ways[split]
    first, last = (np.sign(end).astype(int) * np.abs(end).view(np.int64) for end in (low, high))
    own = np.repeat(np.arange(len(ways)), ways - 1)
    step = np.arange(len(own)) - np.r_[0, np.cumsum(ways - 1)][own] + 1
    bits = first[own] + ((last - first)[own] * (step / ways[own])).astype(np.int64)
    return np.sign(bits) * np.abs(bits).view(np.float64)


def medians(engine: Engine, columns: Promises) -> dict[Hashable, float]:
    """Exactly what `weighted_median` gives for each whole column."""

    def middle(counts: _Counts) -> IntArray:
        halves = counts.weight[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12])
        return np.searchsorted(counts.weight[1:], halves)

    def ways(counts: _Counts) -> IntArray:
        return _WAYS * np.isin(np.arange(len(counts.weight) - 1), middle(counts))

    found = _refined(engine, columns, _MEDIAN_EDGES, ways, "Finding the centre")
    return {key: float(own.below[1:][middle(own)].sum() / 2) for key, own in found.items()}


def s_value_curves(
    engine: Engine, lfsr: Promises, title: str = "Ranking"
) -> dict[Hashable, tuple[FloatArray, FloatArray]]:
    """For each column of lfsr, points between which its s-values can be interpolated."""

    def running(counts: _Counts) -> FloatArray:
        alone = np.maximum(counts.below, min(counts.above[0], 1))
        return np.divide(counts.total, counts.weight, out=alone, where=counts.weight > 0)

    def apart(counts: _Counts) -> BoolArray:
        low, high = counts.spans
        return high * (1 - _TIED) > low

    def ways(counts: _Counts) -> IntArray:
        steps = np.diff(running(counts)) / _STEP
        return np.where((steps > 1) & apart(counts), np.ceil(1.5 * steps) + 2, 0).astype(np.intp)

    curves = {}
    for key, counts in _refined(engine, lfsr, _LFSR_EDGES, ways, title).items():
        (low, high), s = counts.spans, running(counts)
        if (filled := low <= high).any():
            start = np.where(apart(counts), s[:-1], s[1:])
            curves[key] = np.c_[low, high][filled].ravel(), np.c_[start, s[1:]][filled].ravel()
    return curves


def with_running_means(engine: Engine, rows: Promises, columns: Promises, title: str) -> Promises:
    """Each batch's columns, with every `RunningMean` worked out over the whole table."""
    columns = engine.keep(columns)
    curves = s_value_curves(engine, engine.map(_sorted, rows, columns), title)
    means = engine.map(partial(_running_means, curves), rows, columns)
    return engine.map(or_, columns, engine.keep(means))


def _to_rank(
    rows: Rows, columns: Columns
) -> Iterator[tuple[tuple[str, int, int], Any, FloatArray]]:
    """The values that are ranked together, by column, outcome and group, with their rows."""
    asked = {name: own for name, own in columns.items() if isinstance(own, RunningMean)}
    for (name, column), (group, own) in product(asked.items(), runs(rows.groups)):
        for line, values in enumerate(column.lines):
            yield (name, line, group), own, values[own]


def _sorted(rows: Rows, columns: Columns) -> dict[Hashable, Sorted]:
    weights = rows.data.weights
    return {
        key: Sorted.of(values, None if weights is None else weights[own])
        for key, own, values in _to_rank(rows, columns)
    }


def _running_means(curves: Mapping, rows: Rows, columns: Columns) -> Columns:
    asked = {name: own for name, own in columns.items() if isinstance(own, RunningMean)}
    means = {name: np.full(own.lines.shape, np.nan) for name, own in asked.items()}
    for key, own, values in _to_rank(rows, columns):
        if key in curves:
            found, order = np.full(len(values), np.nan), known_order(values)
            found[order] = np.interp(values[order], *curves[key])  # ten times as fast in order
            means[key[0]][key[1], own] = found
    return {name: means[name].T.reshape(own.values.shape) for name, own in asked.items()}
