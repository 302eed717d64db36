"""The sd's interval, where a few rows may hold most of the variance.

The rows' own scatter cannot allow for that: a table that drew few of the large effects shows both
too small a variance and too small an error for it.
"""

from functools import partial

import numpy as np

from ...estimation.parametric.random_effects import RandomEffects
from ...numerics.arrays import FloatArray, blocks, log_sum_exp, normalise, weighted_median
from ...numerics.links import LOG
from . import intervals
from .intervals import OverallTerm

# Besides the normal, shapes with a bulk and a tail: the bulk's variance as a share of the whole,
# with the shape's prior odds; and about how many rows are in the tail.
_BULKS = {0.0: 0.15, 0.3: 0.1, 0.6: 0.075}
_TAIL_ROWS = 3, 10
_TAIL_SCALE = 3.0  # over the rows' spread: how large the few effects among nulls are expected to be
_STEPS = np.linspace(-1.5, 2.4, 12)[:, None]
_SDS = np.exp(0.4 * np.sinh(_STEPS) - 0.2)  # over the moments' upper limit
_DOUBTFUL = 0.12, 0.22  # relative errors of the variance; under these, many rows share in it


def for_heavy_tails(
    sd: OverallTerm, rows: RandomEffects, variance: FloatArray, error: FloatArray
) -> OverallTerm:
    """Reaching as far as the posterior does when such shapes are weighed against the normal.

    The variance and its error are by moments.
    """
    with np.errstate(all="ignore"):
        doubt = np.nan_to_num(np.interp(error / variance, _DOUBTFUL, (0, 1))) * (rows.freedom > 1)
        if not doubt.any():
            return sd
        unit = np.sqrt(variance + 2 * error)[:, None]
        residuals, noise = rows.regress(variance).residuals / unit, rows.noise / unit**2
        parts = [
            _log_posteriors(residuals[own], noise[own], rows.weights[own])
            for own in blocks(len(doubt), len(_SDS) * noise.shape[1])
        ]
        plain, any_shape = (normalise(own)[0] for own in np.concatenate(parts, axis=-1))
    before, after = (partial(intervals.at_nodes, _SDS * unit.T, own) for own in (plain, any_shape))
    return partial(intervals.reaching, sd, LOG, before, after, doubt)


def _log_posteriors(residuals: FloatArray, noise: FloatArray, weights: FloatArray) -> FloatArray:
    """(2, sds, groups): under the normal, and under any of the shapes."""
    apart = np.abs(residuals - weighted_median(residuals, weights)[:, None])
    distance, se = weighted_median(np.stack([apart, np.sqrt(noise)]), weights)
    spread = np.maximum(1.4826 * distance, se)
    halved, whole, count = -(apart**2) / 2, _SDS[..., None] ** 2, weights.sum(axis=1, keepdims=True)

    def density(variance: FloatArray) -> FloatArray:
        precision = 1 / (variance + noise)
        return np.exp(np.maximum(halved * precision, -600)) * np.sqrt(precision)

    def log_mass(densities: FloatArray, scale: FloatArray) -> FloatArray:
        half_cauchy = np.cosh(_STEPS) * _SDS * scale / (scale**2 + _SDS**2)
        return np.log(half_cauchy) + np.vecdot(np.log(densities), weights)

    masses = [log_mass(density(whole), spread)]
    for share, odds in _BULKS.items():
        bulk = density(share * whole)
        for rows in _TAIL_ROWS:
            p = rows / (count + rows)
            tail = density((share + (1 - share) / p) * whole)
            scale = spread * np.minimum(_TAIL_SCALE * np.sqrt(share + p[:, 0]), 1)
            masses.append(np.log(odds) + log_mass(bulk + p * (tail - bulk), scale))
    return np.array([masses[0], log_sum_exp(np.array(masses))])
