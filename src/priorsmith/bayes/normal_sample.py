"""A normal sample whose mean and variance are both unknown."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from ..distributions import InverseGamma, StudentT
from ..distributions.registry import Entry, register
from ..errors import InputError, counted
from ..likelihoods import Estimates
from ..numerics.arrays import FloatArray
from ..numerics.special import LOG_ROOT_2PI, log_rising
from .wishart import NormalInverseWishart

# The improper priors are (sigma^2)^-power, with respect to d(mu) d(sigma^2).
POWERS = {"reference": 1.0, "flat-sd": 0.5, "jeffreys": 1.5}


@dataclass(frozen=True)
class NormalInverseGamma:
    """The conjugate prior for a normal's mean and variance, and the form of their posterior.

    Parameters
    ----------
    m, k : float
        Given the variance sigma2, the mean is N(m, sigma2 / k).
    a, b : float
        The variance is InverseGamma(a, b).

    Examples
    --------
    >>> ps.NormalInverseGamma(m=4, k=2, a=3, b=6).mu
    StudentT(df=6, loc=4, scale=1)
    """

    m: float
    k: float
    a: float
    b: float

    def __post_init__(self) -> None:
        for name in "mkab":
            value, least = getattr(self, name), -np.inf if name == "m" else 0
            if not (isinstance(value, int | float | np.number) and least < value < np.inf):
                need = "a finite number" if name == "m" else "positive and finite"
                raise InputError(f"NormalInverseGamma's {name} must be {need}, got {value!r}")

    @property
    def mu(self) -> StudentT:
        """The mean, with the variance integrated out."""
        return StudentT(2 * self.a, self.m, np.sqrt(self.b / (self.a * self.k)))

    @property
    def sigma2(self) -> InverseGamma:
        return InverseGamma(self.a, self.b)

    @property
    def predictive(self) -> StudentT:
        """One more observation."""
        return StudentT(2 * self.a, self.m, np.sqrt(self.b * (1 + 1 / self.k) / self.a))

    @property
    def log_marginal(self) -> float:
        """log m(the sample); a prior has seen none, so it has 0."""
        return 0.0

    def rvs(self, size: Any = None, random_state: Any = None) -> tuple[FloatArray, FloatArray]:
        """Joint draws of the mean and the variance."""
        generator = np.random.default_rng(random_state)
        variance = self.b / generator.gamma(self.a, size=size)
        return generator.normal(self.m, np.sqrt(variance / self.k)), variance


@dataclass(frozen=True, repr=False)
class NormalPosterior(NormalInverseGamma):
    """What a sample says of its mean and variance. It can be the prior for the next sample."""

    prior: NormalInverseGamma | str
    count: int
    missing: int
    evidence: float

    @property
    def log_marginal(self) -> float:
        """log m(the sample). Under an improper prior it cannot be compared with another's."""
        return self.evidence

    @property
    def prior_predictive(self) -> StudentT:
        """One observation, before the sample was seen."""
        if isinstance(self.prior, str):
            raise InputError(
                f"the {self.prior} prior is improper, so its predictive does not integrate to 1; "
                "use a NormalInverseGamma prior"
            )
        return self.prior.predictive

    @property
    def notes(self) -> list[str]:
        rows = counted(self.missing)
        notes = [f"left out {rows} with no value"] * bool(self.missing)
        if self.a <= 1:
            notes.append("with so few values the variance has no finite mean; use its median")
        return notes

    def __repr__(self) -> str:
        remarks = "".join(f"; {note}" for note in self.notes)
        return (
            f"<posterior from {self.count:,} values: mu {self.mu}, sigma2 {self.sigma2}{remarks}>"
        )


def normal_posterior(x: Any, prior: Any = "reference") -> Any:
    """The joint posterior of the mean and variance of a normal sample.

    Parameters
    ----------
    x : array_like
        The raw values. Missing ones are left out, with a note.
    prior : str, NormalInverseGamma or NormalInverseWishart
        "reference" (1 / sigma2, which gives the classical t interval), "flat-sd", "jeffreys" (the
        joint one), or a proper prior. A `NormalInverseWishart` is for rows of vectors.

    Returns
    -------
    NormalInverseGamma or NormalInverseWishart
        With `mu`, `sigma2` and `predictive`. It can be the prior for the next sample.

    Examples
    --------
    >>> ps.normal_posterior([4.2, 5.1, 3.8, 6.0, 5.5, 4.9]).mu
    StudentT(df=5, loc=4.91667, scale=0.332081)
    """
    if isinstance(prior, NormalInverseWishart):
        return prior.updated(x)
    if not (isinstance(prior, NormalInverseGamma) or (isinstance(prior, str) and prior in POWERS)):
        raise InputError(f"the prior is {', '.join(POWERS)} or a NormalInverseGamma; got {prior!r}")
    try:
        given = Estimates(x, 1).estimate
    except InputError as error:
        raise InputError(error.problem.replace("an estimate", "a value"), error.row) from None
    values = given[~np.isnan(given)]
    if not len(values):
        raise InputError("there are no observations: every value is missing")
    centred = values - values[0]  # so that equal values give exactly no spread
    n, mean = len(values), float(values[0] + centred.mean())
    squares = float(np.sum((centred - centred.mean()) ** 2))
    if squares < 1e-250 and centred.any():
        raise InputError("the values are too small to square; change the units")
    update: Any = _improper if isinstance(prior, str) else _conjugate
    m, k, a, b, evidence = map(float, update(prior, n, mean, squares))
    return NormalPosterior(m, k, a, b, prior, n, len(given) - n, evidence)


def _improper(prior: str, n: int, mean: float, squares: float) -> tuple[float, ...]:
    a, b = (n - 3) / 2 + POWERS[prior], squares / 2
    least = max(2, int(4 - 2 * POWERS[prior]))
    if n < least or b == 0:
        cause = (
            f"it needs at least {least} values, and got {n}"
            if n < least
            else "the values are all equal"
        )
        raise InputError(
            f"the posterior under the {prior} prior is improper: {cause}; a normal-inverse-gamma "
            "prior has a proper one"
        )
    return mean, n, a, b, gammaln(a) - a * np.log(b) - (n - 1) * LOG_ROOT_2PI - np.log(n) / 2


def _conjugate(prior: NormalInverseGamma, n: int, mean: float, squares: float) -> tuple[float, ...]:
    k, a = prior.k + n, prior.a + n / 2
    gain = squares / 2 + prior.k * n * (mean - prior.m) ** 2 / (2 * k)
    b = prior.b + gain
    # Ratios rather than differences of large terms, for a prior that all but fixes the variance.
    evidence = log_rising(prior.a, n / 2) + n / 2 * (np.log(a / b) - 1)
    evidence += np.log(prior.k / k) / 2 - n * LOG_ROOT_2PI - prior.a * np.log1p(gain / prior.b)
    return mean + prior.k * (prior.m - mean) / k, k, a, b, evidence


register(Entry(NormalInverseGamma, tag="NormalInverseGamma"))
