"""One table's rows, laid out for a regression on their covariates and groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...likelihoods import Likelihood
from ...numerics.arrays import FloatArray, IntArray
from ...numerics.caching import cached_property
from ..sample import DataScale, Sample, scattered
from .basis import Basis, Curves, Evaluated
from .effects import Factor, Nest, nests

_DENSE_WORK = 1e8  # rows times functions squared, up to which crossed groups are solved jointly
_SKETCH_GROUPS = 50  # the fewest that show their spread
_DENSE_GROUPS = 30  # and so are this many, whatever the rows


@dataclass(frozen=True, eq=False)
class Problem:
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
        cls,
        sample: Sample,
        data_scale: DataScale,
        curves: Sequence[Curves],
        factors: Sequence[Factor],
    ) -> Self:
        data, weights = sample.data[0, :], np.ascontiguousarray(sample.weights[0])
        columns = np.empty((len(weights), 0)) if sample.columns is None else sample.columns[0]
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

    def sketch(self, rows: int) -> Self:
        """About this many rows to start a search on, in whole groups; or all, if that cannot be."""
        stride, (nest, *crossed) = len(self.weights) // rows, self.nests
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
    def count(self) -> float:
        return float(self.weights.sum())

    @property
    def origin(self) -> float:
        return float(self.data_scale.origin[0])

    @property
    def noise(self) -> float:
        return float(self.data_scale.noise[0])

    @property
    def unit(self) -> float:
        """The spread of the rows, less that which rare events have by chance on the link scale."""
        spread = float(self.data_scale.spread[0])
        if self.data.link.linear:  # where selected rows lie is an effect of their selection
            return float(np.hypot(spread, self.origin * self.data.selected))
        return max(np.sqrt(max(spread**2 - self.noise**2, 0)), min(spread, 0.45))

    def smallest_groups(self, nest: Nest) -> IntArray | None:
        return nest.factors[0].codes if nest.factors else None
