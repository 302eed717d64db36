"""The integrated likelihood: a sampling model with its nuisance parameter averaged out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts1

from ..distributions import LogNormal, Mixture, Normal, as_distribution
from ..distributions.atoms import single
from ..distributions.mixture import stack_rows
from ..errors import InputError, refuse_rows
from ..likelihoods import Custom, NormalApproximation
from ..numerics.arrays import FloatArray, Floats, blocks, log, log_sum_exp
from ..numerics.links import IDENTITY, LOG, Link
from ..numerics.polynomials import polynomial_at, powers_through, series_through
from ..numerics.quadrature import ladder
from ..numerics.special import LOG_ROOT_2PI
from ..numerics.threads import in_parallel
from ..progress import working
from .quadrature import integrate

MOST_ROWS = 20_000
_THETA = "the value of theta"  # as a column, by a name that no argument has
# An improper prior is a normal on its link scale, so wide that it is flat to all digits.
_IMPROPER = {"flat": (IDENTITY, Normal(0, 1e15)), "log-flat": (LOG, LogNormal(0, 1e7))}
# A row's table: panels in asinh of the distance from its peak, each with a polynomial.
_HALF = np.array([0.3, 0.7, 1.2, 1.8, 2.6, 3.5, 4.5, 6, 8, 10, 12, 14, 16, 18])
_EDGES = np.r_[-_HALF[::-1], 0, _HALF]
_NODES = chebpts1(12)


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

    @working("Integrating")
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
        self.centre, self.unit = self.peak, np.nan_to_num(self.width, nan=1, posinf=1)
        with np.errstate(all="ignore"):
            # Beside an infinite spike, the slightest step loses much of the height.
            left, top, right = self._heights(ladder(self.centre, self.unit, np.array([1e-6])).T)
            top[top - np.maximum(left, right) > 1] = np.inf
            refuse_rows(top == np.inf, top, "log_density", "its highest value must be finite")
            self.table = self._tabulate()
        self.row = np.arange(len(self))
        self.__dict__["column_names"] = (*self.column_names, "row")

    def _tabulate(self) -> FloatArray:
        """(terms, panels, rows). A panel whose series does not die out is NaN, and left exact."""
        nodes = _EDGES[:-1] + np.diff(_EDGES) * (_NODES[:, None] + 1) / 2
        position = self.centre + self.unit * np.sinh(nodes)[..., None]
        values = self._heights(np.clip(position, *self.link.reach()))
        series = series_through(_NODES, values)
        drop = np.nanmax(values, axis=(0, 1), initial=-np.inf) - values.max(axis=0)
        settled = np.abs(series[-2:]).sum(axis=0) < 1e-7 * (1 + drop**2)
        return np.where(settled, powers_through(_NODES, values), np.nan)

    def log_density(self, theta: Floats) -> FloatArray:
        if self.table is None:
            return super().log_density(theta)
        row = self.row.astype(np.intp) % self.table.shape[-1]  # a stand-in row holds 1.0
        with np.errstate(all="ignore"):
            place = np.arcsinh((self.link.forward(theta) - self.centre[row]) / self.unit[row])
            panel = np.clip(np.searchsorted(_EDGES, place) - 1, 0, len(_EDGES) - 2)
            t = 2 * (place - _EDGES[panel]) / np.diff(_EDGES)[panel] - 1
            values = polynomial_at(self.table[:, panel, row], t)
            left = ~(np.abs(t) <= 1) | np.isnan(values)
            if left.any():
                own = {k: np.broadcast_to(v, left.shape)[left] for k, v in self.inputs.items()}
                values[left] = self.function(np.broadcast_to(theta, left.shape)[left], **own)
        return np.where(np.isnan(values), -np.inf, values)


class _GivenTheta(Custom):
    """Rows at known values of theta, as a likelihood of the nuisance."""

    def __init__(
        self, function: Callable[..., FloatArray], link: Link | None, columns: dict[str, FloatArray]
    ) -> None:
        """Its peak is sought about the prior; or about 0, on an improper prior's `link`."""
        stored = {f"column {name}": column for name, column in columns.items()}
        self.function, self.arguments, self.link = function, tuple(columns), link or IDENTITY
        self.start = 0.0 if link else np.nan
        self.__dict__.update(stored, column_names=tuple(stored))

    def normal_approximation(self) -> NormalApproximation:
        ones = np.ones(self.observed.shape)
        return NormalApproximation(self.start * ones, ones)


class _Integral:
    """The log of the integral over the nuisance parameter: Bayes' rule, with theta held."""

    def __init__(self, log_density: Callable[..., FloatArray], prior: Any) -> None:
        self.log_density, self.improper = log_density, None
        if isinstance(prior, str):
            if prior not in _IMPROPER:
                raise InputError(f"an improper prior is 'flat' or 'log-flat', got {prior!r}")
            self.improper, prior = _IMPROPER[prior]
        self.prior = prior if callable(prior) else single(prior)

    def __call__(self, theta: FloatArray, **columns: FloatArray) -> FloatArray:
        arrays = np.broadcast_arrays(theta, *columns.values())
        named = {name: own.ravel() for name, own in zip((_THETA, *columns), arrays, strict=True)}
        rows = _GivenTheta(self._given_theta, self.improper, named)
        pieces = in_parallel(lambda block: self._integrate(rows[block]), blocks(len(rows), 100))
        return np.concatenate(pieces).reshape(arrays[0].shape)

    def _given_theta(self, nuisance: FloatArray, /, **columns: FloatArray) -> FloatArray:
        theta = columns.pop(_THETA)
        values = self.log_density(theta, nuisance, **columns)
        return np.broadcast_to(values, np.broadcast_shapes(theta.shape, np.shape(nuisance)))

    @np.errstate(all="ignore")
    def _integrate(self, rows: _GivenTheta) -> FloatArray:
        prior = as_distribution(self.prior(rows.observed)) if callable(self.prior) else self.prior
        mixture = Mixture.lift(prior, 1)
        updates = (
            rows.update(own) or integrate(rows, own, posterior=False) for own in mixture.parts
        )
        total = log_sum_exp(stack_rows([each for each, _ in updates]) + log(mixture.weights))
        if self.improper is None:
            return total
        total += np.log(prior.parameters["scale"]) + LOG_ROOT_2PI
        # An integrand that has not died out at an end diverges.
        ends = rows.log_density(self.improper.inverse(np.array(self.improper.reach())[:, None]))
        return np.where((ends > total - 10).any(axis=0), np.inf, total)
