"""Families side by side, by how well each predicts rows that it did not see."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..columns.roles import Purpose
from ..errors import InputError
from ..estimation.cross_validation import deal, ranked
from ..estimation.request import Request
from ..execution.design import Structure
from ..execution.inputs import Source
from ..execution.opening import open_rows
from ..execution.row_source import InMemory
from ..families.registry import families_for
from ..numerics.arrays import FloatArray
from ..progress import tracked
from .fit import Fit
from .outcomes import scorer_for

_LEAVE_ONE_OUT_UP_TO = 20
_MOST_FOLDS = 1000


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
    import polars as pl

    structure, purpose = Structure(by, covariates, within), Purpose(learning=True)
    whole = open_rows(data, columns, structure, obstacle="comparing", purpose=purpose).whole
    groups = len(whole.rows.design.labels or [0])
    whole = whole._replace(rows=whole.rows.adjusted(whole.rows.learn_noise(groups)))
    source, rows, design = whole.source, whole.rows.data, whole.rows.design
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    usable = rows.ordinary & (weights > 0) & (design.groups is None or design.groups >= 0)
    weights = np.where(usable, weights, 0)
    units = int(max(weights.sum(), usable.sum()))
    folds = (units if units <= _LEAVE_ONE_OUT_UP_TO else 5) if folds is None else folds
    if units < 3:
        raise source.error(f"comparing needs 3 or more usable rows, and there are {units}")
    if not 2 <= folds <= min(units, _MOST_FOLDS):
        raise InputError(f"folds must be from 2 to {min(units, _MOST_FOLDS)}, got {folds}")
    held_out = deal(rows, weights, design.groups, folds)
    named = [families] if isinstance(families, str) else families
    scores, refusal = {}, None

    def held_out_scores(family: Any, fold: int) -> tuple[str, FloatArray]:
        held = held_out(fold)
        rest = InMemory.of(Source(rows.replace(weights=weights - held)), design)
        prior = Fit(rest, family, method, Request()).fitted_prior
        unseen = whole.rows.regrouped(np.where(held > 0, whole.rows.groups, -1))
        scorer = scorer_for(rows)(prior)
        log_m = scorer.log_marginals(unseen)["log_marginal"] + scorer.log_selection(unseen)
        return prior.family, np.where(held > 0, held * log_m, 0)

    for family in named or families_for(rows):
        total = np.zeros(len(rows))
        try:
            for fold in tracked(range(folds), f"Scoring {family}", folds):
                name, own = held_out_scores(family, fold)
                total += own
        except InputError as error:
            if named:
                raise
            refusal = error  # it does not take this method or these covariates
            continue
        scores[name] = total[usable] / weights[usable]
    if not scores:
        raise refusal or InputError("name at least one family")
    return pl.DataFrame(ranked(scores, weights[usable]))
