"""Distributions of a count. Their formulas are smooth between whole numbers, for interpolation."""

from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from scipy import special

from ..numerics.arrays import FloatArray, Floats, log_sum_exp
from ..numerics.special import (
    beta_cdf,
    deviance,
    log_beta_kernel,
    log_binomial,
    log_poisson,
    log_rising,
    stirling_error,
)
from .base import OUTWARD, OUTWARD_WEIGHTS, Distribution

_SUMMED = 64  # terms of a far tail that are added up; the rest are integrated


class Count(Distribution):
    """Subclasses give `log_mass` and `tail`, for counts inside the support."""

    @property
    def integer(self) -> bool:
        return True

    def support(self) -> tuple[Floats, Floats]:
        return 0.0, np.inf

    def log_mass(self, k: FloatArray) -> FloatArray:
        raise NotImplementedError

    def tail(self, k: FloatArray, upper: bool) -> FloatArray:
        """P(X > k) if upper, or else P(X <= k)."""
        raise NotImplementedError

    def tails(self, k: FloatArray) -> FloatArray:
        """P(X <= k) and P(X >= k). The smaller is computed, and the other follows from it."""
        shape = np.broadcast_shapes(k.shape, self.batch_shape)
        high, k = (
            np.broadcast_to((k > self.mean()) | (k >= self.support()[1]), shape),
            np.broadcast_to(k, shape),
        )
        small = np.empty(shape)
        for upper in (False, True):
            mine = high == upper
            part = self.map(itemgetter(mine), shape)
            small[mine] = part.tail(k[mine] - upper, upper)
        large = np.minimum(1 - small + np.exp(self.log_mass(k)), 1)
        return np.where(high, [large, small], [small, large])

    def _logpmf(self, x: FloatArray) -> FloatArray:
        inside = (x >= 0) & (x <= self.support()[1]) & (x == np.floor(x))
        return np.where(inside, self.log_mass(np.where(inside, x, 0)), -np.inf)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        past = x >= self.support()[1]
        tail = self.tail(np.where((x < 0) | past, 0, np.floor(x)), upper)
        return np.where(x < 0, float(upper), np.where(past, float(not upper), tail))

    def _log_far_tail(self, x: FloatArray, upper: bool) -> FloatArray:
        first, side = np.floor(x) + upper, 1 if upper else -1
        rest = first + side * (_SUMMED - 0.5)
        length = np.abs(1 / (self.log_mass(rest) - self.log_mass(rest + side)))
        length = np.nan_to_num(length, nan=1, posinf=1)
        near = first + side * np.arange(_SUMMED)[:, None]
        k = np.vstack([near, rest + side * length * OUTWARD[:, None]])
        widths = np.vstack([np.ones(near.shape), length * OUTWARD_WEIGHTS[:, None]])
        inside = (k >= 0) & (k <= self.support()[1])
        return log_sum_exp(np.where(inside, self.log_mass(k * inside) + np.log(widths), -np.inf))


@dataclass(frozen=True, eq=False, repr=False)
class Poisson(Count):
    expected: FloatArray

    def mean(self) -> FloatArray:
        return self.expected

    def var(self) -> FloatArray:
        return self.expected

    def log_mass(self, k: FloatArray) -> FloatArray:
        return log_poisson(k, self.expected)

    def tail(self, k: FloatArray, upper: bool) -> FloatArray:
        return (special.gammainc if upper else special.gammaincc)(k + 1, self.expected)


@dataclass(frozen=True, eq=False, repr=False)
class NegativeBinomial(Count):
    """A Poisson count whose expected value is gamma, with this shape and mean."""

    shape: FloatArray
    expected: FloatArray
    positive = ("shape",)

    def mean(self) -> FloatArray:
        return self.expected + 0 * self.shape

    def var(self) -> FloatArray:
        return self.expected + self.expected**2 / self.shape

    def log_mass(self, k: FloatArray) -> FloatArray:
        # Bayes' rule read at the posterior mean, where no term is large.
        shape = self.shape
        gain = (shape + k) / (shape + self.expected)
        narrowing = stirling_error(shape + k) - stirling_error(shape) - 0.5 * np.log1p(k / shape)
        return log_poisson(k, self.expected * gain) - shape * deviance(1.0, gain) + narrowing

    def tail(self, k: FloatArray, upper: bool) -> FloatArray:
        total = self.shape + self.expected
        p, q = self.expected / total, self.shape / total
        return beta_cdf(k + 1, self.shape, p, q) if upper else beta_cdf(self.shape, k + 1, q, p)


@dataclass(frozen=True, eq=False, repr=False)
class Binomial(Count):
    trials: FloatArray
    p: FloatArray

    def support(self) -> tuple[Floats, Floats]:
        return 0.0, self.trials

    def mean(self) -> FloatArray:
        return self.trials * self.p

    def var(self) -> FloatArray:
        return self.trials * self.p * (1 - self.p)

    def log_mass(self, k: FloatArray) -> FloatArray:
        return log_binomial(k, self.trials - k, self.p, 1 - self.p)

    def tail(self, k: FloatArray, upper: bool) -> FloatArray:
        if upper:
            return special.betainc(k + 1, self.trials - k, self.p)
        return beta_cdf(self.trials - k, k + 1, 1 - self.p, self.p)


@dataclass(frozen=True, eq=False, repr=False)
class BetaBinomial(Count):
    trials: FloatArray
    a: FloatArray
    b: FloatArray
    positive = ("a", "b")

    def support(self) -> tuple[Floats, Floats]:
        return 0.0, self.trials

    def mean(self) -> FloatArray:
        return self.trials * self.a / (self.a + self.b)

    def var(self) -> FloatArray:
        total = self.a + self.b
        return self.mean() * self.b * (total + self.trials) / (total * (total + 1))

    def log_mass(self, k: FloatArray) -> FloatArray:
        # Bayes' rule read at the posterior mean, where no term is large.
        a, b, n = self.a, self.b, self.trials
        total = a + b + n
        fitted = log_binomial(k, n - k, (a + k) / total, (b + n - k) / total)
        return fitted + log_rising(a, k) + log_rising(b, n - k) - log_rising(a + b, n)

    def tail(self, k: FloatArray, upper: bool) -> FloatArray:
        """X > k just when the (k + 1)th smallest of n uniforms, a beta, lies below the rate."""
        rate, rank = (self.a, self.b), (k + 1, np.maximum(self.trials - k, 1e-300))
        return _beta_exceeds(*rate, *rank) if upper else _beta_exceeds(*rank, *rate)


# Nodes, in widths from the peak, and their spacings. Small parameters leave long tails.
_BELL = np.arange(-7, 8) * 0.85, 0.85
_LONG = 1.5 * np.sinh(np.arange(-16, 17) * 0.225), 1.5 * 0.225 * np.cosh(np.arange(-16, 17) * 0.225)


def _beta_exceeds(a: FloatArray, b: FloatArray, c: FloatArray, d: FloatArray) -> FloatArray:
    """P(Beta(a, b) > Beta(c, d)): the wider one's cdf, averaged over the narrower one."""
    swap = 1 / a + 1 / b > 1 / c + 1 / d  # then compare 1 - Beta(c, d) with 1 - Beta(a, b)
    columns = np.array([np.where(swap, y, x) for x, y in ((a, d), (b, c), (c, b), (d, a))])
    bell, chance = columns[:2].min(axis=0) > 40, np.empty(swap.shape)
    for mine, (z, spacing) in ((bell, _BELL), (~bell, _LONG)):
        a, b, c, d = columns[:, mine, None]
        # In a far tail the integrand peaks where the product of the two densities does.
        behind = a / b < c / d
        first, second = a + behind * c, b + behind * d
        width = np.sqrt(1 / first + 1 / second)
        odds = first / second * np.exp(np.clip(width * z, -600, 600))
        q = 1 / (1 + odds)
        weights = width * spacing * np.exp(log_beta_kernel(a, b, odds * q, q))
        chance[mine] = (weights * special.betainc(c, d, odds * q)).sum(-1)
    return np.minimum(chance, 1)
