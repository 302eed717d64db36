"""The posterior of a linear predictor with nested group effects, given a normal message from each
row. Groups are integrated out from the smallest up, so time and memory are linear.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from ...numerics.arrays import FloatArray, Floats, IntArray, blocks
from ...numerics.threads import in_parallel


def sums_by(codes: IntArray, values: FloatArray, size: int = 0) -> FloatArray:
    return np.bincount(codes, values, size).astype(float, copy=False)


def cross_products(
    values: FloatArray, functions: IntArray, roots: FloatArray, scores: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The information and the score for these functions' coefficients in one or more predictors.

    `scores` has each row's for each predictor, and `roots` the square roots of its information.
    """

    def block(rows: slice) -> tuple[FloatArray, FloatArray]:
        x = values[functions, rows]
        rooted = (roots[:, None, rows] * x).reshape(-1, x.shape[1])
        return rooted @ rooted.T, (scores[:, rows] @ x.T).ravel()

    # Blocks that fit the cache would keep the threads waiting for each other.
    parts = in_parallel(block, blocks(values.shape[1], len(functions) / 4))
    information, score = (np.sum(own, axis=0) for own in zip(*parts, strict=True))
    return information, score


class Factor(NamedTuple):
    """A column of group labels. Each row without one is in a group of its own, after the rest."""

    column: int
    codes: IntArray
    labelled: int  # how many groups have labels
    size: int

    @classmethod
    def of(cls, column: int, values: FloatArray, labelled: int) -> Self:
        missing = np.isnan(values)
        codes = np.where(missing, labelled + np.cumsum(missing) - 1, values).astype(np.intp)
        return cls(column, codes, labelled, labelled + int(missing.sum()))

    def parents(self, outer: "Factor") -> IntArray | None:
        """The group of `outer` that each of these lies in, unless some lie in several."""
        parents = np.zeros(self.size, np.intp)
        parents[self.codes] = outer.codes
        return parents if (parents[self.codes] == outer.codes).all() else None


class Nest(NamedTuple):
    """Factors that each lie within the next. It may have none."""

    factors: tuple[Factor, ...] = ()
    parents: tuple[IntArray, ...] = ()


def nests(factors: Sequence[Factor]) -> list[Nest]:
    """Factors as nests that cross each other, that of the most groups first."""
    found: list[Nest] = []
    for factor in sorted(factors, key=lambda factor: -factor.size):
        for i, nest in enumerate(found):
            if (parents := nest.factors[-1].parents(factor)) is not None:
                found[i] = Nest((*nest.factors, factor), (*nest.parents, parents))
                break
        else:
            found.append(Nest((factor,)))
    return found or [Nest()]


class Level(NamedTuple):
    """One factor's groups. With those of the groups around it, a group's effect is `mean`, plus
    `loading` times the coefficients' error, plus an error of its own with `variance`.
    """

    column: int
    sd: float  # of a new group's effect
    mean: FloatArray
    loading: FloatArray  # (functions, groups)
    variance: FloatArray


@dataclass(frozen=True, eq=False)
class Predictor:
    """A normal posterior for the coefficients of some of a basis's functions, and for groups."""

    functions: IntArray
    coefficients: FloatArray
    covariance: FloatArray
    levels: tuple[Level, ...] = ()  # the smallest groups first

    def padded(self, size: int) -> FloatArray:
        """A coefficient for each function of the basis."""
        return sums_by(self.functions, self.coefficients, size)

    def of_groups(self, counts: Mapping[int, int]) -> Self:
        """With only the first so many groups of each level, by its column."""
        levels = (
            Level(*level[:2], *(own[..., : counts[level.column]] for own in level[2:]))
            for level in self.levels
        )
        return replace(self, levels=tuple(levels))

    def mean(self, values: FloatArray, nest: Nest) -> FloatArray:
        """At the rows that it was fitted to."""
        mean = self.padded(len(values)) @ values
        return mean + self.levels[0].mean[nest.factors[0].codes] if self.levels else mean

    def at(
        self, values: FloatArray, codes: Sequence[IntArray] = ()
    ) -> tuple[FloatArray, FloatArray]:
        """The mean and variance at rows with these codes for each level: -1 for a new group."""
        x = values if len(self.functions) == len(values) else values[self.functions]
        mean, variance = self.coefficients @ x, np.zeros(x.shape[1])
        new: np.ndarray | None = None
        for level, groups in zip(self.levels, codes, strict=True):
            if new is None and groups.min() >= 0:
                x = x + level.loading.take(groups, 1)
                mean, variance = mean + level.mean[groups], level.variance[groups]
                break
            seen = groups >= 0 if new is None else new & (groups >= 0)
            new = ~seen if new is None else new & ~seen
            x = x + seen * level.loading.take(groups, 1)
            mean = mean + seen * level.mean[groups]
            variance = variance + seen * level.variance[groups] + new * level.sd**2
        return mean, variance + np.maximum(np.einsum("kn,kn->n", self.covariance @ x, x), 0)


class MessageSums(NamedTuple):
    """Normal messages, exp(shift * predictor - precision * predictor**2 / 2), added up."""

    information: FloatArray  # (functions, functions)
    score: FloatArray  # (functions,)
    groups: FloatArray | None = None  # (functions + 1, groups): precision times each, and shift

    @classmethod
    def of(
        cls,
        values: FloatArray,
        functions: IntArray,
        precision: FloatArray,
        shift: FloatArray,
        nest: Nest,
    ) -> Self:
        """The first of the functions is the constant."""
        groups = None
        if nest.factors:
            _, codes, _, count = nest.factors[0]
            terms = chain((precision * values[i] for i in functions), [shift])
            groups = np.array([sums_by(codes, row, count) for row in terms])
        return cls(
            *cross_products(values, functions, np.sqrt(precision)[None], shift[None]), groups
        )


class NormalPrior(NamedTuple):
    """A normal prior on the coefficients of some functions. The others are 0."""

    functions: IntArray
    precision: FloatArray
    mean: FloatArray
    log_scale: float  # the log of the product of its sds, where they are finite

    @classmethod
    def independent(cls, variances: FloatArray, mean: Floats = 0.0) -> Self:
        kept = np.flatnonzero(variances)
        own, mean = variances[kept], (mean + np.zeros(len(variances)))[kept]
        return cls(kept, np.diag(1 / own), mean, 0.5 * np.log(own[np.isfinite(own)]).sum())

    def with_sd(self, place: slice, sd: float) -> Self:
        """With this sd for some of its independent functions."""
        own = np.flatnonzero((place.start <= self.functions) & (self.functions < place.stop))
        precision = self.precision.copy()
        precision[own, own] = sd**-2
        log_scale = self.log_scale + np.log(sd**2 * self.precision[own, own]).sum() / 2
        return self._replace(precision=precision, log_scale=log_scale)


@dataclass(frozen=True, eq=False)
class Absorbed:
    """What the messages say about the coefficients, once the groups are integrated out."""

    information: FloatArray
    score: FloatArray
    nest: Nest
    sds: Sequence[float]
    steps: Sequence[tuple[FloatArray, FloatArray]]  # each level's sums, and share left to its prior
    log_volume: float

    @classmethod
    def of(cls, sums: MessageSums, nest: Nest, sds: Sequence[float]) -> Self:
        information, score, groups = sums
        steps, log_volume = [], 0.0
        for i, sd in enumerate(sds):
            assert groups is not None
            kept = 1 / (1 + sd**2 * groups[0])
            steps.append((groups, kept))
            left = groups * kept
            absorbed = sd**2 * (left[:-1] @ groups.T)
            information, score = information - absorbed[:, :-1], score - absorbed[:, -1]
            # The constant's entries are known without a subtraction, which could lose them.
            information[0] = information[:, 0] = left[:-1].sum(axis=1)
            score[0] = left[-1].sum()
            log_volume += 0.5 * np.log(kept).sum()
            if i < len(nest.parents):
                count = nest.factors[i + 1].size
                groups = np.array([sums_by(nest.parents[i], row, count) for row in left])
        return cls(information, score, nest, sds, steps, log_volume)

    def solved(self, prior: NormalPrior) -> "Solved":
        """The sums may be over every function, or over just those that the prior has."""
        whole = len(self.score) > len(prior.functions)
        used = prior.functions if whole else np.arange(len(self.score))
        covariance, log_volume = inverse(self.information[used[:, None], used] + prior.precision)
        coefficients = covariance @ (self.score[used] + prior.precision @ prior.mean)
        apart = coefficients - prior.mean
        penalty = float(apart @ prior.precision @ apart)
        levels: list[Level] = []
        effects, mean, loading, variance = {}, np.zeros(1), np.zeros((1, 1)), np.zeros(1)
        for i, (groups, kept) in reversed(list(enumerate(self.steps))):
            if levels:  # the moments of the groups around these
                mean, loading, variance = (own[..., self.nest.parents[i]] for own in levels[0][2:])
            sd, column = self.sds[i], self.nest.factors[i].column
            pull = kept * (groups[-1] - coefficients @ groups[used] - groups[0] * mean)
            effect, alone = sd**2 * pull, sd**2 * kept
            loads = kept * loading - alone * groups[used]
            levels.insert(0, Level(column, sd, mean + effect, loads, kept**2 * variance + alone))
            effects[column] = effect, loads - loading, alone + (1 - kept) ** 2 * variance
            penalty += float(effect @ pull)
        predictor = Predictor(prior.functions, coefficients, covariance, tuple(levels))
        log_prior = self.log_volume + log_volume - prior.log_scale - penalty / 2
        return Solved(predictor, log_prior, effects)


class Solved(NamedTuple):
    predictor: Predictor
    log_prior: float  # what the log evidence adds to the messages' value at the mean
    effects: Mapping[int, tuple[FloatArray, FloatArray, FloatArray]]  # a level's, less its parents'

    def effect_moments(self) -> dict[int, tuple[FloatArray, FloatArray]]:
        """By column, the posterior mean and variance of each level's own effects."""
        covariance = self.predictor.covariance
        return {
            column: (mean, variance + np.einsum("kg,kg->g", covariance @ loading, loading))
            for column, (mean, loading, variance) in self.effects.items()
        }


def inverse(precision: FloatArray) -> tuple[FloatArray, float]:
    """A covariance, and half its log determinant. Rounding cannot make it fail."""
    scale = 1 / np.sqrt(np.maximum(np.abs(precision.diagonal()), 1e-300))
    values, vectors = np.linalg.eigh(precision * scale * scale[:, None])
    values = np.maximum(values, 1e-14)
    root = vectors / np.sqrt(values) * scale[:, None]
    return root @ root.T, float(np.log(scale).sum() - 0.5 * np.log(values).sum())
