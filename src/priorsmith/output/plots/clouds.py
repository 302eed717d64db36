"""Every row as a dot in its verdict's colour: the funnel and the volcano."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from ...numerics.arrays import FloatArray, IntArray
from ..view import View
from .canvas import BLUE, GREY, INK, ORANGE, label_as_ratios, label_naturally, legend

_CELLS = 240  # along each axis; one row stands for all those in its cell
_VERDICTS = {0: ("Unclear", GREY), 1: ("Clearly above", BLUE), -1: ("Clearly below", ORANGE)}
_LINE: dict[str, Any] = {"color": INK, "lw": 0.8}
_SUREST = 1e-12  # a smaller chance of a wrong sign is drawn as this


def one_in_each_cell(x: FloatArray, y: FloatArray) -> IntArray:
    """Few enough of these points to draw, with every outlier among them."""
    across, up = (((v - v.min()) / (np.ptp(v) or 1) * _CELLS).astype(int) for v in (x, y))
    occupant = np.full((_CELLS + 1, _CELLS + 1), -1)
    occupant[across, up] = np.arange(len(x))
    return np.sort(occupant[occupant >= 0])


def _dots(view: View, x: FloatArray, y: FloatArray, ax: Axes) -> None:
    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y) & ~np.isnan(view.mean))
    rows = rows[one_in_each_cell(x[rows], y[rows])] if len(rows) else rows
    many, verdicts = len(rows) > 500, view.verdicts[rows]
    for side, (label, colour) in _VERDICTS.items():
        if len(own := rows[verdicts == side]):
            ax.scatter(
                x[own], y[own], 6 if many else 22, colour, lw=0, label=label, rasterized=many
            )
    legend(ax)


def draw_funnel(view: View, ax: Axes) -> None:
    """Measurements against their precision, inside the limits that noise alone would keep to."""
    data, noun = view.data, view.wording.noun
    centre = view.terms["average"][0] if view.terms else float(view.average_prior().median())
    with np.errstate(all="ignore"):
        noise = np.where(data.ordinary & view.members, data.noise_variance(centre), np.nan) ** 0.5
        if not np.isfinite(noise).any():  # errors so heavy that they have no variance
            noise = np.where(data.ordinary & view.members, data.normal_approximation().se, np.nan)
    z = ndtri((1 + view.level) / 2)
    if np.ndim(data.size):  # as for institutions: the larger ones to the right
        with np.errstate(divide="ignore"):
            size = np.log(data.size)
        _dots(view, size, view.raw, ax)
        some = np.nanargmax(noise)
        x = np.linspace(*ax.get_xlim(), 60)
        reach = z * noise[some] * np.exp((size[some] - x) / 2)
        limits = np.clip([centre - reach, centre + reach], data.link.low, data.link.high)
        ax.plot(x, limits.T, "--", **_LINE)
        ax.axhline(centre, **_LINE)
        ax.set(xlabel=data.size_noun.capitalize(), ylabel=f"Measured {noun}")
        label_as_ratios(ax.xaxis)
        return
    _dots(view, view.raw, noise, ax)
    most = 1.05 * min(np.nanmax(noise), 4 * np.nanquantile(noise, 0.9))
    ax.plot([centre - z * most, centre, centre + z * most], [most, 0, most], "--", **_LINE)
    ax.axvline(centre, **_LINE)
    ax.set(xlabel=f"Measured {noun}", ylabel="Standard error", ylim=(most, 0))
    label_naturally(ax.xaxis, view.wording.scale)


def draw_volcano(view: View, ax: Axes) -> None:
    """Measurements against how sure their calls would be."""
    doubt = np.maximum(1 - np.maximum(*view.chances), _SUREST)
    _dots(view, view.raw, -np.log10(doubt), ax)
    ax.set(xlabel=f"Measured {view.wording.noun}", ylabel="Chance of a wrong call")
    ax.locator_params("y", integer=True, nbins=6)
    ax.yaxis.set_major_formatter(lambda power, _: f"{10.0**-power:.2g}")
    label_naturally(ax.xaxis, view.wording.scale)
