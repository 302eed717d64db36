"""A result as people see it: its rows' names, its leading rows, and its numbers as text."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np
import polars as pl

from ..bayes.rowwise import Posteriors
from ..bayes.rule import condition
from ..decisions.verdicts import chances_beyond, stated_marks
from ..distributions import Distribution, Mixture
from ..distributions.lifts import prior_in_per_cent
from ..likelihoods import Likelihood
from ..numerics.arrays import BoolArray, FloatArray, IntArray
from ..numerics.caching import cached_property
from ..results.fit import Fit
from ..results.frames import Overall, TermIntervals
from ..results.result import Result
from .row_names import JOINER, LabelColumns, row_names
from .words.numbers import decimals_for
from .words.wording import Wording

T = TypeVar("T")
_PRIORS_AVERAGED = 150  # rows that stand for all, where each has a prior of its own


def highest_and_lowest(values: FloatArray, most: int) -> IntArray:
    """The rows that have a value, from the highest; if they are too many, those at each end."""
    rows = np.flatnonzero(~np.isnan(values))
    if len(rows) > most:
        ends = np.argpartition(values[rows], [most // 2, len(rows) - most // 2])
        rows = np.sort(rows[np.r_[ends[: most // 2], ends[-(most // 2) :]]])
    return rows[np.argsort(-values[rows], kind="stable")]


def evenly(counts: FloatArray, size: int) -> IntArray:
    """This many rows, spread evenly through the table in proportion to their counts."""
    running = np.cumsum(counts)
    # Jittered by the golden ratio, so that a table with a repeating pattern is not read in step.
    steps = np.arange(size) + (0.5 + 0.6180339887 * np.arange(size)) % 1
    return np.searchsorted(running, steps / size * running[-1])


def only_rows(posteriors: Posteriors, rows: IntArray) -> Posteriors:
    """The same posteriors with just these rows to compute; the others come out empty."""
    wanted = np.zeros(len(posteriors), bool)
    wanted[rows] = True
    kept = [(own[wanted[own]], priors) for own, priors in posteriors.segments]
    return Posteriors(posteriors.data, [pair for pair in kept if len(pair[0])])


def _shared(compute: Callable[["View"], T]) -> "cached_property[T]":
    """A property of the whole table, which is computed once for the views of all its groups."""
    name = compute.__name__
    return cached_property(lambda view: getattr(view.whole, name) if view.whole else compute(view))


@dataclass(frozen=True, eq=False)
class View:
    """All of a result, or one `group` of it. Arrays always span the whole table."""

    result: Result
    level: float = 0.95
    threshold: float = 0
    label: LabelColumns = None
    group: int | None = None
    whole: "View | None" = field(default=None, repr=False)  # that this is a group of

    def of_group(self, group: int) -> Self:
        return replace(self, group=group, whole=self.whole or self)

    @property
    def data(self) -> Likelihood:
        """The rows as the model sees them."""
        return self.result.posterior.data

    @cached_property
    def wording(self) -> Wording:
        return Wording.of(self.result.specimen)

    @_shared
    def columns(self) -> dict[str, FloatArray]:
        return self.result.columns(self.level, self.threshold)

    @_shared
    def groups(self) -> IntArray:
        """Each row's group; all are 0 if there are none."""
        design = self.result.design
        if design.groups is None or design.labels is None:
            return np.zeros(len(self.data), np.intp)
        return design.groups

    @cached_property
    def members(self) -> BoolArray:
        return np.ones(len(self.data), bool) if self.group is None else self.groups == self.group

    @cached_property
    def mean(self) -> FloatArray:
        return np.where(self.members, self.columns["posterior_mean"], np.nan)

    @cached_property
    def raw(self) -> FloatArray:
        """Each row's own estimate; NaN where it has none."""
        data, given = self.data, self.result.data
        return np.where(data.missing | data.silent | ~self.members, np.nan, given.raw)

    @cached_property
    def counts(self) -> FloatArray:
        """How many units each row stands for; 0 if it has no prior or no value."""
        weights = self.data.weights
        return np.where(np.isnan(self.mean), 0, 1.0 if weights is None else weights)

    def leading(self, most: int) -> IntArray:
        return highest_and_lowest(self.mean, most)

    def own_intervals(self, rows: IntArray) -> FloatArray:
        """The intervals of these rows' own data, under a prior that says next to nothing."""
        found, ordinary = np.full((2, len(rows)), np.nan), self.data.ordinary[rows]
        if ordinary.any():
            data = self.data[rows[ordinary]]
            centre, se, _ = data.normal_approximation()
            width = (100 if data.additive else 10) * se if data.link.linear else 1.5 + 0 * se
            vague = Mixture.lift(data.kernel(centre, width, centre))
            found[:, ordinary] = condition(data, vague)[1].interval(self.level)
        return np.array(
            [np.minimum(found[0], self.raw[rows]), np.maximum(found[1], self.raw[rows])]
        )

    # The rows together

    @_shared
    def overall(self) -> Overall:
        """Each group's overall terms; none under a prior that was applied."""
        return self.result.overall_by_group(self.level) if isinstance(self.result, Fit) else {}

    @property
    def terms(self) -> TermIntervals | None:
        """Those of this view's one group."""
        if self.group is None and self.result.design.labels is not None:
            return None
        return self.overall.get(self.group or 0)

    def average_prior(self) -> Distribution:
        """The prior of a row picked at random: the one prior, if they all share it."""
        counts, members = self.counts / self.counts.sum(), []
        for rows, priors in self.result.posterior.segments:
            shares, rows = counts[rows][counts[rows] > 0], rows[counts[rows] > 0]
            if not len(rows):
                continue
            alike = self.group is not None and self.result.design.covariates is None
            size = 1 if priors.shared or alike else int(np.ceil(_PRIORS_AVERAGED * shares.sum()))
            if len(rows) > size:
                rows, shares = rows[evenly(shares, size)], np.full(size, shares.sum() / size)
            prior = priors.prior(rows)
            members.append(prior.map(lambda value: value, (len(rows),)).flattened(shares))
        prior = Mixture.join([1.0] * len(members), members)
        return (prior_in_per_cent(prior) if self.data.logged else prior).simplest()

    @cached_property
    def spread(self) -> list[float]:
        """That prior's median, and its central interval."""
        chances = [0.5, (1 - self.level) / 2, (1 + self.level) / 2]
        return self.average_prior().ppf(chances).tolist()

    # Verdicts

    @property
    def verdicts(self) -> FloatArray:
        return np.where(self.members, self.columns["verdict"], np.nan)

    @property
    def stated_marks(self) -> tuple[float, float] | None:
        return stated_marks(self.data, self.threshold)

    @_shared
    def marks(self) -> FloatArray:
        """What each row must lie below, and above, as (2, rows)."""
        if self.stated_marks:
            return np.broadcast_to(np.array(self.stated_marks)[:, None], (2, len(self.data)))
        return np.tile(self.result.scorer.typical(self.result.row_source.whole.rows), (2, 1))

    @cached_property
    def shared_marks(self) -> list[float]:
        """The marks, if these rows all have the same."""
        own = self.marks[:, ~np.isnan(self.mean)]
        return sorted(set(own[:, 0].tolist())) if own.size and not np.ptp(own, axis=1).any() else []

    @_shared
    def chances(self) -> tuple[FloatArray, FloatArray]:
        """Each row's chance of lying above its mark, and below it."""
        columns = self.columns
        above, below = columns["prob_above"], columns["prob_below"]
        if not self.stated_marks or self.stated_marks[1] != self.threshold:
            above, below = chances_beyond(self.result.posterior, self.marks[1])
        # A value with no spread at all is a plugged-in prior's, or a broken row's.
        known = np.where(columns["posterior_sd"] > 0, 1, np.nan)
        return above * known, below * known

    # Names and numbers

    @_shared
    def all_names(self) -> pl.Series:
        return row_names(self.result.source, self.result.design, self.label)

    def names(self, rows: IntArray) -> list[str]:
        """What these rows are called, with their groups if the view holds several."""
        names = self.all_names.gather(rows).to_list()
        if self.group is not None or self.result.design.labels is None:
            return names
        groups = map(self.group_name, self.groups[rows])
        return [f"{name}{JOINER}{group}" for name, group in zip(names, groups, strict=True)]

    def group_name(self, group: int) -> str:
        """A group that is a mere number goes with its column's name."""
        design = self.result.design
        name = "" if group < 0 or design.labels is None else str(design.labels[group])
        return f"{design.by[0]} {name}" if name.isdigit() else name

    def largest_groups(self, most: int) -> list[int]:
        sizes = np.bincount(self.groups + 1, self.counts)[1:]
        largest = np.sort(np.argsort(-sizes, kind="stable")[:most])
        return largest[sizes[largest] > 0].tolist()

    @_shared
    def errors(self) -> FloatArray:
        """Each group's median posterior sd, as it is shown. The last is for rows of no group."""
        natural, sd = self.wording.scale.natural, self.columns["posterior_sd"]
        with np.errstate(invalid="ignore"):
            sd = np.subtract(natural(self.mean + sd), natural(self.mean))
        sd = np.where((sd > 0) & (sd < np.inf), sd, np.abs(natural(self.raw)) / 30)
        known = np.flatnonzero((sd > 0) & (sd < np.inf) & (self.groups >= 0))
        known = known[np.lexsort((sd[known], self.groups[known]))]
        sizes = np.bincount(self.groups[known], minlength=self.groups.max() + 2)
        middles = np.r_[sd[known], 1][np.cumsum(sizes) - sizes + sizes // 2]
        return np.where(sizes > 0, middles, 0.1)

    def text(self, value: float, group: int | None = None) -> str:
        """With the decimals that its group's uncertainty deserves."""
        error = self.errors[(self.group or 0) if group is None else group]
        return self.wording.value(value, decimals_for(error))
