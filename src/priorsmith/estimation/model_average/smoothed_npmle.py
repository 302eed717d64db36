"""The default's flexible candidate: the smoothest mixture that fits about as well as any."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...bayes.rule import log_chance_seen, mixture_log_joint
from ...distributions import Mixture, Point
from ...numerics.arrays import FloatArray, sliced
from ..nonparametric.mixture_basis import best_weights, columns_of, mirrored
from ..sample import DataScale, Sample

SLACK = 2.0  # nats given up for smoothness
_MOST_PLACES = 120
_RUNG = 1.6  # the ratio between the widths of the tails' components


class Flexible(NamedTuple):
    prior: Mixture
    log_likelihood: float
    clusters: int
    nulls: float  # the spikes' share


def smoothest(
    sample: Sample, data_scale: DataScale, spikes: list[Mixture], symmetric: bool = False
) -> Flexible:
    """Bumps of one width anywhere, wider ones at the centre for the tails, and any spikes.

    The width is the largest that scores within `SLACK` of the best. Data cannot show that a prior
    is rough, and intervals from a rough one are too short.
    """
    data = sample.data
    if data.selected:  # the rows' own centre is an effect of their selection
        origin = data_scale.origin
        data_scale = replace(
            data_scale,
            origin=0 * origin,
            unit=np.hypot(data_scale.unit, origin),
            reach=data_scale.reach + np.abs(origin),
        )
    origin, (places, spacing) = data_scale.origin[0], _places(sample, data_scale)
    places = np.unique(np.abs(places)) if symmetric else places
    formulas = [mixture_log_joint, log_chance_seen][: 1 + data.selected]
    extra = [np.hstack([formula(data, spike) for formula in formulas]) for spike in spikes]
    least = _least_width(sample)
    tolerance = 0.05 + 1e-6 * data_scale.count[0]

    def solve(width: float) -> _Trial:
        stride = max(int(0.6 * width / spacing), 1)
        steps = places[places % stride == 0]
        rungs = max(np.log(2 * data_scale.reach[0] / width) / np.log(_RUNG), 2)
        ladder = width * _RUNG ** (np.arange(1, min(rungs, 24) + 1) * max(rungs / 24, 1))
        centres = origin + np.r_[spacing * steps, np.zeros(len(ladder))]
        widths = np.maximum(np.r_[np.full(len(steps), width), ladder], least(centres))

        def columns(at: FloatArray) -> FloatArray:
            return columns_of(sample, data.kernel(at, widths, at))

        matrix = np.vstack([mirrored(columns, centres) if symmetric else columns(centres), *extra])
        found = best_weights(sample, matrix, tolerance)
        weights = np.bincount(found.columns, found.weights, len(matrix)).astype(float)
        # Neighbours in this index belong to one cluster.
        rest = np.r_[9 + np.arange(len(ladder)), np.full(len(spikes), 99)]
        index = np.r_[steps / stride, steps.max(initial=0) + rest]
        clusters = 1 + int((np.diff(index[weights * data_scale.count[0] > 0.25]) > 1.5).sum())
        return _Trial(centres, widths, weights, found.log_likelihood, clusters)

    crowded = spacing > data_scale.noise[0]
    narrowest = spacing / 2 if crowded else min(data_scale.resolution[0], data_scale.noise[0] / 4)
    trial = _widest(solve, narrowest, 1.2 * data_scale.unit[0])
    smooth, shares = np.split(trial.weights, [len(trial.weights) - len(spikes)])
    centres, widths = trial.centres, trial.widths
    if symmetric:
        centres, widths, smooth = (
            np.r_[centres, -centres],
            np.tile(widths, 2),
            np.tile(smooth / 2, 2),
        )
    prior = Mixture.of(smooth, data.kernel(centres, widths, centres))
    if shares.any():
        atoms, halos = np.array([spike.weights[:, 0, 0] for spike in spikes]).T * shares
        members = [Point.of(0.0), *(spike[0, 0].components[1] for spike in spikes), prior]
        prior = Mixture.join([atoms.sum(), *halos, 1.0], members)
    prior = prior.selected(prior.weights > 0).compacted()
    return Flexible(prior, trial.log_likelihood, trial.clusters, shares.sum())


class _Trial(NamedTuple):
    centres: FloatArray
    widths: FloatArray
    weights: FloatArray
    log_likelihood: float
    clusters: int

    @property
    def score(self) -> float:
        """A cluster's place and weight gain about one nat by fitting noise."""
        return self.log_likelihood - max(self.clusters, np.count_nonzero(self.weights) / 2)


def _widest(solve: Callable[[float], _Trial], low: float, high: float) -> _Trial:
    """Bisect on the width."""
    kept = solve(low)
    best = kept.score
    while high / low > 1.12:
        middle = np.sqrt(low * high) if high / low > 20 else ((low**0.5 + high**0.5) / 2) ** 2
        trial = solve(middle)
        best = max(best, trial.score)
        if trial.score >= best - SLACK:
            kept, low = trial, middle
        else:
            high = middle
    return kept


def _places(sample: Sample, data_scale: DataScale) -> tuple[FloatArray, float]:
    """Whole steps from the origin where rows gather, and the finest step that keeps them few."""
    distance = (sample.approximation.estimate - sample.offset)[0] - data_scale.origin[0]
    weights = sample.weights[0] * (
        sample.approximation.se[0] <= 2 * data_scale.unit[0]
    )  # vague rows lie anywhere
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
    coarse = (sample.within_bin_sd > 0.4 * sample.approximation.se)[0]
    if not coarse.any():
        return np.zeros_like
    x, within_bin_sd = (
        (sample.approximation.estimate - sample.offset)[0, coarse],
        sliced(sample.within_bin_sd, (0, coarse)),
    )
    order = np.argsort(x)
    nearby = np.lib.stride_tricks.sliding_window_view(
        np.pad(within_bin_sd[order], 4, "edge"), 9
    ).max(axis=1)
    return lambda places: 2.5 * np.interp(places, x[order], nearby)
