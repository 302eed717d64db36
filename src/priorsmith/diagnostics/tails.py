"""Where each observation falls in its marginal: P(X <= x) and P(X >= x).

Given theta, "X <= x" is the event that theta lies below a random threshold whose law depends on
the row alone. So a tail is the prior's cdf averaged over that law, whatever the prior's form.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebpts2
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtri

from ..bayes.predictive import predict
from ..distributions import Distribution, Laplace, Mixture, Normal, Point, StudentT
from ..distributions.counts import Count
from ..distributions.landmarks import landmarks
from ..distributions.mixture import distinct_rows
from ..distributions.normal_mixture import normal_mixture_tails
from ..likelihoods import Likelihood
from ..numerics.arrays import TINY, FloatArray, IntArray, blocks, log
from ..numerics.caching import cached_property
from ..numerics.links import Link
from ..numerics.polynomials import polynomial_at, powers_through, series_through
from ..numerics.quadrature import ladder, panel_rule

_AROUND_ROW = np.array([1.3, 3, 5.5, 10, 19, 38, 120, 600, 5e3, 1e6])
_NODES, _DENSE = chebpts2(6), np.linspace(-1, 1, 64)[:, None]  # in each panel of a tabulated cdf
_MOST_HALVINGS = 30
_DEEPEST = 37  # the probit of the smallest tail that a float holds


class PredictiveTails:
    """The tails of rows under one prior, or under a prior for each of them.

    `uses` is about how many rows a single prior will serve, which decides whether to tabulate it.
    If `rough`, six digits are enough.
    """

    def __init__(
        self, data: Likelihood, prior: Mixture, uses: int = 0, rough: bool = False
    ) -> None:
        self.rough, self.closed, rest = rough, [], []
        additive = data.observing(data.observed).additive  # as a 2x2 table's estimate is
        for weights, part in prior.split():
            formula = _first_marginal(data, part)
            normals = isinstance(formula, Normal) or (data.rough_noise and isinstance(part, Normal))
            dear = len(weights) * uses > 5000 and not normals
            tailed = not uses and isinstance(part, StudentT | Laplace) and additive
            if tailed and formula is None:
                formula = data.predict(Normal.of(0.0, 1.0))  # `tail` then has one, too
            if formula is not None and (isinstance(part, Point) or not dear):
                self.closed.append((weights, part))
            else:
                rest.append(Mixture.of(weights, part))
        self.rest = None
        if rest:
            prior = Mixture.join([1.0] * len(rest), rest)
            first, self.which = distinct_rows(prior)  # the rows of a group share one
            self.rest = _Cdf(prior[first], data.link, uses or len(data))

    def __call__(self, data: Likelihood) -> FloatArray:
        """(2, rows), for ordinary rows. It is smooth between whole counts."""
        total = np.zeros((2, len(data)))
        for weights, part in self.closed:
            for block in blocks(len(weights), 2 * len(data)):
                some = part if block.stop - block.start == len(weights) else part[block]
                total += _by_formula(data, weights[block], some, self.rough)
        if (rest := self.rest) is not None:
            which = np.broadcast_to(self.which, len(data))
            for rows in blocks(len(data), 300 * (1 if rest.tabulated else len(rest.prior.weights))):
                total[:, rows] += _by_quadrature(data[rows], rest, which[rows])
        return np.minimum(total, 1)


@dataclass(frozen=True, eq=False)
class _Cdf:
    """That of the components with no formula for their tails, on the link scale, for each prior."""

    prior: Mixture
    link: Link
    uses: int

    @property
    def tabulated(self) -> bool:
        return len(self.prior.weights) * self.uses > max(1000, 100 * self.prior.batch_shape[0])

    @cached_property
    def marks(self) -> FloatArray:
        marks = landmarks(self.prior, self.link)
        return np.broadcast_to(np.sort(marks, axis=0), (len(marks), *self.prior.batch_shape))

    @cached_property
    def _tables(self) -> list[tuple[FloatArray, NDArray[np.complex128]]]:
        """Both log tails as one complex number, so that one search finds the two."""
        masses = self.prior.weights.sum(axis=0) + np.full(self.prior.batch_shape, TINY)
        priors = Mixture.of(self.prior.weights / masses, *self.prior.parts)
        return [
            (positions, log_ndtr(z) + 1j * log_ndtr(-z) + (1 + 1j) * np.log(mass))
            for (positions, z), mass in zip(
                _probits(priors, self.link, self.marks), masses, strict=True
            )
        ]

    def log_tails(self, position: FloatArray, which: IntArray) -> tuple[FloatArray, FloatArray]:
        if not self.tabulated:
            theta, prior = self.link.inverse(position), self.prior[which]
            return log(prior.cdf(theta)), log(prior.sf(theta))
        both = np.empty(position.T.shape, complex)  # in the order that they lie in memory
        for own in np.unique(which):
            both[which == own] = np.interp(position.T[which == own], *self._tables[own])
        return both.T.real, both.T.imag


def _first_marginal(data: Likelihood, components: Distribution) -> Distribution | None:
    """That of one row, if all the rows have a formula."""
    trial = data[:1] if data[:1].gaussian == data.gaussian else data
    return trial.predict(components.map(lambda value: value[..., :1]))


def _by_formula(
    data: Likelihood, weights: FloatArray, components: Distribution, rough: bool
) -> FloatArray:
    x, marginal = data.observed, data.predict(components)
    if marginal is None:  # both are symmetric, so the smaller tail gives the two
        centre = components.parameters["loc"]
        about_zero = components.shifted(-centre, data.link)
        smaller = data.observing(x).tail(about_zero, np.abs(x - centre), 1)
        return (weights * np.abs(np.array([x > centre, x <= centre]) - smaller)).sum(axis=1)
    if isinstance(marginal, Mixture) and [type(part) for part in marginal.parts] == [Normal]:
        weights, marginal = next(marginal.flattened(weights).split())
    if isinstance(marginal, Normal):
        return normal_mixture_tails(weights, marginal, x, rough)
    each = marginal.tails(x) if isinstance(marginal, Count) else [marginal.cdf(x), marginal.sf(x)]
    return (weights * each).sum(axis=1)


def _by_quadrature(data: Likelihood, cdf: _Cdf, which: IntArray) -> FloatArray:
    if (thresholds := data.tail_thresholds()) is None:  # slower, but any likelihood has it
        prior = cdf.prior[which] if which.any() else cdf.prior[:1]
        marginal, x = predict(data, prior), data.observed
        return np.array([marginal.cdf(x), marginal.sf(x - data.discrete)])
    link, (estimate, se, _) = data.link, data.normal_approximation()
    around = ladder(estimate, se, _AROUND_ROW)
    floor, ceiling = link.reach()
    # Close to 1, a proportion keeps too few digits for its density.
    edges = np.clip(np.hstack([around, cdf.marks.T[which]]), floor, 25 if link.finite else ceiling)
    edges.sort()
    nodes, weights = (a.reshape(len(data), -1).T for a in panel_rule(edges))
    theta, slope, ends = link.inverse(nodes), link.log_slope(nodes), edges[:, [0, -1]].T
    logs = {own: own.logpdf(theta) + slope for own in set(thresholds)}  # often the two are one
    tails = []
    priors = cdf.log_tails(nodes, which), cdf.log_tails(ends, which)
    for own, at_nodes, at_ends in zip(thresholds, *priors, strict=True):
        inside = np.exp(logs[own] + at_nodes) * weights
        beyond = np.array([own.cdf(link.inverse(ends[0])), own.sf(link.inverse(ends[1]))])
        tails.append(inside.sum(axis=0) + (beyond * np.exp(at_ends)).sum(axis=0))
    return np.array(tails)


def _probits(priors: Mixture, link: Link, edges: FloatArray) -> list[FloatArray]:
    """For each prior, positions so close that the probit of its cdf is straight between, and it."""

    def exact(position: FloatArray, which: IntArray) -> FloatArray:
        theta = link.inverse(position)
        tail = priors[which].cdf(theta)
        if (upper := tail[-1] > 0.99).any():
            above = priors[which[upper]].sf(theta[:, upper])
            tail[:, upper] = np.where(tail[:, upper] > 0.99, -above, tail[:, upper])
        return np.maximum(ndtri(np.abs(tail)), -_DEEPEST) * np.copysign(1, tail)

    panel, which = np.nonzero(np.diff(edges, axis=0))
    low, high, found = edges[panel, which], edges[panel + 1, which], []
    for halvings in range(_MOST_HALVINGS + 1):
        middle, half = (low + high) / 2, (high - low) / 2
        z = exact(middle + half * _NODES[:, None], which)
        depth = np.abs(z).min(axis=0) * (z[0] * z[-1] > 0)
        error = np.abs(series_through(_NODES, z)[-2:]).sum(axis=0)
        rough = (error > 1e-3 * np.exp(np.maximum(depth - 6, 0) / 2)) & (depth < 20)
        rough &= halvings < _MOST_HALVINGS
        found.append(np.vstack([middle, half, which, z])[:, ~rough])
        if not rough.any():
            break
        low, high = np.r_[low[rough], middle[rough]], np.r_[middle[rough], high[rough]]
        which = np.tile(which[rough], 2)
    panels = np.hstack(found)
    (middle, half, which), z = np.split(panels[:, np.lexsort(panels[[0, 2]])], [3])
    dense = polynomial_at(powers_through(_NODES, z), _DENSE).clip(z[0], z[-1])
    lines = np.array([middle + half * _DENSE, dense]).mT.reshape(2, -1)
    return np.split(lines, len(_DENSE) * (np.flatnonzero(np.diff(which)) + 1), axis=1)
