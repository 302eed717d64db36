"""The marginal as a distribution: what a prior expects the data to be."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from ..distributions import Distribution, Mixture, Point, Tabulated, as_distribution
from ..distributions.pieces import Piece
from ..errors import InputError
from ..likelihoods import Counts, Estimates, Likelihood, Proportions, Variances
from ..numerics.arrays import FloatArray, Floats, log
from ..numerics.quadrature import normal_rule
from . import vectors
from .quadrature import integrate
from .rule import component_log_marginals, prior_for_rows


def predictive(
    prior: Any,
    se: Any = None,
    *,
    trials: Any = None,
    exposure: Any = None,
    df: Any = None,
    noise: str = "normal",
    cov: Any = None,
) -> Distribution:
    """The distribution of a new observation, given how it will be measured.

    Parameters
    ----------
    prior : Distribution, Fit or frozen SciPy distribution
        What is known of the parameter. A posterior serves too.
    se : array_like, optional
        For an estimate, its standard error.
    trials, exposure : array_like, optional
        For a number of successes, or for a count.
    df : array_like, optional
        With `se`, for Student-t errors; alone, for a sample variance.
    noise : {"normal", "laplace"}
        The shape of an estimate's error.
    cov : array_like, optional
        For several outcomes, their sampling covariance.

    Returns
    -------
    Distribution
        One, or a batch if the prior or the sizes are.

    Examples
    --------
    >>> ps.predictive(ps.Normal(0, 3), se=4)
    Normal(loc=0, scale=5)
    >>> print(*ps.predictive(ps.Beta(4, 8), trials=50).interval(0.9))
    6.0 30.0
    """
    if cov is not None:
        if not (se is trials is exposure is df is None and noise == "normal"):
            raise InputError("cov= says how a vector is measured, so give nothing else")
        return vectors.predictive(prior, cov)
    if se is trials is exposure is df is None and np.all(as_distribution(prior).support()[0] < 0):
        se = 1.0  # only an estimate can measure what may be negative
    design: Likelihood
    match se is not None, trials is not None, exposure is not None, df is not None:
        case True, False, False, _:
            design = Estimates(0, se, df, noise)
        case False, True, False, False:
            design = Proportions(0, trials)
        case False, False, True, False:
            design = Counts(0, exposure)
        case False, False, False, True:
            design = Variances(1, df)
        case _:
            raise InputError("say how it is measured, by one of se=, trials=, exposure= and df=")
    unusable = design.missing | design.exact | (design.silent & (trials is exposure is None))
    if unusable.any():
        raise InputError("a prediction needs a positive, finite se or df", int(np.argmax(unusable)))
    batch = getattr(prior, "batch_shape", ())
    if batch and len(design) == 1:
        design = design[np.zeros(batch[0], int)]
    predicted = predict(design, prior_for_rows(design, prior))
    scalar = not batch and all(np.ndim(value) == 0 for value in (se, trials, exposure, df))
    return (predicted[0] if scalar else predicted).simplest()


def predict(design: Likelihood, prior: Mixture) -> Mixture:
    """The marginal of each row's observation; the observed values themselves are not used."""
    prior = _with_tables_as_atoms(design, prior)
    parts = [design.predict(part) or Compound.of(design, part) for part in prior.parts]
    return Mixture.unnested(prior.weights, [len(own) for own, _ in prior.split()], parts)


def _with_tables_as_atoms(design: Likelihood, prior: Mixture) -> Mixture:
    """A table or a piece as masses at nodes, if the observation's noise blurs them together.

    That is a quadrature for every value of the observation at once.
    """
    members = []
    for weights, part in prior.split():
        atoms = None
        if (
            isinstance(part, Tabulated | Piece)
            and design.supports_moments
            and design.predict(part) is None
        ):
            atoms = part.as_atoms(lambda theta: np.sqrt(design.noise_variance(theta)))
        if atoms is None:
            members.append(Mixture.of(weights, part))
        else:
            masses, places = atoms
            members.append(Mixture.of(masses, Point.of(places)).flattened(weights))
    return Mixture.join([1.0] * len(members), members)


@dataclass(frozen=True, eq=False, repr=False)
class Compound(Distribution):
    """An observation whose parameter is drawn from `prior`, where no formula gives its law."""

    design: Likelihood
    prior: Distribution
    static = ("design", "prior")

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.design.observed.shape, self.prior.batch_shape)

    def map(self, change: Any, shape: tuple[int, ...] | None = None) -> Self:
        shape = self.batch_shape if shape is None else shape
        columns = {k: change(np.broadcast_to(v, shape)) for k, v in self.design.columns.items()}
        return self.of(self.design.replace(**columns), self.prior.map(change, shape))

    def __repr__(self) -> str:
        return f"<marginal of {type(self.design).__name__} under {self.prior!r}>"

    @property
    def integer(self) -> bool:
        return self.design.discrete

    def support(self) -> tuple[Floats, Floats]:
        return self.design.sampling(0.5).support()

    def mean(self) -> FloatArray:
        if not self.design.supports_moments:
            return self._average(lambda given: given.mean())
        return self.design.size * self.prior.mean() + np.zeros(self.batch_shape)

    def var(self) -> FloatArray:
        if not self.design.supports_moments:
            mean = self.mean()
            return self._average(lambda given: given.var() + (given.mean() - mean) ** 2)
        mean, variance = self.prior.mean(), self.prior.var()
        return self.design.size**2 * (self.design.noise_variance(mean, variance) + variance)

    def _average(self, moment: Callable[[Distribution], FloatArray]) -> FloatArray:
        """A moment of the observation given theta, averaged over the prior."""
        nodes, weights = normal_rule(20)
        levels = ndtr(nodes).reshape(-1, *[1] * len(self.batch_shape))
        given = self.design.sampling(self.prior.ppf(levels))
        return np.tensordot(weights, moment(given) + 0 * levels, 1)

    def _observing(self, x: FloatArray) -> Likelihood:
        """Rows that observed x, or the nearest value that they could have."""
        low, high = self.support()
        inside = np.clip(x, np.maximum(low, -1e100), np.minimum(high, 1e100))
        inside = np.floor(inside) if self.integer else inside
        return self.design.observing(inside)

    def _log_density(self, x: FloatArray) -> FloatArray:
        rows = self._observing(x)
        return np.where(rows.observed == x, component_log_marginals(rows, self.prior), -np.inf)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        return super()._logpdf(x) if self.integer else self._log_density(x)

    def _logpmf(self, x: FloatArray) -> FloatArray:
        return self._log_density(x) if self.integer else super()._logpmf(x)

    def _integrated_tail(self, x: FloatArray, upper: bool) -> FloatArray:
        def log_tail(rows: Likelihood, theta: FloatArray) -> FloatArray:
            sampling = rows.sampling(theta)
            return log(sampling.sf(rows.observed) if upper else sampling.cdf(rows.observed))

        tail = np.exp(
            integrate(self._observing(x), self.prior, log_factor=log_tail, posterior=False)[0]
        )
        low, high = self.support()
        return np.where(x < low, upper, np.where(x >= high, not upper, np.minimum(tail, 1)))

    def _cdf(self, x: FloatArray) -> FloatArray:
        return self._integrated_tail(x, upper=False)

    def _sf(self, x: FloatArray) -> FloatArray:
        return self._integrated_tail(x, upper=True)
