"""Improving the components of a mixture of normals, by Fisher scoring.

Expectation-maximisation for noisy rows creeps towards covariances of low rank. Scoring jumps: it
finds the covariance that the rows show, takes the noise off its eigenvalues, and is exact in one
step when all rows share their noise.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainc

from ...numerics.arrays import FloatArray, log, normalise
from ...numerics.gaussian import whiten
from ...numerics.threads import in_parallel
from .standardised import Standardised

RIDGE = 1e-10  # the least eigenvalue of a correlation matrix, so that its inverse keeps some digits


class Components(NamedTuple):
    means: FloatArray  # (components, outcomes)
    covariances: FloatArray
    counts: FloatArray  # the rows behind each, less for those whose noise is uneven
    spreads: FloatArray  # the covariance of a typical row of each: the harmonic mean
    parameters: FloatArray  # about how many each has that the rows determine

    def take(self, index: ArrayLike) -> "Components":
        return Components(*(array[np.asarray(index)] for array in self))


class Scores(NamedTuple):
    """One pass over the rows. Sums are weighted by each row's share in each component."""

    log_densities: FloatArray  # (components, rows)
    scores: FloatArray  # (components, outcomes, rows)
    counts: FloatArray
    first: FloatArray  # the sum of scores
    second: FloatArray  # of their outer products
    precision: FloatArray  # of inv(T), which is what `second` should be
    unevenness: FloatArray  # of the squared diagonal of inv(T)


def score(
    sample: Standardised,
    means: FloatArray,
    covariances: FloatArray,
    weights: FloatArray,
    rest: FloatArray | None = None,
) -> Scores:
    """`rest` is the log of what other, fixed components add to each row's marginal."""
    count, size = means.shape
    log_weights = log(weights)[:, None]

    def block(index: slice) -> tuple[FloatArray, ...]:
        density, scores, root = whiten(
            sample.rows.take(index), means[..., None], covariances[..., None]
        )
        joint = density + log_weights
        joint = joint if rest is None else np.vstack([joint, rest[index]])
        # The floor keeps products clear of subnormal numbers, which are far slower.
        shares = np.maximum(normalise(joint)[0][:count], 1e-100) * sample.weights[index]
        counts, weighted = shares.sum(axis=1), scores * shares[:, None]
        shares = counts[:, None] if root.shape[-1] == 1 else shares
        root *= np.sqrt(shares)[:, None, None]
        diagonal = np.einsum("kijn,kijn->kin", root, root)
        flat = root.reshape(count, size, -1)
        uneven = np.einsum("kin,kin->ki", diagonal, diagonal / shares[:, None])
        sums = counts, weighted.sum(axis=2), weighted @ scores.mT, flat @ flat.mT, uneven
        return density, scores, *sums

    densities, scores, *sums = zip(*in_parallel(block, sample.rows.blocks(count)), strict=True)
    totals = (sum(rest, first) for first, *rest in sums)
    return Scores(np.hstack(densities), np.concatenate(scores, axis=2), *totals)


def improve(
    sample: Standardised,
    old: Components,
    found: Scores,
    centre: FloatArray | None = None,
    fixed: bool = False,
    regular: bool = True,
) -> Components:
    """One step. Means are drawn towards `centre`, or `fixed` there.

    If `regular`, eigenvalues are estimated by posterior means rather than by maximum likelihood.
    """
    size, counts = sample.outcomes, found.counts[:, None, None]
    # A sliver of a typical row that agrees with each component, for outcomes that it never sees.
    sliver = 1e-6 * counts * _inverse(old.covariances + sample.noise)
    precision = (found.precision + sliver) / counts
    spreads = _inverse(precision)
    diagonal = np.einsum("kii->ki", precision)
    uneven = np.maximum(found.unevenness / counts[:, 0] / diagonal**2, 1)
    effective = found.counts / np.sqrt(uneven.mean(axis=1))

    step = np.einsum("kij,kj->ki", spreads, found.first) / counts[:, 0]
    shown = spreads @ ((found.second + sliver) / counts) @ spreads - _outer(step)
    root, inverse = _roots(spreads - old.covariances, spreads, RIDGE)
    noise, means, freedom = root @ root.mT, old.means + step, np.ones(len(step))
    if centre is not None:
        apart = means - centre
        freedom = _trust(apart, found.counts, precision, shown, noise) * (not fixed)
        means = centre + freedom[:, None] * apart
        shown += _outer((1 - freedom[:, None]) * apart)
    if regular:
        shown /= np.maximum(1 - freedom / found.counts, 0.5)[:, None, None]

    degrees = np.maximum(effective - freedom, 1)
    values, vectors = np.linalg.eigh(inverse @ shown @ inverse.mT)
    excess = _signal(values, degrees[:, None]) if regular else np.maximum(values - 1, 0)
    factor = root @ vectors * np.sqrt(excess)[:, None]
    rank = ((1 + np.sqrt(size / degrees)) ** 2 < values.T).sum(axis=0)
    covariances, own = factor @ factor.mT, np.ones(len(step))
    if regular and len(step) > 1:
        covariances, own = _share_shape(shown, covariances, noise, degrees)
    covariances = _bounded(sample, means, covariances, found.counts)
    # Uneven noise curves the likelihood more than `precision` says, so a full step overshoots.
    length = np.minimum(1.5 / uneven.max(axis=1), 1)[:, None, None]
    covariances = thickened((1 - length) * old.covariances + length * covariances)
    parameters = size * freedom + own * (rank * (size - (rank - 1) / 2) + (size - rank) / 2) + 2
    return Components(means, covariances, effective, covariances + noise, parameters)


def _bounded(
    sample: Standardised, means: FloatArray, covariances: FloatArray, counts: FloatArray
) -> FloatArray:
    """No wider than the rows could be.

    A gap acts as noise that grows with the prior, so with few rows each could feed the other.
    """
    centre, spread = sample.moments
    moment = spread.diagonal() * (sample.count / counts[:, None]) + (means - centre) ** 2
    limit = (moment + 2) * (1.25 + (counts[:, None] / (4 * sample.outcomes)) ** 2)
    return covariances * _outer(
        np.sqrt(limit / np.maximum(np.einsum("kii->ki", covariances), limit))
    )


def _trust(
    apart: FloatArray,
    counts: FloatArray,
    precision: FloatArray,
    shown: FloatArray,
    noise: FloatArray,
) -> FloatArray:
    """The share of each mean's distance from the centre to keep, after James and Stein.

    It is judged by the rows' spread about their own mean, since the component's covariance may
    have grown to cover that very distance.
    """
    line = np.einsum("kij,kj->ki", precision, apart)
    spread = np.max([np.einsum("ki,kij,kj->k", line, own, line) for own in (shown, noise)], axis=0)
    chi_square = counts * (line * apart).sum(axis=1) ** 2 / (spread + 1e-100)
    chance = apart.shape[1] + 2 * np.sqrt(2 * apart.shape[1])
    return 1 - (chance / np.maximum(chi_square, chance)) ** 2


def _share_shape(
    shown: FloatArray, covariances: FloatArray, noise: FloatArray, counts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Draw each component towards a multiple of their common shape, as far as its rows allow.

    Heavy tails need several components that differ only in size, and the rarest has few rows.
    Also gives the share of each one's shape that is still its own.
    """
    size, sizes = shown.shape[-1], np.einsum("kii->k", covariances)
    information = counts * (sizes / (sizes + np.einsum("kii->k", noise))) ** 2
    shape = np.einsum("k,kij->ij", information / information.sum() / sizes, covariances)
    common = sizes[:, None, None] * shape
    target = noise + common
    # Each gap over what chance gives, in all directions and in the worst one. It is measured
    # against the component as well as the target, or a target too wide would pass.
    both = np.concatenate([covariances + noise, target])
    inverse = _roots(both, both)[1].reshape(2, *target.shape)
    squares = np.linalg.eigvalsh(inverse @ (target - shown) @ inverse.mT) ** 2
    ratio = size / counts
    overall = squares.sum(axis=2) / (ratio * (size + 1))
    worst = squares.max(axis=2) / (2 * np.sqrt(ratio) + ratio) ** 2
    pull = 1 / np.maximum(np.maximum(overall, worst).max(axis=0), 1) ** 2
    own = 1 - pull * (1 - information / information.sum())
    pull = pull[:, None, None]
    return (1 - pull) * covariances + pull * common, own


def _signal(values: FloatArray, degrees: FloatArray) -> FloatArray:
    """The prior's variance in each direction, from sample eigenvalues in units of the noise.

    Sample eigenvalues spread wider than true ones, which Ledoit and Wolf's (2022) linear inverse
    shrinkage undoes. Each shrinkage factor is then a posterior mean, within (0, 1).
    """
    size = values.shape[1]
    # With few rows the smallest are 0 or near it: borrow rows from the middle of the spectrum.
    borrowed = size**2 / (size + degrees) * np.minimum(size / degrees, 1)
    seen = np.minimum(degrees, size).astype(int)
    middle = np.take_along_axis(values, size - 1 - seen // 2, axis=1) * np.minimum(
        degrees / size, 1
    )
    values = (degrees * np.maximum(values, 0) + borrowed * middle) / (degrees + borrowed)
    inverse, ratio = 1 / np.maximum(values, 1e-3), (size - 1) / (degrees + borrowed + 1)
    others, gaps = inverse[:, None, :], inverse[:, None, :] - inverse[:, :, None]
    width = (np.minimum(ratio, 1) ** 0.7 / size**0.35)[..., None] + 1e-9
    pull = (others * gaps / (gaps**2 + (width * others) ** 2)).sum(axis=2) / max(size - 1, 1)
    values = 1 / (inverse * np.maximum(1 - ratio + 2 * ratio * pull, 0.1))
    # The factor is gamma distributed, given the rows, and cut off at 1.
    shape = degrees / 2
    values = np.maximum(values, np.maximum(1 - 8 / np.sqrt(shape), 1e-3))
    return values * gammainc(shape, shape * values) / gammainc(shape + 1, shape * values) - 1


def thickened(covariances: FloatArray) -> FloatArray:
    return covariances * (1 + RIDGE * np.eye(covariances.shape[-1]))


def _outer(vectors: FloatArray) -> FloatArray:
    return vectors[..., None] * vectors[..., None, :]


def _roots(
    matrices: FloatArray, scales: FloatArray, floor: float = 1e-14
) -> tuple[FloatArray, FloatArray]:
    """Square roots and their inverses, of matrices known to within the rounding of `scales`."""
    sd = np.sqrt(np.einsum("kii->ki", scales))[..., None]
    values, vectors = np.linalg.eigh(matrices / sd / sd.mT)
    lengths = np.sqrt(np.maximum(values, floor))[:, None]
    return sd * vectors * lengths, (vectors / lengths / sd).mT


def _inverse(matrices: FloatArray) -> FloatArray:
    inverse = _roots(matrices, matrices)[1]
    return inverse.mT @ inverse
