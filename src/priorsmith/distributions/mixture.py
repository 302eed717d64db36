"""A weighted sum of distributions: continuous, discrete or both."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..numerics.arrays import BoolArray, FloatArray, Floats, IntArray, log, log_sum_exp, present
from ..numerics.caching import cached_property
from ..numerics.links import Link
from .base import Change, Distribution, Seed, Shape, common_shape
from .from_scipy import from_scipy, scipy_atoms
from .line import Normal, Point
from .normal_mixture import normal_mixture_quantile, normal_mixture_tails


class Mixture(Distribution):
    """A weighted sum of distributions, which may be point masses, densities or both.

    Parameters
    ----------
    weights : array_like
        Each component's probability; they sum to 1. For a batch, of shape (components, *batch).
    components : sequence of distributions
        Ours, frozen ones from `scipy.stats`, or other mixtures.

    Examples
    --------
    >>> prior = ps.Mixture([0.8, 0.2], [ps.Point(0), ps.Normal(0, 2)])
    >>> print(prior.pmf(0).round(2), prior.var().round(2))
    0.8 0.8
    """

    # The components are held as parts: runs of one kind, each a batch whose first axis counts its
    # components, so that no formula loops over them.
    weights: FloatArray
    parts: tuple[Distribution, ...]
    _rough = False

    def __new__(cls, weights: ArrayLike = (), components: Any = ()) -> Any:
        for component in components if isinstance(components, list | tuple) else ():
            if hasattr(component, "mixture_of"):  # vectors hold their components in their own way
                return component.mixture_of(weights, components)
        return super().__new__(cls)

    def __init__(self, weights: ArrayLike, components: Sequence[Any] | Distribution) -> None:
        if isinstance(components, Distribution):
            components = [components[i] for i in range((*components.batch_shape, 0)[0])]
        members = [as_distribution(component) for component in components]
        weights = np.array(weights, dtype=float)
        if weights.shape[:1] != (len(members),) or not members:
            raise InputError(f"got {len(members)} components, and weights of shape {weights.shape}")
        if not (np.all(weights >= 0) and np.allclose(weights.sum(axis=0), 1, rtol=0, atol=1e-6)):
            raise InputError(f"weights must be at least 0 and sum to 1, got {weights.tolist()}")
        weights /= weights.sum(axis=0)
        joined = Mixture.join(list(weights), members).compacted()
        joined.weights.flags.writeable = False
        self.__dict__.update(weights=joined.weights, parts=joined.parts)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("a Mixture is immutable")

    @classmethod
    def of(cls, weights: FloatArray, *parts: Distribution) -> Self:
        """From weights and parts that all have one rank, the component axis first."""
        built = object.__new__(cls)
        built.__dict__.update(weights=weights, parts=parts)
        return built

    @classmethod
    def lift(cls, distribution: Distribution, rank: int = 0) -> "Mixture":
        """Any distribution as a mixture, with at least `rank` batch axes."""
        if not isinstance(distribution, Mixture):
            own = len(distribution.batch_shape)
            axes = (None,) * (1 + max(rank - own, 0))
            part = distribution.map(lambda value: value[axes])
            return cls.of(np.ones((1,) * (len(axes) + own)), part)
        missing = (slice(None),) + (None,) * (rank + 1 - distribution.weights.ndim)
        if len(missing) == 1:
            return distribution
        return distribution.map_parts(lambda value: value[missing])

    @classmethod
    def join(cls, shares: Sequence[Floats], members: Sequence[Distribution]) -> "Mixture":
        """One mixture from several distributions, mixtures among them, and a share for each."""
        rank = max(*map(np.ndim, shares), *(len(member.batch_shape) for member in members))
        lifted = [cls.lift(member, rank) for member in members]
        weights = [share * member.weights for share, member in zip(shares, lifted, strict=True)]
        return cls.of(stack_rows(weights), *(part for member in lifted for part in member.parts))

    @classmethod
    def unnested(
        cls, weights: FloatArray, lengths: Sequence[int], parts: Sequence[Distribution]
    ) -> "Mixture":
        """Of parts with so many of the weights each, whose components may be mixtures too."""
        if not any(isinstance(part, Mixture) for part in parts):
            return cls.of(weights, *parts)
        shares = np.split(weights, np.cumsum(lengths)[:-1])
        flat = [cls.lift(part).flattened(own) for part, own in zip(parts, shares, strict=True)]
        return cls.join([1.0] * len(flat), flat)

    def compacted(self) -> "Mixture":
        """The same mixture with neighbouring parts of one kind stacked together."""
        parts = []
        for _, run in groupby(self.parts, lambda p: id(p) if p.static or p.own_axes else type(p)):
            first, *others = run
            if others:
                full = [_along_components(part) for part in (first, *others)]
                columns = zip(*(part.parameters.values() for part in full), strict=True)
                first = first.of(*map(stack_rows, columns))
            parts.append(first)
        return Mixture.of(self.weights, *parts)

    def roughened(self) -> "Mixture":
        """The same mixture, with tails and quantiles that are quicker and have six digits."""
        rough = Mixture.of(self.weights, *self.parts)
        rough.__dict__["_rough"] = True
        return rough

    def flattened(self, shares: Floats) -> "Mixture":
        """Mix over the first batch axis too, with these shares."""
        columns, parts = [], []
        for own, part in self.split():
            weights = own if np.ndim(shares) == 0 and shares == 1 else own * shares
            if part.batch_shape[1] == 1:  # the same components throughout: add up their weights
                weights = weights.sum(axis=1, keepdims=True)

            def merge(value: FloatArray, length: Shape = weights.shape[:2]) -> FloatArray:
                rest = value.shape[2:]
                if value.shape[:2] != length:
                    value = np.broadcast_to(value, length + rest)
                return value.reshape(-1, *rest)

            columns.append(merge(weights))
            parts.append(part.map(merge))
        return Mixture.of(stack_rows(columns), *parts)

    def split(self) -> Iterator[tuple[FloatArray, Distribution]]:
        """Each part with its weights."""
        start = 0
        for part in self.parts:
            stop = start + part.batch_shape[0]
            yield self.weights[start:stop], part
            start = stop

    def only(self, keep: BoolArray) -> "Mixture":
        """The components of a mask, with the weights that they had."""
        if keep.all():
            return self
        parts, start = [], 0
        for weights, part in self.split():
            mask, start = keep[start : start + len(weights)], start + len(weights)
            if mask.any():
                parts.append(part if mask.all() else part.map(_pick(mask)))
        return Mixture.of(self.weights[keep], *parts)

    def selected(self, keep: BoolArray) -> "Mixture":
        """The components of a mask, reweighted to sum to 1."""
        kept = self.only(keep)
        return Mixture.of(kept.weights / kept.weights.sum(axis=0), *kept.parts)

    @property
    def components(self) -> list[Distribution]:
        return [part[i] for part in self.parts for i in range(part.batch_shape[0])]

    def simplest(self) -> Distribution:
        """A lone component as itself."""
        if len(self.weights) > 1:
            return self
        return self.parts[0].map(lambda value: value[0], (1, *self.batch_shape))

    # The batch

    @cached_property
    def batch_shape(self) -> Shape:
        shapes = {self.weights.shape[1:], *(part.batch_shape[1:] for part in self.parts)}
        return common_shape(shapes)

    def map(self, change: Change, shape: Shape | None = None) -> Self:
        rank = len(self.batch_shape if shape is None else shape)
        whole = self.lift(self, rank)

        def inside(value: FloatArray) -> FloatArray:
            """Tuck the component axis behind the batch, where `change` leaves it alone."""
            own = value.ndim - rank - 1
            value = np.moveaxis(value, 0, rank)
            if shape is not None:
                value = np.broadcast_to(value, shape + value.shape[rank:])
            return np.moveaxis(change(value), -1 - own, 0)

        return self.of(inside(whole.weights), *(part.map(inside) for part in whole.parts))

    def map_parts(self, change: Change) -> Self:
        """Change the weights and every parameter, each with its component axis first."""
        return self.of(change(self.weights), *(part.map(change) for part in self.parts))

    def __getitem__(self, index: Any) -> Self:
        if len(self.batch_shape) != 1 or np.ndim(index) != 1 or np.asarray(index).dtype == bool:
            return super().__getitem__(index)

        def rows(value: FloatArray) -> FloatArray:
            return value if value.shape[1] == 1 else value.take(index, axis=1)

        weights = np.broadcast_to(self.weights, (len(self.weights), *self.batch_shape))
        return self.of(weights.take(index, axis=1), *(part.map(rows) for part in self.parts))

    def __repr__(self) -> str:
        if self.batch_shape:
            return super().__repr__()
        if len(self.weights) > 12:
            return f"<Mixture of {len(self.weights)}: mean {self.mean():.6g}, sd {self.std():.6g}>"
        weights = ", ".join(f"{weight:.6g}" for weight in self.weights)
        return f"Mixture([{weights}], {self.components})"

    # Formulas

    def _average(
        self, formula: Callable[[FloatArray, Distribution], FloatArray], rank: int = 0
    ) -> FloatArray:
        total = np.zeros(())
        for weights, part in self.lift(self, rank).split():
            values = formula(weights, part)
            term = np.einsum("k...,k...->...", weights, values)
            if np.isnan(term).any():  # an infinite moment counts only if it has weight
                with np.errstate(invalid="ignore"):
                    term = np.where(weights == 0, 0, weights * values).sum(axis=0)
            total = total + term
        return total

    def _average_at(self, formula: str, x: FloatArray) -> FloatArray:
        """The same at x. A dear formula is skipped wherever a component has no weight."""

        def values(weights: FloatArray, part: Distribution) -> FloatArray:
            if not part.dear or np.count_nonzero(weights) > 0.7 * weights.size:
                return getattr(part, formula)(x)
            shape = np.broadcast_shapes(weights.shape, part.batch_shape, x.shape)
            needed, found = np.broadcast_to(weights != 0, shape), np.zeros(shape)
            some = part.map(lambda value: value[needed], shape)
            found[needed] = getattr(some, formula)(np.broadcast_to(x, shape)[needed])
            return found

        return self._average(values, x.ndim)

    def _log_average(self, formula: Callable[[Distribution], FloatArray], rank: int) -> FloatArray:
        terms = [log(weights) + formula(part) for weights, part in self.lift(self, rank).split()]
        return log_sum_exp(stack_rows(terms))

    @property
    def integer(self) -> bool:
        return all(part.integer for part in self.parts)

    def support(self) -> tuple[Floats, Floats]:
        lows, highs = (
            stack_rows([np.where(w > 0, p.support()[side], unused) for w, p in self.split()])
            for side, unused in ((0, np.inf), (1, -np.inf))
        )
        return lows.min(axis=0), highs.max(axis=0)

    @cached_property
    def _mean(self) -> FloatArray:
        return self._average(lambda _, part: part.mean())

    @cached_property
    def _var(self) -> FloatArray:
        with np.errstate(invalid="ignore", over="ignore"):
            spread = self._average(lambda _, part: part.var() + (part.mean() - self._mean) ** 2)
        return np.where(np.isinf(self._mean), np.inf, spread)[()]

    def mean(self) -> FloatArray:
        return self._mean

    def var(self) -> FloatArray:
        return self._var

    def shifted(self, offset: Floats, link: Link) -> "Mixture":
        whole = self.lift(self, np.ndim(offset))
        return self.of(whole.weights, *(part.shifted(offset, link) for part in whole.parts))

    def stretched(self, factor: Floats) -> "Mixture":
        whole: Any = self.lift(self, np.ndim(factor))
        return self.of(whole.weights, *(part.stretched(factor) for part in whole.parts))

    def _logpdf(self, x: FloatArray) -> FloatArray:
        return self._log_average(lambda part: part._logpdf(x), x.ndim)

    def _logpmf(self, x: FloatArray) -> FloatArray:
        return self._log_average(lambda part: part._logpmf(x), x.ndim)

    def _pdf(self, x: FloatArray) -> FloatArray:
        return self._average_at("_pdf", x)

    def _tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return np.minimum(self._average_at("_sf" if upper else "_cdf", x), 1)

    def _log_far_tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return self._log_average(lambda part: part._log_tail(x, upper), x.ndim)

    def around(self, x: float) -> FloatArray:
        """P(X < x), P(X = x) and P(X > x) of a flat batch, as (3, rows)."""
        places, masses, _ = self._apart
        atoms = [(masses * side).sum(axis=0) for side in (places < x, places == x, places > x)]
        return np.array(atoms) + self._around_rest(x)

    def _around_rest(self, x: float) -> FloatArray:
        """The same without the point masses. It is kept, as the quantiles ask for it again."""
        known, rest = self.__dict__.setdefault("_around", {}), self._apart[2]
        if x not in known:
            known[x] = found = np.zeros((3, *self.batch_shape))
            if rest is not None and (normals := rest._normals) is not None:
                found[::2] = normal_mixture_tails(rest.weights, normals, x, self._rough)
            elif rest is not None:
                found[0], found[1], found[2] = rest.below(x), rest.pmf(x), rest.sf(x)
        return known[x]

    @property
    def _normals(self) -> Normal | None:
        first, *others = self.parts
        return first if isinstance(first, Normal) and not others else None

    def _solve(self, p: FloatArray, upper: bool) -> FloatArray:
        if len(self.weights) > 1:
            return super()._solve(p, upper)
        only = self.simplest()  # a missing row has weight NaN
        return (only._isf(p) if upper else only._ppf(p)) * self.weights[0]

    def _quantiles(self, p: FloatArray, upper: bool) -> FloatArray:
        """Those that fall on a point mass are read off."""
        places, masses, smooth = self._apart
        quantile = np.full(p.shape, np.inf)

        def beside(at: FloatArray) -> FloatArray:
            if at.size > 1:
                return present(smooth)._tail(at, upper)
            below, on, above = self._around_rest(at.item())
            return above if upper else below + on

        if len(places):
            tail = None if smooth is None else beside
            quantile, passed = _on_atoms(places, masses, tail, p, upper)
            p = p - passed
        quantile += 0 * self.weights[0]  # a missing row has weight NaN
        rest = np.flatnonzero(np.isinf(quantile))
        if smooth is None or not len(rest):
            return quantile
        # Without its atoms the cdf has no steps, which would slow Newton's method to bisection.
        weights = np.broadcast_to(smooth.weights, (len(smooth.weights), p.shape[1]))
        rows, total = rest - rest // p.shape[1] * p.shape[1], weights.sum(axis=0)
        level = (p / total).take(rest).clip(1e-308, 1 - 1e-16)
        if (normals := smooth._normals) is not None:
            weights = weights * (1 / total)
            found = normal_mixture_quantile(weights, normals, rows, level, upper, self._rough)
        else:
            last_step, each = 1e-3 if self._rough else 1e-5, smooth[rows]
            weights = each.weights / total[rows]
            # Such components move it less than the error that the last step leaves.
            weights[weights <= last_step**2 / 10 * np.minimum(level, 1 - level)] = 0
            found = Mixture.of(weights, *each.parts).simplest()._invert(level, upper, last_step)
        quantile.put(rest, found)
        return quantile

    @cached_property
    def _apart(self) -> "tuple[FloatArray, FloatArray, Mixture | None]":
        """A flat batch's point masses (places, masses), and the rest with its own weights."""
        places, masses, weights, parts = [np.empty((0, 1))], [np.empty((0, 1))], [], []
        for own, part in self.split():
            if isinstance(part, Point):
                places.append(part.at)
                masses.append(own)
                continue
            if isinstance(part, Normal) and not np.all(part.scale):
                loc, scale = np.broadcast_arrays(part.loc, part.scale)
                sharp = scale == 0
                some = sharp.any(axis=1)
                places.append(loc[some])
                masses.append(own[some] * sharp[some])
                own, part = own * ~sharp, part.of(loc, scale + sharp)
            weights.append(own)
            parts.append(part)
        rest = Mixture.of(stack_rows(weights), *parts).compacted() if parts else None
        return stack_rows(places), stack_rows(masses), rest

    def rvs(self, size: int | Shape | None = None, random_state: Seed = None) -> FloatArray:
        if self.batch_shape:
            return super().rvs(size, random_state)
        generator = np.random.default_rng(random_state)
        chosen = np.asarray(generator.choice(len(self.weights), size, p=self.weights))
        draws, start = np.empty(chosen.shape), 0
        for weights, part in self.split():
            mine = (chosen >= start) & (chosen < start + len(weights))
            if mine.any():
                draws[mine] = part[chosen[mine] - start].rvs(None, generator)
            start += len(weights)
        return draws[()]


def as_distribution(prior: Any, arrays: bool = False) -> Distribution:
    """Anything that stands for a prior, such as a fit or a frozen SciPy distribution, as ours.

    It must be a prior for one number, unless `arrays` allows an event shape.
    """
    if not isinstance(prior, Distribution) and hasattr(prior, "as_distribution"):
        prior = prior.as_distribution()
    if isinstance(prior, Distribution):
        if prior.event_shape and not arrays:
            size = " x ".join(map(str, prior.event_shape))
            raise InputError(f"this needs a prior for one outcome, and got one for {size}")
        return prior
    if not hasattr(prior, "dist"):
        raise InputError(
            "a prior is a distribution, such as Normal(0, 1) or a frozen one from scipy.stats; "
            f"got {prior!r}"
        )
    if np.isnan(prior.support()).any() or np.ndim(prior.median()):
        raise InputError(f"scipy.stats.{prior.dist.name} needs valid, scalar parameters")
    if not hasattr(prior.dist, "pmf"):
        return from_scipy(prior)
    points, masses = scipy_atoms(prior)
    return Mixture.of(masses, Point(points))


def stack_rows(arrays: Sequence[FloatArray]) -> FloatArray:
    """Concatenate along the first axis, broadcasting the others."""
    if len(arrays) == 1:
        return arrays[0]
    shapes = {array.shape[1:] for array in arrays}
    if len(shapes) == 1:
        return np.concatenate(arrays)
    whole, start = np.empty((sum(map(len, arrays)), *common_shape(shapes))), 0
    for array in arrays:
        whole[start : start + len(array)] = array
        start += len(array)
    return whole


def _on_atoms(
    places: FloatArray, masses: FloatArray, smooth: Change | None, p: FloatArray, upper: bool
) -> tuple[FloatArray, FloatArray]:
    """The atom on which each quantile falls, or else infinity; and the atoms' mass before it.

    `smooth` gives the tail of the rest of the mixture, if there is any.
    """
    side, count = -1 if upper else 1, p.shape[1]
    if len(places) > 1:
        places, masses = _in_order(side * places, masses)
        places = side * places
    # Each atom's place, and the masses before it: of the other atoms, and in all. Then infinity.
    place, passed, start = table = np.full((3, len(places) + 1, count), np.inf)
    place[:-1], passed[0] = places + 0.0, 0
    passed[1:] = np.cumsum(masses, axis=0) if len(places) > 1 else masses
    beside = 0.0 if smooth is None else smooth(places)
    start[:-1] = passed[:-1] + beside
    goal = p * (1 - side * 1e-12)  # a tie goes to the lower value
    first = ((passed[1:] + beside)[:, None] < goal).sum(axis=0)
    if smooth is None:
        return place.take(np.minimum(first, len(places) - 1) * count + np.arange(count)), p
    place, passed, start = table.reshape(3, -1).take(first * count + np.arange(count), axis=1)
    return np.where(start <= np.maximum(p, goal), place, np.inf), passed


def _in_order(places: FloatArray, masses: FloatArray) -> tuple[FloatArray, FloatArray]:
    if (places == places[:, :1]).all():  # as a rule every row has the same few
        distinct, which = np.unique(places[:, 0], return_inverse=True)
        if len(distinct) == len(places):
            return distinct[:, None], masses[np.argsort(which)]
        merged = [masses[which == i].sum(axis=0) for i in range(len(distinct))]
        return distinct[:, None], np.array(merged)
    order = np.argsort(places, axis=0)
    masses = np.take_along_axis(np.broadcast_to(masses, order.shape), order, 0)
    return np.take_along_axis(places, order, 0), masses


def _along_components(part: Distribution) -> Distribution:
    """A part each of whose parameters has a value for every component."""
    shape = part.batch_shape
    if all(np.shape(value) == shape for value in part.parameters.values()):
        return part
    return part.map(_first_axis(shape[0]))


def _first_axis(length: int) -> Change:
    return lambda value: np.broadcast_to(value, (length, *value.shape[1:]))


def _pick(mask: BoolArray) -> Change:
    return lambda value: _first_axis(len(mask))(value)[mask]


def distinct_rows(batch: Distribution) -> tuple[IntArray, IntArray]:
    """Along its last axis: the first of each kind, and which of those each one is."""
    *others, rows = batch.batch_shape
    columns = [np.zeros((rows, 1))]

    def gather(values: FloatArray) -> FloatArray:
        if values.shape[len(others)] > 1:
            columns.append(np.moveaxis(values, len(others), 0).reshape(rows, -1))
        return values

    batch.map(gather)
    table = np.ascontiguousarray(np.hstack(columns))
    as_bytes = table.view(f"V{table[0].nbytes}")[:, 0]
    return np.unique(as_bytes, return_index=True, return_inverse=True)[1:]
