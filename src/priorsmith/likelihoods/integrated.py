"""The integrated likelihood: a sampling model with its nuisance parameter averaged out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from ..distributions import Distribution, as_distribution
from ..distributions.atoms import atoms_of, single
from ..distributions.landmarks import breaks_of, ladder_about
from ..distributions.mixture import Mixture
from ..errors import InputError, refuse_rows
from ..numerics.arrays import (
    EVERY,
    FloatArray,
    Floats,
    IntArray,
    blocks,
    log,
    log_sum_exp,
)
from ..numerics.links import IDENTITY, LOG, Link
from ..numerics.maxima import maximise
from ..numerics.quadrature import ladder, panel_rule, resolve
from ..numerics.threads import in_parallel
from .custom import Custom

MOST_ROWS = 20_000
_DIVERGES = 1e300  # stands for infinity, which a sum in logs cannot take
_IMPROPER = {"flat": IDENTITY, "log-flat": LOG}
_AROUND_PEAK = np.array([1, 2.2, 3.6, 5.5, 8, 11, 15, 21, 30, 50, 150, 1e3, 1e5])
_AROUND_PRIOR = np.array([1.5, 4, 12])
# A row's table: panels in asinh of the distance from its peak, each with a Chebyshev series.
_HALF = np.array([0.3, 0.7, 1.2, 1.8, 2.6, 3.5, 4.5, 6, 8, 10, 12, 14, 16, 18])
_EDGES = np.r_[-_HALF[::-1], 0, _HALF]
_NODES = chebyshev.chebpts1(12)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))


class Integrated(Custom):
    """Rows that each have a nuisance parameter of their own, which is averaged out.

    Parameters
    ----------
    log_density
        The function `log_density(theta, nuisance, **columns)`.
    prior
        The nuisance's: a distribution; a function from theta to one, where it depends on theta;
        or the improper "flat" (on the line) or "log-flat" (1 / nuisance, above 0).
    support, weights, **columns
        As for `Custom`.

    Examples
    --------
    A bias with variance 1 doubles the variance of this estimate.

    >>> def biased(theta, bias, estimate):
    ...     return ps.Normal(0, 1).logpdf(estimate - theta - bias)
    >>> study = ps.Integrated(biased, ps.Normal(0, 1), estimate=[3.0])
    >>> ps.posterior(study, ps.Normal(0, 1)).mean().round(3)
    array([1.])
    """

    def __init__(
        self,
        log_density: Callable[..., FloatArray],
        prior: Any,
        *,
        support: tuple[float | None, float | None] = (None, None),
        weights: Any = None,
        **columns: Any,
    ) -> None:
        if max(map(np.size, columns.values()), default=0) > MOST_ROWS:
            raise InputError(f"an integrated likelihood takes at most {MOST_ROWS:,} rows")
        self.table: FloatArray | None = None
        super().__init__(_Integral(log_density, prior), support=support, weights=weights, **columns)
        # The integral is far too dear to repeat inside other integrals, so it is tabulated once.
        with np.errstate(all="ignore"):
            self.unit = np.nan_to_num(self.normal_approximation().se, nan=1, posinf=1)
            grid = ladder(self.peak, self.unit, np.array([0.5, 1.5])).T
            self.centre = maximise(
                lambda at, own: self[own].log_density(self.link.inverse(at)), grid, 1e-9
            ).place
            # Beside an infinite spike, the slightest step loses much of the height.
            close = ladder(self.centre, self.unit, np.array([1e-6])).T
            left, top, right = self.log_density(self.link.inverse(close))
            spiked = top - np.maximum(left, right) > 1
            refuse_rows(
                spiked,
                np.full(len(self), np.inf),
                "log_density",
                "its highest value must be finite",
            )
            self.table = self._tabulate()
        self.peak, self.row = self.centre, np.arange(len(self))
        self.__dict__["column_names"] = (*self.column_names, "row")

    def _tabulate(self) -> FloatArray:
        """(terms, panels, rows). A panel whose series does not die out is NaN, and left exact."""
        nodes = _EDGES[:-1] + np.diff(_EDGES) * (_NODES[:, None] + 1) / 2
        position = self.centre + self.unit * np.sinh(nodes)[..., None]
        values = self.log_density(self.link.inverse(np.clip(position, *self.link.reach())))
        series = np.einsum("kn,n...->k...", _TO_SERIES, values)
        drop = np.nanmax(values, axis=(0, 1), initial=-np.inf) - values.max(axis=0)
        return np.where(np.abs(series[-2:]).sum(axis=0) < 1e-7 * (1 + drop**2), series, np.nan)

    def log_density(self, theta: Floats) -> FloatArray:
        if self.table is None:
            return super().log_density(theta)
        row = self.row.astype(np.intp) % self.table.shape[-1]  # a stand-in row holds 1.0
        with np.errstate(all="ignore"):
            place = np.arcsinh((self.link.forward(theta) - self.centre[row]) / self.unit[row])
            panel = np.clip(np.searchsorted(_EDGES, place) - 1, 0, len(_EDGES) - 2)
            t = 2 * (place - _EDGES[panel]) / np.diff(_EDGES)[panel] - 1
            values = chebyshev.chebval(t, self.table[:, panel, row], tensor=False)
            left = ~(np.abs(t) <= 1) | np.isnan(values)
            if left.any():
                own = {k: np.broadcast_to(v, left.shape)[left] for k, v in self.inputs.items()}
                values[left] = self.function(np.broadcast_to(theta, left.shape)[left], **own)
        return np.where(np.isnan(values), -np.inf, values)


class _Integral:
    """The log of the integral over the nuisance parameter, at any theta and rows."""

    def __init__(self, log_density: Callable[..., FloatArray], prior: Any) -> None:
        if isinstance(prior, str) and prior not in _IMPROPER:
            raise InputError(f"an improper prior is 'flat' or 'log-flat', got {prior!r}")
        self.log_density, self.prior = log_density, prior
        self.places, self.share = np.empty(0), 1.0  # of its atoms, and of its density
        if not (isinstance(prior, str) or callable(prior)):
            self.places, self.masses, smooth = atoms_of(single(prior))
            self.prior = None
            if smooth:
                weights = np.concatenate([own for own, _ in smooth])
                self.share = weights.sum()
                self.prior = Mixture.of(weights / self.share, *(part for _, part in smooth))

    def __call__(self, theta: FloatArray, **columns: FloatArray) -> FloatArray:
        arrays = np.broadcast_arrays(theta, *columns.values())
        flat = [array.reshape(-1, 1) for array in arrays]

        def block(part: slice) -> FloatArray:
            theta, *values = (array[part] for array in flat)
            with np.errstate(all="ignore"):
                return self._integrate(theta, dict(zip(columns, values, strict=True)))

        pieces = in_parallel(block, blocks(len(flat[0]), 300 + len(self.places)))
        return np.concatenate(pieces).reshape(arrays[0].shape)

    def _integrate(self, theta: FloatArray, columns: dict[str, FloatArray]) -> FloatArray:
        def likelihood(nuisance: FloatArray, which: IntArray | slice = EVERY) -> FloatArray:
            own = {name: column[which] for name, column in columns.items()}
            values = np.asarray(self.log_density(theta[which], nuisance, **own), dtype=float)
            values = np.broadcast_to(
                values, np.broadcast_shapes(theta[which].shape, nuisance.shape)
            )
            return np.where(np.isnan(values), -np.inf, values)

        terms = [likelihood(self.places) + log(self.masses)] if len(self.places) else []
        if self.prior is not None:
            terms.append(self._continuous(likelihood, theta) + np.log(self.share))
        total = log_sum_exp(np.hstack(terms).T)
        return np.where(total >= _DIVERGES, np.inf, total)

    def _continuous(self, likelihood: Callable[..., FloatArray], theta: FloatArray) -> FloatArray:
        """Log terms of a quadrature whose panels follow the integrand's peak, and the prior."""
        prior = as_distribution(self.prior(theta)) if callable(self.prior) else self.prior
        link = _IMPROPER[prior] if isinstance(prior, str) else Link(*prior.support())
        marks, start = _marks(prior, link, len(theta))
        reach = link.reach()

        def integrand(position: FloatArray, which: IntArray | slice = EVERY) -> FloatArray:
            if isinstance(prior, str):
                return likelihood(link.inverse(position), which)
            own = prior[which] if prior.batch_shape and which is not EVERY else prior
            scale = link if own is prior else Link(*own.support())
            nuisance = scale.inverse(position)
            return likelihood(nuisance, which) + own.logpdf(nuisance) + scale.log_slope(position)

        peak = maximise(lambda at, own: integrand(at.T, own).T, np.clip(start, *reach).T, floor=1)
        around = ladder(peak.place, peak.width, _AROUND_PEAK)
        edges, values = resolve(integrand, np.sort(np.clip(np.hstack([around, marks]), *reach)))
        terms = (values + log(panel_rule(edges)[1])).reshape(len(theta), -1)
        if isinstance(prior, str):  # an integrand that has not died out at an end diverges
            ends = integrand(np.array([reach]) + 0 * theta).max(axis=1, keepdims=True)
            dies = (ends < terms.max(axis=1, keepdims=True) - 10) | (ends == -np.inf)
            terms = np.where(dies, terms, _DIVERGES)
        return terms


def _marks(prior: Distribution | str, link: Link, count: int) -> tuple[FloatArray, FloatArray]:
    """Panel edges that resolve the prior, and a wider ladder on which to look for the peak."""
    far, rows = np.geomspace(0.5, 1e12 if link.linear else 1e3, 16), np.zeros((count, 1))
    if isinstance(prior, str):
        return rows + ladder(0, 1, _AROUND_PRIOR), rows + ladder(0, 1, far)
    near, wide = (list(ladder_about(prior, link, rungs)) for rungs in (_AROUND_PRIOR, far))
    for part in prior.parts if isinstance(prior, Mixture) else [prior]:
        near += breaks_of(part, link)
    # A prior for each theta has a mark for each; a mixture has a break for each component.
    shape = (-1, 1) if prior.batch_shape else (1, -1)
    edges, start = (np.hstack([rows + np.reshape(m, shape) for m in own]) for own in (near, wide))
    return edges, start
