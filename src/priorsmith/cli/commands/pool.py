"""`priorsmith pool`: several experts' priors as one mixture."""

from typing import Annotated

from cyclopts import Parameter

from ..priors import PriorOutput


def pool(
    *priors: str,
    weights: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None,
    result: PriorOutput = PriorOutput(),
) -> None:
    """Pool several experts' priors into one mixture.

    Example: priorsmith pool first.json "normal(3, 1)" --weights 2 1 --save panel.json

    Parameters
    ----------
    priors
        Saved files, or priors typed as in "normal(0, 2)".
    weights
        One for each prior. By default they count equally.
    """
    import priorsmith as ps

    from ..parsing import parse_distribution

    result.deliver(ps.pool([parse_distribution(prior) for prior in priors], weights))
