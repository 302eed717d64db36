"""The rows' centres, by expectation propagation (Minka 2001).

Each row sends the predictor a normal message, and is scored by its cavity: the predictor's
distribution without that message. For normal effects and errors this is exact.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from ...numerics.arrays import TINY, FloatArray, Floats, blocks
from ...numerics.threads import in_parallel
from .effects import Absorbed, MessageSums, NormalPrior, Predictor, Solved
from .model_frame import ModelFrame
from .shape import Expansion, KernelMixture, Moves, RowScores, scored

_LONGEST_STEP = 1.5  # of a centre on a log or logit scale, where Newton's method can overshoot
_MOST_LOST = 0.25  # nats a row, since a message without its floor holds only near its cavity


class Normals(NamedTuple):
    mean: FloatArray
    variance: FloatArray


def added(parts: Sequence[Normals]) -> Normals:
    """The sum of independent ones."""
    return parts[0] if len(parts) == 1 else Normals(*np.sum(parts, axis=0))


class Messages(NamedTuple):
    """exp(height + slope * gap - precision * gap**2 / 2), for a predictor `gap` from `about`."""

    about: FloatArray
    slope: FloatArray
    precision: FloatArray

    @classmethod
    def of(cls, scores: RowScores, cavity: Normals, floored: bool = True) -> "Messages":
        """Those that give each row's predictor the mean and variance of its true posterior.

        Only `floored` ones have a precision that is sure to keep a group in place.
        """
        curvature = np.maximum(scores.curvature, scores.least_curvature if floored else -np.inf)
        gain = 1 / np.maximum(1 - cavity.variance * curvature, 1e-12)
        return cls(cavity.mean, scores.slope * gain, curvature * gain)

    def removed_from(self, posterior: Normals, share: Floats, widest: Floats) -> Normals:
        """The cavity, without this share of each message. Its variance is at most `widest`."""
        mean, variance = posterior
        left = np.maximum(1 - share * self.precision * variance, variance / (widest + TINY))
        variance = variance / np.minimum(np.maximum(left, 1e-12), 1)
        pull = share * (self.slope - self.precision * (mean - self.about))
        return Normals(mean - variance * pull, variance)

    def log_height(self, cavity: Normals) -> FloatArray:
        """What makes each message average 1 over its cavity."""
        gain = 1 + cavity.variance * self.precision
        return 0.5 * (np.log(gain) - self.slope**2 * cavity.variance / gain)

    def at(self, predictor: FloatArray) -> FloatArray:
        gap = predictor - self.about
        return gap * (self.slope - 0.5 * self.precision * gap)

    def log_over(self, other: "Messages", cavity: Normals, posterior: Normals) -> FloatArray:
        """The log of each over the `other` of the same cavity, averaged over the posterior."""
        mean, variance = posterior
        ours, theirs = (
            own.log_height(cavity) + own.at(mean) - own.precision * variance / 2
            for own in (self, other)
        )
        return ours - theirs


class Linearised(NamedTuple):
    """The rows' messages under one shape, for each nest."""

    messages: Sequence[Messages]
    sums: Sequence[MessageSums]
    log_height: float  # in all, with the rows' own log marginals
    unfloored: Sequence[Messages]  # where they differ, and there are groups


@dataclass(eq=False)
class CentreFit:
    """The centre is the origin plus a predictor for each nest. The first has the covariates.

    Each has a constant, so each sees its groups about their own average. Predictors of nests
    that cross are taken as independent, which errs by about one part in their number of groups.
    """

    frame: ModelFrame
    prior: NormalPrior
    sds: dict[int, float]  # of each factor's effects, by column
    slack: Floats = 0.0  # each row's variance from the covariates that it lacks
    solved: list[Solved] = field(default_factory=list)

    @classmethod
    def of(cls, frame: ModelFrame, prior: NormalPrior) -> Self:
        return cls(frame, prior, {factor.column: frame.unit / 2 for factor in frame.factors})

    def __post_init__(self) -> None:
        self.posteriors = [self._at_rows(i, own.predictor) for i, own in enumerate(self.solved)]
        for _ in self.frame.nests[len(self.solved) :]:
            self.posteriors.append(Normals(*np.zeros((2, len(self.frame.weights)))))
        self.cavities = list(self.posteriors)

    def start_at(self, centre: float) -> None:
        self.posteriors[0].mean[:] = centre - self.frame.origin

    def total(self, parts: Sequence[Normals]) -> Normals:
        mean, variance = added(parts)
        return Normals(self.frame.origin + mean, variance)

    def expanded(self, shape: KernelMixture, log_spread: Floats, null_odds: Floats) -> Expansion:
        data = self.frame.data
        about = (
            self.left_out
            if data.selected or shape.expands_by_kernel(data)
            else self.total(self.posteriors)
        )
        return shape.expanded(data, Moves(*about, log_spread, null_odds))

    @property
    def left_out(self) -> Normals:
        """Each row's centre, as the other rows see it."""
        mean, variance = self.total(self.cavities)
        return Normals(mean, variance + self.slack)

    def _absorbed(self, i: int, sums: MessageSums, sds: Mapping[int, float]) -> Absorbed:
        nest = self.frame.nests[i]
        return Absorbed.of(sums, nest, [sds[factor.column] for factor in nest.factors])

    def _sums(self, i: int, messages: Messages, every_function: bool = False) -> MessageSums:
        """Over the functions in use, unless the others are to be weighed too."""
        weights, values = self.frame.weights, self.frame.evaluated.values
        precision = weights * messages.precision
        shift = weights * messages.slope + precision * messages.about
        functions = np.arange(len(values)) if every_function else self.prior.functions
        functions = functions[:1] if i else functions
        return MessageSums.of(values, functions, precision, shift, self.frame.nests[i])

    def _prior_of(self, i: int, sds: Mapping[int, float]) -> NormalPrior:
        if i:
            return NormalPrior.independent(np.array([(1e3 * self.frame.unit) ** 2]))
        prior = self.prior
        for column, place in self.frame.dense_factors.items():
            prior = prior.with_sd(place, max(sds[column], 1e-9 * self.frame.noise))
        return prior

    def _accept(self, i: int, solved: Solved, messages: Messages) -> float:
        """Take a nest's new posterior, and return about how many nats that gained."""
        frame, before = self.frame, self.posteriors[i].mean
        mean, variance = self._at_rows(i, solved.predictor)
        share = np.minimum(frame.weights, 1)
        cavity = messages.removed_from(Normals(mean, variance), share, np.inf)
        if not frame.data.link.linear:
            held = np.clip(mean, before - _LONGEST_STEP, before + _LONGEST_STEP)
            cavity, mean = cavity._replace(mean=cavity.mean + held - mean), held
        self.posteriors[i], self.cavities[i] = Normals(mean, variance), cavity
        self.solved[i : i + 1] = [solved]
        if not i and (doubt := frame.evaluated.doubt) is not None:
            self.slack = frame.basis.variation(solved.predictor.padded(frame.basis.size)) @ doubt
        return float(frame.weights @ (messages.precision * (mean - before) ** 2)) / 2

    def refresh(
        self,
        expansion: Expansion,
        scores: RowScores | None = None,
        choose_prior: Callable[[Absorbed], NormalPrior] | None = None,
    ) -> float:
        """One round of messages, from the rows' `scores` if they are at hand. Returns its gain.

        `choose_prior` sees what the rows say of every function, those not in use included.
        """
        gained = 0.0
        for i in range(len(self.frame.nests)):
            scores = scored(expansion, *self.left_out) if i or scores is None else scores
            messages = Messages.of(scores, self.cavities[i])
            rows = self._absorbed(i, self._sums(i, messages, bool(choose_prior)), self.sds)
            if choose_prior and not i:
                self.prior = choose_prior(rows)
            gained += self._accept(i, rows.solved(self._prior_of(i, self.sds)), messages)
        return gained

    def linearised(self, expansion: Expansion) -> Linearised:
        scores = scored(expansion, *self.left_out)
        if scores.seen is not None:  # the tangent of the selection's term cannot promise too much
            scores = scores._replace(curvature=scores.curvature + np.fmax(scores.seen.curvature, 0))
        messages = [Messages.of(scores, cavity) for cavity in self.cavities]
        heights = (
            own.log_height(cavity) for own, cavity in zip(messages, self.cavities, strict=True)
        )
        sums = [self._sums(i, own) for i, own in enumerate(messages)]
        differ = self.frame.factors and (scores.curvature < scores.least_curvature).any()
        unfloored = [Messages.of(scores, own, floored=False) for own in self.cavities if differ]
        log_height = float(self.frame.weights @ sum(heights, scores.value))
        return Linearised(messages, sums, log_height, unfloored)

    def evidence(
        self, rows: Linearised, sds: Mapping[int, float], integrated: bool = True
    ) -> tuple[float, list[Solved]]:
        """The log marginal likelihood with these sds, and the posteriors there.

        The coefficients are integrated out, or else held at their best.
        """
        frame, total, found = self.frame, rows.log_height, []
        first_group = min((place.start for place in frame.dense_factors.values()), default=np.inf)
        for i, (messages, sums) in enumerate(zip(rows.messages, rows.sums, strict=True)):
            found.append(self._absorbed(i, sums, sds).solved(self._prior_of(i, sds)))
            predictor = found[-1].predictor
            if rows.unfloored:  # the floor's precision would pass for a sign that groups are alike
                mean, _ = posterior = self._at_rows(i, predictor)
                lost = rows.unfloored[i].log_over(messages, self.cavities[i], posterior)
                total += _MOST_LOST * float(frame.weights @ np.tanh(lost / _MOST_LOST))
            else:
                mean = predictor.mean(frame.evaluated.values, frame.nests[i])
            total += float(frame.weights @ messages.at(mean)) + found[-1].log_prior
            if not integrated:
                fixed = predictor.functions < first_group
                total -= 0.5 * np.linalg.slogdet(predictor.covariance[fixed][:, fixed])[1]
        return float(total), found

    def _at_rows(self, i: int, predictor: Predictor) -> Normals:
        values, factors = self.frame.evaluated.values, self.frame.nests[i].factors

        def block(rows: slice) -> tuple[FloatArray, FloatArray]:
            return predictor.at(values[:, rows], [factor.codes[rows] for factor in factors])

        parts = in_parallel(block, blocks(values.shape[1], len(predictor.functions) / 4))
        return Normals(*map(np.concatenate, zip(*parts, strict=True)))

    def rescale_groups(self) -> float:
        """MacKay's step for each factor's sd. Returns about how many nats that gained."""
        moments = dict(chain(*(own.effect_moments().items() for own in self.solved)))
        predictor = self.solved[0].predictor
        for column, place in self.frame.dense_factors.items():
            own = (place.start <= predictor.functions) & (predictor.functions < place.stop)
            moments[column] = predictor.coefficients[own], predictor.covariance.diagonal()[own]
        gained = 0.0
        for column, (mean, variance) in moments.items():
            before = self.sds[column]
            seen = np.clip(1 - variance / before**2, 0, 1)
            # Half a group's worth of pull, so that an sd which the rows allow to be 0 stays finite.
            sd = np.sqrt((mean @ mean + 0.5 * before**2) / (seen.sum() + 1e-9))
            self.sds[column] = np.clip(sd, before / 3, min(3 * before, 30 * self.frame.unit))
            gained += (seen @ seen) * np.log(self.sds[column] / before) ** 2
        return gained
