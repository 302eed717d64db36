"""Numbers as a program printed them: each stands for any value that rounds to it."""

from typing import NamedTuple

import numpy as np

from ...numerics.arrays import BoolArray, FloatArray, Floats, IntArray

_DIGITS = np.arange(7)  # no program's arithmetic is trusted past this many
_MOST = 0.9  # of the rows: a few may be misprinted, or be totals


class Rounded(NamedTuple):
    """Values, each within its `slack` of the true one. Arithmetic carries the slack along."""

    value: FloatArray
    slack: FloatArray

    @classmethod
    def of(cls, values: FloatArray) -> "Rounded":
        """The slack is half of the last digit that each value shows."""
        known = np.isfinite(values) & (np.abs(values) > 1e-290)
        size = np.where(known, np.abs(values), 1)
        units = 10.0 ** (np.floor(np.log10(size))[:, None] - _DIGITS)
        scaled = size[:, None] / units
        exact = np.abs(scaled - np.round(scaled)) < 1e-12 * scaled
        last = np.where(exact.any(axis=1), exact.argmax(axis=1), _DIGITS[-1])
        slack = units[np.arange(len(size)), last] / 2
        slack = np.where(exact.any(axis=1), np.minimum(slack, 0.5), 4 * slack)
        # A column's other cells show that 0.5 is 0.500, and how small a 0 is.
        usual = np.quantile(slack[known], 0.75) if known.any() else 0.5
        relative = np.quantile((slack / size)[known], 0.75) if known.any() else 0.5
        slack = np.where(known, np.minimum(slack, np.maximum(usual, 10 * relative * size)), usual)
        return cls(np.where(np.isfinite(values), values, np.nan), slack)

    @classmethod
    def exactly(cls, values: FloatArray) -> "Rounded":
        return cls(values, np.zeros(len(values)))

    def rows(self, index: IntArray) -> "Rounded":
        return Rounded(self.value[index], self.slack[index])

    def size(self) -> "Rounded":
        return Rounded(np.abs(self.value), self.slack)

    def log(self) -> "Rounded":
        return Rounded(np.log(self.value), self.slack / self.value)

    def root(self) -> "Rounded":
        root = np.sqrt(self.value)
        return Rounded(root, np.sqrt(self.value + self.slack) - root)

    def scaled(self, factor: Floats) -> "Rounded":
        return Rounded(self.value * factor, self.slack * np.abs(factor))

    def plus(self, other: "Rounded") -> "Rounded":
        return Rounded(self.value + other.value, self.slack + other.slack)

    def minus(self, other: "Rounded") -> "Rounded":
        return self.plus(other.scaled(-1))

    def over(self, other: "Rounded") -> "Rounded":
        ratio = self.value / other.value
        least = np.maximum(np.abs(other.value) - other.slack, 0)
        return Rounded(ratio, (self.slack + np.abs(ratio) * other.slack) / least)

    def gap(self, other: "Rounded") -> FloatArray:
        """How far apart the two are, beyond what rounding explains; NaN if either is missing."""
        return np.maximum(np.abs(self.value - other.value) - self.slack - other.slack, 0)

    def equals(self, other: "Rounded") -> bool:
        return mostly(self.gap(other) == 0, ~np.isnan(self.gap(other)))


def mostly(holds: BoolArray, among: BoolArray, share: float = _MOST) -> bool:
    """Whether something holds on nearly all of the rows that can show it, and there are some."""
    return bool(among.any() and holds[among].mean() >= share)


def typical(values: FloatArray) -> float:
    """The median of the values that are known, or NaN."""
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else np.nan
