"""The threads and scratch memory that a computation borrows from the process, and gives back."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock, local
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from ..errors import InputError

T = TypeVar("T")
U = TypeVar("U")

LIMIT = "PRIORSMITH_THREADS"
_MOST_THREADS = 16
_BRIEF = 1e-2  # seconds; making room would be a large part of a shorter computation
_thread = local()  # `began` and `room` while this thread computes; `worker` if it is the pool's


def thread_limit() -> int:
    """How many threads may compute at once: `PRIORSMITH_THREADS`, or else one for each core."""
    if stated := os.environ.get(LIMIT, "").strip():
        if not (stated.isdecimal() and int(stated) > 0):
            raise InputError(f"{LIMIT} must be a whole number above 0, got {stated!r}")
        return int(stated)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def in_parallel(work: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """Map over threads: NumPy releases the interpreter while it computes."""
    items = list(items)
    with computing():
        if hasattr(_thread, "worker") or min(thread_limit(), len(items)) < 2:
            if len(items) > 1 or perf_counter() > _thread.began + _BRIEF:
                make_room()
            return [work(item) for item in items]
        return list(_loan(os.getpid()).pool().map(work, items))


def ahead(
    jobs: Iterable[Callable[[], T]], count: int, megabytes: int = 0
) -> Generator[T, None, None]:
    """The jobs' values in order, from so many threads, each with this much room on its heap.

    One more job waits than runs, so that no thread idles while a value is being used.
    """
    started: deque[Future] = deque()
    rooms: list[object] = []
    threads = ThreadPoolExecutor(count, initializer=lambda: rooms.append(room_for(megabytes)))
    try:
        for job in jobs:
            started.append(threads.submit(job))
            if len(started) > count:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        threads.shutdown(cancel_futures=True)


@contextmanager
def computing() -> Iterator[None]:
    """Surrounds heavy array work. It nests freely, and the outermost one restores everything."""
    if hasattr(_thread, "began"):
        yield
        return
    with _loan(os.getpid()).held():
        _thread.began, _thread.room = perf_counter(), None
        try:
            yield
        finally:
            del _thread.began, _thread.room


@contextmanager
def on_one_core() -> Iterator[None]:
    """For a thread whose fellows keep the other cores busy: it hands no work to the pool."""
    _thread.worker = True
    try:
        yield
    finally:
        del _thread.worker


def make_room() -> None:
    """Leave room on this thread's heap for temporaries, until it stops `computing`."""
    if getattr(_thread, "room", 0) is None:
        _thread.room = room_for(12)


def room_for(megabytes: int) -> object:
    """Keep this much of the thread's heap free, for as long as what is returned is held.

    glibc gives free memory at the top of a heap back to the system at once, and the page faults
    of taking it again cost array arithmetic a third of its speed. One small block on top stops it.
    """
    return [np.empty(125_000, np.uint8) for _ in range(8 * megabytes)][-1:]


def _start_worker() -> None:
    _thread.worker, _thread.began, _thread.room = True, perf_counter(), None
    make_room()


class _Loan:
    """What all the threads that are computing share: a pool, and a limit on BLAS.

    BLAS's own threads gain nothing on our small matrices, and on a busy machine their waiting made
    a fit twenty times slower.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._undo = Lock(), 0, ExitStack()
        self._pool: ThreadPoolExecutor | None = None

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._undo.enter_context(_blas().limit(limits=1))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._pool = None
                    self._undo.close()

    def pool(self) -> ThreadPoolExecutor:
        with self._lock:
            if self._pool is None:
                self._pool = ThreadPoolExecutor(thread_limit(), "priorsmith", _start_worker)
                self._undo.callback(self._pool.shutdown, cancel_futures=True)
            return self._pool


@cache
def _loan(process: int) -> _Loan:
    """One for each process, since threads and locks do not survive a fork."""
    return _Loan()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
