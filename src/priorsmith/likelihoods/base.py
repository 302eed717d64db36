"""What every kind of data supplies. No other code asks which kind it has been given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..distributions import Distribution, LogitNormal, LogNormal, Mixture, Normal, Point
from ..distributions.base import Change, Shape
from ..errors import InputError, RowNote, refuse_rows
from ..numerics.arrays import BoolArray, FloatArray, Floats, IntArray
from ..numerics.caching import cached_property
from ..numerics.links import IDENTITY, Link
from .convolutions import normal_tail
from .effect_scale import PLAIN, EffectScale
from .validation import as_column, as_columns

NORMAL_ON_LINK = {"identity": Normal, "log": LogNormal, "logit": LogitNormal}
_FAMILIES_ON_LINK = {
    "identity": ("normal", "laplace", "student-t", "horseshoe", "point-normal", "point-laplace"),
    "log": ("gamma", "log-normal"),
    "logit": ("beta", "logit-normal"),
}
_TAIL, _TAIL_MISFIT = 3.5, 0.15  # in standard errors; and as a share of a normal's fall there
Tails = Callable[["Likelihood"], tuple[FloatArray, FloatArray]]  # gives P(X <= x) and P(X >= x)


class NormalApproximation(NamedTuple):
    """Rows as rough estimates on the link scale, with their standard errors.

    Within a stratum, everything about a row is a smooth function of these two numbers. Binning
    and interpolation work on the approximation, and so serve every likelihood.
    """

    estimate: FloatArray
    se: FloatArray
    stratum: Floats = 0.0


class NoiseModel(ABC):
    """A likelihood's own parameters, such as the prior of the variances or an inflation.

    A fit learns them before the prior and keeps them, and `apply` uses them again on new rows.
    A subclass is a frozen dataclass of finite float arrays, so that it can be saved.
    """

    logged: ClassVar[bool] = False  # whether it makes the rows `logged`, and so the prior

    @abstractmethod
    def adjust(
        self, data: "Likelihood", covariates: FloatArray | None, groups: IntArray | None
    ) -> "Likelihood":
        """The same rows, with the noise that they really have."""

    @abstractmethod
    def describe(self) -> str:
        """What was learnt, as a sentence for the summary."""

    def values(self) -> dict[str, FloatArray]:
        """Numbers to report beside the hyperparameters, each with a value for every group."""
        return {}

    def columns(self, given: "Likelihood", adjusted: "Likelihood") -> dict[str, FloatArray]:
        """Columns for the table that show what `adjust` did."""
        return {}

    def row_notes(self, given: "Likelihood") -> list[RowNote]:
        return []

    def check(self, groups: int, covariates: int) -> bool:
        """Whether values read from a file are valid, and suit a prior of this size."""
        return True


class Likelihood(ABC):
    """Whole columns of data, a row for each unit, and the algebra of their sampling model.

    A subclass is a frozen dataclass of its columns. It sets `link` and `column_names`, and gives
    `sampling` and `normal_approximation`. The rest has a default that is right for any model, and
    is overridden where a formula is faster.

    Columns broadcast against theta and against the parameters of `components`, whose last axis is
    the rows'. Where a method returns None there is no closed form, and `bayes` integrates instead.
    """

    link: Link = IDENTITY  # from theta's range onto the line
    column_names: ClassVar[tuple[str, ...]]  # the observation first
    weights: FloatArray | None = None  # frequencies
    # Where errors are correlated: the share of its own information that a row adds to the others'.
    independence: FloatArray | None = None
    logged: bool = False  # whether theta is a lift in log points, to be reported in per cent
    effect_scale: EffectScale = PLAIN  # what theta is measured in

    noun: ClassVar[str] = "value"  # what theta is called
    size_column: ClassVar[str | None] = None  # the column that says how much is observed
    size_noun: ClassVar[str] = "observations"  # what that column counts
    stand_in: ClassVar[Mapping[str, float]] = {}  # an ordinary row, where it is not all ones

    has_predictive: ClassVar[bool] = True  # whether `sampling` works, or only `log_density`
    additive: ClassVar[bool] = False  # whether the observation is theta plus a symmetric error
    multiplicative: ClassVar[bool] = False  # or theta times an error
    selected: ClassVar[bool] = False  # whether marginals are divided by `chance_seen`
    log_concave: ClassVar[bool] = False  # whether `log_density` is smooth and concave on the link

    # Columns

    def __post_init__(self) -> None:
        self._take_columns(
            **{name: getattr(self, name) for name in (*self.column_names, "weights")}
        )
        self.validate()

    def validate(self) -> None:  # noqa: B027
        """Refuse rows that the model cannot have produced. NaN marks a missing value."""

    def _take_columns(self, **columns: ArrayLike | None) -> None:
        self.__dict__.update(dict.fromkeys(columns), **as_columns(**columns))
        if self.weights is not None:
            bad = (self.weights < 0) | np.isinf(self.weights)
            refuse_rows(bad, self.weights, "weights", "a weight must be finite and at least 0")

    @property
    def columns(self) -> dict[str, FloatArray]:
        names = (*self.column_names, "weights")
        return {name: column for name in names if (column := getattr(self, name)) is not None}

    @property
    def inputs(self) -> dict[str, FloatArray]:
        """The columns as the user gave them."""
        return self.columns

    @property
    def observed(self) -> FloatArray:
        return getattr(self, self.column_names[0])

    def replace(self, **columns: Any) -> Self:
        """The same kind of data with other columns, unchecked."""
        built = object.__new__(type(self))
        kept = {name: value for name, value in self.__dict__.items() if name[0] != "_"}
        built.__dict__.update(kept, **columns)
        return built

    @property
    def batch_shape(self) -> Shape:
        return np.broadcast_shapes(*(column.shape for column in self.columns.values()))

    def map(self, change: Change, shape: Shape) -> Self:
        """Change every column, which arrives broadcast to `shape`."""
        columns = self.columns.items()
        return self.replace(**{name: change(np.broadcast_to(own, shape)) for name, own in columns})

    def observing(self, values: Floats) -> Self:
        """The same rows, had they observed these values."""
        return self.replace(**{self.column_names[0]: values})

    def total(self, column: FloatArray) -> FloatArray:
        """A column's weighted sum, as one row."""
        return np.sum(column if self.weights is None else column * self.weights, keepdims=True)

    def __len__(self) -> int:
        return len(self.observed)

    def __getitem__(self, index: Any) -> Self:
        index = [index] if isinstance(index, int | np.integer) else index
        return self.replace(**{name: column[index] for name, column in self.columns.items()})

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} rows of {', '.join(self.columns)}>"

    # Rows that are not ordinary

    @property
    def missing(self) -> BoolArray:
        """Rows with a missing value: they keep their place, with empty results."""
        return self._missing

    @cached_property
    def _missing(self) -> BoolArray:
        return np.logical_or.reduce([np.isnan(column) for column in self.columns.values()])

    @property
    def silent(self) -> BoolArray:
        """Rows that carry no information: their posterior is the prior."""
        return np.zeros(len(self), bool)

    @property
    def exact(self) -> BoolArray:
        """Rows with no noise: their posterior is their own value."""
        return np.zeros(len(self), bool)

    @property
    def ordinary(self) -> BoolArray:
        return self._ordinary

    @cached_property
    def _ordinary(self) -> BoolArray:
        return ~(self.missing | self.silent | self.exact)

    @cached_property
    def _typical_row(self) -> Self:
        return self.replace(**{k: np.full(1, self.stand_in.get(k, 1.0)) for k in self.columns})

    def row_notes(self) -> list[RowNote]:
        notes = [RowNote(np.isnan(v), f"{name} is missing") for name, v in self.columns.items()]
        present = ~self.missing
        notes.append(RowNote(self.silent & present, "no information: this is the prior"))
        notes.append(RowNote(self.exact & present, "no noise: kept as is, left out of the fit"))
        return [note for note in notes if note.rows.any()]

    # Theta

    @property
    def event_shape(self) -> tuple[int, ...]:
        """The shape of one row's theta."""
        return ()

    @property
    def signed(self) -> bool:
        """Whether theta has a sign, and so a null value at 0."""
        return self.link.linear

    @property
    def hyperprior_link(self) -> Link:
        """The link whose hyperpriors suit theta. On the scale of logs, a spread of 1 is large."""
        return self.link

    @property
    def families(self) -> tuple[str, ...]:
        """The names of the parametric families that suit theta, the usual one first."""
        return _FAMILIES_ON_LINK[self.link.name]

    # The sampling model

    @abstractmethod
    def sampling(self, theta: Floats) -> Distribution:
        """The distribution of each row's observation, given its parameter."""

    def log_density(self, theta: Floats) -> FloatArray:
        given = self.sampling(theta)
        return given.logpmf(self.observed) if given.integer else given.logpdf(self.observed)

    @property
    def discrete(self) -> bool:
        """Whether the observation is a count."""
        return self.has_predictive and self._typical_row.sampling(self.link.inverse(0.0)).integer

    @property
    def gaussian(self) -> bool:
        """Whether `normal_approximation` is exact."""
        return False

    def kinks(self) -> tuple[Floats, ...]:
        """Values of theta at which `log_density` is not smooth."""
        return ()

    def boundaries(self) -> dict[str, BoolArray]:
        """The rows that bound theta from one side only, by what is said when all of them do."""
        return {}

    def learn_noise(self, groups: IntArray | None, group_count: int) -> tuple[NoiseModel, ...]:
        """Any parameters that only this kind of data has, learnt from these rows."""
        return ()

    def noise_under(self, prior: Distribution) -> tuple[NoiseModel, ...]:
        """What `learn_noise` would give, where a stated prior settles it."""
        return ()

    def approximated(self) -> NoiseModel | None:
        """What makes these rows estimates with standard errors, if a method needs that."""
        return None

    def tempered(self) -> Self:
        """The rows as a prior is learnt from them: each weighted by its `independence`."""
        if self.independence is None:
            return self
        return self.replace(
            weights=self.independence * (1 if self.weights is None else self.weights)
        )

    def tail_thresholds(self) -> tuple[Distribution, Distribution] | None:
        """Two distributions on theta's range, which make the predictive tails fast.

        Given theta, P(X <= x) is the chance that a draw from the first lies above it, and
        P(X >= x) that a draw from the second lies below it.
        """
        return None

    @property
    def estimated_noise(self) -> bool:
        """Whether each row's noise is a raw estimate, which a fit moderates by the other rows'."""
        return False

    @property
    def rough_noise(self) -> bool:
        """Whether the noise's density is computed to only a few digits, as it is if moderated."""
        return False

    # Each row's own estimate, and its precision

    @property
    def size(self) -> Floats:
        """What the observation is divided by to give `raw`: exposure, trials or 1."""
        return 1.0

    @property
    def raw(self) -> FloatArray:
        """Each row's own estimate of theta; unbiased if there is a variance function."""
        if not self.supports_moments:
            return self.link.inverse(self.normal_approximation().estimate)
        with np.errstate(invalid="ignore"):
            return self.observed / self.size

    @property
    def mode(self) -> FloatArray | None:
        """Where each row's likelihood is highest."""
        return None

    def variance_function(self) -> tuple[Floats, Floats, Floats]:
        """(a, b, c) such that `raw` has variance a + b theta + c theta**2."""
        raise InputError(f"{type(self).__name__} data have no moment formulas")

    @property
    def supports_moments(self) -> bool:
        return type(self).variance_function is not Likelihood.variance_function

    def noise_variance(self, mean: Floats, variance: Floats = 0.0) -> Floats:
        """The average variance of `raw`, for a theta of this mean and variance."""
        if not self.supports_moments:
            slope = np.exp(self.link.log_slope(self.link.forward(mean)))
            return (self.normal_approximation().se * slope) ** 2
        a, b, c = self.variance_function()
        if self.logged:  # the mean is as it is reported
            return a * (1 + mean / 100) ** 2
        return a + b * mean + c * (mean**2 + variance) if np.any(b) or np.any(c) else a

    @property
    def log_se(self) -> FloatArray | None:
        """The precision covariate: the part of log se that does not depend on the outcome."""
        if self.size_column is None:
            return None
        with np.errstate(divide="ignore"):
            return -0.5 * np.log(getattr(self, self.size_column))

    @property
    def precision_column(self) -> str | None:
        """What `log_se` is made from. Only an se can have been computed from the estimate."""
        return self.size_column

    @property
    def log_se_variance(self) -> Floats:
        """The sampling variance of `log_se`, if that is itself an estimate."""
        return 0.0

    def resized(self, size: ArrayLike) -> Self:
        """Rows yet to be observed, with these values in the `size_column`, which are checked."""
        if self.size_column is None:
            raise InputError(f"{type(self).__name__} data have no predictive distribution")
        possible = np.full(len(self), 0.0 if self.discrete else 1.0)
        sizes = {self.size_column: as_column(size, self.size_column), "weights": None}
        future = self.observing(possible).replace(**sizes)
        future.__post_init__()
        return future

    @abstractmethod
    def normal_approximation(self) -> NormalApproximation:
        """Where each row's likelihood lies on the link scale, and how wide it is."""

    # Significance, for signed data

    def z_scores(self) -> FloatArray:
        """The normal scores of the rows' p values against 0, as they were published."""
        estimate, se, _ = self.normal_approximation()
        return estimate / se

    def p_positive(self) -> FloatArray:
        """The one-sided p values of the usual test that theta is above 0."""
        return np.where(self.exact, self.raw <= 0, self.sampling(0.0).sf(self.raw))

    def estimate_at(self, z: Floats) -> FloatArray:
        """The estimate on the link scale that would have given each row this z score."""
        return z * self.normal_approximation().se

    def tail(self, components: Distribution, limit: FloatArray, side: int) -> FloatArray:
        """Under each component, the chance of an estimate above `limit`; below, if `side` is -1."""
        return normal_tail(components, self.normal_approximation().se, limit, side)

    @property
    def has_tails(self) -> bool:
        """Whether `tail` holds. It takes errors as normal, so the rows must fall as normals do."""
        rows = self[self.ordinary]
        estimate, se, _ = rows.normal_approximation()
        with np.errstate(all="ignore"):
            top, *sides = (rows.log_density(estimate + k * se) for k in (0, -_TAIL, _TAIL))
            misfit = np.abs((top - np.array(sides)) / (_TAIL**2 / 2) - 1)
        return bool(2 * np.count_nonzero(misfit.max(axis=0) < _TAIL_MISFIT) >= se.size)

    @property
    def unselected(self) -> "Likelihood":
        """The same rows, as if all had reached the table."""
        return self

    def chance_seen(self, components: Distribution) -> Floats:
        """Under each component, the chance that a row reaches the table."""
        return 1.0

    def tails_if_seen(self, tails: Tails) -> tuple[FloatArray, FloatArray]:
        """The predictive tails among rows that reach the table, from those among all rows."""
        return tails(self)

    def log_selection(self, tails: Tails) -> Floats:
        """What having reached the table adds to each row's log marginal."""
        return 0.0

    def inflated(self, factor: Floats) -> Self:
        """The same rows, with this many times the noise."""
        raise InputError(
            f"an inflation multiplies standard errors, and {type(self).__name__} data have none"
        )

    def published_as(self, given: Self) -> Self:
        """These rows, whose noise was adjusted, with a record of the noise that was given."""
        return self

    @property
    def evenly_adjusted(self) -> bool:
        """Whether the noise is that which was published, or one multiple of it."""
        return True

    # Many rows as few

    def from_approximation(self, approximation: NormalApproximation) -> Self:
        """Made-up rows at these coordinates, whose counts need not be whole."""
        raise NotImplementedError

    @property
    def supports_binning(self) -> bool:
        """Whether `from_approximation` works, which binning and interpolation need."""
        return type(self).from_approximation is not Likelihood.from_approximation

    def to_bins(
        self, approximation: NormalApproximation, offset: FloatArray | None = None
    ) -> NormalApproximation:
        """The coordinates that rows are binned on, less any known move of their centres."""
        if offset is None:
            return approximation
        return approximation._replace(estimate=approximation.estimate - offset)

    def from_bins(self, points: NormalApproximation) -> tuple[Self, Floats]:
        """Made-up rows at these coordinates, and what `to_bins` left of their offsets."""
        return self.from_approximation(points), 0.0

    def sufficient(self) -> Self | None:
        """One row that says all that the weighted rows say about a shared parameter."""
        return None

    # Conjugate algebra

    def kernel(self, centre: Floats, width: Floats, near: Floats) -> Distribution:
        """A prior with this centre on the link scale, conjugate if any is.

        `width` is about its standard deviation on that scale, when centred at `near`.
        """
        return NORMAL_ON_LINK[self.link.name].of(centre, width)

    def far_kernel(self, origin: FloatArray, unit: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The centre and width of a kernel that reaches far beyond rows of this place and size."""
        if self.link.linear:
            return origin, 1e3 * unit
        return origin + 7 if self.link.half_line else 0 * origin, np.full_like(unit, 2)

    def log_marginal(self, components: Distribution) -> FloatArray | None:
        """Log density of each row under each component."""
        updated = self.update(components)
        return None if updated is None else updated[0]

    def update(self, components: Distribution) -> tuple[FloatArray, Distribution] | None:
        """`log_marginal`, and each component's posterior for each row."""
        if isinstance(components, Point):
            return self.log_density(components.at), components
        return None

    def predict(self, components: Distribution) -> Distribution | None:
        """The distribution of each row's observation under each component."""
        return self.sampling(components.at) if isinstance(components, Point) else None

    def cost(self, components: Distribution) -> int | None:
        """About how many elements one row's `update` by one component holds, for sizing blocks."""
        if isinstance(components, Point):
            return 1
        first = (slice(1),) * len(components.batch_shape)
        updated = self._typical_row.update(components.map(lambda value: value[first]))
        return None if updated is None else 2 + len(Mixture.lift(updated[1]).weights)
