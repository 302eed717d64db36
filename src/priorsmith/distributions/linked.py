"""What the log-normal and the logit-normal share."""

from typing import ClassVar, Self

import numpy as np
from scipy import special

from ..numerics.arrays import FloatArray, Floats
from ..numerics.links import Link
from ..numerics.special import LOG_ROOT_2PI
from .base import REQUIRED, Distribution, Parameter


class LinkedNormal(Distribution):
    """A value whose position on `own_link` is N(loc, scale)."""

    loc: Parameter = REQUIRED
    scale: Parameter = REQUIRED
    positive = ("scale",)
    own_link: ClassVar[Link]

    def support(self) -> tuple[Floats, Floats]:
        return self.own_link.low, self.own_link.high

    def shifted(self, offset: Floats, link: Link) -> Self:
        return self.of(self.loc + offset, self.scale)

    def linked_logpdf(self, position: FloatArray) -> FloatArray:
        z = (position - self.loc) / self.scale
        return -0.5 * z**2 - (np.log(self.scale) + LOG_ROOT_2PI)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        position = self.own_link.forward(x)
        density = self.linked_logpdf(position) - self.own_link.log_slope(position)
        return np.where(np.isinf(position), -np.inf, density)

    def _z(self, x: FloatArray, upper: bool) -> FloatArray:
        position = self.own_link.forward(x)
        return (self.loc - position if upper else position - self.loc) / self.scale

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return special.ndtr(self._z(x, upper))

    def _log_tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return special.log_ndtr(self._z(x, upper))

    def _ppf(self, p: FloatArray) -> FloatArray:
        return self.own_link.inverse(self.loc + self.scale * special.ndtri(p))

    def _isf(self, p: FloatArray) -> FloatArray:
        return self.own_link.inverse(self.loc - self.scale * special.ndtri(p))
