"""Families that are any mixture of simple components: only the weights are learnt.

They are `nonparametric` (atoms anywhere), `scale-mixture` (normals about one centre) and
`unimodal` (uniforms that end at one centre).
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...bayes.rule import component_log_marginals
from ...distributions import Distribution, Mixture, Normal, Point, Uniform
from ...errors import InputError
from ...numerics.arrays import TINY, FloatArray, blocks, present, weighted_median
from ...numerics.mixture_weights import Continuum, Weights, solve_weights
from ...numerics.threads import in_parallel
from ..nodes import GroupNote, Nodes, Solution
from ..request import Request
from ..sample import Sample, TrainingSet
from ..thresholds import EXACT_UP_TO

_MOST_TANGENTS = 30


def log_likelihoods(sample: Sample, components: Distribution) -> FloatArray:
    """(components, rows) for one group, whose rows may each move the components by an offset."""
    columns = components.map(lambda value: value[:, None, None])
    found = np.empty((columns.batch_shape[0], sample.shape[1]))

    def fill(rows: slice) -> None:
        part = sample if rows == slice(0, sample.shape[1]) else sample[:, rows]
        own = columns.shifted(part.offset, part.data.link) if np.ndim(part.offset) else columns
        with np.errstate(all="ignore"):
            found[:, rows] = component_log_marginals(part.data, own)[:, 0]

    each = len(found) * (sample.data.cost(columns) or 1)
    in_parallel(fill, blocks(sample.shape[1], each))
    return found


def columns_of(sample: Sample, components: Distribution) -> FloatArray:
    """What `best_weights` needs of each component: its log likelihoods, and after them for
    selected rows its log chances of being seen.
    """
    found = log_likelihoods(sample, components)
    if not sample.data.selected:
        return found
    placed = components.map(lambda value: value[:, None, None])
    placed = placed.shifted(sample.offset, sample.data.link)
    return np.hstack([found, np.log(np.asarray(sample.data.chance_seen(placed))[:, 0] + TINY)])


def mirrored(columns: Callable[[FloatArray], FloatArray], places: FloatArray) -> FloatArray:
    """The columns of components that have half their mass at each of `places` and `-places`."""
    return np.logaddexp(columns(places), columns(-places)) - np.log(2)


def best_weights(
    sample: Sample,
    matrix: FloatArray,
    tolerance: float,
    grid: Continuum | None = None,
    start: FloatArray | None = None,
    least_gain: float = 0.0,
) -> Weights:
    """The likeliest mixture of the components that `columns_of` gave this matrix for.

    Selected rows divide by their chance of being seen. Bounding the log of that by its tangent
    leaves the plain problem, with each component scaled by how often it is seen; so iterate.
    """
    frequencies = np.ascontiguousarray(sample.weights[0])
    if not sample.data.selected:
        return solve_weights(matrix, frequencies, tolerance, grid, start, least_gain)
    rows, best = len(frequencies), -np.inf
    pull = frequencies / frequencies.sum()

    def scaled(columns: FloatArray) -> FloatArray:
        return columns[:, :rows] - np.log(np.exp(columns[:, rows:]) @ pull)[:, None]

    between = grid and grid._replace(log_likelihoods=lambda at: scaled(grid.log_likelihoods(at)))
    for _ in range(_MOST_TANGENTS):
        found = solve_weights(scaled(matrix), frequencies, tolerance, between, start, least_gain)
        start = None if grid else found.by_column(len(matrix))
        used, off = matrix[found.columns], found.columns < 0
        if grid and off.any():
            used[off] = grid.log_likelihoods(found.positions[off])
        weights = found.weights / (np.exp(used[:, rows:]) @ pull)
        weights /= weights.sum()
        value = _log_likelihood(sample, used, weights)
        pull = frequencies / (weights @ np.exp(used[:, rows:])) / frequencies.sum()
        if value < best + max(tolerance, 1e-3):
            break
        best = value
    return found._replace(weights=weights, log_likelihood=value)


def _log_likelihood(sample: Sample, matrix: FloatArray, weights: FloatArray) -> float:
    top = matrix.max(axis=0)
    each = (np.log(weights @ np.exp(matrix - top)) + top).reshape(-1, sample.shape[1])
    return float(sample.weights[0] @ (each[0] - each[1:].sum(axis=0)))


def fit_weights(
    sample: Sample,
    tolerance: float,
    fixed: FloatArray | None = None,
    positions: FloatArray | None = None,
    columns: Callable[[FloatArray], FloatArray] | None = None,
    slack: float = 0.0,
) -> Weights:
    """The best mixture of `columns(position)`, on or between `positions`, and `fixed` columns.

    `tolerance` is the optimality gap allowed for each row. Components that end up within one step
    of the grid are merged where that costs nothing.
    """
    tolerance *= sample.weights.sum()
    if positions is None or columns is None:
        return best_weights(sample, present(fixed), tolerance)
    matrix = columns(positions) if fixed is None else np.vstack([columns(positions), fixed])
    found = best_weights(sample, matrix, tolerance, Continuum(positions, columns, slack))
    order = np.argsort(found.positions)  # the fixed columns have no position, and come last
    index, places, weights = found.columns[order], found.positions[order], found.weights[order]
    found = found._replace(columns=index, positions=places, weights=weights)
    if (index >= 0).all():
        return found
    steps = np.interp(places, positions, np.arange(len(positions)))
    starts = np.flatnonzero(np.r_[True, ~(np.diff(steps) < 0.3)])
    if len(starts) == len(places):
        return found
    mass = np.add.reduceat(weights, starts)
    merged = np.add.reduceat(weights * places, starts) / mass
    placed, index = ~np.isnan(merged), index[starts]
    matrix = columns(merged[placed])
    if not placed.all():
        matrix = np.vstack([matrix, present(fixed)[index[~placed] - len(positions)]])
    value = _log_likelihood(sample, matrix, mass)
    if value < found.log_likelihood - tolerance:
        return found
    return Weights(index, merged, mass, value, max(found.log_likelihood + found.gap - value, 0.0))


def solution_of(prior: Mixture, found: Weights, binned: bool, **values: Any) -> Solution:
    """One group's fitted mixture, with its certificate."""
    values = {**values, "weights": found.weights, "optimality_gap": found.gap}
    notes = ["the optimality gap is that of the binned summary of the rows"] * binned
    if found.gap > 0.5 + 1e-6 * abs(found.log_likelihood):
        notes.append(f"the fit may be up to {found.gap:.2g} below the best log likelihood")
    if len(prior.weights) == 1 and prior.var() == 0:
        notes.append(
            "the best prior is a single point, a boundary of this family, so every interval has "
            "zero width and ignores the error in this fit; the default family includes it"
        )
    values = {name: np.asarray(value)[None] for name, value in values.items()}
    return Solution([Nodes.single(prior)], values, [GroupNote(np.ones(1, bool), n) for n in notes])


def scale_mixture(sample: Sample, centre: float, tolerance: float) -> tuple[Mixture, Weights, dict]:
    widths = _widths(sample, centre, 2**0.25)
    blurred = np.searchsorted(
        widths, sample.approximation.se.min() / 2
    )  # noise hides fine steps here
    widths = np.concatenate([widths[(len(widths) - 1) % 2 : blurred : 2], widths[blurred:]])
    slack = min(3e-7 * sample.weights.sum() ** 2, 0.3)  # the true loss is a fraction of this bound

    def normals(log_sd: FloatArray) -> FloatArray:
        return columns_of(sample, Normal.of(np.float64(centre), np.exp(log_sd)))

    atom = columns_of(sample, Point.of(np.array([centre])))
    found = fit_weights(sample, tolerance, atom, np.log(widths), normals, slack)
    sds = np.exp(found.positions[~np.isnan(found.positions)])
    found, prior = _atom_first(found, len(sds), centre, Normal.of(np.float64(centre), sds))
    return prior, found, {"sds": np.concatenate([np.zeros(len(found.weights) - len(sds)), sds])}


def unimodal(
    sample: Sample, centre: float, tolerance: float, symmetric: bool = False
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
    found = fit_weights(sample, tolerance, np.vstack(matrix))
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

_MOST_CELLS = 16_000
_TOLERANCE = 1e-6  # of the optimality gap, for each row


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
        centre = _best_centre(
            lambda at: solve(sample, at, _TOLERANCE)[1].log_likelihood, training, limits
        )
        notes = [GroupNote(np.array([centre in limits]), "the best mean lies on its boundary")]
    prior, found, values = solve(sample, centre, _TOLERANCE)
    moments = {"mean": centre, "sd": prior.std()}
    solution = solution_of(prior, found, sample is not training.rows, **moments, **values)
    notes += solution.notes
    return replace(solution, notes=notes, fixed_centre=None if freed else centre, freed_spike=freed)


def _best_centre(
    profile: Callable[[float], float], training: TrainingSet, limits: tuple[float, float]
) -> float:
    """Scan the bulk of the data, then refine about the best place."""
    from scipy.optimize import minimize_scalar

    sample, data_scale = training.working, training.data_scale
    (estimate,), (se,), (weights,) = *sample.approximation[:2], sample.weights
    origin, unit = data_scale.origin[0], data_scale.unit[0]
    order = np.argsort(estimate)
    deciles = np.interp(
        np.arange(0.1, 1, 0.1), np.cumsum(weights[order]) / weights.sum(), estimate[order]
    )
    precise = weighted_median(estimate, weights / se**2)
    trials = np.unique(np.clip([*deciles, precise, origin - 3 * unit, origin + 3 * unit], *limits))
    scores = [profile(at) for at in trials]
    best = int(np.argmax(scores))
    around = trials[[max(best - 1, 0), min(best + 1, len(trials) - 1)]]
    if around[0] == around[1]:
        return float(trials[best])
    options = {"xatol": 1e-4 * data_scale.resolution[0] / unit}
    refined = minimize_scalar(
        lambda u: -profile(origin + unit * u), bounds=(around - origin) / unit, options=options
    )
    return float(origin + unit * refined.x if -refined.fun > scores[best] else trials[best])
