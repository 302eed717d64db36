"""Integrals of a likelihood times a prior, where the two have no conjugate form.

`integrate` serves any pair, and gives the posterior too. A fit needs only the integrals, by the
million, so `log_integral` first tries two fixed rules. Each checks its own error, and leaves the
pairs that it cannot vouch for to the next.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from ..distributions import Distribution, Normal, Tabulated
from ..distributions.base import Change, Shape
from ..distributions.landmarks import breaks_of, scales_of
from ..errors import InputError
from ..likelihoods import Likelihood
from ..likelihoods.base import NORMAL_ON_LINK
from ..numerics.arrays import (
    BLOCK,
    EVERY,
    BoolArray,
    FloatArray,
    Floats,
    IntArray,
    blocks,
    log,
    log_sum_exp,
)
from ..numerics.links import Link
from ..numerics.maxima import maximise
from ..numerics.quadrature import (
    ORDER,
    bell_integral,
    graded_edges,
    ladder,
    product_integrals,
    resolve,
    trimmed,
)
from ..numerics.special import LOG_ROOT_2PI
from ..numerics.threads import make_room

_AROUND_PEAK = np.array([1.3, 3, 5.3, 9, 17, 40])  # panel edges, in widths from the product's peak
_FARTHEST = 1e9
_USUAL_NODES = 400  # of a shared mesh
_SHARING_ROWS = 256  # more would only lengthen the mesh that they share
LogFactor = Callable[[Likelihood, FloatArray], FloatArray]


def log_integral(data: Likelihood, components: Distribution) -> FloatArray:
    """The log integral of each component times each row's likelihood."""
    make_room()
    bell = _is_bell(data, components)
    with np.errstate(all="ignore"):
        found = _on_shared_panels(data, components, most_work=65 if bell else 1500)
        for rule, size in [(_about_the_peak, 20)] * bell + [(_adaptively, 100)]:
            left = np.isnan(found)
            if left.all():
                found = _in_blocks(rule, data, components, size)
            elif left.any():
                pick = itemgetter(left)
                pairs = _arranged(data, pick, left.shape), components.map(pick, left.shape)
                found[left] = _in_blocks(rule, *pairs, size)
    return found


def integrate(
    data: Likelihood,
    components: Distribution,
    weights: FloatArray | None = None,
    log_factor: LogFactor | None = None,
) -> tuple[FloatArray, Tabulated]:
    """The same, and the posterior, by Gauss-Legendre panels that are split until each is accurate.

    Their edges follow the product's peak and both factors, so neither a narrow likelihood nor a
    second mode is missed. With `weights`, the first axis is a mixture's, which gets one table.
    `log_factor` puts another function of a row and theta in the likelihood's place.
    """
    make_room()
    bell = weights is None and log_factor is None and _is_bell(data, components)
    if weights is None:
        weights = np.ones((1,) * (1 + len(_shape(data, components))))
    whole = np.broadcast_shapes(weights.shape, _shape(data, components))
    count, shape = whole[0], whole[1:]

    # A line for each integral, and a last axis for the nodes.
    def lines(values: FloatArray) -> FloatArray:
        return values.reshape(count, -1, 1, *values.shape[len(whole) :])

    rows = _arranged(data, lambda values: values.reshape(-1, 1), (1, *shape))
    prior, log_weights = components.map(lines, whole), lines(log(weights + np.zeros(whole)))
    if type(prior) is Normal:  # which may be a point mass
        least = 1e-9 * rows.normal_approximation().se + 1e-12 * np.abs(prior.loc)
        prior = Normal.of(prior.loc, np.where(prior.scale > 0, prior.scale, least))
    scale, factor = _Scale.of(rows, prior), log_factor or type(data).log_density

    def log_product(position: FloatArray, which: IntArray | slice = EVERY) -> FloatArray:
        found, chosen = np.empty(position.shape), np.arange(len(rows))[which]
        for block in blocks(len(chosen), count * position.shape[1] // 2):
            own, at = block if which is EVERY else chosen[block], position[block]
            theta = scale[own].link.inverse(at)
            densities = scale[own].log_density(prior[:, own], at) + log_weights[:, own]
            found[block] = factor(rows[own], theta) + log_sum_exp(densities)
        return found

    with np.errstate(all="ignore"):
        marks = scale.edges(rows, prior, log_weights > -np.inf)
        heights = np.fmax(log_product(marks), -np.inf)
        edges = trimmed(marks, heights, depth=750)
        if count == 1:  # a row may conflict with it, and the product then peaks far from both
            peak = maximise(lambda at, own: log_product(at.T, own).T, marks.T, 1, values=heights.T)
            around = np.clip(ladder(peak.place, peak.width, _AROUND_PEAK), *scale.reach)
            edges = around if bell else np.sort(np.hstack([edges, around]))
        # Theta's variance comes from where the link is steep, however little mass lies there.
        link = scale.link
        standard = Link(*np.where(link.bounded, [0, 1], [-np.inf, np.inf]))
        log_square = None if link.linear else lambda at: 2 * standard.log_slope(at)
        edges, values = resolve(log_product, edges, log_square)
        ends = (np.reshape(end, shape) if np.ndim(end) else end for end in (link.low, link.high))
        edges, values = edges.reshape(*shape, -1), values.reshape(*shape, -1, ORDER)
        return Tabulated.normalised(Link(*ends), edges, values)


@dataclass(frozen=True)
class _Scale:
    """The link scale of the range that rows and their priors share, for each line."""

    link: Link
    is_priors: bool  # whether it is the priors' own

    @classmethod
    def of(cls, data: Likelihood, prior: Distribution) -> "_Scale":
        low, high = (end[0] if np.ndim(end) else end for end in prior.support())
        link = Link(np.maximum(low, data.link.low), np.minimum(high, data.link.high))
        if np.any(link.low >= link.high):
            raise InputError(f"the prior has no mass where {type(data).__name__} data allow it")
        return cls(link, prior.own_link is not None and link.matches(prior.own_link))

    def __getitem__(self, lines: IntArray | slice) -> "_Scale":
        ends = (end[lines] if np.ndim(end) else end for end in (self.link.low, self.link.high))
        return _Scale(Link(*ends), self.is_priors)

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

    def edges(
        self, data: Likelihood, prior: Distribution, used: BoolArray | bool = True
    ) -> FloatArray:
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


def _on_shared_panels(data: Likelihood, components: Distribution, most_work: float) -> FloatArray:
    """Each factor is computed once, on panels that suit them all, and a matrix product joins them.

    That pays if it takes under `most_work` densities for each pair.
    """
    shape, (of_rows, of_priors) = _shape(data, components), _own_shapes(data, components)
    # The axes along which only the components vary, then both, then only the rows.
    kinds = np.where(np.equal(of_rows, 1), 0, np.where(np.equal(of_priors, 1), 2, 1))
    order = np.argsort(kinds, kind="stable")
    count, lines, size = (int(np.prod(shape, where=kinds == kind)) for kind in range(3))
    work = 1 / min(size, _SHARING_ROWS) + 2 / count + 0.03  # for each pair and node
    if _USUAL_NODES * work > most_work or any(map(np.ndim, components.support())):
        return np.full(shape, np.nan)
    prior = components.map(lambda v: v.transpose(order).reshape(count, lines, 1), of_priors)
    rows = _arranged(data, lambda v: v.transpose(order).reshape(lines, size).T[..., None], of_rows)
    scale = _Scale.of(rows, prior)

    def block(data: Likelihood, prior: Distribution) -> Floats:
        def factors(position: FloatArray) -> tuple[FloatArray, FloatArray]:
            theta = scale.link.inverse(position)
            return scale.log_density(prior, position), data.log_density(theta)

        edges = scale.edges(data, prior)
        pays = ORDER * edges.shape[1] * work < 2 * most_work
        return product_integrals(factors, edges) if pays else np.nan

    found = np.empty((count, lines, size))
    for some in blocks(size, BLOCK // _SHARING_ROWS):
        for own in blocks(lines, _USUAL_NODES * (count + some.stop - some.start) // 4):
            found[:, own, some] = block(rows[some, own], prior[:, own])
    return found.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def _is_bell(data: Likelihood, components: Distribution) -> bool:
    """Whether the prior is normal on the scale where the log likelihood is concave."""
    return data.log_concave and type(components) is NORMAL_ON_LINK[data.link.name]


def _about_the_peak(data: Likelihood, components: Distribution) -> FloatArray:
    loc, scale = components.parameters.values()
    estimate, se, _ = data.normal_approximation()
    spread = np.hypot(scale, se)

    def log_product(z: FloatArray) -> FloatArray:
        return data.log_density(data.link.inverse(loc + scale * z)) - z * z / 2

    found, settled = bell_integral(log_product, (estimate - loc) * (scale / spread**2), se / spread)
    return np.where(settled, found - LOG_ROOT_2PI, np.nan)


def _adaptively(data: Likelihood, components: Distribution) -> FloatArray:
    return integrate(data, components)[0]


def _in_blocks(
    rule: Callable[[Likelihood, Distribution], FloatArray],
    data: Likelihood,
    components: Distribution,
    size: int,
) -> FloatArray:
    """A rule that holds `size` elements for each pair, a few rows at a time."""
    shape = _shape(data, components)
    of_rows, of_priors = _own_shapes(data, components)

    def block(rows: slice) -> FloatArray:
        def part(values: FloatArray) -> FloatArray:
            varies = shape and values.shape[len(shape) - 1] > 1
            return values[(EVERY,) * (len(shape) - 1) + (rows,)] if varies else values

        return rule(_arranged(data, part, of_rows), components.map(part, of_priors))

    pieces = blocks(shape[-1], size * math.prod(shape[:-1])) if shape else [EVERY]
    return block(EVERY) if len(pieces) == 1 else np.concatenate(list(map(block, pieces)), axis=-1)


def _arranged(data: Likelihood, change: Change, shape: Shape) -> Likelihood:
    """As `Distribution.map`."""
    return data.replace(**{k: change(np.broadcast_to(v, shape)) for k, v in data.columns.items()})


def _shape(data: Likelihood, components: Distribution) -> Shape:
    return np.broadcast_shapes(*_own_shapes(data, components))


def _own_shapes(data: Likelihood, components: Distribution) -> list[Shape]:
    """Of the rows and of the components, at one rank."""
    shapes = np.broadcast_shapes(*(c.shape for c in data.columns.values())), components.batch_shape
    return [(1,) * (max(map(len, shapes)) - len(own)) + own for own in shapes]
