"""From rows to solutions: run a plan on each batch of groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..likelihoods import Likelihood
from ..numerics.arrays import BoolArray, FloatArray, IntArray, present
from ..numerics.threads import in_parallel
from .coding import Term, linear_design
from .nodes import Solution
from .sample import Sample, TrainingSet, collinear
from .selection.weighing import as_fitted


class Plan(NamedTuple):
    """A family and a method that go together."""

    family: str
    method: str
    solve: Callable[[TrainingSet], Solution]
    together: int = 0  # groups of up to this many rows are fitted side by side
    batch_rows: int = 0  # and this many of their rows at a time
    needs: int = 2  # rows, before any covariates
    # Groups that are fitted side by side must have the same one of these. 0 is the plain one.
    treatments: Callable[[TrainingSet], IntArray] | None = None
    linear: tuple[Term, ...] = ()  # if its covariates have straight lines, and so need values
    adaptive: bool = False  # as its `Family` is
    by_moments: bool = False  # whether it needs rows with a variance, and not just a likelihood
    spiked: bool = False  # whether the prior may have a share of exact nulls
    has_average: bool = False  # whether it is one shape about a free centre, the rows' average


@dataclass(frozen=True, eq=False)
class FittedGroups:
    groups: IntArray  # the groups' numbers, in the order of the solution's
    training: TrainingSet
    solution: Solution

    @property
    def as_fitted(self) -> TrainingSet:
        """The rows with any symmetry or selection that was found, for fitting them again."""
        return as_fitted(self.training, self.solution)


def learn(
    plan: Plan,
    data: Likelihood,
    columns: FloatArray | None = None,
    groups: IntArray | None = None,
    group_count: int = 1,
) -> tuple[list[FittedGroups], dict[int, str]]:
    """Solutions, and the reason for each group that has none. Group -1 holds rows to leave out."""
    usable = data.ordinary if data.weights is None else data.ordinary & (data.weights > 0)
    slopes = 0
    if plan.linear:
        design = linear_design(plan.linear, present(columns))
        usable, slopes = usable & ~np.isnan(design).any(axis=1), design.shape[1]
    if groups is None and usable.all():
        rows, sizes = None, np.array([len(data)])
    else:
        groups = np.zeros(len(data), int) if groups is None else groups
        rows = np.flatnonzero(usable & (groups >= 0))
        rows = rows[np.argsort(groups[rows], kind="stable")]
        sizes = np.bincount(groups[rows], minlength=group_count)
    counts = sizes
    if data.weights is not None:
        own = np.repeat(np.arange(len(sizes)), sizes)
        weights = data.weights if rows is None else data.weights[rows]
        counts = np.maximum(sizes, np.bincount(own, weights, group_count))
    needs = plan.needs + slopes
    failures = {int(g): too_few(sizes[g], needs) for g in np.flatnonzero(counts < needs)}
    starts = np.cumsum(sizes) - sizes

    # Groups that need another treatment than their batch's, as a few in each do, go on together.
    waiting = {0: [np.flatnonzero(counts >= needs)]}

    def solve(members: IntArray, screened: bool = False) -> list[FittedGroups]:
        if rows is None:
            sample = sample_of(data, columns, plan.linear, (None, slice(None)), None)
        else:
            place = np.arange(sizes[members].max())
            real = place < sizes[members, None]
            index = rows[starts[members, None] + place * real]
            sample = sample_of(data, columns, plan.linear, index, None if real.all() else real)
        tangled = collinear(sample)
        if tangled.any():
            failures.update(dict.fromkeys(members[tangled].tolist(), COLLINEAR))
            return [] if tangled.all() else solve(members[~tangled])
        training = TrainingSet(sample, screened=screened)
        if len(members) > 1 and plan.treatments and np.ptp(kinds := plan.treatments(training)):
            first, *others = np.unique(kinds).tolist()
            for kind in others:
                waiting.setdefault(kind, []).append(members[kinds == kind])
            return solve(members[kinds == first], screened=not first)
        solution = plan.solve(training)
        if (apart := solution.apart) is not None:
            sets = [*members[apart, None], *[members[~apart]] * int(not apart.all())]
            return [own for some in sets for own in solve(some, screened)]
        for mask, reason in solution.failures[::-1]:
            failures.update(dict.fromkeys(members[mask].tolist(), reason))
        return [FittedGroups(members, training, solution)]

    found, units = [], np.ceil(counts).astype(int)
    while waiting:
        alike = [np.sort(np.concatenate(waiting.pop(kind))) for kind in sorted(waiting)]
        batches = [batch for members in alike for batch in _batches(members, units, plan)]
        found += [own for some in in_parallel(solve, batches) for own in some]
    return found, failures


COLLINEAR = "a covariate is constant, or a combination of the others, so its slope cannot be found"


def too_few(rows: int, needs: int) -> str:
    if rows == 0:
        return "there are no observations to fit: every row is missing or carries no information"
    if rows == 1 and needs == 2:
        return "one row cannot fit a prior; supply a prior, or more rows"
    return f"{rows} rows are too few to fit a prior with these covariates; it needs {needs}"


def sample_of(
    data: Likelihood,
    columns: FloatArray | None,
    linear: Sequence[Term],
    index: Any,
    real: BoolArray | None,
) -> Sample:
    rows, own = data[index], None if columns is None else columns[index]
    weights = (
        np.broadcast_to(1.0, rows.observed.shape[:2]) if rows.weights is None else rows.weights
    )
    weights = weights if real is None else weights * real
    covariates = linear_design(linear, present(own)) if linear else None
    return Sample(rows.replace(weights=None), weights, covariates, columns=own)


def _batches(members: IntArray, sizes: IntArray, plan: Plan) -> list[IntArray]:
    """Small groups of about one size together, and each large one alone."""
    members = members[np.argsort(sizes[members], kind="stable")]
    batches, start = [], 0
    while start < len(members):
        least = sizes[members[start]]
        most = min(plan.together, 1.5 * least + 2)
        alike = np.searchsorted(
            sizes[members[start : start + plan.batch_rows // least + 1]], most, "right"
        )
        batches.append(members[start : start + max(alike, 1)])
        start += len(batches[-1])
    return batches
