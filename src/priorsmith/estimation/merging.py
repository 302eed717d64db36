"""Few components in place of many alike, with the same mean and variance.

On a few rows the default keeps over a hundred components, since little is ruled out, but most are
near copies of each other. Those of about one width and place share a cell. A row is conditioned on
every one of them, and only their posteriors are merged, so its mean and sd stay exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..bayes.rule import Layer, condition
from ..distributions import Mixture, Point
from ..likelihoods import Likelihood
from ..numerics.arrays import TINY, FloatArray, Floats, IntArray, blocks
from ..numerics.caching import cached_property
from ..numerics.links import Link

_LOG_RATIO = np.log(1.6)  # of a cell's widest component to its narrowest
_SPAN = 1.3  # of their centres, in widths
_FARTHEST = 1000  # cells from the middle one


@dataclass(frozen=True, eq=False)
class MergedPriors:
    """The priors of a batch of groups: atoms at 0, and components of one kind that is conjugate."""

    layers: Sequence[Layer]  # with the batch (centres, nodes, groups)
    link: Link

    @cached_property
    def average(self) -> Mixture:
        """Each group's prior."""
        return self._mixture(*self._merged(self.layers, [*chain(*self._cells)]))

    def suits(self, data: Likelihood) -> bool:
        """Whether these rows' posteriors are of the priors' kind."""
        updated = data[:1].update(self._example)
        kinds = updated and [type(part) for part in Mixture.lift(updated[1]).parts]
        return kinds == [type(self._example)]

    def posterior(self, data: Likelihood, groups: IntArray) -> Mixture:
        """For rows that the nodes' weights allow for already."""

        def block(some: slice) -> tuple[FloatArray, FloatArray]:
            rows, own, layers = data[some], groups[some], []
            cells: list[IntArray] = []
            for (shares, prior), places in zip(self.layers, self._cells, strict=True):
                # Most groups leave their last nodes idle, and the far tail is there for new rows.
                shares = shares.take(own, axis=-1)
                if len(used := np.flatnonzero(shares.max(axis=(0, 2)) > 1e-9)):
                    pick = partial(_picked, nodes := used[-1] + 1, own)
                    layers.append((shares[:, :nodes], condition(rows, prior.map_parts(pick))[1]))
                    cells += map(pick, places)
            return self._merged(layers, cells)

        size = sum(len(prior.weights) * shares[..., 0].size for shares, prior in self.layers)
        spans = blocks(len(data), size // 6)
        atoms, pieces = zip(*map(block, spans), strict=True)
        # A block may have fewer copies of the cells than another. It has idle ones in their place.
        moments = np.empty((3, max(piece.shape[1] for piece in pieces), len(data)))
        for some, piece in zip(spans, pieces, strict=True):
            used = piece.shape[1]
            moments[:, :used, some] = piece
            moments[0, used:, some], moments[1:, used:, some] = 0, piece[1:, :1]
        return self._mixture(np.concatenate(atoms), moments)

    @cached_property
    def _example(self) -> Any:
        return self.layers[-1][1].parts[-1].map(lambda value: value[0, 0, 0, :1])

    @cached_property
    def _cells(self) -> list[list[IntArray]]:
        """For each layer's parts but the atoms, (components, nodes, groups)."""
        layers = [[np.array(as_one_centre(*p)) for p in _moments([own])] for own in self.layers]
        parts = [part.reshape(3, -1, part.shape[-1]) for part in chain(*layers)]
        weights, mean, variance = np.hstack(parts).mT.copy()
        place, shares = self.link.forward(mean), weights / weights.sum(axis=1, keepdims=True)
        log_width = np.log(variance) / 2 - self.link.log_slope(place)
        middle, log_unit = (np.vecdot(shares, own)[:, None] for own in (place, log_width))
        level = np.round((log_width - log_unit) / _LOG_RATIO)
        step = np.round((place - middle) / (_SPAN * np.exp(log_unit + level * _LOG_RATIO)))
        keys = level * (2 * _FARTHEST + 1) + step.clip(-_FARTHEST, _FARTHEST)
        # Each group numbers its own cells from 0, which idle components join.
        keys[weights == 0] = -1e9
        order = np.arange(len(keys))[:, None], keys.argsort(axis=1)
        cells = np.empty(keys.shape, np.intp)
        cells[order] = ((np.diff(keys[order], prepend=-1e9) > 0).cumsum(axis=1) - 1).clip(0)
        pieces = iter(np.split(cells.T.copy(), np.cumsum([part.shape[1] for part in parts])))
        return [[next(pieces).reshape(part.shape[1:]) for part in layer] for layer in layers]

    @cached_property
    def _count(self) -> int:
        return 1 + max(int(own.max()) for own in chain(*self._cells))

    def _merged(
        self, layers: Sequence[Layer], cells: Sequence[IntArray]
    ) -> tuple[FloatArray, FloatArray]:
        """The weight at 0; and the weights, means and variances of the cells, (3, cells, rows)."""
        parts, rows = list(_moments(layers)), layers[0][0].shape[-1]
        # About the mean of them all, since a variance would be lost in a large mean's square.
        middle = sum(np.einsum("kcnr,kcnr->r", weights, mean) for weights, mean, _ in parts)
        # Student's errors make a copy of each cell for each of their scales.
        copies = [len(part[0]) // len(own) for part, own in zip(parts, cells, strict=True)]
        sums = np.zeros((3, max(copies) * self._count, rows))
        for (weights, mean, variance), own, times in zip(parts, cells, copies, strict=True):
            firsts = self._count * rows * np.arange(times)[:, None, None, None] + np.arange(rows)
            places, apart = (own * rows + firsts).ravel(), mean - middle
            np.add.at(sums[0].ravel(), places, weights.sum(axis=1).ravel())
            np.add.at(sums[1].ravel(), places, _over_centres(weights, apart).ravel())
            apart *= apart
            apart += variance
            np.add.at(sums[2].ravel(), places, _over_centres(weights, apart).ravel())
        weights, first, second = sums
        second += 1e-200 * second.sum(axis=0)  # an empty cell takes the moments of them all
        sums[1:] /= weights + 1e-200
        second[:] = np.maximum(second - first**2, 1e-14 * second)
        first += middle
        atoms = (w * shares for shares, m in layers for w, p in m.split() if isinstance(p, Point))
        return sum((own.sum(axis=(0, 1, 2)) for own in atoms), np.zeros(rows)), sums

    def _mixture(self, atom: FloatArray, moments: FloatArray) -> Mixture:
        weights, parts = moments[0], [self._example.matching(*moments[1:])]
        if atom.any():
            weights, parts = np.vstack([atom, weights]), [Point.of(np.zeros((1, 1))), *parts]
        return Mixture.of(weights / weights.sum(axis=0), *parts)


def _picked(nodes: int, groups: IntArray, value: NDArray[Any]) -> NDArray[Any]:
    """The first nodes of these groups. Taking from a slice would copy all the groups first."""
    return (value.take(groups, axis=-1) if value.shape[-1] > 1 else value)[..., :nodes, :]


def _moments(layers: Sequence[Layer]) -> Iterator[tuple[FloatArray, FloatArray, FloatArray]]:
    """The weights, means and variances of each part but the atoms."""
    for shares, mixture in layers:
        for own, part in mixture.split():
            if not isinstance(part, Point):
                weights = own * shares
                if part.batch_shape[2] == 1:  # all the nodes have it in common
                    weights = weights.sum(axis=2, keepdims=True)
                yield weights, part.mean(), part.var()


def as_one_centre(
    weights: FloatArray, means: FloatArray, variances: Floats
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The weight, mean and variance of each component's copies, from (components, centres, ...)."""
    total, shares = weights.sum(axis=1), weights + TINY
    shares /= total[:, None] + TINY * weights.shape[1]
    mean = _over_centres(shares, means)
    squares = (means - mean[:, None]) ** 2
    squares += variances
    return total, mean, _over_centres(shares, squares)


def _over_centres(weights: FloatArray, values: FloatArray) -> FloatArray:
    return np.einsum("kc...,kc...->k...", weights, values)
