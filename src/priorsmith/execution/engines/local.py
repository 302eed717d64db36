"""Map and merge on this machine, a few batches at a time and through temporary files."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ...numerics.caching import cached_property
from ...numerics.threads import ahead, computing, on_one_core, thread_limit
from ...progress import tracked
from .base import Engine, Promises, Yielded
from .spool import Spool, SpooledList

_AT_ONCE = 2  # batches; more would cost memory, so each spreads over any further cores
SCRATCH = 100  # megabytes, which hold the temporaries of one batch


@dataclass(eq=False)
class Task:
    """A call that is put off. Any of its arguments may be another."""

    work: Callable[..., Any]
    arguments: Sequence[Any] = ()

    def __call__(self, one_core: bool = False) -> Any:
        """With `one_core`, other tasks keep the other cores busy, and more threads would hinder."""
        with computing(), on_one_core() if one_core else nullcontext():
            return self.value({})

    def value(self, known: dict["Task", Any]) -> Any:
        """What several steps need is computed once."""
        if self not in known:
            values = [own.value(known) if isinstance(own, Task) else own for own in self.arguments]
            known[self] = self.work(*values)
        return known[self]


class Local(Engine):
    """Promises are tasks, and what is kept is kept in temporary files."""

    remote = False  # whether other processes do the work

    def map(self, work: Callable[..., Any], *columns: Iterable[Any]) -> Promises:
        return [Task(work, own) for own in zip(*columns, strict=True)]

    def keep(self, promises: Promises) -> Promises:
        return [_Kept(promise, self._spool.new_list()) for promise in promises]

    def each(self, promises: Promises, title: str, slow: bool = False) -> Yielded:
        values = (promise() for promise in promises) if slow else _ahead(promises)
        with closing(values):
            yield from tracked(values, title, len(promises))

    def bulky(self, promises: Promises, title: str, shared: Path | None) -> Yielded:
        """As `each`, for values that hold rows. All who take part can write in `shared`."""
        return self.each(promises, title)

    def regroup(self, promises: Promises, bins: int, title: str, slow: bool = False) -> Promises:
        """From dicts of parts by bin, a list of parts for each bin."""
        files = [self._spool.new_list() for _ in range(bins)]
        with closing(self.each(promises, title, slow)) as values:
            for parts in values:
                for number, part in parts.items():
                    files[number].append(part)
        return self.map(SpooledList.read, files)

    @cached_property
    def _spool(self) -> Spool:
        return Spool()


class _Kept(Task):
    """A task that is done when it is first needed, and afterwards read from its file."""

    def __init__(self, task: Task, file: SpooledList) -> None:
        super().__init__(lambda: file.read()[0])
        self._task: Task | None = task
        self._file = file

    def value(self, known: dict[Task, Any]) -> Any:
        if self._task is not None:
            known[self] = self._task.value(known)
            self._file.append(known[self])
            self._task = None  # lets go of the files that it was made from
        return super().value(known)


def _ahead(tasks: Promises) -> Yielded:
    at_once = min(_AT_ONCE, thread_limit())
    jobs = (partial(task, one_core=at_once == thread_limit()) for task in tasks)
    return ahead(jobs, at_once, SCRATCH)
