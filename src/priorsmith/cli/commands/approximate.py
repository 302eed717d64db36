import sys
from typing import Annotated, Any

from cyclopts import Parameter

import priorsmith as ps

from ...errors import InputError
from ..inputs import FileFormat
from ..outputs import PriorOutput
from ..parsing import File, Several, is_prior, parse_bounds, parse_distribution, parse_pairs


def approximate(
    *files: File,
    column: Annotated[Several, Parameter(alias=["--parameter", "--parameters"])] = None,
    support: Several = None,
    weights: str | None = None,
    family: str | None = None,
    components: int | None = None,
    tolerance: float = 5e-4,
    width: float | None = None,
    file_format: FileFormat = FileFormat(),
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
    """
    from ...columns.draws import read_draws
    from ...io.paths import protect

    if not files and column and len(column) > 1:  # --column mu draws.csv
        files = (column.pop(),)
    if not files:
        raise InputError("name a file of draws, or a saved prior")
    if result.save is not None:
        protect(result.save, files)
    ranges = parse_pairs(support, "--support", "sigma=0:", parse_bounds) or None
    if len(files) == 1 and is_prior(files[0]):
        data = parse_distribution(files[0])
    else:
        data = read_draws(files, column, weights, **file_format.keywords())
        column, weights = None, None
        for remark in data.remarks:
            print(f"Note: {remark}", file=sys.stderr)
    options: dict[str, Any] = {"weights": weights, "tolerance": tolerance, "width": width}
    result.deliver(
        ps.approximate(data, family, components, support=ranges, parameters=column, **options)
    )
