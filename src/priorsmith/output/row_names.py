"""What to call each row: the columns that a reader would know it by, made distinct."""

import re
from collections.abc import Iterable

import polars as pl

from ..errors import InputError
from ..execution.design import Design
from ..execution.inputs import Source
from ..io.table import Table

LabelColumns = str | Iterable[str] | None
JOINER = " · "
_LONGEST = 120  # characters; a longer name loses its middle, since names differ at their ends
_MOST_COLUMNS = 30
_JUDGED = 20_000  # rows on which a column is judged
_NAMING = re.compile(r"name|title|label|symbol|study|author", re.IGNORECASE)
_NUMBERING = re.compile(r"id$|variant|arm$|number|year|^no$|^$", re.IGNORECASE)
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ][a-z]{3,9}[- ]\d{2,4}", re.IGNORECASE
)
_WORDY = re.compile(r"[^\W\d_]{3}")
_CODE = re.compile(r"[a-z]*[-_]?\d+|[0-9a-f-]*\d[0-9a-f-]*", re.IGNORECASE)


def row_names(source: Source, design: Design, label: LabelColumns = None) -> pl.Series:
    """A name for each row, distinct within its group. `label` names the columns to use."""
    groups = pl.Series("group", design.groups) if design.groups is not None else None
    parts = _parts(source, design, groups, label)
    numbers = pl.int_range(1, len(source.data) + 1, eager=True).cast(pl.String)
    if not parts:
        return "Row " + numbers
    name = pl.col("name")
    joined = pl.select(name=pl.concat_str(parts, separator=JOINER, ignore_nulls=True))
    middle_cut = name.str.head(_LONGEST // 2) + "…" + name.str.tail(_LONGEST // 2 - 1)
    frame = joined.select(
        name=pl.when(name.str.len_chars() > _LONGEST).then(middle_cut).otherwise(name),
        number=numbers,
        group=0 if groups is None else groups,
    )
    named = (
        pl.when(name == "")
        .then("Row " + pl.col("number"))
        .when(pl.struct("name", "group").is_duplicated())
        .then(name + " (row " + pl.col("number") + ")")
        .otherwise(name)
    )
    return frame.select(named).to_series()


def _parts(
    source: Source, design: Design, groups: pl.Series | None, label: LabelColumns
) -> list[pl.Series]:
    table = source.table
    if label is not None:
        if table is None:
            raise InputError("label names a column, but the data are arrays")
        return [_text(table, name) for name in ([label] if isinstance(label, str) else label)]
    if table is None or source.observed is None:
        return []
    if table.pandas is not None and table.pandas.index.inferred_type == "string":
        return [pl.Series(table.pandas.index.tolist())]
    used = {*source.observed.columns.values(), *design.by}
    texts, scores = {}, {}
    for place, name in enumerate(table.columns[:_MOST_COLUMNS]):
        if name not in used and (readable := _readability(table, name, place)):
            texts[name] = _text(table, name)
            scores[name] = readable * _distinct([texts[name]], groups) - 0.01 * place
    ranked = [texts[name] for name in sorted(scores, key=scores.__getitem__, reverse=True)]
    chosen: list[pl.Series] = []
    for _ in range(2):
        so_far = _distinct(chosen, groups) if chosen else 0
        # A second column must settle most of the repeats that the first one leaves.
        wanted = (1 + so_far) / 2 if chosen else 0.2
        helps = (own for own in ranked if _distinct([*chosen, own], groups) >= wanted)
        if so_far < 0.98 and (found := next(helps, None)) is not None:
            chosen.append(found)
    return chosen


def _text(table: Table, column: str) -> pl.Series:
    """A column's cells as text. Mere numbers go with the column's name."""
    cells = table.label_text(column)
    return f"{column or 'Row'} " + cells if table.is_numeric(column) else cells


def _readability(table: Table, column: str, place: int) -> float:
    """1 for words, less for codes and dates, and 0 for what can name no row."""
    if table.cells(column).dtype.is_nested() or len(cells := table.sample(column)) < min(
        len(table), 2
    ):
        return 0
    if table.is_numeric(column):
        whole = all(cell.isdigit() for cell in cells)
        return 0.4 * (whole and (place == 0 or bool(_NUMBERING.search(column))))

    def worth(cell: str) -> float:
        if _DATE.match(cell) or len(cell) > _LONGEST:
            return 0.25
        return 1 if _WORDY.search(cell) and not _CODE.fullmatch(cell) else 0.55

    return sum(map(worth, cells)) / len(cells) + 0.25 * bool(_NAMING.search(column))


def _distinct(parts: list[pl.Series], groups: pl.Series | None) -> float:
    """The share of rows that these columns tell apart within their groups."""
    columns = parts if groups is None else [*parts, groups]
    frame = pl.DataFrame({str(i): own.head(_JUDGED) for i, own in enumerate(columns)})
    return frame.n_unique() / len(frame)
