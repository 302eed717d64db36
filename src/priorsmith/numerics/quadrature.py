"""Gauss-Legendre panels: where to put them, and splitting those that fall short.

Every integral over one variable goes the same way. `maximise` locates the integrand, `ladder` puts
edges at growing distances from it, and `resolve` splits panels until each is accurate.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss, hermevander
from numpy.polynomial.legendre import leggauss, legvander

from .arrays import EVERY, FloatArray, Floats, IntArray, log


@cache
def legendre_rule(count: int) -> tuple[FloatArray, FloatArray]:
    """Gauss-Legendre nodes and weights on (0, 1)."""
    nodes, weights = leggauss(count)
    return (nodes + 1) / 2, weights / 2


ORDER = 8
PANEL_NODES, PANEL_WEIGHTS = legendre_rule(ORDER)
# From a panel's values to the last two terms of their series; a symmetric function lacks one.
TO_LAST_TERMS = np.linalg.inv(legvander(2 * PANEL_NODES - 1, ORDER - 1))[-2:].T
_ROUGHEST = 2e-4  # for those terms, which overstate the error about a hundred times
_MOST_ROUNDS = 20
_HERMITE_NODES, _HERMITE_WEIGHTS = hermegauss(9)
# From a function's ratios to a normal at those nodes: its integral, and the series' last two terms.
_HERMITE_RULES = hermevander(_HERMITE_NODES, 8).T[[0, 7, 8]] * _HERMITE_WEIGHTS
_HERMITE_RULES /= np.sqrt([[1], [5040], [40320]])
_LAST_TERMS, _GAP = 4e-5, 4e-3  # with which a fixed rule still has about eight digits
LogFunction = Callable[[FloatArray], FloatArray]


def panel_rule(edges: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Nodes and weights, (..., panels, ORDER), for sorted edges (..., panels + 1)."""
    widths = np.diff(edges)[..., None]
    return edges[..., :-1, None] + widths * PANEL_NODES, widths * PANEL_WEIGHTS


@cache
def normal_rule(count: int) -> tuple[FloatArray, FloatArray]:
    """Gauss-Hermite nodes and weights for expectations under N(0, 1)."""
    nodes, weights = hermegauss(count)
    return nodes, weights / weights.sum()


def near_normal_integral(log_f: LogFunction, centre: FloatArray, width: FloatArray) -> FloatArray:
    """The log integral of functions that are close to these normals, and NaN for any other.

    `log_f` takes a new first axis.
    """
    nodes = _HERMITE_NODES.reshape(-1, *[1] * np.ndim(centre))
    top, (total, *terms) = _sums(_HERMITE_RULES, log_f(centre + width * nodes) + nodes**2 / 2)
    settled = np.abs(terms[0]) + np.abs(terms[1]) < _LAST_TERMS * total
    return np.where(settled, np.log(total * width) + top, np.nan)


def bell_integral(log_f: LogFunction, centre: FloatArray, width: FloatArray) -> FloatArray:
    """The same for any bell. `centre` and `width` are a guess that Newton's method improves."""
    around = np.reshape([-0.7, 0, 0.7], (-1, *[1] * np.ndim(centre)))
    for _ in range(2):
        below, middle, above = log_f(centre + width * around)
        bend = np.fmax((2 * middle - below - above) / 0.49, 0.05)
        centre = centre + width * np.clip((above - below) / (1.4 * bend), -4, 4)
        width = width / np.sqrt(bend)
    return sinh_integral(log_f, centre, 4 * width, (-15 / 8, 15 / 8), 31)


def sinh_integral(
    log_f: LogFunction,
    centre: FloatArray,
    unit: FloatArray,
    ends: tuple[Floats, Floats],
    count: int,
    gap: float = _GAP,
) -> FloatArray:
    """The same by even steps in u between the `ends`, where x = centre + unit sinh(u).

    The trapezoid rule's error is about the cube of that with every third node, which is the size
    of a wave of that period in the terms, at most `gap`. Beside a kink it is a ninth of it.
    """
    index, step = np.arange(count), (ends[1] - ends[0]) / (count - 1)
    u = ends[0] + step * index.reshape(-1, *[1] * np.ndim(centre))
    logs = log_f(centre + unit * np.sinh(u)) + np.log(np.cosh(u))
    phases = 2 * np.pi * index / 3
    rules = np.array([np.ones(count), np.cos(phases), np.sin(phases), index % (count - 1) == 0])
    top, (total, cosine, sine, outer) = _sums(rules, logs)
    settled = (cosine**2 + sine**2 < (gap * total) ** 2) & (outer < 5e-8 * total)
    return np.where(settled, np.log(total * unit * step) + top, np.nan)


def _sums(rules: FloatArray, logs: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The log of a common factor, and each rule's weighted sum of exp(logs), which are spent."""
    top = logs.max(axis=0)
    logs -= top
    return top, np.tensordot(rules, np.exp(logs.clip(-100, 0, out=logs), out=logs), 1)


def ladder(centre: Floats, width: Floats, rungs: FloatArray) -> FloatArray:
    """Points at the centre and `rungs` widths to either side, along a new last axis."""
    steps = np.concatenate([-rungs[::-1], [0], rungs])
    return np.asarray(centre)[..., None] + np.asarray(width)[..., None] * steps


def resolve(
    log_f: Callable[[FloatArray, IntArray | slice], FloatArray],
    edges: FloatArray,
    log_emphasis: LogFunction | None = None,
    least: float = -np.inf,
) -> tuple[FloatArray, FloatArray]:
    """Edges (functions, panels + 1) that resolve each exp(log_f), and log_f at their nodes.

    `log_f(x, which)` takes (chosen, count) for the functions `which`, an index or a full slice.
    Each round cuts a function's roughest panel in three, until both the function and its log are
    close to polynomials wherever they matter: to its integral, or to that of the function times
    exp(`log_emphasis`). Those that need fewer panels than others end in empty ones. Those whose
    logs all lie below `least` keep their first panels.
    """

    def at_nodes(bounds: FloatArray, which: IntArray | slice) -> FloatArray:
        values = log_f(panel_rule(bounds)[0].reshape(len(bounds), -1), which)
        return np.where(values < np.inf, values, -np.inf).reshape(len(bounds), -1, ORDER)

    which, values = np.arange(len(edges)), at_nodes(edges, EVERY)
    rounds, matters = [(which, edges, values)], values.max(axis=(1, 2)) >= least
    for _ in range(_MOST_ROUNDS):
        roughness = _roughness(edges, values, log_emphasis)
        rough = np.flatnonzero((roughness.max(axis=1) > _ROUGHEST) & matters[which])
        if not len(rough):
            break
        which, edges, worst = which[rough], edges[rough], roughness[rough].argmax(1, keepdims=True)
        left, right = (np.take_along_axis(edges, worst + side, 1) for side in (0, 1))
        cuts = np.hstack([left, (2 * left + right) / 3, (left + 2 * right) / 3, right])
        edges = np.sort(np.hstack([edges, cuts[:, 1:3]]))
        values = _spliced(values[rough], at_nodes(cuts, which), worst)
        rounds.append((which, edges, values))
    if len(rounds) == 1:
        return edges, values
    everyone, first_edges, _ = rounds[0]
    all_edges = np.repeat(first_edges[:, -1:], edges.shape[1], axis=1)
    all_values = np.full((len(everyone), *values.shape[1:]), -np.inf)
    for which, edges, values in rounds:
        all_edges[which, : edges.shape[1]], all_values[which, : values.shape[1]] = edges, values
    return all_edges, all_values


@np.errstate(all="ignore")
def _roughness(
    edges: FloatArray, values: FloatArray, log_emphasis: LogFunction | None
) -> FloatArray:
    widths = np.diff(edges)
    log_widths = log(widths)

    def log_shares(logs: FloatArray) -> tuple[FloatArray, FloatArray]:
        """About the log integral, and the most of it that each panel may hold."""
        highest = np.maximum(np.maximum(logs[..., 0], logs[..., -1]), logs[..., ORDER // 2])
        total = (highest + log_widths).max(axis=-1, keepdims=True)
        # A cliff can hide before a panel's first node, so its neighbours' nearest nodes count too.
        np.maximum(highest[..., 1:], logs[..., :-1, -1], out=highest[..., 1:])
        np.maximum(highest[..., :-1], logs[..., 1:, 0], out=highest[..., :-1])
        return total, highest + log_widths - total

    def last_terms(nodes: FloatArray) -> FloatArray:
        terms = np.abs(nodes.reshape(-1, ORDER) @ TO_LAST_TERMS)
        return (terms[:, 0] + terms[:, 1]).reshape(widths.shape)

    total, share = log_shares(values)
    if log_emphasis is not None:
        share = np.fmax(share, log_shares(values + log_emphasis(panel_rule(edges)[0]))[1])
    # Integration is exact to twice the order of interpolation, so it is let off more lightly.
    of_function = last_terms(np.exp(values - total[..., None])) * widths / 10
    # The root of the share asks for more in the tails, whose probabilities are reported too.
    of_log = np.minimum(last_terms(np.maximum(values, -1e9)) - 1e-6, 1) * np.exp(share / 2)
    # Down a steep, straight log, all the mass lies before the first node.
    of_slope = (np.abs(values[..., 0] - values[..., -1]) > 50) * 1e3 * np.exp(share)
    return np.nan_to_num(np.fmax(np.fmax(of_function, of_log), of_slope))


def _spliced(panels: FloatArray, three: FloatArray, at: IntArray) -> FloatArray:
    """Each function's panels, with the one at `at` (functions, 1) replaced by three."""
    count = panels.shape[1]
    place = np.arange(count + 2)
    source = np.where(place < at, place, np.where(place > at + 2, place - 2, count + place - at))
    return np.hstack([panels, three])[np.arange(len(panels))[:, None], source]


def gauss_rule(x: FloatArray, mass: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    """For masses at x, (points, groups): the nodes (count, groups), after Golub and Welsch (1969).

    And each node's Lagrange polynomial at each point, which is its share of that point's mass.
    """
    root = np.sqrt(mass.T + 1e-30)[..., None]
    basis = np.linalg.qr(root * x.T[..., None] ** np.arange(count)).Q
    nodes, turn = np.linalg.eigh(basis.mT @ (x.T[..., None] * basis))
    basis = basis @ turn
    return nodes.T, (basis * (root.mT @ basis) / root).T
