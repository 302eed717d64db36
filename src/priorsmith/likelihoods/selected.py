"""Rows that reached the table only because they were significant, or more often if they were."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..distributions import Distribution
from ..numerics.arrays import TINY, FloatArray, Floats
from ..numerics.links import Link
from .base import Likelihood, NormalApproximation, Tails

_FAR = 1e120  # beyond any estimate, and still safe to square


class SelectionRule(NamedTuple):
    """A row whose z score lies between `low` and `high` is seen with this chance, and any other
    always. A chance of 0 is a cut; above 0, a thinning. One side may be infinite.
    """

    low: Floats
    high: Floats
    chance: Floats = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Selected(Likelihood):
    """Any signed likelihood, given that its rows were seen.

    A row's marginal is divided by its chance of being seen under the prior. Its posterior is that
    of the plain likelihood, since the selection depends on nothing but the row's own data. The
    rule's factor for each row does not involve the prior either, and is left out.
    """

    rows: Likelihood
    rule: SelectionRule
    low: FloatArray  # the rule's limits, on the scale of each row's estimate
    high: FloatArray
    chance: FloatArray
    selected = has_tails = True

    @classmethod
    def by(cls, rule: SelectionRule, rows: Likelihood) -> Self:
        low, high = rows.estimate_at(rule.low), rows.estimate_at(rule.high)
        return cls(rows, rule, low, high, np.broadcast_to(rule.chance, low.shape))

    def __post_init__(self) -> None:
        """The rows have been checked already."""

    @property
    def log_se(self) -> FloatArray | None:
        return self.rows.log_se

    @property
    def unselected(self) -> Likelihood:
        return self.rows

    def chance_seen(self, components: Distribution) -> Floats:
        beyond: Floats = 0.0
        if np.isfinite(self.high).any():
            beyond = beyond + self.rows.tail(components, np.minimum(self.high, _FAR), 1)
        if np.isfinite(self.low).any():
            beyond = beyond + self.rows.tail(components, np.maximum(self.low, -_FAR), -1)
        return self.chance + (1 - self.chance) * beyond

    def tails_if_seen(self, tails: Tails) -> tuple[FloatArray, FloatArray]:
        at_most, at_least = tails(self.rows)
        below, above, seen = self._beyond_limits(tails)

        def thinned(tail: FloatArray, certain: FloatArray) -> FloatArray:
            return np.minimum((self.chance * tail + (1 - self.chance) * certain) / seen, 1)

        return (
            thinned(at_most, np.minimum(at_most, below) + np.maximum(above - at_least, 0)),
            thinned(at_least, np.minimum(at_least, above) + np.maximum(below - at_most, 0)),
        )

    def log_selection(self, tails: Tails) -> Floats:
        estimate = self.normal_approximation().estimate
        # Rounding puts a few rows just inside a cut, which must not make them impossible.
        thinned = (self.low < estimate) & (estimate < self.high) & (self.chance > 0)
        return np.log(np.where(thinned, self.chance, 1) / self._beyond_limits(tails)[2])

    def _beyond_limits(self, tails: Tails) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The chances of lying below `low` and above `high`, and of being seen."""

        def beyond(limit: FloatArray, side: int) -> FloatArray:
            if not (known := np.isfinite(limit)).any():
                return np.zeros(len(self))
            at = np.where(known, self.link.inverse(limit), self.observed)
            return known * tails(self.rows.observing(at))[side]

        below, above = beyond(self.low, 0), beyond(self.high, 1)
        return below, above, self.chance + (1 - self.chance) * (below + above) + TINY

    # All else is the rows' own

    @property
    def link(self) -> Link:  # type: ignore[override]
        return self.rows.link

    @property
    def signed(self) -> bool:
        return True

    @property
    def columns(self) -> dict[str, FloatArray]:
        return {**self.rows.columns, "low": self.low, "high": self.high, "chance": self.chance}

    @property
    def observed(self) -> FloatArray:
        return self.rows.observed

    def replace(self, **columns: Any) -> Self:
        own = {name: columns.pop(name) for name in SelectionRule._fields if name in columns}
        return replace(self, rows=self.rows.replace(**columns), **own)

    def sampling(self, theta: Floats) -> Distribution:
        return self.rows.sampling(theta)

    def log_density(self, theta: Floats) -> FloatArray:
        return self.rows.log_density(theta)

    def kinks(self) -> tuple[Floats, ...]:
        return self.rows.kinks()

    def normal_approximation(self) -> NormalApproximation:
        return self.rows.normal_approximation()

    def from_approximation(self, approximation: NormalApproximation) -> Self:
        return self.by(self.rule, self.rows.from_approximation(approximation))

    @property
    def supports_binning(self) -> bool:
        """A bin's rows must share their limits, which moderated errors leave to chance."""
        return self.rows.supports_binning and self.rows.evenly_adjusted

    def to_bins(
        self, approximation: NormalApproximation, offset: FloatArray | None = None
    ) -> NormalApproximation:
        assert offset is None, "a moved row would need its limits moved too"
        return self.rows.to_bins(approximation)

    def kernel(self, centre: Floats, width: Floats, near: Floats) -> Distribution:
        return self.rows.kernel(centre, width, near)

    def log_marginal(self, components: Distribution) -> FloatArray | None:
        return self.rows.log_marginal(components)

    def update(self, components: Distribution) -> tuple[FloatArray, Distribution] | None:
        return self.rows.update(components)

    def cost(self, components: Distribution) -> int | None:
        return self.rows.cost(components)
