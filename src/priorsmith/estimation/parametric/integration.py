"""Deterministic quadrature over a model's hyperparameters.

The axes lie on a grid that is centred on the mode, scaled by its curvature and stretched by sinh,
which reaches polynomial tails with few nodes. At each node the coefficients are integrated about
their own conditional mode.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ...numerics.arrays import TINY, FloatArray, Floats, log, log_sum_exp, normalise, present
from ...numerics.newton import Optimum, ascend, inverse_root
from ...numerics.quadrature import gauss_rule, normal_rule
from ...numerics.special import LOG_ROOT_2PI
from .marginal_likelihood import MarginalLikelihood

_STRAIGHT = 2.0  # standard deviations within which the grid is nearly even
# The sds on an axis up to which 1, 2, ... nodes will do. Several axes need not be as exact as one.
_CONDENSED_AT = {1: (0.01, 0.05, 0.2, 0.6, 1.2), 2: (0.01, 0.12, 0.3, 0.6, 1.2)}
_WIDEST = 3.0  # the most that one standard deviation may span on an axis


@dataclass(frozen=True, eq=False)
class QuadratureGrid:
    point: FloatArray  # (nodes, groups, dimensions), with coefficients at their conditional mode
    covariance: FloatArray  # (nodes, groups, coefficients, coefficients)
    offsets: FloatArray  # (centres,)
    log_weights: FloatArray  # (centres, nodes, groups); their sum is the evidence

    @property
    def log_evidence(self) -> FloatArray:
        return log_sum_exp(log_sum_exp(self.log_weights))


def directions(model: MarginalLikelihood, optimum: Optimum) -> FloatArray:
    """One standard deviation along each axis given the earlier ones, (groups, axes, dimensions)."""
    d = len(model.axes)
    root = inverse_root(-optimum.hessian[..., ::-1, ::-1])[..., ::-1, ::-1][..., :d, :]
    on_line = np.array([axis.link.linear for axis in model.axes], bool)
    length = np.abs(np.where(on_line, 0, root[..., :d])).max(axis=-1, keepdims=True, initial=0)
    return root / np.maximum(length / _WIDEST, 1)


def standard_grid(low: Floats, high: Floats, count: int) -> tuple[FloatArray, FloatArray]:
    """Nodes from `low` to `high` standard deviations, (count, groups), and their log spacings."""
    t = np.linspace(np.arcsinh(low / _STRAIGHT), np.arcsinh(high / _STRAIGHT), count)
    return _STRAIGHT * np.sinh(t), np.log(_STRAIGHT * np.cosh(t) * (t[1] - t[0]))


def integrate(
    model: MarginalLikelihood,
    optimum: Optimum,
    rules: list[tuple[FloatArray, FloatArray]],
    centres: int,
    steps: int,
) -> QuadratureGrid:
    """The product of a `standard_grid` for each axis, the first varying slowest.

    With no `steps`, it is from the curvature at the mode alone: enough rows make that exact.
    """
    d, along = len(rules), directions(model, optimum)
    places = np.array(list(product(*(range(len(z)) for z, _ in rules))), np.intp)
    z, log_spacings = np.zeros((2, len(places), len(along), d))
    for i, rule in enumerate(rules):
        z[..., i], log_spacings[..., i] = (own[places[:, i]] for own in rule)
    point = optimum.point + np.einsum("ngi,gij->ngj", z, along)
    log_volume = (log_spacings + np.log(np.diagonal(along, axis1=1, axis2=2))).sum(axis=-1)
    if steps:
        grid = over_coefficients(model, optimum, point, centres, steps)
        return replace(grid, log_weights=grid.log_weights + log_volume)
    root = inverse_root(-optimum.hessian[..., d:, d:])
    offsets, weights = normal_rule(centres if root.shape[-1] else 1)
    density = optimum.value - (z * z).sum(axis=-1) / 2 + log_volume + _log_volume(root)
    covariance = np.broadcast_to(root.mT @ root, (len(point), *root.shape))
    return QuadratureGrid(point, covariance, offsets, np.log(weights)[:, None, None] + density)


def _log_volume(root: FloatArray) -> FloatArray:
    return np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(-1) + root.shape[-1] * LOG_ROOT_2PI


def over_coefficients(
    model: MarginalLikelihood, optimum: Optimum, point: FloatArray, centres: int, steps: int
) -> QuadratureGrid:
    """The posterior density at each point's coordinates, with its coefficients integrated out.

    One coefficient is integrated by Gauss-Hermite, and several by Laplace's method, which is exact
    for a normal prior on normal estimates.
    """
    d, k = len(model.axes), model.design.shape[-1]
    low, high = model.box
    outside = ((point[..., :d] < low[:, :d]) | (point[..., :d] > high[:, :d])).any(axis=-1)
    coordinates = np.clip(point[..., :d], low[:, :d], high[:, :d])
    if k == 0:
        density = np.where(outside, -np.inf, model.objective(coordinates))
        return QuadratureGrid(
            coordinates, np.zeros((*coordinates.shape[:-1], 0, 0)), np.zeros(1), density[None]
        )

    # The straight line through the mode is a good guess only near it.
    distance = np.abs(coordinates - optimum.point[..., :d]).max(axis=-1, keepdims=True, initial=0)
    guess = optimum.point[..., d:] + (point - optimum.point)[..., d:] / np.maximum(distance, 1)
    inner = ascend(
        model.holding(coordinates), guess, tolerance=1e-6 if k > 1 else 1e-4, steps=steps
    )
    root = _trusted_root(model, coordinates, inner.hessian)
    point = np.concatenate([coordinates, inner.point], axis=-1)
    offsets, weights = normal_rule(centres)
    z, log_weights = (a.reshape(-1, *[1] * inner.value.ndim) for a in (offsets, np.log(weights)))
    density = inner.value
    if k == 1 and model.sample.covariates is None:
        # Where the curvature is nearly flat, the hyperprior still bounds the width.
        root = np.minimum(root, 2 * present(model.prior).sd[..., None])
        density = model.objective(point[None], z * root[..., 0, 0]) + z**2 / 2
    volume = _log_volume(root)
    log_weights = np.where(outside, -np.inf, log_weights + density + volume)
    return QuadratureGrid(
        point, root.mT @ root, offsets, np.where(np.isnan(log_weights), -np.inf, log_weights)
    )


def _trusted_root(
    model: MarginalLikelihood, coordinates: FloatArray, hessian: FloatArray
) -> FloatArray:
    """R with R'R the coefficients' covariance, from the curvature at their mode.

    Under a mixture, or between their own kinks, a few rows can leave that curvature flat or upside
    down, which would pass for a vast volume. There a normal prior's curvature stands in.
    """
    root = inverse_root(-hessian)
    if not ((model.family.peaked or model.sample.data.kinks()) and model.prior):
        return root
    x, width = model.design, model.width(coordinates)
    precision = model.sample.weights / (model.sample.approximation.se**2 + width[..., None] ** 2)
    precision = precision.sum(-1, keepdims=True) if x.shape[1] == 1 else precision
    usual = inverse_root((x * precision[..., None]).mT @ x - model.prior.local(0 * root[..., 0])[2])
    pivots = np.diagonal(root @ -hessian @ root.mT, axis1=-2, axis2=-1)
    widened = np.diagonal(root, axis1=-2, axis2=-1) / np.diagonal(usual, axis1=-2, axis2=-1)
    limit = 1.6 if model.sample.data.link.linear else 4
    doubtful = ((pivots < 0.99) | (widened > limit)).any(axis=-1)
    return np.where(np.expand_dims(doubtful, (-2, -1)), usual, root)


def coefficient_moments(grid: QuadratureGrid, axes: int) -> tuple[FloatArray, FloatArray]:
    """The coefficients' mean and covariance at each node."""
    mean, covariance = grid.point[..., axes:], grid.covariance
    if mean.shape[-1] != 1:
        return mean, covariance
    total = log_sum_exp(grid.log_weights)
    weights = np.exp(grid.log_weights - np.where(np.isfinite(total), total, 0))
    first = np.tensordot(grid.offsets, weights, 1)
    second = np.maximum(np.tensordot(grid.offsets**2, weights, 1) - first**2, 1e-6)
    mean = mean + first[..., None] * np.sqrt(covariance[..., 0])
    return mean, covariance * second[..., None, None]


def condensed(grid: QuadratureGrid, axes: int, centres: int) -> QuadratureGrid:
    """Few nodes with the same moments, where the rows pin the posterior down.

    The coordinates are made uncorrelated, and each gets the Gauss rule of its own marginal. The
    coefficients follow them along a line.
    """
    log_mass = log_sum_exp(grid.log_weights)
    mass, total = normalise(log_mass)
    coefficients, covariance = coefficient_moments(grid, axes)
    point = np.concatenate([grid.point[..., :axes], coefficients], axis=-1)
    mean = np.einsum("ng,ngi->gi", mass, point)
    apart = (point - mean).swapaxes(0, 1)
    scatter = (mass.T[..., None] * apart).mT @ apart
    root = inverse_root(scatter[:, :axes, :axes] + 1e-20 * np.eye(axes))
    along = root @ scatter[:, :axes]
    spreads = np.abs(along[..., :axes]).max(axis=(0, 2), initial=0)
    limits = _CONDENSED_AT.get(axes, (0.01, 0.3, 0.6, 1.2))
    if (spreads < limits[-1]).all():
        point, shares = mean[None], np.ones((1, *mass.shape))
        whitened = (apart[..., :axes] @ root.mT).T
        for i, count in enumerate(1 + np.searchsorted(limits, spreads)):
            z, own = gauss_rule(whitened[i], mass, count)
            point = (point[:, None] + z[..., None] * along[:, i]).reshape(-1, *mean.shape)
            shares = (shares[:, None] * own).reshape(-1, *mass.shape)
        log_mass = total + log(np.maximum((shares * mass).sum(axis=1), 0))
        near = shares**2 * mass + TINY
        covariance = np.einsum("mng,ngij->mgij", near / near.sum(axis=1, keepdims=True), covariance)
        covariance += (scatter - along.mT @ along)[:, axes:, axes:]
    offsets, weights = normal_rule(centres if coefficients.shape[-1] else 1)
    return QuadratureGrid(point, covariance, offsets, np.log(weights)[:, None, None] + log_mass)


def pruned(grid: QuadratureGrid, least: float) -> tuple[FloatArray, ...]:
    """The points, covariances, offsets and weights of nodes that hold this share for some group."""
    total = grid.log_evidence
    weights = np.exp(grid.log_weights - np.where(np.isfinite(total), total, 0))
    mass = weights.sum(axis=0)
    kept = mass >= least
    nodes = np.flatnonzero(kept.any(axis=-1))
    # A node that one group drops may be wild for it: park it on that group's best node.
    at = np.where(kept[nodes], nodes[:, None], mass.argmax(axis=0)), np.arange(len(total))
    weights = (weights * kept)[:, nodes]
    weights /= np.maximum(weights.sum(axis=(0, 1)), 1e-300)
    return grid.point[at], grid.covariance[at], grid.offsets, weights
