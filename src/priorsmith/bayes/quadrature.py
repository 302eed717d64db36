"""The fallback for every likelihood and prior that have no conjugate form."""

from collections.abc import Callable

import numpy as np

from ..distributions import Distribution, Tabulated
from ..distributions.landmarks import breaks_of, ladder_about
from ..errors import InputError
from ..likelihoods import Likelihood
from ..likelihoods.base import NORMAL_ON_LINK
from ..numerics.arrays import FloatArray, Floats, IntArray
from ..numerics.links import Link
from ..numerics.maxima import maximise
from ..numerics.quadrature import ORDER, bell_integral, ladder, resolve
from ..numerics.special import LOG_ROOT_2PI
from ..numerics.threads import make_room

# Panel edges, in widths from the integrand's peak and from each factor's own centre.
_AROUND_PEAK = np.array([1.3, 3, 5.3, 9, 17, 40])
_AROUND_FACTOR = np.array([0.5, 1.5, 3, 6, 15, 50, 200, 1e3, 1e4, 1e6])
_FARTHEST = 1e9


def log_integral(data: Likelihood, components: Distribution) -> FloatArray:
    """The first result of `integrate`. Where the product is a bell, a few nodes give it."""
    if not _stays_concave(data, components):
        return integrate(data, components)[0]
    loc, scale = components.parameters.values()
    estimate, se, _ = data.normal_approximation()
    with np.errstate(all="ignore"):
        spread = np.hypot(scale, se)

        def log_product(z: FloatArray) -> FloatArray:
            return data.log_density(data.link.inverse(loc + scale * z)) - z * z / 2

        centre = (estimate - loc) * (scale / spread**2)
        found, settled = bell_integral(log_product, centre, se / spread)
        found -= LOG_ROOT_2PI
    if not settled.all():
        pairs = _pairs(data, components, lambda values: values[~settled])
        found[~settled] = integrate(*pairs)[0]
    return found


def _stays_concave(data: Likelihood, components: Distribution) -> bool:
    """Whether the prior is normal on the scale where the log likelihood is concave."""
    return data.log_concave and type(components) is NORMAL_ON_LINK[data.link.name]


def _pairs(
    data: Likelihood, components: Distribution, arrange: Callable[[FloatArray], FloatArray]
) -> tuple[Likelihood, Distribution]:
    """Rows and components, broadcast against each other and then arranged alike."""
    shape = _shape(data, components)
    columns = {name: arrange(np.broadcast_to(own, shape)) for name, own in data.columns.items()}
    return data.replace(**columns), components.map(arrange, shape)


def _shape(data: Likelihood, components: Distribution) -> tuple[int, ...]:
    return np.broadcast_shapes(components.batch_shape, *(c.shape for c in data.columns.values()))


def integrate(
    data: Likelihood,
    components: Distribution,
    log_factor: Callable[[Likelihood, FloatArray], FloatArray] | None = None,
) -> tuple[FloatArray, Tabulated]:
    """The log integral of each component times each row's likelihood, and the posterior.

    Gauss-Legendre panels on the link scale of the range that the two share. Their edges follow
    the product's peak and both factors, so neither a narrow likelihood nor a second mode is
    missed, and are split where the product is lopsided.
    `log_factor` puts another function of a row and theta in the likelihood's place.
    """
    make_room()
    shape = _shape(data, components)
    # A line for each pair of a row and a component, and an axis for the nodes.
    rows, prior = _pairs(data, components, lambda v: v.reshape(-1, 1, *v.shape[len(shape) :]))
    low, high = prior.support()
    low, high = np.maximum(low, data.link.low), np.minimum(high, data.link.high)
    link = Link(low, high)
    if np.any(low >= high):
        raise InputError(f"the prior has no mass where {type(data).__name__} data allow it")
    # On its own link a prior needs no value of theta, so it is followed even where theta rounds to
    # an end of its range. A very wide prior has much of its mass there.
    own_link = components.own_link is not None and link.matches(components.own_link)
    reach = (-_FARTHEST, _FARTHEST if link.finite else 700.0) if own_link else link.reach()

    def log_product(position: FloatArray, which: IntArray | slice = slice(None)) -> FloatArray:
        some, own, scale = rows, prior, link
        if not isinstance(which, slice):
            some, own = rows[which], prior[which]
            scale = Link(*(end[which] if np.ndim(end) else end for end in (low, high)))
        theta = scale.inverse(position)
        factor = some.log_density(theta) if log_factor is None else log_factor(some, theta)
        if own_link:
            return factor + own.linked_logpdf(position)
        return factor + own.logpdf(theta) + scale.log_slope(position)

    with np.errstate(all="ignore"):
        concave = log_factor is None and _stays_concave(data, components)  # the peak tells it all
        rungs = _AROUND_FACTOR[1:2] if concave else _AROUND_FACTOR
        of_prior = [*ladder_about(prior, link, rungs), *breaks_of(prior, link)]
        marks = _sorted(reach, _of_data(rows, link, rungs), *np.broadcast_arrays(*of_prior))
        if concave:  # between marks that differ in the last bit, a slope is only rounding error
            marks = marks if link.linear else marks.round(9)
        peak = maximise(lambda at, own: log_product(at.T, own).T, marks.T, floor=1)
        around = ladder(peak.place, peak.width, _AROUND_PEAK)
        edges = _sorted(reach, around) if concave else _sorted(reach, around, marks)
        # Theta's variance comes from where the link is steep, however little mass lies there.
        standard = Link(*np.where(link.bounded, [0, 1], [-np.inf, np.inf]))
        log_square = None if link.linear else lambda at: 2 * standard.log_slope(at)
        edges, values = resolve(log_product, edges, log_square)
        limits = Link(*(np.reshape(end, shape) if np.ndim(end) else end for end in (low, high)))
        edges, values = edges.reshape(*shape, -1), values.reshape(*shape, -1, ORDER)
        return Tabulated.normalised(limits, edges, values)


def _of_data(data: Likelihood, link: Link, rungs: FloatArray) -> FloatArray:
    estimate, se, _ = data.normal_approximation()
    marks = ladder(estimate, se, rungs)[:, 0]
    if link.matches(data.link):
        return marks
    return link.forward(data.link.inverse(marks))


def _sorted(reach: tuple[Floats, Floats], *groups: FloatArray) -> FloatArray:
    return np.sort(np.clip(np.hstack(groups), *reach))
