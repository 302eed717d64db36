"""Effects and their standard errors from summaries of a treated and a control arm."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from ...errors import InputError
from ...likelihoods import Contrasts, Estimates, Likelihood, TwoArms
from ...likelihoods.effect_scale import EffectScale
from ...numerics.arrays import FloatArray, IntArray
from ..forms import EFFECTS, EVENTS, MEANS, RATES
from .values import Values

_ARMS = ("treated", "control")
SCALES = {
    "difference": EffectScale("plain", "difference"),
    "standardised": EffectScale("plain", "standardised mean difference"),
    "lift": EffectScale("percent", "lift"),
    "ratio-of-means": EffectScale("log", "ratio of means"),
    "risk-ratio": EffectScale("log", "risk ratio"),
    "odds-ratio": EffectScale("log", "odds ratio"),
    "rate-ratio": EffectScale("log", "rate ratio"),
}

_Contrast = tuple[FloatArray, FloatArray, FloatArray]  # the estimate, its se, and the control's se


class _Arm(NamedTuple):
    mean: FloatArray
    variance: FloatArray  # of that mean


def choose_effect(kind: str, values: Values, effect: str | None) -> str:
    """The effect that was asked for, or the usual one for these arms."""
    if effect is not None and effect not in EFFECTS[kind]:
        raise InputError(f"for {kind}, --effect is one of {', '.join(EFFECTS[kind])}; got {effect}")
    if effect == "standardised" and "treated_size" not in values:
        raise InputError("--effect standardised needs each arm's size")
    if kind == MEANS:  # on a scale that passes through 0, per cent means nothing
        negative = (values["treated_mean"] < 0) | (values["control_mean"] < 0)
        return effect or ("difference" if negative.mean() >= 0.1 else "lift")
    return effect or ("odds-ratio" if "treated_non_events" in values else EFFECTS[kind][0])


def check_arms(values: Values) -> None:
    for role, column in values.arrays.items():
        if not role.endswith("mean"):
            values.refuse(role, column < 0, "it cannot be negative")
    for arm in _ARMS:
        if (role := f"{arm}_events") in values:
            values.refuse(role, values[role] % 1 > 0, "events must be whole numbers")
            if (size := values.get(f"{arm}_size")) is not None:
                values.refuse(
                    role, values[role] > size, "there are more events than units in the arm"
                )


def compare_arms(kind: str, values: Values, effect: str) -> None:
    """Add `estimate` and `se`, which are those of the log if the effect is a ratio."""
    compare = {MEANS: _from_means, EVENTS: _from_events, RATES: _from_rates}[kind]
    estimate, se, control_se = compare(values, effect)
    lost = ~(np.isfinite(estimate) & np.isfinite(se))
    complete = ~np.isnan(list(values.arrays.values())).any(axis=0)
    values.note(lost & complete, "these arms give no estimate of the effect")
    names = ("log_ratio", "log_ratio_se") if SCALES[effect].ratio else ("estimate", "se")
    values.derive("estimate", np.where(lost, np.nan, estimate), names[0])
    values.derive("se", np.where(lost, np.nan, se), names[1])
    values.derive("shared_se", np.nan_to_num(control_se, posinf=0))


def arms_likelihood(values: Values, effect: str | None, shared: IntArray | None) -> Likelihood:
    """Arms that have been compared, or estimates that share controls, as a fit needs them."""
    estimate, se, weights = values["estimate"], values["se"], values.get("weights")
    if effect in ("odds-ratio", "risk-ratio") and shared is None:
        a, b, c, d = _cells(values)
        return TwoArms(a, a + b, c, c + d, effect, weights)
    if "treated_events" in values and "treated_exposure" not in values:
        empty = (np.min(_cells(values), axis=0) == 0) & ~np.isnan(estimate)
        values.note(empty, "a cell of the 2x2 table is 0, so 0.5 was added to all four")
    known: dict[str, Any] = {}
    if shared is not None:  # without the arms, they are taken to be of one size
        known |= {"control": shared, "control_se": values.arrays.get("shared_se", se / np.sqrt(2))}
    if effect == "lift":
        known["positive"] = values.arrays.get("control_mean", 1.0) > 0
        if "shared_se" in values:
            known["control_se"] = values["shared_se"]
    if not known:
        return Estimates(estimate, se, weights=weights)
    known = {name: np.nan_to_num(column) for name, column in known.items()}
    return Contrasts(estimate, se, weights=weights, **known)


def _contrast(treated: _Arm, control: _Arm, effect: str) -> _Contrast:
    """Standard errors are by the delta method."""
    difference, ratio = treated.mean - control.mean, treated.mean / control.mean
    if effect == "difference":
        return difference, np.sqrt(treated.variance + control.variance), np.sqrt(control.variance)
    base = np.abs(control.mean)  # so that a rise from a negative mean is positive
    se = np.sqrt(treated.variance + ratio**2 * control.variance) / base
    shared = np.sqrt(control.variance) / base
    if effect == "lift":
        return 100 * difference / base, 100 * se, 100 * shared
    return np.log(ratio), se / ratio, shared


def _from_means(values: Values, effect: str) -> _Contrast:
    def arm(name: str) -> _Arm:
        if f"{name}_se" in values:
            return _Arm(values[f"{name}_mean"], values[f"{name}_se"] ** 2)
        sd = f"{name}_sd"
        variance = values[sd] ** 2 if sd in values else values[f"{name}_variance"]
        return _Arm(values[f"{name}_mean"], variance / values[f"{name}_size"])

    treated, control = map(arm, _ARMS)
    if effect in ("lift", "ratio-of-means") and "treated_size" in values:
        treated, control = (
            _with_half_event(values, "treated", treated, control),
            _with_half_event(values, "control", control, treated),
        )
    if effect != "standardised":
        return _contrast(treated, control, effect)
    # Hedges' g, with the exact correction and the usual large-sample variance
    n1, n2 = values["treated_size"], values["control_size"]
    df = np.where(n1 + n2 > 3, n1 + n2 - 2, np.nan)
    pooled = (n1 * (n1 - 1) * treated.variance + n2 * (n2 - 1) * control.variance) / df
    correction = np.exp(gammaln(df / 2) - gammaln((df - 1) / 2)) / np.sqrt(df / 2)
    g = correction * (treated.mean - control.mean) / np.sqrt(pooled)
    return g, np.sqrt(1 / n1 + 1 / n2 + g**2 / (2 * (n1 + n2))), n2**-0.5


def _with_half_event(values: Values, name: str, arm: _Arm, other: _Arm) -> _Arm:
    """An arm of zeros had no conversions, which is no proof that its mean is 0."""
    size, other_size = (values[f"{own}_size"] for own in (name, *({*_ARMS} - {name})))
    empty = (arm.mean == 0) & (arm.variance == 0) & (other.mean > 0) & (size > 0)
    values.note(empty, "an arm has only zeros, so half an event was added to it")
    event = other.mean + other.variance * other_size / other.mean  # its size: 1 for yes or no
    mean = 0.5 * event / size
    return _Arm(np.where(empty, mean, arm.mean), np.where(empty, mean * event / size, arm.variance))


def _cells(values: Values) -> list[FloatArray]:
    cells = []
    for arm in _ARMS:
        events, size = values[f"{arm}_events"], values.get(f"{arm}_size")
        cells += [events, values[f"{arm}_non_events"] if size is None else size - events]
    return cells


def _from_events(values: Values, effect: str) -> _Contrast:
    a, b, c, d = _cells(values)
    # An empty arm says nothing, and nor does a ratio of nothing to nothing.
    silent = (a + b == 0) | (c + d == 0)
    if effect != "difference":
        silent |= (a + c == 0) | ((b + d == 0) & (effect == "odds-ratio"))
    has_zero = a * b * c * d == 0
    a, b, c, d = (np.where(silent, np.nan, cell + 0.5 * has_zero) for cell in (a, b, c, d))
    if effect == "odds-ratio":
        shared = 1 / c + 1 / d
        return np.log(a * d / (b * c)), np.sqrt(1 / a + 1 / b + shared), np.sqrt(shared)
    treated, control = (_Arm(x / (x + y), x * y / (x + y) ** 3) for x, y in ((a, b), (c, d)))
    return _contrast(treated, control, effect)


def _from_rates(values: Values, effect: str) -> _Contrast:
    a, c = (values[f"{arm}_events"] for arm in _ARMS)
    silent, has_zero = (a + c == 0) & (effect != "difference"), a * c == 0
    values.note(has_zero & ~silent, "an arm has no events, so 0.5 was added to both")

    def arm(name: str) -> _Arm:
        events = np.where(silent, np.nan, values[f"{name}_events"] + 0.5 * has_zero)
        return _Arm(events / values[f"{name}_exposure"], events / values[f"{name}_exposure"] ** 2)

    return _contrast(arm("treated"), arm("control"), effect)
