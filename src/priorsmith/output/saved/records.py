"""What all records share: strict fields, arrays as JSON, and the refusal of a broken rule."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec
import numpy as np

from ...errors import InputError
from ...numerics.arrays import FloatArray

Number = float | Literal["inf", "-inf", "nan"]
Vector = list[float]
Matrix = list[Vector]
Label = str | int | float | bool
ADAPTIVE = "auto"  # the family that a file names for the default's fit


class Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class ArrayRecord(Record):
    shape: list[int]
    values: list[Number]


def pack(values: FloatArray) -> ArrayRecord:
    array = np.asarray(values, dtype=float)
    numbers: list = array.ravel().tolist()
    if not np.isfinite(array).all():
        numbers = spelt(numbers)
    return ArrayRecord(list(array.shape), numbers)


def unpack(stored: Number | ArrayRecord) -> FloatArray:
    if not isinstance(stored, ArrayRecord):
        return np.array(float(stored))[()]
    return np.array(stored.values, dtype=float).reshape(stored.shape)


def spelt(value: Any, reading: bool = False) -> Any:
    """Nested numbers with infinities spelt out, since JSON has none; or read back."""
    if isinstance(value, dict):
        return {name: spelt(inner, reading) for name, inner in value.items()}
    if isinstance(value, list):
        return [spelt(inner, reading) for inner in value]
    return float(value) if reading or np.isfinite(value) else str(value)


def plain_labels(labels: Iterable[Any]) -> list[Label]:
    return [label if isinstance(label, int | float) else str(label) for label in labels]


def require(holds: Any, rule: str) -> None:
    if not holds:
        raise InputError(f"it breaks the rule that {rule}")
