"""Posteriors of many rows, computed a block at a time and only when asked for."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..distributions import Distribution, Mixture, Normal, Point
from ..distributions.lifts import in_per_cent
from ..errors import InputError
from ..likelihoods import Likelihood
from ..numerics.arrays import TINY, BoolArray, FloatArray, Floats, IntArray, blocks
from ..numerics.caching import cached_property
from ..numerics.threads import computing, in_parallel
from .lookup import FEWEST_ROWS, Lookup
from .rule import condition, cost, with_ordinary_rows, with_special_rows

ACCURACY = 4e-5  # the error allowed in an interpolated value, in posterior sds
_LARGE = 10_000  # rows
_FEW = 400  # rows; a block of fewer is mostly overhead
# Work is elements times effort.
_LEAST_ROW_WORK = 24  # a row that takes less is as quick to compute as to look up
_ROW_OVERHEAD, _LEAST_NORMAL_WORK = 200, 8e6  # so is a smaller table of normal mixtures


class RowPriors(Protocol):
    """The priors of some of a table's rows. `rows` are positions in the whole table.

    If they differ only by each row's own data, say so with `by_row_data`, and give their
    `average`: they can then be looked up as one prior can.
    """

    @property
    def shared(self) -> bool:
        """Whether all these rows have one prior, so that `rows` does not matter."""

    def prior(self, rows: IntArray, data: Likelihood | None = None) -> Mixture:
        """The prior that a new unit in each of these rows would get. Made-up rows give `data`."""

    def posterior(self, data: Likelihood, rows: IntArray) -> Mixture:
        """The posterior of these rows, whose `data` are all ordinary."""

    def cost(self, data: Likelihood, row: IntArray) -> int:
        """About how many elements one row's posterior takes to compute."""


@dataclass(frozen=True)
class GivenPrior:
    """One prior for all rows, or a batch with one for each."""

    mixture: Mixture

    @property
    def shared(self) -> bool:
        return self.mixture.batch_shape == (1,)

    def prior(self, rows: IntArray, data: Likelihood | None = None) -> Mixture:
        return self.mixture if self.shared else self.mixture[rows]

    def posterior(self, data: Likelihood, rows: IntArray) -> Mixture:
        return condition(data, self.prior(rows))[1]

    def cost(self, data: Likelihood, row: IntArray) -> int:
        return cost(data, self.mixture)


# Takes a block's data, priors and rows; gives (outputs, rows), and the error allowed in each.
Statistic = Callable[[Likelihood, RowPriors, IntArray], tuple[ArrayLike, ArrayLike]]


# The same, from the block's posterior.
Measure = Callable[[Mixture], tuple[ArrayLike, ArrayLike]]


def _blocks(rows: int, size: int) -> list[slice]:
    """Costly rows get blocks that outgrow the cache, since short ones are all overhead."""
    return blocks(rows, max(size // (2 + min(size // 100, 2)), 1))


def _as_slice(rows: IntArray) -> IntArray | slice:
    """Sorted rows as a slice, which needs no copy, if they have no gaps."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows


def _lacking(
    holes: BoolArray, part_of: IntArray, rows: IntArray
) -> list[tuple[IntArray, IntArray]]:
    """Each set of parts that some rows lack, and those rows: one posterior serves the set."""
    parts = np.arange(part_of[-1] + 1)
    sets = np.sum([holes[part_of == part].any(axis=0) << part for part in parts], axis=0)
    sets[np.bincount(sets)[sets] < _FEW] = (1 << len(parts)) - 1
    used = np.flatnonzero(np.bincount(sets))
    return [(parts[own >> parts & 1 == 1], rows[sets == own]) for own in used]


def chances_from_logs(logs: FloatArray) -> FloatArray:
    """In place. Logs are looked up with a floor of `TINY`, which stands for 0."""
    for line in logs:
        kept = ~(line < np.log(TINY) + 1)
        np.exp(line.clip(-np.inf, 0, out=line), out=line)
        line *= kept
    return logs


def allowed_error(posterior: Mixture) -> FloatArray:
    sd = posterior.std()
    return ACCURACY * np.asarray(np.where(np.isinf(sd), posterior.mean(), sd))


def posterior_of(data: Likelihood, priors: RowPriors, rows: IntArray) -> Mixture:
    """The posterior of rows of any kind."""
    updated = priors.posterior(with_ordinary_rows(data), rows)
    if not data.ordinary.all():
        updated = with_special_rows(data, updated, priors.prior(rows, data))
    return in_per_cent(updated) if data.logged else updated


def _measured(
    chances: FloatArray,
    measure: Measure | None,
    rough: bool,
    data: Likelihood,
    priors: RowPriors,
    rows: IntArray,
) -> tuple[FloatArray, FloatArray]:
    posterior, found = posterior_of(data, priors, rows), []
    posterior = posterior.roughened() if rough else posterior
    if len(chances):
        quantiles = posterior.ppf(chances[:, None])
        error = allowed_error(posterior) if measure else 0  # tiles always ask for everything
        found.append(np.broadcast_arrays(quantiles, error))
    if measure:
        found.append(np.broadcast_arrays(*measure(posterior)))
    values, errors = zip(*found, strict=True)
    return np.vstack(values), np.vstack(errors)


def _at_made_up_rows(
    statistic: Statistic, priors: RowPriors, like: IntArray, size: int, data: Likelihood
) -> tuple[FloatArray, FloatArray]:
    """A statistic and its allowed error, for rows that have the prior of the row `like`."""
    pieces = in_parallel(lambda own: statistic(data[own], priors, like), _blocks(len(data), size))
    values, errors = zip(*(np.broadcast_arrays(*piece) for piece in pieces), strict=True)
    return np.hstack(values), np.hstack(errors)


@dataclass(frozen=True, eq=False, repr=False)
class Posteriors(Distribution):
    """A posterior for each row. Rows that belong to no segment have empty results."""

    data: Likelihood
    segments: Sequence[tuple[IntArray, RowPriors]]  # sorted rows, and their priors
    lookups: Sequence[Lookup] = ()  # one for each segment, if other batches share them
    static = ("data", "segments", "lookups")

    def __post_init__(self) -> None:
        """It has no parameters to check."""

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return (len(self.data),)

    def __repr__(self) -> str:
        return f"<a posterior for each of {len(self.data):,} rows>"

    def __len__(self) -> int:
        return len(self.data)

    @property
    def rough(self) -> bool:
        """Whether columns are held to `ACCURACY` and no more: for a large table, or rough noise."""
        large = len(self) >= _LARGE or any(lookup.total for lookup in self.lookups)
        return large or self.data.rough_noise

    def __getitem__(self, index: Any) -> Any:
        rows = np.arange(len(self))[index]
        return self._gather(rows[None])[0].simplest() if rows.ndim == 0 else self._gather(rows)

    def map(self, change: Any, shape: tuple[int, ...] | None = None) -> Any:
        return self.as_distribution().map(change, shape)

    def as_distribution(self) -> Mixture:
        """All the posteriors at once, in memory."""
        return self._gather(np.arange(len(self)))

    def _gather(self, rows: IntArray) -> Mixture:
        shares, members = [], []
        for own, priors in self.segments:
            mine = own[np.minimum(np.searchsorted(own, rows), len(own) - 1)] == rows
            if mine.any():
                borrowed = np.where(mine, rows, rows[mine][0])
                members.append(posterior_of(self.data[borrowed], priors, borrowed))
                shares.append(mine * 1.0)
        if not members:
            raise InputError("these rows have no posterior; the table's notes say why")
        lost = np.where(np.sum(shares, axis=0) == 0, np.nan, 1)
        return Mixture.join([share * lost for share in shares], members)

    def evaluate(
        self, statistic: Statistic, outputs: int, effort: float = 0, key: Hashable | None = None
    ) -> FloatArray:
        """A statistic of every row, as (outputs, rows).

        `effort` is its cost for each component, against that of a posterior's moments. Given one,
        the statistic must be smooth in estimate and log se, and is looked up where that is cheaper.
        A `key` that names it lets the other batches of the table reuse what is tabulated.
        """
        return self.evaluate_parts(lambda _: statistic, [outputs], effort, key)

    def measure(
        self,
        measure: Measure,
        outputs: int,
        effort: float,
        key: Hashable | None = None,
        chances: Sequence[float] = (),
    ) -> FloatArray:
        """Each row's posterior quantiles at these `chances`, and then a smooth measure of it.

        Where a quantile has a kink, as it has beside an atom, it alone is computed.
        """

        def statistic(parts: IntArray) -> Statistic:
            wanted = np.array([chances[part] for part in parts if part < len(chances)])
            rest = measure if len(chances) in parts else None
            return partial(_measured, wanted, rest, self.rough)

        return self.evaluate_parts(statistic, [1] * len(chances) + [outputs], effort, key)

    def evaluate_parts(
        self,
        statistic_of: Callable[[IntArray], Statistic],
        outputs: Sequence[int],
        effort: float,
        key: Hashable | None,
    ) -> FloatArray:
        """A statistic in parts, with so many `outputs` each. Any of them can be had together."""
        parts = np.arange(len(outputs))
        part_of = parts.repeat(outputs)
        out, jobs = np.full((len(part_of), len(self)), np.nan), []

        def compute(job: tuple[IntArray, IntArray, RowPriors]) -> None:
            own, rows, priors = job
            run = _as_slice(rows)
            found = statistic_of(own)(self.data[run], priors, rows)[0]
            lines = [out[line] for line, part in enumerate(part_of) if part in own]
            for line, values in zip(lines, np.asarray(found), strict=True):
                line[run] = np.where(np.isnan(known := line[run]), values, known)

        with computing():
            for i, (rows, priors) in enumerate(self.segments):
                size, needs = priors.cost(self.data, rows[:1]), [(parts, rows)]
                lookup = self.lookups[i] if self.lookups else Lookup()
                prior = self._worth_tabulating(rows, priors, lookup, size * effort)
                if prior is not None:
                    exact = partial(_at_made_up_rows, statistic_of(parts), priors, rows[:1], size)
                    left = lookup.fill(out, exact, key, self.data, rows, prior)
                    needs = _lacking(np.isnan(out.take(left, axis=1)), part_of, left)
                for own, left in needs:
                    jobs += [(own, np.sort(left[b]), priors) for b in _blocks(len(left), size)]
            in_parallel(compute, jobs)
        return out

    def _worth_tabulating(
        self, rows: IntArray, priors: Any, lookup: Lookup, work: float
    ) -> Mixture | None:
        """A typical prior of these rows, if looking them up is possible and would save time."""
        total = max(len(rows), lookup.total or 0)
        if work <= _LEAST_ROW_WORK or total < FEWEST_ROWS or not self.data.supports_binning:
            return None
        if not (priors.shared or getattr(priors, "by_row_data", False)):
            return None
        prior = priors.prior(rows[:1]) if priors.shared else priors.average
        normal = self.data.gaussian and all(isinstance(own, Normal | Point) for own in prior.parts)
        return None if normal and total * (work + _ROW_OVERHEAD) < _LEAST_NORMAL_WORK else prior

    @cached_property
    def _moments(self) -> FloatArray:
        def moments(posterior: Mixture) -> tuple[ArrayLike, ArrayLike]:
            return [posterior.mean(), posterior.std()], [allowed_error(posterior)] * 2

        return self.measure(moments, 2, effort=1, key="moments")

    def mean(self) -> FloatArray:
        return self._moments[0]

    def std(self) -> FloatArray:
        return self._moments[1]

    def var(self) -> FloatArray:
        return self._moments[1] ** 2

    def support(self) -> tuple[Floats, Floats]:
        ends = self.evaluate(
            lambda *block: (np.broadcast_arrays(*posterior_of(*block).support()), 0), 2
        )
        return ends[0], ends[1]

    def _each(self, method: str, x: FloatArray) -> FloatArray:
        """A method of each row's posterior, at x that broadcasts against the rows."""
        shape = np.broadcast_shapes(x.shape, self.batch_shape)
        table = np.broadcast_to(x, shape).reshape(-1, len(self))

        def statistic(
            data: Likelihood, priors: RowPriors, rows: IntArray
        ) -> tuple[ArrayLike, ArrayLike]:
            formula = getattr(posterior_of(data, priors, rows), method)
            return [formula(line[rows]) for line in table], 0

        return self.evaluate(statistic, len(table)).reshape(shape)

    def _logpdf(self, x: FloatArray) -> FloatArray:
        return self._each("logpdf", x)

    def _logpmf(self, x: FloatArray) -> FloatArray:
        return self._each("logpmf", x)

    def _cdf(self, x: FloatArray) -> FloatArray:
        return self._each("cdf", x)

    def _sf(self, x: FloatArray) -> FloatArray:
        return self._each("sf", x)

    def _ppf(self, p: FloatArray) -> FloatArray:
        return self._each("ppf", p)

    def _isf(self, p: FloatArray) -> FloatArray:
        return self._each("isf", p)

    def _log_tail(self, x: FloatArray, upper: bool) -> FloatArray:
        return self._each("logsf" if upper else "logcdf", x)
