"""The centre, spread and share of nulls as smooth functions of the covariates, learnt in turn."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...numerics.arrays import FloatArray
from .centre import CentreFit
from .dispersion import Dispersion
from .effects import Absorbed, NormalPrior
from .model_frame import ModelFrame
from .shape import FAR, FREE, Expansion, KernelMixture, Moves, RowScores, scored
from .spike_and_slab import CENTRE, NULLS, SPREAD, SpikeAndSlab, function_sets

MOST_STEPS = 25
_VAGUENESS = 4.0  # the sd of the prior on the average centre, in units of the data's spread
_NUDGE = 1e-3  # of the log spread
_STILL_TO_GAIN = 5.0  # at most, over what the last step promised


@dataclass(eq=False)
class Regression:
    frame: ModelFrame
    shape: KernelMixture
    centre: CentreFit
    hyperprior: SpikeAndSlab  # of the centre's functions
    dispersion: Dispersion
    log_score: float = -np.inf  # before the last step: of each row, under the others' fit
    gain: float = np.inf  # about how many nats that step gained

    @classmethod
    def of(cls, frame: ModelFrame, shape: KernelMixture, held: bool = False) -> Self:
        """From a centre at the origin, where it stays if `held`."""
        variances, mean = np.zeros((2, frame.basis.size))
        linear = frame.data.link.linear
        vague = _VAGUENESS * frame.unit if linear else max(_VAGUENESS, 1.5 * frame.unit)
        variances[0] = (1e-6 * frame.noise if held else vague) ** 2
        if frame.data.selected and not held:  # a tail alone cannot bound its centre from behind
            variances[0], mean[0] = frame.unit**2, -frame.origin
        centre = CentreFit.of(frame, NormalPrior.independent(variances, mean))
        centre.start_at(frame.origin + mean[0])
        hyperprior = SpikeAndSlab([] if held else list(function_sets(frame, CENTRE)), variances)
        return cls(frame, shape, centre, hyperprior, Dispersion(frame, shape.has_nulls))

    def adopt(self, frame: ModelFrame) -> None:
        """Go on with other rows of the same table."""
        self.frame, self.centre = frame, replace(self.centre, frame=frame, slack=0.0)
        self.dispersion.adopt(frame)
        if frame.factors:  # most groups are new
            self.centre.refresh(self.expanded())

    def reshape(self, shape: KernelMixture) -> None:
        self.shape = shape
        self.dispersion.restart()
        self.centre.refresh(self.expanded())

    def expanded(self, shape: KernelMixture | None = None) -> Expansion:
        log_spread, null_odds = self.dispersion.log_spread, self.dispersion.null_odds
        return self.centre.expanded(shape or self.shape, log_spread, null_odds)

    def scores(self) -> RowScores:
        return scored(self.expanded(), *self.centre.left_out)

    @property
    def moves(self) -> Moves:
        return Moves(*self.centre.left_out, self.dispersion.log_spread, self.dispersion.null_odds)

    @property
    def hope(self) -> float:
        """The most that its log score is likely to reach."""
        return self.log_score + _STILL_TO_GAIN * self.gain

    def converge(self, tolerance: float, least: float = -np.inf) -> None:
        """Or give up, once it has no hope of a log score of `least`."""
        for _ in range(MOST_STEPS):
            self.step()
            if self.gain < tolerance or self.hope < least:
                break

    def step(self) -> None:
        """One round for every part."""
        centre, expansion = self.centre, self.expanded()
        scores = scored(expansion, *centre.left_out)
        self.log_score, self.gain = float(self.frame.weights @ scores.value), np.inf
        if centre.solved:  # until there is a centre, the spread about it means nothing
            self.gain, stretch = self.dispersion.step(
                *self._dispersion_scores(scores), self.hyperprior
            )
            self.shape = self._with_far_weights(scores).moved(factor=stretch)
        self.gain += centre.refresh(expansion, scores, self._choose_functions)
        self.gain += centre.rescale_groups()

    def _dispersion_scores(self, scores: RowScores) -> tuple[FloatArray, FloatArray]:
        """Each row's scores for the spread and the nulls, and the roots of its information."""
        shape, dispersion, weights = self.shape, self.dispersion, self.frame.weights
        found = roots = self._spread_scores(scores)[None]
        if shape.has_nulls:
            found = roots = np.array([found[0], shape.null_scores(scores, dispersion.null_odds)])
        elif not shape.centres[shape.roles == FREE].any():
            # Squared scores alone are noisy, and a bell's own information trusts its tails.
            seen = shape.widths**2 @ (scores.shares * scores.curvatures)
            known = (seen * np.exp(2 * dispersion.log_spread)) ** 2
            known *= weights @ found[0] ** 2 / (weights @ known + 1e-300)
            roots = np.sqrt((known + found**2) / 2)
        # Rows of one group repeat each other's scores.
        leverage = self.centre.total(self.centre.cavities).variance * scores.curvature
        return found, roots / np.sqrt(1 - leverage.clip(0, 0.5))

    def _spread_scores(self, scores: RowScores) -> FloatArray:
        log_spread, null_odds = self.dispersion.log_spread, self.dispersion.null_odds
        if self.frame.data.link.linear:
            return self.shape.spread_scores(scores, log_spread)
        # A skewed kernel does not widen as a blur would, so it takes a finite difference.
        wider = self.centre.expanded(self.shape, log_spread + _NUDGE, null_odds)
        return (scored(wider, *self.centre.left_out).value - scores.value) / _NUDGE

    def _choose_functions(self, rows: Absorbed) -> NormalPrior:
        frame, variances = self.frame, self.hyperprior.variances
        mean = self.centre.prior.mean[0] * (np.arange(len(variances)) == 0)
        for column, place in frame.dense_factors.items():
            variances[place] = self.centre.sds[column] ** 2
        least = 0.3 * np.hypot(self.shape.moments[1], 0.3 * min(frame.noise, frame.unit))
        slab = min(least, frame.unit), frame.unit
        self.hyperprior.update(
            rows.information, rows.score - rows.information @ mean, {CENTRE: slab}
        )
        return NormalPrior.independent(variances, mean)

    def _with_far_weights(self, scores: RowScores) -> KernelMixture:
        """An EM step for the weights of the kernels for outliers."""
        free, far = self.shape.roles == FREE, self.shape.roles == FAR
        rows, weights = scores.shares @ self.frame.weights, self.shape.weights.copy()
        weights[far] = np.minimum((rows[far] + 0.1) / (rows[free | far].sum() + 1), 0.1)
        weights[free] *= (1 - weights[far].sum()) / weights[free].sum()
        return replace(self.shape, weights=weights)

    def log_evidence(self) -> float:
        centre, dispersion = self.centre, self.dispersion
        given_the_rest = centre.evidence(centre.linearised(self.expanded()), centre.sds)[0]
        return (
            given_the_rest
            + self.hyperprior.log_cost
            + dispersion.log_prior
            + dispersion.hyperprior.log_cost
        )

    def log_cost_of_constants(self) -> float:
        """Their part in the log evidence. A prior without predictors pays that too."""
        ratio = self.centre.solved[0].predictor.covariance[0, 0] / self.hyperprior.variances[0]
        return self.dispersion.log_cost_of_constants() + 0.5 * np.log(ratio)

    def probabilities(self, column: int | None = None) -> tuple[float, float, float]:
        """That the centre, the spread and the nulls follow any covariate, or this one."""
        spread, nulls = (self.dispersion.hyperprior.probability(i, column) for i in (SPREAD, NULLS))
        return self.hyperprior.probability(CENTRE, column), spread, nulls

    def probability(self, column: int | None = None) -> float:
        """That any of them does."""
        return 1 - float(np.prod(1 - np.array(self.probabilities(column))))
