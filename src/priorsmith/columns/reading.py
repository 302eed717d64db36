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
from typing import Any

import numpy as np

from ..errors import InputError, counted
from ..io.table import Table
from ..likelihoods import Counts, Estimates, Likelihood, Proportions, Variances
from ..likelihoods.effect_scale import EffectScale
from ..numerics.arrays import BoolArray, FloatArray, IntArray
from .consistency.agreement import Agreement
from .effects.standard_errors import recover_estimates, recover_fisher_z, recover_sizes_of_z
from .effects.two_arms import arms_likelihood, check_arms, compare_arms
from .effects.values import Values, is_percent
from .forms import Chosen
from .observed import Observed, Tally
from .roles import Implied, Roles, flag
from .structure.arm_rows import ArmRows
from .structure.interim_looks import Looks
from .structure.labels import cells_of, codes_of, count_measures, split_by
from .structure.stacking import Stack
from .structure.totals import Labelled, evidence, find_totals, labelled, totals_remark

_LIKELIHOODS: dict[str, Callable[..., Likelihood]] = {
    "proportions": Proportions,
    "counts": Counts,
    "variances": Variances,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Reading:
    """Every decision about a table. It is small, and travels to a cluster's workers."""

    roles: Roles
    header: list[str]
    kind: str
    columns: Chosen
    scale: EffectScale
    remarks: Sequence[str]  # on the file, such as rows above its header
    sentences: list[str]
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

    def observe(self, table: Table, batch: int = 0) -> Observed:
        if table.columns != self.header:
            raise table.error(f"its columns are {table.listing()}, unlike those of the first file")
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            each, says = self.read_rows(table, batch)
            values, rows = Values.interleaved(each), self.arranged(each[0].table)
            with self._blaming(table, [own.chosen for own in each]):
                values, shared = self._compare(values, rows)
                if shared is not None:  # batches may be joined, so their labels must differ
                    shared = np.where(shared < 0, -1, shared + (batch << 32))
                if self.looks:
                    earlier = self.looks.earlier(rows, information(values))
                    values.leave_out(earlier, "an earlier look at its test, so it was left out")
                data = self._likelihood(values, shared).replace(effect_scale=self.scale)
        used = ~data.missing & ~says.possible.repeat(len(each))
        tally = self._tally(table, rows, each[0], says, used)
        derived, arranged = self._derived(values), self.arranged(table)
        return Observed(
            data,
            arranged,
            rows,
            self.columns,
            self.sentences,
            values.notes,
            derived,
            shared,
            self.implied,
            tally,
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

    def read_rows(self, table: Table, batch: int = 0) -> tuple[list[Values], Labelled]:
        """Each contrast's values without the totals, and which rows say that they are totals."""
        says = Labelled(*np.zeros((2, len(table)), bool))
        if not self.roles.keep_totals:
            says = labelled(table, [n for n in self.columns.values() if isinstance(n, str)])
        says.certain[self.totals.get(batch, [])] = True
        try:
            return self._values(table, says.certain), says
        except InputError as error:
            if error.row is None or not says.possible[error.row - table.place.first_row]:
                raise
        # What is labelled a total and could not be a row of data is one.
        says = Labelled(says.certain | says.possible, np.zeros(len(table), bool))
        return self._values(table, says.certain), says

    def _values(self, table: Table, left_out: BoolArray) -> list[Values]:
        """The numbers of each contrast, as far as a row can be worked out by itself."""
        table = table.blanked(left_out) if left_out.any() else table
        each: list[Values] = []
        for chosen in self.stack.each(self.columns) if self.stack else [self.columns]:
            values = Values.read(table, chosen)
            values.leave_out(left_out, "looks like a total of other rows, so it was left out")
            with self._blaming(table, [chosen]):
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
            with self._blaming(rows, [values.chosen]):
                check_arms(values)
            values.leave_out(is_control, "a control arm, with which the others are compared")
            values.leave_out((controls < 0) & had_numbers, "its experiment has no control arm")
            shared = np.where(is_control, -1, controls)
        else:
            check_arms(values)
        compare_arms(self.arm_rows.kind if self.arm_rows else self.kind, values, self.effect)
        return values, _if_shared(shared)

    def _likelihood(self, values: Values, shared: IntArray | None) -> Likelihood:
        weights = values.arrays.get("weights")
        if self.effect is None and self.kind in _LIKELIHOODS:
            return _LIKELIHOODS[self.kind](**values.arrays)
        if "sd" in values:
            return Estimates.from_means(values["estimate"], values["sd"], values["size"], weights)
        if self.effect is not None or (shared is not None and "df" not in values):
            return arms_likelihood(values, self.effect, shared)
        # A t statistic alone has no standard error that could be moderated.
        moderated = self.roles.moderated or (self.agreement.moderated if self.agreement else True)
        df = values.arrays.get("df")
        moderated &= df is not None
        return Estimates(values["estimate"], values["se"], df, weights=weights, moderated=moderated)

    def _derived(self, values: Values) -> dict[str, FloatArray]:
        """The columns that had to be worked out."""
        if self.effect is None and self.kind in _LIKELIHOODS:
            return {}
        if "sd" in values:
            size = np.where(values["size"] > 1, values["size"], np.nan)
            return {"se": values["sd"] / np.sqrt(size)}
        how, estimate, se = self.agreement, values["estimate"], values["se"]
        if self.kind == "p-values":
            return {"abs_z": estimate}
        if self.effect is None and self.kind == "estimates" and "ratio" not in self.columns:
            return {"se": se} if how and "se" not in self.columns else {}
        name = {"log": "log_ratio", "fisher-z": "fisher_z"}.get(self.scale.kind)
        printed = self.effect is None and "se" in self.columns and not (how and how.se_of_ratio)
        errors = {} if printed else {f"{name}_se" if name else "se": se}
        return {name or "estimate": estimate} | errors

    def _tally(
        self, table: Table, rows: Table, values: Values, says: Labelled, used: BoolArray
    ) -> Tally:
        named = {role: name for role, name in self.columns.items() if isinstance(name, str)}
        # In a total, means are averaged and only their sizes are added up.
        sizes = [role for role in named if role.endswith("size")]
        averaged = self.kind.startswith(("means", "correlations")) or "sd" in named
        added = sizes if averaged and sizes else [r for r in named if r not in ("df", "weights")]
        pair = (values["estimate"], values["se"]) if self.agreement and "se" in values else None
        experiments = cells_of(rows, list({*self.experiments.values()}))
        return Tally(
            len(table),
            len(table.place.gaps),
            table.empty_columns(),
            {(name, is_percent(table, name)) for name in named.values() if table.sample(name)},
            None if self.roles.keep_totals else evidence(says, [values[r] for r in added], pair),
            count_measures(rows, self.measures, used),
            any((cells.is_null().to_numpy() & used).any() for cells in experiments),
        )

    @contextmanager
    def _blaming(self, table: Table, each: Sequence[Chosen]) -> Iterator[None]:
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


def information(values: Values) -> FloatArray:
    """What grows from one look to the next."""
    sizes = [role for role in values.arrays if role.endswith(("size", "trials", "exposure"))]
    if sizes or "se" not in values:
        return np.sum([values[role] for role in sizes or values.arrays], axis=0)
    return -values["se"]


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
        shown = {i: found for i in own if (found := tallies[i].evidence) is not None}
        for i, rows in zip(shown, find_totals([*shown.values()]) if shown else [], strict=True):
            every.append(starts[i] + rows)
            if len(rows) > shown[i].certain.sum():
                unforeseen[i] = rows
    return np.concatenate(every), unforeseen
