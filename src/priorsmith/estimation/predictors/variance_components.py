"""The hyperparameters that are left, the shape's and the groups' sds: maximised or integrated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from ...numerics.arrays import FloatArray, normalise
from ...numerics.newton import Optimum, Taylor, ascend, stencil
from ..parametric.hyperparameters import Hyperparameter
from ..parametric.transforms import Transform, fixed_value, make_transform
from ..request import Request
from .centre import CentreFit, Linearised
from .effects import Predictor, inverse
from .model_frame import ModelFrame
from .shape import Expansion, KernelMixture

Values = Mapping[str, float]
SHARP = 0.1  # a posterior this narrow along an axis is close to normal
_GROUPS_UNIT = 3.0
_STEP = 1e-3
_PROBES = 3.0, 4.5, 7.0, 11.0  # in sds
_NEGLIGIBLE = 7.0  # nats below the mode
_POINTS = {1: 15, 2: 11, 3: 7}  # along each wide axis, by their number
_CUTS = {1: (), 2: (0.6,), 3: (0.25, 0.8), 4: (0.15, 0.55, 0.9)}  # of an axis's mass, into nodes
_MOST_ROW_NODES = 60_000


class Node(NamedTuple):
    """The shape and the centre's posterior at one value of the hyperparameters."""

    shape: KernelMixture
    centres: tuple[Predictor, ...]  # one for each nest


class Grid(NamedTuple):
    """Points in the order of `itertools.product`."""

    lines: Sequence[FloatArray]  # each axis's coordinates
    points: FloatArray
    weights: FloatArray
    log_evidence: float
    sds: FloatArray  # what each point leaves out of the spread along each axis
    widths: FloatArray  # the sd of each point's shape
    reported: FloatArray  # (2, points, combinations): the means and variances asked for


def group_axes(
    frame: ModelFrame, names: Mapping[int, str], request: Request, bayes: bool
) -> tuple[list[Transform], dict[str, float]]:
    """The sd of each factor's effects, as a free axis or a fixed value.

    Its default hyperprior is wider than a shape's, since a few groups often agree by chance.
    """
    axes, fixed, unit = [], {}, np.array([_GROUPS_UNIT * frame.unit])
    for name in names.values():
        own = Hyperparameter(name, "spread", power=2)
        if (value := fixed_value(own, request)) is None:
            axes.append(
                make_transform(own, request, frame.data_scale, unit, frame.data.link, bayes)
            )
        else:
            fixed[name] = value
    return axes, fixed


@dataclass(eq=False)
class VarianceComponents:
    centre: CentreFit
    axes: Sequence[Transform]
    fixed: Values
    names: Mapping[int, str]  # of each factor's sd, by column
    placed: Callable[[Values], tuple[KernelMixture, Expansion]]
    integrated: bool = True  # whether the coefficients are, or are held at their best
    _rows: dict[tuple[float, ...], tuple[KernelMixture, Linearised]] = field(default_factory=dict)

    def values(self, point: FloatArray) -> dict[str, float]:
        own = {axis.name: axis.value(point[i]).item() for i, axis in enumerate(self.axes)}
        return {**self.fixed, **own}

    def sds(self, values: Values) -> dict[int, float]:
        return {column: values[name] for column, name in self.names.items()}

    def at(self, point: FloatArray) -> tuple[float, Node]:
        """The log posterior. The rows are scored again only when the shape has changed."""
        values = self.values(point)
        key = tuple(value for name, value in values.items() if name not in self.names.values())
        if key not in self._rows:
            shape, expansion = self.placed(values)
            self._rows = dict(list(self._rows.items())[-2:])
            self._rows[key] = shape, self.centre.linearised(expansion)
        shape, rows = self._rows[key]
        value, solved = self.centre.evidence(rows, self.sds(values), self.integrated)
        value += sum(np.sum(axis.log_density(point[i])) for i, axis in enumerate(self.axes))
        node = Node(shape, tuple(own.predictor for own in solved))
        return (value if np.isfinite(value) else -np.inf), node

    def rough(self, start: Values) -> dict[str, float]:
        """`start` for the shape, with the groups' sds after a few rounds of their own."""
        for _ in range(4):
            self.centre.refresh(self.placed({**start, **self.fixed})[1])
            self.centre.rescale_groups()
        return {**start, **{self.names[column]: sd for column, sd in self.centre.sds.items()}}

    def plug_in(self, optimum: Optimum, report: Callable[[Node], FloatArray]) -> Grid:
        """The mode alone."""
        mode, (top, node) = optimum.point, self.at(optimum.point)
        widths, reported = np.array([node.shape.moments[1]]), report(node)[:, None]
        return Grid(list(mode[:, None]), mode[None], np.ones(1), top, 0 * mode, widths, reported)

    def maximise(self, start: Values, tolerance: float) -> Optimum:
        """Climb with the cavities held, and renew them there, until they stay."""
        low, high = np.array([np.ravel(axis.box()) for axis in self.axes]).reshape(-1, 2).T
        point = np.array([axis.coordinate(start[axis.name]).item() for axis in self.axes])
        point = np.clip(np.nan_to_num(point), low, high)
        offsets, first, second = stencil(len(point))

        def local(points: FloatArray) -> Taylor:
            # A stencil at a boundary steps back inside, and extrapolates.
            middle = np.clip(points[0], low + _STEP, high - _STEP)
            found = np.array([self.at(middle + _STEP * offset)[0] for offset in offsets])
            gradient, hessian = first @ (found - found[0]), second @ (found - found[0])
            gradient, hessian, back = gradient / _STEP, hessian / _STEP**2, points[0] - middle
            value = found[0] + back @ (gradient + hessian @ back / 2)
            taylor = value, gradient + hessian @ back, hessian, np.eye(len(back)) / 2
            return Taylor(*(np.array(part)[None] for part in taylor))

        optimum = Optimum(point, np.zeros(()), np.zeros((0, 0)))
        for _ in range(12):
            if self.axes:
                found = ascend(local, optimum.point[None], low, high, tolerance, 40)
                optimum = Optimum(*(part[0] for part in found))
            if self._renew(self.values(optimum.point)) < 10 * tolerance:
                break
        return optimum

    def _renew(self, values: Values) -> float:
        """Returns how many nats the old cavities can have cost."""
        self.centre.sds, self._rows = self.sds(values), {}
        shape, expansion = self.placed(values)
        gained, frame = self.centre.refresh(expansion), self.centre.frame
        exact = frame.data.gaussian and len(shape.weights) == len(frame.nests) == 1
        return 0.0 if exact else gained

    def integrate(self, optimum: Optimum, report: Callable[[Node], FloatArray]) -> Grid:
        """On a product grid; or at the mode alone, if the posterior is sharp along every axis."""
        mode, count = optimum.point, len(optimum.point)
        covariance, log_volume = inverse(np.eye(count) / 4 - optimum.hessian) if count else (0, 0)
        sds = np.sqrt(np.diag(covariance)) if count else np.zeros(0)
        alone = self.plug_in(optimum, report)
        top = alone.log_evidence
        if not (sds > SHARP).any():
            log_evidence = top + log_volume + count * np.log(2 * np.pi) / 2
            return alone._replace(log_evidence=log_evidence, sds=sds)
        size = _POINTS.get(int((sds > SHARP).sum()), 5)
        lines, spacings = zip(
            *(self._line(mode, top, i, sds[i], size) for i in range(count)), strict=True
        )
        points = np.array(list(product(*lines)))
        found = [
            (value, node.shape.moments[1], report(node)) for value, node in map(self.at, points)
        ]
        values, widths, reported = zip(*found, strict=True)
        log_spacings = np.log(list(product(*spacings))).sum(axis=1)
        weights, log_evidence = normalise(np.array(values) + log_spacings)
        columns = 0 * sds, np.array(widths), np.stack(reported, axis=1)
        return Grid(lines, points, weights, float(log_evidence), *columns)

    def _line(
        self, mode: FloatArray, top: float, i: int, sd: float, size: int
    ) -> tuple[FloatArray, FloatArray]:
        """Coordinates along one axis, and the length that each stands for."""
        if sd <= SHARP:  # Gauss-Hermite
            lengths = np.sqrt(2 * np.pi) / 6 * np.array([np.exp(1.5), 4, np.exp(1.5)])
            return mode[i] + sd * np.sqrt(3) * np.arange(-1, 2), sd * lengths
        ends = []
        for side, limit in zip((-1, 1), np.ravel(self.axes[i].box()), strict=True):
            for probe in _PROBES:
                reach = min(probe * sd, 7, abs(limit - mode[i]))
                point = mode + side * reach * (np.arange(len(mode)) == i)
                if self.at(point)[0] < top - _NEGLIGIBLE:
                    break
            ends.append(side * np.arcsinh(reach / (2 * sd)))
        t = np.linspace(ends[0], ends[1], size)
        return mode[i] + 2 * sd * np.sinh(t), 2 * sd * np.cosh(t) * (t[1] - t[0])

    def nodes(self, grid: Grid) -> tuple[FloatArray, list[Node]]:
        """A few weighted nodes that stand for the grid: fewer, the more rows there are to serve."""
        wide = [i for i, line in enumerate(grid.lines) if len(line) > 3]
        room = min(_MOST_ROW_NODES / len(self.centre.frame.weights), 32)
        cuts = _CUTS[int(np.clip(room ** (1 / max(len(wide), 1)), 1, 4))]
        cell = np.zeros(len(grid.weights), np.intp)
        for i in wide:
            place = np.searchsorted(grid.lines[i], grid.points[:, i])
            mass = np.bincount(place, grid.weights)
            cell = 4 * cell + np.searchsorted(cuts, np.cumsum(mass) - mass / 2)[place]
        mass = np.bincount(cell, grid.weights)
        kept, nodes = np.flatnonzero(mass > 1e-3), []
        # Each is at the root mean square of its widths, which keeps the priors' variances.
        spreads = [axis.hyperparameter for axis in self.axes]
        toward = np.array([own.power / 2 * (own.kind == "spread") for own in spreads])
        for own in kept:
            points, weights = grid.points[cell == own], grid.weights[cell == own] / mass[own]
            mean = weights @ points
            nodes.append(
                self.at(mean + toward * np.minimum(weights @ (points - mean) ** 2, 0.5))[1]
            )
        return mass[kept] / mass[kept].sum(), nodes
