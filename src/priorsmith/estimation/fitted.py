"""A learnt prior, apart from the rows that taught it. This is what a saved fit holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..distributions import Distribution, Mixture, Normal, Point
from ..distributions.lifts import prior_in_per_cent
from ..errors import InputError
from ..likelihoods import Likelihood, NoiseModel
from ..likelihoods.effect_scale import PLAIN, EffectScale
from ..numerics.arrays import FloatArray, IntArray, present
from ..numerics.caching import cached_property
from ..numerics.links import Link
from .coding import LOG_SE, Term, linear_design
from .nodes import AnyNodes, NodePriors, Nodes, RowDesign, Selection, merged_priors
from .predictors.nodes import PredictedNodes
from .signs.caution import Caution


class ByGroup(dict):
    """A value for each group. A label read from a file is text, so 1 and "1" find each other."""

    def __missing__(self, label: Any) -> Any:
        for own, value in self.items():
            if str(own) == str(label):
                return value
        raise KeyError(label)


@dataclass(frozen=True, eq=False, repr=False)
class FittedPrior:
    family: str
    method: str
    link: Link
    batches: Sequence[Sequence[AnyNodes]]
    places: IntArray  # (groups, 2): each group's batch and its place there; -1 if it has no prior
    by: tuple[str, ...] = ()  # the columns that name a group
    labels: Sequence[Any] | None = None  # the groups' names
    terms: tuple[Term, ...] = ()
    freed_spike: bool = False
    hyperparameters: Mapping[Any, Any] = field(default_factory=dict)
    effect_scale: EffectScale = PLAIN
    noise: tuple[NoiseModel, ...] = ()  # the likelihood's own parameters, in the order of use
    selection: Selection | None = None  # of the fitted rows, by group; new rows do not need it
    caution: Caution | None = None  # how far the lfsr leans toward the null
    shares: FloatArray | None = None  # of the rows, if the table implied the groups
    adaptive: bool = False  # as its `Family` is

    def __repr__(self) -> str:
        groups = "" if self.labels is None else f" for {len(self.labels):,} groups"
        terms = f", given {', '.join(term.name for term in self.terms)}" if self.terms else ""
        return f"<{self.family} prior{groups}, fitted by {self.method}{terms}>"

    @property
    def prior(self) -> Distribution:
        return self.as_distribution()

    def __getattr__(self, name: str) -> Any:
        """Without groups or covariates it answers as its one distribution does."""
        if name.startswith("_") or not hasattr(Distribution, name) or name == "batch_shape":
            raise AttributeError(name)
        return getattr(self.as_distribution(), name)

    @cached_property
    def predicted(self) -> list[PredictedNodes]:
        return [own for batch in self.batches for own in batch if isinstance(own, PredictedNodes)]

    @property
    def precision(self) -> str | None:
        """The column whose precision the prior follows of its own accord, if any."""
        return next((own.precision for own in self.predicted if own.precision), None)

    @property
    def logged(self) -> bool:
        """Whether the nodes are for lifts in log points. The priors it gives are in per cent."""
        return any(model.logged for model in self.noise)

    @property
    def covariates(self) -> tuple[Term, ...]:
        return tuple(term for term in self.terms if not term.within)

    @property
    def within(self) -> tuple[Term, ...]:
        return tuple(term for term in self.terms if term.within)

    def segments(
        self, data: Likelihood, groups: IntArray | None, columns: FloatArray | None, fitted: bool
    ) -> list[tuple[IntArray, NodePriors]]:
        """For each batch, its rows of a table and their priors. Rows of group -1 get none."""
        design = RowDesign(columns=columns)
        if self.precision and self.precision == data.precision_column:
            design = design._replace(log_se=data.log_se, precision=self.precision)
        if fitted and self.predicted:
            design = design._replace(fitted=data)
        return self._segments(groups, design, len(data), fitted)

    def _segments(
        self, groups: IntArray | None, design: RowDesign, rows: int, fitted: bool
    ) -> list[tuple[IntArray, NodePriors]]:
        layers = (own for batch in self.batches for own in batch if isinstance(own, Nodes))
        if self.covariates and (not self.adaptive or any(own.sloped for own in layers)):
            covariates = linear_design(self.terms, present(design.columns))
            design = design._replace(covariates=covariates)
            if not self.adaptive and (gaps := np.isnan(covariates).any(axis=1)).any():
                groups = np.where(gaps, -1, 0 if groups is None else groups)
        if groups is None:
            return [(np.arange(rows), self._priors(self.batches[0], design, fitted))]
        batch, place = np.vstack([self.places, [-1, -1]])[groups].T
        design, order = design._replace(groups=place), np.argsort(batch, kind="stable")
        edges = np.searchsorted(batch[order], np.arange(len(self.batches) + 1))
        return [
            (order[start:stop], self._priors(nodes, design, fitted))
            for nodes, start, stop in zip(self.batches, edges, edges[1:], strict=False)
            if stop > start
        ]

    def _priors(self, nodes: Sequence[AnyNodes], design: RowDesign, fitted: bool) -> NodePriors:
        template = self._templates[nodes[0]]
        return replace(template, design=design, fitted=fitted, template=template)

    @cached_property
    def _templates(self) -> dict[AnyNodes, NodePriors]:
        """For each batch, by its first nodes. They are kept, since every column needs them."""
        link = self.link
        return {
            own[0]: NodePriors(own, link, merged=merged_priors(own, link)) for own in self.batches
        }

    @cached_property
    def group_numbers(self) -> dict[str, int]:
        return {str(label): number for number, label in enumerate(self.labels or ())}

    def as_distribution(self) -> Distribution:
        grouped = self.labels is not None and self.shares is None
        if grouped or self.covariates:
            needs = ["its group"] * grouped + [t.name for t in self.covariates]
            raise InputError(f"each unit's prior depends on {', '.join(needs)}: use prior_for(...)")
        return self._only

    @cached_property
    def _only(self) -> Distribution:
        return self._for_group(None, np.full(len(self.terms), np.nan), None)

    def prior_for(self, group: Any = None, covariates: Any = None, **named: Any) -> Distribution:
        """The prior for a new unit in this group, with these covariates: in order, or by name.

        Its precision and its `within` groups may be named too.
        """
        optional = self.shares is not None and self.terms and str(group) not in self.group_numbers
        if (self.labels is None or optional) and covariates is None:
            if len(self.terms) == len(self.within) == 1 and not isinstance(group, Mapping | None):
                group = {self.terms[0].name: group}
            group, covariates = None, group
        if isinstance(covariates, Mapping):
            named, covariates = {**covariates, **named}, None
        if "by" in named and self.labels is not None:
            group = named.pop("by")
        if "se" in named and LOG_SE in self.terms:
            named["log_se"] = np.log(named.pop("se"))
        if self.by and all(name in named for name in self.by):
            group = [named.pop(name) for name in self.by]
        if covariates is not None:
            values = np.array(covariates, dtype=object).ravel()
            if len(values) != (count := len(self.covariates)):
                raise InputError(f"this prior has {count} covariates, got {covariates!r}")
            named |= {term.name: value for term, value in zip(self.covariates, values, strict=True)}
        row = np.array([_coded(term, named) for term in self.terms])
        log_se = _log_se(named, self.precision) if self.adaptive else None
        if named:
            raise InputError(f"this prior does not depend on {next(iter(named))!r}")
        return self._for_group(group, row, log_se)

    def _for_group(self, group: Any, row: FloatArray, log_se: FloatArray | None) -> Distribution:
        """With no group named, groups that the table implied are averaged."""
        if group is not None or self.shares is None:
            return self._at(self._number(group), row, log_se)
        kept = np.flatnonzero((self.shares > 0) & (self.places[:, 0] >= 0))
        each = [self._at(int(number), row, log_se) for number in kept]
        return Mixture(self.shares[kept] / self.shares[kept].sum(), each)

    def _number(self, group: Any) -> int:
        if self.labels is None:
            return 0
        name = GROUP_JOINER.join(map(str, group)) if isinstance(group, list | tuple) else str(group)
        if name not in self.group_numbers:
            shown = ", ".join(map(repr, self.labels[:8])) + ", ..." * (len(self.labels) > 8)
            raise InputError(f"this prior has not seen the group {name!r}; it has {shown}")
        if self.places[self.group_numbers[name], 0] < 0:
            raise InputError(f"the group {name!r} could not be fitted, so it has no prior")
        return self.group_numbers[name]

    def _at(self, group: int, row: FloatArray, log_se: FloatArray | None) -> Distribution:
        """With no precision given, a prior that follows it is averaged over the fitted rows'."""
        shares = np.ones(1)
        layers = self.batches[self.places[group, 0]]
        following = [own for own in layers if isinstance(own, PredictedNodes) and own.precision]
        if log_se is None and following:
            log_se, shares = following[0].typical_precisions()
        columns = np.tile(row, (len(shares), 1)) if self.terms else None
        design = RowDesign(None, None, log_se, columns, None, self.precision)
        ((rows, priors),) = self._segments(np.full(len(shares), group), design, len(shares), False)
        each = priors.prior(rows)
        prior = each[0] if len(shares) == 1 else each.flattened(shares)
        return tidy(prior_in_per_cent(prior) if self.logged else prior)


GROUP_JOINER = " / "
_PRECISIONS = ("se", "size", "exposure", "trials", "df")


def _coded(term: Term, named: dict[str, Any]) -> float:
    """A term's column, from its value, which is taken out of `named`."""
    if term.within:  # a group that is not named, or not known, is a new one
        levels, label = term.levels or (), str(named.pop(term.name, None))
        return levels.index(label) if label in levels else np.nan
    inner = term.name.partition("(")[2][:-1]
    key = next((key for key in (term.name, inner) if key in named), None)
    if key is None:
        raise InputError(f"this prior depends on {inner or term.name}: give its value")
    value = named.pop(key)
    if term.levels is not None:
        if str(value) not in term.levels:
            raise InputError(f"{term.name} is one of {', '.join(term.levels)}; got {value!r}")
        return term.levels.index(str(value))
    with np.errstate(all="ignore"):
        number = np.log(value) if key == inner else value
    if not (isinstance(number, int | float | np.number) and np.isfinite(number)):
        raise InputError(f"{term.name} must be a finite number, got {value!r}")
    return float(number)


def _log_se(named: dict[str, Any], followed: str | None) -> FloatArray | None:
    """From any precision in `named`, which is taken out: the default need not have followed it."""
    given = {name: named.pop(name) for name in _PRECISIONS if name in named}
    if followed is None or not given:
        return None
    value = given.get(followed)
    if not (isinstance(value, int | float | np.number) and 0 < value < np.inf):
        raise InputError(f"this prior follows {followed}, which must be a positive number")
    return np.log([float(value)]) * (1 if followed == "se" else -0.5)


def tidy(prior: Mixture) -> Distribution:
    """One unbatched prior without its unused components, and as itself if only one is left."""
    prior = prior.selected(prior.weights > 0)
    parts = [
        Point.of(p.mean()) if isinstance(p, Normal) and not p.scale.any() else p
        for p in prior.parts
    ]
    return Mixture.of(prior.weights, *parts).compacted().simplest()
