"""Distributions of a proportion."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from ..numerics.arrays import TINY, FloatArray, Floats
from ..numerics.links import LOGIT, Link
from ..numerics.quadrature import ladder, normal_rule, panel_rule
from ..numerics.special import LOG_ROOT_2PI, beta_cdf, log_beta_kernel
from .base import ONE, REQUIRED, ZERO, Distribution, Parameter
from .linked import LinkedNormal


@dataclass(frozen=True, eq=False, repr=False)
class Beta(Distribution):
    """The beta distribution, with mean a / (a + b).

    Parameters
    ----------
    a, b : array_like
        The successes and failures that it is worth.

    Examples
    --------
    >>> print(ps.Beta(2, 6).mean())
    0.25
    """

    a: Parameter = REQUIRED
    b: Parameter = REQUIRED
    positive = ("a", "b")
    own_link = LOGIT
    dear = True

    @classmethod
    def matching(cls, mean: FloatArray, variance: FloatArray) -> Self:
        concentration = np.maximum(mean * (1 - mean) / variance - 1, 1e-12)
        return cls.of(mean * concentration, (1 - mean) * concentration)

    def support(self) -> tuple[Floats, Floats]:
        return 0.0, 1.0

    def mean(self) -> FloatArray:
        return self.a / (self.a + self.b)

    def var(self) -> FloatArray:
        total = self.a + self.b
        return self.a * self.b / (total**2 * (total + 1))

    def shifted(self, offset: Floats, link: Link) -> Self:
        """The mean's log odds move; the concentration a + b stays."""
        odds = self.a / self.b * np.exp(offset)
        b = (self.a + self.b) / (1 + odds)
        return self.of(odds * b, b)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        p, q = np.maximum(x, TINY), np.maximum(1 - x, TINY)
        density = log_beta_kernel(self.a, self.b, p, q) - np.log(p * q)
        return np.where((x < 0) | (x > 1), -np.inf, density)

    def _cdf(self, x: FloatArray) -> FloatArray:
        return special.betainc(self.a, self.b, np.clip(x, 0, 1))

    def _sf(self, x: FloatArray) -> FloatArray:
        x = np.clip(x, 0, 1)
        return beta_cdf(self.b, self.a, 1 - x, x)

    def _ppf(self, p: FloatArray) -> FloatArray:
        return special.betaincinv(self.a, self.b, p)

    def _isf(self, p: FloatArray) -> FloatArray:
        return special.betainccinv(self.a, self.b, p)

    def linked_logpdf(self, position: FloatArray) -> FloatArray:
        inside = np.clip(position, -600, 600)
        beyond = np.where(position < 0, self.a, -self.b) * (position - inside)
        shares = special.expit(inside), special.expit(-inside)
        return log_beta_kernel(self.a, self.b, *shares) + beyond


@dataclass(frozen=True, eq=False, repr=False)
class LogitNormal(LinkedNormal):
    """A proportion whose log odds are normal.

    Parameters
    ----------
    loc, scale : array_like
        The mean and standard deviation of the log odds.

    Examples
    --------
    >>> print(ps.LogitNormal(0, 1.5).median())
    0.5
    """

    loc: Parameter = ZERO
    scale: Parameter = ONE
    own_link = LOGIT

    def _values(self) -> tuple[FloatArray, FloatArray]:
        """Quadrature for the moments, with panels fine for the normal and for the logistic."""
        loc, scale = np.broadcast_arrays(self.loc, self.scale)
        if np.all(scale < 1):  # the logistic is smooth across the whole bell
            z, weights = normal_rule(32)
            return special.expit(loc[..., None, None] + scale[..., None, None] * z), weights
        bend = ladder(-loc / scale, 1 / scale, np.array([2.0, 5, 10, 20, 36]))
        bell = ladder(0 * loc, 1, np.array([1.5, 3, 4.5, 6.5, 9, 12]))
        z, weights = panel_rule(np.sort(np.clip(np.concatenate([bend, bell], -1), -12, 12)))
        values = special.expit(loc[..., None, None] + scale[..., None, None] * z)
        return values, weights * np.exp(-z * z / 2 - LOG_ROOT_2PI)

    def mean(self) -> FloatArray:
        values, weights = self._values()
        return (values * weights).sum((-2, -1))

    def var(self) -> FloatArray:
        values, weights = self._values()
        mean = (values * weights).sum((-2, -1), keepdims=True)
        return ((values - mean) ** 2 * weights).sum((-2, -1))
