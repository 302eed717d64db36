"""Learn a prior from rows, or apply one to them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..columns.roles import Purpose, completed
from ..errors import InputError
from ..estimation.fitted import FittedPrior
from ..estimation.multivariate.fitted import FittedVectors
from ..estimation.parametric import moments
from ..estimation.request import Request
from ..execution.design import Design, Structure
from ..execution.opening import open_pooled, open_rows
from ..families.registry import is_adaptive
from ..likelihoods import Estimates, Likelihood
from ..likelihoods.effect_scale import PLAIN
from ..results.fit import Fit
from ..results.outcomes import scorer_for
from ..results.result import Result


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
    if isinstance(family, list) or hasattr(family, "__array__"):
        raise InputError("the second argument is a family; pass ps.Estimates(estimate, se) first")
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
