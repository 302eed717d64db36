"""What every distribution shares: array parameters, and SciPy's frozen method names."""

from collections.abc import Callable
from dataclasses import MISSING, fields
from functools import cache, lru_cache
from math import prod
from operator import itemgetter
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from .. import display
from ..errors import InputError
from ..numerics.arrays import FloatArray, Floats, IntArray, log_sum_exp
from ..numerics.caching import cached_property
from ..numerics.links import Link
from ..numerics.quadrature import panel_rule
from ..numerics.roots import first_integer, solve_increasing
from .samplers import GoesToSamplers

if TYPE_CHECKING:

    class Parameter:
        """A field that is given as numbers of any kind, and read as an array."""

        def __get__(self, instance: object, owner: object = None) -> FloatArray: ...
        def __set__(self, instance: object, value: ArrayLike) -> None: ...

else:
    Parameter = ArrayLike

# A `Parameter` has one of these as its default: without any, mypy would not read it as an array.
ZERO: Any = 0.0
ONE: Any = 1.0
REQUIRED: Any = MISSING
Shape: TypeAlias = tuple[int, ...]
Change: TypeAlias = Callable[[FloatArray], FloatArray]
Seed: TypeAlias = int | np.random.Generator | None

_UNDERFLOW = 1e-290  # a smaller tail has lost digits, or is about to
# Nodes and weights over a far tail, in units of the distance in which its density falls by e.
# The panels double in width, which serves a power law as well as an exponential.
OUTWARD, OUTWARD_WEIGHTS = (a.ravel() for a in panel_rule(np.r_[0, 2.0 ** np.arange(-2, 40)]))


class Distribution(GoesToSamplers):
    """One distribution, or a batch of them whose parameters broadcast.

    Priors, posteriors and predictive distributions are all of this type, and answer to the method
    names of a frozen `scipy.stats` distribution. Both tails keep their relative accuracy however
    far out, and `logcdf` and `logsf` stay finite where the probability itself underflows.

    A subclass is a frozen dataclass that gives `mean`, `var`, `_logpdf` (or `_logpmf`), and `_cdf`
    and `_sf` or one `_tail` for both. The rest is derived, and overridden where a formula exists.

    Examples
    --------
    >>> priors = ps.Normal([0, 10], 2)
    >>> priors.cdf(10).round(3)
    array([1. , 0.5])
    >>> priors[1]
    Normal(loc=10, scale=2)
    >>> print(ps.Normal(0, 1).logsf(40).round(2))
    -804.61
    """

    positive: ClassVar[tuple[str, ...]] = ()  # parameters that must be above 0
    endless: ClassVar[tuple[str, ...]] = ()  # parameters that may be infinite
    dear: ClassVar[bool] = False  # whether its cdf costs ten times a normal's or more
    static: ClassVar[tuple[str, ...]] = ()  # other fields; distributions among them share the batch
    own_axes: ClassVar[dict[str, int]] = {}  # trailing axes of a parameter that are not the batch
    own_link: ClassVar[Link | None] = None  # the scale on which `linked_logpdf` is written

    def __post_init__(self) -> None:
        kind = type(self).__name__
        for name, value in self.parameters.items():
            try:
                array = np.array(value, dtype=float)
            except (TypeError, ValueError):
                raise InputError(f"{kind}'s {name} must be a number, got {value!r}") from None
            good = (np.isfinite(array) | (array == np.inf) & (name in self.endless)) & (
                array > 0 if name in self.positive else True
            )
            if not good.all():
                need = "positive and finite" if name in self.positive else "finite"
                raise InputError(f"{kind}'s {name} must be {need}, got {array[~good][0]:g}")
            array.flags.writeable = False
            self.__dict__[name] = array[()]
        try:
            self.batch_shape  # noqa: B018
        except ValueError:
            shapes = {name: np.shape(value) for name, value in self.parameters.items()}
            raise InputError(f"{kind}'s parameters differ in shape: {shapes}") from None

    @classmethod
    def of(cls, *values: Any) -> Self:
        """Build from values computed inside the library, with no checks and no copies."""
        built = object.__new__(cls)
        built.__dict__.update(zip(_field_names(cls), values, strict=True))
        return built

    # The batch

    @property
    def parameters(self) -> dict[str, FloatArray]:
        own = self.__dict__
        return {name: own[name] for name in _array_names(type(self))}

    @cached_property
    def batch_shape(self) -> Shape:
        own, names = self.__dict__, _array_names(type(self))
        if not (self.own_axes or self.static):
            return common_shape({getattr(own[name], "shape", ()) for name in names})
        arrays = ((np.shape(own[name]), self.own_axes.get(name, 0)) for name in names)
        shapes = {shape[: len(shape) - axes] for shape, axes in arrays}
        inner = (own[name] for name in self.static if isinstance(own[name], Distribution))
        return common_shape(shapes | {each.batch_shape for each in inner})

    @property
    def event_shape(self) -> Shape:
        """The shape of one value: () for a number, (p,) for a vector."""
        return ()

    def map(self, change: Change, shape: Shape | None = None) -> Self:
        """Change the leading axes of each parameter.

        They arrive broadcast to `shape`, or else with length 1 where they do not vary.
        """
        kind, own = type(self), self.__dict__
        rank, values = len(self.batch_shape), {name: own[name] for name in self.static}
        for name, inner in values.items():
            if isinstance(inner, Distribution):
                if missing := (None,) * (rank - len(inner.batch_shape)):
                    inner = inner.map(itemgetter(missing))
                values[name] = inner.map(change, shape)
        for name in _array_names(kind):
            value, axes = np.asarray(own[name]), self.own_axes.get(name, 0)
            if shape is None:
                value = value[(None,) * (rank + axes - value.ndim) + (...,)]
            elif value.shape != (whole := shape + value.shape[value.ndim - axes :]):
                value = np.broadcast_to(value, whole)
            values[name] = change(value)
        return self.of(*[values[name] for name in _field_names(kind)])

    def __getitem__(self, index: Any) -> Self:
        return self.map(lambda value: value[index], self.batch_shape)

    def __repr__(self) -> str:
        if self.batch_shape:
            return f"<{type(self).__name__}, one for each of {_count(self.batch_shape)} rows>"
        shown = (f"{k}={v:.6g}" for k, v in self.parameters.items() if np.ndim(v) == 0)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str | None:
        return display.call("distribution_html", self)

    def plot(self, ax: Any = None, label: str | None = None, color: Any = None) -> Any:
        """Draw the density and any point masses, and return the matplotlib axes."""
        return display.call("plot_distribution", self, ax, label, color)

    # What a subclass supplies

    @property
    def integer(self) -> bool:
        """Whether all values are whole numbers."""
        return False

    def support(self) -> tuple[Floats, Floats]:
        """The lowest and highest possible values."""
        return -np.inf, np.inf

    def kinks(self) -> tuple[Floats, ...]:
        """Points inside the support where the density is not smooth."""
        return ()

    def mean(self) -> FloatArray:
        """The mean: infinite or NaN where the tails are too heavy for one."""
        raise NotImplementedError

    def var(self) -> FloatArray:
        """The variance."""
        raise NotImplementedError

    def shifted(self, offset: Floats, link: Link) -> "Distribution":
        """Moved by `offset` on the link scale, as a covariate moves a prior."""
        raise InputError(f"covariates cannot move a {type(self).__name__} prior")

    def linked_logpdf(self, position: FloatArray) -> FloatArray:
        """Log density on the scale of `own_link`, also where the value would round to an end."""
        raise NotImplementedError

    def _logpdf(self, x: FloatArray) -> FloatArray:
        return np.full(np.broadcast_shapes(x.shape, self.batch_shape), -np.inf)

    def _logpmf(self, x: FloatArray) -> FloatArray:
        return np.full(np.broadcast_shapes(x.shape, self.batch_shape), -np.inf)

    def _cdf(self, x: FloatArray) -> FloatArray:
        return self._tail(x, upper=False)

    def _sf(self, x: FloatArray) -> FloatArray:
        return self._tail(x, upper=True)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return self._sf(x) if upper else self._cdf(x)

    def _pdf(self, x: FloatArray) -> FloatArray:
        return np.exp(self._logpdf(x))

    def _ppf(self, p: FloatArray) -> FloatArray:
        """Invert the cdf, for p strictly inside (0, 1)."""
        return self._solve(p, upper=False)

    def _isf(self, p: FloatArray) -> FloatArray:
        return self._solve(p, upper=True)

    # What is derived from those

    def _log_tail(self, x: FloatArray, upper: bool) -> FloatArray:
        """`logsf` or `logcdf`: from the other tail near 1, and from the density near 0."""
        tail = np.asarray(self._tail(x, upper))
        logs = np.asarray(np.log(tail))
        if (tail > 0.999).any():
            logs = np.where(tail > 0.999, np.log1p(-self._tail(x, not upper)), logs)
        if (tail < _UNDERFLOW).any():
            low, high = self.support()
            far = np.asarray((tail < _UNDERFLOW) & (x >= low) & (x < high) & np.isfinite(x))
            if far.any():
                some = self.map(lambda value: value[far], far.shape)
                logs[far] = some._log_far_tail(np.broadcast_to(x, far.shape)[far], upper)
        return logs

    def _log_far_tail(self, x: FloatArray, upper: bool) -> FloatArray:
        """The log of the density's integral from x outward, for a flat batch."""
        link = Link(*self.support())
        start, side = link.forward(x), 1 if upper else -1

        def log_density(position: FloatArray) -> FloatArray:
            if self.own_link is not None:
                return self.linked_logpdf(position)
            density = self._logpdf(link.inverse(position)) + link.log_slope(position)
            return np.where(density < np.inf, density, -np.inf)

        step = 1e-6 * (np.abs(start) + (not link.linear) + 1e-300)
        length = step / (log_density(start) - log_density(start + side * step))
        length = np.where((length > 0) & (length < np.inf), length, step)
        terms = log_density(start + side * length * OUTWARD[:, None])
        total = log_sum_exp(terms + np.log(OUTWARD_WEIGHTS[:, None] * length))
        return np.where(np.isfinite(start), total, -np.inf)

    def _solve(self, p: FloatArray, upper: bool) -> FloatArray:
        """The least x with P(X <= x) >= p or, if `upper`, with P(X > x) <= p."""
        if self.integer:
            return self._whole_quantile(p, upper)
        shape = np.broadcast_shapes(p.shape, self.batch_shape)
        batch, flat = shape[len(shape) - len(self.batch_shape) :], self
        if len(batch) != 1 or batch != self.batch_shape:
            flat = self.map(lambda value: value.reshape(-1, *value.shape[len(batch) :]), batch)
        if not upper and (p > 0.5).all():  # the smaller tail has the more digits
            p, upper = 1 - p, True
        levels = np.broadcast_to(p, shape).reshape(-1, prod(batch))
        return flat._quantiles(levels, upper).reshape(shape)

    def _quantiles(self, p: FloatArray, upper: bool) -> FloatArray:
        """Of a flat batch, at (levels, rows)."""
        rows = self if len(p) == 1 else self[np.arange(p.size) % p.shape[1]]
        return rows._invert(p.ravel(), upper)

    def _whole_quantile(self, p: FloatArray, upper: bool) -> FloatArray:
        """Walk from a normal guess one count at a time, if that is near; a cdf is far dearer."""
        side = -1 if upper else 1
        spread = np.nan_to_num(self.std(), posinf=1e9)
        guess = np.nan_to_num(self.mean() + side * ndtri(p) * spread, posinf=0)
        k = np.clip(np.floor(guess), *self.support())
        goal = side * p * (1 - side * 1e-12)

        def rising(count: FloatArray) -> FloatArray:
            return side * self._tail(count, upper)

        if spread.max() < 100 and p.min() > 1e-6:  # running sums would lose a smaller tail
            reached = rising(k)
            for _ in range(80):
                up = reached < goal
                mass = np.exp(self._logpmf(k + up))
                down = reached - mass >= goal
                if not (up | down).any():
                    return k
                k, reached = k + up - down, reached + mass * up - mass * down
        return first_integer(lambda count: ~(rising(count) < goal), k, np.minimum(spread, 1 + k))

    def _invert(self, p: FloatArray, upper: bool, last_step: float = 1e-5) -> FloatArray:
        """Quantiles of a flat batch, by Newton's method where a normal cdf would be straight."""
        low, high = self.support()
        link, side = Link(np.min(low), np.max(high)), -1 if upper else 1
        target = side * ndtri(p)
        centre = np.nan_to_num(link.forward(self.mean()), posinf=0, neginf=0)
        scale = self.std() / np.exp(link.log_slope(centre))
        if not link.linear:
            scale = np.minimum(scale, 1)
        scale = np.where((scale > 0) & (scale < np.inf), scale, 1 + np.abs(centre))
        floor, ceiling = link.reach()

        def evaluate(
            position: FloatArray, which: IntArray | slice
        ) -> tuple[FloatArray, FloatArray]:
            rows, x = self if isinstance(which, slice) else self[which], link.inverse(position)
            probit = side * ndtri(np.clip(rows._tail(x, upper), 1e-308, 1 - 1e-16))
            gain = np.exp(link.log_slope(position) + probit**2 / 2) * np.sqrt(2 * np.pi)
            gap = probit - target[which]
            gap = np.where(position < floor, -1, np.where(position > ceiling, 1, gap))
            return gap, rows._pdf(x) * gain

        with np.errstate(all="ignore"):
            start = centre + target * scale
            return link.inverse(solve_increasing(evaluate, start, scale, last_step))

    # SciPy's names

    def std(self) -> FloatArray:
        """The standard deviation."""
        return np.sqrt(self.var())

    def logpdf(self, x: ArrayLike) -> FloatArray:
        """Log density of the continuous part; `logpmf` has the point masses."""
        return _quietly(self._logpdf, x)

    def pdf(self, x: ArrayLike) -> FloatArray:
        """Density of the continuous part."""
        return _quietly(self._pdf, x)

    def logpmf(self, x: ArrayLike) -> FloatArray:
        """log P(X = x)."""
        return _quietly(self._logpmf, x)

    def pmf(self, x: ArrayLike) -> FloatArray:
        """P(X = x)."""
        return np.exp(self.logpmf(x))

    def cdf(self, x: ArrayLike) -> FloatArray:
        """P(X <= x)."""
        return _quietly(self._cdf, x)

    def sf(self, x: ArrayLike) -> FloatArray:
        """P(X > x)."""
        return _quietly(self._sf, x)

    def logcdf(self, x: ArrayLike) -> FloatArray:
        """log P(X <= x)."""
        return _quietly(lambda at: self._log_tail(at, upper=False), x)

    def logsf(self, x: ArrayLike) -> FloatArray:
        """log P(X > x)."""
        return _quietly(lambda at: self._log_tail(at, upper=True), x)

    def below(self, x: ArrayLike) -> FloatArray:
        """P(X < x), which leaves out a point mass at x."""
        return self.cdf(np.nextafter(np.asarray(x, dtype=float), -np.inf))

    def ppf(self, p: ArrayLike) -> FloatArray:
        """The quantile: the least x with P(X <= x) >= p."""
        return self._quantile(np.asarray(p, dtype=float), upper=False)

    def isf(self, p: ArrayLike) -> FloatArray:
        """The least x with P(X > x) <= p. Unlike `ppf(1 - p)`, it keeps a tiny p's digits."""
        return self._quantile(np.asarray(p, dtype=float), upper=True)

    def _quantile(self, p: FloatArray, upper: bool) -> FloatArray:
        formula, inside = self._isf if upper else self._ppf, (p > 0) & (p < 1)
        if inside.all():
            return _quietly(formula, p)
        if ((p < 0) | (p > 1)).any():
            raise InputError(f"a probability lies between 0 and 1, got {p[~inside][0]:g}")
        low, high = self.support()
        ends = np.where(p == int(upper), low, np.where(p == int(not upper), high, np.nan))
        return np.where(inside, _quietly(formula, np.where(inside, p, 0.5)), ends)[()]

    def median(self) -> FloatArray:
        """The median."""
        return self.ppf(0.5)

    def interval(self, confidence: ArrayLike = 0.95) -> tuple[FloatArray, FloatArray]:
        """The central interval that holds this much probability."""
        level = np.asarray(confidence, dtype=float)
        if not np.all((level >= 0) & (level <= 1)):
            raise InputError(f"an interval's level lies between 0 and 1, got {level}")
        return self.ppf((1 - level) / 2), self.isf((1 - level) / 2)

    def rvs(self, size: int | Shape | None = None, random_state: Seed = None) -> FloatArray:
        """Random draws. For a batch, `size` ends in the batch's shape."""
        shape = self.batch_shape if size is None else size
        chances = np.asarray(np.random.default_rng(random_state).uniform(size=shape))
        ends = zip(chances.shape[::-1], self.batch_shape[::-1], strict=False)
        if any(own not in (1, asked) for asked, own in ends):
            raise InputError(f"size must end in the batch's shape {self.batch_shape}, got {size}")
        return self.ppf(chances)


def common_shape(shapes: set[Shape]) -> Shape:
    return _broadcast(*shapes) if len(shapes) != 1 else shapes.pop()


_broadcast = lru_cache(4096)(np.broadcast_shapes)


def _quietly(formula: Change, x: ArrayLike) -> FloatArray:
    """Formulas meet 0 and infinity at the ends of a support, and are written to survive it."""
    with np.errstate(all="ignore"):
        return np.asarray(formula(np.asarray(x, dtype=float)))[()]


def _count(shape: Shape) -> str:
    return " x ".join(f"{size:,}" for size in shape)


_field_names: Callable[[Any], tuple[str, ...]] = cache(
    lambda kind: tuple(field.name for field in fields(kind))
)
_array_names: Callable[[Any], tuple[str, ...]] = cache(
    lambda kind: tuple(name for name in _field_names(kind) if name not in kind.static)
)
