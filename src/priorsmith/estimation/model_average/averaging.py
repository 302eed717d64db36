"""The default: several kinds of prior, averaged by their evidence."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...distributions import Mixture
from ...likelihoods import Likelihood
from ...numerics.arrays import FloatArray, log, log_sum_exp
from ..nodes import Nodes, Solution
from ..request import Request
from ..sample import DataScale, TrainingSet
from ..thresholds import FLEXIBLE_FROM
from . import candidates, shared_error
from .laplace_fits import LEAST_WEIGHT, LaplaceFits, slope_cost
from .smoothed_npmle import smoothest

_FLEXIBLE_FULLY = 90  # its weight grows from none to its due by here, so that no answer jumps
_HOPELESS = 12.0  # nats behind the best candidate
_CLUSTER_COST = 0.75  # times log n, for each of a flexible prior's clusters; half for the first


class Scored(NamedTuple):
    name: str
    nodes: Nodes
    log_evidence: FloatArray  # for a flexible prior, its penalised log likelihood


def average(training: TrainingSet, request: Request, nulls: bool = True) -> Solution:
    """Without `nulls` there is no spike at 0. With covariates, a spike holds still."""
    data, data_scale, count = training.data, training.data_scale, len(request.covariates)
    fits = [LaplaceFits.smooth(training, request)]
    if nulls := nulls and data.signed:
        # Those who give covariates expect them to matter, so nulls pay for slopes too.
        still, charge = training.without_covariates(), count * slope_cost(data_scale)
        fits.append(LaplaceFits.with_nulls(still, request, charge))
    best = np.max([own.scores.max(axis=0) for own in fits], axis=0)
    margin = _HOPELESS + (training.sketch is not training.working) * 5e-4 * data_scale.count
    integrals = [c for own in fits if (c := own.integrated(best - margin))]
    flexible = [_flexible(training, request, nulls)] if training.count > FLEXIBLE_FROM else []
    evidence = [log_sum_exp(integral.grid.log_evidence) for integral in integrals]
    log_total = log_sum_exp(np.array(evidence + [own.log_evidence for own in flexible]))
    grown = _smooth_step((training.count - FLEXIBLE_FROM) / (_FLEXIBLE_FULLY - FLEXIBLE_FROM))
    # What the flexible prior is not yet given goes to the others, by lowering their divisor.
    parametric = log_sum_exp(np.array(evidence))
    left = np.logaddexp(log(1 - grown), log(grown) + parametric - log_total)
    divisor = parametric - left

    names = [shape.name for shape in candidates.SMOOTH] + ["flexible"]
    shares = dict.fromkeys(
        names + ["mostly-null", "flexible-with-null"] * nulls, 0 * data_scale.count
    )
    layers = []
    for integral in integrals:
        for name, own in zip(integral.names, integral.grid.log_evidence, strict=True):
            shares[name] = shares[name] + np.exp(own - divisor)
        layers += integral.nodes(divisor)
    for name, nodes, own in flexible:
        share = grown * np.exp(own - log_total)
        shares[name] = shares[name] + share
        if share[0] >= 10 * LEAST_WEIGHT:
            layers.append(replace(nodes, weights=nodes.weights * share))
    notes = []
    if nulls and not (request.independent or request.symmetric or count):
        widened = [shared_error.with_shared_error(nodes, data_scale) for nodes in layers]
        layers, notes = widened, [shared_error.note_on(layers, widened, data_scale)]
    layers.append(_far_tail(data, data_scale))
    kept = sum(nodes.weights.sum(axis=(0, 1)) for nodes in layers)
    layers = [replace(nodes, weights=nodes.weights / kept).widened(count) for nodes in layers]
    values = {f"weight_{name}": share for name, share in shares.items()}
    return Solution(layers, values, notes, log_evidence=log_total)


def _flexible(training: TrainingSet, request: Request, nulls: bool) -> Scored:
    """The flexible prior, which may have a spike at 0 if some rows lie near it."""
    sample, data_scale = training.working, training.data_scale
    estimate, se, _ = sample.approximation
    near = sample.total(np.abs(estimate) < se)[0] > 0.02 * data_scale.count[0]
    spikes = (
        candidates.spikes(sample.data, data_scale)
        if nulls and (near or sample.data.selected)
        else []
    )
    found = smoothest(sample, data_scale, spikes, bool(request.symmetric))
    # As for a shape with a centre (vaguer for rates), a scale and a chance of 0.1.
    entry = -np.log(data_scale.count) - (2.5 if sample.data.signed else 6)
    clusters = _CLUSTER_COST * np.log(data_scale.count) * (found.clusters - 0.5)
    name = "flexible-with-null" if found.nulls > 0.25 else "flexible"
    return Scored(name, Nodes.single(found.prior), found.log_likelihood + entry - clusters)


def _smooth_step(x: float) -> float:
    x = min(max(x, 0.0), 1.0)
    return x * x * (3 - 2 * x)


def _far_tail(data: Likelihood, data_scale: DataScale) -> Nodes:
    """A very light, very wide component, so that a far-out new row is believed."""
    centre, width = data.far_kernel(data_scale.origin, data_scale.unit)
    shapes = Mixture.lift(data.kernel(0.0, width[None], 0.0), 2)
    coefficients, weights = centre[None, :, None], np.full((1, 1, len(width)), 1e-10)
    return Nodes(shapes, coefficients, np.zeros((*coefficients.shape, 1)), np.zeros(1), weights)
