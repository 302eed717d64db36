"""The predictors of the spread and of the share of nulls, and the sets of functions to weigh."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...numerics.arrays import FloatArray, Floats, IntArray
from .basis import PRECISION, Basis
from .effects import NormalPrior, Predictor, inverse
from .model_frame import ModelFrame
from .spike_and_slab import Candidate, SpikeAndSlab

_TILT_BENDS = 5  # the spread and the nulls are seen less sharply than the centre
_TILT_SIZES = (0.25, 1.0), (0.5, 2.0)  # plausible sds of a covariate's part in each
_ALONGSIDE = 0.6
_TRIAL_STEPS = 2
_LONGEST_STEPS = 1.0, 2.0


def candidate_sets(basis: Basis, skipped: Sequence[int], centre: bool) -> Iterator[Candidate]:
    """The more covariates there are, the less is expected of each."""
    given = sum(own.column not in (PRECISION, *skipped) for own in basis.curves)
    for own, place in basis:
        if own.column in skipped:
            continue
        probability = 0.2 if own.column == PRECISION else (1 if centre else 0.5) / (1 + given)
        start = place.start
        for number, size in enumerate(own.sets):
            kept = size if centre or own.knots is None else min(size, 1 + _TILT_BENDS)
            expected = probability / 3 if number else probability
            yield Candidate(start + np.arange(kept), expected, own.column, not number)
            start += size


class Dispersion:
    """The predictors of the log spread and, if the shape has nulls, of their log odds.

    They are found together by Fisher scoring.
    """

    def __init__(self, frame: ModelFrame, nulls: bool) -> None:
        found = list(candidate_sets(frame.basis, list(frame.dense_factors), centre=False))
        self.functions: IntArray = np.concatenate([[0], *(own.functions for own in found)])
        size, count = len(self.functions), 1 + nulls
        candidates = [
            own._replace(functions=np.searchsorted(self.functions, own.functions) + i * size)
            for i in range(count)
            for own in found
        ]
        variances = np.zeros(size * count)
        variances[::size] = 2.5**2
        self.sizes = [_TILT_SIZES[i] for i in range(count) for _ in found]
        self.hyperprior, self._candidates, self._steps = (
            SpikeAndSlab(candidates, variances),
            candidates,
            0,
        )
        self.coefficients, self.covariance = np.zeros(size * count), np.zeros((size * count,) * 2)
        self.log_prior = 0.0  # with the coefficients integrated out
        self._last_step, self._damping = np.zeros(size * count), 1.0
        self.adopt(frame)

    def adopt(self, frame: ModelFrame) -> None:
        self.values = frame.evaluated.values[self.functions]
        self._evaluate()

    def _evaluate(self) -> None:
        rows = self.coefficients.reshape(-1, len(self.functions))
        own = [row @ self.values if row[1:].any() else row[0] for row in rows]
        self.log_spread: Floats = np.clip(own[0], -30, 30)
        self.null_odds: Floats = np.clip(own[1], -12, 12) if own[1:] else 0.0

    def expect(self, centre_follows: Mapping[int, float]) -> None:
        """Where a covariate moves the centre, it probably moves the spread too."""
        self.hyperprior.candidates = [
            own._replace(probability=max(own.probability, _ALONGSIDE * centre_follows[own.column]))
            if own.line
            else own
            for own in self._candidates
        ]

    def step(self, scores: FloatArray, roots: FloatArray, weights: FloatArray) -> float:
        """From each row's scores and the roots of its information. Returns the nats it gained."""
        rooted = np.vstack([self.values * own for own in roots * np.sqrt(weights)])
        information = rooted @ rooted.T
        score = ((scores * weights) @ self.values.T).ravel() + information @ self.coefficients
        self.hyperprior.update(information, score, self.sizes)
        self._steps += 1
        if self._steps <= _TRIAL_STEPS:  # a trend may show only from nearer to it
            for own in self._candidates:
                if own.line and own.column == PRECISION:
                    self.hyperprior.variances[own.functions] += 0.25
        prior = NormalPrior.independent(self.hyperprior.variances)
        used = np.ix_(prior.functions, prior.functions)
        self.covariance[:] = 0
        self.covariance[used], log_volume = inverse(information[used] + prior.precision)
        step = self.covariance @ score - self.coefficients
        gained = step @ information @ step / 2

        overshot = step @ information @ self._last_step < 0
        self._damping = self._damping / 2 if overshot else min(1.3 * self._damping, 1)
        moves = np.abs(step.reshape(len(scores), -1) @ self.values[:, :: len(weights) // 2000 + 1])
        length = (np.quantile(moves, 0.99, axis=1) / _LONGEST_STEPS[: len(scores)]).max()
        self._last_step = step
        self.coefficients = self.coefficients + step * min(self._damping, 1 / max(length, 1e-9))
        kept = self.coefficients[prior.functions]
        self.log_prior = log_volume - prior.log_scale - kept @ prior.precision @ kept / 2
        self._evaluate()
        return float(gained) if self._steps > _TRIAL_STEPS else np.inf

    def forget_scale(self) -> None:
        """The shape has taken over the average spread."""
        self.coefficients[0], self._last_step[:] = 0, 0
        self._evaluate()

    def predictors(self) -> list[Predictor | None]:
        """Without the average spread, which is the shape's."""
        used, size = np.flatnonzero(self.hyperprior.variances)[1:], len(self.functions)
        return [
            Predictor(
                self.functions[own % size], self.coefficients[own], self.covariance[own][:, own]
            )
            if len(own)
            else None
            for own in (used[used < size], used[used >= size])
        ]
