"""The rows' z scores, which show what no prior can explain. Tallies of them add, batch to batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...numerics.arrays import FloatArray, weighted_median

STEP = 0.005  # of a tally
_FARTHEST = 40.0
_WINDOW = 2.0  # the central scores lie within this many widths of their middle
_WINDOW_VARIANCE = 0.77374  # of a standard normal, within that window


def may_share_errors(count: FloatArray) -> FloatArray:
    """From 0 at 100 rows to 1 at 300. With fewer, plain sampling error is the larger."""
    return np.clip((count - 100) / 200, 0, 1)


@dataclass(frozen=True, eq=False)
class ZScores:
    """Weighted scores, as (groups, points) arrays."""

    values: FloatArray
    weights: FloatArray

    @classmethod
    def tally(cls, values: FloatArray, weights: FloatArray | None) -> Self:
        """One group's scores, rounded so that equal ones merge."""
        steps = values.ravel().clip(-_FARTHEST, _FARTHEST)
        steps += _FARTHEST + STEP / 2
        steps *= 1 / STEP
        counts = np.bincount(steps.astype(np.intp), None if weights is None else weights.ravel())
        used = np.flatnonzero(counts)
        return cls(used[None] * STEP - _FARTHEST, counts[None, used].astype(float))

    @classmethod
    def merged(cls, tallies: Sequence["ZScores"]) -> Self:
        values = np.hstack([own.values for own in tallies])
        return cls.tally(values, np.hstack([own.weights for own in tallies]))

    @property
    def count(self) -> FloatArray:
        return self.weights.sum(axis=-1)

    def share(self, low: FloatArray | float, high: FloatArray | float) -> FloatArray:
        """Of each group's scores, between these limits."""
        return (self.weights * ((low < self.values) & (self.values < high))).sum(-1) / self.count

    def root_mean_square(self) -> FloatArray:
        return np.sqrt((self.weights * self.values**2).sum(axis=-1) / self.count)

    def central_width(self) -> FloatArray:
        """The sd of the normal that fits the central scores: 1 if they are null, with honest se."""
        middle = weighted_median(self.values, self.weights)[:, None]
        width = 1.4826 * weighted_median(np.abs(self.values - middle), self.weights)[:, None]
        for _ in range(12):
            apart = self.values - middle
            inside = self.weights * (np.abs(apart) <= _WINDOW * width)
            inside /= inside.sum(axis=-1, keepdims=True)
            shift = (inside * apart).sum(axis=-1, keepdims=True)
            variance = (inside * (apart - shift) ** 2).sum(axis=-1, keepdims=True)
            middle, width = middle + shift, np.sqrt(variance / _WINDOW_VARIANCE) + 1e-9
        return width[:, 0]
