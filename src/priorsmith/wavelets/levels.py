"""One level's prior, learnt from its own coefficients. The noise has variance 1 throughout.

A coefficient is N(0, v) a priori, and shares v with its neighbours. Their mean square is then a
sample variance around 1 + v, so the prior on v is a mixture fitted to `Variances`, and the whole
posterior depends on that one number.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..likelihoods import Variances
from ..numerics.arrays import FloatArray, IntArray, blocks, normalise
from ..numerics.mixture_weights import solve_weights

_OCTAVES = 18  # past 500 times the noise, a coefficient is kept as it is
# The rule is tabulated at 64 even steps in each doubling of 1 + x. Floats are spaced in the same
# way, so the leading bits of 1 + x number its cell.
_ONE, _SPARE_BITS = np.float64(1).view(np.int64), 52 - 6
_POINTS = (_ONE + (np.arange(64 * _OCTAVES + 1) << _SPARE_BITS)).view(np.float64) - 1
_BINS = _POINTS[::4]  # the prior is fitted to the counts between these
_TOTALS = np.exp2(np.arange(_OCTAVES + 2))  # the values of 1 + v, starting with a spike at v = 0
_IMAGINED_ZEROS = 2.0  # coefficients that lean a short level toward the spike
_FLOOR = 0.01  # coefficients granted to every v, so that no size is ruled out


def power(coefficients: NDArray[np.inexact]) -> FloatArray:
    if not np.iscomplexobj(coefficients):
        return np.square(coefficients)
    sizes = np.abs(coefficients)
    return np.square(sizes, out=sizes)


def shrink_level(
    level: FloatArray, neighbours: tuple[float, ...], inside: slice, repeats: int
) -> FloatArray:
    """Replace contiguous coefficients by their posterior means, and return their variances.

    The prior is fitted to the times `inside`. Fresh memory would cost as much as the sums.
    """
    squares, shared = power(level), sum(neighbours)
    local = _smoothed(squares, np.divide(neighbours, shared)) if shared > 1 else squares
    df = shared * (2 if np.iscomplexobj(level) else 1)
    seen, counts = local[:, inside], np.zeros(len(_POINTS))
    for times in blocks(seen.shape[1], 2 * len(seen)):
        counts += np.bincount(_cells(seen[:, times]).ravel(), minlength=len(counts))
    counts = np.add.reduceat(counts, np.arange(0, len(counts) - 1, 4)) / (repeats * shared)
    joint = _prior(counts, df)[:, None] * _likelihoods(df)[1]
    # Given v, the posterior is N((1 - share) d, 1 - share), where share = 1 / (1 + v) is noise.
    share, share_squared = _TOTALS ** -np.array([[1.0], [2.0]]) @ (joint / joint.sum(axis=0))
    share[-1] = share_squared[-1] = 0
    table = np.array([1 - share, share_squared - share**2])
    slopes = np.zeros(table.shape)
    slopes[:, :-1] = np.diff(table) / np.diff(_POINTS)
    lines = list(zip(table - slopes * _POINTS, slopes, strict=True))
    means, variances, local = (array.reshape(-1) for array in (level, squares, local))
    for block in blocks(level.size, 4):
        cells = _cells(x := local[block])
        gain, doubt = (start.take(cells) + slope.take(cells) * x for start, slope in lines)
        means[block] *= gain
        variances[block] = gain + doubt * variances[block]
    return squares


def _smoothed(squares: FloatArray, weights: FloatArray) -> FloatArray:
    """A moving average along each row, which wraps round."""
    local = np.convolve(squares.ravel(), weights, "same").reshape(squares.shape)
    lags = np.arange(len(weights)) - len(weights) // 2
    ends = lags[:-1]
    local[:, ends] = squares.take(ends[:, None] + lags, axis=1, mode="wrap") @ weights
    return local


def _cells(x: FloatArray) -> IntArray:
    """The index of the last point at or below each x."""
    cells = (x + 1).view(np.int64)
    cells -= _ONE
    cells >>= _SPARE_BITS
    return np.minimum(cells, len(_POINTS) - 1, out=cells)


def _prior(counts: FloatArray, df: float) -> FloatArray:
    """The weight of each value of v, by ML-II on the bins' counts."""
    certain_zero = np.where(_TOTALS == 1, 0, -np.inf)
    rows = np.column_stack([_likelihoods(df)[0][:, counts > 0], certain_zero])
    frequencies = np.append(counts[counts > 0], _IMAGINED_ZEROS)
    fit = solve_weights(rows, frequencies, tolerance=0.01)
    return fit.by_column(len(_TOTALS)) + _FLOOR / frequencies.sum()


@cache
def _likelihoods(df: float) -> tuple[FloatArray, FloatArray]:
    """Of each value of v: its log at the middle of each bin, and itself at the table's points."""
    middles = (_BINS[1:] + _BINS[:-1]) / 2
    binned, tabled = (
        Variances(squares, df).log_density(_TOTALS[:, None])
        for squares in (middles, np.maximum(_POINTS, 1e-12))
    )
    return binned, normalise(tabled)[0]
