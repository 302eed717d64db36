"""A parametric prior as the methods see it: a map from hyperparameters to a distribution."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ... import distributions as d
from ...numerics.arrays import FloatArray, Floats
from ...numerics.links import IDENTITY, Link
from ..sample import DataScale


class Hyperparameter(NamedTuple):
    """A hyperparameter other than the centre.

    For a spread, value ** power is `gain` times the prior's squared width on the link scale.
    A slope is one of the log spread on a covariate.
    """

    name: str
    kind: Literal["spread", "share", "tail", "slope", "plain"]
    low: float = 0.0
    high: float = np.inf
    power: float = 1.0
    gain: Callable[[DataScale], Floats] = lambda data_scale: 1.0
    typical: Callable[[DataScale], Floats] | None = None  # to start from, if it is no spread
    square: str | None = None  # another name that it answers to, for its square


class Centre(NamedTuple):
    name: str = "mean"
    link: Link = IDENTITY  # from its value to the link scale
    free: bool = True  # or else held at 0 unless freed


@dataclass(frozen=True)
class Parametric:
    name: str
    build: Callable[..., d.Distribution]  # of the data's scale and the hyperparameters
    hyperparameters: tuple[Hyperparameter, ...]
    centre: Centre | None = field(default_factory=Centre)
    derived: Callable[..., dict[str, FloatArray]] = lambda **values: {}
    peaked: bool = False  # whether the likelihood of its centre can have several maxima
    spiked: bool = False
    alternative: "Parametric | None" = None  # the same family in its textbook parameters

    @property
    def names(self) -> list[str]:
        own = [name for h in self.hyperparameters for name in (h.name, h.square) if name]
        return ([self.centre.name] if self.centre else []) + own


SD = Hyperparameter("sd", "spread", power=2, square="variance")
SCALE = Hyperparameter("scale", "spread", power=2)
POWER = Hyperparameter("power", "slope", low=-np.inf, typical=lambda _: 0.0)  # on log se
