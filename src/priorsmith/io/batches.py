"""Files and folders cut into batches of whole rows, each of which can be read alone, anywhere.

Polars' own scans of text cannot start in the middle of a file, which a cluster's workers must,
and they fill out a short row silently; Dask's blocks would cut a quoted cell in two. So text is cut
by bytes here. Parquet is read in slices of Polars' scan, which is as quick as its own batches.
"""

import gzip
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import IO, NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl

from ..errors import InputError
from .delimited import LONG_LINE, read_rows, to_utf8
from .forks import require_threads
from .layout import MAX_LINE_BYTES, Layout, find_layout
from .reading import PARQUET, WORKBOOKS, read_table, reading_errors, typed_table, unpacked
from .table import Place, Table

_MOST_UNCUT_BYTES = 2 << 30
_UTF16 = (b"\xff\xfe", b"\xfe\xff")


class BatchSize(NamedTuple):
    """About the most that a batch holds."""

    rows: int
    bytes: int


@dataclass(frozen=True)
class FileBatch:
    """Some of a file's rows, and how to read them."""

    path: Path
    place: Place
    partition: Mapping[str, str]  # the columns that folders such as chr=1 stand for
    reader: Callable[[Path, Place], Table] | None = None  # none for a file that cannot be cut
    rows: int = 0  # for text, its lines
    decimal: str | None = None
    typed: bool = False  # whether the file states its columns' types

    def read(self) -> Table:
        require_threads()
        if self.reader is None:
            table = read_table(self.path, decimal=self.decimal)
        else:
            with reading_errors(self.place.name):
                if self.place.file and _version(self.path.stat()) != _version(self.place.file):
                    raise InputError("it changed while it was in use")
                table = self.reader(self.path, self.place)
        added = {name: own for name, own in self.partition.items() if name not in table.columns}
        frame = table.frame.hstack(
            [pl.repeat(value, len(table), eager=True).alias(name) for name, value in added.items()]
        )
        header, untyped = (*table.header, *added), (*table.untyped, *added)
        return replace(table, frame=frame, header=header, untyped=untyped)


def split_file(
    name: str, path: Path, top: Path, decimal: str | None, size: BatchSize
) -> list[FileBatch]:
    """The batches of a file, which is `top` or lies under it. Messages call it `name`."""
    require_threads()
    folders = (part.partition("=") for part in path.relative_to(top).parts[:-1])
    partition = {unquote(key): unquote(value) for key, sign, value in folders if sign}
    with reading_errors(name), path.open("rb") as file:
        whole = FileBatch(path, Place(name, file=path.stat()), partition, decimal=decimal)
        magic = file.peek(4)[:4]
        if magic == PARQUET:
            return list(_split_parquet(whole, size))
        text = unpacked(file)
        head = text.read(MAX_LINE_BYTES)
        if magic in WORKBOOKS or head[:2] in _UTF16 or (b"\r" in head and b"\n" not in head):
            if path.stat().st_size > _MOST_UNCUT_BYTES:
                limit = f"may pass {_MOST_UNCUT_BYTES >> 30} GB"
                raise InputError(f"only Parquet, and text that is not UTF-16, {limit}")
            return [whole]
        text.seek(0)
        return list(_split_text(whole, text, _plain if text is file else _unzipped, size))


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


# Parquet


def _split_parquet(whole: FileBatch, size: BatchSize) -> Iterator[FileBatch]:
    rows = _scan(whole.path).select(pl.len()).collect().item()
    head = _scan(whole.path).head(1000).collect()
    row_bytes = (head.estimated_size() / max(len(head), 1) + 8 * head.width) / 2
    count = max(1, -(-rows // max(1, min(size.rows, int(size.bytes / row_bytes)))))
    for start, stop in pairwise(rows * i // count for i in range(count + 1)):
        reader = partial(_read_parquet, start, stop, whole.decimal)
        yield replace(whole, reader=reader, rows=stop - start, typed=not whole.partition)


def _read_parquet(start: int, stop: int, decimal: str | None, path: Path, place: Place) -> Table:
    return typed_table(_scan(path).slice(start, stop - start).collect(), place, decimal)


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


# Text

_Fetch = Callable[[Path, int, int], bytes]  # so many bytes of a file's text, from a start


def _split_text(
    whole: FileBatch, file: IO[bytes], fetch: _Fetch, size: BatchSize
) -> Iterator[FileBatch]:
    step = min(MAX_LINE_BYTES, size.bytes // 8)
    run = _whole_rows(file, step)
    layout = find_layout(to_utf8(run), whole.decimal)
    start, line = 0, 1
    while run:
        length = lines = 0
        while run and lines < size.rows and length < size.bytes:
            length, lines = length + len(run), lines + _count(run, "\n")
            run = _whole_rows(file, step)
        place = replace(whole.place, first_line=max(line, layout.lines_above + 1))
        reader = partial(_read_text, fetch, start, length, layout)
        yield replace(whole, place=place, reader=reader, rows=lines)
        start, line = start + length, line + lines


def _whole_rows(file: IO[bytes], size: int) -> bytes:
    """About `size` bytes that end with a row. A line break in quotes ends no row."""
    parts = [file.read(size)]
    quotes, beyond = _count(parts[0], '"'), 0
    while beyond <= MAX_LINE_BYTES:  # no row is longer, so past it the quote was one as in 5'11"
        line = file.readline(MAX_LINE_BYTES + 1)
        if len(line) > MAX_LINE_BYTES:
            raise InputError(LONG_LINE)
        parts.append(line)
        quotes, beyond = quotes + line.count(b'"'), beyond + len(line)
        if not line or quotes % 2 == 0:
            break
    return b"".join(parts)


def _count(text: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))


def _read_text(
    fetch: _Fetch, start: int, length: int, layout: Layout, path: Path, place: Place
) -> Table:
    text = to_utf8(fetch(path, start, length))
    return read_rows(text if start else text[layout.bytes_above :], layout, place)


def _plain(path: Path, start: int, length: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(length)


_readers: deque[tuple[object, gzip.GzipFile]] = deque(maxlen=4)
_turn = Lock()


def _unzipped(path: Path, start: int, length: int) -> bytes:
    """Gzip seeks by unpacking all that comes before, so carry on where an earlier batch ended."""
    key = path, _version(path.stat())
    with _turn:
        behind = [own for own in _readers if own[0] == key and own[1].tell() <= start]
        if reader := max(behind, key=lambda own: own[1].tell(), default=None):
            _readers.remove(reader)
        file = reader[1] if reader else gzip.GzipFile(path)
        file.seek(start)
        raw = file.read(length)
        if file.peek(1):
            _readers.append((key, file))
        else:
            file.close()
        return raw
