"""Tables whose data are one column: a sample of measurements, or a signal."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ..io.table import Table
from ..numerics.arrays import FloatArray
from .matching.names import plain
from .structure.totals import totals_of, totals_remark

_CLOCKS = {"time", "t", "timestamp", "date", "datetime", "seconds", "wavelength", "wavenumber"}
_COUNTERS = {"", "index", "id", "sample", "row", "year", "month", "day", "hour"}


class OneColumn(NamedTuple):
    name: str
    values: FloatArray
    notes: list[str]


def read_sample(table: Table, column: str | None, keep_totals: bool) -> OneColumn:
    """The measurements, with any totals missing."""
    if not len(table):
        raise table.error("there are no observations: the table has no rows")
    name = table.cells(column).name if column is not None else _only(table, _numeric(table))
    totals, notes = totals_of(table, name) & (not keep_totals), list(table.remarks)
    if totals.any():
        notes.append(totals_remark(int(totals.sum()), int(totals.argmax())))
    return OneColumn(name, table.blanked(totals).numbers(name), notes)


def read_signal(table: Table, column: str | None) -> OneColumn:
    """By default, the one column of numbers that does not merely say which sample a row is."""
    if column is None:
        signals = [name for name in _numeric(table) if plain(name) not in _CLOCKS | _COUNTERS]
        if len(signals) > 1:
            signals = [name for name in signals if not _steps_evenly(table, name)]
        column = _only(table, signals)
    name = table.cells(column).name
    return OneColumn(name, table.numbers(name), [*table.remarks, *_spacing_notes(table, name)])


def _numeric(table: Table) -> list[str]:
    if numeric := [name for name in table.columns if table.is_numeric(name)]:
        return numeric
    raise table.error(f"there is no column of numbers; it has {table.listing()}")


def _only(table: Table, names: list[str]) -> str:
    if len(names) != 1:
        raise table.error(f"say which column holds the values with --column, of {table.listing()}")
    return names[0]


def _steps_evenly(table: Table, name: str) -> bool:
    """As an axis does, or a constant label."""
    steps, usual = _steps(table, name)
    return bool((abs(steps - usual) <= 0.5 * abs(usual)).all())


def _spacing_notes(table: Table, signal: str) -> list[str]:
    """Rows are taken in the file's order, so refuse times that are not, and remark on gaps."""

    clocks = [name for name in table.columns if name != signal and plain(name) in _CLOCKS]
    if not clocks:
        return []
    clock = clocks[0]
    steps, usual = _steps(table, clock)
    if (steps > 0).any() and (steps < 0).any():
        row = int((steps * (usual or 1) < 0).argmax()) + 1
        raise table.error("the rows are out of order; sort them, one signal to a file", row, clock)
    uneven = abs(steps - usual) > 0.5 * abs(usual)
    if not uneven.any():
        return []
    return [
        f"{clock!r} steps unevenly at {uneven.sum():,} of its rows, first at row "
        f"{uneven.argmax() + 2:,}. The samples were treated as evenly spaced."
    ]


def _steps(table: Table, name: str) -> tuple[FloatArray, float]:
    """The differences between a column's successive rows, and the usual one."""

    if table.is_numeric(name):
        values = table.numbers(name)
    else:  # only ISO dates have one reading; any other text gives no steps
        text = table.cells(name).cast(pl.String, strict=False).str.replace("T", " ")
        formats = ["%F %T%.f", "%F %R", "%F"]
        times = pl.coalesce(text.str.to_datetime(form, strict=False) for form in formats)
        values = pl.select(times.dt.epoch().cast(pl.Float64)).to_series().to_numpy()
    steps = np.diff(values)
    known = steps[np.isfinite(steps)]
    return steps, float(np.median(known)) if len(known) else 0.0
