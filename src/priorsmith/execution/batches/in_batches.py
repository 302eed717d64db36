"""A row source of many batches, which stay on disk or on a cluster's workers.

A large group is worked on where it lies. Small ones go to their buckets, and results come back.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ...errors import InputError, RowNote
from ...io.table import Table, joined
from ...numerics.arrays import IntArray
from ...numerics.caching import cached_property
from ..engines.base import Promises
from ..engines.local import Local
from ..inputs import Source
from ..row_source import Columns, Path, RowSource
from ..rows import Part, Rows, stacked
from . import stream as limits
from . import writing
from .buckets import Buckets, with_small_groups
from .large_groups import gathered
from .ranks import with_running_means
from .stream import Stream


@dataclass(frozen=True, eq=False)
class InBatches(RowSource):
    engine: Local
    stream: Stream
    buckets: Buckets

    @cached_property
    def small_groups(self) -> Promises:
        return self.buckets.filled(self.engine, self.rows)

    @property
    def large_groups(self) -> dict[int, int]:
        return self.buckets.large_groups

    def columns(
        self, work: Callable[[Rows], Columns], title: str, ranked: bool = False
    ) -> Promises:
        rows = self.engine.map(self.buckets.left_in_place, self.rows)
        columns = self.engine.map(work, rows)
        if ranked:
            columns = with_running_means(self.engine, rows, columns, title)
        return with_small_groups(self.engine, columns, self.small_groups, work, title)

    def sample(self) -> Rows:
        most = self.buckets.capacity / prod(self.specimen.data.event_shape)
        return gathered(self.engine, self.rows, most)

    @property
    def tables(self) -> Promises:
        return self.stream.tables

    def write(self, tables: Callable[[], Promises], path: Path) -> None:
        writing.write(self.stream, len(self), tables, path)

    @cached_property
    def whole(self) -> Part:
        parts, table, stream = self.load(self.parts), self.joined(self.tables), self.stream
        table = replace(table, place=replace(table.place, name=stream.name, inputs=stream.inputs))
        rows = Rows.joined([part.rows for part in parts])
        notes = _joined_notes([part.rows.design.notes for part in parts], self.starts)
        design = replace(rows.design, labels=self.design.labels, notes=notes)
        each = [part.source.observed for part in parts]
        data = parts[0].source.data.replace(**stacked([own.data.columns for own in each]))
        observed = replace(
            each[0],
            data=data,
            table=table,
            arranged=table,
            sentences=self.specimen.reading,
            notes=_joined_notes([own.notes for own in each], self.starts),
            derived=stacked([own.derived for own in each]),
        )
        return Part(Source(data, table, observed, stream.keywords), Rows(rows.data, design))

    def load(self, promises: Promises) -> list[Any]:
        if len(self) > limits.MOST_WHOLE_ROWS:
            limit = f"{len(self):,} rows are more than the {limits.MOST_WHOLE_ROWS:,} that are held"
            raise InputError(f"{limit} in memory at once; write the table to a file")
        return super().load(promises)

    def joined(self, tables: Promises) -> Table:
        return joined(self.load(tables))

    def frame(self, tables: Promises) -> Any:
        """A Dask frame gives a lazy one."""
        if self.stream.path is not None:
            return super().frame(tables)
        from ..engines.cluster import lazy_frame

        frames = self.engine.map(_partition, self.tables, tables)
        return lazy_frame(self.engine, frames)


def _partition(given: Table, output: Table) -> Any:
    """With types for the added columns that allow gaps, so that every partition has the same."""
    added = output.frame.get_columns()[len(given.columns) :]
    words = {cells.name: "string" for cells in added if not cells.dtype.is_numeric()}
    whole = {cells.name: "Int64" for cells in added if cells.dtype.is_integer()}
    return output.native().astype(words | whole)


def _joined_notes(each: Sequence[Sequence[RowNote]], starts: IntArray) -> list[RowNote]:
    texts = dict.fromkeys(note.text for notes in each for note in notes)
    masks = {text: np.zeros(starts[-1], bool) for text in texts}
    for notes, start in zip(each, starts, strict=False):
        for rows, text in notes:
            masks[text][start : start + len(rows)] |= rows
    return [RowNote(rows, text) for text, rows in masks.items()]
