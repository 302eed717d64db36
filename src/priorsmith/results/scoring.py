"""How rows meet a prior, and the columns that each gets from that."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..bayes.describe import data_weight, describe
from ..bayes.lookup import Lookup
from ..bayes.rowwise import GivenPrior, Posteriors, RowPriors
from ..bayes.rule import mixture_log_marginal, prior_for_rows, with_ordinary_rows
from ..decisions import verdicts
from ..diagnostics.conflict import predictive_tails
from ..distributions import Distribution
from ..errors import RowNote
from ..estimation.fitted import FittedPrior
from ..estimation.multivariate.fitted import FittedVectors
from ..execution.inputs import Source
from ..execution.row_source import Columns, RunningMean
from ..execution.rows import Part, Rows
from ..likelihoods import Likelihood, NoiseModel
from ..numerics.arrays import FloatArray, Floats, IntArray, blocks


class Question(NamedTuple):
    """What a table is asked for."""

    level: float = 0.95
    threshold: float = 0
    extra: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class StatedPrior:
    """Priors that were not learnt. It answers a `Scorer`'s questions as a `FittedPrior` does."""

    priors: Any  # the `RowPriors` of all the rows, or their `VectorPriors`
    noise: tuple[NoiseModel, ...] = ()
    family = selection = caution = None
    adaptive = freed_spike = False
    covariates = ()

    def segments(
        self, data: Likelihood, groups: IntArray | None, columns: FloatArray | None, fitted: bool
    ) -> list[tuple[IntArray, Any]]:
        own = np.arange(len(data)) if groups is None else np.flatnonzero(groups >= 0)
        return [(own, self.priors)] if len(own) else []


@dataclass(frozen=True, eq=False)
class Scorer:
    """A prior, and all that it says of any batch of rows. A row's answer is the same in each."""

    prior: FittedPrior | StatedPrior
    fitted: bool = False  # whether it was learnt from these rows
    failures: Mapping[int, str] = field(default_factory=dict)  # why a group has no prior
    lookups: Mapping[int, Lookup] = field(default_factory=dict)  # for groups that span batches
    complete: bool = False  # the user's word that no row was left out for its result

    @classmethod
    def given(cls, prior: Any, specimen: Source) -> "Scorer":
        """For a prior that was not learnt from these rows, and is checked against their kind."""
        if not isinstance(prior, FittedPrior):
            given = GivenPrior(prior_for_rows(specimen.data, prior))
            noise = specimen.data.noise_under(given.mixture) if given.shared else ()
            return cls(StatedPrior(given, noise))
        if isinstance(prior, FittedVectors):
            raise specimen.error(f"this prior is for {prior.outcomes} outcomes, and these have one")
        if not prior.link.matches(specimen.data.link):
            span = f"values from {prior.link.low:g} to {prior.link.high:g}"
            raise specimen.error(
                f"this prior is for {span}, not for {type(specimen.data).__name__}"
            )
        return cls.of_saved(prior)

    @classmethod
    def of_saved(cls, prior: FittedPrior) -> "Scorer":
        unfitted = np.flatnonzero(prior.places[:, 0] < 0).tolist()
        reason = "its group could not be fitted, so it has no prior"
        return cls(prior, failures=dict.fromkeys(unfitted, reason))

    @property
    def noise(self) -> tuple[NoiseModel, ...]:
        return self.prior.noise

    def posteriors(self, rows: Rows) -> Posteriors:
        segments = self.segments(rows)
        lookups = [self.lookups.get(rows.groups[own[0]]) or Lookup() for own, _ in segments]
        return Posteriors(rows.data, segments, lookups)

    def segments(self, rows: Rows) -> list[tuple[IntArray, Any]]:
        design = rows.design
        return self.prior.segments(rows.data, design.groups, design.covariates, self.fitted)

    def log_marginals(self, rows: Rows) -> Columns:
        effort = 4 if self.lookups else 0  # only a table too large to hold is worth looking up
        (values,) = self.posteriors(rows).evaluate(_log_marginal, 1, effort, key="log marginal")
        return {"log_marginal": values + self.log_selection(rows) if self.fitted else values}

    def log_selection(self, rows: Rows) -> Floats:
        """What the fit's selection adds to the log marginals of rows that were chosen by it."""
        return self.seen(rows).log_selection(partial(self._tails, rows))

    def seen(self, rows: Rows) -> Likelihood:
        """The rows, given any selection that the fit found."""
        selection = self.prior.selection
        return selection.of(rows.data, rows.design.groups) if selection else rows.data

    def tails(self, rows: Rows) -> Columns:
        seen = self.seen(rows) if self.fitted else rows.data
        at_most, at_least = seen.tails_if_seen(partial(self._tails, rows))
        if rows.data.effect_scale.signless:
            # Both tails lie above a size, and a p-value of 1 is no surprise.
            at_least = np.minimum(2 * at_least, 0.99)
            at_most = 1 - at_least
        return {"at_most": at_most, "at_least": at_least}

    def _tails(self, rows: Rows, data: Likelihood) -> tuple[FloatArray, FloatArray]:
        at_most, at_least = predictive_tails(self.posteriors(replace(rows, data=data)))
        return at_most, at_least

    def measure(self, question: Question, rows: Rows) -> Columns:
        """The columns that a row's own posterior gives, or asks of its group."""
        posteriors = self.posteriors(rows)
        columns: Columns = describe(posteriors, question.level, question.threshold)
        if "lfsr" in columns and not (self.prior.freed_spike or rows.data.effect_scale.signless):
            if caution := self.prior.caution:
                columns["lfsr"] = caution.lfsr(columns["lfsr"], rows.data, rows.design.groups)
            columns["lfsr"][rows.data.exact] = np.nan  # an se of 0 is a fault, and no discovery
            columns["svalue"] = RunningMean(columns["lfsr"])
        else:
            columns["lfsr"] = columns["svalue"] = np.full(len(rows), np.nan)
        mean, sd = columns["posterior_mean"], columns["posterior_sd"]
        columns["data_weight"] = data_weight(rows.data, mean, sd)
        return {**columns, **self._candidates(question, rows, posteriors, columns)}

    def _candidates(
        self, question: Question, rows: Rows, posteriors: Posteriors, columns: Columns
    ) -> Columns:
        """What each row's verdict would be, and the errors that `judged` weighs."""
        stated = verdicts.stated_marks(rows.data, question.threshold)
        if stated and stated[1] == question.threshold:
            tails = columns["prob_above"], columns["prob_below"]
        else:
            marks = np.full(len(rows), stated[1]) if stated else self.typical(rows)
            tails = verdicts.chances_beyond(posteriors, marks, key=("beyond", stated))
        side, error = verdicts.candidates(columns, *tails)
        if rows.data.effect_scale.signless:
            error = np.full(len(rows), np.nan)
        if stated != (0, 0):
            # A size is no surer than its sign, about which the default is cautious.
            error = np.where(columns["lfsr"] > error, columns["lfsr"], error)
            return {"verdict": side, "_error": error, "_running_error": RunningMean(error)}
        # Against 0 the error is the lfsr, whose running mean is there already.
        error = np.where(np.isnan(error), np.nan, columns["lfsr"])
        if self.prior.adaptive and not rows.data.event_shape:
            # Some of its nulls pass for tiny effects: the more so, the fewer it has found.
            found = 0.5 if self.prior.covariates else self.of_priors(rows, lambda own: own.pmf(0.0))
            error += (1 - found) * np.maximum(1 - tails[0] - tails[1], 0)
        return {"verdict": side, "_error": error}

    def typical(self, rows: Rows) -> FloatArray:
        return self.of_priors(rows, Distribution.median)

    def of_priors(self, rows: Rows, figure: Callable[[Distribution], FloatArray]) -> FloatArray:
        """A figure of the prior for a new unit in each row's group, with the row's covariates.

        A prior may follow precision, or `within` labels. This one is their average.
        """
        prior, found = self.prior, np.full(len(rows), np.nan)

        def each(priors: RowPriors, own: IntArray) -> FloatArray:
            pieces = (own[block] for block in blocks(len(own), 100))
            return np.concatenate([figure(priors.prior(p)) + np.zeros(len(p)) for p in pieces])

        for own, priors in self.segments(rows):
            if priors.shared:
                found[own] = each(priors, own[:1])
            elif isinstance(prior, StatedPrior) or prior.covariates:
                found[own] = each(priors, own)
            elif prior.labels is None:
                found[own] = figure(prior.prior)
            elif np.ptp(groups := rows.groups[own]) == 0:
                found[own] = figure(prior.prior_for(prior.labels[groups[0]]))
            else:
                _, first, which = np.unique(groups, return_index=True, return_inverse=True)
                found[own] = each(priors, own[first])[which]
        return found

    def doubts(self, specimen: Source) -> list[str]:
        """Notes on the table as a whole."""
        return []

    def notes(self, part: Part) -> list[RowNote]:
        """All the rows of a batch that were not used as usual."""
        noisy = [note for model in self.noise for note in model.row_notes(part.source.data)]
        reasons = defaultdict(list)
        for group, reason in self.failures.items():
            reasons[reason].append(group)
        failed = [RowNote(np.isin(part.rows.groups, own), text) for text, own in reasons.items()]
        return [*part.notes(), *noisy, *failed]


def _log_marginal(
    data: Likelihood, priors: RowPriors, rows: IntArray
) -> tuple[FloatArray, FloatArray]:
    values = mixture_log_marginal(with_ordinary_rows(data), priors.prior(rows, data))
    return np.where(data.ordinary, values, np.nan)[None], 1e-7 * (1 + np.abs(values[None]))
