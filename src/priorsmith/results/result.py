"""Rows that have met their priors: each one's posterior, and the table that reports it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import add, or_
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from .. import display
from ..bayes.describe import check_reporting
from ..bayes.lookup import Lookup
from ..bayes.rowwise import Posteriors
from ..decisions.totals import Total
from ..decisions.verdicts import WORDS
from ..diagnostics.conflict import Calibration
from ..errors import InputError, RowNote
from ..execution.design import Design
from ..execution.engines.base import Promises
from ..execution.inputs import Source
from ..execution.row_source import Columns, Path, RowSource
from ..execution.rows import Part, Rows, stacked
from ..likelihoods import Likelihood
from ..numerics.arrays import FloatArray
from ..numerics.caching import cached_property
from ..progress import working
from .extras import Extra, checked, extra_columns
from .forecasts import forecast
from .notes import added, sentences, tally
from .outcomes import laid_out, one_outcome
from .scoring import Question, Scorer
from .table import conclude, count_verdicts, groups_with_calls, judged, leanings, with_results
from .totals import total

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..io.table import Table

T = TypeVar("T")
_LEANINGS = 100_000  # rows whose leanings stand for all


class Result:
    """Rows and their posteriors, as `apply` returns them. All is computed when it is asked for.

    The findings and `write` take a large table a batch at a time. Whatever gives a value for
    each row, such as `table`, `posterior` and `data`, holds all the rows in memory.

    Examples
    --------
    >>> result = ps.apply(ps.Normal(0, 1), ps.Estimates([2.0, -1.0], se=1))
    >>> result.table()["posterior_mean"].to_list()
    [1.0, -0.5]
    >>> print(f"{result.posterior[0].sf(0):.2f}")
    0.92
    """

    def __init__(self, row_source: RowSource, scorer: Scorer) -> None:
        if scorer.noise and not scorer.fitted:  # a fit has adjusted its own rows already
            row_source = row_source.adjusted(partial(Rows.adjusted, noise=scorer.noise))
        lookups = {group: Lookup(size) for group, size in row_source.large_groups.items()}
        self.row_source, self.scorer = row_source, replace(scorer, lookups=lookups)
        self._measured: dict[Question, Promises] = {}  # for the latest question

    # The rows

    @property
    def rows(self) -> int:
        """How many rows there are."""
        return len(self.row_source)

    @cached_property
    def rows_used(self) -> int:
        """How many of them say something about a prior."""
        return self.row_source.total(_used, add, "Counting", self.row_source.parts)

    @property
    def specimen(self) -> Source:
        """Some of the rows, for their kind and how they were read. It never loads a large table."""
        return self.row_source.specimen

    @property
    def source(self) -> Source:
        """The data as they were read, with their table."""
        return self.row_source.whole.source

    @property
    def data(self) -> Likelihood:
        """The data, as they were given."""
        return self.source.data

    @property
    def design(self) -> Design:
        """Each row's group and covariates."""
        return self.row_source.whole.rows.design

    @cached_property
    def posterior(self) -> Posteriors:
        """A distribution for each row."""
        return self.scorer.posteriors(self.row_source.whole.rows)

    @property
    def outcomes(self) -> list[str]:
        """The outcomes' names, if the rows have several."""
        return list(getattr(self.specimen.data, "names", ()))

    def outcome(self, which: str | int) -> "Result":
        """One of several outcomes as a result of its own, whose posteriors still use them all.

        Parameters
        ----------
        which
            Its name, its place from 0, or "contrast".

        Examples
        --------
        >>> prior = ps.MultivariateNormal(0, [[1, 0.8], [0.8, 1]])
        >>> ps.apply(prior, ps.Vectors([[2, np.nan]], np.eye(2))).outcome(1).posterior.mean()
        array([0.8])
        """
        return Result(*one_outcome(self.row_source.whole, self.scorer, which))

    # How well the prior predicts them

    @cached_property
    def _log_marginals(self) -> Promises:
        return self.row_source.columns(self.scorer.log_marginals, "Scoring")

    @cached_property
    def log_marginals(self) -> FloatArray:
        """log m(row | its prior) for each row; NaN for the rows that say nothing about it."""
        return stacked(self.row_source.load(self._log_marginals))["log_marginal"]

    @cached_property
    def log_likelihood(self) -> float:
        """The sum of `log_marginals` with the rows' weights, and with all constants."""
        rows = self.row_source
        summed = rows.total(_log_likelihood, add, "Scoring", rows.parts, self._log_marginals)
        return summed + self.specimen.constant

    @cached_property
    def _checks(self) -> tuple[Calibration, Promises]:
        """The calibration of the whole table, and of each batch as a part of it."""
        rows, engine = self.row_source, self.row_source.engine
        tails = rows.columns(self.scorer.tails, "Checking")
        each = engine.keep(engine.map(_calibration, rows.parts, tails))
        # Of many batches, no row's conflict need leave its worker.
        bare = engine.map(partial(replace, conflict=np.zeros(0)), each) if len(each) > 1 else each
        whole = engine.total(bare, Calibration.plus, "Checking")
        return whole, engine.map(partial(Calibration.within, whole=whole), each)

    @cached_property
    def calibration(self) -> Calibration:
        """How well the rows' priors predict them."""
        rows, (whole, each) = self.row_source, self._checks
        farthest = rows.total(_far_out, _farther, "Checking", each, rows.starts[:-1].tolist())
        return replace(whole, farthest=farthest)

    @cached_property
    def lean_at_stake(self) -> float:
        """How far the noisier rows lean on a prior that does not fit them; 0 if it does."""
        if not self.calibration.misfits:
            return 0.0
        leans = self.leaning(next(iter(self._measured), Question()))  # any table will do
        return 1.0 if leans is None else float(leans[-1])

    def odd_rows(self) -> list[RowNote]:
        """The rows that were not used as usual, and why."""
        return self.scorer.notes(self.row_source.whole)

    @cached_property
    def notes(self) -> list[str]:
        """Anything doubtful, in sentences."""
        return self._notes()

    def _notes(self) -> list[str]:
        rows, scorer = self.row_source, self.scorer
        odd = rows.total(
            lambda part, start: tally(scorer.notes(part), start),
            added,
            "Checking",
            rows.parts,
            rows.starts[:-1].tolist(),
        )
        return (
            scorer.doubts(self.specimen)
            + self.calibration.notes(self.lean_at_stake)
            + sentences(odd)
        )

    # The table

    def _measure(self, question: Question) -> Promises:
        rows = self.row_source
        measured = rows.columns(
            partial(self.scorer.measure, question), "Updating rows", ranked=True
        )
        find = partial(groups_with_calls, question)
        calling = rows.total(find, np.union1d, "Judging", rows.parts, measured)
        return rows.engine.map(partial(judged, question, calling), rows.parts, measured)

    def _columns(self, question: Question) -> Promises:
        """Each batch's results."""
        if question not in self._measured:
            check_reporting(question.level, question.threshold)
            self._measured = {}  # frees the files of the last question first
            rows, measured = self.row_source, self._measure(question)
            finish = partial(self._conclude, question)
            self._measured[question] = rows.engine.map(
                finish, rows.parts, measured, self._checks[1]
            )
        return self._measured[question]

    _conclude = staticmethod(conclude)

    @working("Scoring")
    def _results(self, question: Question) -> Promises:
        """The same with any extras, which are not kept."""
        rows, plain = self.row_source, question._replace(extra=())
        results = self._columns(plain)
        for name in checked(
            [*question.extra, *["null"] * self.specimen.data.effect_scale.signless]
        ):
            more = extra_columns(name, rows, self.scorer, question, self._columns(plain))
            results = rows.engine.map(or_, results, more)
        return results

    def _outputs(self, question: Question) -> Promises:
        """Each batch of the input, with its results."""
        rows = self.row_source
        promises = rows.tables, rows.parts, self._results(question), self._checks[1]
        return rows.engine.map(partial(with_results, self.scorer), *promises)

    def gather(
        self, work: Callable[[Part, Columns], T], merge: Callable[[T, T], T], question: Question
    ) -> T:
        """A figure of the whole table, from one for each batch's rows and results."""
        rows = self.row_source
        results = self._results(question) if question.extra else self._columns(question)
        return rows.total(work, merge, "Summing up", rows.parts, results)

    def leaning(self, question: Question) -> FloatArray | None:
        """The 10%, 50% and 90% points of how far rows lean on the prior."""
        of_batch = partial(leanings, self.scorer, self.rows // _LEANINGS + 1)
        leans = np.concatenate(self.gather(of_batch, add, question))
        return np.quantile(leans, [0.1, 0.5, 0.9]) if len(leans) else None

    def verdicts(self, level: float = 0.95, threshold: float = 0) -> dict[str, int]:
        """How many rows the table calls "below", "unclear" and "above"."""
        counts = self.gather(count_verdicts, add, Question(level, threshold))
        return dict(zip(WORDS, counts.tolist(), strict=True))

    def columns(
        self, level: float = 0.95, threshold: float = 0, extra: Extra = ()
    ) -> dict[str, Any]:
        """The results that `table` adds, as a dict of arrays. A verdict is -1, 0 or 1."""
        question = Question(level, threshold, checked(extra))
        return laid_out(self.specimen.data, stacked(self.row_source.load(self._results(question))))

    def output(self, level: float = 0.95, threshold: float = 0, extra: Extra = ()) -> "Table":
        """`table`, with the input's cells as they were typed."""
        return self.row_source.joined(self._outputs(Question(level, threshold, checked(extra))))

    def threshold_of(self, ratio: float | None, otherwise: float = 0) -> float:
        """The threshold that stands for a ratio, such as 1.05 for 5%, on the fitted scale."""
        if ratio is not None and otherwise:
            raise InputError("give a threshold or a ratio threshold, not both")
        return otherwise if ratio is None else self.specimen.data.effect_scale.of_ratio(ratio)

    def table(
        self,
        level: float = 0.95,
        threshold: float = 0,
        extra: Extra = (),
        *,
        ratio_threshold: float | None = None,
    ) -> Any:
        """The input, every row and column in order, followed by each row's posterior.

        Parameters
        ----------
        level
            The probability inside each row's interval.
        threshold
            The size that matters: for `prob_above`, `prob_below`, `verdict` and the losses.
        extra
            More columns. "rank" adds `rank`, where 1 is the highest in the row's group, with
            `rank_lower`, `rank_upper` and `prob_best`. "loss" adds `loss_if_chosen`, which is
            E max(threshold − θ, 0), and `loss_if_not`. "null" adds `prob_null` and `qvalue`.
        ratio_threshold
            The threshold as a ratio, for ratios, fold changes and lifts: 1.05 means 5%. The other
            methods take ``threshold=result.threshold_of(1.05)``.

        Returns
        -------
        DataFrame
            Of pandas or Dask if the input was, and otherwise of Polars.

        Examples
        --------
        >>> result = ps.apply(ps.Normal(0, 1), ps.Estimates([0.5, 4.0, -1.0], se=1))
        >>> result.table(extra=["rank"]).select("verdict", "rank").rows()
        [('unclear', 2), ('above', 1), ('unclear', 3)]
        """
        threshold = self.threshold_of(ratio_threshold, threshold)
        return self.row_source.frame(self._outputs(Question(level, threshold, checked(extra))))

    def protect(self, path: Path) -> None:
        """Refuse a path for any output if it is the input."""
        self.specimen.protect(path)

    def write(
        self, path: Path, level: float = 0.95, threshold: float = 0, extra: Extra = ()
    ) -> None:
        """Write `table`, whole or not at all, in the format that the path's extension names."""
        self.protect(path)
        question = Question(level, threshold, checked(extra))
        self.row_source.write(partial(self._outputs, question), path)

    @working("Predicting")
    def predict(self, size: Any = None, level: float = 0.95, **named: Any) -> Any:
        """The table, with each row's next observation: `predicted_mean`, sd, lower and upper.

        Parameters
        ----------
        size
            The next period's exposure or trials, which may also be passed under those names: a
            number, one for each row, or a column's name. By default it is as before.
        level
            The probability inside each interval.
        """
        columns = forecast(self.source, self.posterior, size, level, named)
        return self.output(level).with_results(columns).native()

    @working("Adding up")
    def total(self, launched: Any = None, level: float = 0.95, weights: Any = None) -> Total:
        """The summed true effect of the launched rows, corrected for the winner's curse.

        Parameters
        ----------
        launched
            A yes-or-no column's name, or a mask. By default, the significant positive rows.
        level
            The probability inside the total's interval.
        weights
            A column's name, or a number for each row, that multiplies its effect: its share of
            the traffic, say, or its revenue. They are used as they are, and not rescaled.
        """
        return total(self.row_source.whole, self.scorer, launched, level, weights)

    # For people

    @working("Summarising")
    def summary(self, level: float = 0.95, threshold: float = 0) -> str:
        """What was found, in plain words."""
        return display.call("summarise", self, Question(level, threshold))

    def to_dict(self, level: float = 0.95, threshold: float = 0) -> dict[str, Any]:
        """The findings, as the command line's --json prints them."""
        found: dict[str, Any] = {"rows": self.rows, "log_likelihood": self.log_likelihood}
        found |= {"outcomes": self.outcomes} if self.outcomes else {}
        found["verdicts"] = self.verdicts(level, threshold)
        if threshold and (ratio := self.specimen.data.effect_scale.as_ratio(threshold)):
            found["threshold_ratio"] = ratio
        return {**found, "notes": self.notes, "reading": self.specimen.reading}

    @overload
    def plot(
        self, kind: str = "shrinkage", ax: "Axes | None" = None, label: Any = None
    ) -> "Axes": ...
    @overload
    def plot(self, first: int = 0, second: int = 1, ax: "Axes | None" = None) -> "Axes": ...
    def plot(self, *what: Any, **named: Any) -> "Axes":
        """Draw the result, and return the matplotlib axes.

        Parameters
        ----------
        kind
            "shrinkage", "prior", "marginal", "forest", "funnel", "volcano" or "calibration".
        first, second
            In place of that, for several outcomes: the places of two, from 0.
        ax
            Axes to draw on.
        label
            The column or columns that name the rows.
        """
        return display.call(
            "plot_outcomes" if self.outcomes else "plot_result", self, *what, **named
        )

    @working("Writing the report")
    def report(
        self,
        path: Path,
        level: float = 0.95,
        threshold: float = 0,
        *,
        title: str | None = None,
        label: Any = None,
        total: Total | None = None,
        command: str | None = None,
        table_path: str | None = None,
    ) -> None:
        """Write one self-contained HTML page, for a reader who is no statistician.

        Parameters
        ----------
        path, title
            Where the page goes, and its heading.
        level, threshold
            As for `table`.
        label
            The column or columns that name the rows. By default, those that look most like names.
        total
            One from `total`, to include.
        command
            What reproduces the result, in place of the call that made it.
        table_path
            Where the whole table was written, for a page that cannot hold all its rows.
        """
        shown = title, label, total, command, table_path
        display.call("write_report", self, path, level, threshold, *shown)

    def _repr_html_(self) -> str:
        return display.call("result_html", self)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<posteriors of {self.rows:,} rows; print it for a summary>"


def _used(part: Part) -> int:
    return int((part.rows.data.ordinary & (part.rows.groups >= 0)).sum())


def _log_likelihood(part: Part, columns: Columns) -> float:
    weights = part.rows.data.weights
    return float(np.nansum(columns["log_marginal"] * (1 if weights is None else weights)))


def _calibration(part: Part, tails: Columns) -> Calibration:
    return Calibration.of(part.rows.data, **tails)


def _far_out(check: Calibration, start: int) -> tuple[int, float, int]:
    count, conflict, row = check.far_out()
    return count, conflict, start + row


def _farther(*both: Sequence[Any]) -> tuple[int, float, int]:
    _, conflict, row = min(both, key=lambda own: own[1])
    return both[0][0] + both[1][0], conflict, row
