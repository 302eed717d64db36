"""The table of rows: packed for the page's script to search, and with both ends for print."""

import gzip
import json
from base64 import b64encode
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ...numerics.arrays import BoolArray, FloatArray, IntArray
from ...numerics.caching import cached_property
from ...results.notes import note_column
from ..view import View, highest_and_lowest
from ..words.numbers import decimals_for

MOST_ROWS = 100_000
PRINTED_ROWS = 60
_ROWS_OF_LARGER = 10_000  # shown of a table that cannot be whole
_PLAIN_BYTES = 2_000_000  # up to here the rows stay readable in the file
_MOST_BYTES = 4_300_000
_VERDICTS = {1: "Above", -1: "Below"}


@dataclass(frozen=True, eq=False)
class RowTable:
    view: View
    launched: BoolArray | None

    @cached_property
    def _notes(self) -> pl.Series:
        return note_column(self.view.result.odd_rows(), len(self.view.mean))

    @cached_property
    def _order(self) -> IntArray:
        """By group, and from the highest."""
        view = self.view
        return np.lexsort((-view.mean, np.where(view.groups < 0, np.inf, view.groups)))

    @cached_property
    def _values(self) -> dict[str, FloatArray]:
        view, columns = self.view, self.view.columns
        values = {"raw": view.raw, "mean": view.mean}
        return values | {end: columns[f"posterior_{end}"] for end in ("lower", "upper")}

    @cached_property
    def _chances(self) -> dict[str, FloatArray]:
        view = self.view
        if view.data.effect_scale.signless:
            return {"qvalue": view.columns["qvalue"]}
        return dict(zip(("above", "below"), view.chances, strict=True))

    @property
    def has_notes(self) -> bool:
        return self._notes.null_count() < len(self._notes)

    @cached_property
    def packed(self) -> tuple[int, str, bool]:
        """How many rows the page holds; their columns; and whether those are compressed."""
        size = len(self.view.mean)
        kept = size if size <= MOST_ROWS else _ROWS_OF_LARGER
        while True:
            text = self._json(self._order if kept == size else self._notable(kept))
            if len(text) <= _PLAIN_BYTES:
                return kept, text.replace("<", "\\u003c"), False
            small = b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()
            if len(small) <= _MOST_BYTES:
                return kept, small, True
            kept //= 2

    def _notable(self, most: int) -> IntArray:
        """The clear rows first, and then those that are surest of their side."""
        view = self.view
        sure = np.nan_to_num(np.maximum(*view.chances) + np.abs(view.verdicts), nan=-1)
        rows = np.lexsort((-np.nan_to_num(np.abs(view.mean - view.marks[1])), -sure))[:most]
        return self._order[np.isin(self._order, rows)]

    def _json(self, rows: IntArray) -> str:
        view, wording = self.view, self.view.wording
        groups, own = np.unique(view.groups[rows], return_inverse=True)
        decimals = np.array([decimals_for(error) for error in view.errors[groups]]).clip(min=0)
        columns: dict[str, Any] = {
            "name": view.all_names.gather(rows).to_list(),
            "group": own.tolist(),
        }
        for name, values in self._values.items():
            with np.errstate(all="ignore"):
                steps = np.clip(
                    wording.scale.natural(values[rows]) * 10.0 ** decimals[own], -1e300, 1e300
                )
                # A positive value that would round to 0 keeps a figure of its own.
                fine = 10.0 ** np.clip(np.ceil(-np.log10(steps)) + 1, 0, 250)
                fine = np.where((steps < 1) & (steps > 0) & wording.positive, fine, 1)
                columns[name] = _listed(np.rint(steps * fine) / fine)
        for name, chance in self._chances.items():
            columns[name] = _listed(np.rint(1000 * chance[rows]))
        columns["verdict"] = _listed(view.verdicts[rows])
        if view.data.weights is not None:
            columns["count"] = _listed(view.data.weights[rows])
        if self.launched is not None:
            columns["launched"] = (1 * self.launched[rows]).tolist()
        if self.has_notes:
            columns["note"] = self._notes.gather(rows).fill_null("").to_list()
        found = {"columns": columns, "groups": [view.group_name(group) for group in groups]}
        found |= {"decimals": decimals.tolist(), "unit": wording.unit}
        return json.dumps(found, separators=(",", ":"), ensure_ascii=False)

    @cached_property
    def printed(self) -> list[dict[str, Any]]:
        """Both ends of each of the largest groups, with how many rows were skipped before each."""
        view, lines = self.view, []
        groups = view.largest_groups(PRINTED_ROWS // 2)
        whole = len(view.mean) <= PRINTED_ROWS
        for group in groups:
            means = np.where(view.groups == group, view.mean, np.nan)
            rows = highest_and_lowest(
                means, PRINTED_ROWS if whole else PRINTED_ROWS // len(groups) // 2 * 2
            )
            own = [self._cells(row) for row in rows.tolist()]
            own[len(own) // 2]["skipped"] = np.count_nonzero(~np.isnan(means)) - len(rows)
            lines += own
        return lines + [
            self._cells(row) for row in np.flatnonzero(np.isnan(view.mean) & whole).tolist()
        ]

    def _cells(self, row: int) -> dict[str, Any]:
        view, group = self.view, self.view.groups[row]
        cells: dict[str, Any] = {k: view.text(own[row], group) for k, own in self._values.items()}
        cells |= {"name": view.all_names[row], "group": view.group_name(group), "skipped": 0}
        cells |= {name: _chance(own[row]) for name, own in self._chances.items()}
        cells |= {
            "verdict": _VERDICTS.get(view.columns["verdict"][row], ""),
            "note": self._notes[row] or "",
        }
        cells["launched"] = "Yes" if self.launched is not None and self.launched[row] else ""
        cells["count"] = "" if view.data.weights is None else f"{view.data.weights[row]:,.10g}"
        return cells


def _listed(values: FloatArray) -> list[float | None]:
    """For JSON: whole numbers without their points, and null for NaN."""
    listed = values.astype(object)
    whole = (values == np.rint(values)) & (np.abs(values) < 1e15)
    listed[whole], listed[np.isnan(values)] = values[whole].astype(np.int64), None
    return listed.tolist()


def _chance(p: float) -> str:
    """Never rounded to a certainty."""
    return "" if np.isnan(p) else "<0.1%" if p < 0.0005 else ">99.9%" if p > 0.9995 else f"{p:.1%}"
