"""The member of one family that meets the statements, or else comes closest to them."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ...distributions import Distribution
from ...errors import InputError, listed
from ...numerics.arrays import FloatArray, normalise, present
from ...numerics.caching import cached_property
from ...numerics.least_squares import highest, levenberg_marquardt
from ...numerics.quadrature import legendre_rule
from ..judgements import Judgements
from .search_space import SearchSpace

EXACT = 1e-7  # a miss, in normal scores, that counts as none
_REACH = 12.0  # coordinates beyond this are running away
_STEP = 1e-3  # on the link scale, to each side of a stated mode
_CENTRES, _WIDTHS, _SHAPES = (0, -1, 1, -3, 3), (0, -1, 1, -2.5, 2.5), (0, -1.5, 1.5, 3)
# Normal scores and their weights, in a panel to each side of the median, where a kink may lie.
_NODES, _WEIGHTS = legendre_rule(14)
_Z = 6.5 * np.r_[-_NODES, _NODES]
_BELL = normalise(np.log(np.tile(_WEIGHTS, 2)) - _Z**2 / 2)[0]


class TooVague(InputError):
    """The statements leave the prior free to spread without end."""


@dataclass(frozen=True)
class Match:
    prior: Distribution
    miss: float  # the largest, as a probability; 0 if every statement is met
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Matching:
    space: SearchSpace
    statements: Judgements
    lenient: bool = (
        False  # whether the closest will do even with no more statements than parameters
    )

    @cached_property
    def _standardised(self) -> Judgements:
        return self.statements.standardised(self.space.origin, self.space.unit)

    @cached_property
    def _asked(self) -> FloatArray:
        return np.array(self._standardised.asked)[:, None]

    def _misses(self, free: FloatArray, scores: bool = True) -> FloatArray:
        """Each statement's miss: in normal scores, which keep tails sharp, or as a probability."""
        stated, link = self._standardised, self.space.family.link
        if not len(stated):
            return np.empty((0, max(free.shape[1], 1)))
        got, asked = (
            stated.achieved(self.space.members(free), self.space.family.discrete),
            self._asked,
        )
        miss = ndtri(np.clip(got, 1e-300, 1 - 1e-16)) - ndtri(asked) if scores else got - asked
        # To a normal's cdf, a shift of one sd makes 0.4 and a stretch by e makes 0.24.
        for row, (name, value) in enumerate(stated.summaries.items()):
            if name == "sd":
                miss[row] = np.log(got[row] / value) * (1 if scores else 0.24)
            else:
                shift = (link.forward(got[row]) - link.forward(value)) / self.space.width
                miss[row] = shift * (1 if scores else 0.4)
        return miss

    def _probability_misses(self, free: FloatArray) -> FloatArray:
        return self._misses(free, scores=False)

    def _level_misses(self, free: FloatArray) -> FloatArray:
        """With the mode's miss as the slope of the log density where it should be level.

        A mode sticks at a limit once a shape falls to 1, so a search cannot follow it near there.
        """
        stated, link = self._standardised, self.space.family.link
        around = link.forward(present(stated.mode)) + _STEP * np.array([[-1], [1]])
        left, right = self.space.members(free).logpdf(link.inverse(around))
        others = Matching(self.space, replace(self.statements, mode=None))._misses(free)
        return np.vstack([others, (right - left) / (2 * _STEP)])

    def _starts(self) -> FloatArray:
        size, shapes = self.space.family.size, self.space.family.shapes
        places = [_CENTRES, _WIDTHS][: size - shapes]
        steps = [each[:3] if shapes else each for each in places] + [_SHAPES] * shapes
        starts = np.array(list(product(*steps)), dtype=float)
        return starts[:: 1 + 2 * (len(starts) // 100)]

    def _entropy(self, free: FloatArray) -> FloatArray:
        return entropy(self.space.members(free))

    @np.errstate(all="ignore")
    def best(self, equal_tails: bool) -> Match:
        space, stated, size = self.space, self.statements, self.space.family.size
        if size == 0:
            return self._closest(np.empty((1, 0)))
        inner = (
            stated.interval and space.low < stated.interval[0] and stated.interval[1] < space.high
        )
        if equal_tails and inner and len(stated) < size:
            try:
                match = Matching(space, stated.with_equal_tails()).best(False)
                note = "Many priors put that mass in the interval: this one has equal tails."
                if match.miss == 0:
                    return replace(match, notes=(note, *match.notes))
            except InputError:
                pass  # equal tails were only a preference
        # Quantiles alone, or moments alone, single out one member of a two-parameter family.
        alike = len(stated) == len(stated.quantiles) or not (stated.quantiles or stated.interval)
        alike = alike and stated.mode is None
        simple = alike and len(stated) >= size and space.family.ordinary and not space.truncated
        points = np.zeros((1, size))
        if simple and len(stated) > size:
            guesses = space.guesses(stated)
            costs = (self._probability_misses(guesses.T) ** 2).sum(0)
            start = guesses[np.fmin(costs, np.inf).argmin()]
            points, miss, _ = levenberg_marquardt(self._probability_misses, start[None])
            if EXACT < np.abs(miss).max() < np.inf:
                return Match(space.prior(points[0]), float(np.abs(miss).max()))
        points, miss, slope = levenberg_marquardt(self._misses, points)
        if not (simple and np.abs(miss).max() < EXACT):
            starts = np.vstack([points, self._starts()])
            points, miss, slope = levenberg_marquardt(self._misses, starts)
            if stated.mode is not None and not (np.abs(miss) < EXACT).all(1).any():
                level = levenberg_marquardt(self._level_misses, starts)[0]
                points, miss, slope = levenberg_marquardt(self._misses, np.vstack([points, level]))
        exact = np.abs(miss).max(1, initial=0) < EXACT
        if simple and len(points) == 1:
            return Match(space.prior(points[0]), 0.0)
        # Far out, misses may fade with no solution there: a mean and a median merge in a blur.
        far = np.abs(points).max(1) > _REACH - 2
        exact[exact & far] = np.linalg.svd(slope[exact & far])[1].min(1, initial=1) > 1e-4
        if exact.any():
            return self._among(points[exact], slope[exact])
        return self._closest(np.vstack([points[np.argsort((miss**2).sum(1))[:3]], self._starts()]))

    def _among(self, points: FloatArray, slopes: FloatArray) -> Match:
        """Of the members that meet the statements, the one with the most entropy."""
        order = [0] if len(points) == 1 else np.argsort(-self._entropy(points.T))
        point = points[order[0]]
        mixes, strengths, _ = np.linalg.svd(slopes[order[0]])
        rank = int((strengths > 1e-6).sum())
        if rank < len(point):
            note = "Many priors of this family meet the statements: this one has the most entropy."
            return Match(self.space.prior(self._vaguest(point, mixes[:, :rank].T)), 0.0, (note,))
        others = points[order][np.abs(points[order] - point).max(1) > 1e-2]
        notes: tuple[str, ...] = ()
        if len(others):
            other = str(self.space.prior(others[0])).splitlines()[-1]
            notes = (f"{other} meets them too, with no more entropy.",)
        return Match(self.space.prior(point), 0.0, notes)

    def _vaguest(self, start: FloatArray, mixes: FloatArray) -> FloatArray:
        stated = self.statements
        top = highest(self._entropy, lambda free: mixes @ self._misses(free), start, _REACH)
        found, miss, _ = levenberg_marquardt(self._misses, top[None])
        located = len(stated) > (stated.sd is not None) or not self.space.family.link.linear
        if np.abs(top).max() > _REACH or not located or not (np.abs(miss) < EXACT).all():
            basis = f"{listed(stated.phrases)} alone" if len(stated) else "the limits alone"
            raise TooVague(
                f"no one {self.space.family.name} prior follows from {basis}. "
                f"Add {'an sd, ' * (stated.sd is None)}a quantile or the mass in an interval"
            )
        return found[0]

    def _closest(self, starts: FloatArray) -> Match:
        """Least squares on the probabilities, if there are more statements than parameters."""
        name, stated = self.space.family.name, self.statements
        points, miss = starts, self._probability_misses(starts.T).T
        if starts.size:
            points, miss, _ = levenberg_marquardt(self._probability_misses, starts)
        best = np.argmin((miss**2).sum(1))
        if not np.isfinite(miss[best]).all():
            reason = "they are out of its reach"
            if not np.isfinite(stated.achieved(self.space.members(starts.T))).all(0).any():
                reason = "it has no finite mean or sd; state quantiles instead"
            raise InputError(f"no {name} prior has {listed(stated.phrases)}: {reason}")
        prior, worst = self.space.prior(points[best]), float(np.abs(miss[best]).max(initial=0))
        if len(stated) > starts.shape[1] or not len(stated) or self.lenient:
            return Match(prior, worst)
        rows = stated.compared(prior, self.space.family.discrete)
        reached = listed([f"{row.statement} = {row.achieved:.4g}" for row in rows])
        reason = f"the nearest has {reached}"
        if worst < 1e-4:
            reason = "it comes near them only at the very edge of the family"
        elif len(stated) == 1 and stated.interval:
            word = "most" if rows[0].achieved < rows[0].asked else "least"
            reason = f"this family reaches at {word} {100 * rows[0].achieved:.3g}% there"
        raise InputError(
            f"no {name} prior has {listed(stated.phrases)}: {reason}. "
            "Change a statement, or name no family to see which ones suit"
        )


def entropy(priors: Any) -> FloatArray:
    """The entropy of each of a batch: its mean log density, taken over its own quantiles."""
    if hasattr(priors, "dist") and hasattr(priors.dist, "pmf"):
        return np.atleast_1d(priors.entropy())
    log_density = priors.logpdf(priors.ppf(ndtr(_Z)[:, None]))
    # Quantiles may round onto an end of the range, where the density is no number. The outermost
    # do not matter. Others show mass piled up there, which has no entropy to speak of.
    rounded = np.where(np.abs(_Z) < 3, np.inf, 0)[:, None]
    return -_BELL @ np.where(np.isfinite(log_density), log_density, rounded)
