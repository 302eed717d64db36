"""Named families truncated to stated limits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr

from ..errors import InputError
from ..solvers.arrays import Array
from ..solvers.links import Link
from ..solvers.quadrature import panel_rule
from .base import Distribution
from .line import Laplace, LocationScale, Normal, StudentT, Uniform
from .positive import Gamma, HalfNormal, InverseGamma, LogNormal
from .tabulated import Tabulated
from .weibull import Weibull

_LEVELS = ndtr(np.linspace(-5.5, 5.5, 23))
_FARTHER = 2.0 ** np.arange(7)  # panels past the last quantile, in units of the last panel


class Cut(Distribution):
    """`whole` given that it lies between `low` and `high`, a subclass's last two fields."""

    kind: ClassVar[Any]
    low: Array
    high: Array

    def __post_init__(self) -> None:
        *own, _, _ = self.parameters.items()
        self.__dict__.update(self.kind(**dict(own)).parameters)
        self.__dict__.update({end: np.float64(getattr(self, end)) for end in ("low", "high")})
        if not np.all(self.mass > 0):
            raise InputError(f"{self.whole} has no mass between {self.low} and {self.high}")

    @cached_property
    def whole(self) -> Distribution:
        return self.kind.of(*list(self.parameters.values())[:-2])

    @cached_property
    def mass(self) -> Array:
        """The share of the whole that is kept."""
        return self._between(self.low, self.high)

    def _between(self, low: Array, high: Array) -> Array:
        below, whole = self.whole.cdf(low), self.whole
        return np.where(below > 0.5, whole.sf(low) - whole.sf(high), whole.cdf(high) - below)[()]

    def support(self) -> tuple[Array, Array]:
        return self.low, self.high

    def kinks(self) -> tuple[Array, ...]:
        return tuple(np.clip(kink, self.low, self.high) for kink in self.whole.kinks())

    def _logpdf(self, x: Array) -> Array:
        density = self.whole.logpdf(x) - np.log(self.mass)
        return np.where((x < self.low) | (x > self.high), -np.inf, density)

    def _cdf(self, x: Array) -> Array:
        return self._between(self.low, np.clip(x, self.low, self.high)) / self.mass

    def _sf(self, x: Array) -> Array:
        return self._between(np.clip(x, self.low, self.high), self.high) / self.mass

    def _ppf(self, p: Array) -> Array:
        whole = self.whole
        level = np.minimum(whole.cdf(self.low) + p * self.mass, 1)
        x = whole.ppf(level)
        if isinstance(whole, LocationScale):  # a level near 1 has few digits: mirror the low tail
            mirrored = whole.ppf(np.minimum(whole.sf(self.high) + (1 - p) * self.mass, 1))
            x = np.where(level > 0.5, 2 * whole.loc - mirrored, x)
        return np.clip(x, self.low, self.high)

    def tabulated(self, link: Link) -> Tabulated:
        """The density on panels that follow its quantiles, and reach far past them."""
        shape = np.shape(self.mass)
        levels = _LEVELS.reshape(-1, *(1,) * len(shape))
        inner = np.clip(link.forward(self.ppf(levels)), *link.reach())
        steps = _FARTHER.reshape(-1, *levels.shape[1:])
        outer = [inner[i] + steps * (inner[i] - inner[j]) for i, j in ((0, 1), (-1, -2))]
        kinks = [np.broadcast_to(link.forward(kink), (1, *shape)) for kink in self.kinks()]
        edges = np.sort(np.clip(np.concatenate([inner, *outer, *kinks]), *link.reach()), axis=0)
        edges = np.moveaxis(edges, 0, -1)
        position = np.moveaxis(panel_rule(edges)[0], (-2, -1), (0, 1))
        values = self.logpdf(link.inverse(position)) + link.log_slope(position)
        return Tabulated.normalised(link, edges, np.moveaxis(values, (0, 1), (-2, -1)))[1]

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        low, high, _ = np.broadcast_arrays(self.low, self.high, self.mass)
        mean, variance = np.full((2, *low.shape), np.nan)
        # One link serves a batch only if its members are open on the same sides.
        sides = 2 * np.isinf(low) + np.isinf(high)
        with np.errstate(all="ignore"):
            for side in np.unique(sides):
                same = sides == side
                link = Link(self.low, self.high)
                if not same.all():
                    link = Link(
                        np.where(same, low, low[same][0]), np.where(same, high, high[same][0])
                    )
                table = self.tabulated(link)
                mean = np.where(same, table.mean(), mean)
                variance = np.where(same, table.var(), variance)
            endless = (sides > 0) & ~np.isfinite(self.whole.mean())
            mean = np.where(endless, np.where(sides == 1, np.inf, -np.inf), mean)
            return mean[()], np.where((sides > 0) & np.isinf(self.whole.var()), np.inf, variance)[
                ()
            ]

    def mean(self) -> Array:
        return self._moments[0]

    def var(self) -> Array:
        return self._moments[1]


@dataclass(frozen=True, eq=False, repr=False)
class CutNormal(Cut):
    loc: Array
    scale: Array
    low: Array
    high: Array
    kind = Normal


@dataclass(frozen=True, eq=False, repr=False)
class CutLaplace(Cut):
    loc: Array
    scale: Array
    low: Array
    high: Array
    kind = Laplace


@dataclass(frozen=True, eq=False, repr=False)
class CutStudentT(Cut):
    df: Array
    loc: Array
    scale: Array
    low: Array
    high: Array
    kind = StudentT


@dataclass(frozen=True, eq=False, repr=False)
class CutGamma(Cut):
    shape: Array
    rate: Array
    low: Array
    high: Array
    kind = Gamma


@dataclass(frozen=True, eq=False, repr=False)
class CutInverseGamma(Cut):
    shape: Array
    scale: Array
    low: Array
    high: Array
    kind = InverseGamma


@dataclass(frozen=True, eq=False, repr=False)
class CutLogNormal(Cut):
    loc: Array
    scale: Array
    low: Array
    high: Array
    kind = LogNormal


@dataclass(frozen=True, eq=False, repr=False)
class CutWeibull(Cut):
    shape: Array
    scale: Array
    low: Array
    high: Array
    kind = Weibull


_NAMED = Cut.__subclasses__()


def cut(whole: Distribution, low: float, high: float) -> Distribution | None:
    """A distribution truncated to (low, high), or None if that has no name."""
    own_low, own_high = whole.support()
    if np.all(low <= own_low) and np.all(own_high <= high):
        return whole
    low, high = np.maximum(low, own_low), np.minimum(high, own_high)
    match whole:
        case Uniform():
            return Uniform.of(low, high)
        case HalfNormal():
            whole = Normal.of(0.0, whole.scale)
        case Cut():
            whole = whole.whole
    named = (kind for kind in _NAMED if isinstance(whole, kind.kind))
    return next((kind.of(*whole.parameters.values(), low, high) for kind in named), None)
