"""Estimates that no reading mends: shrunken already, or with errors that cannot be recovered."""

from collections.abc import Mapping

import numpy as np

from ..choices import Choice, Unclear
from ..matching.names import is_adjusted_p, plain
from .degrees_of_freedom import Degrees, is_one_sided, is_test
from .reported import ERRORS, P_VALUES, STATISTICS, Reported
from .rounding import Rounded, mostly, typical


def check_headings(stats: Reported) -> None:
    """What a program's own headings give away."""
    if stats.source[0] in P_VALUES and is_adjusted_p(str(stats.names[stats.source[0]])):
        problem = "is adjusted for multiple tests, so it gives no standard error"
        raise Unclear(f"{stats.quoted(*P_VALUES)} {problem}; use the raw p-values")
    if stats.source[0] in P_VALUES and "unshrunklogfc" in stats.headings:
        stats.refuse(
            "these p-values are glmTreat's, which test a threshold and give no standard error; "
            "use the table of glmQLFTest or glmLRT, as one uses limma's topTable"
        )
    untested = not stats.role(*STATISTICS, *P_VALUES) and "posteriormean" not in stats.headings
    if untested and {"lfcse", "svalue"} <= stats.headings:
        _refuse_shrunken(stats, "its s-values come from lfcShrink")


def check_errors(
    stats: Reported, degrees: Degrees | None, against: Mapping[tuple[str, ...], float]
) -> None:
    """`against` has the columns that contradict errors which none supports, with the ratio."""
    if stats.source[0] in STATISTICS:
        _check_statistic(stats, degrees)
    elif plain(str(stats.names[stats.source[0]])) == "lfcse":
        _check_deseq2(stats, degrees)
    elif stats.source[0] in ERRORS:
        _check_shrinkage(stats, degrees)
        _check_se(stats, against)


def _refuse_shrunken(stats: Reported, evidence: str) -> None:
    which = ": results(), not lfcShrink()" if "lfcse" in stats.headings else ""
    problem = f"the estimates look shrunken already ({evidence}), and would be shrunk twice"
    stats.refuse(f"{problem}; use the unshrunk table{which}")


def _check_deseq2(stats: Reported, degrees: Degrees | None) -> None:
    """Its Wald statistic is estimate / se to the last digit, less any threshold."""
    statistic, estimate = stats.column(*STATISTICS), stats.estimate()
    if not ((statistic.value < 0).any() and (statistic.value > 0).any()):  # none, or a chi-square
        return _check_shrinkage(stats, degrees)
    rows = np.isfinite(stats.z().value) & (np.abs(statistic.value) > 0.3)
    slack = (stats.z().slack + statistic.slack + 1e-5) * stats.se().value
    tested = statistic.value * stats.se().value
    shifts = (estimate.value - tested, np.abs(estimate.value) - np.abs(tested))
    constant = (np.abs(own - typical(own[rows])) <= slack for own in shifts)
    if rows.sum() > 2 and not any(mostly(own, rows, share=0.7) for own in constant):
        _refuse_shrunken(stats, f"estimate / se is not {stats.quoted(*STATISTICS)}")


def _check_shrinkage(stats: Reported, degrees: Degrees | None) -> None:
    """Shrinking lowers estimate / se. Honest tests differ from it both ways, or are weaker."""
    z, test, signed, p = stats.z(), stats.test(), stats.is_signed(), stats.p()
    rows = np.isfinite(z.value + test.value) & (test.value > 0.3)
    if rows.sum() < 10 or (not signed and (degrees or stats.has(*STATISTICS, "chi_square"))):
        return
    one_tail = Rounded(2 * np.minimum(p.value, 1 - p.value), 2 * p.slack)
    if _is_shifted(stats) or (not signed and is_test(z, one_tail, share=0.8)):
        return
    below = z.value + z.slack < test.value - test.slack
    low, high = np.quantile((z.value / test.value)[rows], [0.25, 0.75])
    # One factor on every row is a correction of the errors, such as genomic control.
    if mostly(below, rows, share=0.85) and high > 1.02 * low and (low + high) / 2 < 0.9:
        test_column = stats.quoted(*(STATISTICS if signed else P_VALUES))
        _refuse_shrunken(stats, f"estimate / se is smaller than {test_column} implies")


def _check_se(stats: Reported, against: Mapping[tuple[str, ...], float]) -> None:
    for spread, ratio in against.items():
        if spread[0] in P_VALUES:  # which may be adjusted, or of another test
            wrong = ratio > 2.5 and len(stats) >= 5 and not stats.has(*STATISTICS, "chi_square")
        elif spread[0] == "lower":  # which may be widened for many tests or looks
            wrong = not 0.4 < ratio < 2
        else:
            signed = spread[0] in STATISTICS and stats.is_signed()
            wrong = signed and not 0.8 < ratio < 1.25 and not _is_shifted(stats)
        if wrong:
            role, other = stats.source[0], stats.quoted(spread[0])
            problem = f"{stats.quoted(role)} gives errors {ratio:.3g} times those of {other}"
            instead = {role: None, **{own: stats.names[own] for own in spread}}
            return stats.refuse(
                f"{problem}, so one is wrong", Choice(instead, f"if {other} is right")
            )


def _is_shifted(stats: Reported) -> bool:
    """Whether the test is of some value other than 0."""
    estimate, se = stats.estimate().value, stats.se().value
    shifts = (
        np.abs(estimate) - stats.test().value * se,
        estimate - stats.column(*STATISTICS).value * se,
    )
    return any(typical(np.abs(own - typical(own))) < 0.02 * abs(typical(own)) for own in shifts)


def _check_statistic(stats: Reported, degrees: Degrees | None) -> None:
    (role,) = stats.source
    statistic, estimate = stats.column(role), stats.estimate()
    # A threshold test's t is 0 inside the threshold, and its p-value is about one tail's.
    least = 5 * typical(stats.implied(stats.source).value) * statistic.slack
    zeroed = (statistic.value == 0) & (np.abs(estimate.value) - estimate.slack > least)
    unexplained = role == "t" and "logfc" in stats.headings and (degrees is None or degrees.varies)
    if zeroed.sum() > max(2, 0.02 * len(stats)) or (
        unexplained and is_one_sided(statistic.size(), stats.p())
    ):
        stats.refuse(
            f"{stats.quoted(role)} tests a threshold, as limma's topTreat does, so it gives no "
            "standard error; use the table of topTable"
        )
    elif role == "statistic" and not (stats.is_signed() and degrees):
        choices = [Choice({own: stats.names[own]}) for own in P_VALUES if own in stats.names]
        choices += [Choice({"z": stats.names[role]}, "if it is")] * stats.is_signed()
        raise Unclear(f"{stats.quoted(role)} may not be estimate / se", choices)


def check_recovery(stats: Reported, degrees: Degrees | None) -> None:
    """Say how good the standard errors are, where they are worked back from other columns."""
    if stats.source[0] in P_VALUES:
        _check_p_values(stats, degrees)
        stats.remarks.append("The errors are approximate, unless the p-values are a Wald test's.")
    elif stats.source[0] not in (*ERRORS, "sd"):
        se, (middle, half) = stats.implied(stats.source), stats.limits()
        if (share := np.mean(se.slack > 0.1 * se.value)) > 0.05:
            cause = f"rounding leaves {share:.0%} of them uncertain by over a tenth"
            stats.remarks.append(f"The standard errors are approximate: {cause}.")
        elif (
            stats.source[0] == "lower"
            and typical(stats.estimate().gap(middle) / half.value) > 0.002
        ):
            stats.remarks.append(
                "The standard errors are approximate: the limits are not symmetric."
            )


def _check_p_values(stats: Reported, degrees: Degrees | None) -> None:
    name, statistic, p = (
        stats.quoted(*P_VALUES),
        stats.column("chi_square").value,
        stats.p().value,
    )
    rows = np.isfinite(statistic + p)
    is_their_statistic = np.diff(p[rows][np.argsort(statistic[rows])]) <= 0
    if degrees is None and rows.sum() >= 10 and is_their_statistic.mean() > 0.9:
        raise Unclear(
            f"{name} is from a test of several coefficients at once, so it gives no standard "
            "error; test one contrast at a time"
        )
    beside_adjusted = any(map(is_adjusted_p, stats.table.columns))
    if stats.source == ("p",) and not beside_adjusted and _looks_adjusted(stats):
        stats.refuse(
            f"{name} has the ties of p-values that were adjusted for multiple tests, which give "
            "no standard error; use the raw p-values"
        )


def _looks_adjusted(stats: Reported) -> bool:
    """Bonferroni's correction leaves mostly ones, and Benjamini and Hochberg's runs of ties."""
    head = stats.table.head(5000)
    p, estimate = (head.numbers_or_nan(str(stats.names[role])) for role in ("p", stats.centre))
    p = p[np.unique(np.abs(estimate), return_index=True)[1]]  # the same data tie honestly
    if len(p := p[p > 0]) < 50:
        return False
    printed = Rounded.of(p[:: len(p) // 50])
    fine = typical(printed.slack / printed.value) < 0.03 / len(p)  # so that rounding ties none
    return bool(np.mean(p == 1) > 0.6 or (fine and len(np.unique(p)) < 0.85 * np.sum(p < 1)))
