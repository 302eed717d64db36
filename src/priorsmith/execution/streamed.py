"""A row source of many batches, which stay on disk or on a cluster's workers.

A large group is worked on where it lies. Small ones go to their buckets, and results come back.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import prod
from operator import or_
from typing import Any

import numpy as np

from ..errors import InputError, RowNote
from ..io.paths import protect
from ..io.table import Table, joined
from ..numerics.arrays import FloatArray, IntArray
from ..numerics.caching import cached_property
from . import rows as batch_rows
from . import stream as limits
from . import writing
from .engines import Local, Nodes
from .inputs import Source
from .large_groups import gathered
from .ranks import Sorted, interpolated, s_value_curves
from .row_source import Columns, Path, RowSource, RunningMean, of_whole_groups
from .rows import Buckets, Part, Rows, runs, stacked
from .stream import Stream

Curves = Mapping[Any, tuple[FloatArray, FloatArray]]
_Key = tuple[str, int, int]  # a column, its outcome and a group
_Returned = tuple[IntArray, Columns]  # some rows of a batch, and their results


@dataclass(frozen=True, eq=False)
class Streamed(RowSource):
    engine: Local
    stream: Stream
    buckets: Buckets

    @cached_property
    def small_groups(self) -> Nodes:
        engine, buckets = self.engine, self.buckets
        if not buckets.count:
            return []
        sorted_out = engine.map(buckets.sorted_out, self.rows, range(len(self.parts)))
        return engine.map(Rows.joined, engine.regroup(sorted_out, buckets.count, "Grouping"))

    @property
    def large_groups(self) -> dict[int, int]:
        large = np.flatnonzero(self.buckets.large)
        return dict(zip(large.tolist(), self.buckets.sizes[large].tolist(), strict=True))

    def columns(self, work: Callable[[Rows], Columns], title: str, ranked: bool = False) -> Nodes:
        engine, count = self.engine, len(self.parts)
        rows = engine.map(self.buckets.left_in_place, self.rows)
        columns = engine.map(work, rows)
        if ranked:
            columns = engine.keep(columns)
            curves = s_value_curves(engine, engine.map(_sorted, rows, columns), title)
            means = engine.map(partial(_running_means, curves), rows, columns)
            columns = engine.map(or_, columns, engine.keep(means))
        if not self.small_groups:
            return columns
        addressed = engine.map(partial(_addressed, work), self.small_groups)
        return engine.map(_filled_in, columns, engine.regroup(addressed, count, title, slow=True))

    def sample(self) -> Rows:
        most = batch_rows.BUCKET_ROWS / prod(self.specimen.data.event_shape)
        return gathered(self.engine, self.rows, most)

    @property
    def tables(self) -> Nodes:
        return self.stream.tables

    def protect(self, path: Path) -> None:
        protect(path, self.stream.inputs)

    def write(self, tables: Callable[[], Nodes], path: Path) -> None:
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

    def load(self, nodes: Nodes) -> list[Any]:
        if len(self) > limits.MOST_WHOLE_ROWS:
            limit = f"{len(self):,} rows are more than the {limits.MOST_WHOLE_ROWS:,} that are held"
            raise InputError(f"{limit} in memory at once; write the table to a file")
        return list(self.engine.each(nodes, "Loading"))

    def joined(self, tables: Nodes) -> Table:
        return joined(self.load(tables))

    def frame(self, tables: Nodes) -> Any:
        """A Dask frame gives a lazy one."""
        if self.stream.path is not None:
            return super().frame(tables)
        from .cluster import lazy_frame

        frames = self.engine.map(_partition, self.tables, tables)
        return lazy_frame(self.engine, frames)


def _partition(given: Table, output: Table) -> Any:
    """With types for the added columns that allow gaps, so that every partition has the same."""
    added = output.frame.get_columns()[len(given.columns) :]
    words = {cells.name: "string" for cells in added if not cells.dtype.is_numeric()}
    whole = {cells.name: "Int64" for cells in added if cells.dtype.is_integer()}
    return output.native().astype(words | whole)


def _to_rank(rows: Rows, columns: Columns) -> Iterator[tuple[_Key, Any, FloatArray]]:
    """Each set of values that is ranked together, and an index to its rows."""
    asked = {name: own for name, own in columns.items() if isinstance(own, RunningMean)}
    for (name, column), (group, own) in product(asked.items(), runs(rows.groups)):
        for line, values in enumerate(column.lines):
            yield (name, line, group), own, values[own]


def _sorted(rows: Rows, columns: Columns) -> dict[_Key, Sorted]:
    weights = rows.data.weights
    return {
        key: Sorted.of(values, None if weights is None else weights[own])
        for key, own, values in _to_rank(rows, columns)
    }


def _running_means(curves: Curves, rows: Rows, columns: Columns) -> Columns:
    asked = {name: own for name, own in columns.items() if isinstance(own, RunningMean)}
    means = {name: np.full(own.lines.shape, np.nan) for name, own in asked.items()}
    for key, own, values in _to_rank(rows, columns):
        if key in curves:
            means[key[0]][key[1], own] = interpolated(values, *curves[key])
    return {name: means[name].T.reshape(own.values.shape) for name, own in asked.items()}


def _addressed(work: Callable[[Rows], Columns], bucket: Rows) -> dict[int, _Returned]:
    """A bucket's results, by the batch that they go back to."""
    columns, origin = of_whole_groups(work, bucket), bucket.origin
    assert origin is not None
    return {
        batch: (origin[own, 1], {name: column[own] for name, column in columns.items()})
        for batch, own in runs(origin[:, 0])
    }


def _filled_in(columns: Columns, returned: Sequence[_Returned]) -> Columns:
    """A batch's columns, with those of its rows that went to a bucket."""
    columns = {name: column.copy() for name, column in columns.items()}
    for places, values in returned:
        for name, column in values.items():
            columns[name][places] = column
    return columns


def _joined_notes(each: Sequence[Sequence[RowNote]], starts: IntArray) -> list[RowNote]:
    texts = dict.fromkeys(note.text for notes in each for note in notes)
    masks = {text: np.zeros(starts[-1], bool) for text in texts}
    for notes, start in zip(each, starts, strict=False):
        for rows, text in notes:
            masks[text][start : start + len(rows)] |= rows
    return [RowNote(rows, text) for text, rows in masks.items()]
