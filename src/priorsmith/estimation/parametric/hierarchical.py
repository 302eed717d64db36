"""A hyperprior on each hyperparameter, integrated out."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ...numerics.arrays import BoolArray, FloatArray, log_sum_exp, present
from ...numerics.newton import Optimum
from ..nodes import GroupNote, Solution
from ..request import Request
from ..sample import Sample, TrainingSet
from ..thresholds import BIN_FROM, FEW_ROWS, MANY_ROWS, NORMAL_FROM
from .hyperparameters import Parametric
from .hyperposterior import GridHyperposterior
from .integration import (
    condensed,
    directions,
    integrate,
    over_coefficients,
    pruned,
    standard_grid,
)
from .marginal_likelihood import MarginalLikelihood
from .search import maximise
from .specification import make_model

_PROBES = np.array([3.0, 6, 12, 24, 48, 100, 400, 1e5])  # in standard deviations
# Nodes along an axis of each grid from the finest, by the number of axes. Tails, shares and slopes
# stay near their hyperpriors, which are smooth and light-tailed, and so take fewer.
_NODES = {1: (45, 45, 23, 15), 2: (33, 19, 13, 13), 3: (17, 11, 9, 9)}
_FEWER_NODES = {"tail": (11, 9, 9, 9), "slope": (7, 5, 5, 5), "share": (45, 45, 23, 9)}
_MIDDLING, _COARSE, _CROWDED = 1, 2, 3
_CONJUGATE_COST = 3  # up to here, a table of any length can afford the finer grids
_SHARP_NODES = {1: 13, 2: 9}
_BUDGET = 200_000  # elements in the marginals of all rows at all nodes
_SKEWED_UP_TO = 24  # rows, whose posterior the coarse grid cannot follow
_LUMPY_UP_TO = 10  # rows, whose centre's posterior three points cannot follow
_SHARP = 0.12  # a posterior this narrow is close to normal, and needs no probing
_NO_VARIANCE = "with so few rows this hyperprior leaves the prior for a new unit no finite variance"
_UNBOUNDED = "the posterior is improper: these rows do not bound a centre whose hyperprior is flat"


class _Effort(NamedTuple):
    """How finely to integrate. Many rows make the posterior nearly normal, which takes little."""

    nodes: list[int]  # along each axis
    least: float  # the weight of a node that is kept
    centres: int  # at each node
    steps: int  # of Newton's method, to each node's coefficients
    condensed: int  # the centres at each node, if the rows are to get fewer nodes than the grid

    @classmethod
    def of(cls, model: MarginalLikelihood, rows: float, in_all: int, sharp: BoolArray) -> Self:
        d, sloped = len(model.axes), model.sample.covariates is not None
        if rows > FEW_ROWS:
            most = np.where(sharp | (d > 2), _SHARP_NODES.get(d, 7), np.inf)
            nodes = np.minimum(most, _nodes(model, _COARSE)).astype(int).tolist()
            steps = 0 if rows > NORMAL_FROM and sharp.all() else 1 if rows > MANY_ROWS else 2
            effort = cls(nodes, 1e-7, 3, steps, condensed=2)
        else:
            centres = 11 if d < 2 and not sloped else 5
            # Slopes give every row priors of its own, which makes each node dearer in the table.
            work = rows * model.cost * (3 if sloped else 1)
            work *= centres if model.design.shape[-1] and not model.gaussian else 1
            coarsest = _MIDDLING if rows <= _SKEWED_UP_TO else _COARSE
            grade = sum(work * math.prod(_nodes(model, g)) > _BUDGET for g in range(coarsest))
            condensed = centres * (sloped and grade == _COARSE)
            least = 1e-5 if grade and d > 1 else 1e-7
            effort = cls(_nodes(model, grade), least, centres, 12 if d < 2 else 3, condensed)
            if in_all > FEW_ROWS and model.cost > _CONJUGATE_COST:  # many small groups
                centres, steps = (centres, 3) if d < 2 or rows <= _LUMPY_UP_TO else (3, 2)
                effort = cls(_nodes(model, _CROWDED), 1e-5, centres, steps, min(condensed, centres))
        if not model.gaussian:
            return effort
        steps, condensed = 2 * (effort.steps > 0), 2 * (rows > BIN_FROM)
        effort = effort._replace(centres=3, steps=steps, condensed=condensed)
        # Nodes are then cheap: enough for the fourth moment of a polynomial tail.
        return effort._replace(nodes=[101], least=1e-16) if d == 1 and not sharp[0] else effort


def _nodes(model: MarginalLikelihood, grade: int) -> list[int]:
    most = _NODES.get(len(model.axes), (9, 7, 7, 7))
    kinds = [axis.hyperparameter.kind for axis in model.axes]
    return [min(most[grade], _FEWER_NODES.get(kind, most)[grade]) for kind in kinds]


def hierarchical(family: Parametric, training: TrainingSet, request: Request) -> Solution:
    sketch, sample = _stages(training)
    model = make_model(family, sample, training.data_scale, request, bayes=True)
    optimum = maximise(model, sketch)
    sds = np.diagonal(directions(model, optimum), axis1=1, axis2=2).max(axis=0)
    proper = np.array([axis.proper for axis in model.axes], bool)
    sharp = (sds < _SHARP) & proper & (training.count > FEW_ROWS)
    effort = _Effort.of(model, training.count, request.rows, sharp)
    groups = len(model.base)
    extents = [
        _Extent.of_bell(groups, n) if sharp[i] else _Extent.probed(model, optimum, i, n)
        for i, n in enumerate(effort.nodes)
    ]
    rules = [
        standard_grid(-own.reach[0], own.reach[1], count)
        for own, count in zip(extents, effort.nodes, strict=True)
    ]
    grid = integrate(model, optimum, rules, effort.centres, effort.steps)
    failures = [note for own in extents for note in own.failures]
    if model.prior is not None and not sample.data.link.linear:
        curvature = np.diagonal(-optimum.hessian, 0, 1, 2)[:, len(model.axes) :]
        unbounded = np.isinf(model.prior.sd) & (curvature < 1e-6)
        failures.append(GroupNote(unbounded.sum(axis=-1) > 0, _UNBOUNDED))
    log_evidence = grid.log_evidence
    failures.append(GroupNote(~np.isfinite(log_evidence), "the hyperpriors rule these data out"))
    log_evidence = np.where(np.isfinite(log_evidence), log_evidence, 0)
    tails = [own.tail for own in extents]
    hyperposterior = GridHyperposterior.of(model, grid, effort.nodes, tails)

    if effort.condensed:
        grid = condensed(grid, len(model.axes), effort.condensed)
    nodes = model.nodes(*pruned(grid, effort.least))
    if sample is not training.rows and training.rows is not None:
        # Binning misses the same small amount at every node: measure it at the mode.
        exact = model.on(training.rows).log_likelihood(optimum.point)
        log_evidence = log_evidence + exact - model.log_likelihood(optimum.point)
    notes = [
        GroupNote(tail < 2.05, _NO_VARIANCE)
        for axis, tail in zip(model.axes, tails, strict=True)
        if axis.name == "sd" and not axis.proper
    ]
    return Solution([nodes], {}, notes, failures, hyperposterior, log_evidence, **model.placement)


def _stages(training: TrainingSet) -> tuple[Callable[[], Sample], Sample]:
    """The sketch and the working sample. Bins keep each row's se, so log se can be a covariate."""
    rows = training.rows
    if rows is None or rows.covariates is None or training.size <= BIN_FROM:
        return lambda: training.sketch, training.working
    if rows.data.gaussian and np.array_equal(rows.covariates, present(_on_log_se(rows).covariates)):
        plain = training.without_covariates()
        return lambda: _on_log_se(plain.sketch), _on_log_se(plain.working)
    return lambda: training.sketch, training.working


def _on_log_se(sample: Sample) -> Sample:
    return replace(sample, covariates=present(sample.data.log_se)[..., None])


class _Extent(NamedTuple):
    """The posterior along one axis."""

    reach: FloatArray  # (2, groups): how many standard deviations it spans, down and up
    tail: FloatArray  # the rate at which the log density falls at the upper end
    failures: list[GroupNote]  # the groups whose posterior never falls, so is improper

    @classmethod
    def of_bell(cls, groups: int, nodes: int) -> Self:
        return cls(np.full((2, groups), min(0.7 * nodes, 5.5)), np.full(groups, np.inf), [])

    @classmethod
    def probed(cls, model: MarginalLikelihood, optimum: Optimum, i: int, nodes: int) -> Self:
        """As far as suits this many nodes: what the ends leave out matches the rule's error."""
        axis, step = model.axes[i], directions(model, optimum)[:, i]
        room = np.abs(np.array(model.box)[..., i] - optimum.point[:, i]) / step[:, i]
        near = axis.proper and nodes <= _NODES[1][_CROWDED]  # so few nodes never reach far
        z = np.minimum(_PROBES[: 5 if near else None, None, None], 0.999 * room)
        probes = np.concatenate([0 * z[:1], z, 0.8 * z[-1:]])
        points = optimum.point + (probes * [[-1], [1]])[..., None] * step
        steps = 1 if model.data_scale.count.min() > MANY_ROWS else 2
        probed = over_coefficients(model, optimum, points, centres=1, steps=steps)
        density = log_sum_exp(probed.log_weights)
        with np.errstate(invalid="ignore"):
            fallen = density[0] - density[1:-1]
            rate = (density[-1] - density[-2]) / (0.2 * z[-1] * step[:, i])
        endless = (room < 1) | ((rate < 0.05) & (fallen[-1] < 700))
        failures = [
            GroupNote(
                mask,
                f"the posterior is improper: as {axis.name} {side} without limit, its hyperprior "
                "has infinite mass and these rows do not rule that out; give it a proper one, such "
                "as a half-normal",
            )
            for mask, side in zip(endless, ("shrinks", "grows"), strict=True)
            if not axis.proper
        ]
        tail = np.where(axis.link.half_line & ~np.isnan(rate[1]), rate[1], np.inf)
        return cls(_crossing(z, fallen, 2 + 0.65 * nodes), tail, failures)


def _crossing(z: FloatArray, fallen: FloatArray, drop: float) -> FloatArray:
    """Where the density last falls by `drop`, if between two probes it falls as a power of z."""
    high = fallen < drop
    last = np.where(high.any(axis=0), len(z) - 1 - high[::-1].argmax(axis=0), -1)
    pair = np.clip([last, last + 1], 0, len(z) - 1)
    near, far = np.take_along_axis(z, pair, 0)
    before, after = np.log(np.fmin(np.maximum(np.take_along_axis(fallen, pair, 0), 0.1), 1e9))
    share = (np.log(drop) - before) / np.maximum(after - before, 1e-9)
    share = np.where(after < np.log(1e9), np.clip(share, 0, 1), 1)
    return np.maximum(near + (far - near) * share, 1e-3)
