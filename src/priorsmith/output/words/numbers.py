"""Numbers to the digits that they deserve."""

from collections.abc import Sequence

import numpy as np

Limits = Sequence[float]  # an estimate, and the ends of its interval


def decimals_for(error: float, digits: int = 2) -> int:
    """The decimal places that show this many figures of this error."""
    return digits - 1 - int(np.floor(np.log10(error)))


def number(value: float, decimals: int | None = None, positive: bool = False) -> str:
    """To these decimals, or else to three figures. A `positive` value is never shown as 0."""
    if not np.isfinite(value):
        return "" if np.isnan(value) else "infinity" if value > 0 else "-infinity"
    size = int(np.floor(np.log10(abs(value)))) if value else 0
    if decimals is None:
        return f"{value:,.0f}" if 3 <= size < 12 else f"{value:z.3g}"
    if decimals > 8 or size >= 12 or (positive and value and size + decimals < 1):
        return f"{value:z.{np.clip(size + decimals + 1, 2, 15)}g}"
    return f"{value:z,.{max(decimals, 0)}f}"


def figures(limits: Limits, positive: bool = False, digits: int = 2) -> list[str]:
    """An estimate and its interval, rounded alike by the nearer end."""
    with np.errstate(invalid="ignore"):
        gaps = np.abs(np.subtract(limits[1:], limits[0]))
    gaps = gaps[(gaps > 1e-12 * abs(limits[0])) & (gaps < np.inf)]
    decimals = decimals_for(max(gaps.min(), gaps.max() / 100), digits) if len(gaps) else None
    return [number(value, decimals, positive) for value in limits]


def percent(share: float) -> str:
    """Never rounded to none or to all."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 < share < 1 else f"{share:.0%}"


def interval(texts: Sequence[str]) -> str:
    """As in "0.5 (0.3 to 0.8)"."""
    return "{} ({} to {})".format(*texts)
