"""The regression's shape: a bell to start with, then one learnt from the standardised rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial, logit, softmax

from ...distributions import Mixture
from ...likelihoods import Likelihood
from ...likelihoods.base import NormalApproximation
from ...numerics.arrays import TINY, FloatArray
from ..model_average import candidates
from ..model_average.averaging import average
from ..model_average.smoothed_npmle import WidthSearch, smoothest
from ..nodes import NodePriors
from ..request import Request
from ..sample import Sample, TrainingSet, scattered
from .kernels import as_kernels
from .model_frame import SKETCH_ROWS, ModelFrame
from .regression import Regression
from .shape import FAR, FREE, NULL, KernelMixture, Moves, RowScores, scored

KERNEL_COST = 1e-4  # nats a row
_LEAST_ROWS = 12  # that a shape is learnt from
_FLEXIBLE_ALONE = 3000  # real effects, from which no named shape is worth weighing
_MOST_POLISHED = 4  # kernels
_MOST_LESSONS, _SETTLED = 6, 0.5  # times that a shape is learnt, until it is out by these nats
_BELLS = "normal", "with-outliers"  # the names of the shapes that a search starts with
_WIDEST_INVERSE_GAMMA = 1.3  # on the log scale, if it has a mean. A wider bell takes several
_LEAST_NULLS = 0.2  # the plain prior's mass near 0, from which a spike there is tried


def bell(frame: ModelFrame, width: float) -> KernelMixture:
    """With kernels for outliers beside it."""
    far, kind = _far_kernels(frame), as_kernels(frame.data.kernel(0.0, 1.0, 0.0))[0]
    free = np.array([[1], [0], [width]])
    if kind == "inverse-gamma" and width > _WIDEST_INVERSE_GAMMA:
        z = np.linspace(-2.4, 2.4, 7)
        free = np.array([softmax(-(z**2) / 2), z * np.sqrt(width**2 - 1), np.ones_like(z)])
    free[0] *= 1 - far[0].sum()
    roles = np.repeat([FREE, FAR], [free.shape[1], far.shape[1]])
    weights, centres, widths = np.hstack([free, far])
    return KernelMixture(kind, weights, centres, widths, roles)


def spike_and_bell(frame: ModelFrame, plain: Mixture) -> tuple[KernelMixture, float] | None:
    """With the plain prior's mass near 0 and beyond, if it has enough near 0; and their centre."""
    shape = KernelMixture.of(plain)
    near = np.hypot(shape.centres, shape.widths) < 0.5 * frame.noise
    if (nulls := shape.weights[near].sum()) < _LEAST_NULLS:
        return None
    spike = KernelMixture.of(candidates.spikes(frame.data, frame.data_scale)[0], NULL)
    spike = replace(spike, odds=logit(min(nulls, 0.98)))
    real = shape[~near & (shape.widths < _far_kernels(frame)[2, 0])]
    mean, sd = real.moments if real.weights.sum() > 1e-6 else (0.0, 0.0)
    return spike + bell(frame, max(sd, frame.noise)), mean


def is_a_bell(regression: Regression, scores: RowScores) -> bool:
    """Whether the real effects' third to sixth cumulants could not pay for another kernel."""
    frame, shape, dispersion = regression.frame, regression.shape, regression.dispersion
    if not frame.data.gaussian or frame.data.selected:
        return False
    own, orders = np.argmax(shape.roles == FREE), np.arange(7)
    root = np.sqrt(scores.curvatures[own])
    if not np.abs(z := scores.slopes[own] / root).max() < 6:
        return False
    powers = np.vander(shape.widths[own] * np.exp(dispersion.log_spread) * root, 7, increasing=True)
    terms = powers * hermevander(z, 6)
    information = np.diag(factorial(orders) * (frame.weights @ powers**2))
    if shape.has_nulls:  # their share takes the place of order 0, and the orders are correlated
        terms *= scores.shares[own, :, None]
        terms[:, 0] = shape.null_scores(scores, dispersion.null_odds)
        information = (terms.T * frame.weights) @ terms
    information[orders, orders] = information.diagonal() * (1 + 1e-9) + TINY
    unexplained = np.linalg.solve(np.linalg.cholesky(information), frame.weights @ terms)[3:]
    return unexplained @ unexplained / 2 < _kernel_cost(frame)


def _kernel_cost(frame: ModelFrame) -> float:
    """In nats: about what its three numbers gain by fitting noise, and more for its time."""
    return 2.5 + KERNEL_COST * frame.count


def _far_kernels(frame: ModelFrame) -> FloatArray:
    """Their weights, centres and widths.

    A wide kernel for a rate is mostly a pole at 0, and does not reach far. So where rows lie very
    far out, another is put on each side that has any.
    """
    origin = frame.origin
    if frame.data.link.linear:
        return np.array([[0.01], [origin], [frame.data_scale.reach[0] + 3 * frame.unit]])
    estimate, se, _ = frame.data.normal_approximation()
    ends = (estimate + 2 * se).min(), (estimate - 2 * se).max()
    found = [(0.01, origin, 1.5)] + [(1e-3, end, 1.0) for end in ends if abs(end - origin) > 4]
    return np.array(found).T


def learn_shape(regression: Regression, symmetric: bool, least: float) -> Mapping[str, FloatArray]:
    """Give the real effects the default's shape, and converge unless `least` is out of reach.

    Returns the shares of the named shapes in it.
    """
    frame, start = regression.frame, regression.shape
    for _ in range(_MOST_LESSONS):
        doubt, shares = regression.moves.variance, _reshape(regression, start, symmetric)
        regression.converge(0.05 + 1e-5 * frame.count, least)
        humps = np.count_nonzero(regression.shape.roles == FREE)
        # Where messages swing between humps, the cavities are too sure to learn from.
        if not (frame.factors and humps > 1 and regression.gain < 1e-3 * frame.count):
            break
        # The kernels are as wide as the groups left them, and humps show the groups' sd far better.
        scores, change = regression.scores(), regression.moves.variance - doubt
        misfit = (change * scores.curvatures) ** 2 / 4
        if frame.weights @ np.einsum("kn,kn->n", scores.shares, misfit) < _SETTLED:
            break
    return shares


def _reshape(
    regression: Regression, before: KernelMixture, symmetric: bool
) -> Mapping[str, FloatArray]:
    """To the default's shape for the standardised rows, in few kernels; or to the bell `before`."""
    frame, moves = regression.frame, regression.moves
    scores, shapes = regression.scores(), [before.without_far(), before]
    real = frame.weights * scores.shares[regression.shape.roles != NULL].sum(axis=0)
    plain = regression.shape is before and is_a_bell(regression, scores)
    if not (plain or frame.data.selected) and real.sum() > _LEAST_ROWS:
        shares, learnt = _default_for(frame, moves, real, before[before.roles == FAR], symmetric)
        shapes += [before[before.roles == NULL] + own for own in learnt]
    best, shape = 0, shapes[0]
    if not plain:
        polish = real.sum() >= _FLEXIBLE_ALONE and not symmetric
        best, shape = _best_paid(frame, shapes, moves, scores.value, polish)
    regression.reshape(shape)
    if before.has_nulls or best < len(_BELLS):
        return {f"weight_{'mostly-null' if before.has_nulls else _BELLS[best]}": np.ones(1)}
    return shares


def _default_for(
    frame: ModelFrame, moves: Moves, weights: FloatArray, far: KernelMixture, symmetric: bool
) -> tuple[Mapping[str, FloatArray], list[KernelMixture]]:
    """The default for the standardised rows: its shares, and its prior in ever more kernels."""
    data = frame.data
    if data.additive:
        (estimate, se, stratum), stretch = data.normal_approximation(), np.exp(moves.log_spread)
        own = (estimate - moves.centre) / stretch, np.sqrt(se**2 + moves.variance) / stretch
        rows = data.from_approximation(NormalApproximation(*own, stratum))
        sample, excess = Sample(rows[None, :], weights[None]), 0.0
    else:  # rates can only be shifted, so the doubt about their centres widens the shape
        sample = Sample(data[None, :], weights[None], offset=moves.centre[None] - frame.origin)
        excess = np.average(moves.variance, weights=weights)
    training, floor = TrainingSet(sample, symmetric=symmetric), 0.2 * frame.noise
    if weights.sum() < _FLEXIBLE_ALONE:
        solution = average(training, Request(symmetric=symmetric, independent=True), nulls=False)
        prior = NodePriors(solution.nodes, data.link).prior(np.zeros(1, np.intp))
        shares = solution.values
    else:  # merging its bumps will blur their width, so a rough one serves
        search = WidthSearch(ratio=1.25, floor=floor)
        prior = smoothest(training.rough, training.data_scale, [], symmetric, search).prior
        shares = {"weight_flexible": np.ones(1)}
    found = []
    for shape in KernelMixture.of(prior).condensed(floor):
        near = (shape.widths <= 4 * frame.unit) | (shape.weights >= 0.2)
        if not near.all():  # the regression's own kernels for outliers take the others' place
            share = (1 - far.weights.sum()) / shape.weights[near].sum()
            shape = replace(shape, weights=share * shape.weights)[near] + far
        (mean, sd), centres = shape.moments, np.sort(shape.centres[shape.roles == FREE])
        if symmetric and np.abs(centres + centres[::-1]).max() > 1e-4 * sd:
            continue  # a merge on one side awaits its mirror image
        # A skewed bell's centre is not its mean on the link scale, so the kernels keep their place.
        place = 0.0 if data.link.linear else mean - frame.origin
        found.append(shape.moved(-mean, np.sqrt(max(1 - excess / sd**2, 0.1))).moved(place))
    return shares, found


def _best_paid(
    frame: ModelFrame, shapes: Sequence[KernelMixture], moves: Moves, fits: FloatArray, polish: bool
) -> tuple[int, KernelMixture]:
    """The shape that fits best once its kernels are paid for, since each slows every row.

    It is judged on the rows that `fits` says are hardest to explain, and a share of the others.
    """
    rows, weights = np.arange(len(fits)), frame.weights
    if (stride := len(fits) // SKETCH_ROWS) > 1:
        order = np.argsort(fits + np.log(frame.data.normal_approximation().se))
        hardest, rest = np.split(order, [SKETCH_ROWS // 6])
        rest = rest[scattered(len(rest), stride)]
        rows, weights = np.r_[hardest, rest], np.r_[weights[hardest], stride * weights[rest]]
    data, moves = frame.data[rows], moves.take(rows)

    def fit(shape: KernelMixture) -> float:
        scores = scored(shape.expanded(data, moves), moves.centre, moves.variance)
        # One Newton step in the spread, which is yet to be fitted for this shape.
        spread = shape.spread_scores(scores, moves.log_spread)
        gain = (weights @ spread) ** 2 / (2 * weights @ spread**2 + 1)
        return float(weights @ scores.value + gain)

    costs, fullest = [_kernel_cost(frame) * len(own.weights) for own in shapes], fit(shapes[-1])
    narrowest = shapes[-1].widths[shapes[-1].roles == FREE].min()  # that the rows can vouch for
    found = [(fullest - costs[-1], len(shapes) - 1, shapes[-1])]
    for i, shape in enumerate(shapes[:-1]):
        if i < len(_BELLS) or fullest - costs[i] > max(found)[0]:  # or else it will not win
            if polish and 1 < np.count_nonzero(shape.roles == FREE) <= _MOST_POLISHED:
                shape = _polished(shape, data, moves, weights, narrowest)
            found.append((fit(shape) - costs[i], i, shape))
    return max(found)[1:]


def _polished(
    shape: KernelMixture, data: Likelihood, moves: Moves, frequencies: FloatArray, narrowest: float
) -> KernelMixture:
    """After a few steps of Fisher scoring. Merged kernels keep only moments, so they fit poorly."""
    free = shape.roles == FREE
    for _ in range(8):
        weights, centres, widths = np.array([shape.weights, shape.centres, shape.widths])
        scores = scored(shape.expanded(data, moves), moves.centre, moves.variance)
        shares, slopes, total = scores.shares[free], scores.slopes[free], weights[free].sum()
        spreads = widths[free, None] * np.exp(moves.log_spread)
        # In each kernel's log weight, its centre over its width, and its log width.
        by_weight = shares - np.outer(weights[free] / total, shares.sum(axis=0))
        by_width = shares * (slopes**2 - scores.curvatures[free]) * spreads**2
        own = np.vstack([by_weight, shares * slopes * spreads, by_width])
        information = (own * frequencies) @ own.T + 10 * np.eye(len(own))
        step = np.linalg.solve(information, own @ frequencies).reshape(3, -1)
        if step.ravel() @ own @ frequencies < 1:  # twice the nats that it would gain
            break
        step /= max(np.abs(step).max() / 0.7, 1)
        weights[free] *= np.exp(step[0]) * total / (weights[free] @ np.exp(step[0]))
        centres[free] += widths[free] * step[1]
        widths[free] = np.maximum(widths[free] * np.exp(step[2]), narrowest)
        shape = replace(shape, weights=weights, centres=centres, widths=widths)
    return shape.moved(-shape.moments[0] * data.link.linear)
