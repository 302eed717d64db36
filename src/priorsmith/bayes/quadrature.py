"""The posterior of any row under any prior, where the two have no conjugate form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..distributions import Distribution, LogitNormal, LogNormal, Tabulated
from ..distributions.landmarks import breaks_of, scales_of
from ..distributions.line import LocationScale
from ..errors import InputError
from ..likelihoods import Likelihood
from ..likelihoods.base import NORMAL_ON_LINK
from ..numerics.arrays import (
    EVERY,
    BoolArray,
    FloatArray,
    Floats,
    IntArray,
    blocks,
    log,
    log_sum_exp,
    sliced,
)
from ..numerics.links import Link
from ..numerics.maxima import maximise
from ..numerics.meshes import graded_edges, trimmed
from ..numerics.quadrature import ORDER, ladder, resolve
from ..numerics.threads import make_room

_AROUND_PEAK = np.array([1.3, 3, 5.3, 9, 17, 40])  # panel edges, in widths from the product's peak
_FARTHEST = 1e9
VAST = 1e9  # a log integral this far below 0 has nine digits on any panels about its peak
_DEPTH = 750.0  # nats: a float holds no tail beyond
LogFactor = Callable[[Likelihood, FloatArray], FloatArray]


def integrate(
    data: Likelihood,
    components: Distribution,
    weights: FloatArray | None = None,
    log_factor: LogFactor | None = None,
    posterior: bool = True,
) -> tuple[FloatArray, Tabulated]:
    """The log integral of each component times each row's likelihood, and the posterior.

    Gauss-Legendre panels are split until each is accurate.
    Their first edges follow the product's peak and both factors, so neither a narrow likelihood nor
    a second mode is missed.

    With `weights`, the components' first axis is a mixture's, which gets one table.
    `log_factor` puts another function of a row and theta in the likelihood's place. Without
    `posterior` only the integral is accurate, and not the table's tails and moments.
    """
    make_room()
    bell = (
        data.log_concave and weights is None and log_factor is None and is_normal(data, components)
    )
    whole = np.broadcast_shapes(data.batch_shape, components.batch_shape)
    weights = np.ones((1, *whole)) if weights is None else weights
    whole = np.broadcast_shapes(weights.shape, whole)
    count, shape = whole[0], whole[1:]

    # A line for each integral, and a last axis for the nodes.
    def lines(values: FloatArray) -> FloatArray:
        return values.reshape(count, -1, 1, *values.shape[len(whole) :])

    rows = data.map(lambda values: values.reshape(-1, 1), (1, *shape))
    prior, log_weights = components.map(lines, whole), lines(log(weights + np.zeros(whole)))
    prior = resolvable(prior, rows.normal_approximation().se)
    shared, factor = SharedRange.of(rows, prior), log_factor or type(data).log_density

    def log_product(position: FloatArray, which: IntArray | slice = EVERY) -> FloatArray:
        found, chosen = np.empty(position.shape), np.arange(len(rows))[which]
        for block in blocks(len(chosen), count * position.shape[1] // 2):
            own, at = block if which is EVERY else chosen[block], position[block]
            theta = shared[own].link.inverse(at)
            densities = shared[own].log_density(prior[:, own], at) + log_weights[:, own]
            found[block] = factor(rows[own], theta) + log_sum_exp(densities)
        return found

    with np.errstate(all="ignore"):
        marks = shared.edges(rows, prior, log_weights > -np.inf)
        heights = np.fmax(log_product(marks), -np.inf)
        edges = trimmed(marks, heights, _DEPTH if posterior else 50)
        # Where the factors conflict, their product peaks far from both, between two marks.
        if count == 1 or (np.sort(heights)[:, -2] < heights.max(axis=1) - 30).any():
            peak = maximise(lambda at, own: log_product(at.T, own).T, marks.T, 1, values=heights.T)
            around = np.clip(ladder(peak.place, peak.width, _AROUND_PEAK), *shared.reach)
            edges = around if bell else np.sort(np.hstack([edges, around]))
        # Theta's variance comes from where the link is steep, however little mass lies there.
        link = shared.link
        standard = Link(*np.where(link.bounded, [0, 1], [-np.inf, np.inf]))
        log_square = None if link.linear or not posterior else lambda at: 2 * standard.log_slope(at)
        edges, values = resolve(log_product, edges, log_square, -np.inf if posterior else -VAST)
        ends = (np.reshape(end, shape) if np.ndim(end) else end for end in (link.low, link.high))
        edges, values = edges.reshape(*shape, -1), values.reshape(*shape, -1, ORDER)
        return Tabulated.normalised(Link(*ends), edges, values)


@dataclass(frozen=True)
class SharedRange:
    """The link scale of the range that rows and their priors share, for each line."""

    link: Link
    is_priors: bool  # whether it is the priors' own

    @classmethod
    def of(cls, data: Likelihood, prior: Distribution) -> Self:
        low, high = (sliced(end, 0) for end in prior.support())
        link = Link(np.maximum(low, data.link.low), np.minimum(high, data.link.high))
        if np.any(link.low >= link.high):
            raise InputError(f"the prior has no mass where {type(data).__name__} data allow it")
        return cls(link, prior.own_link is not None and link.matches(prior.own_link))

    def __getitem__(self, lines: IntArray | slice) -> Self:
        ends = (sliced(end, lines) for end in (self.link.low, self.link.high))
        return type(self)(Link(*ends), self.is_priors)

    @property
    def reach(self) -> tuple[Floats, Floats]:
        """On its own link a prior needs no value of theta, so it is followed even where theta
        rounds to an end of its range. A very wide prior has much of its mass there.
        """
        if self.is_priors:
            return -_FARTHEST, _FARTHEST if self.link.finite else 700.0
        return self.link.reach()

    def log_density(self, prior: Distribution, position: FloatArray) -> FloatArray:
        if self.is_priors:
            return prior.linked_logpdf(position)
        density = prior.logpdf(self.link.inverse(position))
        return density if self.link.linear else density + self.link.log_slope(position)

    def edges(self, data: Likelihood, prior: Distribution, used: BoolArray) -> FloatArray:
        """Panels that resolve each line's rows (..., lines, 1) and its components, likewise."""
        link, (estimate, se, _) = self.link, data.normal_approximation()
        if not link.matches(data.link):
            below, estimate, above = (
                link.forward(data.link.inverse(estimate + side * se)) for side in (-1, 0, 1)
            )
            se = np.fmin(estimate - below, above - estimate)
        count = prior.batch_shape[-2]

        def by_line(*arrays: FloatArray) -> FloatArray:
            return np.vstack([np.empty((0, count)), *(a.reshape(-1, count) for a in arrays)]).T

        wanted = np.where(used, np.zeros(prior.batch_shape), np.nan)
        places = [np.broadcast_arrays(estimate, se)]
        places += [(centre + wanted, width + wanted) for centre, width in scales_of(prior, link)]
        centres, widths = (by_line(*own) for own in zip(*places, strict=True))
        kinks = (place + wanted for place in breaks_of(prior, link))
        breaks = by_line(*kinks, *map(link.forward, data.kinks()))
        return graded_edges(centres, widths, breaks, self.reach)


def resolvable(prior: Distribution, se: FloatArray) -> Distribution:
    """Any that is a point, or too narrow for nodes to lie apart in, made just wide enough."""
    if not isinstance(prior, LocationScale | LogNormal | LogitNormal):
        return prior
    size, scale = np.abs(prior.loc), prior.parameters["scale"]
    least = np.minimum(1e-10 * size, 1e-3 * se) + 1e-15 * size
    scale = np.maximum(scale, least + 1e-9 * se * (scale == 0))
    return prior.of(*{**prior.parameters, "scale": scale}.values())


def is_normal(data: Likelihood, components: Distribution) -> bool:
    """Whether the prior is normal on the rows' link scale."""
    return type(components) is NORMAL_ON_LINK[data.link.name]
