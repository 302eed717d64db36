"""One table's rows, laid out for a regression on their covariates and groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...likelihoods import Likelihood
from ...likelihoods.binning import STRIPE
from ...numerics.arrays import BoolArray, FloatArray
from ...numerics.caching import cached_property
from ..coding import Term, linear_design
from ..sample import DataScale, Sample, collinear, scattered
from .basis import PRECISION, Basis, Curves, Evaluated
from .effects import Factor, Nest, nests

SKETCH_ROWS = 6000  # of a larger table, that a search starts on
_DENSE_WORK = 1e8  # rows times functions squared, up to which crossed groups are solved jointly
_SKETCH_GROUPS = 50  # the fewest that show their spread
_DENSE_GROUPS = 30  # and so are this many, whatever the rows
_BENDS = 14
_OUTLYING = 100.0  # times the bulk of a covariate: a range that would decide a slope alone
_SAME = 0.98  # the correlation of ranks at which a covariate is the precision over again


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


def columns_of(sample: Sample) -> FloatArray:
    """(groups, rows, terms)."""
    return np.empty((*sample.shape, 0)) if sample.columns is None else sample.columns


def log_se_of(data: Likelihood) -> FloatArray:
    assert data.log_se is not None, "only rows that have a precision can follow it"
    return data.log_se


def factors_of(sample: Sample, terms: Sequence[Term], columns: Sequence[int]) -> list[Factor]:
    return [Factor.of(i, columns_of(sample)[0, :, i], len(terms[i].levels or ())) for i in columns]


def smooth_curves(sample: Sample, terms: Sequence[Term]) -> list[Curves]:
    """A covariate that is constant in this group has none."""
    weights, found = sample.weights[0], []
    for i, term in enumerate(terms):
        x = columns_of(sample)[0, :, i]
        if term.levels is None:
            found.append(Curves.smooth(i, x, weights, _bends(weights, _BENDS)))
        elif not term.pooled:
            found.append(Curves.levels(i, x, weights, len(term.levels)))
    return [own for own in found if own is not None]


def straight_lines(sample: Sample, terms: Sequence[Term]) -> list[Curves]:
    """A parametric family's slopes."""
    return [
        Curves.line(i, x, sample.weights[0])
        if term.levels is None
        else Curves.contrasts(i, x, sample.weights[0], len(term.levels))
        for i, (term, x) in enumerate(zip(terms, columns_of(sample)[0].T, strict=True))
        if not term.within
    ]


def suit_lines(sample: Sample, terms: Sequence[Term]) -> BoolArray:
    """The groups of a few rows that straight lines can serve.

    They cannot where there are group effects, missing or outlying values, or too many slopes.
    """
    if any(term.pooled for term in terms):
        return np.zeros(sample.shape[0], bool)
    design = linear_design(terms, columns_of(sample))
    known = np.nan_to_num(design)
    low, high = np.quantile(known, [0.15, 0.85], axis=1, method="nearest")
    outlying = (np.ptp(known, axis=1) > _OUTLYING * (high - low)) & (high > low)
    unsuited = np.isnan(design).any(axis=(1, 2)) | outlying.any(axis=1)
    roomy = sample.weights.sum(axis=1) > 2 * design.shape[-1]
    return roomy & ~unsuited & ~collinear(replace(sample, covariates=known))


def precision_curve(sample: Sample, terms: Sequence[Term]) -> Curves | None:
    """Unless a covariate says the same."""
    log_se, weights = log_se_of(sample.data), sample.weights[0]
    some = slice(None, None, len(weights) // 1000 + 1)
    for i, term in enumerate(terms):
        if term.levels is None and _agree(columns_of(sample)[0, some, i], log_se[0, some]):
            return None
    # Bends that are sharper than a few of the bins' stripes would fit the stripes.
    span = 4 * np.sqrt(np.cov(log_se[0], aweights=weights, ddof=0))
    bends = _bends(weights, span / (2 * STRIPE))
    return Curves.of_precision(log_se[0], weights, bends)


def _bends(weights: FloatArray, most: float) -> int:
    return int(min(most, weights.sum() / 4))


def _agree(first: FloatArray, second: FloatArray) -> bool:
    ranks = [np.searchsorted(np.sort(own), own) for own in (first, second)]
    return all(map(np.ptp, ranks)) and abs(np.asarray(np.corrcoef(ranks))[0, 1]) > _SAME
