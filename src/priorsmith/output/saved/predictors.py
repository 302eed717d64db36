"""Nodes with predictors as JSON records. Restoring one checks that its arrays fit together."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from msgspec import field

from ...estimation.coding import Term
from ...estimation.predictors.basis import PRECISION, Basis, Curves
from ...estimation.predictors.effects import Level, Predictor
from ...estimation.predictors.nodes import PredictedNodes
from ...estimation.predictors.shape import FAR, FREE, NULL, KernelMixture
from ...estimation.predictors.variance_components import Node
from ...numerics.arrays import FloatArray
from .records import Matrix, Record, Vector, require

_ROLES = {"free": FREE, "null": NULL, "far": FAR}


class _Curves(Record):
    term: int
    values: Matrix
    mass: Vector
    knots: Vector | None = None

    @classmethod
    def of(cls, own: Curves) -> Self:
        knots = None if own.knots is None else own.knots.tolist()
        return cls(own.column, own.values.tolist(), own.mass.tolist(), knots)

    def restored(self, terms: Sequence[Term]) -> Curves:
        count = 0 if self.term == PRECISION else _levels_of(self.term, terms)
        require(bool(count) == (self.knots is None), "a curve has knots unless it has levels")
        knots, count = None, count or len(self.knots or ())
        if self.knots is not None:
            knots = np.array(self.knots)
            require(count > 1 and (np.diff(knots) > 0).all(), "a curve's knots rise")
        values, mass = (
            _array(self.values, (len(self.values), count)),
            _array(self.mass, (count,), 0),
        )
        require(abs(mass.sum() - 1) < 1e-6, "a curve's mass sums to 1")
        return Curves(self.term, knots, values, mass, (len(values),))


class _Level(Record):
    term: int
    sd: float
    mean: Vector
    loading: Matrix
    variance: Vector

    @classmethod
    def of(cls, own: Level) -> Self:
        arrays = own.mean.tolist(), own.loading.tolist(), own.variance.tolist()
        return cls(own.column, float(own.sd), *arrays)

    def restored(self, functions: int, terms: Sequence[Term]) -> Level:
        groups = _levels_of(self.term, terms)
        mean, variance = _array(self.mean, (groups,)), _array(self.variance, (groups,), 0)
        return Level(self.term, self.sd, mean, _array(self.loading, (functions, groups)), variance)


class _Predictor(Record):
    functions: list[int]
    coefficients: Vector
    covariance: Matrix
    levels: list[_Level] = field(default_factory=list)

    @classmethod
    def of(cls, own: Predictor) -> Self:
        arrays = own.functions.tolist(), own.coefficients.tolist(), own.covariance.tolist()
        return cls(*arrays, [*map(_Level.of, own.levels)])

    def restored(self, basis: Basis, terms: Sequence[Term]) -> Predictor:
        functions, count = np.array(self.functions, np.intp), len(self.functions)
        inside = count and functions[0] >= 0 and functions[-1] < basis.size
        require(
            inside and (np.diff(functions) > 0).all(), "a predictor's functions are the basis's"
        )
        arrays = _array(self.coefficients, (count,)), _array(self.covariance, (count, count))
        return Predictor(
            functions, *arrays, tuple(own.restored(count, terms) for own in self.levels)
        )


class _Shape(Record):
    kind: Literal["normal", "log-normal", "logit-normal", "gamma", "beta", "inverse-gamma"]
    weights: Vector
    centres: Vector
    widths: Vector
    roles: list[Literal["free", "null", "far"]]
    odds: float = 0.0

    @classmethod
    def of(cls, own: KernelMixture) -> Self:
        kind: Any = own.kind
        roles: list[Any] = [list(_ROLES)[int(role)] for role in own.roles]
        arrays = own.weights.tolist(), own.centres.tolist(), own.widths.tolist()
        return cls(kind, *arrays, roles, float(own.odds))

    def restored(self) -> KernelMixture:
        roles = np.array([_ROLES[name] for name in self.roles])
        weights, widths = (_array(own, roles.shape, 0) for own in (self.weights, self.widths))
        totals, centres = np.bincount(roles == NULL, weights), _array(self.centres, roles.shape)
        require(totals.max() < 1e-6 or np.allclose(totals, 1), "a shape's weights sum to 1")
        return KernelMixture(self.kind, weights, centres, widths, roles, self.odds)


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
    def of(cls, batch: int, layer: PredictedNodes) -> Self:
        weighted = zip(layer.weights.ravel().tolist(), layer.nodes, strict=True)
        nodes = [
            _Node(weight, _Shape.of(shape), [*map(_Predictor.of, centres)])
            for weight, (shape, centres) in weighted
        ]
        basis = [*map(_Curves.of, layer.basis.curves)]
        spread, nulls = (_Predictor.of(own) if own else None for own in (layer.spread, layer.nulls))
        guard = None if layer.guard is None else _Shape.of(layer.guard)
        return cls(batch, basis, nodes, spread, nulls, layer.precision, guard)

    def restored(self, terms: Sequence[Term]) -> PredictedNodes:
        basis = Basis([own.restored(terms) for own in self.basis])
        nodes = [
            Node(node.shape.restored(), tuple(own.restored(basis, terms) for own in node.centres))
            for node in self.nodes
        ]
        weights = np.array([own.weight for own in self.nodes])[None, :, None]
        require(len(nodes) and (weights >= 0).all(), "nodes have weights of at least 0")
        forms = {(own.shape.kind, *own.shape.roles, bool(own.centres)) for own in self.nodes}
        require(len(forms) == 1 and nodes[0].centres, "nodes have centres, and shapes of one form")
        others = self.spread, self.nulls
        require(not any(own and own.levels for own in others), "groups move only centres")
        spread, nulls = (own.restored(basis, terms) if own else None for own in others)
        follows = any(own.column == PRECISION for own in basis.curves)
        require(follows == bool(self.precision), "a curve in the precision names its column")
        guard = self.guard.restored() if self.guard else None
        return PredictedNodes(weights, nodes, basis, spread, nulls, self.precision, guard)


def _array(values: Vector | Matrix, shape: tuple[int, ...], least: float = -np.inf) -> FloatArray:
    array = np.array(values, dtype=float)
    require(array.shape == shape and all(shape), "a predictor's arrays have matching sizes")
    require((array >= least).all(), "a predictor's weights and variances are at least 0")
    return array


def _levels_of(term: int, terms: Sequence[Term]) -> int:
    require(0 <= term < len(terms), "a predictor's terms are among the covariates")
    return len(terms[term].levels or ())
