"""Find rows that sum up other rows. Fitting one would count every unit twice.

A label that only a pooled row has, such as "RE Model", settles it. "Total" and "ALL" may be a
company or a leukaemia, so the numbers decide: a total is the sum, or a weighted mean, of others.
"""

from collections.abc import Collection, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from ...io.labels import is_constant
from ...io.table import Table
from ...numerics.arrays import BoolArray, FloatArray, IntArray
from .sums import Blocks, is_exact_pooling, is_exact_sum, is_far_out, sums_up

_METHOD = (
    r"(?:i-?v|m-?h|d\s?[+&-]?\s?l|reml|peto|[fr]e|(?:random|fixed|common|equal)(?:[ -]effects?)?)"
)
_POOLED = r"(?:overall|pooled|total|combined|summary)"
_CERTAIN = (
    rf"(?i)^[\s*]*(?:(?:grand |sub-? ?)totals?\b.*|{_METHOD}[ ,]+(?:{_POOLED}|model\b).*"
    rf"|{_POOLED}[ ,:]*(?:\(?{_METHOD}\b.*|\(.*(?:\bci\b|i.{{0,2}}2|i²|squared).*)"
    rf"|{_POOLED} (?:es|estimate|effect|effect size|result)(?:\s*\(.*\))?"
    r"|(?:(?:total|sum) (?:of|for) all|all (?:studies|trials|sites|groups|rows|experiments))\b.*"
    r"|gesamt(?:summe|ergebnis)|insgesamt|total général)[\s:*]*$"
)
_POSSIBLE = (
    rf"(?i)^[\s*]*(?:(?:{_POOLED}|all|sum|mean|average|meta-?analysis|{_METHOD}[ -]effects?|totals"
    r"|gesamt|summe|totale|totaal|итого|合计|合計)(?:\s*\(.*\))?|.*\stotal|total (?:of|for|all)\b.*"
    r"|all patients)[\s:*]*$"
)
_IN_EITHER = "tota all pool comb sum mean average meta effect model gesamt итого Итого 合"
_LISTED = 1000  # rows; the runs between the possible totals of a longer batch are added up
_AT_FOOT = 3  # unlabelled pooled rows, such as a fixed and a random effect


class TotalLabels(NamedTuple):
    certain: BoolArray
    possible: BoolArray


class RowSums(NamedTuple):
    """A batch, as single rows and added-up runs of rows."""

    row: IntArray  # -1 for a run
    certain: BoolArray
    possible: BoolArray
    sums: Blocks


def total_labels(table: Table, used: Collection[str]) -> TotalLabels:
    """Rows that say they are totals, in the leading columns of text or in one that ends so."""
    text = [cells for cells in table.frame if cells.dtype in (pl.String, pl.Categorical, pl.Enum)]
    labels = [c for c in text[:8] if c.name not in used and not table.is_numeric(c.name)]
    feet = pl.Series([cells[-1] for cells in text], dtype=pl.String).str.contains(_CERTAIN)
    footed = [cells for cells, foot in zip(text, feet, strict=True) if foot]
    certain, possible = np.zeros((2, len(table)), bool)
    for name, cells in {cells.name: cells for cells in [*text[:1], *labels[:3], *footed]}.items():
        cells = cells.cast(pl.String)
        if len(cells) > 1 and is_constant(cells):
            continue
        rows = cells.str.contains_any(_IN_EITHER.split(), ascii_case_insensitive=True).arg_true()
        if not len(rows):
            continue
        cells = cells.gather(rows)
        # On half the rows or more, such a label is the name of what was measured.
        times = cells.to_frame("label").select(pl.len().over("label")).to_series().to_numpy()
        is_rare = (2 * times < len(table)) | ((times == 1) & (len(table) > 1))
        surely, maybe = (
            cells.str.contains(own).to_numpy() & is_rare for own in (_CERTAIN, _POSSIBLE)
        )
        among_numbers = name in used or table.is_numeric(name)  # where a word is no unit's name
        certain[rows.to_numpy()[surely | (maybe & among_numbers)]] = True
        possible[rows.to_numpy()[maybe]] = True
    return TotalLabels(certain, possible & ~certain)


@np.errstate(all="ignore")
def row_sums(
    marks: TotalLabels,
    columns: Sequence[FloatArray],
    estimates: tuple[FloatArray, FloatArray] | None,
) -> RowSums:
    """`columns` are those that a total would add up; `estimates` come with their errors."""
    rows, each = len(marks.certain), [*columns]
    if estimates:
        y, w = estimates[0], 1 / np.square(estimates[1])
        each += [w, w * y, y, y * y]
    filled = np.ones(rows, bool)
    for own in each:
        filled &= np.isfinite(own)
    alone = marks.certain | marks.possible | (rows <= _LISTED)
    if filled.any():
        alone[[filled.argmax(), rows - 1 - filled[::-1].argmax()]] = True
    starts = np.flatnonzero(alone | np.r_[True, alone[:-1]])
    each = each if filled.all() else [np.where(filled, own, 0) for own in each]
    added = np.column_stack([np.add.reduceat(own, starts, dtype=float) for own in (filled, *each)])
    sums = Blocks(added[:, 0], added[:, 1 : 1 + len(columns)], added[:, 1 + len(columns) :])
    return RowSums(
        np.where(alone[starts], starts, -1), marks.certain[starts], marks.possible[starts], sums
    )


@np.errstate(all="ignore")
def find_totals(batches: Sequence[RowSums]) -> list[IntArray]:
    """The rows of each of a file's batches that are totals."""
    row, certain, possible, each = zip(*batches, strict=True)
    sums = Blocks(*map(np.concatenate, zip(*each, strict=True)))
    whole = RowSums(np.concatenate(row), np.concatenate(certain), np.concatenate(possible), sums)
    found = whole.certain.copy()
    if whole.possible.any():
        found[whole.possible] = _confirmed(whole)
    found[_unlabelled(whole, found)] = True
    ends = np.cumsum([len(own) for own in row])[:-1]
    return [own[rows] for own, rows in zip(row, np.split(found, ends), strict=True)]


def totals_of(table: Table, column: str) -> BoolArray:
    """The totals rows of a whole table whose data are one column."""
    marks, found = total_labels(table, [column]), np.zeros(len(table), bool)
    numbers = table.blanked(marks.certain).numbers_or_nan(column)
    found[find_totals([row_sums(marks, [numbers], None)])[0]] = True
    return found


def _confirmed(whole: RowSums) -> BoolArray:
    """Which of the possible totals sum up the rows above, those below, or all the others."""
    marked = whole.certain | whole.possible
    run = np.cumsum(marked)  # a mark starts the run that lies below it

    def by_run(values: FloatArray) -> FloatArray:
        added = np.zeros((run[-1] + 1, *values.shape[1:]))
        np.add.at(added, run[~marked], values[~marked])
        return added

    rows, runs = whole.sums.mapped(itemgetter(whole.possible)), whole.sums.mapped(by_run)
    below = run[whole.possible]
    rest = runs.mapped(partial(np.sum, axis=0, keepdims=True))
    before = np.cumsum(runs.rows)[below - 1]
    at_foot = before == rest.rows
    at_end = at_foot | (before == 0)
    found = sums_up(rows, rest, at_end)
    # A lone "Total" among the rows is a total only if its numbers match to the digit.
    loosely = at_end | (marked.sum() > 1)
    above, under = (sums_up(rows, runs.mapped(itemgetter(i)), loosely) for i in (below - 1, below))
    if len(found) <= 2 or (found | above | under).mean() >= 0.6:  # else matches are by chance
        found |= above | under
    if rows.has_estimates:  # at the foot, it need only be no likely row of data
        found |= at_foot & is_far_out(rows, rest)
    return found | (rows.rows == 0)


def _unlabelled(whole: RowSums, known: BoolArray) -> IntArray:
    """A first row, or last rows, that match the others to the digit, whatever their labels."""
    rows = np.flatnonzero(~known & (whole.sums.rows > 0))
    for ends in (*(rows[-size:] for size in range(_AT_FOOT, 0, -1)), rows[:1]):
        others = whole.sums.mapped(itemgetter(np.setdiff1d(rows, ends, assume_unique=True)))
        each = (whole.sums.mapped(itemgetter([end])) for end in ends)
        matching = (is_exact_sum(own, others) or is_exact_pooling(own, others) for own in each)
        if others.rows.sum() >= 3 and (whole.row[ends] >= 0).all() and all(matching):
            return ends
    return rows[:0]


def totals_remark(count: int, first: int) -> str:
    which = f"Row {first + 1} looks like a total and is"
    if count > 1:
        which = f"{count:,} rows, from row {first + 1}, look like totals and are"
    return f"{which} left out of the fit (see --keep-totals)."
