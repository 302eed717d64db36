"""The default's flexible candidate: the smoothest mixture that fits about as well as any."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..bayes.rule import mixture_log_marginal
from ..distributions import Distribution, Mixture
from ..solvers.arrays import Array
from ..solvers.weights import Weights, solve_weights
from .dictionaries import log_likelihoods
from .sample import Frame, Sample

SLACK = 2.0  # nats given up for smoothness
_MOST_PLACES = 120


class Flexible(NamedTuple):
    prior: Mixture  # about the frame's origin; or, with a spike, in place
    log_likelihood: float
    clusters: int


def smoothest(sample: Sample, frame: Frame, spike: Mixture | None = None) -> Flexible:
    """Bumps of one width anywhere, wider ones at the centre for the tails, and perhaps a spike.

    The width is the largest whose fit is within `SLACK` of the narrowest's. Data cannot show
    that a prior is rough, and intervals from a rough one are too short.
    """
    origin, data, frequencies = frame.origin[0], sample.data, sample.weights[0]
    base = origin if spike is None else 0.0
    places, spacing = _places(sample, frame)
    farthest = frame.reach[0] + abs(origin - base)
    extra = [] if spike is None else [mixture_log_marginal(data, spike)]
    tolerance = 0.05 + 1e-6 * frame.count[0]

    def solve(width: float) -> tuple[Weights, Distribution, Array]:
        stride = max(int(0.6 * width / spacing), 1)
        steps = places[places % stride == 0]
        rungs = max(np.log2(2 * farthest / width), 2)
        ladder = width * np.exp2(np.arange(1, min(rungs, 24) + 1) * max(rungs / 24, 1))
        centres = np.r_[origin - base + spacing * steps, np.zeros(len(ladder))]
        kernels = data.kernel(centres, np.r_[np.full(len(steps), width), ladder], base + centres)
        matrix = np.vstack([log_likelihoods(sample, kernels.shifted(base, data.link)), *extra])
        index = np.r_[steps / stride, steps.max(initial=0) + 9 + np.arange(len(ladder)), np.inf]
        return solve_weights(matrix, frequencies, tolerance), kernels, index

    narrowest = max(
        min(frame.resolution[0], frame.noise[0] / 4), 0.5 * spacing * (spacing > frame.noise[0])
    )
    found, kernels, index = _widest(solve, narrowest, 1.2 * frame.unit[0], tolerance)
    weights = np.bincount(found.columns, found.weights, len(index))
    clusters = 1 + int((np.diff(index[weights * frame.count[0] > 0.25]) > 1.5).sum())
    prior = Mixture.of(weights[:-1], kernels)
    if spike is not None:
        prior = Mixture.join([weights[-1], 1.0], [spike[0, 0], prior])
    return Flexible(prior.selected(prior.weights > 0), found.log_likelihood, clusters)


def _widest(solve: Callable[[float], tuple], low: float, high: float, tolerance: float) -> tuple:
    """Bisect on the log of the width."""
    kept = solve(low)
    best = kept[0].log_likelihood
    while high / low > 1.12:
        middle = np.sqrt(low * high) if high / low > 20 else ((low**0.5 + high**0.5) / 2) ** 2
        trial = solve(middle)
        best = max(best, trial[0].log_likelihood)
        if trial[0].log_likelihood >= best - SLACK - tolerance:
            kept, low = trial, middle
        else:
            high = middle
    return kept


def _places(sample: Sample, frame: Frame) -> tuple[Array, float]:
    """Whole steps from the origin where rows gather, and the finest step that keeps them few."""
    distance = (sample.chart.estimate - sample.offset)[0] - frame.origin[0]
    spacing = min(frame.noise[0] / 4, 3 * frame.resolution[0])
    while True:
        cells, cell = np.unique(np.rint(distance / (8 * spacing)), return_inverse=True)
        least = max(3, 5e-4 * frame.count[0])
        gathered = cells[np.bincount(cell, sample.weights[0]) >= least]
        if len(gathered) * 8 <= _MOST_PLACES and len(gathered):
            return np.unique(8 * gathered[:, None] + np.arange(-4, 5)), spacing
        spacing *= 1.3
