"""S-values and their like for large groups, whose rows stay in their batches."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from operator import or_
from typing import Any

import numpy as np

from ...numerics.arrays import FloatArray
from ..engines.base import Engine, Nodes
from ..row_source import Columns, RunningMean
from ..rows import Rows, runs
from .ranks import Sorted, interpolated, s_value_curves

_Key = tuple[str, int, int]  # a column, its outcome and a group
_Curves = Mapping[Any, tuple[FloatArray, FloatArray]]


def with_running_means(engine: Engine, rows: Nodes, columns: Nodes, title: str) -> Nodes:
    """Each batch's columns, with every `RunningMean` worked out over the whole table."""
    columns = engine.keep(columns)
    curves = s_value_curves(engine, engine.map(_sorted, rows, columns), title)
    means = engine.map(partial(_running_means, curves), rows, columns)
    return engine.map(or_, columns, engine.keep(means))


def _to_rank(rows: Rows, columns: Columns) -> Iterator[tuple[_Key, Any, FloatArray]]:
    """Each set of values that is ranked together, and an index to its rows."""
    asked = {name: own for name, own in columns.items() if isinstance(own, RunningMean)}
    for (name, column), (group, own) in product(asked.items(), runs(rows.groups)):
        for line, values in enumerate(column.lines):
            yield (name, line, group), own, values[own]


def _sorted(rows: Rows, columns: Columns) -> dict[_Key, Sorted]:
    weights = rows.data.weights
    return {
        key: Sorted.of(values, None if weights is None else weights[own])
        for key, own, values in _to_rank(rows, columns)
    }


def _running_means(curves: _Curves, rows: Rows, columns: Columns) -> Columns:
    asked = {name: own for name, own in columns.items() if isinstance(own, RunningMean)}
    means = {name: np.full(own.lines.shape, np.nan) for name, own in asked.items()}
    for key, own, values in _to_rank(rows, columns):
        if key in curves:
            means[key[0]][key[1], own] = interpolated(values, *curves[key])
    return {name: means[name].T.reshape(own.values.shape) for name, own in asked.items()}
