"""`priorsmith sample`: the mean and variance behind a column of raw values."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from ...errors import InputError
from ..parsing import parse_number
from ..results import print_json

if TYPE_CHECKING:
    from ...io.table import Table


def sample(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    column: str | None = None,
    prior: str = "reference",
    level: float = 0.95,
    json: bool = False,
    keep_totals: bool = False,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
) -> None:
    """Infer the mean, the spread and the next value from a column of normal measurements.

    Example: priorsmith sample examples/efron_morris.csv --column hits

    Parameters
    ----------
    file
        CSV, TSV, Parquet or Excel; - reads standard input.
    column
        The values. It is needed if several columns hold numbers.
    prior
        reference (which gives the classical t interval), flat-sd, jeffreys, or the conjugate
        "normal-inverse-gamma(m, k, a, b)".
    level
        The probability inside each interval.
    json
        Print JSON in place of the summary.
    keep_totals
        Use a row that looks like a total or a mean of the others, which is left out by default.
    sheet
        The sheet of an Excel workbook, by name or by number from 1.
    decimal
        The decimal mark, where numbers such as 1,234 could be read two ways.
    """

    from ...bayes.nuisance import normal_posterior
    from ...columns.structure.totals import totals_of, totals_remark
    from ...io.reading import read_table

    if not 0 < level < 1:
        raise InputError(f"level lies between 0 and 1, such as 0.95; got {level:g}")
    stated, table = _parse_prior(prior), read_table(file, sheet=sheet, decimal=decimal)
    if not len(table):
        raise table.error("there are no observations: the table has no rows")
    name = _only_numbers(table) if column is None else table.cells(column).name
    totals, notes = totals_of(table, name) & (not keep_totals), list(table.remarks)
    values = table.blanked(totals).numbers(name)
    if totals.any():
        notes.append(totals_remark(int(totals.sum()), int(totals.argmax())))
    try:
        posterior = normal_posterior(values, stated)
    except InputError as error:
        raise table.error(error.problem, error.row, name) from None
    shown = {"mu": posterior.mu, "sigma2": posterior.sigma2, "predictive": posterior.predictive}
    if not isinstance(stated, str):
        shown["prior_predictive"] = posterior.prior_predictive
    found = {
        key: [float(v) for v in (own.median(), *own.interval(level))] for key, own in shown.items()
    }
    found["sigma"] = [value**0.5 for value in found["sigma2"]]
    notes += posterior.notes
    if json:
        facts = {"column": name, "rows": len(table), "count": posterior.count, "prior": prior}
        facts |= {
            k: dict(zip(("median", "lower", "upper"), v, strict=True)) for k, v in found.items()
        }
        facts["posterior"] = {key: getattr(posterior, key) for key in "mkab"}
        print_json(
            {**facts, "level": level, "log_marginal": posterior.log_marginal, "notes": notes}
        )
        return
    print(f"Read {posterior.count:,} values of {name!r}, under the {prior} prior.\n")
    print(f"{'':<24}{'median':>14}  {100 * level:g}% interval")
    for key, label in _LABELS.items():
        if key in found:
            median, low, high = _figures(*found[key])
            print(f"{label:<24}{median:>14}  {low} to {high}")
    for note in notes:
        print(f"Note: {note.rstrip('.')}.")


_LABELS = {
    "mu": "Mean",
    "sigma": "Standard deviation",
    "sigma2": "Variance",
    "predictive": "The next value",
    "prior_predictive": "A value, before the data",
}


def _figures(median: float, low: float, high: float) -> list[str]:
    """Four figures, or more where the interval is short against its distance from 0."""
    extra = len(str(int(abs(median) / (high - low)))) - 1 if high > low else 0
    return [f"{value:.{4 + extra}g}" for value in (median, low, high)]


def _parse_prior(text: str) -> Any:
    from ...bayes.nuisance import POWERS, NormalInverseGamma

    if text in POWERS:
        return text
    call = re.fullmatch(r"\s*normal.?inverse.?gamma\s*\((.*)\)\s*", text, re.IGNORECASE)
    if call is None or call[1].count(",") != 3:
        raise InputError(
            f"--prior is {', '.join(POWERS)} or 'normal-inverse-gamma(m, k, a, b)'; got {text!r}"
        )
    values = (parse_number(value, f"in {text!r}, each value") for value in call[1].split(","))
    return NormalInverseGamma(*values)


def _only_numbers(table: "Table") -> str:
    numeric = [name for name in table.columns if table.is_numeric(name)]
    if not numeric:
        raise table.error(f"there is no column of numbers; it has {table.listing()}")
    if len(numeric) > 1:
        raise table.error(f"say which column holds the values with --column, of {table.listing()}")
    return numeric[0]
