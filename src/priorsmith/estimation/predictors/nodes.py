"""Nodes whose prior differs from row to row, as its predictors say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...bayes.rule import with_ordinary_rows
from ...distributions import Mixture
from ...likelihoods import Likelihood
from ...numerics.arrays import FloatArray, Floats, IntArray
from ...numerics.links import Link
from ..nodes import RowDesign
from .basis import PRECISION, Basis, Evaluated
from .centre import Messages, Normals, added
from .effects import Predictor, sums_by
from .model_frame import ModelFrame
from .shape import Expansion, KernelMixture, Moves, scored
from .variance_components import Node

_PASSES = 4
_PRECISION_CUTS = 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97


@dataclass(frozen=True, eq=False)
class PredictedNodes:
    """One group's shapes and centres, each with a weight, and the predictors that they share."""

    weights: FloatArray  # (1, nodes, 1), as in `Nodes`
    nodes: Sequence[Node]
    basis: Basis
    spread: Predictor | None = None  # of the log of a factor on the shape's
    nulls: Predictor | None = None  # of their log odds
    precision: str | None = None  # the column that the basis's precision was read from
    guard: KernelMixture | None = (
        None  # a very light, very wide kernel, so that a far-out row is believed
    )

    @classmethod
    def of(
        cls,
        frame: ModelFrame,
        weights: FloatArray,
        nodes: Sequence[Node],
        spread: Predictor | None = None,
        nulls: Predictor | None = None,
    ) -> Self:
        """From nodes whose centres are counted from the frame's origin."""
        labelled, placed = {own.column: own.labelled for own in frame.factors}, []
        for shape, centres in nodes:
            first, *others = (own.of_groups(labelled) for own in centres)
            coefficients = first.coefficients + frame.origin * (first.functions == 0)
            placed.append(Node(shape, (replace(first, coefficients=coefficients), *others)))
        return cls(weights[None, :, None], placed, frame.basis, spread, nulls)

    @property
    def leader(self) -> Node:
        return self.nodes[int(self.weights.argmax())]

    @property
    def _width(self) -> int:
        levels = [level.column for own in self.nodes[0].centres for level in own.levels]
        return 1 + max([*levels, *(own.column for own in self.basis.curves)], default=0)

    def typical_precisions(self) -> tuple[FloatArray, FloatArray]:
        """A few values of log se that stand for the fitted rows', and the share of each."""
        curve = next(own for own in self.basis.curves if own.column == PRECISION)
        assert curve.knots is not None
        cell = np.searchsorted(_PRECISION_CUTS, np.cumsum(curve.mass) - curve.mass / 2)
        shares, sums = (sums_by(cell, own) for own in (curve.mass, curve.mass * curve.knots))
        return sums[shares > 0] / shares[shares > 0], shares[shares > 0]

    def at(self, link: Link, rows: RowDesign) -> tuple[FloatArray, Mixture]:
        """Weights and priors for these rows, both with the batch (1, nodes, rows)."""
        evaluated, columns = self.evaluated(rows)
        guard = self.guard if rows.fitted is None else None
        priors = [
            (node.shape if guard is None else node.shape + guard).prior(
                self.moves(node, evaluated, columns, rows.fitted), bool(node.centres[0].levels)
            )
            for node in self.nodes
        ]
        return self.weights, _stacked(priors)

    def evaluated(self, rows: RowDesign) -> tuple[Evaluated, FloatArray]:
        """The basis at these rows, and their columns."""
        log_se = rows.log_se if rows.precision == self.precision else None
        columns = rows.columns
        if columns is None:  # nothing is known of them, unless their slopes are at the mean
            columns = np.full((1 if log_se is None else len(log_se), self._width), np.nan)
        evaluated = self.basis.at(columns, log_se)
        if rows.columns is None and rows.covariates is not None:
            evaluated = evaluated._replace(doubt=None)
        return evaluated, columns

    def leading(self) -> Self:
        """The weightiest node alone."""
        return replace(self, weights=np.ones((1, 1, 1)), nodes=[self.leader])

    def moves(
        self, node: Node, evaluated: Evaluated, columns: FloatArray, fitted: Likelihood | None
    ) -> Moves:
        """For `fitted` rows, the centre is that which the other rows give."""
        log_spread: Floats = 0.0
        null_odds: Floats = 0.0
        if self.spread is not None:
            mean, variance = self._tilt(self.spread, evaluated)
            log_spread = mean + np.minimum(variance, 1)  # the root mean square
        if self.nulls is not None:
            mean, variance = self._tilt(self.nulls, evaluated)
            null_odds = (node.shape.odds + mean) / np.sqrt(
                1 + np.pi / 8 * variance
            )  # the mean share
            null_odds = null_odds - node.shape.odds

        codes = [[codes_of(columns[:, own.column]) for own in part.levels] for part in node.centres]
        parts = [
            Normals(*own.at(evaluated.values, known))
            for own, known in zip(node.centres, codes, strict=True)
        ]
        slack = self._slack(node.centres[0], evaluated)
        moves = Moves(*added(parts), log_spread, null_odds)
        if fitted is not None:
            share = np.fmin(1.0 if fitted.weights is None else fitted.weights, 1) * fitted.ordinary
            for groups in (groups for known in codes for groups in known):
                share = share * (groups >= 0)  # it was fitted in a group of its own, which is gone
            expansion = node.shape.expanded(with_ordinary_rows(fitted), moves)
            parts = _cavities(node, expansion, parts, slack, share)
        mean, variance = added(parts)
        return moves._replace(centre=mean, variance=variance + slack)

    def _slack(self, predictor: Predictor, evaluated: Evaluated) -> Floats:
        if evaluated.doubt is None:
            return 0.0
        return self.basis.variation(predictor.padded(self.basis.size)) @ evaluated.doubt

    def _tilt(self, predictor: Predictor, evaluated: Evaluated) -> tuple[Floats, Floats]:
        if not predictor.functions.any():
            return predictor.coefficients[0], predictor.covariance[0, 0]
        mean, variance = predictor.at(evaluated.values)
        return np.clip(mean, -30, 30), variance + self._slack(predictor, evaluated)

    def trimmed(self) -> Self:
        """Without the functions that no predictor uses."""
        dispersion = [own for own in (self.spread, self.nulls) if own is not None]
        used = np.unique(
            np.concatenate([own.functions for own in (*self.nodes[0].centres, *dispersion)])
        )
        curves = []
        for own, place in self.basis:
            kept = used[(place.start <= used) & (used < place.stop)] - place.start
            if len(kept):
                curves.append(replace(own, values=own.values[kept], sets=(len(kept),)))

        def renumbered(own: Predictor) -> Predictor:
            return replace(own, functions=np.searchsorted(used, own.functions))

        nodes = [node._replace(centres=tuple(map(renumbered, node.centres))) for node in self.nodes]
        spread, nulls = (own and renumbered(own) for own in (self.spread, self.nulls))
        return replace(self, nodes=nodes, basis=Basis(curves), spread=spread, nulls=nulls)


def _cavities(
    node: Node, expansion: Expansion, posteriors: list[Normals], slack: Floats, share: Floats
) -> list[Normals]:
    """For each nest, the cavity whose message would give its posterior."""
    cavities = posteriors
    priors = [sum(level.sd**2 for level in own.levels) for own in node.centres]
    for _ in range(_PASSES * len(priors) if any(priors) else 2):
        mean, variance = added(cavities)
        scores = scored(expansion, mean, variance + slack)
        cavities = [
            Messages.of(scores, cavity).removed_from(own, share, 20 * own.variance + 3 * prior)
            for cavity, own, prior in zip(cavities, posteriors, priors, strict=True)
        ]
    if not (any(priors) and len(node.shape.weights) > 1):
        return cavities
    # A row that decides its group's hump may have no such cavity. It gets one as wide as a new
    # group's, which leaves it to speak for itself.
    last = added(cavities)
    settled = (last.mean - mean) ** 2 < np.minimum(last.variance, variance)
    settled &= last.variance < 20 * added(posteriors).variance + 2 * sum(priors)
    return [
        Normals(*np.where(settled, cavity, (own.mean, own.variance + prior)))
        for cavity, own, prior in zip(cavities, posteriors, priors, strict=True)
    ]


def codes_of(column: FloatArray) -> IntArray:
    return np.where(np.isnan(column), -1, column).astype(np.intp)


def _stacked(priors: Sequence[Mixture]) -> Mixture:
    """Mixtures of one form over rows, as one with the batch (1, nodes, rows)."""

    def stack(arrays: Sequence[FloatArray]) -> FloatArray:
        return np.stack(np.broadcast_arrays(*arrays), axis=1)[:, None]

    parts = [
        same[0].of(*map(stack, zip(*(part.parameters.values() for part in same), strict=True)))
        for same in zip(*(prior.parts for prior in priors), strict=True)
    ]
    return Mixture.of(stack([prior.weights for prior in priors]), *parts)
