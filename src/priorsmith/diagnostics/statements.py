"""Bounds in sentences that need no statistics to quote."""

from typing import NamedTuple, Self

import numpy as np

from ..errors import InputError
from ..likelihoods import Likelihood
from ..numerics.arrays import FloatArray, IntArray
from .ranges import PosteriorRange

BoundColumns = dict[str, FloatArray]
_SHAPES = {
    "any": "any other distribution at all",
    "unimodal": "any distribution with one peak, at {}",
    "symmetric": "any symmetric distribution with one peak, at {}",
}
_LEAST = 1e-3  # a smaller share of doubt is not worth a figure


class Claim(NamedTuple):
    """Is theta above one value, or below another, with probability `level`?"""

    noun: str
    above: float
    below: float
    level: float
    decides: bool  # a rate is above 0 whatever the data, so it needs a threshold of its own

    @classmethod
    def about(cls, data: Likelihood, level: float, threshold: float) -> Self:
        low, high = data.link.low, data.link.high
        if not 0.5 <= level < 1:
            raise InputError(f"a decision's level is from 0.5 to 1, such as 0.95; got {level:g}")
        if not (threshold == 0 or low < threshold < high):
            raise InputError(f"threshold must lie between {low:g} and {high:g}, got {threshold:g}")
        below = 0.0 - abs(threshold) if low < 0 else threshold
        noun = str(data.effect_scale) if data.effect_scale.effect else data.noun
        return cls(noun, threshold, below, level, bool(threshold > low))

    def verdicts(self) -> dict[str, str]:
        sure = f"with at least {100 * self.level:g}% probability"
        either = f"above {self.above:g} or below {self.below:g}"
        if self.above == self.below:
            either = f"above or below {self.above:g}"
        return {
            "above": f"The {self.noun} is above {self.above:g} {sure}",
            "below": f"The {self.noun} is below {self.below:g} {sure}",
            "undecided": f"The {self.noun} cannot be placed {either} {sure}",
        }


def of_rows(question: Claim, epsilon: float, columns: BoundColumns) -> list[str]:
    """For each row: its decision and the doubt that it withstands, then the range of its mean."""
    means = (columns[name].tolist() for name in ("posterior_mean", "mean_lowest", "mean_highest"))
    texts = [_range(question.noun, epsilon, *three) for three in zip(*means, strict=True)]
    if not question.decides:
        return texts
    verdicts = question.verdicts()
    rows = zip(columns["decision"].tolist(), columns["flip_epsilon"].tolist(), texts, strict=True)
    return [
        f"{verdicts[decision]}, {_withstands(flip)}. {text}".rstrip() if decision else text
        for decision, flip, text in rows
    ]


def _range(noun: str, epsilon: float, mean: float, lowest: float, highest: float) -> str:
    if mean != mean:
        return ""
    size, width = max(abs(lowest), abs(highest)), highest - lowest
    digits = min(3 + int(np.log10(size / width)), 12) if 0 < width < size else 3
    best, low, high = (f"{value:.{digits}g}" for value in (mean, lowest, highest))
    return (
        f"The best estimate of the {noun} is {best}; if {100 * epsilon:g}% of the prior is wrong, "
        f"it could be from {low} to {high}."
    )


def _withstands(flip: float) -> str:
    if flip != flip:
        return "and the draws cannot tell how much doubt that withstands"
    if flip > 1 - _LEAST:
        return "and that holds even if nearly all of the prior is wrong"
    if flip < _LEAST:
        return f"but that could change if even {_LEAST:.1%} of the prior is wrong"
    step = 1 if 0.1 <= flip < 0.99 else 10  # rounded down, so that the sentence stays true
    return (
        f"and that holds unless more than {int(100 * step * flip) / step:g}% of the prior is wrong"
    )


def of_table(
    question: Claim, ranges: PosteriorRange, columns: BoundColumns
) -> list[tuple[str, str]]:
    """Titled sentences on all the rows."""
    share = f"{100 * ranges.epsilon:g}%"
    mode = "the prior's own peak" if ranges.mode is None else f"{ranges.mode:g}"
    doubt = f"Up to {share} of the prior may be wrong, and replaced by {_SHAPES[ranges.shape]}."
    if ranges.shape == "symmetric" and not ranges.posterior.data.signed:
        doubt += f" It must fit within the range of a {question.noun}, so this is a mild test."
    entries = [("Doubt", doubt.format(mode))]
    moves = _moves(columns)
    if len(known := np.sort(moves[~np.isnan(moves)])) > 1:
        typical, most = known[len(known) // 2], known[-1]
        text = f"That can move a typical estimate by {typical:.3g}, and any by at most {most:.3g}."
        entries.append(("Estimates", text))
    if not question.decides:
        return [
            *entries,
            ("Decisions", f"Give a threshold to test whether each {question.noun} passes it."),
        ]
    decided = np.isin(columns["decision"], ["above", "below"])
    firm = int((decided & (columns["flip_epsilon"] >= ranges.epsilon)).sum())
    if len(known) > 1:
        loose = int((~decided & (columns["flip_epsilon"] < ranges.epsilon)).sum())
        text = (
            f"Rows decided with {100 * question.level:g}% probability: {decided.sum():,} of "
            f"{len(known):,}. Of those, still decided whatever that {share} is: {firm:,}. Of the "
            f"others, decided under some such prior: {loose:,}."
        )
        entries.append(("Decisions", text))
    return entries


def _moves(columns: BoundColumns) -> FloatArray:
    mean = columns["posterior_mean"]
    with np.errstate(invalid="ignore"):
        return np.maximum(columns["mean_highest"] - mean, mean - columns["mean_lowest"])


def most_fragile(columns: BoundColumns, most: int) -> IntArray:
    """All the rows if they are few; or else those whose decisions, then means, are least firm."""
    moves = _moves(columns)
    rows = np.flatnonzero(~np.isnan(moves))
    if len(rows) <= most:
        return rows
    keys = [-moves[rows]]
    if "decision" in columns:
        keys += [columns["flip_epsilon"][rows], columns["decision"][rows] == "undecided"]
    return rows[np.lexsort(keys)[: most // 2]]
