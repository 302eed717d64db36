"""Events in a treated and a control arm."""

import math
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..distributions import Distribution, Mixture, Normal
from ..errors import InputError, RowNote, refuse_rows
from ..numerics.arrays import BoolArray, FloatArray, Floats, IntArray, log_sum_exp, normalise
from ..numerics.caching import cached_property
from ..numerics.links import LOG, Link
from ..numerics.quadrature import legendre_rule, normal_rule
from ..numerics.special import LOG_ROOT_2PI
from .base import Likelihood, NoiseModel, NormalApproximation
from .effect_scale import EffectScale
from .estimates import Estimates
from .fourfold import OddsRatio, RareEvents, RiskRatio
from .validation import refuse_fractions

_ARMS = ("treated_events", "treated_size", "control_events", "control_size")
_EFFECTS: dict[str, type[OddsRatio | RiskRatio]] = {
    "odds-ratio": OddsRatio,
    "risk-ratio": RiskRatio,
}
_NEARLY_NORMAL = 0.35  # an se, under which five nodes integrate a row against a normal prior
# Up to each sd of a normal prior, so many Hermite nodes integrate any row. Beyond, panels do.
_NARROW, _NODES = (0.8, 2.0), (5, 9)
_FEW_COMPONENTS = 8
_SKEW_STEPS = 12
_DEPTH = 13.0  # nats below its peak, at which an integrand is cut off


@dataclass(frozen=True, eq=False, repr=False)
class TwoArms(Likelihood):
    """2x2 tables, by their own binomials: theta is the log ratio of treated to control.

    Nothing is added to an empty cell, so rare events are not biased toward no effect. An odds
    ratio is conditional on each table's total of events. For a risk ratio, each table has its own
    baseline risk. REML and the moment methods use the usual estimates and standard errors.

    Parameters
    ----------
    treated_events, treated_size, control_events, control_size : array_like
        Whole numbers, a value for each table.
    effect : {"odds-ratio", "risk-ratio"}
    weights : array_like, optional
        How many tables each row stands for.

    Examples
    --------
    >>> trials = ps.TwoArms([2, 0, 5], [100, 80, 210], [0, 1, 1], [100, 40, 200])
    >>> ps.posterior(trials, ps.Normal(0, 1), pooled=True).mean().round(2)
    array([0.78])
    """

    treated_events: FloatArray
    treated_size: FloatArray
    control_events: FloatArray
    control_size: FloatArray
    effect: str = "odds-ratio"
    weights: FloatArray | None = None
    # The usual summary, with 0.5 added if a cell is empty. It is shown, and checked for conflict.
    estimate: FloatArray = field(init=False)
    se: FloatArray = field(init=False)
    column_names = ("estimate", "se", *_ARMS)
    noun, size_column = "effect", "se"
    stand_in = MappingProxyType({"treated_size": 1e3, "control_size": 1e3})
    log_concave = has_tails = True
    made_up = False  # whether the rows are `from_approximation`

    if TYPE_CHECKING:  # any arrays are taken, and floats are kept

        def __init__(
            self,
            treated_events: ArrayLike,
            treated_size: ArrayLike,
            control_events: ArrayLike,
            control_size: ArrayLike,
            effect: str = "odds-ratio",
            weights: ArrayLike | None = None,
        ) -> None: ...

    def __post_init__(self) -> None:
        if self.effect not in _EFFECTS:
            raise InputError(f"effect is 'odds-ratio' or 'risk-ratio', got {self.effect!r}")
        self._take_columns(**{name: getattr(self, name) for name in (*_ARMS, "weights")})
        for events, size in (_ARMS[:2], _ARMS[2:]):
            counts = getattr(self, events)
            refuse_fractions(counts, events)
            refuse_fractions(getattr(self, size), size)
            refuse_rows(counts > getattr(self, size), counts, events, "more events than units")
        a, b, c, d = self._table
        # An empty arm says nothing, and nor does a ratio of nothing to nothing.
        silent = (a + b == 0) | (c + d == 0) | (a + c == 0)
        silent |= (b + d == 0) & (self.effect == "odds-ratio")
        estimate, variance, _ = self._plus(np.where(self.has_empty_cell, 0.5, 0)).estimate()
        self.__dict__.update(
            estimate=np.where(silent, 0, estimate),
            se=np.where(silent, np.inf, np.sqrt(variance)),
            effect_scale=EffectScale("log", self.effect.replace("-", " ")),
        )

    @cached_property
    def _table(self) -> OddsRatio | RiskRatio | RareEvents:
        a, c = self.treated_events, self.control_events
        kind = RareEvents if self.made_up else _EFFECTS[self.effect]
        return kind(a, self.treated_size - a, c, self.control_size - c)

    def _plus(self, extra: Floats) -> OddsRatio | RiskRatio:
        return _EFFECTS[self.effect](*(cell + extra for cell in self._table))

    @property
    def has_empty_cell(self) -> BoolArray:
        return np.fmin.reduce(self._table) == 0

    @property
    def inputs(self) -> dict[str, FloatArray]:
        return {
            name: column
            for name, column in self.columns.items()
            if name not in self.column_names[:2]
        }

    @property
    def silent(self) -> BoolArray:
        return self.se == np.inf

    @property
    def hyperprior_link(self) -> Link:
        return LOG

    def row_notes(self) -> list[RowNote]:
        derived = tuple(self.column_names[:2])
        return [note for note in super().row_notes() if not note.text.startswith(derived)]

    # As estimates with standard errors

    def as_estimates(self) -> Estimates:
        blank = Estimates(0, 1).replace(effect_scale=self.effect_scale)
        return blank.replace(estimate=self.estimate, se=self.se, weights=self.weights)

    def approximated(self) -> NoiseModel:
        return ContinuityCorrection()

    def observing(self, values: Floats) -> Any:
        return self.as_estimates().observing(values)

    def resized(self, size: ArrayLike) -> Any:
        return self.as_estimates().resized(size)

    def sampling(self, theta: Floats) -> Normal:
        return Normal.of(theta, self.se)

    def predict(self, components: Distribution) -> Distribution | None:
        return self.as_estimates().predict(components)

    def tail_thresholds(self) -> tuple[Distribution, Distribution]:
        return self.as_estimates().tail_thresholds()

    def variance_function(self) -> tuple[Floats, Floats, Floats]:
        return self.se**2, 0.0, 0.0

    def z_scores(self) -> FloatArray:
        return self.estimate / self.se

    def estimate_at(self, z: Floats) -> FloatArray:
        return z * self.se

    @property
    def log_se(self) -> FloatArray:
        """From the margins alone, as if the arms did not differ."""
        a, b, c, d = self._table
        with np.errstate(divide="ignore", invalid="ignore"):
            share = (a + c + 0.5) / (a + b + c + d + 1)
            sizes = self.treated_size, self.control_size
            null = _EFFECTS[self.effect](*(n * p for n in sizes for p in (share, 1 - share)))
            return np.where(self.silent, np.inf, np.log(null.estimate()[1]) / 2)

    @property
    def precision_column(self) -> str:
        return "size"

    # As the split of rare events between two arms, which any table's likelihood resembles

    def normal_approximation(self) -> NormalApproximation:
        """The stratum is the skew, from -1 to 1, rounded more coarsely as it matters less."""
        estimate, variance, skew = self._plus(0.5).estimate()
        se = np.where(self.silent, np.inf, np.sqrt(variance))
        step = np.ceil(0.25 / np.sqrt(variance))
        stratum = np.clip(np.rint(skew * _SKEW_STEPS / step) * step / _SKEW_STEPS, -0.96, 0.96)
        return NormalApproximation(estimate, se, stratum + 0.0)

    def from_approximation(self, approximation: NormalApproximation) -> Self:
        estimate, se, skew = approximation
        treated, control = 2 / (se**2 * (1 + skew)), 2 / (se**2 * (1 - skew))
        allocation = np.exp(np.clip(np.log(treated / control) - estimate, -60, 60))
        size = 1e7 * (1 + treated + control) / np.minimum(allocation, 1)
        cells = (
            np.maximum(treated - 0.5, 0),
            size * allocation,
            np.maximum(control - 0.5, 0) + 1e-9,
            size,
        )
        arms = dict(zip(_ARMS, cells, strict=True))
        return self.replace(**arms, estimate=estimate, se=se, weights=None, made_up=True)

    # The likelihood

    @cached_property
    def _constant(self) -> FloatArray:
        return self._table.log_hypergeometric() - self._table.log_kernel(0.0)

    def log_density(self, theta: Floats) -> FloatArray:
        return self._table.log_kernel(theta) + self._constant

    def log_marginal(self, components: Distribution) -> FloatArray | None:
        if isinstance(components, Normal):
            brief = self._briefly(components) or np.all(components.scale < _NARROW[0])
            return (
                log_sum_exp(self._terms(components, 0 if brief else len(_NODES))[1])
                + self._constant
            )
        return super().log_marginal(components)

    def update(self, components: Distribution) -> tuple[FloatArray, Distribution] | None:
        """Where `_briefly` allows, a posterior is two normals with its first three moments."""
        if not (isinstance(components, Normal) and self._briefly(components)):
            return super().update(components)
        found = np.empty((4, *np.broadcast_shapes(components.batch_shape, self.se.shape)))
        loc, scale = (
            np.broadcast_to(own, found.shape[1:]) for own in (components.loc, components.scale)
        )
        grades = np.searchsorted(_NARROW, scale.max(axis=-1)) * (not self._nearly_normal)
        if not np.ptp(grades) or self.se.ndim > 1:
            found[:] = self._moments(components, grades.max())
        else:
            for grade in np.unique(grades):
                own = grades == grade
                found[:, own] = self._moments(Normal.of(loc[own], scale[own]), grade)
        log_marginal, mean, second, third = found
        # Halves at either side of the mean, of which the wider leans the whole its way.
        sd = np.sqrt(second)
        lean = np.clip(third / np.maximum(sd**3, 1e-300), -0.9, 0.9)
        gap = np.sqrt(np.abs(lean) * np.sqrt(2) / 3 + 1e-8)
        sides = np.reshape([-1.0, 1.0], (2, *[1] * mean.ndim))
        shares = 1 - gap**2 + sides * lean / (3 * gap)
        halves = Normal.of(mean + sides * gap * sd, np.sqrt(shares) * sd)
        return log_marginal, Mixture.of(np.full(halves.batch_shape, 0.5), halves)

    def _moments(self, prior: Normal, grade: int) -> tuple[FloatArray, ...]:
        """The log marginal, and the posterior's mean and its second and third central moments."""
        theta, log_terms = self._terms(prior, grade)
        weights, log_total = normalise(log_terms)
        mean = (weights * theta).sum(axis=0)
        gaps = theta - mean
        squares = weights * gaps * gaps
        return log_total + self._constant, mean, squares.sum(axis=0), (squares * gaps).sum(axis=0)

    def _briefly(self, prior: Normal) -> bool:
        """Whether a few nodes will do: the rows are large, or these are parts of a learnt prior.

        Those are many and mostly narrow, and their mixture is within 0.01 sd of the exact one.
        """
        *others, _ = prior.batch_shape or (1,)
        return self._nearly_normal or len(others) > 2 or math.prod(others) > _FEW_COMPONENTS

    @cached_property
    def _nearly_normal(self) -> bool:
        return bool(((self.se < _NEARLY_NORMAL) & (np.min(self._table, axis=0) >= 8)).all())

    def _terms(self, prior: Normal, grade: int) -> tuple[FloatArray, FloatArray]:
        """Along a new first axis, nodes and the logs of their terms in the kernel's integral."""
        loc, scale, table = prior.loc, prior.scale, self._table

        def slopes(z: FloatArray) -> tuple[FloatArray, FloatArray]:
            """Of the log integrand. z is in the prior's sds, so a point mass needs no branch."""
            slope, curvature = table.slopes(loc + scale * z)
            return scale * slope - z, scale**2 * curvature + 1

        def height(z: FloatArray) -> FloatArray:
            return table.log_kernel(loc + scale * z) - z * z / 2

        peak = scale * (self.estimate - loc) / (scale**2 + self.se**2)
        stride = 2 / np.maximum(scale, 1e-3)
        for _ in range(2 + 2 * grade):
            slope, curvature = slopes(peak)
            peak = peak + np.clip(slope / curvature, -stride, stride)
        width, axis = 1 / np.sqrt(curvature), (-1, *[1] * peak.ndim)
        if grade < len(_NODES):
            nodes, weights = (own.reshape(axis) for own in normal_rule(_NODES[grade]))
            z = peak + width * nodes
            log_weights = np.log(weights) + nodes**2 / 2 + np.log(width)
        else:
            # The integrand is log-concave, so each tangent ends beyond the cut-off, and nearer it.
            reach, floor = np.reshape([-5.0, 5.0], axis) * width, height(peak) - _DEPTH
            for _ in range(2):
                step = (floor - height(peak + reach)) / slopes(peak + reach)[0]
                reach = reach * np.clip(1 + np.nan_to_num(step / reach), 0.1, 10)
            nodes, weights = (own.reshape(axis)[:, None] for own in legendre_rule(10))
            z = (peak + reach * nodes).reshape(-1, *peak.shape)
            log_weights = np.log(weights * np.abs(reach)).reshape(z.shape) - LOG_ROOT_2PI
        theta = loc + scale * z
        return theta, table.log_kernel(theta) - z * z / 2 + log_weights

    def cost(self, components: Distribution) -> int | None:
        if isinstance(components, Normal) and self._briefly(components):
            return 10
        return super().cost(components)


@dataclass(frozen=True)
class ContinuityCorrection(NoiseModel):
    """2x2 tables as estimates with standard errors, for the methods that need those."""

    def adjust(
        self, data: Likelihood, covariates: FloatArray | None, groups: IntArray | None
    ) -> Likelihood:
        return data.as_estimates() if isinstance(data, TwoArms) else data

    def row_notes(self, given: Likelihood) -> list[RowNote]:
        if not isinstance(given, TwoArms):
            return []
        text = "a cell of the 2x2 table is 0, so 0.5 was added to all four"
        return [RowNote(given.has_empty_cell & given.ordinary, text)]

    def describe(self) -> str:
        return "Each table is taken as an estimate with a normal error, which is only roughly so."
