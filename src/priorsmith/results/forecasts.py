"""Each row's next observation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..bayes.predictive import predict
from ..bayes.rowwise import ACCURACY, Posteriors, RowPriors, posterior_of
from ..bayes.rule import with_ordinary_rows
from ..distributions import Mixture, Normal, Point, StudentT
from ..distributions.lifts import in_per_cent
from ..errors import InputError
from ..execution.inputs import Source
from ..likelihoods import Likelihood
from ..likelihoods.validation import as_column
from ..numerics.arrays import FloatArray, IntArray


def forecast(
    source: Source, posteriors: Posteriors, size: Any, level: float, named: Mapping[str, Any]
) -> dict[str, FloatArray]:
    """Its mean, sd and interval. `named` may hold the size, under its column's name."""
    data, role = posteriors.data, posteriors.data.size_column
    if role is None:
        raise InputError(f"{type(data).__name__} data have no predictive distribution")
    if wrong := named.keys() - {role}:
        raise InputError(f"the next {type(data).__name__} need {role}=, not {min(wrong)}=")
    size = named.get(role, size)
    name = size if isinstance(size, str) else f"next {role}"
    if isinstance(size, str):
        size = source.column(size).numbers()
    sizes = getattr(data, role) if size is None else as_column(size, name)
    if sizes.shape not in ((), (len(data),)):
        raise InputError(f"{name} needs one value, or one for each of {len(data):,} rows")
    try:
        future = data.resized(sizes)
    except InputError as error:
        raise source.error(error.problem, error.row, name) from None

    # Unless each row is given its own size, a forecast of an estimate is smooth in the row's data.
    smooth = data.additive and not data.logged and (size is None or not sizes.ndim)

    def statistic(
        block: Likelihood, priors: RowPriors, rows: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        own = future[rows] if not smooth else block if size is None else block.resized(sizes)
        posterior = posterior_of(block.replace(logged=False), priors, rows)  # on the fitted scale
        filled = with_ordinary_rows(own)
        student = isinstance(filled.sampling(0.5), StudentT) and not block.logged
        coming = predict(filled.replace(moderated=False) if student else filled, posterior)
        coming = in_per_cent(coming) if block.logged else coming
        moments = coming.mean(), coming.std()
        if student:
            # As moderated errors are, these are taken as a few normals: enough for an interval.
            parts = (Normal.of(p.at, 0.0) if isinstance(p, Point) else p for p in posterior.parts)
            normals = Mixture.of(posterior.weights, *parts)
            coming = predict(filled.replace(moderated=True), normals).roughened()
        values = np.array([*moments, *coming.interval(level)])
        nothing = np.where(own.silent & coming.integer & ~block.missing, 0, np.nan)  # no exposure
        values = np.where(own.ordinary & ~block.missing, values, nothing)
        return values, ACCURACY * (values[3] - values[2]) / 4

    names = [f"predicted_{name}" for name in ("mean", "sd", "lower", "upper")]
    return dict(zip(names, posteriors.evaluate(statistic, 4, effort=50 * smooth), strict=True))
