"""Standard errors that are all too small by one factor: stated, or learnt from null rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...likelihoods import Likelihood, NoiseModel
from ...numerics.arrays import BoolArray, FloatArray, IntArray
from ..signs.z_scores import ZScores

LEAST_ROWS, LEAST_CONTROLS = 50, 5  # that a factor is learnt from
_OWN_ROWS, _OWN_CONTROLS = 500, 30  # that give a group a factor of its own
_ALLOWANCE = 1.5  # standard errors


@dataclass(frozen=True, eq=False)
class Inflation(NoiseModel):
    factor: FloatArray  # (groups,)

    def check(self, groups: int, covariates: int) -> bool:
        return self.factor.shape == (groups,) and bool((self.factor > 0).all())

    def adjust(
        self, data: Likelihood, covariates: FloatArray | None, groups: IntArray | None
    ) -> Likelihood:
        return data.inflated(self.factor[0] if groups is None else self.factor[groups])

    def columns(self, given: Likelihood, adjusted: Likelihood) -> dict[str, FloatArray]:
        return {"inflated_se": adjusted.normal_approximation().se}

    def values(self) -> dict[str, FloatArray]:
        return {"inflation": self.factor}

    def describe(self) -> str:
        least, most = (f"{value:.3g}" for value in (self.factor.min(), self.factor.max()))
        factor = least if least == most else f"{least} to {most}, by group"
        return f"Every standard error was multiplied by {factor}, for its inflation."


def learn_inflation(
    data: Likelihood, groups: IntArray | None, group_count: int, controls: BoolArray | None
) -> Inflation:
    """Efron's empirical null. Controls bound it, since real effects widen the centre too."""
    usable = data.ordinary & (groups is None or groups >= 0)
    known = usable & (controls is not None and controls)
    if controls is not None and known.sum() < LEAST_CONTROLS:
        problem = f"{known.sum()} usable rows are marked as controls"
        raise InputError(f"{problem}; an inflation needs at least {LEAST_CONTROLS}")
    if controls is None and usable.sum() < LEAST_ROWS:
        raise InputError(f"an inflation needs at least {LEAST_ROWS} rows; state it as a factor")

    def factor(rows: BoolArray | IntArray) -> float:
        return _factor(data[rows], None if controls is None else controls[rows])

    factors = np.full(group_count, factor(usable))
    if groups is not None and group_count > 1:
        counted, least = (usable, _OWN_ROWS) if controls is None else (known, _OWN_CONTROLS)
        order = np.flatnonzero(usable)[np.argsort(groups[usable], kind="stable")]
        starts = np.searchsorted(groups[order], np.arange(group_count + 1))
        for group in np.flatnonzero(np.bincount(groups[counted]) >= least):
            factors[group] = factor(order[starts[group] : starts[group + 1]])
    return Inflation(factors)


def _factor(rows: Likelihood, controls: BoolArray | None) -> float:
    def scores(own: Likelihood, factor: float) -> ZScores:
        return ZScores.tally(own.inflated(factor).z_scores(), own.weights)

    def width(own: Likelihood, measure: Callable[[ZScores], FloatArray]) -> float:
        """The factor that makes the measure 1. Only under normal errors is that one step."""
        factor = 1.0
        for _ in range(1 if own.gaussian else 5):
            factor *= max(float(measure(scores(own, factor))[0]), 0.01)
        return factor

    central = width(rows, ZScores.central_width)
    if controls is not None:
        known = rows[controls]
        allowed = np.exp(_ALLOWANCE / np.sqrt(2 * len(known)) * np.array([-1, 1]))
        return float(np.clip(central, *width(known, ZScores.root_mean_square) * allowed))
    if scores(rows, 1.0).share(-1.5, 1.5)[0] < 0.15:
        raise InputError(
            "an inflation is learnt from the rows near 0, and this table has few; state it as a "
            "factor, or mark controls"
        )
    # Errors are seldom too large, so they are cut only as far as the rows insist.
    return max(central, min(central * np.exp(2.5 / np.sqrt(len(rows))), 1.0))
