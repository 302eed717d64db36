"""A density with no closed form, held at quadrature nodes."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from ..errors import InputError
from ..numerics.arrays import FloatArray, Floats, IntArray, log
from ..numerics.caching import cached_property
from ..numerics.links import Link
from ..numerics.polynomials import polynomial_at, powers_through
from ..numerics.quadrature import ORDER, PANEL_NODES, PANEL_WEIGHTS, panel_rule
from ..numerics.roots import solve_increasing
from .base import Change, Distribution

_MOST_PIECES = 12
_TO_POWERS = powers_through(2 * PANEL_NODES - 1, np.eye(ORDER))


@dataclass(frozen=True, eq=False, repr=False)
class Tabulated(Distribution):
    """A density on (low, high), tabulated on the scale of `Link(low, high)`.

    `edges` (..., panels + 1) bound the panels. `log_density` (..., panels, nodes) is the log
    density of the linked value at each panel's Gauss-Legendre nodes; between them it is a
    polynomial, so a jump or a kink belongs on an edge.
    """

    low: FloatArray
    high: FloatArray
    edges: FloatArray
    log_density: FloatArray
    dear = True
    own_axes: ClassVar = {"edges": 1, "log_density": 2}

    def __post_init__(self) -> None:
        for name, value in self.parameters.items():
            self.__dict__[name] = np.asarray(value, dtype=float)[()]
        fits = self.log_density.shape[-2:] == (self.edges.shape[-1] - 1, len(PANEL_NODES))
        if not (fits and np.all(self.low < self.high) and np.all(np.diff(self.edges) >= 0)):
            raise InputError("a table needs sorted edges, and a value at each node of each panel")
        if not np.allclose(self._panel_masses.sum(-1), 1, atol=1e-6):
            raise InputError("a tabulated density must integrate to 1")

    @classmethod
    def normalised(
        cls, link: Link, edges: FloatArray, log_values: FloatArray
    ) -> tuple[FloatArray, Self]:
        """The log integral of a function given at `panel_rule(edges)`, and the density it makes."""
        top = np.maximum(log_values.max(axis=(-2, -1)), -1e300)
        heights = np.exp(log_values - top[..., None, None]) @ PANEL_WEIGHTS
        total = log((heights * np.diff(edges)).sum(-1)) + top
        shift = np.where(np.isfinite(total), total, 0)[..., None, None]
        return total, cls.of(link.low, link.high, edges, np.maximum(log_values - shift, -1e4))

    def support(self) -> tuple[Floats, Floats]:
        return self.low, self.high

    def _link(self, axes: int = 0) -> Link:
        return Link(*(np.reshape(end, np.shape(end) + (1,) * axes) for end in self.support()))

    @cached_property
    def _masses(self) -> FloatArray:
        masses = np.exp(self.log_density)
        masses *= PANEL_WEIGHTS
        return masses * np.diff(self.edges)[..., None]

    @cached_property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        values = self._link(2).inverse(panel_rule(self.edges)[0])
        mean = (self._masses * values).sum((-2, -1))
        with np.errstate(over="ignore"):
            spread = np.sqrt(self._masses) * (values - mean[..., None, None])
            return mean, (spread**2).sum((-2, -1))

    def mean(self) -> FloatArray:
        return self._moments[0]

    def var(self) -> FloatArray:
        return self._moments[1]

    def as_atoms(self, blur: Change) -> tuple[FloatArray, FloatArray] | None:
        """Masses and their values, along a new first axis, that integrate any function which
        changes little within `blur(value)`. It is None if that would take too many.
        """
        link, widths = self._link(), np.moveaxis(np.diff(self.edges), -1, 0)
        masses = np.moveaxis(self._panel_masses, -1, 0)
        middles = np.moveaxis(self.edges[..., 1:], -1, 0) - widths / 2
        with np.errstate(all="ignore"):
            blurs = widths * np.exp(link.log_slope(middles)) / blur(link.inverse(middles))
            # A light panel may be coarser: the rule's error grows as a high power of its width.
            needed = np.nan_to_num(blurs * masses ** (1 / 6) / 3, posinf=0) * (masses > 1e-9)
        pieces = int(np.ceil(needed.max(initial=1)))
        if pieces > _MOST_PIECES:
            return None
        shares, weights = (a.ravel() for a in panel_rule(np.linspace(0, 1, pieces + 1)))
        used = masses.reshape(len(masses), -1).max(axis=1) > 1e-14
        left, widths = self.edges[..., :-1][..., used, None], np.diff(self.edges)[..., used, None]
        found = np.exp(self._between(self.log_density[..., used, :], shares)) * widths * weights
        found /= found.sum(axis=(-2, -1), keepdims=True)
        values = self._link(2).inverse(left + widths * shares)
        found, values = (a.reshape(*a.shape[:-2], -1) for a in (found, values))
        return np.moveaxis(found, -1, 0), np.moveaxis(values, -1, 0)

    def _locate(self, x: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
        """Each x's panel, its share of the way across, and the panel's node values."""
        position = self._link().forward(x)
        shape = np.broadcast_shapes(np.shape(position), self.batch_shape)
        rows = self.map(lambda value: value, shape)
        panel = (rows.edges[..., 1:-1] < np.expand_dims(position, -1)).sum(-1, keepdims=True)
        left, right = (np.take_along_axis(rows.edges, panel + i, -1)[..., 0] for i in (0, 1))
        values = np.take_along_axis(rows.log_density, panel[..., None], -2)[..., 0, :]
        return panel, (position - left) / np.maximum(right - left, 1e-300), values

    @staticmethod
    def _between(values: FloatArray, shares: FloatArray) -> FloatArray:
        """The polynomial through node values (..., nodes), at shares (..., count) of the panel."""
        powers = (_TO_POWERS @ values.reshape(-1, ORDER).T).reshape(ORDER, *values.shape[:-1], 1)
        total = polynomial_at(powers, 2 * shares - 1)
        # Where the density falls off a cliff the polynomial swings; it may not invent mass there.
        return np.minimum(total, values.max(-1, keepdims=True) + 2)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        _, share, values = self._locate(x)
        density = self._between(values, np.clip(share, 0, 1)[..., None])[..., 0]
        density = density - self._link().log_slope(self._link().forward(x))
        return np.where((share < 0) | (share > 1), -np.inf, density)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        panel, share, values = self._locate(x)
        part = self._part(values, np.clip(share, 0, 1), upper)
        masses = self._panel_masses
        order = np.arange(masses.shape[-1])
        counted = np.where(order == panel, part[..., None], (order > panel) == upper)
        return np.where(np.isnan(x), np.nan, np.minimum((masses * counted).sum(-1), 1))

    def _part(self, values: FloatArray, share: FloatArray, upper: bool) -> FloatArray:
        """The share of a panel's mass that lies below, or above, this share of the way across."""
        # The part towards the panel's thinner end is integrated, and the other is what is left:
        # a far tail keeps its digits, and the two tails sum to 1.
        falls, share = values[..., -1:] < values[..., :1], share[..., None]
        start, length = falls * share, np.where(falls, 1 - share, share)
        heights = np.exp(self._between(values, start + length * PANEL_NODES)) * length
        thin = np.fmin(heights @ PANEL_WEIGHTS / (np.exp(values) @ PANEL_WEIGHTS), 1)
        return np.where(falls[..., 0] == upper, thin, 1 - thin)

    @np.errstate(all="ignore")
    def _invert(self, p: FloatArray, upper: bool, last_step: float = 1e-5) -> FloatArray:
        """The panels' masses say in which one a quantile lies, and only that one is searched."""
        side, rows = -1 if upper else 1, np.arange(len(p))
        table = self.map(lambda value: value, p.shape)
        masses = table._panel_masses[:, ::side]
        reached = masses.cumsum(axis=1)
        passed = (reached < np.minimum(p, reached[:, -1])[:, None]).sum(axis=1)
        before = np.where(passed > 0, reached[rows, passed - 1], 0)
        goal = ((p - before) / masses[rows, passed]).clip(1e-300, 1)
        panel = masses.shape[1] - 1 - passed if upper else passed
        values = table.log_density[rows, panel]
        values = values - values.max(axis=1, keepdims=True)
        whole = np.exp(values) @ PANEL_WEIGHTS

        def evaluate(way: FloatArray, which: IntArray | slice) -> tuple[FloatArray, FloatArray]:
            """`way` is the share of the panel's width that lies within the tail."""
            share = np.clip(1 - way if upper else way, 0, 1)
            part = self._part(values[which], share, upper)
            density = np.exp(self._between(values[which], share[:, None])[:, 0]) / whole[which]
            return np.log(part / goal[which]) + (way - 1).clip(0), density / part

        way = solve_increasing(evaluate, goal.clip(0.02, 0.98), 0.25, last_step).clip(0, 1)
        left, right = table.edges[rows, panel], table.edges[rows, panel + 1]
        position = right - way * (right - left) if upper else left + way * (right - left)
        return self._link().inverse(position)

    def _log_far_tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return np.log(self._tail(x, upper))  # a table does not follow the density that far

    @cached_property
    def _panel_masses(self) -> FloatArray:
        return self._masses @ np.ones(ORDER)
