import priorsmith as ps

from ..inputs import Columns
from ..outputs import PriorOutput
from ..parsing import File, parse_distribution


def historical(
    file: File,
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
    table = columns.read(file)
    if result.save:
        table.protect(result.save)
    sd, centre = parse_distribution(heterogeneity), parse_distribution(mean)
    result.deliver(ps.historical_prior(table, sd, centre, components, robust, **columns.keywords()))
