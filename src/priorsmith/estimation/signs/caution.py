"""How far the default's lfsr and svalue lean toward the null, beyond what its posteriors say.

Intervals must serve tables of every kind on average. A false sign rate is read as a promise about
this table, and the average breaks that promise where the rows are too few or too selected to show
that most effects are null, and where wide z scores may be mere noise. There the lfsr is raised.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ...bayes.rule import component_log_marginals, with_ordinary_rows
from ...distributions import Point
from ...likelihoods import Likelihood
from ...numerics.arrays import TINY, FloatArray, IntArray, normalise
from ...numerics.newton import least_squares
from ..sample import Sample, TrainingSet
from .z_scores import may_share_errors

# The sceptic's priors: these odds that a row is null, and otherwise an effect of this many se.
NULL_ODDS, WIDTHS = (column.ravel() for column in np.meshgrid([9.0, 99, 999], [2.5, 5, 10]))
_NEEDED_UP_TO = 128  # rows; more can show their own share of nulls, unless they were selected
# Factors on the odds of a wrong sign. About 3 is what the largest share of nulls that fits would
# give. It is more at the central widths that inflation commonly reaches.
_SELECTED_ODDS = 6.0
_INFLATED_WIDTHS, _INFLATED_ODDS = (1.6, 2.2), (8.0, 3.0)
_BARELY_WIDE = 1.25, 1.35  # correlated nulls reach the first central width, and seldom the second


class Caution(NamedTuple):
    """Arrays have the groups on their first axis."""

    sceptic: FloatArray  # (groups, priors): each one's posterior probability, beside the fit's
    odds: FloatArray  # the factor on the odds of a wrong sign

    @classmethod
    def none(cls, groups: int) -> "Caution":
        return cls(np.zeros((groups, len(WIDTHS))), np.ones(groups))

    def check(self, groups: int) -> bool:
        """Whether values read from a file are valid."""
        if (self.sceptic.shape, self.odds.shape) != ((groups, len(WIDTHS)), (groups,)):
            return False
        shares = (self.sceptic >= 0).all() and (self.sceptic.sum(axis=1) < 1 + 1e-9).all()
        return bool(shares and ((self.odds > 1 - 1e-9) & (self.odds < np.inf)).all())

    def lfsr(self, plain: FloatArray, data: Likelihood, groups: IntArray | None) -> FloatArray:
        """Each row's lfsr, from its posterior's own."""
        own = np.zeros(1, np.intp) if groups is None else groups
        odds = self.odds[own]
        raised = plain * odds / (1 + (odds - 1) * plain)
        if not self.sceptic.any():
            return raised
        null, z = (
            np.zeros(len(plain)),
            np.where(data.ordinary, with_ordinary_rows(data).z_scores(), 0),
        )
        for i in np.flatnonzero(self.sceptic.any(axis=0)):
            variance = 1 + WIDTHS[i] ** 2
            log_odds = np.log(NULL_ODDS[i] * np.sqrt(variance)) - z * z * (1 - 1 / variance) / 2
            null += self.sceptic[own, i] * expit(log_odds)
        # The sceptic's probability, times its chance of a null squared: that vetoes the rows that
        # it doubts, and costs the others fewer calls than the plain average would.
        floor = null**2 / (self.sceptic.sum(axis=1) + TINY)[own]
        return np.where(floor > raised, floor, raised)


def sceptic_odds(count: FloatArray) -> FloatArray:
    """The sceptic's prior odds against the fit. benchmarks/constants.py derives them."""
    return np.maximum((5.9 / count) ** 1.7, 0.55)


def learn_caution(
    training: TrainingSet, log_evidence: FloatArray, with_nulls: FloatArray, independent: bool
) -> Caution:
    """`with_nulls` is the fit's weight on priors that have a spike at 0 of their own."""
    count = training.data_scale.count
    caution = Caution.none(len(count))
    selected = training.data.selected
    need = 1.0 if selected else np.clip(2 - 2 * count / _NEEDED_UP_TO, 0, 1)
    if np.any(need):
        log_odds = sceptic_evidence(training.working) + np.log(sceptic_odds(count)) - log_evidence
        weights = normalise(np.vstack([log_odds, 0 * count]))[0][:-1] * need
        caution = caution._replace(sceptic=np.where(weights < 1e-3, 0, weights).T)
    if selected:
        return caution._replace(odds=caution.odds * _SELECTED_ODDS ** (1 - with_nulls / 2))
    doubt = (1 - with_nulls) * may_share_errors(count)
    if independent or doubt.max() < 1e-3:
        return caution
    width = training.scores.central_width()
    most = np.interp(width, _INFLATED_WIDTHS, _INFLATED_ODDS)
    return caution._replace(odds=1 + (most - 1) * doubt * _like_inflation(training, width))


def sceptic_evidence(sample: Sample) -> FloatArray:
    """(priors, groups): the log of each prior's likelihood and its share of the sceptic's belief.

    Selection hides nulls, so only selected rows may come from more than nine of them in ten.
    """
    data = sample.data
    used = np.ones(len(WIDTHS), bool) if data.selected else NULL_ODDS == 9
    odds, widths = NULL_ODDS[used, None, None], WIDTHS[used, None, None]
    null = Point.of(np.zeros((1, 1, 1)))
    effects = data.kernel(0.0, widths * sample.approximation.se, 0.0)
    joint = np.logaddexp(
        np.log(odds) + component_log_marginals(data, null), component_log_marginals(data, effects)
    )
    seen = odds * data.chance_seen(null) + data.chance_seen(effects)
    evidence = np.full((len(WIDTHS), sample.shape[0]), -np.inf)
    evidence[used] = sample.total(joint - np.log(seen + TINY)) - np.log(used.sum())
    return evidence


def _like_inflation(training: TrainingSet, width: FloatArray) -> FloatArray:
    """From 0 to 1, how well inflated noise would explain the width of the z scores.

    It does if they are barely too wide, or as wide in noisy rows as in precise ones. Effects of
    one size would add to the variance of z in proportion to 1 / se², and inflation a constant.
    """
    sample = training.working
    barely = (_BARELY_WIDE[1] - width) / (_BARELY_WIDE[1] - _BARELY_WIDE[0])
    excess = np.minimum(sample.data.z_scores() ** 2, (4 * width[:, None]) ** 2) - 1
    precision = (training.data_scale.noise[:, None] / sample.approximation.se) ** 2
    typical = np.maximum(sample.total(excess) / training.data_scale.count, 0)[:, None]
    weights = sample.weights / (2 * (1 + typical * (1 + precision) / 2) ** 2)
    design = np.stack([np.ones(sample.shape), precision], axis=-1)
    fit, root = least_squares(design, excess, weights)
    constant, error = fit[:, 0], np.sqrt((root[..., 0] ** 2).sum(axis=-1))
    share = constant / np.maximum(np.abs(fit).sum(axis=-1), TINY)
    uniform = np.minimum((constant / error - 3) / 2, (share - 0.15) / 0.15)
    return np.clip(np.maximum(barely, uniform), 0, 1)
