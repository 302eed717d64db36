"""The classical random-effects model, by weighted least squares, for groups side by side."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri

from ...numerics.arrays import FloatArray, blocks
from ...numerics.caching import cached_property
from ...numerics.newton import Taylor, ascend, least_squares, stencil
from ..sample import Sample


class WeightedFit(NamedTuple):
    coefficients: FloatArray  # (groups, coefficients)
    root: FloatArray  # R, with R'R their covariance
    residuals: FloatArray
    squares: FloatArray  # each row's part of Cochran's Q

    @property
    def se(self) -> FloatArray:
        return np.linalg.norm(self.root, axis=-2)


@dataclass(frozen=True)
class RandomEffects:
    """estimate ~ N(design @ coefficients, noise + variance). Arrays start with (groups, rows)."""

    estimate: FloatArray
    noise: FloatArray  # each row's sampling variance
    weights: FloatArray  # frequencies
    design: FloatArray

    @classmethod
    def of(cls, sample: Sample, estimate: FloatArray, noise: FloatArray) -> Self:
        """The covariates are centred, so the first coefficient is the average over the rows."""
        design = np.ones((*sample.shape, 1))
        if sample.covariates is not None:
            centred = sample.covariates - mean_covariates(sample)[:, None]
            design = np.concatenate([design, centred], axis=-1)
        return cls(estimate, noise + np.zeros(sample.shape), sample.weights, design)

    @property
    def freedom(self) -> FloatArray:
        return self.weights.sum(axis=-1) - self.design.shape[-1]

    def regress(self, variance: FloatArray) -> WeightedFit:
        precision = self.weights / (self.noise + variance[..., None])
        coefficients, root = least_squares(self.design, self.estimate, precision)
        residual = self.estimate - np.einsum("gnk,...gk->...gn", self.design, coefficients)
        return WeightedFit(coefficients, root, residual, precision * residual**2)

    @cached_property
    def fixed_effect(self) -> WeightedFit:
        return self.regress(np.zeros(len(self.estimate)))

    def dersimonian_laird(self) -> FloatArray:
        """The variance, which may be negative."""
        return (self.homogeneity() / self.freedom - 1) * self.typical_noise()

    def paule_mandel(self) -> FloatArray:
        return self.variance_at(self.freedom)

    def reml(self) -> FloatArray:
        """Sought on the scale log(1 + variance / unit), so that 0 is an ordinary point."""
        finest = self.noise.min(axis=-1)
        unit = finest * np.sqrt(2 / (self.weights * (finest[:, None] / self.noise) ** 2).sum(-1))

        def restricted(positions: FloatArray) -> FloatArray:
            variance = unit * np.expm1(positions)
            _, root, _, squares = self.regress(variance)
            terms = self.weights * np.log(self.noise + variance[..., None]) + squares
            return np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(-1) - terms.sum(-1) / 2

        def local(point: FloatArray) -> Taylor:
            # A step below 0 must leave every row's total variance positive.
            step = 1e-4 * np.minimum(1, finest / unit + point[:, 0])
            offsets, first, second = stencil(1)
            values = restricted(point[:, 0] + step * offsets)
            slope, bend = first @ values / step, second @ values / step**2
            return Taylor(values[0], slope.T, bend.T, np.ones(bend.T.shape))

        scan = np.linspace(0, np.log1p(4 * (self.estimate**2).max(axis=-1) / unit), 24)
        values = np.vstack([restricted(scan[own]) for own in blocks(24, self.estimate.size)])
        start = np.take_along_axis(scan, values.argmax(axis=0)[None], 0).T
        return unit * np.expm1(ascend(local, start, low=0, tolerance=1e-12).point[:, 0])

    def variance_at(self, target: FloatArray) -> FloatArray:
        """Where Cochran's Q falls to this, or 0. 1 / Q is concave, so Newton cannot overshoot."""
        variance = np.zeros(len(self.estimate))
        for _ in range(200):
            terms = self.regress(variance).squares
            q, slope = terms.sum(-1), (terms / (self.noise + variance[:, None])).sum(-1)
            step = np.maximum(q / np.maximum(target, 1e-300) - 1, 0) * q / np.maximum(slope, 1e-300)
            variance = variance + np.where(target > 0, step, 0)
            if not ((step > 1e-13 * variance) & (target > 0)).any():
                break
        return variance

    def q_profile(self, p: float) -> FloatArray:
        """A confidence limit for the variance, with this much confidence below it."""
        limit = self.variance_at(chdtri(np.maximum(self.freedom, 1), p))
        return np.where(self.freedom > 0, limit, 0 if p < 0.5 else np.inf)

    def knapp_hartung(self) -> FloatArray:
        """The coefficients' standard errors, rescaled by the scatter, for a t on `freedom`."""
        found = self.regress(self.paule_mandel())
        return found.se * np.sqrt(found.squares.sum(-1) / np.maximum(self.freedom, 1))[:, None]

    def variance_near(self, guess: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The variance that the squared residuals show, and its error from how they scatter.

        Neither assumes a shape. The rows are weighted as they would be at this guess.
        """
        total = self.noise + guess[:, None]
        excess = self.regress(guess).squares / np.maximum(self.weights, 1e-300) - 1
        pull = self.weights / total**2
        shown = guess + (pull * total * excess).sum(-1) / pull.sum(-1)
        return shown, np.sqrt((pull * excess**2).sum(-1)) / pull.sum(-1)

    def homogeneity(self) -> FloatArray:
        """Cochran's Q."""
        return self.fixed_effect.squares.sum(axis=-1)

    def typical_noise(self) -> FloatArray:
        """Higgins and Thompson's typical sampling variance, against which I² sets the spread.

        Q exceeds its degrees of freedom, on average, by their number times variance / this.
        """
        leverage = ((self.design @ self.fixed_effect.root.mT) ** 2).sum(-1) / self.noise
        trace = (self.weights / self.noise * (1 - leverage)).sum(-1)
        return np.divide(self.freedom, trace, out=np.nan * trace, where=self.freedom > 0)


def mean_covariates(sample: Sample) -> FloatArray:
    """(groups, covariates), for a sample that has some."""
    shares = sample.weights / sample.weights.sum(axis=-1, keepdims=True)
    return np.einsum("gn,gnk->gk", shares, np.asarray(sample.covariates))
