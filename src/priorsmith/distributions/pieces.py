"""Densities cut to an interval: the pieces of a posterior under a uniform or a Laplace."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import erfcx, exprel, ndtr

from ..numerics.arrays import FloatArray, Floats, log
from ..numerics.caching import cached_property
from ..numerics.quadrature import panel_rule
from .base import Change, Distribution

_NODES, _WEIGHTS = (a.ravel() for a in panel_rule(np.array([0, 0.08, 0.25, 0.55, 1])))
_DEPTH = 18.0  # nats
_MOST_PANELS = 64


class Piece(Distribution):
    """A density measured from one edge of its interval. A negative step runs it downward."""

    edge: FloatArray
    step: FloatArray
    width: FloatArray  # in steps

    @property
    def area(self) -> FloatArray:
        """The integral of `_height` over that width."""
        raise NotImplementedError

    @property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        """The mean and variance, in steps from the edge."""
        raise NotImplementedError

    def _log_height(self, t: Floats) -> FloatArray:
        """The log density t steps from the edge, less its highest value."""
        raise NotImplementedError

    def _farther(self, x: FloatArray) -> FloatArray:
        """The probability of lying farther from the edge than x."""
        raise NotImplementedError

    def _nearer(self, x: FloatArray, farther: FloatArray) -> FloatArray:
        """1 - farther, with the digits that subtraction would lose."""
        raise NotImplementedError

    def _damped(self, t: FloatArray, rate: FloatArray, side: int) -> FloatArray:
        """The mass beyond t steps, or short of it if `side` is -1, times exp(-rate * distance)."""
        raise NotImplementedError

    def _bulk(self) -> tuple[FloatArray, FloatArray]:
        """The steps between which the density is within `_DEPTH` of its highest."""
        raise NotImplementedError

    def as_atoms(self, blur: Change) -> tuple[FloatArray, FloatArray] | None:
        """Masses and their values, as `Tabulated.as_atoms` gives them."""
        low, high = (end + np.zeros(self.batch_shape) for end in self._bulk())
        blurs = np.abs(self.step) * (high - low) / blur(self.mean())
        panels = int(np.fmax.reduce(np.ceil(blurs / 4), axis=None, initial=3))
        if panels > _MOST_PANELS:
            return None
        rule = panel_rule(np.linspace(0, 1, panels + 1))
        shares, weights = (own.reshape(-1, *[1] * low.ndim) for own in rule)
        t = low + (high - low) * shares
        masses = weights * self._height(t)
        return masses / masses.sum(axis=0), self.edge + self.step * t

    def _height(self, t: Floats) -> FloatArray:
        return np.exp(self._log_height(t))

    def support(self) -> tuple[Floats, Floats]:
        other = self.edge + self.step * self.width
        return np.minimum(self.edge, other), np.maximum(self.edge, other)

    def mean(self) -> FloatArray:
        return self.edge + self.step * self._moments[0]

    def var(self) -> FloatArray:
        return self.step**2 * self._moments[1]

    def _logpdf(self, x: FloatArray) -> FloatArray:
        t = (x - self.edge) / self.step
        density = self._log_height(t) - np.log(self.area * np.abs(self.step))
        return np.where((t >= 0) & (t <= self.width), density, -np.inf)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        farther = self._farther(x)
        outward = (self.step < 0) != upper
        return np.where(outward, farther, self._nearer(x, farther))


@dataclass(frozen=True, eq=False, repr=False)
class TruncatedNormal(Piece):
    """edge + step * t, where t lies in (0, width) with density exp(-(t + start)**2 / 2).

    Measuring from the edge keeps precision when the normal's centre is a million sds away.
    """

    edge: FloatArray
    step: FloatArray
    start: FloatArray
    width: FloatArray
    positive = endless = ("width",)

    @classmethod
    def between(cls, loc: FloatArray, scale: FloatArray, low: FloatArray, high: FloatArray) -> Self:
        """N(loc, scale) cut to (low, high), measured from the end nearer its centre."""
        downward = loc > (low + high) / 2
        edge, step = np.where(downward, high, low), np.where(downward, -scale, scale)
        return cls.of(edge, step, (edge - loc) / step, (high - low) / scale)

    def _bulk(self) -> tuple[FloatArray, FloatArray]:
        beyond, peak = np.maximum(self.start, 0), np.maximum(-self.start, 0)
        reach = 2 * _DEPTH / (np.sqrt(beyond**2 + 2 * _DEPTH) + beyond)
        return np.maximum(peak - reach, 0), np.minimum(peak + reach, self.width)

    def _log_height(self, t: Floats) -> FloatArray:
        beyond = np.maximum(self.start, 0)
        past_peak = t + (self.start - beyond)
        return -past_peak * (beyond + 0.5 * past_peak)

    def _beyond(self, t: Floats, height: FloatArray) -> FloatArray:
        """The integral of `_height` from t upward."""
        z = self.start + t
        tail = np.sqrt(np.pi / 2) * height * erfcx(np.abs(z) * np.sqrt(0.5))
        return np.where(z < 0, np.sqrt(2 * np.pi) - tail, tail)

    @cached_property
    def _ends(self) -> tuple[FloatArray, Floats, Floats]:
        """The height at each end, and the integral beyond the far one."""
        near = self._height(0.0)
        if np.isinf(self.width).all():
            return near, 0.0, 0.0
        far = self._height(self.width)
        return near, far, self._beyond(self.width, far)

    def _within(self, t: Floats, beyond: FloatArray) -> FloatArray:
        """The integral from t to the far end; a sliver takes the midpoint rule."""
        area, sliver = beyond - self._ends[2], self.width < 1e-5 / (1 + np.abs(self.start))
        if not sliver.any():
            return area
        return np.where(sliver, (self.width - t) * self._height((self.width + t) / 2), area)

    @cached_property
    def area(self) -> FloatArray:
        return self._within(0.0, self._beyond(0.0, self._ends[0]))

    @cached_property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        near, far, _ = self._ends
        pull = (near - far) / self.area
        mean = np.asarray(pull - self.start)
        variance = np.asarray(1 - pull * mean - np.minimum(self.width, 1e300) * far / self.area)
        # The formula cancels far from the centre, where Mills's continued fraction does not;
        remote, start = self.start > 50, np.maximum(self.start, 50)
        if remote.any():
            rest = 2 / (start + 3 / (start + 4 / (start + 5 / start)))
            mean = np.where(remote, 1 / (start + rest), mean)
            variance = np.where(remote, mean * (rest - mean), variance)
        # and on short intervals: integrate there.
        delicate = np.broadcast_to(self.width < np.where(remote, 36 / start, 0.01), mean.shape)
        if delicate.any():
            start = np.broadcast_to(self.start, mean.shape)[delicate]
            width = np.broadcast_to(self.width, mean.shape)[delicate]
            t = width[:, None] * _NODES
            weights = _WEIGHTS * np.exp(-t * (start[:, None] + t / 2))
            weights /= weights.sum(-1, keepdims=True)
            mean[delicate] = centre = (weights * t).sum(-1)
            variance[delicate] = (weights * (t - centre[:, None]) ** 2).sum(-1)
        return mean, variance

    def _farther(self, x: FloatArray) -> FloatArray:
        t = np.clip((x - self.edge) / self.step, 0, np.minimum(self.width, 1e150))
        return np.clip(self._within(t, self._beyond(t, self._height(t))) / self.area, 0, 1)

    def _nearer(self, x: FloatArray, farther: FloatArray) -> FloatArray:
        t, nearer = (x - self.edge) / self.step, np.asarray(1 - farther)
        lost = np.asarray((nearer < 1e-6) & (t > 0))
        if lost.any():
            some = self.map(lambda value: value[lost], lost.shape)
            close = np.broadcast_to(t, lost.shape)[lost]
            rising = np.sqrt(2 * np.pi) * (ndtr(some.start + close) - ndtr(some.start))
            sliver = (close * (1 + np.abs(some.start)) < 1e-4) | (some.start > 0)
            nearer[lost] = np.where(sliver, close * some._height(close / 2), rising) / some.area
        return np.where(t > 0, nearer, 0 * nearer)

    def _damped(self, t: FloatArray, rate: FloatArray, side: int) -> FloatArray:
        last = np.minimum(self.width, np.maximum(-self.start, 0) + 40)
        split, centre = np.clip(t, 0, last), -self.start - side * rate
        low, high = (split, last) if side > 0 else (np.zeros(()), split)

        def height(at: FloatArray) -> FloatArray:
            return np.exp(self._log_height(at) - rate * np.abs(at - t))

        def tail(at: FloatArray) -> FloatArray:
            """The product is another bell. This is its area from here outward, with a sign."""
            return np.copysign(height(at) * erfcx(np.abs(at - centre) * np.sqrt(0.5)), at - centre)

        whole = 2 * height(np.clip(centre, low, high)) * ((low < centre) & (centre <= high))
        return np.sqrt(np.pi / 2) * np.maximum(whole + tail(low) - tail(high), 0) / self.area


@dataclass(frozen=True, eq=False, repr=False)
class TruncatedExponential(Piece):
    """edge + step * t, where t lies in (0, 1) with density exp(-decay * t), for decay >= 0."""

    edge: FloatArray
    step: FloatArray
    decay: FloatArray
    width = np.ones(())

    @cached_property
    def area(self) -> FloatArray:
        return exprel(-self.decay)

    def _log_height(self, t: Floats) -> FloatArray:
        return -self.decay * t

    def _bulk(self) -> tuple[FloatArray, FloatArray]:
        return np.zeros(()), _DEPTH / np.maximum(self.decay, _DEPTH)

    @cached_property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        z, large = self.decay, np.maximum(self.decay, 0.02)
        odds = -np.exp(-large) / np.expm1(-large)
        mean = np.where(z < 0.02, 1 / 2 - z / 12 + z**3 / 720, 1 / large - odds)
        series = 1 / 12 - z**2 / 240 + z**4 / 6048
        return mean, np.where(z < 0.02, series, 1 / large**2 - odds * (1 + odds))

    def _farther(self, x: FloatArray) -> FloatArray:
        t = np.clip(np.nan_to_num((x - self.edge) / self.step), 0, 1)
        return np.exp(-self.decay * t) * (1 - t) * exprel(-self.decay * (1 - t)) / self.area

    def _nearer(self, x: FloatArray, farther: FloatArray) -> FloatArray:
        t = np.clip(np.nan_to_num((x - self.edge) / self.step), 0, 1)
        return t * exprel(-self.decay * t) / self.area

    def _damped(self, t: FloatArray, rate: FloatArray, side: int) -> FloatArray:
        split, end = np.clip(t, 0, 1), max(side, 0)
        first, second = (-self.decay * at - rate * np.abs(at - t) for at in (split, end))
        average = np.exp(np.maximum(first, second)) * exprel(-np.abs(first - second))
        return np.abs(end - split) * average / self.area


@dataclass(frozen=True, eq=False, repr=False)
class PlusLaplace(Distribution):
    """A piece plus a Laplace error of this scale."""

    piece: Piece
    scale: FloatArray
    static = ("piece",)

    def __repr__(self) -> str:
        return "<marginal of Estimates with Laplace errors>"

    def mean(self) -> FloatArray:
        return self.piece.mean() + 0 * self.scale

    def var(self) -> FloatArray:
        return self.piece.var() + 2 * self.scale**2

    def _carried(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The masses that the error carries past x: away from the piece's edge, and toward it."""
        step = np.where(self.piece.step == 0, 1e-100 * self.scale, self.piece.step)
        t, rate = (np.clip(x, -1e150, 1e150) - self.piece.edge) / step, np.abs(step) / self.scale
        return self.piece._damped(t, rate, -1) / 2, self.piece._damped(t, rate, 1) / 2

    def _logpdf(self, x: FloatArray) -> FloatArray:
        # Far out the density would underflow, and only the error's own decay is left.
        mean, reach = self.piece.mean(), 40 * self.piece.std() + 300 * self.scale
        near = np.clip(x, mean - reach, mean + reach)
        return log(np.add(*self._carried(near)) / self.scale) - np.abs(x - near) / self.scale

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        gained = np.subtract(*self._carried(x))  # by the side that is farther from the edge
        outward = (self.piece.step < 0) != upper
        return self.piece._tail(x, upper) + np.where(outward, gained, -gained)
