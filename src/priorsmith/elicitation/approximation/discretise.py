"""A distribution or a sample as a few hundred weighted points."""

import numpy as np
from scipy.special import ndtr

from ...distributions import Distribution
from ...numerics.arrays import FloatArray
from ...numerics.links import Link
from ...numerics.quadrature import panel_rule


def quadrature(prior: Distribution, link: Link) -> tuple[FloatArray, FloatArray]:
    """Sorted positions on the link scale, and their masses, for all but 2e-7 of a density.

    Panels start at quantiles, and are halved until each holds the mass that the cdf gives it. That
    finds a narrow component between the nodes, which `resolve` could not see.
    """
    ends = link.forward(prior.ppf(ndtr(np.linspace(-5.2, 5.2, 41))))
    edges = np.unique(np.clip(ends, *link.reach()))
    for _ in range(30):
        position, weights = panel_rule(edges)
        mass = weights * np.exp(prior.logpdf(link.inverse(position)) + link.log_slope(position))
        wrong = np.abs(mass.sum(1) - np.diff(prior.cdf(link.inverse(edges)))) > 1e-7
        if not wrong.any() or len(edges) > 1000:
            break
        edges = np.union1d(edges, (edges[:-1] + edges[1:])[wrong] / 2)
    held = mass > 1e-15
    return position[held], mass[held] / mass[held].sum()


def condensed(position: FloatArray, mass: FloatArray) -> tuple[FloatArray, FloatArray]:
    """At most about 900 points in place of sorted ones: two a bin keep its mean and variance."""
    if len(position) <= 900:
        return position, mass
    by_mass = np.searchsorted(np.cumsum(mass), ndtr(np.linspace(-5, 5, 400)))
    by_value = np.searchsorted(position, np.linspace(position[0], position[-1], 60))
    at_gaps = np.argpartition(np.diff(position), -20)[-20:] + 1
    starts = np.unique(np.concatenate([by_mass, by_value, at_gaps]).clip(max=len(position) - 1))
    total = np.add.reduceat(mass, starts)
    mean = np.add.reduceat(mass * position, starts) / total
    offset = position - np.repeat(mean, np.diff(starts, append=len(position)))
    sd = np.sqrt(np.add.reduceat(mass * offset**2, starts) / total)
    pairs, which = np.unique(np.concatenate([mean - sd, mean + sd]), return_inverse=True)
    return pairs, np.bincount(which, np.tile(total / 2, 2)).astype(float)
