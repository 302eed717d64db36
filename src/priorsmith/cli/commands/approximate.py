"""`priorsmith approximate`: a short mixture for posterior draws, or for a saved prior."""

import sys
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ..parsing import is_prior, parse_bounds, parse_distribution, parse_settings
from ..priors import Many, PriorOutput


def approximate(
    *files: Annotated[str, Parameter(allow_leading_hyphen=True)],
    column: Annotated[Many, Parameter(alias=["--parameter", "--parameters"])] = None,
    support: Many = None,
    weights: str | None = None,
    family: str | None = None,
    components: int | None = None,
    tolerance: float = 5e-4,
    width: float | None = None,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    result: PriorOutput = PriorOutput(),
) -> None:
    """Turn posterior draws into the next model's prior, or shorten a saved prior.

    Example: priorsmith approximate chain1.csv chain2.csv --save prior.json --to stan

    Several parameters give one joint prior, which keeps their correlations.

    Parameters
    ----------
    files
        Draws: CmdStan's CSV, ArviZ's netCDF, or a table with a row for each draw, with - for
        standard input. Or a saved prior.
    column
        The parameters to keep. By default all; b stands for b.1, b.2 or b[0], b[1].
    support
        Ranges, as in sigma=0: or rho=-1:1. By default, those that the draws show.
    weights
        A column of importance weights, not logged.
    family
        For one parameter: normal, gamma, beta, log-normal, logit-normal or inverse-gamma. By
        default beta, gamma or normal, by its range.
    components
        How many; for a joint prior, the most. By default, as few as the draws support.
    tolerance
        For a saved prior, the KL divergence to get under, in nats.
    width
        For a saved prior, the sd that its point masses are spread to.
    sheet
        The sheet of an Excel workbook, by name or by number from 1.
    decimal
        The decimal mark, where numbers such as 1,234 could be read two ways.
    """
    import priorsmith as ps

    from ...columns.draws import read_draws

    if not files and column and len(column) > 1:  # --column mu draws.csv
        files = (column.pop(),)
    if not files:
        raise ps.InputError("name a file of draws, or a saved prior")
    result.protect(files)
    ranges = parse_settings(support, "--support", parse_bounds) or None
    if len(files) == 1 and is_prior(files[0]):
        data = parse_distribution(files[0])
    else:
        data = read_draws(files, column, weights, sheet=sheet, decimal=decimal)
        column, weights = None, None
        for remark in data.remarks:
            print(f"Note: {remark}", file=sys.stderr)
    options: dict[str, Any] = {"weights": weights, "tolerance": tolerance, "width": width}
    result.deliver(
        ps.approximate(data, family, components, support=ranges, parameters=column, **options)
    )
