from typing import Literal

import priorsmith as ps

from ..outputs import PriorOutput
from ..parsing import Numbers, Range, Several, parse_pairs, parse_quantiles


def elicit(
    family: str | None = None,
    *,
    mean: float | None = None,
    sd: float | None = None,
    mode: float | None = None,
    median: float | None = None,
    quantiles: Several = None,
    quartiles: tuple[float, float, float] | None = None,
    interval: Range = None,
    mass: float | None = None,
    support: Range = None,
    shares: Numbers = None,
    dimension: int | None = None,
    fixed: Several = None,
    tie_break: Literal["equal-tails", "entropy"] = "equal-tails",
    predictive_mean: float | None = None,
    predictive_variance: float | None = None,
    se: float | None = None,
    exposure: float | None = None,
    trials: int | None = None,
    result: PriorOutput = PriorOutput(),
) -> None:
    """Find the prior that has a stated mean, sd, quantiles or mass in an interval.

    Example: priorsmith elicit --support 0 inf --mean 5 --quantiles 0.95=20 --to stan

    Parameters
    ----------
    family
        normal, student-t, cauchy, laplace, gamma, inverse-gamma, log-normal, weibull, exponential,
        half-normal, half-student-t, half-cauchy, beta, logit-normal, horseshoe, dirichlet, lkj, or
        any of scipy.stats. With none, those that suit are ranked.
    mean
        The prior's mean.
    sd
        The prior's standard deviation.
    mode
        Its likeliest value.
    median
        The value that it is as likely to be above as below.
    quantiles
        PROBABILITY=VALUE pairs: 0.95=20 says that it is at most 20 with probability 0.95.
    quartiles
        The lower quartile, the median and the upper quartile.
    interval
        LOW HIGH, which hold --mass of the prior.
    mass
        The probability inside --interval, such as 0.9.
    support
        Hard limits LOW HIGH. inf and -inf leave an end open.
    shares
        For dirichlet, the expected shares. The other statements are about the first.
    dimension
        For lkj, the number of variables. The other statements are about any one correlation.
    fixed
        Parameters to hold, such as df=3.
    tie_break
        How to choose where an interval leaves many priors.
    predictive_mean
        The mean that you expect of an observation, in place of statements about the parameter.
    predictive_variance
        The variance that you expect of it, noise included. Give --se, --exposure or --trials too.
    se
        The standard error, if the observation is an estimate.
    exposure
        The exposure, if it is a count.
    trials
        The number of trials, if it is a number of successes.
    """

    prior = ps.elicit(
        family,
        mean,
        sd,
        parse_quantiles(quantiles, quartiles),
        interval,
        mass,
        support,
        mode=mode,
        median=median,
        shares=shares,
        dimension=dimension,
        fixed=parse_pairs(fixed, "--fixed", "df=3"),
        tie_break=tie_break,
        predictive_mean=predictive_mean,
        predictive_variance=predictive_variance,
        se=se,
        exposure=exposure,
        trials=trials,
    )
    result.deliver(prior)
