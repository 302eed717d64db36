"""Let the columns check each other.

Most tables say the same thing twice: estimate, se, statistic, p-value and limits. This finds the
one reading under which they agree: a ratio or a difference, the se of the log or of the ratio,
the df and the level. `refusals.py` then refuses what no reading can mend.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ...io.table import Table
from ..choices import Choice, Unclear
from ..forms import SPREADS, Chosen
from ..matching.names import level_in
from ..roles import Roles
from . import refusals
from .degrees_of_freedom import Degrees, df_of_limits, is_test, solve_df
from .p_values import as_fraction, critical_value
from .reported import CLOSE, ERRORS, P_VALUES, STATISTICS, Reported
from .rounding import Rounded, mostly, typical

_LEVELS = (0.95, 0.9, 0.99, 0.8, 0.89, 0.975, 0.98, 0.995, 0.999, 0.85, 0.68, 0.5)
_AS_NORMAL = 200  # degrees of freedom past which solved t errors are not worth their cost
_OF_LIMMA = {"aveexpr", "adjpval", "logcpm", "fpvalue"}  # edgeR's F tests are moderated too
_Z = 1.959964


@dataclass
class Agreement:
    """How estimates and their errors are to be read."""

    columns: Chosen
    level: str | float = 0.95  # of the limits: a number, or the column that holds it
    se_of_ratio: bool = False  # and not of its log
    limits_of_ratio: bool = False
    beside_ratio: str | None = None  # the column of ratios whose logs the estimates are
    df_from: Chosen = field(default_factory=dict)  # columns that give each row its own df
    spares: list[Chosen] = field(default_factory=list)  # columns that can fill a gap in the errors
    moderated: bool = False
    meanings: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


@np.errstate(all="ignore")
def agree(table: Table, chosen: Chosen, others: Mapping[str, str], roles: Roles) -> Agreement:
    """The reading of a table of estimates on which its columns agree."""
    stated = chosen.keys() - {"df", "weights"} <= roles.given().keys()
    stats = Reported(table, chosen, others, stated)
    found = Agreement(
        dict(chosen), moderated=bool(stats.headings & _OF_LIMMA), remarks=stats.remarks
    )
    refusals.check_headings(stats)
    degrees = None
    if len(stats.names) > 2:
        _settle_scale(stats, found)
        _drop_other_statistic(stats)
        degrees = _settle_df(stats, found, roles)
        _settle_level(stats, found, roles)
        if stats.source != ("sd",):
            against = _find_spares(stats, found)
            refusals.check_errors(stats, degrees, {} if found.spares else against)
    refusals.check_recovery(stats, degrees)
    found.se_of_ratio, found.limits_of_ratio = stats.se_of_ratio, stats.limits_of_ratio
    if stats.se_of_ratio:
        found.meanings["se"] = "the ratio's own standard error, as the other columns show"
    return found


def _settle_scale(stats: Reported, found: Agreement) -> None:
    centre = stats.column(stats.centre)
    if stats.is_ratio:
        if stats.has(*ERRORS):
            stats.se_of_ratio = _is_better(stats, _misfit(stats, True, True), _misfit(stats, True))
        return
    gaps = centre.gap(stats.column("ratio").log())
    if mostly(gaps < 0.02, np.isfinite(gaps)):
        found.beside_ratio = str(stats.names["ratio"])
        off = [typical(np.abs(stats.limits(own)[0].value - centre.value)) for own in (True, False)]
        stats.limits_of_ratio = off[0] < off[1]  # as SPSS prints them
    elif not (centre.value < 0).any() and not (stats.column("lower").value < 0).any():
        _consider_ratios(stats, found)


def _consider_ratios(stats: Reported, found: Agreement) -> None:
    """Estimates that are all positive may be ratios under a general name."""
    tested, has_se = stats.has(*STATISTICS, *P_VALUES), stats.has(*ERRORS)
    name, lower, upper = (stats.names["estimate"], stats.column("lower"), stats.column("upper"))
    # A rate may have log-scale limits too, but it has no test against 1, nor need it lie near 1.
    about_one = tested or ((lower.value < 1) & (upper.value > 1)).any()
    of_log = _misfit(stats, True)
    of_ratio = _misfit(stats, True, True) if about_one and has_se else np.inf
    by_sign = stats.is_signed(True) and (stats.column(*STATISTICS).value < 0).any()
    by_limits = about_one and not tested and _is_centred_as_logs(stats)
    if not (
        by_sign or by_limits or _is_better(stats, min(of_log, of_ratio), _misfit(stats, False))
    ):
        return
    if stats.stated and stats.source[0] != "lower":
        return stats.refuse(f"the other columns show that {name!r} holds ratios (see --ratio)")
    if not (about_one or has_se):
        problem = f"the limits of {name!r} are symmetric on the log scale, as a ratio's are"
        raise Unclear(problem, [Choice({"estimate": None, "ratio": name}, "to fit its log")])
    found.columns = {"ratio": found.columns.pop("estimate"), **found.columns}
    found.remarks.append(f"The other columns show that {name!r} holds ratios.")
    stats.is_ratio = stats.limits_of_ratio = True
    stats.se_of_ratio = bool(of_ratio < of_log)


def _is_centred_as_logs(stats: Reported) -> bool:
    """Rounding can hide in each row a lopsidedness that the rows show together."""
    centre, lower, upper = map(stats.column, (stats.centre, "lower", "upper"))
    rounding = (centre.slack**2 + (lower.slack**2 + upper.slack**2) / 4) / 3  # its variance
    middles = (lower.value + upper.value) / 2, np.sqrt(lower.value * upper.value)
    plain, logs = ((centre.value - middle) ** 2 / rounding for middle in middles)
    return bool(np.nansum(plain - logs) > 12 and typical(logs) < 3)


def _misfit(stats: Reported, as_ratio: bool, se_of_ratio: bool = False) -> float:
    """The typical relative gap between the columns under one reading; NaN if none can tell."""
    estimate, se = stats.estimate(as_ratio), stats.se(se_of_ratio)
    middle, half = stats.limits(as_ratio)
    gaps = [estimate.gap(middle) / half.value]
    if stats.has(*ERRORS):
        # The level is not known yet, but it is the same in every row.
        reach = np.clip(typical(half.value / se.value), 1.28, 3.5) if len(stats) > 2 else _Z
        gaps.append(half.gap(se.scaled(reach)) / half.value)
    else:
        se = half.scaled(1 / _Z)
    printed = stats.is_signed(False) or stats.is_signed(True)
    z, test = (
        estimate.over(se).size(),
        stats.column(*STATISTICS).size() if printed else stats.from_p(),
    )
    gaps.append(z.gap(test) / (0.5 + np.maximum(z.value, test.value)))
    known = [gap for gap in map(typical, gaps) if not np.isnan(gap)]
    return sum(known) if known else np.nan


def _is_better(stats: Reported, unusual: float, usual: float) -> bool:
    """Whether the unusual reading fits, and far better."""
    telling = len(stats) > 3 or (len(stats) > 1 and usual > 0.4)
    return unusual < (3 * CLOSE if telling else 0.02) and usual > 0.002 + 3 * unusual


def _drop_other_statistic(stats: Reported) -> None:
    """A statistic that the se and p-value both contradict is something else, such as a score."""
    z, role = stats.z(), stats.role(*STATISTICS)
    unlike = typical(z.gap(stats.column(role).size()) / z.value) > CLOSE
    if stats.source[0] in ERRORS and unlike and is_test(z, stats.p(), share=0.7):
        del stats.names[role]


def _settle_df(stats: Reported, found: Agreement, roles: Roles) -> Degrees | None:
    """A column of df holds unless the p-values say otherwise. Without one, they give the df."""
    is_f = stats.source[0] in P_VALUES and stats.has("chi_square")
    role = stats.role(*STATISTICS) if stats.is_signed() else "chi_square" if is_f else ""
    statistic = stats.column(role).size() if role else stats.z()
    statistic = statistic.root() if role == "chi_square" else statistic
    known = np.isfinite(statistic.value + stats.p().value).any()
    degrees = solve_df(statistic, stats.p()) if known else None
    if degrees and degrees.varies and not (role in ("t", "chi_square") or (role and degrees.whole)):
        degrees = None  # any p-value that is too large can be "explained" so
    if (name := found.columns.get("df")) is not None:
        df = stats.column("df").value
        own = np.where(df >= 1, df, np.inf)  # a gap, or an infinity that was printed
        confirmed = is_test(statistic, stats.p(), own, share=0.8)
        doubted = (degrees is not None or typical(df) == 1) and not confirmed
        if roles.df is not None or (np.isfinite(df).any() and not doubted):
            stats.df = own
            return Degrees(typical(df)) if confirmed else degrees
        del found.columns["df"]
        if np.isfinite(df).any():
            found.remarks.append(f"{name!r} is not used: it is not the errors' df (see --df).")
    if degrees is None:
        degrees, basis = _df_from_limits(stats, found, roles), "the limits"
    elif role or len(stats) > 2:
        basis = f"{stats.quoted(role or stats.centre)} and {stats.quoted(*P_VALUES)}"
    else:
        return None
    if degrees is not None:
        stats.df = degrees.df
    if degrees is not None and degrees.df <= _AS_NORMAL:
        found.columns["df"] = degrees.df
        found.meanings["df"] = f"the degrees of freedom, solved from {basis}"
        found.moderated |= "logfc" in stats.headings and not (degrees.whole or degrees.varies)
        if degrees.spread > CLOSE:  # otherwise the median serves, and solving each row is slow
            found.df_from = {own: stats.names[own] for own in (role, stats.role(*P_VALUES))}
            found.meanings["df"] = f"typical of the degrees of freedom, solved from {basis}"
    return degrees


def _df_from_limits(stats: Reported, found: Agreement, roles: Roles) -> Degrees | None:
    level = _stated_level(stats, roles) or 0.95
    if isinstance(level, str) or len(stats) < 3 or not (stats.has("lower") and stats.has("upper")):
        return None
    half, se = stats.limits()[1], _se_apart_from_limits(stats)
    if not np.isfinite(se.value).any():
        return df_of_limits(stats.estimate().over(half).size(), stats.p(), level)
    reach = half.over(se)
    if _level_that_fits(stats, se) or not typical(reach.slack) < 0.005:
        return None
    # Limits are also widened for many tests or many looks, so only whole df count.
    degrees = solve_df(reach, Rounded.exactly(np.full(len(stats), 1 - level)))
    counts = degrees and not degrees.varies and (degrees.whole or found.moderated)
    return degrees if counts else None


def _se_apart_from_limits(stats: Reported) -> Rounded:
    signed = stats.is_signed() and not stats.has(*ERRORS)
    return stats.implied((stats.role(*STATISTICS),)) if signed else stats.se()


def _settle_level(stats: Reported, found: Agreement, roles: Roles) -> None:
    if not (stats.role("lower") and stats.role("upper")):
        return
    se = _se_apart_from_limits(stats)
    if not np.isfinite(se.value).any() and len(stats) > 2:
        se = stats.implied(("p",))
    found.level = level = _stated_level(stats, roles) or _level_that_fits(stats, se) or 0.95
    stats.level = (
        typical(as_fraction(stats.column("level").value)) if isinstance(level, str) else level
    )


def _stated_level(stats: Reported, roles: Roles) -> str | float | None:
    if roles.confidence is not None:
        return roles.confidence
    levels = as_fraction(stats.column("level").value)
    if mostly((levels >= 0.5) & (levels < 1), np.isfinite(levels), share=1):
        return stats.names["level"]
    named = {level_in(str(stats.names.get(side, ""))) for side in ("lower", "upper")} - {None}
    if len(named) > 1 and stats.source[0] == "lower":
        raise stats.table.error("the limits' names give different levels: pass --confidence")
    return max(filter(None, named), default=None)


def _level_that_fits(stats: Reported, se: Rounded) -> float | None:
    half = stats.limits()[1]
    return next((a for a in _LEVELS if half.equals(se.scaled(critical_value(a, stats.df)))), None)


def _find_spares(stats: Reported, found: Agreement) -> dict[tuple[str, ...], float]:
    """Keep the columns that agree with the errors in use. For the rest, the errors' ratio."""
    se, against = stats.implied(stats.source), {}
    for spread in SPREADS:
        if spread != stats.source and all(map(stats.has, spread)):
            other = stats.implied(spread)
            gap = typical(se.gap(other) / np.minimum(se.value, other.value))
            # Where no row has both, only a column of certain meaning can stand in.
            if gap < CLOSE or (np.isnan(gap) and spread != ("statistic",)):
                found.spares.append({role: stats.names[role] for role in spread})
            elif not np.isnan(gap):
                against[spread] = typical(se.value / other.value)
    return against
