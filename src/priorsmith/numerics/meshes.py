"""Panels that resolve several functions at once, and the integrals of their products."""

from collections.abc import Callable

import numpy as np

from .arrays import FloatArray, Floats
from .quadrature import ORDER, PANEL_WEIGHTS, TO_LAST_TERMS, panel_rule

_FINEST, _WIDEST = 1.2, 3e5  # a mesh's least and greatest steps, in widths
_MOST_LEVELS = 30
_DEPTH = 150.0  # nats
# On one panel: its integral, and the last two terms of its series.
_RULES = np.vstack([np.ones(ORDER), TO_LAST_TERMS.T / PANEL_WEIGHTS])
_ROUGHEST = 2e-3  # for those terms; a smooth product then has about nine digits


def graded_edges(
    centres: FloatArray, widths: FloatArray, breaks: FloatArray, reach: tuple[Floats, Floats]
) -> FloatArray:
    """Panels that are fine about each function's centre, and widen with the distance from them.

    Arrays are (meshes, functions), and NaN asks for nothing. A function's edges are multiples of
    powers of two, so that like functions ask for the same ones.
    """
    steps = np.exp2(np.ceil(np.log2(_FINEST * widths)))
    steps[~((steps > 0) & np.isfinite(steps + centres))] = np.nan
    first, last = (own.reduce(centres + 0 * steps, axis=1) for own in (np.fmin, np.fmax))
    coarsest = (last - first + _WIDEST * np.fmax.reduce(steps, axis=1))[:, None]
    # Three steps to either side; then two at each level, whose step is four times the last's.
    levels = np.fmax.reduce(np.log2(coarsest / steps), axis=None, initial=2) / 2
    levels = int(np.ceil(min(levels, _MOST_LEVELS)))
    growth = np.r_[np.ones(7), 4.0 ** np.arange(1, levels + 1).repeat(4)]
    moves = np.r_[-3:4, np.tile([-2, -1, 1, 2], levels)]
    steps = np.minimum(steps[..., None] * growth, np.exp2(np.floor(np.log2(coarsest[..., None]))))
    edges = (np.rint(centres[..., None] / steps) + moves) * steps
    return distinct(np.clip(np.hstack([edges.reshape(len(edges), -1), breaks]), *reach))


def distinct(edges: FloatArray) -> FloatArray:
    """Each line sorted, with no NaN and no repeats but for its last edge, which pads it."""
    edges = np.sort(edges)
    edges[:, 1:][edges[:, 1:] == edges[:, :-1]] = np.nan
    edges.sort()
    longest = np.count_nonzero(~np.isnan(edges).all(axis=0))
    return np.fmax.accumulate(edges[:, : max(longest, 2)], axis=1)


def trimmed(edges: FloatArray, logs: FloatArray, depth: float) -> FloatArray:
    """Without the outer panels in which a function's log is this far below its highest."""
    live, count = logs >= logs.max(axis=1, keepdims=True) - depth, edges.shape[1]
    first = np.maximum(live.argmax(axis=1) - 1, 0)
    last = np.minimum(count - live[:, ::-1].argmax(axis=1), count - 1)
    places = first[:, None] + np.arange((last - first).max() + 1)
    return np.take_along_axis(edges, np.minimum(places, last[:, None]), 1)


def product_integrals(
    log_factors: Callable[[FloatArray], tuple[FloatArray, FloatArray]], edges: FloatArray
) -> FloatArray:
    """The log integral of each f times each g, as (fs, meshes, gs), or NaN if it is in doubt.

    `log_factors` takes (meshes, points), and gives log f and log g, each with a new first axis.
    """

    def scaled(logs: FloatArray) -> tuple[FloatArray, FloatArray]:
        """A floor keeps clear of subnormal numbers, which are far slower."""
        top = logs.max(axis=-1, keepdims=True).clip(-1e300)
        logs = logs - top
        return logs.clip(-2 * _DEPTH, 0, out=logs), top

    f, g = (scaled(logs)[0].max(axis=0) for logs in log_factors(edges))
    edges = trimmed(edges, f + g, _DEPTH)
    nodes, weights = (own.reshape(len(edges), -1) for own in panel_rule(edges))
    (f, f_top), (g, g_top) = map(scaled, log_factors(nodes))
    f, g = (np.exp(own, out=own).swapaxes(0, 1) for own in (f, g))
    rules = np.tile(_RULES, edges.shape[1] - 1)[:, None, None] * weights[:, None]
    sums = (f * rules) @ g.mT if f.size < g.size else f @ (g * rules).mT
    total, *terms = sums.swapaxes(1, 2)
    sure = np.abs(terms[0]) + np.abs(terms[1]) < _ROUGHEST * total
    sure &= total > np.exp(20 - _DEPTH) * np.diff(edges).max(axis=1, keepdims=True)
    return np.where(sure, np.log(total) + f_top + g_top[..., 0].T, np.nan)
