"""Type II maximum likelihood for a parametric family."""

import numpy as np

from ...numerics.arrays import FloatArray, present
from ...numerics.newton import ascend
from ..nodes import GroupNote, Solution
from ..request import Request
from ..sample import TrainingSet
from ..thresholds import POLISH_UP_TO
from .hyperparameters import Parametric
from .marginal_likelihood import MarginalLikelihood
from .search import maximise
from .specification import make_model

ALL_POOLED = (
    "the prior's spread is estimated at its boundary, 0, so every row gets the pooled estimate and "
    "its interval, though the rows may truly differ; method='hierarchical' allows for that"
)
ZERO_WIDTH = (
    "the prior's spread is estimated at its boundary, 0, so every row gets one value and an "
    "interval of zero width, which ignores the error in this fit; method='hierarchical' includes it"
)


def maximum_likelihood(family: Parametric, training: TrainingSet, request: Request) -> Solution:
    model = make_model(family, training.working, training.data_scale, request, bayes=False)
    exact = training.sample(1e6 if family.name == "normal" else POLISH_UP_TO)
    optimum = maximise(model, lambda: training.sketch, exact)
    point, d = _onto_boundaries(model, optimum.point), len(model.axes)
    edge = (point == model.box[0]) | (point == model.box[1])
    if edge[:, :d].any() and point.shape[-1] > d:
        # Derivatives on a boundary are extrapolated: settle the centre with exact ones.
        low, high = (end[:, d:] for end in model.box)
        point[:, d:] = ascend(model.on(exact).holding(point[:, :d]), point[:, d:], low, high).point
    return plug_in(model, point, request)


def _onto_boundaries(model: MarginalLikelihood, point: FloatArray) -> FloatArray:
    """Where a spike has all the weight or a slab no width, the other setting is idle: zero both."""
    if not model.family.spiked:
        return point
    idle = model.is_point(point) | (model.values(point)["weight"] == 0)
    point = point.copy()
    for i, axis in enumerate(model.axes):
        if axis.hyperparameter.kind in ("spread", "share"):
            point[idle, i] = model.box[0][idle, i]
    return point


def plug_in(
    model: MarginalLikelihood,
    point: FloatArray,
    request: Request,
    covariance: FloatArray | None = None,
    **extra: FloatArray,
) -> Solution:
    """One point (groups, dimensions) as a solution, with a note for each boundary it lies on.

    The fitted rows allow for the coefficients' `covariance`, if it is given.
    """
    groups, k = len(point), model.design.shape[-1]
    error = np.zeros((groups, k, k)) if covariance is None else covariance
    nodes = model.nodes(point[None], error[None], np.zeros(1), np.ones((1, 1, groups)))
    values = model.reported(point)
    if model.intercept:
        centre = present(model.family.centre)
        for limit in request.bounds.get(centre.name, ()):  # undo the rounding of base + intercept
            on_it = point[:, len(model.axes)] == centre.link.forward(limit) - model.base
            values[centre.name] = np.where(on_it, limit, values[centre.name])
    flat = model.is_point(point)
    estimated = any(axis.hyperparameter.kind == "spread" for axis in model.axes)
    notes = [GroupNote(flat & estimated, ALL_POOLED if error.any() else ZERO_WIDTH)]
    names = [axis.name for axis in model.axes] + model.family.names[:1] * model.intercept
    for i, name in enumerate(names):
        is_axis = i < len(model.axes)
        sides = ("upper", "lower") if is_axis and model.axes[i].power < 0 else ("lower", "upper")
        for end, side in zip(model.box, sides, strict=True):
            touching = (point[:, i] == end[:, i]) & ~(flat & is_axis)
            notes.append(GroupNote(touching, f"the best {name} lies on its {side} boundary"))
    return Solution([nodes], {**values, **extra}, notes, **model.placement)
