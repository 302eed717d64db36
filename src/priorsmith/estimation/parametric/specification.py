"""The model that a family and a request describe: what is free, and under which hyperpriors."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from ...distributions import Normal
from ...errors import InputError
from ...numerics.arrays import FloatArray, Floats, present, weighted_median
from ...numerics.links import Link
from ..coding import LOG_SE, log_se_line
from ..request import Request
from ..sample import DataScale, Sample
from .hyperparameters import POWER, Hyperparameter, Parametric
from .marginal_likelihood import CoefficientPrior, MarginalLikelihood
from .transforms import centre_sd, fixed_value, make_transform

(_LOG_SE,) = LOG_SE.columns


def spread_slopes(request: Request, link: Link) -> tuple[Hyperparameter, ...]:
    """Any covariate moves the centre. On the whole line, log se moves the spread too."""
    grouped = any(term.within for term in request.terms)
    return (POWER,) if _LOG_SE in request.covariates and link.linear and not grouped else ()


def make_model(
    family: Parametric,
    sample: Sample,
    data_scale: DataScale,
    request: Request,
    bayes: bool,
    vagueness: float | None = None,
    one_spread: bool = False,
) -> MarginalLikelihood:
    """The model that a request describes: with hyperpriors if `bayes`.

    `vagueness` overrides the default hyperprior's sd on the centre, in units of the data's spread.
    With `one_spread`, covariates move the centre alone.
    """
    link, centre = sample.data.hyperprior_link, family.centre
    stretching = () if one_spread else spread_slopes(request, sample.data.link)
    parameters = [*family.hyperparameters, *stretching]
    limits: tuple[Floats, Floats]
    base, intercept, limits = np.zeros_like(data_scale.origin), False, (-np.inf, np.inf)
    if centre and centre.name in request.fixed:
        base += centre.link.forward(request.fixed[centre.name])
        if not np.isfinite(base).all():
            raise InputError(f"{centre.name} cannot be fixed at {request.fixed[centre.name]:g}")
    elif centre and (centre.free or request.frees(centre.name)):
        given = request.hyperprior.get(centre.name)
        normal = centre.link.linear and (given == "flat" or isinstance(given, Normal))
        if bayes and (centre.name in request.bounds or not (given is None or normal)):
            low, high = float(centre.link.low), float(centre.link.high)
            typical = centre.link.inverse(data_scale.origin)
            parameters.append(
                Hyperparameter(centre.name, "plain", low, high, typical=lambda _: typical)
            )
        else:
            base, intercept = data_scale.origin, True
            ends = centre.link.forward(np.array(request.bounds.get(centre.name, limits)))
            if ends[0] >= ends[1]:
                raise InputError(f"the bounds on {centre.name} leave it no possible value")
            limits = (ends[0] - base, ends[1] - base)

    held = centre and not intercept and parameters[-1].name != centre.name
    unit = np.hypot(data_scale.unit, data_scale.origin - base) if held else data_scale.unit
    if not link.linear:
        # Rare events have a huge se on the link scale, which is no sign of a huge spread.
        beyond_noise = np.sqrt(np.maximum(unit**2 - data_scale.noise**2, 0))
        unit = np.maximum(beyond_noise, np.minimum(unit, 0.45))
    fixed = {p.name: v for p in parameters if (v := fixed_value(p, request)) is not None}
    axes = tuple(
        make_transform(p, request, data_scale, unit, link, bayes)
        for p in parameters
        if p.name not in fixed
    )
    names = request.covariates if sample.covariates is not None else ()
    line = None
    if _LOG_SE in request.covariates:
        pivot = weighted_median(present(sample.data.log_se), sample.weights)
        line = log_se_line(request.covariates, pivot)
    slopes, coding = _coding(family, names, intercept, base, line)
    model = MarginalLikelihood(family, sample, data_scale, axes, fixed, base, intercept, limits)
    model = replace(model, slopes=slopes, coding=coding, spread_coding=line if stretching else None)
    if not bayes or model.design.shape[-1] == 0:
        return model
    spread = np.maximum(unit, data_scale.spread)
    sd = vagueness * spread if vagueness and link.linear else centre_sd(spread, link)
    return replace(model, prior=_coefficient_prior(model, request, sd))


def _coding(
    family: Parametric,
    names: tuple[str, ...],
    intercept: bool,
    base: FloatArray,
    line: FloatArray | None,
) -> tuple[tuple[str, ...], FloatArray]:
    """The slopes that are free, and how the coefficients move the centre.

    Where log se is 0 depends on the units, so a centre that is held is held at the typical row.
    A spike that is held stays where it is, and log se only stretches the rest.
    """
    coding = np.tile(np.eye(1 + len(names)), (len(base), 1, 1))
    if intercept:
        return names, coding
    if _LOG_SE in names:
        coding[:, 0, 1 + names.index(_LOG_SE)] = present(line)[:, 0]
    slopes = tuple(name for name in names if not (family.spiked and name == _LOG_SE))
    return slopes, coding[..., [1 + names.index(name) for name in slopes]]


def _coefficient_prior(
    model: MarginalLikelihood, request: Request, vague: FloatArray
) -> CoefficientPrior:
    """By default, the centre at the covariates' means is vague, and so is each slope per sd."""
    names = [present(model.family.centre).name] * model.intercept
    names += model.slopes
    x, weights = model.design, model.sample.weights / model.data_scale.count[:, None]
    average = x[:, 0] if model.sample.covariates is None else np.einsum("gn,gnk->gk", weights, x)
    deviation = x - average[:, None] * model.intercept
    spread = np.sqrt(np.einsum("gn,gnk->gk", weights[:, : x.shape[1]], deviation**2))
    spread = np.where(spread > 0, spread, 1)  # a level that none of these rows has
    rows = np.tile(np.eye(len(names)), (len(x), 1, 1))
    spread[:, : model.intercept] = 1
    mean, sd = np.zeros(average.shape), vague[:, None] / spread
    for i, name in enumerate(names):
        given, first = request.hyperprior.get(name), i < model.intercept
        if given is None and first:
            rows[:, 0] = average
            if model.sample.data.selected:
                # Selected rows lie far from the centre, and a tail alone cannot bound it from
                # behind. It is sought about 0, as far out as they are.
                mean[:, 0], sd[:, 0] = -model.base, np.hypot(model.data_scale.spread, model.base)
            if np.ndim(model.sample.data.size):
                # Tilted like Jeffreys's prior. One that is level on the link scale puts so much
                # mass on vanishing rates that, after no events, its intervals end too low.
                logit = model.sample.data.link.finite
                mean[:, 0] = sd[:, 0] ** 2 * (0.5 - logit * expit(model.base))
        elif isinstance(given, Normal):
            mean[:, i], sd[:, i] = given.loc - model.base * first, given.scale
        elif given == "flat":
            sd[:, i] = np.inf
        elif given is not None:
            raise InputError(f"the hyperprior on the slope of {name} must be normal or flat")
    return CoefficientPrior(rows, mean, sd)
