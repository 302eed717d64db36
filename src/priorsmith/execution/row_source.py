"""The rows that a result reads from, as batches. Memory is the case with one."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add, attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np

from ..bayes.describe import s_values
from ..likelihoods import Likelihood
from ..numerics.arrays import FloatArray, IntArray
from ..numerics.caching import cached_property
from ..progress import working
from .design import Design
from .engines.base import Engine, Promises
from .inputs import Source
from .rows import Part, Rows

if TYPE_CHECKING:
    from ..io.table import Table

T = TypeVar("T")
Columns = dict[str, Any]
Path = str | os.PathLike[str]


class RunningMean(NamedTuple):
    """Asks for the mean of the values in a row's group that are no larger than its own."""

    values: FloatArray  # (rows,) or (rows, outcomes)

    @property
    def lines(self) -> FloatArray:
        """The values as (outcomes, rows), each to be ranked by itself."""
        return np.atleast_2d(self.values.T)


@dataclass(frozen=True, eq=False)
class RowSource(ABC):
    """Work is mapped over the batches by `engine`, and what it finds is merged."""

    engine: Engine
    parts: Promises  # each batch's `Part`
    starts: IntArray  # each batch's first row, and then the number of rows
    specimen: Source  # some data, for their kind, and the account of how the table was read
    design: Design  # for the groups' labels and the covariates' terms

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def group_count(self) -> int:
        return 1 if self.design.labels is None else len(self.design.labels)

    @property
    def rows(self) -> Promises:
        return self.engine.map(attrgetter("rows"), self.parts)

    def total(
        self, work: Callable[..., T], merge: Callable[[T, T], T], title: str, *promises: Promises
    ) -> T:
        """`work` on each batch's entry of all the `promises`, merged."""
        return self.engine.total(self.engine.map(work, *promises), merge, title)

    def group_shares(self) -> FloatArray:
        """Each group's share of the rows that have numbers."""
        count = self.group_count
        sizes = self.total(
            lambda own: own.sizes(count, ~own.data.missing), add, "Counting", self.rows
        )
        return sizes / sizes.sum()

    def adjusted(self, change: Callable[[Rows], Rows]) -> Self:
        """With other rows for the model to see. What was read stays as it is."""
        return replace(self, parts=self.engine.map(partial(_adjusted, change), self.parts))

    @abstractmethod
    def columns(
        self, work: Callable[[Rows], Columns], title: str, ranked: bool = False
    ) -> Promises:
        """What `work` gives each row, by batch. Only `ranked` work may ask for a `RunningMean`."""

    @property
    @abstractmethod
    def small_groups(self) -> Promises:
        """`Rows` that hold whole groups."""

    @property
    @abstractmethod
    def large_groups(self) -> dict[int, int]:
        """The sizes of the groups that are never held whole."""

    @abstractmethod
    def sample(self) -> Rows:
        """All the rows, or else as many as are held at once, from all over the table."""

    @property
    @abstractmethod
    def tables(self) -> Promises:
        """Each batch of the input, as it was typed."""

    @abstractmethod
    def write(self, tables: Callable[[], Promises], path: Path) -> None:
        """Write these batches of output, whole or not at all."""

    # All that follows holds every row in memory.

    @property
    @abstractmethod
    def whole(self) -> Part:
        """All the batches as one."""

    def load(self, promises: Promises) -> list[Any]:
        """Every batch's value."""
        return list(self.engine.each(promises, "Loading"))

    @abstractmethod
    def joined(self, tables: Promises) -> "Table":
        """Batches of output as one table."""

    def in_memory(self) -> "InMemory":
        source, rows = self.whole
        return InMemory.of(source, rows.design, rows.data)

    def frame(self, tables: Promises) -> Any:
        """The same, as the kind of data frame that was given."""
        return self.joined(tables).native()


def _adjusted(change: Callable[[Rows], Rows], part: Part) -> Part:
    return part._replace(rows=change(part.rows))


def of_whole_groups(work: Callable[[Rows], Columns], rows: Rows) -> Columns:
    """`RowSource.columns`, for rows whose groups have no others."""

    def ranked(asked: RunningMean) -> FloatArray:
        means = [s_values(own, rows.data.weights, rows.design.groups) for own in asked.lines]
        return np.column_stack(means) if asked.values.ndim > 1 else means[0]

    return {
        name: ranked(own) if isinstance(own, RunningMean) else own
        for name, own in work(rows).items()
    }


class InMemory(RowSource):
    """One batch, whose promises are plain values."""

    @classmethod
    def of(cls, source: Source, design: Design, data: Likelihood | None = None) -> "InMemory":
        part = Part(source, Rows(source.data if data is None else data, design))
        return cls(Engine(), [part], np.array([0, len(source.data)]), source, design)

    def columns(
        self, work: Callable[[Rows], Columns], title: str, ranked: bool = False
    ) -> Promises:
        with working(title):
            return [of_whole_groups(work, self.whole.rows)]

    @property
    def small_groups(self) -> Promises:
        return self.rows

    @property
    def large_groups(self) -> dict[int, int]:
        return {}

    def sample(self) -> Rows:
        return self.whole.rows

    @cached_property
    def tables(self) -> Promises:
        from ..io.reading import table_of

        source = self.specimen
        return [source.table or table_of({**source.data.inputs, **self.design.extra})]

    def write(self, tables: Callable[[], Promises], path: Path) -> None:
        from ..io.writing import write

        table = self.joined(tables())
        with working("Writing"):
            write(table, path)

    @property
    def whole(self) -> Part:
        return self.parts[0]

    def joined(self, tables: Promises) -> "Table":
        return tables[0]
