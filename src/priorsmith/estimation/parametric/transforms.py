"""Free hyperparameters as coordinates to search and integrate over."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import erfcx

from ...distributions import Distribution, Gamma, Normal
from ...errors import InputError
from ...numerics.arrays import FloatArray, Floats, log
from ...numerics.caching import cached_property
from ...numerics.links import Link
from ..request import Request
from ..sample import DataScale
from .hyperparameters import Hyperparameter

LogDensity = Callable[[FloatArray], FloatArray]
_SLOPE_SD = 0.5
_FARTHEST, _LEAST_OWN = 45.0, 20.0  # on a log scale, from a typical value


@dataclass(frozen=True, eq=False)
class Transform:
    """coordinate = (link(value ** power) - shift) / stretch. Arrays end in the groups' axis."""

    hyperparameter: Hyperparameter
    link: Link
    power: float
    limits: tuple[float, float]  # of the value
    typical: FloatArray
    log_prior: LogDensity | None = None  # of the value; None when maximising
    proper: bool = True
    shift: Floats = 0.0
    stretch: Floats = 1.0

    @property
    def name(self) -> str:
        return self.hyperparameter.name

    def coordinate(self, value: Floats) -> FloatArray:
        with np.errstate(divide="ignore"):
            powered = np.asarray(value, dtype=float) ** self.power
        return (self.link.forward(powered) - self.shift) / self.stretch

    def value(self, coordinate: FloatArray) -> FloatArray:
        powered = self.link.inverse(self.shift + self.stretch * coordinate)
        for at, end in self._boundaries:  # land on one exactly
            powered = np.where(coordinate == at, end, powered)
        if self.power == 1:
            return np.clip(powered, *self.limits)
        with np.errstate(divide="ignore"):
            return np.clip(np.maximum(powered, 0) ** (1 / self.power), *self.limits)

    @cached_property
    def _boundaries(self) -> list[tuple[FloatArray, float]]:
        """The coordinate and powered value of each limit that a maximum can reach."""
        with np.errstate(divide="ignore"):
            ends = [
                (self.coordinate(end), float(np.float64(end) ** self.power)) for end in self.limits
            ]
        return ends if self.log_prior is None else []

    def box(self) -> tuple[FloatArray, FloatArray]:
        """The least and greatest coordinates worth visiting."""
        ends = np.sort(np.broadcast_arrays(*map(self.coordinate, self.limits), self.typical)[:2], 0)
        middle = self.coordinate(self.typical)
        room = 1e15 if self.link.linear else _FARTHEST * abs(self.power)
        # A user's family may add its width to a centre, where a far smaller one would round away.
        own = self.hyperparameter
        below = room if self.link.linear or own.kind != "plain" or own.typical else _LEAST_OWN
        floor, ceiling = ((end - self.shift) / self.stretch for end in self.link.reach())
        low = np.maximum(np.maximum(ends[0], middle - below), floor + 1)
        return low, np.minimum(np.minimum(ends[1], middle + room), ceiling - 1)

    def log_density(self, coordinate: FloatArray) -> FloatArray:
        """The hyperprior's log density of the coordinate."""
        if self.log_prior is None:
            return np.zeros(())
        position = self.shift + self.stretch * coordinate
        slope = self.link.log_slope(position) + np.log(self.stretch)
        return self.log_prior(self.value(coordinate)) + slope


def width_of(spread: Hyperparameter, value: Floats, data_scale: DataScale) -> FloatArray:
    """The prior's width on the link scale, at a value of its spread hyperparameter."""
    with np.errstate(divide="ignore"):
        return np.sqrt(np.asarray(value, dtype=float) ** spread.power / spread.gain(data_scale))


def spread_of(spread: Hyperparameter, width: FloatArray, data_scale: DataScale) -> FloatArray:
    with np.errstate(divide="ignore"):
        return (spread.gain(data_scale) * width**2) ** (1 / spread.power)


def fixed_value(parameter: Hyperparameter, request: Request) -> float | None:
    asked = [name for name in (parameter.name, parameter.square) if name in request.names]
    if len(asked) > 1:
        raise InputError(f"{asked[0]} and {asked[1]} are one hyperparameter: use one of the names")
    if not asked or asked[0] not in request.fixed:
        return None
    value = request.fixed[asked[0]]
    closed = parameter.kind == "share" or (parameter.kind == "spread" and parameter.power > 0)
    inside = parameter.low < value < parameter.high or (parameter.kind == "tail" and value >= 1)
    if not (inside or (closed and value in (parameter.low, parameter.high) and np.isfinite(value))):
        limits = f"between {parameter.low:g} and {parameter.high:g}"
        raise InputError(f"{asked[0]} lies {limits}, so it cannot be fixed at {value:g}")
    return value if asked[0] == parameter.name else value**0.5


def make_transform(
    parameter: Hyperparameter,
    request: Request,
    data_scale: DataScale,
    unit: FloatArray,
    link: Link,
    bayes: bool,
) -> Transform:
    """The axis of a free hyperparameter. `unit` is the data's spread about the prior's centre."""
    squared = parameter.square in request.names
    name = parameter.square if squared and parameter.square else parameter.name
    given = request.hyperprior.get(name)
    low, high = request.bounds.get(name, (-np.inf, np.inf))
    least, most = given.support() if isinstance(given, Distribution) else (low, high)
    low, high = max(parameter.low, low, float(least)), min(parameter.high, high, float(most))
    if low >= high:
        raise InputError(f"the bounds and hyperprior on {name} leave it no possible value")
    log_prior = _given_density(given, low, high, squared) if given is not None else None
    low, high = (low**0.5, high**0.5) if squared else (low, high)

    typical = _inside(_typical(parameter, data_scale, unit), low, high)
    limits = low, high
    if bayes:
        if log_prior is None:
            log_prior = _default_density(parameter, data_scale, unit, link, typical, limits)
        proper = not isinstance(given, str) or (given == "flat" and np.isfinite(high - low))
        axis = Transform(parameter, Link(*limits), 1.0, limits, typical, log_prior, proper)
    else:
        softened = _softened(parameter, data_scale)
        axis = Transform(parameter, softened, parameter.power, limits, typical)
    if not axis.link.linear:
        return axis
    stretch = _SLOPE_SD if parameter.kind == "slope" else data_scale.unit
    return replace(axis, shift=typical, stretch=stretch)


def _softened(parameter: Hyperparameter, data_scale: DataScale) -> Link:
    """A link that makes a boundary an ordinary point, which Newton's method can reach."""
    if parameter.kind == "spread":
        return Link(-parameter.gain(data_scale) * data_scale.resolution**2)
    if parameter.kind == "share":
        return Link(-0.5 / data_scale.count, 1 + 0.5 / data_scale.count)
    return Link(-0.05) if parameter.kind == "tail" else Link(parameter.low, parameter.high)


def _typical(parameter: Hyperparameter, data_scale: DataScale, unit: FloatArray) -> FloatArray:
    if parameter.kind == "spread":
        return spread_of(parameter, unit, data_scale)
    if parameter.typical is not None:
        return parameter.typical(data_scale) + np.zeros_like(unit)
    link = Link(parameter.low, parameter.high)
    if link.linear:
        return data_scale.origin
    return link.inverse(np.log(data_scale.unit) * link.half_line)


def _inside(value: FloatArray, low: float, high: float) -> FloatArray:
    """The value, or if it is out of range a nearby one that is strictly inside."""
    margin = np.minimum(
        (high - low) / 4, np.abs(value - np.clip(value, low, high)) + 1e-3 * np.abs(value) + 1e-12
    )
    return np.where(value <= low, low + margin, np.where(value >= high, high - margin, value))


def _given_density(given: Distribution | str, low: float, high: float, squared: bool) -> LogDensity:
    if isinstance(given, str):
        if given == "log-flat" and low < 0:
            raise InputError("'log-flat' is a hyperprior for something positive")
        constant = np.log(high - low) if given == "flat" and np.isfinite(high - low) else 0.0
    else:
        constant = log(given.cdf(high) - given.cdf(low))
        if constant == -np.inf:
            raise InputError(f"the hyperprior {given!r} has no mass between {low:g} and {high:g}")

    def density(value: FloatArray) -> FloatArray:
        stated, jacobian = (value**2, np.log(2 * value)) if squared else (value, 0 * value)
        if isinstance(given, str):
            return jacobian - constant - (np.log(stated) if given == "log-flat" else 0)
        return given.logpdf(stated) + jacobian - constant

    return density


def _default_density(
    parameter: Hyperparameter,
    data_scale: DataScale,
    unit: FloatArray,
    link: Link,
    typical: FloatArray,
    limits: tuple[float, float],
) -> LogDensity:
    """Vague, proper and tied to the data's own scale, so that results do not depend on units."""
    if parameter.kind == "share":
        return _given_density("flat", *limits, squared=False)
    if parameter.kind == "tail":
        return _given_density(Gamma(2, rate=0.1), *limits, squared=False)
    if parameter.kind == "spread":
        # Half-Cauchy on the width. On a log scale it is tapered, or a rate's mean is infinite.
        taper = np.inf if link.linear else 2 * np.maximum(unit, 1)
        constant = np.log(np.pi / 2 * unit * erfcx(unit / (np.sqrt(2) * taper)))
        if limits != (parameter.low, parameter.high):
            ends = np.arctan([width_of(parameter, end, data_scale) / unit for end in limits])
            constant = constant + np.log(np.abs(ends[1] - ends[0]) * 2 / np.pi)

        def half_cauchy(value: FloatArray) -> FloatArray:
            width = width_of(parameter, value, data_scale)
            jacobian = np.log(abs(parameter.power) / 2 * width / value)
            return jacobian - np.log1p((width / unit) ** 2) - (width / taper) ** 2 / 2 - constant

        return half_cauchy
    scale = Link(parameter.low, parameter.high)
    sd = _SLOPE_SD if parameter.kind == "slope" else centre_sd(unit, scale)
    middle = scale.forward(typical)
    on_link = Normal.of(middle, sd)
    constant = np.log(on_link.cdf(scale.forward(limits[1])) - on_link.cdf(scale.forward(limits[0])))

    def normal_on_link(value: FloatArray) -> FloatArray:
        position = scale.forward(value)
        return on_link.logpdf(position) - scale.log_slope(position) - constant

    return normal_on_link


def centre_sd(unit: FloatArray, link: Link) -> FloatArray:
    """The sd of the default normal hyperprior on a centre."""
    return 1000 * unit if link.linear else np.maximum(4, 1.5 * unit)
