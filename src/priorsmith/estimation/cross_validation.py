"""Folds of rows, and families ranked by their held-out scores."""

from collections.abc import Callable

import numpy as np

from ..likelihoods import Likelihood
from ..numerics.arrays import FloatArray, IntArray


def deal(
    data: Likelihood, weights: FloatArray, groups: IntArray | None, folds: int
) -> Callable[[int], FloatArray]:
    """A function from a fold to each row's weight in it.

    Units are dealt in an order that depends on their values alone, so the order of the rows does
    not matter, and a row that stands for many is spread over the folds.
    """
    columns = data.replace(weights=None).columns.values()
    order = np.lexsort(np.vstack([own.reshape(len(data), -1).T for own in columns]))
    order = order[weights[order] > 0]
    order = order[np.random.default_rng(0).permutation(len(order))]
    order = order if groups is None else order[np.argsort(groups[order], kind="stable")]
    units = np.ceil(weights[order])
    end = np.cumsum(units)

    def held_out(fold: int) -> FloatArray:
        dealt = np.ceil((end - fold) / folds) - np.ceil((end - units - fold) / folds)
        held = np.zeros(len(weights))
        held[order] = weights[order] * (dealt / units)
        return held

    return held_out


def ranked(scores: dict[str, FloatArray], weights: FloatArray) -> list[dict]:
    scored = ~np.isnan(list(scores.values())).any(axis=0)  # a tiny group may fail without a row
    weights = weights[scored]

    def mean_and_se(values: FloatArray) -> tuple[float, float]:
        with np.errstate(invalid="ignore"):
            mean = np.average(values[scored], weights=weights)
            variance = np.average((values[scored] - mean) ** 2, weights=weights)
        return float(mean), float(np.sqrt(variance / (max(weights.sum(), len(weights)) - 1)))

    order, table = sorted(scores, key=lambda family: -mean_and_se(scores[family])[0]), []
    for family in order:
        line: dict = {"family": family}
        line["log_score"], line["se"] = mean_and_se(scores[family])
        line["difference"], line["difference_se"] = mean_and_se(scores[family] - scores[order[0]])
        table.append(line | {"rows": int(scored.sum())})
    return table
