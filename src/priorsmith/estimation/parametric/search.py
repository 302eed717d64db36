"""The global maximum of a model's objective: scan, then climb from the best few places."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ...numerics.arrays import FloatArray, weighted_median
from ...numerics.newton import Optimum, ascend, least_squares
from ..sample import Sample
from ..thresholds import SKETCH_FROM
from .marginal_likelihood import MarginalLikelihood
from .transforms import Transform, spread_of

_UNSKETCHED = 3000  # elements in the rows' marginals, up to which a sketch costs more than it saves


def maximise(model: MarginalLikelihood, sketch: Callable[[], Sample], *finer: Sample) -> Optimum:
    """The best point for each group: on a sketch, if that pays, then on samples ever finer."""
    rows, size = model.sample, model.sample.shape[1]
    cheap = size <= SKETCH_FROM or (len(model.axes) < 2 and size * model.cost <= _UNSKETCHED)
    stages = rows if cheap and not rows.over_all else sketch(), rows, *finer
    first, *later = {id(sample): sample for sample in stages}.values()
    rough = model.on(first)
    optimum = _climb(rough, _starts(rough), 1e-3 if later else 1e-10)
    for sample in later:
        optimum = _climb(model.on(sample), _leaders(optimum, 5 + 1e-3 * model.data_scale.count))
    best = optimum.value.argmax(axis=0), np.arange(optimum.value.shape[1])
    return Optimum(*(column[best] for column in optimum))


def _leaders(optimum: Optimum, margin: FloatArray) -> FloatArray:
    """One group's distinct best points: a sketch may misjudge a close race, so all go on."""
    order = np.argsort(-optimum.value[:, 0])
    value = optimum.value[order, 0]
    distinct = np.r_[True, value[:-1] > value[1:] + 0.01] & (value >= value[0] - margin)
    return optimum.point[order[distinct][:3]]


def _climb(model: MarginalLikelihood, start: FloatArray, tolerance: float = 1e-10) -> Optimum:
    if start.shape[-1] == 0:
        return Optimum(start, model.objective(start), np.zeros((*start.shape, 0)))
    if model.sample.data.rough_noise:  # a finer gain would be lost in the marginals' own error
        tolerance = max(tolerance, 1e-5)
    return ascend(model.local, start, *model.box, tolerance)


def _starts(model: MarginalLikelihood) -> FloatArray:
    """(starts, groups, dimensions): the best of the scan at each trial centre, and the best of any
    second peak along the first axis.
    """
    groups = np.arange(len(model.base))
    if not model.axes:
        return _with_centres(model, np.zeros((len(groups), 0)))
    ladders = [np.clip(_ladder(model, axis), *axis.box()) for axis in model.axes]
    points = _with_centres(model, np.array([*product(*ladders)]).mT)
    values = model.objective(points)  # (trial centres, nodes of the scan, groups)
    starts = [own[value.argmax(axis=0), groups] for own, value in zip(points, values, strict=True)]

    rung_of = np.arange(values.shape[1]) * len(ladders[0]) // values.shape[1]
    profile = values.max(axis=0).reshape(len(ladders[0]), -1, len(groups)).max(axis=1)
    padded = np.pad(profile, [(1, 1), (0, 0)], constant_values=-np.inf)
    lesser = (profile > padded[:-2]) & (profile >= padded[2:]) & (profile < profile.max(axis=0))
    if lesser.any():
        rung = np.where(lesser | ~lesser.any(axis=0), profile, -np.inf).argmax(axis=0)
        on_rung = np.where(rung_of[:, None] == rung, values, -np.inf).reshape(-1, len(groups))
        starts.append(points.reshape(-1, *points.shape[2:])[on_rung.argmax(axis=0), groups])
    return np.array(starts)


def _ladder(model: MarginalLikelihood, axis: Transform) -> FloatArray:
    """Coordinates to scan along one axis, (rungs, groups)."""
    data_scale, parameter = model.data_scale, axis.hyperparameter
    ones = np.ones((1, len(data_scale.count)))
    if parameter.kind == "spread":
        widest = 1.5 * (data_scale.reach + np.abs(data_scale.origin - model.base))
        widths = np.geomspace(np.minimum(data_scale.resolution, data_scale.noise / 2), widest, 9)
        widths[0] *= axis.log_prior is not None  # a maximum may lie at 0
        widths = np.sort(np.vstack([widths, data_scale.unit]), axis=0)
        values = spread_of(parameter, widths, data_scale)
    elif parameter.kind == "share":
        least = np.minimum(1 / data_scale.count, 0.02)
        values = np.vstack([np.geomspace(least, 0.3, 4), 0.9 * ones])
    elif parameter.kind == "tail":
        values = np.vstack([2 * ones, 12 * ones])
    else:
        rungs = 1 if parameter.kind == "slope" else 9 if len(model.axes) < 4 else 5
        return axis.coordinate(axis.typical) + 1.5 * (np.arange(rungs)[:, None] - rungs // 2)
    return axis.coordinate(np.clip(values, *axis.limits))


def _with_centres(model: MarginalLikelihood, coordinates: FloatArray) -> FloatArray:
    """Coordinates (..., groups, axes) as points (trials, ..., groups, dimensions)."""
    if model.design.shape[-1] == 0:
        return coordinates[None]
    estimate, se, _ = model.sample.approximation
    residual = estimate - model.sample.offset - model.base[:, None]
    width = model.width(coordinates)
    precision = model.sample.weights / (se**2 + width[..., None] ** 2)
    trials = [least_squares(model.design, residual, precision)[0]]
    robust = model.family.peaked or not model.sample.data.gaussian
    if robust and model.sample.covariates is not None:
        trials = [_robust_coefficients(model, residual) + 0 * trials[0], *trials]
    if model.family.peaked and model.intercept:
        slopes = trials[0].reshape(-1, *trials[0].shape[-2:])[-1, :, 1:]
        residual = residual - np.einsum("gnk,gk->gn", model.design[..., 1:], slopes)
        for centre in _likely_centres(residual, se, model.sample.weights, model.family.spiked):
            trials.append(np.broadcast_to(np.column_stack([centre, slopes]), trials[0].shape))
    points = [np.concatenate([coordinates, trial], axis=-1) for trial in trials]
    return np.clip(points, *model.box)


def _robust_coefficients(model: MarginalLikelihood, residual: FloatArray) -> FloatArray:
    """A regression with Cauchy weights, which one wild row does not drag."""
    data_scale, left = model.data_scale, residual - (model.data_scale.origin - model.base)[:, None]
    for unit in (data_scale.spread, data_scale.unit, data_scale.unit):
        scale = model.sample.approximation.se**2 + 2 * unit[:, None] ** 2
        found = least_squares(model.design, residual, model.sample.weights / (scale + left**2))[0]
        left = residual - (model.design @ found[..., None])[..., 0]
    return found


def _likely_centres(
    residual: FloatArray, se: FloatArray, weights: FloatArray, spiked: bool
) -> list[FloatArray]:
    """The median; and for a spike, the densest place in each fifth of the rows."""
    centres = [weighted_median(residual, weights)]
    if spiked:
        order = np.argsort(residual, axis=-1)
        order = order[:, np.unique(np.linspace(0, order.shape[1] - 1, 200).astype(int))]
        places = np.take_along_axis(residual, order, -1)
        z = (places[..., None] - residual[:, None]) / se[:, None]
        density = np.einsum("gpn,gn->gp", np.exp(-0.5 * z * z), weights / np.sqrt(se))
        for part in np.array_split(np.arange(order.shape[1]), min(5, order.shape[1])):
            centres.append(places[np.arange(len(places)), part[density[:, part].argmax(axis=1)]])
    return centres
