"""How far posterior means can move over a class of priors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ...diagnostics.ranges import PosteriorRange
from ...errors import InputError
from ...numerics.arrays import IntArray
from ..view import View, highest_and_lowest, only_rows
from .canvas import BLUE, GREY, canvas, label_rows, legend
from .results import FOREST_ROWS


def plot_bounds(
    ranges: PosteriorRange,
    row: int | None = None,
    ax: Axes | None = None,
    names: Callable[[IntArray], Sequence[str]] | None = None,
) -> Axes:
    """One row's range against epsilon; or the ranges of the highest and lowest rows."""
    if row is not None or len(ranges.posterior) == 1:
        return _against_epsilon(ranges, row or 0, ax)
    rows = highest_and_lowest(ranges.posterior.mean(), FOREST_ROWS)
    if not len(rows):
        raise InputError("cannot plot this: no row has both a value and a prior")
    found = replace(ranges, posterior=only_rows(ranges.posterior, rows)).bounds()
    ax, lines = canvas(ax, 1.2 + 0.22 * len(rows)), np.arange(len(rows))
    ax.plot(found.base[rows], lines, "o", color=BLUE, label="Under the prior")
    label = f"If {100 * ranges.epsilon:g}% of it is wrong"
    ends = found.lowest[rows], found.highest[rows]
    ax.hlines(lines, *ends, color=BLUE, alpha=0.3, linewidth=7, label=label)
    label_rows(ax, names(rows) if names else [f"Row {own + 1}" for own in rows])
    ax.set_xlabel("Posterior mean")
    legend(ax)
    return ax


def _against_epsilon(ranges: PosteriorRange, row: int, ax: Axes | None) -> Axes:
    most = min(max(0.5, 1.2 * ranges.epsilon), 1)
    epsilons, lowest, highest = ranges.curve(row, most * np.linspace(0, 1, 61) ** 2)
    ax, shares = canvas(ax), 100 * epsilons
    ax.plot(shares, np.full(len(shares), lowest[0]), color=BLUE, lw=2, label="Under the prior")
    ax.fill_between(shares, lowest, highest, color=BLUE, alpha=0.2, lw=0, label="Possible range")
    ax.axvline(100 * ranges.epsilon, color=GREY, linewidth=1, linestyle="--")
    ax.set(xlabel="Share of the prior that is wrong", ylabel="Posterior mean", xlim=(0, 100 * most))
    ax.xaxis.set_major_formatter("{x:.0f}%")
    legend(ax)
    return ax


def plot_sensitivity(sensitivity: Any, row: int | None, ax: Any) -> Any:
    """`plot_bounds`, with the rows' names."""
    return plot_bounds(sensitivity.range, row, ax, View(sensitivity.base).names)
