"""A smooth function of two coordinates at very many points, by checked interpolation.

The plane has a fixed lattice of tiles, each of which splits into four, level by level. A tile holds
a Chebyshev series for each output whose series dies out there to within the error allowed. Since
the lattice does not depend on the points, tiles serve any number of batches, and are built only
where points lie. One sort puts the points of every tile of every level side by side.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from math import comb
from threading import Lock
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts2

from .arrays import EVERY, BoolArray, FloatArray, IntArray, blocks
from .polynomials import powers_through, series_through
from .threads import in_parallel

_ORDERS = (9, 7)  # along x and y
_NODES = [chebpts2(order) for order in _ORDERS]
_MESH = np.stack([axis.ravel() for axis in np.meshgrid(*_NODES, indexing="ij")])
NODES = _MESH.shape[1]
_PLACES, _LAST = np.indices(_ORDERS).reshape(2, -1), np.reshape(_ORDERS, (2, 1, 1)) - 1
# From the values at a tile's nodes to the coefficients of its Chebyshev series, and of its powers.
_TO_SERIES, _TO_POWERS = (
    np.kron(*(through(x, np.eye(len(x))) for x in _NODES)).T
    for through in (series_through, powers_through)
)
# From the latter to those of the lower and the upper half, along one axis.
_TO_HALVES = [
    np.array([[[comb(k, j) * s ** (k + j) / 2**k for k in own] for j in own] for s in (-1, 1)])
    for own in map(range, _ORDERS)
]

_FIRST, DEEPEST = 1, 7  # levels; tiles of level 0 would seldom pass
_PIECE = 32  # points of one tile in one matrix product
_STRETCH = 1100  # pieces times outputs at a time; a power of 2 would make the cache's lines collide
_ALWAYS = 3  # down to this level, a table in batches gets a tile wherever it has a point
_WORTHWHILE = 3 * NODES  # a tile with fewer points is cheaper to compute outright
_LEAST_SHARE = 0.04  # a batch vouches for no more of its table than it would at this share
_X_BITS, _Y_BITS = 12, 9  # number the tiles of level 0, which span all that floats can hold
_MIDDLE = np.array([[1 << _X_BITS - 1], [1 << _Y_BITS - 1]])
_POINT_BITS = 63 - _X_BITS - _Y_BITS - 2 * DEEPEST
MOST_POINTS = 1 << _POINT_BITS
# Each number with a 0 between its bits, so that two can be interleaved.
_SPACED = np.array([int(f"{number:b}", 4) for number in range(1 << DEEPEST)])
_EVEN = 8.0  # tiles are even out to this x, and then double in width every second one
_JOINING = Lock()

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
    """Tiles of one level, in order of their numbers."""

    numbers: IntArray
    powers: FloatArray  # (tiles, outputs, y, x): a polynomial's coefficients
    grain: FloatArray  # (tiles, outputs): a power of 2 far below the error allowed; NaN if failed

    def holding(self, numbers: IntArray) -> IntArray:
        return self.numbers.searchsorted(numbers)

    def joined(self, other: "_Tiles") -> "_Tiles":
        numbers, first = np.unique(np.r_[self.numbers, other.numbers], return_index=True)
        powers, grain = np.vstack([self.powers, other.powers]), np.vstack([self.grain, other.grain])
        return _Tiles(numbers, powers[first], grain[first])

    def inherit(self, above: "_Tiles") -> None:
        """Keep what passed a level above, so that going deeper changes no value."""
        parents = above.holding(self.numbers >> 2)
        powers, grain = above.powers[parents], above.grain[parents]
        along_x, along_y = _TO_HALVES[0][self.numbers >> 1 & 1], _TO_HALVES[1][self.numbers & 1]
        passed = ~np.isnan(grain)
        self.grain[passed] = grain[passed]
        self.powers[passed] = (along_y[:, None] @ powers @ along_x[:, None].mT)[passed]


@dataclass(frozen=True, eq=False)
class Interpolant:
    """The tiles of one function that have been built so far. Threads may share it."""

    _levels: dict[int, _Tiles] = field(default_factory=dict)

    def fill(self, out: FloatArray, exact: Exact, points: Points, total: int) -> IntArray:
        """Write values over the NaN at the points' places in `out`; give those that keep some.

        The points are a batch of a table of `total`. What a point gets does not depend on which
        batches came before; nor, for an output that passes by level `_ALWAYS`, on its own batch.
        """
        count = len(points)
        numbers, above, jobs, done = points.occupied(_FIRST), None, [], [np.zeros((2, 0), np.intp)]
        for level in range(_FIRST, DEEPEST + 1):
            # A tile that serves all the batches is worth building for fewer of this one's points.
            share = 0 if count < total and level <= _ALWAYS else max(count / total, _LEAST_SHARE)
            spans = points.spans(numbers, level)
            wanted = spans[1] - spans[0] > _WORTHWHILE * share
            if above:
                jobs += _stretches(level - 1, above, numbers[~wanted] >> 2, spans[:, ~wanted])
            if not wanted.any():
                break
            numbers, spans = numbers[wanted], spans[:, wanted]
            above = self._built(exact, level, numbers, points.corners(spans[0], level), above)
            lacking = np.isnan(above.grain[above.holding(numbers)]).any(axis=1)
            deeper = lacking & (level < DEEPEST)
            done.append(spans[:, ~lacking])
            jobs += _stretches(level, above, numbers[~deeper], spans[:, ~deeper])
            if not deeper.any():
                break
            numbers = (4 * numbers[deeper, None] + np.arange(4)).ravel()
        in_parallel(partial(_evaluate, points, out), jobs)
        return points.places[~_within(np.hstack(done), count)]

    def _built(
        self, exact: Exact, level: int, numbers: IntArray, corners: FloatArray, above: _Tiles | None
    ) -> _Tiles:
        """This level's tiles, these among them."""
        known = self._levels.get(level)
        new = known.numbers.take(known.holding(numbers), mode="clip") != numbers if known else EVERY
        if known and not len(numbers[new]):
            return known
        x, y = (corners[:, new, None] + (_MESH[:, None] + 1) / (2 << level)).reshape(2, -1)
        # Neighbours share an edge, so each node is numbered in the mesh of them all.
        i, j = (corners[:, new, None] * (1 << level)).astype(np.intp) * _LAST + _PLACES[:, None]
        _, first, which = np.unique((i << 32) + j, return_index=True, return_inverse=True)
        found = exact(np.array([_from_lattice(x[first]), y[first]]))
        which = which.ravel()
        tiles = _Tiles(numbers[new], *_checked(*(own.take(which, axis=1) for own in found)))
        if above:
            tiles.inherit(above)
        with _JOINING:  # another thread may have added some meanwhile
            latest = self._levels.get(level)
            self._levels[level] = tiles = latest.joined(tiles) if latest else tiles
        return tiles


def _within(spans: IntArray, count: int) -> BoolArray:
    """A mask of the points in these spans, which do not overlap."""
    edges = np.r_[0, np.sort(spans, axis=None), count]
    return (np.arange(len(edges) - 1) % 2 == 1).repeat(np.diff(edges))


@np.errstate(all="ignore")
def _checked(values: FloatArray, allowed: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The coefficients and grain of each tile's outputs, from their values at its nodes."""
    values, allowed = (a.reshape(len(a), -1, NODES) for a in (values, allowed))
    least, base = allowed.min(axis=2), values[..., :1]
    rises = values - base  # measured from one node, a constant stays exactly so
    size = np.abs(rises @ _TO_SERIES).reshape(*least.shape, *_ORDERS)
    error = _left_out(np.einsum("otxy->otx", size)) + _left_out(np.einsum("otxy->oty", size))
    grain = np.where(error <= least, 2 ** np.floor(np.log2(least) - 14), np.nan)
    grain[~rises.any(axis=2)] = 0
    powers = rises @ _TO_POWERS
    powers[..., :1] += base
    return np.ascontiguousarray(powers.reshape(size.shape).transpose(1, 0, 3, 2)), grain.T


def _left_out(terms: FloatArray) -> FloatArray:
    """The size of the terms past these, from how fast they fall. Beside a kink they barely do."""
    # In twos, since a symmetric function lacks every other one.
    last, before = terms[..., -1] + terms[..., -2], terms[..., -3] + terms[..., -4]
    return last * np.fmin(np.fmax(4 * last / before, 0.15), 1)


class _Stretch(NamedTuple):
    """Pieces of the sorted points, each in one of the tiles of a level."""

    level: int
    tiles: _Tiles
    held: IntArray  # where each piece's tile is
    starts: IntArray
    lasts: IntArray  # a short piece repeats its last point


def _stretches(level: int, tiles: _Tiles, numbers: IntArray, spans: IntArray) -> list[_Stretch]:
    """The spans of points that these tiles serve, cut up for `_evaluate`."""
    held = tiles.holding(numbers)
    useful = ~np.isnan(tiles.grain[held]).all(axis=1)
    counts = (spans[1] - spans[0] + _PIECE - 1) // _PIECE * useful
    span = np.arange(len(counts)).repeat(counts)
    starts = spans[0, span] + _PIECE * (np.arange(len(span)) - (counts.cumsum() - counts)[span])
    pieces = held[span], starts, spans[1, span] - 1
    step = _STRETCH // tiles.grain.shape[1]
    cuts = range(0, len(span), step)
    return [_Stretch(level, tiles, *(own[i : i + step] for own in pieces)) for i in cuts]


def _evaluate(points: Points, out: FloatArray, stretch: _Stretch) -> None:
    level, tiles, held, starts, lasts = stretch
    index = np.minimum(starts[:, None] + np.arange(_PIECE), lasts[:, None])
    scaled = points.lattice.take(index, axis=1) * (1 << level)
    x, y = _powers(2 * (scaled - np.floor(scaled)) - 1).swapaxes(0, 1)
    powers = tiles.powers.reshape(len(tiles.powers), -1, _ORDERS[0]).take(held, axis=0)
    along = np.empty((powers.shape[1], *index.shape))
    np.matmul(powers, x[: _ORDERS[0]].swapaxes(0, 1), out=along.swapaxes(0, 1))
    found = np.einsum("ojpn,jpn->opn", along.reshape(len(out), -1, *index.shape), y[: _ORDERS[1]])
    # Adding this and taking it away rounds to the grain, so that equal points tie exactly at
    # whatever level they are looked up.
    rounder = tiles.grain[held].T[..., None] * (1.5 * 2.0**52)
    found += rounder
    found -= rounder
    places = points.places.take(index.ravel())
    for line, values in zip(out, found, strict=True):
        line[places] = values.ravel()


def _powers(t: FloatArray) -> FloatArray:
    """1, t, t**2 and so on along a new first axis."""
    powers = np.empty((max(_ORDERS), *t.shape))
    powers[0] = 1
    for lower, higher in pairwise(powers):
        np.multiply(lower, t, out=higher)
    return powers
