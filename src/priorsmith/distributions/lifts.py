"""Lifts in per cent, from distributions of 100 times their log ratio, which are "log points"."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import FloatArray, Floats, log
from ..numerics.quadrature import normal_rule
from .base import Distribution
from .line import Normal, Point
from .mixture import Mixture

_WIDEST = 4.0  # a log's variance, beyond which moments would come from a tail that no row has shown
_MOST_PIECES = 15  # of a normal, which gets one for every 2 log points of its sd


def lift(log_points: Floats) -> FloatArray:
    return 100 * np.expm1(np.minimum(log_points / 100, 200))


def log_points(lift: Floats) -> FloatArray:
    with np.errstate(divide="ignore"):
        return 100 * np.log1p(np.maximum(lift / 100, -1))


def lift_moments(mean: Floats, variance: Floats) -> tuple[FloatArray, FloatArray]:
    """The mean and variance of the lift, if its log points are normal."""
    variance = np.minimum(variance / 1e4, _WIDEST)
    centre = lift(mean + 50 * variance)
    return centre, (100 + centre) ** 2 * np.expm1(variance)


@dataclass(frozen=True, eq=False, repr=False)
class Lift(Distribution):
    """The lift whose log points follow `logs`. Its moments take those as normal."""

    logs: Distribution
    static = ("logs",)

    def __repr__(self) -> str:
        return f"<lift in per cent, with log points {self.logs!r}>"

    def support(self) -> tuple[Floats, Floats]:
        low, high = self.logs.support()
        return lift(low), np.where(np.isinf(high), np.inf, lift(high))

    def kinks(self) -> tuple[Floats, ...]:
        return tuple(map(lift, self.logs.kinks()))

    def _moments(self) -> tuple[FloatArray, FloatArray]:
        mean = self.logs.mean()
        mean = mean if np.isfinite(mean).all() else self.logs.median()
        return lift_moments(mean, np.nan_to_num(self.logs.var(), nan=np.inf))

    def mean(self) -> FloatArray:
        return self._moments()[0]

    def var(self) -> FloatArray:
        return self._moments()[1]

    def _logpdf(self, x: FloatArray) -> FloatArray:
        return np.where(x > -100, self.logs.logpdf(log_points(x)) - log(1 + x / 100), -np.inf)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return self.logs._tail(log_points(x), upper)

    def _ppf(self, p: FloatArray) -> FloatArray:
        return lift(self.logs.ppf(p))

    def _isf(self, p: FloatArray) -> FloatArray:
        return lift(self.logs.isf(p))


def in_per_cent(logs: Mixture) -> Mixture:
    """Each component as a lift."""
    members = []
    for weights, part in logs.split():
        if isinstance(part, Normal) and (flat := part.scale == 0).any():  # point masses, too
            members.append(Mixture.of(weights * flat, Point.of(lift(part.loc))))
            weights, part = weights * ~flat, Normal.of(part.loc, part.scale + flat)
        converted = Point.of(lift(part.at)) if isinstance(part, Point) else Lift.of(part)
        members.append(Mixture.of(weights, converted))
    return Mixture.join([1.0] * len(members), members)


def prior_in_per_cent(logs: Mixture) -> Mixture:
    """The same, with each normal as a few narrower ones, which Bayes' rule and exports know."""
    members = []
    for weights, part in logs.split():
        if not isinstance(part, Normal):
            members.append(in_per_cent(Mixture.of(weights, part)))
            continue
        scale = np.minimum(part.scale, 100 * np.sqrt(_WIDEST))
        pieces = int(np.clip(np.max(scale * (weights > 1e-3)) / 2 + 1, 1, _MOST_PIECES))
        nodes, shares = (own.reshape(-1, *[1] * weights.ndim) for own in normal_rule(pieces))
        within = min(1.6 / pieces, 1)  # the share of the variance that is left in each piece
        centres = part.loc + np.sqrt(1 - within) * scale * nodes
        mean, variance = lift_moments(centres, within * scale**2)
        members.append(Mixture.of(shares, Normal.of(mean, np.sqrt(variance))).flattened(weights))
    return Mixture.join([1.0] * len(members), members)
