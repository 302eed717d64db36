"""The method for several outcomes, which `learn` runs like any other."""

from collections.abc import Callable
from typing import cast

import numpy as np

from ...distributions.multivariate import NormalMixture
from ...likelihoods.vectors import Vectors
from ...numerics.arrays import FloatArray
from ..nodes import AnyNodes, GroupNote, Solution
from ..sample import TrainingSet
from .estimate import Estimate

_FEW = 10
_THE_GROUP = np.ones(1, bool)


def fit_vectors(estimate: Callable[[Vectors], Estimate], training: TrainingSet) -> Solution:
    """One group at a time."""
    data = rows_of(training)
    counts = data.total_by_outcome(data.present & ~data.noiseless)
    if counts.min() < 2:
        reason = (
            "a prior needs at least 2 rows with an estimate and noise above 0 for each "
            f"outcome, and outcome {data.names[counts.argmin()]} has {counts.min():g}"
        )
        return Solution([], {}, failures=[GroupNote(_THE_GROUP, reason)])
    found = estimate(data)
    values = {name: value[None] for name, value in _moments(found.fitted).items()}
    notes = [GroupNote(_THE_GROUP, text) for text in _warnings(data, found)]
    return Solution([cast(AnyNodes, found)], values, notes)


def rows_of(training: TrainingSet) -> Vectors:
    """A batch's one group, without the groups' axis."""
    sample = training.working
    data, weights = cast(Vectors, sample.data), sample.weights[0]
    columns = {name: column[0] for name, column in data.columns.items()}
    return data.replace(**columns, weights=None if (weights == 1).all() else weights)


def correlation(cov: FloatArray) -> FloatArray:
    sd = np.sqrt(np.where(cov.diagonal() > 0, cov.diagonal(), 1))
    return np.clip(cov / sd / sd[:, None], -1, 1)


def _moments(prior: NormalMixture) -> dict[str, FloatArray]:
    """Those of the effects, and a mixture's components."""
    cov = prior.cov()
    found = {"mean": prior.mean(), "sd": prior.std(), "covariance": cov}
    found["correlation"] = correlation(cov)
    if len(prior.weights) > 1:
        found |= {"weights": prior.weights, "means": prior.means, "covariances": prior.covariances}
    return found


def _warnings(data: Vectors, found: Estimate) -> list[str]:
    notes, size, count = [], data.outcomes, data.total(np.ones(len(data)))[0]
    if found.error is None and count < _FEW * size:
        notes.append(
            f"there are too few rows (under {_FEW} for each outcome) to trust a plugged-in prior: "
            "intervals are too short, which the default method corrects"
        )
    elif count < max(_FEW, size + 2):
        notes.append("with so few rows, the correlations of the effects are barely known")
    if found.error is None and np.linalg.eigvalsh(correlation(found.fitted.cov()))[0] < 1e-9:
        notes.append(
            "the fitted covariance is singular, so some contrasts get intervals of no width, "
            "which ignore the error in the fit"
        )
    seen = data.noisy.present.astype(float)
    if not (together := seen @ seen.T).all():
        first, second = (data.names[j] for j in np.argwhere(together == 0)[0])
        notes.append(
            f"outcomes {first} and {second} are never observed in one row, so the data do not "
            "determine their correlation"
        )
    return notes
