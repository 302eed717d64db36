"""The kinds of answer that an overall term has.

A term outlasts the rows, and is asked at any level: it is one of these with all else filled in.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, stdtrit

from ...distributions import Distribution
from ...estimation.parametric.random_effects import RandomEffects
from ...numerics.arrays import BoolArray, FloatArray
from ...numerics.links import Link

# From a level to the estimate and the ends of its interval, as (3, groups).
OverallTerm = Callable[[float], FloatArray]
_MOST_OVER_CLASSICAL = 1.12  # times Knapp and Hartung's width


class Remembered:
    """A term that others are built on, whose quantiles are found only once for each level."""

    def __init__(self, term: OverallTerm) -> None:
        self.term = term
        self.found: dict[float, FloatArray] = {}

    def __call__(self, level: float) -> FloatArray:
        if level not in self.found:
            self.found[level] = self.term(level)
        return self.found[level]


def estimate_of(term: OverallTerm) -> FloatArray:
    return term(0.95)[0]  # any level would do, and this one will be asked for again


def _chances(level: float) -> FloatArray:
    return np.array([[0.5], [(1 - level) / 2], [(1 + level) / 2]])


def central(distribution: Distribution, level: float) -> FloatArray:
    return distribution.ppf(_chances(level))


def at_nodes(values: FloatArray, weights: FloatArray, level: float) -> FloatArray:
    """Of a quantity that has a value at each node. Both arrays end in the groups' axis.

    Each node stands at the middle of its step in the cdf, which is straight in probits.
    """
    values, weights = (own.reshape(-1, own.shape[-1]) for own in (values, weights))
    order = np.argsort(np.where(weights > 0, values, np.inf), axis=0)
    values, weights = (np.take_along_axis(own, order, 0) for own in (values, weights))
    middles = (np.cumsum(weights, axis=0) - weights / 2) / weights.sum(axis=0)
    probits, last = ndtri(np.clip(middles, 1e-15, 1 - 1e-15)), (weights > 0).sum(axis=0) - 1
    wanted, groups = ndtri(_chances(level)), np.arange(values.shape[1])
    after = np.minimum((probits[:, None] < wanted).sum(axis=0), last)
    left, right = (np.maximum(after - 1, 0), groups), (after, groups)
    span = np.maximum(probits[right] - probits[left], 1e-12)
    share = np.clip((wanted - probits[left]) / span, 0, 1)
    with np.errstate(invalid="ignore"):
        between = values[left] + share * (values[right] - values[left])
    return np.where(np.isinf(values[right]), values[right], between)


def capped(
    term: OverallTerm, se: FloatArray, freedom: FloatArray, least_se: FloatArray, level: float
) -> FloatArray:
    """A coefficient's posterior, kept near the width that Knapp and Hartung's `se` gives.

    When a few rows agree closely, a posterior stays wide for the sake of a spread that they do not
    show, and covers far more often than it says. No cap goes under the fixed effect's `least_se`.
    """
    found, p = term(level), (1 + level) / 2
    most = _MOST_OVER_CLASSICAL * stdtrit(np.maximum(freedom, 1), p) * se
    most = np.where(freedom > 0, np.maximum(most, ndtri(p) * least_se), np.inf)
    half = np.maximum((found[2] - found[1]) / 2, 1e-300)
    return found[0] + (found - found[0]) * np.minimum(most / half, 1)


def any_shape(
    term: OverallTerm, variance: FloatArray, error: FloatArray, p_value: FloatArray, level: float
) -> FloatArray:
    """An sd from a model of one shape, with limits that also hold for heavier tails, and for 0.

    The variance and its error are by moments, and the p value is of Cochran's Q.
    """
    sd, lower, upper = term(level)
    margin = ndtri((1 + level) / 2) * error
    with np.errstate(invalid="ignore", divide="ignore"):
        lower = np.fmin(lower, sd * np.exp(-margin / (2 * sd**2)))
        upper = np.fmax(upper, np.sqrt(np.maximum(sd**2, variance) + margin))
    return np.array([sd, np.where(p_value > (1 - level) / 2, 0, lower), upper])


def q_profile(sd: FloatArray, rows: RandomEffects, level: float) -> FloatArray:
    """A plugged-in sd, with Viechtbauer's limits."""
    return np.array([sd, *(np.sqrt(rows.q_profile(p)) for p in _chances(level)[1:, 0])])


def plugged_in(estimate: FloatArray, posterior: Distribution, level: float) -> FloatArray:
    """An estimate, with the interval that integrating gives."""
    _, low, high = central(posterior, level)
    return np.array([estimate, np.fmin(low, estimate), np.fmax(high, estimate)])


def extrapolated(
    estimate: FloatArray, refitted: OverallTerm, nulls: FloatArray, least: float, level: float
) -> FloatArray:
    """A term of selected rows, which rests on the shape of the prior where rows are missing.

    It is the fitted prior's own. Its error is that of a refit with one shape, and grows with the
    share of nulls, which are the rows that were seen least.
    """
    _, low, high = refitted(level)
    half = np.hypot((high - low) / 2, nulls * np.abs(estimate) * ndtri((1 + level) / 2) / 2)
    return np.maximum(estimate + half * np.array([[0], [-1], [1]]), least)


def widened(term: OverallTerm, errors: FloatArray, level: float) -> FloatArray:
    """With a further error, whose sd below the estimate and above it is (2, groups)."""
    estimate, *ends = term(level)
    below, above = np.hypot(ends - estimate, ndtri((1 + level) / 2) * errors)
    return np.array([estimate, estimate - below, estimate + above])


def reaching(
    term: OverallTerm,
    link: Link,
    plain: OverallTerm,
    wider: OverallTerm,
    share: FloatArray,
    level: float,
) -> FloatArray:
    """With each end moved out, on the link scale, by this share of what `wider` adds to `plain`.

    Those come from a rougher model, whose own errors cancel in their difference.
    """
    found = term(level)
    with np.errstate(all="ignore"):
        ends, before, after = (link.forward(own[1:]) for own in (found, plain(level), wider(level)))
        lower, upper = link.inverse(ends + share * (after - before))
    return np.array([found[0], np.fmin(found[1], lower), np.fmax(found[2], upper)])


def by_group(chosen: BoolArray, term: OverallTerm, other: OverallTerm, level: float) -> FloatArray:
    """One term in the chosen groups, and another in the rest."""
    return np.where(chosen, term(level), other(level))


def i_squared(sd: OverallTerm, typical_noise: FloatArray, level: float) -> FloatArray:
    """The share of the rows' scatter that is real."""
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / (1 + typical_noise / sd(level) ** 2)


def null_share(
    masses: FloatArray, weights: FloatArray, bound: FloatArray, bound_se: FloatArray, level: float
) -> FloatArray:
    """From each node's mass at 0, with limits that allow for effects too small to tell from it.

    The rows near 0 bound the share from above, as in Storey's method, whatever the other effects
    are. The fit could be as far out the other way.
    """
    _, lower, upper = at_nodes(masses, weights, level)
    share = (masses * weights).sum(axis=0)
    margin = np.maximum(bound - share, 0) + ndtri((1 + level) / 2) * bound_se
    lower, upper = np.minimum(lower, share - margin), np.maximum(upper, share + margin)
    return np.clip([share, lower, upper], 0, 1)
