"""A joint prior's record in a saved file."""

from typing import Self

import numpy as np

from ...distributions.joint import Funnel, JointPrior, NamedParameter, Support
from ...distributions.multivariate import MultivariateNormal, NormalMixture
from .records import Matrix, Record, Vector, require


class _ParameterRecord(Record):
    name: str
    shape: tuple[int, ...]
    low: float | None = None
    high: float | None = None
    knee: float | None = None
    simplex: bool = False

    @classmethod
    def of(cls, parameter: NamedParameter) -> Self:
        own = parameter.support
        low, high = (float(end) if np.isfinite(end) else None for end in (own.low, own.high))
        return cls(parameter.name, parameter.shape, low, high, own.knee, own.simplex)

    def restored(self) -> NamedParameter:
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        whole = min(self.shape, default=1) > 0 and (self.shape or not self.simplex)
        possible = whole and low < high and (self.knee is None or self.knee > 0)
        require(possible, f"{self.name!r} has a possible shape and range")
        support = Support(low, high, self.knee, self.simplex)
        return NamedParameter(self.name, self.shape, support)


class _FunnelRecord(Record):
    scales: int
    leaders: int
    stretch: Matrix
    shift: Matrix

    def restored(self, rank: int) -> Funnel:
        both = np.array([self.stretch, self.shift])
        terms = self.scales * (3 + self.leaders - self.scales)
        fits = 0 < self.scales <= self.leaders < rank and both.shape == (2, rank, terms)
        require(fits and not both[:, : self.leaders].any(), "its funnel matches its mixture")
        return Funnel(self.scales, self.leaders, *both)


class JointRecord(Record):
    parameters: list[_ParameterRecord]
    centre: Vector
    root: Matrix
    weights: Vector
    means: Matrix
    covariances: list[Matrix]
    funnel: _FunnelRecord | None = None

    @classmethod
    def of(cls, prior: JointPrior) -> Self:
        mixture, own = prior.mixture, prior.funnel
        arrays = prior.centre, prior.root, mixture.weights, mixture.means, mixture.covariances
        parameters = [*map(_ParameterRecord.of, prior.parameters)]
        record = cls(parameters, *(array.tolist() for array in arrays))
        if own:
            matrices = own.stretch.tolist(), own.shift.tolist()
            record.funnel = _FunnelRecord(own.scales, own.leaders, *matrices)
        return record

    def restored(self) -> JointPrior:
        parameters = tuple(each.restored() for each in self.parameters)
        parts = [MultivariateNormal(*own) for own in zip(self.means, self.covariances, strict=True)]
        mixture = NormalMixture(self.weights, parts)
        np.linalg.cholesky(mixture.covariances)  # a sampler needs each to be positive definite
        centre, root = np.array(self.centre), np.array(self.root)
        size, rank = sum(each.size for each in parameters), mixture.means.shape[-1]
        matches = centre.shape == (size,) and root.shape == (size, rank)
        require(matches, "its centre and root match its parameters and its mixture")
        require(len({each.name for each in parameters}) == len(parameters), "no name is repeated")
        funnel = self.funnel.restored(rank) if self.funnel else None
        return JointPrior(parameters, centre, root, mixture, funnel)
