"""BAMS, Vidakovic and Ruggeri's Bayesian adaptive multiresolution smoother, with its defaults.

A coefficient has double-exponential noise, and its prior is a spike at 0 and a double exponential.
"""

from dataclasses import dataclass
from functools import cached_property, partial, reduce
from math import ceil, floor, log, log2

import numpy as np
import pywt
from scipy.special import expit, logit

from ..bayes.rule import condition
from ..distributions import Laplace, Mixture
from ..likelihoods import Estimates
from ..solvers.arrays import Array
from .frames import squared
from .grid import Grid
from .periodic import merge, split

WAVELET = pywt.Wavelet("sym8")
EXACT_UP_TO = 1 << 13  # samples; past this, the rule is tabulated


class Rule:
    """The posterior of coefficients d whose noise has sd 1, for a slab of scale tau."""

    def __init__(self, d: Array, tau: float) -> None:
        data = Estimates(d, 1.0, noise="laplace")
        log_marginal, self._slab = condition(data, Mixture.lift(Laplace(0, tau), 1))
        self._log_factor = log_marginal - data.log_density(0.0)

    def prob_nonzero(self, spike: Array) -> Array:
        return expit(self._log_factor - logit(spike))

    def mean(self, spike: Array) -> Array:
        return self.prob_nonzero(spike) * self._slab.mean()

    def var(self, spike: Array) -> Array:
        nonzero = self.prob_nonzero(spike)
        return nonzero * (self._slab.var() + (1 - nonzero) * self._slab.mean() ** 2)


@dataclass(frozen=True, eq=False)
class Bams:
    """A signal's periodised transform, and what the rule makes of it."""

    signal: Array

    @cached_property
    def _levels(self) -> list[Array]:
        length = len(self.signal)
        levels = [self.signal]
        for _ in range(ceil(log2(length)) - floor(log2(log(length))) - 1):
            levels[:1] = split(levels[0], WAVELET)
        return levels

    def noise_level(self) -> float:
        """The finest details' interquartile range over 1.5, which is 0.90 sd for normal noise."""
        details = self._levels[-1]
        low, high = len(details) // 4 - 1, 3 * len(details) // 4 - 1
        parted = np.partition(details, high)
        parted[:high].partition(low)
        return float(parted[high] - parted[low]) / 1.5

    def mean(self, noise: float) -> Array:
        return self._invert([self._levels[0], *self._moments("mean", noise)], WAVELET)

    def var(self, noise: float) -> Array:
        trend = np.full(len(self._levels[0]), noise**2)
        return self._invert([trend, *self._moments("var", noise)], squared(WAVELET.name))

    def _moments(self, moment: str, noise: float) -> list[Array]:
        """The posterior "mean" or "var" of each detail, in the signal's units."""
        details, unit = self._levels[1:], noise if moment == "mean" else noise**2
        count = len(self.signal)  # the signal is roughly centred, so its variance cannot cancel
        squares = np.einsum("i,i", self.signal, self.signal) - self.signal.sum() ** 2 / count
        # With no variance left over for the signal, the slab closes and every detail goes to 0.
        tau = np.sqrt(max(squares / (count - 1) / noise**2 - 1, 1e-40))
        spikes = 1 - np.arange(1.0, len(details) + 1) ** -1.5
        if count <= EXACT_UP_TO:
            sizes = list(map(len, details))
            rule = Rule(np.concatenate(details) / noise, tau)
            values = unit * getattr(rule, moment)(np.repeat(spikes, sizes))
            return np.split(values, np.cumsum(sizes)[:-1])
        largest = max(max(level.max(), -level.min()) for level in details)
        grid = Grid(ceil(log2(2 + largest / noise)), bits=9, unit=noise)
        table = getattr(Rule(grid.points / noise, tau), moment)
        odd = moment == "mean"
        return [
            grid.interpolate(unit * table(spike), level if odd else np.abs(level), odd)
            for spike, level in zip(spikes, details, strict=True)
        ]

    def _invert(self, levels: list[Array], wavelet: pywt.Wavelet) -> Array:
        return reduce(partial(merge, wavelet=wavelet), levels)[: len(self.signal)]
