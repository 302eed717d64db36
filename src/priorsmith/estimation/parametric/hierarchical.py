"""A hyperprior on each hyperparameter, integrated out."""

from dataclasses import replace

import numpy as np

from ...numerics.arrays import FloatArray, log_sum_exp, present
from ...numerics.newton import Optimum
from ..nodes import GroupNote, Solution
from ..request import Request
from ..sample import Sample, TrainingSet
from ..thresholds import BIN_FROM, FEW_ROWS, NORMAL_FROM
from .hyperparameters import Parametric
from .hyperposterior import GridHyperposterior
from .integration import (
    condensed,
    directions,
    integrate,
    normal_grid,
    over_coefficients,
    pruned,
    standard_grid,
)
from .marginal_likelihood import MarginalLikelihood
from .ml2 import placement, reported_values
from .search import maximise
from .specification import make_model

_PROBES = np.array([3.0, 4.5, 6.5, 9, 13, 19, 28, 42, 65, 100, 200, 1e3, 1e5])
# Nodes along each axis, by the number of axes: for few rows, and for many, which peak sharply.
_NODES = {1: (45, 23), 2: (33, 13), 3: (17, 9)}
_CHEAP_UP_TO = 24  # rows; with more, a family whose marginal is an integral gets the fewer nodes
_SHARP = 0.12  # a posterior this narrow on every axis is close to normal, and needs no probing


def hierarchical(family: Parametric, training: TrainingSet, request: Request) -> Solution:
    sketch, sample = _stages(training)
    model = make_model(family, sample, training.data_scale, request, bayes=True)
    optimum = maximise(model, [sketch, sample])
    few, d, data = training.count <= FEW_ROWS, len(model.axes), sample.data
    gaussian = family.name == "normal" and data.gaussian
    precise = gaussian and d == 1  # nodes are cheap: enough for a polynomial tail's fourth moment
    fine = few and (training.count <= _CHEAP_UP_TO or model.cost < 20)
    sds = np.diagonal(directions(model, optimum), axis1=1, axis2=2)
    sharp = not few and sds.max(initial=0) < _SHARP and all(axis.proper for axis in model.axes)
    failures: list[GroupNote] = []
    # Newton's steps to each node's coefficients, whose posterior is nearly normal given many rows.
    steps = 2 if gaussian else 12 if few else 3 if training.count <= BIN_FROM else 1
    if sharp:
        reach, tails, count = np.full((d, 2, 1), 5.5), np.full((d, 1), np.inf), 13 if d == 1 else 9
    else:
        reach, tails, failures = _extent(
            model, optimum, 70 if precise else 22 if fine else 14, min(2 * steps, 4)
        )
        count = 101 if precise else _NODES.get(d, (9, 7))[not fine]
    if d > 2 and not fine and model.cost >= 20:
        count = 7
    rules = [standard_grid(-low, high, count) for low, high in reach]
    if sharp and training.count > NORMAL_FROM:
        grid = normal_grid(model, optimum, rules)
    else:
        centres = 3 if gaussian or not few else 11 if d < 2 else 5
        grid = integrate(model, optimum, rules, centres, steps)
    log_evidence = grid.log_evidence
    failures.append(GroupNote(~np.isfinite(log_evidence), "the hyperpriors rule these data out"))
    log_evidence = np.where(np.isfinite(log_evidence), log_evidence, 0)

    around = np.repeat(grid.point[None], len(grid.offsets), axis=0)
    if model.intercept and sample.covariates is None:
        around[..., -1] += grid.offsets[:, None, None] * np.sqrt(grid.covariance[..., 0, 0])
    values = reported_values(model, around, request)
    hyperposterior = GridHyperposterior.of(model, grid, count, tails, values, model.slopes)

    if training.count > (BIN_FROM if gaussian else FEW_ROWS):
        grid = condensed(grid, d)
    least = 1e-16 if precise else 1e-5 if few and not fine else 1e-7
    grid, weights = pruned(grid, log_evidence, least)
    weights /= np.maximum(weights.sum(axis=(0, 1)), 1e-300)
    nodes = model.nodes(grid.point, grid.covariance, grid.offsets, weights)
    if sample is not training.rows and training.rows is not None:
        # Binning misses the same small amount at every node: measure it at the mode.
        exact = model.on(training.rows).log_likelihood(optimum.point)
        log_evidence = log_evidence + exact - model.log_likelihood(optimum.point)
    heavy = (
        (tails[0] < 2.05) & (model.axes[0].name == "sd" and not model.axes[0].proper)
        if d
        else False
    )
    text = "with so few rows this hyperprior leaves the prior for a new unit no finite variance"
    notes = [GroupNote(heavy & np.ones(len(log_evidence), bool), text)]
    return Solution([nodes], {}, notes, failures, hyperposterior, log_evidence, **placement(model))


def _stages(training: TrainingSet) -> tuple[Sample, Sample]:
    """The sketch and the working sample. Bins keep each row's se, so log se can be a covariate."""
    rows = training.rows
    if rows is None or rows.covariates is None or training.size <= BIN_FROM:
        return training.sketch, training.working
    if not (rows.data.gaussian and np.array_equal(rows.covariates, _log_se(rows))):
        return training.sketch, training.working
    plain = training.without_covariates()
    sketch, working = (
        replace(own, covariates=_log_se(own)) for own in (plain.sketch, plain.working)
    )
    return sketch, working


def _log_se(sample: Sample) -> FloatArray:
    return present(sample.data.log_se)[..., None]


def _extent(
    model: MarginalLikelihood, optimum: Optimum, drop: float, steps: int
) -> tuple[FloatArray, FloatArray, list[GroupNote]]:
    """How far the posterior reaches each way along each axis, in standard deviations; the rate at
    which each upper tail falls; and the groups whose posterior never falls, so is improper.
    """
    d, along = len(model.axes), directions(model, optimum)
    low, high = model.box
    reach, tails, failures = np.zeros((d, 2, len(low))), np.full((d, len(low)), np.inf), []
    for i, axis in enumerate(model.axes):
        step = along[:, i]
        room = np.abs(np.array([low[:, i], high[:, i]]) - optimum.point[:, i]) / step[:, i]
        z = np.minimum(_PROBES[:, None, None], 0.999 * room)
        probes = np.concatenate([np.zeros((1, 2, len(low))), z, 0.8 * z[-1:]])
        points = optimum.point + (probes * [[-1], [1]])[..., None] * step
        density = log_sum_exp(over_coefficients(model, optimum, points, 1, steps).log_weights)
        with np.errstate(invalid="ignore"):
            fallen = density[0] - density[1:-1]
            rate = (density[-1] - density[-2]) / (0.2 * z[-1] * step[:, i])
        last_high = len(z) - np.argmax((fallen < drop)[::-1], axis=0)
        index = np.where((fallen < drop).any(axis=0), np.minimum(last_high, len(z) - 1), 0)
        reach[i] = np.maximum(np.take_along_axis(z, index[None], 0)[0], 1e-3)
        if axis.link.half_line:
            tails[i] = np.where(np.isnan(rate[1]), np.inf, rate[1])
        if not axis.proper:
            endless = (room < 1) | ((rate < 0.05) & (fallen[-1] < 700))
            for mask, side in zip(endless, ("shrinks", "grows"), strict=True):
                reason = (
                    f"the posterior is improper: as {axis.name} {side} without limit, its "
                    "hyperprior has infinite mass and these rows do not rule that out; give it a "
                    "proper one, such as a half-normal"
                )
                failures.append(GroupNote(mask, reason))
    if model.prior is not None and not model.sample.data.link.linear:
        unbounded = np.isinf(model.prior.sd) & (
            np.diagonal(-optimum.hessian, 0, 1, 2)[:, d:] < 1e-6
        )
        reason = (
            "the posterior is improper: these rows do not bound a centre whose hyperprior is flat"
        )
        failures.append(GroupNote(unbounded.sum(axis=-1) > 0, reason))
    return reach, tails, failures
