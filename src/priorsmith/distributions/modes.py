"""The mode of each member of a family, as a smooth function of its parameters."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from ..numerics.arrays import FloatArray
from .base import Distribution
from .line import LocationScale, Point
from .positive import Gamma, HalfNormal, InverseGamma, LogNormal
from .truncated import Truncated
from .unit import Beta

_LEVELS = ndtr(np.linspace(-6, 6, 49))


def mode_by_formula(members: Distribution) -> FloatArray | None:
    """None if the family has none, and NaN for a member that is flat or U-shaped."""
    match members:
        case LocationScale():
            mode = members.loc
        case Point():
            mode = members.at
        case Gamma():
            mode = np.maximum(members.shape - 1, 0) / members.rate
        case InverseGamma():
            mode = members.scale / (members.shape + 1)
        case LogNormal():
            mode = np.exp(members.loc - members.scale**2)
        case HalfNormal():
            mode = 0 * members.scale
        case Beta():
            a, b = np.maximum(members.a - 1, 0), np.maximum(members.b - 1, 0)
            edge = np.where((members.a < 1) == (members.b < 1), np.nan, members.a >= 1)
            mode = np.where(a + b > 0, a / np.maximum(a + b, 1e-300), edge)
        case _:
            return None
    return np.broadcast_to(mode, members.batch_shape or 1)


def modes(members: Any) -> FloatArray:
    """For a flat batch with one peak. A density that is highest at a limit gives about that."""
    if isinstance(members, Truncated):
        return np.clip(modes(members.whole), members.low, members.high)
    if (known := mode_by_formula(members)) is not None:
        return known
    grid = members.ppf(_LEVELS[:, None])
    best = np.fmax(members.logpdf(grid), -np.inf).argmax(axis=0).clip(1, len(grid) - 2)
    low, x, high = np.take_along_axis(grid, best + np.array([[-1], [0], [1]]), axis=0)
    step = 1e-3 * np.minimum(x - low, high - x)
    # A set number of Newton steps, which a search over members can differentiate. The point at
    # which `maximise` stops would jump.
    for _ in range(8):
        left, middle, right = members.logpdf(x + step * np.array([[-1], [0], [1]]))
        bend = np.maximum(2 * middle - left - right, 1e-300)
        x = np.clip(x + step * np.nan_to_num((right - left) / (2 * bend)), low + step, high - step)
    return x
