"""Any continuous distribution, kept between stated limits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..errors import InputError
from ..numerics.arrays import FloatArray, Floats
from ..numerics.caching import cached_property
from ..numerics.links import Link
from ..numerics.quadrature import PANEL_NODES, PANEL_WEIGHTS, panel_rule
from .base import Distribution, Parameter
from .line import Normal, Uniform
from .mixture import Mixture
from .positive import HalfNormal
from .tabulated import Tabulated

_LEVELS = special.ndtr(np.linspace(-5.5, 5.5, 23))
_FARTHER = 2.0 ** np.arange(7)  # panels past the last quantile, in units of the last panel
_SLIVER = 1e-6  # a share of a tail so small that a difference of tails would lose its digits
_UNNAMED = Mixture | Tabulated
_BELOW_ALL: Any = -np.inf
_ABOVE_ALL: Any = np.inf


@dataclass(frozen=True, eq=False, repr=False)
class Truncated(Distribution):
    """A distribution, given that it lies between two limits.

    Parameters
    ----------
    whole : Distribution
        One continuous family's member, such as `Normal(0, 1)`.
    low, high : array_like, optional
        The limits. By default that side is left as it is.

    Examples
    --------
    >>> half_cauchy = ps.Truncated(ps.StudentT(1, 0, 2.5), low=0)
    >>> print(half_cauchy.median().round(6))
    2.5
    """

    whole: Distribution
    low: Parameter = _BELOW_ALL
    high: Parameter = _ABOVE_ALL
    static = ("whole",)

    def __post_init__(self) -> None:
        whole = self.whole
        if not isinstance(whole, Distribution) or whole.integer or isinstance(whole, _UNNAMED):
            raise InputError(f"Truncated takes a continuous family's member, got {whole!r}")
        own_low, own_high = whole.support()
        try:
            low, high = np.maximum(self.low, own_low), np.minimum(self.high, own_high)
        except (TypeError, ValueError):
            given = f"{self.low!r} and {self.high!r}"
            raise InputError(f"Truncated's limits must be numbers, got {given}") from None
        self.__dict__.update(low=low, high=high)
        if isinstance(whole, Truncated):
            self.__dict__["whole"] = whole.whole
        if not (np.all(low < high) and np.all(self.mass > 0) and np.all(whole.var() != 0)):
            raise InputError(f"{whole} has no density between {low} and {high}")

    @property
    def parameters(self) -> dict[str, FloatArray]:
        return {**self.whole.parameters, "low": self.low, "high": self.high}

    def __repr__(self) -> str:
        if self.batch_shape:
            return super().__repr__()
        return f"Truncated({self.whole!r}, low={self.low:.6g}, high={self.high:.6g})"

    @cached_property
    def mass(self) -> FloatArray:
        """The share of the whole that is kept."""
        return self._between(self.low, self.high)

    @np.errstate(all="ignore")
    def _between(self, low: FloatArray, high: FloatArray) -> FloatArray:
        whole = self.whole
        below, above = whole.cdf(low), whole.sf(high)
        mass = np.where(below > 0.5, whole.sf(low) - above, whole.cdf(high) - below)
        sliver = (mass < _SLIVER * np.minimum(below, above)) & (high > low)
        if sliver.any():
            nodes = low + (high - low) * PANEL_NODES.reshape(-1, *[1] * mass.ndim)
            area = (high - low) * np.tensordot(PANEL_WEIGHTS, whole.pdf(nodes), 1)
            mass = np.where(sliver, area, mass)
        return mass[()]

    def support(self) -> tuple[Floats, Floats]:
        return self.low, self.high

    def kinks(self) -> tuple[Floats, ...]:
        return tuple(np.clip(kink, self.low, self.high) for kink in self.whole.kinks())

    def _logpdf(self, x: FloatArray) -> FloatArray:
        density = self.whole.logpdf(x) - np.log(self.mass)
        return np.where((x < self.low) | (x > self.high), -np.inf, density)

    def _cdf(self, x: FloatArray) -> FloatArray:
        return self._between(self.low, np.clip(x, self.low, self.high)) / self.mass

    def _sf(self, x: FloatArray) -> FloatArray:
        return self._between(np.clip(x, self.low, self.high), self.high) / self.mass

    def _ppf(self, p: FloatArray) -> FloatArray:
        return self._dividing(p * self.mass, (1 - p) * self.mass)

    def _isf(self, p: FloatArray) -> FloatArray:
        return self._dividing((1 - p) * self.mass, p * self.mass)

    def _dividing(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """The value that has these shares of the whole between it and each limit."""
        whole = self.whole
        under, over = whole.cdf(self.low), whole.sf(self.high)
        below, above = np.minimum(under + left, 1), np.minimum(over + right, 1)
        x = np.where(below > 0.5, whole.isf(above), whole.ppf(below))
        for end, gap in ((self.low, left), (self.high, -right)):
            sliver = np.abs(gap) < _SLIVER**1.5 * np.minimum(below, above)
            if sliver.any():
                x = np.where(sliver, end + gap / whole.pdf(end), x)
        return np.clip(x, self.low, self.high)

    @np.errstate(all="ignore")
    def tabulated(self) -> Tabulated:
        """The density on panels that follow its quantiles, and reach far past them."""
        link = Link(self.low, self.high)
        shape = np.shape(self.mass)
        levels = _LEVELS.reshape(-1, *(1,) * len(shape))
        inner = np.clip(link.forward(self.ppf(levels)), *link.reach())
        steps = _FARTHER.reshape(-1, *levels.shape[1:])
        outer = [inner[i] + steps * (inner[i] - inner[j]) for i, j in ((0, 1), (-1, -2))]
        # Elicitation also truncates batches of SciPy's own distributions, which name no kinks.
        known = self.kinks() if isinstance(self.whole, Distribution) else ()
        kinks = [np.broadcast_to(link.forward(kink), (1, *shape)) for kink in known]
        edges = np.sort(np.clip(np.concatenate([inner, *outer, *kinks]), *link.reach()), axis=0)
        edges = np.moveaxis(edges, 0, -1)
        position = np.moveaxis(panel_rule(edges)[0], (-2, -1), (0, 1))
        values = self.logpdf(link.inverse(position)) + link.log_slope(position)
        return Tabulated.normalised(link, edges, np.moveaxis(values, (0, 1), (-2, -1)))[1]

    @cached_property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        table, rises, falls = self.tabulated(), np.isinf(self.high), np.isinf(self.low)
        with np.errstate(all="ignore"):
            no_mean = (rises | falls) & ~np.isfinite(self.whole.mean())
            no_variance = (rises | falls) & ~np.isfinite(self.whole.var())
            mean = np.where(no_mean, np.where(rises, np.inf, -np.inf), table.mean())
            return mean[()], np.where(no_variance, np.inf, table.var())[()]

    def mean(self) -> FloatArray:
        return self._moments[0]

    def var(self) -> FloatArray:
        return self._moments[1]


def truncate(whole: Distribution, low: float, high: float) -> Distribution:
    """A continuous distribution kept between two limits, in its plainest form. It is unchecked."""
    own_low, own_high = whole.support()
    if np.all(low <= own_low) and np.all(own_high <= high):
        return whole
    limits = np.maximum(low, own_low), np.minimum(high, own_high)
    match whole:
        case Uniform():
            return Uniform.of(*limits)
        case HalfNormal():
            whole = Normal.of(0.0, whole.scale)
        case Truncated():
            whole = whole.whole
    return Truncated.of(whole, *limits)
