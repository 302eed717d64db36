"""A parametric family with group effects: a generalised linear mixed model, with no formula."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import digamma, polygamma

from ... import distributions as d
from ...errors import InputError
from ...numerics.arrays import FloatArray, normalise, present
from ...numerics.links import IDENTITY, LOG
from ...numerics.threads import computing
from ..nodes import GroupNote, Solution
from ..parametric.hyperparameters import Parametric
from ..parametric.marginal_likelihood import MarginalLikelihood
from ..parametric.specification import make_model
from ..request import Request
from ..sample import TrainingSet
from . import summaries
from .centre import CentreFit
from .effects import NormalPrior
from .model_frame import ModelFrame, straight_lines
from .nodes import PredictedNodes
from .shape import NULL, KernelMixture
from .variance_components import Grid, ScaleValues, VarianceComponents

METHODS = ("hierarchical", "ml2", "reml")


@computing()
def mixed_model(
    family: Parametric, training: TrainingSet, request: Request, method: str
) -> Solution:
    if method == "reml" and not training.data.gaussian:
        raise InputError("reml needs estimates with normal errors")
    sample, data_scale, bayes = (
        present(training.rows),
        training.data_scale,
        method == "hierarchical",
    )
    model = make_model(family, sample, data_scale, request, bayes)
    assert family.centre is not None
    if family.centre.name in (*request.bounds, *(axis.name for axis in model.axes)):
        allowed = f"with within, {family.centre.name} can be fixed or have a normal hyperprior"
        raise InputError(f"{allowed}, but it can have no bounds and no other")
    frame = ModelFrame.of(sample, data_scale, request.terms, straight_lines(sample, request.terms))
    stated, shape_at = _as_stated(frame), partial(_shape, model, frame)
    centre = CentreFit.of(frame, _prior(frame, model, stated))
    components = VarianceComponents.of(centre, shape_at, model.axes, model.fixed, request, method)
    start = {axis.name: float(axis.typical[0]) for axis in model.axes}
    for _ in range(4):  # the groups' sds find their own start
        centre.refresh(centre.expanded(shape_at({**start, **model.fixed}), 0.0, 0.0))
        centre.rescale_groups()
    optimum = components.maximise(start, 0.01 if bayes else min(1e-9 * frame.count**1.5, 0.01))
    grid = components.integrate(optimum, np.vstack([np.eye(1, frame.basis.size), stated]))
    return _solution(family, components, grid, request.covariates)


def _solution(
    family: Parametric, components: VarianceComponents, grid: Grid, slopes: Sequence[str]
) -> Solution:
    """The grid has the constant, the centre where every covariate is 0, and the slopes."""
    frame, centre = components.centre.frame, present(family.centre)
    nodes = PredictedNodes.of(frame, *components.nodes(grid))
    values, sds = _values(family, components, grid, slopes), list(components.names.values())
    terms = summaries.average_and_sd(frame, nodes, grid)
    terms |= {name: summaries.of_combination(grid, i) for i, name in enumerate(slopes, 2)}
    spreads = ["sd"] * (family.name == "normal") + sds
    solution = Solution([nodes], {}, groups=summaries.group_effects(frame, nodes))
    if components.method != "hierarchical":
        terms |= {name: d.Point.of(values[name]) for name in spreads}
        zeros = [f"the best {name} lies on its boundary, 0" for name in sds if values[name] == 0]
        notes = [GroupNote(np.ones(1, bool), text) for text in zeros]
        return replace(solution, values=values, notes=notes, terms=terms)
    found = summaries.of_axes(components, grid) | {name: terms[name] for name in slopes}
    middle = grid.means[:, 1:2] + frame.origin, grid.variances[:, 1:2]
    found[centre.name] = summaries.mixed(grid.weights, *middle, centre.link)
    terms |= {name: found[name] for name in spreads}
    marginals = _Marginals({k: found.get(k) or _derived(grid, v) for k, v in values.items()})
    evidence = np.array([grid.log_evidence])
    return replace(solution, hyperposterior=marginals, log_evidence=evidence, terms=terms)


@dataclass(frozen=True)
class _Marginals:
    """A `Hyperposterior` that is already worked out."""

    found: dict[str, d.Distribution]

    def distributions(self) -> dict[str, d.Distribution]:
        return dict(self.found)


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


def _shape(model: MarginalLikelihood, frame: ModelFrame, values: ScaleValues) -> KernelMixture:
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
    family: Parametric, components: VarianceComponents, grid: Grid, slopes: Sequence[str]
) -> dict[str, FloatArray]:
    """Every hyperparameter at each of the grid's points, the centre first."""
    centre, at = present(family.centre), [components.values(point) for point in grid.points]
    values = {centre.name: centre.link.inverse(components.centre.frame.origin + grid.means[:, 1])}
    values |= {name: np.array([own[name] for own in at]) for name in at[0]}
    sds = {name: values.pop(name) for name in components.names.values()}
    with np.errstate(all="ignore"):
        derived = family.derived(**values)
    return values | derived | sds | dict(zip(slopes, grid.means.T[2:], strict=True))


def _derived(grid: Grid, values: FloatArray) -> d.Distribution:
    link = LOG if (values > 0).all() else IDENTITY
    positions = link.forward(values)[:, None]
    smoothing = grid.weights @ (positions - grid.weights @ positions) ** 2 / 25
    return summaries.mixed(grid.weights, positions, smoothing, link)
