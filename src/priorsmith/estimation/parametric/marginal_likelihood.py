"""A parametric family's log likelihood, or log posterior, as a function of a point.

A point is (..., groups, dimensions): a coordinate for each axis, then the coefficients that set
each row's centre. Any family meets any likelihood here, through finite differences.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...bayes.rule import cost, marginal_cost, mixture_log_marginal
from ...distributions import Distribution, Mixture, Point
from ...numerics.arrays import BLOCK, BoolArray, FloatArray, Floats, blocks, present
from ...numerics.caching import cached_property
from ...numerics.newton import Taylor, stencil
from ...numerics.special import LOG_ROOT_2PI
from ...numerics.threads import in_parallel
from ..nodes import Nodes
from ..sample import DataScale, Sample
from .hyperparameters import POWER, Parametric
from .transforms import Transform, width_of

_STEP = 1e-4


@dataclass(frozen=True, eq=False)
class CoefficientPrior:
    """Independent normals, or flat, on the combinations `rows @ coefficients`."""

    rows: FloatArray  # (groups, k, k), with determinant 1
    mean: FloatArray  # (groups, k)
    sd: FloatArray  # (groups, k); infinite where flat

    def local(self, coefficients: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        scaled = self.rows / self.sd[..., None]
        z = np.einsum("gij,...gj->...gi", scaled, coefficients) - self.mean / self.sd
        constant = np.where(np.isinf(self.sd), 0, np.log(self.sd) + LOG_ROOT_2PI).sum(-1)
        gradient = -np.einsum("...gi,gij->...gj", z, scaled)
        return -0.5 * (z * z).sum(-1) - constant, gradient, -scaled.mT @ scaled


@dataclass(frozen=True, eq=False)
class MarginalLikelihood:
    family: Parametric
    sample: Sample
    data_scale: DataScale
    axes: tuple[Transform, ...]
    fixed: Mapping[str, float]
    base: FloatArray  # (groups,): the centre when all coefficients are 0
    intercept: bool  # whether the first coefficient is one
    intercept_limits: tuple[Floats, Floats] = (-np.inf, np.inf)
    prior: CoefficientPrior | None = None
    slopes: tuple[str, ...] = ()  # the names of the coefficients after any intercept
    # (groups, 1 + covariates, coefficients): how they set the intercept and each covariate's slope
    coding: FloatArray | None = None
    # (groups, 1 + covariates): the same for `power`, which sets the log of a factor on the spread
    spread_coding: FloatArray | None = None

    def on(self, sample: Sample) -> "MarginalLikelihood":
        return self if sample is self.sample else replace(self, sample=sample)

    @property
    def gaussian(self) -> bool:
        """Whether the coefficients' posterior is exactly normal."""
        return self.family.name == "normal" and self.sample.data.gaussian

    @cached_property
    def design(self) -> FloatArray:
        """(groups, rows, coefficients), with one row standing for all if they are alike."""
        covariates = self.sample.covariates
        if covariates is None:
            return np.ones((self.sample.shape[0], 1, int(self.intercept)))
        coding = present(self.coding)
        return coding[:, :1] + covariates @ coding[:, 1:]

    @cached_property
    def box(self) -> tuple[FloatArray, FloatArray]:
        """The least and greatest points."""
        ends = np.full((2, len(self.base), len(self.axes) + self.design.shape[-1]), np.inf)
        ends[0] *= -1
        for i, axis in enumerate(self.axes):
            ends[0, :, i], ends[1, :, i] = axis.box()
        if self.intercept:
            ends[0, :, len(self.axes)], ends[1, :, len(self.axes)] = self.intercept_limits
        return ends[0], ends[1]

    def values(self, coordinates: FloatArray) -> dict[str, Floats]:
        free = {axis.name: axis.value(coordinates[..., i]) for i, axis in enumerate(self.axes)}
        return {**self.fixed, **free}

    def width(self, coordinates: FloatArray) -> FloatArray:
        """The prior's, on the link scale; 0 if no one hyperparameter sets it."""
        spread, zeros = self.family.hyperparameters[0], np.zeros(coordinates.shape[:-1])
        if spread.kind != "spread":
            return zeros
        fixed = self.fixed.get(spread.name)
        value = self.axes[0].value(coordinates[..., 0]) if fixed is None else fixed
        return width_of(spread, value, self.data_scale) + zeros

    def is_point(self, coordinates: FloatArray) -> BoolArray:
        return (self.family.hyperparameters[0].kind == "spread") & (self.width(coordinates) == 0)

    def reported(self, point: FloatArray) -> dict[str, FloatArray]:
        """Every hyperparameter at these points, fixed and derived ones too, the centre first."""
        zeros, centre = np.zeros(point.shape[:-1]), self.family.centre
        values = {name: value + zeros for name, value in self.values(point).items()}
        coefficients = list(np.moveaxis(point[..., len(self.axes) :], -1, 0))
        if centre:
            position = self.base + (coefficients.pop(0) if self.intercept else zeros)
            values = {centre.name: centre.link.inverse(position), **values}
        with np.errstate(all="ignore"):
            derived = self.family.derived(**values)
        return {**values, **derived, **dict(zip(self.slopes, coefficients, strict=True))}

    @property
    def placement(self) -> dict[str, Any]:
        """For a `Solution`: where the centre was held, if it was; and if a spike was let go."""
        centre, names = self.family.centre, [axis.name for axis in self.axes]
        moving = self.design.shape[-1] > 0 or bool(centre and centre.name in names)
        held = float(self.base[0]) if centre and not moving else None
        return {"fixed_centre": held, "freed_spike": self.family.spiked and moving}

    def _shapes(self, values: Mapping[str, Floats]) -> tuple[Distribution, FloatArray]:
        """The priors about 0 and their base centre, each with a last axis for the rows."""
        rank = max(1, *map(np.ndim, values.values()))
        own = {name: np.array(value, ndmin=rank)[..., None] for name, value in values.items()}
        own.pop(POWER.name, None)
        centre, base = self.family.centre, self.base[:, None]
        if centre and centre.name in own:
            base = centre.link.forward(own.pop(centre.name))
        return self.family.build(self.data_scale, **own), base

    def _sum_over_rows(
        self,
        point: FloatArray,
        nudge: Floats,
        reduce: Callable[[FloatArray, FloatArray], tuple],
    ) -> list[FloatArray]:
        """Add up `reduce(terms, design)` over blocks of rows.

        The terms are weighted log marginals, (..., groups, rows), with each centre moved by
        `nudge`. Without covariates a block's rows are summed into one first.
        """
        if over_all := self.sample.over_all:
            bare = self.on(self.sample[:, :1])
            return over_all(lambda batch: bare.on(batch)._sum_over_rows(point, nudge, reduce))
        values, coefficients = self.values(point), point[..., len(self.axes) :]
        shapes, base = self._shapes(values)
        shapes = Mixture.lift(shapes, max(point.ndim, np.ndim(nudge) + 1))
        whole, origin = self._centred
        base = (base - origin) + np.expand_dims(nudge, -1)
        link, alike = self.sample.data.link, self.sample.covariates is None

        def block(rows: slice) -> tuple:
            sample = whole if rows == slice(0, whole.shape[1]) else whole[:, rows]
            prior, design = shapes, self.design if alike else self.design[:, rows]
            if self.spread_coding is not None:
                relative = present(sample.data.log_se) + self.spread_coding[:, :1]
                exponent = np.expand_dims(values[POWER.name], -1) * relative
                prior = prior.stretched(np.exp(np.clip(exponent, -100, 100)))
            with np.errstate(all="ignore"):
                if self.family.centre:
                    moved = (design @ coefficients[..., None])[..., 0]
                    prior = prior.shifted(base + moved + sample.offset, link)
                terms = mixture_log_marginal(sample.data, prior)
                terms = sample.total(terms)[..., None] if alike else terms * sample.weights
                return reduce(terms, design)

        each = (
            math.prod(np.broadcast_shapes(point.shape[:-1], np.shape(nudge))) * self._marginal_cost
        )
        # What depends on the point alone is redone in each block, so one has several rows.
        each = max(min(each // 2, BLOCK // 8), each // 32)
        pieces = in_parallel(block, blocks(self.sample.shape[1], each))
        return [sum(rest, first) for first, *rest in zip(*pieces, strict=True)]

    @cached_property
    def _centred(self) -> tuple[Sample, FloatArray]:
        """Estimates from their base, so that differences stay exact however far out it lies."""
        data, origin = self.sample.data, self.base[:, None]
        if not (data.additive and self.intercept):
            origin = np.zeros(())
        else:
            data = data.observing(data.observed - origin)
        if self.sample.shape[0] > self.sample.shape[1]:  # NumPy then loops along the longer axis
            data = data.replace(**{k: np.asfortranarray(v) for k, v in data.columns.items()})
        return self.sample if data is self.sample.data else replace(self.sample, data=data), origin

    @cached_property
    def _typical_prior(self) -> Mixture:
        typical = {axis.name: axis.typical for axis in self.axes}
        return Mixture.lift(self._shapes({**self.fixed, **typical})[0])

    @cached_property
    def cost(self) -> int:
        """About how many elements one row's posterior takes at one point."""
        return cost(self.sample.data, self._typical_prior)

    @cached_property
    def _marginal_cost(self) -> int:
        return min(marginal_cost(self.sample.data, self._typical_prior), BLOCK)

    def log_likelihood(self, point: FloatArray, nudge: Floats = 0.0) -> FloatArray:
        (total,) = self._sum_over_rows(point, nudge, lambda terms, _: (terms.sum(-1),))
        return np.where(np.isnan(total), -np.inf, total)

    def log_hyperprior(self, point: FloatArray) -> FloatArray:
        terms = (axis.log_density(point[..., i]) for i, axis in enumerate(self.axes))
        return sum(terms, np.zeros(()))

    def objective(self, point: FloatArray, nudge: Floats = 0.0) -> FloatArray:
        """A `nudge` moves a lone intercept. Many share the work that depends on the axes alone."""
        value = self.log_likelihood(point, nudge) + self.log_hyperprior(point)
        coefficients = point[..., len(self.axes) :] + np.expand_dims(nudge, -1)
        return value + self.prior.local(coefficients)[0] if self.prior else value

    def local(self, point: FloatArray, hold_axes: bool = False) -> Taylor:
        """The objective and its derivatives: in the coefficients alone, if `hold_axes`."""
        count, k = len(self.axes), self.design.shape[-1]
        d = 0 if hold_axes else count
        offsets, first, second = stencil(d + (k > 0))
        offsets = offsets.reshape(len(offsets), *[1] * (point.ndim - 1), -1)
        low, high = self.box
        middle = point.copy()  # a stencil at a boundary steps back inside, and extrapolates
        middle[..., :d] = np.clip(point[..., :d], low[:, :d] + 2 * _STEP, high[:, :d] - 2 * _STEP)
        around = middle[None]
        if d:
            around = np.repeat(around, len(offsets), axis=0)
            around[..., :d] += _STEP * offsets[..., :d]
        width = self.width(point)
        nudge = self._nudge(width)

        def reduce(terms: FloatArray, x: FloatArray) -> tuple:
            """Each row's derivatives in its centre reach the coefficients by the chain rule."""
            if not k:
                return (terms.sum(-1),)
            rates = np.einsum("is,s...->i...", np.vstack([first[d], second[d]]), terms - terms[0])
            bends = (x * rates[-1, ..., None]).mT @ x
            return terms.sum(-1), (rates[:-1, ..., None, :] @ x)[..., 0, :], bends

        totals, *sums = self._sum_over_rows(around, nudge * offsets[..., -1] if k else 0.0, reduce)
        totals = totals + self.log_hyperprior(around)
        gradient, hessian = np.zeros((*width.shape, d + k)), np.zeros((*width.shape, d + k, d + k))
        with np.errstate(all="ignore"):
            value, changes = totals[0], np.moveaxis(totals - totals[0], 0, -1)
            gradient[..., :d] = changes @ first[:d].T / _STEP
            hessian[..., :d, :d] = np.einsum("...s,ijs->...ij", changes, second[:d, :d]) / _STEP**2
            if k:
                slopes = np.moveaxis(sums[0] / nudge[..., None], 0, -1)
                gradient[..., d:], hessian[..., d:, :d] = slopes[..., 0], slopes[..., 1:] / _STEP
                hessian[..., d:, d:] = sums[1] / nudge[..., None, None] ** 2
                hessian[..., :d, d:] = hessian[..., d:, :d].mT
            back = (point - middle)[..., count - d :]
            if back.any():
                bend = np.einsum("...ij,...j->...i", hessian, back)
                value, gradient = value + ((gradient + bend / 2) * back).sum(-1), gradient + bend
        for i, axis in enumerate(self.axes[:d]):
            if axis.log_prior is None and axis.hyperparameter.kind in ("tail", "share", "slope"):
                # A point has no shape, and Newton would creep along the extrapolation's error.
                gradient[..., i] *= width > 0
        if self.prior:
            density, slope, curvature = self.prior.local(point[..., count:])
            value = value + density
            gradient[..., d:] += slope
            hessian[..., d:, d:] += curvature
        metric = np.zeros(hessian.shape)
        metric[..., range(d), range(d)] = [self._stride(axis) ** -2 for axis in self.axes[:d]]
        identity = self.sample.data.link.linear
        reach = 2 * (self.data_scale.spread + width) if identity else 1 + np.minimum(width, 2)
        metric[..., d:, d:] = self._moments / reach[..., None, None] ** 2
        return Taylor(np.where(np.isnan(value), -np.inf, value), gradient, hessian, metric)

    def holding(self, coordinates: FloatArray) -> Callable[[FloatArray], Taylor]:
        """`local` as a function of the coefficients alone."""
        return lambda rest: self.local(np.concatenate([coordinates, rest], -1), hold_axes=True)

    @staticmethod
    def _stride(axis: Transform) -> float:
        return (
            2.5
            if axis.log_prior is None and axis.hyperparameter.kind not in ("plain", "slope")
            else 1.5
        )

    @cached_property
    def _moments(self) -> FloatArray:
        return self.design.mT @ self.design / self.design.shape[1]

    def _nudge(self, width: FloatArray) -> FloatArray:
        """A step for the centre: a power of two, so that it is exact however far out that lies."""
        scale = self.data_scale.finest + (1e-4 if self.family.spiked else 1) * width
        if not self.sample.data.link.linear:
            scale = np.minimum(scale, 1)
        return np.exp2(np.ceil(np.log2(1e-3 * scale + 1e-14 * np.abs(self.base))))

    def nodes(
        self, point: FloatArray, covariance: FloatArray, offsets: FloatArray, weights: FloatArray
    ) -> Nodes:
        """Points (nodes, groups, dimensions), with their coefficients' covariance, as Nodes."""
        values = self.values(point)
        shapes, base = self._shapes(values)
        shapes = Mixture.lift(shapes, 3).map_parts(lambda value: value[:, :, :, 0])
        flat = self.is_point(point)
        if flat.any() and self.family.name != "normal":
            centre = Point.of(self.sample.data.link.inverse(0.0))
            shapes = Mixture.join([flat.astype(float), (~flat).astype(float)], [centre, shapes])
        used = np.asarray(shapes.weights.reshape(len(shapes.weights), -1).any(axis=1))
        shapes = shapes if used.all() else shapes.selected(used)

        coding = present(self.coding)
        coefficients = (coding @ point[..., len(self.axes) :, None])[..., 0]
        coefficients[..., 0] += base[..., 0]
        full = np.broadcast_to(
            coding @ covariance @ coding.mT, (*coefficients.shape, coefficients.shape[-1])
        )
        spread_line = None
        if self.spread_coding is not None:
            power = values[POWER.name] + np.zeros(point.shape[:-1])
            spread_line = power[..., None] * self.spread_coding
        return Nodes(shapes, coefficients, full, offsets, weights, spread_line)
