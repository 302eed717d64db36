"""Families side by side, by how well each predicts rows that it did not see."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..estimation.cross_validation import deal, ranked
from ..estimation.request import Request
from ..execution.inputs import Source
from ..execution.progress import tracked
from ..execution.row_source import InMemory
from ..execution.rows import Part
from ..families.registry import families_for
from ..numerics.arrays import FloatArray
from .fit import Fit
from .outcomes import scorer_for

_LEAVE_ONE_OUT_UP_TO = 20
_MOST_FOLDS = 1000


def compared(
    whole: Part, families: Sequence[Any] | None, method: str | None, folds: int | None
) -> Any:
    import polars as pl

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
