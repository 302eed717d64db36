"""Mixtures about one centre: of normals in `scale-mixture`, and of uniforms in `unimodal`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...distributions import Distribution, Mixture, Normal, Point, Uniform
from ...errors import InputError
from ...numerics.arrays import FloatArray, weighted_median
from ...numerics.maxima import maximise
from ...numerics.mixture_weights import Weights
from ..nodes import GroupNote, Solution
from ..request import Request
from ..sample import Sample, TrainingSet
from ..thresholds import EXACT_UP_TO
from .mixture_basis import columns_of, fit_weights, solution_of

_MOST_CELLS = 16_000
_TOLERANCE = 1e-6  # of the optimality gap, for each row


def scale_mixture(sample: Sample, centre: float) -> tuple[Mixture, Weights, dict]:
    widths = _widths(sample, centre, 2**0.25)
    # Far below the noise, every other step is fine enough.
    blurred = np.searchsorted(widths, sample.approximation.se.min() / 2)
    widths = np.concatenate([widths[(len(widths) - 1) % 2 : blurred : 2], widths[blurred:]])
    slack = min(3e-7 * sample.weights.sum() ** 2, 0.3)  # the true loss is a fraction of this bound

    def normals(log_sd: FloatArray) -> FloatArray:
        return columns_of(sample, Normal.of(np.float64(centre), np.exp(log_sd)))

    atom = columns_of(sample, Point.of(np.array([centre])))
    found = fit_weights(sample, _TOLERANCE, atom, np.log(widths), normals, slack)
    sds = np.exp(found.positions[~np.isnan(found.positions)])
    found, prior = _atom_first(found, len(sds), centre, Normal.of(np.float64(centre), sds))
    return prior, found, {"sds": np.concatenate([np.zeros(len(found.weights) - len(sds)), sds])}


def unimodal(
    sample: Sample, centre: float, symmetric: bool = False
) -> tuple[Mixture, Weights, dict]:
    """Uniforms from the centre to either side. Those that the data can barely tell from the centre
    are symmetric, or a spike would slip to one side and give null rows a confident sign.
    """
    widths = _widths(sample, centre, 2**0.5)
    precision = sample.weights / sample.approximation.se**2
    typical = np.sqrt(sample.weights.sum() / precision.sum())
    sided = (widths >= typical) & (not symmetric)
    low = centre - np.r_[widths[sided][::-1], widths[~sided], np.zeros(sided.sum())]
    high = centre + np.r_[np.zeros(sided.sum()), widths[~sided], widths[sided]]
    matrix = [columns_of(sample, Uniform.of(low, high))]
    matrix.append(columns_of(sample, Point.of(np.array([centre]))))
    found = fit_weights(sample, _TOLERANCE, np.vstack(matrix))
    order = np.argsort(found.columns)
    found = found._replace(columns=found.columns[order], weights=found.weights[order])
    used = found.columns[found.columns < len(low)]
    found, prior = _atom_first(found, len(used), centre, Uniform.of(low[used], high[used]))
    atom = np.full(len(found.weights) - len(used), centre)
    return prior, found, {"lows": np.r_[atom, low[used]], "highs": np.r_[atom, high[used]]}


def _atom_first(
    found: Weights, count: int, centre: float, slabs: Distribution
) -> tuple[Weights, Mixture]:
    """The prior from `count` slabs and, if it has weight, the atom that follows them."""
    weights = np.concatenate([found.weights[count:], found.weights[:count]])
    atom = [Point.of(np.array([centre]))] * (len(weights) > count)
    return found._replace(weights=weights), Mixture.of(weights, *atom, *[slabs] * (count > 0))


def _widths(sample: Sample, centre: float, ratio: float) -> FloatArray:
    """A geometric ladder, from far below the noise to past the farthest estimate."""
    estimate, se, _ = sample.approximation
    least = se.min() / 10
    excess = ((estimate - centre) ** 2 - se**2).max()
    most = max(2 * np.sqrt(max(excess, 0)), 8 * least)
    count = np.log(most / least) / np.log(ratio)
    stride = np.ceil(count / 120)  # a vast range takes longer steps
    return most * ratio ** (stride * np.arange(-np.ceil(count / stride), 1))


CENTRED = {"scale-mixture": scale_mixture, "unimodal": unimodal}


def centred_mixture(name: str, training: TrainingSet, request: Request) -> Solution:
    """`scale-mixture` or `unimodal`, at a fixed centre or at the best one."""
    # Uniforms have sharp edges, which thinned cells would blur.
    sharp = name == "unimodal" and training.size > EXACT_UP_TO and training.cells < _MOST_CELLS
    sample, solve = training.sample(EXACT_UP_TO, thinned=not sharp), CENTRED[name]
    if name == "unimodal":
        solve = partial(unimodal, symmetric=training.symmetric)
    freed, notes = request.frees("mean"), []
    centre = request.fixed.get("mean", 0.0)
    if not np.isfinite(centre):
        raise InputError(f"mean cannot be fixed at {centre:g}")
    if freed:
        limits = request.bounds.get("mean", (-np.inf, np.inf))
        centre = _best_centre(lambda at: solve(sample, at)[1].log_likelihood, training, limits)
        notes = [GroupNote(np.array([centre in limits]), "the best mean lies on its boundary")]
    prior, found, values = solve(sample, centre)
    moments = {"mean": centre, "sd": prior.std()}
    solution = solution_of(prior, found, sample is not training.rows, **moments, **values)
    notes += solution.notes
    return replace(solution, notes=notes, fixed_centre=None if freed else centre, freed_spike=freed)


def _best_centre(
    profile: Callable[[float], float], training: TrainingSet, limits: tuple[float, float]
) -> float:
    """Scan the bulk of the data, then refine about the best place."""
    sample, data_scale = training.working, training.data_scale
    (estimate,), (se,), (weights,) = *sample.approximation[:2], sample.weights
    origin, unit = data_scale.origin[0], data_scale.unit[0]
    order = np.argsort(estimate)
    deciles = np.interp(
        np.arange(0.1, 1, 0.1), np.cumsum(weights[order]) / weights.sum(), estimate[order]
    )
    precise = weighted_median(estimate, weights / se**2)
    trials = np.unique(np.clip([*deciles, precise, origin - 3 * unit, origin + 3 * unit], *limits))
    heights = np.vectorize(profile, otypes=[float])
    return float(maximise(lambda at, _: heights(at), trials[:, None], floor=1e-5).place[0])
