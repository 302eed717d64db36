"""Map and merge over batches, and the case of a table in memory."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from functools import reduce
from typing import Any, TypeVar

T = TypeVar("T")
Promises = Sequence[Any]  # one for each batch: its value, or a task that will give it
Yielded = Generator[Any, None, None]


class Engine:
    """Map and merge over batches. Here a promise is simply its value, computed at once."""

    def map(self, work: Callable[..., Any], *columns: Iterable[Any]) -> Promises:
        """`work` on each batch's entry of every column, be that a promise or a plain value."""
        return [work(*own) for own in zip(*columns, strict=True)]

    def keep(self, promises: Promises) -> Promises:
        """The same values, computed only once."""
        return promises

    def each(self, promises: Promises, title: str, slow: bool = False) -> Yielded:
        """The values in order. `slow` ones take turns in this thread, where an interrupt lands."""
        yield from promises

    def one(self, work: Callable[..., T], *arguments: Any) -> T:
        (value,) = self.each(self.map(work, *zip(arguments)), "Reading")
        return value

    def total(self, promises: Promises, merge: Callable[[T, T], T], title: str) -> T:
        with closing(self.each(promises, title)) as values:
            return reduce(merge, values)
