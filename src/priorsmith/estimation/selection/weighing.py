"""A fit under selection: as stated, or weighed against none by its evidence."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ...errors import InputError, counted
from ...likelihoods.selected import SelectionRule
from ...numerics.arrays import FloatArray, log_sum_exp
from ..nodes import Selection, Solution, blended
from ..sample import TrainingSet
from .screen import Steps

Solve = Callable[[TrainingSet], Solution]
_CHANCE_NODES = np.array([0.0, -1.3, 1.3])  # in standard errors of the log chance
_ROUNDING = 0.75  # times the threshold: the least z score that rounding can explain


def stated(solve: Solve, training: TrainingSet, p: float) -> Solution:
    """Only rows with a two-sided p value under `p` were kept; if all have one sign, only those."""
    scores, threshold = training.scores, float(-ndtri(p / 2))
    inside = scores.share(-_ROUNDING * threshold, _ROUNDING * threshold)
    if inside.any():
        rows = counted(round(float(inside @ scores.count)))
        raise InputError(
            f"selection={p:g} says that every row has a p value under {p:g}, but "
            f"that is far from true of {rows}; leave it out, and "
            "any selection is learnt"
        )
    low, high = (
        np.where(scores.share(*side) > 0, threshold, np.inf) for side in ((-np.inf, 0), (0, np.inf))
    )
    return _assuming(solve, training, SelectionRule(-low, high, 0 * high))


def decided(solve: Solve, training: TrainingSet, steps: Steps) -> Solution:
    """For a named family, whose evidence would take any misfit of its own for selection."""
    return _assuming(solve, training, steps.rule)


def weighed(solve: Solve, training: TrainingSet, steps: Steps) -> Solution:
    """The average of the fits with and without each group's step. All are cuts, or none is."""
    rule, log_odds, error = steps.rule, steps.log_odds, steps.chance_error
    rules, terms = [rule], [log_odds]
    if error.any():
        thinned = (
            training.scores.share(_column(rule.low), _column(rule.high)) * training.scores.count
        )
        chances = np.minimum(rule.chance * np.exp(_CHANCE_NODES[:, None] * error), 1)
        rules = [rule._replace(chance=chance) for chance in chances]
        terms = list(log_odds + thinned * np.log(chances) + np.log(_CHANCE_NODES[-1] * error))
    plain = solve(training)
    fits = [solve(training.selected(_for_rows(own, training))) for own in rules]
    evidence = np.array([fit.log_evidence for fit in fits]) + terms
    selected = log_sum_exp(evidence)
    total = log_sum_exp(np.array([selected, plain.log_evidence]))
    probability = np.exp(selected - total) * steps.ceiling(training.scores.count)
    shares = np.exp(evidence - selected)
    chance = sum(share * own.chance for share, own in zip(shares, rules, strict=True))
    mixed = blended([1 - probability, *(probability * shares)], [plain, *fits])
    found = Selection(_sided(rule._replace(chance=chance), training), probability)
    return replace(mixed, log_evidence=total, selection=found)


def as_fitted(training: TrainingSet, solution: Solution) -> TrainingSet:
    """The rows as this solution most probably took them, for fitting them again."""
    training = training.unsigned if solution.symmetric else training
    if solution.selection is None:
        return training
    rule, likely = solution.selection.rule, solution.selection.probability > 0.5
    rule = rule._replace(chance=np.where(likely, rule.chance, 1))
    return training.selected(_for_rows(rule, training)) if likely.any() else training


def _assuming(solve: Solve, training: TrainingSet, rule: SelectionRule) -> Solution:
    solution = solve(training.selected(_for_rows(rule, training)))
    return replace(
        solution, selection=Selection(_sided(rule, training), np.ones(len(training.scores.values)))
    )


def _sided(rule: SelectionRule, training: TrainingSet) -> SelectionRule:
    """Where signs are arbitrary, which side a row fell on means nothing."""
    threshold = np.minimum(-rule.low, rule.high)
    return rule._replace(low=-threshold, high=threshold) if training.symmetric else rule


def _for_rows(rule: SelectionRule, training: TrainingSet) -> SelectionRule:
    return SelectionRule(*map(_column, _sided(rule, training)))


def _column(values: FloatArray | float) -> FloatArray:
    return np.reshape(values, (-1, 1))
