"""Add to a reading what the labels imply: arms in rows, interim looks, and groups."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np

from ...errors import InputError, listed
from ...io.table import Table
from ..choices import Choice, Unclear
from ..effects.two_arms import SCALES, choose_effect
from ..forms import EFFECTS, NEEDS_ARMS, Chosen
from ..reading import Reading
from ..roles import Purpose, Roles
from .arm_rows import find_arm_rows
from .interim_looks import find_looks
from .labels import Labels, count_of, find_labels, repeats


def with_structure(reading: Reading, table: Table, purpose: Purpose, control: list[str]) -> Reading:
    """`control` has the control arm's columns, whose cells show which rows share one."""
    kind, columns, stack = reading.kind, reading.columns, reading.stack
    if stack:
        titles = listed([repr(title) for title in stack.titles])
        reading = reading.saying(f"Each row is repeated for {titles}, as {stack.column!r} shows.")
    labels = _labels(table, columns, reading.roles, purpose)
    of_arms = purpose.contrasts and labels.arm and (kind != "estimates" or "sd" in columns)
    if labels.experiment and (of_arms or (purpose.learning and labels.time)):
        reading = replace(reading, implied=reading.implied._replace(may_pair_rows=True))
    reading = _with_arms(reading, table, labels, purpose)
    reading = _with_looks(reading, table, labels) if purpose.learning else reading
    if labels.experiment and control and not (stack or reading.arm_rows):
        reading = replace(reading, control_key=(labels.experiment, *labels.measures, *control))
    return _with_groups(reading, table, labels, purpose) if purpose.grouping else reading


def _taken(table: Table, purpose: Purpose) -> set[str]:
    """A column that the user groups by, or adjusts for, keeps its rows apart as they asked."""
    bare = (re.sub(r"^(?:factor|log)\((.+)\)$", r"\1", name) for name in purpose.columns)
    return set(filter(None, map(table.find, bare)))


def _labels(table: Table, columns: Chosen, roles: Roles, purpose: Purpose) -> Labels:
    named = {r: table.cells(n).name for r in ("arm", "experiment") if (n := getattr(roles, r))}
    if roles.flat:
        if named or roles.control_arm is not None:
            raise InputError("--flat takes each row as it is, so it has no arms or experiments")
        return Labels()
    labels = find_labels(table, {*columns.values(), *named.values()})
    taken = _taken(table, purpose)
    arm, time = (None if name in taken else name for name in (labels.arm, labels.time))
    experiment = named.get("experiment", labels.experiment)
    return Labels(labels.measures, experiment, named.get("arm", arm), time)


def _with_arms(reading: Reading, table: Table, labels: Labels, purpose: Purpose) -> Reading:
    roles, arm_rows = reading.roles, None
    wanted = purpose.contrasts or roles.asks_for_arms
    if wanted and reading.kind not in EFFECTS and not reading.stack:
        arm_rows = find_arm_rows(table, reading.columns, labels, roles)
    if arm_rows is None and reading.kind not in EFFECTS:
        if roles.effect is not None:
            raise table.error(f"{NEEDS_ARMS}, or the column of their labels with --arm")
        return reading
    values = reading.first_values(table)
    if arm_rows:
        values = arm_rows.paired(values, np.arange(len(table)))
        reading = reading.saying(arm_rows.sentence(), arm_rows=arm_rows)
    effect = choose_effect(arm_rows.kind if arm_rows else reading.kind, values, roles.effect)
    said = f"The estimate is the {SCALES[effect]}, treated against control (see --effect)."
    return reading.saying(said, effect=effect, scale=SCALES[effect])


def _with_looks(reading: Reading, table: Table, labels: Labels) -> Reading:
    # With no column of experiments, only a table of arms is likely to be one running test.
    may_be_tests = labels.experiment is not None or reading.effect is not None
    looks = find_looks(table, labels, reading.columns.values()) if may_be_tests else None
    if looks is None:
        return reading
    earlier = looks.earlier(table, reading.first_values(table))
    if not earlier.any():
        return reading
    if count_of(table, [name for name in looks.key if name != labels.arm]) == 1:
        problem = f"{looks.time!r} shows repeated looks at one test, which are not separate tests"
        after = "One test cannot teach a prior: see apply"
        raise Unclear(problem, [Choice({"flat": True}, "if each row has data of its own")], after)
    key = (*looks.key, reading.stack.column) if reading.stack else looks.key
    return reading.saying(looks.sentence(), looks=looks._replace(key=key))


def _with_groups(reading: Reading, table: Table, labels: Labels, purpose: Purpose) -> Reading:
    """The labels that may group the rows. Which do is settled by counts over the whole table."""
    stack, taken = reading.stack, _taken(table, purpose)
    measures = (*labels.measures, *([stack.column] if stack and not reading.effect else []))
    measures = tuple(name for name in measures if name not in taken)
    symmetric = purpose.symmetric or reading.implied.is_scan or reading.kind == "p-values"
    if labels.experiment is None or labels.experiment in taken or symmetric:
        return replace(reading, measures=measures)
    rows = reading.arranged(table)
    if reading.effect or reading.looks or reading.control_key:
        observed = reading.observe(table)
        counted = ~observed.data.missing
        if (shared := observed.shared_control) is not None:
            # Rows with one control count once, since their model has that experiment's own effect.
            counted &= shared < 0
            _, firsts = np.unique(np.where(observed.data.missing, -1, shared), return_index=True)
            counted[firsts] = True
        rows = rows.take(np.flatnonzero(counted))
    splits = {own for size in range(len(measures) + 1) for own in combinations(measures[:4], size)}
    experiments = {by: labels.experiment for by in splits if repeats(rows, labels.experiment, by)}
    return replace(reading, measures=measures, experiments=experiments)
