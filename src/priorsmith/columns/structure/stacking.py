"""Tables with several contrasts in each row: three or more arms, or a model's coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ...io.table import Table
from ..forms import Chosen


@dataclass(frozen=True)
class Stack:
    """Each row is repeated for each contrast, which a new column names."""

    column: str
    titles: tuple[str, ...]
    columns: tuple[Mapping[str, str], ...]  # each contrast's own, by role

    @classmethod
    def of(
        cls, table: Table, column: str, titles: Sequence[str], columns: Sequence[Mapping[str, str]]
    ) -> "Stack":
        while table.find(column) is not None:
            column += "_fitted"
        return cls(column, tuple(titles), tuple(columns))

    def __len__(self) -> int:
        return len(self.titles)

    def each(self, chosen: Chosen) -> list[Chosen]:
        """The columns of each contrast, from those of the first."""
        first = self.columns[0]
        return [
            {r: own.get(r, np.nan) if first.get(r) == name else name for r, name in chosen.items()}
            for own in self.columns
        ]

    def arranged(self, table: Table) -> Table:
        titles = pl.Series(self.column, self.titles).gather(np.tile(range(len(self)), len(table)))
        return table.repeated(len(self)).with_results({self.column: titles})
