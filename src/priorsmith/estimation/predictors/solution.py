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
from . import summaries
from .basis import PRECISION
from .deconvolution import Contender
from .effects import NormalPrior
from .nodes import PredictedNodes
from .regression import Regression
from .shape import FAR, Expansion, KernelMixture
from .variance_components import SHARP, Values, VarianceComponents, group_axes


def solution_of(learnt: Contender, request: Request) -> Solution:
    regression = learnt.regression
    frame, centre, dispersion = regression.frame, regression.centre, regression.dispersion
    sharp = not frame.factors and dispersion.covariance[0, 0] < SHARP**2
    spread = regression.spread
    names = {own.column: f"sd_{request.terms[own.column].name}" for own in frame.factors}

    def placed(values: Values) -> tuple[KernelMixture, Expansion]:
        factor = values[SCALE.name] / regression.shape.moments[1]
        shape = regression.shape.moved(factor=factor)
        return shape, centre.expanded(
            shape, dispersion.log_spread - dispersion.coefficients[0], dispersion.null_odds
        )

    axes = [] if sharp else [_scale_axis(regression)]
    axes += group_axes(frame, names, Request(), bayes=True)[0]
    components = VarianceComponents(
        centre, axes, {SCALE.name: spread} if sharp else {}, names, placed
    )
    start = {SCALE.name: spread, **{names[column]: sd for column, sd in centre.sds.items()}}
    optimum = components.maximise(start, tolerance=0.02 + 1e-6 * frame.count)
    grid = components.integrate(optimum, summaries.combining(np.eye(1, frame.basis.size)))
    weights, nodes = components.nodes(grid)
    found = PredictedNodes.of(frame, weights, nodes, *dispersion.predictors())

    terms = summaries.of_axes(components, grid)
    terms.pop(SCALE.name)
    doubt = dispersion.covariance[0, 0] if sharp else 0.0
    terms = {**summaries.average_and_sd(frame, found, grid, doubt), **terms}
    slopes = _slopes(regression, request)
    if slopes:
        terms |= _unshrunk(regression, components, optimum, slopes)
    values = {"mean" if name == "average" else name: own.median() for name, own in terms.items()}
    place, width = frame.data.far_kernel(frame.data_scale.origin, frame.data_scale.unit)
    guard = KernelMixture(regression.shape.kind, np.full(1, 1e-10), place, width, np.full(1, FAR))
    follows_precision = regression.probability(PRECISION) > 0
    precision = frame.data.precision_column if follows_precision else None
    found = replace(found, precision=precision)
    return Solution(
        [replace(found.trimmed(), guard=guard)],
        {**values, **learnt.shares},
        terms=terms,
        follows=summaries.follows(regression, found, request.terms),
        groups=summaries.group_effects(frame, found),
    )


def _scale_axis(regression: Regression) -> Transform:
    frame = regression.frame
    data_scale, link = frame.data_scale, frame.data.link
    noise = frame.noise if link.linear else min(frame.noise, 0.45)
    unit = np.array([np.hypot(regression.spread, noise)])
    axis = make_transform(SCALE, Request(), data_scale, unit, link, bayes=True)
    return candidates.wary_of_zero(axis, True, link, data_scale.count)


def _slopes(regression: Regression, request: Request) -> dict[str, FloatArray]:
    """Each slope as a combination of coefficients. A curve's is that of the line nearest to it."""
    frame = regression.frame
    found: dict[str, FloatArray] = {}
    for own, place in frame.basis:
        if own.column == PRECISION or own.column in frame.dense_factors:
            continue
        padded = np.pad(own.slopes(), [(0, 0), (place.start, frame.basis.size - place.stop)])
        found |= dict(zip(request.terms[own.column].columns, padded, strict=True))
    return found


def _unshrunk(
    regression: Regression,
    components: VarianceComponents,
    optimum: Optimum,
    slopes: dict[str, FloatArray],
) -> dict[str, Distribution]:
    """The slopes' posteriors under vague priors, since intervals from a spike would not cover."""
    frame, variances = regression.frame, regression.hyperprior.variances.copy()
    for own, place in frame.basis:
        if own.column != PRECISION and own.column not in frame.dense_factors:
            variances[place.start : place.start + own.sets[0]] = (10 * frame.unit) ** 2
    centre, prior = components.centre, components.centre.prior
    centre.prior = NormalPrior.independent(variances, prior.mean[0] * np.eye(len(variances))[0])
    vague = VarianceComponents(
        centre, components.axes, components.fixed, components.names, components.placed
    )
    grid = vague.integrate(optimum, summaries.combining(np.array(list(slopes.values()))))
    centre.prior = prior
    return {name: summaries.of_combination(grid, i) for i, name in enumerate(slopes)}
