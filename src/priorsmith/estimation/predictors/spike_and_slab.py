"""How much each set of functions matters: its prior variance, which is 0 for a useless one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...numerics.arrays import FloatArray, IntArray

_LEAST_PROBABILITY = 0.1  # below which a set is left out
_RUNGS = np.linspace(0, 1, 40)


class Candidate(NamedTuple):
    """A set of functions that may matter."""

    functions: IntArray
    probability: float  # before the data
    column: int  # of its covariate
    line: bool  # whether it is the first of that covariate's sets


@dataclass(eq=False)
class SpikeAndSlab:
    """A spike at 0 and a wide slab on each candidate's variance.

    Each in turn gets the one variance that shrinks it as much as its posterior would on average.
    So a curve's flexibility is learnt, and it fades in as the evidence for it grows.
    """

    candidates: Sequence[Candidate]
    variances: FloatArray  # for every function; those of no candidate stay as given
    probabilities: FloatArray = field(init=False)
    log_cost: float = 0.0  # the log evidence over all variances, less that at these

    def __post_init__(self) -> None:
        self.probabilities = np.zeros(len(self.candidates))

    def update(
        self, information: FloatArray, score: FloatArray, sizes: Sequence[tuple[float, float]]
    ) -> None:
        """One sweep, for coefficients about 0. A slab is level in log sd between its `sizes`."""
        self.log_cost = 0.0
        for i, (own, before, _, _) in enumerate(self.candidates):
            self.variances[own] = 0
            rest = np.flatnonzero(self.variances)
            rows = information[rest]
            shared = rows[:, own]
            system = rows[:, rest] + np.diag(
                1 / self.variances[rest] + 1e-12 * rows[:, rest].diagonal()
            )
            explained = np.linalg.solve(system, shared).T
            strengths, axes = np.linalg.eigh(information[own][:, own] - explained @ shared)
            squares = (axes.T @ (score[own] - explained @ score[rest])) ** 2
            if not strengths[-1] > 0:
                self.probabilities[i] = 0
                continue
            strengths = np.maximum(strengths, 1e-12 * strengths[-1])

            low, high = sizes[i]
            sds = low / 30 * (600 * high / low) ** _RUNGS
            slab = sds / np.hypot(sds, low) * high / np.hypot(sds, high)
            gains = _gains(sds**2, strengths, squares) + np.log(before * slab / slab.sum())
            total = np.logaddexp.reduce(np.append(gains, np.log1p(-before)))
            shares = np.exp(gains - total)
            off = np.exp(np.log1p(-before) - total)
            fade = np.clip((1 - off) / _LEAST_PROBABILITY - 1, 0, 1)
            left = off + shares @ (1 / (1 + sds**2 * strengths[-1]))
            variance = fade * max(1 / left - 1, 0) / strengths[-1]
            self.variances[own], self.probabilities[i] = variance, fade * (1 - off)
            self.log_cost += total - np.log1p(-before) - _gains(variance, strengths, squares)[0]


def _gains(variances: FloatArray | float, strengths: FloatArray, squares: FloatArray) -> FloatArray:
    """The log Bayes factor of each prior variance, against 0."""
    variances = np.reshape(variances, (-1, 1))
    ratio = variances * strengths
    return 0.5 * (variances * squares / (1 + ratio) - np.log1p(ratio)).sum(axis=1)
