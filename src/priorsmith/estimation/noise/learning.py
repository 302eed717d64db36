"""The likelihood's own parameters, which are learnt before the prior."""

from collections.abc import Sequence

import numpy as np

from ...likelihoods import Likelihood, NoiseModel
from ...numerics.arrays import BoolArray, FloatArray, IntArray
from ...numerics.threads import computing
from ..request import Inflating
from .inflation import Inflation, learn_inflation
from .variance_prior import learn_variance_prior


def has_own_parameters(data: Likelihood, inflation: Inflating, by_moments: bool) -> bool:
    """Whether `learn_noise` could find any in such rows, and so needs to see them."""
    own = data.estimated_noise or type(data).learn_noise is not Likelihood.learn_noise
    return own or inflation is not None or _approximation(data, inflation, by_moments) is not None


def _approximation(data: Likelihood, inflation: Inflating, by_moments: bool) -> NoiseModel | None:
    return data.approximated() if by_moments or inflation is not None else None


def learn_noise(
    data: Likelihood,
    covariates: FloatArray | None,
    groups: IntArray | None,
    group_count: int,
    controls: BoolArray | None,
    inflation: Inflating,
    by_moments: bool,
) -> tuple[NoiseModel, ...]:
    """What these rows say about their noise, in the order of use. A large sample will do."""
    with computing():
        variances = learn_variance_prior(data, covariates, groups, group_count)
    steps = (
        _approximation(data, inflation, by_moments),
        *data.learn_noise(groups, group_count),
        variances,
    )
    found = tuple(model for model in steps if model)
    if inflation is None:
        return found
    for model in found:
        data = model.adjust(data, covariates, groups)
    data.inflated(1.0)  # refuses a likelihood that has no errors to inflate
    if inflation != "estimate":
        return (*found, Inflation(np.full(group_count, inflation)))
    return (*found, learn_inflation(data, groups, group_count, controls))


def adjusted(
    noise: Sequence[NoiseModel],
    data: Likelihood,
    covariates: FloatArray | None,
    groups: IntArray | None,
) -> Likelihood:
    """The rows with the noise that they really have."""
    given = data
    for model in noise:
        data = model.adjust(data, covariates, groups)
        if type(data) is not type(given) or data.observed is not given.observed:
            given = data  # these are new estimates, and have a significance of their own
    return data if data is given else data.published_as(given)
