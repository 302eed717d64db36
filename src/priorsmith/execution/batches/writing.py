"""Write batches as one file, or as a folder of Parquet files, whole or not at all."""

import os
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from ...errors import InputError
from ...io import writing
from ...io.atomic import atomic_folder
from ...io.excel import SHEET_ROWS
from ...io.table import joined
from ..engines.base import Promises
from .stream import Stream


def write(
    stream: Stream, rows: int, outputs: Callable[[], Promises], path: str | os.PathLike[str]
) -> None:
    """`outputs` gives each of the stream's tables with its results, and may take long."""
    engine = stream.engine
    if writing.is_folder(path):
        with atomic_folder(path) as folder:
            frames = _frames(stream, outputs())
            parts = engine.map(partial(writing.write_part, folder), frames, range(len(frames)))
            list(engine.each(parts, "Writing"))
        return
    extension, _ = writing.output_format(path)
    if extension == ".xlsx":
        if rows >= SHEET_ROWS:
            raise InputError(f"cannot write {path}: {rows:,} rows are more than a sheet holds")
        writing.write(joined(list(engine.each(outputs(), "Writing"))), path)
        return
    with writing.opened(path) as file:
        shared = Path(file.name).parent if path != "-" and os.path.isfile(file.name) else None
        if extension == ".parquet":
            with closing(engine.bulky(_frames(stream, outputs()), "Writing", shared)) as batches:
                writing.write_parquet(batches, file)
        elif engine.remote:  # the workers encode their own batches
            headers = [number == 0 for number in range(len(stream.tables))]
            texts = engine.map(partial(writing.encoded, path), outputs(), headers)
            with closing(engine.bulky(texts, "Writing", shared)) as batches:
                file.writelines(batches)
        else:
            with closing(engine.each(outputs(), "Writing")) as batches:
                writing.write_text(batches, file, path)


def _frames(stream: Stream, outputs: Promises) -> Promises:
    """The batches, with types that suit them all."""
    engine, tables = stream.engine, stream.tables
    if stream.typed_alike:
        return engine.map(lambda table: table.frame, outputs)
    each = engine.map(writing.column_types, tables)
    types = engine.total(each, writing.common_types, "Finding columns' types")
    return engine.map(partial(writing.with_types, types=types), outputs)
