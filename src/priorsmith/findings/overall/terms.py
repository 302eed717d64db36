"""The overall terms of a fit, whatever its family and method.

A prior with a spike, or with a shape that was plugged in, is made for its rows' posteriors. It
cannot say how well their average is known, and a spike pulls that toward 0. The average and the
spread then come from the likelihood's usual family, fitted hierarchically to the same rows.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ...bayes.rule import component_log_marginals
from ...distributions import Mixture, Normal
from ...estimation.coding import linear_design
from ...estimation.learn import FittedGroups, Plan, learn
from ...estimation.model_average import shared_error
from ...estimation.multivariate.method import rows_of
from ...estimation.nodes import Solution
from ...estimation.parametric.moments import NORMAL_ONLY
from ...estimation.parametric.random_effects import RandomEffects
from ...estimation.predictors.default import as_lines
from ...estimation.request import Request
from ...estimation.sample import Sample, TrainingSet
from ...estimation.thresholds import FEW_ROWS
from ...families.registry import make_plan
from ...likelihoods.vectors import Vectors
from ...numerics.arrays import TINY, FloatArray, present
from . import from_nodes, intervals, publication_bias
from .heavy_tails import for_heavy_tails
from .intervals import OverallTerm, Remembered, central, estimate_of

Terms = dict[str, OverallTerm]
_FIRST = ("average", "sd", "i_squared", "new_unit", "null_share")
_SHOW_THE_TAILS = 10_000  # rows


def overall_terms(batch: FittedGroups, plan: Plan, request: Request) -> Terms:
    """Each term by name, in the order in which they are shown."""
    if batch.training.data.event_shape:
        return _of_outcomes(rows_of(batch.training))
    solution = batch.solution
    if plan.adaptive and request.terms and not solution.terms:
        lines, request = as_lines(batch.training, request)
        batch = replace(batch, training=lines)
    training = batch.as_fitted
    usual = plan.has_average
    if solution.terms:
        terms = _with_predictors(training, solution, plan, request)
    elif _is_classical(training, plan, request):
        terms = _classical(training, solution, request)
    else:
        source, asked = _integrated(training, solution, plan, request)
        terms = from_nodes.average_and_spread(training, source, asked, own=source is solution)
        prior = from_nodes.new_unit(training, source if usual else solution)
        terms["new_unit"] = partial(central, prior)
        if training.data.selected and not usual and training.count > FEW_ROWS:
            terms |= _of_selected(terms, training, prior)
    terms["average"] = _for_any_bias(terms, batch, plan, request)
    signed, spiked = training.data.signed and not usual, plan.adaptive or plan.spiked
    if signed and (share := from_nodes.null_share(training, solution, spiked)):
        terms["null_share"] = share
    return {name: terms[name] for name in [*_FIRST, *terms] if name in terms}


def _of_outcomes(data: Vectors) -> Terms:
    """For several outcomes: each one's terms, from it alone, with its name after theirs."""
    request = Request(selection="none")
    terms: Terms = {}
    for name, weights in data.reported.items():
        own = data.combined(weights)
        plan = make_plan(own, "normal", None, request)
        for batch in learn(plan, own, None, np.where(own.ordinary, 0, -1))[0]:
            found = overall_terms(batch, plan, request)
            terms |= {f"{term}_{name}": value for term, value in found.items()}
    return terms


def _is_classical(training: TrainingSet, plan: Plan, request: Request) -> bool:
    plugged_in = plan.family == "normal" and plan.method != "hierarchical" and not request.names
    concave = training.data.log_concave and training.working.over_all is None
    return plugged_in and (
        plan.method in NORMAL_ONLY or concave or from_nodes.is_gaussian(training)
    )


def _classical(training: TrainingSet, solution: Solution, request: Request) -> Terms:
    """As metafor has them: Wald intervals, the Q-profile, and a normal prediction interval."""
    sample, sd = training.sample(1e6), solution.values["sd"]
    rows = RandomEffects.of(sample, *_as_estimates(sample, solution))
    found = rows.regress(sd**2)
    means, se = found.coefficients.T, found.se.T
    coefficients = [partial(central, Normal.of(*own)) for own in zip(means, se, strict=True)]
    spread = partial(intervals.q_profile, sd, rows)
    terms = from_nodes.named(coefficients, spread, rows, request.covariates)
    return terms | {"new_unit": partial(central, Normal.of(means[0], np.hypot(sd, se[0])))}


def _refit(training: TrainingSet, family: str, request: Request) -> Solution:
    return make_plan(training.data, family, "hierarchical", request).solve(training)


def _integrated(
    training: TrainingSet, solution: Solution, plan: Plan, request: Request
) -> tuple[Solution, Request]:
    """A hierarchical fit of one family with a centre, and its request: this one, if it serves."""
    if not plan.has_average:
        return _usual(training, solution, request)
    if plan.method == "hierarchical":
        # Many rows leave few nodes, and then only a centre's own covariance holds its error.
        uncertain = from_nodes.only_layer(solution).covariance.any() or "mean" in request.fixed
        if uncertain or training.count <= FEW_ROWS:
            return solution, request
        request = request.unconstrained()
    request = replace(request, selection="none", symmetric=solution.symmetric)
    return _refit(training, plan.family, request), request


def _usual(training: TrainingSet, solution: Solution, request: Request) -> tuple[Solution, Request]:
    """The likelihood's usual family, with any shared error that the solution allowed for."""
    request = request.unconstrained()
    request = replace(request, points=None, selection="none", symmetric=solution.symmetric)
    refit = _refit(training, training.data.families[0], request)
    if any(note.groups.any() and note.text == shared_error.NOTE for note in solution.notes):
        widened = shared_error.with_shared_error(from_nodes.only_layer(refit), training.data_scale)
        refit = replace(refit, nodes=[widened])
    return refit, request


def _of_selected(refitted: Terms, training: TrainingSet, prior: Mixture) -> Terms:
    """A bell that is fitted to the tails alone has the wrong middle, unless the prior is one."""
    nulls = prior.pmf(0.0)
    average = partial(intervals.extrapolated, prior.mean(), refitted["average"], nulls, -np.inf)
    sd = partial(intervals.extrapolated, prior.std(), refitted["sd"], nulls, 0)
    return _with_i_squared(training, average, sd)


def _with_i_squared(training: TrainingSet, average: OverallTerm, sd: OverallTerm) -> Terms:
    rows = from_nodes.as_random_effects(training.working, average, sd)
    return from_nodes.named([average], sd, rows, ())


def _for_any_bias(terms: Terms, batch: FittedGroups, plan: Plan, request: Request) -> OverallTerm:
    """The average, whose interval covers the publication bias that the rows cannot rule out."""
    average, solution, scale = terms["average"], batch.solution, batch.training.data_scale
    if request.selection is not None or solution.symmetric or not batch.training.data.signed:
        return average
    if solution.selection is not None:
        average = publication_bias.for_fitted_step(average, batch.training, solution.selection)
    if not plan.adaptive:
        return average
    left = np.hypot(estimate_of(terms["sd"]), scale.noise) / scale.spread if request.terms else 1.0
    return publication_bias.for_usual_step(Remembered(average), batch, 1 - left**2)


def _as_estimates(sample: Sample, solution: Solution) -> tuple[FloatArray, FloatArray]:
    """The estimates and variances whose log marginals have the rows' slope and curvature."""
    if sample.data.additive:
        return sample.data.raw, sample.approximation.se**2
    coefficients = from_nodes.only_layer(solution).coefficients[0]
    sd = solution.values["sd"][:, None]
    centre = coefficients[:, :1]
    if sample.covariates is not None:
        centre = centre + (sample.covariates @ coefficients[:, 1:, None])[..., 0]
    step = 0.01 * np.minimum(sample.approximation.se, 1)
    priors = Normal.of(centre + np.multiply.outer([-1, 0, 1], step), sd)
    left, middle, right = component_log_marginals(sample.data, priors)
    total = step**2 / np.maximum(2 * middle - left - right, 1e-12)
    return centre + total * (right - left) / (2 * step), np.maximum(total - sd**2, 1e-6 * total)


def _with_predictors(
    training: TrainingSet, solution: Solution, plan: Plan, request: Request
) -> Terms:
    """Such a fit has the posteriors of its own terms."""
    terms: Terms = {k: Remembered(partial(central, own)) for k, own in solution.terms.items()}
    if plan.method != "hierarchical":
        refit = _refit(training, plan.family, request)
        for name in [name for name in terms if name.startswith("sd")]:
            terms[name] = partial(intervals.plugged_in, estimate_of(terms[name]), refit.terms[name])
    if not (plan.adaptive or plan.spiked or plan.has_average):  # a horseshoe's sd is infinite
        refit = _refit(training, training.data.families[0], request.unconstrained())
        terms |= {name: partial(central, refit.terms[name]) for name in ("average", "sd")}
    if plan.adaptive and not training.data.selected:
        terms["sd"] = _for_any_shape(training, request, terms["average"], terms["sd"])
    terms |= _with_i_squared(training, terms["average"], terms["sd"])
    return terms | {"new_unit": partial(central, from_nodes.new_unit(training, solution))}


def _for_any_shape(
    training: TrainingSet, request: Request, average: OverallTerm, sd: OverallTerm
) -> OverallTerm:
    """The sd about the predictors is known under one fitted shape, whose tails are not.

    In proportion, its variance is taken to be no surer than that which the rows show about lines.
    """
    sample = training.working
    if lines := [term._replace(within=term.pooled) for term in request.terms]:
        sample = training.gathered(_SHOW_THE_TAILS)
        design = np.nan_to_num(linear_design(lines, present(sample.columns)))
        weights = sample.weights * training.count / sample.weights.sum()
        sample = replace(sample, weights=weights, covariates=design)
    rows = from_nodes.as_random_effects(sample, average, sd)
    variance = estimate_of(sd) ** 2
    shown, error = rows.variance_near(variance)
    shown = np.maximum(shown, variance + TINY)
    sd = partial(intervals.any_shape, sd, variance, error * variance / shown, 0 * variance)
    return for_heavy_tails(sd, rows, shown, error)
