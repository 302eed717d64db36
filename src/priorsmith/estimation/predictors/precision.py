"""Whether it is worth trying a prior that follows the rows' precision."""

from collections.abc import Sequence

import numpy as np

from ...bayes.rule import mixture_log_marginal
from ...distributions import Mixture
from ...likelihoods.binning import STRIPE
from ...numerics.arrays import FloatArray, present
from ..coding import Term
from ..sample import DataScale, Sample
from .basis import Basis, Curves

_LEAST_ROWS = 32
_RELIABLE = 2.5, 4.0  # the variance of log se among rows, over that of its own error
_SAME = 0.98  # the correlation of ranks at which a covariate is the precision over again


def reliability(sample: Sample, data_scale: DataScale, curves: Sequence[Curves] = ()) -> FloatArray:
    """For each group, from 0 to 1, whether its rows' precisions say anything about their units.

    They do not if the rows are few, or if standard errors differ by little more than their own
    error, once any `curves` have explained them: an outlying replicate then moves the estimate
    and its se together.
    """
    log_se, rows = present(sample.data.log_se), sample.weights.sum(axis=1)
    apart, error = log_se - log_se[:, :1], sample.total(sample.data.log_se_variance) / rows
    variance = sample.total(apart**2) / rows - (sample.total(apart) / rows) ** 2
    if curves and error.any():
        some = slice(None, None, sample.shape[1] // 5000 + 1)
        values = Basis(curves).at(present(sample.columns)[0, some], None).values.T
        variance = np.var(apart[0, some] - values @ np.linalg.lstsq(values, apart[0, some])[0])
    low, high = _RELIABLE
    enough = np.clip(data_scale.count / _LEAST_ROWS - 1, 0, 1)
    return enough * np.clip((variance / (error + 1e-12) - low) / (high - low), 0, 1)


def screen(sample: Sample, data_scale: DataScale, prior: Mixture) -> FloatArray:
    """For each group, 0 if its plain prior suits rows of any precision, rising to 1 if not.

    It has score tests for a line or a bend, in the centre or the spread; and one for effects in
    proportion to the se, which the noisy rows show best and the others give little weight.
    """
    data, weights, rows = sample.data, sample.weights, data_scale.count
    log_se, origin = present(data.log_se), data_scale.origin[:, None]
    log_se, prior = log_se - log_se[:, :1], prior.map_parts(lambda value: value[:, None, :, None])
    nudge = 0.01 * np.minimum(data_scale.unit if data.link.linear else 1, 10 * data_scale.finest)
    with np.errstate(all="ignore"):
        nudged = prior.shifted(np.outer([-1, 0, 1], nudge)[..., None], data.link)
        below, middle, above = mixture_log_marginal(data, nudged)
        spread = blur = np.expm1(above - middle) + np.expm1(below - middle)
        scaling = 0 * rows
        if data.link.linear:
            wider = prior.shifted(-origin, data.link).stretched(1 + 1e-4).shifted(origin, data.link)
            spread = mixture_log_marginal(data, wider)[0] - middle
            # Noisy rows must want a wider prior, and not just precise ones a narrower.
            noisy = blur * sample.approximation.se**2
            scaling = np.minimum(_z(noisy, [blur, spread], weights), 1 + 2 * _z(noisy, [], weights))
            scaling = scaling.clip(0) ** 2
        scores = np.array([above - below, spread])
        line = _z(scores * log_se, [scores], weights) ** 2
        bend = _z(scores * log_se**2, [scores, scores * log_se], weights) ** 2
    # Evidence asks more of a bend, and more as the rows grow. So do few rows' scores for the
    # spread, since they are skewed.
    centre, spread = np.maximum(line, bend - 2) - 0.8 * np.log(rows)
    scaling = scaling + 3 - 0.4 * np.log(rows) - 240 / rows
    excess = np.max([centre - 1, spread - 80 / np.sqrt(rows), scaling], 0)
    return np.clip((excess - 3.5) / 3, 0, 1)


def _z(scores: FloatArray, nuisances: list[FloatArray], weights: FloatArray) -> FloatArray:
    """The z value of the scores' sum, once they are regressed on the scores of what was fitted."""
    size = (weights * scores**2).sum(axis=-1)
    while nuisances:
        first, *others = nuisances
        pull = weights * first / (weights * first**2).sum(axis=-1, keepdims=True)
        scores, *nuisances = (
            x - first * (pull * x).sum(-1, keepdims=True) for x in (scores, *others)
        )
    variance = (weights * scores**2).sum(axis=-1) + 1e-10 * size
    return np.nan_to_num((weights * scores).sum(axis=-1) / np.sqrt(variance), posinf=0, neginf=0)


def curve(sample: Sample, terms: Sequence[Term]) -> Curves | None:
    """The functions of the precision, unless a covariate says the same."""
    log_se, weights = present(sample.data.log_se)[0], sample.weights[0]
    some = slice(None, None, len(weights) // 1000 + 1)
    for i, term in enumerate(terms):
        if term.levels is None and _agree(present(sample.columns)[0, some, i], log_se[some]):
            return None
    # Bends that are sharper than a few of the bins' stripes would fit the stripes.
    span = 4 * np.sqrt(np.cov(log_se, aweights=weights, ddof=0))
    return Curves.of_precision(log_se, weights, int(span / (2 * STRIPE)))


def _agree(first: FloatArray, second: FloatArray) -> bool:
    ranks = [np.searchsorted(np.sort(own), own) for own in (first, second)]
    return all(map(np.ptp, ranks)) and abs(np.asarray(np.corrcoef(ranks))[0, 1]) > _SAME
