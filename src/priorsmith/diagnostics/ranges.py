"""The lowest and highest value of a posterior quantity over a contamination class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit

from .. import display
from ..bayes.rowwise import ACCURACY, Posteriors, RowPriors, chances_from_logs, posterior_of
from ..bayes.rule import condition, cost, mixture_log_marginal, with_ordinary_rows
from ..distributions import Distribution, Mixture
from ..distributions.lifts import log_points, prior_in_per_cent
from ..errors import InputError
from ..estimation.nodes import NodePriors
from ..likelihoods import Likelihood
from ..likelihoods.lifts import along_tangents
from ..numerics.arrays import (
    TINY,
    FloatArray,
    Floats,
    IntArray,
    blocks,
    log,
    log_sum_exp,
)
from ..progress import working
from .contamination import check_doubt, modes
from .extremes import Event, Objective, RowLikelihoods, families

_CLOSED = {
    "right": (False, True),
    "left": (True, False),
    "both": (True, True),
    "neither": (False, False),
}
# The mean or an event's probability, and any level at which a decision on that flips.
Quantity = tuple[Event | None, float | None]


class Bounds(NamedTuple):
    """A quantity under the base prior and over the class. Each field has a value for each row."""

    base: FloatArray
    lowest: FloatArray
    highest: FloatArray
    flip: FloatArray | None = None  # the least epsilon at which a probability can cross a level


class _Base(NamedTuple):
    """All that the bounds need to know of the base prior, for each row."""

    log_marginal: FloatArray
    mean: FloatArray
    sd: FloatArray
    mode: FloatArray
    value: FloatArray  # of the quantity


@dataclass(frozen=True)
class _InPerCent:
    """The priors of lifts that were fitted as logs."""

    logs: RowPriors

    @property
    def shared(self) -> bool:
        return self.logs.shared

    def prior(self, rows: IntArray, data: Likelihood | None = None) -> Mixture:
        return prior_in_per_cent(self.logs.prior(rows))

    def posterior(self, data: Likelihood, rows: IntArray) -> Mixture:
        return condition(data, self.prior(rows))[1]

    def cost(self, data: Likelihood, row: IntArray) -> int:
        return cost(data, self.prior(row))


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorRange:
    """Each row's posteriors under all the priors (1 - epsilon) base + epsilon q.

    `posterior_range` makes one. Ask it for `mean`, `probability` or `flip`.

    Attributes
    ----------
    posterior
        The rows' posteriors under the base.
    epsilon, shape, mode
        As for `Contaminated`.

    Examples
    --------
    >>> doubt = ps.Contaminated(ps.Normal(0, 1), epsilon=0.1)
    >>> ranges = ps.posterior_range(ps.Estimates(2, se=1), doubt)
    >>> np.round(ranges.mean(), 2).ravel()
    array([0.94, 1.43])
    >>> np.round(ranges.at(epsilon=0).mean(), 2).ravel()
    array([1., 1.])
    """

    posterior: Posteriors  # under the base
    epsilon: float
    shape: str = "any"
    mode: float | None = None

    def __post_init__(self) -> None:
        check_doubt(self.epsilon, self.shape, self.mode)
        if (given := self.posterior).data.logged:  # the class is of priors on lifts in per cent
            variance = np.nan_to_num(given.var() / (1 + given.mean() / 100) ** 2)
            mean = np.nan_to_num(log_points(given.mean())) - variance / 200
            segments = [(rows, _InPerCent(priors)) for rows, priors in given.segments]
            self.__dict__["posterior"] = Posteriors(
                along_tangents(given.data, mean, variance), segments
            )

    def __repr__(self) -> str:
        doubt = f"epsilon {self.epsilon:g}, shape {self.shape}"
        return f"<posterior ranges of {len(self.posterior):,} rows: {doubt}>"

    def plot(self, row: int | None = None, ax: Any = None) -> Any:
        """Draw the leading rows' ranges of the mean, or one row's against epsilon; as axes."""
        return display.call("plot_bounds", self, row, ax)

    def at(self, epsilon: float) -> Self:
        """The same rows and base, with another share in doubt."""
        return replace(self, epsilon=epsilon)

    def mean(self) -> tuple[FloatArray, FloatArray]:
        """The lowest and highest posterior mean of each row."""
        return self.bounds()[1:3]

    def probability(
        self, low: float | None = None, high: float | None = None, closed: str | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """The lowest and highest P(low < theta <= high) of each row. None leaves an end open.

        `closed` names the ends that belong to the interval: "right", "left", "both" or "neither".
        By default it is the right end, and the left one too where theta can go no lower.
        """
        return self.bounds(self.event(low, high, closed))[1:3]

    def flip(self, threshold: float = 0.0, level: float = 0.95, side: str = "above") -> FloatArray:
        """The least epsilon that can change whether P(theta > threshold) reaches `level`.

        With side="below" it is P(theta < threshold). A 1 means that no contamination can.
        """
        if side not in ("above", "below"):
            raise InputError(f"side is 'above' or 'below', got {side!r}")
        low, high = (threshold, None) if side == "above" else (None, threshold)
        return np.asarray(self.bounds(self.event(low, high, "neither"), level).flip)

    def curve(
        self, row: int = 0, epsilons: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Epsilons, and one row's lowest and highest posterior mean at each: a plot's arrays."""
        epsilons = (
            np.linspace(0, 0.5, 51) if epsilons is None else np.array(epsilons, float, ndmin=1)
        )
        for epsilon in epsilons:
            check_doubt(epsilon, self.shape, self.mode)
        if not -len(self.posterior) <= row < len(self.posterior):
            raise InputError(f"there are {len(self.posterior):,} rows, counted from 0; got {row}")
        rows = np.array([row % len(self.posterior)])
        for own, priors in self.posterior.segments:
            if rows[0] in own:
                data, copies = self.posterior.data[rows], np.zeros(len(epsilons), int)
                base = _Base(*self._base(data, priors, rows, [None], None)[:, copies])
                low, high = _extremes(data[copies], base, epsilons, self.shape, None, None)
                return epsilons, low, high
        raise InputError("this row has no prior; the table's notes say why", row)

    def event(self, low: float | None, high: float | None, closed: str | None = None) -> Event:
        """An interval, checked, in the form that `bounds` takes."""
        try:
            ends = float(-np.inf if low is None else low), float(np.inf if high is None else high)
        except (TypeError, ValueError):
            raise InputError(f"an interval's ends are numbers, got {low!r} and {high!r}") from None
        closed = closed or ("both" if ends[0] <= self.posterior.data.link.low else "right")
        if closed not in _CLOSED:
            raise InputError(f"closed is one of {', '.join(_CLOSED)}; got {closed!r}")
        if not (ends[0] < ends[1] or (ends[0] == ends[1] and closed == "both")):
            raise InputError(f"an interval needs low below high, got {ends[0]:g} and {ends[1]:g}")
        return Event(*ends, _CLOSED[closed])

    def bounds(self, event: Event | None = None, level: float | None = None) -> Bounds:
        """The mean, or an event's probability; with a `level` for that, where it flips too."""
        return self.bounds_of([(event, level)])[0]

    @working("Finding bounds")
    def bounds_of(self, quantities: Sequence[Quantity]) -> list[Bounds]:
        """The `bounds` of several events and levels, for which one pass finds the posteriors."""
        for _, level in quantities:
            if level is not None and not 0 < level < 1:
                raise InputError(f"level lies between 0 and 1, such as 0.95; got {level:g}")
        segments: list[tuple[IntArray, Any]] = [
            (rows, _Segment(priors, self._common_modes(priors, rows)))
            for rows, priors in self.posterior.segments
        ]
        sizes = [3 + (level is not None) for _, level in quantities]
        out = Posteriors(self.posterior.data, segments).evaluate_parts(
            lambda parts: partial(self._statistic, [quantities[i] for i in parts]), sizes, 100, None
        )
        found = []
        for (event, _), own in zip(quantities, np.split(out, np.cumsum(sizes)[:-1]), strict=True):
            base, low, high, *flip = own if event is None else chances_from_logs(own)
            found.append(Bounds(base, np.minimum(low, base), np.maximum(high, base), *flip))
        return found

    def _statistic(
        self,
        quantities: Sequence[Quantity],
        data: Likelihood,
        segment: Any,
        rows: IntArray,
    ) -> tuple[FloatArray, FloatArray]:
        """Their bounds, with chances as logs, and the error allowed in each."""
        priors, rows = segment.priors, np.broadcast_to(rows, len(data))
        events, copies = [event for event, _ in quantities], np.arange(len(data))
        if priors.shared and data.discrete:  # small counts repeat, and are seldom looked up
            columns = np.array(np.broadcast_arrays(*data.columns.values()))
            _, first, copies = np.unique(columns, return_index=True, return_inverse=True, axis=1)
            data, rows = data[first], rows[first]
        some = blocks(len(data), priors.cost(with_ordinary_rows(data), rows[:1]) / 3)
        log_marginal, mean, sd, mode, *values = np.hstack(
            [self._base(data[own], priors, rows[own], events, segment.mode) for own in some]
        )
        found, errors = [], []
        for (event, level), value in zip(quantities, values, strict=True):
            base = _Base(log_marginal, mean, sd, mode, value)
            own = np.array([value, *_extremes(data, base, self.epsilon, self.shape, event, level)])
            if event is None:
                scale = sd + np.nan_to_num(own[2] - own[1], posinf=0) / 4
                errors += [ACCURACY / 3 * scale] * len(own)  # a kink can hide a little
            else:
                own = np.log(np.maximum(own, TINY))
                errors += list(ACCURACY * (1 + own**2 / 4))
            found += list(own)
        return np.array(found)[:, copies], np.array(errors)[:, copies]

    def _modes(self, prior: Mixture) -> FloatArray:
        return np.zeros(1) if self.shape == "any" else modes(prior, self.posterior.data, self.mode)

    def _common_modes(self, priors: RowPriors, rows: IntArray) -> FloatArray | None:
        """The mode of each of the table's rows, if they share a few priors: a search is dear."""
        if priors.shared:
            return np.broadcast_to(self._modes(priors.prior(rows[:1])), len(self.posterior))
        if not isinstance(priors, NodePriors):
            return None
        groups, *others = priors.design
        if groups is None or any(column is not None for column in others):
            return None
        return self._modes(priors.average).take(groups, mode="clip")

    def _base(
        self,
        data: Likelihood,
        priors: RowPriors,
        rows: IntArray,
        events: Sequence[Event | None],
        mode: FloatArray | None,
    ) -> FloatArray:
        posterior = posterior_of(data, priors, rows)
        mean = posterior.mean()
        ordinary = with_ordinary_rows(data)
        log_marginal = _log_marginal(ordinary, priors, rows)
        columns = (
            np.where(data.silent, 0, log_marginal),
            mean,
            posterior.std(),
            self._modes(priors.prior(rows, ordinary)) if mode is None else mode[rows],
            *(mean if event is None else _probability(posterior, event) for event in events),
        )
        return np.array(np.broadcast_arrays(*columns))


@dataclass(frozen=True)
class _Segment:
    """Priors as `Posteriors.evaluate` sees them here: blocks are sized for the search."""

    priors: RowPriors
    mode: FloatArray | None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.priors, name)

    def cost(self, data: Likelihood, row: IntArray) -> int:
        return 32


def _log_marginal(data: Likelihood, priors: RowPriors, rows: IntArray) -> FloatArray:
    """log m(row | base), where a fitted row's base is the prior that the other rows give it.

    Its posterior is exactly that prior's, and its marginal the harmonic mean over the nodes.
    """
    if not (isinstance(priors, NodePriors) and priors.fitted):
        return mixture_log_marginal(data, priors.prior(rows, data))
    sign = -1 if data.weights is None else np.where(data.weights == 0, 1, -1)
    terms = [
        (log(weights) + sign * np.maximum(mixture_log_marginal(data, prior), -1e300)).reshape(
            -1, len(data)
        )
        for weights, prior in priors.layers_of(rows, data)
    ]
    return sign * log_sum_exp(np.concatenate(terms))


def _probability(posterior: Distribution | Mixture, event: Event) -> FloatArray:
    """From the tail in which nothing cancels."""
    before = (posterior.below if event.closed[0] else posterior.cdf)(event.low)
    upto = (posterior.cdf if event.closed[1] else posterior.below)(event.high)
    if event.low == -np.inf:
        return upto
    onward = posterior.sf(event.low) + event.closed[0] * posterior.pmf(event.low)
    after = posterior.sf(event.high) + (not event.closed[1]) * posterior.pmf(event.high)
    return np.clip(np.where(before < 0.5, upto - before, onward - after), 0, 1)


def _extremes(
    data: Likelihood,
    base: _Base,
    epsilon: Floats,
    shape: str,
    event: Event | None,
    level: float | None,
) -> list[FloatArray]:
    """The lowest and highest value and, given a level, the epsilon at which it can be crossed."""
    value = base.value

    def best(objective: Objective, floor: Floats = 0.0) -> FloatArray:
        return np.fmax.reduce([line.best(objective, floor) for line in lines])

    def farthest(sign: int) -> FloatArray:
        def move(log_m: FloatArray, h: Floats, own: IntArray | slice) -> FloatArray:
            return sign * (h - value[own]) * expit(odds[own] + log_m)

        def blend(log_m: FloatArray, h: Floats, own: IntArray | slice) -> FloatArray:
            """As a sum of positive terms, a tiny probability keeps its digits."""
            return sign * (h * expit(odds[own] + log_m) + value[own] * expit(-odds[own] - log_m))

        if event is not None:
            return sign * np.fmax(best(blend), sign * value)
        floor = 1e-10 * np.nan_to_num(base.sd, posinf=0) + 1e-15 * np.abs(value)
        return value + sign * np.fmax(best(move, floor), 0)

    def flip(level: float) -> FloatArray:
        """A decision flips where (1 - epsilon) margin = epsilon pull, and pull is linear in q."""
        margin, toward = np.abs(value - level), np.where(value < level, 1, -1)

        def pull(log_m: FloatArray, h: Floats, own: IntArray | slice) -> FloatArray:
            return (
                toward[own] * (h - level) * np.exp(np.minimum(log_m - base.log_marginal[own], 600))
            )

        strongest = best(pull, 1e-12 * margin)
        return np.where((strongest > 0) & ~data.exact, margin / (margin + strongest), 1)

    with np.errstate(all="ignore"):
        near = np.where(np.isfinite(base.mean), base.mean, with_ordinary_rows(data).raw)
        lines = families(RowLikelihoods(data, near), shape, base.mode, event)
        odds = log(epsilon) - log(1 - epsilon) - base.log_marginal
        found = [np.where(data.exact, value, farthest(sign)) for sign in (-1, 1)]
        found += [] if level is None else [flip(level)]
    return [np.where(np.isnan(value), np.nan, column) for column in found]
