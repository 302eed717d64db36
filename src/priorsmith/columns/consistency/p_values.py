"""Between test statistics and two-sided p-values, however small."""

import numpy as np
from scipy.special import betaln, ndtr, ndtri_exp, stdtr, stdtrit

from ...numerics.arrays import FloatArray, Floats

FEWEST_DF, MOST_DF = 0.9, 1e6


def p_of(statistic: Floats, df: Floats = np.inf) -> FloatArray:
    """The two-sided p-value of a z statistic, or with df of a t."""
    lower = -np.abs(statistic)
    return 2 * (ndtr(lower) if np.all(np.isinf(df)) else stdtr(df, lower))


def df_of(statistic: FloatArray, p: Floats, steps: int = 22) -> FloatArray:
    """The df on which each t statistic has its p-value, or the end of the range if none has."""
    low, high = (np.full(len(statistic), np.log(df)) for df in (FEWEST_DF, MOST_DF))
    for _ in range(steps):
        middle = (low + high) / 2
        too_few = p_of(statistic, np.exp(middle)) > p
        low, high = np.where(too_few, middle, low), np.where(too_few, high, middle)
    return np.exp((low + high) / 2)


def statistic_of(log_p: Floats, df: Floats | None = None) -> FloatArray:
    """The |z|, or with df the |t|, whose two-sided p-value has this natural log."""
    z = -ndtri_exp(log_p - np.log(2))
    if df is None:
        return z
    log_p, df, z = np.broadcast_arrays(log_p, df, z)
    t = np.where(log_p == 0, 0.0, -stdtrit(df, np.exp(log_p) / 2))
    far = (log_p < -100) & np.isfinite(log_p) & np.isfinite(df)
    t[far] = _far_t(log_p[far], df[far])
    return np.where(np.isinf(df), z, t)


def critical_value(level: Floats, df: Floats | None) -> FloatArray:
    """How many standard errors a confidence limit is from its estimate."""
    return statistic_of(np.atleast_1d(np.log1p(-level)), df)


def as_fraction(levels: FloatArray) -> FloatArray:
    """Confidence levels, which may be printed as 95 or as 0.95."""
    return np.where(levels > 1, levels / 100, levels)


def _far_t(log_p: FloatArray, df: FloatArray) -> FloatArray:
    """Invert the t tail in logs, where p itself may underflow.

    With a = df/2 and x = df/(df + t²), p = x^a F / (a B(a, ½) sqrt(1 - x)), where
    F = 2F1(½, 1; a + 1; -df/t²) is close to 1. Each pass gains about two digits.
    """
    a = df / 2
    log_x = log_p / a
    for _ in range(8):
        rest = -np.expm1(log_x)
        term, series = np.ones_like(a), np.ones_like(a)
        for k in range(8):
            term = -term * (k + 0.5) / (a + 1 + k) * np.exp(log_x) / rest
            series += term
        log_x = (log_p + np.log(a * np.sqrt(rest) / series) + betaln(a, 0.5)) / a
    return np.sqrt(-df * np.expm1(log_x)) * np.exp(-log_x / 2)
