"""What a prior was found to follow, for the summary."""

from collections.abc import Callable

import numpy as np

from ...display import Entries
from ...errors import counted
from ...estimation.dependence import Dependence
from ...numerics.arrays import FloatArray
from ...results.fit import Fit
from .numbers import number, percent
from .wording import Wording

_LIKELY = 0.5
_MOST_NAMED = 6


def entries(fit: Fit, wording: Wording) -> Entries:
    prior, found = fit.fitted_prior, []
    if prior.within:
        named = " and ".join(
            f"{t.name} ({counted(len(t.levels or ()), 'group')})" for t in prior.within
        )
        text = f"Rows borrow from the others of their {named}; --groups FILE lists each group."
        found.append(("Groups", text))
    if not prior.adaptive:
        return found
    followed = {group: likely(own) for group, own in fit.dependences.items() if likely(own)}
    if prior.labels is not None and followed:
        names = dict.fromkeys(own.name for each in followed.values() for own in each)
        some = f"{len(followed):,} of {counted(len(prior.labels), 'group')}"
        found.append(("Follows", f"In {some}, the prior follows {' or '.join(names)}."))
    elif prior.labels is None and (text := _sentences(fit, followed.get(0, []), wording)):
        found.append(("Follows", text))
    return found


def likely(dependences: list[Dependence]) -> list[Dependence]:
    return [own for own in dependences if max(own.probabilities) > _LIKELY]


def _sentences(fit: Fit, followed: list[Dependence], wording: Wording) -> str:
    said = [_sentence(own, fit, wording) for own in followed[:_MOST_NAMED]]
    if more := [own.name for own in followed[_MOST_NAMED:]]:
        said.append(f"It also follows {', '.join(more)}.")
    if any(own.precision for own in followed):
        said.append("(--no-follow-precision turns that off.)")
    used = {own.name for own in followed}
    idle = [t.name for t in fit.fitted_prior.terms if not (t.pooled or t.name in used)]
    if idle and fit.dependences.get(0) is not None:
        names = ", ".join(idle) if len(idle) <= _MOST_NAMED else counted(len(idle), "covariate")
        said.append(f"There is no clear sign that the prior follows {names}.")
    return " ".join(said)


def _sentence(own: Dependence, fit: Fit, wording: Wording) -> str:
    link = fit.fitted_prior.link
    spread = "the spread" if link.linear else "the relative spread"
    shows: tuple[Callable[[float], str], ...] = wording.value, number, percent
    parts = zip(
        own.probabilities,
        (
            f"the typical {'real ' * (own.nulls is not None)}{wording.noun}",
            spread,
            "the share of nulls",
        ),
        (link.inverse(own.centre), own.spread, own.nulls),
        shows,
        strict=True,
    )
    clauses = [
        f"{what} {_course(own, values, list(map(show, values)))}"
        for probability, what, values, show in parts
        if probability > _LIKELY and values is not None
    ]
    listed = ", and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
    if own.levels is not None:
        return f"By {own.name}, {listed}."
    return f"As {own.name} goes from {number(own.values[0])} to {number(own.values[-1])}, {listed}."


def _course(own: Dependence, values: FloatArray, shown: list[str]) -> str:
    low, high = int(values.argmin()), int(values.argmax())
    if own.levels is not None:
        return f"runs from {shown[low]} ({own.levels[low]}) to {shown[high]} ({own.levels[high]})"
    if abs(values[-1] - values[0]) > 0.8 * np.ptp(values):
        return f"{'rises' if high > low else 'falls'} from {shown[0]} to {shown[-1]}"
    lowest, highest = (f"{shown[i]} (at {number(own.values[i])})" for i in (low, high))
    return f"curves between {lowest} and {highest}"
