"""The prior along each covariate that it follows."""

import numpy as np
from matplotlib.axes import Axes

from ...estimation.dependence import Dependence
from ...results.fit import Fit
from ..view import View
from ..words.dependence import likely
from .canvas import BLUE, ORANGE, label_naturally, shortened, styled

_MOST_PANELS = 3
_MOST_LEVELS_NAMED = 12


def followed(view: View) -> list[Dependence]:
    """Those of the view's group, or of the first group that has any."""
    each = view.result.dependences if isinstance(view.result, Fit) else {}
    groups = each if view.group is None else [view.group]
    return next(filter(None, (likely(each.get(group, [])) for group in groups)), [])


def draw_follows(view: View, ax: Axes) -> None:
    """The centre, a band of two sds about it, and any share of nulls: a panel for each."""
    shown = sorted(followed(view), key=lambda own: -np.ptp(own.centre) - np.ptp(own.spread))
    shown, panels = shown[:_MOST_PANELS], [ax]
    if len(shown) > 1:
        ax.set_axis_off()
        width = 1 / len(shown)
        panels = [styled(ax.inset_axes((i * width, 0, 0.92 * width, 1))) for i in range(len(shown))]
    for own, panel in zip(shown, panels, strict=True):
        if panel is not panels[0]:
            panel.sharey(panels[0])
            panel.tick_params(labelleft=False)
        _draw(own, view, panel, last=panel is panels[-1])
    real = "Real" if shown[0].nulls is not None else "True"
    panels[0].set_ylabel(f"{real} {view.wording.nouns}: typical, and 95% range", color=BLUE)
    label_naturally(panels[0].yaxis, view.wording.scale)


def _draw(own: Dependence, view: View, ax: Axes, last: bool) -> None:
    low, centre, high = (view.data.link.inverse(own.centre + z * own.spread) for z in (-2, 0, 2))
    x = own.values if own.levels is None else np.arange(len(centre))
    if own.levels is None:
        ax.fill_between(x, low, high, color=BLUE, alpha=0.18, linewidth=0)
        ax.plot(x, centre, color=BLUE)
        if x[0] > 0 and x[-1] > 8 * x[0] and x[-1] > 2.5 * np.median(x):
            ax.set_xscale("log")
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter("")
        else:
            ax.locator_params("x", nbins=4, prune="both")
    else:
        ax.errorbar(x, centre, [centre - low, high - centre], fmt="o", color=BLUE)
        named = len(x) <= _MOST_LEVELS_NAMED
        names = [shortened(level, 12) * named for level in own.levels]
        ax.set_xticks(x, names, rotation=45 * (len(x) > 4), parse_math=False)
    ax.set_xlabel(shortened(own.name, 30), parse_math=False)
    if own.nulls is not None:
        side = ax.twinx()
        side.plot(x, own.nulls, "--" if own.levels is None else "s", color=ORANGE)
        side.set_ylim(0, 1.02)
        side.spines[["top", "left", "bottom"]].set_visible(False)
        side.yaxis.set_major_formatter("{x:.0%}")
        side.set_ylabel("Share of nulls", color=ORANGE)
        side.yaxis.set_visible(last)
