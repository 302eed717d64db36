"""Whatever a user passes as data, as a likelihood and the columns beside it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from os import PathLike
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from ..bayes.rule import pool
from ..columns.roles import Implied, OutcomeRoles, Purpose, Roles, names_outcomes
from ..errors import InputError
from ..likelihoods import Likelihood
from ..likelihoods.vectors import Vectors
from ..numerics.arrays import FloatArray, IntArray

if TYPE_CHECKING:
    from ..columns.reading import Observed
    from ..io.table import Table


@dataclass(frozen=True, eq=False)
class Source:
    """The data, and the table that they were read from, if any."""

    data: Likelihood
    table: "Table | None" = None
    observed: "Observed | None" = None
    keywords: Mapping[str, Any] = field(default_factory=dict)  # how it was asked to be read
    pooled_from: "Source | None" = None  # the rows that became this one
    constant: float = 0.0  # the part of their log likelihood that pooling took out

    @classmethod
    def of(cls, data: Any, keywords: Mapping[str, Any], purpose: Purpose | None = None) -> "Source":
        if isinstance(data, Source):
            return data
        if isinstance(data, Likelihood):
            if keywords.keys() == {"contrast"} and data.event_shape:
                return cls(cast(Vectors, data).with_contrast(keywords["contrast"]))
            if keywords:
                raise InputError(
                    f"unexpected {next(iter(keywords))}=: it is no option, "
                    "and these data have no columns to choose"
                )
            return cls(data)
        from ..columns.deciding import observe
        from ..io.reading import read_table
        from ..io.table import Table

        roles, options = split_keywords(keywords)
        table = data if isinstance(data, Table) else read_table(data, **options)
        observed = observe(table, roles, purpose)
        return cls(observed.data, observed.arranged, observed, keywords)

    def pooled(self) -> "Source":
        """All the rows as one."""
        if self.data.event_shape:
            raise InputError("pooled is not supported here for several outcomes; use posterior")
        row, constant = pool(self.data)
        return Source(row, pooled_from=self, constant=float(np.sum(constant)))

    @property
    def reading(self) -> list[str]:
        """How the table was read, in sentences."""
        observed = (self.pooled_from or self).observed
        return observed.sentences if observed else []

    @property
    def implied(self) -> Implied:
        return self.observed.implied if self.observed else Implied()

    @property
    def _input(self) -> "Table | None":
        return self.observed.table if self.table is None and self.observed else self.table

    def error(self, problem: str, row: int | None = None, column: str | None = None) -> InputError:
        return (InputError if self._input is None else self._input.error)(problem, row, column)

    def protect(self, path: str | PathLike[str]) -> None:
        """Refuse a path for any output if it is the input."""
        if (table := (self.pooled_from or self)._input) is not None:
            table.protect(path)

    def column(self, name: str) -> "Column":
        if self.observed is None:
            raise InputError(f"{name!r} names a column, but the data are arrays: pass its values")
        return TableColumn(self.observed.table, name)

    def given(self, values: Any, name: str) -> "Column":
        array = np.asarray(values)
        if array.shape != (len(self.data),):
            raise InputError(
                f"{name} needs one value for each of {len(self.data):,} rows, "
                f"got shape {array.shape}"
            )
        return ArrayColumn(array, name)


def split_keywords(keywords: Mapping[str, Any]) -> tuple[Roles, dict[str, Any]]:
    """The columns' roles, and the options for reading the file."""
    roles = dict(keywords)
    options: dict[str, Any] = {
        name: roles.pop(name) for name in ("sheet", "decimal") if name in roles
    }
    if names_outcomes(roles):
        return OutcomeRoles.of(roles), options
    known = [role.name for role in fields(Roles)]
    if unknown := sorted(roles.keys() - known):
        close = get_close_matches(unknown[0], [*known, "covariates", "within", "family"], n=1)
        hint = f". Did you mean {close[0]!r}?" if close else ""
        raise InputError(f"{unknown[0]!r} is neither an option nor a column's role{hint}")
    return Roles(**roles), options


@dataclass(frozen=True)
class TableColumn:
    table: "Table"
    name: str

    def is_numeric(self) -> bool:
        return self.table.is_numeric(self.name)

    def numbers(self) -> FloatArray:
        return self.table.numbers(self.name)

    def labels(self) -> tuple[IntArray, list]:
        return self.table.labels(self.name)


@dataclass(frozen=True)
class ArrayColumn:
    values: NDArray[Any]
    name: str

    def is_numeric(self) -> bool:
        if self.values.dtype != object:
            return self.values.dtype.kind in "fiub"
        return not any(isinstance(value, str) for value in self.values)

    def numbers(self) -> FloatArray:
        if not self.is_numeric():
            raise InputError("expected numbers", column=self.name)
        return self.values.astype(float)

    def labels(self) -> tuple[IntArray, list]:
        values = self.values
        known = (
            np.array(
                [
                    isinstance(v, str) or (v is not None and (v == v) is True)
                    for v in values.tolist()
                ]
            )
            if values.dtype == object
            else values == values
        )
        distinct, inverse = np.unique(
            values[known].astype(str) if values.dtype == object else values[known],
            return_inverse=True,
        )
        codes = np.full(len(values), -1)
        codes[known] = inverse
        return codes, [
            int(v) if isinstance(v, float) and v.is_integer() else v for v in distinct.tolist()
        ]


Column = TableColumn | ArrayColumn
