"""The columns that a table adds on request: ranks, expected losses, and the chance of no effect."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise

import numpy as np

from ..bayes.rowwise import ACCURACY, chances_from_logs
from ..bayes.rule import with_ordinary_rows
from ..decisions.loss import expected_losses
from ..decisions.ranks import ranks
from ..distributions import Mixture
from ..errors import InputError
from ..execution.engines.base import Promises
from ..execution.row_source import Columns, RowSource, RunningMean
from ..execution.rows import Rows, stacked
from ..numerics.arrays import TINY, FloatArray
from .outcomes import each_outcome
from .scoring import Question, Scorer

Extra = str | Iterable[str] | None
EXTRAS = ("rank", "loss", "null")
# The default's share of nulls suits intervals, and would leave q-values too low: some nulls pass
# for tiny effects. For q-values it is raised to this power, and is at least a half.
_NULLS_POWER = 0.4
_SKETCHED = ("posterior_mean", "posterior_sd", "posterior_lower", "posterior_upper")


def checked(extra: Extra) -> tuple[str, ...]:
    """The extras that are asked for, in the table's order."""
    asked = [extra] if isinstance(extra, str) else list(extra or ())
    if unknown := [name for name in asked if name not in EXTRAS]:
        raise InputError(f"unknown extra {unknown[0]!r}; there are {', '.join(EXTRAS)}")
    return tuple(name for name in EXTRAS if name in asked)


def extra_columns(
    name: str, rows: RowSource, scorer: Scorer, question: Question, table: Promises
) -> Promises:
    """One extra's columns for each batch, whose usual ones are in `table`."""
    if rows.specimen.data.event_shape:
        return _of_each_outcome(name, rows, scorer, question)
    if name == "loss":
        return rows.columns(partial(_losses, scorer, question.threshold), "Finding losses")
    if name == "null":
        return rows.columns(partial(_nulls, scorer), "Finding q-values", ranked=True)
    whole = rows.whole.rows  # a rank depends on every other row
    columns = stacked(rows.load(rows.engine.map(lambda own: {k: own[k] for k in _SKETCHED}, table)))
    found = ranks(scorer.posteriors(whole), columns, question.level, whole.design.groups)
    return _by_batch(rows, found)


def _of_each_outcome(name: str, rows: RowSource, scorer: Scorer, question: Question) -> Promises:
    each: list[Columns] = []
    for _, own, marginal in each_outcome(rows.whole, scorer):
        table = own.columns(partial(marginal.measure, question), "Updating rows", ranked=True)
        each += extra_columns(name, own, marginal, question, table)
    return _by_batch(rows, {k: np.column_stack([own[k] for own in each]) for k in each[0]})


def _by_batch(rows: RowSource, columns: Columns) -> Promises:
    spans = pairwise(rows.starts)
    return [{k: column[start:stop] for k, column in columns.items()} for start, stop in spans]


def _losses(scorer: Scorer, threshold: float, rows: Rows) -> Columns:
    return expected_losses(scorer.posteriors(rows), threshold)


def _nulls(scorer: Scorer, rows: Rows) -> Columns:
    """A stated family with no mass at 0 cannot weigh a null, so its rows get no q-value."""
    if not rows.data.signed or scorer.prior.freed_spike:
        return dict.fromkeys(("prob_null", "qvalue"), np.full(len(rows), np.nan))

    def log_mass(posterior: Mixture) -> tuple[FloatArray, FloatArray]:
        logs = np.maximum(posterior.logpmf(0.0), np.log(TINY))[None]
        return logs, ACCURACY * (1 + logs**2 / 4)

    posteriors = scorer.posteriors(rows)
    (chance,) = chances_from_logs(posteriors.measure(log_mass, 1, effort=2, key="null"))
    share = scorer.of_priors(rows, lambda prior: prior.pmf(0.0))
    weighed = np.where(share > 0, chance, np.nan)
    if scorer.prior.adaptive:
        ratio = chance / np.maximum(share, TINY)  # of a row's density as a null to its marginal
        if (share < 0.01).any():
            as_null = with_ordinary_rows(rows.data).log_density(0.0)
            direct = np.exp(np.minimum(as_null - scorer.log_marginals(rows)["log_marginal"], 9))
            ratio = np.where(share < 0.01, direct, ratio)
        weighed = np.minimum(ratio * np.maximum(share**_NULLS_POWER, 0.5), 1)
    return {"prob_null": chance, "qvalue": RunningMean(np.where(rows.data.exact, np.nan, weighed))}
