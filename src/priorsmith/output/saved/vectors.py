"""The record of a prior for several outcomes in a saved file."""

from typing import Any, Self

import numpy as np
from msgspec import field

from ...distributions.multivariate import MultivariateNormal, NormalMixture, as_normal_mixture
from ...errors import InputError
from ...estimation.fitted import ByGroup
from ...estimation.multivariate.estimate import Estimate
from ...estimation.multivariate.fitted import FittedVectors
from ...families.registry import is_adaptive
from ...likelihoods.error_correlation import ErrorCorrelation
from ...numerics.links import IDENTITY
from .records import Record


class _Mixture(Record):
    weights: list[float] = field(default_factory=list)
    means: list[list[float]] = field(default_factory=list)
    covariances: list[list[list[float]]] = field(default_factory=list)
    hyperparameters: dict[str, list] = field(default_factory=dict)

    @classmethod
    def of_prior(cls, prior: Any, hyperparameters: Any = None) -> Self:
        mixture = as_normal_mixture(prior)
        if mixture.batch_shape not in ((), (1,)):
            raise InputError(f"got {mixture!r}; pick one, as in posterior[0]")
        mixture = mixture[0] if mixture.batch_shape else mixture
        if np.isnan(mixture.weights).any():
            raise InputError("this row is missing, so it has no posterior to save")
        arrays = mixture.weights.tolist(), mixture.means.tolist(), mixture.covariances.tolist()
        return cls(*arrays, dict(hyperparameters or {}))

    def mixture(self) -> NormalMixture:
        pairs = zip(self.means, self.covariances, strict=True)
        checked = NormalMixture(self.weights, [MultivariateNormal(*pair) for pair in pairs])
        return checked.of(checked.weights, checked.means, checked.covariances)


class VectorRecord(_Mixture):
    """One mixture, or else one in `priors` for each of the `groups`; null if it has none."""

    family: str | None = None
    method: str = ""
    roles: dict[str, list[str | float]] = field(default_factory=dict)
    error_correlation: list[list[float]] | None = None
    by: list[str] = field(default_factory=list)
    groups: list[str | int | float | bool] | None = None
    priors: list[_Mixture | None] = field(default_factory=list)

    @classmethod
    def of(cls, prior: Any) -> Self:
        if not isinstance(prior, FittedVectors):
            return cls.of_prior(prior)
        if prior.labels is None:
            record = cls.of_prior(prior, prior.hyperparameters)
        else:
            labels = [own if isinstance(own, int | float) else str(own) for own in prior.labels]
            record = cls(by=list(prior.by), groups=labels)
            record.priors = [
                _Mixture.of_prior(prior.prior_for(label), prior.hyperparameters[label])
                if batch >= 0
                else None
                for label, batch in zip(prior.labels, prior.places[:, 0], strict=True)
            ]
        record.family, record.method, record.roles = prior.family, prior.method, dict(prior.roles)
        for model in prior.noise:
            record.error_correlation = model.values()["error_correlation"][0].tolist()
        return record

    def restored(self) -> NormalMixture | FittedVectors:
        if self.family is None:
            return self.mixture()
        each, labels = ([self], None) if self.groups is None else (self.priors, self.groups)
        if labels is not None and len(set(map(str, labels))) != len(each):
            raise InputError("it must have a prior, or null, for each group")
        mixtures = [own.mixture() for own in each if own]
        sizes = {mixture.outcomes for mixture in mixtures}
        if len(sizes) != 1 or (self.roles and {len(self.roles.get("estimate", ()))} != sizes):
            raise InputError("its priors must have the same outcomes, and a column for each")
        noise = (
            ()
            if self.error_correlation is None
            else (ErrorCorrelation(np.array(self.error_correlation)),)
        )
        if not all(own.check(len(each), 0) and {len(own.matrix)} == sizes for own in noise):
            raise InputError("its error_correlation must be a correlation matrix of the outcomes")
        known = np.array([own is not None for own in each])
        places = np.where(known[:, None], np.c_[np.cumsum(known) - 1, 0 * known], -1)
        values: Any = self.hyperparameters
        if labels is not None:
            pairs = zip(labels, each, strict=True)
            values = ByGroup({label: own.hyperparameters for label, own in pairs if own})
        batches: Any = [[Estimate(mixture, mixture)] for mixture in mixtures]
        return FittedVectors(
            self.family,
            self.method,
            IDENTITY,
            batches,
            places,
            tuple(self.by),
            labels,
            hyperparameters=values,
            noise=noise,
            adaptive=is_adaptive(self.family),
            roles=self.roles,
        )
