"""Distributions of rates, variances and scales."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from scipy import special

from ..numerics.arrays import TINY, FloatArray, Floats
from ..numerics.links import LOG, Link
from ..numerics.special import LOG_ROOT_2PI, beta_cdf, log_beta_kernel, log_gamma_kernel
from .base import ONE, REQUIRED, ZERO, Distribution, Parameter
from .linked import LinkedNormal


class Positive(Distribution):
    def support(self) -> tuple[Floats, Floats]:
        return 0.0, np.inf


@dataclass(frozen=True, eq=False, repr=False)
class Gamma(Positive):
    """The gamma distribution, with mean shape / rate.

    Parameters
    ----------
    shape : array_like
        The shape; 1 gives an exponential.
    rate : array_like
        The rate. It must be named, since other libraries take a scale here.

    Examples
    --------
    >>> print(ps.Gamma(3, rate=2).mean())
    1.5
    """

    shape: Parameter = REQUIRED
    _: KW_ONLY
    rate: Parameter = REQUIRED
    positive = ("shape", "rate")
    own_link = LOG
    dear = True

    @classmethod
    def matching(cls, mean: FloatArray, variance: FloatArray) -> Self:
        return cls.of(mean**2 / variance, mean / variance)

    def mean(self) -> FloatArray:
        return self.shape / self.rate

    def var(self) -> FloatArray:
        return self.shape / self.rate**2

    def shifted(self, offset: Floats, link: Link) -> Self:
        return self.of(self.shape, self.rate * np.exp(-offset))

    def _logpdf(self, x: FloatArray) -> FloatArray:
        inside = np.clip(x, TINY, 1 / TINY)
        density = log_gamma_kernel(self.shape, self.rate * inside) - np.log(inside)
        return np.where(x < 0, -np.inf, density)

    def _cdf(self, x: FloatArray) -> FloatArray:
        return special.gammainc(self.shape, self.rate * np.maximum(x, 0))

    def _sf(self, x: FloatArray) -> FloatArray:
        return special.gammaincc(self.shape, self.rate * np.maximum(x, 0))

    def _ppf(self, p: FloatArray) -> FloatArray:
        return special.gammaincinv(self.shape, p) / self.rate

    def _isf(self, p: FloatArray) -> FloatArray:
        return special.gammainccinv(self.shape, p) / self.rate

    def linked_logpdf(self, position: FloatArray) -> FloatArray:
        return _log_gamma_of_log(self.shape, position + np.log(self.rate))


@dataclass(frozen=True, eq=False, repr=False)
class InverseGamma(Positive):
    """The reciprocal of a gamma, with mean scale / (shape - 1).

    Parameters
    ----------
    shape : array_like
        That gamma's shape.
    scale : array_like
        That gamma's rate.

    Examples
    --------
    >>> print(ps.InverseGamma(3, 8).mean())
    4.0
    """

    shape: Parameter = REQUIRED
    scale: Parameter = REQUIRED
    positive = ("shape", "scale")
    own_link = LOG
    dear = True

    @classmethod
    def matching(cls, mean: FloatArray, variance: FloatArray) -> Self:
        shape = 2 + mean**2 / variance
        return cls.of(shape, mean * (shape - 1))

    def mean(self) -> FloatArray:
        with np.errstate(divide="ignore"):
            return self.scale / np.maximum(self.shape - 1, 0)

    def var(self) -> FloatArray:
        with np.errstate(divide="ignore"):
            return self.mean() ** 2 / np.maximum(self.shape - 2, 0)

    def shifted(self, offset: Floats, link: Link) -> Self:
        return self.of(self.shape, self.scale * np.exp(offset))

    def _logpdf(self, x: FloatArray) -> FloatArray:
        density = log_gamma_kernel(self.shape, self.scale / x) - np.log(x)
        return np.where(x <= 0, -np.inf, density)

    def _cdf(self, x: FloatArray) -> FloatArray:
        return special.gammaincc(self.shape, self.scale / np.maximum(x, 0))

    def _sf(self, x: FloatArray) -> FloatArray:
        return special.gammainc(self.shape, self.scale / np.maximum(x, 0))

    def _ppf(self, p: FloatArray) -> FloatArray:
        return self.scale / special.gammainccinv(self.shape, p)

    def _isf(self, p: FloatArray) -> FloatArray:
        return self.scale / special.gammaincinv(self.shape, p)

    def linked_logpdf(self, position: FloatArray) -> FloatArray:
        return _log_gamma_of_log(self.shape, np.log(self.scale) - position)


@dataclass(frozen=True, eq=False, repr=False)
class LogNormal(LinkedNormal):
    """A positive value whose log is normal.

    Parameters
    ----------
    loc, scale : array_like
        The mean and standard deviation of the log.

    Examples
    --------
    >>> print(ps.LogNormal(np.log(5), 1).median().round(6))
    5.0
    """

    loc: Parameter = ZERO
    scale: Parameter = ONE
    own_link = LOG

    def mean(self) -> FloatArray:
        with np.errstate(over="ignore"):
            return np.exp(self.loc + self.scale**2 / 2)

    def var(self) -> FloatArray:
        with np.errstate(over="ignore"):
            return self.mean() ** 2 * np.expm1(self.scale**2)


@dataclass(frozen=True, eq=False, repr=False)
class HalfNormal(Positive):
    """The size of a normal with mean 0.

    Parameters
    ----------
    scale : array_like
        That normal's standard deviation.

    Examples
    --------
    >>> print(ps.HalfNormal(1).ppf(0.95).round(2))
    1.96
    """

    scale: Parameter = ONE
    positive = ("scale",)

    def mean(self) -> FloatArray:
        return self.scale * np.sqrt(2 / np.pi)

    def var(self) -> FloatArray:
        return self.scale**2 * (1 - 2 / np.pi)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        density = -0.5 * (x / self.scale) ** 2 - np.log(self.scale / 2) - LOG_ROOT_2PI
        return np.where(x < 0, -np.inf, density)

    def _cdf(self, x: FloatArray) -> FloatArray:
        return special.erf(np.maximum(x, 0) / (self.scale * np.sqrt(2)))

    def _sf(self, x: FloatArray) -> FloatArray:
        return special.erfc(np.maximum(x, 0) / (self.scale * np.sqrt(2)))

    def _ppf(self, p: FloatArray) -> FloatArray:
        return self.scale * np.sqrt(2) * special.erfinv(p)

    def _isf(self, p: FloatArray) -> FloatArray:
        return self.scale * np.sqrt(2) * special.erfcinv(p)


@dataclass(frozen=True, eq=False, repr=False)
class Weibull(Positive):
    """The Weibull distribution, for which P(X > x) is exp(-(x / scale) ** shape).

    Parameters
    ----------
    shape : array_like
        The shape; above 1, the hazard rises with time.
    scale : array_like
        The value that 63% lie below.

    Examples
    --------
    >>> print(ps.Weibull(2, 10).cdf(10).round(2))
    0.63
    """

    shape: Parameter = REQUIRED
    scale: Parameter = ONE
    positive = ("shape", "scale")
    own_link = LOG

    def mean(self) -> FloatArray:
        return self.scale * special.gamma(1 + 1 / self.shape)

    def var(self) -> FloatArray:
        excess = special.gammaln(1 + 2 / self.shape) - 2 * special.gammaln(1 + 1 / self.shape)
        with np.errstate(over="ignore"):
            return self.mean() ** 2 * np.expm1(excess)

    def _hazard(self, x: FloatArray) -> FloatArray:
        return (np.maximum(x, 0) / self.scale) ** self.shape

    def _logpdf(self, x: FloatArray) -> FloatArray:
        rise = special.xlogy(self.shape - 1, x / self.scale) + np.log(self.shape / self.scale)
        return np.where((x < 0) | (x == np.inf), -np.inf, rise - self._hazard(x))

    def _cdf(self, x: FloatArray) -> FloatArray:
        return -np.expm1(-self._hazard(x))

    def _sf(self, x: FloatArray) -> FloatArray:
        return np.exp(-self._hazard(x))

    def _ppf(self, p: FloatArray) -> FloatArray:
        return self.scale * (-np.log1p(-p)) ** (1 / self.shape)

    def _isf(self, p: FloatArray) -> FloatArray:
        return self.scale * (-np.log(p)) ** (1 / self.shape)

    def linked_logpdf(self, position: FloatArray) -> FloatArray:
        log_hazard = self.shape * (position - np.log(self.scale))
        return np.log(self.shape) + log_hazard - np.exp(log_hazard)


@dataclass(frozen=True, eq=False, repr=False)
class BetaPrime(Positive):
    """`scale` times the odds of a Beta(a, b): a scaled F, the marginal of a sample variance."""

    a: FloatArray
    b: FloatArray
    scale: FloatArray
    positive = ("a", "b", "scale")

    def mean(self) -> FloatArray:
        with np.errstate(divide="ignore"):
            return self.scale * self.a / np.maximum(self.b - 1, 0)

    def var(self) -> FloatArray:
        with np.errstate(divide="ignore"):
            ratio = np.abs(self.a + self.b - 1) / (self.a * np.maximum(self.b - 2, 0))
            return self.mean() ** 2 * ratio

    def _shares(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        x = np.clip(x, 0, np.finfo(float).max / 2)
        return x / (x + self.scale), self.scale / (x + self.scale)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        density = log_beta_kernel(self.a, self.b, *self._shares(x)) - np.log(x)
        return np.where(x <= 0, -np.inf, density)

    def _cdf(self, x: FloatArray) -> FloatArray:
        return beta_cdf(self.a, self.b, *self._shares(x))

    def _sf(self, x: FloatArray) -> FloatArray:
        return beta_cdf(self.b, self.a, *self._shares(x)[::-1])


def _log_gamma_of_log(shape: FloatArray, position: FloatArray) -> FloatArray:
    """Log density of the log of a standard gamma. It is straight where the value underflows."""
    inside = np.clip(position, -600, 700)
    return log_gamma_kernel(shape, np.exp(inside)) + shape * np.minimum(position - inside, 0)
