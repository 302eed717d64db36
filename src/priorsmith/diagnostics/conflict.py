"""Whether the data are what the prior expected: row by row, and for a whole table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import betainc

from ..bayes.rowwise import Posteriors, RowPriors, chances_from_logs
from ..bayes.rule import with_ordinary_rows
from ..errors import InputError, RowNote
from ..likelihoods import Likelihood
from ..numerics.arrays import TINY, BoolArray, FloatArray, IntArray
from ..numerics.caching import cached_property
from .tails import PredictiveTails

FALSE_ALARMS = 1e-3  # the most that each check speaks up on data that do follow the prior
_MATERIAL = 0.02  # a smaller distance is no misfit, however many rows prove it
_AFFECTING = 0.05  # a distance that moves estimates by about an eighth of their sd
_NARROW = "it is too narrow or the errors are understated, and large values are pulled in too far"
_WIDE = "it is too wide or the errors are overstated, and intervals are too long"
_SHAPE = "it has the wrong shape, as when rows are of several kinds or only some were kept"
_RARE = 0.01
_BINS = 200


def predictive_tails(posteriors: Posteriors) -> FloatArray:
    """P(X <= x) and P(X >= x) under each row's prior, as (2, rows)."""
    whole = posteriors.data
    if not whole.has_predictive:
        return np.full((2, len(whole)), np.nan)
    shared = {
        id(priors): PredictiveTails(
            whole, priors.prior(rows[:1]), min(len(rows), 2000), posteriors.rough
        )
        for rows, priors in posteriors.segments
        if priors.shared
    }

    def statistic(
        data: Likelihood, priors: RowPriors, rows: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        data = with_ordinary_rows(data)
        with np.errstate(all="ignore"):
            if (tails := shared.get(id(priors))) is None:
                tails = PredictiveTails(data, priors.prior(rows, data), 0, posteriors.rough)
            logs = np.log(np.maximum(tails(data), TINY))
        return logs, 2e-3 * (1 + logs**2 / 25)

    tails = chances_from_logs(posteriors.evaluate(statistic, 2, effort=25, key="predictive tails"))
    if whole.discrete:
        low, high = whole.sampling(whole.link.inverse(0.0)).support()
        tails[np.array([whole.observed == high, whole.observed == low]) & ~np.isnan(tails)] = 1
    tails[:, np.flatnonzero(~whole.ordinary)] = np.nan
    return tails


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """How the rows' ranks in their own marginals compare with the uniform ranks of a true prior.

    A count's rank is spread evenly over its step in the cdf. To plot it, draw `observed` against
    `expected`, with a band of `tolerance` about the diagonal.
    """

    expected: FloatArray  # levels from 0 to 1
    observed: FloatArray  # the share of rows ranked below each level
    count: float  # the rows that were checked, with their frequencies
    conflict: FloatArray  # twice each row's smaller tail; empty for a table taken in batches
    surprising: float  # how many of them have a conflict under 0.01
    farthest: tuple[int, float, int] | None = None  # `far_out`, where the rows are not held

    @classmethod
    def of(cls, data: Likelihood, at_most: FloatArray, at_least: FloatArray) -> "Calibration":
        """From the rows' `predictive_tails`."""
        scores = np.minimum(2 * np.minimum(at_most, at_least), 1)
        weights = ~np.isnan(scores) * 1.0
        if data.weights is not None:
            weights *= np.nan_to_num(data.weights)
        count, levels = float(weights.sum()), np.linspace(0, 1, _BINS + 1)
        start, stop = np.fmax(1 - at_least, 0), np.fmax(at_most, 0)
        if not count:
            ranked = levels
        elif data.discrete:
            step = np.maximum(stop - start, 1e-6)
            start = np.minimum(start, 1 - step)
            ranked = (_ramps(start, weights / step) - _ramps(start + step, weights / step)) / count
        else:
            bins = np.minimum(stop * _BINS, _BINS - 1).astype(np.intp)
            ranked = np.r_[0, np.cumsum(np.bincount(bins, weights, _BINS))] / count
        return cls(levels, np.clip(ranked, 0, 1), count, scores, weights[scores < _RARE].sum())

    def plus(self, other: "Calibration") -> "Calibration":
        """That of both sets of rows, without each row's conflict."""
        count = self.count + other.count
        observed = self.observed + (other.observed - self.observed) * (other.count / (count or 1))
        surprising = self.surprising + other.surprising
        return Calibration(self.expected, observed, count, np.zeros(0), surprising)

    def within(self, whole: "Calibration") -> "Calibration":
        """These rows, judged as part of a larger table."""
        return replace(whole, conflict=self.conflict, farthest=None)

    @property
    def distance(self) -> float:
        """The largest gap between `observed` and `expected`."""
        return float(np.abs(self.observed - self.expected).max())

    @property
    def tolerance(self) -> float:
        """The distance that chance rarely passes, by the Dvoretzky-Kiefer-Wolfowitz bound."""
        return float(np.sqrt(np.log(2 / FALSE_ALARMS) / (2 * max(self.count, TINY))))

    @cached_property
    def outliers(self) -> BoolArray:
        """A mask of the rows that lie farther out than any of this many should."""
        return self.conflict < FALSE_ALARMS / max(self.count, 1)

    @property
    def misfits(self) -> bool:
        return self.distance > max(self.tolerance, _MATERIAL) or self._too_many_surprises

    @property
    def _too_many_surprises(self) -> bool:
        if self.surprising < max(3, 2 * _RARE * self.count):
            return False
        return bool(
            betainc(self.surprising, self.count - self.surprising + 1, _RARE) < FALSE_ALARMS
        )

    def coverage(self, level: float) -> float:
        """The share of rows inside their central prior predictive interval of this level."""
        ends = np.interp([(1 - level) / 2, (1 + level) / 2], self.expected, self.observed)
        return float(ends[1] - ends[0])

    def far_out(self) -> tuple[int, float, int]:
        """How many outliers there are, and the conflict and the row of the farthest."""
        if self.farthest is not None:
            return self.farthest
        if not self.outliers.any():
            return 0, np.inf, -1
        worst = int(np.nanargmin(self.conflict))
        return int(self.outliers.sum()), float(self.conflict[worst]), worst

    def affects(self, lean: float = 1.0) -> bool:
        """Whether a misfit moves the results of rows that lean this far on the prior.

        By Tweedie's formula, an error in the marginal moves a posterior mean, in its own sds, by
        that error times the root of the odds of the lean.
        """
        reach = min(np.sqrt(lean / max(1 - lean, TINY)), 1)
        spoilt = self._too_many_surprises * (self.surprising / max(self.count, 1) - _RARE)
        return self.misfits and reach * max(self.distance, 4 * spoilt) > _AFFECTING

    def notes(self, lean: float = 1.0) -> list[str]:
        """Sentences on a misfit that affects the results, and on outliers; none if all is well."""
        notes = []
        if self.affects(lean):
            symptom, cause = self._diagnosis()
            notes.append(f"the prior does not fit these data: {symptom}. Most likely {cause}")
        count, chance, worst = self.far_out()
        if count:
            score = f"conflict {chance:.2g}" if chance else "conflict under 1e-300"
            which = (
                f"row {worst + 1} lies far outside what the prior expects ({score})"
                if count == 1
                else f"{count:,} rows lie far outside what the prior expects "
                f"(the farthest is row {worst + 1}, {score})"
            )
            notes.append(f"{which}; the prior may pull such a row in too far")
        return notes

    def row_notes(self) -> list[RowNote]:
        note = RowNote(self.outliers, "far outside what the prior expects")
        return [note] if note.rows.any() else []

    def _diagnosis(self) -> tuple[str, str]:
        """What is seen, and its likely cause."""
        if self.distance <= max(self.tolerance, _AFFECTING):
            share = self.surprising / self.count
            return f"{share:.1%} of the rows lie where it expects the rarest {_RARE:.0%}", _NARROW
        below, inside = self.observed[_BINS // 2], self.coverage(0.5)
        if max(abs(below - 0.5), abs(inside - 0.5) / 2) < 0.5 * self.distance:
            at = np.abs(self.observed - self.expected).argmax()
            seen, expected = self.observed[at], self.expected[at]
            return f"{seen:.0%} of the rows lie where it expects the lowest {expected:.0%}", _SHAPE
        if abs(below - 0.5) > abs(inside - 0.5) / 2:
            side, way = ("lower", "high") if below > 0.5 else ("upper", "low")
            share = max(below, 1 - below)
            cause = f"its centre is too {way} for these rows, and so are their estimates"
            return f"{share:.0%} of the rows lie where it expects the {side} half", cause
        symptom = f"{inside:.0%} of the rows lie where it expects the middle half"
        return symptom, _NARROW if inside < 0.5 else _WIDE if self.coverage(0.9) > 0.9 else _SHAPE

    def __repr__(self) -> str:
        verdict = "; ".join(self.notes()) or "no sign of a misfit that matters"
        return f"<Calibration of {self.count:,.0f} rows, distance {self.distance:.3f}: {verdict}>"


def calibration(result: Any) -> Calibration:
    """Check a prior against the rows that it was used on.

    Parameters
    ----------
    result
        What `fit` or `apply` returned.

    Returns
    -------
    Calibration
        Its `coverage(level)` is the share of rows inside their central predictive intervals, and
        its `notes()` describe any misfit that matters.

    Examples
    --------
    >>> rows = ps.Estimates(ps.Normal(0, 5).ppf(np.linspace(0.001, 0.999, 500)), se=3)
    >>> right, narrow = (ps.calibration(ps.apply(ps.Normal(0, sd), rows)) for sd in (4, 1))
    >>> print(f"{right.coverage(0.9):.1f} {narrow.coverage(0.9):.1f}")
    0.9 0.7
    """
    if isinstance(result, Posteriors):
        return Calibration.of(result.data, *predictive_tails(result))
    if not hasattr(result, "calibration"):
        raise InputError("calibration takes the result of fit or apply")
    if result.outcomes:
        raise InputError("calibration is of one outcome at a time: pass result.outcome(name)")
    return result.calibration


def _ramps(starts: FloatArray, slopes: FloatArray) -> FloatArray:
    """The sum of slope * max(level - start, 0) at each level."""
    first = (starts * _BINS).astype(np.intp) + 1
    slope, offset = (
        np.bincount(first, w, _BINS + 2)[:-1].cumsum() for w in (slopes, slopes * starts)
    )
    return slope * np.linspace(0, 1, _BINS + 1) - offset
