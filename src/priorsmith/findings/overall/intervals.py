"""The kinds of answer that an overall term has. Each gives its limits at any level."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtri, stdtrit

from ...distributions import Distribution
from ...estimation.parametric.random_effects import RandomEffects
from ...numerics.arrays import FloatArray

_MOST_OVER_CLASSICAL = 1.12  # times Knapp and Hartung's width


class OverallTerm(Protocol):
    def limits(self, level: float) -> FloatArray:
        """The estimate and the ends of its interval, as (3, groups)."""


def _chances(level: float) -> FloatArray:
    return np.array([[0.5], [(1 - level) / 2], [(1 + level) / 2]])


@dataclass(frozen=True)
class Central:
    """A distribution's median and central interval."""

    distribution: Distribution

    def limits(self, level: float) -> FloatArray:
        return self.distribution.ppf(_chances(level))


@dataclass(frozen=True)
class AtNodes:
    """A quantity that has one value at each node. Both arrays are (nodes, groups)."""

    values: FloatArray
    weights: FloatArray

    def limits(self, level: float) -> FloatArray:
        """Each node stands at the middle of its step in the cdf, which is straight in probits."""
        order = np.argsort(np.where(self.weights > 0, self.values, np.inf), axis=0)
        values, weights = (np.take_along_axis(a, order, 0) for a in (self.values, self.weights))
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


@dataclass(frozen=True)
class Capped:
    """A coefficient's posterior, kept near Knapp and Hartung's width.

    When a few rows agree closely, a posterior stays wide for the sake of a spread that they do not
    show, and covers far more often than it says. No cap goes under the fixed-effect width.
    """

    posterior: OverallTerm
    classical_se: FloatArray
    freedom: FloatArray
    fixed_effect_se: FloatArray

    def limits(self, level: float) -> FloatArray:
        found, p = self.posterior.limits(level), (1 + level) / 2
        most = _MOST_OVER_CLASSICAL * stdtrit(np.maximum(self.freedom, 1), p) * self.classical_se
        most = np.where(self.freedom > 0, np.maximum(most, ndtri(p) * self.fixed_effect_se), np.inf)
        half = np.maximum((found[2] - found[1]) / 2, 1e-300)
        return found[0] + (found - found[0]) * np.minimum(most / half, 1)


@dataclass(frozen=True)
class AnyShape:
    """An sd from a model of one shape, with limits that also hold for heavier tails, and for 0."""

    modelled: OverallTerm
    variance: FloatArray  # by moments
    variance_error: FloatArray
    homogeneity: FloatArray  # the p-value of Cochran's Q

    def limits(self, level: float) -> FloatArray:
        sd, lower, upper = self.modelled.limits(level)
        margin = ndtri((1 + level) / 2) * self.variance_error
        with np.errstate(invalid="ignore", divide="ignore"):
            lower = np.fmin(lower, sd * np.exp(-margin / (2 * sd**2)))
            upper = np.fmax(upper, np.sqrt(np.maximum(sd**2, self.variance) + margin))
        return np.array([sd, np.where(self.homogeneity > (1 - level) / 2, 0, lower), upper])


@dataclass(frozen=True)
class QProfile:
    """A plugged-in sd, with Viechtbauer's limits."""

    sd: FloatArray
    model: RandomEffects

    def limits(self, level: float) -> FloatArray:
        lower, upper = (np.sqrt(self.model.q_profile(p)) for p in _chances(level)[1:, 0])
        return np.array([self.sd, lower, upper])


@dataclass(frozen=True)
class PluggedIn:
    """An estimate, with the interval that integrating gives."""

    estimate: FloatArray
    integrated: OverallTerm

    def limits(self, level: float) -> FloatArray:
        _, low, high = self.integrated.limits(level)
        return np.array([self.estimate, np.fmin(low, self.estimate), np.fmax(high, self.estimate)])


@dataclass(frozen=True)
class Extrapolated:
    """A term of selected rows, which rests on the shape of the prior where rows are missing.

    It is the fitted prior's own. Its error is that of a refit with one shape, and grows with the
    share of nulls, which are the rows that were seen least.
    """

    estimate: FloatArray
    refitted: OverallTerm
    nulls: FloatArray
    least: float = -np.inf

    def limits(self, level: float) -> FloatArray:
        _, low, high = self.refitted.limits(level)
        unseen = self.nulls * np.abs(self.estimate) * ndtri((1 + level) / 2) / 2
        half = np.hypot((high - low) / 2, unseen)
        return np.maximum(self.estimate + half * np.array([[0], [-1], [1]]), self.least)


@dataclass(frozen=True)
class Widened:
    """A term with a further error, whose sd below the estimate and above it is (2, groups)."""

    term: OverallTerm
    errors: FloatArray

    def limits(self, level: float) -> FloatArray:
        estimate, *ends = self.term.limits(level)
        below, above = np.hypot(ends - estimate, ndtri((1 + level) / 2) * self.errors)
        return np.array([estimate, estimate - below, estimate + above])


@dataclass(frozen=True)
class ISquared:
    """The share of the rows' scatter that is real."""

    sd: OverallTerm
    typical_noise: FloatArray

    def limits(self, level: float) -> FloatArray:
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / (1 + self.typical_noise / self.sd.limits(level) ** 2)


@dataclass(frozen=True)
class NullShare:
    """The prior's mass at 0, with limits that allow for effects too small to tell from it.

    The rows near 0 bound the share from above, as in Storey's method, whatever the other effects
    are. The fit could be as far out the other way.
    """

    at_nodes: AtNodes
    bound: FloatArray
    bound_se: FloatArray

    def limits(self, level: float) -> FloatArray:
        _, lower, upper = self.at_nodes.limits(level)
        share = (self.at_nodes.values * self.at_nodes.weights).sum(axis=0)
        margin = np.maximum(self.bound - share, 0) + ndtri((1 + level) / 2) * self.bound_se
        lower, upper = np.minimum(lower, share - margin), np.maximum(upper, share + margin)
        return np.clip([share, lower, upper], 0, 1)
