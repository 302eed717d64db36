"""Distributions on the line that are a standard shape, moved and stretched."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from ..errors import InputError
from ..numerics.arrays import TINY, FloatArray, Floats
from ..numerics.links import Link
from ..numerics.special import LOG_ROOT_2PI, log_rising
from .base import ONE, REQUIRED, ZERO, Distribution, Parameter

_POWER_LAW = 1e20  # beyond this many scales, the tail of Student's t is one to all digits


class LocationScale(Distribution):
    """A symmetric shape. Subclasses give it at loc 0 and scale 1."""

    loc: Parameter = REQUIRED
    scale: Parameter = REQUIRED

    def _log_density(self, z: FloatArray) -> FloatArray:
        raise NotImplementedError

    def _lower_tail(self, z: FloatArray) -> FloatArray:
        raise NotImplementedError

    def _lower_quantile(self, p: FloatArray) -> FloatArray:
        raise NotImplementedError

    def _logpdf(self, x: FloatArray) -> FloatArray:
        return self._log_density((x - self.loc) / self.scale) - np.log(self.scale)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return self._lower_tail((self.loc - x if upper else x - self.loc) / self.scale)

    def _ppf(self, p: FloatArray) -> FloatArray:
        return self.loc + self.scale * self._lower_quantile(p)

    def _isf(self, p: FloatArray) -> FloatArray:
        return self.loc - self.scale * self._lower_quantile(p)

    def mean(self) -> FloatArray:
        return _full(self.loc, self)

    def shifted(self, offset: Floats, link: Link) -> Self:
        return self.of(*{**self.parameters, "loc": self.loc + offset}.values())

    def stretched(self, factor: Floats) -> Self:
        """The distribution of X times a positive factor."""
        moved = {"loc": self.loc * factor, "scale": self.scale * factor}
        return self.of(*{**self.parameters, **moved}.values())


@dataclass(frozen=True, eq=False, repr=False)
class Normal(LocationScale):
    """The normal distribution.

    Parameters
    ----------
    loc : array_like
        The mean.
    scale : array_like
        The standard deviation. A scale of 0 is a point mass.

    Examples
    --------
    >>> print(ps.Normal(0, 2).ppf(0.975).round(2))
    3.92
    """

    loc: Parameter = ZERO
    scale: Parameter = ONE

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.any(self.scale < 0):
            raise InputError(f"Normal's scale cannot be negative, got {np.min(self.scale):g}")

    @classmethod
    def matching(cls, mean: FloatArray, variance: FloatArray) -> Self:
        return cls.of(mean, np.sqrt(variance))

    def var(self) -> FloatArray:
        return _full(self.scale**2, self)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        density = (x - self.loc) / self.scale
        density *= density
        density *= -0.5
        density -= np.log(self.scale) + LOG_ROOT_2PI
        return density if np.all(self.scale) else np.where(self.scale == 0, -np.inf, density)

    def _logpmf(self, x: FloatArray) -> FloatArray:
        if np.all(self.scale):
            return super()._logpmf(x)
        return np.where((self.scale == 0) & (x == self.loc), 0.0, -np.inf)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        tail = super()._tail(x, upper)
        if np.all(self.scale):
            return tail
        return np.where(self.scale == 0, x < self.loc if upper else x >= self.loc, tail)

    def _log_tail(self, x: FloatArray, upper: bool) -> FloatArray:
        logs = special.log_ndtr((self.loc - x if upper else x - self.loc) / self.scale)
        if np.all(self.scale):
            return logs
        return np.where(self.scale == 0, np.log(self._tail(x, upper)), logs)

    def _lower_tail(self, z: FloatArray) -> FloatArray:
        return special.ndtr(z)

    def _lower_quantile(self, p: FloatArray) -> FloatArray:
        return special.ndtri(p)


@dataclass(frozen=True, eq=False, repr=False)
class Laplace(LocationScale):
    """The double exponential, with density exp(-|x - loc| / scale) / (2 scale).

    Parameters
    ----------
    loc : array_like
        The centre.
    scale : array_like
        The mean distance from the centre.

    Examples
    --------
    >>> print(ps.Laplace(0, 3).var())
    18.0
    """

    loc: Parameter = ZERO
    scale: Parameter = ONE
    positive = ("scale",)

    def var(self) -> FloatArray:
        return _full(2 * self.scale**2, self)

    def kinks(self) -> tuple[Floats, ...]:
        return (self.loc,)

    def _log_density(self, z: FloatArray) -> FloatArray:
        return -np.abs(z) - np.log(2)

    def _lower_tail(self, z: FloatArray) -> FloatArray:
        tail = np.exp(-np.abs(z)) / 2
        return np.where(z < 0, tail, 1 - tail)

    def _lower_quantile(self, p: FloatArray) -> FloatArray:
        return np.where(p < 0.5, np.log(2 * p), -np.log(2 * (1 - p)))


@dataclass(frozen=True, eq=False, repr=False)
class StudentT(LocationScale):
    """Student's t, moved and stretched.

    Parameters
    ----------
    df : array_like
        The degrees of freedom; 1 gives a Cauchy.
    loc : array_like
        The centre.
    scale : array_like
        The scale, which is less than the standard deviation.

    Examples
    --------
    >>> print(ps.StudentT(4, 0, 1).var())
    2.0
    """

    df: Parameter = REQUIRED
    loc: Parameter = ZERO
    scale: Parameter = ONE
    positive = ("df", "scale")

    def mean(self) -> FloatArray:
        return _full(np.where(self.df > 1, self.loc, np.nan), self)

    def var(self) -> FloatArray:
        ratio = np.where(self.df > 2, self.df / np.where(self.df > 2, self.df - 2, 1), np.inf)
        return _full(ratio * self.scale**2, self)

    def _log_density(self, z: FloatArray) -> FloatArray:
        constant = log_rising(self.df / 2, 0.5) + 0.5 * (np.log1p(1 / self.df) - 1) - LOG_ROOT_2PI
        fall = np.log1p(z * z / self.df)
        if np.isinf(fall).any():
            fall = np.where(np.isinf(fall), 2 * np.log(np.abs(z)) - np.log(self.df), fall)
        return constant - (self.df + 1) / 2 * fall

    def _lower_tail(self, z: FloatArray) -> FloatArray:
        tail, far = special.stdtr(self.df, z), (z < -_POWER_LAW) & (z > -np.inf)
        if not np.any(far):
            return tail
        return np.where(far, np.exp(self._log_density(z) + np.log(-z / self.df)), tail)

    def _lower_quantile(self, p: FloatArray) -> FloatArray:
        z = special.stdtrit(self.df, p)
        if np.all(np.abs(z) < _POWER_LAW):
            return z
        known = self._log_density(np.array(-_POWER_LAW)) + np.log(_POWER_LAW / self.df)
        far = np.log(p) < known
        return np.where(far, -_POWER_LAW * np.exp((known - np.log(p)) / self.df), z)


@dataclass(frozen=True, eq=False, repr=False)
class Uniform(Distribution):
    """Equal density between two limits.

    Parameters
    ----------
    low, high : array_like
        The limits.

    Examples
    --------
    >>> print(ps.Uniform(2, 6).cdf(3))
    0.25
    """

    low: Parameter = ZERO
    high: Parameter = ONE

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.any(self.low >= self.high):
            raise InputError(f"Uniform needs low below high, got {self.low} and {self.high}")

    def support(self) -> tuple[Floats, Floats]:
        return self.low, self.high

    def mean(self) -> FloatArray:
        return (self.low + self.high) / 2

    def var(self) -> FloatArray:
        return (self.high - self.low) ** 2 / 12

    def shifted(self, offset: Floats, link: Link) -> Self:
        return self.of(self.low + offset, self.high + offset)

    def stretched(self, factor: Floats) -> Self:
        return self.of(self.low * factor, self.high * factor)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        return np.where((x >= self.low) & (x <= self.high), -np.log(self.high - self.low), -np.inf)

    def _cdf(self, x: FloatArray) -> FloatArray:
        return np.clip((x - self.low) / np.maximum(self.high - self.low, TINY), 0, 1)

    def _sf(self, x: FloatArray) -> FloatArray:
        return np.clip((self.high - x) / np.maximum(self.high - self.low, TINY), 0, 1)

    def _ppf(self, p: FloatArray) -> FloatArray:
        return self.low + p * (self.high - self.low)

    def _isf(self, p: FloatArray) -> FloatArray:
        return self.high - p * (self.high - self.low)


@dataclass(frozen=True, eq=False, repr=False)
class Point(Distribution):
    """All the mass at one value.

    Parameters
    ----------
    at : array_like
        The value.

    Examples
    --------
    >>> spike_and_slab = ps.Mixture([0.9, 0.1], [ps.Point(0), ps.Normal(0, 1)])
    >>> print(spike_and_slab.pmf(0).round(2))
    0.9
    """

    at: Parameter = ZERO

    def support(self) -> tuple[Floats, Floats]:
        return self.at, self.at

    def mean(self) -> FloatArray:
        return self.at

    def var(self) -> FloatArray:
        return np.zeros_like(self.at)[()]

    def shifted(self, offset: Floats, link: Link) -> Self:
        return self.of(link.inverse(link.forward(self.at) + offset))

    def stretched(self, factor: Floats) -> Self:
        return self.of(self.at * factor)

    def _logpmf(self, x: FloatArray) -> FloatArray:
        return np.where(x == self.at, 0.0, -np.inf)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return ((x >= self.at) != upper).astype(float)

    def _ppf(self, p: FloatArray) -> FloatArray:
        return self.at + np.zeros_like(p)

    _isf = _ppf


def _full(value: FloatArray, batch: Distribution) -> FloatArray:
    shape = batch.batch_shape
    return np.asarray(value if np.shape(value) == shape else value + np.zeros(shape))[()]
