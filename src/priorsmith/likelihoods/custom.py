"""A user's own sampling model, given as a log density."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ..distributions import Distribution
from ..errors import InputError, refuse_rows
from ..numerics.arrays import EVERY, BoolArray, FloatArray, Floats, IntArray
from ..numerics.links import Link
from ..numerics.maxima import maximise
from ..numerics.quadrature import ladder
from .base import Likelihood, NormalApproximation

_SUPPORTS = (-np.inf, np.inf), (0, np.inf), (0, 1)
_UNDERFLOW = 200  # nats below the peak, beyond which a density of 0 is no wall


class Custom(Likelihood):
    """Rows from a sampling model of your own. Bayes' rule is then by quadrature.

    Parameters
    ----------
    log_density : callable
        `log_density(theta, **columns)`, with all its constants. It must broadcast: theta has extra
        axes, and the columns are shaped to match.
    support : pair
        Theta's range: (None, None), (0, None) or (0, 1).
    weights : array_like, optional
        How many units each row stands for.
    **columns : array_like
        The data, a value for each row.

    Examples
    --------
    >>> def log_density(rate, waited):
    ...     return np.log(rate) - rate * waited
    >>> waits = ps.Custom(log_density, support=(0, None), waited=[1.0, 4.0])
    >>> ps.posterior(waits, ps.Gamma(2, rate=1)).mean().round(3)
    array([1.5, 0.6])
    """

    has_predictive = False
    breaks: tuple[str, ...] = ()  # the columns that say where it is not smooth
    rungs = 60  # to either side of 0, where the search for a peak starts

    def __init__(
        self,
        log_density: Callable[..., FloatArray],
        *,
        support: tuple[float | None, float | None] = (None, None),
        weights: Any = None,
        **columns: Any,
    ) -> None:
        low, high = support
        self.support = (-np.inf if low is None else low, np.inf if high is None else high)
        if self.support not in _SUPPORTS:
            raise InputError(f"support is (-inf, inf), (0, inf) or (0, 1), got {support}")
        if not columns:
            raise InputError("name at least one column, as in Custom(log_density, x=values)")
        self.function, self.link, self.arguments = log_density, Link(*self.support), tuple(columns)
        # Stored under numbered names, so that a user's column cannot hide one of our attributes.
        stored = tuple(f"column {name}" for name in columns)
        self.__dict__["column_names"] = (*stored, "peak", "width")
        self._take_columns(**dict(zip(stored, columns.values(), strict=True)), weights=weights)
        self.__dict__.update(peak=None, width=None)  # they are columns, and yet to be found
        self._refine_peaks(self._find_peaks())
        self.__dict__["log_concave"] = not self.breaks and self._is_concave()

    @property
    def inputs(self) -> dict[str, FloatArray]:
        return {name: getattr(self, f"column {name}") for name in self.arguments}

    def log_density(self, theta: Floats) -> FloatArray:
        with np.errstate(all="ignore"):
            values = np.asarray(self.function(theta, **self.inputs), dtype=float)
        shape = np.broadcast_shapes(np.shape(theta), self.observed.shape)
        if values.shape != shape:
            raise InputError(f"log_density must return shape {shape}, got {values.shape}")
        return np.where(np.isnan(values), -np.inf, values) if np.isnan(values).any() else values

    def _heights(self, position: FloatArray, rows: IntArray | slice = EVERY) -> FloatArray:
        return self[rows].log_density(self.link.inverse(position))

    def _find_peaks(self) -> BoolArray:
        """Set each row's peak and width roughly, and tell which rows fall away on both sides."""
        start = ladder(np.zeros(len(self)), 1, np.geomspace(1e-3, self.link.span, self.rungs)).T
        values = self._heights(start)
        if (unseen := (values.max(axis=0) == -np.inf) & ~self.missing).any():
            start = start + np.where(unseen, self._among_columns(), 0)
            values = self._heights(start)
        height, peak, width = maximise(self._heights, start, floor=1, values=values)
        broken = ~np.isfinite(height) & ~self.missing
        refuse_rows(broken, height, "log_density", "its highest value must be finite")
        # A likelihood that only levels off, as for a count of 0, is placed where it starts to fall.
        level = values > height - 0.7
        open_ended = (level[0] != level[-1]) & ~self.missing
        inner = np.where(level[0], np.where(level, start, -np.inf).max(axis=0), 0)
        inner = np.where(level[-1], np.where(level, start, np.inf).min(axis=0), inner)
        flat = level[0] & level[-1]
        width = np.where(open_ended, np.maximum(1, 0.3 * np.abs(inner)), width)
        self.peak = np.where(open_ended, inner, np.where(flat, 0, peak))
        self.width = np.where(flat, np.inf, width)
        return ~(level[0] | level[-1])

    @np.errstate(all="ignore")
    def _among_columns(self) -> FloatArray:
        """A narrow range far from 0 most likely lies at a column's value, or between two."""
        columns = np.array([*self.inputs.values()])
        middles = (columns + columns[:, None]).reshape(-1, len(self)) / 2
        guesses = np.nan_to_num(self.link.forward(middles))
        return guesses[self._heights(guesses).argmax(axis=0), np.arange(len(self))]

    @np.errstate(all="ignore")
    def _refine_peaks(self, closed: BoolArray) -> None:
        """Peaks and widths stand for estimates and standard errors, which scale the hyperpriors.

        Panels must end exactly at a pointed peak, as of a Laplace error, and at any wall.
        """
        unit = np.nan_to_num(self.width, nan=1, posinf=1)
        top = maximise(self._heights, ladder(self.peak, unit, np.array([0.5, 1.5])).T, floor=1e-9)

        def drop(distance: FloatArray) -> FloatArray:
            return top.height - self._heights(top.place + np.outer([-1, 1], distance)).mean(axis=0)

        pointed = drop(1e-4 * unit) > 1e-6
        breaks = {"tip": top.place} if pointed.any() else {}
        self.peak = np.where(closed | pointed, top.place, self.peak)
        for _ in range(3):  # toward the sd of a normal that loses as much at two sds
            factor = np.sqrt(2 / drop(2 * self.width))
            bell = closed & (factor > 0) & (factor < np.inf)
            self.width = self.width * np.where(bell, factor.clip(0.25, 4), 1)
        ends = np.outer([-1, 1], np.full(len(self), self.link.span))
        if (walled := (self._heights(ends) == -np.inf) & ~self.missing).any():
            walls = self._last_above(-np.inf, top.place, ends)
            walled &= self._heights(walls) > top.height - _UNDERFLOW
        if walled.any():  # such a row is placed as a uniform on its likely values
            breaks["low wall"], breaks["high wall"] = np.where(walled, walls, top.place)
            likely, own = self._last_above(top.height - 2, top.place, ends), walled.any(axis=0)
            self.peak = np.where(closed & own, likely.mean(axis=0), self.peak)
            self.width = np.where(closed & own, np.ptp(likely, axis=0) / np.sqrt(12), self.width)
        self.breaks = tuple(breaks)
        self.__dict__.update(breaks, column_names=(*self.column_names, *breaks))

    def _last_above(self, level: Floats, start: FloatArray, ends: FloatArray) -> FloatArray:
        """Where each row's log density falls to this level, on the way to each of the `ends`."""
        inside, outside = np.zeros(ends.shape), np.arcsinh(ends - start)
        for _ in range(60):
            middle = (inside + outside) / 2
            above = self._heights(start + np.sinh(middle)) > level
            inside, outside = np.where(above, middle, inside), np.where(above, outside, middle)
        return start + np.sinh(inside)

    def kinks(self) -> tuple[Floats, ...]:
        return tuple(self.link.inverse(getattr(self, name)) for name in self.breaks)

    def _is_concave(self) -> bool:
        """Whether every row's log density bends downward, from its peak to far out."""
        rows = self[self.ordinary][:, None]
        position = ladder(rows.peak[:, 0], rows.width[:, 0], np.geomspace(0.3, 300, 30))
        with np.errstate(all="ignore"):
            values = rows.log_density(self.link.inverse(position))
            slopes = np.diff(values) / np.diff(position) * rows.width
            rising = np.diff(slopes) > 1e-6 * (1 + np.abs(slopes[:, 1:]))
        return not (rising & (np.abs(position[:, 2:]) < self.link.span / 2)).any()

    @property
    def silent(self) -> BoolArray:
        return self.width == np.inf

    def sampling(self, theta: Floats) -> Distribution:
        raise InputError("a custom likelihood gives densities only, so it has no predictive")

    def normal_approximation(self) -> NormalApproximation:
        return NormalApproximation(self.peak, self.width)

    @classmethod
    def pooling(cls, data: Likelihood) -> Self:
        """One row whose likelihood is the product of all the rows'."""
        weights = np.ones(len(data)) if data.weights is None else data.weights

        def log_density(theta: Floats, row: FloatArray) -> FloatArray:
            theta = theta + 0 * row
            return data.log_density(theta[..., None]) @ weights

        return cls(log_density, support=(float(data.link.low), float(data.link.high)), row=[0])
