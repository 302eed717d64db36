"""A fitted mixture in fewer, wider bumps, where the rows cannot tell the difference.

A grid splits a bump in two, and one sharp feature makes them all narrow. Each bump costs every row
time, and narrow ones leave steps in the intervals.
"""

from collections.abc import Callable

import numpy as np

from ...numerics.arrays import TINY, FloatArray, log_sum_exp

_ROUNDS = 4
_LOSS, LOSS_A_ROW = 0.1, 5e-5  # the nats that a merge may lose, and more for each row of its own


def merged(
    bumps: FloatArray,
    spikes: list[FloatArray],
    columns: Callable[[FloatArray, FloatArray], FloatArray],
    frequencies: FloatArray,
) -> tuple[FloatArray, float]:
    """The bumps with neighbours merged by their moments, and the log likelihood that this loses.

    `bumps` are weights, centres and widths. `columns` takes the last two, and gives what
    `columns_of` does. `spikes` have the same, with their log weights added.
    """
    lost = 0.0
    for _ in range(_ROUNDS):
        if (count := bumps.shape[1]) < 2:
            break
        bumps = bumps[:, bumps[1].argsort()]
        pairs = _of_neighbours(*bumps)
        weights, centres, widths = np.hstack([bumps, pairs])
        joint = columns(centres, widths) + np.log(weights)[:, None]
        shares = np.exp((joint - log_sum_exp(np.vstack([joint[:count], *spikes]))).clip(-700, 50))
        ratios = 1 + shares[count:] - shares[: count - 1] - shares[1:count]
        gains = np.log(ratios.clip(TINY)).reshape(count - 1, -1, len(frequencies)) @ frequencies
        loss = gains[:, 1:].sum(axis=1) - gains[:, 0]  # selected rows divide by a chance

        # A bump joins the neighbour that suits it better.
        cost = np.r_[np.inf, loss / (_LOSS + LOSS_A_ROW * frequencies.sum() * pairs[0]), np.inf]
        chosen = (cost[1:-1] < np.minimum(cost[:-2], 1)) & (cost[1:-1] <= cost[2:])
        if not chosen.any():
            break
        kept = ~(np.r_[chosen, False] | np.r_[False, chosen])
        bumps, lost = np.hstack([bumps[:, kept], pairs[:, chosen]]), lost + loss[chosen].sum()
    return bumps, lost


def _of_neighbours(weights: FloatArray, centres: FloatArray, widths: FloatArray) -> FloatArray:
    """The bump with the weight, mean and variance of each one and the next."""
    both = weights[:-1] + weights[1:]
    share, gap = weights[1:] / both, np.diff(centres)
    variances = widths[:-1] ** 2 + share * (np.diff(widths**2) + (1 - share) * gap**2)
    return np.array([both, centres[:-1] + share * gap, np.sqrt(variances)])
