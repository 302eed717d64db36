"""Standard errors that were themselves estimated, moderated by the prior of the true variances.

A small se on few degrees of freedom is mostly luck, and a prior fitted to such rows learns the
luck (Lu and Stephens 2019). So the variances get a prior first, as in limma (Smyth 2004): an
inverse gamma about a trend. Light components on either side believe rows that stand apart.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.polynomial.polynomial import polyval
from scipy.special import betaln, digamma, stdtrit

from ..errors import RowNote
from ..numerics.arrays import (
    BoolArray,
    FloatArray,
    Floats,
    IntArray,
    blocks,
    log,
    normalise,
    present,
)
from .base import Likelihood, NoiseModel
from .estimates import KNOWN, Estimates

SIDES = np.array([*range(-8, 0), *range(1, 9)], dtype=float)  # the side components, in steps
_STEP = 1.5  # between side components, in log variance
_WIDEST_GAP, _TILT = 4.0, 1.2
_SIDE_SHAPE = 2.0
_TIED = 1e-13  # an se this small beside its estimate is the rounding error of equal values
# Moderated df are rounded to these, so that many rows share each. The se makes up the difference.
_RUNGS = np.array([np.inf, 50, 20, 12, 8, 6, 5, 4, 3, 2, 1])
_MATCHED_AT = 0.995  # the quantile of the error that rounding leaves as it was
_SHAPES = np.geomspace(1e7, 1e-2, 400)


@dataclass(frozen=True, eq=False)
class VariancePrior(NoiseModel):
    """Each group's prior for the rows' true sampling variances.

    Its log scale falls as log(df + 1) does, and follows a polynomial in the rank of each covariate
    and of df.
    """

    knots: FloatArray  # (covariates + 1, quantiles): what ranks are read from
    degrees: FloatArray  # (covariates + 1,): of each polynomial; 0 if it is left out
    coefficients: FloatArray  # (groups, 1 + the sum of the degrees)
    df: FloatArray  # (groups,): of the main component; 0 if the group has no prior
    side_weights: FloatArray  # (groups, sides)
    moderates: FloatArray  # (groups,): 0 if the errors vary too little to be raw estimates

    def check(self, groups: int, covariates: int) -> bool:
        shapes = [np.shape(value) for value in vars(self).values()]
        size = 1 + int(self.degrees.sum())
        expected = [(covariates + 1,), (groups, size), (groups,), (groups, len(SIDES)), (groups,)]
        return (
            shapes == [(covariates + 1, *self.knots.shape[-1:]), *expected]
            and all((v >= 0).all() for v in (self.degrees, self.df, self.side_weights))
            and bool((self.side_weights.sum(axis=1) < 1).all())
        )

    def values(self) -> dict[str, FloatArray]:
        return {"variance_prior_df": self.df}

    def columns(self, given: Likelihood, adjusted: Likelihood) -> dict[str, FloatArray]:
        rows = cast(Estimates, adjusted)
        if not (given.estimated_noise and self.moderates.any()):
            return {}
        df = present(rows.df)
        df = np.where(df < KNOWN, df, np.inf)
        return {"moderated_se": rows.se, "moderated_df": np.where(rows.missing, np.nan, df)}

    def row_notes(self, given: Likelihood) -> list[RowNote]:
        if not given.estimated_noise:
            return []
        rows = cast(Estimates, given)
        lacking = ((rows.df == 0) | tied(rows)) & ~rows.missing
        note = RowNote(lacking, "it shows no spread, so its standard error rests on the other rows")
        return [note] if lacking.any() else []

    def describe(self) -> str:
        if not self.moderates.any():
            return (
                "The standard errors vary less than their degrees of freedom allow, so they are "
                "taken as moderated already."
            )
        worth = np.median(self.df[self.moderates > 0])
        amount = f"about {float(f'{worth:.2g}'):g}" if worth < 100 else "over 100"
        return (
            "Each standard error is itself an estimate, so it was moderated by those of the other "
            f"rows, which are worth {amount} more degrees of freedom (see --moderated)."
        )

    def adjust(
        self, data: Likelihood, covariates: FloatArray | None, groups: IntArray | None
    ) -> Likelihood:
        if not data.estimated_noise:
            return data
        rows = cast(Estimates, data)
        se, df = np.array(rows.se), np.array(rows.df)
        groups = np.zeros(len(rows), np.intp) if groups is None else groups
        lacking = (df == 0) | tied(rows)
        usable = ~rows.missing & (df < KNOWN) & (groups >= 0) & (self.df[groups] > 0)
        usable &= lacking | (np.isfinite(se) & (self.moderates[groups] > 0))
        chosen = np.flatnonzero(usable)
        for block in blocks(len(chosen), 8) if len(chosen) else ():
            at = chosen[block]
            given = None if covariates is None else covariates[at]
            basis = trend_basis(self.knots, self.degrees, with_df(given, df[at]))
            own = groups[at] if len(self.df) > 1 else groups[at[:1]]
            trend = np.einsum("...k,...k->...", basis, self.coefficients[own]) - np.log1p(df[at])
            ratio = np.exp(np.minimum(2 * log(np.where(lacking[at], 0, se[at])) - trend, 600))
            mean, variance = self._posterior(ratio, df[at] / 2, own)
            se[at], df[at] = _as_student(trend + mean, variance)
        return rows.replace(se=se, df=np.minimum(df, 1e12), moderated=True)

    def _posterior(
        self, ratio: FloatArray, half: FloatArray, groups: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """The mean and variance of each row's log true variance, less the trend."""
        shapes, log_scales = components(self.df[groups] / 2)
        sides = self.side_weights[groups].T
        log_weights = log(np.vstack([1 - sides.sum(axis=0), sides]))
        half = half[:1] if (half == half[0]).all() else half
        kinds = np.minimum(np.arange(len(log_scales)), 1)  # the sides share their special functions
        after = shapes + half
        shapes, log_gamma = shapes[kinds], -betaln(shapes, np.maximum(half, 1e-9))[kinds]
        log_sum = np.log(shapes * np.exp(log_scales) + half * ratio)
        log_joint = log_weights + log_gamma + shapes * (np.log(shapes) + log_scales)
        log_joint = log_joint - after[kinds] * log_sum
        log_joint[1 : 1 + len(SIDES) // 2, ratio == 0] = -np.inf  # a tie shows no small variance
        weights, means = normalise(log_joint)[0], log_sum - digamma(after)[kinds]
        mean = np.einsum("jn,jn->n", weights, means)
        # A small chance of a much larger variance fattens the tail more than its square shows.
        gaps = means - mean
        moments = trigamma(after)[kinds], gaps**2, np.exp(_TILT * np.minimum(gaps, _WIDEST_GAP))
        within, between, tail = ((weights * own).sum(axis=0) for own in moments)
        variance = within + np.maximum(between, np.minimum(2 * np.log(tail) / _TILT**2, 0.3))
        return mean, np.minimum(variance, trigamma(np.maximum(half, 0.5)))  # no df are lost


def tied(rows: Estimates) -> BoolArray:
    """Rows whose values were all equal, which says little about their variance."""
    return (rows.se <= _TIED * np.abs(rows.estimate)) & (present(rows.df) < KNOWN)


def components(shape: FloatArray) -> tuple[FloatArray, FloatArray]:
    """For main components of this shape: it and the sides' shape, and every log scale."""
    stretch = np.maximum(np.sqrt(trigamma(shape)) / _STEP, 1)
    steps = np.multiply.outer(np.r_[0, SIDES], np.minimum(_STEP * stretch, 10))
    return np.array([shape, _SIDE_SHAPE / stretch]), steps


def with_df(covariates: FloatArray | None, df: FloatArray) -> FloatArray:
    return df[:, None] if covariates is None else np.column_stack([covariates, df])


def trend_basis(knots: FloatArray, degrees: FloatArray, covariates: FloatArray) -> FloatArray:
    """An intercept and the polynomials, whose higher terms are damped. NaN takes the mid rank."""
    columns, levels = [np.ones((*covariates.shape[:-1], 1))], np.linspace(0, 1, knots.shape[1])
    for j in np.flatnonzero(degrees):
        x, degree = covariates[..., j], int(degrees[j])
        rank = np.interp(x, knots[j], levels) - np.interp(
            -x, -knots[j, ::-1], levels
        )  # of ties too
        terms = chebvander(np.nan_to_num(rank), degree)[..., 1:]
        columns.append(terms / np.arange(1, degree + 1) ** 1.5)
    return np.concatenate(columns, axis=-1)


def trigamma(x: Floats) -> FloatArray:
    """To ten digits, by its recurrence and its series: SciPy's is five times as slow."""
    t = 1 / np.add(x, 6.0)
    series = t + t * t / 2 + t * t * t * polyval(t * t, [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66])
    return series + sum(1 / np.square(np.add(x, k)) for k in range(6))


def inverse_trigamma(value: FloatArray) -> FloatArray:
    return np.exp(np.interp(np.log(value), _LOG_TRIGAMMAS, np.log(_SHAPES)))


_LOG_TRIGAMMAS = np.log(trigamma(_SHAPES))


def _as_student(mean: FloatArray, variance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The se and df of the t error whose log variance has these moments, with df on a rung."""
    shape = inverse_trigamma(variance)
    se = np.exp((mean + digamma(shape) - np.log(shape)) / 2)
    rung = np.searchsorted((1 / _RUNGS[1:] + 1 / _RUNGS[:-1]) / 2, 0.5 / shape)
    quantiles = np.log(stdtrit(np.minimum(_RUNGS, 1e9), _MATCHED_AT))
    return se * np.exp(np.interp(0.5 / shape, 1 / _RUNGS, quantiles) - quantiles[rung]), _RUNGS[
        rung
    ]
