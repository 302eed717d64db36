"""Turn a table's columns into data for a likelihood, and say how each was read."""

from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from priorsmith.errors import InputError, RowNote, refuse_rows
from priorsmith.likelihoods import Counts, Estimates, Proportions, Variances
from priorsmith.tables import effects
from priorsmith.tables.effects import FloatArray
from priorsmith.tables.header import counted
from priorsmith.tables.names import RATIO_NAMES, level_in, plain
from priorsmith.tables.recognise import Chosen, recognise
from priorsmith.tables.roles import Effect, Roles, flag
from priorsmith.tables.table import Table
from priorsmith.tables.totals import labelled_totals, summed_totals

_MEANINGS = {
    "estimate": "the estimate",
    "se": "the standard error",
    "sampling_variance": "the sampling variance, so the standard error is its square root",
    "z": "a z statistic, so the standard error is |estimate / z|",
    "t": "a t statistic, so the standard error is |estimate / t|",
    "p": "a two-sided p-value, from which the standard error is recovered",
    "neg_log10_p": "-log10 of a two-sided p-value, from which the standard error is recovered",
    "df": "the degrees of freedom",
    "successes": "the number of successes",
    "trials": "the number of trials",
    "count": "the count of events",
    "exposure": "the exposure",
    "variance": "a sample variance",
    "weights": "the number of units that the row stands for",
}
_WHOLE = ("successes", "trials", "count", "events", "size")
_LIKELIHOODS = {"proportions": Proportions, "counts": Counts, "variances": Variances}


@dataclass(frozen=True, eq=False)
class Observed:
    """A table as data: one row for each of its rows, NaN where missing or left out."""

    data: Any
    reading: list[str]  # how the file and each column were read, in sentences
    notes: list[RowNote]
    ratio: str | None  # such as "odds ratio", when the estimates are logs of one
    derived: dict[str, FloatArray]  # the estimate and se, where the table did not hold them
    columns: Chosen  # the column or number in each role: as Roles, it reads later batches alike
    table: Table  # with totals rows blank, for reading groups and covariates


def observe(table: Table, roles: Roles | None = None) -> Observed:
    """Read the data in a table. Roles that are not given are found by their usual names."""
    roles = roles or Roles()
    if roles.effect not in (None, *get_args(Effect)):
        raise InputError(f"effect must be one of {get_args(Effect)}, got {roles.effect!r}")
    if not len(table):
        raise table.error("there are no observations: the table has no rows")
    kind, chosen, remarks = recognise(table, roles)
    named = {role: name for role, name in chosen.items() if isinstance(name, str)}

    totals = np.zeros(len(table), dtype=bool)
    if not roles.keep_totals and (totals := labelled_totals(table, named.values())).any():
        table = table.blanked(totals)
    values = {
        role: table.numbers(name, whole=role.endswith(_WHOLE))
        if isinstance(name, str)
        else np.full(len(table), name)
        for role, name in chosen.items()
    }
    if not roles.keep_totals and not totals.any():
        additive = [values[role] for role in named if role not in ("df", "weights")]
        if (totals := summed_totals(additive, len(table))).any():
            table = table.blanked(totals)
    if totals.any():
        values = {role: np.where(totals, np.nan, column) for role, column in values.items()}

    reader = _Reader(table, roles, chosen, values)
    try:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            data = reader.data(kind)
    except InputError as error:
        name = chosen.get(error.column or "", error.column)
        if isinstance(name, float):
            raise InputError(f"{flag(str(error.column))} {name:g}: {error.problem}") from None
        raise table.error(error.problem, error.row, name) from None
    if totals.any():
        reader.notes.insert(0, RowNote(totals, "looks like a total of other rows: left out"))
        first = table.place.first_row + int(np.argmax(totals)) + 1
        which = f"Row {first} looks" if totals.sum() == 1 else f"From row {first}, some look"
        remarks.append(
            f"{which} like a total: left {counted(int(totals.sum()), 'row')} out of the fit "
            "(--keep-totals keeps them in)."
        )
    reading = [*table.remarks, *reader.sentences(), *remarks]
    return Observed(data, reading, reader.notes, reader.ratio, reader.derived, chosen, table)


@dataclass
class _Reader:
    """Builds the data, and gathers what there is to say. Its errors name roles, not columns."""

    table: Table
    roles: Roles
    chosen: Chosen
    values: dict[str, FloatArray]
    meanings: dict[str, str] = field(default_factory=lambda: dict(_MEANINGS))
    remarks: list[str] = field(default_factory=list)
    notes: list[RowNote] = field(default_factory=list)
    derived: dict[str, FloatArray] = field(default_factory=dict)
    ratio: str | None = None

    def data(self, kind: str) -> Any:
        values = self.values
        if kind in _LIKELIHOODS:
            return _LIKELIHOODS[kind](**values)
        estimate, se = self._two_arms() if kind == "two arms" else self._estimates()
        if self.ratio or kind == "two arms":
            self.derived["log_ratio" if self.ratio else "estimate"] = estimate
        if "se" not in values and (self.derived or "estimate" in values):
            self.derived["log_ratio_se" if self.ratio else "se"] = se
        self.meanings["df"] += ", so errors follow a t distribution"
        return Estimates(estimate, se, df=values.get("df"), weights=values.get("weights"))

    def sentences(self) -> list[str]:
        said = []
        for role, name in self.chosen.items():
            meaning = self.meanings.get(role, f"the {role.replace('_', ' ')}")
            if isinstance(name, str):
                percent = ", with 1% as 0.01" if self._is_percent(role) else ""
                said.append(f"{name!r} is {meaning}{percent}.")
            else:
                said.append(f"In every row, {name:g} is {meaning}.")
        return said + self.remarks

    def _note(self, rows: NDArray[np.bool_], text: str) -> None:
        if rows.any():
            self.notes.append(RowNote(rows, text))

    def _refuse(self, role: str, bad: NDArray[np.bool_], problem: str) -> None:
        refuse_rows(bad, self.values[role], role, problem)

    def _is_percent(self, role: str) -> bool:
        name = self.chosen[role]
        return isinstance(name, str) and any("%" in cell for cell in self.table.sample(name))

    def _estimates(self) -> tuple[FloatArray, FloatArray]:
        values = self.values
        if "ratio" in values:
            self._refuse("ratio", values["ratio"] < 0, "a ratio cannot be negative (is it a log?)")
            self.ratio = RATIO_NAMES.get(plain(str(self.chosen["ratio"])), "ratio")
            self.meanings["ratio"] = f"the {self.ratio}, fitted on the log scale"
            self.meanings["se"] = "the standard error of its log"
            estimate = np.log(values["ratio"])
            self._note(np.isinf(estimate), "a ratio of 0 or infinity has no log")
            estimate[np.isinf(estimate)] = np.nan
        elif "estimate" in values:
            estimate = values["estimate"]
            for role in values.keys() & {"se", "lower", "upper"}:
                if isinstance(self.chosen[role], str) and (
                    self._is_percent(role) != self._is_percent("estimate")
                ):
                    problem = f"only one of this and {self.chosen['estimate']!r} has % signs"
                    raise InputError(f"{problem}, so their units are unclear", column=role)
        else:
            role = "z" if "z" in values else "t"
            self.meanings[role] = f"a {role} statistic: an estimate with standard error 1"
            return values[role], np.ones(len(self.table))
        return estimate, self._standard_errors(estimate)

    def _standard_errors(self, estimate: FloatArray) -> FloatArray:
        values = self.values
        if "se" in values:
            return values["se"]
        if (variance := values.get("sampling_variance")) is not None:
            self._refuse("sampling_variance", variance < 0, "a variance cannot be negative")
            return np.sqrt(variance)
        if "df" in values:
            self._refuse("df", values["df"] <= 0, "degrees of freedom must be positive")
        if "lower" in values:
            source, se = values["upper"] - values["lower"], self._from_limits(estimate)
        else:
            role = next(role for role in ("t", "z", "neg_log10_p", "p") if role in values)
            source = values[role]
            se = np.abs(estimate / (source if role in "tz" else self._from_p(role)))
        lost = ~((se > 0) & np.isfinite(se))
        self._note(lost & ~np.isnan(estimate) & ~np.isnan(source), "SE cannot be recovered")
        return np.where(lost, np.nan, se)

    def _from_p(self, role: str) -> FloatArray:
        given, name = self.values[role], self.chosen[role]
        if role == "p":
            self._refuse(role, (given < 0) | (given > 1), "a p-value must be between 0 and 1")
            log_p = self.table.logs(name) if isinstance(name, str) else np.log(given)
        else:
            self._refuse(role, given < 0, "-log10(p) cannot be negative")
            log_p = -np.log(10) * given
        return effects.statistic_of(log_p, self.values.get("df"))

    def _from_limits(self, estimate: FloatArray) -> FloatArray:
        lower, upper = self.values["lower"], self.values["upper"]
        named = {level_in(str(self.chosen[role])) for role in ("lower", "upper")} - {None}
        level = self.roles.confidence
        if level is None and len(named) > 1:
            raise InputError("the limits' names give different levels: pass --confidence")
        level = (named.pop() if named else None) or 0.95 if level is None else level
        if not 0 < level < 1:
            raise InputError(f"--confidence must be between 0 and 1, such as 0.9, got {level:g}")
        self.meanings |= {side: f"the {side} {level * 100:g}% limit" for side in ("lower", "upper")}
        self._refuse("lower", lower > upper, "the lower limit is above the upper")
        if self.ratio:
            self._refuse("lower", lower < 0, "a ratio's limit cannot be negative (is it a log?)")
            lower, upper = np.log(lower), np.log(upper)
        elif _centred_as_logs(lower, estimate, upper):
            raise InputError(
                "the limits are symmetric on the log scale, as a ratio's are: pass --ratio in "
                "place of --estimate, or give standard errors",
                column="estimate",
            )
        slack = 0.05 * (upper - lower)  # for rounding
        outside = (estimate < lower - slack) | (estimate > upper + slack)
        self._refuse("ratio" if self.ratio else "estimate", outside, "it is outside its limits")
        quantile = effects.statistic_of(np.log(np.array([1 - level])), self.values.get("df"))
        return (upper - lower) / (2 * quantile)

    def _two_arms(self) -> tuple[FloatArray, FloatArray]:
        values = self.values
        for role, column in values.items():
            if not role.endswith("mean"):
                self._refuse(role, column < 0, "it cannot be negative")
        if "treated_mean" in values:
            effect = self.roles.effect or "lift"
            estimate, se = self._compare_means(effect)
        else:
            effect = self.roles.effect or (
                "risk-ratio" if "treated_size" in values else "odds-ratio"
            )
            estimate, se = self._compare_events(effect)
        self.ratio = effect.replace("-", " ") if effect.endswith("ratio") else None
        described = {"lift": "lift in per cent", "difference": "difference"}
        self.remarks.append(
            f"The estimate is the {described.get(effect, f'log {self.ratio}')}, treated against "
            "control (--effect changes this)."
        )
        lost = ~(np.isfinite(estimate) & np.isfinite(se))
        complete = ~np.isnan(list(values.values())).any(axis=0)
        self._note(lost & complete, "these arms give no estimate of the effect")
        return np.where(lost, np.nan, estimate), np.where(lost, np.nan, se)

    def _compare_means(self, effect: str) -> tuple[FloatArray, FloatArray]:
        values, arms = self.values, []
        if effect.endswith("ratio"):
            raise InputError(f"--effect {effect} needs events; for means use lift or difference")
        for arm in ("treated", "control"):
            sd = values.get(f"{arm}_sd")
            variance = values[f"{arm}_variance"] if sd is None else sd**2
            arms.append(effects.Arm(values[f"{arm}_mean"], variance / values[f"{arm}_size"]))
        if effect == "difference":
            return effects.difference(*arms)
        problem = "a lift needs a positive control mean (or pass --effect difference)"
        self._refuse("control_mean", values["control_mean"] < 0, problem)
        return effects.lift(*arms)

    def _compare_events(self, effect: str) -> tuple[FloatArray, FloatArray]:
        values, rows = self.values, []
        for arm in ("treated", "control"):
            role = f"{arm}_events"
            self._refuse(role, values[role] % 1 > 0, "events must be whole numbers")
            others = values.get(f"{arm}_non_events")
            if others is None:
                others = values[f"{arm}_size"] - values[role]
                self._refuse(role, others < 0, "there are more events than units in the arm")
            rows += [values[role], others]
        a, b, c, d = cells = np.array(rows)
        estimate, se, corrected = effects.compare_events(cells, effect)
        # An empty arm says nothing, and nor does a ratio of nothing to nothing.
        silent = (a + b == 0) | (c + d == 0)
        if effect != "difference":
            silent |= (a + c == 0) | ((b + d == 0) & (effect == "odds-ratio"))
        self._note(corrected & ~silent & ~np.isnan(se), "a cell is 0, so 0.5 was added to all four")
        return np.where(silent, np.nan, estimate), se


def _centred_as_logs(lower: FloatArray, estimate: FloatArray, upper: FloatArray) -> bool:
    """Whether positive estimates sit at their limits' geometric mean, well off the midpoint."""
    rows = np.isfinite(lower + estimate + upper) & (upper > lower)
    lower, estimate, upper = lower[rows], estimate[rows], upper[rows]
    if not rows.any() or (lower <= 0).any():
        return False
    off_middle = np.mean(np.abs(estimate - (lower + upper) / 2) / (upper - lower))
    off_geometric = np.mean(np.abs(estimate - np.sqrt(lower * upper)) / (upper - lower))
    return bool(off_middle > 0.02 and off_geometric < off_middle / 3)
