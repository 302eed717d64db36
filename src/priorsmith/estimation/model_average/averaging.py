"""The default: several kinds of prior, averaged by their evidence."""

from dataclasses import replace

import numpy as np

from ...distributions import Mixture
from ...likelihoods import Likelihood
from ...numerics.arrays import log, log_sum_exp
from ..nodes import Nodes, Solution
from ..request import Request
from ..sample import DataScale, TrainingSet
from ..thresholds import FLEXIBLE_FROM
from . import candidates, shared_error
from .evidence import LEAST_WEIGHT, CandidateModel, slope_cost
from .smoothed_npmle import flexible

_FLEXIBLE_FULLY = 90  # its weight grows from none to its due by here, so that no answer jumps


def average(training: TrainingSet, request: Request, nulls: bool = True) -> Solution:
    """Without `nulls` there is no spike at 0. With covariates, a spike holds still."""
    data, data_scale, count = training.data, training.data_scale, len(request.covariates)
    models = [CandidateModel.of(candidates.smooth_candidates(data, data_scale), training, request)]
    if nulls := nulls and data.signed:
        # Those who give covariates expect them to matter, so nulls pay for slopes too.
        sparse = candidates.null_candidates(data, data_scale, count * slope_cost(data_scale))
        models.append(CandidateModel.of(sparse, training.without_covariates(), request))
    grown = _smooth_step((training.count - FLEXIBLE_FROM) / (_FLEXIBLE_FULLY - FLEXIBLE_FROM))
    free = flexible(training, bool(request.symmetric), nulls) if grown else None

    parametric, integrals, evidence = np.full(len(data_scale.count), -np.inf), [], []
    rival = free.log_evidence if free else -np.inf
    for model in models:
        best = np.maximum(parametric, rival if grown == 1 else -np.inf)
        integrals.append(model.integrals(best, free.sketch_offset if free else 0.0))
        evidence.append(model.log_evidence(integrals[-1]))
        parametric = np.logaddexp(parametric, log_sum_exp(evidence[-1]))
    divisor = log_total = np.logaddexp(parametric, rival)
    if grown < 1:  # what the flexible prior is not yet given goes to the others
        divisor = -np.logaddexp(log(grown) - log_total, log(1 - grown) - parametric)

    names = [shape.name for shape in candidates.SMOOTH] + ["flexible"]
    names += ["mostly-null", "flexible-with-null"] * nulls
    shares, layers = dict.fromkeys(names, 0 * data_scale.count), []
    for model, integral, own in zip(models, integrals, evidence, strict=True):
        for shape, share in zip(model.candidates.shapes, np.exp(own - divisor), strict=True):
            shares[shape.name] = shares[shape.name] + share
        layers += model.nodes(integral, divisor)
    if free:
        shares[free.name] = share = grown * np.exp(rival - log_total)
        if share[0] >= 10 * LEAST_WEIGHT:
            layers.append(replace(Nodes.single(free.prior), weights=share[None, None]))
    notes = []
    if nulls and not (request.independent or request.symmetric or count):
        widened = [shared_error.with_shared_error(nodes, data_scale) for nodes in layers]
        layers, notes = widened, [shared_error.note_on(layers, widened, data_scale)]
    layers.append(_far_tail(data, data_scale))
    kept = sum(nodes.weights.sum(axis=(0, 1)) for nodes in layers)
    layers = [replace(nodes, weights=nodes.weights / kept).widened(count) for nodes in layers]
    # A few rows keep very many components. A flexible prior's bumps and sloped priors stay apart.
    if not (grown or count) and hasattr(layers[-1].shapes.parts[0], "matching"):
        layers = [replace(nodes, mergeable=True) for nodes in layers]
    values = {f"weight_{name}": share for name, share in shares.items()}
    return Solution(layers, values, notes, log_evidence=log_total)


def _smooth_step(x: float) -> float:
    x = min(max(x, 0.0), 1.0)
    return x * x * (3 - 2 * x)


def _far_tail(data: Likelihood, data_scale: DataScale) -> Nodes:
    """A very light, very wide component, so that a far-out new row is believed."""
    centre, width = data.far_kernel(data_scale.origin, data_scale.unit)
    shapes = Mixture.lift(data.kernel(0.0, width[None], 0.0), 2)
    coefficients, weights = centre[None, :, None], np.full((1, 1, len(width)), 1e-10)
    return Nodes(shapes, coefficients, np.zeros((*coefficients.shape, 1)), np.zeros(1), weights)
