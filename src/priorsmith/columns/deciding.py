"""From a table's first rows and the user's options to a `Reading`, or to the flags it needs."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import get_args

import numpy as np

from ..errors import InputError
from ..io.table import Table
from .choices import Choice, Unclear
from .consistency.agreement import Agreement, agree
from .consistency.rounding import typical
from .effects.standard_errors import recover_estimates
from .effects.values import Values, is_percent
from .forms import Chosen
from .matching.match import match_columns
from .outcomes import OutcomeReading
from .reading import Observed, Reading, remarks_on
from .roles import Effect, Implied, OutcomeRoles, Purpose, Roles
from .sentences import column_sentences, scale_of
from .structure.implied import with_structure
from .structure.labels import is_scan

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
    reading = Reading(
        roles=roles,
        header=table.columns,
        kind=kind,
        columns=columns,
        scale=scale,
        remarks=remarks_on(table),
        sentences=[*column_sentences(table, kind, columns, how, scale), *remarks],
        agreement=how,
        stack=stack,
        implied=Implied(is_scan=kind == "estimates" and is_scan(table)),
    )
    return with_structure(reading, table, purpose, control)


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
