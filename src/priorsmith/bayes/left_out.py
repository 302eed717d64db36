"""Posteriors of the rows that a prior was fitted to.

The nodes' shares allow for each row already. Divided by the row's marginals, they make one prior:
that which the other rows give it. Components with no formula go that way, so that few of them are
left, and those share one table.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..distributions import Distribution, Laplace, Mixture, Normal, StudentT
from ..distributions.linked import LinkedNormal
from ..distributions.mixture import stack_rows
from ..likelihoods import Likelihood
from ..likelihoods.scale_mixtures import as_normals
from ..numerics.arrays import TINY, FloatArray, log, log_sum_exp, normalise
from .integrals import SkewedBell, bell_of
from .rule import Layer, component_log_marginals, condition, cost, marginal_cost

_NEGLIGIBLE = 1e-9  # a share of a row's posterior
# A centre's variance, as a share of the prior's, on a log or logit scale: for one group, and many.
_SETTLED_CENTRE = 0.04, 0.15
_LEAST_BLUR = 0.03  # a share of the centre's variance
_MOST_BEYOND = 1.0  # nats
_TABLE_COST = 500  # as `Likelihood.cost` counts
_MERGED_FROM = 48  # components
_LOG_RATIO, _SPAN = np.log(1.2), 0.5  # among those that merge: of widths, and of centres in widths
Movable = Normal | LinkedNormal | Laplace | StudentT | SkewedBell
# Log weights, and components with the same batch.
Weighted = tuple[FloatArray, Distribution]


def condition_each(data: Likelihood, layers: Sequence[Layer]) -> list[Layer]:
    """Posteriors under batches of priors, whose shares stay as they were given."""
    found, pooled = [], []
    grouped = layers[0][0].shape[-1] > 1  # each group has many nodes, so less is spent on each
    for shares, priors in layers:
        if shares.max() < _NEGLIGIBLE:  # as is the far tail, which is there for new rows
            continue
        closed = np.hstack([np.full(len(w), _is_closed(data, p)) for w, p in priors.split()])
        if closed.all():
            found.append((shares, condition(data, priors)[1]))
            continue
        logs = [(log(w), part, component_log_marginals(data, part)) for w, part in priors.split()]
        log_joint = log_sum_exp(stack_rows([log_weights + own for log_weights, _, own in logs]))
        log_shares = log(shares) - np.maximum(log_joint, -1e300)
        if closed.any():
            log_marginal, posteriors = condition(data, priors.only(closed))
            weights = np.nan_to_num(posteriors.weights)  # a row may rule out every atom
            posteriors = Mixture.of(weights, *posteriors.parts)
            found.append((np.exp(log_marginal + log_shares), posteriors))
        for log_weights, part, own in logs:
            if not _is_closed(data, part):
                pooled.append(_over_centres(data, log_weights + log_shares, part, own, grouped))
    if pooled:
        log_total, prior = _one_prior(pooled, grouped)
        log_marginal, tables = condition(data, prior, tabulate=not data.rough_noise)
        found.append((np.exp(log_marginal + log_total)[None, None], Mixture.lift(tables, 3)))
    total = sum(shares.sum(axis=(0, 1)) for shares, _ in found)
    return [(shares / (total + TINY), posteriors) for shares, posteriors in found]


def _is_closed(data: Likelihood, part: Distribution) -> bool:
    """Under rough noise a Laplace has a formula, but its many pieces would not merge."""
    many = part.batch_shape[1] > 1 or part.batch_shape[2] >= _MERGED_FROM
    return bool(data.cost(part)) and not (data.rough_noise and isinstance(part, Laplace) and many)


def cost_of_each(data: Likelihood, layers: Sequence[Layer]) -> int:
    """About how many elements that holds for one row, for sizing blocks."""
    copies = [(shares[..., 0].size, prior) for shares, prior in layers]
    marginals = sum(count * marginal_cost(data, prior) for count, prior in copies)
    whole = sum(count * cost(data, prior) for count, prior in copies)
    return min(whole, 2 * marginals + _TABLE_COST)


@np.errstate(all="ignore")
def _over_centres(
    data: Likelihood,
    log_weights: FloatArray,
    part: Distribution,
    log_marginals: FloatArray,
    grouped: bool,
) -> Weighted:
    """Each component's copies as one, blurred by what the other rows leave in doubt of its centre.

    Arrays are (components, centres, nodes, rows).
    """
    if part.batch_shape[1] == 1 or not isinstance(part, Movable):
        return log_weights, part
    loc, scale = bell_of(part)
    copies = np.broadcast_arrays(loc, log_weights.clip(-1e100), log_marginals.clip(-1e100))
    centres, others, own = (values.swapaxes(0, 1) for values in copies)
    first, scale = part.map(lambda value: value[:, :1]), scale[:, :1]
    if isinstance(part, SkewedBell) or (
        not data.link.linear
        and _doubt(centres, others + own, scale[:, 0]) > _SETTLED_CENTRE[grouped]
    ):
        return log_weights, _widened(part, *_moments(others, centres)[1:, :, None])
    log_weights, loc, blur = _cavity(centres, others, own)[:, :, None]
    if not isinstance(first, Laplace | StudentT):
        return log_weights, part.of(loc, np.sqrt(scale**2 + blur))
    estimate, se, _ = data.normal_approximation()
    farthest = (np.abs(estimate - loc) + se) / np.maximum(first.scale, 1e-3 * se)
    log_shares, sds = as_normals(first, farthest, rough=True)
    return log_weights + log_shares, Normal.of(loc[None], np.sqrt(sds**2 + blur))


@np.errstate(all="ignore")
def _widened(part: Distribution, mean: FloatArray, variance: FloatArray) -> Distribution:
    """Copies that stay apart, but none so narrow that it needs panels of its own."""
    loc, scale = bell_of(part)
    moved = np.maximum(_LEAST_BLUR - scale**2 / (variance + TINY), 0)
    loc, scale = mean + (loc - mean) * np.sqrt(1 - moved), np.sqrt(scale**2 + moved * variance)
    if not isinstance(part, SkewedBell):
        return part.of(loc, scale)
    link = part.own_link
    wider = part.matching(link.inverse(loc), (scale * np.exp(link.log_slope(loc))) ** 2)
    pairs = zip(wider.parameters.values(), part.parameters.values(), strict=True)
    return part.of(*(np.where((moved > 0) & (scale < 0.5), new, old) for new, old in pairs))


def _doubt(centres: FloatArray, log_shares: FloatArray, scale: FloatArray) -> float:
    """The most that any row's centre has. A rate's centre that is in doubt is far from normal."""
    log_share, _, doubt = _moments(log_shares, centres)
    return (np.exp(log_share) * doubt / (0.3 + scale**2)).sum(axis=(0, 1)).max()


def _cavity(centres: FloatArray, others: FloatArray, own: FloatArray) -> FloatArray:
    """`_moments` of a centre given the other rows, from their log weights and the row's own.

    The centres suit the posterior, which may be much the narrower. So it is taken as normal, and
    the row's say in it as a parabola, which is divided out as in expectation propagation. Where
    that would put most of the weight beyond the centres, they are taken as they are.
    """
    log_share, mean, variance = _moments(others + own, centres)
    average = partial(np.einsum, "c...,c...->...", normalise(others + own)[0])
    z, level = (centres - mean) / (np.sqrt(variance) + TINY), average(own)
    z = z.clip(-1e3, 1e3)
    skew, own = average(z * z * z), own - level
    bowl = z * (z - skew) - 1
    bend = -2 * average(bowl * own) / (average(bowl * bowl) + 1e-9)
    slope, left = average(z * own) + skew * bend / 2, np.maximum(1 - bend, 1e-3)
    log_weight = log_share - level + (slope**2 / left - np.log(left) - bend) / 2
    divided = log_weight, mean - np.sqrt(variance) * slope / left, variance / left
    plain = _moments(others, centres)
    return np.where(np.abs(log_weight - plain[0]) < _MOST_BEYOND, divided, plain)


def _moments(log_weights: FloatArray, values: FloatArray) -> FloatArray:
    """Along the first axis: the log of the total weight, the mean and the variance."""
    shares, log_total = normalise(log_weights)
    mean = (shares * values).sum(axis=0)
    return np.array([log_total, mean, (shares * (values - mean) ** 2).sum(axis=0)])


def _one_prior(pooled: Sequence[Weighted], grouped: bool) -> tuple[FloatArray, Mixture]:
    """The log of each row's total weight, and its mixture of all the components."""
    columns, parts = [], []
    for log_weights, part in pooled:
        *batch, _ = np.broadcast_shapes(log_weights.shape, part.batch_shape)

        def flat(value: FloatArray, batch: list[int] = batch) -> FloatArray:
            return np.broadcast_to(value, (*batch, value.shape[-1])).reshape(-1, value.shape[-1])

        columns.append(flat(log_weights))
        parts.append(part.map(flat))
    weights, log_total = normalise(stack_rows(columns))
    prior = Mixture.of(weights, *parts).compacted()
    used = np.asarray(weights.any(axis=1))  # most groups leave many components idle
    prior = prior.only(used) if used.any() else prior
    first, *others = prior.parts
    merges = isinstance(first, Normal | Laplace) or (grouped and isinstance(first, LinkedNormal))
    if others or len(prior.weights) < _MERGED_FROM or not merges:
        return log_total, prior
    return log_total, _merged(prior.weights, first)


def _merged(weights: FloatArray, part: Distribution) -> Mixture:
    """Each row's components of about one width and place as one, with their mean and variance."""
    weights, loc, scale = (own.T for own in np.broadcast_arrays(weights, *bell_of(part)))
    middle, level = np.vecdot(weights, loc)[:, None], np.rint(log(scale + TINY) / _LOG_RATIO)
    apart, rows = loc - middle, np.arange(len(loc))[:, None]
    keys = level + 1e4 * np.rint(apart / (_SPAN * np.exp(level * _LOG_RATIO))).clip(-1e9, 1e9)
    keys = np.where(weights > 0, keys, keys[rows, weights.argmax(axis=1)[:, None]])
    order, cells = keys.argsort(axis=1), np.empty(keys.shape, np.intp)
    cells[rows, order] = (np.diff(keys[rows, order], prepend=-np.inf) > 0).cumsum(axis=1) - 1
    shape, places = (cells.max() + 1, len(rows)), (cells * len(rows) + rows).ravel()

    def total(values: FloatArray) -> FloatArray:
        return np.bincount(places, values.ravel(), shape[0] * shape[1]).reshape(shape)

    mass = total(weights)
    mean = total(weights * apart) / (mass + TINY)
    variance = total(weights * (scale**2 + (apart - mean[cells, rows]) ** 2)) / (mass + TINY)
    variance = np.where(mass > 0, variance, variance[:1])
    return Mixture.of(mass, part.of(middle.T + mean, np.sqrt(variance)))
