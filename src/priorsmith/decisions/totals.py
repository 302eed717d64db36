"""What the launched winners of an A/B archive add up to, once their luck is taken out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, cast

import numpy as np

from ..bayes.outcomes import OutcomePriors
from ..bayes.rowwise import Posteriors
from ..display import titled
from ..distributions import Mixture, Normal
from ..estimation.fitted import ByGroup
from ..estimation.nodes import NodePriors
from ..estimation.sums import Summands, Sums
from ..likelihoods import Estimates, Likelihood
from ..likelihoods.effect_scale import PLAIN, EffectScale
from ..numerics.arrays import BoolArray, FloatArray, IntArray

_MOST_COMBINED = np.log(1000)  # a larger product of ratios means nothing to a reader
_MOST_GROUPS = 10
_WINNERS_ONLY = (
    "Every row is significant. If the other tests were left out of the table, the winner's curse "
    "is still in this total: add them, or fit the default family with --selection 0.05."
)


@dataclass(frozen=True, repr=False)
class Total:
    """The sum of the launched rows' true effects, as `Result.total` returns it.

    Attributes
    ----------
    launched, left_out : float, int
        How many rows were added up, and how many more were launched but have no posterior.
    naive : float
        The sum of their own estimates. For ratios, this and the rest are sums of logs.
    estimate, sd, lower, upper : float
        The corrected total, and its interval at `level`.
    groups : dict
        A total for each group, if the fit had any.
    outcomes : dict
        A total for each outcome, if there are several. The other figures are then the first's.
    rows : ndarray
        A mask of the launched rows.

    Examples
    --------
    >>> total = ps.apply(ps.Normal(0, 1), ps.Estimates([3.0, 0.5, 5.0], se=1)).total()
    >>> total.launched, total.naive, total.estimate
    (2.0, 8.0, 4.0)
    """

    level: float
    launched: float = 0
    naive: float = 0
    estimate: float = 0
    sd: float = 0
    lower: float = 0
    upper: float = 0
    left_out: int = 0
    rule: str = ""  # which rows count as launched
    weighted_by: str | None = None
    corrected: bool = True  # False if the table itself looks selected, and the fit ignored that
    groups: Mapping[Any, "Total"] = field(default_factory=dict)
    outcomes: Mapping[str, "Total"] = field(default_factory=dict)
    scale: EffectScale = PLAIN
    noun: str = "effect"  # what is added up
    rows: BoolArray = field(default_factory=lambda: np.zeros(0, bool), compare=False)
    arguments: Mapping[str, Any] = field(default_factory=dict)  # as asked; ... for an array

    @property
    def ratio(self) -> str | None:
        """The ratio's name, if the total is of its logs."""
        return self.scale.ratio

    @property
    def _multiplies(self) -> bool:
        largest = max(abs(self.naive), abs(self.lower), abs(self.upper))
        return bool(self.ratio and not self.weighted_by and largest < _MOST_COMBINED)

    @property
    def quantity(self) -> str:
        """What `figures` are figures of."""
        if self._multiplies:
            return f"combined {self.ratio}"
        plain = self.scale.kind in ("plain", "percent")
        name = f"total {self.noun if plain else self.scale}"
        return f"{name} weighted by {self.weighted_by}" if self.weighted_by else name

    def figures(self) -> list[str]:
        """The naive total, the estimate and its limits as text, with any unit."""
        values = np.array([self.naive, self.estimate, self.lower, self.upper])
        values = np.exp(values) if self._multiplies else values
        size, width = abs(values[1]), values[3] - values[2]
        digits = 3 + int(np.log10(size / width)) if 0 < width < size else 3
        texts = [f"{v:,.0f}" if 1e3 <= abs(v) + 1 < 1e15 else f"{v:.{digits}g}" for v in values]
        return [text + "%" * (self.scale.kind == "percent") for text in texts]

    def sentence(self) -> str:
        """The two totals, in words to quote."""
        if not self.launched:
            return "No row was launched, so there is nothing to add up."
        naive, estimate, lower, upper = self.figures()
        tests = "1 test" if self.launched == 1 else f"{self.launched:,.0f} tests"
        done = "corrected for the winner's curse" if self.corrected else "shrunk among these rows"
        text = (
            f"{tests} measured a {self.quantity} of {naive}; {done} it is "
            f"{estimate} ({100 * self.level:g}% interval {lower} to {upper})."
        )
        if self.ratio and not (self._multiplies or self.weighted_by):
            each = self.scale.natural(self.estimate / self.launched)
            text += f" That is a typical {self.ratio} of {each:.3g} for each."
        return text

    def caveats(self) -> list[str]:
        rows = (
            "1 launched row has" if self.left_out == 1 else f"{self.left_out:,} launched rows have"
        )
        missing = [f"The total is incomplete: {rows} no posterior."] * bool(self.left_out)
        return missing + [_WINNERS_ONLY] * (not self.corrected)

    def __repr__(self) -> str:
        active = [(label, own) for label, own in self.groups.items() if own.launched]
        texts = [f"{label}: {own.sentence()}" for label, own in active[:_MOST_GROUPS]]
        if (more := len(active) - _MOST_GROUPS) > 0:
            texts.append(f"and {more:,} more groups; --json lists them all.")
        texts.append("All groups, if they share one metric: " * bool(active) + self.sentence())
        texts = [f"{name}: {own.sentence()}" for name, own in self.outcomes.items()] or texts
        entries = [("Launched", self.rule), ("Total", texts[0])]
        entries += [("", text) for text in (*texts[1:], *self.caveats())]
        return "\n".join(titled(entries))

    def to_dict(self) -> dict[str, Any]:
        """As the command line's --json prints it."""
        hidden = ("scale", "noun", "rows", "arguments")
        found = {
            own.name: getattr(self, own.name) for own in fields(self) if own.name not in hidden
        }
        groups = {label: own.to_dict() for label, own in self.groups.items()}
        outcomes = {name: own.to_dict() for name, own in self.outcomes.items()}
        return {**found, "ratio": self.ratio, "groups": groups, "outcomes": outcomes}


def add_up(
    blank: Total,
    posterior: Posteriors,
    measured: FloatArray,
    weights: FloatArray,
    groups: IntArray,
    labels: Sequence[Any] | None,
    approximate: bool,
    seen: Likelihood | None = None,
) -> Total:
    """`blank` with its figures: the sum of its rows' effects, each times its weight.

    `approximate` says that the nodes understate the prior's error. `seen` is the rows with any
    selection that the fit allowed for, and `measured` their estimates as they were given.
    """
    data, chosen, size = posterior.data, blank.rows, 1 if labels is None else len(labels)
    mean, variance = posterior.mean(), posterior.var()
    known = chosen & ~np.isnan(mean)
    counts = np.where(known, 1.0 if data.weights is None else data.weights, 0)

    def added(column: FloatArray | float) -> FloatArray:
        return np.bincount(groups[known], (counts * column)[known], size).astype(float)

    centre, spread = added(weights * mean), added(weights**2 * variance)
    tails = np.array([(1 - blank.level) / 2, (1 + blank.level) / 2])
    ends = np.tile(Normal(0, 1).ppf(tails)[:, None], size)  # in sds from the centre
    for rows, priors in posterior.segments:
        rows = rows[data.ordinary[rows]]
        if isinstance(priors, NodePriors) and counts[rows].any():
            slopes = weights * (1 + mean / 100) if data.logged else weights
            sums = Summands(cast(Estimates, data), priors, rows, counts, slopes, seen).sums(
                approximate
            )
            places = 0 * rows if priors.design.groups is None else priors.design.groups[rows]
            places, first = np.unique(places, return_index=True)
            spread[groups[rows[first]]] += sums.shared[places]
            ends[:, groups[rows[first]]] = _standard_quantiles(sums, tails)[:, places]
        elif isinstance(priors, OutcomePriors):
            for row, shared in priors.shared_variances(counts * weights).items():
                spread[groups[row]] += shared
    sd, lost = np.sqrt(np.maximum(spread, 0)), chosen & ~known
    sums_of = {"launched": added(1.0), "naive": added(weights * measured), "estimate": centre}
    errors = np.array([ends[0] * sd, sd, ends[1] * sd])

    def filled(own: slice, left_out: int) -> Total:
        # Groups are fitted apart, so their errors are independent.
        below, whole, above = np.linalg.norm(errors[:, own], axis=1).tolist()
        found: dict[str, Any] = {name: float(column[own].sum()) for name, column in sums_of.items()}
        limits = {"lower": found["estimate"] - below, "upper": found["estimate"] + above}
        return replace(blank, sd=whole, left_out=left_out, **found | limits)

    total = filled(slice(None), int(lost.sum()))
    if labels is None:
        return total
    missed = np.bincount(groups[lost & (groups >= 0)], minlength=size).tolist()
    each = ByGroup((label, filled(slice(i, i + 1), missed[i])) for i, label in enumerate(labels))
    return replace(total, groups=each)


def _standard_quantiles(sums: Sums, tails: FloatArray) -> FloatArray:
    """At each node a sum is near normal; over the nodes it is skewed, and has heavier tails."""
    whole = Mixture.of(sums.weights, Normal.of(sums.means, np.sqrt(sums.variances)))
    mean, sd = whole.mean(), whole.std()
    sure = ~(sd > 1e-12 * np.abs(mean))
    sd = np.where(sure, 1, sd)
    scales = np.where(sure, 1, np.maximum(np.sqrt(sums.variances) / sd, 1e-3))
    standard = Mixture.of(sums.weights, Normal.of((sums.means - mean) / sd, scales))
    return np.array([standard.ppf(p) for p in tails])
