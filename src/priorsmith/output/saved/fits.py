"""A fitted prior's record in a saved file."""

from dataclasses import fields
from typing import Any, Self, cast

import numpy as np
from msgspec import field

from ...distributions import Mixture
from ...estimation.coding import LOG_SE, Term, log_se_line, slope_names
from ...estimation.fitted import ByGroup, FittedPrior
from ...estimation.nodes import AnyNodes, Nodes
from ...estimation.noise.inflation import Inflation
from ...estimation.predictors.nodes import PredictedNodes
from ...estimation.signs.caution import Caution
from ...likelihoods import NoiseModel
from ...likelihoods.effect_scale import PLAIN, EffectScale
from ...likelihoods.error_correlation import ErrorCorrelation
from ...likelihoods.lifts import Logs, Tangents
from ...likelihoods.moderation import VariancePrior
from ...likelihoods.shared_control import SharedControl
from ...likelihoods.two_arms import ContinuityCorrection
from ...likelihoods.variances import RoundedTies
from ...numerics.arrays import FloatArray, IntArray
from ...numerics.links import IDENTITY, LOG, LOGIT
from .distributions import DistributionRecord
from .predictors import PredictedRecord
from .records import (
    ADAPTIVE,
    ArrayRecord,
    Label,
    Record,
    pack,
    plain_labels,
    require,
    spelt,
    unpack,
)

_LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT)}
# Named one by one: imports are lazy, so a program that only loads has not met every subclass.
NOISE_MODELS: dict[str, type[NoiseModel]] = {
    kind.__name__: kind
    for kind in (
        ContinuityCorrection,
        ErrorCorrelation,
        Inflation,
        Logs,
        RoundedTies,
        SharedControl,
        Tangents,
        VariancePrior,
    )
}


class _Nodes(Record):
    shapes: DistributionRecord
    coefficients: ArrayRecord
    covariance: ArrayRecord
    offsets: ArrayRecord
    weights: ArrayRecord
    spread: ArrayRecord | None = None
    # Earlier files have these in place of `spread`.
    power: ArrayRecord | None = None
    pivot: ArrayRecord | None = None
    mergeable: bool = False

    @classmethod
    def of(cls, nodes: Nodes) -> Self:
        arrays = {f.name: getattr(nodes, f.name) for f in fields(nodes)[1:-1]}
        packed = {name: pack(value) for name, value in arrays.items() if value is not None}
        return cls(DistributionRecord.of(nodes.shapes), **packed, mergeable=nodes.mergeable)

    def restored(self, terms: tuple[Term, ...]) -> Nodes:
        stored = {name: getattr(self, name) for name in self.__struct_fields__[1:-1]}
        arrays = {name: unpack(value) for name, value in stored.items() if value is not None}
        if arrays.keys() & {"power", "pivot"}:
            arrays = _power_as_spread(arrays, terms)
        shapes = self.shapes.restored()
        require(isinstance(shapes, Mixture) and shapes.weights.ndim == 3, "shapes are mixtures")
        nodes = Nodes(cast(Mixture, shapes), **arrays, mergeable=self.mergeable)
        centres, count, groups = nodes.weights.shape
        size = 1 + len(slope_names(terms)) * nodes.sloped
        needed = {
            "coefficients": (count, groups, size),
            "covariance": (count, groups, size, size),
            "offsets": (centres,),
            "spread": (count, groups, size),
        }
        for name, values in arrays.items():
            matches = values.shape == needed.get(name, values.shape)
            require(matches, f"the nodes' {name} match their weights")
            require(np.isfinite(values).all(), f"the nodes' {name} are finite")
        batch = np.broadcast_shapes(shapes.batch_shape, (count, groups))
        require(batch == (count, groups), "each node has a shape")
        require((nodes.weights >= 0).all(), "weights are at least 0")
        require((np.diagonal(nodes.covariance, 0, 2, 3) >= 0).all(), "variances are at least 0")
        return nodes


class _Term(Record):
    name: str
    levels: tuple[str, ...] | None = None
    within: bool = False


class _Noise(Record):
    kind: str
    parameters: dict[str, ArrayRecord]

    @classmethod
    def of(cls, model: NoiseModel) -> Self:
        return cls(type(model).__name__, {name: pack(own) for name, own in vars(model).items()})

    def restored(self, groups: int, covariates: int) -> NoiseModel:
        require(self.kind in NOISE_MODELS, f"a noise model is one of {', '.join(NOISE_MODELS)}")
        values = {name: unpack(value) for name, value in self.parameters.items()}
        model = NOISE_MODELS[self.kind](**values)
        finite = all(np.isfinite(value).all() for value in values.values())
        require(finite and model.check(groups, covariates), f"its {self.kind} suits its prior")
        return model


class _Caution(Record):
    sceptic: ArrayRecord
    odds: ArrayRecord

    def restored(self, groups: int) -> Caution:
        caution = Caution(unpack(self.sceptic), unpack(self.odds))
        require(caution.check(groups), "its caution suits its prior")
        return caution


class FitRecord(Record):
    family: str
    method: str
    link: str
    hyperparameters: dict[str, Any]
    batches: list[list[_Nodes]]
    places: list[tuple[int, int]]
    by: tuple[str, ...] = ()
    groups: list[Label] | None = None
    covariates: list[_Term] = field(default_factory=list)
    freed_spike: bool = False
    ratio: str | None = None  # version 1's only scale
    scale: EffectScale | None = None
    shares: list[float] | None = None
    noise: list[_Noise] = field(default_factory=list)
    caution: _Caution | None = None
    predictors: list[PredictedRecord] = field(default_factory=list)

    @classmethod
    def of(cls, fitted: FittedPrior) -> Self:
        batches = fitted.batches
        return cls(
            family=fitted.family,
            method=fitted.method,
            link=fitted.link.name,
            hyperparameters=spelt({str(name): own for name, own in fitted.hyperparameters.items()}),
            batches=[[_Nodes.of(own) for own in b if isinstance(own, Nodes)] for b in batches],
            places=fitted.places.tolist(),
            by=fitted.by,
            groups=None if fitted.labels is None else plain_labels(fitted.labels),
            covariates=[_Term(term.name, term.levels, term.within) for term in fitted.terms],
            freed_spike=fitted.freed_spike,
            scale=None if fitted.effect_scale == PLAIN else fitted.effect_scale,
            shares=None if fitted.shares is None else fitted.shares.tolist(),
            noise=[*map(_Noise.of, fitted.noise)],
            caution=fitted.caution and _Caution(*map(pack, fitted.caution)),
            predictors=[
                PredictedRecord.of(number, own)
                for number, batch in enumerate(batches)
                for own in batch
                if isinstance(own, PredictedNodes)
            ],
        )

    def restored(self) -> FittedPrior:
        require(self.link in _LINKS, f"the link is one of {', '.join(_LINKS)}")
        terms = tuple(Term(term.name, term.levels, term.within) for term in self.covariates)
        batches, labels = self._batches(terms), self.groups
        places, values = self._places(batches), spelt(self.hyperparameters, reading=True)
        if labels is not None:
            values = ByGroup({own: values[str(own)] for own in labels if str(own) in values})
        slopes = len(slope_names([term for term in terms if not term.pooled]))
        shares = None if self.shares is None else np.array(self.shares)
        if shares is not None:
            whole = len(shares) == len(places) and min(shares) >= 0 and np.isclose(sum(shares), 1)
            require(whole and labels and shares[places[:, 0] >= 0].any(), "groups' shares sum to 1")
        return FittedPrior(
            family=self.family,
            method=self.method,
            link=_LINKS[self.link],
            batches=batches,
            places=places,
            by=self.by,
            labels=labels,
            terms=terms,
            freed_spike=self.freed_spike,
            hyperparameters=values,
            effect_scale=self.scale or (EffectScale("log", self.ratio) if self.ratio else PLAIN),
            noise=tuple(own.restored(len(places), slopes) for own in self.noise),
            caution=self.caution.restored(len(places)) if self.caution else None,
            shares=shares,
            adaptive=self.family == ADAPTIVE,
        )

    def _batches(self, terms: tuple[Term, ...]) -> list[list[AnyNodes]]:
        batches: list[list[AnyNodes]] = [[own.restored(terms) for own in b] for b in self.batches]
        for own in self.predictors:
            require(0 <= own.batch < len(batches), "each predictor is in a batch")
            batches[own.batch].append(own.restored(terms))
        for batch in batches:
            sizes = {nodes.weights.shape[-1] for nodes in batch}
            require(len(sizes) == 1, "a batch has one set of groups")
        return batches

    def _places(self, batches: list[list[AnyNodes]]) -> IntArray:
        groups = 1 if self.groups is None else len(set(map(str, self.groups)))
        require(len(self.places) == groups, "each group has a place")
        sums: list[Any] = [
            sum(nodes.weights.sum(axis=(0, 1)) for nodes in batch) for batch in batches
        ]
        for batch, place in self.places:
            known = 0 <= batch < len(sums) and 0 <= place < len(sums[batch])
            require(known or (self.groups and batch == place == -1), "each place is in a batch")
            require(not known or abs(sums[batch][place] - 1) < 1e-6, "a group's weights sum to 1")
        return np.array(self.places, int).reshape(-1, 2)


def _power_as_spread(
    arrays: dict[str, FloatArray], terms: tuple[Term, ...]
) -> dict[str, FloatArray]:
    """A factor of (se / pivot) ** power, as the line in log se that its log is."""
    whole = arrays.keys() >= {"power", "pivot"} and "spread" not in arrays
    require(whole and LOG_SE in terms, "a power has a pivot and log_se")
    power, pivot = arrays.pop("power"), arrays.pop("pivot")
    require(pivot.shape == power.shape[1:] and (pivot > 0).all(), "each group has a pivot above 0")
    return {**arrays, "spread": power[..., None] * log_se_line(slope_names(terms), np.log(pivot))}
