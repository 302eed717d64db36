from typing import Annotated

from cyclopts import Parameter

from ..columns import Columns
from ..parsing import parse_distribution
from ..results import Several


def predict(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    next: str | None = None,
    prior: str | None = None,
    family: str = "auto",
    by: Several = None,
    covariates: Several = None,
    within: Several = None,
    level: float = 0.95,
    out: Annotated[str, Parameter(allow_leading_hyphen=True)] = "-",
    columns: Columns = Columns(),
) -> None:
    """Predict each row's next count, with an interval.

    Example: priorsmith predict examples/efron_morris.csv --next at_bats_next

    Parameters
    ----------
    file
        CSV, TSV, Parquet or Excel; - reads standard input.
    next
        The next period's trials or exposure: a column, or one number. By default, as before.
    prior
        A saved or stated prior. By default one is fitted to the file.
    family
        The family to fit, as for fit.
    by
        Columns that name groups; each gets its own prior.
    covariates
        Columns that move the prior's centre.
    within
        Columns that name groups which borrow from each other.
    level
        The probability inside each interval.
    out
        Where the table goes; - prints it as CSV.
    """
    import priorsmith as ps

    from ...errors import InputError
    from ...io.reading import read_table
    from ...io.writing import write
    from ...results.forecasts import forecast

    roles = columns.keywords()
    table = read_table(file, sheet=columns.sheet, decimal=columns.decimal)
    roles = {name: value for name, value in roles.items() if name not in ("sheet", "decimal")}
    result: ps.Result
    if prior is None:
        result = ps.fit(table, family, covariates=covariates, by=by, within=within, **roles)
    elif family == "auto":
        result = ps.apply(parse_distribution(prior), table, covariates, by, within=within, **roles)
    else:
        raise InputError("--prior is used as it is, so it cannot go with --family")
    is_number = next is not None and not table.find(next) and next.replace(".", "", 1).isdigit()
    size = float(next or 0) if is_number else next
    predicted = forecast(result.source, result.posterior, size, level, {})
    write(result.output(level).with_results(predicted), out)
