"""The prior for the next trial: a fit to past ones, as a short mixture with an account of it."""

from dataclasses import replace
from typing import Any

from ..columns.matching.match import count_columns
from ..diagnostics import robustify
from ..distributions import Distribution
from ..elicitation.account import explained
from ..elicitation.approximation.univariate import approximate_prior
from ..elicitation.historical import model_for_trials
from ..errors import RowNote
from ..estimation.request import Request
from ..execution.design import Design
from ..execution.inputs import Source
from ..execution.row_source import InMemory
from .fit import Fit
from .notes import sentences, tally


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
    source = Source.of(data, columns)
    unnamed = columns.keys() <= {"sheet", "decimal", "keep_totals"}
    if unnamed and source.table is not None and (counts := count_columns(source.table)):
        source = Source.of(source.table, {**columns, **counts})
    if source.data.event_shape or source.data.multiplicative:
        raise source.error("past trials are successes out of trials, counts, or estimates")
    family, hyperprior, model = model_for_trials(source.data, mean, heterogeneity)
    fitted = Fit(
        InMemory.of(source, Design()), family, None, Request.checked(hyperprior=hyperprior)
    )
    short = approximate_prior(fitted.prior, components=components, bounded_density=True)
    notes = [f"Read: {' '.join(source.reading)}"] if source.observed else []
    notes.append(model)
    for verb, chosen in (("Left out", source.data.missing), ("Kept", ~source.data.missing)):
        odd = [RowNote(rows & chosen, text) for rows, text in fitted.odd_rows()]
        notes += [f"{verb} {note}." for note in sentences(tally(odd))]
    notes += [f"A vague component of weight {robust:g} was added after."] * bool(robust)
    account = replace(short.account, notes=(*short.account.notes, *notes))
    return explained(robustify(short, robust) if robust else short, account)
