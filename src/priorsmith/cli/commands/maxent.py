import priorsmith as ps

from ..outputs import PriorOutput
from ..parsing import Numbers, Range, Several, parse_distribution, parse_pairs, parse_quantiles


def maxent(
    *,
    support: Range = None,
    points: Numbers = None,
    integers: bool = False,
    mean: float | None = None,
    variance: float | None = None,
    quantiles: Several = None,
    quartiles: tuple[float, float, float] | None = None,
    expectations: Several = None,
    reference: str | None = None,
    result: PriorOutput = PriorOutput(),
) -> None:
    """Find the prior of maximum entropy, in no fixed family.

    Example: priorsmith maxent --support 0 inf --mean 1 --variance 0.5

    Parameters
    ----------
    support
        Hard limits LOW HIGH. inf and -inf leave an end open.
    points
        The only values that it can take.
    integers
        It takes the whole numbers of the support.
    mean
        The prior's mean.
    variance
        The prior's variance.
    quantiles
        PROBABILITY=VALUE pairs: 0.95=20 says that it is at most 20 with probability 0.95.
    quartiles
        The lower quartile, the median and the upper quartile.
    expectations
        FUNCTION=VALUE pairs, such as log=0.5. The functions are x, x^2, x^3, x^4, 1/x, abs, sqrt,
        exp, log, log^2, log(1-x), log(1+x), log(1+x^2), cos and sin.
    reference
        The prior to stay close to, such as "normal(0, 2)" or a saved file. By default it is flat.
    """
    stated, base = parse_quantiles(quantiles, quartiles), parse_distribution(reference)
    expected = list(parse_pairs(expectations, "--expectations", "log=0.5").items())
    result.deliver(ps.maxent(support, points, integers, mean, variance, stated, expected, base))
