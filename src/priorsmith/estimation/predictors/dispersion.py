"""The predictors of the log spread and of the nulls' log odds, found together by Fisher scoring."""

import numpy as np

from ...numerics.arrays import TINY, FloatArray, Floats, IntArray
from .basis import PRECISION
from .effects import Predictor, cross_products, inverse
from .model_frame import ModelFrame
from .spike_and_slab import NULLS, SPREAD, SpikeAndSlab, function_sets

_SLABS = {SPREAD: (0.25, 1.0), NULLS: (0.5, 2.0)}  # plausible sds of a covariate's part in each
_LONGEST_STEPS = np.array([0.7, 1.4])  # in each predictor, by the rows' fourth-power mean
_TRIAL_STEPS, _MOST_DAMPINGS = 2, 3


class Dispersion:
    """Its coefficients are the spread's and then any of the nulls, each led by a constant.

    The spread's constant only counts how far the shape has been stretched since it was made.
    """

    def __init__(self, frame: ModelFrame, nulls: bool) -> None:
        found = list(function_sets(frame, SPREAD))
        self.functions = np.concatenate([[0], *(own.functions for own in found)])
        size, predictors = len(self.functions), [SPREAD, NULLS][: 1 + nulls]
        sets = [
            own._replace(
                functions=np.searchsorted(self.functions, own.functions) + i * size, predictor=which
            )
            for i, which in enumerate(predictors)
            for own in found
        ]
        self.coefficients = np.zeros(size * len(predictors))
        self.covariance = np.zeros((len(self.coefficients),) * 2)
        self.hyperprior = SpikeAndSlab(sets, np.zeros(len(self.coefficients)))
        self.hyperprior.variances[::size] = 2.5**2
        self.log_prior = 0.0  # with the coefficients integrated out
        self._steps, self._last_step, self._length = 0, 0 * self.coefficients, 1.0
        self.adopt(frame)

    def adopt(self, frame: ModelFrame) -> None:
        self.frame, some = frame, slice(None, None, len(frame.weights) // 2000 + 1)
        # Enough rows to tell how long a step is.
        self._values = frame.evaluated.values[self.functions, some]
        self._shares = frame.weights[some] / frame.weights[some].sum()
        limits = _LONGEST_STEPS[: len(self.coefficients) // len(self.functions)]
        self._metric = np.kron(np.diag(limits**-2), (self._values * self._shares) @ self._values.T)
        self._evaluate()

    def _evaluate(self) -> None:
        values = self.frame.evaluated.values
        rows = np.zeros((len(self.coefficients) // len(self.functions), len(values)))
        rows[:, self.functions] = self.coefficients.reshape(len(rows), -1)
        rows[0, 0] = 0
        own = [row @ values if row[1:].any() else row[0] for row in rows]
        self.log_spread: Floats = own[0].clip(-30, 30)
        self.null_odds: Floats = own[1].clip(-12, 12) if own[1:] else 0.0

    def step(
        self, scores: FloatArray, roots: FloatArray, centre: SpikeAndSlab
    ) -> tuple[float, float]:
        """From each row's scores and the roots of its information, both (predictors, rows).

        Returns about how many nats it gained, and the factor that the shape is to be stretched by.
        """
        weights, values = self.frame.weights, self.frame.evaluated.values
        information, score = cross_products(
            values, self.functions, roots * np.sqrt(weights), scores * weights
        )
        score += information @ self.coefficients
        self.hyperprior.update(information, score, _SLABS, centre)
        self._steps += 1
        variances, trial = self.hyperprior.variances, self._steps <= _TRIAL_STEPS
        for own in self.hyperprior.sets if trial else ():
            if own.line and own.column == PRECISION:  # a trend may show only from nearer to it
                variances[own.functions] += 0.25
        used = variances.nonzero()[0]
        posterior = information.take(used, 0).take(used, 1) + np.diag(1 / variances[used])
        self.covariance[:] = 0
        self.covariance[used[:, None], used], log_volume = inverse(posterior)
        step = self.covariance @ score - self.coefficients
        gained, pull = float(step @ information @ step) / 2, posterior @ step[used]
        # Shortening all of a long step would stall what the rows know well (Levenberg 1944).
        for _ in range(_MOST_DAMPINGS):
            if (reach := self._reach(step)) < 1.1:
                break
            long, metric = step[used], self._metric[used[:, None], used]
            posterior += (reach - 1) * (long @ pull) / (long @ metric @ long + TINY) * metric
            step[used] = np.linalg.solve(posterior, pull)
            gained = min(gained, float(step[used] @ pull))

        self._length = min(self._step_length(step, information), 1 / self._reach(step))
        self._last_step = step
        self.coefficients = self.coefficients + self._length * step
        kept, variances = self.coefficients[used], variances[used]
        self.log_prior = log_volume - (np.log(variances) + kept**2 / variances).sum() / 2
        self._evaluate()
        return np.inf if trial else gained, float(np.exp(self._length * step[0]))

    def _step_length(self, step: FloatArray, information: FloatArray) -> float:
        """That which would have been right for the last step (Barzilai and Borwein 1988), since
        squared scores can be far from the curvature.
        """
        pull = information @ self._last_step
        if not (before := self._last_step @ pull) > 0:
            return 1.0
        return min(max(self._length / max(float(1 - (step @ pull) / before), 0.6), 0.2), 3)

    def _reach(self, step: FloatArray) -> float:
        """Its length over the longest allowed."""
        squares = (step.reshape(-1, len(self.functions)) @ self._values) ** 2
        return max(*(squares**2 @ self._shares) ** 0.25 / _LONGEST_STEPS[: len(squares)], 1e-9)

    def restart(self) -> None:
        """For a new shape."""
        self.coefficients[0], self._last_step = 0, 0 * self._last_step

    def log_cost_of_constants(self) -> float:
        own = slice(None, None, len(self.functions))
        return 0.5 * np.log(self.covariance.diagonal()[own] / self.hyperprior.variances[own]).sum()

    def predictors(self) -> list[Predictor | None]:
        """The spread's, without its constant, and the nulls'."""
        used, size = np.flatnonzero(self.hyperprior.variances)[1:], len(self.functions)

        def predictor(own: IntArray) -> Predictor:
            covariance = self.covariance[own[:, None], own]
            return Predictor(self.functions[own % size], self.coefficients[own], covariance)

        return [
            predictor(own) if len(own) else None for own in (used[used < size], used[used >= size])
        ]
