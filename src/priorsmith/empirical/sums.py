"""The sum of several rows' parameters. They share a learnt prior, so their errors go together."""

from typing import NamedTuple

import numpy as np

from ..bayes.quadrature import integrate
from ..bayes.rule import condition
from ..distributions import Mixture
from ..distributions.mixture import stack_rows
from ..likelihoods import Estimates
from ..solvers.arrays import Array, blocks, log, normalise
from .nodes import NodePriors, Nodes

_MOST_ROWS = 20_000  # of one group, for measuring what the rows say about their prior
_NUDGE = 0.01  # of a row's se


class Sums(NamedTuple):
    """Each group's sum at each node. Arrays are (nodes, groups)."""

    weights: Array
    means: Array
    variances: Array
    shared: Array  # (groups,): what the sum's variance has beyond its rows' own variances


def sums_over_nodes(
    data: Estimates, priors: NodePriors, rows: Array, counts: Array, plug_in: bool
) -> Sums:
    """The law of total variance for the sum of `counts` times each parameter.

    `rows` are all the ordinary rows under these priors. With `plug_in`, a lone node is an
    estimate and not a posterior, so it gains its estimation error.
    """
    size = priors.nodes[0].weights.shape[-1]
    places = np.zeros(len(data), int) if size == 1 else priors.design.groups
    chosen = rows[counts[rows] > 0]
    weights = stack_rows([nodes.weights.reshape(-1, size) for nodes in priors.nodes])
    means, variances, apart = np.zeros(weights.shape), np.zeros(weights.shape), np.zeros(size)
    pulls = [np.zeros(nodes.coefficients.shape) for nodes in priors.nodes]
    for block in blocks(len(chosen), priors.cost(data, chosen[:1]) // 4):
        own = chosen[block]
        design, place = priors.design.take(own), places[own]
        posteriors = [condition(data[own], n.at(priors.link, design)[1])[1] for n in priors.nodes]
        mean = stack_rows([p.mean().reshape(-1, len(own)) for p in posteriors])
        variance = stack_rows([p.var().reshape(-1, len(own)) for p in posteriors])
        np.add.at(means.T, place, (mean * counts[own]).T)
        np.add.at(variances.T, place, (variance * counts[own]).T)
        np.add.at(apart, place, counts[own] * _variance(weights[:, place], mean))
        if design.covariates is not None:
            x = _with_intercept(design.covariates) * counts[own, None]
            for pull, posterior in zip(pulls, posteriors, strict=True):
                # Tweedie: a posterior mean follows its prior's centre as far as it ignores its row.
                follows = 1 - posterior.var().mean(axis=0) / data.se[own] ** 2
                np.add.at(pull.swapaxes(0, 1), place, follows.T[..., None] * x[:, None])

    extra = []
    for nodes, pull, mean in zip(priors.nodes, pulls, _layers(priors, means), strict=True):
        more = np.zeros(nodes.weights.shape)
        if priors.design.covariates is not None and len(nodes.offsets) > 1:
            # The offsets move all rows' centres in step, though slopes move them in opposite
            # directions. Trade that spread for the coefficients' own.
            share = nodes.weights / np.maximum(nodes.weights.sum(axis=0), 1e-300)
            mean[:] = (share * mean).sum(axis=0)
            more += np.einsum("ngi,ngij,ngj->ng", pull, nodes.covariance, pull)
        if plug_in and nodes.weights.shape[1] == 1 and nodes.weights.max() > 1e-6:
            more += _estimation_variance(data, priors, nodes, rows, counts, places)
        extra.append(more.reshape(-1, size))
    added = stack_rows(extra)
    shared = _variance(weights, means) - apart + (weights * added).sum(axis=0)
    return Sums(weights, means, variances + added, shared)


def _layers(priors: NodePriors, flat: Array) -> list[Array]:
    """Views of a (nodes, groups) array, each shaped as one layer's weights."""
    shapes = [nodes.weights.shape for nodes in priors.nodes]
    pieces = np.split(flat, np.cumsum([shape[0] * shape[1] for shape in shapes])[:-1])
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]


def _variance(weights: Array, values: Array) -> Array:
    return (weights * (values - (weights * values).sum(axis=0)) ** 2).sum(axis=0)


def _with_intercept(covariates: Array) -> Array:
    return np.column_stack([np.ones(len(covariates)), covariates])


def _estimation_variance(
    data: Estimates, priors: NodePriors, nodes: Nodes, rows: Array, counts: Array, places: Array
) -> Array:
    """By the delta method, over the ways in which a plugged-in prior could have come out otherwise.

    It is d' I⁻¹ d, where I is the rows' information on those ways, and d the sum's response.
    """
    size = nodes.weights.shape[-1]
    noise = np.bincount(places[rows], np.log(data.se[rows]), size)
    unit = np.exp(noise / np.maximum(np.bincount(places[rows], minlength=size), 1))
    covariates = None if nodes.covariance.any() else priors.design.covariates
    if covariates is not None:
        covariates = (covariates - covariates[rows].mean(axis=0)) / covariates[rows].std(axis=0)

    def directions(own: Array) -> tuple[Array, Array]:
        prior = nodes.at(priors.link, priors.design.take(own))[1].map_parts(lambda v: v[:, 0, 0])
        x = np.empty((0, len(own))) if covariates is None else covariates[own].T
        return _perturbations(data[own], prior, unit[places[own]], x)

    ways = len(directions(rows[:1])[0])
    response, information = np.zeros((size, ways)), np.zeros((size, ways, ways))
    chosen = rows[counts[rows] > 0]
    for block in blocks(len(chosen), ways):
        own = chosen[block]
        np.add.at(response, places[own], (directions(own)[1] * counts[own]).T)
    stride = 1 if size > 1 else len(rows) // _MOST_ROWS + 1
    for block in blocks(len(rows[::stride]), ways):
        own = rows[::stride][block]
        frequency = stride * (1.0 if data.weights is None else data.weights[own])
        scores = (directions(own)[0] * np.sqrt(frequency)).T
        if size == 1:
            information += scores.T @ scores
        else:
            np.add.at(information, places[own], scores[:, None] * scores[..., None])
    # Ways that the rows cannot see are held near their natural size, rather than left unbounded.
    information += np.eye(ways) / 4
    return (response * np.linalg.solve(information, response[..., None])[..., 0]).sum(axis=-1)


def _perturbations(data: Estimates, prior: Mixture, unit: Array, x: Array) -> tuple[Array, Array]:
    """How each row's log marginal and posterior mean respond, as (ways, rows) each.

    The ways are each component's log weight and place, the variance of them all, and the slopes
    on `x`. To move a prior is to move its row the other way, so any prior can be nudged.
    """
    step, log_joint, means = _NUDGE * data.se, [], []
    for shift in (0, step, -step):
        moved = data.replace(estimate=data.estimate - shift)
        updates = [moved.update(part) or integrate(moved, part) for part in prior.parts]
        log_joint.append(log(prior.weights) + stack_rows([own for own, _ in updates]))
        every = [np.broadcast_to(posterior.mean(), own.shape) for own, posterior in updates]
        means.append(stack_rows(every) + shift)
    share, log_marginal = normalise(log_joint[0])
    shares = np.exp(np.array(log_joint) - log_marginal)
    gaps = np.array(means) - (share * means[0]).sum(axis=0)
    # A natural size for a move: the noise, or the prior's own spread where that is larger.
    scale = np.hypot(unit, np.nan_to_num(prior.std(), posinf=0)) / step
    found = []
    for (still, up, down), base in ((shares, prior.weights), (shares * gaps, 0)):
        place = (up - down) / 2 * scale
        spread = (up + down - 2 * still).sum(axis=0) / 2 * scale**2
        found.append(np.vstack([still - base, place, spread, place.sum(axis=0) * x]))
    return found[0], found[1]
