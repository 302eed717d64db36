"""The shapes that the default weighs against each other. Each has one scale, and variance 1.

benchmarks/constants.py says what each shape stands for, derives the shapes and their probabilities
afresh, and shows what is lost without each of the safeguards here.
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from ...distributions import Distribution, Mixture, Point
from ...likelihoods import Likelihood
from ...numerics.arrays import TINY, FloatArray, Floats, IntArray
from ...numerics.links import Link
from ..parametric.hyperparameters import SCALE, Centre, Parametric
from ..parametric.transforms import Transform
from ..sample import DataScale
from ..signs.z_scores import may_share_errors


class Shape(NamedTuple):
    name: str
    prior_probability: float
    weights: tuple[float, ...]
    offsets: tuple[float, ...]
    widths: tuple[float, ...]
    wide_halo: bool = False  # whether its nulls may hide small effects that the rows just resolve

    @property
    def symmetric(self) -> bool:
        return set(zip(self.weights, self.offsets, strict=True)) == {
            (weight, -offset) for weight, offset in zip(self.weights, self.offsets, strict=True)
        }


SMOOTH = (
    Shape("normal", 0.46, (1, 0, 0), (0, 0, 0), (1, 1, 1)),
    Shape("heavy-tailed", 0.09, (0.62, 0.34, 0.04), (0, 0, 0), (0.55, 1.2, 2.85)),
    Shape("heavy-tailed", 0.02, (0.74, 0.25, 0.01), (0, 0, 0), (0.55, 1.3, 6)),
    Shape("peaked", 0.02, (0.8, 0.2, 0), (0, 0, 0), (0.3, 2.15, 1)),
    Shape("two-humped", 0.08, (0.5, 0.5, 0), (-0.95, 0.95, 0), (0.31, 0.31, 1)),
    Shape("flat", 0.14, (0.34, 0.32, 0.34), (-1.12, 0, 1.12), (0.37, 0.42, 0.37)),
    Shape("right-skewed", 0.05, (0.45, 0.38, 0.17), (-0.7, 0.1, 1.63), (0.24, 0.48, 1.1)),
    Shape("left-skewed", 0.05, (0.45, 0.38, 0.17), (0.7, -0.1, -1.63), (0.24, 0.48, 1.1)),
    Shape("with-outliers", 0.01, (0.95, 0, 0.05), (0, 0, 0), (1, 1, 1)),
)
_OUTLIERS = len(SMOOTH) - 1  # its last component spans the data, whatever the scale

# A wide gamma, beta or inverse gamma is skewed on the link scale. Three narrow ones are not.
EVEN_BELL = Shape("normal", 0.6, (0.19, 0.62, 0.19), (-1.3, 0, 1.3), (0.6, 0.6, 0.6))


def smooth(link: Link) -> tuple[Shape, ...]:
    return SMOOTH if link.linear else (*SMOOTH, EVEN_BELL)


# Exact nulls take the weight that is left over. Offsets and widths are the other effects' own.
WITH_NULLS = (
    Shape("mostly-null", 0.040, (0.6, 0.05), (0, 0), (0.95, 1.47)),
    Shape("mostly-null", 0.008, (0.3, 0.1), (0, 0), (0.78, 1.47)),
    Shape("mostly-null", 0.005, (0.15, 0.05), (0, 0), (0.78, 1.47)),
    Shape("mostly-null", 0.04, (0.075, 0.025), (0, 0), (0.78, 1.47)),
    Shape("mostly-null", 0.05, (0.0225, 0.0075), (0, 0), (0.78, 1.47)),
    Shape("mostly-null", 0.002, (0.35, 0.15), (0.6, 0.6), (0.6, 1.1)),
    Shape("mostly-null", 0.002, (0.35, 0.15), (-0.6, -0.6), (0.6, 1.1)),
    Shape("mostly-null", 0.002, (0.09, 0.03), (0.85, 0.7), (0.4, 0.9)),
    Shape("mostly-null", 0.002, (0.09, 0.03), (-0.85, -0.7), (0.4, 0.9)),
)

# Selection hides the nulls that would tell these from a smooth shape off 0, so they get more room.
_WITH_HIDDEN_NULLS = tuple(
    Shape("mostly-null", 0.05, (0.75 * real, 0.25 * real), (offset, offset), (0.75, 1.35))
    for real in (0.4, 0.15)
    for offset in (0.3, -0.3)
)
_WITH_NEAR_NULLS = tuple(
    shape._replace(prior_probability=0.004, wide_halo=True) for shape in WITH_NULLS[2:5]
)
_WIDE_HALO, _WIDE_HALO_SHARE = 3.2, 0.42  # in units of the resolution; and of the nulls


def with_nulls(data: Likelihood, data_scale: DataScale) -> tuple[Shape, ...]:
    if data.selected:
        return WITH_NULLS + _WITH_HIDDEN_NULLS
    return WITH_NULLS + _WITH_NEAR_NULLS * bool(may_share_errors(data_scale.count).any())


def smooth_probabilities(shapes: tuple[Shape, ...], data_scale: DataScale) -> FloatArray:
    """(shapes, groups). Short-tailed shapes fade as rows grow: under heavy noise no number of rows
    rules them out, and on their chance alone they would shorten every interval.
    """
    fading = np.clip((data_scale.count / 12) ** -0.7, 0.05, 1)
    short = ("two-humped", "flat")
    return np.array([shape.prior_probability * fading ** (shape.name in short) for shape in shapes])


def null_probabilities(shapes: tuple[Shape, ...], data_scale: DataScale) -> FloatArray:
    """(shapes, groups). A share of nulls too high to leave these rows a few real effects is
    discounted, since it would stand in for "all effects are 0", which few rows cannot show.
    """
    probabilities, nulls = np.array([(s.prior_probability, 1 - sum(s.weights)) for s in shapes]).T[
        ..., None
    ]
    resolved = np.array([may_share_errors(data_scale.count) ** s.wide_halo for s in shapes]) + TINY
    return probabilities * resolved * (1 - nulls ** (data_scale.count / 2.5)) ** 2


def spikes(data: Likelihood, data_scale: DataScale) -> list[Mixture]:
    """Atoms at 0, each with a halo for the effects that are too small for these rows to detect.

    No data can tell an atom from such effects, and intervals must cover them too. The first
    halo's variance is just below what the rows can see; its share falls as they grow, because
    it makes the sign of a true null look surer. The others are for when they do see something.
    """
    share = np.clip(0.25 * (data_scale.count / 200) ** -0.17, 0.08, 0.25)[:, None]
    halos: list[tuple[Floats, Floats]] = [(share, np.sqrt(0.8 / share)), (0.3, 2.8), (0.3, 4.2)]
    return [
        Mixture.join(
            [1 - own, own],
            [Point.of(0.0), data.kernel(0.0, width * data_scale.resolution[:, None], 0.0)],
        )
        for own, width in halos
    ]


def wary_of_zero(scale: Transform, centred: bool, link: Link, count: FloatArray) -> Transform:
    """The scale with a hyperprior that has a Cauchy's tail, but vanishes at 0.

    A half-Cauchy is highest there. When few rows happen to agree, that gives intervals that miss
    more often than 5% of the time. On a log scale the tail is tapered, since a vast spread means
    that nearly every rate is 0.
    """
    unit = scale.typical * (1.7 if centred else np.clip(0.03 * count, 0.28, 0.7))
    taper = np.inf if link.linear else 1.5 * np.maximum(unit, 1)
    power = np.clip(24 / count, 1.2, 2) if centred else 2  # more rows need less protection
    constant = betaln((power + 1) / 2, 0.5) + np.log(unit / 2)

    def log_prior(width: FloatArray) -> FloatArray:
        square = (width / unit) ** 2
        density = power / 2 * np.log(square) - (1 + power / 2) * np.log1p(square) - constant
        return density - (width / taper) ** 2 / 2

    return replace(scale, log_prior=log_prior)


def smooth_shapes(data: Likelihood) -> Parametric:
    """Every smooth shape as one family, whose `choice` picks among them."""
    table = _table(smooth(data.link))

    def build(data_scale: DataScale, scale: FloatArray, choice: IntArray) -> Distribution:
        weights, offsets, widths = table[:, :, choice]
        widths = widths * scale
        span = (data_scale.reach + 3 * data_scale.unit)[:, None]
        widths[-1] = np.where(choice == _OUTLIERS, np.hypot(scale, span), widths[-1])
        offsets = offsets * scale
        if not data.link.linear:
            offsets = np.clip(offsets, -15, 15)
        return Mixture.of(weights, data.kernel(offsets, widths, data_scale.origin[:, None]))

    return Parametric("auto", build, (SCALE,), peaked=True)


def null_shapes(data: Likelihood, shapes: tuple[Shape, ...]) -> Parametric:
    """Every shape with nulls as one family, held at 0. Its scale is the whole prior's size."""
    table, wide = _table(shapes), np.array([shape.wide_halo for shape in shapes])
    # Few nulls pass a strict threshold, so the table may come from far more of them.
    seen = np.max(data.chance_seen(Point.of(0.0)), -1, keepdims=True) if data.selected else 1.0
    boost = np.maximum(0.05 / (seen + 1e-12), 1) ** 0.75
    spike = cache(lambda data_scale: spikes(data, data_scale)[0])

    def build(data_scale: DataScale, scale: FloatArray, choice: IntArray) -> Distribution:
        weights, offsets, widths = table[:, :, choice]
        real = weights.sum(axis=0)
        scale = scale / np.sqrt(real)
        slab = Mixture.of(weights, data.kernel(offsets * scale, widths * scale, 0.0))
        total = boost * (1 - real) + real
        nulls, halo = 1 - real / total, wide[choice] * _WIDE_HALO_SHARE
        if not wide.any():
            return Mixture.join([nulls, 1 / total], [spike(data_scale), slab])
        near = data.kernel(0.0, _WIDE_HALO * data_scale.resolution[:, None], 0.0)
        shares = [nulls * (1 - halo), 1 / total, nulls * halo]
        return Mixture.join(shares, [spike(data_scale), slab, near])

    return Parametric("auto", build, (SCALE,), Centre(free=False))


def _table(shapes: tuple[Shape, ...]) -> FloatArray:
    """Weights, offsets and widths, each (components, shapes)."""
    return np.array([shape[2:5] for shape in shapes], dtype=float).transpose(1, 2, 0)
