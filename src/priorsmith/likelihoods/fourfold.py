"""The likelihood of a log odds ratio or a log risk ratio in a 2x2 table, free of its baseline."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from ..numerics.arrays import EVERY, FloatArray, Floats

_FARTHEST = 150.0  # a log ratio; its exponential's square stays finite
_MOST_TERMS = 60


class Fourfold(NamedTuple):
    """Events and others in the treated arm, then in the control arm. They need not be whole."""

    a: FloatArray
    b: FloatArray
    c: FloatArray
    d: FloatArray

    def log_hypergeometric(self) -> FloatArray:
        """The log chance of the table given its margins, if the arms do not differ."""

        def log_choose(some: FloatArray, others: FloatArray) -> FloatArray:
            return -np.log1p(some + others) - betaln(some + 1, others + 1)

        a, b, c, d = self
        return log_choose(a, b) + log_choose(c, d) - log_choose(a + c, b + d)


class OddsRatio(Fourfold):
    """Given all its margins, a table follows Fisher's noncentral hypergeometric distribution."""

    def estimate(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The log ratio, its variance, and the skew: a third derivative over the second."""
        a, b, c, d = self
        variance = 1 / a + 1 / b + 1 / c + 1 / d
        return np.log(a * d / (b * c)), variance, (a**-2 + d**-2 - b**-2 - c**-2) / variance**2

    def _fitted_odds(self, theta: Floats) -> tuple[FloatArray, FloatArray]:
        """Each arm's odds, if they have this log ratio and give the total that was seen."""
        a, b, c, d = self
        ratio = np.exp(np.clip(theta, -_FARTHEST, _FARTHEST))
        linear = ratio * (b - c) + (d - a)
        larger = np.abs(linear) + np.sqrt(linear * linear + ratio * (4 * (a + c) * (b + d)))
        control = np.where(linear > 0, 2 * (a + c) / larger, larger / (ratio * (2 * (b + d))))
        return ratio * control, control

    def slopes(self, theta: Floats) -> tuple[FloatArray, FloatArray]:
        """About the log likelihood's slope, and minus its curvature."""
        (a, b, c, d), (treated, control) = self, self._fitted_odds(theta)
        variance = (2 + treated + 1 / treated) / (a + b) + (2 + control + 1 / control) / (c + d)
        return (a - b * treated) / (1 + treated), 1 / variance

    def log_kernel(self, theta: Floats) -> FloatArray:
        """The log likelihood, less a constant: summed if the table is small and its events common.

        Otherwise the chance of the total comes from a second-order saddlepoint, which is exact as
        events become rare or many (Davison 1988), and within 1e-3 in between.
        """
        a, b, c, d = self
        terms = np.minimum(b, c) + np.minimum(a, d)
        summed = (terms <= _MOST_TERMS) & (20 * np.minimum(a + c, b + d) > np.minimum(a + b, c + d))
        if summed.all() or not summed.any():
            return self._sum(theta) if summed.all() else self._saddlepoint(theta)
        found = np.empty(np.broadcast_shapes(np.shape(theta), summed.shape))
        lift = (None,) * (found.ndim - summed.ndim)
        arrays = [*(cell[lift] for cell in self), np.broadcast_to(theta, found.shape)]
        for chosen, method in ((summed, OddsRatio._sum), (~summed, OddsRatio._saddlepoint)):
            # An axis along which the tables do not vary is taken whole.
            axes = zip(np.nonzero(chosen[lift]), chosen[lift].shape, strict=True)
            at = tuple(places if length > 1 else EVERY for places, length in axes)
            *cells, own = (values[at] for values in arrays)
            found[at] = method(OddsRatio(*cells), own)
        return found

    def _sum(self, theta: Floats) -> FloatArray:
        a, b, c, d = self
        with np.errstate(over="ignore", invalid="ignore"):
            ratio = np.exp(np.clip(theta, -_FARTHEST, _FARTHEST))
            found = -np.log(1 + _series(ratio, b, c, a, d) + _series(1 / ratio, a, d, b, c))
        if np.isfinite(found).all():
            return found
        return np.fmax(found, np.minimum(self._saddlepoint(theta), -700))

    def _saddlepoint(self, theta: Floats) -> FloatArray:
        a, b, c, d = self
        profile = variance = third = fourth = np.zeros(())
        for events, others, odds in zip((a, c), (b, d), self._fitted_odds(theta), strict=True):
            miss = 1 / (1 + odds)
            risk = odds * miss
            profile = profile + events * np.log(risk) - others * np.log1p(odds)
            spread = risk * miss
            own = (events + others) * spread
            variance, third = variance + own, third + own * (miss - risk)
            fourth = fourth + own * (1 - 6 * spread)
        variance = variance + np.exp(-12 * variance) / (2 * np.pi)  # a chance is at most 1
        correction = (fourth / 8 - 5 / 24 * third * third / variance) / (variance * variance)
        return profile + 0.5 * np.log(variance) - correction


def _series(ratio: FloatArray, *cells: FloatArray) -> FloatArray:
    """By Horner's rule, the chances of the tables in which the first two cells are smaller."""
    b, c, a, d = cells
    total = np.zeros(np.broadcast_shapes(np.shape(ratio), b.shape))
    j = np.arange(int(np.nanmax(np.minimum(b, c))))[::-1].reshape(-1, *[1] * b.ndim)
    for step in np.maximum(b - j, 0) * np.maximum(c - j, 0) / ((a + j + 1) * (d + j + 1)):
        total += 1
        total *= ratio
        total *= step
    return total


class RiskRatio(Fourfold):
    """Two binomials, with the baseline risk at its best value for each ratio."""

    def estimate(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """As for an odds ratio."""
        a, b, c, d = self
        variance = b / (a * (a + b)) + d / (c * (c + d))
        third = a**-2 - (a + b) ** -2 - c**-2 + (c + d) ** -2
        return np.log(a * (c + d) / (c * (a + b))), variance, third / variance**2

    def _fitted_risks(self, theta: Floats) -> tuple[FloatArray, FloatArray]:
        """The root of Miettinen and Nurminen's (1985) quadratic."""
        a, b, c, d = self
        ratio = np.exp(np.clip(theta, -_FARTHEST, _FARTHEST))
        first, second = ratio * (a + b + c), a + c + d
        root = np.sqrt((first - second) ** 2 + ratio * (4 * b * d))
        control = 2 * (a + c) / (first + second + root)
        return np.minimum(ratio * control, 1 - 1e-15), np.minimum(control, 1 - 1e-15)

    def slopes(self, theta: Floats) -> tuple[FloatArray, FloatArray]:
        """About the log likelihood's slope, and minus its curvature."""
        (a, b, c, d), (treated, control) = self, self._fitted_risks(theta)
        # The arms' slopes cancel. That of the lower risk is the one that no boundary holds.
        slope = np.where(
            treated < control, a - b * treated / (1 - treated), d * control / (1 - control) - c
        )
        variance = (1 / treated - 1) / (a + b) + (1 / control - 1) / (c + d)
        return slope, 1 / np.maximum(variance, (a + b + c + d) ** -2)

    def log_kernel(self, theta: Floats) -> FloatArray:
        (a, b, c, d), (treated, control) = self, self._fitted_risks(theta)
        return (
            a * np.log(treated)
            + b * np.log1p(-treated)
            + c * np.log(control)
            + d * np.log1p(-control)
        )


class RareEvents(Fourfold):
    """The limit of either ratio as risks vanish: the events split between the arms binomially."""

    def _log_odds(self, theta: Floats) -> FloatArray:
        a, b, c, d = self
        return np.clip(theta, -_FARTHEST, _FARTHEST) + np.log((a + b) / (c + d))

    def slopes(self, theta: Floats) -> tuple[FloatArray, FloatArray]:
        control = 1 / (1 + np.exp(self._log_odds(theta)))
        expected = (self.a + self.c) * control
        return expected - self.c, expected * (1 - control)

    def log_kernel(self, theta: Floats) -> FloatArray:
        log_odds = self._log_odds(theta)
        return self.a * log_odds - (self.a + self.c) * np.log1p(np.exp(log_odds))
