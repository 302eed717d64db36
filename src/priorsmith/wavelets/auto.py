"""The default: priors learnt level by level, averaged over shifts and over wavelets."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import FloatArray, blocks
from ..numerics.mixture_weights import nonnegative_minimum
from ..numerics.threads import in_parallel
from .frames import Frame, Wavelets, Waves
from .levels import power, shrink_level

# The longer the wavelet, the more neighbouring coefficients one feature touches.
_NEIGHBOURS = {
    "haar": (1.0,),
    "db2": (0.3, 1.0, 0.3),
    "sym4": (0.3, 1.0, 0.3),
    "sym8": (0.3, 0.7, 1.0, 0.7, 0.3),
}
_TRUST = 0.45  # the first estimate saw the same noise, so its squares overstate the signal's
_SHORT = 1 << 14  # samples, up to which threads would only wait for the interpreter
_NEGLIGIBLE = 1e-3  # a weight that is not worth a second pass
_USUAL_MOVE = 0.05  # of the posterior variance: how far refining shifts a sparse signal


@dataclass(frozen=True)
class Mirror:
    """Reflects a signal at both ends, so that a periodic transform never joins one to the other."""

    length: int

    @property
    def depth(self) -> int:
        return self.length.bit_length() - 3

    @property
    def total(self) -> int:
        margins = max(min(self.length, 2048), self.length // 8)
        return -(-(self.length + margins) >> self.depth) << self.depth

    def inside(self, count: int) -> slice:
        """Which of `count` evenly spaced times fall on the signal itself."""
        start = (self.total - self.length) // 2
        return slice(start * count // self.total, -(-(start + self.length) * count // self.total))

    def extend(self, signal: FloatArray) -> FloatArray:
        inside = self.inside(self.total)
        return np.pad(signal, (inside.start, self.total - inside.stop), "symmetric")

    def trim(self, extended: FloatArray) -> FloatArray:
        return extended[self.inside(self.total)]


def auto(signal: FloatArray) -> tuple[FloatArray, FloatArray, dict[str, float]]:
    """The estimate, its variance and each transform's weight, for noise of variance 1."""
    mirror = Mirror(len(signal))
    extended = mirror.extend(signal)
    frames: list[Frame] = [Wavelets(name, mirror.depth, near) for name, near in _NEIGHBOURS.items()]
    widest = min(1024, 1 << (len(signal) // 3).bit_length() - 1)
    frames += [Waves(width) for width in (widest // 16, widest // 4, widest) if width >= 32]

    residuals, variances = np.empty((2, len(frames), len(signal)))

    def learn(index: int) -> None:
        mean, variances[index] = _learnt(frames[index], extended, mirror)
        np.subtract(mean, signal, out=residuals[index])

    each = in_parallel if len(signal) > _SHORT else map
    list(each(learn, range(len(frames))))
    weights = least_risk_weights(residuals, variances.mean(axis=1))
    first, variance = signal + weights @ residuals, weights @ variances

    used, guide = np.flatnonzero(weights > _NEGLIGIBLE), mirror.extend(first)
    refined = list(each(lambda index: _refined(frames[index], extended, guide), used))
    move = mirror.trim(np.average(refined, 0, weights[used])) - first
    # Refining removes small coefficients. Where that changes much, the signal is made of them.
    usual = _USUAL_MOVE * variance.sum()
    estimate = first + move * (usual / max(move @ move, usual)) ** 2

    variance += weights[used] @ (residuals[used] + (signal - estimate)) ** 2
    variance = _widened_at_ends(variance, tonal=weights[len(_NEIGHBOURS) :].sum())
    return estimate, variance, {f.name: float(w) for f, w in zip(frames, weights, strict=True)}


def _learnt(frame: Frame, extended: FloatArray, mirror: Mirror) -> tuple[FloatArray, FloatArray]:
    """Each sample's posterior mean and variance under the priors of one transform's levels."""
    levels = frame.analyse(extended)
    variances = [np.ones(levels[0].shape)]
    for level in levels[1:]:
        inside = mirror.inside(level.shape[1])
        variances.append(shrink_level(level, frame.neighbours, inside, frame.repeats(level)))
    return mirror.trim(frame.synthesise(levels)), mirror.trim(frame.spread(variances))


def _refined(frame: Frame, extended: FloatArray, first: FloatArray) -> FloatArray:
    """The posterior mean where each coefficient's prior variance is read off the first estimate.

    That estimate has drawn on all levels and transforms, which no level's own prior could.
    """
    levels = frame.analyse(extended)
    for level, guess in zip(levels[1:], frame.analyse(first)[1:], strict=True):
        for times in blocks(level.shape[1], len(level)):
            level[:, times] *= 1 - 1 / (1 + _TRUST * power(guess[:, times]))
    return frame.synthesise(levels)


def _widened_at_ends(variance: FloatArray, tonal: float) -> FloatArray:
    """Near an end, the transforms take reflections for fresh samples."""
    times = np.arange(len(variance))
    distance = np.minimum(times, times[::-1])
    # An estimate of variance v averages about 1 / v samples, and at the end half are repeats.
    repeated = variance * np.exp(-np.minimum(2 * variance * distance, 40))
    # A reflection also breaks a tone's phase, so the last samples are known from themselves alone.
    return variance + repeated + tonal * np.exp2(-np.minimum(distance / 2, 60))


def least_risk_weights(residuals: FloatArray, variances: FloatArray) -> FloatArray:
    """The average of estimates that has the least of Stein's unbiased risk estimate.

    The risk is the mean squared residual plus twice the mean slope of estimate on data, less 1.
    A posterior mean's slope is its posterior variance (Tweedie), so it is quadratic in the weights.
    """
    heavy = 1e3  # a penalty that holds the sum of the weights at 1
    gram = residuals @ residuals.T / residuals.shape[1] + heavy + 1e-8 * np.eye(len(residuals))
    weights = nonnegative_minimum(gram, heavy - variances)
    return weights / weights.sum()
