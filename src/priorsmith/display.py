"""How a value draws or prints itself without importing the layer that does the drawing.

`prior.plot()` belongs on the prior, yet plots are built on priors. So a low layer only names a job,
and the package's `__init__`, which stands above every layer, says which function does it.
"""

import textwrap
from functools import partial
from pkgutil import resolve_name
from typing import Any

Entries = list[tuple[str, str]]  # paragraphs, each with its title
_HOMES: dict[str, str] = {}


def provide(**homes: str) -> None:
    """Say which function does each job, as "module:function" within this package."""
    _HOMES.update(homes)


def call(job: str, *arguments: Any, **named: Any) -> Any:
    """Do a job. Its module, and matplotlib with it, loads on first use."""
    return resolve_name(f"{__package__}.{_HOMES[job]}")(*arguments, **named)


def aligned(rows: list[list[str]], indent: str = "  ") -> list[str]:
    """The lines of a table: a column of labels, then columns set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([indent + label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for label, *cells in rows
    ]


def noted(notes: list[str]) -> Entries:
    return [("Note", f"{note[0].upper()}{note[1:]}.") for note in notes]


def titled(entries: Entries) -> list[str]:
    """Paragraphs, each with its title in the margin."""
    wrap = partial(textwrap.fill, width=100, subsequent_indent=" " * 11, break_on_hyphens=False)
    return [wrap(text, initial_indent=f"{title:<10} ") for title, text in entries]
