"""Student's t and the Laplace as mixtures of normals, by the trapezoid rule in log variance.

Each gives log weights and factors on the scale, along a new first axis.
"""

import math

import numpy as np

from ..distributions import Laplace, StudentT
from ..numerics.arrays import FloatArray, Floats, log_sum_exp
from ..numerics.special import log_gamma_kernel

_MANY = 40  # t's for each row, as a hierarchical fit has


def as_normals(
    shape: StudentT | Laplace, farthest: FloatArray, rough: bool = False
) -> tuple[FloatArray, FloatArray]:
    """Log weights and sds, for densities and tails out to `farthest` scales from the centre."""
    if isinstance(shape, StudentT):
        log_weights, factors = t_scales(shape.df, among_copies(farthest, shape), rough)
        return log_weights, shape.scale * factors
    log_variance = np.arange(-12, 3.6, 0.5).reshape(-1, *[1] * farthest.ndim)  # it is exponential
    log_weights = log_variance - np.exp(log_variance) + np.log(0.5)
    return log_weights, shape.scale * np.sqrt(2 * np.exp(log_variance))


def among_copies(reach: FloatArray, t: StudentT) -> FloatArray:
    """The greatest among copies of a t that differ only in their centre, so they share a rule."""
    own = np.array(t.df * t.scale, ndmin=reach.ndim).shape[:-1]
    return np.fmax.reduce(reach, tuple(np.flatnonzero(np.equal(own, 1))), keepdims=True)


def t_scales(df: Floats, farthest: FloatArray, rough: bool) -> tuple[FloatArray, FloatArray]:
    """To about 1e-8; or for `_MANY`, with half the nodes, to 1e-4.

    If `rough`, a fifth of the nodes give 0.5%, out to a tail of 1e-5 at least.
    """
    df = np.asarray(df)
    if df.ndim and (df == df[..., :1]).all():  # rows that share their df share the rule
        df, farthest = df[..., :1], np.fmax.reduce(farthest, axis=-1, keepdims=True)
    a, outlier = df / 2, np.log1p(np.minimum(farthest, 1e12) ** 2 / df)
    if rough:
        step, first, most = (0.75 + 0.3 * a) ** -0.5, -np.log1p(4 / a + np.sqrt(8 / a)), 60
        last = np.maximum(np.minimum(9 / a + np.sqrt(12 / a), 14), outlier + np.sqrt(12 / a))
    else:
        many = math.prod(farthest.shape[:-1]) > _MANY
        depth = 0.4 if many else 1.0
        step = (depth * (3 + 1.6 * a)) ** -0.5
        first = -np.log1p(18 * depth / a + np.sqrt(36 * depth / a))
        last = outlier + 14 * depth / (a + 0.5) + np.sqrt(24 * depth / (a + 0.5))
        # Enough for the heaviest tail. A lighter one that must reach as far has no weight by it.
        most = int(min(np.nanmax(last - first) / np.nanmax(step) + 8, 200)) if many else 200
    # At a huge df an outlier would call for thousands of steps; they stretch instead.
    count = min(int(np.nanmax((last - first) / step)) + 2, most)
    index = np.arange(count).reshape(-1, *[1] * last.ndim)
    position = first + step * index
    if count == most:
        stretch = np.maximum(last - position[-1], 0) / count**4
        position, step = position + stretch * index**4, step + 4 * stretch * index**3
    log_weights = log_gamma_kernel(a, a) + np.log(step) - a * (position + np.expm1(-position))
    return log_weights - log_sum_exp(log_weights) if rough else log_weights, np.exp(position / 2)
