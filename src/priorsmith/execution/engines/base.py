"""Map and merge over batches, and the case of a table in memory."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from functools import reduce
from typing import Any, TypeVar

T = TypeVar("T")
Nodes = Sequence[Any]  # a value for each batch, or the promise of one
Values = Generator[Any, None, None]


class Engine:
    """Map and merge over batches. Here a node is simply its value, computed at once."""

    def map(self, work: Callable[..., Any], *columns: Iterable[Any]) -> Nodes:
        """`work` on each batch's entry of every column, be that a node or a plain value."""
        return [work(*own) for own in zip(*columns, strict=True)]

    def keep(self, nodes: Nodes) -> Nodes:
        """The same values, computed only once."""
        return nodes

    def each(self, nodes: Nodes, title: str, slow: bool = False) -> Values:
        """The values in order. `slow` ones take turns in this thread, where an interrupt lands."""
        yield from nodes

    def one(self, work: Callable[..., T], *arguments: Any) -> T:
        (value,) = self.each(self.map(work, *zip(arguments)), "Reading")
        return value

    def total(self, nodes: Nodes, merge: Callable[[T, T], T], title: str) -> T:
        with closing(self.each(nodes, title)) as values:
            return reduce(merge, values)
