"""The geometric distribution, as a prior on whole numbers."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.arrays import FloatArray, Floats
from ..numerics.caching import cached_property
from .base import Distribution, Seed, Shape
from .line import Point
from .mixture import Mixture

MOST_ATOMS = 2_000_000


class Geometric(Mixture):
    """P(low + k) is p (1 - p) ** k for k = 0, 1, 2, ...

    Its summaries are formulas. Bayes' rule sees it as the point masses that hold all but 1e-40.
    """

    p: float
    low: float
    batch_shape = ()

    def __init__(self, p: float, low: float = 0) -> None:
        if not 0 < p < 1:
            raise InputError(f"Geometric's p must lie strictly between 0 and 1, got {p:g}")
        self.__dict__.update(p=float(p), low=float(low))

    @classmethod
    def of(cls, weights: FloatArray, *parts: Distribution) -> Any:
        return Mixture.of(weights, *parts)

    @cached_property
    def weights(self) -> FloatArray:  # type: ignore[override]
        count = np.ceil(np.log(1e-40) / self._decay)
        if count > MOST_ATOMS:
            raise InputError(f"{self} has over {MOST_ATOMS:,} likely values: use an exponential")
        return self.p * np.exp(np.arange(count) * self._decay)

    @cached_property
    def parts(self) -> tuple[Distribution, ...]:  # type: ignore[override]
        return (Point.of(self.low + np.arange(len(self.weights))),)

    @property
    def _decay(self) -> float:
        return np.log1p(-self.p)

    @property
    def integer(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Geometric(p={self.p:.6g}, low={self.low:g})"

    def support(self) -> tuple[Floats, Floats]:
        return self.low, np.inf

    def mean(self) -> FloatArray:
        return np.add(self.low, (1 - self.p) / self.p)

    def var(self) -> FloatArray:
        return np.divide(1 - self.p, self.p**2)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        return np.full(x.shape, -np.inf)

    def _pdf(self, x: FloatArray) -> FloatArray:
        return np.zeros(x.shape)

    def _logpmf(self, x: FloatArray) -> FloatArray:
        k = x - self.low
        return np.where((k >= 0) & (k == np.floor(k)), np.log(self.p) + k * self._decay, -np.inf)

    def _log_sf(self, x: FloatArray) -> FloatArray:
        return np.maximum(np.floor(x) - self.low + 1, 0) * self._decay

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return np.exp(self._log_sf(x)) if upper else 0 - np.expm1(self._log_sf(x))

    def _ppf(self, p: FloatArray) -> FloatArray:
        return self.low + np.ceil(np.log1p(-p) / self._decay * (1 - 1e-12)) - 1

    def _isf(self, p: FloatArray) -> FloatArray:
        return self.low + np.ceil(np.log(p) / self._decay * (1 - 1e-12)) - 1

    def _log_tail(self, x: FloatArray, upper: bool) -> FloatArray:
        logs = self._log_sf(x)
        if upper:
            return logs
        return np.where(logs < -1, np.log1p(-np.exp(logs)), np.log(self._cdf(x)))

    def rvs(self, size: int | Shape | None = None, random_state: Seed = None) -> FloatArray:
        return self.low + np.random.default_rng(random_state).geometric(self.p, size) - 1
