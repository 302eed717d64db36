"""Any number of rows as a few hundred weighted points. Bins add, batch to batch."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..numerics.arrays import FloatArray, blocks, weighted_median
from ..numerics.threads import in_parallel
from .base import NormalApproximation

STRIPE = 0.25  # a cell's height, in log se
BIN = 0.5  # a cell's width, in se
_GROWTH = 128  # far out, cells are 1/128 of their distance wide, which bounds their number
_NULL_BINS = 100_000  # beyond the bin of any finite value
_CROWDED = 64  # cells in a stripe, past which `thinned` merges them


class Anchor(NamedTuple):
    """The estimate and se that cells are counted from. Batches must share it."""

    estimate: float
    se: float

    @classmethod
    def of(cls, approximation: NormalApproximation, weights: FloatArray | None) -> Self:
        return cls(*(float(weighted_median(column, weights)) for column in approximation[:2]))


@dataclass(frozen=True, eq=False)
class BinnedData:
    """Cells of estimate and log se, each with the weight, mean and covariance of its rows."""

    anchor: Anchor
    keys: FloatArray  # (3, cells): stratum, stripe and bin, in sorted order
    weight: FloatArray
    mean: FloatArray  # (2, cells): estimate and log se, from the anchor
    scatter: FloatArray  # (3, cells): the estimate's variance, the covariance, log se's variance

    @classmethod
    def of(
        cls, approximation: NormalApproximation, weights: FloatArray | None, anchor: Anchor
    ) -> "BinnedData":
        def block(rows: slice) -> BinnedData:
            estimate, se, stratum = approximation
            own = np.asarray(stratum)[rows] if np.ndim(stratum) else stratum
            part = NormalApproximation(estimate[rows], se[rows], own)
            return cls._of_block(part, None if weights is None else weights[rows], anchor)

        # Large blocks, since starting threads and merging cells cost as much as 100,000 rows.
        return cls.merged(in_parallel(block, blocks(len(approximation.estimate), 0.5)))

    @classmethod
    def _of_block(
        cls, approximation: NormalApproximation, weights: FloatArray | None, anchor: Anchor
    ) -> "BinnedData":
        x, y = approximation.estimate - anchor.estimate, np.log(approximation.se * (1 / anchor.se))
        stripe = np.rint(y * (1 / STRIPE)).astype(np.intp)
        first = stripe.min()
        stripe -= first
        stripe_se = anchor.se * np.exp(STRIPE * (first + np.arange(stripe.max() + 1)))
        position = np.arcsinh(x * (1 / (BIN * _GROWTH * stripe_se))[stripe]) * _GROWTH
        if abs(anchor.estimate) > _GROWTH * BIN * stripe_se[0]:
            # Exact nulls need fine cells at 0, even where those of the anchor have grown wide.
            z = approximation.estimate / stripe_se[stripe]
            null = (np.abs(z) < 8) & (np.abs(position) > _GROWTH)
            position = np.where(null, _NULL_BINS + z / BIN, position)
        bins = np.rint(position).astype(np.intp)
        least = bins.min()
        bins -= least
        strata, stratum = np.unique(approximation.stratum, return_inverse=True)
        shape = len(strata), len(stripe_se), bins.max() + 1
        cell = (stratum * shape[1] + stripe) * shape[2] + bins
        used = None
        if np.prod(shape) > 4 * len(x):  # a sparse table: number the cells that are in use
            used, cell = np.unique(cell, return_inverse=True)
        weight = np.bincount(cell, weights).astype(float)
        filled = np.flatnonzero(weight)
        stratum, stripe, bins = np.unravel_index(filled if used is None else used[filled], shape)
        keys = np.stack([np.take(strata, stratum), stripe + first, bins + least])
        wx, wy = (x, y) if weights is None else (weights * x, weights * y)
        sums = [np.bincount(cell, terms)[filled] for terms in (wx, wy, wx * x, wx * y, wy * y)]
        moments = np.array(sums) / weight[filled]
        squares = moments[[0, 0, 1]] * moments[[0, 1, 1]]
        scatter = moments[2:] - squares
        scatter[np.abs(scatter) < 1e-11 * np.abs(squares)] = 0  # rounding, where rows are equal
        return cls(anchor, keys, weight[filled], moments[:2], scatter)

    @classmethod
    def merged(cls, batches: list["BinnedData"]) -> "BinnedData":
        if len(batches) == 1:
            return batches[0]
        names = ("keys", "weight", "mean", "scatter")
        whole = [np.concatenate([getattr(own, name) for own in batches], axis=-1) for name in names]
        return cls(batches[0].anchor, *whole)._regrouped(whole[0])

    def _regrouped(self, keys: FloatArray) -> "BinnedData":
        """Merge the cells that share a key."""
        order = np.lexsort(keys[::-1])
        keys, weight = keys[:, order], self.weight[order]
        fresh = np.r_[True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)]
        starts, cell = np.flatnonzero(fresh), np.cumsum(fresh) - 1
        total = np.add.reduceat(weight, starts)
        base = self.mean[:, order[starts]]
        apart = self.mean[:, order] - base[:, cell]
        drift = np.add.reduceat(weight * apart, starts, axis=1) / total
        apart -= drift[:, cell]
        scatter = self.scatter[:, order] + apart[[0, 0, 1]] * apart[[0, 1, 1]]
        scatter = np.add.reduceat(weight * scatter, starts, axis=1) / total
        return BinnedData(self.anchor, keys[:, starts], total, base + drift, scatter)

    def thinned(self, stripes: int = 1, coarseness: int = 1) -> "BinnedData":
        """Fewer cells, for smooth priors: needed when se is tiny against the estimates' spread.

        A crowded stripe is cut by rank, and by distance from the anchor and from 0, so that its
        bulk, its tails and a spike are all resolved. Rougher summaries merge so many `stripes`,
        and cut them with a `coarseness` above 1.
        """
        keys = self.keys.copy()
        keys[1] = (keys[1] + stripes // 2) // stripes
        order = np.lexsort((self.mean[0], keys[1], keys[0]))
        fresh = np.r_[True, (np.diff(keys[:2, order]) != 0).any(axis=0)]
        stripe = np.cumsum(fresh) - 1
        crowded = (np.bincount(stripe) > _CROWDED)[stripe] | (stripes > 1)
        if not crowded.any():
            return self
        weight, x = self.weight[order], self.mean[0, order]
        before = np.cumsum(weight) - weight
        rank = (before - before[fresh][stripe] + weight / 2) / np.bincount(stripe, weight)[stripe]
        scale = 5 * BIN * self.anchor.se * np.exp(STRIPE * stripes * keys[1, order])
        marks = [32 * rank / coarseness, 5 * np.arcsinh(x / scale)]
        far = abs(self.anchor.estimate) > scale
        marks.append(far * 5 * np.arcsinh((x + self.anchor.estimate) / scale))
        changed = np.diff(np.rint(np.array(marks) / coarseness)).any(axis=0)
        keys[2, order] = np.cumsum(np.r_[True, changed] | ~crowded)
        return self._regrouped(keys)

    def points(self, halved: bool = False) -> tuple[NormalApproximation, FloatArray, FloatArray]:
        """One, two or four points for each cell, with the same weight, mean and covariance.

        If `halved`, there are two on a diagonal. Neighbouring cells take opposite ones, so their
        errors nearly cancel: on 100,000 rows, what is left moves a fit by a tenth of its own error.
        Gives their approximation, their weights, and the sd of the estimates that each stands for.
        """
        xx, xy, yy = self.scatter
        across = np.sqrt(np.maximum(xx, 0))
        along = np.divide(xy, across, out=np.zeros_like(xy), where=across > 0)
        rest = yy - along**2
        up = np.sqrt(np.where(rest > 1e-9 * yy + 1e-20, rest, 0))
        four = (across > 0) & (up > 0) & (not halved)
        used = np.array([self.weight > 0, across + up > 0, four, four])
        up[::2] *= -1
        first, second = np.array([[[1], [-1], [1], [-1]], [[1], [-1], [-1], [1]]])
        x = self.anchor.estimate + (self.mean[0] + first * across)
        se = self.anchor.se * np.exp(self.mean[1] + first * along + second * up)
        stratum, weight = (
            np.broadcast_to(a, x.shape) for a in (self.keys[0], self.weight / used.sum(0))
        )
        return (
            NormalApproximation(x[used], se[used], stratum[used]),
            weight[used],
            (across + 0 * x)[used],
        )
