from typing import Annotated

from cyclopts import Parameter

from ..columns import Columns
from ..parsing import parse_distribution
from ..priors import PriorOutput


def historical(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    heterogeneity: str | None = None,
    mean: str | None = None,
    components: int | None = None,
    robust: float = 0.0,
    result: PriorOutput = PriorOutput(),
    columns: Columns = Columns(),
) -> None:
    """Turn past trials' counts into a short prior for the next trial.

    Example: priorsmith historical examples/bcg.csv --successes events_ctrl --trials n_ctrl

    Parameters
    ----------
    file
        A row for each past trial; - reads standard input. Counts are preferred to estimates.
    heterogeneity
        The hyperprior on the sd of the trials' log odds or log rates: 'half-normal(1)'. For
        estimates, which have units, the default is that of fit.
    mean
        The hyperprior on their mean. For counts, normal about the pooled value with sd 4.
    components
        How many betas or gammas. By default, the fewest that fit.
    robust
        The weight of a vague component to add, such as 0.2.
    """
    from ...io.reading import read_table
    from ...results.historical import historical_prior

    table = read_table(file, sheet=columns.sheet, decimal=columns.decimal)
    if result.save:
        table.protect(result.save)
    roles = {k: v for k, v in columns.keywords().items() if k not in ("sheet", "decimal")}
    sd, centre = (parse_distribution(text) if text else None for text in (heterogeneity, mean))
    result.deliver(historical_prior(table, sd, centre, components, robust, **roles))
