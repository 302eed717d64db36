import priorsmith as ps

from ..outputs import PriorOutput
from ..parsing import parse_distribution


def robustify(
    prior: str,
    /,
    *,
    weight: float = 0.2,
    se: float | None = None,
    vague: str | None = None,
    result: PriorOutput = PriorOutput(),
) -> None:
    """Add a vague component to a prior, so that it gives way to data that contradict it.

    Example: priorsmith robustify "beta(12, 28)" --weight 0.2 --save robust.json

    Parameters
    ----------
    prior
        A saved file, or a prior typed as in "normal(0, 2)".
    weight
        The probability that the vague component is the right one.
    se
        For an effect, the sd of one observation; it becomes that of the vague component.
    vague
        The vague component itself. By default it is worth about one observation.
    """
    result.deliver(ps.robustify(parse_distribution(prior), weight, se, parse_distribution(vague)))
