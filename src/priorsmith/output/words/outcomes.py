"""The tables in the summary of several outcomes."""

from operator import add
from typing import Any

import numpy as np

from ...display import aligned
from ...estimation.multivariate.method import correlation
from ...execution.row_source import Columns
from ...execution.rows import Part
from ...results.result import Result
from ...results.scoring import Question, StatedPrior
from .numbers import number

_MOST_CORRELATIONS = 8  # outcomes whose whole matrix fits a terminal
_MOST_GROUPS = 10
_KEPT = 100_000  # rows that stand for all


def overview(result: Result, question: Question) -> list[str]:
    """A header, and for each outcome: its prior, what shrinking did, and its correlations."""
    names, stride = result.outcomes, result.rows // _KEPT + 1

    def of_batch(part: Part, columns: Columns) -> list[tuple[Any, ...]]:
        data: Any = part.rows.data
        sizes = np.where(data.present, [data.se, columns["posterior_sd"][:, : len(names)]], np.nan)
        return [(sizes[:, ::stride].copy(), (np.abs(columns["verdict"]) == 1).sum(axis=0))]

    sizes, clear = zip(*result.gather(of_batch, add, question), strict=True)
    typical = np.ma.median(np.ma.masked_invalid(np.hstack(sizes)), axis=1).filled(np.nan)
    table = {"outcome": names}
    if prior := _one_prior(result):
        table |= {"prior mean": _numbers(prior.mean()), "prior sd": _numbers(prior.std())}
    table |= {"typical se": _numbers(typical[0]), "posterior sd": _numbers(typical[1])}
    table["clear rows"] = [f"{count:,}" for count in np.sum(clear, axis=0)[: len(names)]]
    if prior and len(names) <= _MOST_CORRELATIONS:
        lines = correlation(prior.cov())
        table["correlation of effects"] = [" ".join(f"{r:5.2f}" for r in own) for own in lines]
    elif prior:
        lines = correlation(prior.cov())
        closest = enumerate(np.argmax(np.abs(lines) - 2 * np.eye(len(names)), axis=1))
        table["closest outcome"] = [f"{names[k]} ({lines[j, k]:.2f})" for j, k in closest]
    return aligned([list(table), *map(list, zip(*table.values(), strict=True))], indent="")


def _one_prior(result: Result) -> Any:
    """The prior of all the rows, if they have only one."""
    prior: Any = result.scorer.prior
    if isinstance(prior, StatedPrior):
        mixture = prior.priors.mixture
        return mixture[0] if mixture.batch_shape == (1,) else None
    return prior.as_distribution() if prior.labels is None else None


def groups(result: Result) -> list[str]:
    """Each group's prior mean and sd of every outcome."""
    prior: Any = result.scorer.prior
    labels = result.row_source.design.labels
    if labels is None:
        return []
    fitted = [label for group, label in enumerate(labels) if group not in result.scorer.failures]
    lines = [["prior mean (sd)", *result.outcomes]]
    for label in fitted[:_MOST_GROUPS]:
        own = prior.prior_for(label)
        cells = map("{} ({})".format, _numbers(own.mean()), _numbers(own.std()))
        lines.append([str(label), *cells])
    if (more := len(fitted) - _MOST_GROUPS) > 0:
        lines.append([f"and {more:,} more", *[""] * len(result.outcomes)])
    return aligned(lines, indent="")


def _numbers(values: Any) -> list[str]:
    return [*map(number, values)]
