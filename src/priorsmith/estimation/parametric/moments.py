"""Plug-in priors whose spread comes from matching moments, and REML."""

from dataclasses import replace

import numpy as np
from scipy import special

from ...errors import InputError
from ...numerics.arrays import FloatArray, IntArray
from ...numerics.newton import Taylor, ascend, least_squares, stencil
from ...numerics.roots import solve_increasing
from ..nodes import GroupNote, Solution
from ..request import Request
from ..sample import Sample, TrainingSet
from .hyperparameters import Parametric
from .marginal_likelihood import MarginalLikelihood
from .ml2 import plug_in
from .random_effects import RandomEffects
from .specification import make_model

NORMAL_ONLY = ("reml", "dersimonian-laird", "paule-mandel")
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
    estimate = _ESTIMATORS.get(method) or (
        _log_moments if "inverse-gamma" in sample.data.families else _moments
    )
    with np.errstate(divide="ignore"):
        raw, spread, coefficients = estimate(model)
    axis = model.axes[0]
    coordinate = np.clip(axis.coordinate(spread), *axis.box())
    extra = {} if method in ("reml", "paule-mandel") else {"raw_variance": raw}
    root = _regress(model, _precision(sample, spread**2))[2] if method in NORMAL_ONLY else None
    point = np.column_stack([coordinate, coefficients])
    solution = plug_in(model, point, request, None if root is None else root.mT @ root, **extra)
    shown = f" ({raw[0]:.3g})" if len(raw) == 1 else ""
    text = f"the raw moment variance is negative{shown}: the rows vary less than their noise"
    notes = [GroupNote(raw < 0, f"{text}, so it is clamped to 0"), *solution.notes]
    return replace(solution, notes=notes)


def _moments(model: MarginalLikelihood) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The raw variance, the spread hyperparameter and the coefficients."""
    sample, link, name = model.sample, model.sample.data.link, model.family.name
    weights = sample.weights * sample.data.size
    if link.linear:
        coefficients, residual, _ = _regress(model, weights)
        mean = model.base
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


def _regress(
    model: MarginalLikelihood, precision: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Weighted least squares on the estimates: coefficients, residuals, covariance's root."""
    residual = model.sample.approximation.estimate - model.base[:, None]
    coefficients, root = least_squares(model.design, residual, precision)
    return coefficients, residual - (model.design @ coefficients[..., None])[..., 0], root


def _precision(sample: Sample, variance: FloatArray) -> FloatArray:
    return sample.weights / (sample.approximation.se**2 + variance[..., None])


def _at_variance(
    model: MarginalLikelihood, raw: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    variance = np.maximum(raw, 0)
    return raw, np.sqrt(variance), _regress(model, _precision(model.sample, variance))[0]


def _random_effects(model: MarginalLikelihood) -> RandomEffects:
    estimate, se, _ = model.sample.approximation
    return RandomEffects(estimate - model.base[:, None], se**2, model.sample.weights, model.design)


def _dersimonian_laird(model: MarginalLikelihood) -> tuple[FloatArray, FloatArray, FloatArray]:
    rows = _random_effects(model)
    return _at_variance(model, (rows.homogeneity() / rows.freedom - 1) * rows.typical_noise())


def _paule_mandel(model: MarginalLikelihood) -> tuple[FloatArray, FloatArray, FloatArray]:
    rows = _random_effects(model)
    return _at_variance(model, rows.variance_at(rows.freedom))


def _reml(model: MarginalLikelihood) -> tuple[FloatArray, FloatArray, FloatArray]:
    sample, axis, data_scale = model.sample, model.axes[0], model.data_scale
    low, high = axis.box()

    def restricted(coordinate: FloatArray) -> FloatArray:
        # Unclipped, so that differences can straddle the boundary at 0.
        variance = axis.link.inverse(coordinate)
        precision = _precision(sample, variance)
        _, residual, root = _regress(model, precision)
        terms = sample.total(np.log(sample.approximation.se**2 + variance[:, None]))
        volume = np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(-1)
        return volume - 0.5 * (terms + (precision * residual**2).sum(-1))

    def local(point: FloatArray) -> Taylor:
        step = 1e-4 * np.minimum(
            1, data_scale.finest**2 / data_scale.resolution**2 + point[:, 0] - low
        )
        offsets, first, second = stencil(1)
        values = np.array([restricted(point[:, 0] + step * offset) for offset in offsets[:, 0]])
        slope, bend = first[0] @ values / step, second[0, 0] @ values / step**2
        return Taylor(values[0], slope[:, None], bend[:, None, None], np.ones((len(step), 1, 1)))

    scan = np.linspace(
        low, axis.coordinate(2 * data_scale.reach + np.abs(data_scale.origin - model.base)), 24
    )
    start = np.take_along_axis(scan, np.argmax([restricted(u) for u in scan], axis=0)[None], 0)
    best = ascend(local, start.T, low[:, None], high[:, None], 1e-12).point[:, 0]
    return _at_variance(model, axis.value(best) ** 2)


_ESTIMATORS = {
    "reml": _reml,
    "dersimonian-laird": _dersimonian_laird,
    "paule-mandel": _paule_mandel,
}
