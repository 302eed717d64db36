"""The columns that a table reports for each row's posterior."""

import numpy as np

from ..distributions import Mixture
from ..errors import InputError
from ..likelihoods import Likelihood
from ..numerics.arrays import TINY, BoolArray, FloatArray, IntArray, known_order
from .rowwise import ACCURACY, Posteriors, allowed_error


def check_reporting(level: float, threshold: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"level lies between 0 and 1, such as 0.95; got {level:g}")
    if not 0 <= threshold < np.inf:
        raise InputError(f"threshold is a size, so it must be at least 0; got {threshold:g}")


def describe(posteriors: Posteriors, level: float, threshold: float) -> dict[str, FloatArray]:
    """Each row's mean, sd, central interval and tail probabilities, in one pass."""
    signed = posteriors.data.signed
    check_reporting(level, threshold)
    cuts = sorted({threshold, 0.0} if signed else {threshold}, reverse=True)

    def moments_and_odds(posterior: Mixture) -> tuple[FloatArray, FloatArray]:
        # As log odds, tail probabilities are smooth, and they and their complements stay accurate.
        sides = []
        for cut in cuts:
            below, at, above = posterior.around(cut)
            sides.append((above, below + at))
            below, at, above = posterior.around(-cut if signed else cut)
            sides.append((below, above + at))
        odds = np.log(np.array([(tail + TINY) / (rest + TINY) for tail, rest in sides]))
        error = allowed_error(posterior)
        values = np.vstack([posterior.mean(), posterior.std(), odds])
        return values, np.vstack([error, error, ACCURACY * (1 + odds**2 / 4)])

    limits, key = ((1 - level) / 2, (1 + level) / 2), ("describe", level, threshold)
    out = posteriors.measure(moments_and_odds, 2 + 2 * len(cuts), 12, key, limits)
    names = ("posterior_mean", "posterior_sd", "posterior_lower", "posterior_upper")
    columns = dict(zip(names, [*out[2:4], *out[:2]], strict=True))
    odds = np.exp(out[4:], out=out[4:])
    chances = {"prob_above": odds[0] / (1 + odds[0]), "prob_below": odds[1] / (1 + odds[1])}
    if signed:
        chances["lfsr"] = 1 / (1 + np.maximum(odds[-2], odds[-1]))
    return columns | {name: own * (own > 3 * TINY) for name, own in chances.items()}


def s_values(
    lfsr: FloatArray, weights: FloatArray | None = None, groups: IntArray | None = None
) -> FloatArray:
    """The mean lfsr of the rows that are at least as sure of their sign, within each group."""
    order = known_order(lfsr)
    count = len(order)
    if groups is not None:
        order = order[np.argsort(groups[order], kind="stable")]
    ranked = lfsr[order]
    last = np.ones(count, bool)  # the last of each run of ties
    last[:-1] = ranked[1:] != ranked[:-1]
    counts = np.ones(count) if weights is None else weights[order]
    if groups is None:
        errors = np.cumsum(ranked * counts)
        calls = np.arange(1.0, count + 1) if weights is None else np.cumsum(counts)
    else:
        fresh = np.diff(groups[order], prepend=-2) != 0
        last[:-1] |= fresh[1:]
        errors, calls = (_restarted_sum(column, fresh) for column in (ranked * counts, counts))
    running = np.divide(errors, calls, out=ranked, where=calls > 0)
    ends, result = np.flatnonzero(last), np.full(len(lfsr), np.nan)
    result[order] = (
        running if len(ends) == count else running[ends].repeat(np.diff(ends, prepend=-1))
    )
    return result


def _restarted_sum(terms: FloatArray, fresh: BoolArray) -> FloatArray:
    """Running sums that restart, by doubling: differences of one long sum would lose tiny terms."""
    total, index = terms.copy(), np.arange(len(terms))
    depth = index - np.maximum.accumulate(index * fresh)
    for shift in 2 ** np.arange(int(depth.max(initial=0)).bit_length()):
        total[shift:] += total[:-shift] * (depth[shift:] >= shift)
    return total


def data_weight(data: Likelihood, mean: FloatArray, sd: FloatArray) -> FloatArray:
    """The share of a small change in a row's own estimate that its posterior mean follows.

    It is the posterior variance over the noise variance, capped at 1. Under a conjugate prior it
    is exactly the weight on the data in the posterior mean; the prior has the rest.
    """
    with np.errstate(all="ignore"):
        noise = data.noise_variance(mean, sd**2)
        weight = np.where(sd == 0, 0, np.minimum(sd**2 / noise, 1))
    return np.where(
        np.isnan(mean), np.nan, np.where(data.silent, 0, np.where(data.exact, 1, weight))
    )
