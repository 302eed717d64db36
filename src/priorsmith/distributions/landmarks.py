"""Where quadrature over a distribution should put the edges of its panels."""

import numpy as np

from ..numerics.arrays import FloatArray
from ..numerics.links import Link
from ..numerics.quadrature import ladder
from .base import Distribution
from .horseshoe import Horseshoe
from .line import LocationScale
from .linked import LinkedNormal
from .mixture import Mixture, stack_rows

_AROUND_COMPONENT = np.array([1.3, 3, 5.5, 10, 20, 40, 300, 1e4])


def scales_of(prior: Distribution, link: Link) -> list[tuple[FloatArray, FloatArray]]:
    """The position of each median and the width about it; and a finer width at any pole."""
    if isinstance(prior, LinkedNormal) and link.matches(prior.own_link):
        return [(prior.loc, prior.scale)]  # their quantiles may round to an end
    if isinstance(prior, LocationScale) and link.linear:
        pole = [(prior.loc, 1e-4 * prior.scale)] if isinstance(prior, Horseshoe) else []
        return [(prior.loc, prior.scale), *pole]
    left, middle, right = (
        np.clip(link.forward(prior.ppf(p)), *link.reach()) for p in (0.16, 0.5, 0.84)
    )
    return [(middle, (right - left) / 2)]


def breaks_of(prior: Distribution, link: Link) -> list[FloatArray]:
    """The positions of its kinks, and of any ends of its range that lie inside the link's."""
    places = (link.forward(place) for place in (*prior.support(), *prior.kinks()))
    return [place for place in places if np.isfinite(place).any()]


def landmarks(prior: Mixture, link: Link, most: int = 24) -> FloatArray:
    """(marks, rows): positions between which a mixture's cdf is smooth.

    Each component offers a ladder about its median. Of many, an evenly ranked few are kept.
    """
    offers: list[FloatArray] = []
    votes: list[FloatArray] = []
    for weights, part in prior.split():
        steps = list(np.moveaxis(ladder(*scales_of(part, link)[0], _AROUND_COMPONENT), -1, 0))
        flat = np.zeros(steps[0].shape)
        offers += [step + flat for step in (*steps, *breaks_of(part, link))]
        votes += [weights**0.25 + flat] * (len(offers) - len(votes))
    points, vote = np.broadcast_arrays(stack_rows(offers), stack_rows(votes))
    if len(points) > 3 * most:
        order = np.argsort(points, axis=0)
        rank = np.cumsum(np.take_along_axis(vote, order, 0), axis=0)
        picks = [(rank < share * rank[-1]).sum(axis=0) for share in np.linspace(0, 1, most)]
        points = np.take_along_axis(points, np.take_along_axis(order, np.array(picks), 0), 0)
    return np.clip(points, *link.reach())
