import priorsmith as ps

from ..outputs import PriorOutput
from ..parsing import Numbers, parse_distribution


def pool(
    *priors: str,
    weights: Numbers = None,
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

    result.deliver(ps.pool([parse_distribution(prior) for prior in priors], weights))
