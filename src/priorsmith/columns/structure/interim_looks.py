"""Repeated looks at a running test. Each holds the earlier ones' data, so only the last counts."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ...io.table import Table
from ...numerics.arrays import BoolArray, FloatArray
from ..effects.values import Values
from .labels import Labels, codes_of, key_for


class Looks(NamedTuple):
    time: str
    key: tuple[str, ...]  # the columns that a test's looks share

    def earlier(self, table: Table, values: Values) -> BoolArray:
        """All but the last look at each test that has numbers, or no rows if they do not grow."""
        information = _information(values)
        test, known = codes_of(table, self.key), np.flatnonzero(np.isfinite(information))
        earlier = np.zeros(len(table), bool)
        numeric = table.is_numeric(self.time)
        times = table.numbers_or_nan(self.time) if numeric else table.labels(self.time)[0]
        rows = np.arange(len(table))
        for when in (times, rows, -rows)[: 1 if numeric else 3]:  # dates need not sort as text
            order = known[np.lexsort((when[known], test[known]))]
            same = np.diff(test[order]) == 0
            growing = np.diff(information[order])[same] > 0
            # Of separate periods, half would hold more than the one before.
            if len(growing) and growing.mean() >= max(0.75, 0.5 + 1.2 / np.sqrt(len(growing))):
                earlier[order[:-1][same]] = True
                break
        return earlier

    def sentence(self) -> str:
        looks = f"{self.time!r} shows repeated looks at each test, so only the last is fitted"
        return f"{looks} (--flat fits them all)."


def find_looks(table: Table, labels: Labels, used: Collection[object]) -> Looks | None:
    """The columns that could show looks. Whether they do depends on the numbers."""
    if labels.time is None:
        return None
    key = [name for name in (labels.experiment, *labels.measures, labels.arm) if name]
    completed = key_for(table, key, labels.time, used)
    return None if completed is None else Looks(labels.time, tuple(completed))


def _information(values: Values) -> FloatArray:
    """What grows from one look to the next."""
    sizes = [role for role in values.arrays if role.endswith(("size", "trials", "exposure"))]
    if sizes or "se" not in values:
        return np.sum([values[role] for role in sizes or values.arrays], axis=0)
    return -values["se"]
