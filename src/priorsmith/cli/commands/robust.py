"""`priorsmith robust`: what if part of the prior is wrong?"""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ...errors import InputError
from ..columns import Columns
from ..parsing import parse_bounds, parse_distribution
from ..results import Output, Several, print_json


def robust(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    prior: str | None = None,
    parameter: str | None = None,
    epsilon: float = 0.1,
    shape: Literal["any", "unimodal", "symmetric"] = "any",
    mode: float | None = None,
    between: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    pooled: bool = False,
    by: Several = None,
    covariates: Several = None,
    within: Several = None,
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
    by
        Columns that name groups; each gets its own fitted prior.
    covariates
        Columns that move the fitted prior's centre.
    within
        Columns that name groups which borrow from each other.
    ml2
        In place of bounds, fit the member of the class that makes the data likeliest.
    save
        With --ml2, save that prior as JSON.
    """
    import priorsmith as ps

    output.check(save, prior, file if ml2 else None)
    base = None if prior is None else parse_distribution(prior)
    options: dict[str, Any] = {"by": by, "covariates": covariates, "within": within}
    options["parameter"] = parameter
    options = {name: value for name, value in options.items() if value} | columns.keywords()
    if save and not ml2:
        raise InputError("bounds have no one prior to save; add --ml2 for the likeliest")
    if ml2:
        if base is None or between or parameter:
            raise InputError("--ml2 needs --prior, and takes no --between or --parameter")
        fitted = ps.fit(file, ps.Contaminated(base, epsilon, shape, mode), pooled=pooled, **options)
        if save:
            fitted.save(save)
        output.on_scale_of(fitted).deliver(fitted)
        return
    interval = None if between is None else parse_bounds(between)
    result = ps.sensitivity(
        file, base, epsilon, shape, mode=mode, between=interval, pooled=pooled, **options
    )
    output = output.on_scale_of(result)
    if not output.json:
        output.deliver(result)
        return
    if output.out:
        result.write(output.out, output.level, output.threshold)
    print_json(result.to_dict(output.level, output.threshold))
