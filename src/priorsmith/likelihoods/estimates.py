"""Estimates with standard errors."""

import math
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..distributions import Distribution, Laplace, Normal, StudentT, Uniform
from ..distributions.pieces import Piece, PlusLaplace, TruncatedNormal
from ..errors import InputError, refuse_rows
from ..numerics.arrays import BoolArray, FloatArray, Floats, log, log_sum_exp, present
from ..numerics.caching import cached_property
from ..numerics.links import IDENTITY
from ..numerics.special import LOG_ROOT_2PI, t_to_z, z_to_t
from . import convolutions
from .base import Likelihood, NormalApproximation
from .scale_mixtures import as_normals, t_scales
from .student_pair import PAIR_COST, StudentPair
from .validation import LARGEST, as_columns, refuse_extremes

KNOWN = 1e6  # on this many degrees of freedom an se is taken as known
_MOST_STRATA = 32
_FEW_COMPONENTS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Likelihood):
    """Estimates with standard errors: estimate[i] = theta[i] + se[i] * error.

    Parameters
    ----------
    estimate, se : array_like
        A value for each row. An se of 0 marks an exact row, and NaN a missing one.
    df : array_like, optional
        The degrees of freedom on which each se was estimated. Under a stated prior the error is
        Student's t. A fit first moderates each se by the other rows', as limma does.
    noise : {"normal", "laplace"}
        The error's shape. Either has standard deviation 1.
    weights : array_like, optional
        How many units each row stands for.
    moderated : bool
        Whether the errors already borrow from each other, so that a fit leaves them alone.
    sample_size : array_like, optional
        The observations behind each row, which `from_means` sets. A prior may follow it.

    Examples
    --------
    >>> ps.posterior(ps.Estimates([2.0, -1.0], se=[1.0, 2.0]), ps.Normal(0, 1)).mean()
    array([ 1. , -0.2])
    """

    estimate: FloatArray
    se: FloatArray
    df: FloatArray | None = None
    noise: str = "normal"
    weights: FloatArray | None = None
    moderated: bool = field(default=False, kw_only=True)
    sample_size: FloatArray | None = field(default=None, kw_only=True)
    # The errors as they were published, where a fit has adjusted them.
    given_se: FloatArray | None = field(default=None, init=False)
    given_df: FloatArray | None = field(default=None, init=False)
    link = IDENTITY
    column_names: ClassVar[tuple[str, ...]] = (
        "estimate",
        "se",
        "df",
        "sample_size",
        "given_se",
        "given_df",
    )
    noun, size_column = "effect", "se"
    has_tails = True
    stand_in = MappingProxyType({"df": 8.0, "given_df": 8.0})
    additive = True

    if TYPE_CHECKING:  # any arrays are taken, and floats are kept

        def __init__(
            self,
            estimate: ArrayLike,
            se: ArrayLike,
            df: ArrayLike | None = None,
            noise: str = "normal",
            weights: ArrayLike | None = None,
            *,
            moderated: bool = False,
            sample_size: ArrayLike | None = None,
        ) -> None: ...

    @classmethod
    def from_means(
        cls, mean: ArrayLike, sd: ArrayLike, size: ArrayLike, weights: ArrayLike | None = None
    ) -> Self:
        """Means of samples, each with its standard deviation and size.

        An sd of 0 and a size of 1 are allowed: a fit takes their errors from the other rows.

        Examples
        --------
        >>> ps.Estimates.from_means([4.0, 3.5], sd=[1.0, 1.5], size=[4, 9]).se
        array([0.5, 0.5])
        """
        given = as_columns(mean=mean, sd=sd, size=size)
        sd, size = given["sd"], given["size"]
        refuse_rows(sd < 0, sd, "sd", "a standard deviation cannot be negative")
        refuse_rows(size < 0, size, "size", "a sample size cannot be negative")
        size = np.where(size < 1, np.nan, size)
        df = np.where(size < 2, 0, size - 1)
        se = np.where(size < 2, np.inf, sd / np.sqrt(size))
        return cls(given["mean"], se, df, weights=weights, sample_size=size)

    def validate(self) -> None:
        if self.noise not in ("normal", "laplace"):
            raise InputError(f"noise is 'normal' or 'laplace', got {self.noise!r}")
        if self.noise == "laplace" and self.df is not None:
            raise InputError("df gives Student-t errors, so it cannot go with noise='laplace'")
        estimate, se, df = self.estimate, self.se, self.df
        refuse_rows(np.isinf(estimate), estimate, "estimate", "an estimate must be finite")
        refuse_rows(se < 0, se, "se", "a standard error cannot be negative")
        refuse_extremes(estimate, "estimate")
        refuse_extremes(se, "se", least=1 / LARGEST)
        if df is not None:
            alone = (df == 0) & ~((se > 0) & (se < np.inf))  # one observation shows no spread
            refuse_rows((df < 1) & ~alone, df, "df", "degrees of freedom must be at least 1")
            self.__dict__["se"] = np.where(alone, np.inf, se) if alone.any() else se
            self.__dict__["df"] = None if np.isinf(df).all() else np.minimum(df, 1e12)

    @property
    def estimated_noise(self) -> bool:
        return self.df is not None and not self.moderated

    @property
    def rough_noise(self) -> bool:
        return self.moderated and not self._known_se

    @property
    def silent(self) -> BoolArray:
        return self.se == np.inf

    @property
    def exact(self) -> BoolArray:
        return self.se == 0

    @property
    def gaussian(self) -> bool:
        overridden = type(self).sampling is not Estimates.sampling
        return self._known_se and self.noise == "normal" and not overridden

    @cached_property
    def _known_se(self) -> bool:
        return self.df is None or not (self.df < KNOWN).any()

    def sampling(self, theta: Floats) -> Distribution:
        if self.noise == "laplace":
            return Laplace.of(theta, self.se * np.sqrt(0.5))
        if self.df is None or self._known_se:
            return Normal.of(theta, self.se)
        return StudentT.of(self.df, theta, self.se)

    def tail_thresholds(self) -> tuple[Distribution, Distribution]:
        error = self.sampling(self.estimate)
        return error, error

    @property
    def log_se(self) -> FloatArray:
        return log(self.se) if self.sample_size is None else -0.5 * np.log(self.sample_size)

    @property
    def precision_column(self) -> str:
        return "se" if self.sample_size is None else "size"

    @property
    def log_se_variance(self) -> Floats:
        return 0.0 if self.df is None or self.sample_size is not None else 0.5 / self.df

    @property
    def raw(self) -> FloatArray:
        return self.estimate

    @property
    def mode(self) -> FloatArray:
        return self.raw

    def variance_function(self) -> tuple[Floats, Floats, Floats]:
        return self.sampling(0.0).var(), 0.0, 0.0

    def normal_approximation(self) -> NormalApproximation:
        return NormalApproximation(self.estimate, self.se, 0.0 if self.df is None else self.df)

    def from_approximation(self, approximation: NormalApproximation) -> Self:
        estimate, se, stratum = approximation
        df = None if self.df is None else np.broadcast_to(stratum, se.shape)
        rows = self._only(estimate=estimate, se=se, df=df)
        if self.given_se is None:
            return rows
        ratio = self._adjustment if self.evenly_adjusted else 1.0
        return rows.replace(given_se=se / ratio, given_df=df)

    def z_scores(self) -> FloatArray:
        se, df = self._published
        return self.estimate / se if df is None else t_to_z(self.estimate / se, df)

    def estimate_at(self, z: Floats) -> FloatArray:
        se, df = self._published
        return se * (z if df is None else z_to_t(z, df))

    def tail(self, components: Distribution, limit: FloatArray, side: int) -> FloatArray:
        error = self.sampling(0.0)
        if not isinstance(error, StudentT | Laplace):
            return super().tail(components, limit, side)
        farthest = np.minimum(np.abs(limit / self.se), 30) + np.zeros(components.batch_shape)
        if isinstance(error, Laplace) and isinstance(components, StudentT):  # they change places
            error, components = components, Laplace.of(components.loc, error.scale)
            farthest = (np.abs(limit - error.loc) + self.se) / error.scale
        log_weights, sds = as_normals(error, farthest, self._is_rough(components))
        each = convolutions.normal_tail(components, sds, limit, side)
        return (np.exp(log_weights) * each).sum(axis=0)

    def inflated(self, factor: Floats) -> Self:
        return self.replace(se=self.se * factor)

    def published_as(self, given: Self) -> Self:
        usable = (given.se > 0) & (given.se < np.inf)
        df = None if given.df is None else np.where(usable, given.df, 1e12)
        return self.replace(given_se=np.where(usable, given.se, self.se), given_df=df)

    @property
    def _published(self) -> tuple[FloatArray, FloatArray | None]:
        return (self.se, self.df) if self.given_se is None else (self.given_se, self.given_df)

    @property
    def _adjustment(self) -> float:
        return float(self.se.flat[0] / self._published[0].flat[0])

    @cached_property
    def _evenly_adjusted(self) -> bool:
        se, df = self._published
        same_df = df is self.df or np.array_equal(np.asarray(df), np.asarray(self.df))
        return same_df and np.allclose(self.se, se * self._adjustment, rtol=1e-9, atol=0)

    @property
    def evenly_adjusted(self) -> bool:
        return self.given_se is None or self._evenly_adjusted

    def to_bins(
        self, approximation: NormalApproximation, offset: FloatArray | None = None
    ) -> NormalApproximation:
        """Each df is a stratum, so 1 / df is rounded to 0.001."""
        df = approximation.stratum
        if np.ndim(df):
            whole = (df == np.round(df)) & (df <= _MOST_STRATA)
            df = np.where(whole, df, 1 / np.maximum(np.round(1 / df, 3), 1e-6))
        return super().to_bins(approximation._replace(stratum=df), offset)

    def sufficient(self) -> Self | None:
        if not self.gaussian:
            return None
        precision, first = self.total(self.se**-2), self.estimate[0]
        estimate = first + self.total((self.estimate - first) / self.se**2) / precision
        return self._only(estimate=estimate, se=precision**-0.5)

    def _only(self, **columns: FloatArray | None) -> Self:
        """Other rows, which have no columns but these."""
        return self.replace(**dict.fromkeys(self.columns) | columns)

    def log_marginal(self, components: Distribution) -> FloatArray | None:
        if isinstance(components, Normal) and self.gaussian:
            variance = self.se**2 + components.scale**2
            return _log_normal(self.estimate - components.loc, variance)
        match self.sampling(self.estimate), components:
            case (Normal() as one, Laplace() as other) | (Laplace() as other, Normal() as one):
                return convolutions.log_normal_laplace(one, other)
        if pair := self._student_pair(components, moments=False):
            return pair.log_marginal()
        if (expanded := self._as_normals(components, moments=False)) is None:
            return super().log_marginal(components)
        log_weights, data, normals = expanded
        if isinstance(normals, Normal) and data.gaussian:
            errors = Normal.of(self.estimate, data.se)
            if (found := convolutions.log_normal_mixture(log_weights, errors, normals)) is not None:
                return found
        return log_sum_exp(log_weights + present(data.log_marginal(normals)))

    def update(self, components: Distribution) -> tuple[FloatArray, Distribution] | None:
        if pair := self._student_pair(components):
            return pair.update()
        if expanded := self._as_normals(components):
            log_weights, data, normals = expanded
            log_marginal, posterior = present(data.update(normals))
            return convolutions.combine(log_weights + log_marginal, posterior)
        error = self.sampling(self.estimate)  # symmetric, so also the likelihood of theta
        match error, components:
            case Normal(), Normal():
                # Variances rather than precisions, so a point mass needs no branch.
                spread, gap = components.scale**2, self.estimate - components.loc
                variance = error.scale**2 + spread
                trust = spread / variance
                posterior = Normal.of(components.loc + trust * gap, np.sqrt(trust) * error.scale)
                return _log_normal(gap, variance), posterior
            case Normal(), Uniform():
                return convolutions.normal_uniform(error, components)
            case Normal(), Laplace():
                return convolutions.normal_laplace(error, components)
            case Laplace(), Normal():
                scale = np.maximum(components.scale, 1e-12 * self.se)
                return convolutions.normal_laplace(Normal.of(components.loc, scale), error)
            case Laplace(), Uniform():
                return convolutions.laplace_uniform(error, components)
            case Laplace(), Laplace():
                return convolutions.laplace_laplace(error, components)
        return super().update(components)

    def predict(self, components: Distribution) -> Distribution | None:
        if isinstance(components, Normal) and self.gaussian:
            return Normal.of(components.loc, np.sqrt(self.se**2 + components.scale**2))
        if isinstance(components, Normal) and self.noise == "laplace":
            scale = np.maximum(components.scale, 1e-12 * self.se)
            components = TruncatedNormal.of(components.loc - 40 * scale, scale, -40.0, np.inf)
        if isinstance(components, Piece) and self.noise == "laplace":
            return PlusLaplace.of(components, self.se * np.sqrt(0.5))
        if (
            isinstance(components, Normal)
            and self.moderated
            and (expanded := self._as_normals(components))
        ):
            log_weights, rows, _ = expanded
            normals = Normal.of(components.loc, np.hypot(rows.se, components.scale))
            return convolutions.combine(log_weights + 0 * normals.scale, normals)[1]
        if pair := self._student_pair(components, moments=False):
            return pair.predict()
        return super().predict(components)

    def cost(self, components: Distribution) -> int | None:
        if isinstance(components, StudentT) and self.rough_noise:
            return PAIR_COST
        return 1 if self.gaussian and isinstance(components, Normal) else super().cost(components)

    def kinks(self) -> tuple[Floats, ...]:
        return self.sampling(self.estimate).kinks()

    def _is_rough(self, components: Distribution) -> bool:
        """Errors that a fit has moderated are known only roughly, as are a learnt prior's parts."""
        many = math.prod(components.batch_shape[:-1]) > _FEW_COMPONENTS
        return self.rough_noise and (many or self.given_se is not None)

    def _student_pair(self, components: Distribution, moments: bool = True) -> StudentPair | None:
        if not (isinstance(components, StudentT) and self._is_rough(components)):
            return None
        error = self.sampling(self.estimate)
        return StudentPair(error, components, moments) if isinstance(error, StudentT) else None

    def _as_normals(
        self, components: Distribution, moments: bool = True
    ) -> tuple[FloatArray, Self, Distribution] | None:
        """A Student t, in the prior or in the errors, as normals along a new first axis."""
        error = self.sampling(0.0)
        # Under Laplace noise quadrature is quicker, unless each row has a prior of its own.
        apart = isinstance(error, Laplace) and not moments and components.batch_shape[-1] > 1
        if isinstance(components, StudentT) and (self.gaussian or apart):
            distance, df = np.abs(self.estimate - components.loc) + self.se, components.df
            farthest = distance / components.scale
            if not moments:  # the prior's tail then matters only so far out as it beats the error's
                z = distance / self.se
                beaten = np.minimum(((z * z if self.gaussian else 3 * z) + 10) / df, 100)
                farthest = np.minimum(farthest, np.sqrt(df * np.expm1(beaten)))
            log_weights, sds = as_normals(components, farthest)
            return log_weights, self, Normal.of(components.loc, sds)
        if not (isinstance(error, StudentT) and isinstance(components, Normal | Uniform | Laplace)):
            return None
        if self._is_rough(components):
            log_weights, sds = self._rough_errors
            ahead = slice(None), *[None] * (len(components.batch_shape) - self.se.ndim)
            log_weights, sds = log_weights[ahead], sds[ahead]
        else:
            farthest = (np.abs(self.estimate - components.mean()) + components.std()) / self.se
            log_weights, sds = as_normals(error, farthest)
        return log_weights, self.replace(se=sds, df=None), components

    @cached_property
    def _rough_errors(self) -> tuple[FloatArray, FloatArray]:
        df = present(self.df)
        df, which = np.unique(df[..., :1] if (df == df[..., :1]).all() else df, return_inverse=True)
        log_weights, factors = t_scales(df, np.zeros(1), rough=True)
        return log_weights.take(which, axis=1), factors.take(which, axis=1) * self.se


def _log_normal(gap: FloatArray, variance: FloatArray) -> FloatArray:
    density = gap * gap * (-0.5 / variance)
    density -= 0.5 * np.log(variance) + LOG_ROOT_2PI
    return density
