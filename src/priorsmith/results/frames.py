"""A fit's own frames: its overall terms, and the groups that `within` names."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..estimation.fitted import GROUP_JOINER, FittedPrior
from ..execution.inputs import Source
from ..findings.findings import Findings
from ..likelihoods.effect_scale import EffectScale

if TYPE_CHECKING:
    import polars as pl

TermIntervals = Mapping[str, Sequence[float]]  # each one's estimate, and the ends of its interval
Overall = dict[int, TermIntervals]  # by the number of the group
ByColumns = dict[str, list[Any]]  # each group's label in each `by` column


def by_columns(prior: FittedPrior, specimen: Source) -> ByColumns:
    """The groups' labels as the user gave them, with whole numbers where the frame has them."""
    if prior.labels is None:
        return {}
    parts = [list(prior.labels)]
    if len(prior.by) > 1:
        split = (label.split(GROUP_JOINER, len(prior.by) - 1) for label in prior.labels)
        parts = [list(own) for own in zip(*split, strict=True)]
    table, columns = specimen.table, dict(zip(prior.by, parts, strict=True))
    for name, labels in columns.items():
        if table and table.find(name) and table.cells(name).dtype.is_integer():
            columns[name] = [int(label) for label in labels]
    return columns


def overall_frame(overall: Overall, by: ByColumns, scale: EffectScale) -> "pl.DataFrame":
    import polars as pl

    groups, terms = zip(*((g, term) for g, own in overall.items() for term in own), strict=True)
    values = np.array([limits for own in overall.values() for limits in own.values()]).T
    columns: dict[str, Any] = {"term": terms}
    columns |= zip(("estimate", "lower", "upper"), values, strict=True)
    if name := scale.natural_name:
        placed = ("average", "new_unit", *["slope_"] * bool(scale.ratio))
        has_natural = [term.startswith(placed) for term in terms]
        natural = np.where(has_natural, scale.natural(values), np.nan)
        columns |= zip((name, f"{name}_lower", f"{name}_upper"), natural, strict=True)
    keys = {
        f"{name}_input" if name in columns else name: [labels[group] for group in groups]
        for name, labels in by.items()
    }
    return pl.DataFrame(keys | columns, nan_to_null=True)


def group_frame(
    findings: Sequence[Findings], prior: FittedPrior, by: ByColumns, level: float
) -> "pl.DataFrame":
    """A row for each group of each factor, and a column of labels for each factor."""
    import polars as pl

    parts = []
    for batch in sorted((own.batch for own in findings), key=lambda own: own.groups[0]):
        for column, (codes, rows, posterior) in batch.solution.groups.items():
            if (term := prior.terms[column]).within:
                columns = {name: labels[batch.groups[0]] for name, labels in by.items()}
                text = pl.Series(term.levels, dtype=pl.String)
                numbers = text.cast(pl.Int64, strict=False)
                labels = numbers if numbers.cast(pl.String).equals(text) else text
                columns[term.name] = labels.gather(codes)
                columns["rows"] = rows.astype(np.int64) if (rows % 1 == 0).all() else rows
                columns |= {"posterior_mean": posterior.mean(), "posterior_sd": posterior.std()}
                columns["posterior_lower"], columns["posterior_upper"] = posterior.interval(level)
                parts.append(pl.DataFrame(columns))
    first = [*by, *(term.name for term in prior.within)]
    return pl.concat(parts, how="diagonal_relaxed").select(*first, pl.exclude(first))


def like_input(frame: "pl.DataFrame", specimen: Source) -> Any:
    """A pandas frame if the data came as one."""
    if specimen.table is None or specimen.table.pandas is None:
        return frame
    return type(specimen.table.pandas)({cells.name: cells.to_numpy() for cells in frame})
