"""A figure of two outcomes: where each row was, where it is now, and the prior that moved it."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from ...errors import InputError
from ...results.result import Result
from .canvas import BLUE, ORANGE, canvas

_MOST_ROWS = 2000


def plot_outcomes(result: Result, first: int = 0, second: int = 1, ax: Any = None) -> Any:
    posterior: Any = result.posterior
    names, priors = result.outcomes, [own.mixture for _, own in posterior.segments]
    pair = [first, second]
    if isinstance(first, str):
        raise InputError(f"that plot is of one outcome: use outcome(name).plot({first!r})")
    if first == second or not set(pair) <= set(range(len(names))):
        raise InputError(f"choose two different outcomes from 0 to {len(names) - 1}, got {pair}")
    rows = np.flatnonzero(posterior.data.present[:, pair].all(axis=1))
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    ends = np.stack([posterior.data.estimate[rows], posterior.mean()[rows]], axis=1)[..., pair]
    axes, area = canvas(ax, height=5.5), 24 if len(rows) < 200 else 5
    axes.add_collection(LineCollection(list(ends), colors="0.85", linewidths=0.6, zorder=1))
    axes.scatter(
        ends[:, 0, 0], ends[:, 0, 1], area, facecolors="none", edgecolors="0.55", label="estimate"
    )
    axes.scatter(ends[:, 1, 0], ends[:, 1, 1], area, color=BLUE, label="posterior mean")
    if len(priors) == 1 and priors[0].batch_shape == (1,):
        prior = priors[0][0]
        shadow = prior.of(
            prior.weights, prior.means[:, pair], prior.covariances[:, pair][..., pair]
        )
        axes.plot(*shadow.region(0.95).outline().T, color=ORANGE, label="95% of the prior")
    for label, j in ((axes.set_xlabel, first), (axes.set_ylabel, second)):
        label("outcome " * names[j].isdigit() + names[j], parse_math=False)
    axes.legend(frameon=False)
    return axes
