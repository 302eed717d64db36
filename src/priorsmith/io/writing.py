"""Write a table, or its batches, in the format that a file name asks for."""

import gzip
import os
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from io import BytesIO
from itertools import chain
from pathlib import Path
from threading import Event
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from ..errors import InputError
from ..numerics.threads import ahead, thread_limit
from .atomic import atomic_folder, atomic_path
from .excel import write_workbook
from .forks import require_threads
from .numbers import as_numbers
from .table import Table, flat, frame_of

_SEPARATORS = {"": ",", ".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t"}
_BLOCK_CELLS, _ENCODERS = 1 << 20, 4
_QUEUED = 8  # frames that wait in Polars' sink, however large, so a batch goes in as many slices
# Results hardly compress: a higher level, in gzip too, takes twice the time to save a twentieth.
_COMPRESSION: dict[str, Any] = {"compression": "zstd", "compression_level": 1}


def output_format(path: str | os.PathLike[str]) -> tuple[str, bool]:
    """The extension that names the format, and whether to gzip. Worth asking before long work."""
    name = Path(path).name.lower()
    extension, zipped = Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")
    if extension not in _SEPARATORS and (zipped or extension not in (".parquet", ".xlsx")):
        known = ".csv, .tsv or .txt (each with or without .gz), .parquet or .xlsx"
        raise InputError(f"cannot write {path}: the name must end in {known}")
    return extension, zipped


def is_folder(path: str | os.PathLike[str]) -> bool:
    """A name that ends in a slash asks for a folder of Parquet files."""
    return os.fspath(path).endswith(("/", os.sep))


def rehearse(path: str | os.PathLike[str], table: bool = True) -> None:
    """Refuse now what could not be written after long work. Nothing is changed."""
    if table and not is_folder(path):
        output_format(path)
    with suppress(_Rehearsed), (atomic_folder if table and is_folder(path) else atomic_path)(path):
        raise _Rehearsed


class _Rehearsed(Exception):
    pass


def write(table: Table, path: str | os.PathLike[str]) -> None:
    """Write in the format that the extension names, whole or not at all. "-" prints CSV."""
    require_threads()
    table.protect(path)
    if is_folder(path):
        with atomic_folder(path) as folder:
            write_part(folder, table.typed(), 0)
        return
    extension, _ = output_format(path)
    with opened(path) as file:
        if extension == ".xlsx":
            write_workbook(table, file)
        elif extension == ".parquet":
            table.typed().write_parquet(file, **_COMPRESSION)
        else:
            write_text([table], file, path)


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that appears only if the block succeeds; or for "-", standard output."""
    if path == "-":
        sys.stdout.flush()
        with _disk_errors():
            yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        # It is empty already. Truncating it would make ext4 flush the whole file on closing.
        with atomic_path(path) as temporary, temporary.open("ab") as file, _disk_errors():
            yield file


def write_part(folder: Path, frame: pl.DataFrame, number: int) -> None:
    with _disk_errors():
        frame.write_parquet(folder / f"part-{number:06d}.parquet", **_COMPRESSION)


def write_text(tables: Iterable[Table], file: IO[bytes], path: str | os.PathLike[str]) -> None:
    """Batches as UTF-8 rows, in the form that `path` names. Encoding runs ahead of the disk."""
    blocks = (own for number, table in enumerate(tables) for own in _blocks(table, not number))
    jobs = (partial(_encoded, path, block) for block in blocks)
    with closing(ahead(jobs, min(thread_limit(), _ENCODERS))) as texts:
        file.writelines(texts)


def encoded(path: str | os.PathLike[str], table: Table, header: bool) -> bytes:
    """One batch's part of that. Parts may follow each other, gzipped or not."""
    return b"".join(_encoded(path, block) for block in _blocks(table, header))


def _blocks(table: Table, header: bool) -> Iterator[pl.DataFrame]:
    """The header is a row like any other, since its names may repeat."""
    if header:
        yield pl.DataFrame([[name or None] for name in table.header], orient="col")
    yield from table.frame.iter_slices(_BLOCK_CELLS // table.frame.width + 1)


def _encoded(path: str | os.PathLike[str], block: pl.DataFrame) -> bytes:
    (extension, zipped), text = output_format(path), BytesIO()
    frame = frame_of(map(flat, block))
    frame.write_csv(text, separator=_SEPARATORS[extension], include_header=False)
    return gzip.compress(text.getbuffer(), 1, mtime=0) if zipped else text.getvalue()


def write_parquet(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    """Write frames as they come, through Polars' sink."""
    first, stopped, failures = next(frames), Event(), []

    def pulled(*_: object) -> Iterator[pl.DataFrame]:
        try:
            for frame in chain([first], frames):
                if stopped.is_set():
                    return
                yield from frame.iter_slices(len(frame) // _QUEUED + 1)
        except Exception as error:  # which Polars would turn into one of its own
            failures.append(error)

    source = register_io_source(pulled, schema=first.schema)
    with ThreadPoolExecutor(1) as thread:  # signals reach only a waiting thread
        try:
            thread.submit(lambda: source.sink_parquet(file, **_COMPRESSION)).result()
        finally:
            stopped.set()
    if failures:
        raise failures[0]


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:  # how it reports a full disk
        raise OSError(str(error)) from error


def column_types(table: Table) -> pl.DataFrame:
    """A frame of no rows, with the types that this batch needs. A column of gaps needs none."""
    types = []
    for i, (given, cells) in enumerate(zip(table.frame, table.typed(), strict=True)):
        gaps = given.name in table.untyped and not table.sample(given.name)
        types.append(pl.Series(str(i), [], pl.Null if gaps else cells.dtype))
    return frame_of(types)


def common_types(*types: pl.DataFrame) -> pl.DataFrame:
    """The `column_types` that hold every one of these batches."""
    try:
        return pl.concat(types, how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"a column's type differs from file to file: {error}") from None


def with_types(table: Table, types: pl.DataFrame) -> pl.DataFrame:
    """A batch whose first columns have the whole table's types."""
    columns = table.frame.get_columns()
    for i, (cells, dtype) in enumerate(zip(columns, types.dtypes, strict=False)):
        if cells.name in table.untyped and dtype.is_numeric():
            columns[i] = as_numbers(cells, dtype)
        elif dtype != pl.Null:
            columns[i] = cells.cast(dtype, strict=False)
    return frame_of(columns)
