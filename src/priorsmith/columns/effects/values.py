"""The numbers in each role, with what there is to say about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...errors import RowNote, refuse_rows
from ...io.table import Table
from ...numerics.arrays import BoolArray, FloatArray
from ..forms import Chosen

_COUNTS = ("successes", "trials", "count", "events", "size")


@dataclass
class Values:
    """Errors raised through this name a role; the reader puts the user's column in its place."""

    table: Table
    chosen: Chosen
    arrays: dict[str, FloatArray]
    notes: list[RowNote] = field(default_factory=list)
    shown: dict[str, str] = field(default_factory=dict)  # the output's name for derived arrays

    @classmethod
    def read(cls, table: Table, chosen: Chosen) -> "Values":
        arrays = {
            role: table.numbers(name, whole=role.endswith(_COUNTS))
            if isinstance(name, str)
            else np.full(len(table), name)
            for role, name in chosen.items()
        }
        return cls(table, chosen, arrays)

    @classmethod
    def interleaved(cls, each: Sequence["Values"]) -> "Values":
        """The first row of each, then the second of each, and so on."""
        if len(each) == 1:
            return each[0]
        first, turns = each[0], np.eye(len(each), dtype=bool)
        arrays = {r: np.column_stack([own[r] for own in each]).ravel() for r in first.arrays}
        masks: dict[str, BoolArray] = {}
        for own, turn in zip(each, turns, strict=True):
            for rows, text in own.notes:
                masks[text] = np.outer(rows, turn).ravel() | masks.get(text, False)
        return replace(first, arrays=arrays, notes=[RowNote(m, t) for t, m in masks.items()])

    def __getitem__(self, role: str) -> FloatArray:
        return self.arrays[role]

    def __contains__(self, role: str) -> bool:
        return role in self.arrays

    def get(self, role: str) -> FloatArray | None:
        return self.arrays.get(role)

    def derive(self, role: str, array: FloatArray, shown_as: str | None = None) -> None:
        """Add numbers that the table did not hold. Those with a name join the output."""
        self.arrays[role] = array
        if shown_as:
            self.shown[role] = shown_as

    def note(self, rows: BoolArray, text: str) -> None:
        if rows.any():
            self.notes.append(RowNote(rows, text))

    def leave_out(self, rows: BoolArray, reason: str) -> None:
        if rows.any():
            self.arrays = {role: np.where(rows, np.nan, own) for role, own in self.arrays.items()}
            self.note(rows, reason)

    def refuse(self, role: str, bad: BoolArray, problem: str) -> None:
        refuse_rows(bad, self[role], role, problem)


def is_percent(table: Table, column: str | float | None) -> bool:
    return isinstance(column, str) and any("%" in cell for cell in table.sample(column))
