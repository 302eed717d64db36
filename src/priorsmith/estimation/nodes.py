"""Weighted nodes: what every method returns, and all that posteriors and saved files consume."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..bayes.left_out import condition_each, cost_of_each
from ..bayes.rule import condition
from ..distributions import (
    Distribution,
    Laplace,
    LogitNormal,
    LogNormal,
    Mixture,
    Normal,
    Point,
    StudentT,
)
from ..distributions.mixture import stack_rows
from ..likelihoods import Likelihood
from ..likelihoods.selected import Selected, SelectionRule
from ..numerics.arrays import (
    BoolArray,
    FloatArray,
    Floats,
    IntArray,
    present,
)
from ..numerics.caching import cached_property
from ..numerics.links import Link
from ..numerics.quadrature import normal_rule
from .dependence import Dependence, GroupEffects
from .merging import MergedPriors, as_one_centre
from .signs.caution import Caution

_NEGLIGIBLE = 1e-3  # a solution's share in a blend

_MERGED_COST = 40  # about how many components are left


@dataclass(frozen=True, eq=False)
class Nodes:
    """Priors at several values of their hyperparameters, for each of a batch of groups.

    A node is a shape centred at 0 on the link scale, and a distribution for the coefficients that
    move it: an intercept, then a slope for each covariate. A row's centre is integrated at
    `offsets` standard deviations from its mean. The log of a factor on the shape's spread may be
    linear in the same covariates.
    """

    shapes: Mixture  # its batch is (nodes, groups)
    coefficients: FloatArray  # (nodes, groups, 1 + covariates)
    covariance: FloatArray  # (nodes, groups, 1 + covariates, 1 + covariates)
    offsets: FloatArray  # (centres,)
    weights: FloatArray  # (centres, nodes, groups); they sum to 1 over all of a group's Nodes
    spread: FloatArray | None = None  # (nodes, groups, 1 + covariates)
    mergeable: bool = False  # whether like components may become one, as the default's may
    precision = None

    @classmethod
    def single(cls, prior: Distribution) -> "Nodes":
        """One fixed prior for one group."""
        nothing = np.zeros((1, 1, 1)), np.zeros((1, 1, 1, 1))
        return cls(Mixture.lift(prior, 2), *nothing, np.zeros(1), np.ones((1, 1, 1)))

    def widened(self, covariates: int) -> "Nodes":
        """With a slope of 0 on each of this many covariates that it lacks."""
        more, same = (0, 1 + covariates - self.coefficients.shape[-1]), [(0, 0)] * 2
        if not more[1]:
            return self
        coefficients = np.pad(self.coefficients, [*same, more])
        covariance = np.pad(self.covariance, [*same, more, more])
        return replace(self, coefficients=coefficients, covariance=covariance)

    def at(self, link: Link, rows: "RowDesign") -> tuple[FloatArray, Mixture]:
        """Weights and priors for these rows, both with the batch (centres, nodes, rows)."""

        def pick(value: FloatArray, axis: int) -> FloatArray:
            return value if value.shape[axis] == 1 else value.take(present(rows.groups), axis)

        shapes = self.shapes.map_parts(lambda value: pick(value, 2))
        x = None
        if rows.covariates is not None and self.sloped:
            x = np.column_stack([np.ones(len(rows.covariates)), rows.covariates])
            if self.spread is not None:
                log_factor = np.einsum("...k,...k->...", pick(self.spread, 1), np.nan_to_num(x))
                shapes = shapes.stretched(np.exp(log_factor))
        weights = pick(self.weights, 2)
        if self.anchored:
            return weights, Mixture.lift(shapes, 3)
        mean, covariance = pick(self.coefficients, 1), pick(self.covariance, 1)
        if x is None:
            centre, variance = mean[..., 0], covariance[..., 0, 0]
        else:
            x, slack = _filled_in(x, mean, covariance) if np.isnan(x).any() else (x, 0.0)
            centre = np.einsum("...k,...k->...", mean, x)
            if covariance.shape[1] == 1:
                product = x @ covariance[:, 0]
            else:
                product = (x[..., None, :] @ covariance)[..., 0, :]
            variance = np.maximum(np.einsum("...k,...k->...", product, x) + slack, 0)
        return weights, shapes.shifted(
            centre + self.offsets[:, None, None] * np.sqrt(variance), link
        )

    def leading(self) -> "Nodes":
        """Each group's weightiest node, at the middle of its centres."""
        weights = self.weights.sum(axis=0)
        best = weights.argmax(axis=0)[None], np.arange(weights.shape[1])[None]
        return Nodes(
            self.shapes.map(lambda value: value[best], weights.shape),
            self.coefficients[best],
            0 * self.covariance[best],
            np.zeros(1),
            np.ones((1, *best[0].shape)),
            None if self.spread is None else self.spread[best],
        )

    def allowing_for_error(self) -> "Nodes":
        """With a centre that was plugged in, but whose covariance is known, integrated over it."""
        if len(self.offsets) > 1 or not self.covariance.any():
            return self
        offsets, shares = normal_rule(2)
        return replace(self, offsets=offsets, weights=self.weights * shares[:, None, None])

    @property
    def sloped(self) -> bool:
        return self.coefficients.shape[-1] > 1

    @cached_property
    def anchored(self) -> bool:
        return not (self.coefficients.any() or self.covariance.any())


class RowDesign(NamedTuple):
    """What decides a row's prior: its place in the batch of groups, and its covariates."""

    groups: IntArray | None = None
    covariates: FloatArray | None = None  # (rows, slopes)
    log_se: FloatArray | None = None  # for a prior that follows it of its own accord
    columns: FloatArray | None = None  # (rows, terms)
    fitted: Likelihood | None = None  # the rows' data, if predictors were learnt from them
    precision: str | None = None  # the column that `log_se` is made from

    def take(self, rows: IntArray) -> "RowDesign":
        own: list[Any] = [None if column is None else column[rows] for column in self[:-1]]
        return RowDesign(*own)._replace(precision=self.precision)


class AnyNodes(Protocol):
    """Weighted priors for a batch of groups: `Nodes`, or those that have predictors."""

    @property
    def weights(self) -> FloatArray:
        """(centres, nodes, groups)."""

    @property
    def precision(self) -> str | None:
        """The column whose precision the priors follow, if they do."""

    def at(self, link: Link, rows: RowDesign) -> tuple[FloatArray, Mixture]:
        """Weights and priors for these rows, both with the batch (centres, nodes, rows)."""

    def leading(self) -> "AnyNodes":
        """Each group's weightiest node."""


@dataclass(frozen=True, eq=False)
class NodePriors:
    """The priors and posteriors that nodes give to a table's rows."""

    nodes: Sequence[AnyNodes]
    link: Link
    design: RowDesign = field(default_factory=RowDesign)
    fitted: bool = True  # whether the nodes were learnt from these very rows
    merged: MergedPriors | None = None  # the same priors, in fewer components
    template: "NodePriors | None" = None  # the same nodes without rows, which keep their average

    @property
    def shared(self) -> bool:
        return self._alike and self.design.log_se is None

    @property
    def by_row_data(self) -> bool:
        """Whether nothing but their own data sets the rows' priors apart."""
        return self._alike and self.design.precision not in (None, "size")

    @property
    def _alike(self) -> bool:
        design, alone = self.design, self.nodes[0].weights.shape[-1] == 1
        return alone and design.covariates is None and design.columns is None

    def layers_of(
        self, rows: IntArray, data: Likelihood | None = None
    ) -> list[tuple[FloatArray, Mixture]]:
        """`data` may stand in for the rows, if nothing else sets their priors apart."""
        if self.shared:
            design = self.design
        elif data is not None and self.by_row_data:
            fitted = data if self.fitted else None
            design = RowDesign(log_se=data.log_se, fitted=fitted, precision=self.design.precision)
        else:
            design = self.design.take(rows)
        return [nodes.at(self.link, design) for nodes in self.nodes]

    @cached_property
    def average(self) -> Mixture:
        """Each group's prior for a unit of which nothing else is known."""
        if self.template:
            return self.template.average
        first, *others = self.nodes
        if not others and isinstance(first, Nodes) and first.weights.size == 1 and first.anchored:
            return first.shapes.map_parts(lambda value: value[:, 0])
        return self.merged.average if self.merged else _average(_by_group(self.nodes, self.link))

    def prior(self, rows: IntArray, data: Likelihood | None = None) -> Mixture:
        if self.shared:
            return self.average
        if all(column is None for column in self.design._replace(groups=None)):
            return self.average[present(self.design.groups)[rows]]
        return _average(self.layers_of(rows, data))

    @cached_property
    def _for_fitted_rows(self) -> "NodePriors":
        """REML's prior is plugged in, yet its rows allow for the error in its mean, as BLUPs do."""
        first, *others = self.nodes
        if others or not isinstance(first, Nodes) or (wider := first.allowing_for_error()) is first:
            return self
        return replace(self, nodes=[wider])

    def posterior(self, data: Likelihood, rows: IntArray) -> Mixture:
        """A fitted row is in p(node | all rows) already; a new one must still weigh the nodes."""
        own = self._for_fitted_rows
        if not self.fitted or (len(own.nodes) == 1 and own.nodes[0].weights[..., 0].size == 1):
            return condition(data, self.prior(rows, data))[1]
        if self.merged and self.merged.suits(data):
            groups = None if self.shared else self.design.take(rows).groups
            groups = np.zeros(len(data), np.intp) if groups is None else groups
            updated = self.merged.posterior(data, groups)
        else:
            updated = _average(condition_each(data, own.layers_of(rows, data)))
        if data.weights is None or data.weights.all():
            return updated
        new = 1.0 * (data.weights == 0)
        return Mixture.join([1 - new, new], [updated, condition(data, self.prior(rows, data))[1]])

    def cost(self, data: Likelihood, row: IntArray) -> int:
        if self.merged and self.merged.suits(data):
            return _MERGED_COST
        if "cost_" not in vars(self):  # it needs a trial update, and is the same for every row
            as_new = replace(self, design=self.design._replace(fitted=None), fitted=False)
            layers = as_new.layers_of(row)  # of much the same size, and far quicker
            vars(self)["cost_"] = cost_of_each(data, layers)
        return vars(self)["cost_"]


def merged_priors(nodes: Sequence[AnyNodes], link: Link) -> MergedPriors | None:
    if not all(isinstance(own, Nodes) and own.mergeable for own in nodes):
        return None
    return MergedPriors(_by_group(nodes, link), link)


def _by_group(nodes: Sequence[AnyNodes], link: Link) -> list[tuple[FloatArray, Mixture]]:
    groups = RowDesign(np.arange(nodes[0].weights.shape[-1]))
    return [own.at(link, groups) for own in nodes]


def _filled_in(
    x: FloatArray, mean: FloatArray, covariance: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Missing covariates at the fitted rows' average, and the variance that this leaves a centre.

    The coefficients' precision is in proportion to those rows' second moments.
    """
    missing, precision = np.isnan(x), np.linalg.pinv(covariance, hermitian=True)
    moments = precision / np.maximum(precision[..., :1, :1], 1e-300)
    average, slopes = moments[..., 0, :], mean * missing
    squares = np.einsum("...i,...ij,...j->...", slopes, moments, slopes)
    return np.where(missing, average, x), squares - (slopes * average).sum(axis=-1) ** 2


def _average(layers: Sequence[tuple[FloatArray, Mixture]]) -> Mixture:
    """One mixture for each row, over centres, nodes and components."""
    flat = [own.flattened(1.0) for layer in layers for own in _over_centres(*layer)]
    used = [np.asarray(own.weights.any(axis=1)) for own in flat]
    if any(map(np.any, used)):
        flat = [own.only(mask) for own, mask in zip(flat, used, strict=True) if mask.any()]
    parts = (part for own in flat for part in own.parts)
    return Mixture.of(stack_rows([own.weights for own in flat]), *parts)


def _over_centres(shares: FloatArray, mixture: Mixture) -> list[Mixture]:
    """Average over the centres, one component at a time.

    Copies of a conjugate component that differ only in their centre become one, with the same
    mean and variance. That is exact for normals, and smooths what quadrature would leave as steps.
    """
    members = []
    for own, part in mixture.split():
        weights = own * shares
        kind = Normal if isinstance(part, Point) else type(part)
        if len(shares) == 1:
            members.append(Mixture.of(weights[:, 0], part.map(lambda value: value[:, 0])))
            continue
        # A normal's variance is the same at every centre, and is not spread over them.
        mean, variance = (
            (part.loc, part.scale**2) if type(part) is Normal else (part.mean(), part.var())
        )
        if hasattr(kind, "matching") and np.isfinite(variance).all():
            total, mean, variance = as_one_centre(weights, mean, variance)
            members.append(Mixture.of(total, kind.matching(mean, variance)))
        else:
            members.append(Mixture.of(own, _overlapping(part, shares)).flattened(shares))
    return members


@np.errstate(over="ignore")
def _overlapping(part: Any, shares: FloatArray) -> Distribution:
    """Copies that are narrower than the gaps between their centres, widened until they meet.

    The centres draw in by as much, so the mean and variance on the link scale stay as they were.
    """
    if not isinstance(part, Laplace | StudentT | LogNormal | LogitNormal):
        return part
    _, middle, between = (own[:, None] for own in as_one_centre(shares[None], part.loc, 1e-300))
    gain = 2 if isinstance(part, Laplace) else 1
    moved = np.clip(3.5 / len(shares) - gain * part.scale**2 / between, 0, 1)
    loc = middle + (part.loc - middle) * np.sqrt(1 - moved)
    scale = np.sqrt(part.scale**2 + moved * between / gain)
    return part.of(*{**part.parameters, "loc": loc, "scale": scale}.values())


class GroupNote(NamedTuple):
    groups: BoolArray  # a mask over the batch
    text: str


class Selection(NamedTuple):
    """How each group's rows were chosen, and the probability that they were chosen at all."""

    rule: SelectionRule
    probability: FloatArray

    def of(self, data: Likelihood, groups: IntArray | None) -> Likelihood:
        """These rows as selected, in the groups where that is likelier than not."""
        likely = self.probability > 0.5
        if not likely.any():
            return data
        rule = self.rule._replace(chance=np.where(likely, self.rule.chance, 1))
        own = np.zeros(len(data), np.intp) if groups is None else groups
        return Selected.by(SelectionRule(*(np.take(column, own) for column in rule)), data)


class Hyperposterior(Protocol):
    def distributions(self) -> dict[str, Distribution]:
        """A batch of distributions, one for each group, for each hyperparameter."""


@dataclass(frozen=True, eq=False)
class Solution:
    """What a method found for one batch of groups."""

    nodes: Sequence[AnyNodes]
    values: Mapping[str, FloatArray]  # hyperparameters, with the groups on the first axis
    notes: Sequence[GroupNote] = ()
    failures: Sequence[GroupNote] = ()  # groups that could not be fitted, and why
    hyperposterior: Hyperposterior | None = None
    log_evidence: FloatArray | None = None
    fixed_centre: float | None = None  # where the prior was held, on the link scale
    freed_spike: bool = False
    selection: Selection | None = None
    caution: Caution | None = None
    symmetric: bool = False  # whether the prior was held symmetric about 0
    # With predictors: posteriors of the average, the slopes and the sds, each a batch of one;
    terms: Mapping[str, Distribution] = field(default_factory=dict)
    follows: Sequence[Dependence] = ()  # what the prior was found to follow;
    groups: Mapping[int, GroupEffects] = field(default_factory=dict)  # and its factors, by column
    apart: BoolArray | None = None  # groups that it does not serve: each must be solved alone


def blended(shares: Sequence[Floats], solutions: Sequence[Solution]) -> Solution:
    """One solution from several, each with a share for every group."""
    table = np.array(shares).reshape(len(solutions), -1)
    table = np.where(table < _NEGLIGIBLE * table.sum(axis=0), 0, table)
    pairs = zip(solutions, table / table.sum(axis=0), strict=True)
    ranked = sorted(pairs, key=lambda pair: -pair[1].sum())
    used = [(own, share) for own, share in ranked if share.any()]
    layers: list[Any] = [(nodes, share) for own, share in used for nodes in own.nodes]
    nodes = [replace(layer, weights=layer.weights * share) for layer, share in layers]
    leader = ranked[0][0]
    # Slopes are reported even by a regression that has no weight.
    sloped = (own for own, _ in ranked if any(name.startswith("slope_") for name in own.terms))
    told = leader if leader.terms else next(sloped, leader)
    values = {**told.values, **leader.values}
    for name in dict.fromkeys(name for own, _ in ranked for name in own.values):
        if name.startswith("weight_") or all(name in own.values for own, _ in used):
            values[name] = np.sum([share * own.values.get(name, 0) for own, share in used], axis=0)
    follows = next((own.follows for own, share in used if own.follows and share.sum() > 0.2), ())
    apart = [own.apart for own in solutions if own.apart is not None]
    found: dict[str, Any] = {"terms": told.terms, "follows": follows}
    found["apart"] = np.any(apart, axis=0) if apart else None
    if cautions := [(own.caution, share) for own, share in used if own.caution]:
        sceptic = np.sum([share[:, None] * own.sceptic for own, share in cautions], axis=0)
        odds = np.sum([share * own.odds for own, share in cautions], axis=0)
        found["caution"] = Caution(sceptic, odds)
    return replace(leader, nodes=nodes, values=values, **found)
