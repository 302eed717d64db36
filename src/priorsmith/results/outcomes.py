"""Rows with several outcomes. Their columns have an outcomes axis until the table is laid out."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from scipy.special import chdtrc

from ..bayes.outcomes import OutcomePriors
from ..bayes.vectors import Update, VectorPosteriors, VectorPriors
from ..diagnostics.conflict import FALSE_ALARMS
from ..distributions import Distribution
from ..distributions.multivariate import normals
from ..errors import InputError, RowNote
from ..estimation.multivariate.fitted import FittedVectors
from ..execution.inputs import Source
from ..execution.row_source import Columns, InMemory, RunningMean
from ..execution.rows import Part, Rows
from ..likelihoods import Likelihood
from ..likelihoods.vectors import Vectors
from ..numerics.arrays import FloatArray
from .scoring import Question, Scorer, StatedPrior

_DESCRIBED = (
    *(f"posterior_{name}" for name in ("mean", "sd", "lower", "upper")),
    *("prob_above", "prob_below", "lfsr"),
)
_INDEPENDENT = (
    "errors were taken to be independent; if the outcomes were measured on the same people or "
    "samples, give --correlation or --covariance (0 confirms independence)"
)


def scorer_for(data: Likelihood) -> type[Scorer]:
    return VectorScorer if data.event_shape else Scorer


class VectorScorer(Scorer):
    @classmethod
    def given(cls, prior: Any, specimen: Source) -> Scorer:
        data = cast(Vectors, specimen.data)
        if not isinstance(prior, FittedVectors):
            return cls(StatedPrior(VectorPriors.of(prior, data)))
        if prior.outcomes != data.outcomes:
            sizes = f"{prior.outcomes} outcomes, and the data have {data.outcomes}"
            raise InputError(f"the prior has {sizes}")
        return cls.of_saved(prior)

    def posteriors(self, rows: Rows) -> Any:
        return VectorPosteriors(cast(Vectors, rows.data), self.segments(rows))

    def log_marginals(self, rows: Rows) -> Columns:
        """Under the prior for a new unit, as for one outcome."""
        return {"log_marginal": replace(self, fitted=False).posteriors(rows).log_marginals}

    def tails(self, rows: Rows) -> Columns:
        """A vector has no rank in its marginal. Each of its outcomes does."""
        return dict.fromkeys(("at_most", "at_least"), np.full(len(rows), np.nan))

    def measure(self, question: Question, rows: Rows) -> Columns:
        posteriors = self.posteriors(rows)
        data = posteriors.data
        values = np.full((len(_DESCRIBED), len(data), len(data.reported)), np.nan)
        if posteriors.segments:
            values = posteriors.gathered(partial(_described, question, data.contrast), 1)
        values[:, data.missing] = np.nan
        columns = {**dict(zip(_DESCRIBED, values, strict=True)), "svalue": RunningMean(values[-1])}
        return {**columns, **self._candidates(question, rows, posteriors, columns)}

    def notes(self, part: Part) -> list[RowNote]:
        if not (self.fitted and self.prior.family == "normal"):
            return super().notes(part)
        far = RowNote(
            np.zeros(len(part.rows), bool), "too far out for a normal prior; auto allows it"
        )
        if (posteriors := self.posteriors(part.rows)).segments:
            far.rows[posteriors.gathered(_chance_under_normal) < FALSE_ALARMS / len(part.rows)] = (
                True
            )
        return [*super().notes(part), far]

    def doubts(self, specimen: Source) -> list[str]:
        return (
            [] if cast(Vectors, specimen.data).correlation_known or self.noise else [_INDEPENDENT]
        )


def _described(question: Question, contrast: FloatArray | None, block: Update) -> FloatArray:
    def describe(own: Distribution) -> FloatArray:
        tails = own.sf(question.threshold), own.below(-question.threshold)
        lfsr = np.minimum(own.cdf(0), own.sf(0) + own.pmf(0))
        return np.array([own.mean(), own.std(), *own.interval(question.level), *tails, lfsr])

    values = describe(normals(*block.marginals()))
    if contrast is None:
        return values
    return np.concatenate([values, describe(normals(*block.contrast(contrast)))[..., None]], -1)


def _chance_under_normal(block: Update) -> FloatArray:
    """That of a row at least as far from the mean of a prior with one component."""
    squared = np.einsum("in,in->n", block.full.score[0], block.rows.values - block.means[0].T)
    return chdtrc(np.maximum(block.rows.present.sum(axis=0), 1), np.maximum(squared, 0))


def laid_out(data: Likelihood, columns: Columns) -> Columns:
    """A set of columns for each outcome, ending in its name."""
    if not data.event_shape:
        return columns
    return {
        f"{kind}_{name}": values[:, j]
        for j, name in enumerate(cast(Vectors, data).reported)
        for kind, values in columns.items()
        if values.ndim > 1
    }


def outcome_weights(data: Any, outcome: str | int) -> FloatArray:
    """The weights that pick an outcome, or the contrast, by its name or its place from 0."""
    if not data.event_shape:
        raise InputError("these rows have only one outcome")
    names = list(data.reported)
    if outcome not in (*names, *range(len(names))):
        raise InputError(f"there is no outcome {outcome!r}; there are {', '.join(names)}")
    return data.reported[outcome if isinstance(outcome, str) else names[outcome]]


def one_outcome(whole: Part, scorer: Scorer, outcome: str | int) -> tuple[InMemory, Scorer]:
    """The rows and the scorer of a result that has just this outcome."""
    weights, joint = outcome_weights(whole.rows.data, outcome), scorer.posteriors(whole.rows)
    assert isinstance(joint, VectorPosteriors)
    priors = OutcomePriors(joint, weights)
    data = priors.data
    source, design = whole.source, whole.rows.design
    observed = source.observed and replace(source.observed, data=data)
    if scorer.failures:
        lost = np.isin(whole.rows.groups, list(scorer.failures))
        design = replace(design, groups=np.where(lost, -1, whole.rows.groups))
    return InMemory.of(replace(source, data=data, observed=observed), design), Scorer(
        StatedPrior(priors)
    )


def each_outcome(whole: Part, scorer: Scorer) -> Iterator[tuple[str, InMemory, Scorer]]:
    """`one_outcome` for each in turn, and for any contrast, after its name."""
    for name in cast(Vectors, whole.rows.data).reported:
        yield name, *one_outcome(whole, scorer, name)
