"""The hyperparameters that are left, the shape's and the groups' sds: maximised or integrated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from ...numerics.arrays import BoolArray, FloatArray, Floats, normalise
from ...numerics.newton import Optimum, Taylor, ascend, stencil
from ..parametric.hyperparameters import Hyperparameter
from ..parametric.transforms import Transform, fixed_value, make_transform
from ..request import Request
from .centre import CentreFit, Linearised
from .effects import Predictor, inverse
from .shape import KernelMixture

ScaleValues = Mapping[str, float]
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
    means: FloatArray  # (points, combinations): of the combinations of coefficients asked for
    variances: FloatArray


@dataclass(eq=False)
class VarianceComponents:
    centre: CentreFit
    shape_at: Callable[[ScaleValues], KernelMixture]
    axes: Sequence[Transform]
    fixed: ScaleValues
    names: Mapping[int, str]  # of each factor's sd, by column
    method: str
    dispersion: tuple[Floats, Floats] = 0.0, 0.0  # each row's log spread and nulls' log odds
    # The rows under the last few shapes, since a new sd for the groups needs no new scores.
    _rows: dict[tuple, tuple[KernelMixture, Linearised]] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        centre: CentreFit,
        shape_at: Callable[[ScaleValues], KernelMixture],
        axes: Sequence[Transform],
        fixed: ScaleValues,
        request: Request,
        method: str,
    ) -> Self:
        """The shape's free and fixed hyperparameters, joined by the sd of each factor's effects.

        That has a wider hyperprior than a shape's, since a few groups often agree by chance.
        """
        frame, axes, fixed, bayes = centre.frame, list(axes), dict(fixed), method == "hierarchical"
        names = {own.column: f"sd_{request.terms[own.column].name}" for own in frame.factors}
        unit, link = np.array([_GROUPS_UNIT * frame.unit]), frame.data.link
        for name in names.values():
            own = Hyperparameter(name, "spread", power=2)
            if (value := fixed_value(own, request)) is None:
                axes.append(make_transform(own, request, frame.data_scale, unit, link, bayes))
            else:
                fixed[name] = value
        return cls(centre, shape_at, axes, fixed, names, method)

    def values(self, point: FloatArray) -> dict[str, float]:
        own = {axis.name: axis.value(point[i]).item() for i, axis in enumerate(self.axes)}
        return {**self.fixed, **own}

    def _split(self, point: FloatArray) -> tuple[ScaleValues, dict[int, float]]:
        """The shape's values, and the groups' sds by column."""
        values = self.values(point)
        sds = {column: values.pop(name) for column, name in self.names.items()}
        return values, sds

    def at(self, point: FloatArray) -> tuple[float, Node]:
        """The log posterior."""
        values, sds = self._split(point)
        if (key := tuple(values.values())) not in self._rows:
            shape, self._rows = self.shape_at(values), dict(list(self._rows.items())[-2:])
            expansion = self.centre.expanded(shape, *self.dispersion)
            self._rows[key] = shape, self.centre.linearised(expansion)
        shape, rows = self._rows[key]
        value, solved = self.centre.evidence(rows, sds, integrated=self.method != "ml2")
        value += sum(np.sum(axis.log_density(point[i])) for i, axis in enumerate(self.axes))
        node = Node(shape, tuple(own.predictor for own in solved))
        return (value if np.isfinite(value) else -np.inf), node

    def maximise(self, start: ScaleValues, tolerance: float) -> Optimum:
        """Climb with the cavities held, and renew them there, until they stay."""
        start = {**start, **{self.names[column]: sd for column, sd in self.centre.sds.items()}}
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
            ceiling = np.minimum(high, self._trusted(optimum.point))
            if self.axes:
                found = ascend(local, optimum.point[None], low, ceiling, tolerance, 40)
                optimum = Optimum(*(part[0] for part in found))
            held = ((optimum.point >= ceiling) & (ceiling < high)).any()
            if self._renew(optimum.point) < 10 * tolerance and not held:
                break
        return optimum

    def _trusted(self, point: FloatArray) -> FloatArray:
        """How far held cavities vouch for the groups' sds. A flat message promises without end."""
        values, unit = self.values(point), self.centre.frame.unit
        return np.array(
            [
                axis.coordinate(2 * values[axis.name] + unit).item()
                if axis.name in self.names.values()
                else np.inf
                for axis in self.axes
            ]
        )

    def _renew(self, point: FloatArray) -> float:
        """Returns how many nats the old cavities can have cost."""
        (values, self.centre.sds), self._rows = self._split(point), {}
        shape, frame = self.shape_at(values), self.centre.frame
        gained = self.centre.refresh(self.centre.expanded(shape, *self.dispersion))
        exact = frame.data.gaussian and len(shape.weights) == len(frame.nests) == 1
        return 0.0 if exact else gained

    def integrate(self, optimum: Optimum, combinations: FloatArray) -> Grid:
        """On a product grid; or at the mode alone, for a plug-in method or a sharp posterior."""
        mode, sds, log_volume = optimum.point, 0 * optimum.point, 0.0
        if self.axes and self.method == "hierarchical":
            covariance, log_volume = inverse(np.eye(len(mode)) / 4 - optimum.hessian)
            sds = np.sqrt(np.diag(covariance))
        if wide := np.count_nonzero(sds > SHARP):
            top, size = self.at(mode)[0], _POINTS.get(int(wide), 5)
            rules = [self._line(mode, top, i, sd, size) for i, sd in enumerate(sds)]
            sds, log_volume = 0 * sds, 0.0
        else:
            rules = [(own, np.sqrt([2 * np.pi])) for own in mode[:, None]]
        lines = [line for line, _ in rules]
        points = np.array(list(product(*lines)))
        found = [
            (value, node.shape.moments[1], *_moments(node, combinations))
            for value, node in map(self.at, points)
        ]
        values, *columns = map(np.array, zip(*found, strict=True))
        values[self._unvouched(mode, lines, values)] = -np.inf
        log_spacings = np.log(list(product(*(spacings for _, spacings in rules)))).sum(axis=1)
        weights, log_evidence = normalise(values + log_spacings)
        return Grid(lines, points, weights, float(log_evidence + log_volume), sds, *columns)

    def _unvouched(
        self, mode: FloatArray, lines: Sequence[FloatArray], values: FloatArray
    ) -> BoolArray:
        """The grid's points from where the posterior rises again, past what is trusted."""
        values = values.reshape([len(line) for line in lines])
        found = np.zeros(values.shape, bool)
        for i, past in enumerate(map(np.greater, lines, self._trusted(mode))):
            along = np.moveaxis(values, i, -1)
            rose = (along[..., 1:] > along[..., :-1]) & past[1:]
            np.moveaxis(found, i, -1)[..., 1:] |= np.logical_or.accumulate(rose, axis=-1)
        return found.ravel()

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


def _moments(node: Node, combinations: FloatArray) -> FloatArray:
    """The means and variances of these combinations of the basis's coefficients."""
    moments = np.zeros((2, len(combinations)))
    for predictor in node.centres:
        own = combinations[:, predictor.functions]
        moments += own @ predictor.coefficients, ((own @ predictor.covariance) * own).sum(axis=1)
    return moments
