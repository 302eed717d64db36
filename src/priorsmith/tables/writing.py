"""Write a table in the format that a file name asks for."""

import gzip
import os
import sys
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import polars as pl

from ..errors import InputError
from .atomic import atomic_path

if TYPE_CHECKING:
    from .table import Table

_SEPARATORS = {"": ",", ".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t"}
_BLOCK_ROWS = 1 << 17


def output_format(path: str | os.PathLike[str]) -> tuple[str, bool]:
    """The extension that names the format, and whether to gzip. Worth asking before long work."""
    name = Path(path).name.lower()
    extension, zipped = Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")
    if extension not in _SEPARATORS and (zipped or extension not in (".parquet", ".xlsx")):
        known = ".csv, .tsv or .txt (each with or without .gz), .parquet or .xlsx"
        raise InputError(f"cannot write {path}: the name must end in {known}")
    return extension, zipped


def write(table: "Table", path: str | os.PathLike[str]) -> None:
    if path == "-":
        sys.stdout.flush()
        write_text(table, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    extension, zipped = output_format(path)
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        if extension == ".xlsx":
            from .excel import write_workbook

            write_workbook(table, file)
        elif extension == ".parquet":
            try:
                table.typed().write_parquet(file)
            except pl.exceptions.PolarsError as error:  # how it reports a full disk
                raise OSError(str(error)) from error
        elif zipped:
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
                write_text(table, packed, _SEPARATORS[extension])
        else:
            write_text(table, file, _SEPARATORS[extension])


def write_text(
    table: "Table", file: IO[bytes] | gzip.GzipFile, separator: str = ",", header: bool = True
) -> None:
    """Write UTF-8 rows to an open file. Batches after the first leave out the header."""
    options: dict[str, Any] = {"separator": separator, "include_header": False}
    if header:
        names = pl.DataFrame([[name or None] for name in table.header], orient="col")
        file.write(names.write_csv(**options).encode())
    for block in table.frame.iter_slices(_BLOCK_ROWS):
        file.write(
            pl.DataFrame({cells.name: flat(cells) for cells in block}).write_csv(**options).encode()
        )


def flat(cells: pl.Series) -> pl.Series:
    """A column that a cell of text can hold, with empty text as missing so it needs no quotes."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        shown = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, shown, pl.String)
    return cells.replace("", None) if cells.dtype == pl.String else cells
