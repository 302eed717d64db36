"""Notes on rows: counted for a summary, and spelt out for the table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..errors import RowNote

if TYPE_CHECKING:
    import polars as pl

NoteCounts = dict[str, tuple[int, int]]  # by note: how many rows have it, and the first from 1


def tally(notes: Sequence[RowNote], first_row: int = 0) -> NoteCounts:
    counted: NoteCounts = {}
    for rows, text in notes:
        if rows.any():
            counted = added(counted, {text: (int(rows.sum()), first_row + int(rows.argmax()) + 1)})
    return counted


def added(first: NoteCounts, second: NoteCounts) -> NoteCounts:
    both = {**first, **second}
    for text in first.keys() & second.keys():
        counts, rows = zip(first[text], second[text], strict=True)
        both[text] = sum(counts), min(rows)
    return both


def sentences(tallied: NoteCounts) -> list[str]:
    return [
        f"row {first}: {text}" if count == 1 else f"{count:,} rows, from row {first}: {text}"
        for text, (count, first) in tallied.items()
    ]


def note_column(notes: Sequence[RowNote], rows: int) -> "pl.Series":
    """Each row's notes, joined. Few combinations occur, so each is spelt out once."""
    import polars as pl

    codes = np.zeros(rows, np.uint32)
    texts: list[str | None] = [None]
    for mask, text in notes:
        before, codes[mask] = np.unique(codes[mask], return_inverse=True)
        codes[mask] += len(texts)
        texts += [f"{texts[i]}; {text}" if i else text for i in before]
    spelt = pl.Series(texts, dtype=pl.String)
    return spelt.gather(codes) if notes else spelt.new_from_index(0, rows)
