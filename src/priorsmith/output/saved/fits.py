"""A fitted prior's record in a saved file."""

from dataclasses import fields, replace
from typing import Any, Literal

import numpy as np
from msgspec import field

from ...distributions import Mixture
from ...estimation.coding import LOG_SE, Term, log_se_line, slope_names
from ...estimation.fitted import ByGroup, FittedPrior
from ...estimation.nodes import AnyNodes, Nodes
from ...estimation.noise.inflation import Inflation
from ...estimation.predictors.nodes import PredictedNodes
from ...estimation.signs.caution import Caution
from ...families.registry import is_adaptive
from ...likelihoods import NoiseModel
from ...likelihoods.effect_scale import PLAIN, EffectScale
from ...likelihoods.error_correlation import ErrorCorrelation
from ...likelihoods.lifts import Logs, Tangents
from ...likelihoods.moderation import VariancePrior
from ...likelihoods.shared_control import SharedControl
from ...likelihoods.two_arms import ContinuityCorrection
from ...likelihoods.variances import RoundedTies
from ...numerics.arrays import FloatArray
from ...numerics.links import IDENTITY, LOG, LOGIT
from .distributions import DistributionRecord, distribution_record, restored_distribution
from .predictors import PredictedRecord
from .records import ArrayRecord, Record, pack, require, spelt, unpack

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


class _Term(Record):
    name: str
    levels: list[str] | None = None
    within: bool = False


class _Noise(Record):
    kind: str
    parameters: dict[str, ArrayRecord]


class _Caution(Record):
    sceptic: ArrayRecord
    odds: ArrayRecord


class FitRecord(Record):
    family: str
    method: str
    link: Literal["identity", "log", "logit"]
    hyperparameters: dict[str, Any]
    batches: list[list[_Nodes]]
    places: list[tuple[int, int]]
    by: list[str] = field(default_factory=list)
    groups: list[str | int | float | bool] | None = None
    covariates: list[_Term] = field(default_factory=list)
    freed_spike: bool = False
    ratio: str | None = None  # version 1's only scale
    scale: EffectScale | None = None
    shares: list[float] | None = None
    noise: list[_Noise] = field(default_factory=list)
    caution: _Caution | None = None
    predictors: list[PredictedRecord] = field(default_factory=list)


def fit_record(fitted: FittedPrior) -> FitRecord:
    def nodes_record(nodes: Nodes) -> _Nodes:
        arrays = {f.name: getattr(nodes, f.name) for f in fields(nodes)[1:]}
        packed = {name: pack(value) for name, value in arrays.items() if value is not None}
        return _Nodes(distribution_record(nodes.shapes), **packed)

    return FitRecord(
        fitted.family,
        fitted.method,
        fitted.link.name,  # type: ignore[arg-type]
        spelt({str(name): value for name, value in fitted.hyperparameters.items()}),
        [
            [nodes_record(own) for own in batch if isinstance(own, Nodes)]
            for batch in fitted.batches
        ],
        fitted.places.tolist(),
        list(fitted.by),
        None
        if fitted.labels is None
        else [v if isinstance(v, int | float) else str(v) for v in fitted.labels],
        [
            _Term(term.name, None if term.levels is None else list(term.levels), term.within)
            for term in fitted.terms
        ],
        fitted.freed_spike,
        scale=None if fitted.effect_scale == PLAIN else fitted.effect_scale,
        shares=None if fitted.shares is None else fitted.shares.tolist(),
        noise=[
            _Noise(type(model).__name__, {name: pack(v) for name, v in vars(model).items()})
            for model in fitted.noise
        ],
        caution=fitted.caution and _Caution(*map(pack, fitted.caution)),
        predictors=[
            PredictedRecord.of(number, own)
            for number, batch in enumerate(fitted.batches)
            for own in batch
            if isinstance(own, PredictedNodes)
        ],
    )


def restored_fit(record: FitRecord) -> FittedPrior:
    terms = tuple(
        Term(t.name, None if t.levels is None else tuple(t.levels), t.within)
        for t in record.covariates
    )
    batches: list[list[AnyNodes]] = [[_nodes(own, terms) for own in b] for b in record.batches]
    for own in record.predictors:
        require(0 <= own.batch < len(batches), "each predictor is in a batch")
        batches[own.batch].append(own.restored(terms))
    for batch in batches:
        require(
            len({nodes.weights.shape[-1] for nodes in batch}) == 1, "a batch has one set of groups"
        )
    places, labels = np.array(record.places, int).reshape(-1, 2), record.groups
    require(
        len(places) == (1 if labels is None else len(set(map(str, labels)))),
        "each group has a place",
    )
    totals = [sum(nodes.weights.sum(axis=(0, 1)) for nodes in batch) for batch in batches]
    for batch, place in places.tolist():
        known = 0 <= batch < len(totals) and 0 <= place < len(totals[batch])
        require(known or (labels and batch == place == -1), "each place is in a batch")
        require(not known or abs(totals[batch][place] - 1) < 1e-6, "a group's weights sum to 1")
    values = spelt(record.hyperparameters, reading=True)
    if labels is not None:
        values = ByGroup({label: values[str(label)] for label in labels if str(label) in values})
    by, link = tuple(record.by), _LINKS[record.link]
    slopes = len(slope_names([term for term in terms if not term.pooled]))
    noise = tuple(_noise(own, len(places), slopes) for own in record.noise)
    fitted = FittedPrior(record.family, record.method, link, batches, places, by, labels, terms)
    fitted = replace(fitted, noise=noise, adaptive=is_adaptive(record.family))
    if record.caution:
        caution = Caution(unpack(record.caution.sceptic), unpack(record.caution.odds))
        require(caution.check(len(places)), "its caution suits its prior")
        fitted = replace(fitted, caution=caution)
    if record.shares is not None:
        shares = np.array(record.shares)
        valid = len(shares) == len(places) and (shares >= 0).all() and np.isclose(shares.sum(), 1)
        require(valid and labels and shares[places[:, 0] >= 0].any(), "groups' shares sum to 1")
        fitted = replace(fitted, shares=shares)
    scale = record.scale or (EffectScale("log", record.ratio) if record.ratio else PLAIN)
    return replace(
        fitted, freed_spike=record.freed_spike, hyperparameters=values, effect_scale=scale
    )


def _noise(record: _Noise, groups: int, covariates: int) -> NoiseModel:
    require(record.kind in NOISE_MODELS, f"a noise model is one of {', '.join(NOISE_MODELS)}")
    values = {name: unpack(value) for name, value in record.parameters.items()}
    model = NOISE_MODELS[record.kind](**values)
    finite = all(np.isfinite(value).all() for value in values.values())
    require(finite and model.check(groups, covariates), f"its {record.kind} suits its prior")
    return model


def _nodes(record: _Nodes, terms: tuple[Term, ...]) -> Nodes:
    stored = {name: getattr(record, name) for name in record.__struct_fields__[1:]}
    arrays = {name: unpack(value) for name, value in stored.items() if value is not None}
    if arrays.keys() & {"power", "pivot"}:
        arrays = _power_as_spread(arrays, terms)
    nodes = Nodes(restored_distribution(record.shapes), **arrays)  # type: ignore[arg-type]
    (centres, count, groups), size = nodes.weights.shape, 1 + len(slope_names(terms)) * nodes.sloped
    shapes = {
        "coefficients": (count, groups, size),
        "covariance": (count, groups, size, size),
        "offsets": (centres,),
        "spread": (count, groups, size),
    }
    for name, values in arrays.items():
        require(
            values.shape == shapes.get(name, values.shape), f"the nodes' {name} match their weights"
        )
        require(np.isfinite(values).all(), f"the nodes' {name} are finite")
    require(
        isinstance(nodes.shapes, Mixture) and nodes.shapes.weights.ndim == 3, "shapes are mixtures"
    )
    require(
        np.broadcast_shapes(nodes.shapes.batch_shape, (count, groups)) == (count, groups),
        "each node has a shape",
    )
    require((nodes.weights >= 0).all(), "weights are at least 0")
    require((np.diagonal(nodes.covariance, 0, 2, 3) >= 0).all(), "variances are at least 0")
    return nodes


def _power_as_spread(
    arrays: dict[str, FloatArray], terms: tuple[Term, ...]
) -> dict[str, FloatArray]:
    """A factor of (se / pivot) ** power, as the line in log se that its log is."""
    whole = arrays.keys() >= {"power", "pivot"} and "spread" not in arrays
    require(whole and LOG_SE in terms, "a power has a pivot and log_se")
    power, pivot = arrays.pop("power"), arrays.pop("pivot")
    require(pivot.shape == power.shape[1:] and (pivot > 0).all(), "each group has a pivot above 0")
    return {**arrays, "spread": power[..., None] * log_se_line(slope_names(terms), np.log(pivot))}
