"""Which of a result's rows were launched, and their total."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..bayes.describe import check_reporting
from ..decisions.totals import Total, add_up
from ..errors import InputError
from ..estimation.fitted import FittedPrior
from ..execution.design import marked_rows
from ..execution.inputs import Source
from ..execution.rows import Part
from ..numerics.arrays import BoolArray, FloatArray
from .outcomes import each_outcome
from .scoring import Scorer

_SIGNIFICANT = 0.025  # one tail of the usual two-sided test
_ROUNDED = 0.0287  # that of z = 1.9, which rounding can make of a significant row


def total(whole: Part, scorer: Scorer, launched: Any, level: float, weights: Any) -> Total:
    source, data, design = whole.source, whole.rows.data, whole.rows.design
    if data.event_shape:
        return _of_each_outcome(whole, scorer, launched, level, weights)
    if not (data.signed and data.has_predictive):
        raise InputError(f"a total adds up estimated effects, and these are {type(data).__name__}")
    check_reporting(level, 0)
    chosen, rule = _launched(source, launched)
    prior = scorer.prior  # one that was applied is taken as given
    learnt = prior if scorer.fitted and isinstance(prior, FittedPrior) else None
    seen = scorer.seen(whole.rows) if learnt else data
    asked = {"launched": launched, "weights": weights}
    blank = Total(
        level,
        rule=rule,
        weighted_by=weights if isinstance(weights, str | None) else "the given weights",
        corrected=not learnt or seen.selected or scorer.complete or not _all_significant(source),
        scale=data.effect_scale,
        noun=data.effect_scale.effect or _estimates_name(source),
        rows=chosen,
        arguments={k: v if isinstance(v, str) else ... for k, v in asked.items() if v is not None}
        | {"level": level},
    )
    approximate = learnt is not None and (learnt.adaptive or learnt.method != "hierarchical")
    factors, posteriors = _weights(source, weights, chosen), scorer.posteriors(whole.rows)
    groups, measured = whole.rows.groups, source.data.raw
    return add_up(blank, posteriors, measured, factors, groups, design.labels, approximate, seen)


def _of_each_outcome(
    whole: Part, scorer: Scorer, launched: Any, level: float, weights: Any
) -> Total:
    """The same rows count as launched in each: by default, the first outcome's winners."""
    each: dict[str, Total] = {}
    for name, rows, marginal in each_outcome(whole, scorer):
        if not each:
            first = each[name] = total(rows.whole, marginal, launched, level, weights)
            rule = first.rule + f" They are judged by {name!r}." * (launched is None)
        else:
            each[name] = total(rows.whole, marginal, first.rows, level, weights)
        each[name] = replace(each[name], rule=rule, noun="effect")
    return replace(first, rule=rule, outcomes=each)


def _estimates_name(source: Source) -> str:
    """The column's own name, which is all that says what its unit is."""
    name = source.observed.columns.get("estimate") if source.observed else None
    return "effect" if name in (None, "estimate") else repr(name)


def _weights(source: Source, weights: Any, chosen: BoolArray) -> FloatArray:
    if weights is None:
        return np.ones(len(chosen))
    column = (
        source.column(weights) if isinstance(weights, str) else source.given(weights, "weights")
    )
    values = column.numbers()
    if (bad := chosen & ~((values >= 0) & (values < np.inf))).any():
        row = int(bad.argmax())
        problem = f"a launched row's weight must be finite and at least 0, got {values[row]:g}"
        raise source.error(problem, row, column.name)
    return np.where(chosen, values, 0)


def _all_significant(source: Source) -> bool:
    chance = source.data[source.data.ordinary].p_positive()
    return bool((np.minimum(chance, 1 - chance) < _ROUNDED).all())


def _launched(source: Source, launched: Any) -> tuple[BoolArray, str]:
    """A mask of the launched rows, and how they were chosen."""
    if launched is None:
        with np.errstate(all="ignore"):
            chance = source.data.p_positive()
        return chance < _SIGNIFICANT, "The significant positive rows (two-sided p under 0.05)."
    mask = marked_rows(source, launched, "launched", ("launched", "shipped"), gaps_are_no=False)
    named = isinstance(launched, str)
    return mask, f"The rows marked in {launched!r}." if named else "The rows that were marked."
