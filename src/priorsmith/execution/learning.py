"""A prior from a row source: small groups from their rows, large ones from bins that add."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np

from ..errors import InputError
from ..estimation.coding import LOG_SE, Term, slope_names
from ..estimation.fitted import FittedPrior
from ..estimation.learn import COLLINEAR, FittedGroups, Plan, learn, too_few
from ..estimation.multivariate.fitted import FittedVectors
from ..estimation.nodes import Selection
from ..estimation.noise.learning import has_own_parameters
from ..estimation.request import Request
from ..estimation.sample import collinear
from ..estimation.signs.caution import Caution
from ..families.registry import is_adaptive, make_plan
from ..findings.checks import plausible_range
from ..findings.findings import Findings
from ..likelihoods import Likelihood, NoiseModel
from ..likelihoods.selected import SelectionRule
from ..likelihoods.vectors import Vectors
from ..numerics.arrays import present
from ..numerics.threads import computing
from ..progress import working
from .batches.large_groups import gathered, trainings, usable_rows
from .design import MOST_SLOPES
from .row_source import InMemory, RowSource
from .rows import Rows

_MOST_UNBINNED = 250_000  # rows that are used of a large group, if they cannot be binned
Failures = dict[int, str]  # why each group that has no prior has none
_Found = tuple[list[Findings], Failures]


class Learnt(NamedTuple):
    prior: FittedPrior
    findings: list[Findings]
    failures: Failures
    request: Request
    rows: RowSource  # with the noise that was learnt


def learn_prior(rows: RowSource, family: Any, method: str | None, request: Request) -> Learnt:
    design, template = rows.design, rows.specimen.data
    request = replace(request, rows=len(rows))
    plan, request = _planned(template, design.terms, family, method, request)
    findings: list[Findings] = []
    failures: Failures = {}
    with working("Fitting"), computing():
        if design.terms and not plan.adaptive:
            _refuse_strays(rows)
        asked = request.inflation, plan.by_moments
        noise: tuple[NoiseModel, ...] = ()
        if has_own_parameters(template, *asked):
            noise = _noise_sample(rows).learn_noise(rows.group_count, *asked)
        if noise:
            rows = rows.adjusted(partial(Rows.adjusted, noise=noise))
        teaching = rows.adjusted(_tempered) if noise else rows
        held = isinstance(rows, InMemory)
        small = rows.engine.map(partial(_learn_small, plan, request, held), teaching.small_groups)
        large = _learn_large(teaching, plan, request) if rows.large_groups else ()
        for own, failed in chain(rows.engine.each(small, "Fitting groups", slow=True), large):
            findings += own
            failures |= failed

    places = np.full((rows.group_count, 2), -1)
    for number, groups in enumerate(own.batch.groups for own in findings):
        places[groups, 0], places[groups, 1] = number, np.arange(len(groups))
    absent = np.flatnonzero(places[:, 0] < 0).tolist()
    failures = dict.fromkeys(absent, too_few(0, plan.needs)) | failures
    places[list(failures)] = -1
    if len(failures) == rows.group_count:
        reason = next(iter(failures.values()), "every row's group is missing")
        problem = reason if design.labels is None else f"no group could be fitted: {reason}"
        raise rows.specimen.error(problem)
    solutions = [own.batch.solution for own in findings]
    kind: Callable[..., FittedPrior] = FittedPrior
    if template.event_shape:
        kind = partial(FittedVectors, roles=dict(cast(Vectors, template).roles))
    prior = kind(
        plan.family,
        plan.method,
        template.link,
        [solution.nodes for solution in solutions],
        places,
        design.by,
        design.labels,
        design.terms,
        solutions[0].freed_spike,
        noise=noise,
        adaptive=plan.adaptive,
        selection=_selection(findings, rows.group_count),
        caution=_caution(findings, rows.group_count),
    )
    return Learnt(prior, findings, failures, request, rows)


def _tempered(rows: Rows) -> Rows:
    return replace(rows, data=rows.data.tempered())


def _refuse_strays(source: RowSource) -> None:
    """A code such as 9999 would alone decide a straight line's slope."""
    columns = present(source.sample().design.covariates)
    for j, term in enumerate(source.design.terms):
        if term == LOG_SE or term.levels is not None:
            continue
        low, high = plausible_range(columns[:, j])
        if high - low == np.inf:
            continue
        find = partial(_first_outside, j, low, high)
        row, value = source.total(find, min, "Checking", source.rows, source.starts[:-1].tolist())
        if row < len(source):
            problem = (
                f"{value:g} lies so far from the other values that it alone would set the slope; "
                "if it stands for a missing value, leave the cell empty"
            )
            raise source.specimen.error(problem, int(row), term.name)


def _first_outside(j: int, low: float, high: float, rows: Rows, start: int) -> tuple[float, float]:
    values = present(rows.design.covariates)[:, j]
    outside = np.flatnonzero(((values < low) | (values > high)) & rows.data.ordinary)
    return (start + int(outside[0]), values[outside[0]]) if len(outside) else (np.inf, 0.0)


def _noise_sample(source: RowSource) -> Rows:
    """The source's sample, with every control row: they may be few in a large table."""
    sample = source.sample()
    if sample.design.controls is None or len(sample) == len(source):
        return sample
    controls = source.engine.map(lambda rows: rows[rows.design.controls], source.rows)
    return Rows.joined([sample[~sample.design.controls], *source.engine.each(controls, "Reading")])


def _caution(findings: list[Findings], group_count: int) -> Caution | None:
    """The batches' cautions, as one for all the groups."""
    whole = Caution.none(group_count)
    for own in findings:
        if caution := own.batch.solution.caution:
            whole.sceptic[own.batch.groups], whole.odds[own.batch.groups] = caution
    return whole if whole.sceptic.any() or (whole.odds > 1).any() else None


def _selection(findings: list[Findings], group_count: int) -> Selection | None:
    """The batches' selections, as one for all the groups."""
    found = [(own.batch.groups, own.batch.solution.selection) for own in findings]
    columns = np.tile([[-np.inf], [np.inf], [1.0], [0.0]], group_count)
    for groups, selection in found:
        if selection is not None:
            columns[:, groups] = *selection.rule, selection.probability
    return Selection(SelectionRule(*columns[:3]), columns[3]) if columns[3].any() else None


def _planned(
    data: Likelihood, terms: tuple[Term, ...], family: Any, method: str | None, request: Request
) -> tuple[Plan, Request]:
    """The method, and the request with the terms and their slopes in it."""
    slopes = () if is_adaptive(family) else slope_names(terms)
    if len(slopes) > MOST_SLOPES:
        raise InputError(f"the covariates make {len(slopes)} columns; the limit is {MOST_SLOPES}")
    request = replace(request, terms=terms, covariates=slopes)
    return make_plan(data, family, method, request), request


def _learn_small(plan: Plan, request: Request, held: bool, rows: Rows) -> _Found:
    """Groups whose rows are all here. Unless the table is `held` in memory, they are let go."""
    groups = rows.design.groups
    members = np.zeros(1, np.intp)
    if groups is not None:
        members = np.flatnonzero(np.bincount(groups[groups >= 0]))
        groups = np.where(groups < 0, -1, np.searchsorted(members, groups))
    batches, failures = learn(plan, rows.data, rows.design.covariates, groups, len(members))
    findings = [
        Findings(replace(own, groups=members[own.groups]), plan, request) for own in batches
    ]
    if not held:
        for own in findings:
            own.release_rows()
    return findings, {int(members[group]): reason for group, reason in failures.items()}


def _learn_large(source: RowSource, plan: Plan, request: Request) -> Iterator[_Found]:
    pools = any(term.within or (term.pooled and plan.adaptive) for term in request.terms)
    if pools or not source.specimen.data.supports_binning:
        most = np.inf if pools else _MOST_UNBINNED  # group effects need every row
        for group in source.large_groups:
            rows = gathered(source.engine, usable_rows(source, [group]), most)
            yield _learn_small(plan, request, False, rows)
        return
    for group, training in trainings(source, request, plan.adaptive):
        if training.rows is None and (size := round(training.count)) < plan.needs:
            yield [], {group: too_few(size, plan.needs)}
        elif request.covariates and collinear(training.working)[0]:
            yield [], {group: COLLINEAR}
        else:
            solution = plan.solve(training)
            findings = Findings(FittedGroups(np.array([group]), training, solution), plan, request)
            findings.release_rows()
            reasons = [reason for mask, reason in solution.failures if mask[0]]
            yield [findings], {group: reasons[0]} if reasons else {}
