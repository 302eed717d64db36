"""Closed forms for a location error that meets a prior of another shape.

Most give the log marginal and the posterior. The error is centred on the observation.
"""

from functools import reduce
from operator import iadd

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from ..distributions import Distribution, Laplace, Mixture, Normal, Point, StudentT, Uniform
from ..distributions.pieces import TruncatedExponential, TruncatedNormal
from ..numerics.arrays import FloatArray, Floats, blocks, log, normalise
from ..numerics.special import LOG_ROOT_2PI, integrated_ndtr
from .scale_mixtures import as_normals

_FLOOR = -300.0  # on a log, which keeps products clear of subnormal numbers
_QUANTILES = np.linspace(-6, 6, 81)  # in normal scores


def combine(log_joint: FloatArray, pieces: Distribution) -> tuple[FloatArray, Mixture]:
    """Pieces along the first axis, with their log masses, as a total and a mixture."""
    weights, log_marginal = normalise(log_joint)
    if isinstance(pieces, Mixture):
        return log_marginal, pieces.flattened(weights)
    rank = weights.ndim - len(pieces.batch_shape)
    return log_marginal, Mixture.of(weights, pieces.map(lambda value: value[(None,) * rank]))


def log_normal_mixture(
    log_weights: FloatArray, errors: Normal, priors: Normal
) -> FloatArray | None:
    """The log marginal, where either's scales are a mixture along the first axis, widest last.

    The sum is not in logs, which is twice as quick. It is None if a row is too far out for that.
    """
    half_square = -0.5 * (errors.loc - priors.loc) ** 2
    weights = np.exp(np.maximum(log_weights, _FLOOR))
    rank = max(len(errors.batch_shape), len(priors.batch_shape))
    mixed, other = sorted((errors.scale**2, priors.scale**2), key=lambda own: own.ndim < rank)
    least = 1 / (mixed[-1] + other)

    def density(some: slice) -> FloatArray:
        """Against the widest normal's exponent, so that no term can overflow."""
        precisions = 1 / (mixed[some] + other)
        terms = (precisions - least) * half_square
        np.exp(np.maximum(terms, _FLOOR, out=terms), out=terms)
        heights = np.sqrt(precisions, out=precisions)
        heights *= weights[some]
        return np.einsum("j...,j...->...", terms, heights)

    total = reduce(iadd, map(density, blocks(len(mixed), np.broadcast(least, half_square).size)))
    if (total * np.sqrt(mixed[0] + other) < np.exp(_FLOOR + 30)).any():
        return None
    return np.log(total, out=total) + (least * half_square - LOG_ROOT_2PI)


def normal_uniform(normal: Normal, uniform: Uniform) -> tuple[FloatArray, Distribution]:
    posterior = TruncatedNormal.between(normal.loc, normal.scale, uniform.low, uniform.high)
    constant = np.log(uniform.high - uniform.low) + LOG_ROOT_2PI
    return log(posterior.area) - 0.5 * np.maximum(posterior.start, 0) ** 2 - constant, posterior


def normal_laplace(normal: Normal, laplace: Laplace) -> tuple[FloatArray, Distribution]:
    z, ratio = (normal.loc - laplace.loc) / normal.scale, normal.scale / laplace.scale
    side = _sides(np.broadcast(z, ratio).ndim)
    start = ratio - side * z
    halves = TruncatedNormal.of(laplace.loc, side * normal.scale, start, np.inf)
    # The exponent at each half's highest point, in the form that does not cancel.
    peak = np.where(start > 0, -0.5 * z * z, ratio * (start - 0.5 * ratio))
    return combine(log(halves.area) + peak - (np.log(2 * laplace.scale) + LOG_ROOT_2PI), halves)


def log_normal_laplace(normal: Normal, laplace: Laplace) -> FloatArray:
    """The log marginal alone, in half the time."""
    sd = np.maximum(normal.scale, 1e-12 * laplace.scale) * np.sqrt(2)
    z, ratio = np.abs(normal.loc - laplace.loc) / sd, sd / (2 * laplace.scale)
    far, near, past = erfcx(ratio + z), erfcx(np.abs(ratio - z)), z > ratio
    areas = np.where(past, 2 + (far - near) * np.exp(-(np.clip(z - ratio, 0, 9) ** 2)), far + near)
    return np.log(areas / (4 * laplace.scale)) + np.where(past, ratio * (ratio - 2 * z), -z * z)


def laplace_uniform(error: Laplace, uniform: Uniform) -> tuple[FloatArray, Distribution]:
    """An exponential piece to either side of the value that is nearest the observation."""
    nearest, b = np.clip(error.loc, uniform.low, uniform.high), error.scale
    steps = np.stack([uniform.low - nearest, uniform.high - nearest])
    pieces = TruncatedExponential.of(nearest[None], steps, np.abs(steps) / b)
    height = -np.abs(error.loc - nearest) / b - np.log(2 * b * (uniform.high - uniform.low))
    return combine(height + log(pieces.area * np.abs(steps)), pieces)


def laplace_laplace(error: Laplace, prior: Laplace) -> tuple[FloatArray, Distribution]:
    """Three exponential pieces: behind the prior's centre, between the two, and past the data."""
    gap, b, tau = np.broadcast_arrays(error.loc - prior.loc, error.scale, prior.scale)
    distance, onward = np.abs(gap), np.where(gap < 0, -1.0, 1.0)
    at_prior, at_data = -distance / b, -distance / tau
    tail, from_data = 40 * b * tau / (b + tau), at_data > at_prior  # a tail ends at exp(-40)
    ends = np.broadcast_arrays(prior.loc, np.where(from_data, error.loc, prior.loc), error.loc)
    pieces = TruncatedExponential.of(
        np.stack(ends),
        np.stack([-onward * tail, np.where(from_data, -gap, gap), onward * tail]),
        np.stack(np.broadcast_arrays(40.0, np.abs(at_data - at_prior), 40.0)),
    )
    heights = np.stack([at_prior, np.maximum(at_prior, at_data), at_data])
    return combine(heights + log(pieces.area * np.abs(pieces.step) / (4 * b * tau)), pieces)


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


def _sides(rank: int) -> FloatArray:
    return np.array([-1.0, 1.0]).reshape(2, *[1] * rank)
