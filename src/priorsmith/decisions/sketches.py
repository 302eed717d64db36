"""Many posteriors, each drawn through a few of its quantiles, for questions about them all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from ..bayes.rowwise import Posteriors, posterior_of
from ..numerics.arrays import FloatArray, Floats, IntArray, blocks
from ..numerics.caching import cached_property

_FINE_UP_TO = 40  # rows; so few can afford three times the knots
_EXACT_ROWS = 600  # rows that get a shape of their own: all, or else some of the highest
_STEP = 0.04  # how finely the other rows' shapes are told apart


@dataclass(frozen=True)
class Sketches:
    """A row's quantile is offset + gain × its shape's, which is straight between the knots."""

    knots: FloatArray  # the evenly spaced probits at which a sketch is exact
    shapes: FloatArray  # (knots, shapes)
    shape: IntArray  # this and the rest are (rows,)
    offset: FloatArray
    gain: FloatArray

    @classmethod
    def of(cls, posteriors: Posteriors, columns: Mapping[str, FloatArray], rows: IntArray) -> Self:
        """Sketches of these rows, whose table has these `columns`.

        Rows whose intervals lie alike about their means, in sds, share one shape.
        """
        mean, sd, lower, upper = (
            columns[f"posterior_{name}"][rows] for name in ("mean", "sd", "lower", "upper")
        )
        centre = np.where(np.isfinite(mean), mean, upper)
        scale = np.where(np.isfinite(sd), sd, upper - lower)
        scale = np.where(scale > 0, scale, 1)
        model = shape = np.arange(len(rows))
        if len(rows) > _EXACT_ROWS:
            low, high = (
                np.rint(np.arcsinh(2 * (end - centre) / scale) / _STEP) for end in (lower, upper)
            )
            keys = ((low + 1000) * 2000 + high + 1000).astype(np.intp)
            highest = np.argpartition(upper, -_EXACT_ROWS // 4)[-_EXACT_ROWS // 4 :]
            keys[highest] = -1 - highest
            keys, order = np.divmod(np.sort(keys * len(rows) + np.arange(len(rows))), len(rows))
            ends = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True])
            model, shape = order[(ends[:-1] + ends[1:] - 1) // 2], np.empty_like(order)
            shape[order] = np.arange(len(model)).repeat(np.diff(ends))
        knots = np.linspace(-3.6, 4.5, 55 if len(rows) <= _FINE_UP_TO else 19)
        shapes = _quantiles(posteriors, rows[model], ndtr(knots))
        gain = scale / scale[model][shape]
        return cls(knots, shapes, shape, centre - gain * centre[model][shape], gain)

    def take(self, rows: IntArray) -> Self:
        return replace(self, shape=self.shape[rows], offset=self.offset[rows], gain=self.gain[rows])

    @cached_property
    def _slopes(self) -> FloatArray:
        return np.diff(self.shapes, axis=0) / np.diff(self.knots)[:, None]

    def quantile(self, probit: Floats) -> FloatArray:
        """Each row's value at this probit. A point mass at 0 stays where it is."""
        step = self.knots[1] - self.knots[0]
        piece = np.clip((probit - self.knots[0]) / step, 0, len(self.knots) - 2).astype(np.intp)
        cell, beyond = piece * self.shapes.shape[1] + self.shape, probit - self.knots[piece]
        own = self.shapes.take(cell) + self._slopes.take(cell) * beyond
        return (self.offset + self.gain * own) * (own != 0)

    def probit(self, value: FloatArray) -> FloatArray:
        """The probit of each row's cdf at its value."""
        own = (value - self.offset) / self.gain
        piece = sum(knot[self.shape] <= own for knot in self.shapes[1:-1])
        beyond, slope = own - self.shapes[piece, self.shape], self._slopes[piece, self.shape]
        sheer = np.where(beyond < 0, -np.inf, np.inf)
        return self.knots[piece] + np.divide(beyond, slope, out=sheer, where=slope > 0)


def _quantiles(posteriors: Posteriors, rows: IntArray, chances: FloatArray) -> FloatArray:
    """These rows' own quantiles, as (chances, rows)."""
    found, place = np.empty((len(chances), len(rows))), np.full(len(posteriors), -1)
    place[rows] = np.arange(len(rows))
    for own, priors in posteriors.segments:
        size = priors.cost(posteriors.data, own[:1]) * len(chances) // 8
        own = own[place[own] >= 0]
        for block in blocks(len(own), size) if len(own) else ():
            posterior = posterior_of(posteriors.data[own[block]], priors, own[block])
            found[:, place[own[block]]] = posterior.roughened().ppf(chances[:, None])
    return found
