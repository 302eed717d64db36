"""What a method is given of a group that is too large to hold: bins, sums, or some of its rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...estimation.coding import Term
from ...estimation.learn import sample_of
from ...estimation.predictors.default import MOST_ROWS
from ...estimation.request import Request
from ...estimation.sample import Sample, TrainingSet, scattered
from ...estimation.signs.z_scores import ZScores
from ...likelihoods import Likelihood
from ...likelihoods.binning import Anchor, BinnedData
from ...numerics.arrays import FloatArray
from ...numerics.caching import cached_property
from ..engines.base import Engine, Promises, T
from ..row_source import RowSource
from ..rows import Rows, runs
from .ranks import Sorted, medians, merged_by_key

_STAND_INS = 20_000  # rows that show where to start the search for slopes


def trainings(
    source: RowSource, request: Request, default: bool
) -> Iterator[tuple[int, TrainingSet]]:
    """Each large group that has usable rows, and what its prior is learnt from."""
    engine, template = source.engine, source.specimen.data
    rows = usable_rows(source, list(source.large_groups))
    scores = _scores(engine, rows) if template.signed else {}
    if request.covariates:
        for group in source.large_groups:
            complete = engine.map(_with_all_covariates, usable_rows(source, [group]))
            if training := _Scattered.of(engine, engine.keep(complete)):
                yield group, replace(training, given_scores=scores.get(group))
        return
    # Bins lose the covariates and a sample's size, so the default gets some rows beside them.
    sized = request.follow_precision and template.precision_column == "size"
    for group, bins in sorted(_bins(engine, rows).items()):
        some = None
        if default and (request.terms or sized):
            some = _sample((), gathered(engine, usable_rows(source, [group]), MOST_ROWS))
        yield group, TrainingSet(some, bins, template, given_scores=scores.get(group))


def usable_rows(source: RowSource, groups: list[int]) -> Promises:
    return source.engine.map(partial(_usable_in, groups), source.rows)


def _usable_in(groups: list[int], rows: Rows) -> Rows:
    rows = rows.usable()
    return rows if rows.design.groups is None else rows[np.isin(rows.groups, groups)]


def gathered(engine: Engine, rows: Promises, most: float) -> Rows:
    """The rows in memory, or the share of them that `TrainingSet.gathered` would take."""
    sizes = np.array(list(engine.each(engine.map(len, rows), "Counting")))
    stride = max(int(np.ceil(sizes.sum() / most)), 1)
    picked = engine.map(partial(_one_in, stride), rows, (np.cumsum(sizes) - sizes).tolist())
    return Rows.joined(list(engine.each(picked, "Gathering")))


def _one_in(stride: int, rows: Rows, first: int) -> Rows:
    return rows if stride == 1 else rows[scattered(len(rows), stride, first)]


def _covariates(rows: Rows) -> FloatArray:
    assert rows.design.covariates is not None
    return rows.design.covariates


def _with_all_covariates(rows: Rows) -> Rows:
    return rows[~np.isnan(_covariates(rows)).any(axis=1)]


def _by_group(rows: Rows) -> dict[int, Likelihood]:
    return {group: rows.data[index] for group, index in runs(rows.groups)}


def _summaries(
    engine: Engine,
    rows: Promises,
    work: Callable[[int, Likelihood], T],
    merge: Callable[[list[T]], T],
) -> dict[int, T]:
    """For each group, `work` on its rows in every batch, merged."""
    each = engine.map(lambda own: {g: work(g, data) for g, data in _by_group(own).items()}, rows)
    return engine.total(each, partial(merged_by_key, lambda *both: merge([*both])), "Summarising")


def _scores(engine: Engine, rows: Promises) -> dict[int, ZScores]:
    def tally(_: int, data: Likelihood) -> ZScores:
        return ZScores.tally(data.z_scores(), data.weights)

    return _summaries(engine, rows, tally, ZScores.merged)


def _bins(engine: Engine, rows: Promises) -> dict[int, BinnedData]:
    """Each group's bins, about the same anchor as if all its rows were in memory."""

    def ordered(rows: Rows) -> dict[tuple[int, int], Sorted]:
        return {
            (group, axis): Sorted.of(column, data.weights)
            for group, data in _by_group(rows).items()
            for axis, column in enumerate(data.to_bins(data.normal_approximation())[:2])
        }

    def binned(group: int, data: Likelihood) -> BinnedData:
        anchor = Anchor(middle[group, 0], middle[group, 1])
        return BinnedData.of(data.to_bins(data.normal_approximation()), data.weights, anchor)

    middle = medians(engine, engine.keep(engine.map(ordered, rows)))
    return _summaries(engine, rows, binned, BinnedData.merged)


@dataclass(frozen=True, eq=False)
class _Scattered(TrainingSet):
    """One large group with slopes. A few rows set the scale; every likelihood sums them all."""

    @classmethod
    def of(cls, engine: Engine, batches: Promises) -> "_Scattered | None":
        sizes = np.array(list(engine.each(engine.map(len, batches), "Counting")))
        if not sizes.any():
            return None
        batches = [own for own, size in zip(batches, sizes, strict=True) if size]

        def over_all(work: Callable[[Sample], list[FloatArray]]) -> list[FloatArray]:
            sums = engine.map(lambda rows: work(_sample(rows.design.terms, rows)), batches)
            return engine.total(sums, lambda a, b: list(map(np.add, a, b)), "Finding slopes")

        pick = partial(_stand_ins, max(1, sizes.sum() // _STAND_INS))
        few = Rows.joined(list(engine.each(engine.map(pick, batches), "Sketching")))
        sample = replace(_sample(few.design.terms, few), over_all=over_all)
        return cls(sample, None, few.data[:1])

    @property
    def size(self) -> float:
        return np.inf

    @cached_property
    def sketch(self) -> Sample:
        return TrainingSet(replace(self.working, over_all=None)).sketch


def _sample(linear: Sequence[Term], rows: Rows) -> Sample:
    return sample_of(rows.data, rows.design.covariates, linear, (None, slice(None)), None)


def _stand_ins(stride: int, rows: Rows) -> Rows:
    """Every so many rows, with the weight of those between, and the extremes of each column."""
    columns = np.column_stack([*rows.data.normal_approximation()[:2], _covariates(rows)])
    picked = np.unique(np.r_[0 : len(columns) : stride, columns.argmin(0), columns.argmax(0)])
    weights = np.ones(len(columns)) if rows.data.weights is None else rows.data.weights
    regular, own = picked % stride == 0, weights[picked]
    own[regular] *= (weights.sum() - own[~regular].sum()) / own[regular].sum()
    few = rows[picked]
    return replace(few, data=few.data.replace(weights=own))
