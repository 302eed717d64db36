"""One table's rows, laid out for a regression on their covariates and groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...likelihoods import Likelihood
from ...numerics.arrays import FloatArray, present
from ...numerics.caching import cached_property
from ..coding import Term
from ..sample import DataScale, Sample, scattered
from .basis import PRECISION, Basis, Curves, Evaluated
from .effects import Factor, Nest, nests

SKETCH_ROWS = 6000  # of a larger table, that a search starts on
_SKETCH_GROUPS = 50  # the fewest that show their spread
_DENSE_WORK = 1e8  # rows times functions squared, up to which crossed groups are solved jointly
_DENSE_GROUPS = 30  # and so are this many, whatever the rows


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """Crossed factors with few groups join the basis, last. The others form nests."""

    data: Likelihood
    weights: FloatArray
    columns: FloatArray  # (rows, terms)
    data_scale: DataScale
    basis: Basis
    factors: Sequence[Factor] = ()
    nests: Sequence[Nest] = (Nest(),)

    @classmethod
    def of(
        cls, sample: Sample, data_scale: DataScale, terms: Sequence[Term], curves: Sequence[Curves]
    ) -> Self:
        """The levels of each term that has no curves are groups, with random effects."""
        data, weights = sample.data[0, :], np.ascontiguousarray(sample.weights[0])
        columns = np.empty((len(weights), 0)) if sample.columns is None else sample.columns[0]
        factors = [
            Factor.of(i, columns[:, i], len(term.levels))
            for i, term in enumerate(terms)
            if term.levels is not None and all(own.column != i for own in curves)
        ]
        first, *crossed = nests(factors)
        room = max(np.sqrt(_DENSE_WORK / len(weights)), _DENSE_GROUPS)
        curves, kept = list(curves), [first]
        for nest in reversed(crossed):
            if (size := sum(factor.labelled for factor in nest.factors)) > room:
                kept.append(nest)
                continue
            room -= size
            curves += [Curves.groups(own.column, own.labelled) for own in nest.factors]
        return cls(data, weights, columns, data_scale, Basis(curves), factors, kept)

    def sketch(self) -> Self:
        """Fewer rows to start a search on, in whole groups; or all, if that cannot be."""
        stride, (nest, *crossed) = len(self.weights) // SKETCH_ROWS, self.nests
        if stride < 2 or crossed or any(own.size < _SKETCH_GROUPS * stride for own in nest.factors):
            return self
        kept = scattered(len(self.weights), stride)
        if nest.factors:
            kept = np.flatnonzero(nest.factors[-1].codes % stride == 0)
            factors = tuple(own._replace(codes=own.codes[kept]) for own in nest.factors)
            nest = nest._replace(factors=factors)
        data, weights, columns = self.data[kept], self.weights[kept], self.columns[kept]
        return replace(self, data=data, weights=weights, columns=columns, nests=[nest])

    @cached_property
    def evaluated(self) -> Evaluated:
        return self.basis.at(self.columns, self.data.log_se)

    @cached_property
    def dense_factors(self) -> dict[int, slice]:
        """By column, where the groups of each factor that joined the basis lie."""
        grouping = {factor.column for factor in self.factors}
        return {own.column: place for own, place in self.basis if own.column in grouping}

    @property
    def covariates(self) -> list[tuple[Curves, slice]]:
        """The basis without those factors."""
        return [pair for pair in self.basis if pair[0].column not in self.dense_factors]

    def slopes(self) -> FloatArray:
        """The covariates', as combinations of coefficients. A curve's is its nearest line's."""
        found = [
            np.pad(own.slopes(), [(0, 0), (place.start, self.basis.size - place.stop)])
            for own, place in self.covariates
            if own.column != PRECISION
        ]
        return np.vstack([np.empty((0, self.basis.size)), *found])

    @cached_property
    def count(self) -> float:
        return float(self.weights.sum())

    @property
    def origin(self) -> float:
        return float(self.data_scale.origin[0])

    @property
    def noise(self) -> float:
        return float(self.data_scale.noise[0])

    @cached_property
    def unit(self) -> float:
        """The spread of the rows, less that which rare events have by chance on the link scale."""
        spread = float(self.data_scale.spread[0])
        if self.data.link.linear:  # where selected rows lie is an effect of their selection
            return float(np.hypot(spread, self.origin * self.data.selected))
        return max(np.sqrt(max(spread**2 - self.noise**2, 0)), min(spread, 0.45))


def smooth_curves(sample: Sample, terms: Sequence[Term]) -> list[Curves]:
    """The default's. A covariate that is constant in this group has none."""
    weights, found = sample.weights[0], []
    for i, term in enumerate(terms):
        x = present(sample.columns)[0, :, i]
        if term.levels is None:
            found.append(Curves.smooth(i, x, weights))
        elif not term.pooled:
            found.append(Curves.levels(i, x, weights, len(term.levels)))
    return [own for own in found if own is not None]


def straight_lines(sample: Sample, terms: Sequence[Term]) -> list[Curves]:
    """A parametric family's."""
    return [
        Curves.line(i, x, sample.weights[0])
        if term.levels is None
        else Curves.contrasts(i, x, sample.weights[0], len(term.levels))
        for i, (term, x) in enumerate(zip(terms, present(sample.columns)[0].T, strict=True))
        if not term.within
    ]
