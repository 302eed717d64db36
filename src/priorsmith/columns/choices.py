"""Refusals that give the flags for each way in which a table could be read."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .roles import flag


class Choice(NamedTuple):
    """Options that would settle a reading, and what that reading is."""

    options: Mapping[str, Any]
    meaning: str = ""

    def __str__(self) -> str:
        return flags(self.options) + (f" ({self.meaning})" if self.meaning else "")


class Unclear(Exception):
    """The table needs a choice. Each is tried before it is offered, so that none misleads."""

    def __init__(self, problem: str, choices: Sequence[Choice] = (), after: str = "") -> None:
        self.problem, self.after = problem, after
        # A plain "statistic" has no flag of its own.
        self.choices = [
            Choice(
                {"z" if role == "statistic" else role: v for role, v in options.items()}, meaning
            )
            for options, meaning in choices
        ]

    def message(self, working: Sequence[Choice]) -> str:
        offer = f"Pass {' or '.join(map(str, working))}" if working else ""
        return ". ".join(filter(None, (self.problem, offer, self.after))).replace("?. ", "? ")


def flags(options: Mapping[str, Any]) -> str:
    """Options as they are typed in a shell."""
    words = []
    for role, value in options.items():
        if value is None:
            continue
        values = [] if value is True else value if isinstance(value, list | tuple) else [value]
        typed = [f"{own:g}" if isinstance(own, float) else shlex.quote(str(own)) for own in values]
        words += [flag(role), *typed]
    return " ".join(words)
