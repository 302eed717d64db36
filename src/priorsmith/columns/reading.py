"""How a table is read: decided once, from its first rows, and then the same for every batch.

    reading = decide(first, roles, purpose)
    observed = [reading.observe(batch, i) for i, batch in enumerate(batches)]
    reading = reading.settled([own.tally for own in observed])

after which the batches in `reading.totals`, seldom any, are observed again.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, RowNote, counted
from ..io.table import Table
from ..likelihoods import Counts, Estimates, Likelihood, Proportions, Variances
from ..likelihoods.effect_scale import PLAIN, EffectScale
from ..numerics.arrays import BoolArray, FloatArray, IntArray
from .consistency.agreement import Agreement
from .effects.standard_errors import recover_estimates, recover_fisher_z, recover_sizes_of_z
from .effects.two_arms import arms_likelihood, check_arms, compare_arms
from .effects.values import Values, is_percent
from .forms import Chosen
from .roles import Implied, Roles, flag
from .structure.arm_rows import ArmRows
from .structure.interim_looks import Looks
from .structure.labels import cells_of, codes_of, count_measures, split_by
from .structure.stacking import Stack
from .structure.totals import (
    RowSums,
    TotalLabels,
    find_totals,
    row_sums,
    total_labels,
    totals_remark,
)

_LIKELIHOODS: dict[str, Callable[..., Likelihood]] = {
    "proportions": Proportions,
    "counts": Counts,
    "variances": Variances,
}


class Tally(NamedTuple):
    """A batch's small part in what only the whole table shows."""

    rows: int
    skipped: int  # empty rows
    empty_columns: set[str]
    percent: set[tuple[str, bool]]  # whether each column in use has % signs
    row_sums: RowSums | None  # of totals
    measures: Counter[tuple]  # rows, by their labels
    unlabelled: bool  # whether a row lacks its experiment


@dataclass(frozen=True, eq=False)
class Observed:
    """A table or a batch as data: a row for each of its own, NaN if missing or left out."""

    data: Likelihood
    arranged: Table  # the rows that get results
    table: Table  # the same with totals blank, for reading groups and covariates
    columns: Chosen  # the column or number in each role
    sentences: list[str]  # how the file and each column were read
    notes: list[RowNote]
    derived: dict[str, FloatArray]  # the estimate and se, where the table did not hold them
    shared_control: IntArray | None  # a label that rows with one control share, or -1
    implied: Implied
    tally: Tally | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Reading:
    """Every decision about a table. It is small, and travels to a cluster's workers."""

    roles: Roles
    header: list[str]
    kind: str
    columns: Chosen
    remarks: Sequence[str]  # on the file, such as rows above its header
    sentences: list[str]
    scale: EffectScale = PLAIN
    agreement: Agreement | None = None  # for estimates
    effect: str | None = None  # for arms
    stack: Stack | None = None
    arm_rows: ArmRows | None = None
    looks: Looks | None = None
    control_key: tuple[str, ...] = ()  # the columns that rows with one control have in common
    measures: tuple[str, ...] = ()  # the labels that may give priors of their own
    experiments: Mapping[tuple[str, ...], str] = field(default_factory=dict)  # within, for each by
    # What only the whole table shows, once it is `settled`:
    totals: Mapping[int, IntArray] = field(default_factory=dict)  # by batch, that labels left open
    implied: Implied = field(default_factory=Implied)
    empty_columns: frozenset[str] = frozenset()

    @property
    def obstacle(self) -> str | None:
        """Whatever compares rows with each other, and so cannot be done in batches."""
        if self.arm_rows:
            return "comparing arms that have rows of their own (see --flat)"
        return "finding each test's last look (see --flat)" if self.looks else None

    def saying(self, sentence: str, **changes: Any) -> "Reading":
        return replace(self, sentences=[*self.sentences, sentence], **changes)

    def arranged(self, table: Table) -> Table:
        """The rows that get results: the table's own, unless each holds several contrasts."""
        return self.stack.arranged(table) if self.stack else table

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def observe(self, table: Table, batch: int = 0) -> Observed:
        if table.columns != self.header:
            raise table.error(f"its columns are {table.listing()}, unlike those of the first file")
        each, marks = self._read_rows(table, batch)
        values, rows = Values.interleaved(each), self.arranged(each[0].table)
        with _blaming(table, [own.chosen for own in each]):
            values, shared = self._compare(values, rows)
            if shared is not None:  # batches may be joined, so their labels must differ
                shared = np.where(shared < 0, -1, shared + (batch << 32))
            if self.looks:
                earlier = self.looks.earlier(rows, values)
                values.leave_out(earlier, "an earlier look at its test, so it was left out")
            data = self._likelihood(values, shared).replace(effect_scale=self.scale)
        return Observed(
            data=data,
            arranged=self.arranged(table),
            table=rows,
            columns=self.columns,
            sentences=self.sentences,
            notes=values.notes,
            derived={name: values[role] for role, name in values.shown.items()},
            shared_control=shared,
            implied=self.implied,
            tally=self._tally(table, rows, each, data, marks),
        )

    def settled(self, tallies: Sequence[Tally], files: Sequence[int] | None = None) -> "Reading":
        """With what only the whole shows. `files` says which file each batch is from."""
        shown = set().union(*(own.percent for own in tallies))
        if mixed := sorted(name for name, percent in shown if percent and (name, False) in shown):
            raise InputError("only some cells have a % sign", column=mixed[0])
        skipped = sum(own.skipped for own in tallies)
        said = [*self.remarks, *[f"Skipped {counted(skipped, 'empty row')}."] * bool(skipped)]
        said += self.sentences
        found, unforeseen = _find_totals(tallies, files or [0] * len(tallies))
        if len(found):
            said.append(totals_remark(len(found), int(found[0])))
        by, of_measures = split_by(self.measures, sum((own.measures for own in tallies), Counter()))
        within = None if any(own.unlabelled for own in tallies) else self.experiments.get(by)
        said += [of_measures] * bool(of_measures)
        if within:
            said.append(f"{within!r} repeats, so it is used as --within (--flat undoes this).")
        return replace(
            self,
            sentences=said,
            totals=unforeseen,
            implied=self.implied._replace(by=by, within=(within,) if within else ()),
            empty_columns=frozenset(set.intersection(*(own.empty_columns for own in tallies))),
        )

    def first_values(self, table: Table) -> Values:
        """The numbers of each row by itself; of its first contrast, if it has several."""
        return self._read_rows(table, 0)[0][0]

    def _read_rows(self, table: Table, batch: int) -> tuple[list[Values], TotalLabels]:
        """Each contrast's values without the totals, and which rows say that they are totals."""
        marks = TotalLabels(*np.zeros((2, len(table)), bool))
        if not self.roles.keep_totals:
            marks = total_labels(table, [n for n in self.columns.values() if isinstance(n, str)])
        marks.certain[self.totals.get(batch, [])] = True
        try:
            return self._values(table, marks.certain), marks
        except InputError as error:
            if error.row is None or not marks.possible[error.row - table.place.first_row]:
                raise
        # What is labelled a total and could not be a row of data is one.
        marks = TotalLabels(marks.certain | marks.possible, np.zeros(len(table), bool))
        return self._values(table, marks.certain), marks

    def _values(self, table: Table, left_out: BoolArray) -> list[Values]:
        """The numbers of each contrast, as far as a row can be worked out by itself."""
        table = table.blanked(left_out) if left_out.any() else table
        each: list[Values] = []
        for chosen in self.stack.each(self.columns) if self.stack else [self.columns]:
            values = Values.read(table, chosen)
            values.leave_out(left_out, "looks like a total of other rows, so it was left out")
            with _blaming(table, [chosen]):
                if self.agreement:
                    recover_estimates(values, self._agreement_for(len(each)))
                elif self.kind == "estimates":
                    statistic = values["z" if "z" in values else "t"]
                    values.arrays |= {"estimate": statistic, "se": np.ones_like(statistic)}
                elif self.kind == "correlations":
                    recover_fisher_z(values)
                elif self.kind == "p-values":
                    recover_sizes_of_z(values)
            each.append(values)
        return each

    def _agreement_for(self, contrast: int) -> Agreement:
        how, stack = self.agreement, self.stack
        assert how is not None
        if stack is None:
            return how
        spares = [stack.each(spare)[contrast] for spare in how.spares]
        spares = [spare for spare in spares if all(isinstance(n, str) for n in spare.values())]
        return replace(how, spares=spares, df_from=stack.each(how.df_from)[contrast])

    def _compare(self, values: Values, rows: Table) -> tuple[Values, IntArray | None]:
        """Values with the contrast of their arms, and the labels of shared controls."""
        shared = codes_of(rows, self.control_key) if self.control_key else None
        if self.effect is None:
            return values, _if_shared(shared)
        if self.stack:
            shared = np.arange(len(rows)) // len(self.stack)
        if self.arm_rows:
            controls = self.arm_rows.control_rows(rows)
            is_control = controls == np.arange(len(rows))
            had_numbers = np.isfinite(list(values.arrays.values())).any(axis=0)
            values = self.arm_rows.paired(values, controls)
            with _blaming(rows, [values.chosen]):
                check_arms(values)
            values.leave_out(is_control, "a control arm, with which the others are compared")
            values.leave_out((controls < 0) & had_numbers, "its experiment has no control arm")
            shared = np.where(is_control, -1, controls)
        else:
            check_arms(values)
        compare_arms(self.arm_rows.kind if self.arm_rows else self.kind, values, self.effect)
        return values, _if_shared(shared)

    def _likelihood(self, values: Values, shared: IntArray | None) -> Likelihood:
        weights = values.get("weights")
        if self.effect is None and self.kind in _LIKELIHOODS:
            return _LIKELIHOODS[self.kind](**values.arrays)
        if "sd" in values:
            return Estimates.from_means(values["estimate"], values["sd"], values["size"], weights)
        if self.effect is not None or (shared is not None and "df" not in values):
            return arms_likelihood(values, self.effect, shared)
        # A t statistic alone has no standard error that could be moderated.
        moderated = self.roles.moderated or (self.agreement.moderated if self.agreement else True)
        df = values.get("df")
        moderated &= df is not None
        return Estimates(values["estimate"], values["se"], df, weights=weights, moderated=moderated)

    def _tally(
        self, table: Table, rows: Table, each: list[Values], data: Likelihood, marks: TotalLabels
    ) -> Tally:
        used = ~data.missing & ~marks.possible.repeat(len(each))
        named = [name for name in self.columns.values() if isinstance(name, str)]
        experiments = cells_of(rows, list({*self.experiments.values()}))
        return Tally(
            len(table),
            len(table.place.gaps),
            table.empty_columns(),
            {(name, is_percent(table, name)) for name in named if table.sample(name)},
            None if self.roles.keep_totals else self._row_sums(each[0], data, marks),
            count_measures(rows, self.measures, used),
            any((cells.is_null().to_numpy() & used).any() for cells in experiments),
        )

    def _row_sums(self, values: Values, data: Any, marks: TotalLabels) -> RowSums:
        """In a total, means are averaged and only their sizes are added up."""
        named = [role for role, name in self.columns.items() if isinstance(name, str)]
        sizes = [role for role in named if role.endswith("size")]
        averaged = self.kind.startswith(("means", "correlations")) or "sd" in named
        added = sizes if averaged and sizes else [r for r in named if r not in ("df", "weights")]
        pair = (values["estimate"], values["se"]) if self.agreement and "se" in values else None
        return row_sums(marks, [values[role] for role in added], pair)


def remarks_on(table: Table) -> Sequence[str]:
    """Those on the file, but for its empty rows, which are counted over all its batches."""
    return table.remarks[: -1 if table.place.gaps else None]


@contextmanager
def _blaming(table: Table, each: Sequence[Chosen]) -> Iterator[None]:
    """Turn a role into the user's column, and a contrast's row into the table's."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(table.name):
            raise
        row, contrast = divmod(error.row or 0, len(each))
        role = {"mean": "estimate"}.get(error.column or "", error.column or "")
        name = each[contrast].get(role, error.column)
        if isinstance(name, float):
            raise InputError(f"{flag(role)} {name:g}: {error.problem}") from None
        raise table.error(error.problem, None if error.row is None else row, name) from None


def _if_shared(labels: IntArray | None) -> IntArray | None:
    if labels is None:
        return None
    shared = (labels >= 0) & (np.bincount(labels + 1)[labels + 1] > 1)
    return np.where(shared, labels, -1) if shared.any() else None


def _find_totals(
    tallies: Sequence[Tally], files: Sequence[int]
) -> tuple[IntArray, dict[int, IntArray]]:
    """All the totals' rows in the whole table; and by batch, those that were read as data."""
    starts = np.cumsum([0, *(own.rows for own in tallies)])
    every, unforeseen = [np.zeros(0, np.intp)], {}
    for _, own in groupby(range(len(tallies)), files.__getitem__):
        shown = {i: found for i in own if (found := tallies[i].row_sums) is not None}
        for i, rows in zip(shown, find_totals([*shown.values()]) if shown else [], strict=True):
            every.append(starts[i] + rows)
            if len(rows) > shown[i].certain.sum():
                unforeseen[i] = rows
    return np.concatenate(every), unforeseen
