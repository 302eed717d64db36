"""Rows as the methods see them: groups side by side, at up to three levels of detail."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

import numpy as np

from ..likelihoods import Likelihood
from ..likelihoods.base import NormalApproximation
from ..likelihoods.binning import BIN, STRIPE, Anchor, BinnedData
from ..likelihoods.selected import Selected, SelectionRule
from ..numerics.arrays import (
    BoolArray,
    FloatArray,
    Floats,
    IntArray,
    present,
    sliced,
    weighted_median,
)
from ..numerics.caching import cached_property
from ..numerics.newton import least_squares
from .selection.screen import NOTABLE, Steps, find_steps, no_steps
from .signs.z_scores import ZScores
from .thresholds import BIN_FROM, HALVED_UP_TO, SKETCH_FROM

_RUNS = 8  # in a cell of rows that cannot be binned
_MANY_CELLS = 1000  # they then span so many stripes that pairs of those can merge


@dataclass(frozen=True, eq=False)
class Sample:
    """Ordinary rows as (groups, rows) arrays. Shorter groups are padded with rows of weight 0."""

    data: Likelihood
    weights: FloatArray
    covariates: FloatArray | None = None  # (groups, rows, covariates)
    offset: Floats = 0.0  # a known move of each row's centre
    within_bin_sd: Floats = 0.0  # for a bin's point, the sd of the estimates that it stands for
    # If these few rows stand for too many to hold: adds up a function over batches of them all.
    over_all: Callable[[Callable[["Sample"], list[FloatArray]]], list[FloatArray]] | None = None
    columns: FloatArray | None = None  # (groups, rows, terms), from which `covariates` are made

    @cached_property
    def approximation(self) -> NormalApproximation:
        return self.data.normal_approximation()

    @property
    def shape(self) -> tuple[int, int]:
        return self.data.observed.shape

    def __getitem__(self, index: tuple) -> "Sample":
        covariates, terms = (
            None if c is None else c[index] for c in (self.covariates, self.columns)
        )
        offset, blur = sliced(self.offset, index), sliced(self.within_bin_sd, index)
        return Sample(self.data[index], self.weights[index], covariates, offset, blur, None, terms)

    def changed(self, change: Callable[[Likelihood], Likelihood]) -> "Sample":
        """The sample with this done to its rows, those that it stands for included."""
        if (over_all := self.over_all) is None:
            return replace(self, data=change(self.data))

        def changed_over_all(work: Callable[[Sample], list[FloatArray]]) -> list[FloatArray]:
            return over_all(lambda batch: work(batch.changed(change)))

        return replace(self, data=change(self.data), over_all=changed_over_all)

    def total(self, values: Floats | BoolArray) -> FloatArray:
        """The weighted sum over each group's rows."""
        return np.einsum("...n,...n->...", *np.broadcast_arrays(values, self.weights))


@dataclass(frozen=True, eq=False)
class DataScale:
    """Where each group's data lie on the link scale, and how finely they see. All are (groups,)."""

    count: FloatArray
    origin: FloatArray  # the estimates' robust centre
    noise: FloatArray  # the median se
    spread: FloatArray  # the estimates' robust spread, and at least the noise
    unit: FloatArray  # what is left of it by any covariates
    reach: FloatArray  # to the farthest estimate, less what a very noisy row owes to its noise
    resolution: FloatArray  # a prior narrower than this cannot be told from a point
    finest: FloatArray  # the smallest se

    @classmethod
    def of(cls, sample: Sample, symmetric: bool = False) -> "DataScale":
        estimate, se, _ = sample.approximation
        estimate, weights = estimate - sample.offset, sample.weights
        origin, noise = weighted_median(np.stack([estimate, se]), weights)
        origin = origin * (not symmetric)
        distance = np.abs(estimate - origin[:, None])
        unit = np.maximum(1.4826 * weighted_median(distance, weights), noise)
        finest = se.min(axis=-1)
        resolution = finest * (2 / sample.total((finest[:, None] / se) ** 4)) ** 0.25
        # Two steps toward a Cauchy-like centre: as robust as the median, and far less noisy.
        for _ in range(2):
            apart = (estimate - origin[:, None]) / unit[:, None]
            pull = weights / (2 + (se / unit[:, None]) ** 2 + apart**2)
            origin = origin + unit * (pull * apart).sum(axis=-1) / pull.sum(axis=-1) * (
                not symmetric
            )
        telling = np.maximum(distance * np.minimum(3 * unit[:, None] / se, 1), distance - 4 * se)
        reach = np.maximum(telling.max(axis=-1), unit)
        count, left = weights.sum(axis=-1), unit
        if sample.covariates is not None:
            design = np.concatenate([np.ones((*sample.shape, 1)), sample.covariates], axis=-1)
            fit, _ = least_squares(design, apart, pull)
            distance = np.abs(apart - (design @ fit[..., None])[..., 0]) * unit[:, None]
            bias = count / np.maximum(count - design.shape[-1], 1)
            left = np.clip(1.4826 * weighted_median(distance, weights) * bias, noise, unit)
        return cls(count, origin, noise, unit, left, reach, resolution, finest)

    def __getitem__(self, groups: IntArray) -> "DataScale":
        return DataScale(*(column[groups] for column in vars(self).values()))


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """What a method learns from: the rows, their bins, or both.

    A table too large for memory arrives as bins alone, with a row of it as `template`.
    """

    rows: Sample | None
    given_bins: BinnedData | None = None
    template: Likelihood | None = None
    given_scores: ZScores | None = field(default=None, kw_only=True)
    symmetric: bool = field(default=False, kw_only=True)  # whether the rows' signs are arbitrary
    screened: bool = field(default=False, kw_only=True)  # whether they are known to show no step

    @property
    def data(self) -> Likelihood:
        """Some of the data, for its kind."""
        return present(self.template) if self.rows is None else self.rows.data

    @property
    def size(self) -> float:
        """The number of rows held for each group."""
        return np.inf if self.rows is None else self.rows.shape[1]

    @property
    def count(self) -> float:
        """The most units in a group: its rows, with their frequencies."""
        return float(self.data_scale.count.max())

    @cached_property
    def bins(self) -> BinnedData | None:
        rows = self.rows
        if rows is None or self.given_bins is not None:
            return self.given_bins
        if rows.data.selected and np.ndim(rows.offset):
            return None
        if rows.shape[0] > 1 or rows.covariates is not None or not rows.data.supports_binning:
            return None
        approximation = NormalApproximation(*(sliced(own, 0) for own in rows.approximation))
        weights = None if rows.weights.strides[1] == 0 else rows.weights[0]
        approximation = rows.data.to_bins(
            approximation, sliced(rows.offset, 0) if np.ndim(rows.offset) else None
        )
        return BinnedData.of(approximation, weights, Anchor.of(approximation, weights))

    @cached_property
    def scores(self) -> ZScores:
        """The z scores of signed rows, as they were published."""
        if self.given_scores is not None or self.rows is None:
            return cast(ZScores, self.given_scores)
        values, weights = self.rows.data.z_scores(), self.rows.weights
        if len(values) > 1 or self.size <= BIN_FROM:
            return ZScores(values, weights)
        return ZScores.tally(values, None if weights.strides[1] == 0 else weights)

    @cached_property
    def steps(self) -> Steps:
        """For each group, any sign that its rows were selected."""
        return no_steps(len(self.data_scale.count)) if self.screened else find_steps(self.scores)

    @cached_property
    def notable_steps(self) -> Steps:
        """Only the strong ones, which spares examining the many that chance gives small groups."""
        return find_steps(self.scores, NOTABLE)

    def selected(self, rule: SelectionRule) -> "TrainingSet":
        """The same rows, given that this rule chose them."""
        wrap = partial(Selected.by, rule)
        rows = self.rows and self.rows.changed(wrap)
        template = None if self.template is None else wrap(self.template)
        if rows is None or rows.data.supports_binning:
            bins = self.bins if self.size > SKETCH_FROM else None
            return replace(self, rows=rows, given_bins=bins, template=template)
        rows = _spaced(rows, 2 * BIN_FROM) if 4 * BIN_FROM < self.size < np.inf else rows
        return replace(self, rows=rows, template=template)

    @cached_property
    def unsigned(self) -> "TrainingSet":
        """The same rows, given that their signs are arbitrary. Folding them makes sure of it."""
        rows, scores = self.rows, replace(self.scores, values=np.abs(self.scores.values))
        if rows is not None and rows.data.additive:
            rows = rows.changed(_folded)
        return replace(self, rows=rows, given_scores=scores, symmetric=True)

    @property
    def cells(self) -> float:
        return np.inf if self.bins is None else len(self.bins.weight)

    def points(self, bins: BinnedData, halved: bool = False) -> Sample:
        halved = halved and bins.weight.sum() <= HALVED_UP_TO
        approximation, weights, within_bin_sd = bins.points(halved)
        data, offset = self.data.from_bins(
            NormalApproximation(*(sliced(c, None) for c in approximation))
        )
        return Sample(data, weights[None], None, offset, within_bin_sd[None])

    def without_covariates(self) -> "TrainingSet":
        if self.rows is None or self.rows.covariates is None:
            return self
        return replace(self, rows=replace(self.rows, covariates=None))

    def gathered(self, most: float) -> Sample:
        """The rows themselves with their columns, or an even share of about `most` of them."""
        rows = present(self.rows)
        stride = int(np.ceil(rows.shape[1] / most))
        return rows[:, scattered(rows.shape[1], stride)] if stride > 1 else rows

    def sample(self, exact_up_to: float, thinned: bool = True, halved: bool = False) -> Sample:
        """The rows themselves if there are at most this many, and otherwise their bins."""
        if (self.rows is not None and self.size <= exact_up_to) or self.bins is None:
            return present(self.rows)
        return self.points(self._thinned if thinned else self.bins, halved)

    @cached_property
    def _thinned(self) -> BinnedData:
        return present(self.bins).thinned()

    @cached_property
    def working(self) -> Sample:
        """Accurate enough for any integral, and no larger."""
        return self.sample(BIN_FROM)

    @cached_property
    def rough(self) -> Sample:
        """Accurate enough to fit a flexible prior, though not to compare its likelihood."""
        if self.size > BIN_FROM and self.bins and len(self._thinned.weight) > _MANY_CELLS:
            return self.points(self.bins.thinned(stripes=2), halved=True)
        if self.bins is None and self.size > 4 * BIN_FROM and present(self.rows).shape[0] == 1:
            return _few_of_each_cell(present(self.rows))
        return self.sample(BIN_FROM, halved=True)

    @cached_property
    def sketch(self) -> Sample:
        """A rough few points, for finding where to start."""
        if self.size > SKETCH_FROM and self.bins is not None:
            points = self.points(self.bins.thinned(stripes=3, coarseness=3))
            return points if points.shape[1] < 0.9 * self.size else self.working
        rows = self.working
        # Rows that give a density alone take a quadrature each.
        few = BIN_FROM if rows.data.has_predictive else BIN_FROM // 4
        return rows if self.size <= 2 * few else _spaced(rows, few)

    @cached_property
    def data_scale(self) -> DataScale:
        return DataScale.of(self.working, self.symmetric)


def _spaced(rows: Sample, count: int) -> Sample:
    """About this many rows, evenly spaced in order of estimate, and all of both tails."""
    order, stride = np.argsort(rows.approximation.estimate[0]), rows.shape[1] // count
    picked = np.r_[order[:20], order[20:-20:stride], order[-20:]]
    factor = np.r_[np.ones(20), np.full(len(picked) - 40, stride), np.ones(20)]
    if rows.covariates is not None:  # a slope that suits the rest may be absurd at an extreme
        ends = np.setdiff1d([rows.covariates[0].argmin(0), rows.covariates[0].argmax(0)], picked)
        picked, factor = np.r_[picked, ends], np.r_[factor, np.ones(len(ends))]
    return replace(rows[:, picked], weights=rows.weights[:, picked] * factor)


def _few_of_each_cell(rows: Sample) -> Sample:
    """Where no rows can be made up, each run of like ones is left to the row in its middle."""
    estimate, se = (rows.approximation.estimate - rows.offset)[0], rows.approximation.se[0]
    stripe = np.rint(np.log(se) / STRIPE)
    place = estimate / (BIN * np.exp(STRIPE * stripe))
    order = np.lexsort((place, stripe))
    keys = stripe[order] + 1j * np.rint(place[order])
    _, first, cell, size = np.unique(keys, True, True, True)
    run = (np.arange(len(order)) - first[cell]) * _RUNS // size[cell]
    _, starts, lengths = np.unique(cell * _RUNS + run, return_index=True, return_counts=True)
    weights = np.add.reduceat(rows.weights[0, order], starts)
    return replace(
        rows[:, order[starts + (lengths - np.arange(len(starts)) % 2) // 2]], weights=weights[None]
    )


def collinear(sample: Sample) -> BoolArray:
    if sample.covariates is None:
        return np.zeros(sample.shape[0], bool)
    x = sample.covariates - sample.covariates.mean(axis=1, keepdims=True)
    products = x.mT @ x
    size = np.sqrt(np.diagonal(products, axis1=1, axis2=2))
    constant = size <= 1e-6 * np.sqrt((sample.covariates**2).sum(axis=1))
    size = np.where(constant, 1, size)
    least = np.linalg.eigvalsh(products / (size[:, None] * size[..., None]))[:, 0]
    return constant.any(axis=1) | (least < 1e-10)


def scattered(count: int, stride: int, first: int = 0) -> IntArray:
    """One in every `stride` of this many rows, at no fixed period, numbering from `first`."""
    runs = np.arange(first // stride, (first + count) // stride + 1)
    rows = stride * runs + (runs * 0.6180339887 % 1 * stride).astype(np.intp) - first
    return rows[(rows >= 0) & (rows < count)]


def _folded(data: Likelihood) -> Likelihood:
    return data.observing(np.abs(data.observed))
