"""The chance that theta plus an error lies beyond a limit, and t statistics as z scores."""

import numpy as np
from scipy.special import log_ndtr, ndtr, stdtrit

from ..distributions import Distribution, Laplace, Normal, Point, StudentT, Uniform
from ..numerics.arrays import FloatArray, Floats
from ..numerics.special import LOG_ROOT_2PI
from .scale_mixtures import as_normals

_QUANTILES = np.linspace(-6, 6, 81)  # in normal scores


def normal_tail(prior: Distribution, se: Floats, limit: Floats, side: int) -> FloatArray:
    """P(theta + se * a standard normal > limit); or below it, if `side` is -1."""
    match prior:
        case Point():
            return ndtr(side * (prior.at - limit) / se)
        case Normal():
            return ndtr(side * (prior.loc - limit) / np.sqrt(se**2 + prior.scale**2))
        case Uniform():
            low, high = side * (prior.low - limit) / se, side * (prior.high - limit) / se
            return np.clip((integrated_ndtr(high) - integrated_ndtr(low)) / (high - low), 0, 1)
        case Laplace():
            z, ratio = side * (prior.loc - limit) / se, se / prior.scale
            ratio = np.maximum(np.minimum(ratio, 1e4), 1e-30)  # past 1e4 it is a point
            up, down = (ratio * (ratio / 2 + u) + log_ndtr(-u - ratio) for u in (z, -z))
            return np.clip(ndtr(z) + (np.exp(up) - np.exp(down)) / 2, 0, 1)
        case StudentT():
            log_weights, sds = as_normals(prior, (np.abs(limit - prior.loc) + se) / prior.scale)
            normals = Normal.of(prior.loc, sds)
            return (np.exp(log_weights) * normal_tail(normals, se, limit, side)).sum(axis=0)
    weights = np.exp(-0.5 * _QUANTILES**2)
    places = (Point.of(prior.ppf(p)) for p in ndtr(_QUANTILES))
    tails = [normal_tail(place, se, limit, side) for place in places]
    return np.average(tails, axis=0, weights=weights)


def integrated_ndtr(z: FloatArray) -> FloatArray:
    return z * ndtr(z) + np.exp(-0.5 * z * z - LOG_ROOT_2PI)


def t_to_z(t: FloatArray, df: FloatArray) -> FloatArray:
    """The z score with the same p value, by Hill's series: many times faster than the t's cdf."""
    a = df - 0.5
    y, b = a * np.log1p(np.minimum(np.abs(t), 1e100) ** 2 / df), 48 * a * a
    correction = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3
    return np.copysign((correction / b + 1) * np.sqrt(y), t)


def z_to_t(z: Floats, df: FloatArray) -> FloatArray:
    size = np.abs(stdtrit(df, np.maximum(ndtr(-np.abs(z)), 1e-100)))
    return np.copysign(np.where(np.isinf(z), np.inf, size), z)
