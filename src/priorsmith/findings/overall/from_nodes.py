"""Overall terms that are read from a fit's nodes, at a typical row of each group."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy.special import chdtrc

from ...distributions import Mixture, Normal
from ...estimation.nodes import NodePriors, Nodes, RowDesign, Solution
from ...estimation.parametric.random_effects import RandomEffects, mean_covariates
from ...estimation.request import Request
from ...estimation.sample import Sample, TrainingSet
from ...estimation.thresholds import FEW_ROWS
from ...likelihoods.base import NORMAL_ON_LINK
from ...numerics.arrays import TINY, FloatArray, IntArray, present
from ...numerics.links import Link
from .intervals import AnyShape, AtNodes, Capped, Central, ISquared, NullShare, OverallTerm

# The default hyperprior on the spread suits the rows, but its tail is too light for their average:
# with three rows far apart, intervals covered 89%. It is raised to about spread ** -0.6.
_HEAVIER_TAIL = 0.7
_WIDEST_LOGS = 2.0  # beyond this spread, an average rate is all in a tail that no row has shown
_NEAR_NULL = 0.8  # standard errors from 0
_TRACED_FROM = 6  # centres at each node; fewer give only their mean and variance


def only_layer(solution: Solution) -> Nodes:
    """The nodes of one parametric family, with no predictors."""
    (nodes,) = solution.nodes
    return cast(Nodes, nodes)


def is_gaussian(training: TrainingSet) -> bool:
    """Whether the rows are normal estimates, and all at hand."""
    return training.data.gaussian and training.working.over_all is None


def average_and_spread(
    training: TrainingSet, solution: Solution, request: Request, own: bool
) -> dict[str, OverallTerm]:
    """From one family's hierarchical fit. If that is the user's `own`, its sd is read as it is."""
    link, nodes = training.data.link, only_layer(solution)
    ((shares, priors),) = _typical(training, solution).layers_of(_groups(training))
    by_default = not request.names and training.count <= FEW_ROWS
    with np.errstate(all="ignore"):
        tilted = shares * _tilt(priors[len(shares) // 2], training) if by_default else shares
        tilted = tilted / tilted.sum(axis=(0, 1))
        coefficients = [_average(priors, tilted, link, bool(nodes.covariance.any()))]
        sd = _sd(priors, shares, solution, link)
    for i in range(1, nodes.coefficients.shape[-1]):
        slope = Normal.of(nodes.coefficients[..., i], np.sqrt(nodes.covariance[..., i, i]))
        coefficients.append(Central(Mixture.of(tilted.sum(axis=0), slope)))

    rows = as_random_effects(training.working, coefficients[0], sd)
    modelled = training.data.selected or (own and training.count <= FEW_ROWS)
    if not (modelled or request.names - {"mean"}):
        with np.errstate(all="ignore"):  # the sd may be infinite
            shown = rows.variance_near(np.minimum(sd.limits(0.5)[0], 1e150) ** 2)
        sd = AnyShape(
            sd, *shown, chdtrc(np.maximum(rows.freedom, 1), rows.homogeneity()) * (not own)
        )
    if by_default and is_gaussian(training):
        classical, least = rows.knapp_hartung().T, rows.fixed_effect.se.T
        coefficients = [
            Capped(term, se, rows.freedom, floor)
            for term, se, floor in zip(coefficients, classical, least, strict=True)
        ]
    terms = {"average": coefficients[0], "sd": sd, "i_squared": ISquared(sd, rows.typical_noise())}
    return terms | dict(zip(request.covariates, coefficients[1:], strict=True))


def _tilt(priors: Mixture, training: TrainingSet) -> FloatArray:
    """From the default hyperprior on each node's width to one that suits the average."""
    data_scale, link = training.data_scale, training.data.link
    low, high = map(link.forward, priors.interval(0.68))
    width = np.fmin((high - low) / 2, 1e100)
    taper = np.inf if link.linear else _WIDEST_LOGS * np.maximum(data_scale.unit, 1)
    heavier = (1 + (width / data_scale.unit) ** 2) ** (_HEAVIER_TAIL * (data_scale.count > 1))
    return heavier * np.maximum(np.exp(-((width / taper) ** 2) / 2), 1e-100)


def _average(priors: Mixture, shares: FloatArray, link: Link, has_centres: bool) -> OverallTerm:
    """The posterior of the prior's mean. Arrays are (centres, nodes, groups)."""
    means = priors.mean() + 0 * shares
    if not np.isfinite(means).all():
        means = np.where(np.isfinite(means), means, priors.median())
    if not has_centres or len(shares) >= _TRACED_FROM:
        return AtNodes(_flat(means), _flat(shares))
    within = (shares + TINY) / (shares + TINY).sum(axis=0)
    position = np.clip(link.forward(means), *link.reach())
    centre = position[0] + (within * (position - position[0])).sum(axis=0)
    error = np.sqrt((within * (position - centre) ** 2).sum(axis=0))
    on_link = NORMAL_ON_LINK[link.name].of(centre, np.maximum(error, 1e-100))
    return Central(Mixture.of(shares.sum(axis=0), on_link))


def _sd(priors: Mixture, shares: FloatArray, solution: Solution, link: Link) -> OverallTerm:
    sds = np.nan_to_num(priors.std() + 0 * shares, nan=np.inf, posinf=np.inf)
    if not link.linear:
        return AtNodes(_flat(sds), _flat(shares))
    marginals = present(solution.hyperposterior).distributions()
    # It is the same at all of a node's centres, and ties would make steps.
    return Central(marginals["sd"]) if "sd" in marginals else AtNodes(sds[0], shares.sum(axis=0))


def _flat(values: FloatArray) -> FloatArray:
    return values.reshape(-1, values.shape[-1])


def as_random_effects(sample: Sample, average: OverallTerm, sd: OverallTerm) -> RandomEffects:
    """The rows' own estimates, with the noise that a unit like the others would have."""
    data, (mean, spread) = sample.data, (term.limits(0.5)[0, :, None] for term in (average, sd))
    with np.errstate(all="ignore"):
        noise = data.noise_variance(mean, np.nan_to_num(spread, posinf=0) ** 2)
        slope = np.exp(data.link.log_slope(data.link.forward(mean)))
    rough = (sample.approximation.se * slope) ** 2
    noise = np.where((noise > 0) & (noise < np.inf), noise, rough)
    return RandomEffects.of(sample, data.raw, noise)


def _groups(training: TrainingSet) -> IntArray:
    return np.arange(len(training.data_scale.count))


def _typical(training: TrainingSet, solution: Solution) -> NodePriors:
    """For one row of each group: at the mean of its covariates, with the reported spread."""
    sample = training.working
    covariates = None if sample.covariates is None else mean_covariates(sample)
    nodes = [replace(own, spread=None) if isinstance(own, Nodes) else own for own in solution.nodes]
    return NodePriors(nodes, sample.data.link, RowDesign(_groups(training), covariates))


def new_unit(training: TrainingSet, solution: Solution) -> Central:
    return Central(_typical(training, solution).prior(_groups(training)))


def null_share(training: TrainingSet, solution: Solution) -> NullShare:
    sample, count = training.working, training.data_scale.count
    layers = _typical(training, solution).layers_of(_groups(training))
    weights = np.vstack([shares.sum(axis=0) for shares, _ in layers])
    masses = np.vstack([(prior.pmf(0.0) + 0 * shares)[0] for shares, prior in layers])
    if sample.data.selected:  # the rows near 0 are the ones that are missing
        return NullShare(AtNodes(masses, weights), np.ones(len(count)), 1 / np.sqrt(count))
    # A smooth window, since binned rows keep only smooth sums.
    z = sample.approximation.estimate / sample.approximation.se
    near = np.hypot(1, 1 / _NEAR_NULL) * np.exp(-((z / _NEAR_NULL) ** 2) / 2)
    bound = sample.total(near) / count
    bound_se = np.sqrt(np.maximum(sample.total(near**2) / count - bound**2, 1 / count) / count)
    return NullShare(AtNodes(masses, weights), bound, bound_se)
