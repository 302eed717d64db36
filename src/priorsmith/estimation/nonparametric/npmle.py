"""The distance approach: the prior, of any form, whose marginal is nearest to the data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...bayes.rule import log_marginal
from ...distributions import Distribution, Mixture, Point
from ...errors import InputError
from ...numerics.arrays import FloatArray, weighted_median
from ..nodes import GroupNote, Solution
from ..request import Request
from ..sample import Sample, TrainingSet
from ..thresholds import EXACT_UP_TO
from .mixture_basis import columns_of, fit_weights, mirrored, solution_of

MOST_POINTS = 5000
_MOST_CELLS = 2e7  # of the likelihood matrix; a finer problem gets smooth components instead
_MOST_POSITIONS = 3000
_SMOOTH_PLACES = 150


def nonparametric(training: TrainingSet, request: Request) -> Solution:
    sample = training.sample(EXACT_UP_TO, thinned=False)
    binned = sample is not training.rows
    tolerance = 1e-6 if binned else 1e-9
    link = sample.data.link

    def columns(places: FloatArray) -> FloatArray:
        return columns_of(sample, Point.of(link.inverse(places)))

    if request.points is not None:
        atoms = _given_points(request.points, sample)
        matrix = columns_of(sample, Point.of(atoms))
        if not (matrix.max(axis=0) > -np.inf).all():
            raise InputError("some rows are impossible at every one of the given points")
        found = fit_weights(sample, tolerance, matrix)
        atoms = atoms[found.columns]
    else:
        positions = lattice(sample, 2 if binned else 4)
        if training.symmetric:
            positions = np.unique(
                np.r_[0, positions[positions > 0], -positions[positions < -positions[-1]]]
            )
        if len(positions) > _MOST_POSITIONS or len(positions) * sample.shape[1] > _MOST_CELLS:
            return _smoothed(training)
        # A rate may be exactly 0, and a proportion 1.
        ends = np.array([end for end in (link.low, link.high) if np.isfinite(end)])
        found = fit_weights(
            sample,
            tolerance,
            columns_of(sample, Point.of(ends)) if len(ends) else None,
            positions,
            partial(mirrored, columns) if training.symmetric else columns,
        )
        atoms, at_end = link.inverse(found.positions), np.isnan(found.positions)
        atoms[at_end] = ends[found.columns[at_end] - len(positions)]
    if training.symmetric:
        atoms, copies = np.unique(np.r_[-atoms, atoms] + 0.0, return_inverse=True)
        found = found._replace(
            weights=np.bincount(copies, np.tile(found.weights / 2, 2)).astype(float)
        )
    order = np.argsort(atoms)
    found = found._replace(weights=found.weights[order])
    prior = Mixture.of(found.weights, Point.of(atoms[order]))
    values: dict[str, Any] = {"mean": prior.mean(), "sd": prior.std(), "atoms": atoms[order]}
    if training.rows is not None and sample.data.discrete and np.ndim(sample.data.size):
        values["kl_distance"] = _distance(training.rows, prior)
    return solution_of(prior, found, binned, **values)


def _given_points(points: FloatArray, sample: Sample) -> FloatArray:
    try:
        atoms = np.unique(np.asarray(points, dtype=float))
    except (TypeError, ValueError):
        raise InputError(f"points must be numbers, got {points!r}") from None
    low, high = sample.data.link.low, sample.data.link.high
    if not (len(atoms) and np.isfinite(atoms).all() and low <= atoms[0] and atoms[-1] <= high):
        raise InputError(f"points must be one or more finite numbers from {low:g} to {high:g}")
    if len(atoms) > MOST_POINTS or len(atoms) * sample.shape[1] > 10 * _MOST_CELLS:
        raise InputError(f"{len(atoms):,} points are too many; omit them, and they are found")
    return atoms


def lattice(sample: Sample, per_se: int = 4) -> FloatArray:
    """Positions on the link scale that resolve every row, with at least so many to its se.

    The gradient function can peak only within one se of a row, so gaps in the data cost nothing.
    """
    (estimate,), (se,) = sample.approximation[:2]
    origin, finest = weighted_median(estimate, sample.weights[0]), se.min()
    if sample.data.selected:  # their true values may lie anywhere on the way to 0
        estimate, se = np.outer(np.linspace(0, 1, 5), estimate).ravel(), np.tile(se, 5)
    # Spacings double from row to row, so that the coarse lattices lie on the fine ones.
    spacing = np.exp2(np.floor(np.log2(se / finest) + 1e-9))
    place = np.rint((estimate - origin) / (finest / per_se * spacing) / 2) * 2
    cells = np.unique(place + 1j * spacing)
    steps = np.unique(
        (cells.real[:, None] + np.arange(1 - 2 * per_se, 2 * per_se)) * cells.imag[:, None]
    )
    positions = origin + finest / per_se * steps
    if sample.data.additive:  # whose atoms lie within the estimates' range
        inside = np.searchsorted(positions, [estimate.min(), estimate.max()])
        return positions[max(inside[0] - 2, 0) : inside[1] + 2]
    if sample.data.link.linear:
        return positions
    # Many rows with no events together see rates far below what any one of them does.
    depth = np.arange(0.3, np.log(sample.weights.sum()) + 2, 0.3)
    above = positions[-1] + depth if sample.data.link.finite else []
    return np.concatenate([positions[0] - depth[::-1], positions, above])


def _smoothed(training: TrainingSet) -> Solution:
    """When rows are so precise that each would take an atom, atoms widen to meet each other."""
    sample, data_scale = training.rough, training.data_scale
    estimate, (weights,), link = sample.approximation.estimate[0], sample.weights, sample.data.link
    estimate, place = np.unique(estimate, return_inverse=True)
    mass = np.bincount(place, weights) / weights.sum()
    rank = np.cumsum(mass) - mass / 2  # mid ranks, so that flipping every sign flips the places
    spread = np.arcsinh((estimate - data_scale.origin) / data_scale.unit)
    measure = rank + (spread - spread[0]) / np.ptp(spread)
    places = np.unique(
        np.interp(np.linspace(measure[0], measure[-1], _SMOOTH_PLACES), measure, estimate)
    )
    widths = 0.7 * np.gradient(places)
    # Where a point stands for rows that lie many se apart, an atom would fit the point alone.
    coarse = np.bincount(place, (sample.within_bin_sd > sample.approximation.se)[0])
    sharp = np.interp(places, estimate, coarse) == 0

    def components(at: FloatArray) -> list[Distribution]:
        atoms = [Point.of(link.inverse(at[sharp]))] if sharp.any() else []
        return [sample.data.kernel(at, widths, at), *atoms]

    def columns(at: FloatArray) -> FloatArray:
        return np.vstack([columns_of(sample, part) for part in components(at)])

    sides = [places, -places] if training.symmetric else [places]
    found = fit_weights(sample, 1e-6, mirrored(columns, places) if sides[1:] else columns(places))
    weights = np.tile(found.by_column(len(places) + sharp.sum()), len(sides))
    parts = [part for side in sides for part in components(side)]
    prior = Mixture.of(weights, *parts).selected(weights > 0)
    found = found._replace(weights=prior.weights)
    solution = solution_of(
        prior, found, sample is not training.rows, mean=prior.mean(), sd=prior.std()
    )
    text = (
        "these rows resolve too many separate atoms, so the prior is the best mixture of atoms and "
        f"narrow bumps at {_SMOOTH_PLACES} places; the optimality gap is within that family"
    )
    return replace(solution, notes=[*solution.notes, GroupNote(np.ones(1, bool), text)])


def _distance(rows: Sample, prior: Mixture) -> float:
    """Kullback-Leibler distance from the observed frequencies, among rows of equal size."""
    data, (weights,) = rows.data[0, :], rows.weights
    keys = data.size + 1j * data.observed
    cells, first, cell = np.unique(keys, return_index=True, return_inverse=True)
    frequency = np.bincount(cell, weights)
    same_size = np.unique(cells.real, return_inverse=True)[1]
    distinct = data[first]
    observed = np.log(frequency / np.bincount(same_size, frequency)[same_size])
    fitted = log_marginal(distinct, prior)
    return frequency @ (observed - fitted) / frequency.sum()
