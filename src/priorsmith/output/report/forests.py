"""Intervals on a shared axis, placed in per cent so that the page can fit them to any width."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from ...numerics.arrays import FloatArray
from ..plots.canvas import round_logs
from ..words.numbers import Limits
from ..words.wording import Wording

NOTHING = (np.nan, np.nan, np.nan)
_CHARACTERS = 42  # that fit along the axis on a phone


class Line(NamedTuple):
    name: str
    limits: Limits
    figures: Sequence[str]  # the limits, as text
    kind: str  # "clear", "unclear", "average" or "range"
    measured: Limits = NOTHING
    measured_figures: Sequence[str] = ()
    remark: str = ""


@dataclass(frozen=True)
class Forest:
    lines: Sequence[Line]
    marks: Sequence[float]
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    gap: tuple[int, int]  # after this many lines, this many are left out

    @classmethod
    def of(
        cls,
        lines: Sequence[Line],
        marks: Sequence[float],
        wording: Wording,
        gap: tuple[int, int] = (0, 0),
    ) -> "Forest":
        leading = [line for line in lines if line.kind != "range"] or lines
        main = [value for line in leading for value in line.limits]
        others = [value for line in lines for value in (*line.limits, *line.measured)]
        low, high = _extent(np.array(main), np.array([*others, *marks]))
        places = _ticks(low, high, bool(wording.scale.ratio))
        digits = 2 if wording.scale.natural_name and not wording.scale.ratio else 10
        texts = [f"{wording.scale.natural(x):z,.{digits}g}{wording.unit}" for x in places]
        stride = 1 + len(texts) * (max(map(len, texts), default=0) + 1) // _CHARACTERS
        return cls(lines, marks, low, high, list(zip(places, texts, strict=True))[::stride], gap)

    def shows(self, value: float) -> bool:
        return self.low <= value <= self.high

    def at(self, value: float) -> str:
        return f"left:{self._percent(value):.2f}%"

    def span(self, limits: Limits) -> str:
        width = self._percent(limits[2]) - self._percent(limits[1])
        return f"{self.at(limits[1])};width:{width:.2f}%"

    def _percent(self, value: float) -> float:
        return 100 * float(np.clip((value - self.low) / (self.high - self.low), 0, 1))


def _extent(main: FloatArray, others: FloatArray) -> tuple[float, float]:
    """All the main values, and the others that are not far beyond them."""
    ends = main[np.isfinite(main)]
    low, high = (ends.min(), ends.max()) if len(ends) else (0, 1)
    near = others[np.abs(others - (low + high) / 2) <= (4 * (high - low) or np.inf)]
    low, high = near.min(initial=low), near.max(initial=high)
    margin = 0.03 * (high - low) or 0.1 * abs(low) or 1
    return low - margin, high + margin


def _ticks(low: float, high: float, logs: bool) -> FloatArray:
    if logs:
        return round_logs(low, high)
    ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
    return np.where(np.abs(ticks) < 1e-9 * (high - low), 0, ticks)[(ticks >= low) & (ticks <= high)]
