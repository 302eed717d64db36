"""Newton's method for many small, bounded maximisations at once."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

from .arrays import BoolArray, FloatArray, Floats

_MOST_ELIMINATED = 5  # dimensions, beyond which LAPACK is quicker than `inverse_root`


class Taylor(NamedTuple):
    """A function near a batch of points, which are (..., dimensions)."""

    value: FloatArray
    gradient: FloatArray
    hessian: FloatArray
    metric: FloatArray  # a step s is a long one when s' metric s exceeds 1


class Optimum(NamedTuple):
    point: FloatArray
    value: FloatArray
    hessian: FloatArray


def ascend(
    local: Callable[[FloatArray], Taylor],
    start: FloatArray,
    low: Floats = -np.inf,
    high: Floats = np.inf,
    tolerance: float = 1e-10,
    steps: int = 100,
) -> Optimum:
    """Climb from each start until a step promises less than `tolerance`, then take that step.

    A problem that has finished stays put, so its answer does not depend on the others.
    """
    point = np.clip(start, low, high)
    here = local(point)
    radius = np.ones(here.value.shape)
    done = np.zeros(here.value.shape, bool)
    for turn in range(steps):
        pressed = ((point <= low) & (here.gradient <= 0)) | ((point >= high) & (here.gradient >= 0))
        free = ~pressed & np.isfinite(here.gradient)
        gradient = np.where(free, here.gradient, 0)
        step = newton_step(gradient, here.hessian, free)
        length = np.sqrt(np.einsum("...i,...ij,...j->...", step, here.metric, step))
        step *= np.minimum(1, radius / np.maximum(length, 1e-300))[..., None]
        promise = (gradient * step).sum(-1) / 2
        trial = np.clip(point + step, low, high)
        done |= promise < tolerance
        if done.all() or turn == steps - 1:
            break
        there = local(np.where(done[..., None], point, trial))
        better = (there.value >= here.value - 1e-14 * np.abs(here.value)) & ~done
        point = np.where(better[..., None], trial, point)
        here = Taylor(*(_choose(better, new, old) for new, old in zip(there, here, strict=True)))
        shorter = np.where(done, radius, np.minimum(radius, length) / 4)
        radius = np.where(better, np.minimum(2 * radius, 2), shorter)
    believed = promise < 0.5  # out of steps, a large promise goes unchecked, so is not taken
    value = here.value + np.where(believed, promise, 0)
    return Optimum(np.where(believed[..., None], trial, point), value, here.hessian)


def _choose(mask: BoolArray, new: FloatArray, old: FloatArray) -> FloatArray:
    rank = max(new.ndim, mask.ndim)
    return np.where(mask.reshape(mask.shape + (1,) * (rank - mask.ndim)), new, old)


def newton_step(gradient: FloatArray, hessian: FloatArray, free: BoolArray) -> FloatArray:
    """An uphill Newton step in the free coordinates."""
    both = free[..., :, None] & free[..., None, :]
    bend = np.where(both, -hessian, np.eye(free.shape[-1]))
    if free.shape[-1] > _MOST_ELIMINATED and np.isfinite(bend).all():
        with suppress(np.linalg.LinAlgError):
            np.linalg.cholesky(bend)  # the step is uphill if this succeeds
            return np.linalg.solve(bend, gradient[..., None])[..., 0].astype(float)
    root = inverse_root(bend)
    return np.einsum("...ji,...j->...i", root, np.einsum("...ij,...j->...i", root, gradient))


def inverse_root(matrix: FloatArray) -> FloatArray:
    """Lower-triangular R with R' R the inverse of each matrix, made positive definite.

    Elimination that takes each pivot's size: unlike Cholesky it cannot fail, and on thousands of
    tiny matrices it is several times faster.
    """
    size, batch = matrix.shape[-1], range(matrix.ndim - 2)
    work = np.where(np.isfinite(matrix), matrix, 0.0).transpose(-2, -1, *batch).copy()
    root = np.zeros(work.shape)
    floor = [1e-13 * np.abs(work[i, i]) + 1e-250 for i in range(size)]
    for i in range(size):
        root[i, i] = 1
        pivot = np.maximum(np.abs(work[i, i]), floor[i])
        # In an indefinite matrix a small pivot would blow up the rows below it.
        for j in range(i + 1, size):
            pivot = np.maximum(pivot, 0.99 * work[j, i] ** 2 / (floor[j] * 1e13 + pivot * 1e-200))
        if i + 1 < size:
            factors = work[i + 1 :, i, None] / pivot
            work[i + 1 :, i + 1 :] -= factors * work[i, i + 1 :]
            root[i + 1 :] -= factors * root[i]
        root[i] /= np.sqrt(pivot)
    return root.transpose(*(axis + 2 for axis in batch), 0, 1)


@cache
def stencil(size: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Offsets (points, size) for finite differences, and the weights on the values there that
    give the gradient (size, points) and the Hessian (size, size, points), for unit steps.
    """
    unit = np.eye(size)
    pairs = [(i, j) for i in range(size) for j in range(i)]
    offsets = np.vstack([np.zeros(size), unit, -unit, *(unit[i] + unit[j] for i, j in pairs)])
    at = np.eye(len(offsets))
    up, down = at[1 : 1 + size], at[1 + size : 1 + 2 * size]
    second = np.zeros((size, size, len(offsets)))
    second[range(size), range(size)] = up + down - 2 * at[0]
    for both, (i, j) in zip(at[1 + 2 * size :], pairs, strict=True):
        second[i, j] = second[j, i] = both - up[i] - up[j] + at[0]
    return offsets, (up - down) / 2, second


def least_squares(
    design: FloatArray, response: FloatArray, precision: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Weighted least squares for each group: coefficients, and R with R'R their covariance."""
    if design.shape[1] == 1:  # one row stands for all
        total = precision.sum(axis=-1, keepdims=True)
        response, precision = (
            np.einsum("...n,...n->...", precision, response)[..., None] / total,
            total,
        )
    weighted = design * precision[..., None]
    root = inverse_root(weighted.mT @ design)
    return (root.mT @ (root @ (weighted.mT @ response[..., None])))[..., 0], root
