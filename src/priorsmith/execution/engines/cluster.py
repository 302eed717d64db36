"""Map and merge on Dask. Workers hold the rows, and Dask makes again whatever one of them loses."""

import gc
import math
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from importlib import import_module
from io import BytesIO
from operator import attrgetter, call, getitem, methodcaller
from pathlib import Path
from threading import get_ident
from typing import IO, Any

import polars as pl

from ...errors import InputError
from ...io.writing import opened
from ...numerics.threads import room_for
from ...progress import tracked
from .base import Promises, T, Yielded
from .local import SCRATCH, Local, Task

try:
    import cloudpickle
    import dask
    import distributed
    from dask.delayed import Delayed, delayed
except ImportError as error:
    raise InputError("a cluster needs Dask: pip install 'priorsmith[cluster]'") from error

_CONNECT_SECONDS = 10
_AHEAD = 16  # batches for each thread, if their values are small
_MOST_MERGED = 200  # values that the client merges; the workers bring more down to this many


class Cluster(Local):
    """On the scheduler at `address`, or else wherever Dask is set to compute."""

    remote = True

    def __init__(self, address: str | None = None) -> None:
        self.client = _default_client() if address is None else _connected(address)
        if address is not None:
            weakref.finalize(self, self.client.close)
        if self.client:
            try:
                self.client.run(_import_readers)
            except ImportError as error:
                raise InputError(f"the cluster's workers need priorsmith too: {error}") from None

    def map(self, work: Callable[..., Any], *columns: Iterable[Any]) -> Promises:
        return super().map(_Shared(work), *columns)

    def keep(self, promises: Promises) -> Promises:
        graphs = _for_dask(super().map(_Held, promises))
        held = self.client.persist(graphs) if self.client else dask.persist(*graphs)
        return super().map(attrgetter("value"), held)

    def each(self, promises: Promises, title: str, slow: bool = False) -> Yielded:
        yield from tracked(self._computed(promises, _AHEAD), title, len(promises))

    def total(self, promises: Promises, merge: Callable[[T, T], T], title: str) -> T:
        if len(promises) > _MOST_MERGED:
            lots = _lots(self.keep(promises), math.ceil(len(promises) / _MOST_MERGED))
            promises = self.map(partial(reduce, merge), [Task(_listed, lot) for lot in lots])
        return super().total(promises, merge, title)

    def bulky(self, promises: Promises, title: str, shared: Path | None) -> Yielded:
        """Texts and frames go by way of the shared disk, and not through the scheduler."""
        if shared is None:
            yield from tracked(self._computed(promises, 1), title, len(promises))
            return
        with tempfile.TemporaryDirectory(
            prefix=".priorsmith-", dir=shared, ignore_cleanup_errors=True
        ) as folder:
            paths = [Path(folder, str(number)) for number in range(len(promises))]
            readers = self._computed(self.map(_put, promises, paths), 1)
            for read, path in zip(tracked(readers, title, len(promises)), paths, strict=True):
                with path.open("rb") as file:
                    yield read(file)
                path.unlink()

    def regroup(self, promises: Promises, bins: int, title: str, slow: bool = False) -> Promises:
        promises = self.keep(promises)
        filled = self.each(self.map(list, promises), title)
        places = [
            (promise, number)
            for promise, own in zip(promises, filled, strict=True)
            for number in own
        ]
        # Parts are cut out where they lie, so that nothing else travels.
        parts = self.keep([Task(getitem, place) for place in places])
        members: list[list[Task]] = [[] for _ in range(bins)]
        for (_, number), part in zip(places, parts, strict=True):
            members[number].append(part)
        return self.keep([Task(_listed, own) for own in members])

    def _computed(self, promises: Promises, ahead: int) -> Yielded:
        """In lots of so many for each thread. The workers are never more than a lot ahead."""
        if self.client is None:
            yield from dask.compute(*_for_dask(promises))
            return
        threads = max(sum(self.client.nthreads().values()), 1)
        started: list[distributed.Future] = []
        try:
            for lot in _lots(_for_dask(promises), ahead * threads):
                earlier, started = started, self.client.compute(lot)
                yield from self.client.gather(earlier)
            yield from self.client.gather(started)
        except distributed.KilledWorker as error:
            problem = "workers died each time they ran one batch; give each thread 1 GB of memory"
            raise InputError(f"the cluster failed: {problem}") from error
        except distributed.CancelledError as error:
            raise InputError(f"the cluster failed: {error}") from error


def _default_client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        return None


def _connected(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        problem = f"cannot reach a Dask scheduler at {address}: {error}"
    gc.collect()  # left until exit, the half-made client would hang in closing
    raise InputError(problem)


def _import_readers() -> None:
    """All the workers do so at once, and not each in turn as it is first given a batch."""
    import_module("..batches.scan", __package__)


def lazy_frame(engine: Local, partitions: Promises) -> Any:
    """A Dask frame of these pandas frames."""
    import dask.dataframe as dd

    empty = engine.one(lambda frame: frame[:0], partitions[0])
    return dd.from_delayed(_for_dask(partitions), empty)


@dataclass(frozen=True, eq=False)
class _Shared:
    """Work that many batches have in common. It travels once, and they share what it learns."""

    work: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.work(*arguments)


@dataclass(frozen=True)
class _Held:
    """A value that tells Dask its size, by which it places tasks and spills to disk."""

    value: Any

    def __sizeof__(self) -> int:
        arrays: list[pickle.PickleBuffer] = []
        rest = cloudpickle.dumps(self.value, 5, buffer_callback=arrays.append)
        return len(rest) + sum(array.raw().nbytes for array in arrays)


def _for_dask(tasks: Promises) -> list[Delayed]:
    """One of Dask's tasks for all the steps of each of ours, since each costs it milliseconds.

    They go as bytes, which the scheduler neither searches nor needs priorsmith for.
    """
    shared: dict[_Shared, int] = {}
    packed = [_pack(task, shared) for task in tasks]
    run = delayed(pickle.loads, pure=False)(cloudpickle.dumps(_Pass(list(shared))))
    return [delayed(call, pure=False)(run, *own) for own in packed]


def _pack(task: Task, shared: dict[_Shared, int]) -> list[Any]:
    """The task's pickle, and then the values that Dask must give it. Its work goes in `shared`."""
    inputs: list[Delayed] = []

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, item: object) -> tuple[str, int] | None:
            if isinstance(item, _Shared):
                return "shared", shared.setdefault(item, len(shared))
            if isinstance(item, Delayed):
                inputs.append(item)
                return "inputs", len(inputs) - 1
            return None

    Pickler(pickled := BytesIO()).dump(task)
    return [pickled.getvalue(), *inputs]


@dataclass(frozen=True)
class _Pass:
    """Runs packed tasks. Each worker has one copy."""

    shared: Sequence[_Shared]
    _rooms: dict[int, object] = field(default_factory=dict)  # for each thread

    def __call__(self, pickled: bytes, *inputs: Any) -> Any:
        known = {"shared": self.shared, "inputs": inputs}

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, place: tuple[str, int]) -> Any:
                return known[place[0]][place[1]]

        # Dask's workers give all free memory back at once, and the values that they keep fill ours.
        self._rooms[get_ident()] = room_for(SCRATCH)
        return Unpickler(BytesIO(pickled)).load()(one_core=True)


def _lots(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _listed(*values: T) -> list[T]:
    return list(values)


def _put(rows: bytes | pl.DataFrame, path: Path) -> Callable[[IO[bytes]], Any]:
    """Save a batch, and say how to read it."""
    with opened(path) as file:
        if isinstance(rows, bytes):
            file.write(rows)
            return methodcaller("read")
        rows.write_ipc(file)
        return pl.read_ipc
