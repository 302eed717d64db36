"""The first pass: read every batch alike, keep its numbers, and learn what only the whole shows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from ...columns.deciding import decide
from ...columns.reading import Observed, Reading, Tally
from ...columns.roles import Purpose
from ...errors import InputError
from ...estimation.coding import Term
from ...io.table import Table, frame_of
from ..design import (
    Design,
    Structure,
    check_terms,
    function_of,
    group_codes,
    make_design,
    named_column,
)
from ..engines.base import Promises, T
from ..inputs import Source, TableColumn, split_keywords
from ..rows import Part, Rows
from .buckets import Buckets
from .in_batches import InBatches
from .stream import Stream

_Labels = dict[tuple[str, ...], pl.DataFrame]  # the distinct ones of some columns


class _BatchStats(NamedTuple):
    """A batch's part in the facts of the whole table."""

    rows: int = 0
    tally: Tally | None = None  # none if it has no rows
    labels: _Labels | None = None


@dataclass(frozen=True)
class _Schema:
    """What the first batch showed, by which all are read."""

    reading: Reading
    specimen: Observed
    by: tuple[str, ...]
    terms: Sequence[tuple[Term, str | None]]  # each with its column; a factor has no levels yet
    controls: tuple[str, ...]

    @classmethod
    def of(cls, reading: Reading, structure: Structure, table: Table) -> "_Schema":
        observed = reading.observe(table)
        table = observed.table
        source = Source(observed.data, table, observed)

        def found(names: Sequence[str] | None) -> tuple[str, ...]:
            return tuple(table.cells(name).name for name in names or ())

        terms = [_covariate(source, table, name) for name in structure.covariates or ()]
        terms += [(Term(name, (), within=True), name) for name in found(structure.within)]
        return cls(
            reading, _made_up(observed), found(structure.by), terms, found(structure.controls)
        )

    def read(self, table: Table, number: int) -> tuple[Observed | None, _BatchStats | InputError]:
        """A batch's data, with only those columns that its design needs."""
        if not len(table):
            return None, _BatchStats()
        try:
            observed = self.reading.observe(replace(table, pandas=None), number)
            labels = self._distinct_labels(observed.table)
        except InputError as error:  # it is raised in its turn
            return None, error.with_traceback(None)
        table = observed.table
        needed = {*self.by, *self.controls, *(column for _, column in self.terms)}
        slim = table.without({*table.columns} - needed)
        kept = replace(observed, arranged=slim, table=slim, tally=None)
        return kept, _BatchStats(len(table), observed.tally, labels)

    def _distinct_labels(self, table: Table) -> _Labels:
        factors = [(column,) for term, column in self.terms if column and term.levels is not None]
        return {
            names: frame_of(map(table.label_text, names)).unique(maintain_order=True)
            for names in filter(None, [self.by, *factors])
        }

    def design(self, labels: _Labels, all_labels: Mapping[str, pl.Series]) -> Design:
        """The whole table's groups and terms, with no rows."""
        bare = replace(self.specimen.table, all_labels=all_labels)
        terms = tuple(
            term._replace(levels=tuple(bare.labels(column)[1]))
            if column and term.levels is not None
            else term
            for term, column in self.terms
        )
        if not self.by:
            return Design(terms=terms)
        for name in self.by:  # a fault in the labels must not be blamed on a row of those below
            bare.labels(name)
        distinct = replace(bare, frame=labels[self.by])
        _, names = group_codes([TableColumn(distinct, name) for name in self.by])
        return Design(labels=names, by=self.by, terms=terms)


def first_reading(stream: Stream, purpose: Purpose) -> Reading:
    """How the table is read."""
    roles, _ = split_keywords(stream.keywords)
    return _of_first_rows(stream, partial(decide, roles=roles, purpose=purpose))


def scan(stream: Stream, reading: Reading, structure: Structure, known: Design | None) -> InBatches:
    """Read every batch, and code its groups and covariates as `known` does, if it is given."""
    engine, schema = stream.engine, _of_first_rows(stream, partial(_Schema.of, reading, structure))
    joined = [f"Joined {stream.files[-1] + 1:,} files."] if stream.files[-1] else []
    read, stats, labels = _read_all(stream, schema)
    filled = [number for number, own in enumerate(stats) if own.tally]
    tallies, stream = [own.tally for own in stats if own.tally], stream.only(filled)
    settled = reading.settled(tallies, stream.files)
    read = [read[number] for number in filled]
    if settled.totals:
        read, stats, labels = _read_all(stream, replace(schema, reading=settled))

    starts = np.cumsum([0, *(own.rows for own in stats if own.tally)])
    said, bare = [*joined, *settled.sentences], schema.specimen.table
    bare = replace(bare, place=replace(bare.place, inputs=stream.inputs))
    observed = replace(schema.specimen, table=bare, sentences=said, implied=settled.implied)
    specimen = Source(observed.data, None, observed)
    all_labels = {cells.name: cells.unique() for own in labels.values() for cells in own}
    design = schema.design(labels, all_labels)
    if known is None:
        check_terms(specimen, design, starts[-1])
    design = known or design

    code = partial(_coded, structure, design, all_labels)
    parts, sizes = engine.map(code, read, _first_rows(stream.files, stats)), starts[-1:]
    if structure:
        parts, count = engine.keep(parts), len(design.labels or [0])
        each = engine.map(lambda part: part.rows.sizes(count), parts)
        sizes = engine.total(each, np.add, "Counting")
    empty = settled.empty_columns if stream.path else frozenset()
    tables = engine.map(lambda table: reading.arranged(table.without(empty)), stream.tables)
    stream = replace(stream, tables=tables)
    return InBatches(engine, parts, starts, specimen, design, stream, Buckets.of(sizes))


def _of_first_rows(stream: Stream, work: Callable[[Table], T]) -> T:
    """`work` on the first batch that has any."""
    for table in stream.tables:
        found = stream.engine.one(lambda own: work(own) if len(own) else None, table)
        if found is not None:
            return found
    raise InputError(f"{stream.name}: there are no observations: the table has no rows")


def _covariate(source: Source, table: Table, name: str) -> tuple[Term, str | None]:
    if (column := named_column(source, name)) is None:
        return Term(name), None
    function = function_of(name, column)
    has_words = table.sample(column.name) and not column.is_numeric()
    is_factor = function == "factor" or (not function and has_words)
    return Term(name, () if is_factor else None), table.cells(column.name).name


def _made_up(observed: Observed) -> Observed:
    """Data of the same kind, which hold nothing of any row."""
    data = observed.data[:1]
    data = data.replace(**{name: np.ones_like(own) for name, own in data.columns.items()})
    bare = replace(observed.table, frame=observed.table.frame.clear(), pandas=None)
    observed = replace(observed, data=data, arranged=bare, table=bare, notes=[], derived={})
    return replace(observed, shared_control=None, tally=None)


def _read_all(stream: Stream, schema: _Schema) -> tuple[Promises, list[_BatchStats], _Labels]:
    engine = stream.engine
    stats: list[_BatchStats] = []
    labels: _Labels = {}
    read = engine.keep(engine.map(schema.read, stream.tables, range(len(stream.tables))))
    with closing(engine.each(engine.map(itemgetter(1), read), "Reading")) as values:
        for number, own in enumerate(values):
            if isinstance(own, InputError):  # now that its rows can be numbered, say which
                earlier = stats[stream.files.index(stream.files[number]) :]
                before = sum(batch.tally.rows for batch in earlier if batch.tally)
                fault = partial(_fault, schema, number, before)
                raise engine.one(fault, stream.tables[number])
            for names, new in (own.labels or {}).items():
                labels[names] = pl.concat([labels.get(names, new), new]).unique(maintain_order=True)
            stats.append(own._replace(labels=None))
    return read, stats, labels


def _fault(schema: _Schema, number: int, first_row: int, table: Table) -> InputError:
    _, error = schema.read(_placed(table, first_row), number)
    assert isinstance(error, InputError)
    return error


def _first_rows(files: Sequence[int], stats: Sequence[_BatchStats]) -> list[int]:
    """How many of its file's rows lie above each batch that has any."""
    rows = np.array([own.tally.rows for own in stats if own.tally])
    above = np.cumsum(rows) - rows
    return (above - above[np.searchsorted(files, files)]).tolist()


def _placed(table: Table, first_row: int) -> Table:
    return replace(table, place=replace(table.place, first_row=first_row))


def _coded(
    structure: Structure,
    known: Design,
    all_labels: Mapping[str, pl.Series],
    read: tuple[Observed, _BatchStats],
    first_row: int,
) -> Part:
    observed, _ = read
    table = replace(_placed(observed.table, first_row), all_labels=all_labels)
    source = Source(observed.data, table, replace(observed, arranged=table, table=table))
    # The labels are left off, since there may be more of them than rows.
    design = replace(make_design(source, structure, known), labels=None)
    return Part(source, Rows(source.data, design))
