"""A learnt prior for several outcomes without its rows, and its record in a saved file."""

from dataclasses import dataclass, field
from typing import Any, Self

import msgspec
import numpy as np

from ..distributions.multivariate import MultivariateNormal, NormalMixture, as_normal_mixture
from ..errors import InputError
from .reading import PAIRS, SIZES, Cells


@dataclass(frozen=True, eq=False, repr=False)
class FittedVectors:
    """It serves wherever a prior does, and remembers how its table was read."""

    prior: NormalMixture
    family: str
    method: str
    hyperparameters: dict[str, Any]
    roles: dict[str, Cells] = field(default_factory=dict)

    def as_distribution(self) -> NormalMixture:
        return self.prior

    def __repr__(self) -> str:
        return f"<a prior for {self.prior.outcomes} outcomes ({self.family}, {self.method})>"

    def keywords(self, given: dict[str, Any]) -> dict[str, Any]:
        """The roles for a new table: those given, and otherwise those of the fit."""
        if not self.roles:
            return given
        names, own = self.roles["estimate"], given.get("estimate", self.roles["estimate"])
        if not isinstance(own, list | tuple):
            return given
        if any(name in names and names.index(name) != j for j, name in enumerate(own)):
            raise InputError(f"this prior's outcomes are in the order {', '.join(map(str, names))}")
        kept: dict[str, Any] = {"estimate": names}
        for group in (SIZES, PAIRS):
            if list(own) == names and not given.keys() & group:
                kept |= {role: self.roles[role] for role in group if role in self.roles}
        return kept | given


class VectorRecord(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    weights: list[float]
    means: list[list[float]]
    covariances: list[list[list[float]]]
    family: str | None = None
    method: str = ""
    hyperparameters: dict[str, list] = {}
    roles: dict[str, list[str | float]] = {}

    @classmethod
    def of(cls, prior: Any) -> Self:
        mixture = as_normal_mixture(prior)
        if mixture.batch_shape not in ((), (1,)):
            raise InputError(f"got {mixture!r}; pick one, as in posterior[0]")
        mixture = mixture[0] if mixture.batch_shape else mixture
        if np.isnan(mixture.weights).any():
            raise InputError("this row is missing, so it has no posterior to save")
        arrays = mixture.weights.tolist(), mixture.means.tolist(), mixture.covariances.tolist()
        if not isinstance(prior, FittedVectors):
            return cls(*arrays)
        return cls(*arrays, prior.family, prior.method, prior.hyperparameters, prior.roles)

    def restored(self) -> NormalMixture | FittedVectors:
        pairs = zip(self.means, self.covariances, strict=True)
        checked = NormalMixture(self.weights, [MultivariateNormal(*pair) for pair in pairs])
        prior = checked.of(checked.weights, checked.means, checked.covariances)
        if self.roles and len(self.roles.get("estimate", ())) != prior.outcomes:
            raise InputError("it must name a column for each outcome")
        if self.family is None:
            return prior
        return FittedVectors(prior, self.family, self.method, self.hyperparameters, self.roles)
