"""Learn the prior of the variances behind estimated standard errors, for each group."""

from typing import NamedTuple, cast

import numpy as np
from scipy.special import betaln, digamma, expit

from ...likelihoods import Estimates, Likelihood
from ...likelihoods.estimates import KNOWN
from ...likelihoods.moderation import (
    SIDES,
    VariancePrior,
    components,
    inverse_trigamma,
    tied,
    trend_basis,
    trigamma,
    with_df,
)
from ...numerics.arrays import (
    BoolArray,
    FloatArray,
    Floats,
    IntArray,
    blocks,
    present,
    weighted_median,
)

_MOST_ROWS = 4000  # of a group; evenly ranked rows stand for the rest
_DEGREE = 6
_ROUNDS = 12
_TIE = -4.0  # the log ratio to the trend that a tie is counted at
_LEAST_SIDE = 1e-9  # a lone small variance is believed only on overwhelming evidence


class _Rows(NamedTuple):
    """Groups side by side, as (groups, rows). Padding has weight 0."""

    log_variance: FloatArray  # times df + 1
    half: FloatArray  # df / 2
    tied: BoolArray
    weights: FloatArray
    basis: FloatArray  # (groups, rows, coefficients)

    def total(self, values: Floats) -> FloatArray:
        return (self.weights * values).sum(axis=-1)

    def residuals(self, coefficients: FloatArray) -> FloatArray:
        trend = (self.basis @ coefficients[..., None])[..., 0]
        return np.where(self.tied, _TIE, self.log_variance - trend)


def learn_variance_prior(
    data: Likelihood, covariates: FloatArray | None, groups: IntArray | None, group_count: int
) -> VariancePrior | None:
    """None if the errors are known, or if no group has two that vary."""
    if not data.estimated_noise:
        return None
    data = cast(Estimates, data)
    df, ties = present(data.df), tied(data)
    weights = np.ones(len(data)) if data.weights is None else data.weights
    groups = np.zeros(len(data), np.intp) if groups is None else groups
    usable = ~data.missing & ~data.silent & (df < KNOWN) & (groups >= 0) & (weights > 0)
    sound = usable & ~ties
    usable &= (np.bincount(groups[sound], weights[sound], group_count) >= 2)[groups]
    if not usable.any():
        return None
    rows, weights = _thinned(np.flatnonzero(usable), data.se, weights, groups)
    se, df, ties, groups = data.se[rows], df[rows], ties[rows], groups[rows]
    values = with_df(None if covariates is None else covariates[rows], df)
    knots, degrees = _polynomials(values, se)
    log_variance = 2 * np.log(np.where(ties, 1, se)) + np.log1p(df)

    sizes = np.bincount(groups, minlength=group_count)
    starts, width = np.cumsum(sizes) - sizes, 1 + int(degrees.sum())
    found = [np.zeros((group_count, *shape)) for shape in ((width,), (), SIDES.shape, ())]
    for longest in np.unique(2 ** np.ceil(np.log2(sizes[sizes > 0]))):
        alike = np.flatnonzero((sizes > longest / 2) & (sizes <= longest))
        for block in blocks(len(alike), int(longest + width) * width):
            members = alike[block]
            real = np.arange(sizes[members].max()) < sizes[members, None]
            at = starts[members, None] + np.arange(real.shape[1]) * real
            basis = trend_basis(knots, degrees, values[at])
            batch = _Rows(log_variance[at], df[at] / 2, ties[at], weights[at] * real, basis)
            for column, own in zip(found, _fit(batch, degrees), strict=True):
                column[members] = own
    return VariancePrior(knots, degrees, *found)


def _thinned(
    rows: IntArray, se: FloatArray, weights: FloatArray, groups: IntArray
) -> tuple[IntArray, FloatArray]:
    """Rows in order of group, a few thousand of each at most, with the weight they stand for."""
    rows = rows[np.argsort(se[rows])]
    rows = rows[np.argsort(groups[rows], kind="stable")]
    sizes = np.bincount(groups[rows])
    place = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    run = np.floor(place * np.repeat(np.minimum(_MOST_ROWS / sizes.clip(1), 1), sizes))
    first = np.flatnonzero((place == 0) | (run != np.roll(run, 1)))
    return rows[(first + np.r_[first[1:], len(rows)]) // 2], np.add.reduceat(weights[rows], first)


def _polynomials(values: FloatArray, se: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each column's knots and degree. A function of se itself would explain its luck away."""
    knots, degrees = np.zeros((values.shape[1], 33)), np.zeros(values.shape[1])
    most = np.clip(100 // values.shape[1], 1, _DEGREE)
    for j, column in enumerate(values.T):
        known = np.isfinite(column) & (se > 0)
        distinct = len(np.unique(column[known]))
        steps = np.diff(column[known][np.argsort(se[known])])
        if distinct > 1 and not (distinct > 10 and ((steps >= 0).all() or (steps <= 0).all())):
            knots[j] = np.quantile(column[known], np.linspace(0, 1, knots.shape[1]))
            degrees[j] = min(distinct - 1, most)
    return knots, degrees


def _log_density(residual: FloatArray, half: FloatArray, shape: FloatArray) -> FloatArray:
    """Of the log of an F ratio: a sample variance over the scale of its inverse gamma prior."""
    odds = residual + np.log(half / shape)
    alike = half[:, :1] if (half == half[:, :1]).all() else half
    return half * odds - (half + shape) * np.logaddexp(0, odds) - betaln(alike, shape)


def _fit(rows: _Rows, degrees: FloatArray) -> tuple[FloatArray, ...]:
    """The trend's coefficients, the prior's df, the sides' weights, and whether to moderate."""
    coefficients, shape, trend_error = _main_component(rows, degrees)
    residual, count = rows.residuals(coefficients), rows.total(1.0)
    # A t statistic with an se of 1, or an se that was shrunk already, has no luck to take out.
    centred = residual - digamma(rows.half) + np.log(rows.half)
    precision = 1 / trigamma(rows.half)
    centred -= (rows.total(precision * centred) / rows.total(precision))[:, None]
    raw = rows.total(precision * centred**2) / (count - 1) > 0.2 * np.exp(-12 / (count - 1))
    # The trend's own error widens the prior, about the same mean of the log variance.
    wider = inverse_trigamma(trigamma(shape) + trend_error)
    coefficients[:, 0] += np.log(shape / wider) - digamma(shape) + digamma(wider)
    return coefficients, 2 * wider, _side_weights(rows, coefficients, wider), raw.astype(float)


def _main_component(rows: _Rows, degrees: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The trend, the inverse gamma's shape, and the variance of the trend's error.

    Each round takes a scoring step in the trend, a Newton step in the log shape, and an EM step in
    the share of stray rows and in each polynomial's penalty.
    """
    x, half, count = rows.basis, rows.half, rows.total(1.0)
    term = np.repeat(np.arange(len(degrees) + 1), np.r_[1, degrees].astype(int))
    same_term = 1.0 * (term[:, None] == term)
    coefficients, penalty = np.zeros((len(x), len(term))), np.tile(4.0 * (term > 0), (len(x), 1))
    untied, noise = rows.weights * ~rows.tied, count / rows.total(1 / trigamma(half))
    coefficients[:, 0] = weighted_median(rows.log_variance, untied)
    spread = 1.5 * weighted_median(np.abs(rows.residuals(coefficients)), untied)
    log_shape = np.log(inverse_trigamma(np.maximum(spread**2 - noise, 0.2)))
    strays = np.full((len(x), 1), 0.01)
    for _ in range(_ROUNDS):
        residual, shape = rows.residuals(coefficients), np.exp(log_shape)[:, None]
        stray = np.log(strays * 4 / np.pi / (16 + residual**2))  # a wide Cauchy
        belongs = expit(_log_density(residual, half, shape) + np.log1p(-strays) - stray)
        score = (half + shape) * expit(residual + np.log(half / shape)) - half
        information = rows.weights * belongs * half * shape / (half + shape + 1) + 1e-12
        covariance = np.linalg.inv(
            (x * information[..., None]).mT @ x + penalty[..., None] * np.eye(len(term))
        )
        gradient = ((rows.weights * belongs * score)[:, None] @ x)[:, 0] - penalty * coefficients
        step = (covariance @ gradient[..., None])[..., 0]
        coefficients += step / np.maximum(np.abs(x @ step[..., None]).max(axis=1) / 2, 1)
        used = 1 - penalty * np.diagonal(covariance, axis1=1, axis2=2)
        penalty = (used @ same_term + 1e-6) / (coefficients**2 @ same_term + 1e-9) * (term > 0)
        penalty = np.clip(penalty, 0.05 * (term > 0), 1e6)

        residual, fitted = rows.residuals(coefficients), used.sum(axis=1)
        trials = np.exp(log_shape + np.array([[-0.1], [0], [0.1]]))
        main = _log_density(residual, half, trials[..., None]) + np.log1p(-strays)
        # A half-Cauchy hyperprior on the sd of the log variances, and REML's allowance.
        between = trigamma(trials)
        extra = np.log(between) / 2 - np.log1p(between / 4) + fitted / 2 * np.log(between + noise)
        left, middle, right = rows.total(np.logaddexp(main, stray)) + extra
        slope, bend = (right - left) / 0.2, (2 * middle - left - right) / 0.01
        log_shape = np.clip(log_shape + slope / np.maximum(bend, np.abs(slope) + 1e-9), -3, 8)
        strays = np.minimum((rows.total(1 - belongs) + 0.2) / (count + 20), 0.3)[:, None]
    return coefficients, np.exp(log_shape), fitted / np.maximum(information.sum(axis=1), 1e-3)


def _side_weights(rows: _Rows, coefficients: FloatArray, shape: FloatArray) -> FloatArray:
    """By EM. A side below must win more rows than luck would give it; those above never vanish."""
    shapes, log_scales = components(shape)
    residual, above = rows.residuals(coefficients), SIDES[:, None] > 0
    main = _log_density(residual, rows.half, shapes[0, :, None])
    sides = _log_density(residual - log_scales[1:, :, None], rows.half, shapes[1, :, None])
    ratios = np.exp(np.clip(sides - main, -300, 100)) * ~(rows.tied & ~above[..., None])
    weights, count = np.full(log_scales[1:].shape, 0.01), rows.total(1.0)
    charge = 2 * rows.weights.max(axis=1).clip(max=np.maximum(count / _MOST_ROWS, 1))
    for _ in range(30):
        mixed = 1 - weights.sum(axis=0)[:, None] + np.einsum("jg,jgn->gn", weights, ratios)
        won = weights * np.einsum("jgn,gn->jg", ratios, rows.weights / mixed)
        kept = np.maximum(won - charge, np.where(above, 0.02, _LEAST_SIDE * count))
        weights = kept / (count + 2)
    return weights.T
