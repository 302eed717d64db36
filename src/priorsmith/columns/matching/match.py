"""Decide which columns hold the data. Two plausible readings are an error, never a guess."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError, listed
from ...io.table import Table
from ..choices import Choice, Unclear, flags
from ..forms import EFFECTS, EVENTS, FORMS, RATES, SPREADS, Chosen, Form
from ..roles import Roles, flag
from ..structure.stacking import Stack
from .names import LOOSE_NAMES, is_expected, is_label, plain, ranks_of
from .search import Search
from .suggestions import counts_within, nothing_found, outcomes_of_arms, signed_columns

# Beside one of these, a column called df may be that statistic's and not the standard error's.
_OTHER_USES_OF_DF = {"s2", "samplevariance", "chisq", "chi2", "chisquare", "q", "f", "lr"}
# Not every role: `--p 0.05` is someone asking for a threshold.
_MAY_BE_CONSTANT = ("se", "sampling_variance", "sd", "size", "df", "trials", "exposure", "weights")
_REDUNDANT = (*(role for spread in SPREADS for role in spread), "ratio", "chi_square", "level")


class MatchedColumns(NamedTuple):
    kind: str
    chosen: Chosen
    redundant: Mapping[str, str]  # unused columns that say the same again, by role
    stack: Stack | None  # where each row holds several contrasts
    remarks: list[str]  # on columns that were passed over
    control: list[str]  # the control arm's columns, in use or not
    raw: dict[str, Any]  # counts or means from which the estimates were worked out, if any


def match_columns(table: Table, roles: Roles) -> MatchedColumns:
    """Complete the given roles from the names of the other columns."""
    given = {role: _resolve(table, role, value) for role, value in roles.given().items()}
    asked = given.keys() - {"weights"}
    forms = [form for form in FORMS if asked <= {*form.needs, *form.takes}]
    if not forms:
        names = listed([*map(flag, sorted(asked))])
        raise InputError(f"{names} cannot be used together: they describe different data")
    # Prefer columns with numbers in them; failing that, let the bad cells be named.
    for numeric_only in (True, False):
        search = Search(table, given, numeric_only)
        contrasts = _choose_contrasts(search, forms, roles)
        search.follow_statistic()
        if complete := _complete_forms(search, forms, roles.effect):
            break
    else:
        armed = [form for form in forms if form.has_arms] if roles.effect else []
        raise nothing_found(Search(table, given), armed or forms)
    form = _choose(search, complete)
    chosen = {role: search.column(role) for role in form.needs} | given
    remarks = _add_optional(search, form, chosen) + _passed_over(search, chosen, contrasts)
    stack = _stack_arms(search, form) if form.has_arms else _stack(search, contrasts, chosen)
    others = (own for own in complete if own.has_arms or own.kind == "proportions")
    raw = next((search.first(own.needs) for own in others if own.kind != form.kind), {})
    redundant = _redundant(search, form, chosen)
    return MatchedColumns(form.kind, chosen, redundant, stack, remarks, search.arms.of_control, raw)


def _complete_forms(search: Search, forms: Sequence[Form], effect: str | None) -> list[Form]:
    """Those for which the table has every column. A stated effect asks for arms."""
    complete = list(filter(search.has, forms))
    if effect is not None and (armed := [form for form in complete if form.has_arms]):
        return [form for form in armed if effect in EFFECTS[form.kind]] or armed
    return [form for form in complete if search.numeric_only or form.kind != "p-values"]


def count_columns(table: Table) -> Chosen:
    """The columns of successes and trials, or of counts and exposures, if the table has them."""
    search = Search(table, {})
    for needs in (("successes", "trials"), ("count", "exposure")):
        if all(len(search.candidates(role)) == 1 for role in needs):
            return search.first(needs)
    return {}


def _resolve(table: Table, role: str, value: object) -> str | float:
    """A column's real name, or a number."""
    if not isinstance(value, str | int | float | np.number):
        raise InputError(f"{role} must name a column or be one number, got {type(value).__name__}")
    if isinstance(value, str) and (table.find(value) is not None or not _is_number(value)):
        return table.cells(value).name
    if not role.endswith(_MAY_BE_CONSTANT):
        raise table.error(f"{flag(role)} names a column, and there is none called '{value}'")
    return float(value)


def _is_number(text: str) -> bool:
    try:
        return not np.isnan(float(text))
    except ValueError:
        return False


def _choose_contrasts(search: Search, forms: Sequence[Form], roles: Roles) -> list[str]:
    """The titles of the sets of columns that are to be read, such as Coef.age with t.age."""
    sets, titles = search.contrasts, {plain(title): title for title in search.contrasts}
    asked = (
        [roles.coefficient] if isinstance(roles.coefficient, str) else list(roles.coefficient or ())
    )
    if unknown := [name for name in asked if plain(name) not in titles]:
        has = f"only {listed([*map(repr, sets)])}" if sets else "nor any other"
        raise search.table.error(f"it has no coefficient {unknown[0]!r}, {has}")
    chosen = list(dict.fromkeys(titles[plain(name)] for name in asked))
    centres = [*search.candidates("estimate"), *search.candidates("ratio")][:1]
    chosen = chosen or [title for title, own in sets.items() if {*centres} & {*own.values()}][:1]
    enough = any(search.has(form) and len(form.needs) > 1 for form in forms)
    if not (chosen or enough or search.given):
        chosen = [t for t, own in sets.items() if all(map(search.table.is_numeric, own.values()))]
        if len(chosen) > 1:
            choices = [Choice({"coefficient": title}) for title in chosen]
            after = "Name several to give each its own prior"
            raise Unclear(f"it has {len(chosen)} sets of estimates", choices, after)
    if chosen:
        search.use_contrast(chosen[0], alone=bool(asked))
    return chosen


def _choose(search: Search, complete: list[Form]) -> Form:
    """The one reading that the columns support."""
    # Beside other data, an r may be a rate, and a correlation may be that of paired values.
    if search.candidates("pearson_r") and (
        search.name("pearson_r") == "r" or search.candidates("se")
    ):
        others = [form for form in complete if form.kind != "correlations" and len(form.needs) > 1]
        complete = others or complete
    best = _estimate_or_ratio(search, complete)
    rivals = {best.kind: best}
    for form in complete:
        cells = form.kind == EVENTS and search.name(form.needs[1]) == "bi"  # metafor's 2x2 table
        if cells or (len(form.needs) > 1 and form.kind not in rivals):
            rivals[form.kind] = form
    if RATES in rivals:  # time at risk says more than a count of heads
        rivals.pop(EVENTS, None)
    best = rivals[best.kind]
    # An estimate with its own error was worked out from whatever else the table holds.
    has_error = bool({"se", "lower"} & {*best.needs})
    has_error |= "sampling_variance" in best.needs and "variances" not in rivals
    if len(rivals) > 1 and (not has_error or search.name(best.needs[0]) in LOOSE_NAMES):
        raise _ambiguous(search, list(rivals.values()))
    _check_names(search, best)
    return best


def _estimate_or_ratio(search: Search, complete: list[Form]) -> Form:
    """The best form, which takes a ratio only if no estimate is plainly its log."""
    best = complete[0]
    twin = best._replace(needs=("ratio", *best.needs[1:]))
    if best.needs[0] != "estimate" or (twin in complete and _is_log_of_ratio(search)):
        return best
    if search.name("estimate") in LOOSE_NAMES:
        return next((form for form in complete if form.needs[0] == "ratio"), best)
    if twin in complete and search.name("estimate") != "estimate":
        raise _ambiguous(search, [best, twin])
    return best


def _ambiguous(search: Search, forms: list[Form]) -> Unclear:
    choices = [Choice(search.first(form.needs), form.kind) for form in forms]
    return Unclear("the columns can be read in more than one way", choices)


def _is_log_of_ratio(search: Search) -> bool:
    """True of a beta that is printed beside its odds ratio."""
    estimates, ratios = map(search.numbers, search.first(["estimate", "ratio"]).values())
    with np.errstate(over="ignore", invalid="ignore"):
        apart = np.abs(np.exp(estimates) - ratios) > 0.06 + 0.06 * ratios  # beyond rounding
    return not (apart | (np.isnan(estimates) & ~np.isnan(ratios))).any()


def _check_names(search: Search, form: Form) -> None:
    """Refuse names that fit a form but may well mean something else."""
    names, found = ({role: search.name(role) for role in form.needs}, search.first(form.needs))
    as_found = [Choice(found)]
    of_mean = names.get("estimate") in ("mean", "average", "mi")
    if names.get("sampling_variance") in ("variance", "var") and of_mean:
        choices = [Choice(found, "if it is the mean's")]
        raise Unclear("the variance may be that of single values", choices)
    if names.get("sd") and names.get("size") and not of_mean:
        choices = [Choice(search.first(["sd", "size"])), Choice({"se": found["sd"]})]
        raise Unclear("the sd may be that of single values or of the estimate", choices)
    from_test = {"z", "t", "p", "statistic"} & {*filter(names.get, names)}
    if names.get("estimate") in LOOSE_NAMES and from_test and not search.candidates("ratio"):
        raise Unclear(f"{found['estimate']!r} may be the estimate, or something else", as_found)
    if names.get("t") == "t" and len(search.table) > 2 and search.is_whole(found["t"]):
        raise Unclear(f"{found['t']!r} looks like a time", [Choice(found, "if it is a statistic")])
    if form.needs == ("count",) and names["count"]:
        _check_lone_count(search, found)
    if form.kind == "p-values" and not search.given and (effects := signed_columns(search)):
        choices = [Choice({"estimate": name, **found}) for name in effects[:6]]
        choices.append(Choice(found, "the p-values alone"))
        raise Unclear("there are p-values, but which column is the estimate?", choices)
    if form.kind == "p-values" and not search.given and search.candidates("lower"):
        raise nothing_found(search, FORMS[:-2])


def _check_lone_count(search: Search, found: Chosen) -> None:
    """Counts are taken to have equal exposure only if no other column could say otherwise."""
    if search.name("count") in LOOSE_NAMES:
        raise nothing_found(search, [form for form in FORMS if not search.has(form)])
    count = found["count"]
    for name in search.free:
        explained = name == count or is_label(name) or "weights" in ranks_of(name)
        if not explained and search.table.is_numeric(name):
            choices = [
                Choice({"exposure": name}, "if the counts are over that much time or space"),
                Choice({"successes": count, "trials": name}, "if they are out of that many"),
                Choice({"weights": name, **found}, "if that many units had each count"),
                Choice(found, "to ignore it"),
            ]
            raise Unclear(f"{count!r} holds counts, but what is {name!r}?", choices)


def _add_optional(search: Search, form: Form, chosen: Chosen) -> list[str]:
    """Add df and weights where their meaning is clear, and say so where it is not."""
    remarks = []
    unused = [name for name in search.free if name not in chosen.values()]
    if "df" in form.takes and "df" not in chosen and search.candidates("df"):
        if _OTHER_USES_OF_DF.isdisjoint(map(plain, unused)):
            chosen["df"] = search.column("df")
        else:
            df = search.first(["df"])
            remarks.append(f"{df['df']!r} is not used; {flags(df)} gives t errors.")
    for name in [] if "weights" in chosen else unused:
        # Elsewhere "freq" is an allele's, and "weight" a study's share or a sample size.
        tally = ranks_of(name).get("weights") == 1 and form.needs == ("count",)
        if tally or (plain(name) == "weights" and search.is_whole(name)):
            chosen["weights"] = name
            break
        if plain(name) in ("weight", "weights"):
            remarks.append(f"{name!r} is not used; --weights is for counts of repeated rows.")
    return remarks


def _passed_over(search: Search, chosen: Chosen, contrasts: list[str]) -> list[str]:
    """Other outcomes in the table, and expected counts, are never left unmentioned."""
    remarks, unused = [], [name for name in search.free if name not in chosen.values()]
    role = next((role for role in ("successes", "count") if role in chosen), None)
    if role and role not in search.given:
        others = [name for name in unused if ranks_of(name).get(role, 2) < 2]
        others += counts_within(search, chosen["trials"]) if "trials" in chosen else []
        if others := list(filter(search.table.is_numeric, others))[:4]:
            names = listed([*map(repr, others)])
            remarks.append(f"{names} may count something too, and {flag(role)} chooses.")
    if "treated_events" in chosen.keys() - search.given.keys():
        remarks += _other_outcomes(search, chosen)
    for name in filter(is_expected, unused if role else ()):
        instead = flags({"count": chosen[str(role)], "exposure": name})
        remarks.append(f"{name!r} is not used; {instead} compares each count with it.")
    others = [title for title in search.contrasts if title not in contrasts][:6]
    if others and {"estimate", "ratio"} & (chosen.keys() - search.given.keys()):
        remarks.append(f"--coefficient chooses the estimates for {' or '.join(map(repr, others))}.")
    return remarks


def _other_outcomes(search: Search, chosen: Chosen) -> list[str]:
    """Beside "events" they are mentioned. Beside "deaths", one of many, they are a choice."""
    others = [
        own
        for own in outcomes_of_arms(search)
        if chosen["treated_events"] not in own.options.values()
    ]
    others = [own for own in others if own.options["treated_size"] == chosen.get("treated_size")]
    if others and re.search("death|click|case", plain(str(chosen["treated_events"]))):
        raise Unclear("the arms have several outcomes", [Choice(chosen), *others])
    names = listed([repr(own.options["treated_events"]) for own in others[:4]])
    return [f"{names} may count something too, and --treated-events chooses."] * bool(others)


def _redundant(search: Search, form: Form, chosen: Chosen) -> dict[str, str]:
    if form.needs[0] not in ("estimate", "ratio"):
        return {}
    found = {role: search.candidates(role) for role in _REDUNDANT if role not in chosen}
    return {role: str(names[0]) for role, names in found.items() if len(names) == 1}


def _stack(search: Search, titles: list[str], chosen: Chosen) -> Stack | None:
    """Each contrast's columns, for the roles that the first one fills."""
    if len(titles) < 2:
        return None
    sets = [search.contrasts[title] for title in titles]
    for title, own in zip(titles, sets, strict=True):
        if lacking := [role for role in sets[0].keys() & chosen.keys() if role not in own]:
            raise search.table.error(
                f"the coefficient {title!r} has no column for {flag(lacking[0])}"
            )
    return Stack.of(search.table, "coefficient", titles, sets)


def _stack_arms(search: Search, form: Form) -> Stack | None:
    """Each treated arm's columns, if there are several. The control must be known."""
    arms = search.arms
    if search.given.keys() >= {*form.needs}:
        return None
    text = [plain(name) for name in search.free if not search.table.is_numeric(name)]
    if arms.guessed and all(any(name.endswith(arm) for name in text) for arm in arms.columns):
        raise Unclear(
            "each row has its own treatments in these arms, so no arm is the control throughout",
            after="Give each arm a row, with columns for its study and its treatment",
        )
    if arms.guessed:
        turned = [
            arms._replace(treated=(t,), control=c) for t in arms.columns for c in arms.columns
        ]
        choices = [
            Choice({role: own.of(role)[0] for role in form.needs})
            for own in turned
            if own.control not in own.treated and all(map(own.of, form.needs))
        ]
        raise Unclear("the names do not say which arm is the control", choices)
    roles = [role for role in form.needs if role.startswith("treated")]
    found = {arm: {role: arms.of(role, arm) for role in roles} for arm in arms.treated}
    sets = {
        a: {r: names[0] for r, names in own.items()}
        for a, own in found.items()
        if all(own.values())
    }
    if len(sets) < 2:
        return None
    if given := [role for role in roles if isinstance(search.given.get(role), str)]:
        raise search.table.error(f"{flag(given[0])} is of no known arm: name all of its columns")
    return Stack.of(search.table, "arm", list(sets), list(sets.values()))
