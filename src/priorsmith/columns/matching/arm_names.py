"""Columns that belong to arms, such as events_vacc or Sc, and which of the arms is the control."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from .names import plain

# An arm's column joins one of these words to the arm's name: events_vacc, "Control mean".
_WORDS = {
    "size": "n count size total users visitors patients trials samplesize sessions impressions "
    "units",
    "events": "events event successes conversions resp responders cases deaths clicks pos",
    "non_events": "nonevents noevents fail failures noncases neg",
    "exposure": "time personyears persontime pyears exposure",
    "mean": "mean avg average",
    "sd": "sd std stdev stddev",
    "variance": "variance var",
    "se": "se sem stderr",
}
# One letter serves beside a mark, as in meta's Me and metafor's x1i, or set apart, as in x.ctrl.
_LETTERS = {"x": "events", "e": "events", "r": "events", "m": "mean", "y": "mean", "s": "sd"}
_LETTERED = re.compile(r"(.)([tcep]i?|\di?)|(.)[._ ](.+)")
_CELLS = (("1i", "events"), ("1i", "non_events"), ("2i", "events"), ("2i", "non_events"))
_CONTROLS = "control ctrl ctl con cont placebo plac pbo baseline original unexposed 0 2i ci"
_TREATED = "t ti trt treat treated treatment e exp experimental intervention active variant test"


class Arms(NamedTuple):
    """Each arm's columns by what they hold, and the arms' parts."""

    columns: Mapping[str, Mapping[str, list[str]]]
    treated: tuple[str, ...] = ()
    control: str = ""
    guessed: bool = False  # whether the names leave the control open

    @property
    def of_control(self) -> list[str]:
        own = {} if self.guessed else self.columns.get(self.control, {})
        return [name for names in own.values() for name in names]

    def of(self, role: str, treated: str | None = None) -> list[str]:
        """The columns for a role such as control_size; of the first treated arm, by default."""
        side, _, quantity = role.partition("_")
        if not self.treated or side not in ("treated", "control"):
            return []
        arm = self.control if side == "control" else treated or self.treated[0]
        return self.columns.get(arm, {}).get(quantity, [])


def find_arms(columns: Iterable[str], given: Mapping[str, str | float], least: int = 2) -> Arms:
    """The arms that have at least `least` quantities in common. Given roles choose among them."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    keys = {plain(column): column for column in columns}
    for column in keys.values():
        for arm, quantity in dict.fromkeys(_readings(column)):
            found[arm][quantity].append(column)
    for cells in (("ai", "bi", "ci", "di"), "abcd"):
        if keys.keys() >= ({"ai", "ci"} if "ai" in cells else {*cells}):
            for name, (arm, quantity) in zip(cells, _CELLS, strict=True):
                found[arm][quantity] += [keys[name]] if name in keys else []

    def named(side: str) -> set[str]:
        own = {(role.partition("_")[2], name) for role, name in given.items() if side in role}
        return {arm for arm in found if any(name in found[arm].get(q, ()) for q, name in own)}

    least = 1 if named("treated") and named("control") else least
    held = {arm: {q for q, names in own.items() if names} for arm, own in found.items()}
    common = [arm for arm in held if len(held[arm]) >= least][:50]
    arms = [a for a in common if any(len(held[a] & held[b]) >= least for b in common if b != a)]
    treated = [arm for arm in arms if arm in named("treated")]
    others = [arm for arm in arms if arm not in treated]
    if not others:
        return Arms({})
    control = next((arm for arm in others if arm in named("control")), None) or _control(arms)
    if control not in others:
        control = others[0] if treated and len(others) == 1 else None
    guessed, control = control is None, control or others[-1]
    treated = treated or [a for a in arms if a != control and len(held[a] & held[control]) >= least]
    return Arms({arm: found[arm] for arm in arms}, tuple(treated), control, guessed)


def _readings(column: str) -> Iterator[tuple[str, str]]:
    """Each arm and quantity that a name could mean."""
    key, typed = plain(column), column.strip().lower()
    for quantity, words in _WORDS.items():
        for word in words.split():
            for arm in sorted({key.removeprefix(word), key.removesuffix(word)} - {key, ""}):
                yield re.sub("(?<=.)(arm|group)$|^(arm|group)(?=.)", "", arm), quantity
    if re.fullmatch(r"t(\d|[tc])i", key):
        yield key[1:], "exposure"
    elif (found := _LETTERED.fullmatch(typed)) and typed[0] in _LETTERS:
        yield plain(found[2] or found[4]), _LETTERS[typed[0]]
    elif re.fullmatch(".+[._ ][ms]", typed):
        yield key[:-1], _LETTERS[key[-1]]


def _control(arms: list[str]) -> str | None:
    """The control by its name. Arm a may be the active one, unless the others carry on from it."""
    if named := [name for name in _CONTROLS.split() if name in arms]:
        return named[0]
    if {"a", "b"} <= {*arms}:
        return "a"
    if "c" in arms:
        return "c"
    rest = [arm for arm in arms if not re.fullmatch(rf"({_TREATED.replace(' ', '|')})\d*", arm)]
    return rest[0] if len(rest) == 1 else None
