"""For a table that completes no form: the forms that it comes nearest to, and what they lack."""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from ...errors import listed
from ..choices import Choice, Unclear, flags
from ..consistency.rounding import mostly
from ..forms import NEEDS_ARMS, Form
from ..roles import flag
from .arm_names import find_arms
from .names import LOOSE_NAMES, is_adjusted_p, plain, ranks_of
from .search import Search

_MOST_GUESSES = 6
_BRACKETED = re.compile(r"\D{0,3}[\d.,]+%?\s*[(\[]\D{0,9}\d")
_ASIDES = {
    "--se": " (or --sampling-variance, --lower and --upper, --z, --t or --p)",
    "--df": " (if the variances are squared standard errors, use --sampling-variance)",
    "--size": " (if the sd is that of the estimate itself, name it with --se)",
}


def nothing_found(search: Search, forms: Sequence[Form]) -> Unclear:
    """Name what the nearest form of each kind lacks, and offer columns whose values would suit."""
    columns = f"The columns are {search.table.listing()}"
    guesses = list(outcomes_of_arms(search)) or _guesses(search)

    def present(form: Form) -> list[str]:
        found = filter(search.candidates, form.needs)
        return [r for r in found if r != "statistic" and search.name(r) not in (*LOOSE_NAMES, "n")]

    most = max(len(present(form)) for form in forms)
    nearest = {form.kind: form for form in reversed(forms) if len(present(form)) == most > 0}
    lacks = []
    for form in sorted(nearest.values(), key=forms.index)[:3]:
        lacking = listed([flag(role) for role in form.needs if not search.candidates(role)])
        aside = _ASIDES.get(lacking, "") if "t" not in form.needs else ""
        lacks += [f"{flags(search.first(present(form)))}, but no column for {lacking}{aside}"]
    adjusted = next(filter(is_adjusted_p, search.free), None)
    if adjusted and (search.candidates("estimate") or not lacks):
        problem = f"{adjusted!r} is adjusted for multiple tests, so it gives no standard error"
        return Unclear(f"{problem}, and there is no column for --se or a raw --p", after=columns)
    if (joined := _with_its_limits(search)) and not lacks:
        problem = f"{joined!r} holds several numbers in each cell: give each a column of its own"
    elif guesses and not lacks:
        problem = "too few columns have names that say what they hold (--help lists the flags)"
    elif lacks:
        problem = f"found {'; or '.join(lacks)}"
    elif forms[0].has_arms:
        problem = NEEDS_ARMS
    else:
        problem = (
            "no column has a name that says what it holds. Name them with --estimate and --se, "
            "--successes and --trials, --count and --exposure, or --variance and --df "
            "(--help lists more)"
        )
        guesses = _counts_either_way(search)
    return Unclear(problem, guesses, columns)


def signed_columns(search: Search) -> list[str]:
    """Columns of unknown meaning that look like effects: fractions of both signs."""
    values = {name: search.numbers(name) for name in search.unexplained()}
    both = [name for name, own in values.items() if (own < 0).any() and (own > 0).any()]
    return [name for name in both if not search.is_whole(name)]


def _guesses(search: Search) -> list[Choice]:
    """A standard error is never guessed: a column of sds would pass for one."""
    guesses = []
    spread = next(
        (own for own in (("se",), ("lower", "upper")) if all(map(search.candidates, own))), ()
    )
    if spread and not search.candidates("estimate"):
        guesses = [
            Choice({"estimate": name, **search.first(spread)}, "if that is the estimate")
            for name in _between_limits(search) or signed_columns(search)
        ]
    if search.candidates("trials") and not any(map(search.candidates, ("estimate", "t", "sd"))):
        trials = search.first(["trials"])
        guesses += [
            Choice({"successes": name, **trials}, "if that counts successes")
            for name in counts_within(search, trials["trials"])
        ]
    return guesses[:_MOST_GUESSES]


def _counts_either_way(search: Search) -> list[Choice]:
    """Of just two columns of numbers, the smaller may count some of the larger, or over it."""
    names = search.unexplained()
    for count, size in permutations(names) if len(names) == 2 else ():
        if _could_count(search, count, size):
            return [
                Choice({"successes": count, "trials": size}, "if they are out of that many"),
                Choice({"count": count, "exposure": size}, "if they are over that much time"),
            ]
    return []


def _with_its_limits(search: Search) -> str | None:
    """A column of cells such as "0.74 (0.60-0.90)", as papers print them."""
    named = (name for name in search.free if ranks_of(name).keys() & {"estimate", "ratio"})
    samples = {name: search.table.sample(name) for name in named}
    return next((n for n, cells in samples.items() if cells and _BRACKETED.match(cells[0])), None)


def _between_limits(search: Search) -> list[str]:
    if not (search.candidates("lower") and search.candidates("upper")):
        return []
    lower, upper = map(search.numbers, search.first(["lower", "upper"]).values())
    inside = {
        n: (lower < search.numbers(n)) & (search.numbers(n) < upper) for n in search.unexplained()
    }
    return [name for name, rows in inside.items() if mostly(rows, lower < upper)]


def counts_within(search: Search, trials: str | float) -> list[str]:
    """Columns of unknown meaning that could count some of these trials."""
    unknown = (name for name in search.unexplained() if len(plain(name)) > 2)
    return [name for name in unknown if _could_count(search, name, trials)]


def _could_count(search: Search, column: str, trials: str | float) -> bool:
    values = search.numbers(column)
    if not search.is_whole(column) or ((values < 0) | (values > search.numbers(trials))).any():
        return False
    is_year = np.nanmin(values) > 1900 and np.nanmax(values) < 2100
    return len(np.unique(values[np.isfinite(values)])) > 2 and not is_year


def outcomes_of_arms(search: Search) -> Iterator[Choice]:
    """Beside wtotal and mtotal, columns such as waward and maward may count the arms' events."""
    arms = find_arms(filter(search.table.is_numeric, list(search.free)[:200]), {}, least=1)
    sized = [arm for arm, own in arms.columns.items() if own.get("size") and arm != "n"]
    keys = {plain(column): column for column in search.unexplained()}
    pairs = [(t, c) for t in sized for c in sized if t != c and (arms.guessed or c == arms.control)]
    for treated, control in pairs[:_MOST_GUESSES]:
        sizes = [arms.columns[arm]["size"][0] for arm in (treated, control)]
        for key, column in keys.items():
            twins = (key.removesuffix(treated) + control, control + key.removeprefix(treated))
            for twin in (keys[name] for name in twins if name in keys and column not in sizes):
                events = {"treated_events": column, "control_events": twin}
                if all(
                    _could_count(search, *own) for own in zip((column, twin), sizes, strict=True)
                ):
                    yield Choice(events | {"treated_size": sizes[0], "control_size": sizes[1]})
