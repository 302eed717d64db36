"""Bayes' rule for mixtures, once, in logs."""

import math
from typing import Any, cast

import numpy as np

from ..distributions import Distribution, Mixture, Point, as_distribution
from ..distributions.mixture import stack_rows
from ..errors import InputError
from ..likelihoods import Custom, Likelihood
from ..likelihoods.vectors import Vectors
from ..numerics.arrays import (
    TINY,
    FloatArray,
    Floats,
    blocks,
    log,
    log_sum_exp,
    normalise,
)
from ..numerics.threads import in_parallel
from ..progress import working
from . import vectors
from .integrals import log_integral
from .quadrature import integrate

_FEW = 4  # components, up to which each keeps its own posterior
_IN_A_TABLE = 96  # components; each adds panels, on which all the others must be computed
_TABLE_COST = 20  # for each component in one, as `Likelihood.cost` counts
# Shares and distributions, with the batch (centres, nodes, rows).
Layer = tuple[FloatArray, Mixture]


def component_log_marginals(data: Likelihood, components: Distribution) -> FloatArray:
    """Log density of each ordinary row under each component, by formula or else by quadrature."""
    closed = data.log_marginal(components)
    return log_integral(data, components) if closed is None else closed


def mixture_log_marginal(data: Likelihood, prior: Mixture) -> FloatArray:
    """log m(x | prior) for ordinary rows, which broadcast against the prior's batch."""
    joint = mixture_log_joint(data, prior)
    return joint - log_chance_seen(data, prior) if data.selected else joint


def mixture_log_joint(data: Likelihood, prior: Mixture) -> FloatArray:
    """The same before any selection: the log density that a row comes out as x, and is seen."""
    if len(prior.weights) == 1:
        return component_log_marginals(data, prior.parts[0])[0]
    terms = [log(weights) + component_log_marginals(data, part) for weights, part in prior.split()]
    return log_sum_exp(stack_rows(terms))


def log_chance_seen(data: Likelihood, prior: Mixture) -> FloatArray:
    chances = ((weights * data.chance_seen(part)).sum(axis=0) for weights, part in prior.split())
    return np.log(sum(chances) + TINY)


def condition(
    data: Likelihood, prior: Mixture, tabulate: bool = False
) -> tuple[FloatArray, Mixture]:
    """The log marginal and the posterior of ordinary rows. To `tabulate` is to seek one table."""
    updates = [_update(data, weights, part, tabulate) for weights, part in prior.split()]
    weights, log_marginal = normalise(stack_rows([log_joint for log_joint, _ in updates]))
    lengths, parts = [len(own) for own, _ in updates], [part for _, part in updates]
    return log_marginal, Mixture.unnested(weights, lengths, parts)


def _update(
    data: Likelihood, weights: FloatArray, part: Distribution, tabulate: bool
) -> tuple[FloatArray, Distribution]:
    """Log joint densities and posteriors. Where many would be tables, runs of them share one."""
    updated = None if tabulate else data.update(part)
    many = len(weights) > (1 if tabulate else _FEW)
    if updated is None and many and not any(map(np.ndim, part.support())):
        runs = math.ceil(len(weights) / _IN_A_TABLE)
        places = np.arange(runs * math.ceil(len(weights) / runs)).reshape(runs, -1).T
        own = np.minimum(places, len(weights) - 1)  # the last run is padded, with weight 0
        weights = (weights[own].T * (own == places).T).T
        return integrate(data, part.map(lambda v: v[own if len(v) > 1 else None]), weights)
    log_marginal, posterior = updated or integrate(data, part)
    return log_marginal + log(weights), posterior


@working("Integrating")
def log_marginal(data: Likelihood, prior: Any, pooled: bool = False) -> FloatArray:
    """The log marginal density of each row under a prior, with all constants.

    Parameters
    ----------
    data : Likelihood
        The rows, such as `Estimates` or `Counts`.
    prior : Distribution, Fit or frozen SciPy distribution
        One prior for all rows, or a batch with one for each.
    pooled : bool
        Whether all rows measure one parameter.

    Returns
    -------
    ndarray
        A value for each row: NaN if it is missing, and 0 if it has no information. With `pooled`,
        the rows' joint log marginal, in an array of one.

    Examples
    --------
    >>> ps.log_marginal(ps.Counts([0, 1]), ps.Gamma(1, rate=1)).round(4)
    array([-0.6931, -1.3863])
    """
    if getattr(data, "event_shape", ()):
        return vectors.log_marginal(cast(Vectors, data), prior, pooled)
    mixture = prior_for_rows(data, prior, pooled)
    if pooled:
        row, constant = pool(data)
        return mixture_log_marginal(row, mixture) + constant
    filled = with_ordinary_rows(data)

    def block(rows: slice) -> FloatArray:
        return mixture_log_marginal(filled[rows], mixture[rows] if varies else mixture)

    varies = mixture.batch_shape[0] > 1
    values = np.concatenate(in_parallel(block, blocks(len(data), marginal_cost(filled, mixture))))
    if data.ordinary.all():
        return values
    if data.exact.any():
        values = np.where(data.exact, mixture.logpdf(data.raw), values)
    return np.where(data.missing, np.nan, np.where(data.silent, 0.0, values))


@working("Updating")
def posterior(data: Likelihood, prior: Any, pooled: bool = False) -> Distribution:
    """The posterior of each row's parameter.

    Parameters
    ----------
    data : Likelihood
        The rows, such as `Estimates` or `Counts`.
    prior : Distribution, Fit or frozen SciPy distribution
        One prior for all rows, or a batch with one for each.
    pooled : bool
        Whether all rows measure one parameter.

    Returns
    -------
    Distribution
        A batch with a posterior for each row or, with `pooled`, with their one posterior.

    Examples
    --------
    >>> ps.posterior(ps.Proportions([3, 40], [10, 100]), ps.Beta(1, 1))[0]
    Beta(a=4, b=8)
    """
    if getattr(data, "event_shape", ()):
        return vectors.posterior(cast(Vectors, data), prior, pooled)
    mixture = prior_for_rows(data, prior, pooled)
    data = pool(data)[0] if pooled else data
    evidence, updated = condition(with_ordinary_rows(data), mixture)
    impossible = ~(evidence > -np.inf) & data.ordinary
    if impossible.any():
        raise InputError("the prior rules this observation out", int(np.argmax(impossible)))
    whole = with_special_rows(data, updated, mixture)
    return whole.simplest()


def with_ordinary_rows(data: Likelihood) -> Likelihood:
    """The data with a stand-in for each row that formulas cannot take."""
    ordinary = data.ordinary
    if ordinary.all():
        return data
    filled = {k: np.where(ordinary, v, data.stand_in.get(k, 1.0)) for k, v in data.columns.items()}
    return data.replace(**filled)


def with_special_rows(data: Likelihood, updated: Mixture, prior: Mixture) -> Mixture:
    """Posteriors of `with_ordinary_rows`, with the right answer put back for the stand-ins."""
    if data.ordinary.all():
        return updated
    weights = np.where(data.ordinary, updated.weights, 0.0)
    members: list[Distribution] = [Mixture.of(weights, *updated.parts)]
    shares = [np.where(data.missing, np.nan, 1.0)]
    if data.silent.any():
        members.append(prior)
        shares.append(shares[0] * data.silent)
    if data.exact.any():
        members.append(Point.of(np.where(data.exact, data.raw, 0.0)))
        shares.append(shares[0] * data.exact)
    return Mixture.join(shares, members)


def prior_for_rows(data: Likelihood, prior: Any, pooled: bool = False) -> Mixture:
    """A user's prior as a mixture with a rows axis, checked against the data."""
    if not isinstance(data, Likelihood):
        raise InputError(f"data must be Estimates, Counts or the like, got {type(data).__name__}")
    mixture = Mixture.lift(as_distribution(prior), 1)
    if mixture.batch_shape not in ((1,), (1 if pooled else len(data),)):
        raise InputError(f"got {len(data)} rows, and priors of shape {mixture.batch_shape}")
    if not data.link.linear:
        low, high = data.link.low, data.link.high
        outside = np.max(mixture.below(low) + mixture.sf(high))
        if outside > 1e-6:
            raise InputError(
                f"a prior for {type(data).__name__} must lie between {low:g} and {high:g}; "
                f"this one has {100 * outside:.3g}% of its mass outside"
            )
    return mixture


def pool(data: Likelihood) -> tuple[Likelihood, Floats]:
    """All rows as one, and the constant that its log likelihood lacks."""
    unusable = data.missing | data.exact
    if unusable.any():
        raise InputError("pooled rows need values, and noise above 0", int(np.argmax(unusable)))
    used = data.ordinary if data.weights is None else data.ordinary & (data.weights > 0)
    if not used.any():
        raise InputError("no row carries any information")
    rows = data[used]
    row = rows.sufficient()
    if row is None:
        return Custom.pooling(rows), 0.0
    theta = row.link.inverse(row.normal_approximation().estimate)
    return row, rows.total(rows.log_density(theta)) - row.log_density(theta)


def cost(data: Likelihood, prior: Mixture) -> int:
    """About how many elements one row's update holds at a time, for sizing blocks."""
    return sum(len(weights) * (data.cost(part) or _TABLE_COST) for weights, part in prior.split())


def marginal_cost(data: Likelihood, prior: Mixture) -> int:
    """The same for its marginal. Integrals share work between rows, and make their own blocks."""
    return sum(len(weights) * (data.cost(part) or 1) for weights, part in prior.split())
