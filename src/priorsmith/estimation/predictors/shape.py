"""A prior's shape as a few kernels on the link scale, and how well it suits each row once moved."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, log_expit

from ... import distributions as d
from ...bayes.rule import component_log_marginals
from ...likelihoods import Likelihood
from ...numerics.arrays import TINY, BoolArray, FloatArray, Floats, IntArray, log, normalise
from ...numerics.caching import cached_property
from ...numerics.special import LOG_ROOT_2PI
from .kernels import as_kernels, kernels

FREE, NULL, FAR = 0, 1, 2  # a kernel's role. Only free ones move and stretch
_SKEWED = ("gamma", "beta", "inverse-gamma")
_CARRIED = 0.7
_COLUMNS = "weights", "centres", "widths", "roles"
_MOST_KERNELS = 8
_AROUND = np.array([-1.0, 0.0, 1.0])[:, None, None]


class Moves(NamedTuple):
    """What the predictors do to the shape, for each row."""

    centre: FloatArray
    variance: FloatArray  # of the centre
    log_spread: Floats = 0.0
    null_odds: Floats = 0.0  # added to their log

    def take(self, rows: IntArray) -> "Moves":
        return Moves._make(np.take(own, rows) if np.ndim(own) else own for own in self)


class Expansion(NamedTuple):
    """Each kernel's log marginal as a quadratic in the row's centre: all (kernels, rows)."""

    about: FloatArray  # (rows,)
    value: FloatArray  # with the kernel's log weight
    slope: FloatArray
    curvature: FloatArray  # minus the second derivative
    gap: FloatArray  # to its peak
    leeway: float = 1.0  # how many times what lies there a row's message may promise
    seen: "Expansion | None" = None  # the same of the chance of being seen, for selected rows


class RowScores(NamedTuple):
    """Each row's log marginal and its derivatives."""

    value: FloatArray
    slope: FloatArray  # in the centre
    curvature: FloatArray
    least_curvature: FloatArray  # that its message may have
    shares: FloatArray  # (kernels, rows): the posterior probability of each
    slopes: FloatArray  # (kernels, rows)
    curvatures: FloatArray
    seen: "RowScores | None" = None


@dataclass(frozen=True, eq=False)
class KernelMixture:
    """A mixture of kernels. The null ones' weights sum to 1, and so do the others'.

    `odds` is the log odds of a null, before any predictor moves it.
    """

    kind: str
    weights: FloatArray
    centres: FloatArray  # from the row's centre, for free kernels
    widths: FloatArray
    roles: FloatArray
    odds: float = 0.0

    @classmethod
    def of(cls, prior: d.Distribution, role: int = FREE) -> Self:
        """From one distribution, or a batch of one."""
        columns, kind = [], "normal"
        for weights, part in d.Mixture.lift(prior).split():
            kind, centre, width = as_kernels(part)
            own = (np.ravel(column) for column in (weights, centre, width))
            columns.append(np.array(np.broadcast_arrays(*own)))
        weights, centres, widths = np.hstack(columns)
        return cls(kind, weights, centres, widths, np.full(len(weights), role))

    def __getitem__(self, kept: BoolArray) -> Self:
        return replace(self, **{name: getattr(self, name)[kept] for name in _COLUMNS})

    def __add__(self, other: "KernelMixture") -> Self:
        joined = {name: np.r_[getattr(self, name), getattr(other, name)] for name in _COLUMNS}
        return replace(self, **joined)

    def without_far(self) -> Self:
        kept = self[self.roles != FAR]
        free = kept.roles == FREE
        return replace(kept, weights=kept.weights / np.where(free, kept.weights[free].sum(), 1))

    def null_share(self, null_odds: Floats) -> Floats:
        return expit(self.odds + null_odds) if self.has_nulls else 0.0

    @cached_property
    def has_nulls(self) -> bool:
        return bool((self.roles == NULL).any())

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and sd of the free kernels, on the link scale."""
        weights = self.weights * (self.roles == FREE)
        mean = weights @ self.centres / weights.sum()
        variance = weights @ ((self.centres - mean) ** 2 + self.widths**2) / weights.sum()
        return float(mean), float(np.sqrt(variance))

    def moved(self, shift: float = 0.0, factor: float = 1.0) -> Self:
        """With the free kernels shifted, and then stretched about 0."""
        free = self.roles == FREE
        centres = np.where(free, (self.centres + shift) * factor, self.centres)
        return replace(self, centres=centres, widths=np.where(free, factor, 1) * self.widths)

    def placed(self, moves: Moves) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each kernel's log weight, centre and width for each row."""
        log_weights, free = log(self.weights)[:, None], (self.roles == FREE)[:, None]
        if self.has_nulls:
            odds = np.atleast_1d(self.odds + moves.null_odds)
            log_weights = log_weights + log_expit(-odds) + (self.roles == NULL)[:, None] * odds
        stretch = np.exp(moves.log_spread)
        stretch = stretch if free.all() else np.where(free, stretch, 1)
        centres = free * moves.centre
        if self.centres.any():
            centres += stretch * self.centres[:, None]
        return log_weights, centres, stretch * self.widths[:, None]

    def prior(self, moves: Moves, spread_out: bool = False) -> d.Mixture:
        """The prior of each row.

        A wide conjugate kernel is skewed, where a centre's uncertainty is not. To `spread_out` is
        to carry most of that uncertainty by three copies of each.
        """
        if spread_out and self.kind in _SKEWED:
            apart = _AROUND[:, 0] * np.sqrt(3 * _CARRIED * moves.variance)
            left = moves._replace(variance=(1 - _CARRIED) * moves.variance)
            copies = [self.prior(left._replace(centre=moves.centre + own)) for own in apart]
            return d.Mixture.join([1 / 6, 2 / 3, 1 / 6], copies).compacted()
        log_weights, centres, widths = self.placed(moves)
        blur = (self.roles == FREE)[:, None] * moves.variance
        atom = (self.roles == NULL) & (self.widths == 0)
        rest = kernels(self.kind, centres[~atom], widths[~atom], blur[~atom])
        atoms = [d.Point.of(self.centres[atom, None])] * int(atom.any())
        weights = np.exp(np.vstack([log_weights[atom], log_weights[~atom]]))
        return d.Mixture.of(weights, *atoms, rest)

    def expands_by_kernel(self, data: Likelihood) -> bool:
        """Whether each kernel's quadratic is fitted where the row would take it from its cavity.

        A rate's log likelihood is no parabola. One that was fitted far from a narrow kernel's peak
        would promise hundreds of nats that are not there.
        """
        return len(self.weights) > 1 and not data.additive and not data.selected

    def expanded(self, data: Likelihood, moves: Moves) -> Expansion:
        """About the rows' centres, and as near as a quadratic can be within their variances.

        The chance of being seen is far from any quadratic, so for selected rows the kernels are
        blurred by those variances beforehand.
        """
        log_weights, centres, widths = self.placed(moves)
        free = (self.roles == FREE)[:, None]
        estimate, se, _ = data.normal_approximation()
        gap = estimate - centres
        if data.gaussian and not data.selected:
            curvature = 1 / (se**2 + widths**2)
            slope = gap * curvature
            value = 0.5 * (np.log(curvature) - gap * slope) + (log_weights - LOG_ROOT_2PI)
            if not free.all():
                slope, curvature = slope * free, curvature * free
            return Expansion(moves.centre, value, slope, curvature, gap)
        # Gauss-Hermite's three points, which are also those of a finite difference.
        scale = np.hypot(se, widths)
        scale = scale if data.link.linear else np.minimum(scale, 1)
        blur = moves.variance if data.selected else 0.0
        variance, shift = moves.variance - blur, 0.0
        if by_kernel := self.expands_by_kernel(data):
            trust = free * variance / (variance + se**2 + widths**2)
            variance, shift = variance * (1 - trust), trust * gap
        step = np.clip(np.sqrt(3 * variance), 0.01 * scale, 2 * scale)
        places = centres + shift + _AROUND * (step * free)
        around = kernels(self.kind, places, widths[None], free * blur)

        def through(logs: FloatArray) -> Expansion:
            below, value, above = np.fmax(logs, -1e200)
            slope, curvature = (above - below) / (2 * step), (2 * value - above - below) / step**2
            if not (data.additive or data.selected):  # none may rise above the row's own peak
                room = np.maximum(data.log_density(data.link.inverse(estimate)) - value, 0) + 1
                curvature = np.maximum(curvature, slope**2 / (2 * room))
            if by_kernel:
                value -= shift * (slope + curvature * shift / 2)
                slope += curvature * shift
            # A rare event's estimate is no guide to its peak, and rates have no spike to guard.
            to_peak = gap if data.link.linear else slope / np.maximum(curvature, 1e-12)
            leeway = np.inf if data.selected else 1.0 if data.link.linear else 2.0
            return Expansion(moves.centre, value + log_weights, slope, curvature, to_peak, leeway)

        with np.errstate(all="ignore"):
            seen = through(np.log(data.chance_seen(around) + TINY)) if data.selected else None
            return through(component_log_marginals(data, around))._replace(seen=seen)

    def spread_scores(self, scores: RowScores, log_spread: Floats) -> FloatArray:
        """The derivative in the log spread. Widening a kernel is like blurring its centre."""
        stretch = np.exp(log_spread)
        terms = (scores.slopes**2 - scores.curvatures) * (self.widths**2)[:, None] * stretch
        if self.centres.any():
            terms += scores.slopes * self.centres[:, None]
        own = np.einsum("kn,kn->n", scores.shares, terms) * stretch
        return own if scores.seen is None else own - self.spread_scores(scores.seen, log_spread)

    def null_scores(self, scores: RowScores, null_odds: Floats) -> FloatArray:
        own = scores.shares[self.roles == NULL].sum(axis=0) - self.null_share(null_odds)
        return own if scores.seen is None else own - self.null_scores(scores.seen, null_odds)

    def pooled(self, floor: float) -> Self:
        """With near copies merged, and slight kernels dropped. Widths below `floor` look alike."""
        kept = self[self.weights > 1e-8]
        level = np.rint(4 * np.log(np.hypot(kept.widths, floor)))
        place = np.rint(2 * (kept.centres - kept.moments[0]) / np.exp(level / 4))
        return kept._merged(np.unique(level + 1j * place, return_inverse=True)[1])

    def condensed(self, floor: float) -> list[Self]:
        """In 1, 2, 3 and more kernels, by merging the pair that loses least (Runnalls 2007)."""
        shapes = [self.pooled(floor)]
        while (count := len((shape := shapes[-1]).weights)) > 1:
            weights, variances = shape.weights, shape.widths**2 + floor**2
            both = weights[:, None] + weights
            share = weights[:, None] / both
            merged = share * variances[:, None] + share.T * variances
            merged += share * share.T * (shape.centres[:, None] - shape.centres) ** 2
            own = weights * np.log(variances)
            loss = both * np.log(merged) - own[:, None] - own
            np.fill_diagonal(loss, np.inf)
            first, second = sorted(divmod(int(loss.argmin()), count))
            cell = np.arange(count) - (np.arange(count) > second)
            cell[second] = first
            shapes.append(shape._merged(cell))
        return shapes[::-1][:_MOST_KERNELS]

    def _merged(self, cell: IntArray) -> Self:
        weights = np.bincount(cell, self.weights)
        centres = np.bincount(cell, self.weights * self.centres) / weights
        squares = self.widths**2 + (self.centres - centres[cell]) ** 2
        widths = np.sqrt(np.bincount(cell, self.weights * squares) / weights)
        roles = np.full(len(weights), FREE)
        return type(self)(self.kind, weights / weights.sum(), centres, widths, roles)


def scored(expansion: Expansion, centre: FloatArray, variance: FloatArray) -> RowScores:
    """The rows' scores when their centres are normal, with these means and variances."""
    if expansion.seen is not None:
        joint = scored(expansion._replace(seen=None), centre, 0 * variance)
        seen = scored(expansion.seen, centre, 0 * variance)
        value, slope, curvature = np.subtract(joint[:3], seen[:3])
        # Far in a tail a row says next to nothing, and Newton's steps would have no end.
        curvature = np.maximum(curvature, 0.15 * joint.curvature)
        return RowScores(value, slope, curvature, *joint[3:-1], seen)
    about, value, slopes, curvatures, gaps, leeway, _ = expansion
    if centre is not about:
        apart = centre - about
        moved = slopes - curvatures * apart
        value, slopes, gaps = value + (slopes + moved) * (apart / 2), moved, gaps - apart
    # Between two kernels or in a heavy tail a row has no curvature, and its slope alone would carry
    # a small group's effect off without end. So its parabola may promise only what it could gain.
    room = 1 + np.abs(slopes * gaps)
    if variance.any():
        kept = 1 / (1 + variance * np.maximum(curvatures, slopes**2 / (leeway * room)))
        value = value + 0.5 * (variance * kept * slopes**2 + np.log(kept))
        slopes, curvatures = slopes * kept, curvatures * kept
    if len(value) == 1:
        shares = np.ones_like(value)
        (total,), (slope,), (curvature,), (room,) = value, slopes, curvatures, room
    else:
        shares, total = normalise(value)
        slope, room = (np.einsum("kn,kn->n", shares, own) for own in (slopes, room))
        curvature = np.einsum("kn,kn->n", shares, curvatures - (slopes - slope) ** 2)
    least = slope**2 / (leeway * room)
    return RowScores(total, slope, curvature, least, shares, slopes, curvatures)
