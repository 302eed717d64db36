"""BAMS, Vidakovic and Ruggeri's Bayesian adaptive multiresolution smoother, with its defaults.

A coefficient has double-exponential noise, and its prior is a spike at 0 and a double exponential.
"""

from math import ceil, floor, log, log2, sqrt

import numpy as np
import pywt
from scipy.special import hyp1f1

from ..numerics.arrays import FloatArray, Floats, blocks
from .frames import squared
from .periodic import MODE, split

WAVELET = pywt.Wavelet("sym8")
_SQUARED = squared(WAVELET.name)
_SETTLED = 80  # nats, beyond which a larger coefficient only moves its posterior, or not even that


def rule(d: FloatArray, tau: float, spike: Floats, band: bool) -> list[FloatArray]:
    """The posterior mean of coefficients whose noise has sd 1 and, for a `band`, the variance.

    This is the paper's closed form, which is thirty times as quick as Bayes' rule for any prior.
    Over the noise's density at x = |d|, prior times likelihood is exp(`rise` θ) between 0 and x,
    and falls away on both sides at the rate `fall`.
    """
    rise, fall = sqrt(2) - 1 / tau, sqrt(2) + 1 / tau
    size = np.abs(d)
    x = np.minimum(size, _SETTLED / (abs(rise) + 1e-100))
    between = _exponential_moments(rise, x, 3 if band else 2)
    beyond = between[0] * (rise / fall) + 1 / fall  # the mass past x; that below 0 is 1 / fall
    total = between[0] + beyond + (1 / fall + 2 * tau * spike / (1 - spike))
    mean = (between[1] + beyond * x + between[0] * (rise / fall**2)) / total
    found = [np.copysign(mean + (size - x) if rise > 0 else mean, d)]
    if band:
        square = between[2] + beyond * ((x + 1 / fall) ** 2 + fall**-2) + 2 / fall**3
        found.append(square / total - mean**2)
    return found


def _exponential_moments(rate: float, x: FloatArray, count: int) -> list[FloatArray]:
    """The integrals of θ**k exp(rate θ) from 0 to x, for k below `count`."""
    if abs(rate) < 1e-3:  # integration by parts would lose its digits
        return [x**k * hyp1f1(k, k + 1, rate * x) / k for k in range(1, count + 1)]
    moments = [np.expm1(rate * x) * (1 / rate)]
    end = moments[0] + 1 / rate
    for k in range(1, count):
        end *= x
        moments.append(end - moments[-1] * (k / rate))
    return moments


class Bams:
    """A signal's periodised transform, and what the rule makes of it."""

    def __init__(self, signal: FloatArray) -> None:
        """The signal is roughly centred, so that its variance cannot cancel."""
        self._length = length = len(signal)
        squares = np.einsum("i,i", signal, signal) - signal.sum() ** 2 / length
        self._variance = squares / (length - 1)
        self._levels = [signal]
        for _ in range(ceil(log2(length)) - floor(log2(log(length))) - 1):
            self._levels[:1] = split(self._levels[0], WAVELET)

    def noise_level(self) -> float:
        """The finest details' interquartile range over 1.5, which is 0.90 sd for normal noise."""
        details = self._levels[-1]
        low, high = len(details) // 4 - 1, 3 * len(details) // 4 - 1
        parted = np.partition(details, high)
        parted[:high].partition(low)
        return float(parted[high] - parted[low]) / 1.5

    def posterior(self, noise: float, band: bool) -> tuple[FloatArray, FloatArray]:
        """Each sample's mean, and for a `band` its variance. This uses up the coefficients."""
        # With no variance left over for the signal, the slab closes and every detail goes to 0.
        tau = sqrt(max(self._variance / noise**2 - 1, 1e-40))
        variances = [np.ones(len(level)) for level in self._levels if band]
        for j, level in enumerate(self._levels[1:], 1):
            for block in blocks(len(level), 8):
                found = rule(level[block] * (1 / noise), tau, 1 - j**-1.5, band)
                np.multiply(found[0], noise, out=level[block])
                if band:
                    variances[j][block] = found[1]
        mean = self._invert(self._levels, WAVELET)
        return mean, noise**2 * self._invert(variances, _SQUARED) if band else np.empty(0)

    def _invert(self, levels: list[FloatArray], wavelet: pywt.Wavelet) -> FloatArray:
        return pywt.waverec(levels, wavelet, MODE)[: self._length]
