"""A parametric family with group effects: a generalised linear mixed model, with no formula."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import digamma, polygamma

from ... import distributions as d
from ...errors import InputError
from ...numerics.arrays import FloatArray, normalise
from ...numerics.links import IDENTITY, LOG
from ...numerics.threads import computing
from ..nodes import GroupNote, Solution
from ..parametric.hyperparameters import Parametric
from ..parametric.marginal_likelihood import MarginalLikelihood
from ..parametric.specification import make_model
from ..request import Request
from ..sample import TrainingSet
from . import model_frame, summaries
from .centre import CentreFit
from .effects import NormalPrior
from .model_frame import ModelFrame
from .nodes import PredictedNodes
from .shape import NULL, KernelMixture
from .variance_components import Grid, Values, VarianceComponents

METHODS = ("hierarchical", "ml2", "reml")


def mixed_model(
    family: Parametric, training: TrainingSet, request: Request, method: str
) -> Solution:
    if method == "reml" and not training.data.gaussian:
        raise InputError("reml needs estimates with normal errors")
    with computing():
        return _solved(family, training, request, method)


def _solved(family: Parametric, training: TrainingSet, request: Request, method: str) -> Solution:
    sample, data_scale, bayes = (
        training.gathered(np.inf),
        training.data_scale,
        method == "hierarchical",
    )
    model = make_model(family, sample, data_scale, request, bayes)
    assert family.centre is not None
    if family.centre.name in (*request.bounds, *(axis.name for axis in model.axes)):
        allowed = f"with within, {family.centre.name} can be fixed or have a normal hyperprior"
        raise InputError(f"{allowed}, but it can have no bounds and no other")
    grouping = [i for i, term in enumerate(request.terms) if term.within]
    factors = model_frame.factors_of(sample, request.terms, grouping)
    frame = ModelFrame.of(
        sample, data_scale, model_frame.straight_lines(sample, request.terms), factors
    )
    stated = _as_stated(frame)
    centre, shape_at = (
        CentreFit.of(frame, _prior(frame, model, stated)),
        partial(_shape, model, frame),
    )
    components = VarianceComponents.of(centre, shape_at, model.axes, model.fixed, request, method)
    start = {axis.name: float(axis.typical[0]) for axis in model.axes}
    for _ in range(4):  # the groups' sds find their own start
        centre.refresh(centre.expanded(shape_at({**start, **model.fixed}), 0.0, 0.0))
        centre.rescale_groups()
    optimum = components.maximise(start, 0.01 if bayes else min(1e-9 * frame.count**1.5, 0.01))
    grid = components.integrate(optimum, np.vstack([np.eye(1, frame.basis.size), stated]))
    nodes = PredictedNodes.of(frame, *components.nodes(grid))
    return _reported(family, components, grid, nodes, request, bayes)


def _reported(
    family: Parametric,
    components: VarianceComponents,
    grid: Grid,
    nodes: PredictedNodes,
    request: Request,
    bayes: bool,
) -> Solution:
    """The grid reports the constant, the centre where every covariate is 0, and the slopes."""
    assert family.centre is not None
    frame, names = components.centre.frame, components.names
    found = summaries.of_axes(components, grid) if bayes else {}
    slopes = {
        name: summaries.of_combination(grid, i) for i, name in enumerate(request.covariates, 2)
    }
    values = _values(family, components, grid, frame.origin, request.covariates)
    hyperposterior = None
    if bayes:
        middle = grid.means[:, 1:2] + frame.origin
        own = summaries.mixed(grid.weights, middle, grid.variances[:, 1:2], family.centre.link)
        found |= {family.centre.name: own, **slopes}
        hyperposterior = summaries.Marginals(
            {k: found.get(k) or _derived(grid, v) for k, v in values.items()}
        )
    terms = {**summaries.average_and_sd(frame, nodes, grid), **slopes}
    spreads = ["sd"] * (family.name == "normal") + list(names.values())
    terms |= {name: found[name] if bayes else d.Point.of(values[name]) for name in spreads}
    zero = [name for name in names.values() if not bayes and values[name][0] == 0]
    notes = [
        GroupNote(np.ones(1, bool), f"the best {name} lies on its boundary, 0") for name in zero
    ]
    return Solution(
        [nodes],
        {} if bayes else values,
        notes,
        hyperposterior=hyperposterior,
        log_evidence=np.array([grid.log_evidence]) if bayes else None,
        terms=terms,
        groups=summaries.group_effects(frame, nodes),
    )


def _as_stated(frame: ModelFrame) -> FloatArray:
    """The centre where every covariate is 0, then each slope, as combinations of coefficients."""
    at_zero = np.eye(1, frame.basis.size).T
    for own, place in frame.covariates:
        own.at(np.zeros(1), at_zero[place])
    return np.vstack([at_zero.T, frame.slopes()])


def _prior(frame: ModelFrame, model: MarginalLikelihood, stated: FloatArray) -> NormalPrior:
    """The model's hyperprior on its centre and slopes, in the basis's terms; or else flat."""
    size, count = frame.basis.size, len(stated)
    rows, mean, sd = np.eye(count), np.zeros(count), np.full(count, np.inf)
    free = slice(1 - model.intercept, None)
    if model.prior is not None:
        rows[free, free], mean[free], sd[free] = (own[0] for own in vars(model.prior).values())
    if not model.intercept:
        mean[0], sd[0] = model.base[0] - frame.origin, 1e-5 * frame.noise
    scaled = rows @ stated / sd[:, None]
    precision = scaled.T @ scaled + np.diag(np.arange(size) >= count)
    fixed = (rows @ stated)[:, :count]
    middle = np.pad(np.linalg.solve(fixed, mean), (0, size - count))
    log_scale = np.log(sd[np.isfinite(sd)]).sum() - np.linalg.slogdet(fixed)[1]
    return NormalPrior(np.arange(size), precision, middle, log_scale)


def _shape(model: MarginalLikelihood, frame: ModelFrame, values: Values) -> KernelMixture:
    """The family's prior about 0, with the width that it has at the middle of the rows."""
    own = {name: np.full((1, 1), value) for name, value in values.items()}
    prior = d.Mixture.lift(model.family.build(model.data_scale, **own))
    link, spiked = frame.data.link, model.family.spiked
    slab = (
        _as_normals(prior.parts[-1] if spiked else prior.simplest())
        if link.linear
        else prior.shifted(frame.origin, link)
    )
    shape = KernelMixture.of(slab)
    shape = replace(shape, centres=0 * shape.centres)
    if not spiked:
        return shape
    real = np.clip(values["weight"], 1e-12, 1 - 1e-12)
    return replace(KernelMixture.of(d.Point.of(0.0), NULL), odds=np.log((1 - real) / real)) + shape


def _as_normals(prior: d.Distribution) -> d.Distribution:
    """A Laplace or a Student t as a mixture of normals, by the trapezoid rule in log variance."""
    if isinstance(prior, d.Laplace):
        shape, power, scale = 1.0, 0.5, np.sqrt(2) * prior.scale
    elif isinstance(prior, d.StudentT):
        shape, power, scale = min(prior.df.item(), 1e6) / 2, -0.5, prior.scale
    else:
        return prior
    logs = digamma(shape) - np.log(shape) + np.sqrt(polygamma(1, shape)) * np.linspace(-5, 2.5, 11)
    weights = normalise(shape * (logs - np.expm1(logs)))[0]
    return d.Mixture.of(weights, d.Normal.of(0.0, np.ravel(scale) * np.exp(power * logs)))


def _values(
    family: Parametric,
    components: VarianceComponents,
    grid: Grid,
    origin: float,
    slopes: tuple[str, ...],
) -> dict[str, FloatArray]:
    """Every hyperparameter at each of the grid's points, the centre first."""
    assert family.centre is not None
    at = [components.values(point) for point in grid.points]
    values = {name: np.array([own[name] for own in at]) for name in at[0]}
    grouping = {name: values.pop(name) for name in components.names.values()}
    values = {
        family.centre.name: family.centre.link.inverse(origin + grid.means[:, 1]),
        **values,
    }
    with np.errstate(all="ignore"):
        derived = family.derived(**values)
    return {
        **values,
        **derived,
        **grouping,
        **dict(zip(slopes, grid.means.T[2:], strict=True)),
    }


def _derived(grid: Grid, values: FloatArray) -> d.Distribution:
    link = LOG if (values > 0).all() else IDENTITY
    positions = link.forward(values)[:, None]
    smoothing = grid.weights @ (positions - grid.weights @ positions) ** 2 / 25
    return summaries.mixed(grid.weights, positions, smoothing, link)
