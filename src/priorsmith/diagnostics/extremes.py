"""The search for the contamination that pushes a posterior farthest.

Each class consists of the mixtures of a one-parameter family: atoms, uniforms that end at the mode,
or uniforms centred on it. Whatever is linear in the prior, or a ratio of two such things, is
extreme at a single member, so each bound is a search along a line. A member enters only through
its log marginal and its posterior expectation of the quantity. Arrays are (members, rows).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from ..bayes.rule import with_ordinary_rows
from ..likelihoods import Likelihood
from ..numerics.arrays import EVERY, FloatArray, Floats, IntArray, blocks, log
from ..numerics.caching import cached_property
from ..numerics.maxima import maximise
from ..numerics.meshes import distinct
from ..numerics.quadrature import ladder, legendre_rule

# Takes a member's log marginal and expectation, and which of the rows they are for.
Objective = Callable[[FloatArray, Floats, IntArray | slice], FloatArray]

_AROUND_PEAK = np.array([0.5, 1, 1.6, 2.3, 3.1, 4.2, 6, 9, 15, 35, 120, 600, 4e3, 3e4, 3e5])
_FARTHER = np.array([1.5, 3, 10, 100, 1e4, 1e9])[:, None]
_NODES, _WEIGHTS = legendre_rule(14)
_DEPTH = 24  # nats: what a panel holds below this, from its highest end, is left out


class Event(NamedTuple):
    """That theta lies in an interval. `closed` says which ends belong to it."""

    low: float
    high: float
    closed: tuple[bool, bool]

    def holds(self, theta: Floats) -> FloatArray:
        above = theta >= self.low if self.closed[0] else theta > self.low
        below = theta <= self.high if self.closed[1] else theta < self.high
        return np.logical_and(above, below).astype(float)


class RowLikelihoods:
    """Each row's likelihood as a function of theta, and the values of theta that resolve it."""

    def __init__(self, data: Likelihood, near: FloatArray) -> None:
        self.data, self.link, self.near = with_ordinary_rows(data), data.link, near
        self.flat = data.silent if data.silent.any() else None
        self.reach = self.link.reach()

    def position(self, theta: FloatArray) -> FloatArray:
        return theta if self.link.linear else np.clip(self.link.forward(theta), *self.reach)

    def log_likelihood(self, theta: FloatArray, which: IntArray | slice = EVERY) -> FloatArray:
        values = (self.data if which is EVERY else self.data[which]).log_density(theta)
        return values if self.flat is None else np.where(self.flat[which], 0.0, values)

    @cached_property
    def marks(self) -> FloatArray:
        estimate, se, _ = self.data.normal_approximation()
        near = self.position(self.near)
        if self.flat is not None:
            estimate = np.where(self.flat, near, estimate)
        ladders = [ladder(estimate, se, _AROUND_PEAK).T, ladder(near, se, np.array([0.3])).T]
        if not self.link.linear:  # within a few units, the link's own bends matter too
            ladders.append(ladder(estimate, 1, np.array([1.1, 2.7, 7, 17])).T)
        positions = np.vstack(ladders)
        if self.link.half_line:  # leave room beyond, to see whether a bound runs away
            positions = np.minimum(positions, np.maximum(estimate, near) + 60)
        return self.link.inverse(np.clip(positions, *self.reach))

    def highest(self, low: float, high: float) -> tuple[FloatArray, FloatArray]:
        """The greatest log likelihood on a closed interval, and where it is."""
        low, high = max(low, float(self.link.low)), min(high, float(self.link.high))
        if (mode := self.data.mode) is None:
            grid = np.sort(np.clip(self.marks, low, high), axis=0)
            return maximise(self.log_likelihood, grid, floor=1e-12)[:2]
        peak = np.clip(mode, low, high)
        return self.log_likelihood(peak), peak

    def integrate(
        self, start: FloatArray, stop: FloatArray, which: IntArray | slice
    ) -> tuple[FloatArray, FloatArray]:
        """The log integral of the likelihood over one panel, and the mean of theta under it."""
        start, stop = self.position(start), self.position(stop)
        plain = self.link.linear

        def integrand(position: FloatArray) -> tuple[FloatArray, FloatArray]:
            theta = self.link.inverse(position)
            values = self.log_likelihood(theta, which)
            return values if plain else values + self.link.log_slope(position), theta

        rise = np.subtract(*integrand(np.array([stop, start]))[0])
        origin, width = np.where(rise > 0, stop, start), np.where(rise > 0, -1, 1) * (stop - start)
        steep = (np.abs(rise) > _DEPTH) & np.isfinite(rise)
        width = np.where(steep, width * _DEPTH / np.abs(rise), width)
        values, theta = integrand(origin + np.multiply.outer(_NODES, width))
        top = np.maximum(values.max(axis=0), -1e300)
        values -= top
        np.exp(np.maximum(values, -200, out=values), out=values)
        mass = np.einsum("k,k...->...", _WEIGHTS, values)
        mean = np.einsum("k,k...,k...->...", _WEIGHTS, values, theta) / mass
        return log(mass * np.abs(width)) + top, mean


class Atoms:
    """Point masses anywhere: the extreme members of the class of all distributions."""

    def __init__(self, rows: RowLikelihoods, event: Event | None) -> None:
        self.rows, self.event = rows, event

    def best(self, objective: Objective, floor: Floats = 0.0) -> FloatArray:
        if self.event is not None:
            return np.fmax.reduce([objective(*member, EVERY) for member in self._likeliest])
        rows, grid = self.rows, self._grid
        values = objective(self._heights, grid, EVERY)
        found, _, _ = maximise(
            lambda at, own: objective(rows.log_likelihood(at, own), at, own),
            grid,
            floor,
            values=values,
        )
        for end, last, inner in ((rows.link.low, 0, 1), (rows.link.high, -1, -2)):
            if np.isinf(end):
                found = _unless_unbounded(found, values[last], values[inner], floor)
        return found

    @cached_property
    def _grid(self) -> FloatArray:
        rows, link = self.rows, self.rows.link
        span = np.abs(rows.marks - rows.near).max(axis=0) * _FARTHER[-2:]
        ends = np.clip(rows.near + np.vstack([span, -span]), link.low, link.high)
        return np.sort(np.vstack([rows.marks, ends]), axis=0)

    @cached_property
    def _heights(self) -> FloatArray:
        return self.rows.log_likelihood(self._grid)

    @cached_property
    def _likeliest(self) -> list[tuple[FloatArray, float]]:
        """For a probability, only the likeliest atoms inside and outside the interval count."""
        event, link = self.event, self.rows.link
        assert event is not None
        pieces = [(-np.inf, event.low), (event.low, event.high), (event.high, np.inf)]
        pieces = [(max(low, float(link.low)), min(high, float(link.high))) for low, high in pieces]
        members = []
        for inside, (low, high) in zip((0.0, 1.0, 0.0), pieces, strict=True):
            if low < high or (low == high and np.isfinite(low) and event.holds(low) == inside):
                members.append((self.rows.highest(low, high)[0], inside))
        return members


class Uniforms:
    """Uniforms that reach a distance z from the mode, on one of `sides` or on both."""

    def __init__(
        self, rows: RowLikelihoods, event: Event | None, mode: FloatArray, sides: tuple
    ) -> None:
        self.rows, self.event, self.mode, self.sides = rows, event, mode, sides
        room = [rows.link.high - mode if side > 0 else mode - rows.link.low for side in sides]
        self.limit = np.minimum.reduce(room)
        peak, beside = rows.marks[len(_AROUND_PEAK) :][:2]
        self.step = np.abs(beside - peak)
        cuts = [np.abs(cut - mode) for cut in (event or ())[:2] if np.isfinite(cut)]
        marks = np.abs(np.vstack([rows.marks, rows.near]) - mode)
        # The best uniform may end well beyond a likelihood, or an interval, that is narrow.
        past = np.max([np.abs(peak - mode), *cuts], axis=0) * _FARTHER
        grid = [marks, 0 * mode, self.step / 4, past, marks.max(axis=0) * _FARTHER[-2:]]
        grid += [cut + self.step * steps for cut in cuts for steps in (0, 1.5, 5)]
        # An extreme often lies on a cut, at a kink, which the search would be slow to close in on.
        grid += [cut + side * 1e-11 * (self.step + cut) for cut in cuts for side in (-1, 1)]
        # Counted from the far end, so that a short grid is padded with distances of 0.
        self.grid = np.ascontiguousarray(
            -distinct(-np.clip(np.vstack(grid), 0, self.limit).T).T[::-1]
        )

    @cached_property
    def _table(self) -> tuple[FloatArray, FloatArray]:
        """The likelihood's log integral out to each distance, and the quantity's mean under it."""
        totals = [(self.mode - np.inf, 0 * self.mode)]
        for part in blocks(len(self.grid) - 1, len(_NODES) * len(self.mode)):
            for panel in zip(
                *self._between(self.grid[:-1][part], self.grid[1:][part], EVERY), strict=True
            ):
                totals.append(_joined(*totals[-1], *panel))
        log_mass, mean = zip(*totals, strict=True)
        return np.array(log_mass), np.array(mean)

    def _quantity(self, theta: FloatArray) -> FloatArray:
        return theta if self.event is None else self.event.holds(theta)

    def _between(
        self, near: FloatArray, far: FloatArray, which: IntArray | slice
    ) -> tuple[FloatArray, FloatArray]:
        """The same two things between two distances that lie within one panel."""
        start, stop = (self.mode[which] + np.multiply.outer(self.sides, z) for z in (near, far))
        log_mass, mean = self.rows.integrate(start, stop, which)
        if self.event is not None:  # its ends are on the grid, so a panel is all in or all out
            mean = self.event.holds((start + stop) / 2)
        if len(self.sides) == 1:
            return log_mass[0], mean[0]
        return _joined(log_mass[0], mean[0], log_mass[1], mean[1])

    @cached_property
    def _vanishing(self) -> tuple[FloatArray, FloatArray]:
        """The limit as z falls to 0. It differs from the atom if an interval ends at the mode."""
        beside = [self._quantity(np.nextafter(self.mode, side * np.inf)) for side in self.sides]
        limit = np.where(self.limit > 0, np.mean(beside, axis=0), self._quantity(self.mode))
        return self.rows.log_likelihood(self.mode), limit

    def _member(
        self, z: FloatArray, log_mass: FloatArray, mean: FloatArray, which: IntArray | slice
    ) -> tuple[FloatArray, FloatArray]:
        # Far from 0 the ends are rounded: take the width that they really have, or else the limit.
        mode, (height, limit) = self.mode[which], self._vanishing
        sliver = z <= np.minimum(1e-8 * np.abs(mode), 1e-3 * self.step[which])
        width = sum(np.abs(mode + side * z - mode) for side in self.sides)
        return np.where(sliver, height[which], log_mass - log(width)), np.where(
            sliver, limit[which], mean
        )

    def at(self, z: FloatArray, which: IntArray | slice = EVERY) -> tuple[FloatArray, FloatArray]:
        """The log marginal and the quantity's posterior expectation under these members."""
        panel = np.maximum((self.grid[:, None, which] < z).sum(axis=0) - 1, 0)
        rows = np.arange(len(self.mode))[which]
        start, log_mass, mean = (column[panel, rows] for column in (self.grid, *self._table))
        return self._member(z, *_joined(log_mass, mean, *self._between(start, z, which)), which)

    @cached_property
    def _on_grid(self) -> tuple[FloatArray, FloatArray]:
        return self._member(self.grid, *self._table, EVERY)

    def search(self, objective: Objective, floor: Floats = 0.0) -> tuple[FloatArray, FloatArray]:
        """The highest value of the objective, and the distance z that gives it."""
        values = objective(*self._on_grid, EVERY)
        blur = 1e-14 * np.abs(self.mode)  # distances inherit the rounding of the mode
        found, z, _ = maximise(
            lambda z, own: objective(*self.at(z, own), own), self.grid, floor, blur, values
        )
        if self.event is None and len(self.sides) == 1 and np.isinf(self.limit).all():
            found = _unless_unbounded(found, values[-1], values[-2], floor)
        return found, z

    def best(self, objective: Objective, floor: Floats = 0.0) -> FloatArray:
        atom = objective(self._vanishing[0], self._quantity(self.mode), EVERY)
        return np.fmax(self.search(objective, floor)[0], atom)


class NormalUniforms(Uniforms):
    """The commonest case, the mean under normal errors, by formula: it is three times as fast."""

    def at(self, z: FloatArray, which: IntArray | slice = EVERY) -> tuple[FloatArray, FloatArray]:
        data, mode = self.rows.data[which], self.mode[which]
        x, se = data.estimate, data.se  # type: ignore[attr-defined]
        low, high = (mode + side * z if side in self.sides else mode for side in (-1, 1))
        # Reflected so that the interval lies mostly above the estimate, where no tail cancels.
        centre, half = (low - x + (high - x)) / (2 * se), (high - low) / (2 * se)
        near, far = np.abs(centre) - half, np.abs(centre) + half
        depth = np.maximum(near, 0) ** 2 / 2
        heights = [np.exp(np.maximum(depth - end * end / 2, -700)) for end in (near, far)]
        tails = [
            h * erfcx(np.abs(end) * 0.5**0.5) for h, end in zip(heights, (near, far), strict=True)
        ]
        area = (np.where(near < 0, 2 - tails[0], tails[0]) - tails[1]) / 2
        shift = (heights[0] - heights[1]) / (area * np.sqrt(2 * np.pi))
        log_marginal, mean = (
            np.log(area / (high - low)) - depth,
            x + se * np.copysign(shift, centre),
        )
        sliver, atom = half * (1 + np.abs(centre)) < 1e-4, self._vanishing[0][which]
        return np.where(sliver, atom, log_marginal), np.where(sliver, mode, mean)

    @cached_property
    def _on_grid(self) -> tuple[FloatArray, FloatArray]:
        parts = [self.at(self.grid[part]) for part in blocks(len(self.grid), 4 * len(self.mode))]
        return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])


def families(
    rows: RowLikelihoods, shape: str, mode: FloatArray, event: Event | None
) -> list[Atoms | Uniforms]:
    """The lines of members along which a class has its extremes."""
    if shape == "any":
        return [Atoms(rows, event)]
    sides = [(-1, 1)] if shape == "symmetric" else [(-1,), (1,)]
    normal = event is None and rows.flat is None and rows.data.gaussian
    return [(NormalUniforms if normal else Uniforms)(rows, event, mode, own) for own in sides]


def _joined(
    log_a: FloatArray, mean_a: FloatArray, log_b: FloatArray, mean_b: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Two stretches as one. NumPy's logaddexp would be several times slower."""
    top = np.maximum(np.maximum(log_a, log_b), -1e300)
    a, b = np.exp(log_a - top), np.exp(log_b - top)
    return top + log(a + b), (a * mean_a + b * mean_b) / np.maximum(a + b, 1)


def _unless_unbounded(
    found: FloatArray, last: FloatArray, inner: FloatArray, floor: Floats
) -> FloatArray:
    """A gain that still doubles at the far end of the grid has no bound."""
    return np.where((last >= found) & (last > 2 * inner) & (inner > floor), np.inf, found)
