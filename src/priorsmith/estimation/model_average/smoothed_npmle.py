"""The default's flexible candidate: the smoothest mixture that fits about as well as any."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...bayes.rule import log_chance_seen, mixture_log_joint, mixture_log_marginal
from ...distributions import Mixture, Point
from ...numerics.arrays import FloatArray, log, sliced
from ..nonparametric.mixture_basis import best_weights, columns_of, mirrored
from ..sample import DataScale, Sample, TrainingSet
from . import candidates
from .bumps import LOSS_A_ROW, merged

SLACK = 2.0  # nats given up for smoothness
_MOST_LEEWAY = 5.0  # nats more, on a large table
_CLUSTER_COST = 0.75  # times log n, for each cluster; half for the first
_MOST_PLACES = 120
_RUNG = 1.6  # the ratio between the widths of the tails' components
_APART = 1e6  # between the labels of bumps, of the tails' components and of spikes


class Flexible(NamedTuple):
    name: str
    prior: Mixture
    log_evidence: float  # its log likelihood, less what its freedom costs
    sketch_offset: float  # what the sketch adds to its log likelihood, and so to any good prior's


class WidthSearch(NamedTuple):
    """How closely the bumps' width is to be found."""

    ratio: float
    leeway: float = 0.0  # nats: a clear miss by less than this will do
    floor: float = 0.0  # narrower bumps will be merged, so the ratio's fourth power serves


def flexible(training: TrainingSet, symmetric: bool, nulls: bool) -> Flexible:
    """With `nulls`, it may have a spike at 0 if some rows lie near it."""
    sample, data_scale, count = training.rough, training.data_scale, training.count
    data, (estimate, se, _) = sample.data, sample.approximation
    near = data.selected or sample.total(np.abs(estimate) < se)[0] > 0.02 * count
    spikes = candidates.spikes(data, data_scale) if nulls and near else []
    leeway = min(LOSS_A_ROW * count, _MOST_LEEWAY)  # merging the bumps may lose as much anyway
    search = WidthSearch(1.12, leeway, floor=data_scale.noise[0] * leeway / _MOST_LEEWAY)
    found = smoothest(sample, data_scale, spikes, symmetric, search)

    def log_likelihood(rows: Sample) -> float:
        if rows is sample:
            return found.log_likelihood
        prior = Mixture.lift(found.prior, 2)
        prior = prior.shifted(rows.offset, data.link) if np.ndim(rows.offset) else prior
        return rows.total(mixture_log_marginal(rows.data, prior))[0]

    value = log_likelihood(training.working)  # on which the other candidates are scored
    # As for a shape with a centre (vaguer for rates), a scale and a chance of 0.1.
    cost = np.log(count) + (2.5 if data.signed else 6)
    cost += _CLUSTER_COST * np.log(count) * (found.clusters - 0.5)
    name = "flexible-with-null" if found.nulls > 0.25 else "flexible"
    return Flexible(name, found.prior, value - cost, log_likelihood(training.sketch) - value)


class Smoothest(NamedTuple):
    prior: Mixture
    log_likelihood: float
    clusters: int
    nulls: float  # the spikes' share


def smoothest(
    sample: Sample,
    data_scale: DataScale,
    spikes: list[Mixture],
    symmetric: bool,
    search: WidthSearch,
) -> Smoothest:
    """Bumps of one width anywhere, wider ones at the centre for the tails, and any spikes.

    The width is the largest that scores within `SLACK` of the best. Data cannot show that a prior
    is rough, and intervals from a rough one are too short.
    """
    data, count = sample.data, data_scale.count[0]
    if data.selected:  # the rows' own centre is an effect of their selection
        origin = data_scale.origin
        unit, reach = np.hypot(data_scale.unit, origin), data_scale.reach + np.abs(origin)
        data_scale = replace(data_scale, origin=0 * origin, unit=unit, reach=reach)
    origin, (places, spacing) = data_scale.origin[0], _places(sample, data_scale)
    places = np.unique(np.abs(places)) if symmetric else places
    formulas = [mixture_log_joint, log_chance_seen][: 1 + data.selected]
    extra = [np.hstack([formula(data, spike) for formula in formulas]) for spike in spikes]
    least, tolerance = _least_width(sample), 0.05 + 1e-6 * count

    def columns(centres: FloatArray, widths: FloatArray) -> FloatArray:
        def at(places: FloatArray) -> FloatArray:
            return columns_of(sample, data.kernel(places, widths, places))

        return mirrored(at, centres) if symmetric else at(centres)

    def solve(width: float, near: _Trial | None = None, goal: float | None = None) -> _Trial:
        stride = max(int(0.6 * width / spacing), 1)
        steps = places[places % stride == 0]
        rungs = max(np.log(2 * data_scale.reach[0] / width) / np.log(_RUNG), 2)
        ladder = width * _RUNG ** (np.arange(1, min(rungs, 24) + 1) * max(rungs / 24, 1))
        centres = origin + np.concatenate([spacing * steps, 0 * ladder])
        widths = np.maximum(np.concatenate([np.full(len(steps), width), ladder]), least(centres))
        beyond = np.concatenate([np.log(ladder), _APART + np.arange(len(spikes))])
        labels = np.concatenate([steps, np.abs(places).max() + _APART + beyond])
        matrix = np.vstack([columns(centres, widths), *extra])
        start = near.weights_at(labels) if near else None
        found = best_weights(sample, matrix, tolerance, start=start, goal=goal)
        weights = found.by_column(len(matrix))
        # Neighbouring bumps belong to one cluster, and so do neighbouring rungs, and the spikes.
        index = np.concatenate([steps / stride, _APART**2 + np.arange(len(ladder))])
        index = np.concatenate([index, np.full(len(spikes), 2 * _APART**2)])
        clusters = 1 + np.count_nonzero(np.diff(index[weights * count > 0.25]) > 1.5)
        return _Trial(centres, widths, labels, weights, found.log_likelihood, int(clusters))

    crowded = spacing > data_scale.noise[0]
    narrowest = spacing / 2 if crowded else min(data_scale.resolution[0], data_scale.noise[0] / 4)
    trial = _widest(solve, narrowest, 1.2 * data_scale.unit[0], search)
    smooth, shares = np.split(trial.weights, [len(trial.centres)])
    bumps = np.array([smooth, trial.centres, trial.widths])[:, smooth > 0]
    fixed = [log(share) + own[0] for share, own in zip(shares, extra, strict=True)]
    (smooth, centres, widths), lost = merged(bumps, fixed, columns, sample.weights[0])
    if symmetric:
        centres, widths = np.r_[centres, -centres], np.tile(widths, 2)
        smooth = np.tile(smooth / 2, 2)
    prior = Mixture.of(smooth, data.kernel(centres, widths, centres))
    if shares.any():
        atoms, halos = np.array([spike.weights[:, 0, 0] for spike in spikes]).T * shares
        members = [Point.of(0.0), *(spike[0, 0].components[1] for spike in spikes), prior]
        prior = Mixture.join([atoms.sum(), *halos, 1.0], members)
    prior = prior.selected(prior.weights > 0).compacted()
    return Smoothest(prior, trial.log_likelihood - lost, trial.clusters, shares.sum())


class _Trial(NamedTuple):
    centres: FloatArray
    widths: FloatArray
    labels: FloatArray  # rising, and close where two trials' components are alike
    weights: FloatArray
    log_likelihood: float
    clusters: int

    @property
    def score(self) -> float:
        """A cluster's place and weight gain about one nat by fitting noise."""
        return self.log_likelihood - max(self.clusters, np.count_nonzero(self.weights) / 2)

    def weights_at(self, labels: FloatArray) -> FloatArray:
        """Moved to the nearest components of another trial."""
        nearest = np.searchsorted((labels[1:] + labels[:-1]) / 2, self.labels)
        return np.bincount(nearest, self.weights, len(labels)).astype(float)


def _widest(solve: Callable[..., _Trial], low: float, high: float, search: WidthSearch) -> _Trial:
    """Bisect on the width. Scores are noisy, so it looks beyond a near miss before turning back."""
    first = solve(low)
    best, (ratio, leeway, floor) = first.score, search

    def widest(kept: _Trial, low: float, high: float, until: float = ratio) -> _Trial:
        nonlocal best
        if high / low <= max(until, ratio**4 * (high < floor)):
            return kept
        middle = np.sqrt(low * high) if high / low > 20 else ((low**0.5 + high**0.5) / 2) ** 2
        trial = solve(middle, kept, best - SLACK - leeway)
        best = max(best, trial.score)
        if (miss := best - SLACK - trial.score) <= 0:
            return widest(trial, middle, high)
        if not (near := miss < np.sqrt(trial.clusters)) and miss < leeway:
            return trial
        beyond = widest(kept, middle, high, 1.4) if near else kept
        return widest(kept, low, middle, until) if beyond is kept else beyond

    return widest(first, low, high)


def _places(sample: Sample, data_scale: DataScale) -> tuple[FloatArray, float]:
    """Whole steps from the origin where rows gather, and the finest step that keeps them few."""
    distance = (sample.approximation.estimate - sample.offset)[0] - data_scale.origin[0]
    vague = sample.approximation.se[0] > 2 * data_scale.unit[0]  # such rows lie anywhere
    weights = sample.weights[0] * ~vague
    if sample.data.selected:  # their true values may lie anywhere on the way to 0
        distance, weights = np.outer(np.linspace(0, 1, 4), distance).ravel(), np.tile(weights, 4)
    spacing = min(data_scale.noise[0] / 4, 3 * data_scale.resolution[0])
    while True:
        cells, cell = np.unique(np.rint(distance / (8 * spacing)), return_inverse=True)
        least = min(max(3, 5e-4 * data_scale.count[0]), weights.sum() / 4)
        gathered = cells[np.bincount(cell, weights) >= least]
        if len(gathered) * 8 <= _MOST_PLACES and len(gathered):
            return np.unique(8 * gathered[:, None] + np.arange(-4, 5)), spacing
        spacing *= 1.3


def _least_width(sample: Sample) -> Callable[[FloatArray], FloatArray]:
    """Where the rows' bins are wider than their se, a narrow bump would fit its points."""
    (estimate, se, _), sds = sample.approximation, sample.within_bin_sd
    if not (coarse := (sds > 0.4 * se)[0]).any():
        return np.zeros_like
    x, sds = (estimate - sample.offset)[0, coarse], sliced(sds, (0, coarse))
    order = np.argsort(x)
    nearby = sliding_window_view(np.pad(sds[order], 4, "edge"), 9).max(axis=1)
    return lambda places: 2.5 * np.interp(places, x[order], nearby)
