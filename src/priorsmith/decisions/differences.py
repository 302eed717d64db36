"""The distribution of one uncertain quantity less another: the question behind two arms."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..distributions import Distribution, Mixture, Normal, Point, as_distribution
from ..distributions.mixture import stack_rows
from ..errors import InputError
from ..numerics.arrays import FloatArray, Floats, blocks, log
from ..numerics.caching import cached_property
from .expectations import expectation_rule, quantile_edges

_MOST_PAIRS = 2000  # of normal components, beyond which quadrature is the quicker


def difference(a: Any, b: Any) -> Distribution:
    """The distribution of a − b, for independent a and b.

    Parameters
    ----------
    a, b
        Distributions, such as two arms' posteriors, or numbers. Batches pair up row by row.

    Returns
    -------
    Distribution
        Its `sf(0)` is the chance that a is the greater. Normals and their mixtures give a closed
        form, and all else is found by quadrature. Nothing is sampled.

    Examples
    --------
    >>> gain = ps.difference(ps.Beta(15, 11), ps.Beta(2, 6))
    >>> print(f"{gain.mean():.3f}, above 0 with chance {gain.sf(0):.3f}")
    0.327, above 0 with chance 0.959
    """
    a, b = (Point(one) if np.isscalar(one) else as_distribution(one) for one in (a, b))
    try:
        rank = len(np.broadcast_shapes(a.batch_shape, b.batch_shape))
    except ValueError:
        raise InputError(f"cannot pair batches of {a.batch_shape} and {b.batch_shape}") from None
    first, second = Mixture.lift(a, rank), Mixture.lift(b, rank)
    normal = all(isinstance(part, Normal | Point) for part in (*first.parts, *second.parts))
    if normal and len(first.weights) * len(second.weights) <= _MOST_PAIRS:
        return _of_normals(first, second)
    return Difference.of(first.simplest(), second.simplest())


def _of_normals(a: Mixture, b: Mixture) -> Distribution:
    """A normal for each pair of components. Two point masses give one with no spread."""

    def columns(mixture: Mixture) -> list[FloatArray]:
        means = stack_rows([part.mean() for part in mixture.parts])
        variances = stack_rows([part.var() for part in mixture.parts])
        return list(np.broadcast_arrays(mixture.weights, means, variances))

    weights, means, variances = (
        join(left[:, None], right[None])
        for join, left, right in zip(
            (np.multiply, np.subtract, np.add), columns(a), columns(b), strict=True
        )
    )
    flat = (-1, *weights.shape[2:])
    pairs = Normal.of(means.reshape(flat), np.sqrt(variances).reshape(flat))
    return Mixture.of(weights.reshape(flat), pairs).simplest()


@dataclass(frozen=True, eq=False, repr=False)
class Difference(Distribution):
    """a − b, whose cdf at x is the average over b of a's cdf at x + b."""

    a: Distribution
    b: Distribution
    static = ("a", "b")
    dear = True

    def __repr__(self) -> str:
        return super().__repr__() if self.batch_shape else f"difference({self.a!r}, {self.b!r})"

    @property
    def integer(self) -> bool:
        return self.a.integer and self.b.integer

    def support(self) -> tuple[Floats, Floats]:
        (a_low, a_high), (b_low, b_high) = self.a.support(), self.b.support()
        return a_low - b_high, a_high - b_low

    def mean(self) -> FloatArray:
        return self.a.mean() - self.b.mean()

    def var(self) -> FloatArray:
        return self.a.var() + self.b.var()

    @cached_property
    def _edges(self) -> tuple[FloatArray, FloatArray]:
        return quantile_edges(self.a), quantile_edges(self.b)

    def _over_b(self, x: FloatArray, of_a: Callable[[FloatArray], FloatArray]) -> FloatArray:
        """The average over b of a function of x + b."""
        if isinstance(self.b, Point):  # a's edges would cost more than the answer
            return of_a(x + self.b.at)
        shape = np.broadcast_shapes(x.shape, self.batch_shape)
        points = np.broadcast_to(np.clip(x, -1e300, 1e300), shape).reshape(-1, *self.batch_shape)
        of_first, of_second = (marks[:, None] for marks in self._edges)
        cost = (len(of_first) + len(of_second)) * points[0].size
        found = []
        for block in blocks(len(points), cost):
            edges = stack_rows([of_second, of_first - points[block]])
            nodes, weights = expectation_rule(self.b, edges)
            found.append(np.where(weights == 0, 0, weights * of_a(nodes + points[block])).sum(0))
        return np.concatenate(found).reshape(shape)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return np.minimum(self._over_b(x, self.a.sf if upper else self.a.cdf), 1)

    def _logpmf(self, x: FloatArray) -> FloatArray:
        return log(self._over_atoms(x, self.b.pmf))

    def _logpdf(self, x: FloatArray) -> FloatArray:
        smooth = self._over_b(x, lambda at: np.nan_to_num(self.a.pdf(at), nan=np.nan, posinf=0))
        return log(smooth + self._over_atoms(x, self.b.pdf))

    def _over_atoms(self, x: FloatArray, of_b: Callable[[FloatArray], FloatArray]) -> FloatArray:
        """The sum over a's point masses of a function of a − x."""
        places = np.sort(self._edges[0], axis=0)
        masses = self.a.pmf(places)
        masses[1:] *= places[1:] > places[:-1]
        total = np.zeros(np.broadcast_shapes(x.shape, self.batch_shape))
        for place, mass in zip(places, masses, strict=True):
            if mass.any():
                total += mass * of_b(place - x)
        return total

    def rvs(
        self, size: int | tuple[int, ...] | None = None, random_state: Any = None
    ) -> FloatArray:
        generator = np.random.default_rng(random_state)
        size = self.batch_shape if size is None else size
        return self.a.rvs(size, generator) - self.b.rvs(size, generator)
