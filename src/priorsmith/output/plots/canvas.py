"""The look that all plots share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import Locator, LogLocator, MaxNLocator

from ...likelihoods.effect_scale import EffectScale
from ...numerics.arrays import FloatArray

BLUE, ORANGE, GREY, PALE, INK = "#1f66a8", "#d1620f", "#8792a0", "#d5dae1", "#3b4552"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
GROUP_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
LOGS = EffectScale("log", "ratio")  # for values that are drawn as their logs


def canvas(ax: Axes | None, height: float = 3.8) -> Axes:
    """The axes that were given, as they are; or new ones that pyplot shows."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # which a report does without

    return styled(pyplot.subplots(figsize=(6.4, height), layout="constrained")[1])


def styled(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    return ax


def legend(ax: Axes, handles: Sequence[Any] | None = None, columns: int = 3) -> None:
    """Above the plot, where it hides nothing. Users' labels are never read as mathematics."""
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    box = ax.legend(
        handles,
        [" "] * len(handles),  # matplotlib drops labels that start with _
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=columns,
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        handlelength=1.2,
        handletextpad=0.5,
        columnspacing=1.2,
    )
    for text, handle in zip(box.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), parse_math=False)


def round_logs(low: float, high: float) -> FloatArray:
    """The logs of a few round numbers, between two logs."""
    low, high = np.exp(np.clip([low, high], -600, 600))
    if high < 6 * low:
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    else:
        steps = (1, 2, 5) if high < 200 * low else (1, 3) if high < 3000 * low else (1,)
        ticks = LogLocator(subs=steps, numticks=7).tick_values(low, high)
    return np.log([tick for tick in ticks if low <= tick <= high])


class _RoundRatios(Locator):
    def __call__(self) -> list[float]:
        return round_logs(*sorted(self.axis.get_view_interval())).tolist() if self.axis else []


def label_as_ratios(axis: Any) -> None:
    """Mark an axis of logs at round values of what they are logs of."""
    axis.set_major_locator(_RoundRatios())
    axis.set_major_formatter(lambda value, _: f"{np.exp(value):.6g}")


def label_naturally(axis: Any, scale: EffectScale) -> None:
    """Mark an axis of effects as people read them: ratios or correlations, or in per cent."""
    if scale.ratio:
        label_as_ratios(axis)
    elif scale.natural_name:
        axis.set_major_formatter(lambda value, _: f"{scale.natural(value):z.2f}")
    elif scale.kind == "percent":
        axis.set_major_formatter("{x:z.6g}%")


def thin_ticks(ax: Axes) -> None:
    """Leave out labels along the bottom until those that remain have room."""
    low, high = sorted(ax.get_xlim())
    ticks = [tick for tick in ax.get_xticks() if low <= tick <= high]
    if len(ticks) < 3:
        return
    longest = max(map(len, ax.xaxis.get_major_formatter().format_ticks(ticks)))
    places = ax.transData.transform([(tick, 1) for tick in ticks])[:, 0] * 72 / ax.figure.dpi
    room = 0.62 * (longest + 1) * float(ax.get_xticklabels()[0].get_fontsize())
    if (stride := int(np.ceil(room / np.abs(np.diff(places)).min()))) > 1:
        ax.set_xticks(ticks[ticks.index(0) % stride if 0 in ticks else 0 :: stride])


def label_rows(ax: Axes, names: Sequence[str]) -> None:
    """One line for each name, from the top."""
    ax.set_yticks(range(len(names)), [shortened(name, 36) for name in names], parse_math=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def shortened(text: str, most: int) -> str:
    """On one line, and without its middle if it is too long: names differ at their ends."""
    text = text if len(text) <= 8 * most else text[: 4 * most] + text[-4 * most :]
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"
