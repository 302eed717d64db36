"""A prior on one number, as weighted components that samplers have names for."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from ...distributions import (
    Beta,
    Distribution,
    Gamma,
    HalfNormal,
    Laplace,
    LogitNormal,
    Mixture,
    Normal,
    Scipy,
    StudentT,
    Truncated,
    Uniform,
)
from ...distributions.pieces import TruncatedExponential, TruncatedNormal
from ...distributions.registry import Spelling, entry_of, from_scipy_family, names
from ...numerics.arrays import Floats


@dataclass(frozen=True)
class Component:
    """loc + scale * (a member of the family), kept between low and high."""

    family: str
    arguments: tuple[Floats, ...]  # arrays, if it stands for several
    low: float
    high: float
    median: float
    weight: float = 1.0
    loc: float = 0.0
    scale: float = 1.0
    cut: bool = False  # whether low and high truncate it
    below: float = 0.0  # the family's mass below low
    mass: float = 1.0  # and between low and high

    @property
    def moved(self) -> bool:
        return (self.loc, self.scale) != (0, 1)

    @property
    def folded(self) -> bool:
        """Whether it is the upper half of a symmetric family centred on 0."""
        symmetric = self.family in ("normal", "cauchy", "student-t")
        upper_half = self.cut and (self.low, self.high) == (0, np.inf)
        return symmetric and upper_half and not np.any(self.arguments[-2])

    @property
    def spelling(self) -> Spelling:
        spelling = names()[self.family].spelling
        assert spelling
        return spelling

    def limits(self, lower: str, upper: str) -> dict[str, float]:
        """The finite ones, under a language's names for them."""
        ends = {lower: self.low, upper: self.high}
        return {side: end for side, end in ends.items() if np.isfinite(end)}

    def move(self, standard: Any) -> Any:
        return self.loc + (standard if self.scale == 1 else self.scale * standard)


def components_of(prior: Distribution) -> list[Component]:
    """A prior's components; none if a part of it is a point mass or has no formula."""
    mixture, found = Mixture.lift(prior), []
    for weight, part in zip(mixture.weights, mixture.components, strict=True):
        if weight > 0:
            if (component := _component(part)) is None:
                return []
            found.append(replace(component, weight=float(weight)))
    return found


def batch_component(prior: Distribution) -> Component | None:
    """A batch as one component with arrays for arguments, if its members differ in no more."""
    shape = prior.batch_shape
    members = [_component(prior[index], special_cases=False) for index in np.ndindex(shape)]
    known = [each for each in members if each]
    forms = {(c.family, c.loc, c.scale, c.cut and (c.low, c.high)) for c in known}
    return stacked(known, shape) if len(known) == len(members) and len(forms) == 1 else None


def stacked(components: list[Component], shape: tuple[int, ...] = (-1,)) -> Component:
    columns = np.array([each.arguments for each in components]).T
    low, high = span(components)
    arguments = tuple(column.reshape(shape) for column in columns)
    return replace(components[0], arguments=arguments, low=low, high=high)


def runs_of(components: list[Component], *apart: str) -> list[list[Component]]:
    """Neighbours that one call with array arguments can stand for."""

    def kind(each: Component) -> object:
        alone = each.cut or each.moved or each.family in ("uniform", "pareto", *apart)
        return id(each) if alone else each.family

    return [list(run) for _, run in groupby(components, kind)]


def shares(groups: list[list[Component]]) -> list[float]:
    weights = np.array([sum(each.weight for each in group) for group in groups])
    return (weights if abs(weights.sum() - 1) < 1e-14 else weights / weights.sum()).tolist()


def _component(prior: Distribution, special_cases: bool = True) -> Component | None:
    low, high = map(float, prior.support())
    match prior:
        case Normal(scale=0):
            return None
        case HalfNormal(scale):
            return _component(Truncated.of(Normal.of(0.0, scale), low, high))
        case TruncatedNormal():
            edge, step, start, _ = prior.parameters.values()
            return _component(Truncated.of(Normal.of(edge - start * step, abs(step)), low, high))
        case TruncatedExponential():
            edge, step, decay = prior.parameters.values()
            if decay < 1e-9:
                return _component(Uniform.of(low, high))
            return _component(Truncated.of(Laplace.of(edge, abs(step) / decay), low, high))
        case Truncated():
            whole, below = _component(prior.whole), float(prior.whole.cdf(low))
            if whole is None or whole.moved or whole.family == "logit-normal":
                return None
            if not prior.mass > 1e-300:
                return None
            whole = replace(whole, low=low, high=high, median=float(prior.median()))
            return replace(whole, cut=True, below=below, mass=float(prior.mass))
        case Scipy():
            return _scipy_component(prior)
    entry = entry_of(prior)
    if not (entry and entry.name and entry.spelling):
        return None
    family = entry.name
    arguments = tuple(map(float, prior.parameters.values()))
    if special_cases and arguments[0] == 1 and family in ("student-t", "gamma"):
        family, arguments = "cauchy" if family == "student-t" else "exponential", arguments[1:]
    return Component(family, arguments, low, high, float(prior.median()))


def _scipy_component(prior: Scipy) -> Component | None:
    loc, scale, shapes = float(prior.loc), float(prior.scale), prior.shapes
    low, high, median = map(float, (*prior.support(), prior.median()))
    standard: Distribution
    match prior.family.name:
        case "logistic" | "gumbel_r" as name:
            return Component(name.removesuffix("_r"), (loc, scale), low, high, median)
        case "pareto":
            return Component("pareto", (shapes[0], scale), low, high, median, loc=loc)
        case "truncnorm" | "halfnorm":
            return _component(Truncated.of(Normal.of(loc, scale), low, high))
        case "halfcauchy":
            return _component(Truncated.of(StudentT.of(1.0, loc, scale), low, high))
        case "chi2":
            standard, scale = Gamma.of(shapes[0] / 2, 0.5 / scale), 1.0
        case "beta":
            standard = Beta.of(*shapes)
        case "johnsonsb":
            standard = LogitNormal.of(-shapes[0] / shapes[1], 1 / shapes[1])
        case name:  # one of ours, but for where it starts
            entry = from_scipy_family(name)
            if not (entry and entry.scipy and entry.scipy.read):
                return None
            standard, scale = entry.scipy.read(*shapes, 0, scale), 1.0
    each = _component(standard)
    return each and replace(each, low=low, high=high, median=median, loc=loc, scale=scale)


def span(components: list[Component]) -> tuple[float, float]:
    return min(each.low for each in components), max(each.high for each in components)
