"""Find rows that sum up other rows. Fitting one would count every unit twice."""

from collections.abc import Collection
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .table import Table

_TOTAL = (
    r"(?i)^[\s*]*(?:(?:grand |sub-? ?)?totals?|overall|pooled(?: estimate| effect)?|[fr]e model"
    r"|(?:random|fixed|common)[ -]effects? model|gesamt(?:summe|ergebnis)?|insgesamt|summe|totale"
    r"|totaal|total général|итого|合计|合計)(?:\s*\(.*\))?[\s:*]*$"
)
# These may be a gene or a category, so they count only once, and at the foot of the table.
_FOOT = (
    r"(?i)^\s*(?:all|sum|mean|average|combined|summary|.*\stotal|total (?:of|for|all)\b.*"
    r"|all (?:studies|trials|sites|groups|rows|patients|experiments)):?\s*$"
)


def labelled_totals(table: Table, used: Collection[str]) -> NDArray[np.bool_]:
    """Rows that say they are totals, in a leading column of text or one that ends with one."""
    found = np.zeros(len(table), dtype=bool)
    text = [cells for cells in table.frame if cells.dtype in (pl.String, pl.Categorical, pl.Enum)]
    labels = [c for c in text[:8] if c.name not in used and not table.is_numeric(c.name)]
    searched = {cells.name: cells for cells in [*text[:1], *labels[:3]]}
    feet = pl.Series([cells[-1] for cells in text], dtype=pl.String).str.contains(_TOTAL)
    searched |= {cells.name: cells for cells in compress(text, feet)}
    for cells in (cells.cast(pl.String) for cells in searched.values()):
        rows = cells.str.contains(_TOTAL).fill_null(False).to_numpy()
        # On half the rows or more, it is the name of what was measured.
        if 2 * rows.sum() < len(table) or rows.sum() == 1 < len(table):
            found |= rows
        if len(table) > 2 and cells.tail(1).str.contains(_FOOT).any():
            found[-1] |= cells.str.contains(_FOOT).sum() == 1
    return found


def summed_totals(columns: Collection[NDArray[np.float64]], rows: int) -> NDArray[np.bool_]:
    """A first or last row that is the sum of the others in every column, whatever its label."""
    found = np.zeros(rows, dtype=bool)
    if not columns:
        return found
    filled = ~np.logical_or.reduce([np.isnan(values) for values in columns])
    for end in (int(filled.argmax()), rows - 1 - int(filled[::-1].argmax())):
        # Small counts in one column can add up by chance.
        telling = len(columns) > 1 or all(values[end] >= 100 for values in columns)
        found[end] = telling and all(_is_sum(values[end], values) for values in columns)
    return found


def _is_sum(total: float, values: NDArray[np.float64]) -> bool:
    """Whether `total`, one of the values, is the sum of at least three others."""
    if not np.isfinite(total):
        return False
    slack = (1e-9 if total % 1 == 0 else 1e-3) * abs(total)  # printed decimals are rounded
    finite = np.isfinite(values)
    with np.errstate(over="ignore", invalid="ignore"):
        adds_up = abs(values.sum(where=finite) - 2 * total) <= slack
    return bool(adds_up and np.count_nonzero(values[finite]) > 3)
