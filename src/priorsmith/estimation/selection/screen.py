"""A step in the z scores, found without fitting any prior.

Whatever the prior, the scores' density f is a mixture of unit normals, so log f + z²/2 is convex.
Counts A, B and C in neighbouring windows of width h then obey B² <= A C exp(h²), and a step up from
A to B breaks that bound. The test costs one histogram. Where it fails, a Poisson regression on the
scores nearby tells a step from a smooth misfit, and gives the step's place and height.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, xlogy

from ...likelihoods.selected import SelectionRule
from ...numerics.arrays import FloatArray, log_sum_exp
from ...numerics.special import integrated_ndtr
from ..signs.z_scores import STEP, ZScores

# Thresholds in common use, and each one's share of the prior. The rest is spread over all others.
_USUAL_P = {0.05: 0.5, 0.1: 0.06, 0.01: 0.05, 0.005: 0.01, 0.001: 0.02, 1e-4: 0.01, 5e-8: 0.03}
_USUAL = -ndtri(np.array(list(_USUAL_P)) / 2)
_USUAL_SHARES = np.array(list(_USUAL_P.values()))
_OTHER_DENSITY = 0.05  # for each unit of z

CUT_ODDS, THINNING_ODDS = 0.004, 0.01  # against no selection, before any data
_CHANCES = 0.002, 0.6  # a thinning's chance is log-uniform between these

_BIN, _WIDE = 0.125, 16
_EDGES = _USUAL[0] + _BIN * np.arange(-14, 114)  # from about 0.2, with an edge at 1.96
_TRIED = slice(8, len(_EDGES) - 2 * _WIDE)  # the edges from z = 1.2 to 12
_STARTS = np.arange(len(_EDGES))[_TRIED]
_WINDOWS = ((8, 6), (4, 16), (2, 48))  # widths in bins, and the least count that each needs
_UNUSUAL = np.where(_STARTS == 14, 0.0, 2.0)  # nats that a threshold other than 1.96 must add
_SUSPECT, _CONVINCING = 2.0, 5.0  # nats against the bound
NOTABLE = 5.0  # nats, from which a fit that cannot weigh a step still mentions it
_ENOUGH_ROWS = 20

_FINE = 0.02
_BLURS = np.array([0.0, 0.03, 0.06, 0.12])  # the sd of the error that rounding gives a z score
_BLUR_SHARES = np.array([0.8, 0.1, 0.06, 0.04])
_BELL_SDS = np.array([1e3, 50, 50])  # scores that are merely too alike make a bell, with no step


class Step(NamedTuple):
    """One group's likeliest selection."""

    rule: SelectionRule
    chance_error: float  # the sd of the log of the rule's chance; 0 for a cut
    log_odds: float  # its prior odds, with what the rows lose by lying below the threshold
    excess: float  # the nats by which the scores break the bound

    def ceiling(self, rows: float) -> float:
        """The most weight that it may get, so that no answer jumps as a step comes into view.

        A few large effects can look cut by chance, so there intervals cover both explanations.
        """
        in_view = (self.excess - _SUSPECT) / (_CONVINCING - _SUSPECT)
        return min(in_view, 1.0) * min(rows / _ENOUGH_ROWS, 1.0)


def find_steps(scores: ZScores, least: float = _SUSPECT) -> list[Step | None]:
    """For each group, its step, if the scores break the bound by at least this many nats."""
    excess = _excess(scores)
    steps: list[Step | None] = [None] * len(excess)
    for group in np.flatnonzero(excess.max(axis=(1, 2)) > least):
        seen = scores.weights[group] > 0
        own = scores.values[group, seen], scores.weights[group, seen]
        steps[group] = _examine(*own, excess[group])
    return steps


def _excess(scores: ZScores) -> NDArray[np.float32]:
    """(groups, sides, starts): the log likelihood ratio against the bound, in the best window.

    The sides are the positive scores, the negative ones, and both together.
    """
    groups, bins = len(scores.values), len(_EDGES) + 1
    place = np.clip((np.abs(scores.values) - _EDGES[0]) / _BIN + 1, 0, bins - 1).astype(np.intp)
    place += bins * ((scores.values < 0) + 3 * np.arange(groups)[:, None])
    # Thousands of small groups are counted several times faster in small integers.
    small = groups > 1 and scores.weights.shape[1] < 256 and np.isin(scores.weights, (0, 1)).all()
    below = np.zeros((groups, 3, bins), np.uint8 if small else float)
    np.add.at(below.ravel(), place.ravel(), scores.weights.astype(below.dtype).ravel())
    np.cumsum(below[:, :2], axis=-1, out=below[:, :2])
    below[:, 2] = below[:, 0] + below[:, 1]
    excess = np.zeros((groups, 3, len(_STARTS)), np.float32)
    for width, least in _WINDOWS:
        middle = below[..., width:][..., _TRIED] - below[..., _TRIED]
        group, side, start = at = np.unravel_index(np.flatnonzero(middle >= least), middle.shape)
        if len(group):
            edges = _STARTS[start] + width * np.arange(-1, 3)[:, None]
            a, b, c = np.diff(below[group, side, edges], axis=0).astype(float)
            ratio = _against_bound(a, b, c, width * _BIN)
            excess[at] = np.maximum(excess[at], ratio - _UNUSUAL[start])
    # Few rows of a wide prior are too sparse for those windows. Where no score at all lies below
    # an edge, wider ones stand in, with the bound of a prior that is smooth.
    empty = (below[:, 2, _TRIED] == 0).sum(axis=-1)
    group, start = np.flatnonzero(empty), empty[empty > 0] - 1
    b, c = np.diff(below[group, 2, _STARTS[start] + _WIDE * np.arange(3)[:, None]], axis=0)
    ratio = _against_bound(0.0 * b, b + 1e-9, c, 0.9) * (b >= _WINDOWS[0][1])
    excess[group, 2, start] = np.maximum(excess[group, 2, start], ratio - 1)
    return excess


def _against_bound(a: FloatArray, b: FloatArray, c: FloatArray, width: float) -> FloatArray:
    """The likeliest Poisson means that obey the bound move a count m from B to each neighbour."""
    k = np.exp(width**2)
    linear, constant = 4 * b + k * (a + c), np.maximum(b * b - k * a * c, 0)
    m = 2 * constant / (linear + np.sqrt(linear**2 - 4 * (4 - k) * constant)) + 1e-12
    return xlogy(a, a / (a + m)) + xlogy(b, b / (b - 2 * m)) + xlogy(c, c / (c + m))


def _examine(z: FloatArray, weights: FloatArray, excess: NDArray[np.float32]) -> Step | None:
    near, strength = _EDGES[_STARTS[excess.max(axis=0).argmax()]], float(excess.max())
    folds = {(False, True): z, (True, False): -z, (True, True): np.abs(z)}
    sides = next((own for own, folded in folds.items() if folded.min() > 0.7 * near - 0.3), None)
    step = sides and _cut(folds[sides], weights, sides, strength)
    if not step and np.abs(z).min() < near - 0.5 and (not sides or near < 2.2):
        step = _thinning(z, weights, near, strength)  # which would have left some rows well below
    return None if not step or _heaped(np.abs(z), weights, step.rule) else step


def _heaped(z: FloatArray, weights: FloatArray, rule: SelectionRule) -> bool:
    """Whether the scores end far sooner after the threshold than even those of nulls would."""
    threshold = np.minimum(-rule.low, rule.high)
    passed, beyond = (weights[z > threshold + step / threshold].sum() for step in (0, 1.2))
    expected = 0.2 * passed
    return bool(beyond < expected - 3 * np.sqrt(expected))


def _rule(threshold: float, sides: tuple[bool, bool], chance: float = 0.0) -> SelectionRule:
    low, high = (threshold if selected else np.inf for selected in sides)
    return SelectionRule(-low, high, chance)


def _cut(
    z: FloatArray, weights: FloatArray, sides: tuple[bool, bool], excess: float
) -> Step | None:
    """An edge at the least score, or just above it if the scores come from rounded numbers."""
    least = z.min() + STEP / 2
    spacing = min(0.25 / weights[z < least + 0.25].sum(), 0.1)
    others = np.r_[least - STEP / 2 - spacing, least + 0.025 * np.arange(1, 21)]
    places, log_prior = _thresholds(others, np.r_[math.e * spacing, np.full(20, 0.025)], least, 0.5)
    blurs = np.maximum(_BLURS, 1e-4)[:, None, None]
    edges = least + _FINE * np.arange(-50, 111)
    counts = np.histogram(z, edges, weights=weights)[0]
    # The share of each bin that the rule lets through: its chance, integrated over the bin.
    passed = np.diff(integrated_ndtr((edges - places[:, None]) / blurs) * blurs) / _FINE
    log_passed = np.log(np.maximum(passed, 1e-9)).reshape(-1, len(counts))
    u = edges[:-1] - least
    fits = _poisson(counts, np.stack([1 + 0 * u, u]), log_passed - u**2 / 4, np.array([1e3, 2]))
    scores = fits.value.reshape(len(_BLURS), -1) + np.log(_BLUR_SHARES)[:, None] + log_prior
    scores[0, places > least] = -np.inf
    blur, best = np.unravel_index(scores.argmax(), scores.shape)
    bell = _poisson(counts, np.stack([1 + 0 * u, u, u**2]), 0 * u[None], _BELL_SDS)
    fit = fits.value.reshape(scores.shape)[blur, best]
    sharpness = fit + np.log(_BLUR_SHARES[blur]) - bell.value[0]
    excess = min(excess, _CONVINCING + 1.5 * sharpness)
    if excess <= _SUSPECT or places[best] < 1.1:
        return None
    lost = weights @ np.log(ndtr((z - places[best]) / _BLURS[blur])) if blur else 0.0
    log_odds = np.log(CUT_ODDS) + log_sum_exp(scores.ravel()) - fit + lost
    # Two humps far out are a shape that the default fits poorly, so they must show more of an edge.
    log_odds += min(sharpness - 2 * all(sides), 0)
    return Step(_rule(float(places[best]), sides), 0.0, float(log_odds), float(excess))


def _thresholds(
    others: FloatArray, widths: FloatArray | float, near: float, within: float
) -> tuple[FloatArray, FloatArray]:
    """The usual thresholds nearby and then these others, with their log prior probabilities."""
    usual = np.abs(_USUAL - near) < within
    shares = np.r_[_USUAL_SHARES[usual], np.broadcast_to(_OTHER_DENSITY * widths, others.shape)]
    return np.r_[_USUAL[usual], others], np.log(shares)


def _thinning(z: FloatArray, weights: FloatArray, near: float, excess: float) -> Step | None:
    """A step on a smooth curve, for the positive scores, the negative ones or both."""
    reach = min(near, 1.5)
    edges = near + 2 * _FINE * np.arange(-int(reach / 2 / _FINE), 39)
    counts = np.array([np.histogram(sign * z, edges, weights=weights)[0] for sign in (-1, 1)])
    places, log_prior = _thresholds(near + 0.04 * np.arange(-4, 5), 0.04, near, 0.2)
    u = (edges[:-1] + edges[1:]) / 2 - near
    curve = np.stack([1 + 0 * u, u, u**2, u**3])
    below = np.clip((places[:, None] - edges[:-1]) / (2 * _FINE), 0, 1)
    design = np.concatenate([np.tile(curve, (len(places), 1, 1)), below[:, None]], axis=1)
    sds = np.array([1e3, 3, 0.4, 0.15, 4])
    smooth = _poisson(counts, curve, -(u[None] ** 2) / 4, sds[:-1])
    stepped = _poisson(counts[:, None], design, -(u**2) / 4, sds)

    # Each side's gain, as a quadratic in the log chance, so that both can share one.
    precision = 1 / stepped.variance
    gain, log_chance = stepped.value - smooth.value[:, None], stepped.last
    common = (precision * log_chance).sum(axis=0) / precision.sum(axis=0)
    both = (gain - precision * (log_chance - common) ** 2 / 2).sum(axis=0)
    gain, log_chance = np.vstack([gain, both]), np.vstack([log_chance, common])
    precision = np.vstack([precision, precision.sum(axis=0)])
    # Heaps of rounded scores scatter more than counts do, and a step must stand out from that.
    dispersion = max(stepped.dispersion.min(axis=1) @ counts.sum(axis=1) / counts.sum(), 1.0)
    gain, precision = gain / dispersion, precision / dispersion

    scores = gain + log_prior + np.log([0.1, 0.4, 0.5])[:, None]
    scores[log_chance > np.log(_CHANCES[1])] = -np.inf
    side, best = np.unravel_index(scores.argmax(), scores.shape)
    bell = _poisson(counts, curve[:3], 0 * u[None], _BELL_SDS).value - smooth.value
    if not scores[side, best] > 1 or np.r_[bell, bell.sum()][side] > gain[side, best] * dispersion:
        return None
    sides = ((True, False), (False, True), (True, True))[side]
    rule = _rule(places[best], sides, float(np.exp(log_chance[side, best])))
    density = THINNING_ODDS / np.log(_CHANCES[1] / _CHANCES[0])
    log_odds = np.log(density) + log_sum_exp(scores.ravel()) - gain[side, best]
    excess = min(excess, scores[side, best] + _SUSPECT - 1)
    return Step(rule, float(precision[side, best] ** -0.5), float(log_odds), float(excess))


class _PoissonFits(NamedTuple):
    value: FloatArray  # the penalised log likelihood
    last: FloatArray  # the last coefficient
    variance: FloatArray  # and its variance
    dispersion: FloatArray  # Pearson's


def _poisson(
    counts: FloatArray, design: FloatArray, offset: FloatArray, sds: FloatArray
) -> _PoissonFits:
    """Many log-linear regressions at once, with normal priors of these sds on their coefficients.

    `design` is (..., coefficients, bins), and its first coefficient is the intercept.
    """
    ridge = np.diag(sds**-2.0)
    mean = (counts + 0.1 * counts.mean() + 1e-3) * np.minimum(np.exp(offset + 3), 1)
    linear = np.log(mean) - offset
    for _ in range(12):
        information = (design * mean[..., None, :]) @ design.mT + ridge
        target = design @ (mean * linear + counts - mean)[..., None]
        coefficients = np.linalg.solve(information, target).mT
        before, linear = linear, np.clip((coefficients @ design)[..., 0, :], -200, 30)
        mean = np.exp(linear + offset)
        if (mean * (linear - before) ** 2).sum(axis=-1).max() < 0.05:
            break
    penalty = ((coefficients[..., 0, :] / sds) ** 2).sum(axis=-1) / 2
    value = (counts * (linear + offset) - mean).sum(axis=-1) - penalty
    dispersion = (((counts - mean) ** 2 - counts + mean).sum(-1) / (mean.sum(-1) + 1e-9)).clip(0)
    variance = np.linalg.inv(information)[..., -1, -1]
    return _PoissonFits(value, coefficients[..., 0, -1], variance, dispersion)
