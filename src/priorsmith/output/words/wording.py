"""How a table's values are named and shown: on the effect's own scale, and with its unit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from ...execution.inputs import Source
from ...likelihoods.effect_scale import PLAIN, EffectScale
from .numbers import Limits, figures, number


@dataclass(frozen=True)
class Wording:
    noun: str
    scale: EffectScale = PLAIN
    signed: bool = True

    @classmethod
    def of(cls, source: Source) -> Self:
        data, scale = source.data, source.data.effect_scale
        noun = str(scale) if scale.kind == "log2" else scale.effect or data.noun
        return cls(noun, scale, data.signed)

    @property
    def nouns(self) -> str:
        head, of, rest = self.noun.partition(" of ")
        return f"{head}s{of}{rest}"

    @property
    def unit(self) -> str:
        return "%" * (self.scale.kind == "percent")

    @property
    def positive(self) -> bool:
        return bool(self.scale.ratio) or not self.signed

    def value(self, value: float, decimals: int | None = None) -> str:
        """A value of theta: a ratio rather than its log, and with any unit."""
        text = number(float(self.scale.natural(value)), decimals, self.positive)
        return text and text + self.unit

    def mark(self, value: float) -> str:
        """A value that the user set, or that means no effect, which is not rounded."""
        digits = 4 if self.scale.natural_name else 10
        return f"{float(self.scale.natural(value)):z,.{digits}g}{self.unit * bool(value)}"

    def figures(self, limits: Limits) -> list[str]:
        natural = [float(self.scale.natural(value)) for value in limits]
        return [text + self.unit for text in figures(natural, self.positive)]

    def calls(
        self, counts: Mapping[str, int], marks: tuple[float, float] | None, typical: str
    ) -> str:
        """How many rows have each verdict. `typical` names the mark where none is stated."""
        if self.scale.signless:
            return "P-values show no signs, so no row is called above or below."
        low, high = (typical, typical) if marks is None else map(self.mark, marks)
        above, below, total = counts["above"], counts["below"], sum(counts.values())
        every = f"{total:,} {self.nouns}"
        if not above + below:
            place = f"differs from {high}" if low == high else f"lies above {high} or below {low}"
            if total == 1:
                return f"It is not clear that the {self.noun} {place}."
            return f"None of the {every} clearly {place}."
        count, where = (above, f"above {high}") if above else (below, f"below {low}")
        start = f"{count:,} of {every} {'is' if count == 1 else 'are'}"
        if count == total:
            start = f"The {self.noun} is" if total == 1 else f"All {every} are"
        if not (above and below):
            return f"{start} clearly {where}."
        return f"{start} clearly {where}, and {below:,} clearly below{f' {low}' * (low != high)}."
