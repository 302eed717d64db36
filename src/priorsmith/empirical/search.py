"""The global maximum of a model's objective: scan, then climb from the best few places."""

from itertools import product

import numpy as np

from ..solvers.arrays import Array, weighted_median
from ..solvers.ascent import Summit, ascend, least_squares
from .axes import Axis, spread_of
from .model import POWER, Model
from .sample import Sample


def maximise(model: Model, stages: list[Sample]) -> Summit:
    """The best point for each group, found on the first sample and refined on the others."""
    stages = list({id(sample): sample for sample in stages}.values())
    rough = model.on(stages[0])
    summit = climb(rough, _starts(rough), 1e-10 if len(stages) == 1 else 1e-3)
    for sample in stages[1:]:
        if len(summit.value) > 1:  # a sketch may misjudge a close race, so the leaders all go on
            order = np.argsort(-summit.value[:, 0])
            point, value = summit.point[order], summit.value[order, 0]
            fresh = np.r_[True, -np.diff(value) > 0.01] & (
                value > value[0] - 5 - 1e-3 * model.frame.count
            )
            summit = summit._replace(point=point[fresh][:3])
        summit = climb(model.on(sample), summit.point)
    best = summit.value.argmax(axis=0), np.arange(summit.value.shape[1])
    return Summit(*(column[best] for column in summit))


def climb(model: Model, start: Array, tolerance: float = 1e-10, steps: int = 100) -> Summit:
    if start.shape[-1] == 0:
        return Summit(start, model.objective(start), np.zeros((*start.shape, 0)))
    return ascend(model.local, start, *model.box, tolerance, steps)


def _starts(model: Model) -> Array:
    """(starts, groups, dimensions): the best of the scan at each trial centre, and the best of any
    second peak along the first axis.
    """
    groups = np.arange(len(model.base))
    ladders = [np.clip(_ladder(model, axis), *axis.box()) for axis in model.axes]
    coordinates = (
        np.array([*product(*ladders)]).reshape(-1, len(ladders), len(groups)).mT
        if ladders
        else np.zeros((1, len(groups), 0))
    )
    points = with_centres(model, coordinates)
    values = model.objective(points)
    starts = [
        point[value.argmax(axis=0), groups] for point, value in zip(points, values, strict=True)
    ]
    if ladders:
        rungs = len(ladders[0])
        points, values = (
            np.swapaxes(a.reshape(len(a), rungs, -1, *a.shape[2:]), 0, 1) for a in (points, values)
        )
        points, values = (a.reshape(rungs, -1, *a.shape[3:]) for a in (points, values))
        profile = np.pad(values.max(axis=1), [(1, 1), (0, 0)], constant_values=-np.inf)
        inner = profile[1:-1]
        lesser = (inner > profile[:-2]) & (inner >= profile[2:]) & (inner < inner.max(axis=0))
        if lesser.any():
            rung = np.where(
                lesser.any(axis=0), np.where(lesser, inner, -np.inf).argmax(0), inner.argmax(0)
            )
            starts.append(points[rung, values[rung, :, groups].argmax(axis=1), groups])
    return np.array(starts)


def _ladder(model: Model, axis: Axis) -> Array:
    """Coordinates to scan along one axis, (rungs, groups)."""
    frame, parameter = model.frame, axis.hyperparameter
    ones = np.ones((1, len(frame.count)))
    if parameter.kind == "spread":
        widest = 1.5 * (frame.reach + np.abs(frame.origin - model.base))
        widths = np.geomspace(np.minimum(frame.resolution, frame.noise / 2), widest, 9)
        widths = np.sort(
            np.vstack(
                [widths * np.r_[axis.log_prior is not None, np.ones(8)][:, None], frame.unit]
            ),
            axis=0,
        )
        return axis.coordinate(np.clip(spread_of(parameter, widths, frame), *axis.limits))
    if parameter.kind == "share":
        shares = np.vstack([np.geomspace(np.minimum(1 / frame.count, 0.02), 0.3, 4), 0.9 * ones])
        return axis.coordinate(np.clip(shares, *axis.limits))
    if parameter.kind == "tail":
        return axis.coordinate(np.clip([[2.0], [12.0]] * ones, *axis.limits))
    steps = (
        [0.0]
        if parameter is POWER
        else [-4, -2, 0, 2, 4]
        if len(model.axes) > 3
        else np.arange(-6.0, 7, 1.5)
    )
    return axis.coordinate(axis.typical) + np.reshape(steps, (-1, 1))


def with_centres(model: Model, coordinates: Array, several: bool = True) -> Array:
    """Coordinates (..., groups, axes) as points (trials, ..., groups, dimensions)."""
    if model.design.shape[-1] == 0:
        return coordinates[None]
    estimate, se, _ = model.sample.chart
    residual = estimate - model.sample.offset - model.base[:, None]
    width = model.width(model.values(coordinates)) + np.zeros(coordinates.shape[:-1])
    precision = model.sample.weights / (se**2 + width[..., None] ** 2)
    trials = [least_squares(model.design, residual, precision)[0]]
    if several and model.family.peaked and model.intercept:
        slopes = trials[0].reshape(-1, *trials[0].shape[-2:])[-1, :, 1:]
        residual = residual - np.einsum("gnk,gk->gn", model.design[..., 1:], slopes)
        for centre in _likely_centres(residual, se, model.sample.weights, model.family.spiked):
            trials.append(np.broadcast_to(np.column_stack([centre, slopes]), trials[0].shape))
    points = [np.concatenate([coordinates, trial], axis=-1) for trial in trials]
    return np.clip(points, *model.box)


def _likely_centres(residual: Array, se: Array, weights: Array, spiked: bool) -> list[Array]:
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
