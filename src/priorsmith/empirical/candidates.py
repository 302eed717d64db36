"""The shapes that the default weighs against each other. Each has one scale, and variance 1."""

from typing import NamedTuple

import numpy as np

from ..distributions import Distribution, Mixture, Point
from ..likelihoods import Likelihood
from ..solvers.arrays import Array
from .families import SCALE, Centre, Parametric
from .sample import Frame


class Shape(NamedTuple):
    name: str
    chance: float  # before the data
    weights: tuple[float, ...]
    offsets: tuple[float, ...]
    widths: tuple[float, ...]


SMOOTH = (
    Shape("normal", 0.40, (1, 0, 0), (0, 0, 0), (1, 1, 1)),
    Shape("heavy-tailed", 0.12, (0.62, 0.34, 0.04), (0, 0, 0), (0.55, 1.2, 2.85)),
    Shape("peaked", 0.04, (0.8, 0.2, 0), (0, 0, 0), (0.3, 2.15, 1)),
    Shape("two-humped", 0.04, (0.5, 0.5, 0), (-0.95, 0.95, 0), (0.31, 0.31, 1)),
    Shape("flat", 0.06, (0.34, 0.32, 0.34), (-1.12, 0, 1.12), (0.37, 0.42, 0.37)),
    Shape("right-skewed", 0.05, (0.45, 0.38, 0.17), (-0.7, 0.1, 1.63), (0.24, 0.48, 1.1)),
    Shape("left-skewed", 0.05, (0.45, 0.38, 0.17), (0.7, -0.1, -1.63), (0.24, 0.48, 1.1)),
    Shape("with-outliers", 0.02, (0.95, 0, 0.05), (0, 0, 0), (1, 1, 1)),
)
_OUTLIERS = len(SMOOTH) - 1  # its last component spans the data, whatever the scale

# The chance of each share of exact nulls. The other effects have moderately heavy tails.
NULL_SHARES = np.array([0.5, 0.75, 0.9, 0.97])
NULL_CHANCES = np.array([0.05, 0.05, 0.05, 0.03])
_SLAB = np.array([[0.75, 0.25], [0.78, 1.47]])  # weights, and widths

HALO_SHARE = 0.12


def spike(data: Likelihood, frame: Frame) -> Mixture:
    """An atom at 0 with a halo, for the effects that are too small for these rows to detect.

    No data can tell an atom from such effects, and intervals must cover them too.
    """
    halo = data.kernel(0.0, 2 * frame.resolution[:, None], 0.0)
    return Mixture.join([1 - HALO_SHARE, HALO_SHARE], [Point.of(0.0), halo])


def smooth_shapes(data: Likelihood) -> Parametric:
    """Every smooth shape as one family, whose `choice` picks among them."""
    table = np.array([shape[2:] for shape in SMOOTH], dtype=float).transpose(1, 2, 0)

    def build(frame: Frame, scale: Array, choice: Array) -> Distribution:
        weights, offsets, widths = table[:, :, choice]
        widths = widths * scale
        span = (frame.reach + 3 * frame.unit)[:, None]
        widths[-1] = np.where(choice == _OUTLIERS, np.hypot(scale, span), widths[-1])
        offsets = offsets * scale
        if data.link.name != "identity":
            offsets = np.clip(offsets, -15, 15)
        return Mixture.of(weights, data.kernel(offsets, widths, frame.origin[:, None]))

    return Parametric("auto", build, (SCALE,))


def null_shapes(data: Likelihood) -> Parametric:
    """Every share of nulls as one family, centred at 0. Its scale is the whole prior's sd."""

    def build(frame: Frame, scale: Array, choice: Array) -> Distribution:
        nulls = NULL_SHARES[choice]
        weights, widths = _SLAB.reshape(2, 2, *[1] * scale.ndim)
        slab = Mixture.of(weights, data.kernel(0.0, widths * scale / np.sqrt(1 - nulls), 0.0))
        return Mixture.join([nulls, 1 - nulls], [spike(data, frame), slab])

    return Parametric("auto", build, (SCALE,), Centre(free=False))
