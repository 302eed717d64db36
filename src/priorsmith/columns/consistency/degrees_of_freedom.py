"""The degrees of freedom that make statistics and their p-values agree."""

from typing import NamedTuple

import numpy as np

from ...numerics.arrays import Floats
from .p_values import FEWEST_DF, MOST_DF, critical_value, df_of, p_of
from .rounding import Rounded, mostly, typical

_ROWS = 80  # that are solved for


class Degrees(NamedTuple):
    df: float  # infinite for a z test; if it varies, the median
    varies: bool = False
    whole: bool = False
    spread: float = 0  # of log df over the rows


def is_test(statistic: Rounded, p: Rounded, df: Floats = np.inf, share: float = 0.9) -> bool:
    """Whether these are the statistics' two-sided p-values."""
    least = p_of(statistic.value + statistic.slack, df)
    most = p_of(np.maximum(statistic.value - statistic.slack, 0), df)
    agree = (least <= p.value + p.slack) & (p.value - p.slack <= most)
    return mostly(agree, np.isfinite(least + p.value) & (p.value > 1e-290), share)


def solve_df(statistic: Rounded, p: Rounded) -> Degrees | None:
    """None if no t test gives these p-values. The statistics are absolute values."""
    if is_test(statistic, p):
        return Degrees(np.inf)
    rows = np.flatnonzero((statistic.value > 0) & (p.value > 1e-290) & (p.value < 1))
    rows = rows[:: max(1, len(rows) // _ROWS)]
    if not len(rows):
        return None
    t, slack, value, p_slack = (own[rows] for own in (*statistic, *p))
    low = df_of(t + slack, value + p_slack)
    high = df_of(np.maximum(t - slack, 0), value - p_slack)
    middle, width = np.sqrt(low * high), np.log(high / low)
    solved = (high > 1.01 * FEWEST_DF) & (low < MOST_DF / 1.01)
    if solved.mean() < 0.9:
        return None
    sharp = solved & (width <= np.quantile(width[solved], 0.25))
    common = max(typical(middle[sharp]), 1.0)
    for digits in range(7):  # the roundest that fits
        if is_test(statistic, p, df := round(common, digits)):
            return Degrees(df, whole=not digits)
    if typical(width[solved]) > 0.5:  # rounding hides each row's own
        return Degrees(common) if is_test(statistic, p, common, share=0.6) else None
    whole = mostly(np.ceil(low * (1 - 1e-5)) <= high * (1 + 1e-5), solved & (width * middle < 0.2))
    spread = float(np.ptp(np.quantile(np.log(middle[solved]), [0.02, 0.98])))
    return Degrees(typical(middle[solved]), True, whole, spread)


def df_of_limits(reach: Rounded, p: Rounded, level: float) -> Degrees | None:
    """The df of both limits and p-values. `reach` is each estimate over its limits' half-width."""
    rows = np.flatnonzero((reach.value > 0) & (p.value > 1e-290))[:_ROWS]
    reach, p = reach.rows(rows), p.rows(rows)

    def fits(df: float) -> bool:
        return is_test(reach.scaled(critical_value(level, df)), p, df)

    if len(rows) < 3 or fits(np.inf):
        return None
    low, high = 1.0, 1000.0
    for _ in range(7):  # each pass narrows the grid to the best point's neighbours
        grid = np.geomspace(low, high, 12)
        t = reach.value * critical_value(level, grid)[:, None]
        best = int(np.median(np.abs(np.log(p_of(t, grid[:, None]) / p.value)), axis=1).argmin())
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    roundest = (round(float(grid[best]), digits) for digits in range(7))
    return next((Degrees(df, whole=df % 1 == 0) for df in roundest if fits(df)), None)


def is_one_sided(statistic: Rounded, p: Rounded) -> bool:
    """Whether the p-values are those of one tail, or nearly: twice each is a better fit."""
    rows = np.flatnonzero((statistic.value > 1) & (p.value > 1e-290) & (p.value < 0.5))[:_ROWS]
    if len(rows) < 5:
        return False
    t, value = statistic.value[rows], p.value[rows]
    if mostly(value < 0.9 * p_of(t + statistic.slack[rows]), t > 0, share=0.3):
        return True
    two, one = (np.log(df_of(t, tails * value)) for tails in (1, 2))
    return bool(np.std(one) < np.std(two) / 3)
