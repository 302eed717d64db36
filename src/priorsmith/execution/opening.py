"""From whatever a user passes as data to a row source."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ..columns.roles import Purpose
from ..errors import InputError
from ..likelihoods import Likelihood
from .design import Design, Structure, make_design
from .inputs import Source
from .row_source import InMemory, RowSource

_MOST_IN_DOUBT = 5_000_000  # rows that are read whole in case they hold arms or looks


def open_rows(
    data: Any,
    keywords: Mapping[str, Any],
    structure: Structure,
    cluster: str | None = None,
    known: Design | None = None,
    obstacle: str | None = None,
    purpose: Purpose | None = None,
) -> RowSource:
    """Large files, folders and Dask frames give many batches, and all else gives one.

    `known` has the groups and terms of a prior that the rows are to meet. `obstacle` names
    whatever cannot be done in batches.
    """
    given, structure = structure, structure if known is None else structure.completed(known)
    named = structure.named()
    if named is None:
        obstacle = "passing groups or covariates as arrays"
    columns = tuple(name for names in vars(named or Structure()).values() for name in names or ())
    purpose = (purpose or Purpose())._replace(columns=columns)
    if given.by is not None or given.within is not None:
        purpose = purpose._replace(grouping=False)
    stream = None
    if cluster or not isinstance(data, Likelihood | Source):  # arrays do without Polars
        from .batches.stream import open_stream

        stream = open_stream(data, keywords, cluster, obstacle)
    if stream:
        from .batches.scan import first_reading, scan

        if named is None:
            raise InputError(f"{obstacle} needs all the rows in memory: pass one file, or a frame")
        reading = first_reading(stream, purpose)
        doubtful = reading.implied.may_pair_rows and stream.path and not cluster
        if not (reading.obstacle or (doubtful and stream.rows <= _MOST_IN_DOUBT)):
            header = [*reading.header, *([reading.stack.column] if reading.stack else [])]
            if _lacks_groups(known, given, keywords, header):
                named, known = Structure(), None
            rows = scan(stream, reading, named, known)
            if (grouped := _implied(named, rows.specimen)) != named:
                rows = scan(stream, reading, grouped, known)
            return rows.in_memory() if obstacle else rows
        data = stream.whole(reading.obstacle or "pairing rows")
    source = Source.of(data, keywords, purpose)
    if _lacks_groups(known, given, keywords, source.table.columns if source.table else ()):
        structure, known = Structure(), None
    return InMemory.of(source, make_design(source, _implied(structure, source), known))


def _implied(structure: Structure, source: Source) -> Structure:
    """With the groups that the table's labels show."""
    by, within = source.implied[:2]
    return (
        replace(structure, by=list(by) or None, within=list(within) or None)
        if by or within
        else structure
    )


def _lacks_groups(
    known: Design | None, given: Structure, keywords: Mapping[str, Any], columns: Collection[str]
) -> bool:
    """Whether rows need the average of a prior whose groups the fitted table implied."""
    if known is None or not known.optional or given:
        return False
    return bool(keywords.get("flat")) or not {*known.by} <= {*columns}


def open_pooled(data: Any, keywords: Mapping[str, Any], structure: Structure) -> RowSource:
    """Rows that all measure one parameter, as one row."""
    if structure:
        raise InputError("pooled rows are one unit, so they have no groups or covariates")
    source = open_rows(data, keywords, structure, obstacle="pooling").specimen
    return InMemory.of(source.pooled(), Design())
