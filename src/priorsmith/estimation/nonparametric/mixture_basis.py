"""Priors that are any mixture of given components, so that only their weights are learnt."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...bayes.rule import component_log_marginals
from ...distributions import Distribution, Mixture
from ...numerics.arrays import TINY, FloatArray, blocks, present
from ...numerics.mixture_weights import Continuum, Weights, solve_weights
from ...numerics.threads import in_parallel
from ..nodes import GroupNote, Nodes, Solution
from ..sample import Sample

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
    in_parallel(fill, blocks(sample.shape[1], each / 8))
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
    goal: float | None = None,
) -> Weights:
    """The likeliest mixture of the components that `columns_of` gave this matrix for.

    Selected rows divide by their chance of being seen. Bounding the log of that by its tangent
    leaves the plain problem, with each component scaled by how often it is seen; so iterate.
    """
    frequencies = np.ascontiguousarray(sample.weights[0])
    if not sample.data.selected:
        return solve_weights(matrix, frequencies, tolerance, grid, start, goal)
    rows, best = len(frequencies), -np.inf
    pull = frequencies / frequencies.sum()

    def scaled(columns: FloatArray) -> FloatArray:
        return columns[:, :rows] - np.log(np.exp(columns[:, rows:]) @ pull)[:, None]

    between = grid and grid._replace(log_likelihoods=lambda at: scaled(grid.log_likelihoods(at)))
    for _ in range(_MOST_TANGENTS):
        found = solve_weights(scaled(matrix), frequencies, tolerance, between, start)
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
