"""The shapes that the default weighs against each other. Each has one scale, and variance 1.

benchmarks/constants.py says what each shape stands for, derives the shapes and their probabilities
afresh, and shows what is lost without each of the safeguards here.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaln

from ...distributions import Mixture, Point
from ...likelihoods import Likelihood
from ...numerics.arrays import TINY, FloatArray, Floats, IntArray
from ...numerics.links import Link
from ..parametric.transforms import Transform
from ..sample import DataScale
from ..signs.z_scores import may_share_errors


class TailWeight(IntEnum):
    SHORT, NORMAL, HEAVY = range(3)


class Candidate(NamedTuple):
    name: str
    prior_probability: float
    weights: tuple[float, ...]
    offsets: tuple[float, ...]
    widths: tuple[float, ...]
    tails: TailWeight = TailWeight.NORMAL
    wide_halo: bool = False  # whether its nulls may hide small effects that the rows just resolve

    @property
    def symmetric(self) -> bool:
        return set(zip(self.weights, self.offsets, strict=True)) == {
            (weight, -offset) for weight, offset in zip(self.weights, self.offsets, strict=True)
        }


SMOOTH = (
    Candidate("normal", 0.46, (1, 0, 0), (0, 0, 0), (1, 1, 1)),
    Candidate(
        "heavy-tailed", 0.09, (0.62, 0.34, 0.04), (0, 0, 0), (0.55, 1.2, 2.85), TailWeight.HEAVY
    ),
    Candidate(
        "heavy-tailed", 0.02, (0.74, 0.25, 0.01), (0, 0, 0), (0.55, 1.3, 6), TailWeight.HEAVY
    ),
    Candidate("peaked", 0.02, (0.8, 0.2, 0), (0, 0, 0), (0.3, 2.15, 1), TailWeight.HEAVY),
    Candidate(
        "two-humped", 0.08, (0.5, 0.5, 0), (-0.95, 0.95, 0), (0.31, 0.31, 1), TailWeight.SHORT
    ),
    Candidate(
        "flat", 0.14, (0.34, 0.32, 0.34), (-1.12, 0, 1.12), (0.37, 0.42, 0.37), TailWeight.SHORT
    ),
    Candidate("right-skewed", 0.05, (0.45, 0.38, 0.17), (-0.7, 0.1, 1.63), (0.24, 0.48, 1.1)),
    Candidate("left-skewed", 0.05, (0.45, 0.38, 0.17), (0.7, -0.1, -1.63), (0.24, 0.48, 1.1)),
    Candidate("with-outliers", 0.01, (0.95, 0, 0.05), (0, 0, 0), (1, 1, 1), TailWeight.HEAVY),
)
_OUTLIERS = len(SMOOTH) - 1  # its last component spans the data, whatever the scale

# A wide gamma, beta or inverse gamma is skewed on the link scale. Three narrow ones are not.
EVEN_BELL = Candidate("normal", 0.6, (0.19, 0.62, 0.19), (-1.3, 0, 1.3), (0.6, 0.6, 0.6))


# Exact nulls take the weight that is left over. Offsets and widths are the other effects' own.
WITH_NULLS = (
    Candidate("mostly-null", 0.040, (0.6, 0.05), (0, 0), (0.95, 1.47)),
    Candidate("mostly-null", 0.008, (0.3, 0.1), (0, 0), (0.78, 1.47)),
    Candidate("mostly-null", 0.005, (0.15, 0.05), (0, 0), (0.78, 1.47)),
    Candidate("mostly-null", 0.04, (0.075, 0.025), (0, 0), (0.78, 1.47)),
    Candidate("mostly-null", 0.05, (0.0225, 0.0075), (0, 0), (0.78, 1.47)),
    Candidate("mostly-null", 0.002, (0.35, 0.15), (0.6, 0.6), (0.6, 1.1)),
    Candidate("mostly-null", 0.002, (0.35, 0.15), (-0.6, -0.6), (0.6, 1.1)),
    Candidate("mostly-null", 0.002, (0.09, 0.03), (0.85, 0.7), (0.4, 0.9)),
    Candidate("mostly-null", 0.002, (0.09, 0.03), (-0.85, -0.7), (0.4, 0.9)),
)

# Selection hides the nulls that would tell these from a smooth shape off 0, so they get more room.
_WITH_HIDDEN_NULLS = tuple(
    Candidate("mostly-null", 0.05, (0.75 * real, 0.25 * real), (offset, offset), (0.75, 1.35))
    for real in (0.4, 0.15)
    for offset in (0.3, -0.3)
)
_WITH_NEAR_NULLS = tuple(
    shape._replace(prior_probability=0.004, wide_halo=True) for shape in WITH_NULLS[2:5]
)
_WIDE_HALO, _WIDE_HALO_SHARE = 3.2, 0.42  # in units of the resolution; and of the nulls


def with_nulls(data: Likelihood, data_scale: DataScale) -> tuple[Candidate, ...]:
    if data.selected:
        return WITH_NULLS + _WITH_HIDDEN_NULLS
    return WITH_NULLS + _WITH_NEAR_NULLS * bool(may_share_errors(data_scale.count).any())


def smooth_probabilities(shapes: tuple[Candidate, ...], data_scale: DataScale) -> FloatArray:
    """(shapes, groups). Short-tailed shapes fade as rows grow: under heavy noise no number of rows
    rules them out, and on their chance alone they would shorten every interval.
    """
    fading = np.clip((data_scale.count / 12) ** -0.7, 0.05, 1)
    return np.array([s.prior_probability * fading ** (s.tails is TailWeight.SHORT) for s in shapes])


def null_probabilities(shapes: tuple[Candidate, ...], data_scale: DataScale) -> FloatArray:
    """(shapes, groups). A share of nulls too high to leave these rows a few real effects is
    discounted, since it would stand in for "all effects are 0", which few rows cannot show.
    """
    table = np.array([(s.prior_probability, 1 - sum(s.weights), s.wide_halo) for s in shapes])
    (probabilities, nulls, wide), count = table.T[..., None], data_scale.count
    return (
        probabilities * (may_share_errors(count) ** wide + TINY) * (1 - nulls ** (count / 2.5)) ** 2
    )


def halo(data_scale: DataScale) -> tuple[FloatArray, FloatArray]:
    """The share of the nulls that stand for effects too small to detect, and their width.

    No data can tell an atom from such effects, and intervals must cover them too. Their variance
    is just below what the rows can see. Their share falls as the rows grow, because it makes the
    sign of a true null look surer.
    """
    share = np.clip(0.25 * (data_scale.count / 200) ** -0.17, 0.08, 0.25)
    return share, np.sqrt(0.8 / share) * data_scale.resolution


def spikes(data: Likelihood, data_scale: DataScale) -> list[Mixture]:
    """Atoms at 0: one with that halo, and two for when the rows do see something near it."""
    wider = [(np.full(1, 0.3), width * data_scale.resolution) for width in (2.8, 4.2)]
    return [
        Mixture.join(
            [1 - share[:, None], share[:, None]],
            [Point.of(0.0), data.kernel(0.0, width[:, None], 0.0)],
        )
        for share, width in (halo(data_scale), *wider)
    ]


class ScalePrior(NamedTuple):
    """A hyperprior for each group's scale that has a Cauchy's tail, but vanishes at 0.

    A half-Cauchy is highest there. When few rows happen to agree, that gives intervals that miss
    more often than 5% of the time. On a log scale the tail is tapered, since a vast spread means
    that nearly every rate is 0.
    """

    unit: FloatArray
    power: FloatArray
    taper: FloatArray
    log_constant: FloatArray

    @classmethod
    def of(cls, typical: FloatArray, smooth: bool, link: Link, count: FloatArray) -> Self:
        unit = typical * (1.7 if smooth else np.clip(0.03 * count, 0.28, 0.7))
        taper = (np.inf if link.linear else 1.5) * np.maximum(unit, 1)
        power = np.clip(24 / count, 1.2 if smooth else 2, 2)  # more rows need less protection
        return cls(unit, power, taper, betaln((power + 1) / 2, 0.5) - np.log(2))

    def take(self, groups: IntArray) -> "ScalePrior":
        return ScalePrior(*(column[groups] for column in self))

    def log_density(self, log_scale: FloatArray) -> FloatArray:
        """That of the scale's log."""
        scale = np.exp(log_scale)
        relative = scale / self.unit
        density = (1 + self.power) * np.log(relative) - (1 + self.power / 2) * np.log1p(relative**2)
        return density - (scale / self.taper) ** 2 / 2 - self.log_constant


def wary_of_zero(scale: Transform, link: Link, count: FloatArray) -> Transform:
    """A scale's axis, with the smooth shapes' hyperprior."""
    prior = ScalePrior.of(scale.typical, True, link, count)
    return replace(scale, log_prior=lambda width: prior.log_density(np.log(width)) - np.log(width))


class Candidates(NamedTuple):
    shapes: tuple[Candidate, ...]
    log_probabilities: FloatArray  # (shapes, groups)
    # The priors about 0, from shapes' numbers and scales, (nodes, problems), and their groups.
    build: Callable[[IntArray, FloatArray, IntArray], Mixture]
    smooth: bool  # or else they have nulls, and are held at 0

    @property
    def tails(self) -> IntArray:
        return np.array([shape.tails for shape in self.shapes])

    def symmetric(self) -> Self:
        kept = [[shape.symmetric] for shape in self.shapes]
        return self._replace(log_probabilities=np.where(kept, self.log_probabilities, -np.inf))


def smooth_candidates(data: Likelihood, data_scale: DataScale) -> Candidates:
    shapes = SMOOTH if data.link.linear else (*SMOOTH, EVEN_BELL)
    table, span = _table(shapes), data_scale.reach + 3 * data_scale.unit

    def build(shape: IntArray, scale: FloatArray, groups: IntArray) -> Mixture:
        weights, offsets, widths = table.take(shape, axis=2)
        offsets, widths = offsets * scale, widths * scale
        widths[-1] = np.where(shape == _OUTLIERS, np.sqrt(scale**2 + span[groups] ** 2), widths[-1])
        if not data.link.linear:
            offsets = np.clip(offsets, -15, 15)
        return Mixture.of(weights, data.kernel(offsets, widths, data_scale.origin[groups]))

    return Candidates(shapes, np.log(smooth_probabilities(shapes, data_scale)), build, True)


def null_candidates(data: Likelihood, data_scale: DataScale, charge: Floats = 0.0) -> Candidates:
    """Their scale is the whole prior's size. Each pays a `charge` in nats."""
    shapes = with_nulls(data, data_scale)
    table, wide = _table(shapes), _WIDE_HALO_SHARE * np.array([own.wide_halo for own in shapes])
    # Few nulls pass a strict threshold, so the table may come from far more of them.
    seen = np.max(data.chance_seen(Point.of(0.0)), -1) if data.selected else 1.0
    boost = np.maximum(0.05 / (seen + 1e-12), 1) ** 0.75 + 0 * data_scale.count
    share, width = halo(data_scale)
    halos = np.array([width, _WIDE_HALO * data_scale.resolution][: 1 + wide.any()])[:, None]

    def build(shape: IntArray, scale: FloatArray, groups: IntArray) -> Mixture:
        weights, offsets, widths = table.take(shape, axis=2)
        real = weights.sum(axis=0)
        scale, total = scale / np.sqrt(real), boost[groups] * (1 - real) + real
        nulls, narrow = 1 - real / total, 1 - wide[shape]
        near = nulls * np.array([narrow * (1 - share[groups]), narrow * share[groups], wide[shape]])
        return Mixture.of(
            np.vstack([near[: 1 + len(halos)], weights / total]),
            Point.of(np.zeros((1, 1, 1))),
            data.kernel(np.zeros((1, 1, 1)), halos[..., groups], 0.0),
            data.kernel(offsets * scale, widths * scale, 0.0),
        )

    return Candidates(shapes, np.log(null_probabilities(shapes, data_scale)) - charge, build, False)


def _table(shapes: tuple[Candidate, ...]) -> FloatArray:
    """Weights, offsets and widths, each (components, shapes)."""
    return np.array([shape[2:5] for shape in shapes], dtype=float).transpose(1, 2, 0)
