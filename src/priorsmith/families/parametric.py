"""Families with a few hyperparameters: the built-in ones, and users' own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, runtime_checkable

import numpy as np

from ..distributions import Distribution
from ..errors import InputError
from ..estimation.learn import Plan
from ..estimation.parametric import moments
from ..estimation.parametric.hierarchical import hierarchical
from ..estimation.parametric.hyperparameters import Hyperparameter, Parametric
from ..estimation.parametric.ml2 import maximum_likelihood
from ..estimation.parametric.specification import spread_slopes
from ..estimation.predictors import parametric as mixed
from ..estimation.request import Request
from ..estimation.thresholds import FEW_ROWS
from ..numerics.arrays import FloatArray
from ..numerics.links import IDENTITY, Link
from .base import Family

_BATCH_ROWS = 100_000  # of small groups at a time; fewer, the more points each is tried at


@dataclass(frozen=True)
class ParametricFamily(Family):
    prior: Parametric
    link: Link = IDENTITY  # of the rows

    @property
    def name(self) -> str:
        return self.prior.name

    @property
    def methods(self) -> tuple[str, ...]:
        matched = ("moments",) if self.name in moments.FAMILIES else ()
        classical = tuple(moments.NORMAL_ONLY) if self.name == "normal" else ()
        return ("hierarchical", "ml2", *matched, *classical)

    def symmetric(self, request: Request) -> Request:
        return replace(request, symmetric=True, fixed={**request.fixed, "mean": 0.0})

    def plan(self, method: str, request: Request) -> Plan:
        prior = self._as_named(request)
        slopes = [name for name in request.covariates if name in request.hyperprior]
        slopes += [own.name for own in spread_slopes(request, self.link)]
        group_sds = [f"sd_{term.name}" for term in request.terms if term.within]
        self.check(request, [*prior.names, *slopes, *group_sds], predictors=True)
        if request.hyperprior and method != "hierarchical":
            raise InputError(f"a hyperprior needs the hierarchical method, not {method}")
        if request.terms and prior.centre is None:
            moving = "within moves" if group_sds else "covariates move"
            raise InputError(f"{moving} a centre, and ({', '.join(prior.names)}) has none")

        plan = partial(
            Plan,
            self.name,
            method,
            by_moments=method in moments.METHODS,
            spiked=prior.spiked,
            has_average=bool(self.prior.centre and self.prior.centre.free),
        )
        if group_sds:
            if method not in mixed.METHODS:
                raise InputError("within is fitted by hierarchical or ml2, or for a normal by reml")
            return plan(partial(mixed.mixed_model, prior, request=request, method=method), needs=3)
        if method in moments.METHODS:
            solve = partial(moments.match_moments, prior, request=request, method=method)
            return plan(solve, FEW_ROWS, _BATCH_ROWS)
        fit, points = (hierarchical, 64) if method == "hierarchical" else (maximum_likelihood, 1)
        if any(own.kind == "tail" for own in prior.hyperparameters):  # a t is a few dozen normals
            points = max(points, 48)
        rows = _BATCH_ROWS // (points * max(len(prior.hyperparameters), 1) ** 2)
        needs = 1 if _all_stated(prior, request) else 2
        return plan(partial(fit, prior, request=request), FEW_ROWS, rows, needs)

    def _as_named(self, request: Request) -> Parametric:
        """The prior in its textbook parameters, if the request names one of those."""
        other = self.prior.alternative
        if other and request.names & (set(other.names) - set(self.prior.names)):
            return other
        return self.prior


def _all_stated(prior: Parametric, request: Request) -> bool:
    """Whether each hyperparameter is held or has a proper hyperprior, so that one row will do."""
    stated = {*request.fixed, *(k for k, v in request.hyperprior.items() if not isinstance(v, str))}
    if prior.centre and not prior.centre.free:
        stated.add(prior.centre.name)
    return len(stated) >= len(prior.hyperparameters) + (prior.centre is not None)


@runtime_checkable
class FamilyRecipe(Protocol):
    """What a user writes. `prior` is called with arrays, and must broadcast over them."""

    hyperparameters: Mapping[str, tuple[float | None, float | None]]  # name: (low, high)

    def prior(self, **values: FloatArray) -> Distribution: ...


class UserFamily(ParametricFamily):
    def __init__(self, recipe: FamilyRecipe) -> None:
        ranges = tuple(
            Hyperparameter(
                name, "plain", -np.inf if low is None else low, np.inf if high is None else high
            )
            for name, (low, high) in recipe.hyperparameters.items()
        )
        name = getattr(recipe, "name", type(recipe).__name__)
        super().__init__(
            Parametric(
                name, lambda data_scale, **values: recipe.prior(**values), ranges, centre=None
            )
        )

    def against_symmetry(self, request: Request) -> str:
        return "a family of your own"
