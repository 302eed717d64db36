"""Families for several outcomes: one normal, a mixture of them, and the default."""

from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from ..errors import InputError
from ..estimation.learn import Plan
from ..estimation.multivariate.estimate import estimate_prior
from ..estimation.multivariate.method import fit_vectors
from ..estimation.request import Request
from .base import Family
from .default import Default

# The options that apply, or do no harm.
_TAKEN = ("fixed", "symmetric", "scan", "independent", "follow_precision", "rows")
_CALLED = {"terms": "covariates or within"}


@dataclass(frozen=True)
class VectorFamily(Family):
    name: str = Default.name

    @property
    def adaptive(self) -> bool:
        return self.name == Default.name

    @property
    def methods(self) -> tuple[str, ...]:
        return ("hierarchical",) if self.adaptive else ("hierarchical", "ml2")

    def plan(self, method: str, request: Request) -> Plan:
        for option in (own.name for own in fields(request) if own.name not in _TAKEN):
            given = getattr(request, option)
            if not (np.array_equal(given, getattr(Request(), option)) or str(given) == "none"):
                raise InputError(
                    f"{_CALLED.get(option, option)} is not supported for several outcomes"
                )
        if request.fixed.keys() - {"mean"}:
            raise InputError(f"for several outcomes only the mean can be fixed: {request.fixed}")
        mean = request.fixed.get("mean", 0 if request.symmetric else None)
        if request.symmetric and np.any(mean):
            raise InputError("symmetric holds the prior at 0, so it cannot go with another mean")
        mixture, regular = self.name != "normal", method == "hierarchical"
        estimate = partial(
            estimate_prior, mixture=mixture, adaptive=self.adaptive, regular=regular, mean=mean
        )
        return Plan(self.name, method, partial(fit_vectors, estimate))
