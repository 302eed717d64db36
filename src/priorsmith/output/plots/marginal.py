"""The measurements as a histogram, and what their priors expect of them."""

from dataclasses import replace
from operator import itemgetter

import numpy as np
from matplotlib.axes import Axes

from ...distributions import Mixture
from ...numerics.arrays import FloatArray, IntArray
from ..view import View, evenly, only_rows
from .canvas import BLUE, LOGS, PALE, label_naturally, legend

_ROWS, _DRAWS = 1000, 12
# Multiples of these fill the unit square more evenly than random draws do, and need no seed.
_STRIDES = np.array([[0.7548776662466927], [0.5698402909980532]])


def draw_marginal(view: View, ax: Axes) -> None:
    data = view.data
    counts = view.counts * data.ordinary
    rows = evenly(counts, _ROWS)
    logged, whole = data.multiplicative, data.discrete
    with np.errstate(divide="ignore"):
        values = np.where(np.isnan(view.raw), np.nan, np.log(data.raw) if logged else data.raw)
    known = (counts > 0) & np.isfinite(values)
    sizes = np.broadcast_to(data.size, len(data))
    lattice = 1 / sizes[rows[0]] if whole and np.ptp(sizes[rows]) == 0 else 0
    edges = _edges(values[known], counts[known], lattice)
    step = edges[1] - edges[0]
    # Bins hold their upper ends, as a cdf does.
    heights = np.bincount(np.searchsorted(edges, values[known]), counts[known], len(edges) + 1)
    ax.bar(edges[:-1], heights[1:-1], step, align="edge", color=PALE, ec="white", lw=0.6)
    ax.containers[-1].set_label("Measured")
    if data.has_predictive:
        # The count expected in a bin that slides along, or for whole counts steps from bar to bar.
        fine, margin = (1, 0) if whole else (8, 12)
        x = edges[0] + step / fine * np.arange(-margin, fine * (len(edges) - 1) + margin + 1)
        below = _marginal_cdf(view, rows, np.exp(x) if logged else x)
        expected = counts.sum() * (below[fine:] - below[:-fine])
        style = "o-" if whole else "-"
        ax.plot(x[fine:] - step / 2, expected, style, color=BLUE, lw=2, ms=4, label="Expected")
    outside = heights[0] + heights[-1]
    beyond = f" ({outside:,.0f} beyond the axis)" if outside else ""
    ax.set(xlabel=f"Measured {view.wording.noun}{beyond}", ylabel="Rows", ylim=(0, None))
    ax.locator_params("y", integer=True)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    label_naturally(ax.xaxis, LOGS if logged else view.wording.scale)
    legend(ax, ax.get_legend_handles_labels()[0][::-1])


def _edges(values: FloatArray, counts: FloatArray, lattice: float) -> FloatArray:
    """Equal bins over all but the wild values. Values on a lattice lie between the edges."""
    if not len(values):
        return np.array([0.0, 1.0])
    low, first, last, high = np.quantile(
        values, [2e-4, 0.15, 0.85, 1 - 2e-4], method="inverted_cdf", weights=counts
    )
    if last > first:
        low, high = max(low, 5 * first - 4 * last), min(high, 5 * last - 4 * first)
    bins = int(np.clip(2.2 * counts.sum() ** 0.4, 5, 48))
    step = (high - low) / (bins - 1) or abs(low) / 10 or 1.0
    if lattice:
        step = max(round(step / lattice), 1) * lattice if high > low else lattice
        low = np.floor(low / lattice + 1e-9) * lattice
    start = low - (lattice or step) / 2
    return start + step * np.arange(int((high - start) / step) + 2)


def _marginal_cdf(view: View, rows: IntArray, x: FloatArray) -> FloatArray:
    """The share of these rows expected at or below each x, from draws of their parameters."""
    scorer = view.result.scorer
    if scorer.fitted and scorer.seen(whole := view.result.row_source.whole.rows).selected:
        # Few draws would pass a strict threshold, so some of the rows are asked exactly.
        some = whole[np.tile(rows[:: len(rows) // 100 + 1], len(x))]
        at = replace(some, data=some.data.observing(np.repeat(x, len(some) // len(x))))
        return np.nanmean(scorer.tails(at)["at_most"].reshape(len(x), -1), axis=1)
    theta = np.empty((len(rows), _DRAWS))
    uniforms = ((0.5 + _STRIDES * np.arange(1, theta.size + 1)) % 1).reshape(2, *theta.shape)
    for own, priors in only_rows(view.result.posterior, rows).segments:
        mine = np.isin(rows, own)
        theta[mine] = _draw(priors.prior(own), np.searchsorted(own, rows[mine]), *uniforms[:, mine])
    data = view.data[np.repeat(rows, _DRAWS)]
    sampling = data.sampling(theta.ravel())
    return np.array([np.nanmean(sampling.cdf(at * data.size)) for at in x])


def _draw(prior: Mixture, places: IntArray, pick: FloatArray, quantile: FloatArray) -> FloatArray:
    """Pick a component and then a quantile of it: far cheaper than the whole mixture's quantile."""
    width = prior.batch_shape[0]
    places = np.broadcast_to(places[:, None] * (width > 1), pick.shape)
    running = np.broadcast_to(np.cumsum(prior.weights, axis=0), (len(prior.weights), width))
    chosen = (running[:-1, places[:, :1]] < pick).sum(axis=0)
    draws, start = np.empty(pick.shape), 0
    for weights, part in prior.split():
        mine = (chosen >= start) & (chosen < start + len(weights))
        if mine.any():
            index = chosen[mine] - start, places[mine]
            own = part.map(itemgetter(index), (len(weights), width))
            draws[mine] = own.ppf(quantile[mine])
        start += len(weights)
    return draws
