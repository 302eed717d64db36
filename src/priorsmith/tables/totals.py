"""Find rows that sum up other rows. Fitting one would count every unit twice."""

from collections.abc import Collection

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
    r"(?i)^\s*(?:all|sum|mean|average|combined|summary|(?:total|overall|all)\s.*|.*\stotal):?\s*$"
)


def labelled_totals(table: Table, used: Collection[str]) -> NDArray[np.bool_]:
    """Rows that say they are totals, in the first column or the first few columns of text."""
    found = np.zeros(len(table), dtype=bool)
    text = [cells for cells in table.frame if cells.dtype in (pl.String, pl.Categorical, pl.Enum)]
    labels = [cells for cells in text[:8] if cells.name not in used]
    searched = [*text[:1], *[cells for cells in labels if not table.is_numeric(cells.name)][:3]]
    for cells in {cells.name: cells.cast(pl.String) for cells in searched}.values():
        rows = cells.str.contains(_TOTAL).fill_null(False).to_numpy()
        if 2 * rows.sum() < len(table):  # any more, and it is the name of what was measured
            found |= rows
        if len(table) > 2 and cells.tail(1).str.contains(_FOOT).any():
            found[-1] |= cells.str.contains(_FOOT).sum() == 1
    return found


def summed_totals(columns: Collection[NDArray[np.float64]], rows: int) -> NDArray[np.bool_]:
    """A first or last row that is the sum of the others in every column, whatever its label."""
    found = np.zeros(rows, dtype=bool)
    # Few rows or small counts can add up by chance.
    if rows < 4 or not columns:
        return found
    for end, others in ((0, slice(1, None)), (-1, slice(-1))):
        found[end] = all(_is_sum(values[end], values[others]) for values in columns) and (
            len(columns) > 1 or all(values[end] >= 100 for values in columns)
        )
    return found


def _is_sum(total: float, parts: NDArray[np.float64]) -> bool:
    if not np.isfinite(total):
        return False
    parts = parts[np.isfinite(parts)]
    slack = (1e-9 if total % 1 == 0 else 1e-3) * abs(total)  # printed decimals are rounded
    return bool(np.count_nonzero(parts) > 2 and abs(total - parts.sum()) <= slack)
