"""Each covariate as a few smooth functions, which a predictor adds up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.special import ndtr, ndtri

from ...numerics.arrays import BLOCK, FloatArray, IntArray, weighted_median
from ...numerics.caching import cached_property
from ...numerics.threads import in_parallel
from .effects import sums_by

PRECISION = -1  # in place of a column's number: the row's own log se
_EVEN = np.linspace(0, 1, 49)
_QUANTILES = np.r_[0, ((_EVEN + 2 * ndtr(7 * _EVEN - 3.5)) / 3)[1:-1], 1]  # closer in the tails
_SKEWED = 0.95  # a covariate's correlation with its normal scores, below which they are tried too
_BENDS, _GENTLE_BENDS = 14, 4
_MOST_DOUBT = 100.0


@dataclass(frozen=True, eq=False)
class Curves:
    """Functions of one column, tabulated at its knots or, if it has none, at a factor's levels.

    They come in sets, and each set has one prior variance. Every function averages 0 over the rows.
    """

    column: int
    knots: FloatArray | None
    values: FloatArray  # (functions, knots or levels)
    mass: FloatArray  # the share of the rows at each knot or level
    sets: tuple[int, ...]  # how many functions each has

    @classmethod
    def smooth(cls, column: int, x: FloatArray, weights: FloatArray) -> Self | None:
        """A line; a second one in the normal scores, if `x` is skewed; and a cubic spline."""
        if (found := _knots(x, weights)) is None:
            return None
        knots, mass = found
        inner, share = knots[1:-1], mass[1:-1]
        rank, line = np.cumsum(share) - share / 2, _standardised(knots, mass)
        score = _standardised(ndtri(rank), share)
        skewed = len(inner) > 3 and share @ (line[1:-1] * score) < _SKEWED
        sets = [score[None]] * int(skewed)
        if len(inner) > 2 and (bends := min(_BENDS, int(weights.sum() / 4))):
            even = score if skewed else inner
            sets.append(_spline(rank + (even - even[0]) / np.ptp(even), share, bends))
        # Out to the fences the line goes on, and the rest stay level.
        sets = [line[None], *(np.pad(own, [(0, 0), (1, 1)], "edge") for own in sets)]
        return cls(column, knots, np.vstack(sets), mass, tuple(map(len, sets)))

    @classmethod
    def of_precision(cls, log_se: FloatArray, weights: FloatArray, bends: int) -> Self | None:
        """A line and a few gentle bends, with no kinks, so that a table can be looked up."""
        if (found := _knots(log_se, weights)) is None:
            return None
        knots, mass = found
        bends = min(bends, _GENTLE_BENDS, len(knots) - 4)
        values = _gentle(knots, knots, mass)[1 : 2 + (bends + 1) * (bends > 0)]
        values = np.array([_standardised(own, mass) for own in values])
        values[1:] /= np.sqrt(2) * np.maximum(np.arange(len(values) - 1), 1)[:, None] ** 1.5
        return cls(PRECISION, knots, values, mass, (1, len(values) - 1)[: 1 + (bends > 0)])

    @classmethod
    def line(cls, column: int, x: FloatArray, weights: FloatArray) -> Self:
        """One standardised line, without end."""
        mean = np.average(x, weights=weights)
        sd = np.sqrt(np.average((x - mean) ** 2, weights=weights))
        ends = np.array([-1.0, 1.0])
        return cls(column, mean + sd * ends, ends[None], np.full(2, 0.5), (1,))

    @classmethod
    def levels(cls, column: int, codes: FloatArray, weights: FloatArray, count: int) -> Self:
        """An effect for each level of a factor, about their average."""
        known = ~np.isnan(codes)
        mass = sums_by(codes[known].astype(np.intp), weights[known], count)
        mass = mass / max(mass.sum(), 1e-300)
        return cls(column, None, np.eye(count) - mass[:, None], mass, (count,))

    @classmethod
    def groups(cls, column: int, count: int) -> Self:
        """An effect for each group, about the average of all the groups that there could be."""
        return cls(column, None, np.eye(count), np.full(count, 1 / count), (count,))

    @classmethod
    def contrasts(cls, column: int, codes: FloatArray, weights: FloatArray, count: int) -> Self:
        """An effect for each level of a factor but the first."""
        own = cls.levels(column, codes, weights, count)
        return cls(column, None, own.values[1:], own.mass, (count - 1,))

    def typical_values(self) -> FloatArray:
        """Quantiles across the middle 95% of the rows, or the codes of the levels that have any."""
        if self.knots is None:
            return np.flatnonzero(self.mass).astype(float)
        ranks = np.cumsum(self.mass) - self.mass / 2
        return np.interp(np.linspace(0.025, 0.975, 39), ranks[1:-1], self.knots[1:-1])

    def slopes(self) -> FloatArray:
        """The nearest line's, or each level's against the first, as combinations."""
        if self.knots is None:
            return (self.values[:, 1:] - self.values[:, :1]).T
        apart = self.knots - self.mass @ self.knots
        return (self.values @ (self.mass * apart) / (self.mass @ apart**2))[None]

    def at(self, x: FloatArray, out: FloatArray) -> FloatArray:
        """Write the functions' values, and return each row's doubt.

        A row with no value gets the average, 0, and a doubt of 1: its predictor is as uncertain
        as the curve is varied. A value beyond the fences may be a code or real, so has more.
        """
        missing = np.isnan(x)
        doubt = 1.0 * missing
        if self.knots is None:
            self.values.take(np.where(missing, 0, x).astype(np.intp), 1, out, "clip")
        else:
            if len(self.knots) > 2:
                doubt[(x < self.knots[0]) | (x > self.knots[-1])] = _MOST_DOUBT
            x = np.where(doubt, self.knots[0], x)
            if self.column == PRECISION:
                np.matmul(self._series, _gentle(x, self.knots, self.mass), out=out)
            else:
                left = np.searchsorted(self.knots[1:-1], x)
                slopes = np.diff(self.values) / np.diff(self.knots)
                past = x - self.knots[left]
                for row, values, slope in zip(out, self.values, slopes, strict=True):
                    np.add(values[left], slope[left] * past, out=row)
        out[:, doubt > 0] = 0
        return doubt

    @cached_property
    def _series(self) -> FloatArray:
        """The precision's functions as sums of `_gentle` ones: as few as its knots can tell."""
        assert self.knots is not None
        gentle = _gentle(self.knots, self.knots, self.mass)
        count = min(len(gentle), len(self.knots))
        series = np.linalg.lstsq(gentle[:count].T, self.values.T)[0].T
        return np.pad(series, [(0, 0), (0, len(gentle) - count)])


class Evaluated(NamedTuple):
    """A basis at some rows."""

    values: FloatArray  # (functions, rows)
    doubt: FloatArray | None  # (covariates, rows), unless no row has any


@dataclass(frozen=True, eq=False)
class Basis:
    """The constant 1, then each covariate's functions."""

    curves: Sequence[Curves] = ()

    @cached_property
    def starts(self) -> IntArray:
        return np.cumsum([1, *(len(own.values) for own in self.curves)])

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    def __iter__(self) -> Iterator[tuple[Curves, slice]]:
        """Each covariate, and where its functions lie."""
        return zip(self.curves, map(slice, self.starts, self.starts[1:]), strict=False)

    def at(self, columns: FloatArray, log_se: FloatArray | None) -> Evaluated:
        values = np.empty((self.size, len(columns)))
        values[0] = 1

        def fill(pair: tuple[Curves, slice]) -> FloatArray:
            own, place = pair
            x = log_se if own.column == PRECISION else columns[:, own.column]
            x = np.full(len(columns), np.nan) if x is None else np.where(np.isinf(x), np.nan, x)
            return own.at(x, values[place])

        doubt = in_parallel(fill, self) if len(columns) > BLOCK else list(map(fill, self))
        return Evaluated(values, np.array(doubt) if any(map(np.any, doubt)) else None)

    def variation(self, coefficients: FloatArray) -> FloatArray:
        """The variance over the rows of each covariate's part in a predictor."""
        return np.array([own.mass @ (coefficients[at] @ own.values) ** 2 for own, at in self])


def _knots(x: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray] | None:
    """Quantiles between two fences, and the share of the rows at each; None if there is but one."""
    known = np.flatnonzero(np.isfinite(x))
    order = known[np.argsort(x[known])]
    x, weights = x[order], weights[order]
    if not len(x) or x[0] == x[-1]:
        return None
    low, high = _fences(x, weights)
    near = (low < x) & (x < high)
    x, weights = x[near], weights[near]
    knots = np.unique(_quantiles(x, weights, _QUANTILES))
    if len(knots) < 2:
        return None
    # Each row is shared between the knots beside it, so that averages over the knots are exact.
    place = np.interp(x, knots, np.arange(len(knots)))
    left = place.astype(np.intp)
    mass = sums_by(left + 1, weights * (1 + left - place), len(knots) + 2)
    mass += sums_by(left + 2, weights * (place - left), len(knots) + 2)
    return np.r_[low, knots, high], mass / mass.sum()


def _gentle(x: FloatArray, knots: FloatArray, mass: FloatArray) -> FloatArray:
    """1, a line, one that turns, and polynomials in one that levels off."""
    mean = mass @ knots
    line = (x - mean) / np.sqrt(mass @ (knots - mean) ** 2)
    constant, *levelling = chebvander(np.tanh(line / 1.5), _GENTLE_BENDS).T
    return np.array([constant, line, np.hypot(1, line), *levelling])


def _quantiles(x: FloatArray, weights: FloatArray, levels: FloatArray) -> FloatArray:
    """Of sorted values."""
    total = np.cumsum(weights)
    return x[np.minimum(np.searchsorted(total, levels * total[-1]), len(x) - 1)]


def _fences(x: FloatArray, weights: FloatArray) -> FloatArray:
    """Limits far beyond any tail of the sorted values, which only a code such as 9999 passes."""
    edge = min(max(0.05, 1.5 / weights.sum()), 0.25)
    low, middle, high = _quantiles(x, weights, np.array([edge, 0.5, 1 - edge]))
    stride = len(x) // 2000 + 1
    apart = np.abs(np.r_[x[::stride], x[-1]] - middle)
    scale = weighted_median(apart[apart > 0])
    ends = np.arcsinh((np.array([low, high]) - middle) / scale)
    return middle + scale * np.sinh(ends + max(np.ptp(ends), 2) * np.array([-2, 2]))


def _standardised(values: FloatArray, mass: FloatArray) -> FloatArray:
    values = values - mass @ values
    return values / np.sqrt(mass @ values**2)


def _spline(position: FloatArray, mass: FloatArray, bends: int) -> FloatArray:
    """A line and the smoothest bends of a cubic smoothing spline, scaled to their prior sds."""
    line, root = _standardised(position, mass), np.sqrt(mass)
    straight = np.stack([np.ones_like(line), line])
    bent = np.eye(len(line)) - straight.T @ (straight * mass)
    covariance = bent @ np.abs(line[:, None] - line) ** 3 @ bent.T
    variances, vectors = np.linalg.eigh(root[:, None] * covariance * root)
    kept = slice(-1, -1 - min(bends, len(line) - 2), -1)
    sds = np.sqrt(np.maximum(variances[kept] / variances[-1], 0))
    return np.vstack([line, (vectors[:, kept] * sds).T / root]) / np.sqrt(2)
