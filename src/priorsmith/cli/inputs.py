"""The options that several commands share, for what they read."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from ..columns.roles import Roles
from .parsing import Several, parse_numbers

if TYPE_CHECKING:
    from ..io.table import Table

_COLUMNS = Group("Columns (the usual names need no flag)", sort_key=1)
_OUTCOMES = Group("Several outcomes (--estimate a b --se se_a se_b)", sort_key=2)


@dataclass(frozen=True, kw_only=True)
class Keywords:
    """Options that a command includes as one parameter, and hands on to the library."""

    def keywords(self) -> dict[str, Any]:
        """Those that were given."""
        values = {field: getattr(self, field.name) for field in fields(self)}
        return {field.name: value for field, value in values.items() if value != field.default}


@Parameter(name="*", negative=())
@dataclass(frozen=True, kw_only=True)
class Grouping(Keywords):
    by: Several = None
    """Columns that name groups; each gets its own prior."""
    covariates: Several = None
    """Columns that the prior may follow; also log(COLUMN), factor(COLUMN) and log_se."""
    within: Several = None
    """Columns that name groups which borrow from each other, nested or crossed."""


@Parameter(name="*", negative=())
@dataclass(frozen=True, kw_only=True)
class FileFormat(Keywords):
    sheet: str | None = None
    """The sheet of an Excel workbook, by name or by number from 1."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where numbers such as 1,234 could be read two ways."""

    def read(self, file: str) -> "Table":
        from ..io.reading import read_table

        return read_table(file, sheet=self.sheet, decimal=self.decimal)


@Parameter(name="*", group=_COLUMNS, negative=(), show_default=False)
@dataclass(frozen=True, kw_only=True)
class ColumnOptions(FileFormat, Roles):
    """How to read a table, and what its columns mean."""


@Parameter(name="*", group=_COLUMNS, negative=(), show_default=False)
@dataclass(frozen=True, kw_only=True)
class OutcomeColumns(ColumnOptions):
    """The same for `fit` and `apply`, which can name several outcomes."""

    estimate: Several = None  # type: ignore[assignment]
    """Estimates: effects, coefficients, log fold changes. Several columns are fitted jointly."""
    se: Several = None  # type: ignore[assignment]
    """Their standard errors (of the log, for a ratio), or one number for every row."""
    sampling_variance: Several = None  # type: ignore[assignment]
    """Their squared standard errors, such as metafor's vi."""
    correlation: Annotated[Several, Parameter(group=_OUTCOMES)] = None
    """The correlation of the errors in a row: one number or column, one for each pair (ab, ac,
    bc), or a file that holds the matrix under the estimates' names."""
    covariance: Annotated[Several, Parameter(group=_OUTCOMES)] = None
    """Or their covariances: one for each pair. Without --se, the variances too (aa, ab, bb)."""
    contrast: Annotated[Several, Parameter(group=_OUTCOMES)] = None
    """Also report a weighted sum of the outcomes, such as 1 -1 for a difference."""

    def keywords(self) -> dict[str, Any]:
        given = super().keywords()
        for role in ("estimate", "se", "sampling_variance"):
            if len(given.get(role, ())) == 1:
                (given[role],) = given[role]
        if self.contrast:
            given["contrast"] = parse_numbers(self.contrast, "--contrast")
        return given
