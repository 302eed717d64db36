"""Expectations under any distribution, whether it has a density, point masses or both."""

import numpy as np
from scipy.special import ndtr

from ..distributions import Distribution, Mixture, Point
from ..distributions.mixture import stack_rows
from ..errors import InputError
from ..numerics.arrays import FloatArray
from ..numerics.quadrature import PANEL_NODES, PANEL_WEIGHTS

_STEPS = np.array([0.7, 1.4, 2.1, 2.9, 3.8, 4.8, 6, 7])
STEPS = np.r_[-_STEPS[::-1], 0, _STEPS]  # in standard deviations
_MOST_COUNTS = 20_000


def quantile_edges(distribution: Distribution) -> FloatArray:
    """Points between which the cdf is smooth and changes gently, as (points, *batch)."""
    mixture = Mixture.lift(distribution)
    down = (-1,) + (1,) * len(mixture.batch_shape)
    atoms = [part.mean() for part in mixture.parts if isinstance(part, Point)]
    if len(atoms) == len(mixture.parts):
        return stack_rows(atoms)
    quantiles = distribution.ppf(ndtr(STEPS).reshape(down))
    if not distribution.integer:
        return stack_rows([quantiles, *atoms])
    span = np.nanmax(quantiles[-1] - quantiles[0])
    if span > _MOST_COUNTS:
        raise InputError(f"a count may have at most {_MOST_COUNTS:,} likely values here")
    return quantiles[0] + np.arange(span + 1).reshape(down)


def expectation_rule(
    distribution: Distribution, edges: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Nodes and weights, (nodes, *batch), for a function that is smooth between the `edges`.

    The edges include its `quantile_edges`. Each panel gets its exact mass from the cdf,
    and the density only shares that out, so a pole or a kink in the density costs little.
    """
    if isinstance(distribution, Point):
        at = np.broadcast_to(distribution.mean(), edges.shape[1:])[None]
        return at, np.ones(at.shape)
    edges = np.sort(np.clip(edges, *distribution.support()), axis=0)
    below, above, atoms = distribution.cdf(edges), distribution.sf(edges), distribution.pmf(edges)
    masses = np.where(below[1:] < 0.5, np.diff(below, axis=0), -np.diff(above, axis=0))
    masses = np.maximum(masses - atoms[1:], 0)
    atoms[1:] *= edges[1:] > edges[:-1]
    atoms[0] = below[0]
    atoms[-1] += above[-1]

    down = (-1,) + (1,) * edges.ndim
    nodes = edges[:-1] + np.diff(edges, axis=0) * PANEL_NODES.reshape(down)
    shares = np.clip(distribution.pdf(nodes), 1e-300, 1e300) * PANEL_WEIGHTS.reshape(down)
    weights = shares / shares.sum(axis=0) * masses
    flat = (-1, *edges.shape[1:])
    nodes, weights = nodes.reshape(flat), weights.reshape(flat)
    return np.concatenate([edges, nodes]), np.concatenate([atoms, weights])
