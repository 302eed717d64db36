"""Rows as the methods see them: groups side by side, at up to three levels of detail."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..likelihoods import Likelihood
from ..likelihoods.base import Chart
from ..likelihoods.summary import Anchor, Summary
from ..solvers.arrays import Array, weighted_median

SUMMARISE_FROM = 1000  # rows; fewer are used as they are
_SKETCH_FROM = 150
_MOST_SHEETS = 32


@dataclass(frozen=True, eq=False)
class Sample:
    """Ordinary rows as (groups, rows) arrays. Shorter groups are padded with rows of weight 0."""

    data: Likelihood
    weights: Array
    covariates: Array | None = None  # (groups, rows, covariates)
    offset: Array = 0.0  # a known move of each row's centre

    @cached_property
    def chart(self) -> Chart:
        return self.data.chart()

    @property
    def shape(self) -> tuple[int, int]:
        return self.data.observed.shape

    def __getitem__(self, index: tuple) -> "Sample":
        columns = (self.weights, self.covariates, self.offset)
        return Sample(self.data[index], *(c[index] if np.ndim(c) else c for c in columns))

    def total(self, values: Array) -> Array:
        """The weighted sum over each group's rows."""
        return np.einsum("...n,...n->...", *np.broadcast_arrays(values, self.weights))


@dataclass(frozen=True, eq=False)
class Frame:
    """Where each group's data lie on the link scale, and how finely they see. All are (groups,)."""

    count: Array
    origin: Array  # the median estimate
    noise: Array  # the median se
    unit: Array  # the estimates' robust spread, and at least the noise
    reach: Array  # the distance from the origin to the farthest estimate
    resolution: Array  # a prior narrower than this cannot be told from a point
    finest: Array  # the smallest se

    @classmethod
    def of(cls, sample: Sample) -> "Frame":
        estimate, se, _ = sample.chart
        estimate, weights = estimate - sample.offset, sample.weights
        origin, noise = weighted_median(np.stack([estimate, se]), weights)
        distance = np.abs(estimate - origin[:, None])
        unit = np.maximum(1.4826 * weighted_median(distance, weights), noise)
        finest = se.min(axis=-1)
        resolution = finest * (2 / sample.total((finest[:, None] / se) ** 4)) ** 0.25
        reach = np.maximum(distance.max(axis=-1), unit)
        return cls(weights.sum(axis=-1), origin, noise, unit, reach, resolution, finest)

    def __getitem__(self, groups: Array) -> "Frame":
        return Frame(*(column[groups] for column in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Training:
    """What a method learns from: the rows, a summary of them, or both.

    A table too large for memory arrives as a summary alone, with a row of it as `template`.
    """

    rows: Sample | None
    given_summary: Summary | None = None
    template: Likelihood | None = None

    @property
    def data(self) -> Likelihood:
        """Some of the data, for its kind."""
        return self.template if self.rows is None else self.rows.data  # type: ignore[return-value]

    @property
    def size(self) -> float:
        """The number of rows held for each group."""
        return np.inf if self.rows is None else self.rows.shape[1]

    @cached_property
    def summary(self) -> Summary | None:
        rows = self.rows
        if rows is None:
            return self.given_summary
        if rows.shape[0] > 1 or rows.covariates is not None or not can_summarise(rows.data):
            return None
        chart = Chart(*(column[0] if np.ndim(column) else column for column in rows.chart))
        weights = None if rows.weights.strides[1] == 0 else rows.weights[0]
        chart = with_few_sheets(chart)
        return Summary.of(chart, weights, Anchor.of(chart, weights))

    def points(self, summary: Summary) -> Sample:
        chart, weights = summary.points()
        data = self.data.from_chart(Chart(*(column[None] for column in chart)))
        return Sample(data, weights[None])  # type: ignore[arg-type]

    def sample(self, exact_up_to: float, thinned: bool = True) -> Sample:
        """The rows themselves if there are at most this many, and otherwise their summary."""
        if self.size <= exact_up_to or self.summary is None:
            return self.rows  # type: ignore[return-value]
        return self._thinned if thinned else self.points(self.summary)

    @cached_property
    def _thinned(self) -> Sample:
        return self.points(self.summary.thinned())  # type: ignore[union-attr]

    @property
    def working(self) -> Sample:
        """Accurate enough for any integral, and no larger."""
        return self.sample(SUMMARISE_FROM)

    @cached_property
    def sketch(self) -> Sample:
        """A rough few points, for finding where to start."""
        if self.size > _SKETCH_FROM and self.summary is not None:
            return self.points(self.summary.thinned(coarseness=3))
        rows = self.working
        if self.size <= 2 * SUMMARISE_FROM:
            return rows
        # Every so many rows in order of estimate, and all of both tails.
        order, stride = np.argsort(rows.chart.estimate[0]), int(self.size // SUMMARISE_FROM)
        picked = np.r_[order[:20], order[20:-20:stride], order[-20:]]
        factor = np.r_[np.ones(20), np.full(len(picked) - 40, stride), np.ones(20)]
        return replace(rows[:, picked], weights=rows.weights[:, picked] * factor)

    @cached_property
    def frame(self) -> Frame:
        return Frame.of(self.working)


def can_summarise(data: Likelihood) -> bool:
    return data.from_chart(Chart(*np.ones((3, 1)))) is not None


def with_few_sheets(chart: Chart) -> Chart:
    """Degrees of freedom with 1 / df rounded to 0.001, since each value is a sheet of cells."""
    if np.ndim(chart.sheet) == 0 or chart.sheet.max() <= 1:
        return chart
    whole = (chart.sheet == np.round(chart.sheet)) & (chart.sheet <= _MOST_SHEETS)
    rounded = 1 / np.maximum(np.round(1 / chart.sheet, 3), 1e-6)
    return chart._replace(sheet=np.where(whole, chart.sheet, rounded))
