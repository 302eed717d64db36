"""What someone says about a quantity, and whether any distribution at all could agree."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np

from ..distributions.modes import modes
from ..errors import InputError, listed
from ..numerics.arrays import FloatArray
from .account import Comparison


def number(value: Any, name: str) -> float:
    try:
        if np.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be a finite number, got {value!r}")


def bounds(pair: Any, name: str) -> tuple[float, float]:
    """A (lower, upper) pair, in which None or an infinity leaves an end open."""
    try:
        low, high = (None, None) if pair is None else pair
        low, high = float(-np.inf if low is None else low), float(np.inf if high is None else high)
    except (TypeError, ValueError):
        raise InputError(f"the {name} must be two numbers, (lower, upper); got {pair!r}") from None
    if not low < high:
        raise InputError(
            f"the {name}'s lower bound, {low:.10g}, must be below its upper bound, {high:.10g}"
        )
    return low, high


def sorted_quantiles(quantiles: Any) -> tuple[tuple[float, float], ...]:
    """(probability, value) pairs in which both rise."""
    if quantiles is not None and not isinstance(quantiles, Mapping):
        raise InputError("quantiles map each probability to its value, as in {0.5: 3, 0.95: 20}")
    pairs = sorted(
        (number(p, "a quantile's probability"), number(value, "a quantile"))
        for p, value in (quantiles or {}).items()
    )
    for p, _ in pairs:
        if not 0 < p < 1:
            raise InputError(
                f"a quantile's probability lies strictly between 0 and 1, got {p:g}. Quantiles are "
                "given as probability, then value; a hard limit belongs in the support"
            )
    for first, second in pairwise(pairs):
        if first[1] >= second[1]:
            raise InputError(
                f"the quantiles are out of order: {_quantile(*first)} must be below "
                f"{_quantile(*second)}"
            )
    return tuple(pairs)


def _quantile(p: float, value: float) -> str:
    return f"the {'median' if p == 0.5 else f'{100 * p:.10g}% quantile'} of {value:.10g}"


@dataclass(frozen=True)
class Judgements:
    """Each of mean, sd, mode, a quantile and an interval's mass is one statement, in that order."""

    mean: float | None = None
    sd: float | None = None
    quantiles: tuple[tuple[float, float], ...] = ()
    interval: tuple[float, float, float] | None = None  # lower, upper, mass
    mode: float | None = None

    @classmethod
    def parse(
        cls,
        mean: Any,
        sd: Any,
        quantiles: Any,
        interval: Any,
        mass: Any,
        mode: Any = None,
        median: Any = None,
    ) -> "Judgements":
        if sd is not None and not (sd := number(sd, "the sd")) > 0:
            raise InputError(f"the sd must be above 0, got {sd:g}")
        if (interval is None) != (mass is None):
            raise InputError("an interval and its mass go together, as in 0.9 between 2 and 10")
        if interval is not None:
            interval = (*bounds(interval, "interval"), number(mass, "the mass"))
            if not 0 < interval[2] <= 1:
                raise InputError(f"the mass is a probability, above 0 and at most 1; got {mass:g}")
        mean = None if mean is None else number(mean, "the mean")
        mode = None if mode is None else number(mode, "the mode")
        pairs = dict(sorted_quantiles(quantiles))
        if median is not None and pairs.setdefault(0.5, number(median, "the median")) != median:
            raise InputError(f"the median is given twice, as {pairs[0.5]:g} and as {median}")
        return cls(mean, sd, sorted_quantiles(pairs), interval, mode)

    @property
    def summaries(self) -> dict[str, float]:
        """The statements that are values, and not probabilities."""
        values = {"mean": self.mean, "sd": self.sd, "mode": self.mode}
        return {name: value for name, value in values.items() if value is not None}

    def __len__(self) -> int:
        return len(self.asked)

    @property
    def asked(self) -> list[float]:
        levels = [p for p, _ in self.quantiles]
        return [*self.summaries.values(), *levels, *(self.interval or ())[2:]]

    @property
    def phrases(self) -> list[str]:
        stated = [f"the {name} of {value:.10g}" for name, value in self.summaries.items()]
        stated += [_quantile(*pair) for pair in self.quantiles]
        if self.interval:
            low, high, mass = self.interval
            stated.append(f"{100 * mass:.10g}% between {low:.10g} and {high:.10g}")
        return stated

    def achieved(self, prior: Any, discrete: bool = False) -> FloatArray:
        """The stated quantities of each of a batch of priors, (statements, priors)."""
        rows = [np.atleast_1d(prior.mean())] if self.mean is not None else []
        rows += [np.atleast_1d(prior.std())] if self.sd is not None else []
        rows += [modes(prior)] if self.mode is not None else []
        values = [value for _, value in self.quantiles]
        if self.interval:
            low, high, _ = self.interval
            values += [np.ceil(low) - 1 if discrete else low, high]
        below = list(prior.cdf(np.array(values)[:, None])) if values else []
        if self.interval:
            below[-2:] = [below[-1] - below[-2]]
        return np.array(rows + below)

    def compared(self, prior: Any, discrete: bool = False) -> tuple[Comparison, ...]:
        labels = list(self.summaries)
        labels += [f"P(x <= {value:.10g})" for _, value in self.quantiles]
        if self.interval:
            labels.append(f"P({self.interval[0]:.10g} <= x <= {self.interval[1]:.10g})")
        achieved = self.achieved(prior, discrete).ravel().tolist()
        return tuple(map(Comparison, labels, self.asked, achieved))

    def standardised(self, origin: float, unit: float) -> "Judgements":
        """The same statements about (x - origin) / unit."""
        interval = self.interval
        if interval:
            interval = ((interval[0] - origin) / unit, (interval[1] - origin) / unit, interval[2])
        return Judgements(
            None if self.mean is None else (self.mean - origin) / unit,
            None if self.sd is None else self.sd / unit,
            tuple((p, (value - origin) / unit) for p, value in self.quantiles),
            interval,
            None if self.mode is None else (self.mode - origin) / unit,
        )

    def with_equal_tails(self) -> "Judgements":
        """The interval as two quantiles, which leave the same mass on each side of it."""
        assert self.interval
        low, high, mass = self.interval
        ends = (((1 - mass) / 2, low), ((1 + mass) / 2, high))
        return replace(self, quantiles=tuple(sorted(self.quantiles + ends)), interval=None)

    def check(self, low: float, high: float, where: str, discrete: bool = False) -> None:
        """Refuse what no distribution on (low, high) can meet. `where` names that range."""
        stated = self.phrases
        skipped = len(self.summaries)
        if self.mode is not None and (discrete or not low < self.mode < high):
            raise InputError(
                f"{stated[skipped - 1]} must lie strictly inside {where}, {low:.10g} to "
                f"{high:.10g}, of a continuous family. For a peak at a limit, name a family that "
                "has one, such as half-normal, and state no mode"
            )
        places = [
            (v, phrase) for (_, v), phrase in zip(self.quantiles, stated[skipped:], strict=False)
        ]
        for value, phrase in places + ([] if self.mean is None else [(self.mean, stated[0])]):
            if not (low < value < high or (discrete and value == low)):
                raise InputError(f"{phrase} is outside {where}, {low:.10g} to {high:.10g}")
        if self.interval:
            start, stop, mass = self.interval
            if -np.inf < start < low or high < stop < np.inf or start >= high or stop < low:
                raise InputError(f"{stated[-1]} reaches outside {where}, {low:.10g} to {high:.10g}")
            if start <= low and high <= stop and mass < 1:
                raise InputError(
                    f"{stated[-1]} is impossible: that interval is the whole of {where}"
                )
            if not discrete:
                self._check_interval(stated[-1])
        if self.mean is not None:
            self._check_mean(self.mean, low, high)
        self._check_sd(low, high)

    def _check_interval(self, phrase: str) -> None:
        assert self.interval
        start, stop, mass = self.interval
        known = [(0.0, -np.inf), *self.quantiles, (1.0, np.inf)]
        around = [q for q in known if q[1] <= start][-1], next(q for q in known if q[1] >= stop)
        within = [q for q in known if start <= q[1] <= stop] or [known[0]]
        for (left, right), word, sign in (
            (around, "most", 1),
            ((within[0], within[-1]), "least", -1),
        ):
            if sign * (mass - (right[0] - left[0])) > 1e-12:
                causes = listed([_quantile(*q) for q in (left, right) if 0 < q[0] < 1])
                _clash(phrase, causes, f"at {word} {100 * (right[0] - left[0]):.4g}% can lie there")

    def _check_mean(self, mean: float, low: float, high: float) -> None:
        """The mean is lowest when all the mass between two marks sits on the lower one."""
        ranges = []
        if self.quantiles:
            levels, values = np.array(self.quantiles).T
            shares = np.diff([0, *levels, 1])
            causes = listed([_quantile(*pair) for pair in self.quantiles])
            ranges.append((causes, shares @ [low, *values], shares @ [*values, high]))
        if self.interval and self.interval[2] < 1:
            start, stop, mass = self.interval
            inside = mass * np.clip([start, stop], low, high)
            least, most = inside + (1 - mass) * np.array([low, high])
            ranges.append((self.phrases[-1], least, most))
        for cause, least, most in ranges:
            if not least < mean < most:
                limit = f"at least {least:.6g}" if mean <= least else f"at most {most:.6g}"
                _clash(self.phrases[0], cause, f"that forces a mean of {limit}")

    def _check_sd(self, low: float, high: float) -> None:
        if self.sd is None:
            return
        mean, sd = self.mean, self.sd
        most = (high - low) / 2 if mean is None else np.sqrt((mean - low) * (high - mean))
        moments = listed(self.phrases[: 1 + (mean is not None)])
        if sd >= most:
            limits = f"the limits {low:.10g} and {high:.10g}"
            _clash(moments, limits, f"the sd must be below {most:.6g} (the variance {most**2:.6g})")
        if mean is None:
            return
        # Cantelli's inequality bounds the mass that lies far to one side of the mean.
        far = [
            (_quantile(p, v), abs(v - mean), 1 - p if v > mean else p) for p, v in self.quantiles
        ]
        if self.interval:
            start, stop, mass = self.interval
            far.append((self.phrases[-1], max(start - mean, mean - stop, 0), mass))
        for cause, distance, share in far:
            if (least := distance * np.sqrt(share / max(1 - share, 1e-16))) > sd:
                _clash(moments, cause, f"that forces an sd of at least {least:.6g}")


def _clash(first: str, second: str, reason: str) -> NoReturn:
    raise InputError(f"no distribution has {first} together with {second}: {reason}")
