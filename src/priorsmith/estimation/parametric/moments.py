"""Plug-in priors whose spread comes from matching moments, and REML."""

from dataclasses import replace

import numpy as np
from scipy import special

from ...errors import InputError
from ...numerics.arrays import FloatArray, IntArray
from ...numerics.newton import least_squares
from ...numerics.roots import solve_increasing
from ..nodes import GroupNote, Solution
from ..request import Request
from ..sample import TrainingSet
from .hyperparameters import Parametric
from .marginal_likelihood import MarginalLikelihood
from .ml2 import plug_in
from .random_effects import RandomEffects
from .specification import make_model

NORMAL_ONLY = {
    "reml": RandomEffects.reml,
    "dersimonian-laird": RandomEffects.dersimonian_laird,
    "paule-mandel": RandomEffects.paule_mandel,
}
METHODS = ("moments", *NORMAL_ONLY)
FAMILIES = ("normal", "laplace", "gamma", "log-normal", "beta", "inverse-gamma")


def match_moments(
    family: Parametric, training: TrainingSet, request: Request, method: str
) -> Solution:
    sample = training.sample(1e6)  # as for ML-II, so that a streamed table gives the same
    if method in NORMAL_ONLY and not sample.data.additive:
        raise InputError(f"{method} needs estimates with standard errors")
    centre = family.centre.name if family.centre else None
    if centre is None or request.names - {centre} or request.bounds:
        raise InputError(
            f"{method} can fix only the centre; ml2 takes other fixed values and bounds"
        )
    if sample.covariates is not None and family.name != "normal":
        raise InputError(f"the {family.name} family takes covariates under hierarchical and ml2")
    model = make_model(family, sample, training.data_scale, request, bayes=False, one_spread=True)
    covariance = None
    if method in NORMAL_ONLY:
        estimate, se, _ = sample.approximation
        rows = RandomEffects(estimate - model.base[:, None], se**2, sample.weights, model.design)
        raw = NORMAL_ONLY[method](rows)
        spread = np.sqrt(np.maximum(raw, 0))
        coefficients, root, *_ = rows.regress(spread**2)
        covariance = root.mT @ root
    else:
        match = _log_moments if "inverse-gamma" in sample.data.families else _moments
        with np.errstate(divide="ignore"):
            raw, spread, coefficients = match(model)
    (axis,) = model.axes
    point = np.column_stack([np.clip(axis.coordinate(spread), *axis.box()), coefficients])
    extra = {} if method in ("reml", "paule-mandel") else {"raw_variance": raw}
    solution = plug_in(model, point, request, covariance, **extra)
    shown = f" ({raw[0]:.3g})" if len(raw) == 1 else ""
    text = f"the raw moment variance is negative{shown}: the rows vary less than their noise"
    notes = [GroupNote(raw < 0, f"{text}, so it is clamped to 0"), *solution.notes]
    return replace(solution, notes=notes)


def _moments(model: MarginalLikelihood) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The raw variance, the spread hyperparameter and the coefficients."""
    sample, link, name = model.sample, model.sample.data.link, model.family.name
    weights = sample.weights * sample.data.size
    if link.linear:
        mean, residual = model.base, sample.approximation.estimate - model.base[:, None]
        coefficients = least_squares(model.design, residual, weights)[0]
        residual -= (model.design @ coefficients[..., None])[..., 0]
    else:
        pooled = (weights * sample.data.raw).sum(-1) / weights.sum(-1)
        mean = pooled if model.intercept else link.inverse(model.base)
        residual = sample.data.raw - mean[:, None]
    a, b, c = sample.data.variance_function()
    if np.isinf(a).any():
        raise InputError("errors with df of 2 or less have no variance to match")
    noise = a + mean[:, None] * (b + c * mean[:, None])
    raw = (weights * (residual**2 - noise)).sum(-1) / (weights * (1 + c)).sum(-1).clip(min=1e-300)
    variance = np.maximum(raw, 0)
    if link.linear:
        return raw, np.sqrt(variance / (2 if name == "laplace" else 1)), coefficients
    position = np.clip(link.forward(mean), model.base - 40, 36 if name == "beta" else np.inf)
    relative = variance / np.maximum(mean, 1e-150) ** 2
    if name == "log-normal":
        if not model.intercept:
            raise InputError("moments cannot fix a log-normal's mean, which is on the log scale")
        spread = np.sqrt(np.log1p(relative))
        position = position - spread**2 / 2
    elif name == "beta":
        spread = np.maximum((1 - mean + 1e-300) / (mean * relative) - 1, 1e-3)
    else:
        spread = 1 / relative
    return raw, spread, (position - model.base)[:, None][:, : model.intercept]


def _log_moments(model: MarginalLikelihood) -> tuple[FloatArray, FloatArray, FloatArray]:
    """For sample variances, the moments of their logs, which always exist."""
    sample, count = model.sample, model.data_scale.count
    half = sample.data.df / 2  # type: ignore[attr-defined]
    logs = np.log(sample.data.raw) - special.digamma(half) + np.log(half)
    mean = sample.total(logs) / count
    scatter = sample.total((logs - mean[:, None]) ** 2) / (count - 1)
    raw = scatter - sample.total(special.polygamma(1, half)) / count
    target = np.maximum(raw, 1e-30)
    if model.family.name == "log-normal":
        spread, position = np.sqrt(np.maximum(raw, 0)), mean
    else:

        def trigamma_gap(u: FloatArray, which: IntArray | slice) -> tuple[FloatArray, FloatArray]:
            value, slope = special.polygamma([[1], [2]], np.exp(u))
            return np.log(target[which] / value), -slope * np.exp(u) / value

        shape = np.exp(solve_increasing(trigamma_gap, np.log(0.5 + 1 / target), np.ones_like(raw)))
        spread, position = (
            np.where(raw > 0, shape, np.inf),
            mean + special.digamma(shape) - np.log(shape),
        )
    return raw, spread, (position - model.base)[:, None][:, : model.intercept]
