"""Checks of a fit against the rows that it came from. Each that fails becomes a note."""

import numpy as np

from ..estimation.coding import LOG_SE
from ..estimation.learn import FittedGroups, Plan
from ..estimation.nodes import GroupNote
from ..estimation.request import Request
from ..estimation.sample import DataScale, Sample
from ..numerics.arrays import FloatArray
from ..numerics.newton import least_squares

_FEW = 10
_GULF = 50


def check_fit(batch: FittedGroups, plan: Plan, request: Request) -> list[GroupNote]:
    sample, data_scale, solution = batch.training.working, batch.training.data_scale, batch.solution
    notes = [*solution.notes, *_all_alike(sample)]
    if plan.method != "hierarchical":
        text = (
            f"there are too few rows (under {_FEW}) to trust a plugged-in prior: intervals are too "
            "short, which the default method corrects"
        )
        notes.append(GroupNote(data_scale.count < _FEW, text))
    else:
        text = "with so few rows (under 5), the results lean on the hyperprior for the spread"
        notes.append(GroupNote(data_scale.count < 5, text))
    if solution.fixed_centre is not None:
        apart = np.abs(data_scale.origin - solution.fixed_centre) / data_scale.unit
        text = "the estimates are not centred where the prior is held; free its mean, or use auto"
        notes.append(GroupNote(apart > np.maximum(0.25, 4 / np.sqrt(data_scale.count)), text))
    if solution.freed_spike:
        text = (
            "lfsr and svalue are left empty: a spike that is free to move lands just off 0, "
            "and would give null rows a confident sign"
        )
        notes.append(GroupNote(data_scale.count > 0, text))
    if not plan.adaptive and LOG_SE not in request.terms:
        notes.append(_follows_precision(sample, data_scale))
    return [note for note in notes if note.groups.any()]


def plausible_range(values: FloatArray) -> tuple[float, float]:
    """Beyond it, a covariate lies across a gulf many times wider than all its other values span."""
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) < _FEW:
        return -np.inf, np.inf
    strays = max(len(distinct) // 100, 1)  # how many different codes there may be on a side
    low, high = distinct[strays], distinct[-1 - strays]
    for _ in range(3):  # a long tail is no gulf, so the range first grows to hold it
        margin = _GULF * (high - low)
        low, high = distinct[(distinct >= low - margin) & (distinct <= high + margin)][[0, -1]]
    return low - _GULF * (high - low), high + _GULF * (high - low)


def _all_alike(sample: Sample) -> list[GroupNote]:
    text = "the rates lie at the boundary, and the data bound them from one side only"
    sides = sample.data.boundaries().items()
    return [GroupNote(sample.total(~rows) == 0, f"{every}: {text}") for every, rows in sides]


def _follows_precision(sample: Sample, data_scale: DataScale) -> GroupNote:
    """Regress the rows' own estimates on log se, with a sandwich standard error."""
    data = sample.data
    if data.additive:
        se, centre, spread = sample.approximation.se, data_scale.origin, data_scale.unit
    elif np.ndim(data.size) and data.supports_moments:
        centre = sample.total(data.observed) / sample.total(data.size)
        a, b, c = data.variance_function()
        se = np.sqrt(a + centre[:, None] * (b + c * centre[:, None])) + 1e-150
        spread = np.exp(data.link.log_slope(data_scale.origin)) * data_scale.unit
    else:
        return GroupNote(data_scale.count < 0, "")
    scale = np.hypot(se, spread[:, None] / 2)
    # Clipped, so that an outlier is no trend; gently, since clipping a skewed count makes one.
    limit = 4 if data.additive else 30
    response = np.clip((data.raw - centre[:, None]) / scale, -limit, limit) * scale
    others = [] if sample.covariates is None else [sample.covariates]
    design = np.concatenate([np.ones((*sample.shape, 1)), *others, np.log(se)[..., None]], axis=-1)
    design[..., 1:] -= design[:, :1, 1:]
    trend, size = _robust_slope(design, response, sample.weights, scale)
    text = (
        "effects seem to follow their standard errors, which this prior ignores; the covariate "
        "log_se models that, unless each se was computed from its own estimate (as for log odds)"
    )
    return GroupNote((data_scale.count >= 20) & (np.abs(trend) > 4) & (size > 0.1 * spread), text)


def _robust_slope(
    design: FloatArray, response: FloatArray, weights: FloatArray, scale: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The last coefficient's z statistic, and the spread of the trend that it stands for."""
    with np.errstate(all="ignore"):
        coefficients, root = least_squares(design, response, weights / scale**2)
        residual = response - (design @ coefficients[..., None])[..., 0]
        influence = (design @ (root.mT @ root)[..., -1:])[..., 0] * residual / scale**2
        slope = coefficients[:, -1]
        size = np.abs(slope) * design[..., -1].std(axis=-1)
        return slope / np.sqrt((weights * influence**2).sum(-1)), size
