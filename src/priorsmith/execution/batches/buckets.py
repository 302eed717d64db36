"""The shuffle that brings each small group's rows together, and sends their results back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...numerics.arrays import BoolArray, IntArray
from ..engines.base import Promises
from ..engines.local import Local
from ..row_source import Columns, of_whole_groups
from ..rows import Rows, runs

BUCKET_ROWS = 1_000_000  # a group of no more is held whole, and treated just as in memory
_Returned = tuple[IntArray, Columns]  # some rows of a batch, and their results


@dataclass(frozen=True, eq=False)
class Buckets:
    """Small groups, packed so that each bucket fits in memory."""

    of_group: IntArray  # -1 for a large group or one with no rows; a last -1 serves for group -1
    large: BoolArray  # with a last False
    sizes: IntArray
    capacity: int

    @classmethod
    def of(cls, sizes: IntArray) -> "Buckets":
        sizes = np.r_[sizes, 0]
        large, of_group = sizes > BUCKET_ROWS, np.full(len(sizes), -1)
        small = np.flatnonzero(~large & (sizes > 0))
        ends, start = np.r_[0, np.cumsum(sizes[small])], 0
        while start < len(small):
            stop = int(np.searchsorted(ends, ends[start] + BUCKET_ROWS, "right")) - 1
            of_group[small[start:stop]], start = of_group[small[start - 1]] + 1, stop
        return cls(of_group, large, sizes, BUCKET_ROWS)

    @property
    def count(self) -> int:
        return int(self.of_group.max()) + 1

    @property
    def large_groups(self) -> dict[int, int]:
        """Their sizes."""
        large = np.flatnonzero(self.large)
        return dict(zip(large.tolist(), self.sizes[large].tolist(), strict=True))

    def filled(self, engine: Local, batches: Promises) -> Promises:
        """Each bucket's `Rows`, which are marked with where they came from."""
        if not self.count:
            return []
        sorted_out = engine.map(self._sorted_out, batches, range(len(batches)))
        return engine.map(Rows.joined, engine.regroup(sorted_out, self.count, "Grouping"))

    def _sorted_out(self, rows: Rows, batch: int) -> dict[int, Rows]:
        origin = np.column_stack([np.full(len(rows), batch), np.arange(len(rows))])
        rows = replace(rows, origin=origin)
        return {bucket: rows[own] for bucket, own in runs(self.of_group[rows.groups])}

    def left_in_place(self, rows: Rows) -> Rows:
        """A batch in which only the rows of large groups have a group."""
        if not self.count:
            return rows
        return rows.regrouped(np.where(self.large[rows.groups], rows.groups, -1))


def with_small_groups(
    engine: Local, columns: Promises, buckets: Promises, work: Callable[[Rows], Columns], title: str
) -> Promises:
    """Each batch's columns, with what `work` gives those of its rows that are in buckets."""
    if not buckets:
        return columns
    addressed = engine.map(partial(_addressed, work), buckets)
    returned = engine.regroup(addressed, len(columns), title, slow=True)
    return engine.map(_filled_in, columns, returned)


def _addressed(work: Callable[[Rows], Columns], bucket: Rows) -> dict[int, _Returned]:
    """A bucket's results, by the batch that they go back to."""
    columns, origin = of_whole_groups(work, bucket), bucket.origin
    assert origin is not None
    return {
        batch: (origin[own, 1], {name: column[own] for name, column in columns.items()})
        for batch, own in runs(origin[:, 0])
    }


def _filled_in(columns: Columns, returned: Sequence[_Returned]) -> Columns:
    columns = {name: column.copy() for name, column in columns.items()}
    for places, values in returned:
        for name, column in values.items():
            columns[name][places] = column
    return columns
