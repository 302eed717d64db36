"""A sample of a table of estimates, with every column that says something of their errors."""

from collections.abc import Mapping

import numpy as np

from ...io.table import Table
from ...numerics.arrays import Floats
from ..choices import Choice, Unclear
from ..forms import SPREADS, Chosen
from ..matching.names import plain
from .p_values import critical_value, statistic_of
from .rounding import Rounded, mostly

ERRORS, STATISTICS = ("se", "sampling_variance"), ("t", "z", "statistic")
P_VALUES = ("p", "neg_log10_p")
CLOSE = 0.1  # the relative gap that a profile limit or a likelihood-ratio test may honestly have
_ROWS = 400


class Reported:
    """Each quantity is given as the reading so far has it. What the table lacks is all NaN."""

    def __init__(
        self, table: Table, chosen: Chosen, others: Mapping[str, str], stated: bool
    ) -> None:
        self.table, self.headings = table, set(map(plain, table.columns))
        self.names = {**others, **{role: n for role, n in chosen.items() if role != "weights"}}
        self.centre = "estimate" if "estimate" in chosen else "ratio"
        self.source = next(own for own in (*SPREADS, ("sd",)) if own[0] in chosen)  # of the errors
        self.stated = stated
        self.remarks: list[str] = []
        # The reading so far
        self.is_ratio = self.limits_of_ratio = self.centre == "ratio"
        self.se_of_ratio = False
        self.df: Floats = np.inf
        self.level = 0.95
        self._sample = table.take(np.arange(0, len(table), max(1, len(table) // _ROWS)))
        self._read: dict[str, Rounded] = {}

    def __len__(self) -> int:
        return len(self._sample)

    def role(self, *roles: str) -> str:
        """The one of these that is in use, or else the first that the table has."""
        return next((r for r in (*self.source, *roles) if r in roles and r in self.names), "")

    def quoted(self, *roles: str) -> str:
        return repr(self.names[self.role(*roles)])

    def has(self, *roles: str) -> bool:
        return bool(self.role(*roles)) and bool(np.isfinite(self.column(*roles).value).any())

    def column(self, *roles: str) -> Rounded:
        role = self.role(*roles)
        if role not in self._read:
            name = self.names.get(role, np.nan)
            if isinstance(name, str):
                self._read[role] = Rounded.of(self._sample.numbers_or_nan(name))
            else:
                self._read[role] = Rounded.exactly(np.full(len(self), name))
        return self._read[role]

    def estimate(self, as_ratio: bool | None = None) -> Rounded:
        as_ratio = self.is_ratio if as_ratio is None else as_ratio
        return self.column(self.centre).log() if as_ratio else self.column(self.centre)

    def se(self, of_ratio: bool | None = None, role: str | None = None) -> Rounded:
        role = role or self.role(*ERRORS)
        se = self.column(role).root() if role == "sampling_variance" else self.column(role)
        of_ratio = self.se_of_ratio if of_ratio is None else of_ratio
        return se.over(self.column(self.centre)) if of_ratio else se

    def z(self) -> Rounded:
        return self.estimate().over(self.se()).size()

    def limits(self, as_ratio: bool | None = None) -> tuple[Rounded, Rounded]:
        """Their middle, and half their width."""
        lower, upper = self.column("lower"), self.column("upper")
        if self.limits_of_ratio if as_ratio is None else as_ratio:
            lower, upper = lower.log(), upper.log()
        return upper.plus(lower).scaled(0.5), upper.minus(lower).scaled(0.5)

    def p(self) -> Rounded:
        given = self.column(role := self.role(*P_VALUES))
        if role != "neg_log10_p":
            return given
        return Rounded(10**-given.value, 10**-given.value * (10**given.slack - 1))

    def from_p(self) -> Rounded:
        """The size of the statistic that has each p-value."""
        p = self.p()
        z, least = (
            statistic_of(np.log(np.where(own > 0, np.minimum(own, 1), np.nan)), self.df)
            for own in (p.value, p.value + p.slack)
        )
        return Rounded(z, 2 * (z - least))

    def is_signed(self, as_ratio: bool | None = None) -> bool:
        """Whether there is a statistic with the estimate's sign, which a chi-square lacks."""
        statistic, estimate = self.column(*STATISTICS).value, self.estimate(as_ratio).value
        return mostly(statistic * estimate >= 0, np.isfinite(statistic + estimate), share=0.95)

    def test(self) -> Rounded:
        """The size of each row's statistic, as printed or from its p-value."""
        return self.column(*STATISTICS).size() if self.is_signed() else self.from_p()

    def implied(self, spread: tuple[str, ...]) -> Rounded:
        """The standard errors that some columns give."""
        if spread[0] in ERRORS:
            return self.se(role=spread[0])
        if spread[0] == "lower":
            return self.limits()[1].scaled(1 / critical_value(self.level, self.df))
        statistic = self.column(spread[0]) if spread[0] in STATISTICS else self.from_p()
        return self.estimate().over(statistic).size()

    def refuse(self, problem: str, *choices: Choice) -> None:
        """Whoever names both the estimate and its error is told of a fault, and obeyed."""
        if not self.stated:
            raise Unclear(problem, choices)
        self.remarks.append(f"The columns are used as they were named, but {problem}.")
