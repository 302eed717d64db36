"""Overall terms that are read from a fit's nodes, at a typical row of each group."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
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
from . import intervals
from .heavy_tails import for_heavy_tails
from .intervals import OverallTerm, Remembered, at_nodes, central, estimate_of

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
        average = _average(priors, tilted, link, bool(nodes.covariance.any()))
        coefficients: list[OverallTerm] = [Remembered(average)]
        sd: OverallTerm = Remembered(_sd(priors, shares, solution, link))
    for i in range(1, nodes.coefficients.shape[-1]):
        slope = Normal.of(nodes.coefficients[..., i], np.sqrt(nodes.covariance[..., i, i]))
        coefficients.append(partial(central, Mixture.of(tilted.sum(axis=0), slope)))

    rows = as_random_effects(training.working, coefficients[0], sd)
    modelled = training.data.selected or (own and training.count <= FEW_ROWS)
    if not (modelled or request.names - {"mean"}):
        with np.errstate(all="ignore"):  # the sd may be infinite
            guess = np.minimum(estimate_of(sd), 1e150) ** 2
            shown, error = rows.variance_near(guess)
        p_value = chdtrc(np.maximum(rows.freedom, 1), rows.homogeneity()) * (not own)
        sd = partial(intervals.any_shape, sd, shown, error, p_value)
        sd = sd if own else for_heavy_tails(sd, rows, np.maximum(guess, shown), error)
    if by_default and is_gaussian(training):
        each = zip(coefficients, rows.knapp_hartung().T, rows.fixed_effect.se.T, strict=True)
        coefficients = [
            partial(intervals.capped, term, se, rows.freedom, least) for term, se, least in each
        ]
    return named(coefficients, sd, rows, request.covariates)


def named(
    coefficients: Sequence[OverallTerm], sd: OverallTerm, rows: RandomEffects, slopes: Sequence[str]
) -> dict[str, OverallTerm]:
    terms, sd = dict(zip(["average", *slopes], coefficients, strict=True)), Remembered(sd)
    return terms | {"sd": sd, "i_squared": partial(intervals.i_squared, sd, rows.typical_noise())}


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
        return partial(at_nodes, means, shares)
    within = (shares + TINY) / (shares + TINY).sum(axis=0)
    position = np.clip(link.forward(means), *link.reach())
    centre = position[0] + (within * (position - position[0])).sum(axis=0)
    error = np.sqrt((within * (position - centre) ** 2).sum(axis=0))
    on_link = NORMAL_ON_LINK[link.name].of(centre, np.maximum(error, 1e-100))
    return partial(central, Mixture.of(shares.sum(axis=0), on_link))


def _sd(priors: Mixture, shares: FloatArray, solution: Solution, link: Link) -> OverallTerm:
    sds = np.nan_to_num(priors.std() + 0 * shares, nan=np.inf, posinf=np.inf)
    if not link.linear:
        return partial(at_nodes, sds, shares)
    marginals = present(solution.hyperposterior).distributions()
    if "sd" in marginals:
        return partial(central, marginals["sd"])
    return partial(at_nodes, sds[0], shares.sum(axis=0))  # its centres would tie, and make steps


def as_random_effects(sample: Sample, average: OverallTerm, sd: OverallTerm) -> RandomEffects:
    """The rows' own estimates, with the noise that a unit like the others would have."""
    data, (mean, spread) = sample.data, (estimate_of(term)[:, None] for term in (average, sd))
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


def new_unit(training: TrainingSet, solution: Solution) -> Mixture:
    return _typical(training, solution).prior(_groups(training))


def null_share(training: TrainingSet, solution: Solution, spiked: bool) -> OverallTerm | None:
    sample, count = training.working, training.data_scale.count
    layers = _typical(training, solution).layers_of(_groups(training))
    weights = np.vstack([shares.sum(axis=0) for shares, _ in layers])
    masses = np.vstack([(prior.pmf(0.0) + 0 * shares)[0] for shares, prior in layers])
    if not (spiked or masses.any()):
        return None
    share = partial(intervals.null_share, masses, weights)
    if sample.data.selected:  # the rows near 0 are the ones that are missing
        return partial(share, np.ones(len(count)), 1 / np.sqrt(count))
    # A smooth window, since binned rows keep only smooth sums.
    z = sample.approximation.estimate / sample.approximation.se
    near = np.hypot(1, 1 / _NEAR_NULL) * np.exp(-((z / _NEAR_NULL) ** 2) / 2)
    bound = sample.total(near) / count
    bound_se = np.sqrt(np.maximum(sample.total(near**2) / count - bound**2, 1 / count) / count)
    return partial(share, bound, bound_se)
