"""Whether a row's numbers are the sum, or a weighted mean, of other rows'."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...numerics.arrays import BoolArray, FloatArray
from ..consistency.p_values import critical_value


class Blocks(NamedTuple):
    """Added-up blocks of rows, on the first axis. A single row is a block of one."""

    rows: FloatArray  # that have all their numbers
    columns: FloatArray  # (blocks, columns)
    moments: FloatArray  # (blocks, 4) of estimates y with weights w: w, wy, y and y²; or none

    def mapped(self, change: Callable[[FloatArray], FloatArray]) -> "Blocks":
        return Blocks(*map(change, self))

    @property
    def has_estimates(self) -> bool:
        return bool(self.moments.shape[1])

    @property
    def estimate(self) -> FloatArray:
        """The precision-weighted mean."""
        return self.moments[:, 1] / self.moments[:, 0]

    @property
    def se(self) -> FloatArray:
        return self.moments[:, 0] ** -0.5

    @property
    def mean(self) -> FloatArray:
        return self.moments[:, 2] / self.rows

    @property
    def sd(self) -> FloatArray:
        squares = np.maximum(self.moments[:, 3] - self.rows * self.mean**2, 0)
        return np.sqrt(squares / (self.rows - 1))


def sums_up(row: Blocks, block: Blocks, loosely: BoolArray) -> BoolArray:
    """For rows that are labelled like totals. If not `loosely`, only a sum will do."""
    is_sum = np.isclose(row.columns, block.columns, rtol=2e-3, atol=0).all(axis=1)
    is_mean = np.isclose(row.columns, block.columns / block.rows[:, None], 0.01, 0).all(axis=1)
    if row.has_estimates:
        pooled = _could_be_pooled(row, block)
    else:  # a total may include rows that are not shown
        covers = (row.columns >= 0.98 * block.columns).all(axis=1)
        pooled = np.logical_and(covers, (block.columns > 0).any(axis=1))
    return (block.rows > 1) & (row.columns.shape[1] > 0) & (is_sum | (loosely & (is_mean | pooled)))


def _could_be_pooled(row: Blocks, block: Blocks) -> BoolArray:
    """Every model's mean lies about between the weighted and the plain, and so does its error."""
    plain_se = block.sd / np.sqrt(block.rows)
    widening = critical_value(0.95, np.maximum(block.rows - 1, 1)) / 1.96  # Knapp-Hartung's
    most = np.minimum(1.25 * widening, 3) * np.maximum(block.se, plain_se)
    low, high = np.minimum(block.estimate, block.mean), np.maximum(block.estimate, block.mean)
    off = np.maximum(low - row.estimate, row.estimate - high)
    return (off < 0.6 * row.se) & (row.se > 0.5 * block.se) & (row.se < most)


def is_far_out(row: Blocks, block: Blocks) -> BoolArray:
    return (block.rows > 2) & (np.abs(row.estimate - block.mean) > 4 * np.hypot(block.sd, row.se))


def is_exact_sum(row: Blocks, others: Blocks) -> bool:
    """For one row with no such label, of at least three others."""
    own, total = row.columns[0], others.columns.sum(axis=0)
    slack = np.where(own % 1 == 0, 1e-9, 1e-3) * np.abs(own)  # printed decimals are rounded
    # Small counts in one column can add up by chance.
    telling = len(own) > 1 or (len(own) == 1 and own[0] >= 100)
    shared = others.rows @ (others.columns != 0) >= 3
    return bool(telling and shared.all() and (np.abs(own - total) <= slack).all())


def is_exact_pooling(row: Blocks, others: Blocks) -> bool:
    """Whether one row is the others' fixed-effect mean, or their DerSimonian-Laird or REML one."""
    if not row.has_estimates or len(others.rows) < 4:
        return False
    y, v, estimate, se = others.estimate, others.se**2, row.estimate[0], row.se[0]
    if se > max(0.8 * np.median(others.se), 1.5 * np.std(y) / np.sqrt(len(y))):
        return False

    def pooled(tau2: float) -> tuple[float, float]:
        weights = 1 / (v + tau2)
        return weights @ y / weights.sum(), weights.sum() ** -0.5

    w = 1 / v
    excess = w @ (y - pooled(0)[0]) ** 2 - (len(y) - 1)
    reml = moment = max(excess / (w.sum() - w @ w / w.sum()), 0)
    for _ in range(20):
        (mean, error), squared = pooled(reml), (v + reml) ** -2
        reml = max(squared @ ((y - mean) ** 2 - v) / squared.sum() + error**2, 0)
    fits = map(pooled, (0, moment, reml))
    return any(max(abs(estimate - mean), abs(se - error)) < 0.03 * error for mean, error in fits)
