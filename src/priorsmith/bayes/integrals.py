"""Log marginals with no closed form, which a fit needs by the million.

Two fixed rules go before `integrate`. Each checks its own error, and leaves the pairs of a row and
a component that it cannot vouch for to the next.
"""

import math
from collections.abc import Callable
from functools import partial
from operator import itemgetter

import numpy as np

from ..distributions import Distribution
from ..distributions.base import Change, Shape
from ..likelihoods import Likelihood
from ..numerics.arrays import BLOCK, EVERY, FloatArray, blocks
from ..numerics.meshes import product_integrals
from ..numerics.quadrature import ORDER, bell_integral
from ..numerics.special import LOG_ROOT_2PI
from ..numerics.threads import make_room
from .quadrature import SharedRange, integrate, is_normal, resolvable

_USUAL_NODES = 400  # of a shared mesh
_SHARING_ROWS = 256  # more would only lengthen it
# What each rule takes for one pair, in densities of a row at a node.
_BELL_WORK, _ADAPTIVE_WORK = 65, 1500


def log_integral(data: Likelihood, components: Distribution) -> FloatArray:
    """The log integral of each component times each row's likelihood."""
    make_room()
    normal = is_normal(data, components) and not data.kinks()
    with np.errstate(all="ignore"):
        found = _on_shared_mesh(data, components, normal)
        for rule, size in [(_about_the_peak, 20)] * normal + [(_adaptively, 100)]:
            left = np.isnan(found)
            if left.all():
                found = _in_blocks(rule, size, data, components)
            elif left.any():
                pick = itemgetter(left), left.shape
                found[left] = _in_blocks(rule, size, data.map(*pick), components.map(*pick))
    return found.reshape(np.broadcast_shapes(data.batch_shape, components.batch_shape))


def _on_shared_mesh(data: Likelihood, components: Distribution, normal: bool) -> FloatArray:
    """Each factor once, on panels that suit them all; a matrix product joins them, if that pays."""
    of_rows, of_priors, shape = _shapes(data, components)
    # The axes along which only the components vary, then both, then only the rows.
    kinds = np.where(np.equal(of_rows, 1), 0, np.where(np.equal(of_priors, 1), 2, 1))
    order = np.argsort(kinds, kind="stable")
    count, lines, size = (int(np.prod(shape, where=kinds == kind)) for kind in range(3))
    work = 1 / min(size, _SHARING_ROWS) + 2 / count + 0.03  # for each pair and node
    most_work = _BELL_WORK if normal and data.log_concave else _ADAPTIVE_WORK
    if _USUAL_NODES * work > most_work or any(map(np.ndim, components.support())):
        return np.full(shape, np.nan)
    prior = components.map(lambda v: v.transpose(order).reshape(count, lines, 1), of_priors)
    rows = data.map(lambda v: v.transpose(order).reshape(lines, size).T[..., None], of_rows)
    se = np.fmin.reduce(rows.normal_approximation().se)
    prior = resolvable(prior, se)
    # A narrow normal would lengthen the mesh, and the next rule takes it at no such cost.
    wide = prior.parameters["scale"] > se / 4 if normal else np.ones((count, lines, 1), bool)
    shared, found = SharedRange.of(rows, prior), np.full((count, lines, size), np.nan)

    def factors(
        data: Likelihood, prior: Distribution, at: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        return shared.log_density(prior, at), data.log_density(shared.link.inverse(at))

    for some in blocks(size, BLOCK // _SHARING_ROWS):
        for own in blocks(lines, _USUAL_NODES * (count + some.stop - some.start) // 4):
            block = rows[some, own], prior[:, own]
            edges = shared.edges(*block, wide[:, own])
            # Precise rows make a long mesh. Halving its panels may still beat the adaptive rule.
            for _ in range(1 if normal else 2):
                in_doubt = np.isnan(found[:, own, some]).mean()
                if ORDER * edges.shape[1] * work < 2 * most_work * in_doubt:
                    found[:, own, some] = product_integrals(partial(factors, *block), edges)
                    edges = np.sort(np.hstack([edges, (edges[:, 1:] + edges[:, :-1]) / 2]))
    return found.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def _about_the_peak(data: Likelihood, components: Distribution) -> FloatArray:
    """For a product that is a bell: the likelihood is log-concave, or wider than the prior."""
    loc, scale = components.parameters.values()
    estimate, se, _ = data.normal_approximation()
    spread = np.hypot(scale, se)

    def log_product(z: FloatArray) -> FloatArray:
        return data.log_density(data.link.inverse(loc + scale * z)) - z * z / 2

    found, settled = bell_integral(log_product, (estimate - loc) * (scale / spread**2), se / spread)
    return np.where(settled & (data.log_concave | (scale < se)), found - LOG_ROOT_2PI, np.nan)


def _adaptively(data: Likelihood, components: Distribution) -> FloatArray:
    return integrate(data, components, posterior=False)[0]


def _in_blocks(
    rule: Callable[[Likelihood, Distribution], FloatArray],
    size: int,
    data: Likelihood,
    components: Distribution,
) -> FloatArray:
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
