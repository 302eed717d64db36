"""From a batch's measured columns to its table: verdicts, what follows from them, and notes."""

from typing import TYPE_CHECKING

import numpy as np

from ..decisions import verdicts
from ..decisions.verdicts import WORDS
from ..diagnostics.conflict import Calibration
from ..execution.row_source import Columns
from ..execution.rows import Part
from ..likelihoods import Likelihood
from ..numerics.arrays import TINY, BoolArray, FloatArray, IntArray
from .notes import note_column
from .outcomes import laid_out
from .scoring import Question, Scorer

if TYPE_CHECKING:
    from ..io.table import Table


def _cells(part: Part, chosen: BoolArray) -> IntArray:
    """The chosen rows' groups. Each of several outcomes is judged as a group of its own."""
    rows, *outcomes = np.nonzero(chosen)
    groups = part.rows.groups[rows]
    return groups * chosen.shape[1] + outcomes[0] if outcomes else groups


def groups_with_calls(question: Question, part: Part, measured: Columns) -> IntArray:
    clear = verdicts.clears(measured["_error"], question.level)
    return np.flatnonzero(np.bincount(_cells(part, clear)))


def judged(question: Question, calling: IntArray, part: Part, measured: Columns) -> Columns:
    """With the verdicts, as 1 for above, -1 for below and 0 for unclear."""
    if (running := measured.get("_running_error")) is None:
        running = measured["svalue"] * measured["_error"] / np.maximum(measured["lfsr"], TINY)
    called = verdicts.called(measured["_error"], running, question.level)
    called[called] = np.isin(_cells(part, called), calling)
    columns = {name: column for name, column in measured.items() if name[0] != "_"}
    return {**columns, "verdict": measured["verdict"] * called + 0.0}


def conclude(question: Question, part: Part, measured: Columns, check: Calibration) -> Columns:
    """A batch's columns in their order, with those that follow from the ranked ones."""
    columns = {**measured, "conflict": check.conflict}
    scale = part.source.data.effect_scale
    for name, own in (("", "mean"), ("_lower", "lower"), ("_upper", "upper")):
        if scale.natural_name:
            columns[f"posterior_{scale.natural_name}{name}"] = scale.natural(
                columns[f"posterior_{own}"]
            )
    return columns


def count_verdicts(part: Part, columns: Columns) -> IntArray:
    return np.array([np.count_nonzero(columns["verdict"] == side) for side in (-1, 0, 1)])


def leanings(scorer: Scorer, stride: int, part: Part, columns: Columns) -> list[FloatArray]:
    """How far the rows lean on the prior: every so many, in order of that.

    A row leans as far as it ignores a small change in its own estimate, or as far as it was pulled
    to the prior's mean, whichever is more. A conjugate prior makes the two equal.
    """
    rows, raw = part.rows, part.rows.data.raw
    centre = scorer.of_priors(rows, lambda prior: prior.mean())
    with np.errstate(all="ignore"):
        pulled = np.clip((raw - columns["posterior_mean"]) / (raw - centre), 0, 1)
        apart = np.abs(raw - centre) > columns["posterior_sd"] / 2
    leans = np.fmax(1 - columns["data_weight"], pulled * apart)[rows.data.ordinary]
    leans = np.sort(leans[~np.isnan(leans)])
    return [leans[min(stride, len(leans)) // 2 :: stride].copy()]


def with_results(
    scorer: Scorer, table: "Table", part: Part, columns: Columns, check: Calibration
) -> "Table":
    derived = part.source.observed.derived if part.source.observed else {}
    for model in scorer.noise:
        derived = {**derived, **model.columns(part.source.data, part.rows.data)}
    note = note_column([*scorer.notes(part), *check.row_notes()], len(table))
    return table.with_results({**derived, **_typed(part.rows.data, columns), "note": note})


def _typed(data: Likelihood, columns: Columns) -> Columns:
    """Laid out, with verdicts as words and ranks as whole numbers."""
    import polars as pl

    typed = {}
    for kind, values in columns.items():
        for name, column in laid_out(data, {kind: values}).items():
            if kind == "verdict":
                sides = np.fmin(column + 1, len(WORDS)).astype(np.uint32)  # NaN is past the words
                column = pl.Series([*WORDS, None]).gather(sides)
            elif kind in ("rank", "rank_lower", "rank_upper"):
                column = pl.Series(np.rint(column), nan_to_null=True).cast(pl.Int64)
            typed[name] = column
    return {name: typed[name] for name in laid_out(data, columns)}
