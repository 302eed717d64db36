"""Where each observation falls in its marginal: P(X <= x) and P(X >= x).

Given theta, "X <= x" is the event that theta lies below a random threshold whose law depends on
the row alone. So a tail is the prior's cdf averaged over that law, whatever the prior's form.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr, ndtri

from ..bayes.predictive import predict
from ..distributions import (
    Distribution,
    Mixture,
    Normal,
    Point,
    StudentT,
)
from ..distributions.counts import Count
from ..distributions.landmarks import landmarks
from ..distributions.mixture import stack_rows
from ..distributions.normal_mixture import normal_mixture_tails
from ..likelihoods import Likelihood
from ..likelihoods.scale_mixtures import as_normals
from ..numerics.arrays import TINY, FloatArray, Floats, blocks, log
from ..numerics.caching import cached_property
from ..numerics.links import Link
from ..numerics.quadrature import ladder, panel_rule
from ..numerics.special import LOG_ROOT_2PI

_AROUND_ROW = np.array([1.3, 3, 5.5, 10, 19, 38, 120, 600, 5e3, 1e6])
_DEEPEST = 37  # the probit of the smallest tail that a float holds


class Tails:
    """The tails of rows under one prior, or under a prior for each of them.

    `uses` is about how many rows a single prior will serve, which decides whether to tabulate it.
    If `rough`, six digits are enough.
    """

    def __init__(
        self, data: Likelihood, prior: Mixture, uses: int = 0, rough: bool = False
    ) -> None:
        self.rough = rough
        self.link, self.closed, rest = data.link, [], []
        for weights, part in prior.split():
            if isinstance(part, StudentT) and not uses and data.gaussian:
                weights, part = _as_normals(weights, part, data)
            formula = (data[:1] if data[:1].gaussian == data.gaussian else data).predict(part)
            dear = len(weights) * uses > 5000 and not isinstance(formula, Normal)
            if formula is not None and (isinstance(part, Point) or not dear):
                self.closed.append((weights, part))
            else:
                rest.append((weights, part))
        self.rest = None
        if rest:
            self.rest = Mixture.of(stack_rows([w for w, _ in rest]), *(part for _, part in rest))
        self.tabulate = self.rest is not None and len(self.rest.weights) * uses > 1000

    def __call__(self, data: Likelihood) -> FloatArray:
        """(2, rows), for ordinary rows. It is smooth between whole counts."""
        total = np.zeros((2, len(data)))
        for weights, part in self.closed:
            for block in blocks(len(weights), 2 * len(data)):
                some = part if block.stop - block.start == len(weights) else part[block]
                total += _by_formula(data, weights[block], some, self.rough)
        if self.rest is not None:
            shared = self.rest.batch_shape == (1,)
            each = 300 if self.tabulate else 300 * len(self.rest.weights)
            for rows in blocks(len(data), each):
                prior = self.rest if shared else self.rest[rows]
                own = data[rows]
                if thresholds := own.tail_thresholds():
                    marks = self._marks if shared else landmarks(prior, self.link)
                    log_tails = partial(self._log_tails, prior)
                    total[:, rows] += _by_quadrature(own, thresholds, marks, log_tails)
                else:
                    total[:, rows] += _by_sampling(own, prior)
        return np.minimum(total, 1)

    @cached_property
    def _marks(self) -> FloatArray:
        return landmarks(self.rest, self.link)  # type: ignore[arg-type]

    @cached_property
    def _table(self) -> tuple[FloatArray, NDArray[np.complex128]]:
        """Both log tails as one complex number, so that one search finds the two."""
        prior: Mixture = self.rest  # type: ignore[assignment]
        mass = prior.weights.sum()
        positions, z = _probits(Mixture.of(prior.weights / mass, *prior.parts), self.link)
        return positions, log_ndtr(z) + np.log(mass) + 1j * (log_ndtr(-z) + np.log(mass))

    def _log_tails(self, prior: Mixture, position: FloatArray) -> tuple[FloatArray, FloatArray]:
        if self.tabulate:
            both = np.interp(position.T, *self._table).T  # in the order that they lie in memory
            return both.real, both.imag
        theta = self.link.inverse(position)
        return log(prior.cdf(theta)), log(prior.sf(theta))


def _as_normals(
    weights: FloatArray, t: StudentT, data: Likelihood
) -> tuple[FloatArray, Distribution]:
    """Student's cdf is too slow for a prior that serves only one row."""
    estimate, se, _ = data.normal_approximation()
    log_weights, sds = as_normals(t, 100 * (np.abs(estimate - t.loc) + se) / t.scale)
    normals = Normal.of(t.loc + 0 * sds, sds)
    return next(Mixture.of(np.exp(log_weights), normals).flattened(weights).split())


def _by_formula(
    data: Likelihood, weights: FloatArray, components: Distribution, rough: bool
) -> FloatArray:
    x, marginal = data.observed, cast(Distribution, data.predict(components))
    if isinstance(marginal, Normal):
        return normal_mixture_tails(weights, marginal, x, rough)
    each = marginal.tails(x) if isinstance(marginal, Count) else [marginal.cdf(x), marginal.sf(x)]
    return (weights * each).sum(axis=1)


def _by_sampling(data: Likelihood, prior: Mixture) -> FloatArray:
    """The sampling tails averaged over the prior: slower, but any likelihood has it."""
    marginal, x = predict(data, prior), data.observed
    return np.array([marginal.cdf(x), marginal.sf(x - data.discrete)])


def _by_quadrature(
    data: Likelihood, thresholds: Sequence[Distribution], marks: FloatArray, log_tails: Callable
) -> FloatArray:
    link, (estimate, se, _) = data.link, data.normal_approximation()
    around = ladder(estimate, se, _AROUND_ROW)
    floor, ceiling = link.reach()
    marks = np.broadcast_to(marks.T, (len(data), len(marks)))
    # Close to 1, a proportion keeps too few digits for its density.
    edges = np.clip(np.hstack([around, marks]), floor, 25 if link.finite else ceiling)
    edges.sort()
    nodes, weights = (a.reshape(len(data), -1).T for a in panel_rule(edges))
    theta, slope, ends = link.inverse(nodes), link.log_slope(nodes), edges[:, [0, -1]].T
    tails = []
    for threshold, at_nodes, at_ends in zip(
        thresholds, log_tails(nodes), log_tails(ends), strict=True
    ):
        inside = np.exp(threshold.logpdf(theta) + slope + at_nodes) * weights
        beyond = threshold.cdf(link.inverse(ends[0])), threshold.sf(link.inverse(ends[1]))
        tails.append(inside.sum(axis=0) + (beyond * np.exp(at_ends)).sum(axis=0))
    return np.array(tails)


def _probits(prior: Mixture, link: Link) -> tuple[FloatArray, FloatArray]:
    """The probit of one prior's cdf, at positions so close that it is straight between them."""

    def exact(position: FloatArray) -> FloatArray:
        theta = link.inverse(position)[:, None]
        tail = prior.cdf(theta)[:, 0]
        upper = tail > 0.99
        tail[upper] = prior.sf(theta[upper])[:, 0]
        z = np.maximum(ndtri(tail), -_DEEPEST) * np.where(upper, -1, 1)
        gain = log(prior.pdf(theta)[:, 0]) + link.log_slope(position) + z * z / 2 + LOG_ROOT_2PI
        return np.array([position, z, np.where(tail < ndtr(-_DEEPEST), 0, np.exp(gain))])

    known = exact(np.unique(landmarks(prior, link)))
    left, right = known[:, :-1], known[:, 1:]
    for _ in range(30):
        middle = exact((left[0] + right[0]) / 2)
        known = np.hstack([known, middle])
        depth = np.minimum(np.abs(left[1]), np.abs(right[1])) * (left[1] * right[1] > 0)
        error = np.abs(_cubic(left, right, 0.5)[1] - middle[1])
        rough = (error > 2e-4 * np.exp(np.maximum(depth - 6, 0) / 2)) & (depth < 20)
        if not rough.any():
            break
        left, right = (
            np.hstack([a[:, rough], b[:, rough]]) for a, b in ((left, middle), (middle, right))
        )
    known = known[:, np.argsort(known[0])]
    dense = _cubic(known[:, :-1, None], known[:, 1:, None], np.arange(32) / 32)
    return np.append(dense[0], known[0, -1]), np.append(dense[1], known[1, -1])


def _cubic(left: FloatArray, right: FloatArray, t: Floats) -> tuple[FloatArray, FloatArray]:
    """Hermite's rising curve through two (position, value, slope), a share t of the way along."""
    width, rise = right[0] - left[0], np.maximum(right[1] - left[1], TINY)
    first, last = (np.minimum(end[2] * width, 3 * rise) - rise for end in (left, right))
    return left[0] + t * width, left[1] + t * (rise + (1 - t) * ((1 - t) * first - t * last))
