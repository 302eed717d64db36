"""Values that wait in temporary files. Their arrays are read back only where they are touched."""

import mmap
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError

_ALIGNMENT = 64  # bytes
_MOST_MAPS = 64  # each keeps a file open, and a table may have thousands of batches
_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


class Spool:
    """A folder that is private to the user, and goes with the result that needs it."""

    def __init__(self) -> None:
        with _spooling():
            self.folder, self._numbers = tempfile.mkdtemp(prefix="priorsmith-"), count()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def new_list(self) -> "SpooledList":
        return SpooledList(Path(self.folder, str(next(self._numbers))))


class SpooledList:
    """A list in a file, which goes when this does."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._spans: list[list[slice]] = []  # for each value, its pickle and then its arrays
        weakref.finalize(self, _remove, path)

    def append(self, value: Any) -> None:
        arrays: list[pickle.PickleBuffer] = []
        rest, spans = pickle.dumps(value, 5, buffer_callback=arrays.append), []
        with _spooling(), self._path.open("ab") as file:
            for part in (memoryview(rest), *(array.raw() for array in arrays)):
                file.write(bytes(-file.tell() % _ALIGNMENT))
                spans.append(slice(file.tell(), file.tell() + file.write(part)))
        self._spans.append(spans)

    def read(self) -> list[Any]:
        if not self._spans:
            return []
        with _spooling(), self._path.open("rb") as file:
            if len(_maps) < _MOST_MAPS:
                _maps.add(mapped := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
                whole = memoryview(mapped)
            else:
                whole = np.fromfile(file, np.uint8).data
        return [
            pickle.loads(whole[rest], buffers=[whole[span] for span in arrays])
            for rest, *arrays in self._spans
        ]


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows keeps a file that is still mapped, until its folder goes
        path.unlink()


@contextmanager
def _spooling() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f"cannot use temporary files in {tempfile.tempdir or 'any folder'}"
        raise InputError(f"{place}: {error.strerror}; set TMPDIR to a folder with room") from error
