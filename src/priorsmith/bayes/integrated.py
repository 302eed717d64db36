"""The integrated likelihood: a sampling model with its nuisance parameter averaged out."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..distributions import Distribution, LogNormal, Mixture, Normal, as_distribution
from ..distributions.atoms import single
from ..distributions.landmarks import scales_of
from ..distributions.mixture import stack_rows
from ..errors import InputError, refuse_rows
from ..likelihoods import Custom, NormalApproximation
from ..numerics.arrays import (
    EVERY,
    BoolArray,
    FloatArray,
    Floats,
    IntArray,
    blocks,
    log,
    log_sum_exp,
)
from ..numerics.links import IDENTITY, LOG, Link
from ..numerics.maxima import maximise
from ..numerics.piecewise import PiecewisePolynomials
from ..numerics.quadrature import ladder, near_normal_integral, sinh_integral
from ..numerics.special import LOG_ROOT_2PI
from ..numerics.threads import in_parallel
from ..progress import working
from .quadrature import VAST, SharedRange, integrate

MOST_ROWS = 20_000
_THETA = "the value of theta"  # as a column, by a name that no argument has
# An improper prior is a normal on its link scale, so wide that it is flat to all digits.
_IMPROPER = {"flat": (IDENTITY, Normal(0, 1e15)), "log-flat": (LOG, LogNormal(0, 1e7))}
# A row's table has asinh of its drop from the peak, by asinh twice over of the distance from it.
_REACH, _PANELS = 3.6, 10  # the first is 4e7 widths
_LINEAR = 30.0  # nats, up to which a drop is tabulated much as it is
# Where a nuisance's mode is first sought, in its prior's widths.
_SCAN = ladder(0.0, 1.0, np.r_[0.7, 2, 5, 15, np.geomspace(60, 1e9, 6)])
_GAP = 2e-5  # for `sinh_integral`; it is strict, since a user's function may have a kink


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

    rungs = 20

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
        self.table: PiecewisePolynomials | None = None
        super().__init__(_Integral(log_density, prior), support=support, weights=weights, **columns)

    @np.errstate(all="ignore")
    def _refine_peaks(self, closed: BoolArray) -> None:
        """The integral is far too dear to repeat inside other integrals, so it is tabulated."""
        super()._refine_peaks(closed)
        self.centre, self.unit = self.peak, np.nan_to_num(self.width, nan=1, posinf=1)
        # Beside an infinite spike, the slightest step loses much of the height.
        left, self.top, right = self._heights(ladder(self.centre, self.unit, np.array([1e-6])).T)
        self.top[self.top - np.maximum(left, right) > 1] = np.inf
        refuse_rows(self.top == np.inf, self.top, "log_density", "its highest value must be finite")
        self.table, self.row = self._tabulate(), np.arange(len(self))
        self.__dict__["column_names"] = (*self.column_names, "row")

    def _tabulate(self) -> PiecewisePolynomials:
        def drops(place: FloatArray, rows: IntArray) -> FloatArray:
            position = self.centre[rows] + self.unit[rows] * np.sinh(np.sinh(_REACH * place))
            heights = self._heights(np.clip(position, *self.link.reach()), rows)
            return np.arcsinh((self.top[rows] - heights) / _LINEAR)

        def tolerance(values: FloatArray) -> FloatArray:
            least = _LINEAR * np.sinh(values.min(axis=0))
            return 1e-7 / _LINEAR * (1 + least.clip(0, 10) ** 2)

        return PiecewisePolynomials.fitting(drops, tolerance, len(self), _PANELS)

    def log_density(self, theta: Floats) -> FloatArray:
        if self.table is None:
            return super().log_density(theta)
        row = self.row.astype(np.intp) % len(self.top)  # a stand-in row holds 1.0
        with np.errstate(all="ignore"):
            distance = (self.link.forward(theta) - self.centre[row]) / self.unit[row]
            drops = self.table.at(np.arcsinh(np.arcsinh(distance)) / _REACH, row)
            values = self.top[row] - _LINEAR * np.sinh(drops)
            left = np.isnan(values)
            if left.any():
                own = {k: np.broadcast_to(v, left.shape)[left] for k, v in self.inputs.items()}
                exact = self.function(np.broadcast_to(theta, left.shape)[left], **own)
                values[left] = np.fmax(exact, -np.inf)
        return values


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
        pieces = in_parallel(lambda block: self._integrate(rows[block]), blocks(len(rows), 20))
        return np.concatenate(pieces).reshape(arrays[0].shape)

    def _given_theta(self, nuisance: FloatArray, /, **columns: FloatArray) -> FloatArray:
        theta = columns.pop(_THETA)
        values = self.log_density(theta, nuisance, **columns)
        return np.broadcast_to(values, np.broadcast_shapes(theta.shape, np.shape(nuisance)))

    @np.errstate(all="ignore")
    def _integrate(self, rows: _GivenTheta) -> FloatArray:
        prior = as_distribution(self.prior(rows.observed)) if callable(self.prior) else self.prior
        mixture = Mixture.lift(prior, 1)
        each = [_log_marginals(rows, part) for part in mixture.parts]
        total = log_sum_exp(stack_rows(each) + log(mixture.weights))
        if self.improper is None:
            return total
        total += np.log(prior.parameters["scale"]) + LOG_ROOT_2PI
        # An integrand that has not died out at an end diverges.
        ends = rows.log_density(self.improper.inverse(np.array(self.improper.reach())[:, None]))
        return np.where((ends > total - 10).any(axis=0), np.inf, total)


def _log_marginals(rows: _GivenTheta, part: Distribution) -> FloatArray:
    """(components, rows): by a fixed rule where that will do, and else adaptively."""
    if updated := rows.update(part):
        return updated[0]
    shape = np.broadcast_shapes(rows.batch_shape, part.batch_shape)
    rows = rows.map(np.ravel, shape)
    prior = part.map(lambda value: value.reshape(1, -1, *value.shape[2:]), shape)
    found = _about_the_mode(rows, prior)
    if len(left := np.flatnonzero(~np.isfinite(found))):
        for some in (left[block] for block in blocks(len(left), 100)):
            found[some] = integrate(rows[some], prior[:, some], posterior=False)[0]
    return found.reshape(shape)


def _about_the_mode(rows: _GivenTheta, prior: Distribution) -> FloatArray:
    """NaN for an integrand that has a kink or several modes."""
    shared = SharedRange.of(rows, prior)

    def log_product(position: FloatArray, which: IntArray | slice = EVERY) -> FloatArray:
        density = shared[which].log_density(prior[:, which], position)
        return density + rows[which].log_density(shared[which].link.inverse(position))

    centre, width = scales_of(prior, shared.link)[0] if np.isnan(rows.start) else (rows.start, 1)
    grid = np.clip(centre + width * _SCAN[:, None] + np.zeros(len(rows)), *shared.reach)
    heights = np.fmax(log_product(grid), -np.inf)
    best = heights.argmax(axis=0)
    before = np.arange(1, len(grid))[:, None] <= best
    steps = np.diff(heights, axis=0)
    several = np.where(before, steps < 0, steps > 0).any(axis=0)
    three = np.clip(best, 1, len(grid) - 2) + np.arange(-1, 2)[:, None], np.arange(len(rows))
    height, place, width = maximise(log_product, grid[three], 0.5, values=heights[three])
    found = near_normal_integral(log_product, place, width)
    found = np.where(height < -VAST, height + np.log(width), found)
    if len(left := np.flatnonzero(np.isnan(found) & ~several)):
        own = partial(log_product, which=left)
        found[left] = sinh_integral(own, place[left], 2 * width[left], (-3.6, 3.6), 97, _GAP)
    return np.where(several, np.nan, found)
