"""Adaptive quadrature over a log scale and some coefficients, for many problems at once.

There is no search for a mode. The values on a grid give the integral, and also show where the grid
should have been; it is moved there until they agree (after Naylor and Smith 1982).
"""

from typing import NamedTuple, Self

import numpy as np

from ...numerics.arrays import BoolArray, FloatArray, Floats, IntArray, normalise
from ...numerics.newton import inverse_root
from ...numerics.special import LOG_ROOT_2PI
from ..parametric.integration import standard_grid

# In standard deviations. A log scale has its longer tail on the left.
_Z, _LOG_SPACING = standard_grid(-4.2, 3.3, 7)
_COVERED = 2.8, 2.3  # standard deviations below and above the peak that a grid must reach
_COARSEST = 1.6  # standard deviations between the nodes beside the peak
_SLACK = 1.15  # a new grid is this much wider than the peak seems to need
_BELIEVED = 2.0  # the most nats that a step is taken to gain, until it has been tried
_FINEST, _WIDEST, _LONGEST_MOVE = 1e-7, 1.2, 1.5  # on the log scale
# A problem keeps 1, 2 or 3 nodes if its weight, times this power of its sd, is under this limit.
_POWERS, _LIMITS = np.array([[2], [4], [6]]), np.array([[2e-3], [4e-3], [3e-2]])


class Parabola(NamedTuple):
    """The parabola through each problem's best three nodes."""

    place: FloatArray
    sd: FloatArray
    height: FloatArray
    move: FloatArray  # from the best node
    spacing: FloatArray  # of the three


class Refinement(NamedTuple):
    """Better normals for a grid's coefficients. The rest are nats, (nodes, problems)."""

    grid: "ScaleGrid"
    gain: Floats
    log_volume: Floats
    change: Floats  # about their divergence from the old ones


class ScaleGrid(NamedTuple):
    """For each problem a few log scales, and at each a normal for the coefficients."""

    middle: FloatArray  # (1, problems)
    width: FloatArray  # (1, problems)
    mean: FloatArray  # (nodes, problems, k)
    root: FloatArray  # (nodes, problems, k, k): R, with R'R the covariance

    @classmethod
    def spanning(cls, low: FloatArray, high: FloatArray) -> Self:
        """With these ends, and as yet no coefficients."""
        width, shape = (high - low)[None] / (_Z[-1] - _Z[0]), (len(_Z), len(low), 0)
        return cls(low - _Z[0] * width, width, np.zeros(shape), np.zeros((*shape, 0)))

    @property
    def log_scales(self) -> FloatArray:
        return self.middle + self.width * _Z[:, None]

    @property
    def log_spacings(self) -> FloatArray:
        return np.log(self.width) + _LOG_SPACING[:, None]

    def take(self, problems: IntArray) -> "ScaleGrid":
        return ScaleGrid(*(column.take(problems, axis=1) for column in self))

    def step(self, gradient: FloatArray, precision: FloatArray, most: FloatArray) -> Refinement:
        """Newton's, for the coefficients at every node; shortened if it promises over `most`."""
        root = inverse_root(precision)
        growth = _diagonal(root) / _diagonal(self.root)
        # Where the curvature is nearly flat, a normal twice as wide looks further.
        root /= np.maximum(growth.max(axis=-1) / 2, 1)[..., None, None]
        z = np.einsum("...ij,...j->...i", root, gradient)
        promise = np.einsum("...i,...i->...", z, z) / 2
        share = np.sqrt(most / np.maximum(promise, most))
        mean = self.mean + np.einsum("...ji,...j,...->...i", root, z, share)
        volume = np.einsum("...i->...", np.log(_diagonal(root)) + LOG_ROOT_2PI)
        stretch = np.log(np.minimum(growth, 2))
        change = promise + 2 * np.einsum("...i,...i->...", stretch, stretch)
        return Refinement(
            self._replace(mean=mean, root=root), np.minimum(promise, _BELIEVED), volume, change
        )

    def peak(self, log_density: FloatArray) -> Parabola:
        nodes, best = self.log_scales, log_density.argmax(axis=0)
        problems = np.arange(len(best))
        three = np.clip(best, 1, len(_Z) - 2) + np.arange(-1, 2)[:, None], problems
        x, y = nodes[three], log_density[three]
        slopes, spacing = (y[1:] - y[:-1]) / (x[1:] - x[:-1]), (x[2] - x[0]) / 2
        bend = (slopes[0] - slopes[1]) / spacing
        start = nodes[best, problems]
        slope = slopes[0] - bend * (start - (x[0] + x[1]) / 2)
        bend = np.maximum(bend, _WIDEST**-2)
        move = np.clip(slope / bend, -_LONGEST_MOVE, _LONGEST_MOVE)
        height = log_density[best, problems] + move * (slope - bend * move / 2)
        return Parabola(start + move, bend**-0.5, height, move, spacing)

    def resolves(self, peak: Parabola, leeway: FloatArray) -> BoolArray:
        low, high = self.log_scales[[0, -1]]
        covered = np.minimum((peak.place - low) / _COVERED[0], (high - peak.place) / _COVERED[1])
        return (covered * leeway > peak.sd) & (peak.spacing < _COARSEST * leeway * peak.sd)

    def moved_to(self, peak: Parabola) -> "ScaleGrid":
        """A parabola errs by about the square of its span, and the new grid allows for that."""
        error = np.minimum((peak.spacing + np.abs(peak.move)) ** 2 / 10, peak.spacing / 2 + 0.2)
        middle, width = peak.place[None], np.maximum(_SLACK * peak.sd, error)[None] + _FINEST
        return ScaleGrid(middle, width, *self.at(middle + width * _Z[:, None]))

    def at(self, log_scales: FloatArray) -> list[FloatArray]:
        """The coefficients' mean and root at other nodes, by linear interpolation."""
        position = np.interp((log_scales - self.middle) / self.width, _Z, np.arange(len(_Z)))
        left = np.minimum(position.astype(np.intp), len(_Z) - 2)
        share, problems, found = position - left, np.arange(left.shape[1]), []
        for column in (self.mean, self.root):
            share, low = share[..., None], column[left, problems]
            found.append(low + share * (column[left + 1, problems] - low))
        return found

    def thinned(self, log_weights: FloatArray) -> tuple[FloatArray, ...]:
        """Weights, log scales, means and covariances of as few nodes as each problem needs.

        One, two or three nodes match the log scale's first one, three or four moments. The grid's
        own nodes follow those, and the ones that are not needed have weight 0.
        """
        nodes, (mass, log_total) = self.log_scales, normalise(log_weights)
        total, middle = np.exp(log_total), (mass * nodes).sum(axis=0)
        apart = nodes - middle
        sd = np.sqrt((mass * apart * apart).sum(axis=0)) + 1e-9
        one, two, three = total * sd**_POWERS < _LIMITS
        cubes = mass * (apart / sd) * (apart / sd) ** 2
        skew, kurtosis = cubes.sum(axis=0), (cubes * apart).sum(axis=0) / sd
        excess = np.where(two, 1, np.maximum(kurtosis - skew**2, 1))
        gap = np.sqrt(4 * excess + skew**2)
        z = np.array([skew - gap, skew + gap]) / 2
        outer = ~one * np.abs(z[::-1]) / (excess * gap)
        shares = np.vstack([outer, np.where(one, 1, 1 - 1 / excess)])
        few = np.vstack([middle + sd * z, middle])
        mean, root = map(np.concatenate, zip(self.at(few), (self.mean, self.root), strict=True))
        covariance = np.einsum("...ji,...jk->...ik", root, root)
        # A lone node also takes the doubt about the coefficients that came from the scale.
        drift = (mean[1] - mean[0]) * (one / gap)[:, None]
        covariance[2] += drift[:, :, None] * drift[:, None]
        thin = one | two | three
        weights = total * np.vstack([shares * thin, mass * ~thin])
        return weights, np.vstack([few, nodes]), mean, covariance


def _diagonal(matrices: FloatArray) -> FloatArray:
    return matrices.diagonal(axis1=-2, axis2=-1)
