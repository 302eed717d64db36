"""Plots of rows that have met their priors. Many rows are drawn from bins."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from ...errors import InputError
from ...likelihoods import Likelihood
from ...numerics.arrays import FloatArray
from ...results.result import Result
from ..row_names import LabelColumns
from ..view import View
from .canvas import (
    BLUE,
    GREY,
    GROUP_COLOURS,
    INK,
    LOGS,
    ORANGE,
    PALE,
    canvas,
    label_naturally,
    label_rows,
    legend,
    shortened,
    thin_ticks,
)
from .clouds import draw_funnel, draw_volcano, one_in_each_cell
from .dependence import draw_follows, followed
from .marginal import draw_marginal
from .priors import plot_distribution

FOREST_ROWS = 20
FEW_ROWS = 60  # up to here, each row's move can be followed by eye


def plot_result(
    result: Result, kind: str = "shrinkage", ax: Axes | None = None, label: LabelColumns = None
) -> Axes:
    if kind not in KINDS:
        raise InputError(f"unknown plot {kind!r}; there are {', '.join(KINDS)}")
    view = View(result, label=label)
    if reason := why_not(view, kind):
        raise InputError(f"cannot plot this: {reason}")
    ax = canvas(ax, 1.2 + 0.22 * min(result.rows + 1, FOREST_ROWS) if kind == "forest" else 3.8)
    KINDS[kind](view, ax)
    thin_ticks(ax)
    return ax


def why_not(view: View, kind: str) -> str | None:
    if not view.counts.any():
        return "no row has both a value and a prior"
    if kind != "prior" and not (view.counts * view.data.ordinary).any():
        return "no row has a measurement with noise"
    if kind == "calibration" and not view.result.calibration.count:
        return "a custom likelihood has no tail probabilities"
    if kind == "follows" and not followed(view):
        return "the prior was not found to follow a covariate or the rows' precision"
    if kind == "volcano" and not view.data.signed:
        return f"a volcano plot is for effects with a sign, and these are {view.wording.nouns}"
    return None


def draw_prior(view: View, ax: Axes) -> None:
    """The largest groups' priors. With covariates, each is the average over its rows."""
    if view.group is not None or view.result.design.labels is None:
        plot_distribution(view.average_prior(), ax, color=BLUE, place=view.wording.mark)
    else:
        handles, groups = [], view.largest_groups(len(GROUP_COLOURS))
        for group, colour in zip(groups, GROUP_COLOURS, strict=False):
            start, name = len(ax.lines), shortened(view.group_name(group), 18)
            plot_distribution(view.of_group(group).average_prior(), ax, name, colour)
            ax.lines[start].set_label(name)
            handles.append(ax.lines[start])
        legend(ax, handles, 2 if len(handles) == 4 else 3)
    ax.set_xlabel(f"True {view.wording.noun}")
    label_naturally(ax.xaxis, view.wording.scale)


def draw_shrinkage(view: View, ax: Axes) -> None:
    logged = view.data.multiplicative
    with np.errstate(divide="ignore"):
        raw, mean = np.log([view.raw, view.mean]) if logged else (view.raw, view.mean)
    rows = np.flatnonzero(np.isfinite(raw) & np.isfinite(mean))
    if len(rows) <= FEW_ROWS:
        _draw_moves(raw[rows], mean[rows], ax)
        ax.set_xlabel(view.wording.noun.capitalize())
    else:
        _draw_cloud(raw[rows], mean[rows], view.data[rows], ax)
        ax.set(xlabel=f"Measured {view.wording.noun}", ylabel="Best estimate")
    for axis in (ax.xaxis, ax.yaxis)[: 1 + (len(rows) > FEW_ROWS)]:
        label_naturally(axis, LOGS if logged else view.wording.scale)


def _draw_moves(raw: FloatArray, mean: FloatArray, ax: Axes) -> None:
    ax.plot([raw, mean], [1, 0], color=GREY, alpha=0.55, linewidth=1)
    ax.plot(raw, np.ones(len(raw)), "o", color=ORANGE, mfc="white", mew=1.5)
    ax.plot(mean, np.zeros(len(raw)), "o", color=BLUE, mec="white", mew=0.6, ms=7.5)
    ax.set_yticks([1, 0], ["Measured", "Best\nestimate"])
    ax.set_ylim(-0.13, 1.1)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    for label, colour in zip(ax.get_yticklabels(), (ORANGE, BLUE), strict=True):
        label.set_color(colour)


def _draw_cloud(raw: FloatArray, mean: FloatArray, data: Likelihood, ax: Axes) -> None:
    shown = one_in_each_cell(raw, mean)
    many, data = len(shown) > 500, data[shown]
    points = ax.scatter(raw[shown], mean[shown], 5 if many else 14, BLUE, lw=0, rasterized=many)
    ax.axline((mean[0], mean[0]), slope=1, color=GREY, linewidth=1, linestyle="--")
    with np.errstate(divide="ignore"):
        noise = -data.size if np.ndim(data.size) else data.normal_approximation().se
    if np.ptp(noise) > 0:
        colours = LinearSegmentedColormap.from_list("noise", [BLUE, "#9aa9b8", ORANGE])
        points.set(array=np.searchsorted(np.sort(noise), noise), cmap=colours, facecolor=None)
        points.autoscale()
        place = ax.inset_axes((0.2, 1.05, 0.3, 0.03))
        key: Any = ax.figure.colorbar(points, cax=place, orientation="horizontal", ticks=[])
        key.outline.set_visible(False)
        for x, word, side in ((-0.05, "Precise", "right"), (1.05, "Noisy", "left")):
            place.text(x, 0.4, word, ha=side, va="center", transform=place.transAxes)


def draw_forest(view: View, ax: Axes) -> None:
    rows, columns = view.leading(FOREST_ROWS), view.columns
    lines = np.arange(len(rows))
    ends = columns["posterior_lower"][rows], columns["posterior_upper"][rows]
    ax.hlines(lines - 0.22, *view.own_intervals(rows), color=ORANGE, lw=1)
    ax.plot(view.raw[rows], lines - 0.22, "o", color=ORANGE, mfc="white", ms=4, label="Measured")
    ax.plot(view.mean[rows], lines, "o", color=BLUE, label="Best estimate")
    ax.hlines(lines, *ends, color=BLUE, alpha=0.45, lw=3, label=f"{view.level:.0%} interval")
    names = view.names(rows)
    if view.terms:
        middle, low, high = view.terms["average"]
        ax.fill([low, middle, high, middle], len(rows) + np.array([0, -0.3, 0, 0.3]), color=INK)
        names.append("Average")
    low, high = ax.get_xlim()
    for mark in view.shared_marks:
        if low < mark < high:
            ax.axvline(mark, color=PALE, zorder=0)
    label_rows(ax, names)
    ax.set_xlabel(view.wording.noun.capitalize())
    label_naturally(ax.xaxis, view.wording.scale)
    legend(ax)


def draw_calibration(view: View, ax: Axes) -> None:
    found = view.result.calibration
    expected = 100 * found.expected
    low, high = (np.clip(expected + side * 100 * found.tolerance, 0, 100) for side in (-1, 1))
    ax.fill_between(expected, low, high, color=PALE, alpha=0.6, lw=0, label="Within chance")
    ax.plot([0, 100], [0, 100], color=GREY, linewidth=1, linestyle="--")
    ax.plot(expected, 100 * found.observed, color=BLUE, linewidth=2, label="These rows")
    ax.set(xlabel="Rows expected below a value", ylabel="Rows found below it")
    ax.set(xlim=(0, 100), ylim=(0, 101))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks([0, 25, 50, 75, 100])
        axis.set_major_formatter("{x:.0f}%")
    legend(ax, ax.get_legend_handles_labels()[0][::-1])


KINDS = {
    "shrinkage": draw_shrinkage,
    "prior": draw_prior,
    "follows": draw_follows,
    "marginal": draw_marginal,
    "forest": draw_forest,
    "funnel": draw_funnel,
    "volcano": draw_volcano,
    "calibration": draw_calibration,
}
