"""Roots of many increasing functions at once."""

from collections.abc import Callable

import numpy as np

from .arrays import EVERY, BoolArray, FloatArray, Floats, IntArray


def solve_increasing(
    evaluate: Callable[[FloatArray, IntArray | slice], tuple[FloatArray, FloatArray]],
    start: FloatArray,
    scale: Floats,
    last_step: float = 1e-5,
    resolution: float = 1e-15,
) -> FloatArray:
    """Newton's method, kept inside the bracket that it has seen. All arrays are (problems,).

    `evaluate(x, which)` gives the value and slope at x for the problems `which`, an index or a
    full slice. `scale` is the size of a first step. A step under `last_step` of it ends the
    search, and leaves an error of about its square. So does a bracket under `resolution` of it.
    """
    root = np.array(start, dtype=float)
    # One array, so that the problems still going are picked in one step.
    state = np.full((5, len(root)), np.inf)
    state[0], state[1], state[2] = root, scale, -np.inf
    which = np.arange(len(root))
    for _ in range(400):
        value, slope = evaluate(state[0], which if len(which) < len(root) else EVERY)
        with np.errstate(all="ignore"):
            step = -value / slope
            root[which] = state[0] + step
            # The value is a probit or a log, so a small one means a small relative error.
            arrived = (np.abs(value) < last_step) & (np.abs(step) < last_step * state[1])
            if not len(going := np.flatnonzero(~arrived)):
                break
            which, value, step, state = (
                which[going],
                value[going],
                step[going],
                state.take(going, 1),
            )
            x, reach, low, high, last = state
            low[:], high[:] = np.where(value < 0, x, low), np.where(value >= 0, x, high)
            closed, moved = high - low < np.inf, x + step
            trusted = np.abs(step) < np.where(closed, 0.7 * last, 2 * reach)
            trusted &= (moved > low) & (moved < high)
            if not trusted.all():
                fallback = np.where(closed, (low + high) / 2, x - np.sign(value) * 2 * reach)
                moved = np.where(trusted, moved, fallback)
                reach *= np.where(trusted | closed, 1, 3)
        moving = (moved != x) & (high - low > resolution * reach) & ~np.isnan(value)
        last[:] = np.abs(moved - x)
        root[which] = x[:] = moved
        if not moving.all():
            which, state = which[moving], state[:, moving]
            if not len(which):
                break
    return root


def first_integer(
    passes: Callable[[FloatArray], BoolArray], guess: FloatArray, scale: FloatArray
) -> FloatArray:
    """The least integer at which a monotone test holds, searched outward from a guess."""
    x, step = np.floor(guess), np.maximum(np.floor(scale / 8), 1)
    low, high = np.full_like(x, -np.inf), np.full_like(x, np.inf)
    for _ in range(200):
        holds = passes(x)
        low, high = np.where(holds, low, x), np.where(holds, x, high)
        if not (high - low > 1).any():
            break
        with np.errstate(invalid="ignore"):
            middle = np.ceil((low + high) / 2)
        x = np.where(np.isinf(low), high - step, np.where(np.isinf(high), low + step, middle))
        step = step * 2
    return high + 0.0  # not -0
