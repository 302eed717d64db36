"""Log marginals with no closed form, which a fit needs by the million.

Fixed rules go before `integrate`, the cheapest first. Each checks its own error, and leaves the
pairs of a row and a component that it cannot vouch for to the next.
"""

import math
from collections.abc import Callable
from functools import partial
from operator import itemgetter

import numpy as np

from ..distributions import Beta, Distribution, Gamma, InverseGamma, StudentT
from ..distributions.base import Change, Shape
from ..distributions.mixture import distinct_rows
from ..likelihoods import Likelihood
from ..numerics.arrays import BLOCK, EVERY, BoolArray, FloatArray, blocks
from ..numerics.meshes import product_integrals
from ..numerics.quadrature import (
    ORDER,
    LogFunction,
    bell_integral,
    near_normal_integral,
    sinh_integral,
)
from ..numerics.special import LOG_ROOT_2PI
from ..numerics.threads import make_room
from .quadrature import SharedRange, integrate, is_normal, resolvable

Rule = Callable[[Likelihood, Distribution], FloatArray]  # NaN where it cannot vouch
SkewedBell = Gamma | InverseGamma | Beta  # on their own links
_USUAL_NODES = 400  # of a shared mesh
_SHARING_ROWS = 256  # more would only lengthen it
# What the later rules take for one pair, in densities of a row at a node.
_FIXED_WORK, _ADAPTIVE_WORK = 100, 1500


def log_integral(data: Likelihood, components: Distribution) -> FloatArray:
    """The log integral of each component times each row's likelihood."""
    make_room()
    if (grouped := _in_groups(data, components)) is not None:
        return grouped
    normal, smooth = is_normal(data, components), not data.kinks()
    skewed = isinstance(components, SkewedBell) and data.link.matches(components.own_link)
    found = np.full(_shapes(data, components)[2], np.nan)

    def settle(rule: Rule, size: int, suited: BoolArray | bool = True) -> None:
        left = np.isnan(found) & suited
        if left.all():
            found[:] = _in_blocks(rule, size, data, components)
        elif left.any():
            pick = itemgetter(left), left.shape
            found[left] = _in_blocks(rule, size, data.map(*pick), components.map(*pick))

    with np.errstate(all="ignore"):
        if smooth and (normal or skewed):
            # The product is a bell if the likelihood is log-concave, or wider than the prior.
            bells = data.log_concave or bell_of(components)[1] < data.normal_approximation().se
            settle(partial(_about_the_peak, near_normal_integral), 6, bells & normal)
            _on_shared_meshes(data, components, found, _FIXED_WORK)
            settle(partial(_about_the_peak, bell_integral), 20, bells)
            settle(_across_the_prior, 40, normal)
        if smooth and isinstance(components, StudentT) and data.link.linear:
            _on_shared_meshes(data, components, found, 2 * _FIXED_WORK)
            settle(_on_each_rows_nodes, 30)
        _on_shared_meshes(data, components, found, _ADAPTIVE_WORK)
        settle(_adaptively, 100)
    return found.reshape(np.broadcast_shapes(data.batch_shape, components.batch_shape))


def _in_groups(data: Likelihood, components: Distribution) -> FloatArray | None:
    """Where rows have copies of a few priors, each prior's rows side by side, to share a mesh."""
    if len(data.batch_shape) != 1 or components.batch_shape[-1:] != data.batch_shape:
        return None
    first, which = distinct_rows(components)
    counts, rows = np.bincount(which), len(which)
    if (size := int(min(np.median(counts[which]), 2 * rows / len(first)))) < 2:
        return None
    piece, slot = np.divmod(which.argsort().argsort() - (counts.cumsum() - counts)[which], size)
    _, leaders, line = np.unique(which * rows + piece, return_index=True, return_inverse=True)
    places = leaders[:, None].repeat(size, axis=1)  # a short line repeats its leader
    places[line, slot] = np.arange(rows)
    at = (EVERY,) * (len(components.batch_shape) - 1) + (places[:, :1],)
    return log_integral(data[places], components[at])[..., line, slot]


def _on_shared_meshes(
    data: Likelihood, components: Distribution, found: FloatArray, rival: float
) -> None:
    """Each factor once, on panels that suit them all, and a matrix product to join them.

    It fills what is NaN in `found`, where that takes less than the `rival` work for each pair.
    """
    of_rows, of_priors, shape = _shapes(data, components)
    # The axes along which only the components vary, then both, then only the rows.
    kinds = np.where(np.equal(of_rows, 1), 0, np.where(np.equal(of_priors, 1), 2, 1))
    order = np.argsort(kinds, kind="stable")
    count, lines, size = (int(np.prod(shape, where=kinds == kind)) for kind in range(3))

    def pays(nodes: int, pairs: FloatArray) -> bool:
        work = 1 / min(size, _SHARING_ROWS) + 1.5 / len(pairs) + 0.03  # for each pair and node
        return nodes * work < rival * np.isnan(pairs).mean()

    table = found.transpose(order).reshape(count, lines, size)
    if not pays(_USUAL_NODES, table) or any(map(np.ndim, components.support())):
        return
    prior = components.map(lambda v: v.transpose(order).reshape(count, lines, 1), of_priors)
    rows = data.map(lambda v: v.transpose(order).reshape(lines, size).T[..., None], of_rows)
    prior = resolvable(prior, np.fmin.reduce(rows.normal_approximation().se))
    shared = SharedRange.of(rows, prior)

    def fill(data: Likelihood, prior: Distribution, pairs: FloatArray) -> None:
        def factors(at: FloatArray) -> tuple[FloatArray, FloatArray]:
            return shared.log_density(prior, at), data.log_density(shared.link.inverse(at))

        edges = shared.edges(data, prior, np.isnan(pairs.sum(axis=-1, keepdims=True)))
        # Precise rows make a long mesh. Halving its panels may still beat the adaptive rule.
        for _ in range(1 + (rival == _ADAPTIVE_WORK)):
            if pays(ORDER * edges.shape[1] // 2, pairs):
                np.copyto(pairs, product_integrals(factors, edges), where=np.isnan(pairs))
                edges = np.sort(np.hstack([edges, (edges[:, 1:] + edges[:, :-1]) / 2]))

    # A component with a kink or a narrow peak adds panels, on which all the others are computed.
    bells = is_normal(data, components) and not data.kinks()  # a fixed rule took the narrow ones
    most = count if bells else 6 * math.sqrt(min(size, _SHARING_ROWS))
    for kept in blocks(count, BLOCK / most):
        for some in blocks(size, BLOCK // _SHARING_ROWS):
            held = kept.stop - kept.start + some.stop - some.start
            for own in blocks(lines, _USUAL_NODES * held // 4):
                if np.isnan(pairs := table[kept, own, some]).any():
                    fill(rows[some, own], prior[kept, own], pairs)
    found.transpose(order)[:] = table.reshape([shape[axis] for axis in order])


def bell_of(components: Distribution) -> tuple[FloatArray, FloatArray]:
    """Their centres and widths on their own link's scale."""
    if not isinstance(components, SkewedBell):
        return components.parameters["loc"], components.parameters["scale"]
    loc = components.own_link.forward(components.mean())
    return loc, components.std() / np.exp(components.own_link.log_slope(loc))


def _in_prior_sds(
    data: Likelihood, components: Distribution
) -> tuple[LogFunction, FloatArray, FloatArray]:
    """In the prior's sds on the link scale: the log product, and each row's estimate and se."""
    link, (estimate, se, _) = data.link, data.normal_approximation()
    normal, (loc, scale) = is_normal(data, components), bell_of(components)
    scale = np.maximum(scale, 1e-100 * se)

    def log_product(z: FloatArray) -> FloatArray:
        at = loc + scale * z
        prior = (
            -z * z / 2 - LOG_ROOT_2PI if normal else components.linked_logpdf(at) + np.log(scale)
        )
        return data.log_density(link.inverse(at)) + prior

    return log_product, (estimate - loc) / scale, se / scale


def _about_the_peak(
    rule: Callable[[LogFunction, FloatArray, FloatArray], FloatArray],
    data: Likelihood,
    components: Distribution,
) -> FloatArray:
    log_product, estimate, se = _in_prior_sds(data, components)
    trust = 1 / (1 + se * se)
    return rule(log_product, trust * estimate, se * np.sqrt(trust))


def _across_the_prior(data: Likelihood, components: Distribution) -> FloatArray:
    """Nodes that are fine about the row and span the whole prior, so that they miss no mode."""
    log_product, estimate, se = _in_prior_sds(data, components)
    unit = np.minimum(2 * se, 3)
    low, high = np.minimum(-6.5 - estimate, -2 * unit), np.maximum(6.5 - estimate, 2 * unit)
    ends = np.arcsinh(low / unit), np.arcsinh(high / unit)
    return sinh_integral(log_product, estimate, unit, ends, 64)


def _on_each_rows_nodes(data: Likelihood, components: Distribution) -> FloatArray:
    """For smooth components. Those of one row share nodes, so its density is computed once."""
    (loc, scale), (estimate, se, _) = bell_of(components), data.normal_approximation()
    of_rows, _, shape = _shapes(data, components)
    shared = tuple(np.flatnonzero(np.equal(of_rows[:-1], 1)))
    loc, scale = (np.median(np.broadcast_to(v, shape), shared, keepdims=True) for v in (loc, scale))
    centre = loc + (estimate - loc) / (1 + (se / scale) ** 2)
    unit = 1.5 * np.minimum(se, scale)
    end = np.arcsinh(500 * (np.abs(estimate - loc) + se + scale) / unit)

    def log_product(theta: FloatArray) -> FloatArray:
        return components.logpdf(theta) + data.log_density(theta)

    return sinh_integral(log_product, centre, unit, (-end, end), 106)


def _adaptively(data: Likelihood, components: Distribution) -> FloatArray:
    return integrate(data, components, posterior=False)[0]


def _in_blocks(rule: Rule, size: int, data: Likelihood, components: Distribution) -> FloatArray:
    """A rule that holds `size` elements for each pair, a few rows at a time."""
    of_rows, of_priors, (*others, count) = _shapes(data, components)

    def part(rows: slice) -> Change:
        index = (EVERY,) * len(others) + (rows,)
        return lambda values: values[index] if values.shape[len(others)] > 1 else values

    changes = map(part, blocks(count, size * math.prod(others)))
    found = [rule(data.map(own, of_rows), components.map(own, of_priors)) for own in changes]
    return np.concatenate(found, axis=-1)


def _shapes(data: Likelihood, components: Distribution) -> tuple[Shape, Shape, Shape]:
    """Of the rows, the components and their pairs, all at one rank."""
    shapes = data.batch_shape, components.batch_shape
    shape = np.broadcast_shapes((1,), *shapes)
    of_rows, of_priors = ((1,) * (len(shape) - len(own)) + own for own in shapes)
    return of_rows, of_priors, shape
