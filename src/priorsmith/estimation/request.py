"""What the user asked of the hyperparameters: fixed, freed, bounded, or given a hyperprior."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ..distributions import Distribution, Point, as_distribution
from ..errors import InputError
from .coding import Term

IMPROPER = ("flat", "log-flat")
Inflating = float | Literal["estimate"] | None


@dataclass(frozen=True)
class Request:
    fixed: Mapping[str, float] = field(default_factory=dict)
    free: frozenset[str] = frozenset()
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    hyperprior: Mapping[str, Distribution | str] = field(default_factory=dict)
    points: Any = None
    terms: tuple[Term, ...] = ()  # the covariates and groups
    follow_precision: bool = True  # whether the default may let the prior follow it
    covariates: tuple[str, ...] = ()  # the names of the slopes
    rows: int = 0  # of the whole table, in all its groups

    selection: float | Literal["none"] | None = None  # the p value that rows were cut at
    inflation: Inflating = None  # the factor on every se
    symmetric: bool | None = None  # None leaves it to `scan`
    scan: bool = False  # whether the table looks like a genome-wide scan
    independent: bool = False  # whether the rows are known to share no error

    @classmethod
    def checked(
        cls,
        fixed: Mapping[str, float] | None = None,
        free: Iterable[str] | str | None = None,
        bounds: Mapping[str, Any] | None = None,
        hyperprior: Mapping[str, Any] | None = None,
        points: Any = None,
    ) -> "Request":
        values = {name: _fixed(v, name) for name, v in _by_name(fixed, "fixed").items()}
        priors = {name: _hyperprior(v) for name, v in _by_name(hyperprior, "hyperprior").items()}
        limits = {name: _limits(v, name) for name, v in _by_name(bounds, "bounds").items()}
        freed = frozenset([free] if isinstance(free, str) else free or ())
        if clash := sorted(values.keys() & (freed | limits.keys() | priors.keys())):
            raise InputError(
                f"{clash[0]} is fixed, so it cannot be freed, bounded or given a prior"
            )
        values |= {name: float(v.mean()) for name, v in priors.items() if isinstance(v, Point)}
        priors = {name: own for name, own in priors.items() if name not in values}
        return cls(values, freed, limits, priors, points)

    def with_noise(
        self,
        selection: Any,
        symmetric: Any,
        independent: Any,
        inflation: Any = None,
        controls: bool = False,
    ) -> "Request":
        """With what the user said of how the rows came about."""
        if selection is not None and selection != "none":
            given, selection = selection, _as_float(selection)
            if not 0 < selection < 1:
                raise InputError(
                    "selection is the two-sided p value that the rows were cut at, such as 0.05, "
                    f"or 'none'; got {given!r}"
                )
        if inflation is not None and inflation != "estimate":
            given, inflation = inflation, _as_float(inflation)
            if isinstance(given, bool) or not 1e-6 <= inflation <= 1e6:
                raise InputError(
                    "inflation is a factor on every standard error, such as 1.2, or 'estimate'; "
                    f"got {given!r}"
                )
            if controls:
                raise InputError("controls are for learning the inflation, so do not state it too")
        for name, value in {"symmetric": symmetric, "independent": independent}.items():
            if value not in (None, True, False):
                raise InputError(f"{name} is True or False, got {value!r}")
        return replace(
            self,
            selection=selection,
            inflation="estimate" if controls else inflation,
            symmetric=symmetric,
            independent=bool(independent),
        )

    @property
    def names(self) -> set[str]:
        return {*self.fixed, *self.free, *self.bounds, *self.hyperprior}

    def unconstrained(self) -> "Request":
        """Without what was asked of the hyperparameters, which another family would not know."""
        return replace(self, fixed={}, free=frozenset(), bounds={}, hyperprior={})

    def frees(self, name: str) -> bool:
        """Asking anything of a hyperparameter, other than fixing it, sets it free."""
        return name in self.names and name not in self.fixed

    def allow(self, names: Sequence[str], family: str) -> None:
        for name, value in self.fixed.items():
            _number(value, f"fixed {name}")
        if unknown := sorted(self.names - set(names)):
            own = f"it has {', '.join(names)}" if names else "name a parametric family to set one"
            raise InputError(f"the {family} family has no hyperparameter {unknown[0]!r}; {own}")


def _by_name(given: Any, option: str) -> Mapping[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(
            f"{option} is a dict by hyperparameter, as in {{'mean': ...}}; got {given!r}"
        )
    return given or {}


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan


def _number(value: Any, what: str) -> float:
    if np.isnan(number := _as_float(value)):
        raise InputError(f"{what} must be a number, got {value!r}")
    return number


def _fixed(value: Any, name: str) -> Any:
    """A number, or one for each of several outcomes."""
    if isinstance(value, list | tuple) or np.ndim(value):
        return tuple(_number(own, f"fixed {name}") for own in value)
    return _number(value, f"fixed {name}")


def _limits(pair: Any, name: str) -> tuple[float, float]:
    if np.shape(pair) != (2,):
        raise InputError(f"the bounds on {name} are a pair (low, high), got {pair!r}")
    low, high = (
        end if given is None else _number(given, f"a bound on {name}")
        for given, end in zip(pair, (-np.inf, np.inf), strict=True)
    )
    if low >= high:
        raise InputError(f"the bounds on {name} need low below high, got {low:g} and {high:g}")
    return low, high


def _hyperprior(given: Any) -> Distribution | str:
    if isinstance(given, str):
        if given not in IMPROPER:
            raise InputError(f"a hyperprior is a distribution, 'flat' or 'log-flat'; got {given!r}")
        return given
    prior = as_distribution(given)
    if prior.batch_shape or not (isinstance(prior, Point) or prior.pmf(prior.median()) == 0):
        raise InputError(f"a hyperprior must be one continuous distribution, got {prior!r}")
    return prior
