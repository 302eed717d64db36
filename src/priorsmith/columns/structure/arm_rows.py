"""Tables with one row for each arm. Each arm is compared with its experiment's control."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from ...errors import InputError
from ...io.labels import folded
from ...io.table import Table
from ...numerics.arrays import BoolArray, IntArray
from ..choices import Choice, Unclear
from ..effects.values import Values
from ..forms import EVENTS, MEANS, RATES, Chosen
from ..matching.names import plain
from ..roles import Roles
from .labels import Labels, cells_of, codes_of, count_of, key_for
from .totals import total_labels

_CONTROL = re.compile(
    r"(?i)(?:.*[\W_])?(?:control|ctrl|ctl|placebo|baseline|original|default|holdout|sham"
    r"|(?:usual|standard).care)(?:[\W_].*)?"
)
_FIRST = re.compile(r"(?i)(?:(?:variant|variation|arm|group|v)[\W_]?)?[a0]")
# The roles of a row, as the quantities of an arm.
_QUANTITIES = (
    (EVENTS, {"successes": "events", "trials": "size"}),
    (RATES, {"count": "events", "exposure": "exposure"}),
    (MEANS, {"estimate": "mean", "sd": "sd", "size": "size"}),
    (MEANS, {"estimate": "mean", "se": "se"}),
)
_AS_THEY_ARE = Choice({"flat": True}, "to fit each row as it is")


class ArmRows(NamedTuple):
    kind: str
    quantities: dict[str, str]
    column: str  # that names the arm, or marks the control
    controls: tuple[str, ...]  # its labels for a control
    key: tuple[str, ...]  # the columns that an experiment's arms share

    def control_rows(self, table: Table) -> IntArray:
        """The row of each row's control, or -1."""
        experiment = codes_of(table, self.key)
        rows = np.flatnonzero(self.is_control(table))
        if len(np.unique(experiment[rows])) < len(rows):
            second = np.delete(rows, np.unique(experiment[rows], return_index=True)[1])[0]
            raise InputError("its experiment has two control arms", int(second), self.column)
        controls = np.full(experiment.max() + 1, -1)
        controls[experiment[rows]] = rows
        return controls[experiment]

    def is_control(self, table: Table) -> BoolArray:
        cells = cells_of(table, [self.column]).to_series()
        controls = folded(pl.Series(self.controls, dtype=pl.String)).to_list()
        return cells.is_in(controls).fill_null(False).to_numpy()

    def paired(self, values: Values, controls: IntArray) -> Values:
        """Each row as the treated arm, beside its control."""
        arrays, chosen = {}, {}
        for side, rows in (("treated", slice(None)), ("control", controls)):
            for role, quantity in self.quantities.items():
                arrays[f"{side}_{quantity}"] = values[role][rows]
                chosen[f"{side}_{quantity}"] = values.chosen.get(role, role)
        return Values(values.table, chosen, arrays, values.notes)

    def sentence(self) -> str:
        control = " or ".join(map(repr, self.controls))
        where = f" of the same {' and '.join(map(repr, self.key))}" if self.key else ""
        compared = f"{self.column!r} names arms, and each is compared with the {control}{where}"
        return f"{compared} (--flat fits each row as it is)."


def find_arm_rows(table: Table, chosen: Chosen, labels: Labels, roles: Roles) -> ArmRows | None:
    """None if the rows are not arms. Where they may be, the user is asked."""
    held = {*chosen, *["se"] * ("sampling_variance" in chosen)}
    form = next((own for own in _QUANTITIES if own[1].keys() <= held), None)
    if form is None or (column := labels.arm) is None:
        if roles.arm is not None or roles.control_arm is not None:
            raise table.error("arms need a column of labels (--arm), and counts or means")
        return None
    if not len(table := _rows_of_arms(table, column, chosen)):
        return None
    marks = (name for name in table.columns if plain(name) in ("iscontrol", "isbaseline"))
    marker = next(marks, column) if roles.control_arm is None else column
    names = Counter(table.label_text(marker).str.strip_chars().str.normalize("NFKC").drop_nulls())
    marked = tuple(name for name in names if name.lower() in ("true", "yes", "1"))
    controls = _controls(table, names, labels, roles) if marker == column else marked
    # Counts and means are an arm's own. Other estimates may be contrasts already.
    is_own = "se" not in form[1] or plain(str(chosen["estimate"])) in ("mean", "average")
    is_own |= roles.asks_for_arms
    is_arm = labels.experiment and not plain(column).startswith(("group", "cell", "condition"))
    if not (roles.asks_for_arms or controls or (is_own and is_arm)):
        return None
    key = _experiment_key(table, labels, {*chosen.values(), marker}) if len(names) > 1 else None
    if key is None:
        if roles.asks_for_arms:
            raise table.error("which arms belong together? Name that column with --experiment")
        return None
    found, experiments = ArmRows(*form, marker, controls, key), count_of(table, key)
    covered = sum(names[name] for name in controls) / experiments
    if roles.control_arm is not None or (is_own and 0.9 <= covered <= 1):
        return found
    problem = "names arms, but not every experiment has one clear control"
    if not is_own:
        own = table.numbers_or_nan(str(chosen["estimate"]))[found.is_control(table)]
        if not (labels.experiment and np.nan_to_num(own).any()):
            return None
        problem = "has a control arm with estimates of its own, so these may not be contrasts"
    usual = [name for name, count in names.most_common(2) if count >= 0.25 * experiments]
    if not (controls or usual):
        return None  # such as headlines, each tried once
    choices = [Choice({"control_arm": name}) for name in controls or usual]
    raise Unclear(f"{column!r} {problem}", [*choices, _AS_THEY_ARE])


def _experiment_key(
    table: Table, labels: Labels, used: Collection[object]
) -> tuple[str, ...] | None:
    """The columns that an experiment's arms share, if most experiments have several."""
    key = [name for name in (labels.experiment, *labels.measures, labels.time) if name]
    completed = key_for(table, key, str(labels.arm), used)
    if completed is None and labels.experiment is None:
        return None
    key = key if completed is None else completed
    return tuple(key) if count_of(table, key) <= 0.75 * len(table) else None


def _rows_of_arms(table: Table, column: str, chosen: Chosen) -> Table:
    """Without footnotes and totals, which would pass for experiments that lack a control."""
    totals = total_labels(table, [name for name in chosen.values() if isinstance(name, str)])
    named = table.cells(column).is_not_null().to_numpy()
    return table.take(np.flatnonzero(named & ~totals.certain & ~totals.possible))


def _controls(table: Table, names: Counter[str], labels: Labels, roles: Roles) -> tuple[str, ...]:
    if roles.control_arm is not None:
        wanted = str(roles.control_arm).strip().casefold()
        if found := tuple(name for name in names if name.casefold() == wanted):
            return found
        raise table.error(f"no row is labelled {roles.control_arm!r}", column=labels.arm)
    if found := tuple(filter(_CONTROL.fullmatch, names)):
        return found
    # Variants are lettered or numbered from their control; groups of any kind are lettered too.
    numbered = labels.experiment and not plain(str(labels.arm)).startswith(("group", "cell"))
    first = tuple(filter(_FIRST.fullmatch, names))
    lettered = len(first) == 1 and first[0][:-1] + chr(ord(first[0][-1]) + 1) in names
    return first if lettered and (numbered or (len(names) == 2 and labels.experiment)) else ()
