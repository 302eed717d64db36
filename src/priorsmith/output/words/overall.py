"""A fit's overall terms in sentences."""

import numpy as np

from ...results.frames import TermIntervals
from .numbers import figures, interval, percent
from .wording import Wording


def average_sentence(terms: TermIntervals, wording: Wording, level: float) -> str:
    estimate, lower, upper = wording.figures(terms["average"])
    limits = f" ({100 * level:g}% interval {lower} to {upper})" * (lower != upper)
    return f"The average {wording.noun} is {estimate}{limits}."


def spread_sentence(terms: TermIntervals, wording: Wording) -> str:
    scale = wording.scale
    on = f" on the scale of the {scale}" * bool(scale.natural_name)
    sd = interval([text + wording.unit for text in figures(terms["sd"])])
    explained = any(name.startswith(("slope_", "sd_")) for name in terms)
    start = "Beyond what is predicted of them, the" if explained else "The"
    text = f"{start} true {wording.nouns} vary with sd {sd}{on}"
    if np.isnan(terms["i_squared"][0]):
        return f"{text}."
    return f"{text}; I squared is {interval([*map(percent, terms['i_squared'])])}."


def new_unit_sentence(terms: TermIntervals, wording: Wording, level: float) -> str:
    _, lower, upper = wording.figures(terms["new_unit"])
    place = f"be {lower}" if lower == upper else f"lie between {lower} and {upper}"
    return f"A new true {wording.noun} would {place} ({100 * level:g}% prediction interval)."


def null_sentence(terms: TermIntervals) -> str:
    """Said only where the rows give a fair share of nulls."""
    if terms.get("null_share", [0])[0] < 0.1:
        return ""
    return "About {} of the effects ({} to {}) may be exactly null.".format(
        *map(percent, terms["null_share"])
    )


def listed(terms: TermIntervals, prefix: str) -> str:
    """The slopes or the groups' sds, with their intervals."""
    return "; ".join(
        f"{name.removeprefix(prefix)} {interval(figures(limits))}"
        for name, limits in terms.items()
        if name.startswith(prefix)
    )
