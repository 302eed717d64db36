"""A user's table, kept as typed. Columns become numbers or labels only when they are used."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import polars as pl

from ..errors import InputError, counted
from ..numerics.arrays import BoolArray, FloatArray, IntArray
from .forks import require_threads
from .labels import code_labels
from .numbers import NumberStyle, is_missing, parse_logs, parse_numbers, possible_marks, typed
from .paths import protect

_SAMPLE = 200  # cells that show what kind of column this is


@dataclass(frozen=True)
class Place:
    """Where a table's rows came from, so that an error can point at one."""

    name: str
    first_row: int = 0  # rows of the file in earlier batches
    first_line: int | None = None  # the line or sheet row of the first of these rows, from 1
    unit: str = "line"
    gaps: Sequence[int] = ()  # for each empty row that was skipped, the rows kept before it
    file: os.stat_result | None = None
    inputs: tuple[os.PathLike[str], ...] = ()  # the files and folders of a table that was joined
    repeats: int = 1  # how many times the table holds each row of the file


@dataclass(frozen=True, eq=False)
class Table:
    """Rows and columns in their order. Cells from a text file are still text."""

    frame: pl.DataFrame
    header: tuple[str, ...]  # as typed, so names may repeat; the frame's are unique
    place: Place
    style: NumberStyle = field(default_factory=NumberStyle)
    remarks: tuple[str, ...] = ()  # what was skipped or assumed in reading
    untyped: tuple[str, ...] = ()  # the columns that are text only because a file was
    pandas: Any = None  # the frame that the user gave, to hand back with its index
    # Where this is one batch of a larger table: the distinct cells of its columns of labels.
    all_labels: Mapping[str, pl.Series] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.place.name

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def __len__(self) -> int:
        return self.frame.height

    def find(self, column: str) -> str | None:
        """The column of this name, or else the only one that differs just in case or spacing."""
        if column in self.frame.schema:
            return column
        alike = [name for name in self.columns if _folded(name) == _folded(column)]
        return alike[0] if len(alike) == 1 else None

    def cells(self, column: str) -> pl.Series:
        """A column as it stands."""
        require_threads()
        if (name := self.find(column)) is None:
            close = get_close_matches(column, self.columns, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"It has {self.listing()}."
            raise InputError(f"{self.name} has no column {column!r}. {hint}")
        return self.frame.get_column(name)

    def listing(self) -> str:
        """The column names, for a message."""
        more = f" and {len(self.columns) - 30:,} more" if len(self.columns) > 30 else ""
        return ", ".join(repr(name[:60]) for name in self.columns[:30]) + more

    def numbers(self, column: str, *, whole: bool = False) -> FloatArray:
        """A column as floats, NaN where missing. `whole` settles 1,234 as a count."""
        cells = self.cells(column)
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64).to_numpy()
        with self.blaming(column):
            return parse_numbers(_text(cells), self.style, whole)

    def numbers_or_nan(self, column: str) -> FloatArray:
        """The same for a column that is only consulted, in which "<0.001" is no error."""
        with suppress(InputError):
            return self.numbers(column)
        with suppress(InputError):
            cells = _text(self.cells(column))
            words = cells.str.contains(r"^[^0-9]*$|[<>≤≥*]|\pL{2}").arg_true()
            return parse_numbers(cells.clone().scatter(words, None), self.style)
        return np.full(len(self), np.nan)

    def logs(self, column: str) -> FloatArray:
        """The natural logs of a column, even of numbers too small for a float."""
        with self.blaming(column):
            return parse_logs(_text(self.cells(column)), self.style)

    def sample(self, column: str) -> list[str]:
        """The first cells of a column that are not missing, as text."""
        cells = self.cells(column)
        cells = cells.drop_nulls() if cells.head(_SAMPLE).has_nulls() else cells
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
            return [str(cells.dtype)]
        found = [cell for cell in _text(cells.head(_SAMPLE)) if not is_missing(cell)]
        if found or len(cells) <= _SAMPLE:
            return found
        distinct = _text(cells.drop_nulls().unique(maintain_order=True).head(_SAMPLE))
        return [cell for cell in distinct if not is_missing(cell)]

    def is_numeric(self, column: str) -> bool:
        """Whether a column is mostly numbers. If so, `numbers` refuses any stray word in it."""
        cells = self.sample(column)
        cells = cells[:: 1 + len(cells) // 50]
        return 2 * sum(bool(possible_marks(cell)) for cell in cells) >= max(len(cells), 1)

    def labels(self, column: str) -> tuple[IntArray, list[str]]:
        """Each row's index into the sorted distinct labels, or -1 where it has none."""
        text = self.label_text(column)
        with self.blaming(column):
            codes, labels = code_labels(pl.concat([text, self.all_labels.get(text.name, text[:0])]))
        return codes[: len(self)], labels

    def label_text(self, column: str) -> pl.Series:
        cells = self.cells(column)
        with self.blaming(column):
            text = _text(cells)
        # pandas makes 1.0 of 1 in a column with gaps
        return text.str.strip_suffix(".0") if cells.dtype.is_float() else text

    def error(self, problem: str, row: int | None = None, column: str | None = None) -> InputError:
        """An error that names the file, and the row both as counted and as an editor shows it."""
        place, parts = self.place, [self.name]
        if row is not None:
            above = self.frame.head(row - row % place.repeats).gather_every(place.repeats)
            row //= place.repeats
            parts.append(f"row {place.first_row + row + 1}")
            if place.first_line is not None:
                line = place.first_line + row + int(np.searchsorted(place.gaps, row, "right"))
                if place.unit == "line":  # cells may hold line breaks
                    text = (cells for cells in above if cells.dtype == pl.String)
                    line += sum(int(cells.str.count_matches("\n").sum()) for cells in text)
                parts[-1] += f" ({place.unit} {line})"
        if column is not None:
            parts.append(f"column {column!r}")
        error = InputError(problem, None if row is None else place.first_row + row, column)
        error.args = (f"{', '.join(parts)}: {problem}",)
        return error

    @contextmanager
    def blaming(self, column: str) -> Iterator[None]:
        """Let an error in a column's values name the file, the row and the column."""
        name = self.cells(column).name
        try:
            yield
        except InputError as error:
            row = error.row if (error.row or 0) < len(self) else None  # it is in another batch
            raise self.error(error.problem, row, name) from None

    def without_empty_rows(self) -> "Table":
        """Drop rows with no cells, though in a single column a gap is a missing value."""
        empty = pl.repeat(True, len(self), eager=True)
        for cells in reversed(self.frame.get_columns()):
            # Only the first cell of a line of spaces holds anything.
            spaces = cells.dtype == pl.String and cells.name == self.columns[0]
            empty &= (cells.str.strip_chars() == "").fill_null(True) if spaces else cells.is_null()
            if not empty.any():
                return self
        kept = (~empty).arg_true()
        end = kept[-1] + 1 if len(kept) else 0
        gaps = empty.head(end).arg_true().to_numpy()
        if self.frame.width == 1 or not gaps.size:
            return replace(self, frame=self.frame.head(end))
        return replace(
            self,
            frame=self.frame.filter(~empty),
            place=replace(self.place, gaps=(gaps - np.arange(gaps.size)).tolist()),
            remarks=(*self.remarks, f"Skipped {counted(gaps.size, 'empty row')}."),
        )

    def without_empty_columns(self) -> "Table":
        """Drop columns with neither a name nor a cell, as a trailing separator leaves."""
        return self.without(self.empty_columns())

    def empty_columns(self) -> set[str]:
        named = zip(self.header, self.frame, strict=True)
        return {cells.name for name, cells in named if not name and cells.null_count() == len(self)}

    def without(self, columns: Collection[str]) -> "Table":
        used = [index for index, name in enumerate(self.columns) if name not in columns]
        header = tuple(self.header[index] for index in used)
        return replace(self, frame=frame_of(map(self.frame.to_series, used)), header=header)

    def head(self, rows: int) -> "Table":
        return replace(self, frame=self.frame.head(rows), pandas=None)

    def take(self, rows: IntArray) -> "Table":
        """These rows, for a look at them: errors no longer find their places."""
        return replace(self, frame=frame_of(c.gather(rows) for c in self.frame), pandas=None)

    def repeated(self, times: int) -> "Table":
        """Each row, several times in a row."""
        rows = np.repeat(np.arange(len(self)), times)
        pandas = None if self.pandas is None else self.pandas.iloc[rows]
        return replace(self.take(rows), place=replace(self.place, repeats=times), pandas=pandas)

    def blanked(self, rows: BoolArray) -> "Table":
        """The same table with every cell of these rows missing."""
        kept = pl.Series(~rows)
        return replace(self, frame=self.frame.select(pl.when(kept).then(pl.all()).name.keep()))

    def with_results(self, results: Mapping[str, Any]) -> "Table":
        """The input, then the results. An input column `note` is kept as `note_input`."""
        require_threads()
        renamed: dict[str, str] = {}
        for name in filter(results.__contains__, self.columns):
            renamed[name] = f"{name}_input"
            while renamed[name] in self.columns or renamed[name] in results:
                renamed[name] += "_input"
        added = [series_of(name, values) for name, values in results.items()]
        pandas = self.pandas
        if pandas is not None:
            arrays = {cells.name: cells.to_numpy() for cells in added}
            pandas = pandas.rename(columns=renamed).assign(**arrays)
        return replace(
            self,
            frame=self.frame.rename(renamed).hstack(added),
            header=(*(renamed.get(name, name) for name in self.header), *results),
            untyped=tuple(renamed.get(name, name) for name in self.untyped),
            pandas=pandas,
        )

    def typed(self) -> pl.DataFrame:
        """A Polars frame, with text from a file as numbers wherever that loses nothing."""
        untyped = set(self.untyped)
        return frame_of(typed(c, self.style) if c.name in untyped else c for c in self.frame)

    def native(self) -> Any:
        """A pandas frame with its index if one was given, and otherwise a Polars frame."""
        return self.typed() if self.pandas is None else self.pandas

    def protect(self, path: str | os.PathLike[str]) -> None:
        """Refuse a path for any output if it is the input, under whatever name."""
        protect(path, self.place.inputs)
        target, file = os.path.expanduser(path), self.place.file
        if file and os.path.isfile(target) and os.path.samestat(file, os.stat(target)):
            raise InputError(f"cannot write {path}: it is the input file; choose another name")


def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """From a list of columns, Polars would make up a name for R's unnamed one."""
    return pl.DataFrame({cells.name: cells for cells in columns})


def joined(tables: Sequence[Table]) -> Table:
    """Batches as one table."""
    frame = pl.concat([table.frame for table in tables], how="vertical_relaxed")
    return replace(tables[0], frame=frame, pandas=None)


def series_of(name: str, values: Any) -> pl.Series:
    """An array or a list of text as a column, with NaN as missing."""
    if isinstance(values, np.ndarray) and values.dtype == object:
        values = values.tolist()
    if isinstance(values, np.ndarray):
        return pl.Series(name, values, nan_to_null=True)
    cells = pl.Series(name, values)
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def flat(cells: pl.Series) -> pl.Series:
    """A column that a cell of text can hold, with empty text as missing so it needs no quotes."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        shown = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, shown, pl.String)
    has_empty = cells.dtype == pl.String and cells.str.len_bytes().min() == 0
    return cells.replace("", None) if has_empty else cells


def _folded(name: str) -> str:
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFC", str(name)).casefold())


def _text(cells: pl.Series) -> pl.Series:
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise InputError(f"it holds {cells.dtype}, not numbers or text") from None
