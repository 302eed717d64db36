"""A batch of rows as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import RowNote
from ..estimation.noise.learning import adjusted, learn_noise
from ..estimation.request import Inflating
from ..likelihoods import Likelihood, NoiseModel
from ..numerics.arrays import BoolArray, IntArray
from .design import Design
from .inputs import Source


@dataclass(frozen=True, eq=False)
class Rows:
    """All that a model needs of some rows."""

    data: Likelihood
    design: Design
    origin: IntArray | None = None  # (rows, 2): the batch that each came from, and its row there

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> "Rows":
        origin = None if self.origin is None else self.origin[index]
        return Rows(self.data[index], self.design[index], origin)

    @property
    def groups(self) -> IntArray:
        """Each row's group, or -1 for none."""
        groups = self.design.groups
        return np.broadcast_to(np.intp(0), len(self)) if groups is None else groups

    def sizes(self, group_count: int, among: BoolArray | slice = slice(None)) -> IntArray:
        """How many rows each group has."""
        return np.bincount(self.groups[among] + 1, minlength=group_count + 1)[1:]

    def regrouped(self, groups: IntArray) -> "Rows":
        return replace(self, design=replace(self.design, groups=groups))

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        first = parts[0]
        if any(own.design.groups is not None for own in parts):
            parts = [own.regrouped(own.groups) for own in parts]
        columns = stacked([own.data.columns for own in parts])
        design = replace(first.design[:0], **stacked([own.design.arrays for own in parts]))
        origins = [own.origin for own in parts if own.origin is not None]
        return cls(
            first.data.replace(**columns), design, np.concatenate(origins) if origins else None
        )

    def learn_noise(
        self, group_count: int, inflation: Inflating = None, by_moments: bool = False
    ) -> tuple[NoiseModel, ...]:
        covariates = self.design.with_log_se(None).slopes  # it cannot explain itself
        groups, controls = self.design.groups, self.design.controls
        return learn_noise(
            self.data, covariates, groups, group_count, controls, inflation, by_moments
        )

    def adjusted(self, noise: Sequence[NoiseModel]) -> "Rows":
        """With the noise that they really have."""
        data = adjusted(noise, self.data, self.design.slopes, self.design.groups)
        return Rows(data, self.design.with_log_se(data), self.origin)

    def usable(self) -> "Rows":
        """Those that a prior is learnt from."""
        weights = self.data.weights
        used = self.data.ordinary & (self.groups >= 0) & (weights is None or weights > 0)
        return self if used.all() else self[used]


class Part(NamedTuple):
    """A batch: what was read, and its rows, with groups numbered as in the whole table."""

    source: Source
    rows: Rows

    def notes(self) -> list[RowNote]:
        """Rows that were not used as usual. The reader's reason for a gap replaces the bare one."""
        data, observed = self.rows.data, self.source.observed
        explained = list(observed.notes) if observed else []
        own = [*data.row_notes(), *self.rows.design.notes]
        if explained:
            told = np.any([note.rows for note in explained], axis=0) & data.missing
            own = [RowNote(rows & ~told, text) for rows, text in own]
        return [*explained, *own]


def stacked(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Columns, end to end."""
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([own[name] for own in parts]) for name in parts[0]}


def runs(keys: IntArray) -> Iterator[tuple[int, Any]]:
    """Each key but -1, and an index to its rows."""
    if len(keys) and keys[0] >= 0 and (keys.strides == (0,) or (keys == keys[0]).all()):
        yield int(keys[0]), slice(None)
        return
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    for start, rows in zip(starts, np.split(order, starts)[1:], strict=True):
        yield int(keys[order[start]]), rows
