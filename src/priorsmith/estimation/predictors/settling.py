"""A learnt regression as a solution, with its spreads integrated out."""

from dataclasses import replace

import numpy as np

from ...distributions import Distribution
from ...numerics.arrays import FloatArray
from ...numerics.newton import Optimum
from ..model_average import candidates
from ..nodes import Solution
from ..parametric.hyperparameters import SCALE
from ..parametric.transforms import Transform, make_transform
from ..request import Request
from . import marginals
from .basis import PRECISION
from .describing import average_and_sd, follows, group_effects
from .effects import NormalPrior
from .learning import Contender
from .nodes import PredictedNodes
from .regression import Regression
from .scales import SHARP, Scales, Values, group_axes
from .shape import FAR, Expansion, KernelMixture


def settled(learnt: Contender, request: Request) -> Solution:
    regression = learnt.regression
    problem, centre, tilts = regression.problem, regression.centre, regression.tilts
    sharp = not problem.factors and tilts.covariance[0, 0] < SHARP**2
    spread = regression.spread
    names = {own.column: f"sd_{request.terms[own.column].name}" for own in problem.factors}

    def placed(values: Values) -> tuple[KernelMixture, Expansion]:
        factor = values[SCALE.name] / regression.shape.moments[1]
        shape = regression.shape.moved(factor=factor)
        return shape, centre.expanded(
            shape, tilts.log_spread - tilts.coefficients[0], tilts.null_odds
        )

    axes = [] if sharp else [_scale_axis(regression)]
    axes += group_axes(problem, names, Request(), bayes=True)[0]
    scales = Scales(centre, axes, {SCALE.name: spread} if sharp else {}, names, placed)
    start = {SCALE.name: spread, **{names[column]: sd for column, sd in centre.sds.items()}}
    optimum = scales.maximise(start, tolerance=0.02 + 1e-6 * problem.count)
    grid = scales.integrate(optimum, marginals.combining(np.eye(1, problem.basis.size)))
    weights, nodes = scales.nodes(grid)
    found = PredictedNodes.of(problem, weights, nodes, *tilts.predictors())

    terms = marginals.of_axes(scales, grid)
    terms.pop(SCALE.name)
    doubt = tilts.covariance[0, 0] if sharp else 0.0
    terms = {**average_and_sd(problem, found, grid, doubt), **terms}
    slopes = _slopes(regression, request)
    if slopes:
        terms |= _unshrunk(regression, scales, optimum, slopes)
    values = {"mean" if name == "average" else name: own.median() for name, own in terms.items()}
    place, width = problem.data.far_kernel(problem.data_scale.origin, problem.data_scale.unit)
    guard = KernelMixture(regression.shape.kind, np.full(1, 1e-10), place, width, np.full(1, FAR))
    follows_precision = regression.probability(PRECISION) > 0
    precision = problem.data.precision_column if follows_precision else None
    found = replace(found, precision=precision)
    return Solution(
        [replace(found.trimmed(), guard=guard)],
        {**values, **learnt.shares},
        terms=terms,
        follows=follows(regression, found, request.terms),
        groups=group_effects(problem, found),
    )


def _scale_axis(regression: Regression) -> Transform:
    problem = regression.problem
    data_scale, link = problem.data_scale, problem.data.link
    noise = problem.noise if link.linear else min(problem.noise, 0.45)
    unit = np.array([np.hypot(regression.spread, noise)])
    axis = make_transform(SCALE, Request(), data_scale, unit, link, bayes=True)
    return candidates.wary_of_zero(axis, True, link, data_scale.count)


def _slopes(regression: Regression, request: Request) -> dict[str, FloatArray]:
    """Each slope as a combination of coefficients. A curve's is that of the line nearest to it."""
    problem = regression.problem
    found: dict[str, FloatArray] = {}
    for own, place in problem.basis:
        if own.column == PRECISION or own.column in problem.dense_factors:
            continue
        padded = np.pad(own.slopes(), [(0, 0), (place.start, problem.basis.size - place.stop)])
        found |= dict(zip(request.terms[own.column].columns, padded, strict=True))
    return found


def _unshrunk(
    regression: Regression, scales: Scales, optimum: Optimum, slopes: dict[str, FloatArray]
) -> dict[str, Distribution]:
    """The slopes' posteriors under vague priors, since intervals from a spike would not cover."""
    problem, variances = regression.problem, regression.relevance.variances.copy()
    for own, place in problem.basis:
        if own.column != PRECISION and own.column not in problem.dense_factors:
            variances[place.start : place.start + own.sets[0]] = (10 * problem.unit) ** 2
    centre, prior = scales.centre, scales.centre.prior
    centre.prior = NormalPrior.independent(variances, prior.mean[0] * np.eye(len(variances))[0])
    vague = Scales(centre, scales.axes, scales.fixed, scales.names, scales.placed)
    grid = vague.integrate(optimum, marginals.combining(np.array(list(slopes.values()))))
    centre.prior = prior
    return {name: marginals.of_combination(grid, i) for i, name in enumerate(slopes)}
