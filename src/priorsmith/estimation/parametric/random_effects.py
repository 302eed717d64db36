"""The classical random-effects model, by weighted least squares, for groups side by side."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtri

from ...numerics.arrays import FloatArray
from ...numerics.newton import least_squares
from ..sample import Sample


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

    def regress(self, variance: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The coefficients and their standard errors, (groups, coefficients); each row's Q."""
        precision = self.weights / (self.noise + variance[:, None])
        coefficients, root = least_squares(self.design, self.estimate, precision)
        residual = self.estimate - (self.design @ coefficients[..., None])[..., 0]
        return coefficients, np.linalg.norm(root, axis=-2), precision * residual**2

    def variance_at(self, target: FloatArray) -> FloatArray:
        """Where Cochran's Q falls to this, or 0. 1 / Q is concave, so Newton cannot overshoot."""
        variance = np.zeros(len(self.estimate))
        for _ in range(200):
            terms = self.regress(variance)[2]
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
        _, se, terms = self.regress(self.variance_at(self.freedom))
        return se * np.sqrt(terms.sum(-1) / np.maximum(self.freedom, 1))[:, None]

    def variance_near(self, guess: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The variance that the squared residuals show, and its error from how they scatter.

        Neither assumes a shape. The rows are weighted as they would be at this guess.
        """
        total = self.noise + guess[:, None]
        excess = self.regress(guess)[2] / np.maximum(self.weights, 1e-300) - 1
        pull = self.weights / total**2
        shown = guess + (pull * total * excess).sum(-1) / pull.sum(-1)
        return shown, np.sqrt((pull * excess**2).sum(-1)) / pull.sum(-1)

    def homogeneity(self) -> FloatArray:
        """Cochran's Q."""
        return self.regress(0 * self.freedom)[2].sum(axis=-1)

    def typical_noise(self) -> FloatArray:
        """Higgins and Thompson's typical sampling variance, against which I² sets the spread.

        Q exceeds its degrees of freedom, on average, by their number times variance / this.
        """
        precision = self.weights / self.noise
        root = least_squares(self.design, self.estimate, precision)[1]
        leverage = ((self.design @ root.mT) ** 2).sum(-1) / self.noise
        trace = (precision * (1 - leverage)).sum(-1)
        return np.divide(self.freedom, trace, out=np.nan * trace, where=self.freedom > 0)


def mean_covariates(sample: Sample) -> FloatArray:
    """(groups, covariates), for a sample that has some."""
    shares = sample.weights / sample.weights.sum(axis=-1, keepdims=True)
    return np.einsum("gn,gnk->gk", shares, np.asarray(sample.covariates))
