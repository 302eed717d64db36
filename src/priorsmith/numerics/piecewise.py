"""Many functions of one variable, each as polynomials on panels that are halved until they fit."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts1

from .arrays import FloatArray, IntArray
from .polynomials import polynomial_at, powers_through, series_through

_NODES = chebpts1(12)
_HALVINGS = 4


class PiecewisePolynomials(NamedTuple):
    """On (-1, 1), which is cut into even cells. A panel is a run of them."""

    panels: IntArray  # (functions, cells): the one that each cell lies in
    middles: FloatArray
    halves: FloatArray  # of their widths
    powers: FloatArray  # (terms, panels); NaN where no polynomial fits

    @classmethod
    def fitting(
        cls,
        function: Callable[[FloatArray, IntArray], FloatArray],
        tolerance: Callable[[FloatArray], FloatArray],
        count: int,
        first: int,
    ) -> Self:
        """From this many `first` panels each. `function(x, which)` takes (nodes, panels).

        The `tolerance` of a panel's values grows with each halving, so that noise is let be.
        """
        width = 2**_HALVINGS
        panels = np.empty(count * first * width, np.intp)
        starts, found, held = np.arange(0, len(panels), width), [], 0
        for halvings in range(_HALVINGS + 1):
            which, cell = np.divmod(starts, first * 2**_HALVINGS)
            half = np.full(len(starts), 1 / (first * 2**halvings))
            middle = 2 * half * cell / width + half - 1
            values = function(middle + half * _NODES[:, None], which)
            error = np.abs(series_through(_NODES, values)[-2:]).sum(axis=0)
            fits = error < tolerance(values) * 10**halvings
            powers = np.where(fits, powers_through(_NODES, values), np.nan)
            found.append(np.vstack([middle, half, powers]))
            panels[starts[:, None] + np.arange(width)] = held + np.arange(len(starts))[:, None]
            held, width = held + len(starts), width // 2
            starts = starts[~fits & np.isfinite(values).any(axis=0)]
            if not len(starts := np.r_[starts, starts + width]):
                break
        table = np.hstack(found)
        return cls(panels.reshape(count, -1), table[0], table[1], table[2:])

    def at(self, x: FloatArray, which: IntArray) -> FloatArray:
        """NaN where no polynomial fits, and outside (-1, 1)."""
        cells, inside = self.panels.shape[1], np.abs(x) < 1
        cell = ((x + 1) * (cells / 2)).astype(np.intp).clip(0, cells - 1)
        panel = self.panels.take(which * cells + cell)
        t = (x - self.middles.take(panel)) / self.halves.take(panel)
        return np.where(inside, polynomial_at(self.powers.take(panel, axis=1), t), np.nan)
