"""Posteriors of what a user asks about, from the grid that integrated the scales."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ...distributions import Distribution, Mixture, Point
from ...likelihoods.base import NORMAL_ON_LINK
from ...numerics.arrays import FloatArray, Floats, log
from ...numerics.links import IDENTITY, Link
from ..parametric.hyperposterior import along_axis
from .effects import sums_by
from .scales import Node, ScaleGrid, Scales


@dataclass(frozen=True)
class Marginals:
    """A `Hyperposterior` that is already worked out."""

    found: Mapping[str, Distribution]

    def distributions(self) -> dict[str, Distribution]:
        return dict(self.found)


def combining(combinations: FloatArray) -> Callable[[Node], FloatArray]:
    """The means and variances of these combinations of the basis's coefficients, at a node."""

    def report(node: Node) -> FloatArray:
        moments = np.zeros((2, len(combinations)))
        for predictor in node.centres:
            own = combinations[:, predictor.functions]
            moments += (
                own @ predictor.coefficients,
                ((own @ predictor.covariance) * own).sum(axis=1),
            )
        return moments

    return report


def mixed(
    weights: FloatArray, mean: FloatArray, variance: Floats, link: Link = IDENTITY
) -> Mixture:
    """Normals on the link scale, (components, batch), with a weight for each component."""
    sd = np.sqrt(np.maximum(variance, 1e-200)) + 0 * mean
    return Mixture.of(weights[:, None], NORMAL_ON_LINK[link.name].of(mean, sd))


def of_combination(grid: ScaleGrid, i: int) -> Mixture:
    return mixed(grid.weights, *grid.reported[:, :, i, None])


def of_axes(scales: Scales, grid: ScaleGrid) -> dict[str, Distribution]:
    """Each free or fixed hyperparameter's posterior, as a batch of one."""
    found: dict[str, Distribution] = {
        name: Point.of(np.array([value])) for name, value in scales.fixed.items()
    }
    for i, (axis, line) in enumerate(zip(scales.axes, grid.lines, strict=True)):
        mass = sums_by(np.searchsorted(line, grid.points[:, i]), grid.weights, len(line))
        if len(line) <= 3:  # it is sharp, and so normal
            mean = mass @ line
            sd = np.sqrt(mass @ (line - mean) ** 2 + grid.sds[i] ** 2)
            z = np.linspace(-5, 5, 11)
            line, mass = mean + sd * z, np.exp(-z * z / 2)
        found[axis.name] = along_axis(axis.link, axis.shift + axis.stretch * line, log(mass))
    return found
