"""The columns whose names suit each role."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ...errors import listed
from ...io.table import Table
from ...numerics.arrays import FloatArray
from ..choices import Choice, Unclear
from ..consistency.rounding import typical
from ..forms import Chosen, Form
from .arm_names import find_arms
from .names import contrast_columns, is_label, plain, ranks_of

_LOOK = 1000  # rows that show what sort of numbers a column holds


class Search:
    """Given roles keep their columns. With `numeric_only`, the rest must hold numbers."""

    def __init__(self, table: Table, given: Chosen, numeric_only: bool = True) -> None:
        self.table, self.given, self.numeric_only = table, given, numeric_only
        names = zip(table.columns, table.header, strict=True)
        self.free = {column: typed for column, typed in names if column not in given.values()}
        self.arms = find_arms(table.columns, given)
        self.contrasts = contrast_columns(table.columns)
        self._head = table.head(_LOOK)
        self._found: dict[str, list[str | float]] = {}
        self._ranks: dict[str, dict[str, int]] = defaultdict(dict)
        # An arm's Se is its sd, and no standard error.
        of_arms = {n for arm in self.arms.columns.values() for ns in arm.values() for n in ns}
        of_arms |= {"Se"} if {"Me", "Ne", "Sc"} & {*table.columns} else set()
        for column, typed in self.free.items():
            for role, rank in ranks_of(typed).items():
                if column not in of_arms:
                    self._ranks[role][column] = rank

    def use_contrast(self, title: str, alone: bool) -> None:
        """Take that contrast's columns. Among several, no plain F or p is known to be its own."""
        own = {role: name for role, name in self.contrasts[title].items() if name in self.free}
        if alone or (
            len(self.contrasts) > 1 and plain(title) not in map(plain, self.table.columns)
        ):
            self._ranks = defaultdict(dict, df=self._ranks["df"])
        for role, column in own.items():
            self._ranks[role].setdefault(column, 2)
        self._found.clear()

    def candidates(self, role: str) -> list[str | float]:
        """The equally best columns for a role."""
        if role in self.given:
            return [self.given[role]]
        if role not in self._found:
            ranks = dict.fromkeys(filter(self.free.__contains__, self.arms.of(role)), 1)
            ranks = {c: r for c, r in (ranks | self._ranks[role]).items() if self._suits(role, c)}
            self._found[role] = [name for name in ranks if ranks[name] == min(ranks.values())]
        return self._found[role]

    def _suits(self, role: str, column: str) -> bool:
        if not self.table.is_numeric(column):
            return not self.numeric_only
        if plain(column) in ("r", "rho") and role in ("pearson_r", "successes"):
            return self.is_whole(column) == (role == "successes")
        return True

    def follow_statistic(self) -> None:
        """Of several estimates, such as SPSS's B and Beta, take the statistic's own."""
        estimates = list(filter(self.table.is_numeric, self._ranks["estimate"]))
        statistics = [name for role in ("t", "z", "statistic") for name in self.candidates(role)]
        if len(estimates) > 1 and statistics and len(self.candidates("se")) == 1:
            implied = self.numbers(statistics[0]) * self.numbers(self.candidates("se")[0])
            with np.errstate(all="ignore"):
                gaps = {name: typical(abs(self.numbers(name) / implied - 1)) for name in estimates}
            if fitting := [name for name in estimates if gaps[name] < 0.05]:
                self._ranks["estimate"] = {name: self._ranks["estimate"][name] for name in fitting}
                self._found.clear()

    def has(self, form: Form) -> bool:
        return all(map(self.candidates, form.needs))

    def first(self, roles: Iterable[str]) -> Chosen:
        return {role: self.candidates(role)[0] for role in roles}

    def column(self, role: str) -> str | float:
        """The role's one column."""
        first, *others = self.candidates(role)
        if others:
            names = listed([repr(name) for name in (first, *others)])
            choices = [Choice({role: name}) for name in (first, *others)]
            raise Unclear(f"{names} could each be the {role.replace('_', ' ')}", choices)
        return first

    def name(self, role: str) -> str:
        """The name by which a role's column was found; none if the user chose it."""
        return "" if role in self.given else plain(str(self.candidates(role)[0]))

    def numbers(self, column: str | float) -> FloatArray:
        """A column's first numbers, NaN where a cell is not one."""
        if isinstance(column, float):
            return np.full(len(self._head), column)
        return self._head.numbers_or_nan(column)

    def is_whole(self, column: str | float) -> bool:
        values = self.numbers(column)
        return bool(np.isfinite(values).any() and not (np.floor(values) < values).any())

    def unexplained(self) -> list[str]:
        """Columns of numbers whose names say nothing that we know."""
        unknown = [c for c, typed in self.free.items() if not (ranks_of(typed) or is_label(typed))]
        return list(filter(self.table.is_numeric, unknown[:100]))
