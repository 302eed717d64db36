"""The default: several kinds of prior, averaged by their evidence."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..distributions import Mixture
from ..likelihoods import Likelihood
from ..solvers.arrays import Array, log_sum_exp
from ..solvers.ascent import Summit, inverse_root
from ..solvers.quadrature import normal_rule
from . import candidates
from .families import Parametric
from .flexible import smoothest
from .integration import Grid, coefficient_moments, condensed, integrate, pruned, standard_grid
from .model import Model, make_model
from .nodes import Nodes, Solution
from .request import Request
from .sample import Frame, Sample, Training
from .search import climb, with_centres

FLEXIBLE_FROM = 64  # rows; with fewer, a fitted shape is mostly noise
_MANY_ROWS = 400
_LEAST_WEIGHT = 2e-4  # of a node
_HOPELESS = 12.0  # nats behind the best candidate
_CLUSTER_COST = 0.75  # times log n, for each of a flexible prior's clusters after the first


class Contest(NamedTuple):
    """Candidates of one family that are still in the running, integrated."""

    model: Model  # its fixed `choice` lists them
    grid: Grid  # with the batch (candidates, groups), and their chances included
    log_likelihood: Array  # at each one's mode


def auto(training: Training, request: Request) -> Solution:
    data, frame = training.data, training.frame
    families = [(candidates.smooth_shapes(data), [shape.chance for shape in candidates.SMOOTH])]
    nulls = data.link.name == "identity"
    if nulls:
        families.append((candidates.null_shapes(data), candidates.NULL_CHANCES))
    modes = [_modes(family, np.log(chances), training, request) for family, chances in families]
    best = np.max([score.max(axis=0) for _, _, score, _ in modes], axis=0)
    margin = _HOPELESS + (training.sketch is not training.working) * 5e-4 * frame.count
    contests = [
        _integrated(model, summit, log_chances, alive, training)
        for model, summit, score, log_chances in modes
        if (alive := score > best - margin).any()
    ]
    flexible = _flexible(contests, training, nulls) if training.size > FLEXIBLE_FROM else []
    evidence = [log_sum_exp(contest.grid.log_evidence) for contest in contests]
    log_total = log_sum_exp(np.array(evidence + [score for _, _, score in flexible]))

    layers, shares = [], {}
    for contest in contests:
        names = _names(contest.model)
        for name, own in zip(names, np.exp(contest.grid.log_evidence - log_total), strict=True):
            shares[name] = shares.get(name, 0) + own
        layers += _nodes(contest, log_total, training)
    for name, nodes, score in flexible:
        shares[name] = np.exp(score - log_total)
        if shares[name][0] >= 10 * _LEAST_WEIGHT:
            layers.append(replace(nodes, weights=nodes.weights * shares[name]))
    kept = sum(nodes.weights.sum(axis=(0, 1)) for nodes in layers)
    layers = [replace(nodes, weights=nodes.weights / kept) for nodes in layers]
    names = [shape.name for shape in candidates.SMOOTH] + ["flexible"]
    names += ["mostly-null", "flexible-with-null"] * nulls
    values = {f"weight_{name}": shares.get(name, 0 * kept) for name in names}
    return Solution([*layers, _far_tail(data, frame, layers[0])], values, log_evidence=log_total)


def _names(model: Model) -> list[str]:
    return [
        candidates.SMOOTH[i].name if model.sloped else "mostly-null"
        for i in model.fixed["choice"][:, 0]
    ]


def _modes(
    family: Parametric, log_chances: Array, training: Training, request: Request
) -> tuple[Model, Summit, Array, Array]:
    """Each candidate's mode on the sketch, and Laplace's estimate of its log evidence."""
    frame, sketch = training.frame, training.sketch
    sloped = bool(family.centre and family.centre.free)  # nulls stay at 0, whatever the covariates
    model = make_model(family, sketch, frame, request, bayes=True, vagueness=4, sloped=sloped)
    model = replace(model, fixed={"choice": np.arange(len(log_chances))[:, None]})
    typical = np.stack([axis.coordinate(axis.typical) for axis in model.axes], axis=-1)
    scan = np.tile(typical, (4, len(log_chances), 1, 1))
    scan[:3, ..., 0] += np.array([-2.5, -1, 0])[:, None, None]
    scan[3, ..., 0] = np.log(np.maximum(frame.reach / np.sqrt(frame.count), 2 * frame.unit))
    points = with_centres(model, scan[:, :1])[0]
    points = np.broadcast_to(points, (*scan.shape[:-1], points.shape[-1])).copy()
    if model.intercept and sketch.covariates is None:
        points[:, 1:, :, -1] = 0  # the median, which an outlier does not drag
    start = np.take_along_axis(points, model.objective(points).argmax(axis=0)[None, ..., None], 0)
    summit = climb(model, start[0], tolerance=0.01, steps=25)
    root = np.diagonal(inverse_root(-summit.hessian), axis1=-2, axis2=-1)
    volume = np.log(np.minimum(root, [3] + [np.inf] * (root.shape[-1] - 1)) * 2.5).sum(-1)
    return model, summit, summit.value + volume + log_chances[:, None], log_chances


def _integrated(
    model: Model, summit: Summit, log_chances: Array, alive: Array, training: Training
) -> Contest:
    running = np.flatnonzero(alive.any(axis=1))
    model = replace(model, fixed={"choice": running[:, None]})
    summit = Summit(*(column[running] for column in summit))
    if training.sketch is not training.working:
        model = model.on(training.working)
        summit = climb(model, summit.point, tolerance=0.01, steps=25)
    many = training.size > _MANY_ROWS
    rules = [standard_grid(-6.0, 3.6, 9), *[standard_grid(-2.5, 2.5, 5)] * (len(model.axes) - 1)]
    grid = integrate(model, summit, rules, centres=3 if many else 5, steps=1 if many else 2)
    log_chances = np.where(alive[running], log_chances[running, None], -np.inf)
    grid = replace(grid, log_weights=grid.log_weights + log_chances)
    return Contest(model, grid, model.log_likelihood(summit.point))


def _nodes(contest: Contest, log_total: Array, training: Training) -> list[Nodes]:
    """All of a contest's candidates as one set of nodes, less those of negligible weight."""
    model, grid, _ = contest
    grids, choices = [], []
    for i, choice in enumerate(model.fixed["choice"][:, 0]):
        own = Grid(grid.point[:, i], grid.covariance[:, i], grid.offsets, grid.log_weights[:, :, i])
        if (own.log_evidence - log_total).max() > np.log(_LEAST_WEIGHT):
            own = condensed(own, len(model.axes)) if training.size > _MANY_ROWS else own
            grids.append(pruned(own, log_total, _LEAST_WEIGHT))
            choices += [choice] * len(grids[-1][0].point)
    if not choices:
        return []
    point, covariance = (
        np.concatenate([getattr(g, name) for g, _ in grids]) for name in ("point", "covariance")
    )
    weights = np.concatenate([weights for _, weights in grids], axis=1)
    model = replace(model, fixed={"choice": np.array(choices)[:, None]})
    return [model.nodes(point, covariance, grids[0][0].offsets, weights)]


def _flexible(
    contests: list[Contest], training: Training, nulls: bool
) -> list[tuple[str, Nodes, Array]]:
    """Flexible priors with and without a spike, each with a score on the scale of the evidence.

    The smooth one borrows its slopes, and the error in its centre, from the best smooth shape.
    """
    sample, frame = training.working, training.frame
    size = 1 + (0 if sample.covariates is None else sample.covariates.shape[-1])
    cluster = _CLUSTER_COST * np.log(frame.count)
    coefficients, covariance = np.zeros(size), np.zeros((size, size))
    covariance[0, 0] = frame.unit[0] ** 2 / frame.count[0]
    occam = -np.log(frame.count) - 3 - 0.5 * (size - 1) * np.log(16 * frame.count)
    model, grid, log_likelihood = contests[0]
    if model.intercept:
        best = int(grid.log_evidence[:, 0].argmax())
        node = int(log_sum_exp(grid.log_weights)[:, best, 0].argmax())
        coefficients, covariance = (
            a[node, best, 0] for a in coefficient_moments(grid, len(model.axes))
        )
        chance = candidates.SMOOTH[model.fixed["choice"][best, 0]].chance
        occam = grid.log_evidence[best] - log_likelihood[best] + np.log(0.1 / chance)
    moved, moved_frame = sample, frame
    if sample.covariates is not None:
        moved = Sample(sample.data, sample.weights, offset=sample.covariates @ coefficients[1:])
        moved_frame = Frame.of(moved)
    smooth = smoothest(moved, moved_frame)
    offsets, weights = normal_rule(2)
    coefficients = np.r_[moved_frame.origin, coefficients[1:]]
    nodes = Nodes(
        Mixture.lift(smooth.prior, 2),
        coefficients[None, None],
        covariance[None, None],
        offsets,
        weights[:, None, None],
    )
    results = [("flexible", nodes, smooth.log_likelihood + occam - cluster * (smooth.clusters - 1))]
    estimate, se, _ = sample.chart
    if nulls and sample.total(np.abs(estimate) < se)[0] > 0.02 * frame.count[0]:
        spiked = smoothest(
            replace(sample, covariates=None), frame, candidates.spike(sample.data, frame)
        )
        occam = -0.5 * np.log(frame.count) - 3
        score = spiked.log_likelihood + occam - cluster * (spiked.clusters - 1)
        results.append(("flexible-with-null", Nodes.single(spiked.prior, size - 1), score))
    return results


def _far_tail(data: Likelihood, frame: Frame, like: Nodes) -> Nodes:
    """A very light, very wide component, so that a far-out new row is believed."""
    identity = data.link.name == "identity"
    width = 1e4 * frame.unit if identity else np.ones_like(frame.unit)
    coefficients = np.zeros((1, *like.coefficients.shape[1:]))
    coefficients[..., 0] = (
        frame.origin if identity else (frame.origin + 7) * (data.link.name == "log")
    )
    shapes = Mixture.lift(data.kernel(0.0, (width * (1 if identity else 2))[None], 0.0), 2)
    weights = np.full((1, 1, len(width)), 1e-13)
    return Nodes(
        shapes, coefficients, np.zeros((1, *like.covariance.shape[1:])), np.zeros(1), weights
    )
