"""A smooth function of two coordinates at very many points, by checked interpolation.

The plane has a fixed lattice of tiles, each of which splits into four, level by level. A tile holds
a Chebyshev series for each output whose series dies out there to within the error allowed. Since
the lattice does not depend on the points, tiles serve any number of batches, and are built only
where points lie. One sort puts the points of every tile of every level side by side.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import chebyshev

from .arrays import FloatArray, IntArray, blocks
from .threads import in_parallel

_ORDERS = (9, 7)  # along x and y
_NODES = [chebyshev.chebpts2(order) for order in _ORDERS]
_TO_SERIES = [np.linalg.inv(chebyshev.chebvander(x, len(x) - 1)) for x in _NODES]
_TO_POWERS = [np.linalg.inv(np.vander(x, increasing=True)) for x in _NODES]
_MESH = np.stack([axis.ravel() for axis in np.meshgrid(*_NODES, indexing="ij")])
NODES = _MESH.shape[1]
# From the values at a tile's nodes to those at the nodes of its lower and its upper half.
_TO_HALVES = [
    np.array([chebyshev.chebvander((x + side) / 2, len(x) - 1) @ to_series for side in (-1, 1)])
    for x, to_series in zip(_NODES, _TO_SERIES, strict=True)
]

DEEPEST = 7
_PIECE = 1500  # points; a power of 2 would make the cache's lines collide
_STRETCH = 4 * _PIECE
_ALWAYS = 3  # down to this level, a table in batches gets a tile wherever it has a point
_SMALL = 20_000  # a larger table skips level 0, whose tiles seldom pass
_WORTHWHILE = 3 * NODES  # a tile with fewer points is cheaper to compute outright
_X_BITS, _Y_BITS = 12, 9  # number the tiles of level 0, which span all that floats can hold
_MIDDLE = np.array([[1 << _X_BITS - 1], [1 << _Y_BITS - 1]])
_POINT_BITS = 63 - _X_BITS - _Y_BITS - 2 * DEEPEST
MOST_POINTS = 1 << _POINT_BITS
# Each number with a 0 between its bits, so that two can be interleaved.
_SPACED = np.array([int(f"{number:b}", 4) for number in range(1 << DEEPEST)])
_EVEN = 8.0  # tiles are even out to this x, and then double in width every second one

# Takes points (2, count); gives values (outputs, count), and the error allowed in each.
Exact = Callable[[FloatArray], tuple[FloatArray, FloatArray]]


def _to_lattice(x: FloatArray) -> FloatArray:
    """Like a signed log of x, but straight within each tile, so a polynomial stays one."""
    fraction, exponent = np.frexp(np.abs(x) / _EVEN + 1)
    return np.copysign(4 * fraction + (2 * exponent - 4), x)


def _from_lattice(u: FloatArray) -> FloatArray:
    octave, share = np.divmod(np.abs(u) / 2, 1)
    return np.copysign((2**octave * (1 + share) - 1) * _EVEN, u)


@dataclass(frozen=True, eq=False)
class Points:
    """Points sorted by tile. A tile of level 0 is 1 high in y, and 4 wide in x near x = 0."""

    lattice: FloatArray  # (2, count), in units of those tiles
    codes: IntArray  # the number of each one's deepest tile; its parent's is two bits shorter
    places: IntArray  # where each one's values are wanted

    @classmethod
    def of(cls, x: FloatArray, y: FloatArray, places: IntArray) -> Self:
        count = len(x)
        lattice, keys = np.empty((2, count)), np.arange(count)
        for block in blocks(count, 8):
            lattice[0, block], lattice[1, block] = _to_lattice(x[block]), y[block]
            i, j = np.floor(lattice[:, block] * (1 << DEEPEST)).astype(np.intp) + (
                _MIDDLE << DEEPEST
            )
            within = (_SPACED.take(i & len(_SPACED) - 1) << 1) | _SPACED.take(j & len(_SPACED) - 1)
            top = (i >> DEEPEST << _Y_BITS) | (j >> DEEPEST)
            keys[block] |= (top << 2 * DEEPEST | within) << _POINT_BITS
        keys.sort()  # with each point's index in its last bits, three times as fast as argsort
        order = keys & MOST_POINTS - 1
        keys >>= _POINT_BITS
        return cls(lattice.take(order, axis=1), keys, places.take(order))

    def __len__(self) -> int:
        return len(self.codes)

    def spans(self, tiles: IntArray, level: int) -> IntArray:
        """(2, tiles): where each tile's points start and stop."""
        return np.searchsorted(self.codes, np.array([tiles, tiles + 1]) << 2 * (DEEPEST - level))

    def occupied(self, level: int) -> IntArray:
        tiles = self.codes >> 2 * (DEEPEST - level)
        return tiles[np.r_[True, tiles[1:] != tiles[:-1]]]

    def corners(self, starts: IntArray, level: int) -> FloatArray:
        """(2, tiles): the low corner of the tile of each of these points."""
        return np.floor(self.lattice[:, starts] * (1 << level)) / (1 << level)


class _Tiles(NamedTuple):
    """Arrays with a tile on the first axis."""

    values: FloatArray  # (tiles, outputs, *_ORDERS) at the nodes; NaN for an output that failed
    grain: FloatArray  # (tiles, outputs): a power of 2, far below the error allowed

    def pick(self, index: IntArray) -> "_Tiles":
        return _Tiles(self.values[index], self.grain[index])

    def quartered(self, quarter: IntArray) -> "_Tiles":
        """The same polynomials on one quarter of each tile."""
        along_x, along_y = _TO_HALVES[0][quarter >> 1, None], _TO_HALVES[1][quarter & 1, None]
        base = self.values[:, :, :1, :1]  # measured from one node, a constant stays exactly so
        return _Tiles(base + along_x @ (self.values - base) @ along_y.mT, self.grain)


@dataclass(frozen=True, eq=False)
class Interpolant:
    """The tiles of one function that have been built so far. Threads may share it."""

    _known: dict[tuple[int, int], tuple[FloatArray, FloatArray]] = field(default_factory=dict)

    def fill(self, out: FloatArray, exact: Exact, points: Points, total: int) -> IntArray:
        """Write values at the points' places in `out`. Returns the places where some are NaN.

        The points are a batch of a table of `total`. What a point gets does not depend on which
        batches came before; nor, for an output that passes by level `_ALWAYS`, on its own batch.
        """
        count, first = len(points), int(total > _SMALL)
        tiles = points.occupied(first)
        held = _Tiles(*(np.full((len(tiles), len(out), *own), np.nan) for own in (_ORDERS, ())))
        spans, leaves = points.spans(tiles, first), []
        for level in range(first, DEEPEST + 1):
            # A tile that serves all the batches is worth building for fewer of this one's points.
            share = 0 if count < total and level <= _ALWAYS else max(count / total, 0.15)
            lacking, sizes = np.isnan(held.grain), spans[1] - spans[0]
            wanted = lacking.any(axis=1) & (sizes >= _WORTHWHILE * share)
            if wanted.any():
                corners = points.corners(spans[0, wanted], level)
                built = self._built(exact, tiles[wanted], level, corners)
                for own, new in zip(held, built, strict=True):
                    own[lacking & wanted[:, None]] = new[lacking[wanted]]
            deeper = wanted & np.isnan(held.grain).any(axis=1) & (level < DEEPEST)
            if count == total or level >= _ALWAYS:
                deeper &= sizes >= 4 * _WORTHWHILE * max(share, 0.4)
            leaves.append((level, spans[:, ~deeper], held.pick(np.flatnonzero(~deeper))))
            if not deeper.any():
                break
            children = (4 * tiles[deeper, None] + np.arange(4)).ravel()
            spans = points.spans(children, level + 1)
            used = spans[1] > spans[0]
            tiles, spans = children[used], spans[:, used]
            held = held.pick(np.flatnonzero(deeper).repeat(4)[used]).quartered(tiles & 3)
        return _evaluate(points, leaves, out)

    def _built(self, exact: Exact, tiles: IntArray, level: int, corners: FloatArray) -> _Tiles:
        keys = [(level, tile) for tile in tiles.tolist()]
        if new := [i for i, key in enumerate(keys) if key not in self._known]:
            x, y = (corners[:, new, None] + (_MESH[:, None] + 1) / (2 << level)).reshape(2, -1)
            fresh = _checked(*exact(np.array([_from_lattice(x), y])))
            for i, *tile in zip(new, *fresh, strict=True):
                self._known.setdefault(keys[i], tuple(tile))
        return _Tiles(*map(np.array, zip(*(self._known[key] for key in keys), strict=True)))


@np.errstate(all="ignore")
def _checked(values: FloatArray, allowed: FloatArray) -> _Tiles:
    values, allowed = (a.reshape(len(a), -1, *_ORDERS).swapaxes(0, 1) for a in (values, allowed))
    least = allowed.min(axis=(2, 3))
    size = np.abs(_TO_SERIES[0] @ values @ _TO_SERIES[1].T)
    error = _left_out(size.sum(axis=3)) + _left_out(size.sum(axis=2))
    constant = np.ptp(values, axis=(2, 3)) == 0
    passed = (error <= least) | constant
    grain = np.where(constant, 0, 2 ** np.floor(np.log2(least) - 14))
    return _Tiles(
        np.where(passed[..., None, None], values, np.nan), np.where(passed, grain, np.nan)
    )


def _left_out(terms: FloatArray) -> FloatArray:
    """The size of the terms past these, from how fast they fall. Beside a kink they barely do."""
    # In twos, since a symmetric function lacks every other one.
    last, before = terms[..., -2:].sum(axis=-1), terms[..., -4:-2].sum(axis=-1)
    return last * np.fmin(np.fmax(4 * last / before, 0.15), 1)


def _evaluate(
    points: Points, leaves: list[tuple[int, IntArray, _Tiles]], out: FloatArray
) -> IntArray:
    """Each point's value, from the tiles that share the points out, by level."""
    levels = np.concatenate([np.full(spans.shape[1], level) for level, spans, _ in leaves])
    starts = np.concatenate([spans[0] for _, spans, _ in leaves])
    values, grain = map(np.concatenate, zip(*(tiles for *_, tiles in leaves), strict=True))
    base = values[:, :, :1, :1]
    powers = _TO_POWERS[0] @ (values - base) @ _TO_POWERS[1].T
    powers[:, :, :1, :1] += base
    powers = np.ascontiguousarray(powers.mT).reshape(len(values), -1, _ORDERS[0])
    # Adding this and taking it away rounds to the grain, so that equal points tie exactly, though
    # a matrix product rounds differently at its edges.
    rounder = np.ascontiguousarray(grain.T) * 1.5 * 2.0**52

    # A piece is some points of one tile, few enough for the cache. A stretch is several pieces.
    order, count = np.argsort(starts), len(points)
    cuts = np.union1d(np.append(starts, count), np.arange(0, count, _PIECE))
    tile_of = order[np.searchsorted(starts[order], cuts[:-1], "right") - 1]
    lacking = np.isnan(grain)

    def stretch(pieces: tuple[int, int]) -> None:
        first, last = pieces
        tiles, ends = tile_of[first:last], cuts[first : last + 1] - cuts[first]
        own, sizes = slice(cuts[first], cuts[last]), ends[1:] - ends[:-1]
        scaled = points.lattice[:, own] * (1 << levels[tiles]).repeat(sizes)
        x, y = _powers(2 * (scaled - np.floor(scaled)) - 1).swapaxes(0, 1)
        found = np.zeros((len(out), ends[-1]))
        for tile, (start, stop) in zip(tiles.tolist(), pairwise(ends.tolist()), strict=True):
            if not empty[tile]:
                along = (powers[tile] @ x[:, start:stop]).reshape(len(out), _ORDERS[1], -1)
                np.einsum(
                    "ojn,jn->on", along, y[: _ORDERS[1], start:stop], out=found[:, start:stop]
                )
        shift = rounder[:, tiles].repeat(sizes, axis=1)
        found += shift
        found -= shift
        for line, new in zip(out, found, strict=True):
            line[points.places[own]] = new

    empty = lacking.all(axis=1).tolist()
    firsts = cuts.searchsorted(np.append(np.arange(0, count, _STRETCH), count))
    in_parallel(stretch, pairwise(firsts.tolist()))
    return points.places[lacking.any(axis=1)[tile_of].repeat(np.diff(cuts))]


def _powers(t: FloatArray) -> FloatArray:
    """1, t, t**2 and so on along a new first axis, twice as many at each step."""
    powers, known = np.empty((max(_ORDERS), *t.shape)), 2
    powers[0], powers[1] = 1, t
    while known < len(powers):
        more = min(known - 1, len(powers) - known)
        np.multiply(powers[1 : 1 + more], powers[known - 1], out=powers[known : known + more])
        known += more
    return powers
