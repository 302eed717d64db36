"""Estimates and standard errors from the other ways in which results are reported."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, ndtri_exp, stdtrit

FloatArray = NDArray[np.float64]


class Arm(NamedTuple):
    """An arm's mean, and the variance of that mean."""

    mean: FloatArray
    variance: FloatArray


def statistic_of(log_p: FloatArray, df: FloatArray | None = None) -> FloatArray:
    """The |z|, or with df the |t|, whose two-sided p-value has this natural log."""
    z = -ndtri_exp(log_p - np.log(2))
    if df is None:
        return z
    log_p, df, z = np.broadcast_arrays(log_p, df, z)
    t = np.where(log_p == 0, 0.0, -stdtrit(df, np.exp(log_p) / 2))
    far = (log_p < -100) & np.isfinite(log_p) & np.isfinite(df)
    t[far] = _far_t(log_p[far], df[far])
    return np.where(np.isinf(df), z, t)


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


def difference(treated: Arm, control: Arm) -> tuple[FloatArray, FloatArray]:
    return treated.mean - control.mean, np.sqrt(treated.variance + control.variance)


def lift(treated: Arm, control: Arm) -> tuple[FloatArray, FloatArray]:
    """The change as a percentage of the control mean, with the delta method's error."""
    ratio = treated.mean / control.mean
    se = np.sqrt(treated.variance + ratio**2 * control.variance) / control.mean
    return 100 * (ratio - 1), 100 * se


def compare_events(
    cells: FloatArray, effect: str
) -> tuple[FloatArray, FloatArray, NDArray[np.bool_]]:
    """The effect in 2x2 tables, its error, and which tables had a half added to every cell.

    `cells` is (4, rows): treated with and without the event, then control with and without.
    """
    corrected = (cells == 0).any(axis=0)
    a, b, c, d = cells + 0.5 * corrected
    if effect == "odds-ratio":
        return np.log(a * d / (b * c)), np.sqrt(1 / a + 1 / b + 1 / c + 1 / d), corrected
    if effect == "risk-ratio":
        se = np.sqrt(b / (a * (a + b)) + d / (c * (c + d)))
        return np.log(a * (c + d) / (c * (a + b))), se, corrected
    treated, control = (Arm(x / (x + y), x * y / (x + y) ** 3) for x, y in ((a, b), (c, d)))
    return *(lift if effect == "lift" else difference)(treated, control), corrected
