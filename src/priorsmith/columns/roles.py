"""What the user says the columns mean. The command line's help comes from here: no numerics."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

from ..errors import InputError

ColumnOrNumber = str | float | None
Effect = Literal[
    "difference", "lift", "standardised", "ratio-of-means", "risk-ratio", "odds-ratio", "rate-ratio"
]

SIZES, PAIRS = ("se", "sampling_variance"), ("correlation", "covariance")
_OF_OUTCOMES = ("estimate", "weights", "contrast", "keep_totals", "flat")
Cells = list[str | float]  # each a column's name, or one number for every row
_SETTINGS = "confidence moderated coefficient effect arm control_arm experiment flat keep_totals"


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The column that plays each role, or one number for every row. The rest are found by name."""

    estimate: ColumnOrNumber = None
    """Estimates: effects, coefficients, log fold changes."""
    se: ColumnOrNumber = None
    """Their standard errors (of the log, for a ratio), or one number for every row."""
    sampling_variance: ColumnOrNumber = None
    """Their squared standard errors, such as metafor's vi."""
    sd: ColumnOrNumber = None
    """The standard deviation of single values, where each estimate is a sample's mean."""
    size: ColumnOrNumber = None
    """The size of that sample."""
    df: ColumnOrNumber = None
    """Degrees of freedom behind each standard error or variance, such as n - 1 for a mean of n
    values; gives estimates t errors. Not a count of markers or an allele frequency."""
    moderated: bool = False
    """The standard errors already borrow from each other. Those of limma are recognised."""
    ratio: ColumnOrNumber = None
    """Odds, hazard or risk ratios, in place of estimates. They are fitted on the log scale."""
    lower: ColumnOrNumber = None
    """Lower confidence limits, in place of standard errors."""
    upper: ColumnOrNumber = None
    """Upper confidence limits."""
    confidence: float | None = None
    """The level of those limits: 0.95 unless their names say otherwise."""
    z: ColumnOrNumber = None
    """z statistics, in place of standard errors. A table of nothing else is fitted with se 1."""
    t: ColumnOrNumber = None
    """t statistics, in place of standard errors."""
    p: ColumnOrNumber = None
    """Two-sided, unadjusted p-values, in place of standard errors, or alone."""
    neg_log10_p: ColumnOrNumber = None
    """The same p-values as -log10(p)."""
    coefficient: list[str] | None = None
    """Which sets of estimates to fit, where columns are named as in Coef.age and t.age."""
    pearson_r: ColumnOrNumber = None
    """Correlations, with the size of each sample. They are fitted as Fisher's z."""
    successes: ColumnOrNumber = None
    """Successes, out of trials."""
    trials: ColumnOrNumber = None
    """Trials, or one number for every row."""
    count: ColumnOrNumber = None
    """Counts of events."""
    exposure: ColumnOrNumber = None
    """The time, population or expected count behind each count."""
    variance: ColumnOrNumber = None
    """Sample variances, where these are themselves the data. Needs df."""
    weights: ColumnOrNumber = None
    """Frequencies: how many units each row stands for. Not inverse-variance weights."""
    treated_size: ColumnOrNumber = None
    """Units in the treated arm."""
    treated_events: ColumnOrNumber = None
    """Treated units with the event."""
    treated_non_events: ColumnOrNumber = None
    """Treated units without it, in a 2x2 table."""
    treated_mean: ColumnOrNumber = None
    """The treated arm's mean."""
    treated_sd: ColumnOrNumber = None
    """The standard deviation of its units."""
    treated_variance: ColumnOrNumber = None
    """Or their variance."""
    treated_se: ColumnOrNumber = None
    """Or the standard error of their mean."""
    treated_exposure: ColumnOrNumber = None
    """The treated arm's time at risk, for a rate."""
    control_size: ColumnOrNumber = None
    """Units in the control arm."""
    control_events: ColumnOrNumber = None
    """Control units with the event."""
    control_non_events: ColumnOrNumber = None
    """Control units without it, in a 2x2 table."""
    control_mean: ColumnOrNumber = None
    """The control arm's mean."""
    control_sd: ColumnOrNumber = None
    """The standard deviation of its units."""
    control_variance: ColumnOrNumber = None
    """Or their variance."""
    control_se: ColumnOrNumber = None
    """Or the standard error of their mean."""
    control_exposure: ColumnOrNumber = None
    """The control arm's time at risk, for a rate."""
    effect: Effect | None = None
    """How arms are compared. By default: lift (per cent) for means, or difference if many are
    negative; risk-ratio for events out of sizes; odds-ratio for a 2x2 table; rate-ratio."""
    arm: str | None = None
    """Where each arm has a row: the column that names the arm."""
    control_arm: str | None = None
    """The control's label in that column."""
    experiment: str | None = None
    """The column that says which study or test each row is from."""
    flat: bool = False
    """Take each row as a separate unit of one kind, whatever arms, measures, studies or repeated
    looks its labels show."""
    keep_totals: bool = False
    """Fit rows that look like totals of other rows, which are otherwise left out with a note."""

    @property
    def asks_for_arms(self) -> bool:
        return any(own is not None for own in (self.arm, self.control_arm, self.effect))

    def given(self) -> dict[str, str | float]:
        """The roles that have a column or a number."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            role: value
            for role, value in values.items()
            if value is not None and role not in _SETTINGS.split()
        }


@dataclass(frozen=True, kw_only=True)
class OutcomeRoles(Roles):
    """`estimate`, `se` and `sampling_variance` hold a list, with an entry for each outcome."""

    correlation: Any = None
    covariance: Any = None
    contrast: Any = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "OutcomeRoles":
        given = {role: value for role, value in keywords.items() if value is not None}
        if unknown := [role for role in given if role not in (*SIZES, *PAIRS, *_OF_OUTCOMES)]:
            raise InputError(f"{unknown[0]!r} does not apply to several outcomes")
        return cls(**given)


def names_outcomes(keywords: Mapping[str, Any]) -> bool:
    """Whether these roles are those of several outcomes."""
    several = any(isinstance(keywords.get(role), list | tuple) for role in ("estimate", *SIZES))
    return several or any(keywords.get(role) is not None for role in (*PAIRS, "contrast"))


def completed(given: Mapping[str, Any], fitted: Mapping[str, Cells]) -> dict[str, Any]:
    """The roles for a new table: those given, and otherwise those of the fit."""
    names = fitted.get("estimate")
    own = given.get("estimate", names)
    if names is None or not isinstance(own, list | tuple):
        return dict(given)
    if any(name in names and names.index(name) != j for j, name in enumerate(own)):
        raise InputError(f"this prior's outcomes are in the order {', '.join(map(str, names))}")
    kept: dict[str, Any] = {"estimate": names}
    for group in (SIZES, PAIRS):
        if list(own) == names and not given.keys() & group:
            kept |= {role: fitted[role] for role in group if role in fitted}
    return {**kept, **given}


class Purpose(NamedTuple):
    """What the rows are wanted for, which limits what their labels may be taken to mean."""

    contrasts: bool = False  # arms in rows of their own are compared
    learning: bool = False  # a prior is learnt, so a test's earlier looks are left out
    grouping: bool = False  # labels may give `by` and `within`
    symmetric: bool = False  # the prior is held at 0, so it has no room for `within`
    columns: tuple[str, ...] = ()  # those that the user groups by or adjusts for


class Implied(NamedTuple):
    """Options that a table's labels imply."""

    by: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    is_scan: bool = False
    may_pair_rows: bool = False  # as arms or looks, which a later batch could be the first to show


def flag(role: str) -> str:
    """A role as the command line spells it."""
    return "--" + role.replace("_", "-")
