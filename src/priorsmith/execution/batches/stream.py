"""Decide whether a table is read whole or in batches, and cut it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...io.batches import BatchSize, FileBatch, split_file
from ...io.paths import files_in
from ...io.reading import read_table
from ...io.table import Place, Table, joined
from ..engines.base import Promises
from ..engines.local import Local
from ..inputs import split_keywords

BATCH_ROWS, BATCH_BYTES = 250_000, 20 << 20
WHOLE_BATCHES = 4  # a file of no more is read whole
SMALL_BYTES = 1 << 16  # and one this small is not even measured
MOST_WHOLE_ROWS = 20_000_000  # for what cannot be done in batches


@dataclass(frozen=True, eq=False)
class Stream:
    """A table, as batches that are read when they are needed."""

    engine: Local
    name: str
    tables: Promises
    keywords: Mapping[str, Any]
    files: Sequence[int]  # which file each batch is from
    rows: int = 0  # as counted without parsing them, and so 0 for a Dask frame
    path: Path | None = None  # none for a Dask frame
    typed_alike: bool = False  # whether all the batches have the types that one file states

    @property
    def inputs(self) -> tuple[Path, ...]:
        return (self.path,) if self.path else ()

    def only(self, batches: Sequence[int]) -> "Stream":
        tables, files = ([own[number] for number in batches] for own in (self.tables, self.files))
        return replace(self, tables=tables, files=files)

    def whole(self, obstacle: str) -> Table:
        """Every batch as one table, for work that cannot be done on them apart."""
        tables: list[Table] = []
        for table in self.engine.each(self.tables, "Loading"):
            tables.append(table)
            if table.columns != tables[0].columns:
                problem = f"its columns are {table.listing()}, unlike those of the first file"
                raise table.error(problem)
            _check_held(obstacle, self.name, max(self.rows, sum(map(len, tables))))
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
    if not (forced or (path and _may_be_large(path))):
        return None
    _, options = split_keywords(keywords)
    if options.get("sheet") is not None:
        if forced:
            raise InputError("a sheet is chosen from one workbook: pass that file")
        return None
    engine = _cluster(address) if lazy or address else Local()
    if path is None:
        # Computed twice, a shuffled frame would have its rows in another order.
        tables = engine.map(partial(read_table, **options), engine.keep(data.to_delayed()))
        return Stream(engine, "the data frame", tables, keywords, [0] * len(tables))
    name = os.fspath(data)
    files = _split(engine, name, options.get("decimal"), obstacle)
    numbers, batches = zip(*((i, own) for i, file in enumerate(files) for own in file), strict=True)
    if not forced and (obstacle or len(batches) <= WHOLE_BATCHES):
        return None
    tables, rows = engine.map(FileBatch.read, batches), sum(own.rows for own in batches)
    alike = len(files) == 1 and batches[0].typed
    return Stream(engine, name, tables, keywords, numbers, rows, path, alike)


def check_fits_in_memory(name: str, obstacle: str) -> None:
    """Refuse, before long work, a file or a folder that has too many rows for this."""
    if _may_be_large(Path(name).expanduser()):
        _split(Local(), name, None, obstacle)


def _may_be_large(path: Path) -> bool:
    return path.is_dir() or (path.is_file() and path.stat().st_size > SMALL_BYTES)


def _cluster(address: str | None) -> Local:
    from ..engines.cluster import Cluster

    return Cluster(address)


def _split(
    engine: Local, name: str, decimal: str | None, obstacle: str | None
) -> list[list[FileBatch]]:
    """Each file's batches."""
    names, size = files_in(name), BatchSize(BATCH_ROWS, BATCH_BYTES)
    top, *paths = (Path(own).expanduser().absolute() for own in (name, *names))
    promises = engine.map(partial(split_file, top=top, decimal=decimal, size=size), names, paths)
    files = list(engine.each(promises, "Measuring", slow=len(promises) == 1))
    if obstacle:
        _check_held(obstacle, name, sum(batch.rows for own in files for batch in own))
    return files


def _check_held(obstacle: str, name: str, rows: int) -> None:
    if rows > MOST_WHOLE_ROWS:
        limit = f"the limit for that is {MOST_WHOLE_ROWS:,}, and {name} has {rows:,}"
        raise InputError(f"{obstacle} needs all the rows in memory; {limit}")
