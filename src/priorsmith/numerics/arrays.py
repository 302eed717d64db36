"""Array types, and the few reductions that everything else leans on."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.intp]
BoolArray: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = FloatArray | float  # a scalar broadcasts
T = TypeVar("T")

BLOCK = 1 << 16  # elements in a temporary that stays in the processor's cache
TINY = 1e-300
_LEAST_LOG, _LEAST = -700.0, 1e-304  # the second is just over exp of the first
EVERY = slice(None)  # in place of an index of the problems that are still going


def present(value: T | None) -> T:
    """An optional value, where the case at hand always has it."""
    assert value is not None
    return value


def sliced(values: Floats, index: Any) -> Any:
    """Part of an array; a scalar stands for every part."""
    return np.asarray(values)[index] if np.ndim(values) else values


def log_sum_exp(values: FloatArray) -> FloatArray:
    """Log of the sum of exponentials over the first axis."""
    if len(values) == 1:
        return values[0]
    top = _finite_max(values)
    return log(_exp_in_place(values - top).sum(axis=0)) + top


def normalise(log_weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Weights that sum to 1 over the first axis, and the log of what they summed to."""
    top = _finite_max(log_weights)
    weights = _exp_in_place(log_weights - top)
    total = weights.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights *= 1 / total
        return weights, np.log(total) + top


def _exp_in_place(logs: FloatArray) -> FloatArray:
    """exp, with 0 for what is nearly 0: an underflow takes ten times as long as any other value."""
    np.exp(logs.clip(_LEAST_LOG, np.inf, out=logs), out=logs)  # thrice as quick as `maximum`
    logs -= _LEAST
    return logs.clip(0, np.inf, out=logs)


def _finite_max(values: FloatArray) -> FloatArray:
    return np.maximum(values.max(axis=0), -1e300)


def log(values: Floats) -> FloatArray:
    """Natural log, for which 0 is no surprise."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def known_order(values: FloatArray) -> IntArray:
    """The places of the values that are not NaN, from the least."""
    gaps = np.isnan(values)
    if not gaps.any():
        return np.argsort(values)
    known = np.flatnonzero(~gaps)  # a NaN would put NumPy on its slow sort
    return known[np.argsort(values[known])]


def weighted_median(values: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """Median over the last axis, equal to that of the rows repeated by their weights."""
    if weights is None or (weights == weights.flat[0]).all():
        half = values.shape[-1] // 2
        parted = np.partition(values, half, axis=-1)
        upper = parted[..., half]
        return upper if values.shape[-1] % 2 else (parted[..., :half].max(axis=-1) + upper) / 2
    order = np.argsort(values, axis=-1)
    values = np.take_along_axis(values, order, -1)
    mass = np.cumsum(np.take_along_axis(np.broadcast_to(weights, order.shape), order, -1), -1)
    half = mass[..., -1:] / 2
    sides = [(mass < half * edge).sum(-1, keepdims=True) for edge in (1 - 1e-12, 1 + 1e-12)]
    return np.take_along_axis(values, np.concatenate(sides, -1), -1).mean(axis=-1)


def blocks(count: int, cost: float) -> list[slice]:
    """Even slices of `count` items, of `cost` elements each, that fit the cache."""
    pieces = max(1, min(count, int(-(-count * cost // BLOCK))))
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
