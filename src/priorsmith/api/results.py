"""Rows that have met their priors: each one's posterior, and the table that reports it."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..bayes.describe import data_weight, describe, s_values
from ..bayes.rowwise import Posteriors, RowPriors
from ..bayes.rule import mixture_log_marginal, with_ordinary_rows
from ..errors import RowNote
from ..likelihoods import Likelihood
from ..robustness.conflict import Calibration, calibration, conflict
from ..solvers.arrays import Array
from . import narrative
from .inputs import Design, Source
from .showing import Showing

if TYPE_CHECKING:
    from ..tables import Table


class Result(Showing):
    """Everything is computed when it is first asked for."""

    def __init__(
        self,
        source: Source,
        design: Design,
        segments: Sequence[tuple[Array, RowPriors]],
        row_notes: Sequence[RowNote] = (),
        signed: bool = True,
    ) -> None:
        self.source, self.design, self.data = source, design, source.data
        self.posterior = Posteriors.of(source.data, segments)
        self._row_notes, self._signed = row_notes, signed
        self._columns: dict[tuple[float, float], dict[str, Array]] = {}

    @property
    def rows(self) -> int:
        return len(self.data)

    @property
    def rows_used(self) -> int:
        """The rows that say something about a prior."""
        groups = self.design.groups
        return int((self.data.ordinary & (groups is None or groups >= 0)).sum())

    @property
    def specimen(self) -> Source:
        """Some of the rows, for their kind and how they were read. It never loads a large table."""
        return self.source

    def protect(self, path: str | os.PathLike[str]) -> None:
        """Refuse a path for any output if it is the input."""
        if self.source.table:
            self.source.table.protect(path)

    @cached_property
    def log_marginals(self) -> Array:
        """log m(row | its prior) for each row; NaN for the rows that say nothing about it."""

        def statistic(data: Likelihood, priors: RowPriors, rows: Array) -> tuple[Array, Array]:
            values = mixture_log_marginal(with_ordinary_rows(data), priors.prior(rows))
            return np.where(data.ordinary, values, np.nan), 0

        return self.posterior.evaluate(statistic, 1)[0]

    @property
    def log_likelihood(self) -> float:
        """The sum of `log_marginals`, with all constants, over the real rows."""
        weights = 1 if self.data.weights is None else self.data.weights
        return float(np.nansum(self.log_marginals * weights))

    def columns(self, level: float = 0.95, threshold: float = 0) -> dict[str, Array]:
        """The table's numeric results, as arrays."""
        if (level, threshold) not in self._columns:
            self._columns = {(level, threshold): self._compute(level, threshold)}
        return self._columns[level, threshold]

    def _compute(self, level: float, threshold: float) -> dict[str, Array]:
        data, columns = self.data, describe(self.posterior, level, threshold)
        if self._signed and "lfsr" in columns:
            columns["svalue"] = s_values(columns["lfsr"], data.weights, self.design.groups)
        else:
            columns["lfsr"] = columns["svalue"] = np.full(len(data), np.nan)
        columns["data_weight"] = data_weight(
            data, columns["posterior_mean"], columns["posterior_sd"]
        )
        columns["conflict"] = conflict(self.posterior)
        if self.source.observed and self.source.observed.ratio:
            with np.errstate(over="ignore"):
                for name, column in (("", "mean"), ("_lower", "lower"), ("_upper", "upper")):
                    columns[f"posterior_ratio{name}"] = np.exp(columns[f"posterior_{column}"])
        return columns

    @cached_property
    def calibration(self) -> Calibration:
        """How well the rows' priors predict them."""
        return calibration(self)

    def _odd_rows(self) -> list[RowNote]:
        """Rows that were not used as usual. The reader's reason for a gap replaces the bare fact."""
        explained = list(self.source.observed.notes) if self.source.observed else []
        told = (
            np.logical_or.reduce([note.rows for note in explained]) & self.data.missing
            if explained
            else False
        )
        own = [*self.data.row_notes(), *self.design.notes]
        return [
            *explained,
            *(RowNote(rows & ~np.asarray(told), text) for rows, text in own),
            *self._row_notes,
        ]

    def output(self, level: float = 0.95, threshold: float = 0) -> "Table":
        from ..tables import table_of

        given = {**self.data.inputs, **self.design.extra}
        table = self.source.table or table_of(given)
        derived = self.source.observed.derived if self.source.observed else {}
        results = {**derived, **self.columns(level, threshold)}
        notes = [*self._odd_rows(), *self.calibration.row_notes()]
        return table.with_results({**results, "note": _note_column(notes, len(table))})

    def table(self, level: float = 0.95, threshold: float = 0) -> Any:
        """The input, every row and column in order, followed by each row's posterior.

        It is a pandas frame if one was given, and otherwise a Polars frame. `level` is that of the
        interval; `threshold` is the size that `prob_above` and `prob_below` refer to.
        """
        return self.output(level, threshold).native()

    def predict(self, size: Any = None, level: float = 0.95, **named: Any) -> Any:
        """The table, with each row's next observation: `predicted_mean`, sd, lower and upper.

        `size`, or by name `exposure=` or `trials=`, is the next period's: a number, one for each
        row, or a column's name. By default it is as before.
        """
        from .forecasts import forecast

        return forecast(self, size, level, **named).native()

    def write(
        self, path: str | os.PathLike[str], level: float = 0.95, threshold: float = 0
    ) -> None:
        """Write the table in the format that the extension names, whole or not at all."""
        self.output(level, threshold).write(path)

    def summary(self, level: float = 0.95, threshold: float = 0) -> str:
        """What was found, in plain words."""
        return narrative.of_applied(self, self._shrinkage(level, threshold))

    def _shrinkage(self, level: float, threshold: float) -> str:
        return narrative.shrinkage(self, self.columns(level, threshold))

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<posteriors of {self.rows:,} rows; print it for a summary>"

    def to_dict(self) -> dict[str, Any]:
        """The findings, as the command line's --json prints them."""
        reading = self.specimen.observed.reading if self.specimen.observed else []
        found = {"rows": self.rows, "log_likelihood": self.log_likelihood}
        return {**found, "notes": self.notes, "reading": reading}

    @cached_property
    def notes(self) -> list[str]:
        """Anything doubtful, in sentences."""
        return self._notes()

    def _counted(self) -> list[tuple[int, int, str]]:
        """For each kind of odd row: how many there are, the first from 1, and the note."""
        return [(int(rows.sum()), int(rows.argmax()) + 1, text) for rows, text in self._odd_rows()]

    def _notes(self) -> list[str]:
        return self.calibration.notes() + [
            f"row {first}: {text}" if count == 1 else f"{count:,} rows, from row {first}: {text}"
            for count, first, text in self._counted()
            if count
        ]


def _note_column(notes: list[RowNote], rows: int) -> Any:
    """Each row's notes, joined. Few combinations occur, so each is spelt out once."""
    import polars as pl

    codes, texts = np.zeros(rows, np.intp), [None]
    for mask, text in notes:
        before, codes[mask] = np.unique(codes[mask], return_inverse=True)
        codes[mask] += len(texts)
        texts += [f"{texts[i]}; {text}" if i else text for i in before]  # type: ignore[misc]
    return pl.Series(texts, dtype=pl.String).gather(codes)
