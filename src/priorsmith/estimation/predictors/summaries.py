"""What a regression found, as the summary, the plots and `overall` and `groups` report it."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from ...distributions import Distribution, Mixture, Point
from ...likelihoods.base import NORMAL_ON_LINK
from ...numerics.arrays import TINY, FloatArray, Floats, IntArray, log
from ...numerics.links import IDENTITY, LOG, Link
from ...numerics.newton import Optimum
from ..coding import Term
from ..dependence import Dependence, GroupEffects
from ..parametric.hyperposterior import along_axis
from .basis import PRECISION, Evaluated
from .effects import NormalPrior, Predictor, sums_by
from .model_frame import ModelFrame
from .nodes import PredictedNodes
from .regression import Regression
from .variance_components import Grid, VarianceComponents

_SOME_ROWS = 2000


def average_and_sd(
    frame: ModelFrame, nodes: PredictedNodes, grid: Grid, unseen: float = 0.0
) -> dict[str, Distribution]:
    """The average theta over the table's rows; and the typical sd of a theta about its centre.

    The grid reports the constant's coefficient first. `unseen` is any variance of the log spread
    that it leaves out.
    """
    some = slice(None, None, len(frame.weights) // _SOME_ROWS + 1)
    (values, lacking), weights = frame.evaluated, frame.weights[some]
    evaluated = Evaluated(values[:, some], None if lacking is None else lacking[:, some])
    in_new_groups = np.full(frame.columns[some].shape, np.nan)
    moves = nodes.moves(nodes.leader, evaluated, in_new_groups, None)
    link, shape = frame.data.link, nodes.leader.shape.without_far()

    mean, variance = grid.means[:, :1], grid.variances[:, :1]
    if link.linear:
        real = 1 - shape.null_share(moves.null_odds) + 0 * weights
        share = np.average(real, weights=weights)
        about = np.average(moves.centre, weights=weights)
        position = share * (frame.origin + mean)
        position += np.average((real - share) * (moves.centre - about), weights=weights)
        variance = share**2 * variance + 2 * about**2 * share * (1 - share) / frame.count
    else:
        each = shape.prior(moves).mean()
        each = np.where(np.isfinite(each), each, link.inverse(moves.centre))
        position = link.forward(np.average(each, weights=weights)) + mean - grid.weights @ mean

    # Rows differ in precision whatever their covariates, so a trend in it is part of their spread.
    parts = frame.basis.variation(nodes.leader.centres[0].padded(frame.basis.size))
    trend = sum(
        v for v, own in zip(parts, frame.basis.curves, strict=True) if own.column == PRECISION
    )
    sds = shape.prior(moves._replace(variance=0 * moves.variance + trend)).std()
    sds = np.where(np.isfinite(sds), sds, shape.moments[1] * link.inverse(moves.centre))
    sd = np.sqrt(np.average(sds**2, weights=weights)) + TINY
    logs = np.log(sd) + log((grid.widths[:, None] + TINY) / (shape.moments[1] + TINY))
    unseen += grid.sds[:1] @ grid.sds[:1] + grid.weights @ (logs - grid.weights @ logs) ** 2 / 16
    return {
        "average": mixed(grid.weights, position, variance, link),
        "sd": mixed(grid.weights, logs, unseen, LOG),
    }


def follows(
    regression: Regression, nodes: PredictedNodes, terms: Sequence[Term]
) -> list[Dependence]:
    """The prior along each covariate that it may follow, with the others at their averages."""
    frame, shape, found = regression.frame, nodes.leader.shape, []
    for own, place in frame.covariates:
        if not regression.probability(own.column):
            continue
        precision, x, levels = own.column == PRECISION, own.typical_values(), None
        name = str(frame.data.precision_column) if precision else terms[own.column].name
        if own.knots is None:
            levels = [(terms[own.column].levels or ())[int(code)] for code in x]
        elif precision and name != "se":  # a size falls as the se rises
            x = x[::-1]
        values = np.zeros((frame.basis.size, len(x)))
        values[0] = 1
        own.at(x, values[place])
        columns = np.full((len(x), frame.columns.shape[1]), np.nan)
        moves = nodes.moves(nodes.leader, Evaluated(values, None), columns, None)
        spread = shape.moments[1] * np.exp(moves.log_spread) + 0 * x
        nulls = shape.null_share(moves.null_odds) + 0 * x if shape.has_nulls else None
        shown = np.exp(x if name == "se" else -2 * x) if precision else x
        parts = regression.probabilities(own.column)
        found.append(Dependence(name, shown, levels, moves.centre, spread, nulls, parts, precision))
    return found


def group_effects(frame: ModelFrame, nodes: PredictedNodes) -> dict[int, GroupEffects]:
    """Each group's average theta, at average covariates and with the groups around it."""
    found, weights = {}, nodes.weights[0, :, 0]
    odds = 0.0 if nodes.nulls is None else nodes.nulls.coefficients[0]
    real = 1 - nodes.leader.shape.null_share(odds)
    for column, codes, labelled, count in frame.factors:
        rows = sums_by(codes, frame.weights, count)[:labelled]
        seen = np.flatnonzero(rows)
        mean, variance = np.stack(
            [
                sum(_of_groups(frame, own, column, seen) for own in node.centres)
                for node in nodes.nodes
            ],
            1,
        )
        posterior = mixed(weights, real * mean, real**2 * variance, frame.data.link)
        found[column] = GroupEffects(seen, rows[seen], posterior)
    return found


def _of_groups(
    frame: ModelFrame, predictor: Predictor, column: int, groups: IntArray
) -> FloatArray:
    """The mean and variance of the constant, plus any effects that it has for these groups."""
    functions = predictor.functions[:, None]
    values = (functions == 0) + np.zeros(len(groups))
    if place := frame.dense_factors.get(column):
        values += functions == place.start + groups
    levels = tuple(level for level in predictor.levels if level.column == column)
    own = replace(predictor, levels=levels)
    return np.array(own.at(values, [groups] * len(levels)))


def unshrunk_slopes(
    regression: Regression, components: VarianceComponents, optimum: Optimum, terms: Sequence[Term]
) -> dict[str, Distribution]:
    """Under vague priors, since intervals from a spike would not cover."""
    frame, centre, variances = regression.frame, regression.centre, regression.hyperprior.variances
    covariates = [(own, place) for own, place in frame.covariates if own.column != PRECISION]
    if not covariates:
        return {}
    variances = variances.copy()
    for own, place in covariates:
        variances[place.start : place.start + own.sets[0]] = (10 * frame.unit) ** 2
    vague = copy(centre)
    vague.prior = NormalPrior.independent(
        variances, centre.prior.mean[0] * np.eye(len(variances))[0]
    )
    grid = replace(components, centre=vague).integrate(optimum, frame.slopes())
    names = [name for own, _ in covariates for name in terms[own.column].columns]
    return {name: of_combination(grid, i) for i, name in enumerate(names)}


def mixed(
    weights: FloatArray, mean: FloatArray, variance: Floats, link: Link = IDENTITY
) -> Mixture:
    """Normals on the link scale, (components, batch), with a weight for each component."""
    sd = np.sqrt(np.maximum(variance, 1e-200)) + 0 * mean
    return Mixture.of(weights[:, None], NORMAL_ON_LINK[link.name].of(mean, sd))


def of_combination(grid: Grid, i: int) -> Mixture:
    return mixed(grid.weights, grid.means[:, i, None], grid.variances[:, i, None])


def of_axes(components: VarianceComponents, grid: Grid) -> dict[str, Distribution]:
    """Each free or fixed hyperparameter's posterior, as a batch of one."""
    found: dict[str, Distribution] = {
        name: Point.of(np.array([value])) for name, value in components.fixed.items()
    }
    for i, (axis, line) in enumerate(zip(components.axes, grid.lines, strict=True)):
        mass = sums_by(np.searchsorted(line, grid.points[:, i]), grid.weights, len(line))
        if len(line) <= 3:  # it is sharp, and so normal
            mean = mass @ line
            sd = np.sqrt(mass @ (line - mean) ** 2 + grid.sds[i] ** 2)
            z = np.linspace(-5, 5, 11)
            line, mass = mean + sd * z, np.exp(-z * z / 2)
        found[axis.name] = along_axis(axis.link, axis.shift + axis.stretch * line, log(mass))
    return found
