"""Values as people type them on the command line. No text is ever evaluated."""

import os
import re
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import priorsmith as ps

from ..errors import InputError

File = Annotated[str, Parameter(allow_leading_hyphen=True)]  # - is standard input
Several = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Numbers = Annotated[list[float] | None, Parameter(consume_multiple=True)]
Range = Annotated[tuple[float, float] | None, Parameter(allow_leading_hyphen=True)]
Out = Annotated[str | None, Parameter(allow_leading_hyphen=True)]  # - is standard output
Language = Literal["pymc", "numpyro", "stan", "brms"]

ARGUMENTS: ContextVar[list[str]] = ContextVar("arguments")  # as typed, for the report to quote
_SYNONYMS = {"mean": "loc", "mu": "loc", "sd": "scale", "sigma": "scale"}


def parse_number(text: str, what: str) -> float:
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        raise InputError(f"{what} must be a number, got {text!r}") from None


def parse_numbers(items: Iterable[str] | None, flag: str) -> list[float] | None:
    return [parse_number(text, f"each of {flag}") for text in split_commas(items)] or None


def is_prior(text: str) -> bool:
    """Whether it is a typed or saved prior, where a table could be named too."""
    path = os.path.expanduser(text)
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return not os.path.exists(path) and text.rstrip().endswith(")")
    with open(path, "rb") as file:
        return file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")


def parse_distribution(text: str | None) -> Any:
    """A prior such as "normal(0, 2)" or "gamma(2, rate=0.5)", or the path of a saved one."""
    if text is None:
        return None
    call = re.fullmatch(r"\s*([A-Za-z_ -]+?)\s*[(:](.*?)\)?\s*", text)
    if call is None or os.path.exists(text):
        if not os.path.exists(os.path.expanduser(text)):
            raise InputError(
                f"{text!r} is neither a file nor a distribution such as 'normal(0, 2)'"
            )
        return ps.load(text)
    from ..distributions import registry

    entry = registry.named(call[1])
    if entry is None:
        known = ", ".join(registry.names())
        raise InputError(f"unknown distribution {call[1]!r}; there are {known}")
    if entry.name == "dirichlet":
        numbers = call[2].strip("[] ").split(",")
        return entry.build([parse_number(each, f"in {text!r}, each value") for each in numbers])
    names = entry.arguments
    arguments = [argument.rpartition("=") for argument in call[2].split(",")]
    synonyms = _SYNONYMS if entry.name == "normal" else {}
    values = {
        synonyms.get(name.strip(), name.strip()) or position: parse_number(
            value, f"in {text!r}, each value"
        )
        for position, (name, _, value) in zip(names, arguments, strict=False)
    }
    if len(arguments) != len(names) or set(values) != set(names):
        raise InputError(f"{call[1]} takes ({', '.join(names)}), got {text!r}")
    return entry.build(**values)


def parse_pairs(
    items: Iterable[str] | None, flag: str, example: str, parse: Callable[[str], Any] | None = None
) -> dict[str, Any]:
    """Arguments of the form NAME=VALUE. The values are numbers, unless `parse` reads them."""
    pairs: dict[str, Any] = {}
    for item in items or ():
        name, equals, text = (part.strip() for part in item.partition("="))
        if not equals:
            raise InputError(f"{flag} takes NAME=VALUE pairs such as {example}, got {item!r}")
        value = parse(text) if parse else parse_number(text, f"in {flag} {item}, the value")
        if name in pairs and pairs[name] != value:
            raise InputError(f"{flag} gives {name} two different values")
        pairs[name] = value
    return pairs


def parse_quantiles(items: Iterable[str] | None, quartiles: Iterable[float] | None) -> dict:
    """PROBABILITY=VALUE pairs, and any quartiles."""
    stated = [
        (parse_number(p, "a quantile's probability"), value)
        for p, value in parse_pairs(items, "--quantiles", "0.95=20").items()
    ]
    stated += zip((0.25, 0.5, 0.75), quartiles or (), strict=False)
    if len(dict(stated)) < len(set(stated)):
        raise InputError("one probability was given two different quantiles")
    return dict(stated)


def parse_bounds(text: str) -> tuple[float | None, ...]:
    """LOW:HIGH or LOW,HIGH, where an empty end is open."""
    ends = re.split("[:,]", text.strip("()[] "))
    if len(ends) != 2:
        raise InputError(
            f"bounds are LOW:HIGH, with an open end left empty as in 0: ; got {text!r}"
        )
    return tuple(
        None if end.strip().lower() in ("", "none") else parse_number(end, "a bound")
        for end in ends
    )


def split_commas(items: Iterable[str] | None) -> list[str]:
    return [piece.strip() for item in items or () for piece in item.split(",")]


def with_files_apart(arguments: list[str]) -> list[str]:
    """In `fit --se 1 data.csv`, keep an option that takes several columns from taking the file."""
    needed = {"fit": 1, "apply": 2}.get(arguments[0] if arguments else "", 0)
    if "--" in arguments or not any(word.startswith("--") for word in arguments[1 : 1 + needed]):
        return arguments
    kept, option = arguments[:1], ""
    files: list[str] = []
    for word in arguments[1:]:
        option = word if word.startswith("--") else option
        listing = option in ("--estimate", "--se", "--sampling-variance") and kept[-1] != option
        (files if listing and (word == "-" or os.path.exists(word)) else kept).append(word)
    return [*kept, "--", *files] if files else arguments
