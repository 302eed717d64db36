"""How much the prior mattered, for a table: bounds over a class of priors, in numbers and words."""

from typing import Any, Self

import numpy as np

from .. import display
from ..columns.draws import Draws
from ..diagnostics import statements
from ..diagnostics.conflict import Calibration
from ..diagnostics.from_draws import ImpliedLikelihood, RangeFromDraws
from ..diagnostics.ranges import PosteriorRange, Quantity
from ..distributions import as_distribution
from ..errors import InputError, counted
from ..execution.design import Structure
from ..execution.engines.base import Promises
from ..execution.inputs import Source
from ..execution.opening import open_rows
from ..execution.row_source import Columns
from ..execution.rows import Part
from ..io.paths import protect
from .result import Result
from .scoring import Question, Scorer

_MOST_SHOWN = 8


class Sensitivity(Result):
    """A result whose table holds bounds, as `sensitivity` returns it.

    Attributes
    ----------
    base : Result
        The rows under the prior itself.
    range : PosteriorRange
        The bounds, as arrays.

    Examples
    --------
    >>> bounds = ps.sensitivity(ps.Estimates([0.5, 4.0], se=1), ps.Normal(0, 1))
    >>> bounds.table()["decision"].to_list()
    ['undecided', 'above']
    """

    def __init__(self, base: Result, range: PosteriorRange, between: Any = None) -> None:
        super().__init__(base.row_source.in_memory(), base.scorer)
        self.base, self.range = base, range
        if between is not None and np.shape(between) != (2,):
            raise InputError(f"between is a pair (low, high), got {between!r}")
        self._between = None if between is None else range.event(*between)

    def _question(self, level: float, threshold: float) -> statements.Claim:
        return statements.Claim.about(self.data, level, threshold)

    def _measure(self, asked: Question) -> Promises:
        level, question, ranges = asked.level, self._question(*asked[:2]), self.range
        wanted: dict[str, Quantity] = {"posterior_mean": (None, None)}
        if question.decides:
            wanted["prob_above"] = ranges.event(question.above, None, "neither"), level
            wanted["prob_below"] = ranges.event(None, question.below, "neither"), level
        if self._between is not None:
            wanted["prob_between"] = self._between, None
        found = dict(zip(wanted, ranges.bounds_of([*wanted.values()]), strict=True))
        columns: Columns = {}
        for name, (base, lowest, highest, _) in found.items():
            stem = name.removeprefix("posterior_")
            columns |= {name: base, f"{stem}_lowest": lowest, f"{stem}_highest": highest}
        if question.decides:
            above, below = found["prob_above"], found["prob_below"]
            assert above.flip is not None and below.flip is not None
            sure = [np.isnan(above.base), above.base >= level, below.base >= level]
            columns["decision"] = np.select(sure, ["", "above", "below"], "undecided")
            either = np.minimum(above.flip, below.flip)
            flips = [np.full_like(either, np.nan), above.flip, below.flip]
            columns["flip_epsilon"] = np.select(sure, flips, either)
        return [columns]

    @staticmethod
    def _conclude(question: Question, part: Part, bounds: Columns, check: Calibration) -> Columns:
        return {**bounds, "conflict": check.conflict}

    def statements(self, level: float = 0.95, threshold: float = 0, rows: Any = None) -> list[str]:
        """A sentence to quote for each row, or for the `rows` that are listed."""
        columns = self.columns(level, threshold)
        chosen = {
            k: v[slice(None) if rows is None else np.atleast_1d(rows)] for k, v in columns.items()
        }
        return statements.of_rows(self._question(level, threshold), self.range.epsilon, chosen)

    def _outputs(self, question: Question) -> Promises:
        (table,) = super()._outputs(question)
        return [table.with_results({"statement": self.statements(*question[:2])})]

    def protect(self, path: Any) -> None:
        self.base.protect(path)

    def _notes(self) -> list[str]:
        return self.base.notes

    def summary(self, level: float = 0.95, threshold: float = 0) -> str:
        """What was found, in plain words."""
        columns, question = self.columns(level, threshold), self._question(level, threshold)
        entries = statements.of_table(question, self.range, columns)
        shown = statements.most_fragile(columns, _MOST_SHOWN)
        texts = self.statements(level, threshold, shown)
        entries += [(self._label(row), text) for row, text in zip(shown, texts, strict=True)]
        if len(shown) < np.isfinite(columns["posterior_mean"]).sum():
            entries.insert(
                len(entries) - len(shown), ("", "The rows that depend most on the prior:")
            )
        if self.source.reading:
            entries.insert(0, ("Read", " ".join(self.source.reading)))
        lines = display.titled([*entries, *display.noted(self.notes)])
        return "\n".join([self._heading(), "", *lines])

    def _heading(self) -> str:
        origin = "fitted to them" if self.scorer.fitted else "that was given"
        rows = counted(len(self.data))
        if pooled := self.source.pooled_from:
            rows = f"the {len(pooled.data):,} rows, pooled as one,"
        return f"Tested {rows} against doubt in the prior {origin}."

    def _label(self, row: int) -> str:
        return f"Row {row + 1}"

    def to_dict(self, level: float = 0.95, threshold: float = 0) -> dict[str, Any]:
        """The findings, with a list for each column of the table, as --json prints them."""
        doubt = {"epsilon": self.range.epsilon, "shape": self.range.shape}
        results = {name: column.tolist() for name, column in self.columns(level, threshold).items()}
        results["statement"] = self.statements(level, threshold)
        return {**self.base.to_dict(), **doubt, "level": level, "threshold": threshold, **results}

    def plot(self, row: int | None = None, ax: Any = None) -> Any:  # type: ignore[override]
        """As `range.plot`, with the rows' names."""
        return display.call("plot_sensitivity", self, row, ax)

    def report(self, *arguments: Any, **named: Any) -> None:
        """The report of `base`."""
        self.base.report(*arguments, **named)

    def __repr__(self) -> str:
        return f"<sensitivity of {len(self.data):,} rows; print it for a summary>"


class DrawsSensitivity(Sensitivity):
    """The same for a finished fit. It has a row for each element of one parameter."""

    draws: Draws

    @classmethod
    def of(
        cls, draws: Draws, prior: Any, epsilon: float, shape: str, mode: float | None, between: Any
    ) -> Self:
        from ..io.reading import table_of

        (name, values), *others = draws.values.items()
        if others:
            raise InputError(f"name one parameter; the draws are of {', '.join(draws.values)}")
        if prior is None:
            raise InputError(f"give the prior that {name!r} had in the fit")
        labels, prior = draws.labels[name], as_distribution(prior)
        if prior.batch_shape not in ((), (1,), (len(labels),)):
            raise InputError(
                f"{name!r} needs one prior, or one for each of {len(labels):,} elements"
            )
        data = ImpliedLikelihood(labels, values.reshape(len(values), -1), prior, epsilon)
        rows = open_rows(Source(data, table_of({"parameter": labels})), {}, Structure())
        base = Result(rows, Scorer.given(prior, rows.specimen))
        found = cls(
            base, RangeFromDraws(base.posterior, epsilon, shape, mode, data.curves), between
        )
        found.draws = draws
        return found

    def statements(self, level: float = 0.95, threshold: float = 0, rows: Any = None) -> list[str]:
        texts = super().statements(level, threshold)
        for note in self.data.row_notes():
            for row in np.flatnonzero(note.rows):
                texts[row] += f" But {note.text}."
        return texts if rows is None else [texts[row] for row in np.atleast_1d(rows)]

    def to_dict(self, level: float = 0.95, threshold: float = 0) -> dict[str, Any]:
        [labels] = self.draws.labels.values()
        return {"parameter": labels, **super().to_dict(level, threshold)}

    def protect(self, path: Any) -> None:
        protect(path, self.draws.files)

    def _heading(self) -> str:
        [(name, values)] = self.draws.values.items()
        return f"Tested {len(values):,} draws of {name} against doubt in its prior, with no refit."

    def _label(self, row: int) -> str:
        [labels] = self.draws.labels.values()
        return labels[row]
