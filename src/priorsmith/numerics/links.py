"""The map from an interval onto the line: identity, log or logit."""

from dataclasses import dataclass

import numpy as np

from .arrays import FloatArray, Floats
from .caching import cached_property


@dataclass(frozen=True, eq=False)
class Link:
    """Stretches (low, high) over the line. The ends may be arrays, alike in which are finite.

    A value's image on the line is its position.
    """

    low: Floats = -np.inf
    high: Floats = np.inf

    @cached_property
    def bounded(self) -> tuple[bool, bool]:
        return bool(np.isfinite(self.low).all()), bool(np.isfinite(self.high).all())

    @property
    def name(self) -> str:
        return ("identity", "log", "logit")[sum(self.bounded)]

    @property
    def linear(self) -> bool:
        """Whether positions are the values, and so have their units. Other links' have none."""
        return not any(self.bounded)

    @property
    def half_line(self) -> bool:
        """Whether just one end is finite, so that a step along the line is a factor."""
        return sum(self.bounded) == 1

    @property
    def finite(self) -> bool:
        """Whether both ends are finite. Values then keep few digits near the upper one."""
        return all(self.bounded)

    @property
    def span(self) -> float:
        """How far from 0 a search need go: beyond it, values overflow or lose their digits."""
        return (1e15, 200.0, 30.0)[sum(self.bounded)]

    def matches(self, other: "Link") -> bool:
        """Whether the two stretch the same interval."""
        return bool(np.all(self.low == other.low) and np.all(self.high == other.high))

    def forward(self, value: Floats) -> FloatArray:
        below, above = self.bounded
        if not (below or above):
            return np.asarray(value)[()]
        with np.errstate(divide="ignore"):
            left = np.log(np.maximum(value - self.low, 0)) if below else np.zeros(())
            return left - np.log(np.maximum(self.high - value, 0)) if above else left

    def inverse(self, position: Floats) -> FloatArray:
        below, above = self.bounded
        if below and above:
            return self.low + (self.high - self.low) / (1 + np.exp(np.clip(-position, -50, 709)))
        if below:
            return self.low + np.exp(np.minimum(position, 709))
        return self.high - np.exp(np.minimum(-position, 709)) if above else np.asarray(position)[()]

    def log_slope(self, position: Floats) -> FloatArray:
        """Log derivative of `inverse`: the Jacobian that a density gains."""
        below, above = self.bounded
        if below and above:
            far = np.abs(position)
            return np.log(self.high - self.low) - far - 2 * np.log1p(np.exp(-np.minimum(far, 50)))
        return np.multiply(position, below - above) if below or above else np.zeros_like(position)

    def reach(self) -> tuple[FloatArray, FloatArray]:
        """The positions beyond which `inverse` rounds to an end."""
        low, high = (
            np.nextafter(end, other) + np.sign(other) * 1e-290 if finite else np.sign(end) * 1e150
            for end, other, finite in zip(
                (self.low, self.high), (np.inf, -np.inf), self.bounded, strict=True
            )
        )
        return self.forward(low), self.forward(high)


IDENTITY, LOG, LOGIT = Link(), Link(0.0), Link(0.0, 1.0)
