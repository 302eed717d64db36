"""The one reader: a path, standard input or a data frame becomes a Table."""

import gzip
import os
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import polars as pl

from ..errors import InputError
from .delimited import read_lines, read_rows, to_utf8
from .excel import read_workbook
from .forks import require_threads
from .header import HEAD_ROWS, unique_names
from .layout import find_layout
from .numbers import NumberStyle
from .table import Place, Table, frame_of, series_of

_GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(source: Any, *, sheet: str | int | None = None, decimal: str | None = None) -> Table:
    """Read a file (its content tells the format), "-" for standard input, or a data frame.

    `sheet` is a workbook's sheet, by name or by number from 1. `decimal` is "." or ",".
    """
    require_threads()
    if not isinstance(source, str | os.PathLike):
        return _frame_table(source, decimal)
    name = "standard input" if source == "-" else os.fspath(source)
    with reading_errors(name):
        if source != "-":
            with Path(source).expanduser().open("rb") as file:
                place = Place(name, file=os.fstat(file.fileno()))
                return _file_table(file, place, sheet, decimal)
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped in")
        stream: Any = sys.stdin.buffer
        if isinstance(stream, BytesIO):  # a program has put its own bytes there
            return _file_table(BufferedReader(BytesIO(stream.read())), Place(name), sheet, decimal)
        return _file_table(stream, Place(name, file=os.fstat(stream.fileno())), sheet, decimal)


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    """Whatever goes wrong in reading a file is bad input, and names the file."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        problem = f"the Parquet data is damaged or cut short ({error})"
        raise InputError(f"cannot read {name}: {problem}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"cannot read {name}: the gzip data is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"cannot read {name}: {error}") from None


def unpacked(file: BufferedReader) -> IO[bytes]:
    """The file, or what it holds if it is gzipped."""
    return cast(IO[bytes], gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == _GZIP else file


def table_of(columns: Mapping[str, Any]) -> Table:
    """A table of arrays of one length. Single numbers are repeated."""
    require_threads()
    arrays = {name: np.atleast_1d(values) for name, values in columns.items()}
    lengths = {name: len(values) for name, values in arrays.items()}
    if len(longer := set(lengths.values()) - {1}) > 1:
        raise InputError(f"the columns differ in length: {lengths}")
    rows = longer.pop() if longer else 1
    frame = frame_of(
        series_of(name, values if len(values) == rows else values.repeat(rows, axis=0))
        for name, values in arrays.items()
    )
    return typed_table(frame, Place("the data"))


def typed_table(frame: pl.DataFrame, place: Place, decimal: str | None = None) -> Table:
    """A table whose columns already have types, though some numbers may still be text."""
    header = tuple(frame.columns)
    frame = frame.rename(dict(zip(header, unique_names(header), strict=True)))
    text = [cells.drop_nulls() for cells in frame.head(HEAD_ROWS) if cells.dtype == pl.String]
    style = NumberStyle.of((cells.to_list() for cells in text), decimal)
    return Table(frame, header, place, style)


def _file_table(file: BufferedReader, place: Place, sheet: Any, decimal: str | None) -> Table:
    magic = file.peek(4)[:4]
    if magic in WORKBOOKS:
        return read_workbook(file, place, sheet, decimal)
    if sheet is not None:
        raise InputError("--sheet was given, but this is not a workbook")
    if magic == PARQUET:
        frame = pl.read_parquet(file if file.seekable() else file.read())
        return typed_table(frame, place, decimal)
    text = to_utf8(read_lines(unpacked(file)))
    layout = find_layout(text, decimal)
    text = text[layout.bytes_above :]
    place = replace(place, first_line=layout.lines_above + 1)
    return read_rows(text, layout, place).without_empty_columns()


def _frame_table(source: Any, decimal: str | None) -> Table:
    place = Place("the data frame")
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return typed_table(source.lazy().collect(), place, decimal)
    if isinstance(source, Mapping):
        return typed_table(table_of(source).frame, place, decimal)
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(source, pandas.DataFrame):
        got = f"got a {type(source).__name__}; arrays go in as ps.Estimates(estimate, se) and so on"
        raise InputError(f"expected a path, or a pandas or Polars data frame, {got}")
    # An index that says something is read as columns too: for groups, totals and written files.
    index = source.index
    plain_index = index.nlevels == 1 and index.name is None and index.dtype.kind == "i"
    levels = [] if plain_index else [index.get_level_values(n) for n in range(index.nlevels)]
    levels = [level for level in levels if level.name not in source.columns]
    columns = [*levels, *(cells for _, cells in source.items())]
    header = tuple("" if cells.name is None else str(cells.name) for cells in columns)
    frame = frame_of(map(_from_pandas, unique_names(header), columns))
    return replace(typed_table(frame, place, decimal), header=header, pandas=source)


def _from_pandas(name: str, cells: Any) -> pl.Series:
    """Convert through NumPy, which needs no PyArrow and copes with columns of mixed objects."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub":
        return series_of(name, cells.to_numpy())
    values = cells.to_numpy(dtype=object, na_value=None).tolist()
    if cells.dtype.kind in "fiub":
        return pl.Series(name, values)
    return pl.Series(name, [None if cell is None else str(cell) for cell in values], pl.String)
