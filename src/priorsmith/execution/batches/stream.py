"""Decide whether a table is read whole or in batches, and cut it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import InputError
from ...io.paths import files_in
from ..engines.base import Nodes
from ..engines.local import Local
from ..inputs import split_keywords

if TYPE_CHECKING:
    from ...columns.roles import Roles
    from ...io.batches import FileBatch
    from ...io.table import Table

BATCH_ROWS, BATCH_BYTES = 250_000, 20 << 20
WHOLE_BATCHES = 4  # a file of no more is read whole
SMALL_BYTES = 1 << 16  # and one this small is not even measured
MOST_WHOLE_ROWS, MOST_WHOLE_BYTES = 20_000_000, 2 << 30  # for what cannot be done in batches


@dataclass(frozen=True, eq=False)
class Stream:
    """A table, as batches that are read when they are needed."""

    engine: Local
    name: str
    tables: Nodes
    roles: "Roles"
    keywords: Mapping[str, Any]
    files: Sequence[int]  # which file each batch is from
    file_count: int = 1
    path: Path | None = None  # none for a Dask frame
    typed_alike: bool = False  # whether all the batches have the types that one file states

    @property
    def inputs(self) -> tuple[Path, ...]:
        return (self.path,) if self.path else ()

    def only(self, batches: Sequence[int]) -> "Stream":
        tables, files = ([own[number] for number in batches] for own in (self.tables, self.files))
        return replace(self, tables=tables, files=files)

    def whole(self, obstacle: str) -> "Table":
        """Every batch as one table, for work that cannot be done on them apart."""
        from ...io.table import Place, joined

        tables: list[Table] = []
        for table in self.engine.each(self.tables, "Loading"):
            tables.append(table)
            if table.columns != tables[0].columns:
                problem = f"its columns are {table.listing()}, unlike those of the first file"
                raise table.error(problem)
            if sum(map(len, tables)) > MOST_WHOLE_ROWS:
                limit = f"the limit for that is {MOST_WHOLE_ROWS:,}"
                raise InputError(f"{obstacle} needs all the rows in memory; {limit}")
        table = joined(tables).without_empty_columns()
        return replace(table, place=Place(self.name, inputs=self.inputs))


def open_stream(
    data: Any,
    keywords: Mapping[str, Any],
    address: str | None,
    obstacle: str | None,
) -> Stream | None:
    """None if the data are to be read whole. `obstacle` is whatever would not work in batches."""
    lazy = hasattr(data, "to_delayed") and hasattr(data, "columns")
    named = isinstance(data, str | os.PathLike) and data != "-"
    if isinstance(address, str) and ":" not in address:
        raise InputError(
            f"--cluster is a Dask scheduler's address, such as tcp://host:8786, and {address!r} is "
            f"not one. For rows that come in clusters, use --within {address}"
        )
    if address and not (named or lazy):
        raise InputError("a cluster reads files, folders and Dask frames, and no other input")
    path = Path(data).expanduser().absolute() if named else None
    forced = bool(lazy or address or (path and path.is_dir()))
    if not (forced or (path and path.is_file() and path.stat().st_size > SMALL_BYTES)):
        return None
    roles, options = split_keywords(keywords)
    if options.get("sheet") is not None:
        if forced:
            raise InputError("a sheet is chosen from one workbook: pass that file")
        return None
    if options.get("decimal") not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', got {options['decimal']!r}")
    engine = _cluster(address) if lazy or address else Local()
    if path is None:
        # Computed twice, a shuffled frame would have its rows in another order.
        tables = engine.map(partial(_partition, options), engine.keep(data.to_delayed()))
        return Stream(engine, "the data frame", tables, roles, keywords, [0] * len(tables))
    name = os.fspath(data)
    files = _batches(engine, name, path, options.get("decimal"))
    if not forced and _is_read_whole(name, files[0], obstacle):
        return None
    tables = engine.map(methodcaller("read"), [batch for own in files for batch in own])
    numbers = [number for number, own in enumerate(files) for _ in own]
    alike = len(files) == 1 and files[0][0].typed
    return Stream(engine, name, tables, roles, keywords, numbers, len(files), path, alike)


def rows_if_large(name: str) -> int:
    """The rows of a folder or a large file, counted without parsing them; otherwise 0."""
    path = Path(name).expanduser().absolute()
    if not (path.is_dir() or (path.is_file() and path.stat().st_size > SMALL_BYTES)):
        return 0
    return sum(batch.rows for own in _batches(Local(), name, path, None) for batch in own)


def _cluster(address: str | None) -> Local:
    from ..engines.cluster import Cluster

    return Cluster(address)


def _batches(engine: Local, name: str, path: Path, decimal: str | None) -> list[list["FileBatch"]]:
    from ...io.batches import BatchSize, split_file

    scale = 2 if engine.remote else 1  # a cluster spends milliseconds on each task
    names, size = files_in(name), BatchSize(scale * BATCH_ROWS, scale * BATCH_BYTES)
    paths = [Path(own).expanduser().absolute() for own in names]
    nodes = engine.map(partial(split_file, top=path, decimal=decimal, size=size), names, paths)
    return list(engine.each(nodes, "Measuring", slow=len(nodes) == 1))


def _is_read_whole(name: str, batches: list["FileBatch"], obstacle: str | None) -> bool:
    first, rows = batches[0], sum(batch.rows for batch in batches)
    if first.reader is None and first.path.stat().st_size > MOST_WHOLE_BYTES:
        limit = f"only Parquet, and text that is not UTF-16, may pass {MOST_WHOLE_BYTES >> 30} GB"
        raise InputError(f"cannot read {name}: {limit}")
    if obstacle and rows > MOST_WHOLE_ROWS:
        limit = f"the limit for that is {MOST_WHOLE_ROWS:,}, and {name} has {rows:,}"
        raise InputError(f"{obstacle} needs all the rows in memory; {limit}")
    return bool(obstacle) or len(batches) <= WHOLE_BATCHES


def _partition(options: Mapping[str, Any], frame: Any) -> "Table":
    from ...io.reading import read_table

    return read_table(frame, **options)
