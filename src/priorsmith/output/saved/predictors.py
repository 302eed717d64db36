"""Nodes with predictors as JSON records. Restoring one checks that its arrays fit together."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from msgspec import field

from ...estimation.coding import Term
from ...estimation.predictors.basis import PRECISION, Basis, Curves
from ...estimation.predictors.effects import Level, Predictor
from ...estimation.predictors.nodes import PredictedNodes
from ...estimation.predictors.shape import FAR, FREE, NULL, KernelMixture
from ...estimation.predictors.variance_components import Node
from ...numerics.arrays import FloatArray, IntArray
from .records import Record, require

_ROLES = {"free": FREE, "null": NULL, "far": FAR}
Vector = list[float]
Matrix = list[Vector]


class _Curves(Record):
    term: int
    values: Matrix
    mass: Vector
    knots: Vector | None = None


class _Level(Record):
    term: int
    sd: float
    mean: Vector
    loading: Matrix
    variance: Vector


class _Predictor(Record):
    functions: list[int]
    coefficients: Vector
    covariance: Matrix
    levels: list[_Level] = field(default_factory=list)


class _Shape(Record):
    kind: Literal["normal", "log-normal", "logit-normal", "gamma", "beta", "inverse-gamma"]
    weights: Vector
    centres: Vector
    widths: Vector
    roles: list[Literal["free", "null", "far"]]
    odds: float = 0.0


class _Node(Record):
    weight: float
    shape: _Shape
    centres: list[_Predictor]


class PredictedRecord(Record):
    batch: int
    basis: list[_Curves]
    nodes: list[_Node]
    spread: _Predictor | None = None
    nulls: _Predictor | None = None
    precision: str | None = None
    guard: _Shape | None = None

    @classmethod
    def of(cls, batch: int, layer: PredictedNodes) -> "PredictedRecord":
        basis = [
            _Curves(own.column, *_lists(own.values, own.mass, own.knots))
            for own in layer.basis.curves
        ]
        nodes = [
            _Node(weight, _shape_record(shape), [*map(_predictor_record, centres)])
            for weight, (shape, centres) in zip(
                layer.weights.ravel().tolist(), layer.nodes, strict=True
            )
        ]
        spread, nulls = (
            None if own is None else _predictor_record(own) for own in (layer.spread, layer.nulls)
        )
        guard = None if layer.guard is None else _shape_record(layer.guard)
        return cls(batch, basis, nodes, spread, nulls, layer.precision, guard)

    def restored(self, terms: Sequence[Term]) -> PredictedNodes:
        basis = Basis([_curves(own, terms) for own in self.basis])

        def predictor(record: _Predictor) -> Predictor:
            return _predictor(record, basis.size, terms)

        nodes = [Node(_shape(own.shape), tuple(map(predictor, own.centres))) for own in self.nodes]
        weights = np.array([own.weight for own in self.nodes])
        require(len(nodes) and (weights >= 0).all(), "nodes have weights of at least 0")
        forms = {(own.shape.kind, *own.shape.roles, bool(own.centres)) for own in self.nodes}
        require(len(forms) == 1 and nodes[0].centres, "nodes have centres, and shapes of one form")
        spread, nulls = (
            None if own is None else predictor(own) for own in (self.spread, self.nulls)
        )
        require(not any(own and own.levels for own in (spread, nulls)), "groups move only centres")
        follows = any(own.column == PRECISION for own in basis.curves)
        require(follows == bool(self.precision), "a curve in the precision names its column")
        guard = None if self.guard is None else _shape(self.guard)
        return PredictedNodes(
            weights[None, :, None], nodes, basis, spread, nulls, self.precision, guard
        )


def _lists(*arrays: FloatArray | IntArray | None) -> list[Any]:
    return [None if own is None else own.tolist() for own in arrays]


def _shape_record(shape: KernelMixture) -> _Shape:
    roles: list[Any] = [list(_ROLES)[int(role)] for role in shape.roles]
    kind: Any = shape.kind
    weights, centres, widths = _lists(shape.weights, shape.centres, shape.widths)
    return _Shape(kind, weights, centres, widths, roles, float(shape.odds))


def _predictor_record(own: Predictor) -> _Predictor:
    levels = [_Level(level.column, float(level.sd), *_lists(*level[2:])) for level in own.levels]
    functions, coefficients, covariance = _lists(own.functions, own.coefficients, own.covariance)
    return _Predictor(functions, coefficients, covariance, levels)


def _array(values: Vector | Matrix, shape: tuple[int, ...], least: float = -np.inf) -> FloatArray:
    array = np.array(values, dtype=float)
    require(array.shape == shape and all(shape), "a predictor's arrays have matching sizes")
    require((array >= least).all(), "a predictor's weights and variances are at least 0")
    return array


def _levels_of(term: int, terms: Sequence[Term]) -> int:
    require(0 <= term < len(terms), "a predictor's terms are among the covariates")
    return len(terms[term].levels or ())


def _curves(record: _Curves, terms: Sequence[Term]) -> Curves:
    count = 0 if record.term == PRECISION else _levels_of(record.term, terms)
    require(bool(count) == (record.knots is None), "a curve has knots unless it has levels")
    knots, count = None, count or len(record.knots or ())
    if record.knots is not None:
        knots = np.array(record.knots)
        require(count > 1 and (np.diff(knots) > 0).all(), "a curve's knots rise")
    values, mass = (
        _array(record.values, (len(record.values), count)),
        _array(record.mass, (count,), 0),
    )
    require(abs(mass.sum() - 1) < 1e-6, "a curve's mass sums to 1")
    return Curves(record.term, knots, values, mass, (len(values),))


def _predictor(record: _Predictor, size: int, terms: Sequence[Term]) -> Predictor:
    functions, count = np.array(record.functions, np.intp), len(record.functions)
    inside = count and functions[0] >= 0 and functions[-1] < size
    require(inside and (np.diff(functions) > 0).all(), "a predictor's functions are the basis's")
    levels = []
    for own in record.levels:
        groups = _levels_of(own.term, terms)
        mean, variance = _array(own.mean, (groups,)), _array(own.variance, (groups,), 0)
        levels.append(Level(own.term, own.sd, mean, _array(own.loading, (count, groups)), variance))
    coefficients = _array(record.coefficients, (count,))
    return Predictor(
        functions, coefficients, _array(record.covariance, (count, count)), tuple(levels)
    )


def _shape(record: _Shape) -> KernelMixture:
    roles = np.array([_ROLES[name] for name in record.roles])
    weights, widths = (_array(own, roles.shape, 0) for own in (record.weights, record.widths))
    totals = np.bincount(roles == NULL, weights)
    require(totals.max() < 1e-6 or np.allclose(totals, 1), "a shape's weights sum to 1")
    return KernelMixture(
        record.kind, weights, _array(record.centres, roles.shape), widths, roles, record.odds
    )
