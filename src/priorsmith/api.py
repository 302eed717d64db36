"""The library's front: users' data in, results out. The command line makes the same calls."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .bayes.outcomes import OutcomePriors
from .columns.draws import Draws, has_names, holds_draws, read_draws
from .columns.outcome_roles import completed
from .columns.roles import Purpose
from .diagnostics.contamination import Contaminated, check_doubt
from .diagnostics.ranges import PosteriorRange
from .distributions import Distribution
from .errors import InputError
from .estimation.fitted import FittedPrior
from .estimation.multivariate.fitted import FittedVectors
from .estimation.parametric import moments
from .estimation.request import Request
from .execution.design import Design, Structure
from .execution.opening import open_pooled, open_rows
from .families.registry import is_adaptive
from .likelihoods import Estimates, Likelihood
from .likelihoods.effect_scale import PLAIN
from .results.comparison import compared
from .results.fit import Fit
from .results.outcomes import scorer_for
from .results.result import Result
from .results.sensitivity import DrawsSensitivity, Sensitivity


def fit(
    data: Any,
    family: Any = "auto",
    method: str | None = None,
    fixed: Mapping[str, float] | None = None,
    free: Iterable[str] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    hyperprior: Mapping[str, Any] | None = None,
    points: Any = None,
    covariates: Any = None,
    by: Any = None,
    pooled: bool = False,
    cluster: str | None = None,
    *,
    within: Any = None,
    follow_precision: bool = True,
    selection: float | str | None = None,
    symmetric: bool | None = None,
    independent: bool = False,
    inflation: float | str | None = None,
    controls: Any = None,
    **columns: Any,
) -> Fit:
    """Learn the prior behind many noisy rows, and give each row its posterior.

    Parameters
    ----------
    data
        `Estimates`, `Counts` and so on; or a file, folder or data frame. Large files, folders
        and Dask frames are taken a batch at a time.
    family, method
        By default, several shapes averaged by their evidence.
    fixed, free, bounds, hyperprior
        By hyperparameter, as in ``fixed={"mean": 0}``.
    points
        A finite support for the nonparametric family.
    covariates
        Columns' names, or an (n, k) array. By default they move the prior's centre, spread and
        share of nulls along smooth curves; for a parametric family, its centre along lines.
    by
        Columns' names, or a label for each row; each group gets its own prior.
    pooled
        All rows measure one parameter, as for a contamination class.
    cluster
        The address of a Dask scheduler whose workers can read the file or folder.
    within
        Columns' names, or labels for each row, nested or crossed. Their groups borrow from each
        other; `Fit.groups` gives each one's posterior.
    follow_precision
        Whether the default may let the prior follow each row's se, size, exposure or trials.
    selection
        Only rows with a two-sided p value under this were kept; or "none", if no row was left out
        for its result. By default it is learnt.
    symmetric
        The signs are arbitrary, so the prior is symmetric about 0. The default for a genome-wide
        scan.
    independent
        The rows share no error, so even a small centre is believed.
    inflation
        A factor on every standard error; or "estimate", if nearly all effects are 0.
    controls
        A yes-or-no column's name, or a mask, of rows known to be null. The inflation is learnt
        from them.
    **columns
        The columns' roles, as in ``estimate="lift"``, where their names are not the usual ones.

    Returns
    -------
    Fit

    Examples
    --------
    >>> fit = ps.fit(ps.Proportions([2, 9, 14, 30], trials=60), "beta", "ml2")
    >>> fit.posterior.mean().round(2)
    array([0.05, 0.16, 0.23, 0.48])
    """
    request = Request.checked(fixed, free, bounds, hyperprior, points)
    request = request.with_noise(selection, symmetric, independent, inflation, controls is not None)
    request = replace(request, follow_precision=bool(follow_precision))
    structure = Structure(by, covariates, within, controls)
    if pooled:
        return Fit(open_pooled(data, columns, structure), family, method, request)
    sloped = covariates is not None and within is None
    whole = f"{method} with covariates" if sloped and method in moments.METHODS else None
    purpose = Purpose(
        contrasts=is_adaptive(family) or family in Estimates(0, 1).families,
        learning=True,
        grouping=is_adaptive(family),
        symmetric=bool(symmetric),
    )
    rows = open_rows(data, columns, structure, cluster, obstacle=whole, purpose=purpose)
    request = replace(request, scan=rows.specimen.implied.is_scan)
    if rows.specimen.data.effect_scale.signless:
        request = replace(request, symmetric=True)
    return Fit(rows, family, method, request)


def apply(
    prior: Any,
    data: Any,
    covariates: Any = None,
    by: Any = None,
    cluster: str | None = None,
    *,
    within: Any = None,
    **columns: Any,
) -> Result:
    """Give new rows their posteriors under a prior.

    Parameters
    ----------
    prior
        A distribution, a fit, or what `load` returned.
    data, cluster, **columns
        As for `fit`.
    covariates, by, within
        A table supplies these by their names in the fit. With arrays, pass them. A row whose
        `within` group is new, or not given, gets the prior for a new group.

    Returns
    -------
    Result

    Examples
    --------
    >>> ps.apply(ps.Beta(2, 8), ps.Proportions([0, 6], trials=10)).posterior.mean()
    array([0.1, 0.4])
    """
    prior, structure = getattr(prior, "fitted_prior", prior), Structure(by, covariates, within)
    if isinstance(prior, FittedVectors) and not isinstance(data, Likelihood):
        columns = completed(columns, prior.roles)
    known = Design.of(prior) if isinstance(prior, FittedPrior) else None
    if known is None and structure:
        raise InputError("this prior is one distribution, so it has no groups or covariates")
    if known and known.labels is None and by is not None:
        raise InputError("this prior was fitted without groups")
    if known and not prior.covariates and covariates is not None:
        raise InputError("this prior was fitted without covariates")
    if known and not prior.within and within is not None:
        raise InputError("this prior was fitted without within")
    # Arms in rows are compared only under a prior that was learnt from such contrasts.
    scale = prior.effect_scale if isinstance(prior, FittedPrior) else PLAIN
    purpose = Purpose(contrasts=scale.effect is not None and not scale.mark)
    rows = open_rows(data, columns, structure, cluster, known, purpose=purpose)
    scale.check_fits(rows.specimen.data.effect_scale)
    if known and known.optional and rows.design.labels is None:
        prior = prior.as_distribution()
    return Result(rows, scorer_for(rows.specimen.data).given(prior, rows.specimen))


def compare(
    data: Any,
    families: Sequence[Any] | None = None,
    method: str | None = None,
    folds: int | None = None,
    covariates: Any = None,
    by: Any = None,
    *,
    within: Any = None,
    **columns: Any,
) -> Any:
    """Rank families by how well each predicts rows that it did not see.

    Parameters
    ----------
    data, method, covariates, by, within, **columns
        As for `fit`.
    families
        By default, all that suit the data and the options.
    folds
        By default 5, or one for each of up to 20 rows.

    Returns
    -------
    polars.DataFrame
        A row for each family, the best first. `log_score` is the mean over rows of
        log m(row | the prior fitted without it), and `se` its standard error. `difference` is
        the gap to the best family, and `difference_se` its paired standard error: a gap within
        two of those is no evidence.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> data = ps.Estimates(rng.normal(4 * rng.laplace(size=500)), se=1)
    >>> ps.compare(data, ["normal", "laplace"], "ml2")["family"].to_list()
    ['laplace', 'normal']
    """
    rows = open_rows(
        data,
        columns,
        Structure(by, covariates, within),
        obstacle="comparing",
        purpose=Purpose(learning=True),
    )
    return compared(rows.whole, families, method, folds)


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
    if result.outcomes or isinstance(result.scorer.prior, OutcomePriors):
        raise InputError("bounds are for one outcome at a time; choose one column of estimates")
    return result


def approximate(
    prior_or_draws: Any,
    family: str | None = None,
    components: int | None = None,
    *,
    support: Mapping[str, tuple[float | None, float | None]] | None = None,
    parameters: str | Iterable[str] | None = None,
    weights: Any = None,
    tolerance: float = 5e-4,
    width: float | None = None,
) -> Any:
    """The shortest mixture that fits posterior draws or a prior, with its error.

    Parameters
    ----------
    prior_or_draws
        Named draws give one joint prior: a dict of arrays whose first axis counts the draws, a
        frame, InferenceData or a DataTree, or the paths of netCDF, CmdStan's or other CSV files.
        One number's bare draws, or a prior, give a distribution.
    family
        For one number: "normal", "gamma" or "beta" (by default, whichever suits the range),
        "log-normal", "logit-normal" or "inverse-gamma".
    components
        How many; for a joint prior, the most. By default, as many as the draws support, or as a
        prior needs to come within `tolerance`.
    support
        Each parameter's (low, high), with None for an open end. By default a limit at 0 or 1 is
        assumed only where the draws show one.
    parameters
        The names to keep. By default all, but for the sampler's own bookkeeping.
    weights
        The draws' importance weights, or the name of a column that holds them.
    tolerance
        The KL divergence from a prior to get under, in nats.
    width
        The sd that a prior's point masses are first spread to.

    Returns
    -------
    JointPrior or Distribution
        With `kl`, `cdf_gap` and `notes`, which it also prints.

    Examples
    --------
    >>> a, noise = np.random.default_rng(0).normal(size=(2, 4000))
    >>> prior = ps.approximate({"a": a, "b": 0.6 * noise - 0.8 * a})
    >>> again = prior.rvs(4000, random_state=1)
    >>> print(f"{np.corrcoef(again['a'], again['b'])[0, 1]:.1f}")
    -0.8
    """
    from .elicitation.approximation.joint import approximate_jointly
    from .elicitation.approximation.univariate import (
        approximate_draws,
        approximate_prior,
        check_options,
    )

    check_options(family, components, tolerance, width)
    data, kind = prior_or_draws, type(prior_or_draws)
    is_prior = hasattr(kind, "rvs") or hasattr(kind, "as_distribution")
    if is_prior or not (isinstance(data, Draws) or has_names(data)):
        if support is not None or parameters is not None or (is_prior and weights is not None):
            raise InputError("support, parameters and weights go with named draws, as in a dict")
        if is_prior:
            return approximate_prior(data, family, components, tolerance, width)
        return approximate_draws(data, weights, family, components, tolerance)
    draws = data if isinstance(data, Draws) else read_draws(data, parameters, weights)
    (name, first), *others = draws.values.items()
    if not (others or first.ndim > 1 or support) and (draws.files or family):
        with draws.blaming(name):
            return approximate_draws(first, draws.weights, family, components, tolerance)
    if family not in (None, "normal"):
        raise InputError("a joint prior is of normals on the unconstrained scale: give no family")
    return approximate_jointly(draws.values, support, components, draws.weights)


def historical_prior(
    data: Any,
    heterogeneity: Distribution | None = None,
    mean: Distribution | None = None,
    components: int | None = None,
    robust: float = 0.0,
    **columns: Any,
) -> Any:
    """The prior for the next trial, from past trials, as a short conjugate mixture.

    The trials' log odds or log rates are normal, with exact binomial or Poisson likelihoods.

    Parameters
    ----------
    data
        A row for each past trial, as for `fit`. A table that holds both counts and estimates is
        read by its counts.
    heterogeneity
        The hyperprior on the trials' sd. For counts it is HalfNormal(1) by default. Estimates
        have units, so theirs is the default of `fit`.
    mean
        The hyperprior on their mean. For counts, normal about the pooled value with sd 4.
    components
        How many betas, gammas or normals. By default, the fewest within 0.0005 nats.
    robust
        The weight of a vague component to add.
    **columns
        The columns' roles, as for `fit`.

    Returns
    -------
    Distribution
        With `kl` and `cdf_gap`, its distance from the exact prior, and `notes`.

    Examples
    --------
    >>> prior = ps.historical_prior(ps.Proportions([21, 14, 17, 8], [98, 47, 55, 41]))
    >>> print(f"{prior.median():.2f}")
    0.25
    """
    from .results.historical import prior_for_next_trial

    return prior_for_next_trial(data, columns, mean, heterogeneity, components, robust)
