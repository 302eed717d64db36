"""From a table's first rows and the user's options to a `Reading`, or to the flags it needs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice
from typing import get_args

import numpy as np

from ..errors import InputError, listed
from ..io.table import Table
from .choices import Choice, Unclear
from .consistency.agreement import Agreement, agree
from .consistency.rounding import typical
from .effects.standard_errors import recover_estimates
from .effects.two_arms import SCALES, choose_effect
from .effects.values import Values, is_percent
from .forms import EFFECTS, NEEDS_ARMS, Chosen
from .matching.match import match_columns
from .observed import Observed
from .outcomes import OutcomeReading
from .reading import Reading, remarks_on
from .roles import Effect, Implied, OutcomeRoles, Purpose, Roles
from .sentences import column_sentences, scale_of
from .structure.arm_rows import find_arm_rows
from .structure.interim_looks import find_looks
from .structure.labels import Labels, count_of, find_labels, is_scan, repeats

_TRIAL_ROWS = 5000  # on which a hint is tried
_MOST_HINTS = 8


def observe(table: Table, roles: Roles | None = None, purpose: Purpose | None = None) -> Observed:
    """Read a whole table. Roles that are not given are found by their usual names."""
    reading = decide(table, roles or Roles(), purpose or Purpose())
    observed = reading.observe(table)
    assert observed.tally is not None
    reading = reading.settled([observed.tally])
    observed = reading.observe(table) if reading.totals else observed
    return replace(observed, sentences=reading.sentences, implied=reading.implied, tally=None)


def decide(table: Table, roles: Roles, purpose: Purpose) -> Reading:
    """The reading of the table of which this is the first batch."""
    if roles.effect not in (None, *get_args(Effect)):
        raise InputError(f"effect must be one of {get_args(Effect)}, got {roles.effect!r}")
    if roles.confidence is not None and not 0 < roles.confidence < 1:
        problem = "must be between 0 and 1, such as 0.9"
        raise InputError(f"--confidence {problem}, got {roles.confidence:g}")
    if not len(table):
        raise table.error("there are no observations: the table has no rows")
    if isinstance(roles, OutcomeRoles):
        return OutcomeReading.of(table, roles)
    try:
        return _decide(table, roles, purpose)
    except Unclear as unclear:
        working = _working(table.head(_TRIAL_ROWS), roles, purpose, unclear)
        raise table.error(unclear.message(list(islice(working, _MOST_HINTS)))) from None


def _working(
    table: Table, roles: Roles, purpose: Purpose, unclear: Unclear, depth: int = 2
) -> Iterator[Choice]:
    """The choices that read the table, each completed by any more that it then needs."""
    faults = []
    for choice in unclear.choices[: 2 * _MOST_HINTS]:
        tried = replace(roles, **choice.options)
        try:
            missing = _decide(table, tried, purpose).observe(table).data.missing
            if (~missing).sum() >= min(2, len(table)):
                yield choice
        except Unclear as more:
            for then in _working(table, tried, purpose, more, depth - 1) if depth else ():
                meaning = ", ".join(filter(None, (choice.meaning, then.meaning)))
                yield Choice({**choice.options, **then.options}, meaning)
        except InputError as fault:
            faults.append(fault)
    if faults and len(faults) == len(unclear.choices) and depth == 2 and not unclear.after:
        raise faults[0]  # it is in the numbers, however they are read


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _decide(table: Table, roles: Roles, purpose: Purpose) -> Reading:
    kind, columns, redundant, stack, remarks, control, raw = match_columns(table, roles)
    how = None
    if kind == "estimates" and columns.keys() & {"estimate", "ratio"}:
        _check_units(table, columns)
        how = agree(table, columns, redundant, roles)
        columns, remarks = how.columns, how.remarks + remarks
        doubted = "lower" in columns and raw and not roles.given()
        if doubted and (other := _by_raw_arms(table, how, replace(roles, **raw), purpose)):
            return other
    scale = scale_of(kind, columns, how)
    said = [*column_sentences(table, kind, columns, how, scale), *remarks]
    reading = Reading(
        roles=roles,
        header=table.columns,
        kind=kind,
        columns=columns,
        scale=scale,
        remarks=remarks_on(table),
        sentences=said,
        agreement=how,
        stack=stack,
        implied=Implied(is_scan=kind == "estimates" and is_scan(table)),
    )
    if stack:
        titles = listed([repr(title) for title in stack.titles])
        reading = reading.saying(f"Each row is repeated for {titles}, as {stack.column!r} shows.")
    labels = _labels(table, columns, roles, purpose)
    of_arms = purpose.contrasts and labels.arm and (kind != "estimates" or "sd" in columns)
    if labels.experiment and (of_arms or (purpose.learning and labels.time)):
        reading = replace(reading, implied=reading.implied._replace(may_pair_rows=True))
    reading = _with_arms(reading, table, labels, purpose)
    reading = _with_looks(reading, table, labels) if purpose.learning else reading
    if labels.experiment and control and not (stack or reading.arm_rows):
        reading = replace(reading, control_key=(labels.experiment, *labels.measures, *control))
    return _with_groups(reading, table, labels, purpose) if purpose.grouping else reading


def _by_raw_arms(table: Table, how: Agreement, roles: Roles, purpose: Purpose) -> Reading | None:
    """The reading by counts or means, if they show that the limits are far too wide to give errors.

    Those of sequential tests are, since they hold at every look.
    """
    head, columns = table.head(_TRIAL_ROWS), how.columns
    try:
        reading = _decide(table, roles, purpose)
        raw = reading.observe(head).data.normal_approximation()
        values = Values.read(head, columns)
        recover_estimates(values, how)
    except (Unclear, InputError):
        return None
    if reading.effect is None or reading.stack:
        return None
    if not typical(np.abs(values["estimate"] / values["se"] / (raw.estimate / raw.se))) < 0.8:
        return None
    limits = f"{columns['lower']!r} and {columns['upper']!r} are not used"
    return reading.saying(f"{limits}: they are too wide for these arms, as sequential limits are.")


def _check_units(table: Table, columns: Chosen) -> None:
    """Beside an estimate of 5%, an error of 0.8 could be 0.8% or 80%."""
    for role in ("se", "sd", "lower", "upper") if "estimate" in columns else ():
        name, estimate = columns.get(role), columns["estimate"]
        if isinstance(name, str) and is_percent(table, name) != is_percent(table, estimate):
            problem = f"only one of this and {estimate!r} has % signs, so their units are unclear"
            raise table.error(problem, column=name)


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
