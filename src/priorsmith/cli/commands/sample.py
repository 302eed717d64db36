import re
from typing import Any

import priorsmith as ps

from ...errors import InputError
from ..inputs import FileFormat
from ..outputs import print_json
from ..parsing import File, parse_number


def sample(
    file: File,
    /,
    *,
    column: str | None = None,
    prior: str = "reference",
    level: float = 0.95,
    json: bool = False,
    keep_totals: bool = False,
    file_format: FileFormat = FileFormat(),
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
    """
    from ...bayes.describe import check_reporting
    from ...columns.one_column import read_sample
    from ...output.words.numbers import figures

    check_reporting(level, 0)
    stated, table = _parse_prior(prior), file_format.read(file)
    name, values, notes = read_sample(table, column, keep_totals)
    with table.blaming(name):
        posterior = ps.normal_posterior(values, stated)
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
            median, low, high = figures(found[key], key.startswith("sigma"), digits=3)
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


def _parse_prior(text: str) -> Any:
    from ...bayes.normal_sample import POWERS, NormalInverseGamma

    if text in POWERS:
        return text
    call = re.fullmatch(r"\s*normal.?inverse.?gamma\s*\((.*)\)\s*", text, re.IGNORECASE)
    if call is None or call[1].count(",") != 3:
        raise InputError(
            f"--prior is {', '.join(POWERS)} or 'normal-inverse-gamma(m, k, a, b)'; got {text!r}"
        )
    values = (parse_number(value, f"in {text!r}, each value") for value in call[1].split(","))
    return NormalInverseGamma(*values)
