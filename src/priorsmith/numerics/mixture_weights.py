"""Maximum likelihood for mixture weights: maximise sum_i f_i log(sum_k w_k L_ki).

It is not a case of `newton.ascend`: most of its hundreds of weights end at 0, and it certifies how
far it is from the optimum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .arrays import TINY, FloatArray, IntArray, log

_BLEND = -2
_FIRST_QUANTILES = (np.arange(20) + 0.5) / 20
_MOST_ROUNDS = 12
_SAME_PEAK = 0.1  # of a grid step: atoms this close lie on either side of one peak
_THREE = np.array([[-1], [0], [1]])


class Weights(NamedTuple):
    """The components in use: each a column of the matrix, or a position between columns."""

    columns: IntArray  # an index, or -1 for a position off the grid
    positions: FloatArray
    weights: FloatArray
    log_likelihood: float
    gap: float  # no mixture's log likelihood is more than this above ours (Lindsay's bound)

    def by_column(self, count: int) -> FloatArray:
        """A weight for each of this many columns, less any that lies off the grid."""
        weights, on_grid = np.zeros(count), self.columns >= 0
        weights[self.columns[on_grid]] = self.weights[on_grid]
        return weights


class Continuum(NamedTuple):
    """Says that the matrix's first columns sample a family at these sorted positions."""

    positions: FloatArray
    log_likelihoods: Callable[[FloatArray], FloatArray]
    slack: float = 0.0  # a gap, judged by parabolas, that is not worth leaving the grid for


def solve_weights(
    log_likelihoods: FloatArray,
    frequencies: FloatArray,
    tolerance: float,
    grid: Continuum | None = None,
    start: FloatArray | None = None,
    goal: float | None = None,
) -> Weights:
    """An active-set Newton method that stops when the optimality gap is below `tolerance`.

    `log_likelihoods` is (components, rows), and is overwritten. Each step adds the local maxima
    of the gradient function D and solves one non-negative least-squares problem. With a `grid`,
    those maxima are refined between its positions. `start` is a guess at the weights.
    It gives up once the gap shows that a `goal` for the log likelihood is out of reach.
    """
    total = frequencies.sum()
    shares = frequencies / total
    top = log_likelihoods.max(axis=0)
    matrix = _scaled(log_likelihoods, top)
    places = np.full(len(matrix), np.nan)
    if grid is not None:
        places[: len(grid.positions)], tolerance = grid.positions, max(tolerance, grid.slack)

    # A grid that may be good enough is judged at its own best; any other is left early.
    settled = min(1e-5 * total, tolerance) if grid and grid.slack else 0.01 * total

    # The first "component" is a blend of all, which serves every row until others take over.
    blend, offered = _first_guess(matrix, shares, start)
    active, weights = (blend @ matrix)[None], np.ones(1)
    columns, positions = np.array([_BLEND]), np.array([np.nan])
    marginal, gap = active[0], np.inf
    for turn in range(200):
        pull = shares / marginal
        gradient = matrix @ pull
        peaks = _local_maxima(gradient, len(matrix) if grid is None else len(grid.positions))
        if turn == 0:
            peaks = offered if start is not None else np.union1d(peaks, offered)
        new, new_columns, new_positions = matrix[peaks], peaks, places[peaks]
        gap, searched = total * np.log(gradient.max()), grid is None or len(grid.positions) < 3
        if grid and not searched and turn > 1 and gap < settled:
            searched, (between, heights) = True, _parabolas(grid, gradient, peaks)
            guessed = total * heights.max(initial=0)
            if guessed < grid.slack and not (columns == -1).any():
                gap = max(gap, guessed)
            else:
                if gap < max(1e-4 * total, tolerance):  # until then, the parabolas are near enough
                    between = _refined_peaks(grid, between, positions, pull, top)
                new = np.vstack([new, _scaled(grid.log_likelihoods(between), top)])
                new_columns = np.concatenate([peaks, np.full(len(between), -1)])
                new_positions = np.concatenate([new_positions, between])
        gains = new @ pull
        gap = max(gap, total * np.log(gains.max()))
        hopeless = goal is not None and frequencies @ (np.log(marginal) + top) + gap < goal
        if (gap < tolerance or hopeless) and columns[0] != _BLEND and searched:
            break
        useful = (gains > 1) | (columns[0] == _BLEND)
        useful &= (new_columns < 0) | ~(new_columns[:, None] == columns).any(axis=1)
        active = np.concatenate([active, new[useful]])
        columns = np.concatenate([columns, new_columns[useful]])
        positions = np.concatenate([positions, new_positions[useful]])
        weights = np.concatenate([weights, np.zeros(len(active) - len(weights))])
        weights, promised = _newton_step(active, weights, marginal, shares)
        keep = weights > 0
        active, weights, columns = active[keep], weights[keep], columns[keep]
        positions, marginal = positions[keep], weights @ active
        if promised < 1e-24 and (searched or turn > 1):
            break
    if columns[0] == _BLEND:  # it is optimal too, as when all columns are in use: take it apart
        on_grid = weights[0] * blend
        on_grid[columns[columns >= 0]] += weights[columns >= 0]
        used, off = np.flatnonzero(on_grid > 1e-15), columns == -1
        columns, positions = np.r_[used, columns[off]], np.r_[places[used], positions[off]]
        weights = np.r_[on_grid[used], weights[off]]
    value = float(frequencies @ (np.log(marginal) + top))
    return Weights(columns, positions, weights, value, max(float(gap), 0.0))


def _first_guess(
    matrix: FloatArray, shares: FloatArray, start: FloatArray | None
) -> tuple[FloatArray, IntArray]:
    """Weights on every column, after a few EM steps; and the columns to try first."""
    blend = np.ones(len(matrix)) if start is None else start + 1e-3 / len(matrix)
    for _ in range(10 if start is None else 3):
        blend *= matrix @ (shares / (blend @ matrix))
    if start is not None:
        return blend, np.flatnonzero(start)
    mass = np.cumsum(blend**0.3)  # the tails need columns too
    return blend, np.searchsorted(mass, _FIRST_QUANTILES * mass[-1])


def _scaled(log_likelihoods: FloatArray, top: FloatArray) -> FloatArray:
    log_likelihoods -= top
    # The floor keeps products clear of subnormal numbers, which are a hundred times slower.
    log_likelihoods.clip(-150, np.inf, out=log_likelihoods)
    return np.exp(log_likelihoods, out=log_likelihoods)


def _local_maxima(values: FloatArray, ordered: int) -> IntArray:
    """Peaks among the first `ordered` values, which are neighbours; the rest all count."""
    peak = np.ones(len(values), bool)
    rising = values[1:ordered] > values[: ordered - 1]
    peak[1:ordered] = rising
    peak[: ordered - 1] &= ~rising
    return np.flatnonzero(peak & (values > min(0.9, values.max() * 0.99)))


def _parabolas(
    grid: Continuum, gradient: FloatArray, peaks: IntArray
) -> tuple[FloatArray, FloatArray]:
    """The place and log height of D's peak near each of its peaks on the grid."""
    last = len(grid.positions) - 1
    around = np.minimum(np.maximum(peaks[peaks <= last], 1), last - 1) + _THREE
    x = grid.positions[around]
    return _vertex(x, log(gradient[around]), x[0], x[2])


def _refined_peaks(
    grid: Continuum, guesses: FloatArray, atoms: FloatArray, pull: FloatArray, top: FloatArray
) -> FloatArray:
    """Where D peaks between grid positions: a Newton step from each atom and each lone guess.

    D is 1 at every atom, so any slope there shows a higher point, however flat D is on the grid.
    """
    places = grid.positions
    atoms = np.sort(atoms[atoms == atoms])
    steps = np.interp(atoms, places, np.arange(len(places)))
    atoms = atoms[np.diff(steps, prepend=-1) > _SAME_PEAK]
    lone = ~(np.searchsorted(places, guesses)[:, None] == np.searchsorted(places, atoms)).any(
        axis=1
    )
    seeds = np.concatenate([guesses[lone], atoms])
    cells = np.searchsorted(places[1:-1], seeds)
    step = places[cells + 1] - places[cells]
    close = seeds + _THREE * step / 300
    heights = (_scaled(grid.log_likelihoods(close.ravel()), top) @ pull).reshape(close.shape)
    low, high = np.maximum(seeds - step / 2, places[0]), np.minimum(seeds + step / 2, places[-1])
    return _vertex(close, log(heights), low, high)[0]


def _vertex(
    x: FloatArray, y: FloatArray, low: FloatArray, high: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The highest point between `low` and `high` of the parabola through three points."""
    with np.errstate(all="ignore"):
        left, right = (y[1] - y[0]) / (x[1] - x[0]), (y[2] - y[1]) / (x[2] - x[1])
        bend = (right - left) / (x[2] - x[0])
        best = np.where(
            bend < 0, (x[0] + x[1] - left / bend) / 2, np.where(left + right > 0, high, low)
        )
        best = np.minimum(np.maximum(best, low), high)
        return best, y[1] + (best - x[1]) * (left + bend * (best - x[0]))


def _newton_step(
    active: FloatArray, weights: FloatArray, marginal: FloatArray, shares: FloatArray
) -> tuple[FloatArray, float]:
    """New weights, and the gain for each row that the step promised."""
    root = np.sqrt(shares)
    scaled = active * (root / marginal)
    hessian = scaled @ scaled.T
    norms = np.sqrt(hessian.diagonal())
    hessian /= norms * norms[:, None]
    # A ridge toward the present weights makes near-duplicates harmless, and moves no optimum.
    hessian.flat[:: len(norms) + 1] += 1e-14 * len(norms)
    target = hessian @ (weights * norms) + (scaled @ root - 1) / norms
    proposal = nonnegative_minimum(hessian, target) / norms
    direction = proposal / proposal.sum() - weights
    change = (direction @ active) / marginal
    # No row may lose over 90% of its marginal, or outliers make the next Hessian singular.
    length = min(1.0, 0.9 / max(-change.min(), 1e-300))
    promised = shares @ change
    for _ in range(30):
        if shares @ np.log1p(length * change) >= 0.1 * length * promised:
            return np.maximum(weights + length * direction, 0), float(promised)
        length /= 2
    return weights, 0.0


def nonnegative_minimum(hessian: FloatArray, target: FloatArray) -> FloatArray:
    """The x >= 0 that minimises x H x / 2 - target x, by Lawson and Hanson's active sets.

    It frees every promising value at once, and so takes a handful of solves. SciPy's `nnls` saves
    a few milliseconds in a fit, but importing it costs over a hundred.
    """
    x, free = np.zeros(len(target)), np.arange(len(target))
    for _ in range(_MOST_ROUNDS):
        point = x[free]
        while True:
            goal = np.linalg.solve(hessian.take(free, 0).take(free, 1), target[free])
            if not goal.min(initial=0) < 0:
                break
            # Go as far toward it as the bounds allow, and hold at 0 the values that got there.
            room = np.where(goal < 0, point, np.inf) / (np.abs(point - goal) + TINY)
            length = room.min()
            kept = room > length
            point, free = (point + length * (goal - point))[kept], free[kept]
        x = np.zeros(len(target))
        x[free] = goal
        promising = target - hessian @ x > 1e-13
        if not promising.any():
            break
        free = np.flatnonzero(promising | (x > 0))
    return x
