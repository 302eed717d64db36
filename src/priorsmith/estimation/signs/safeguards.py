"""What only rows with a sign can suffer: arbitrary signs, selection, and too sure a sign.

All are settled here, around whichever method fits the prior.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from ...numerics.arrays import FloatArray, IntArray
from ..nodes import GroupNote, Solution
from ..request import Request
from ..sample import TrainingSet
from ..selection import weighing
from ..selection.screen import NOTABLE, Steps
from ..selection.weighing import Solve
from .caution import learn_caution

_BALANCED = 0.15  # how far from a half a scan's share of positive rows may be
_DECISIVE = 10.0  # nats, from which a step in the z scores needs no weighing
_WITH_NULLS = "mostly-null", "flexible-with-null"
PLAIN, CUT, THINNED = range(3)
UNCORRECTED = (
    "the rows look selected by their significance, and this fit does not correct for that, so it "
    "overstates them; the default family does, for estimates with standard errors"
)


@dataclass(frozen=True)
class SignedMethod:
    solve: Solve
    solve_symmetric: Solve | None  # if the rows' signs may be arbitrary
    request: Request
    weighs: bool  # whether its evidence can weigh a selection: only the default's fits any shape
    corrects: bool  # whether it can fit selected rows at all

    def __call__(self, training: TrainingSet) -> Solution:
        """All of its groups must need the same `treatments`."""
        training = self._as_read(training)
        solve = (training.symmetric and self.solve_symmetric) or self.solve
        solve = partial(self._with_caution, solve) if self.weighs else solve
        return replace(self._solve(solve, training), symmetric=training.symmetric)

    def treatments(self, training: TrainingSet) -> IntArray:
        """For each group, whether it is to be fitted as plain, as cut or as thinned."""
        if self.request.selection is not None or not self.corrects:
            return np.full(len(training.data_scale.count), PLAIN)
        steps = self._steps(self._as_read(training))
        acted_on = steps.excess > (0 if self.weighs else _DECISIVE)
        return np.where(acted_on, np.where(steps.chance > 0, THINNED, CUT), PLAIN)

    def _steps(self, training: TrainingSet) -> Steps:
        return training.steps if self.weighs else training.notable_steps

    def _with_caution(self, solve: Solve, training: TrainingSet) -> Solution:
        solution = solve(training)
        none = np.zeros(())
        nulls = sum((solution.values.get(f"weight_{n}", none) for n in _WITH_NULLS), none)
        evidence = cast(FloatArray, solution.log_evidence)
        caution = learn_caution(training, evidence, nulls, self.request.independent)
        return replace(solution, caution=caution)

    def _as_read(self, training: TrainingSet) -> TrainingSet:
        if self.solve_symmetric is None or training.symmetric:
            return training
        if self.request.symmetric:
            return training.unsigned
        scores = training.scores
        positive = np.average(
            scores.values > 0, weights=scores.weights * (scores.values != 0) + 1e-9
        )
        return training.unsigned if abs(positive - 0.5) < _BALANCED else training

    def _solve(self, solve: Solve, training: TrainingSet) -> Solution:
        if self.request.selection == "none":
            return solve(training)
        if self.request.selection is not None:
            return weighing.stated(solve, training, float(self.request.selection))
        steps = self._steps(training)
        if self.treatments(training)[0] != PLAIN:
            return (weighing.weighed if self.weighs else weighing.decided)(solve, training, steps)
        solution, notable = solve(training), steps.excess > NOTABLE
        if not notable.any():
            return solution
        return replace(solution, notes=[*solution.notes, GroupNote(notable, UNCORRECTED)])
