"""The likelihood of a log odds ratio or a log risk ratio in a 2x2 table, free of its baseline."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from ..numerics.arrays import FloatArray, Floats, IntArray
from ..numerics.caching import cached_property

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
        """The log likelihood, less a constant: summed, if the margins allow few tables.

        Otherwise the chance of the total comes from a second-order saddlepoint, which is exact as
        events become rare or many (Davison 1988), and within 1e-3 in between.
        """
        order, many, tables, sums = self._sorted
        if many == len(order):
            return self._saddlepoint(theta)
        # A line for each table, with all its values of theta.
        shape = np.broadcast_shapes(np.shape(theta), self.a.shape)
        varying = [axis for axis in range(-self.a.ndim, 0) if self.a.shape[axis] > 1]
        found = np.empty(shape)
        given, wanted = (
            np.moveaxis(own, varying, range(len(varying)))
            for own in (np.broadcast_to(theta, shape), found)
        )
        places = np.unravel_index(order, given.shape[: len(varying)]) if varying else ()
        lines = np.array(given[places], float, order="C").reshape(len(order), -1)
        if many:
            lines[:many] = tables._saddlepoint(lines[:many])
        lines[many:] = sums.log_kernel(lines[many:])
        wanted[places] = lines.reshape(-1, *given.shape[len(varying) :])
        return found

    @cached_property
    def _sorted(self) -> tuple[IntArray, int, "OddsRatio", "_Sums"]:
        """An order by falling number of terms; how many tables have too many; those; the rest."""
        a, b, c, d = self
        terms = np.fmin(np.minimum(b, c) + np.minimum(a, d), _MOST_TERMS + 1).ravel()
        order, many = np.argsort(-terms), np.count_nonzero(terms > _MOST_TERMS)
        cells = np.reshape(self, (4, -1, 1))[:, order]
        return order, int(many), OddsRatio(*cells[:, :many]), _Sums(*cells[:, many:])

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


class _Sums:
    """For a column of tables, the chances of all with the same margins: polynomials in the ratio.

    Their degrees must fall, so that each step of Horner's rule takes only the first few.
    """

    def __init__(self, a: FloatArray, b: FloatArray, c: FloatArray, d: FloatArray) -> None:
        self.below = np.minimum(a, d)  # tables with fewer treated events than were seen
        self.degree = self.below + np.minimum(b, c)

        def step(gain: FloatArray) -> FloatArray:
            """What one more treated event multiplies the chance by, if the arms do not differ."""
            return (b - gain) * (c - gain) / ((a + gain + 1) * (d + gain + 1))

        # In this unit of the ratio, and from so small a start, no sum overflows.
        unit = step((self.degree - 1) / 2 - self.below)
        powers = np.arange(self.degree.max(initial=0) + 1)
        steps = np.empty((len(powers), *a.shape))
        steps[0], steps[1:] = 1e-260, step(powers[:-1, None, None] - self.below) / unit
        self.coefficients, self.log_unit = np.cumprod(steps, axis=0), np.log(unit)
        self.counts = np.searchsorted(-self.degree[:, 0], -powers, side="right")

    def log_kernel(self, theta: FloatArray) -> FloatArray:
        log_ratio = theta.clip(-_FARTHEST, _FARTHEST) + self.log_unit
        reach = 1200 / np.maximum(self.degree, 30)  # beyond it, the last term is all
        ratio, total = np.exp(log_ratio.clip(-40, reach)), np.zeros(theta.shape)
        for count, coefficient in zip(self.counts[::-1], self.coefficients[::-1], strict=True):
            some = total[:count]
            some *= ratio[:count]
            some += coefficient[:count]
        beyond = (log_ratio - reach).clip(0, np.inf)
        return self.below * log_ratio - np.log(total) - self.degree * beyond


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
        return self.a * log_odds - (self.a + self.c) * np.log(1 + np.exp(log_odds))
