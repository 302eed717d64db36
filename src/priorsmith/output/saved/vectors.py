"""The record of a prior for several outcomes in a saved file."""

from typing import Any, Self

import numpy as np
from msgspec import field

from ...distributions.multivariate import MultivariateNormal, NormalMixture, as_normal_mixture
from ...errors import InputError
from ...estimation.fitted import ByGroup
from ...estimation.multivariate.estimate import Estimate
from ...estimation.multivariate.fitted import FittedVectors
from ...likelihoods.error_correlation import ErrorCorrelation
from ...numerics.links import IDENTITY
from .records import ADAPTIVE, Label, Matrix, Record, Vector, plain_labels, require


class _Mixture(Record):
    weights: Vector = field(default_factory=list)
    means: Matrix = field(default_factory=list)
    covariances: list[Matrix] = field(default_factory=list)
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
    error_correlation: Matrix | None = None
    by: tuple[str, ...] = ()
    groups: list[Label] | None = None
    priors: list[_Mixture | None] = field(default_factory=list)

    @classmethod
    def of(cls, prior: Any) -> Self:
        if not isinstance(prior, FittedVectors):
            return cls.of_prior(prior)
        if prior.labels is None:
            record = cls.of_prior(prior, prior.hyperparameters)
        else:
            record = cls(by=prior.by, groups=plain_labels(prior.labels))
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
        named = labels is None or len(set(map(str, labels))) == len(each)
        require(named, "each group has a prior, or null")
        mixtures = [own.mixture() for own in each if own]
        sizes = {mixture.outcomes for mixture in mixtures}
        sizes |= {len(self.roles.get("estimate", ()))} if self.roles else set()
        require(
            mixtures and len(sizes) == 1, "its priors have the same outcomes, each with a column"
        )
        matrix = self.error_correlation
        noise = () if matrix is None else (ErrorCorrelation(np.array(matrix)),)
        suits = all(own.check(len(each), 0) and {len(own.matrix)} == sizes for own in noise)
        require(suits, "error_correlation is a correlation matrix of the outcomes")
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
            self.by,
            labels,
            hyperparameters=values,
            noise=noise,
            adaptive=self.family == ADAPTIVE,
            roles=self.roles,
        )
