"""Tails and quantiles of many mixtures of normals: most of the work in a table of estimates.

Arrays broadcast to (components, mixtures). If `rough`, six digits are enough, and single precision
does most of the work in a fifth of the time.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from ..numerics.arrays import EVERY, FloatArray, Floats, IntArray
from ..numerics.roots import solve_increasing
from ..numerics.special import mills_ratio
from .line import Normal

_ROOT_2PI = (2 * np.pi) ** 0.5
_FLAT = 0.2  # a logit that rises less in an sd would magnify the error of a rough cdf
_LAST_STEP = 0.025  # in single precision
_NARROW = 3  # a component is narrow if its mixture is this many times as wide


@np.errstate(over="ignore")
def normal_mixture_tails(
    weights: FloatArray, normals: Normal, x: Floats, rough: bool
) -> FloatArray:
    """P(X <= x) and P(X > x), from each component's smaller tail alone."""
    z = (x - normals.loc) / normals.scale
    passed = z > 0
    if rough:
        ratio = mills_ratio(np.abs(z.astype(np.float32)))
        z *= z
        z *= -0.5
        smaller = np.exp(z.clip(-700, 0, out=z), out=z)  # subnormal numbers are far slower
        smaller *= ratio
    else:
        smaller = ndtr(-np.abs(z))
    return np.array([_dot(weights, np.abs(side - smaller)) for side in (passed, ~passed)])


def _dot(first: FloatArray, second: FloatArray) -> FloatArray:
    return np.einsum("kn,kn->n", first, second)


class _Standardised(NamedTuple):
    """Mixtures of mean 0 and sd 1, in single or double precision."""

    weights: NDArray[Any]
    loc: NDArray[Any]
    sharpness: NDArray[Any]  # 1 / scale

    def take(self, which: IntArray) -> "_Standardised":
        count = self.loc.shape[1]
        if not len(which) % count and (which.reshape(-1, count) == np.arange(count)).all():
            return _Standardised(*(np.tile(own, len(which) // count) for own in self))
        return _Standardised(*(own.take(which, 1, mode="wrap") for own in self))  # the quickest

    def turned(self, which: IntArray, side: NDArray[Any]) -> "_Standardised":
        """These mixtures, reflected where the side is -1."""
        taken = self.take(which)
        np.multiply(taken.loc, side, out=taken.loc)
        return taken

    def single(self, slight: float) -> "_Standardised":
        """Without the components that have less than this weight in every mixture."""
        weights, loc, sharpness = (own.astype(np.float32) for own in self)
        if not (used := np.fmax.reduce(weights, axis=1) > slight).all() and used.any():
            weights, loc, sharpness = weights[used], loc[used], sharpness[used]
        # Subnormal numbers are slow, and a step must be able to cross a component.
        weights.clip(1e-13, 1, out=weights)
        return _Standardised(weights, loc, sharpness.clip(1e-9, 1e6, out=sharpness))


@np.errstate(all="ignore")
def normal_mixture_quantile(
    weights: FloatArray, normals: Normal, which: IntArray, p: FloatArray, upper: bool, rough: bool
) -> FloatArray:
    """A quantile of each of the mixtures `which`, whose weights sum to 1.

    Halley's method on the logit of the cdf, in single precision and then, if needed, in double.
    """
    loc, scale = (np.broadcast_to(own, weights.shape) for own in (normals.loc, normals.scale))
    mean = _dot(weights, loc)
    loc = loc - mean
    sd = np.sqrt(sum(np.einsum("kn,kn,kn->n", weights, own, own) for own in (loc, scale)))
    loc *= 1 / sd
    double = _Standardised(weights, loc, sd / scale)

    smaller = np.minimum(p, 1 - p)
    side = 1 - 2 * ((p > 0.5) != upper).astype(np.float32)  # makes the smaller tail the lower one
    target, least = np.log(smaller / (1 - smaller)), smaller.min()
    single = double.single(1e-7 * least).turned(which, side)

    # Halley's error is a step's cube times the square of the sharpness of any component that
    # matters. A step times the pace has that error as its cube, and stays within the component.
    matters = single.weights > (1e-5 * smaller).astype(np.float32)
    sharpest = (single.sharpness * matters).max(axis=0)
    pace = sharpest ** (2 / 3) + sharpest / 10

    x, slopes = _first_guess(single, smaller, target, side), np.zeros(len(p), np.float32)
    if least > 1e-6:
        x = _rough_roots(single, target.astype(np.float32), pace, slopes, x)
    left = np.flatnonzero(~(slopes > _FLAT)) if rough else EVERY
    if count := len(x[left]):
        mixtures = double.turned(which[left], side[left])
        mixtures.sharpness.clip(0, 1e13, out=mixtures.sharpness)
        halley = partial(_halley, mixtures, target[left], pace[left], np.empty(count))
        x[left] = solve_increasing(halley, x[left], 1.0, 1e-4)
    return mean[which] + sd[which] * side * x


def _rough_roots(
    mixtures: _Standardised,
    target: NDArray[Any],
    pace: NDArray[Any],
    slopes: NDArray[Any],
    start: FloatArray,
) -> FloatArray:
    """A step or two settle most. Keeping a bracket costs as much as a step, so only the rest do."""
    x: NDArray[Any] = start.astype(np.float32)
    for _ in range(2):
        value, units = _halley(mixtures, target, pace, slopes, x, EVERY)
        step = value / units
        x -= step.clip(-1, 1)
        going = ~(np.maximum(np.abs(value), np.abs(step)) < _LAST_STEP)
        if np.count_nonzero(going) < len(x) / 2:
            break
    roots, rest = x.astype(float), np.flatnonzero(going)
    if len(rest):
        own: NDArray[Any] = np.empty(len(rest), np.float32)
        halley = partial(_halley, mixtures.take(rest), target[rest], pace[rest], own)
        roots[rest] = solve_increasing(halley, roots[rest], 1.0, _LAST_STEP, resolution=1e-7)
        slopes[rest] = own
    return roots


def _first_guess(
    mixtures: _Standardised, p: NDArray[Any], logit: FloatArray, side: NDArray[Any]
) -> FloatArray:
    """A normal's quantile, unless narrow components make the cdf a staircase: then, its step."""
    weights, loc, sharpness = mixtures
    if np.vdot(weights[:, ::16], sharpness[:, ::16] > _NARROW) < len(p) / 32:
        return logit / np.sqrt(2.1 - 0.45 * logit)  # the probit, roughly
    order, rows = np.argsort(loc @ side), np.arange(len(p))
    if len(order) < 100:  # a product is then quicker
        reached = np.tri(len(order), dtype=loc.dtype) @ weights[order]
    else:
        reached = weights[order].cumsum(axis=0)
    level = (0.5 - side * (0.5 - p)).astype(loc.dtype)  # of the mixtures before they were turned
    step = (reached[:-1] < level).sum(axis=0, dtype=np.uint32).astype(np.intp)
    weight, loc, sharpness = (own.take(order[step] * len(p) + rows) for own in mixtures)
    within = 0.5 - side * ((reached.take(step * len(p) + rows) - level) / weight - 0.5)
    narrow = sharpness > _NARROW
    z = ndtri(np.where(narrow, within.clip(1e-3, 1 - 1e-3), p))
    return np.where(narrow, loc + z / sharpness, z)


def _halley(
    mixtures: _Standardised,
    target: NDArray[Any],
    pace: NDArray[Any],
    slopes: FloatArray,
    x: FloatArray,
    which: IntArray | slice,
) -> tuple[FloatArray, FloatArray]:
    """A value and a slope whose Newton step is Halley's toward the `target` logit.

    The value is that step times `pace`. The logit's true slope is kept in `slopes`.
    """
    weights, loc, sharpness = mixtures if isinstance(which, slice) else mixtures.take(which)
    single = loc.dtype == np.float32
    # The reach stops short of subnormal numbers. Below `faint`, that would distort the slope.
    reach, faint, tiny = (10.3, 1e-15, 1e-23) if single else (37.4, 1e-285, 1e-304)
    z = x.astype(loc.dtype) - loc
    z *= sharpness
    bell = z.clip(-reach, reach, out=z) * z
    bell *= -0.5
    np.exp(bell, out=bell)
    bell *= weights
    if single:
        tails = mills_ratio(np.abs(z))
        tails *= bell
        tails -= weights * (z > 0)
        below = np.abs(tails, out=tails).sum(axis=0)
    else:
        below = _dot(weights, ndtr(z)) + 1e-308
    bell *= sharpness
    density, above = bell.sum(axis=0), (1 - below).clip(1e-7, 1)
    slope = density / (_ROOT_2PI * below * above) * (below > faint) + tiny
    gap, slopes[which] = np.log(below / above) - target[which], slope
    z *= sharpness
    z *= bell
    bend = slope * (below - above) - z.sum(axis=0) / (density + tiny)
    slope *= (1 - gap * bend / (2 * slope)).clip(1 / 3, 3)
    units = np.maximum(pace[which], slope / 8)  # so the gap, too, must be small
    return gap / slope * units, units
