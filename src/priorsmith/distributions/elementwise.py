"""What distributions of arrays share: summaries of one element at a time."""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..numerics.arrays import FloatArray, Floats
from .base import Distribution, Shape


class Elementwise(Distribution):
    """`logpdf` and `rvs` are of whole arrays. Moments, tails and quantiles are each element's."""

    @property
    def event_shape(self) -> Shape:
        raise NotImplementedError

    def marginals(self) -> Distribution:
        """Each element's own distribution, as a batch."""
        raise NotImplementedError

    def support(self) -> tuple[Floats, Floats]:
        return self.marginals().support()

    def mean(self) -> FloatArray:
        return self.marginals().mean()

    def var(self) -> FloatArray:
        return self.marginals().var()

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return self.marginals()._tail(x, upper)

    def ppf(self, p: ArrayLike) -> FloatArray:
        return self.marginals().ppf(p)

    def isf(self, p: ArrayLike) -> FloatArray:
        return self.marginals().isf(p)

    def _events(self, x: FloatArray) -> FloatArray:
        if np.shape(x)[-len(self.event_shape) :] != self.event_shape:
            raise InputError(f"a value of this prior has shape {self.event_shape}, got {x.shape}")
        return x

    def _repr_html_(self) -> None:
        return None
