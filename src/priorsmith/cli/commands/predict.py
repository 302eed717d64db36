import priorsmith as ps

from ...errors import InputError
from ...progress import working
from ..inputs import Columns, Grouping
from ..parsing import File, parse_distribution


def predict(
    file: File,
    /,
    *,
    next: str | None = None,
    prior: str | None = None,
    family: str = "auto",
    grouping: Grouping = Grouping(),
    level: float = 0.95,
    out: File = "-",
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
    level
        The probability inside each interval.
    out
        Where the table goes; - prints it as CSV.
    """
    from ...io.writing import write
    from ...results.forecasts import forecast

    if prior is not None and family != "auto":
        raise InputError("--prior is used as it is, so it cannot go with --family")
    table, options = columns.read(file), grouping.keywords() | columns.keywords()
    is_number = next is not None and not table.find(next) and next.replace(".", "", 1).isdigit()
    size = float(next or 0) if is_number else next
    with working("Working"):
        result = (
            ps.fit(table, family, **options)
            if prior is None
            else ps.apply(parse_distribution(prior), table, **options)
        )
        predicted = forecast(result.source, result.posterior, size, level, {})
        output = result.output(level).with_results(predicted)
    write(output, out)
    if out != "-":
        print(f"Wrote {out}.")
