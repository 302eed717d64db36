"""Distributions of a count. Their formulas are smooth between whole numbers, for interpolation."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..solvers.arrays import Array
from ..solvers.special import (
    deviance,
    log_beta_kernel,
    log_binomial,
    log_poisson,
    log_rising,
    stirling_error,
)
from .base import Distribution


class Count(Distribution):
    """Subclasses give `log_mass` and `tail`, for counts inside the support."""

    @property
    def integer(self) -> bool:
        return True

    def support(self) -> tuple[Array, Array]:
        return 0.0, np.inf

    def log_mass(self, k: Array) -> Array:
        raise NotImplementedError

    def tail(self, k: Array, upper: bool) -> Array:
        """P(X > k) if upper, or else P(X <= k)."""
        raise NotImplementedError

    def _logpmf(self, x: Array) -> Array:
        inside = (x >= 0) & (x <= self.support()[1]) & (x == np.floor(x))
        return np.where(inside, self.log_mass(np.where(inside, x, 0)), -np.inf)

    def _whole_tail(self, x: Array, upper: bool) -> Array:
        past = x >= self.support()[1]
        tail = self.tail(np.where((x < 0) | past, 0, np.floor(x)), upper)
        return np.where(x < 0, float(upper), np.where(past, float(not upper), tail))

    def _cdf(self, x: Array) -> Array:
        return self._whole_tail(x, upper=False)

    def _sf(self, x: Array) -> Array:
        return self._whole_tail(x, upper=True)


@dataclass(frozen=True, eq=False, repr=False)
class Poisson(Count):
    expected: Array

    def mean(self) -> Array:
        return self.expected

    def var(self) -> Array:
        return self.expected

    def log_mass(self, k: Array) -> Array:
        return log_poisson(k, self.expected)

    def tail(self, k: Array, upper: bool) -> Array:
        return (special.gammainc if upper else special.gammaincc)(k + 1, self.expected)


@dataclass(frozen=True, eq=False, repr=False)
class NegativeBinomial(Count):
    """A Poisson count whose expected value is gamma, with this shape and mean."""

    shape: Array
    expected: Array
    positive = ("shape",)

    def mean(self) -> Array:
        return self.expected + 0 * self.shape

    def var(self) -> Array:
        return self.expected + self.expected**2 / self.shape

    def log_mass(self, k: Array) -> Array:
        # Bayes' rule read at the posterior mean, where no term is large.
        shape = self.shape
        gain = (shape + k) / (shape + self.expected)
        narrowing = stirling_error(shape + k) - stirling_error(shape) - 0.5 * np.log1p(k / shape)
        return log_poisson(k, self.expected * gain) - shape * deviance(1.0, gain) + narrowing

    def tail(self, k: Array, upper: bool) -> Array:
        total = self.shape + self.expected
        if upper:
            return special.betainc(k + 1, self.shape, self.expected / total)
        return special.betainc(self.shape, k + 1, self.shape / total)


@dataclass(frozen=True, eq=False, repr=False)
class Binomial(Count):
    trials: Array
    p: Array

    def support(self) -> tuple[Array, Array]:
        return 0.0, self.trials

    def mean(self) -> Array:
        return self.trials * self.p

    def var(self) -> Array:
        return self.trials * self.p * (1 - self.p)

    def log_mass(self, k: Array) -> Array:
        return log_binomial(k, self.trials - k, self.p, 1 - self.p)

    def tail(self, k: Array, upper: bool) -> Array:
        if upper:
            return special.betainc(k + 1, self.trials - k, self.p)
        return special.betainc(self.trials - k, k + 1, 1 - self.p)


@dataclass(frozen=True, eq=False, repr=False)
class BetaBinomial(Count):
    trials: Array
    a: Array
    b: Array
    positive = ("a", "b")

    def support(self) -> tuple[Array, Array]:
        return 0.0, self.trials

    def mean(self) -> Array:
        return self.trials * self.a / (self.a + self.b)

    def var(self) -> Array:
        total = self.a + self.b
        return self.mean() * self.b * (total + self.trials) / (total * (total + 1))

    def log_mass(self, k: Array) -> Array:
        # Bayes' rule read at the posterior mean, where no term is large.
        a, b, n = self.a, self.b, self.trials
        total = a + b + n
        fitted = log_binomial(k, n - k, (a + k) / total, (b + n - k) / total)
        return fitted + log_rising(a, k) + log_rising(b, n - k) - log_rising(a + b, n)

    def tail(self, k: Array, upper: bool) -> Array:
        """X > k just when the (k + 1)th smallest of n uniforms, a beta, lies below the rate."""
        rate, rank = (self.a, self.b), (k + 1, np.maximum(self.trials - k, 1e-300))
        return _beta_exceeds(*rate, *rank) if upper else _beta_exceeds(*rank, *rate)


_STEPS = np.linspace(-3.6, 3.6, 33)


def _beta_exceeds(a: Array, b: Array, c: Array, d: Array) -> Array:
    """P(Beta(a, b) > Beta(c, d)): the wider one's cdf, averaged over the narrower one."""
    swap = 1 / a + 1 / b > 1 / c + 1 / d  # then compare 1 - Beta(c, d) with 1 - Beta(a, b)
    a, b, c, d = (
        np.expand_dims(np.where(swap, y, x), -1) for x, y in ((a, d), (b, c), (c, b), (d, a))
    )
    # In a far tail the integrand peaks where the product of the two densities does.
    behind = a / b < c / d
    centre = np.log((a + behind * c) / (b + behind * d))
    width = np.sqrt(1 / (a + behind * c) + 1 / (b + behind * d))
    logit = centre + 1.5 * width * np.sinh(_STEPS)
    p, q = special.expit(logit), special.expit(-logit)
    weights = 1.5 * width * np.cosh(_STEPS) * (_STEPS[1] - _STEPS[0])
    weights = weights * np.exp(log_beta_kernel(a, b, p, q))
    return np.minimum((weights * special.betainc(c, d, p)).sum(-1), 1)
