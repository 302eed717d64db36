"""The families for several outcomes, and what the default adds to the mixture."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...bayes.vectors import PriorError
from ...distributions.multivariate import NormalMixture, as_numbers
from ...errors import InputError
from ...likelihoods.vectors import Vectors
from ...numerics.arrays import FloatArray
from ...numerics.threads import computing
from .mixture import State, axis_table, fit_mixture
from .normal import ONE, fit_normal, likeliest_normal
from .standardised import Standardised

_HAZE = 0.3  # the share of null effects that are taken to be merely too small to tell


class Estimate(NamedTuple):
    """A learnt prior for one group."""

    prior: NormalMixture  # for a new unit: wider than `fitted`, by the error in that
    fitted: NormalMixture  # what the fitted rows meet, together with `error`
    error: PriorError | None = None


def estimate_prior(
    data: Vectors, mixture: bool, adaptive: bool = False, regular: bool = True, mean: Any = None
) -> Estimate:
    """One normal or a `mixture`; if `adaptive`, with nulls and the default's other safeguards.

    If `regular` it allows for its own error, and otherwise it is the likeliest. `mean`, if given,
    fixes the mean of every component.
    """
    sample = Standardised.of(data)
    centre = None
    if mean is not None:
        mean = as_numbers(mean, "the fixed mean")
        if mean.shape not in ((), (data.outcomes,)) or not np.isfinite(mean).all():
            raise InputError(f"the fixed mean is one number or {data.outcomes}, got {mean}")
        centre = (mean - sample.origin) / sample.unit
    # Where noise is nearly singular, a posterior regresses each row's one noisy direction on its
    # exact ones, and on few rows that overfits. So the search sees noise that is no thinner than
    # the rows can resolve, and what was added to it is then given to the prior.
    ridge = max(min(sample.outcomes / sample.count, 0.5) - sample.thinnest, 0) * regular
    with computing():
        noisier = sample.noisier(ridge)
        if mixture:
            state = fit_mixture(noisier, centre, adaptive, regular)
        else:
            one = fit_normal(noisier, centre, True) if regular else likeliest_normal(sample, centre)
            state = State(one, ONE, np.empty(0, int))
    state = _with_ridge(state, ridge)

    weights, means, covariances, counts, spreads = (
        _with_extras(sample, state) if adaptive else (state.weights, *state.learnt[:4])
    )
    # Zero and a fixed mean come back exactly.
    placed = sample.origin + sample.unit * means if mean is None else mean
    means = np.where(means == sample.zero, 0.0, placed)
    covariances, spreads = (
        (own + own.mT) / 2 * np.outer(sample.unit, sample.unit) for own in (covariances, spreads)
    )
    fitted = NormalMixture.of(weights / weights.sum(), means, covariances)
    if not regular:
        return Estimate(fitted, fitted)
    error = PriorError(counts, spreads)
    return Estimate(_for_new_rows(fitted, error), fitted, error)


def _with_ridge(state: State, ridge: float) -> State:
    """In units of the noise, and half as much again in units of each component's own variances."""
    learnt, identity = state.learnt, np.eye(state.learnt.means.shape[1])
    own = ridge / 2 * identity * learnt.covariances
    covariances, spreads = learnt.covariances + ridge * identity + own, learnt.spreads + own
    return replace(state, learnt=learnt._replace(covariances=covariances, spreads=spreads))


def _for_new_rows(fitted: NormalMixture, error: PriorError) -> NormalMixture:
    """The prior, widened by the error in its estimate.

    Among rivals, a widened component would lose its own rows to exact ones. So one that is in
    much doubt is kept as it is with half its weight, and widened twice as much with the rest.
    """
    added, weights = error.typical(), fitted.weights
    doubtful = np.einsum("kii->k", added) > 0.03 * np.einsum("kii->k", error.spreads)
    halved = doubtful & fitted.covariances.any(axis=(1, 2)) & ((error.counts > 0).sum() > 1)
    wider = fitted.covariances + added * (1 + halved)[:, None, None]
    return NormalMixture.of(
        np.r_[weights / (1 + halved), weights[halved] / 2],
        np.concatenate([fitted.means, fitted.means[halved]]),
        np.concatenate([wider, fitted.covariances[halved]]),
    )


def _with_extras(sample: Standardised, state: State) -> tuple[FloatArray, ...]:
    """The weights, means, covariances and doubts of all the default's components."""
    size, learnt = sample.outcomes, state.learnt
    shares, weights = np.split(state.weights, [len(learnt.means)])
    # A weak signal hides its shape, and under a normal a sparse one would get short intervals.
    # So it is doubted by up to a quarter of its variance, as if it had fewer rows.
    signal = np.einsum("kii->k", learnt.covariances) / np.einsum("kii->k", learnt.spreads)
    hidden = 0.25 * signal / (1 + learnt.counts * signal**4 / 8)
    learnt = learnt._replace(counts=1 / (1 / learnt.counts + hidden / (size + 2)))
    parts, none = list(zip(shares, *learnt[:4], strict=True)), np.zeros((size, size))
    outcomes, variances = (column[state.axes] for column in axis_table(size))
    # Nearly singular noise hides effects that lie along it, and few rows cannot find them.
    along = 0.3 * max(1 - 10 * sample.thinnest, 0) * min(100 * size / sample.count, 1) ** 0.5
    if along and len(weights):
        parts.append((along * weights.sum(), sample.zero, 4 * sample.noise, 0, none))
    for weight, outcome, variance in zip((1 - along) * weights, outcomes, variances, strict=True):
        if variance == 0:
            # The variance that so many rows cannot tell from 0, as a count that gives that doubt.
            unseen = 3 * np.sqrt(2 / (weight * sample.count))
            count = max((size + 2) / unseen - 1 - 2 * size, 0)
            parts.append((weight * _HAZE, sample.zero, none, count, sample.noise))
            weight *= 1 - _HAZE
        parts.append((weight, sample.zero, np.diag(variance * np.eye(size)[outcome]), 0, none))
    # Light, wide tails, so that a far-out row is believed.
    main = shares.argmax()
    for stretch, weight in ((6, 0.3), (1e5, 1e-6)):
        wide = stretch * (learnt.covariances[main] + np.eye(size))
        parts.append((weight / (sample.count + 10), learnt.means[main], wide, 0, none))
    return tuple(map(np.array, zip(*parts, strict=True)))
