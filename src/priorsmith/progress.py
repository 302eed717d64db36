"""Progress bars, for work that has taken a while, when standard error is a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Lock, Thread
from typing import TypeVar

T = TypeVar("T")
_PATIENCE = 1.0  # seconds
_FRAME = 0.1


@dataclass(eq=False)
class _Task:
    title: str
    total: int | None
    done: int = 0

    def advance(self) -> None:
        self.done += 1


class _Display:
    """Work within work shares one line, which shows the innermost. Quick work never loads rich."""

    def __init__(self) -> None:
        self.tasks: list[_Task] = []
        self._lock = Lock()

    @contextmanager
    def showing(self, task: _Task) -> Iterator[None]:
        with self._lock:
            self.tasks.append(task)
            if len(self.tasks) == 1:
                self._finished = Event()
                self._painter = Thread(target=self._paint, args=[self._finished], daemon=True)
                self._painter.start()
        try:
            yield
        finally:
            with self._lock:
                self.tasks.remove(task)
                if not self.tasks:
                    self._finished.set()
                    self._painter.join()

    def _paint(self, finished: Event) -> None:
        if finished.wait(_PATIENCE) or not (shown := self.tasks[-1:]):
            return
        from rich.console import Console
        from rich.progress import Progress, TimeElapsedColumn

        columns = *Progress.get_default_columns()[:-1], TimeElapsedColumn()
        console = Console(stderr=True)
        with Progress(
            *columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False
        ) as bars:
            bars.add_task("")
            (line,) = bars.tasks
            while shown:
                (task,) = shown
                line.description, line.total, line.completed = task.title, task.total, task.done
                bars.refresh()
                shown = [] if finished.wait(_FRAME) else self.tasks[-1:]


_display = _Display()


@contextmanager
def working(title: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Show that work goes on, and give a function to call after each of its `total` steps."""
    task = _Task(title, total if total != 1 else None)
    if sys.stderr is None or not sys.stderr.isatty():
        yield task.advance
        return
    with _display.showing(task):
        yield task.advance


def tracked(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    with working(title, total) as step:
        for item in items:
            yield item
            step()
