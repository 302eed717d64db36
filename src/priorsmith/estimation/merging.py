"""Few components in place of many alike, with the same mean and variance.

On a few rows the default keeps over a hundred components, since little is ruled out, but most are
near copies of each other. Those of about one width and place share a cell. A row is conditioned on
every one of them, and only their posteriors are merged, so its mean and sd stay exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..bayes.rule import Layer, condition
from ..distributions import Mixture, Point
from ..likelihoods import Likelihood
from ..numerics.arrays import TINY, FloatArray, IntArray, blocks
from ..numerics.caching import cached_property
from ..numerics.links import Link

_LOG_RATIO = np.log(1.6)  # of a cell's widest component to its narrowest
_SPAN = 1.3  # of their centres, in widths
_FARTHEST = 1000  # cells from the middle one


class _Moments(NamedTuple):
    """Of one part. Each broadcasts to (components, centres, nodes, rows)."""

    weights: FloatArray
    mean: FloatArray
    variance: FloatArray


@dataclass(frozen=True, eq=False)
class MergedPriors:
    """The priors of a batch of groups: atoms at 0, and components of one kind that is conjugate."""

    layers: Sequence[Layer]  # with the batch (centres, nodes, groups)
    link: Link

    @cached_property
    def average(self) -> Mixture:
        """Each group's prior."""
        return self._mixture(*self._merged(self.layers, np.arange(self.layers[0][0].shape[-1])))

    def suits(self, data: Likelihood) -> bool:
        """Whether these rows' posteriors are of the priors' kind."""
        updated = data[:1].update(self._example)
        kinds = updated and [type(part) for part in Mixture.lift(updated[1]).parts]
        return kinds == [type(self._example)]

    def posterior(self, data: Likelihood, groups: IntArray) -> Mixture:
        """For rows that the nodes' weights allow for already."""

        def block(some: slice) -> tuple[FloatArray, FloatArray]:
            rows, own = data[some], groups[some]

            def pick(value: FloatArray) -> FloatArray:
                return value.take(own, axis=-1) if value.shape[-1] > 1 else value

            layers = [
                (pick(w), condition(rows, prior.map_parts(pick))[1]) for w, prior in self.layers
            ]
            return self._merged(layers, own)

        size = sum(len(prior.weights) * shares[..., 0].size for shares, prior in self.layers)
        pieces = zip(*map(block, blocks(len(data), size // 2)), strict=True)
        return self._mixture(*(np.concatenate(own, axis=-1) for own in pieces))

    @cached_property
    def _example(self) -> Any:
        return self.layers[-1][1].parts[-1].map(lambda value: value[0, 0, 0, :1])

    @cached_property
    def _cells(self) -> tuple[list[IntArray], int]:
        """Each part's cells, as (components, nodes, groups); and the most that a group has."""
        parts = []
        for weights, means, variances in _moments(self.layers):
            shares = (weights + TINY) / (weights + TINY).sum(axis=1, keepdims=True)
            mean = _over_centres(shares, means)
            variance = _over_centres(shares, variances + (means - mean[:, None]) ** 2)
            parts.append(np.array([weights.sum(axis=1), mean, variance]))
        weights, mean, variance = np.hstack([own.reshape(3, -1, own.shape[-1]) for own in parts]).mT
        place = self.link.forward(mean)
        log_width = np.log(variance) / 2 - self.link.log_slope(place)
        shares = weights / weights.sum(axis=1, keepdims=True)
        middle, log_unit = ((shares * a).sum(axis=1, keepdims=True) for a in (place, log_width))
        level = np.round((log_width - log_unit) / _LOG_RATIO)
        step = np.round((place - middle) / (_SPAN * np.exp(log_unit + level * _LOG_RATIO)))
        keys = level * (2 * _FARTHEST + 1) + step.clip(-_FARTHEST, _FARTHEST)
        # Each group numbers its own cells from 0, which idle components join.
        keys[weights == 0] = -1e9
        order = np.arange(len(keys))[:, None], keys.argsort(axis=1)
        cells = np.empty(keys.shape, np.intp)
        cells[order] = ((np.diff(keys[order], prepend=-1e9) > 0).cumsum(axis=1) - 1).clip(0)
        pieces = np.split(cells.T.copy(), np.cumsum([own[0, ..., 0].size for own in parts])[:-1])
        shaped = [piece.reshape(own.shape[1:]) for piece, own in zip(pieces, parts, strict=True)]
        return shaped, int(cells.max()) + 1

    def _merged(self, layers: Sequence[Layer], groups: IntArray) -> tuple[FloatArray, FloatArray]:
        """The weight at 0; and the weights, means and variances of the cells, (3, cells, rows)."""
        parts, (cells, count), rows = list(_moments(layers)), self._cells, len(groups)
        # About the mean of them all, since a variance would be lost in a large mean's square.
        middle = sum(np.einsum("kcnr,kcnr->r", own.weights, own.mean) for own in parts)
        # Student's errors make a copy of each cell for each of their scales.
        copies = [len(part.weights) // len(own) for part, own in zip(parts, cells, strict=True)]
        sums = np.zeros((3, max(copies) * count, rows))
        for (weights, mean, variance), own, times in zip(parts, cells, copies, strict=True):
            firsts = count * rows * np.arange(times)[:, None, None, None] + np.arange(rows)
            places, apart = (own.take(groups, axis=-1) * rows + firsts).ravel(), mean - middle
            np.add.at(sums[0].ravel(), places, weights.sum(axis=1).ravel())
            np.add.at(sums[1].ravel(), places, _over_centres(weights, apart).ravel())
            apart *= apart
            apart += variance
            np.add.at(sums[2].ravel(), places, _over_centres(weights, apart).ravel())
        weights, first, second = sums
        # An empty cell takes the moments of them all.
        second += 1e-200 * second.sum(axis=0)
        sums[1:] /= weights + 1e-200
        second[:] = np.maximum(second - first**2, 1e-14 * second)
        first += middle
        atoms = (w * shares for shares, m in layers for w, p in m.split() if isinstance(p, Point))
        return sum((own.sum(axis=(0, 1, 2)) for own in atoms), np.zeros(rows)), sums

    def _mixture(self, atom: FloatArray, moments: FloatArray) -> Mixture:
        components = self._example.matching(*moments[1:])
        if not atom.any():
            return Mixture.of(moments[0], components)
        return Mixture.of(np.vstack([atom, moments[0]]), Point.of(np.zeros((1, 1))), components)


def _moments(layers: Sequence[Layer]) -> Iterator[_Moments]:
    """Of each part but the atoms. One that all the nodes have in common counts once."""
    for shares, mixture in layers:
        for own, part in mixture.split():
            if not isinstance(part, Point):
                weights = own * shares
                weights = (
                    weights.sum(axis=2, keepdims=True) if part.batch_shape[2] == 1 else weights
                )
                yield _Moments(weights, part.mean(), part.var())


def _over_centres(weights: FloatArray, values: FloatArray) -> FloatArray:
    return np.einsum("kc...,kc...->k...", weights, values)
