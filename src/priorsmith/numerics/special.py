"""Special functions in the forms that stay accurate at extreme arguments."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, betaincc, gammaln, ndtr, stdtrit

from .arrays import FloatArray, Floats

LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)
# Each (a, b) of a continued fraction a / (z + b + ...), innermost first. It is the ratio of
# polynomials of degrees 3 and 4 with the least relative error from the Mills ratio: 1.6e-6.
_MILLS = (
    (100.905926, -6.60320625),
    (-2.35812973, 12.5555938),
    (1.02226436, 0.415297732),
    (0.398941439, -0.000494531012),
)


@np.errstate(divide="ignore")  # an inner pole does no harm
def mills_ratio(z: NDArray[np.float32]) -> NDArray[np.float32]:
    """P(Z > z) exp(z**2 / 2) for z >= 0, to six digits."""
    (numerator, shift), *outer = _MILLS
    ratio = numerator / (z + shift)
    for numerator, shift in outer:
        ratio += z
        ratio += shift
        np.divide(numerator, ratio, out=ratio)
    return ratio


def stirling_error(x: Floats) -> FloatArray:
    """log Gamma(x) less Stirling's (x - 1/2) log x - x + log sqrt(2 pi)."""
    x = np.asarray(x, dtype=float)
    inverse = 1 / np.maximum(x, 15)
    square = inverse * inverse
    error = np.asarray(
        inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))
    )
    small = x < 15
    if small.any():
        y = x[small]
        error[small] = gammaln(y) - (y - 0.5) * np.log(y) + y - LOG_ROOT_2PI
    return error


def deviance(x: Floats, expected: Floats) -> FloatArray:
    """x log(x / expected) + expected - x, without cancellation when the two are close."""
    gap = expected - x
    with np.errstate(all="ignore"):
        ratio = gap / np.maximum(x, 1e-150)
        logarithm = np.log1p(ratio)
        if np.any(ratio < -0.999):
            logarithm = np.where(ratio < -0.999, np.log(expected) - np.log(x), logarithm)
        return gap - x * logarithm


def log_gamma_kernel(shape: Floats, x: Floats) -> FloatArray:
    """log of x^shape e^-x / Gamma(shape), accurate for shapes of any size."""
    if _is_plain(shape, x):
        return shape * np.log(x) - x - gammaln(shape)
    return 0.5 * np.log(shape) - LOG_ROOT_2PI - stirling_error(shape) - deviance(shape, x)


def _is_plain(count: Floats, *positive: Floats) -> bool:
    """Whether the textbook formula, which is quicker, will lose under 1e-9 to cancellation."""
    return bool(np.max(count, initial=0) < 3e5) and all(np.min(v, initial=1) > 0 for v in positive)


def log_poisson(count: Floats, expected: Floats) -> FloatArray:
    """Poisson log probability, smooth in the count and accurate for counts of any size."""
    if _is_plain(count, expected):
        return count * np.log(expected) - expected - gammaln(count + 1)
    safe = np.where(count > 0, count, 1)
    at_its_mean = np.where(count > 0, -0.5 * np.log(safe) - LOG_ROOT_2PI - stirling_error(safe), 0)
    return at_its_mean - deviance(count, expected)


def log_binomial(successes: Floats, failures: Floats, p: Floats, q: Floats) -> FloatArray:
    """Binomial log probability, as Poisson counts given their total; q is 1 - p."""
    trials = successes + failures
    if _is_plain(trials, p, q):
        ways = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(failures + 1)
        return successes * np.log(p) + (failures * np.log(q) + ways)
    counts = log_poisson(successes, trials * p) + log_poisson(failures, trials * q)
    return counts - log_poisson(trials, trials)


def log_beta_kernel(a: Floats, b: Floats, p: Floats, q: Floats) -> FloatArray:
    """log of p^a q^b / B(a, b), accurate for a and b of any size; q is 1 - p."""
    total = a + b
    if _is_plain(total, p, q):
        return a * np.log(p) + b * np.log(q) + (gammaln(total) - gammaln(a) - gammaln(b))
    constant = 0.5 * np.log(a * b / total) - LOG_ROOT_2PI
    constant = constant + stirling_error(total) - stirling_error(a) - stirling_error(b)
    return constant - deviance(a, total * p) - deviance(b, total * q)


def beta_cdf(a: Floats, b: Floats, p: Floats, q: Floats) -> FloatArray:
    """P(Beta(a, b) <= p), where q is 1 - p and holds the digits that p has lost near 1."""
    chance = np.asarray(betainc(a, b, p))
    rounded = np.broadcast_to(q < 1e-4, chance.shape)
    if rounded.any():
        chance[rounded] = betaincc(*(np.broadcast_to(v, chance.shape)[rounded] for v in (b, a, q)))
    return chance


def log_rising(a: Floats, n: Floats) -> FloatArray:
    """log Gamma(a + n) - log Gamma(a), less the n log(a + n) - n that would swamp it."""
    return (a - 0.5) * np.log1p(n / a) + (stirling_error(a + n) - stirling_error(a))


def integrated_ndtr(z: FloatArray) -> FloatArray:
    """The integral of the normal cdf, up to z."""
    return z * ndtr(z) + np.exp(-0.5 * z * z - LOG_ROOT_2PI)


def t_to_z(t: FloatArray, df: FloatArray) -> FloatArray:
    """The z score with the same p value, by Hill's series: many times faster than the t's cdf."""
    a = df - 0.5
    y, b = a * np.log1p(np.minimum(np.abs(t), 1e100) ** 2 / df), 48 * a * a
    correction = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3
    return np.copysign((correction / b + 1) * np.sqrt(y), t)


def z_to_t(z: Floats, df: FloatArray) -> FloatArray:
    """The t statistic with the same p value."""
    size = np.abs(stdtrit(df, np.maximum(ndtr(-np.abs(z)), 1e-100)))
    return np.copysign(np.where(np.isinf(z), np.inf, size), z)
