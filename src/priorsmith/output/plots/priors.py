"""One distribution: its density as a curve, and its point masses as stems."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ...distributions import Distribution, Mixture
from ...distributions.atoms import atoms_of, single
from ...numerics.arrays import FloatArray
from .canvas import BLUE, canvas

_FAINT = 1e-3  # a share of the probability that is too small to see
_MOST_STEMS = 150


def plot_distribution(
    prior: Any,
    ax: Axes | None = None,
    label: str | None = None,
    color: Any = None,
    place: Callable[[float], str] = "{:.4g}".format,
) -> Axes:
    """`place` words where a point mass lies."""
    prior, ax = single(prior), canvas(ax)
    drawn = sum(line.get_linestyle() != "None" for line in ax.lines) or len(ax.lines)
    color = color or (f"C{drawn}" if drawn else BLUE)
    ceiling = ax.get_ylim()[1] if ax.has_data() else 0
    smooth: list[tuple[FloatArray, Distribution]] = []
    if prior.integer:
        low, high = prior.ppf([_FAINT, 1 - _FAINT])
        places = np.unique(np.rint(np.linspace(low, high, _MOST_STEMS)))
        masses = prior.pmf(places)
        ax.locator_params("x", integer=True)
    else:
        places, masses, smooth = atoms_of(prior)
    share = sum(weights.sum() for weights, _ in smooth)
    if share < 1e-6:
        _stems(ax, places, masses, color, label)
        top = masses.max()
    else:
        weights = np.concatenate([weights for weights, _ in smooth]) / share
        spread = Mixture.of(weights, *(part for _, part in smooth))
        top = share * _density(ax, spread, share, color, label)
        seen = masses >= 0.01
        if seen.any():
            # A mass has no density, so its stem is scaled to the curve's share, and labelled.
            places, masses = places[seen], masses[seen]
            heights = 1.2 * top * masses / max(masses.max(), share)
            _stems(ax, places, heights, color, None)
            if label is None:
                _label_stems(ax, places, masses, heights, color, place)
            top = max(top, heights.max())
    ax.set_ylim(0, max(1.08 * top, ceiling))
    ax.set_ylabel("Probability" if share < 1e-6 else "Density")
    return ax


def _label_stems(
    ax: Axes,
    places: FloatArray,
    masses: FloatArray,
    heights: FloatArray,
    color: Any,
    place: Callable,
) -> None:
    """The heaviest few, unless their labels would run into each other."""
    labelled: list[int] = []
    low, high = ax.get_xlim()
    for i in np.argsort(-masses)[:3]:
        if all(abs(places[i] - places[other]) > 0.3 * (high - low) for other in labelled):
            labelled.append(i)
            text = f"{100 * masses[i]:.{2 if masses[i] < 0.99 else 4}g}% at {place(places[i])}"
            step, side = (9, "left") if places[i] < low + 0.75 * (high - low) else (-9, "right")
            at, card = (places[i], heights[i]), {"boxstyle": "round", "fc": "white", "lw": 0}
            ax.annotate(
                text, at, (step, 0), textcoords="offset points", ha=side, color=color, bbox=card
            )


def _stems(
    ax: Axes, places: FloatArray, heights: FloatArray, color: Any, label: str | None
) -> None:
    ax.vlines(places, 0, heights, color=color, linewidth=1.6)
    ax.plot(places, heights, "o", color=color, label=label, ms=5 if len(places) < 50 else 2)


def _density(ax: Axes, spread: Distribution, share: float, color: Any, label: str | None) -> float:
    """Draw a density that holds this share, and say how high it is worth following."""
    quantiles = spread.ppf(np.r_[2 * _FAINT, np.linspace(0.025, 0.975, 39), 1 - 2 * _FAINT])
    # Heavy tails would squeeze the body into a line.
    first, last = quantiles[[4, -5]]
    low = max(quantiles[0], first - 0.9 * (last - first))
    high = min(quantiles[-1], last + 0.9 * (last - first))
    ends = np.array(spread.support(), float)
    low, high = np.clip([low - 0.06 * (high - low), high + 0.06 * (high - low)], *ends)
    x = np.unique(np.r_[np.linspace(low, high, 401), quantiles.clip(low, high)])
    density = spread.pdf(x)
    # Nor should a needle or a pole flatten the rest.
    average = np.diff(spread.cdf(np.linspace(low, high, 41))).max() / ((high - low) / 40 or 1)
    top = min(np.nanmax(density), 2.5 * average)
    faint_pole = (density > top) & ((x < quantiles[0]) | (x > quantiles[-1]))
    x, density = x[~faint_pole], share * np.minimum(density[~faint_pole], 1e3 * top)
    ax.plot(x, density, color=color, label=label, linewidth=2)
    ax.fill_between(x, density, color=color, alpha=0.05 if label else 0.12, linewidth=0)
    return top
