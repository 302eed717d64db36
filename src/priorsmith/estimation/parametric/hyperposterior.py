"""The marginal posterior of each hyperparameter, from the grid that integrated them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ...distributions import Distribution, Mixture, Point, Tabulated
from ...likelihoods.base import NORMAL_ON_LINK
from ...numerics.arrays import FloatArray, log_sum_exp
from ...numerics.links import IDENTITY, LOG, Link
from ...numerics.polynomials import polynomial_at, powers_through
from ...numerics.quadrature import PANEL_NODES
from .integration import QuadratureGrid, coefficient_moments
from .marginal_likelihood import MarginalLikelihood

_NEIGHBOURS = 8


@dataclass(frozen=True, eq=False, repr=False)
class PowerTailed(Tabulated):
    """A tabulated density whose moments are infinite from the order `tail` up."""

    tail: FloatArray
    own_axes: ClassVar = Tabulated.own_axes

    def mean(self) -> FloatArray:
        return np.where(self.tail < 1.05, np.inf, super().mean())[()]

    def var(self) -> FloatArray:
        return np.where(self.tail < 2.05, np.inf, super().var())[()]


class _Along(NamedTuple):
    """An axis's log mass at link positions: (earlier axes' nodes, groups, this axis's nodes)."""

    link: Link
    positions: FloatArray
    log_mass: FloatArray
    tail: FloatArray


class _Across(NamedTuple):
    """A quantity that is about normal on its link at each node: all (nodes, groups)."""

    link: Link
    mean: FloatArray
    sd: FloatArray


@dataclass(frozen=True, eq=False)
class GridHyperposterior:
    weights: FloatArray  # (nodes, groups)
    marginals: Mapping[str, _Along | _Across]

    @classmethod
    def of(
        cls,
        model: MarginalLikelihood,
        grid: QuadratureGrid,
        counts: Sequence[int],
        tails: Sequence[FloatArray],
    ) -> "GridHyperposterior":
        """The grid has `counts` nodes along its axes, whose densities end with these `tails`."""
        around = np.repeat(grid.point[None], len(grid.offsets), axis=0)
        if model.intercept and model.sample.covariates is None:
            around[..., -1] += grid.offsets[:, None, None] * np.sqrt(grid.covariance[..., 0, 0])
        values = model.reported(around)
        log_mass, groups = log_sum_exp(grid.log_weights), grid.point.shape[1]
        marginals: dict[str, _Along | _Across] = {}
        for i, axis in enumerate(model.axes):
            shape = (math.prod(counts[:i]), counts[i], -1, groups)
            positions = (axis.shift + axis.stretch * grid.point[..., i]).reshape(shape)[:, :, 0].mT
            mass = log_sum_exp(np.moveaxis(log_mass.reshape(shape), 2, 0)).mT
            marginals[axis.name] = _Along(axis.link, positions, mass, tails[i])
            for name in values if axis.link.matches(LOG) else ():  # a multiple, as a Laplace's sd
                factor = values[name] / values[axis.name]
                if (factor > 0).all() and np.allclose(factor, factor[0, 0], atol=0):
                    moved = positions + np.log(factor[0, 0, :, None])
                    marginals[name] = _Along(LOG, moved, mass, tails[i])
            if axis.hyperparameter.square:
                squared = Link(axis.link.low**2, axis.link.high**2)
                doubled = squared.forward(axis.link.inverse(positions) ** 2)
                doubled = np.clip(doubled, *squared.reach())
                marginals[axis.hyperparameter.square] = _Along(squared, doubled, mass, tails[i] / 2)
        mean, covariance = coefficient_moments(grid, len(model.axes))
        sd = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
        centre = model.family.centre
        if centre and model.intercept:
            marginals[centre.name] = _Across(centre.link, model.base + mean[..., 0], sd[..., 0])
        for i, name in enumerate(model.slopes, model.intercept):
            marginals[name] = _Across(IDENTITY, mean[..., i], sd[..., i])
        within = np.exp(grid.log_weights - np.where(np.isfinite(log_mass), log_mass, 0)) + 1e-300
        within /= within.sum(axis=0)
        for name in values.keys() - marginals.keys():  # fixed or derived
            marginals[name] = _derived(values[name], within, counts)
        with np.errstate(invalid="ignore"):
            weights = np.nan_to_num(np.exp(log_mass - log_sum_exp(log_mass)), nan=1 / len(log_mass))
        return cls(weights, {name: marginals[name] for name in {**values, **marginals}})

    def distributions(self) -> dict[str, Distribution]:
        return {name: self._distribution(form) for name, form in self.marginals.items()}

    def _distribution(self, form: _Along | _Across) -> Distribution:
        if isinstance(form, _Along):
            return _interpolated(form)
        if not form.sd.any():
            return Point.of(form.mean[0])
        kind = NORMAL_ON_LINK[form.link.name]
        return Mixture.of(self.weights, kind.of(form.mean, np.maximum(form.sd, 1e-100)))


def _derived(values: FloatArray, shares: FloatArray, counts: Sequence[int]) -> _Across:
    """From its values at each node's centres. It is blurred to fill the gaps between nodes."""
    if (values == values[0, 0]).all():
        return _Across(IDENTITY, values[0], np.zeros(()))
    link = LOG if (values > 0).all() else IDENTITY
    positions = link.forward(values)
    middle = (shares * positions).sum(axis=0)
    sd = np.sqrt((shares * (positions - middle) ** 2).sum(axis=0))
    for axis in range(len(counts)):
        gaps = np.abs(np.gradient(middle.reshape(*counts, -1), axis=axis)).reshape(sd.shape)
        sd = np.maximum(sd, 0.35 * np.minimum(gaps, 1))
    return _Across(link, middle, sd)


def along_axis(link: Link, positions: FloatArray, log_mass: FloatArray) -> Distribution:
    """A batch of one density, from the masses of smoothly spaced positions on the link scale."""
    tail = np.full(1, np.inf)
    return _interpolated(_Along(link, positions[None, None], log_mass[None, None], tail))


def _interpolated(form: _Along) -> Distribution:
    """A density through the nodes: a local polynomial in the log, mixed over the earlier axes."""
    positions, count = form.positions, form.positions.shape[-1]
    top = np.maximum(form.log_mass.max(axis=-1, keepdims=True), -1e300)
    # Each node's mass is its density times its share of the line, a smooth function of its index.
    index, near = np.arange(count), min(_NEIGHBOURS, count)
    window = np.clip(index - near // 2 + 1, 0, count - near) + np.arange(near)[:, None]

    def around(values: FloatArray) -> FloatArray:
        return np.moveaxis(values[..., window], -2, 0)

    spacing = powers_through(around(index + 0 * top) - index, around(positions))[1]
    spacing = np.where(spacing > 0, spacing, np.gradient(positions, axis=-1))
    density = np.maximum(form.log_mass - top, -300) - np.log(np.maximum(spacing, 1e-300))
    density = np.where(spacing > 0, density, -300)

    with np.errstate(all="ignore"):
        powers = powers_through(around(positions) - positions, around(density))
        curve = polynomial_at(powers[..., :-1, None], np.diff(positions)[..., None] * PANEL_NODES)
    # Where the density plunges, the polynomial swings; there is next to no mass there.
    left, right = density[..., :-1, None], density[..., 1:, None]
    line = left + (right - left) * PANEL_NODES
    curve = np.where(np.abs(curve - line) < 0.25 + 0.1 * np.abs(right - left), curve, line)
    table = Tabulated.normalised(form.link, positions, curve)[1]
    pieces = PowerTailed.of(*table.parameters.values(), form.tail)
    with np.errstate(invalid="ignore"):
        mass = log_sum_exp(np.moveaxis(form.log_mass, -1, 0))
        return Mixture.of(np.nan_to_num(np.exp(mass - log_sum_exp(mass))), pieces).simplest()
