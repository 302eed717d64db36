"""Commands that make a prior, change one, or hand it to a sampler."""

import sys
from dataclasses import dataclass
from math import isfinite, isnan
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import priorsmith as ps

from ...errors import InputError
from ..inputs import FileFormat, Keywords
from ..outputs import PriorOutput, print_json
from ..parsing import (
    File,
    Language,
    Numbers,
    Range,
    Several,
    is_prior,
    parse_bounds,
    parse_distribution,
    parse_pairs,
    parse_quantiles,
)


@Parameter(name="*", negative=())
@dataclass(frozen=True, kw_only=True)
class Statements(Keywords):
    """What `elicit` and `maxent` can both be told of a prior."""

    support: Range = None
    """Hard limits LOW HIGH. inf and -inf leave an end open."""
    mean: float | None = None
    """The prior's mean."""
    quantiles: Several = None
    """PROBABILITY=VALUE pairs: 0.95=20 says that it is at most 20 with probability 0.95."""
    quartiles: tuple[float, float, float] | None = None
    """The lower quartile, the median and the upper quartile."""

    def keywords(self) -> dict[str, Any]:
        given = super().keywords()
        given["quantiles"] = parse_quantiles(self.quantiles, given.pop("quartiles", None))
        return given


@Parameter(name="*", negative=())
@dataclass(frozen=True, kw_only=True)
class FamilyStatements(Statements):
    sd: float | None = None
    """The prior's standard deviation."""
    mode: float | None = None
    """Its likeliest value."""
    median: float | None = None
    """The value that it is as likely to be above as below."""
    interval: Range = None
    """LOW HIGH, which hold --mass of the prior."""
    mass: float | None = None
    """The probability inside --interval, such as 0.9."""
    tie_break: Literal["equal-tails", "entropy"] = "equal-tails"
    """How to choose where an interval leaves many priors."""
    shares: Numbers = None
    """For dirichlet, the expected shares. The other statements are about the first."""
    dimension: int | None = None
    """For lkj, the number of variables. The other statements are about any one correlation."""
    predictive_mean: float | None = None
    """The mean that you expect of an observation, in place of statements about the parameter."""
    predictive_variance: float | None = None
    """The variance that you expect of it, noise included. Give --se, --exposure or --trials too."""
    se: float | None = None
    """The standard error, if the observation is an estimate."""
    exposure: float | None = None
    """The exposure, if it is a count."""
    trials: int | None = None
    """The number of trials, if it is a number of successes."""


def elicit(
    family: str | None = None,
    *,
    statements: FamilyStatements = FamilyStatements(),
    fixed: Several = None,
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
    fixed
        Parameters to hold, such as df=3.
    """
    held = parse_pairs(fixed, "--fixed", "df=3")
    result.deliver(ps.elicit(family, fixed=held, **statements.keywords()))


def maxent(
    *,
    statements: Statements = Statements(),
    variance: float | None = None,
    expectations: Several = None,
    points: Numbers = None,
    integers: bool = False,
    reference: str | None = None,
    result: PriorOutput = PriorOutput(),
) -> None:
    """Find the prior of maximum entropy, in no fixed family.

    Example: priorsmith maxent --support 0 inf --mean 1 --variance 0.5

    Parameters
    ----------
    variance
        The prior's variance.
    expectations
        FUNCTION=VALUE pairs, such as log=0.5. The functions are x, x^2, x^3, x^4, 1/x, abs, sqrt,
        exp, log, log^2, log(1-x), log(1+x), log(1+x^2), cos and sin.
    points
        The only values that it can take.
    integers
        It takes the whole numbers of the support.
    reference
        The prior to stay close to, such as "normal(0, 2)" or a saved file. By default it is flat.
    """
    stated = statements.keywords()
    stated |= {"points": points, "integers": integers, "variance": variance}
    expected = list(parse_pairs(expectations, "--expectations", "log=0.5").items())
    base = parse_distribution(reference)
    result.deliver(ps.maxent(expectations=expected, reference=base, **stated))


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


def ess(
    prior: str,
    /,
    *,
    se: float | None = None,
    trials: float | None = None,
    exposure: float | None = None,
    df: float | None = None,
    json: bool = False,
) -> None:
    """Say how many observations a prior is worth: its effective sample size.

    Example: priorsmith ess "normal(0, 0.5)" --se 2

    Parameters
    ----------
    prior
        A saved file, or a prior typed as in "beta(12, 28)".
    se
        For an effect, the sd of one observation.
    trials
        For a proportion, the trials in one observation; by default 1.
    exposure
        For a rate, the exposure of one observation; by default 1.
    df
        For a variance, the degrees of freedom of one observation; by default 1.
    json
        Print JSON in place of the summary.
    """

    size = ps.effective_sample_size(
        parse_distribution(prior), se, trials=trials, exposure=exposure, df=df
    )
    if json:
        print_json(size._asdict())
        return
    moments, elir = ("undefined" if isnan(value) else f"{value:.4g}" for value in size[:2])
    print(f"Effective sample size, in {size.unit}:")
    print(f"  {moments} by moments, from the prior's mean and variance")
    print(f"  {elir} by ELIR, the expected local information ratio")
    if not isfinite(size.elir):
        print("ELIR needs a smooth prior with no very vague part; ps.approximate makes one.")


def export(prior: str, /, *, to: Language, name: str | None = None, smooth: bool = False) -> None:
    """Print a prior as code for PyMC, NumPyro, Stan or brms.

    Example: priorsmith export prior.json --to stan --name effect

    Parameters
    ----------
    prior
        A saved prior or fit, or a prior typed as in "normal(0, 2)".
    to
        The language.
    name
        The parameter's name (theta); for brms, a class (b) or a coefficient.
    smooth
        Export the nearest short mixture, with its error, in place of a prior that has point
        masses, no formula or over 30 components.
    """
    print(ps.export(parse_distribution(prior), to, name, smooth), end="")
