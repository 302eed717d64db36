"""The average's interval, where significant rows may have been likelier to reach the table.

A fit corrects only a step that the z scores show whatever the prior, and that takes many rows. A
step too faint for that hardly moves a row's posterior, but moves the average by several errors.
"""

from functools import partial

import numpy as np
from scipy.special import ndtr

from ...estimation.learn import FittedGroups
from ...estimation.nodes import Selection
from ...estimation.sample import Sample, TrainingSet
from ...numerics.arrays import FloatArray, Floats, blocks, log, log_sum_exp, normalise
from ...numerics.links import IDENTITY
from ...numerics.quadrature import gauss_rule
from . import intervals
from .intervals import OverallTerm

_POSSIBLE = 0.05  # a probability of selection that the average's interval allows for
_REACH = 0.6  # in sds of the further error, so that a 95% interval passes the other estimate
# The error in the log of a fitted chance, times the root of the rows; and its limit. That is thrice
# its sd, since the prior's shape biases it, and it tends to err the same way as the rows do.
_CHANCE_ERROR, _MOST_ERROR = 11.0, 0.35

_ODDS = 0.3  # of a bias, before any data
# Rows, and the Bayes factor from which those odds fade in. With less, unselected tables would on
# average get intervals over 1.15 times as wide as Knapp and Hartung's.
_EVIDENCE = (20, 50, 150), (8, 4, 1)
_FEW_ROWS, _MANY_ROWS = (3, 10), (700, 1000)  # it fades in over these, and out as steps show
_EXPLAINED = 0.3, 0.6  # and out over these
_SIGNIFICANT = 1.96
_EDGES = np.array([-_SIGNIFICANT, 0, 1.28, 1.645, _SIGNIFICANT])
# Each rule's share of the odds, and then a row's chance of being seen between each pair of edges.
_RULES = np.array(
    [
        [0.15, 0.002, 0.002, 0.002, 0.002, 0.002, 1],  # significant rows of one sign are favoured
        [0.22, 0.1, 0.1, 0.1, 0.1, 0.1, 1],
        [0.27, 0.3, 0.3, 0.3, 0.3, 0.3, 1],
        [0.03, 1, 0.002, 0.002, 0.002, 0.002, 1],  # or of either sign
        [0.08, 1, 0.1, 0.1, 0.1, 0.1, 1],
        [0.08, 1, 0.3, 0.3, 0.3, 0.3, 1],
        [0.04, 0.1, 0.1, 0.1, 0.1, 1, 1],  # or nearly significant ones are too
        [0.06, 0.3, 0.3, 0.3, 0.3, 1, 1],
        [0.04, 0.06, 0.06, 0.12, 0.35, 0.6, 1],
        [0.03, 0.06, 0.06, 0.2, 0.35, 0.6, 1],
    ]
)
_BELLS = "normal", "heavy-tailed", "left-skewed", "right-skewed"  # a bias itself makes a skew
_PLAUSIBLE = 0.05  # their weight in the fit
_MEANS, _SDS, _ERRORS = 20, 9, 4  # nodes
_RESOLVED = 200  # rows; more count for only this many, as the nodes and the rules are both coarse


def for_fitted_step(average: OverallTerm, training: TrainingSet, found: Selection) -> OverallTerm:
    """With how far it moves if rows that are not significant were seen less often than fitted.

    Where selection was fitted, it could as well move the other way. Where it was only a fair
    possibility, the interval reaches toward what it would give.
    """
    chance = found.rule.chance * (found.probability > _POSSIBLE)
    if not chance.any():
        return average
    sample, scale, likely = training.working, training.data_scale, found.probability > 0.5
    estimate, se, _ = sample.approximation
    low, high = (np.reshape(limit, (-1, 1)) * se for limit in found.rule[:2])
    thinned = (low < estimate) & (estimate < high) & (chance > 0)[:, None]
    precision = 1 / (se**2 + scale.spread[:, None] ** 2)

    def restored(seen: FloatArray) -> FloatArray:
        """The rows' mean, when each stands for those like it that are missing."""
        pull = precision / np.where(thinned, seen[:, None], 1)
        return sample.total(pull * estimate) / sample.total(pull)

    rarer = chance * np.exp(-np.minimum(_CHANCE_ERROR / np.sqrt(scale.count), _MOST_ERROR))
    move = restored(rarer) - restored(np.where(likely, chance, 1))
    errors = np.where(likely, np.abs(move), _REACH * np.maximum([-move, move], 0))
    return partial(intervals.widened, average, errors)


def for_usual_step(average: OverallTerm, batch: FittedGroups, explained: Floats) -> OverallTerm:
    """Reaching as far as the posterior does when a step at p = 0.05 is weighed against none.

    Both explanations take the effects as normal, which lets a few rows speak. Two humps could pass
    for a step, so this fades if the fit rules out a bell, or if covariates give the rows their
    shape: `explained` is their share of the scatter.
    """
    scale, solution = batch.training.data_scale, batch.solution
    bells = sum(solution.values.get(f"weight_{name}", 1) for name in _BELLS)
    share = np.interp(scale.count, _MANY_ROWS, (1, 0)) * np.interp(explained, _EXPLAINED, (1, 0))
    share *= np.minimum(bells / _PLAUSIBLE, 1)
    odds, corrected = np.interp(scale.count, _FEW_ROWS, (0, _ODDS)), np.zeros(len(share), bool)
    if solution.selection is not None:
        corrected = solution.selection.probability > 0.5
        share *= ~corrected | (solution.selection.rule.chance > 0)  # a cut leaves no doubt
    if not (odds * share).any():
        return average
    sample = batch.training.working
    parts = [
        _posteriors(sample[own, :], scale.spread[own])
        for own in blocks(len(odds), _MEANS * _SDS * _ERRORS)
    ]
    means, plain, biased = np.concatenate(parts, axis=-1)
    log_factor = log_sum_exp(biased) - log_sum_exp(plain)
    odds = odds * np.clip(log_factor - np.log(np.interp(scale.count, *_EVIDENCE)), 0, 1)
    either = normalise(np.logaddexp(plain, biased + log(odds)))[0]
    before, after = (partial(intervals.at_nodes, means, w) for w in (normalise(plain)[0], either))
    # An average that is corrected has moved already, and need only hold the wider interval.
    before = partial(intervals.by_group, corrected, average, before)
    return partial(intervals.reaching, average, IDENTITY, before, after, share)


def _posteriors(sample: Sample, spread: FloatArray) -> FloatArray:
    """(3, means, groups): each mean, and its log mass without a bias and with one."""
    estimate, se, _ = sample.approximation
    # In units of the spread, and with the sign that is more often significant as the positive one.
    z = estimate / se
    lead = sample.total(np.sign(z) * (np.abs(z) > _SIGNIFICANT) + 1e-6 * np.tanh(z))
    unit = np.copysign(spread, lead)
    y, se = (estimate / unit[:, None]).T, (se / spread[:, None]).T
    weights = sample.weights.T * np.minimum(_RESOLVED / sample.weights.sum(axis=1), 1)
    means, sds, log_prior = _grid(y, se, weights)

    variance = sds[:, None] ** 2 + se**2
    precision = weights / variance
    centre = (precision * y).sum(axis=1) / precision.sum(axis=1)
    misfit = (precision * (y - centre[:, None]) ** 2 + weights * np.log(variance)).sum(axis=1)
    misfit = misfit[:, None] + precision.sum(axis=1)[:, None] * (means - centre[:, None]) ** 2
    plain = log_prior - misfit / 2

    # The chance of being seen is smooth in the se, so a few errors stand for all.
    log_errors, shares = gauss_rule(np.log(se), weights, _ERRORS)
    errors, counts = np.exp(log_errors)[:, None, None], (shares * weights).sum(axis=1)
    scatter = np.hypot(errors, sds[:, None])
    edges, chances = _EDGES[:, None, None], _RULES[:, 1:]
    passing = ndtr((means - edges[..., None, None] * errors) / scatter)
    seen = np.tensordot(np.diff(chances), passing, 1)
    seen += chances[:, 0, None, None, None, None]
    own = np.log(chances)[:, np.searchsorted(_EDGES, y / se)]
    own = np.log(_RULES[:, :1]) + (weights * own).sum(axis=1)
    biased = plain + own[:, None, None] - np.einsum("eg,resmg->rsmg", counts, np.log(seen))
    return np.array([means * unit, log_sum_exp(plain), log_sum_exp(np.concatenate(biased))])


def _grid(
    y: FloatArray, se: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Means and sds for rows that are (rows, groups), and each pair's log prior mass.

    The means reach far below the rows, as a bias would put them. The hyperpriors are those of any
    fit to selected rows: the mean is about 0, as far out as they are, and the sd is half-Cauchy.
    """
    count, pull = weights.sum(axis=0), weights / (1 + se**2)
    centre = np.average(y, 0, pull)
    width = np.sqrt(np.average((y - centre) ** 2, 0, pull))
    noise = np.sqrt(count / (weights / se**2).sum(axis=0))
    width, doubt = np.maximum(width, noise), 1 / np.sqrt(count)
    steps = np.linspace(-2.5, np.arcsinh(9 * doubt), _MEANS)
    means = centre + 0.6 * width * np.sinh(steps)
    core = np.maximum(noise, width / 4)
    rungs = (np.arange(_SDS)[:, None] + 0.5) / _SDS * np.arcsinh((1.5 + 4 * doubt) * width / core)
    sds = core * np.sinh(rungs)
    of_means = np.log(np.cosh(steps)) - means**2 / (2 + 2 * centre**2)
    return means, sds, of_means + np.log(np.cosh(rungs) / (1 + sds**2))[:, None]
