"""Estimates and standard errors from the other ways in which results are reported."""

import numpy as np

from ...errors import InputError, listed
from ...numerics.arrays import BoolArray, FloatArray
from ..consistency.agreement import Agreement
from ..consistency.p_values import (
    FEWEST_DF,
    MOST_DF,
    as_fraction,
    critical_value,
    df_of,
    statistic_of,
)
from ..forms import Chosen
from .values import Values

_LEAST_LOG_P = -745.0  # a p-value that was printed as 0 is at most this


def recover_estimates(values: Values, how: Agreement) -> None:
    """Add `estimate` and `se`, which are those of the log if the table holds ratios."""
    if "ratio" in values:
        values.refuse("ratio", values["ratio"] < 0, "a ratio cannot be negative (is it a log?)")
        logs = np.log(values["ratio"])
        values.note(np.isinf(logs), "a ratio of 0 or infinity has no log")
        values.derive("estimate", np.where(np.isinf(logs), np.nan, logs), "log_ratio")
    if "df" in values:
        values.refuse("df", values["df"] <= 0, "degrees of freedom must be positive")
    if how.df_from:
        values.derive("df", _own_df(values, how.df_from))
    if "sd" in values:
        size = np.where(values["size"] > 1, values["size"], np.nan)
        return values.derive("se_of_mean", values["sd"] / np.sqrt(size), "se")
    se, printed = _errors(values, how), "se" in values or "sampling_variance" in values
    for spare in how.spares:
        if (gaps := np.isnan(se) & ~np.isnan(values["estimate"])).any():
            se = _filled(values, how, spare, se, gaps)
    if not printed:
        source = next(role for role in values.chosen if role not in ("estimate", "ratio"))
        lost = np.isnan(se) & ~np.isnan(values["estimate"] + values[source])
        values.note(lost, "SE cannot be recovered")
    name = "log_ratio_se" if "ratio" in values else "se"
    values.derive("se", se, name if how.se_of_ratio or "se" not in values else None)


def _errors(values: Values, how: Agreement) -> FloatArray:
    """From whichever source the values hold."""
    if (variance := values.get("sampling_variance")) is not None:
        values.refuse("sampling_variance", variance < 0, "a variance cannot be negative")
    if "se" in values or variance is not None:
        se = values["se"] if variance is None else np.sqrt(variance)
        return se / np.exp(values["estimate"]) if how.se_of_ratio else se
    if "lower" in values:
        se = _from_limits(values, how)
    else:
        role = next(r for r in ("t", "z", "statistic", "neg_log10_p", "p") if r in values)
        given = values[role]
        if role.endswith("p"):
            given = statistic_of(log_p_values(values), values.get("df"))
        se = np.abs(values["estimate"] / given)
    return np.where((se > 0) & np.isfinite(se), se, np.nan)


def _filled(
    values: Values, how: Agreement, spare: Chosen, se: FloatArray, gaps: BoolArray
) -> FloatArray:
    """Columns that are not in use may hold anything, such as "<0.001", and then fill nothing."""
    rows = np.flatnonzero(gaps)
    table = values.table.take(rows)
    arrays = {role: table.numbers_or_nan(str(name)) for role, name in spare.items()}
    arrays |= {role: values[role][rows] for role in ("estimate", "df") if role in values}
    se = se.copy()
    try:
        se[rows] = _errors(Values(table, {}, arrays), how)
    except InputError:
        return se
    names = listed([repr(name) for name in spare.values()])
    values.note(gaps & ~np.isnan(se), f"its standard error is recovered from {names}")
    return se


def _own_df(values: Values, columns: Chosen) -> FloatArray:
    """A row whose statistic is too small to show its df keeps the typical one."""
    (role, statistic), (p_role, p) = (
        (role, values.table.numbers_or_nan(name) if isinstance(name, str) else values["df"] * name)
        for role, name in columns.items()
    )
    statistic = np.sqrt(statistic) if role == "chi_square" else np.abs(statistic)
    df = df_of(statistic, p if p_role == "p" else 10**-p, steps=16)
    solved = (df > 1.05 * FEWEST_DF) & (df < MOST_DF / 1.05) & (statistic > 0.05)
    return np.where(solved, np.maximum(df, 1), values["df"])


def log_p_values(values: Values) -> FloatArray:
    if "neg_log10_p" in values:
        values.refuse("neg_log10_p", values["neg_log10_p"] < 0, "-log10(p) cannot be negative")
        return -np.log(10) * values["neg_log10_p"]
    p, name = values["p"], values.chosen.get("p")
    values.refuse("p", (p < 0) | (p > 1), "a p-value must be between 0 and 1")
    too_small = isinstance(name, str) and (p < 1e-300).any()
    return np.where(np.isnan(p), p, values.table.logs(str(name))) if too_small else np.log(p)


def _from_limits(values: Values, how: Agreement) -> FloatArray:
    level = (
        as_fraction(values.table.numbers(how.level)) if isinstance(how.level, str) else how.level
    )
    lower, upper, estimate = values["lower"], values["upper"], values["estimate"]
    values.refuse("lower", lower > upper, "the lower limit is above the upper")
    if how.limits_of_ratio:
        values.refuse("lower", lower < 0, "a ratio's limit cannot be negative (is it a log?)")
        lower, upper = np.log(lower), np.log(upper)
    slack = 0.05 * (upper - lower)  # for rounding
    outside = (upper > lower) & ((estimate < lower - slack) | (estimate > upper + slack))
    values.refuse("ratio" if "ratio" in values else "estimate", outside, "it is outside its limits")
    return (upper - lower) / (2 * critical_value(level, values.get("df")))


def recover_sizes_of_z(values: Values) -> None:
    """Two-sided p-values alone are the sizes of z statistics, whose signs are lost."""
    log_p = log_p_values(values)
    values.note(np.isinf(log_p), "a p-value of 0 is taken as the smallest that a number can hold")
    z = np.abs(statistic_of(np.where(np.isinf(log_p), _LEAST_LOG_P, log_p)))
    values.derive("estimate", z, "abs_z")
    values.derive("se", np.ones_like(z))


def recover_fisher_z(values: Values) -> None:
    r, size = values["pearson_r"], values["size"]
    values.refuse("pearson_r", np.abs(r) > 1, "a correlation is between -1 and 1")
    values.refuse("size", size < 0, "a sample size cannot be negative")
    lost = (np.abs(r) == 1) | (size <= 3)
    values.note(lost, "Fisher's z needs over 3 pairs, and a correlation other than 1 or -1")
    values.derive("estimate", np.where(lost, np.nan, np.arctanh(r)), "fisher_z")
    values.derive("se", np.where(lost, np.nan, 1 / np.sqrt(size - 3)), "fisher_z_se")
