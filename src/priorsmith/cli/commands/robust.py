from typing import Annotated, Literal

from cyclopts import Parameter

import priorsmith as ps

from ...errors import InputError
from ...progress import working
from ..inputs import Columns, Grouping
from ..outputs import Output, check_outputs
from ..parsing import File, parse_bounds, parse_distribution


def robust(
    file: File,
    /,
    *,
    prior: str | None = None,
    parameter: str | None = None,
    epsilon: float = 0.1,
    shape: Literal["any", "unimodal", "symmetric"] = "any",
    mode: float | None = None,
    between: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    pooled: bool = False,
    grouping: Grouping = Grouping(),
    ml2: Annotated[bool, Parameter(name="--ml2")] = False,
    save: str | None = None,
    output: Output = Output(),
    columns: Columns = Columns(),
) -> None:
    """Ask what if the prior is wrong: bound each row's result, and find the doubt that flips it.

    Example: priorsmith robust examples/bcg.csv --prior "normal(0, 0.5)" --epsilon 0.2

    A row is decided if it passes --threshold with the probability --level.

    Parameters
    ----------
    file
        CSV, TSV, Parquet or Excel; - reads standard input.
    prior
        A file from --save, or a distribution such as "beta(2, 30)". By default one is fitted.
    parameter
        The file holds a finished fit's draws, as for approximate, and this parameter had --prior.
    epsilon
        The share of the prior that may be wrong.
    shape
        What may replace that share: any distribution, one with a single peak, or a symmetric one.
    mode
        Where that peak is. By default it is the prior's own.
    between
        Also bound the probability of an interval, as in -0.1:0.1.
    pooled
        All rows measure one parameter.
    ml2
        In place of bounds, fit the member of the class that makes the data likeliest.
    save
        With --ml2, save that prior as JSON.
    """
    check_outputs(output.out, output.json, save, prior, file if ml2 else None)
    base, options = parse_distribution(prior), grouping.keywords() | columns.keywords()
    if save and not ml2:
        raise InputError("bounds have no one prior to save; add --ml2 for the likeliest")
    if ml2 and (base is None or between or parameter):
        raise InputError("--ml2 needs --prior, and takes no --between or --parameter")
    result: ps.Result
    with working("Working"):
        if ml2:
            family = ps.Contaminated(base, epsilon, shape, mode)
            result = ps.fit(file, family, pooled=pooled, **options)
        else:
            interval = None if between is None else parse_bounds(between)
            options |= {"between": interval, "pooled": pooled, "parameter": parameter}
            result = ps.sensitivity(file, base, epsilon, shape, mode=mode, **options)
    output.deliver(result, save)
