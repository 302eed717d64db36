"""`fit` and `apply` for rows with several outcomes, and their results."""

import os
import textwrap
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..bayes.describe import s_values
from ..bayes.vectors import Doubt, VectorPosteriors
from ..distributions import Distribution
from ..distributions.multivariate import Multivariate, NormalMixture, as_normal_mixture
from ..errors import InputError, RowNote
from ..likelihoods.vectors import Vectors
from ..solvers.arrays import Array, serial_blas
from ..vectors.findings import doubts, hyperparameters, overview
from ..vectors.fitted import FittedVectors
from ..vectors.learn import Learnt, learn
from ..vectors.reading import PAIRS, Outcomes, read_outcomes
from .results import _note_column

if TYPE_CHECKING:
    from ..tables import Table

_COLUMNS = (
    *(f"posterior_{name}" for name in ("mean", "sd", "lower", "upper")),
    *("prob_above", "prob_below", "lfsr"),
)


def fit_vectors(
    data: Any, family: Any, method: str | None, fixed: Any, columns: dict, **others: Any
) -> "VectorFit":
    _refuse(others)
    if fixed and (not isinstance(fixed, Mapping) or set(fixed) != {"mean"}):
        raise InputError(f"for several outcomes only the mean can be fixed, got {fixed!r}")
    contrast = columns.pop("contrast", None)
    source = read_outcomes(data, columns)
    with serial_blas:
        learnt = learn(source.data, source.names, family, method, fixed["mean"] if fixed else None)
    return VectorFit(source, family, learnt, contrast)


def apply_vectors(prior: Any, data: Any, columns: dict, **others: Any) -> "VectorResult":
    _refuse(others)
    prior = prior.learnt if isinstance(prior, VectorFit) else prior
    contrast = columns.pop("contrast", None)
    if isinstance(prior, FittedVectors) and not isinstance(data, Vectors):
        columns = prior.keywords(columns)
    return VectorResult(read_outcomes(data, columns), as_normal_mixture(prior), contrast)


def is_for_vectors(prior: Any) -> bool:
    return isinstance(prior, Multivariate | FittedVectors | VectorFit)


def _refuse(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        empty = value is None or value is False or (isinstance(value, list | dict) and not value)
        if not empty:
            raise InputError(f"{name} is not supported for several outcomes")


class VectorResult:
    """Rows with several outcomes that have met a prior. Results are computed when asked for."""

    def __init__(
        self, source: Outcomes, prior: NormalMixture, contrast: Any, doubt: Doubt | None = None
    ) -> None:
        self.source, self.data, self.outcomes = source, source.data, source.names
        self.posterior = VectorPosteriors(source.data, prior, doubt)
        self._prior, self._contrast = prior, contrast
        self._columns: dict[tuple[float, float], dict[str, Array]] = {}
        if contrast is not None:
            prior.contrast(contrast)  # a wrong one is refused at once
            if "contrast" in self.outcomes:
                raise InputError("an outcome is named 'contrast', as the contrast's columns are")

    @cached_property
    def log_marginals(self) -> Array:
        """log m(row | prior) for each row; NaN for the missing ones."""
        return VectorPosteriors(self.data, self._prior).log_marginals

    @property
    def log_likelihood(self) -> float:
        """The sum of `log_marginals`, with all constants."""
        weights = 1 if self.data.weights is None else self.data.weights
        return float(np.nansum(self.log_marginals * weights))

    def columns(self, level: float = 0.95, threshold: float = 0) -> dict[str, Array]:
        """The table's numeric results: a set of columns for each outcome, ending in its name."""
        if (level, threshold) not in self._columns:
            self._columns = {(level, threshold): self._compute(level, threshold)}
        return self._columns[level, threshold]

    def _compute(self, level: float, threshold: float) -> dict[str, Array]:
        if not 0 < level < 1:
            raise InputError(f"level lies between 0 and 1, such as 0.95; got {level:g}")
        if not 0 <= threshold < np.inf:
            raise InputError(f"threshold is a size, so it must be at least 0; got {threshold:g}")

        def describe(own: Distribution) -> Array:
            tails = own.sf(threshold), own.below(-threshold)
            lfsr = np.minimum(own.cdf(0), own.sf(0) + own.pmf(0))
            return np.array([own.mean(), own.std(), *own.interval(level), *tails, lfsr])

        values = np.moveaxis(self.posterior.of_marginals(describe), -1, 0)
        each = dict(zip(self.outcomes, values, strict=True))
        if self._contrast is not None:
            each["contrast"] = describe(self.posterior.contrast(self._contrast))
        columns: dict[str, Array] = {}
        for name, own in each.items():
            own[:, self.data.missing] = np.nan
            columns |= {f"{kind}_{name}": v for kind, v in zip(_COLUMNS, own, strict=True)}
            columns[f"svalue_{name}"] = s_values(own[-1], self.data.weights)
        return columns

    def _row_notes(self) -> list[RowNote]:
        explained = np.logical_or.reduce([note.rows for note in self.source.notes])
        own = [RowNote(rows & ~explained, text) for rows, text in self.data.row_notes()]
        return [*self.source.notes, *own]

    def output(self, level: float = 0.95, threshold: float = 0) -> "Table":
        from ..tables import table_of

        table = self.source.table
        if table is None:
            given = {"estimate": self.data.estimate.T, "se": self.data.se.T}
            inputs = {
                f"{k}_{n}": v[j] for j, n in enumerate(self.outcomes) for k, v in given.items()
            }
            weights = {} if self.data.weights is None else {"weights": self.data.weights}
            table = table_of(inputs | weights)
        note = _note_column(self._row_notes(), len(table))
        return table.with_results({**self.columns(level, threshold), "note": note})

    def table(self, level: float = 0.95, threshold: float = 0) -> Any:
        """The input, then each outcome's posterior: pandas if it was given, or else Polars."""
        return self.output(level, threshold).native()

    def write(
        self, path: str | os.PathLike[str], level: float = 0.95, threshold: float = 0
    ) -> None:
        """Write the table in the format that the extension names, whole or not at all."""
        self.output(level, threshold).write(path)

    def plot(self, first: int = 0, second: int = 1) -> Any:
        """A matplotlib figure of two outcomes: estimates, posterior means and the prior."""
        from ..output.vector_plot import plot_shrinkage

        return plot_shrinkage(self.posterior, self._prior, self.outcomes, first, second)

    @cached_property
    def notes(self) -> list[str]:
        """Anything doubtful, in sentences."""
        notes = self._doubts()
        if self.source.roles and not self.source.roles.keys() & PAIRS:
            notes.append(
                "errors were taken to be independent; if the outcomes were measured on the same "
                "people or samples, give --correlation or --covariance (0 confirms independence)"
            )
        for rows, text in self._row_notes():
            if count := int(rows.sum()):
                which = f"{count:,} rows, from row" if count > 1 else "row"
                notes.append(f"{which} {rows.argmax() + 1}: {text}")
        return notes

    def _doubts(self) -> list[str]:
        return []

    def _headline(self) -> str:
        return f"Applied the prior to {len(self.data):,} rows of {len(self.outcomes)} outcomes."

    def summary(self, level: float = 0.95, threshold: float = 0) -> str:
        """What was found, in plain words."""

        def titled(title: str, text: str) -> list[str]:
            indents = {"initial_indent": f"{title:<11}", "subsequent_indent": " " * 11}
            return textwrap.wrap(text, 100, break_on_hyphens=False, **indents)  # type: ignore[arg-type]

        lines = [self._headline(), "", *titled("Read", " ".join(self.source.reading))]
        lines += [""] * bool(self.source.reading)
        lines += overview(self.data, self.outcomes, self._prior, self.columns(level, threshold))
        lines += [""] * bool(self.notes)
        for note in self.notes:
            lines += titled("Note", f"{note[0].upper()}{note[1:]}.")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """The findings, as the command line's --json prints them."""
        return {
            "rows": len(self.data),
            "outcomes": self.outcomes,
            "log_likelihood": self.log_likelihood,
            "notes": self.notes,
            "reading": self.source.reading,
        }

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<{self._headline()} Print it for a summary>"


class VectorFit(VectorResult):
    """A prior learnt from rows with several outcomes, and those rows' posteriors."""

    def __init__(self, source: Outcomes, family: str, learnt: Learnt, contrast: Any) -> None:
        super().__init__(source, learnt.fitted, contrast, learnt.doubt)
        self.family, self.method, self._learnt = family, learnt.method, learnt
        self.prior = self._prior = learnt.prior  # for a new unit
        self.hyperparameters = hyperparameters(learnt.fitted)

    def as_distribution(self) -> NormalMixture:
        return self.prior

    @property
    def learnt(self) -> FittedVectors:
        """The fit without its rows, as it is saved."""
        found = self.family, self.method, self.hyperparameters, self.source.roles
        return FittedVectors(self.prior, *found)

    def save(self, path: str | os.PathLike[str]) -> None:
        from ..output.saved import save

        if self.source.table:
            self.source.table.protect(path)
        save(self, path)

    def _doubts(self) -> list[str]:
        return doubts(self.data, self.family, self._learnt)

    def _headline(self) -> str:
        shape = f"{len(self.data):,} rows of {len(self.outcomes)} outcomes"
        return f"Fitted a prior to {shape} (family {self.family}, method {self.method})."

    def to_dict(self) -> dict[str, Any]:
        found = {"family": self.family, "method": self.method, **super().to_dict()}
        return {**found, "hyperparameters": self.hyperparameters}
