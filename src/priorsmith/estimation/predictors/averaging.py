"""The default's regressions, with and without nulls, averaged with the plain prior by evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...bayes.rule import mixture_log_marginal
from ...distributions import Mixture
from ...numerics.arrays import FloatArray, normalise, present
from ...numerics.caching import cached_property
from ...numerics.threads import computing
from ..model_average import candidates
from ..model_average.averaging import average
from ..nodes import NodePriors, RowDesign, Solution, blended
from ..parametric.hyperparameters import SCALE
from ..parametric.transforms import Transform, make_transform
from ..request import Request
from ..sample import TrainingSet
from . import deconvolution, summaries
from .basis import PRECISION
from .model_frame import ModelFrame
from .nodes import PredictedNodes
from .regression import MOST_STEPS, Regression
from .shape import FAR, FREE, KernelMixture
from .variance_components import SHARP, ScaleValues, VarianceComponents

LEAST_SHARE = 0.01
_HOPELESS = 25.0  # nats behind
_NULLS_PROBABILITY = 0.3


@dataclass(frozen=True, eq=False)
class Plain:
    """The fit that ignores what is known about the rows. Group effects can often do without it."""

    training: TrainingSet
    request: Request

    @cached_property
    def solution(self) -> Solution:
        return average(self.training, self.request)

    @cached_property
    def prior(self) -> Mixture:
        """For each group."""
        groups, link = np.arange(len(self.training.data_scale.count)), self.training.data.link
        return NodePriors(self.solution.nodes, link, RowDesign(groups)).prior(groups)


class _Fitted(NamedTuple):
    regression: Regression
    shapes: Mapping[str, FloatArray]  # the shares of the named ones, as `weight_NAME`
    log_ratio: float  # of its evidence to the plain prior's, each charged alike for its shape


@computing()
def averaged(frame: ModelFrame, plain: Plain) -> tuple[Solution, Regression]:
    """The average, and the best regression. With group effects the plain prior has no share."""
    request, base = plain.request, 0.0
    if not frame.factors:
        base = float(frame.weights @ mixture_log_marginal(frame.data, Mixture.lift(plain.prior, 1)))
    # A regression on covariates is wanted for its slopes, even with no share.
    least = -np.inf if request.terms else base - _HOPELESS
    found = []
    for regression in _search(frame.sketch(), plain):
        if regression.frame is not frame:
            regression.adopt(frame)
            regression.step()
        shapes = deconvolution.learn_shape(regression, bool(request.symmetric), least)
        evidence = regression.log_evidence() - regression.log_cost_of_constants()
        evidence += np.log(_NULLS_PROBABILITY) * regression.shape.has_nulls
        found.append(_Fitted(regression, shapes, evidence - base))
    # Enough kernels can mimic a spike at 0, so between themselves the regressions pay for them.
    ratios = np.array([own.log_ratio for own in found])
    kernels = np.array([np.count_nonzero(own.regression.shape.roles == FREE) for own in found])
    costs = deconvolution.KERNEL_COST * frame.count * kernels
    leader = np.argmax(ratios - costs)
    ratios, best = ratios - (costs - costs[leader]), found[leader].regression
    if frame.factors:
        shares, left, log_evidence = normalise(ratios)[0], 0.0, np.array([best.log_evidence()])
    else:
        shares, gain = normalise(np.append(ratios, 0))
        # A regression on nothing is the plain prior.
        shares = shares[:-1] * [own.regression.probability() for own in found]
        left = 1 - shares.sum() - LEAST_SHARE
        log_evidence = gain + present(plain.solution.log_evidence)
    parts = [
        (max(share - LEAST_SHARE, 0), _solution(own, request))
        for share, own in zip(shares, found, strict=True)
        if share > LEAST_SHARE or (request.terms and own.regression is best)
    ]
    parts += [(left, plain.solution)] if left > 0 else []
    return replace(blended(*zip(*parts, strict=True)), log_evidence=log_evidence), best


def _search(frame: ModelFrame, plain: Plain) -> list[Regression]:
    """One whose whole prior moves; and if many rows may be null, one whose nulls stay at 0.

    They take their steps in turn, so that one which falls hopelessly behind is soon dropped.
    """
    held, tolerance = bool(plain.request.symmetric), 0.3 + 1e-4 * frame.count
    moving = Regression.of(frame, deconvolution.bell(frame, frame.unit), held)
    if frame.factors:  # groups that differ by more than the noise, and leave a bell, hide no nulls
        moving.converge(tolerance)
        apart = sum(sd**2 for sd in moving.centre.sds.values()) > frame.noise**2
        if apart and deconvolution.is_a_bell(moving, moving.scores()):
            return [moving]
    running = [moving]
    if frame.data.signed and (start := deconvolution.spike_and_bell(frame, plain.prior)):
        running.append(Regression.of(frame, start[0], held))
        running[-1].centre.start_at(0.0 if held else start[1])
    for _ in range(MOST_STEPS):
        for own in running:
            if own.gain > tolerance:
                own.step()
        least = max(own.log_score for own in running) - _HOPELESS - 2e-3 * frame.count
        # Sparse effects about the groups' own centres suit no bell, so that one awaits its shape.
        kept = moving if frame.factors else None
        running = [own for own in running if own is kept or not own.hope < least]
    return running


def _solution(fitted: _Fitted, request: Request) -> Solution:
    """With the shape's scale and the groups' sds integrated out."""
    regression = fitted.regression
    frame, shape, dispersion = regression.frame, regression.shape, regression.dispersion
    sharp = not frame.factors and dispersion.covariance[0, 0] < SHARP**2
    mean, sd = shape.moments

    def shape_at(values: ScaleValues) -> KernelMixture:
        """Stretched about its mean, since the rows' messages hold only near their centres."""
        return shape.moved(-mean, values[SCALE.name] / sd).moved(mean)

    start = {SCALE.name: sd}
    axes, fixed = ([], start) if sharp else ([_scale_axis(regression)], {})
    components = VarianceComponents.of(
        regression.centre, shape_at, axes, fixed, Request(terms=request.terms), "hierarchical"
    )
    components.dispersion = dispersion.log_spread, dispersion.null_odds
    optimum = components.maximise(start, tolerance=0.02 + 1e-6 * frame.count)
    grid = components.integrate(optimum, np.eye(1, frame.basis.size))
    nodes = PredictedNodes.of(frame, *components.nodes(grid), *dispersion.predictors())

    terms = summaries.average_and_sd(frame, nodes, grid, dispersion.covariance[0, 0] * sharp)
    terms |= summaries.of_axes(components, grid)
    del terms[SCALE.name]
    terms |= summaries.unshrunk_slopes(regression, components, optimum, request.terms)
    values = {"mean" if name == "average" else name: own.median() for name, own in terms.items()}
    place, width = frame.data.far_kernel(frame.data_scale.origin, frame.data_scale.unit)
    guard = KernelMixture(shape.kind, np.full(1, 1e-10), place, width, np.full(1, FAR))
    precision = frame.data.precision_column if regression.probability(PRECISION) else None
    return Solution(
        [replace(nodes.trimmed(), precision=precision, guard=guard)],
        {**values, **fitted.shapes},
        terms=terms,
        follows=summaries.follows(regression, nodes, request.terms),
        groups=summaries.group_effects(frame, nodes),
    )


def _scale_axis(regression: Regression) -> Transform:
    frame = regression.frame
    data_scale, link = frame.data_scale, frame.data.link
    noise = frame.noise if link.linear else min(frame.noise, 0.45)
    unit = np.array([np.hypot(regression.shape.moments[1], noise)])
    axis = make_transform(SCALE, Request(), data_scale, unit, link, bayes=True)
    return candidates.wary_of_zero(axis, link, data_scale.count)
