"""What a study that has not been run is likely to conclude, and what that is worth.

A posterior rises with its observation, so a study succeeds past a critical value. Everything is
then an average, over the truth, of the chance of passing it. A control arm moves the critical
value with each of its outcomes; a study with no control is one whose control is known to be 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from ..bayes.predictive import predict
from ..bayes.rule import condition, prior_for_rows
from ..distributions import Distribution, Mixture, Point
from ..distributions.mixture import stack_rows
from ..errors import InputError
from ..likelihoods import Counts, Estimates, Likelihood, Proportions, Variances
from ..likelihoods.validation import as_column
from ..numerics.arrays import FloatArray, Floats, IntArray
from ..numerics.roots import solve_increasing
from .differences import difference
from .expectations import STEPS, expectation_rule, quantile_edges

if TYPE_CHECKING:
    import polars as pl

_MOST_OUTCOMES = 250  # a control arm's counts are listed up to here, and thinned beyond
_THINNED = np.linspace(-5, 5, 61)  # in standard deviations
_NUDGE = 1e-4  # of the noise, for derivatives


def plan(
    prior: Any,
    se: ArrayLike | None = None,
    threshold: float = 0,
    level: float = 0.95,
    truth: Any = None,
    *,
    trials: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    df: ArrayLike | None = None,
    below: bool = False,
    control: Any = None,
    control_size: ArrayLike | None = None,
    control_truth: Any = None,
) -> "pl.DataFrame":
    """Before a study: its chance of success, and what a success would be worth, at each size.

    A study succeeds if its posterior puts `level` above `threshold`.

    Parameters
    ----------
    prior
        The prior that the study will be analysed with: a distribution or a fit.
    se, trials, exposure, df
        The sizes to compare. Give one: for an estimate, a proportion, a rate or a variance.
    threshold
        The value to pass.
    level
        The posterior probability that counts as success.
    truth
        What is really so, where that is not the prior: values, which give the type I error and
        the power, or a distribution.
    below
        Success lies below the threshold.
    control
        The prior for a control arm. The question is then about the first arm less this one.
    control_size, control_truth
        As for the first arm, and paired with its sizes and values. By default the control is as
        large, and its truth is its prior.

    Returns
    -------
    polars.DataFrame
        A row for each size, and each true value, with `prob_success`; `prob_false_success`, the
        share of successes whose truth has not passed the threshold; `exaggeration`, the average
        estimate of a success over its average truth; and `expected_gain`, the average of the
        truth's lead on the threshold, counting 0 for a study that fails.

    Examples
    --------
    >>> found = ps.plan(ps.Normal(0, 1), se=[1, 0.5])
    >>> print(found.write_csv(float_precision=3), end="")
    se,prob_success,prob_false_success,exaggeration,expected_gain
    1.000,0.050,0.025,2.000,0.073
    0.500,0.205,0.012,1.250,0.254
    """
    import polars as pl

    if not 0 < level < 1:
        raise InputError(f"level lies between 0 and 1, such as 0.95; got {level:g}")
    if not np.isfinite(threshold):
        raise InputError(f"threshold must be finite, got {threshold:g}")
    if control is None and not (control_size is control_truth is None):
        raise InputError("a control's size or truth needs its prior, as control=")
    designs = (Estimates(0, 1), Proportions(0, 1), Counts(0, 1), Variances(1, 1))
    given = zip(designs, (se, trials, exposure, df), strict=True)
    asked = [(design, sizes) for design, sizes in given if sizes is not None]
    if len(asked) != 1:
        raise InputError("give the sizes to compare, by one of se=, trials=, exposure= and df=")
    rows, name = asked[0][0], str(asked[0][0].size_column)
    sizes = _paired(**{name: asked[0][1]}, control_size=control_size)
    truths = _paired(truth=_values(truth), control_truth=_values(control_truth))
    counts = [len(next(iter(own.values()), [0])) for own in (sizes, truths)]
    size, value = (index.ravel() for index in np.indices(counts))
    settings = {key: column[size] for key, column in sizes.items()}
    settings |= {key: column[value] for key, column in truths.items()}

    def arm(prior: Any, size_name: str, truth_name: str, truth: Any) -> _Arm:
        own = rows[0 * size].resized(settings.get(size_name, settings[name]))
        return _Arm.of(own, prior, Point(settings[truth_name]) if truth_name in truths else truth)

    first = arm(prior, name, "truth", truth)
    if control is None:
        baseline = _Baseline.nothing(len(size))
    else:
        baseline = _Baseline.of(arm(control, "control_size", "control_truth", control_truth))
    question = _Question(threshold, level, -1 if below else 1)
    return pl.DataFrame({**settings, **question.answers(first, baseline, size)})


def _values(truth: Any) -> ArrayLike | None:
    """A truth that is given as values, rather than as a distribution."""
    listed = isinstance(truth, Sequence) or hasattr(truth, "__array__")
    return truth if listed or np.isscalar(truth) else None


def _paired(**given: ArrayLike | None) -> dict[str, FloatArray]:
    """The columns that were given, equally long."""
    columns = {k: np.atleast_1d(as_column(v, k)) for k, v in given.items() if v is not None}
    lengths = {name: len(column) for name, column in columns.items()}
    if 0 in lengths.values() or len(set(lengths.values()) - {1}) > 1:
        raise InputError(f"these need one value, or as many as each other; got {lengths}")
    return dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))


def _rows_of(mixture: Mixture, rows: IntArray) -> Mixture:
    return mixture if mixture.batch_shape == (1,) else mixture[rows]


@dataclass(frozen=True)
class _Arm:
    """One arm of several studies: how each is measured, its prior, and what is really so."""

    rows: Likelihood
    prior: Mixture
    truth: Mixture

    @classmethod
    def of(cls, rows: Likelihood, prior: Any, truth: Any) -> "_Arm":
        if not rows.ordinary.all():
            raise InputError(f"a study needs its {rows.size_column} to be positive and finite")
        assumed = prior_for_rows(rows[0], prior)
        return cls(rows, assumed, assumed if truth is None else prior_for_rows(rows, truth))

    def __getitem__(self, index: IntArray) -> "_Arm":
        return _Arm(self.rows[index], self.prior, _rows_of(self.truth, index))

    def outcomes(self) -> tuple[FloatArray, FloatArray]:
        """What each study may observe, and the chances, as (outcomes, studies)."""
        coming = predict(self.rows, self.truth)
        values = coming.ppf(ndtr(_THINNED)[:, None])
        chances = np.broadcast_to(np.exp(-(_THINNED[:, None] ** 2) / 2), values.shape)
        span = values[-1] - values[0]
        if self.rows.discrete and span.max() < _MOST_OUTCOMES:
            values = values[0] + np.arange(span.max() + 1)[:, None]
            chances = coming.pmf(values)
        return values, chances / chances.sum(axis=0)


@dataclass(frozen=True)
class _Baseline:
    """Each outcome of each study's control arm: what is then believed, and what is then so."""

    study: IntArray
    chance: FloatArray
    raw: FloatArray
    believed: Mixture
    truth: Mixture

    @classmethod
    def nothing(cls, studies: int) -> "_Baseline":
        zero = Mixture.lift(Point(0.0), 1)
        return cls(np.arange(studies), np.ones(studies), np.zeros(studies), zero, zero)

    @classmethod
    def of(cls, control: _Arm) -> "_Baseline":
        values, chances = control.outcomes()
        outcome, study = np.nonzero(chances)
        each = control[study]
        seen = each.rows.observing(values[outcome, study])
        believed, truth = (condition(seen, prior)[1] for prior in (each.prior, each.truth))
        return cls(study, chances[outcome, study], seen.raw, believed, truth)


@dataclass(frozen=True)
class _Question:
    threshold: float
    level: float
    side: int  # 1 if success lies above the threshold, and -1 if below

    def answers(self, arm: _Arm, baseline: _Baseline, size: IntArray) -> dict[str, FloatArray]:
        """The columns of a plan. Studies of one `size` differ only in their truth."""
        marks = quantile_edges(arm.truth)
        cases = arm[baseline.study]
        marks = marks if marks.shape[1] == 1 else marks[:, baseline.study]
        keys = np.stack([size[baseline.study], baseline.raw])
        _, first, same = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        critical = self._critical(cases[first], _rows_of(baseline.believed, first), marks)
        rows = cases.rows.observing(critical[same.ravel()])

        near = rows.raw + STEPS[:, None] * _noise(rows, rows.raw)
        edges = stack_rows([marks, near, quantile_edges(baseline.truth) + self.threshold])
        theta, weights = expectation_rule(cases.truth.simplest(), edges)
        passing = self._passing(rows, theta)
        short = self._short(baseline.truth, theta - self.threshold)
        effect = theta - baseline.truth.mean()
        estimate = passing * (theta - baseline.raw) + self._luck(rows, theta)
        success, false, true, measured = (
            np.bincount(baseline.study, baseline.chance * (weights * term).sum(axis=0))
            for term in (passing, passing * short, passing * effect, estimate)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.abs(measured / np.where(np.abs(true) > 1e-12 * np.abs(measured), true, 0))
            return {
                "prob_success": np.minimum(success, 1),
                "prob_false_success": np.minimum(false / success, 1),
                "exaggeration": ratio,
                "expected_gain": self.side * (true - self.threshold * success) + 0.0,
            }

    def _short(self, control: Distribution, value: FloatArray) -> FloatArray:
        """The chance that this value has not passed the control's. Rounding is no lead."""
        slack = 1e-12 * (np.abs(value) + abs(self.threshold))
        return 1 - control.below(value - slack) if self.side > 0 else control.cdf(value + slack)

    def _passing(self, rows: Likelihood, theta: FloatArray) -> FloatArray:
        """The chance of an observation beyond the critical one, which `rows` hold."""
        sampling = rows.sampling(theta)
        return sampling.sf(rows.observed) if self.side > 0 else sampling.cdf(rows.observed)

    def _luck(self, rows: Likelihood, theta: FloatArray) -> FloatArray:
        """E[(raw − θ) if success], which by Stein's identity is Var(raw) × d P(success) / dθ."""
        link, noise = rows.link, _noise(rows, theta)
        with np.errstate(all="ignore"):
            position = link.forward(theta)
            step = _NUDGE * np.fmin(noise / np.exp(link.log_slope(position)), 1e3)
            low, high = link.inverse(position - step), link.inverse(position + step)
            slope = (self._passing(rows, high) - self._passing(rows, low)) / (high - low)
        return np.nan_to_num(noise**2 * slope, posinf=0, neginf=0)

    def _critical(self, arm: _Arm, control: Mixture, marks: FloatArray) -> FloatArray:
        """The observation at which the posterior just reaches the level.

        Counts are taken as continuous while it is sought. It ends between two of them, or just
        outside all that the truth can produce if every study succeeds or none does.
        """
        rows, count = arm.rows, len(arm.rows)
        low = rows.sampling(marks.min()).ppf(1e-15)
        high = rows.sampling(marks.max()).isf(1e-15)

        def lead(x: FloatArray, which: IntArray) -> FloatArray:
            """How far the posterior is past the level, as a probit that rises with x."""
            posterior = condition(rows[which].observing(x), arm.prior)[1]
            gap = difference(posterior, _rows_of(control, which))
            chance = gap.sf(self.threshold) if self.side > 0 else gap.below(self.threshold)
            chance = np.clip(np.nan_to_num(chance), 1e-300, 1 - 1e-16)
            return self.side * (ndtri(chance) - ndtri(self.level))

        every = np.arange(count)
        at_low, at_high = lead(np.r_[low, high], np.r_[every, every]).reshape(2, count)
        critical = np.where(at_low >= 0, low - 0.5 * rows.discrete, high + 0.5 * rows.discrete)
        sought = np.flatnonzero((at_low < 0) & (at_high > 0))
        start = np.clip((control.mean() + self.threshold) * rows.size, low, high)
        scale = np.maximum(_noise(rows, start / rows.size) * rows.size, rows.discrete)

        def evaluate(x: FloatArray, which: IntArray | slice) -> tuple[FloatArray, FloatArray]:
            own = sought[which]
            step = _NUDGE * scale[own]
            inside = np.clip(x, low[own], high[own] - step)
            here, beyond = lead(np.r_[inside, inside + step], np.r_[own, own]).reshape(2, -1)
            slope = (beyond - here) / step
            return here + slope * (x - inside), slope

        if len(sought):
            critical[sought] = solve_increasing(evaluate, start[sought], 3 * scale[sought])
        return critical


def _noise(rows: Likelihood, theta: Floats) -> FloatArray:
    """The sd of each row's own estimate, if this were its truth."""
    return np.sqrt(np.maximum(rows.noise_variance(theta), 0)) + np.zeros(len(rows))
