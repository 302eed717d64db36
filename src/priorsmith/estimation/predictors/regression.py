"""The centre, spread and share of nulls as smooth functions of the covariates, learnt in turn."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...numerics.arrays import FloatArray
from .centre import CentreFit, Messages
from .dispersion import Dispersion, candidate_sets
from .effects import NormalPrior
from .model_frame import ModelFrame
from .shape import FAR, FREE, Expansion, KernelMixture, Moves, RowScores, scored
from .spike_and_slab import SpikeAndSlab

_VAGUENESS = 4.0  # the sd of the prior on the average centre, in units of the data's spread


@dataclass(eq=False)
class Regression:
    frame: ModelFrame
    shape: KernelMixture
    centre: CentreFit
    hyperprior: SpikeAndSlab  # of the centre's functions
    dispersion: Dispersion

    @classmethod
    def of(cls, frame: ModelFrame, shape: KernelMixture, held: bool = False) -> Self:
        """From a centre at the origin, where it stays if `held`."""
        variances = np.zeros(frame.basis.size)
        linear = frame.data.link.linear
        vague = _VAGUENESS * frame.unit if linear else max(_VAGUENESS, 1.5 * frame.unit)
        variances[0], mean = (1e-6 * frame.noise if held else vague) ** 2, 0 * variances
        if frame.data.selected and not held:  # a tail alone cannot bound its centre from behind
            variances[0], mean[0] = frame.unit**2, -frame.origin
        for place in frame.dense_factors.values():
            variances[place] = 1
        found = [] if held else list(candidate_sets(frame.basis, list(frame.dense_factors), True))
        sds = dict.fromkeys((factor.column for factor in frame.factors), frame.unit / 2)
        centre = CentreFit(frame, NormalPrior.independent(variances, mean), sds)
        centre.start_at(frame.origin + mean[0])
        return cls(
            frame, shape, centre, SpikeAndSlab(found, variances), Dispersion(frame, shape.has_nulls)
        )

    def adopt(self, frame: ModelFrame) -> None:
        """Go on with other rows of the same table."""
        self.frame, self.centre = frame, replace(self.centre, frame=frame, slack=0.0)
        self.dispersion.adopt(frame)
        if frame.factors:  # most groups are new
            self.centre.refresh(self.expanded())

    def expanded(self, shape: KernelMixture | None = None) -> Expansion:
        dispersion = self.dispersion
        return self.centre.expanded(
            shape or self.shape, dispersion.log_spread, dispersion.null_odds
        )

    def scores(self) -> RowScores:
        return scored(self.expanded(), *self.centre.left_out)

    @property
    def moves(self) -> Moves:
        return Moves(*self.centre.left_out, self.dispersion.log_spread, self.dispersion.null_odds)

    @property
    def spread(self) -> float:
        """The sd of the real effects about their centre, for a typical row."""
        return self.shape.moments[1] * float(np.exp(self.dispersion.coefficients[0]))

    def converge(self, steps: int = 25, tolerance: float = 0.03) -> None:
        for _ in range(steps):
            if self.step() < tolerance:
                break

    def step(self) -> float:
        """One round for every part. Returns about how many nats it gained."""
        frame, centre, dispersion = self.frame, self.centre, self.dispersion
        expansion = self.expanded()
        scores = scored(expansion, *centre.left_out)
        gained = np.inf
        if centre.solved:  # until there is a centre, the spread about it means nothing
            dispersion.expect(
                {own.column: self.probabilities(own.column)[0] for own in frame.basis.curves}
            )
            gained = dispersion.step(*self._tilt_scores(scores), frame.weights)
            self._weigh_far_kernel(scores)
        for i in range(len(frame.nests)):
            scores = scored(expansion, *centre.left_out) if i else scores
            messages = Messages.of(scores, centre.cavities[i])
            absorbed = centre.absorbed(i, centre.sums(i, messages, every_function=True), centre.sds)
            if not i:
                self._weigh_functions(absorbed.information, absorbed.score)
            gained += centre.accept(i, absorbed.solved(centre.prior_of(i, centre.sds)), messages)
        return gained + centre.rescale_groups()

    def _tilt_scores(self, scores: RowScores) -> tuple[FloatArray, FloatArray]:
        """Each row's scores for the spread and the nulls, and the roots of its information."""
        shape, dispersion, weights = self.shape, self.dispersion, self.frame.weights
        found = roots = shape.spread_scores(scores, dispersion.log_spread)[None]
        if shape.has_nulls:
            found = roots = np.vstack([found, shape.null_scores(scores, dispersion.null_odds)])
        elif not shape.centres[shape.roles == FREE].any():
            # Squared scores alone are noisy, and a bell's own information trusts its tails.
            seen = np.einsum("kn,kn,k->n", scores.shares, scores.curvatures, shape.widths**2)
            known = (seen * np.exp(2 * dispersion.log_spread)) ** 2
            known *= weights @ found[0] ** 2 / (weights @ known + 1e-300)
            roots = np.sqrt((known + found**2) / 2)
        # Rows of one group repeat each other's scores.
        leverage = self.centre.total(self.centre.cavities).variance * scores.curvature
        return found, roots / np.sqrt(1 - np.clip(leverage, 0, 0.5))

    def _weigh_functions(self, information: FloatArray, score: FloatArray) -> None:
        variances, dense = self.hyperprior.variances, self.frame.dense_factors
        mean = self.centre.prior.mean[0] * (np.arange(len(score)) == 0)
        score = score - information @ mean
        for column, place in dense.items():
            variances[place] = self.centre.sds[column] ** 2
        unit = self.frame.unit
        least = min(0.3 * np.hypot(self.spread, 0.3 * min(self.frame.noise, unit)), unit)
        self.hyperprior.update(
            information, score, [(least, unit)] * len(self.hyperprior.candidates)
        )
        for place in dense.values():
            variances[place] = 1
        self.centre.prior = NormalPrior.independent(variances, mean)

    def _weigh_far_kernel(self, scores: RowScores) -> None:
        free, far = self.shape.roles == FREE, self.shape.roles == FAR
        if far.any():
            rows = scores.shares @ self.frame.weights
            weights = self.shape.weights.copy()
            weights[far] = np.minimum((rows[far] + 0.1) / (rows[free | far].sum() + 1), 0.1)
            weights[free] *= (1 - weights[far].sum()) / weights[free].sum()
            self.shape = replace(self.shape, weights=weights)

    @property
    def log_cost(self) -> float:
        """What the evidence lacks, with just the centre integrated out."""
        return (
            self.dispersion.log_prior
            + self.dispersion.hyperprior.log_cost
            + self.hyperprior.log_cost
        )

    def log_evidence(self) -> float:
        rows = self.centre.linearised(self.expanded())
        return self.centre.evidence(rows, self.centre.sds)[0] + self.log_cost

    def log_likelihood(self) -> float:
        """The log evidence, less what the constants cost: the plain prior pays that too."""
        dispersion, own = self.dispersion, slice(None, None, len(self.dispersion.functions))
        ratios = dispersion.covariance.diagonal()[own] / dispersion.hyperprior.variances[own]
        ratio = self.centre.solved[0].predictor.covariance[0, 0] / self.hyperprior.variances[0]
        return self.log_evidence() - 0.5 * float(np.log(ratios).sum() + np.log(ratio))

    def probabilities(self, column: int | None = None) -> tuple[float, float, float]:
        """That the centre, the spread and the nulls follow any covariate, or this one."""
        off = np.ones(3)
        for first, hyperprior in enumerate((self.hyperprior, self.dispersion.hyperprior)):
            for own, probability in zip(
                hyperprior.candidates, hyperprior.probabilities, strict=True
            ):
                if column in (None, own.column):
                    part = first + first * (own.functions[0] >= len(self.dispersion.functions))
                    off[part] *= 1 - probability
        centre, spread, nulls = (1 - off).tolist()
        return centre, spread, nulls

    def probability(self, column: int | None = None) -> float:
        """That any of them does."""
        return 1 - float(np.prod(1 - np.array(self.probabilities(column))))
