"""Bounds for a finished fit, from its draws: their density over the prior is the likelihood.

With the other parameters integrated out under their own priors, that likelihood is all that a
contamination of this parameter's prior can meet. So the exact bounds apply to it, with no refit.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtr

from ..distributions import Distribution
from ..errors import InputError, RowNote
from ..likelihoods import Custom
from ..numerics.arrays import BoolArray, FloatArray, present
from ..numerics.autocorrelation import effective_draws
from ..numerics.links import IDENTITY, LOG, LOGIT, Link
from ..numerics.newton import Taylor, ascend
from .extremes import Event
from .ranges import Bounds, PosteriorRange, Quantity

FEWEST_DRAWS = 100
_PRICE = 3.0  # nats that a further coefficient must add
BasisFunctions = Callable[[FloatArray], NDArray[np.floating]]  # from values to a row for each


class Curve(NamedTuple):
    """One parameter's log likelihood, less the log marginal, over the range of its draws."""

    values: FloatArray
    heights: FloatArray
    mean: float  # of the draws
    sd: float
    slopes: FloatArray  # outward at the low and the high end, for each sd
    rising: BoolArray  # whether it may still rise beyond each end, and so without limit
    at_limit: BoolArray  # whether each end is that of the parameter's range

    def __call__(self, theta: FloatArray) -> FloatArray:
        """A straight tail is the highest that a log-concave likelihood can have.

        A rising one is cut short instead, since the posterior has no mass there.
        """
        below, above = np.where(self.rising, -4, np.minimum(self.slopes, -0.1)) / self.sd
        beyond = theta - np.clip(theta, self.values[0], self.values[-1])
        tail = np.where(beyond < 0, below, above) * np.abs(beyond)
        return np.interp(theta, self.values, self.heights) + tail

    def unreached(self, epsilon: float) -> BoolArray:
        """For each side, whether the worst contamination may lie beyond the draws."""
        pull = (self.values - self.mean) * expit(logit(epsilon) + self.heights)
        worst_at_end = [pull[0] < 0.9 * pull.min(), pull[-1] > 0.9 * pull.max()]
        return (worst_at_end | self.rising) & ~self.at_limit & (epsilon > 0)


class ImpliedLikelihood(Custom):
    """A row for each column of draws (count, elements), under one prior or one for each."""

    noun = "parameter"

    def __init__(
        self, names: Sequence[str], draws: FloatArray, prior: Distribution, epsilon: float
    ) -> None:
        low, high = np.min(prior.support()[0]), np.max(prior.support()[1])
        link = IDENTITY if low < 0 else LOGIT if (low, high) == (0, 1) else LOG
        each = prior.map(lambda value: value, (len(names),))
        curves = [_curve(name, draws[:, j], each[j], link) for j, name in enumerate(names)]
        self.curves, self.epsilon = curves, epsilon
        support = float(link.low), float(link.high)
        super().__init__(partial(_heights, curves), support=support, element=np.arange(len(curves)))

    def row_notes(self) -> list[RowNote]:
        """The rows whose bounds the draws cannot tell."""
        curves = [self.curves[int(index)] for index in self.observed]
        unreached = np.array([curve.unreached(self.epsilon) for curve in curves])
        rising, notes = np.array([curve.rising for curve in curves]), []
        for side, word in enumerate(("below", "above")):
            start = f"the draws do not reach far enough {word} to tell:"
            unbounded = "the likelihood is not yet falling there, so refit with a wider prior"
            notes += [
                RowNote(unreached[:, side] & rising[:, side], f"{start} {unbounded}"),
                RowNote(
                    unreached[:, side] & ~rising[:, side], f"{start} that bound is extrapolated"
                ),
            ]
        return [note for note in notes if note.rows.any()]


def _heights(curves: Sequence[Curve], theta: FloatArray, element: FloatArray) -> FloatArray:
    theta, element = np.broadcast_arrays(theta, element)
    heights = np.empty(theta.shape)
    for index in np.unique(element):
        own = element == index
        heights[own] = curves[int(index)](theta[own])
    return heights


def _curve(name: str, draws: FloatArray, prior: Distribution, link: Link) -> Curve:
    """Lindsey's method: a Poisson regression of the draws' histogram, offset by the prior."""
    if len(draws) < FEWEST_DRAWS:
        raise InputError(f"bounds need at least {FEWEST_DRAWS} draws of {name!r}, got {len(draws)}")
    low, high = prior.support()
    if (outside := (draws < low) | (draws > high)).any():
        raise InputError(
            f"{name!r} has a draw of {draws[outside][0]:.6g}, outside the prior's range of "
            f"{low:g} to {high:g}: give the prior that this fit used"
        )
    inner = draws[(draws > link.low) & (draws < link.high)]  # a file may round one onto a limit
    positions = link.forward(np.clip(draws, inner.min(), inner.max()))
    marks = np.quantile(positions, ndtr(np.linspace(-3, 3, 49)), method="nearest")
    reached = np.union1d(marks, np.linspace(positions.min(), positions.max(), 61))
    # That no draw lies just beyond the last ones is evidence too.
    beyond = np.arange(1, 9) * np.ptp(reached) / 60
    edges = np.unique(
        np.clip(np.r_[reached[0] - beyond, reached, reached[-1] + beyond], *link.reach())
    )
    counts = np.bincount(np.searchsorted(edges[1:-1], positions), minlength=len(edges) - 1)
    cuts = link.inverse(edges)
    below, above = prior.cdf(cuts), prior.sf(cuts)
    masses = np.where(below[1:] < 0.5, np.diff(below), -np.diff(above))
    if counts[masses <= 0].sum() > 1:
        raise InputError(f"{name!r} has draws where the prior has no mass: give the fit's own")
    held = masses > 0
    middles, offset = link.inverse((edges[1:] + edges[:-1]) / 2)[held], np.log(masses[held])

    effective = float(effective_draws(positions[:, None])[0])
    fits = []
    for bases in _bases(cuts, positions, link):
        scores = []
        for basis in bases:
            fit, coefficients = _poisson_fit(basis(middles), counts[held] / len(draws), offset)
            scores.append(effective * fit - _PRICE * len(coefficients))
            fits.append((scores[-1], basis, coefficients))
            if np.argmax(scores) < len(scores) - 2:
                break
    _, basis, coefficients = max(fits, key=lambda each: each[0])

    steps = np.arange(len(reached))
    values = np.unique(link.inverse(np.interp(np.linspace(0, steps[-1], 2000), steps, reached)))
    heights, sd = basis(values) @ coefficients, float(draws.std())
    inward = np.interp(values[[0, -1]] + [sd / 4, -sd / 4], values, heights)
    slopes = 4 * (heights[[0, -1]] - inward)
    at_limit = np.array([values[0] - link.low, link.high - values[-1]]) < sd / 4
    noise = 12 / np.sqrt(effective)  # about two standard errors of such a slope
    rising = (slopes > -noise) & (heights[[0, -1]] > heights.max() - 1.5) & ~at_limit
    return Curve(values, heights, float(draws.mean()), sd, slopes, rising, at_limit)


def _bases(cuts: FloatArray, positions: FloatArray, link: Link) -> Iterator[list[BasisFunctions]]:
    """Lists of nested bases: polynomials on several scales, and the conjugate forms."""
    lower, middle, upper = np.quantile(positions, [0.05, 0.5, 0.95])
    width = upper - lower or positions.std()
    scales = [link.forward, lambda x: np.arcsinh((link.forward(x) - middle) / width)]

    def polynomial(scale: Callable[[FloatArray], FloatArray], degree: int) -> BasisFunctions:
        return lambda x: legvander(np.interp(scale(x), scale(cuts[[0, -1]]), [-1, 1]), degree)

    def power_and(other: Callable[[FloatArray], FloatArray]) -> list[BasisFunctions]:
        return [lambda x: np.c_[polynomial(np.log, 1)(x), polynomial(other, 1)(x)[:, 1]]]

    for scale in scales if link.linear else [*scales, IDENTITY.forward]:
        yield [polynomial(scale, degree) for degree in range(2, 9)]
    if link.finite:
        yield power_and(lambda x: -np.log1p(-x))
    elif link.half_line:
        yield from map(power_and, (IDENTITY.forward, lambda x: -1 / x, lambda x: -(x**-2)))


def _poisson_fit(
    columns: NDArray[np.floating], shares: FloatArray, offset: FloatArray
) -> tuple[float, FloatArray]:
    """The mean log likelihood and the coefficients, from a least-squares start."""

    def local(coefficients: FloatArray) -> Taylor:
        logs = np.clip(columns @ coefficients + offset, -200, 20)
        means = np.exp(logs)
        bend = (columns.T * means) @ columns
        return Taylor(shares @ logs - means.sum(), (shares - means) @ columns, -bend, bend)

    root = np.sqrt(shares + 1e-4)
    start = np.linalg.lstsq(columns * root[:, None], (2 * np.log(root) - offset) * root)[0]
    found = ascend(local, start, steps=30)
    return float(found.value), found.point


@dataclass(frozen=True, eq=False, repr=False)
class RangeFromDraws(PosteriorRange):
    """Where the likelihood still rises at the last draw, any value beyond could take over."""

    curves: Sequence[Curve] = ()

    def bounds_of(self, quantities: Sequence[Quantity]) -> list[Bounds]:
        within = super().bounds_of(quantities)
        return [self._beyond(own, *asked) for own, asked in zip(within, quantities, strict=True)]

    def _beyond(self, within: Bounds, event: Event | None, level: float | None) -> Bounds:
        base, lowest, highest, flip = within
        link = self.posterior.data.link
        for side, limit in enumerate((link.low, link.high)):
            rising = np.array([curve.rising[side] for curve in self.curves])
            last = np.array([curve.values[-side] for curve in self.curves])
            start, stop = (last, limit) if side else (limit, last)
            least, most = start, stop
            if event is not None:
                least = 1.0 * ((event.low <= start) & (stop <= event.high))
                most = 1.0 * ((event.low < stop) & (start < event.high))
            if self.epsilon > 0:
                lowest = np.where(rising, np.minimum(lowest, least), lowest)
                highest = np.where(rising, np.maximum(highest, most), highest)
            if level is not None:
                crosses = np.where(base < level, most >= level, least < level)
                flip = np.where(rising & crosses, np.nan, present(flip))
        return Bounds(base, lowest, highest, flip)
