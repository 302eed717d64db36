"""Which sets of functions a predictor needs: a spike at 0 and a slab on each one's variance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...numerics.arrays import FloatArray, IntArray
from .basis import PRECISION
from .model_frame import ModelFrame

CENTRE, SPREAD, NULLS = range(3)  # the model's predictors
_DISPERSION_BENDS = 5  # the spread and the nulls are seen less sharply than the centre
_ALONGSIDE = 0.6  # the probability that what moves the centre moves the others too
_LEAST_PROBABILITY = 0.1  # below which a set is left out
_RUNGS = np.linspace(0, 1, 40)


class FunctionSet(NamedTuple):
    functions: IntArray
    probability: float  # that it matters, before the data
    predictor: int
    column: int  # of its covariate
    line: bool  # whether it is the first of that covariate's sets


def function_sets(frame: ModelFrame, predictor: int) -> Iterator[FunctionSet]:
    """The more covariates there are, the less is expected of each."""
    covariates = frame.covariates
    given = sum(own.column != PRECISION for own, _ in covariates)
    for own, place in covariates:
        share = 1 if predictor == CENTRE else 0.5
        probability = 0.2 if own.column == PRECISION else share / (1 + given)
        whole = predictor == CENTRE or own.knots is None
        start = place.start
        for number, size in enumerate(own.sets):
            functions = start + np.arange(size if whole else min(size, 1 + _DISPERSION_BENDS))
            expected = probability / 3 if number else probability
            yield FunctionSet(functions, expected, predictor, own.column, not number)
            start += size


@dataclass(eq=False)
class SpikeAndSlab:
    """Each set in turn gets the one variance that shrinks it as its posterior would on average.

    So a curve's flexibility is learnt, and it fades in as the evidence for it grows.
    """

    sets: Sequence[FunctionSet]
    variances: FloatArray  # for every function; those of no set stay as given
    probabilities: list[float] = field(init=False)
    log_cost: float = 0.0  # the log evidence over all variances, less that at these

    def __post_init__(self) -> None:
        self.probabilities = [0.0] * len(self.sets)

    def probability(self, predictor: int, column: int | None = None) -> float:
        """That this predictor follows any covariate, or this one."""
        off = 1.0
        for own, probability in zip(self.sets, self.probabilities, strict=True):
            if own.predictor == predictor and column in (None, own.column):
                off *= 1 - probability
        return 1 - off

    def update(
        self,
        information: FloatArray,
        score: FloatArray,
        slabs: dict[int, tuple[float, float]],
        centre: "SpikeAndSlab | None" = None,
    ) -> None:
        """One sweep, for coefficients about 0. Each predictor's slab is level in log sd between
        its two `slabs`. A line is more probable where the `centre` follows its covariate.
        """
        self.log_cost, rungs = 0.0, {key: _slab(*own) for key, own in slabs.items()}
        for i, (functions, before, predictor, column, line) in enumerate(self.sets):
            if centre and line:
                before = max(before, _ALONGSIDE * centre.probability(CENTRE, column))
            self.variances[functions], self.probabilities[i] = 0, 0.0
            strengths, squares = self._given_the_rest(functions, information, score)
            if not (top := strengths[-1]) > 0:
                continue
            strengths = np.maximum(strengths, 1e-12 * top)
            variances, log_weights = rungs[predictor]
            log_odds = _log_bayes_factors(variances[:, None], strengths, squares) + log_weights
            log_odds += np.log(before / (1 - before))
            total = np.logaddexp.reduce(log_odds, initial=0)
            off = np.exp(-total)
            fade = min(max((1 - off) / _LEAST_PROBABILITY - 1, 0), 1)
            shrinkage = off + np.exp(log_odds - total) @ (1 / (1 + variances * top))
            variance = fade * max(1 / shrinkage - 1, 0) / top
            self.variances[functions], self.probabilities[i] = variance, fade * (1 - off)
            self.log_cost += total - _log_bayes_factors(variance, strengths, squares)

    def _given_the_rest(
        self, own: IntArray, information: FloatArray, score: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The information and squared score along a set's principal axes, the others integrated."""
        rest = self.variances.nonzero()[0]
        rows = information.take(rest, 0)
        shared, system = rows.take(own, 1), rows.take(rest, 1)
        system.flat[:: len(rest) + 1] += 1 / self.variances[rest] + 1e-12 * system.diagonal()
        explained = np.linalg.solve(system, shared).T
        left = information.take(own, 0).take(own, 1) - explained @ shared
        strengths, axes = np.linalg.eigh(left)
        return strengths, ((score[own] - explained @ score[rest]) @ axes) ** 2


def _slab(low: float, high: float) -> tuple[FloatArray, FloatArray]:
    """Variances, and their log weights."""
    sds = low / 30 * (600 * high / low) ** _RUNGS
    weights = sds / (np.hypot(sds, low) * np.hypot(sds, high))
    return sds**2, np.log(weights / weights.sum())


def _log_bayes_factors(
    variances: FloatArray, strengths: FloatArray, squares: FloatArray
) -> FloatArray:
    """Of each prior variance, against 0."""
    ratio = variances * strengths
    return 0.5 * (variances * squares / (1 + ratio) - np.log1p(ratio)).sum(axis=-1)
