"""What if part of the prior is wrong?"""

from typing import Any

from ..bayes.outcomes import OutcomePriors
from ..columns.draws import holds_draws, read_draws
from ..diagnostics.contamination import Contaminated, check_doubt
from ..diagnostics.ranges import PosteriorRange
from ..errors import InputError
from ..execution.design import Structure
from ..execution.opening import open_pooled
from ..likelihoods import Likelihood
from ..results.result import Result
from ..results.sensitivity import DrawsSensitivity, Sensitivity
from .fitting import apply, fit


def posterior_range(
    data: Any, doubt: Contaminated, pooled: bool = False, **options: Any
) -> PosteriorRange:
    """Each row's posteriors over a contamination class of priors.

    Parameters
    ----------
    data, **options
        As for `apply`.
    doubt
        The class of priors.
    pooled
        All rows measure one parameter.

    Returns
    -------
    PosteriorRange
        Ask it for `mean`, `probability` or `flip`.

    Examples
    --------
    >>> doubt = ps.Contaminated(ps.Normal(0, 1), epsilon=0.1)
    >>> np.round(ps.posterior_range(ps.Estimates(2, se=1), doubt).mean(), 2).ravel()
    array([0.94, 1.43])
    """
    if not isinstance(doubt, Contaminated):
        raise InputError(f"the class of priors is Contaminated(base, epsilon), got {doubt!r}")
    if isinstance(data, Result):
        raise InputError("pass the rows, as fit.data, with the fit as the base; or use sensitivity")
    base = _under(doubt.base, data, pooled, options)
    return PosteriorRange(base.posterior, doubt.epsilon, doubt.shape, doubt.mode)


def sensitivity(
    data: Any,
    prior: Any = None,
    epsilon: float = 0.1,
    shape: str = "any",
    *,
    mode: float | None = None,
    between: tuple[float | None, ...] | None = None,
    pooled: bool = False,
    parameter: str | None = None,
    **options: Any,
) -> Sensitivity:
    """Ask what would change if a share of the prior were wrong.

    Parameters
    ----------
    data, **options
        The result of `fit` or `apply`, or anything that they take. Or a finished fit's draws, in
        any form that `approximate` takes.
    prior
        The base. Without one, the default is fitted to the data. For draws it is the prior that
        the parameter had, independently of the others.
    epsilon
        The share that is in doubt.
    shape, mode
        What that share may be, as for `Contaminated`.
    between
        An interval whose probability is bounded too.
    pooled
        All rows measure one parameter.
    parameter
        The one whose draws these are. An array gives a row for each element. A note says where
        the draws do not reach far enough to tell.

    Returns
    -------
    Sensitivity
        Print it, or ask for its table.

    Examples
    --------
    >>> bounds = ps.sensitivity(ps.Estimates(2, se=1), ps.Normal(0, 1)).columns()
    >>> print(bounds["mean_lowest"].round(2), bounds["mean_highest"].round(2))
    [0.94] [1.43]
    """
    check_doubt(epsilon, shape, mode)
    if parameter is not None or holds_draws(data):
        if pooled or options.keys() - {"sheet", "decimal"}:
            raise InputError("draws take no option but the parameter and its prior")
        draws = read_draws(data, parameter, **options)
        return DrawsSensitivity.of(draws, prior, epsilon, shape, mode, between)
    if isinstance(data, Result):
        if prior is not None or pooled or options:
            raise InputError("a result has its prior and its columns already")
        base = _scalar(data)
    elif prior is not None:
        base = _under(prior, data, pooled, options)
    elif pooled:
        raise InputError("pooled rows are one unit, which cannot fit a prior: supply one")
    else:
        base = _scalar(fit(data, **options))
    return Sensitivity(base, PosteriorRange(base.posterior, epsilon, shape, mode), between)


def _under(prior: Any, data: Any, pooled: bool, options: dict[str, Any]) -> Result:
    """The rows under the prior."""
    if pooled:
        structure = Structure(*(options.pop(name, None) for name in ("by", "covariates", "within")))
        return apply(prior, open_pooled(data, options, structure).specimen)
    # A fit's own rows are in it already; applying it to them would count them twice.
    own = isinstance(prior, Result) and isinstance(data, Likelihood) and data is prior.data
    return _scalar(prior if own and not options else apply(prior, data, **options))


def _scalar(result: Result) -> Result:
    if result.outcomes or isinstance(getattr(result.scorer.prior, "priors", None), OutcomePriors):
        raise InputError("bounds are for one outcome at a time; choose one column of estimates")
    return result
