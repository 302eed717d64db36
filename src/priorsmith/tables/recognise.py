"""Decide which columns hold the data. Two plausible readings are an error, never a guess."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from priorsmith.errors import InputError
from priorsmith.tables.names import arm_columns, plain, rank
from priorsmith.tables.roles import Roles, flag
from priorsmith.tables.table import Table

Chosen = dict[str, str | float]


@dataclass(frozen=True)
class Form:
    """One set of columns that is enough to make data of some kind."""

    kind: str
    needs: tuple[str, ...]
    takes: tuple[str, ...] = ()


def _arms(*quantities: str) -> Form:
    roles = (f"{arm}_{quantity}" for arm in ("treated", "control") for quantity in quantities)
    return Form("two arms", tuple(roles))


# Best first. A t statistic outranks limits, which then rest on a t quantile that we may not know.
_SPREADS = ("se", "sampling_variance", "t", "lower upper", "z", "neg_log10_p", "p")
_FORMS = (
    *(
        Form("estimates", (centre, *spread.split()), ("df",))
        for spread, centre in product(_SPREADS, ("estimate", "ratio"))
    ),
    Form("estimates", ("z",)),
    Form("estimates", ("t", "df")),
    _arms("mean", "variance", "size"),
    _arms("mean", "sd", "size"),
    _arms("events", "size"),
    _arms("events", "non_events"),
    Form("proportions", ("successes", "trials")),
    Form("counts", ("count", "exposure")),
    Form("variances", ("variance", "df")),
    Form("counts", ("count",)),
)
# Beside one of these, a column called df may be that statistic's and not the standard error's.
_OTHER_USES_OF_DF = {"s2", "samplevariance", "chisq", "chi2", "chisquare", "q", "f", "lr"}


def recognise(table: Table, roles: Roles) -> tuple[str, Chosen, list[str]]:
    """The kind of data, the column or number for each role, and remarks on columns passed over."""
    given = {role: _resolve(table, role, value) for role, value in roles.given().items()}
    asked = given.keys() - {"weights"}
    forms = [form for form in _FORMS if asked <= {*form.needs, *form.takes}]
    if roles.effect is not None:
        forms = [form for form in forms if form.kind == "two arms"]
    if not forms:
        flags = [*map(flag, sorted(asked)), *(["--effect"] if roles.effect else [])]
        raise InputError(f"{_and(flags)} cannot be used together: they describe different data")
    # Prefer columns with numbers in them; failing that, let the bad cells be named.
    for numeric_only in (True, False):
        search = _Search(table, given, numeric_only)
        if complete := [form for form in forms if all(map(search.candidates, form.needs))]:
            form = search.choose(complete)
            chosen = {role: search.column(role) for role in form.needs} | given
            return form.kind, chosen, search.add_optional(form, chosen)
    raise search.nothing_found(forms)


def _resolve(table: Table, role: str, value: object) -> str | float:
    """A column's real name, or a number."""
    if not isinstance(value, str | int | float | np.number):
        raise InputError(f"{role} must name a column or be one number, got {type(value).__name__}")
    if isinstance(value, str) and value not in table.columns:
        try:
            return float(value)
        except ValueError:
            return table.cells(value).name
    return value if isinstance(value, str) else float(value)


class _Search:
    """The columns whose names suit each role."""

    def __init__(self, table: Table, given: Chosen, numeric_only: bool) -> None:
        self.table, self.given, self.numeric_only = table, given, numeric_only
        self.names = dict(zip(table.columns, table.header, strict=True))
        self.free = [column for column in table.columns if column not in given.values()]
        self.arms = arm_columns(self.free)
        self.candidates = cache(self._candidates)

    def _candidates(self, role: str) -> list[str | float]:
        """The equally best columns for a role."""
        if role in self.given:
            return [self.given[role]]
        ranks = dict.fromkeys(self.arms.get(role, []), 1)
        for column in self.free:
            if (found := rank(role, self.names[column])) is not None:
                ranks[column] = found
        if self.numeric_only:
            ranks = {name: rank for name, rank in ranks.items() if self.table.is_numeric(name)}
        return [column for column in ranks if ranks[column] == min(ranks.values())]

    def column(self, role: str) -> str | float:
        first, *others = self.candidates(role)
        if others:
            names = [repr(name) for name in (first, *others)]
            problem = f"{_and(names)} could each be the {role.replace('_', ' ')}"
            raise self.table.error(f"{problem}: choose one, as in {self._flags([role])}")
        return first

    def is_loose(self, role: str) -> bool:
        """Whether the role's column has only a name such as x, which could mean anything."""
        name = self.candidates(role)[0]
        loose = {"b", "y", "x", "k", "r", "h", "mean", "value"}
        return role not in self.given and plain(str(name)) in loose

    def choose(self, complete: list[Form]) -> Form:
        """The one reading that the columns support."""
        best = complete[0]
        rivals = {form.kind: form for form in reversed(complete) if len(form.needs) > 1}
        if best.needs[0] == "estimate" and not self.is_loose("estimate"):
            twin = Form(best.kind, ("ratio", *best.needs[1:]), best.takes)
            if twin in complete and not self._ratio_is_redundant():
                raise self._ambiguous([best, twin])
        elif best.needs[0] == "estimate":
            best = next((form for form in complete if form.needs[0] == "ratio"), best)
        if best.needs[1:] == ("sampling_variance",):
            self._check_variance(best)
        # An estimate with its own error was worked out from whatever else the table holds.
        if {"se", "lower"} & {*best.needs} or (
            "sampling_variance" in best.needs and "variances" not in rivals
        ):
            return best
        rivals[best.kind] = best
        if len(rivals) > 1 and (len(best.needs) > 1 or best.kind == "estimates"):
            raise self._ambiguous(list(rivals.values()))
        if best.needs == ("count",) and "count" not in self.given:
            self._check_lone_count()
        return best

    def _ratio_is_redundant(self) -> bool:
        """True of a column called estimate, and of a beta printed beside its odds ratio."""
        estimate, ratio = str(self.column("estimate")), str(self.candidates("ratio")[0])
        if plain(estimate) == "estimate":
            return True
        with np.errstate(over="ignore", invalid="ignore"):
            ratios, implied = self.table.numbers(ratio), np.exp(self.table.numbers(estimate))
            apart = np.abs(implied - ratios) > 0.06 + 0.06 * ratios
        return not (apart | (np.isnan(implied) & ~np.isnan(ratios))).any()

    def _check_variance(self, form: Form) -> None:
        """Beside a mean and a sample size, a variance is probably that of single values."""
        name = self.column("sampling_variance")
        vague = "sampling_variance" not in self.given and rank("sampling_variance", str(name)) == 2
        if vague and self.candidates("trials") and plain(str(self.column(form.needs[0]))) == "mean":
            raise self.table.error(
                f"{name!r} could be the variance of the mean or of single values. If it is the "
                f"mean's, pass {self._flags(['sampling_variance'])}; if not, divide it by the size"
            )

    def _check_lone_count(self) -> None:
        """Counts are taken to have equal exposure only if no other column could say otherwise."""
        count = self.column("count")
        if self.is_loose("count"):
            raise self.nothing_found(_FORMS)
        others = [
            name
            for name in self.free
            if name != count and rank("weights", name) is None and self._is_measure(name)
        ]
        if others:
            raise self.table.error(
                f"{count!r} holds counts, but what is {others[0]!r}? Pass --exposure or --trials "
                f"if the counts are out of it, --weights if it says how many units had each "
                f"count, or just {self._flags(['count'])} to ignore it"
            )

    def _is_measure(self, column: str) -> bool:
        """Numeric, and not plainly a row's number."""
        labels = ("id", "year", "unit", "group", "row", "index")
        is_label = not plain(column) or plain(column).endswith(labels)
        return self.table.is_numeric(column) and not is_label

    def add_optional(self, form: Form, chosen: Chosen) -> list[str]:
        """Add df and weights where their meaning is clear, and say so where it is not."""
        remarks = []
        if "df" in form.takes and "df" not in chosen and self.candidates("df"):
            if _OTHER_USES_OF_DF.isdisjoint(map(plain, self.columns_besides(chosen))):
                chosen["df"] = self.column("df")
            else:
                name = self.candidates("df")[0]
                remarks.append(f"{name!r} is not used; {self._flags(['df'])} gives t errors.")
        for name in [] if "weights" in chosen else self.columns_besides(chosen):
            # Elsewhere "freq" is an allele's, and "weight" a study's share or a sample size.
            tally = rank("weights", name) == 1 and form.kind == "counts"
            if tally or (plain(name) == "weights" and self._is_whole(name)):
                chosen["weights"] = name
                break
            if plain(name) in ("weight", "weights"):
                remarks.append(f"{name!r} is not used; --weights is for counts of repeated rows.")
        return remarks

    def columns_besides(self, chosen: Chosen) -> list[str]:
        return [name for name in self.free if name not in chosen.values()]

    def _is_whole(self, column: str) -> bool:
        return self.table.is_numeric(column) and not (self.table.numbers(column) % 1 > 0).any()

    def _flags(self, roles: Iterable[str]) -> str:
        values = {role: str(self.candidates(role)[0]) for role in roles}
        quoted = {
            role: v if v.replace(".", "_").isidentifier() else repr(v) for role, v in values.items()
        }
        return " ".join(f"{flag(role)} {value}" for role, value in quoted.items())

    def _ambiguous(self, forms: list[Form]) -> InputError:
        ways = " or ".join(f"{self._flags(form.needs)} ({form.kind})" for form in forms)
        return self.table.error(f"the columns can be read in more than one way. Pass {ways}")

    def nothing_found(self, forms: Iterable[Form]) -> InputError:
        """Name what the nearest form lacks."""

        def present(form: Form) -> list[str]:
            return [r for r in form.needs if self.candidates(r) and not self.is_loose(r)]

        nearest = max(forms, key=lambda form: len(present(form)))
        found = present(nearest)
        lacking = [flag(role) for role in nearest.needs if role not in found]
        if not found:
            problem = (
                "no column has a name that says what it holds. Name them with --estimate and "
                "--se, --successes and --trials, --count and --exposure, or --variance and --df"
            )
        else:
            problem = f"found {self._flags(found)}, but no column for {_and(lacking)}"
            if lacking == ["--se"]:
                problem += " (or --sampling-variance, --lower and --upper, --z, --t or --p)"
        return self.table.error(f"{problem}. The columns are {self.table.listing()}")


def _and(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)
