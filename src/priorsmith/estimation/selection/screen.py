"""A step in the z scores, found without fitting any prior.

Whatever the prior, the scores' density f is a mixture of unit normals, so log f + z²/2 is convex.
Counts A, B and C in neighbouring windows of width h then obey B² <= A C exp(h²), and a step up from
A to B breaks that bound. The test costs one histogram. Where it fails, a Poisson regression on the
scores nearby tells a step from a smooth misfit, and gives the step's place and height.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, xlogy

from ...likelihoods.selected import SelectionRule
from ...numerics.arrays import EVERY, TINY, FloatArray, Floats, IntArray, blocks, log, log_sum_exp
from ...numerics.newton import inverse_root
from ...numerics.roots import solve_increasing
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
_CUT_BINS = np.linspace(-1, 2.18, 160)  # their lower edges, from the least score
_THINNING_BINS = np.linspace(-1.48, 1.48, 75)  # and from the edge that broke the bound
_BLURS = np.array([0.0, 0.03, 0.06, 0.12])  # the sd of the error that rounding gives a z score
_BLUR_SHARES = np.array([0.8, 0.1, 0.06, 0.04])
_BELL_SDS = np.array([1e3, 50, 50])  # scores that are merely too alike make a bell, with no step
_SIDES = np.array([[True, False], [False, True], [True, True]])  # negative, positive, or both


class Steps(NamedTuple):
    """Each group's likeliest selection. A group that shows none has an excess of 0."""

    low: FloatArray
    high: FloatArray
    chance: FloatArray
    chance_error: FloatArray  # the sd of the log of the chance; 0 for a cut
    log_odds: FloatArray  # its prior odds, with what the rows lose by lying below the threshold
    excess: FloatArray  # the nats by which the scores break the bound

    @classmethod
    def at(cls, threshold: FloatArray, side: IntArray, *rest: FloatArray) -> Self:
        low, high = np.where(_SIDES[side].T, threshold, np.inf)
        return cls._make([-low, high, *rest])

    @property
    def rule(self) -> SelectionRule:
        return SelectionRule(self.low, self.high, self.chance)

    def ceiling(self, rows: FloatArray) -> FloatArray:
        """The most weight that each may get, so that no answer jumps as a step comes into view.

        A few large effects can look cut by chance, so there intervals cover both explanations.
        """
        in_view = (self.excess - _SUSPECT) / (_CONVINCING - _SUSPECT)
        return np.minimum(in_view, 1) * np.minimum(rows / _ENOUGH_ROWS, 1)


def find_steps(scores: ZScores, least: float = _SUSPECT) -> Steps:
    """For the groups whose scores break the bound by at least this many nats."""
    excess = _excess(scores).max(axis=1)
    found = np.array(no_steps(len(excess)))
    suspects = np.flatnonzero(excess.max(axis=1) > least)
    for block in blocks(len(suspects), 1000) if len(suspects) else ():
        own = suspects[block]
        found[:, own] = _examine(scores.values[own], scores.weights[own], excess[own])
    return Steps._make(found)


def no_steps(groups: int) -> Steps:
    return Steps._make(np.zeros((len(Steps._fields), groups)))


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


def _examine(z: FloatArray, weights: FloatArray, excess: NDArray[np.float32]) -> FloatArray:
    """The columns of `Steps`: a cut where no score lies well under the edge, or else a thinning."""
    near, strength = _EDGES[_STARTS[excess.argmax(axis=1)]], excess.max(axis=1).astype(float)
    folds, groups = np.array([-z, z, np.abs(z)]), np.arange(len(z))
    least = np.where(weights > 0, folds, np.inf).min(axis=-1)
    clear, found = least > 0.7 * near - 0.3, np.array(no_steps(len(z)))
    if len(own := groups[clear[2]]):
        side = clear.argmax(axis=0)[own]
        found[:, own] = _cuts(folds[side, own], weights[own], least[side, own], side, strength[own])
    # A thinning would have left some rows well below.
    if len(own := groups[(found[-1] == 0) & (least[2] < near - 0.5) & (~clear[2] | (near < 2.2))]):
        found[:, own] = _thinnings(z[own], weights[own], near[own], strength[own])
    # Scores that end far sooner after the threshold than even those of nulls would are a heap.
    threshold = np.maximum(np.minimum(-found[0], found[1]), 1)[:, None]
    passed, beyond = ((weights * (folds[2] > threshold + k / threshold)).sum(1) for k in (0, 1.2))
    found[-1, beyond < 0.2 * passed - 3 * np.sqrt(0.2 * passed)] = 0
    return found


def _cuts(
    z: FloatArray, weights: FloatArray, least: FloatArray, side: IntArray, excess: FloatArray
) -> Steps:
    """An edge at the least score, or just above it if the scores come from rounded numbers."""
    least, groups = least[:, None] + STEP / 2, np.arange(len(z))
    spacing = np.minimum(0.25 / (weights * (z < least + 0.25)).sum(axis=1, keepdims=True), 0.1)
    others = np.hstack([least - STEP / 2 - spacing, least + 0.025 * np.arange(1, 21)])
    widths = np.hstack([np.e * spacing, np.full((len(z), 20), 0.025)])
    places, log_prior = _thresholds(others, widths, least, 0.5)
    counts = _histograms(z - least, weights, _CUT_BINS)
    fits = _cut_fits(counts, places - least) + np.log(_BLUR_SHARES)[:, None]
    scores = fits + log_prior[:, None]
    scores[:, 0][places > least] = -np.inf
    blur, best = np.divmod(scores.reshape(len(z), -1).argmax(axis=1), places.shape[1])
    place, fit = places[groups, best], fits[groups, blur, best]
    bell = _poisson(counts, _CUT_BINS ** np.arange(3.0)[:, None], 0 * _CUT_BINS, _BELL_SDS)
    sharpness = fit - bell.value
    excess = np.minimum(excess, _CONVINCING + 1.5 * sharpness)
    passing = ndtr((z - place[:, None]) / (_BLURS[blur, None] + 1e-9)) + TINY
    log_odds = np.log(CUT_ODDS * _BLUR_SHARES[blur]) + log_sum_exp(scores.reshape(len(z), -1).T)
    log_odds += (weights * np.log(passing)).sum(axis=1) * (blur > 0) - fit
    # Two humps far out are a shape that the default fits poorly, so they must show more of an edge.
    log_odds += np.minimum(sharpness - 2 * (side == 2), 0)
    shown = (excess > _SUSPECT) & (place >= 1.1)
    return Steps.at(place, side, 0 * place, 0 * place, log_odds, excess * shown)


def _cut_fits(counts: FloatArray, places: FloatArray) -> FloatArray:
    """(groups, blurs, places): `_poisson`'s value for exp(a + b u - u²/4), cut at each place.

    The curve is a normal's, so its sum over the bins has a formula, and only b is searched for.
    """
    u, total = _CUT_BINS, counts.sum(axis=1)[:, None, None]
    passed = np.zeros((len(counts), len(_BLURS), places.shape[1]))
    group, bin_ = np.nonzero(counts * (u < 1.1))  # farther out, every rule lets every row through
    beyond = (u[bin_, None] + _FINE / 2 - places[group])[:, None]
    blurred = ndtr(beyond / np.hypot(_BLURS[1:, None], _FINE / np.sqrt(12)))
    shares = np.hstack([beyond / _FINE + 0.5, blurred]).clip(1e-9, 1)
    np.add.at(passed, group, counts[group, bin_, None, None] * np.log(shares))
    low, sd, size, mean = (
        np.broadcast_to(column, passed.shape).ravel()
        for column in (
            places[:, None] - _FINE / 2,
            np.sqrt(2 + _BLURS[:, None] ** 2),
            total,
            (counts @ u)[:, None, None] / total,
        )
    )

    def area(b: FloatArray, own: IntArray | slice) -> FloatArray:
        """The log of the share of N(2 b, 2) that lies in the bins, and its two derivatives."""
        rates = 2 / np.array([sd[own], np.full(len(b), np.sqrt(2))])
        ends = (np.array([low[own], np.full(len(b), u[-1] + _FINE / 2)]) / 2 - b) * rates
        tails, heights = ndtr(np.copysign(1, b - 0.5) * ends), rates * np.exp(-(ends**2) / 2)
        share = np.abs(tails[1] - tails[0]) + TINY
        first, second = (
            (a[0] - a[1]) / (np.sqrt(2 * np.pi) * share) for a in (heights, heights * ends * rates)
        )
        return np.array([np.log(share), first, second - first**2])

    def equation(b: FloatArray, own: IntArray | slice) -> tuple[FloatArray, FloatArray]:
        (_, first, second), ridge = area(b, own), 1 / (4 * size[own])
        return (2 + ridge) * b + first - mean[own], 2 + ridge + second

    b = solve_increasing(equation, 3 * (mean - low / 2 - 1), 1.0, 0.01).clip(-12, 12)
    log_sum = area(b, EVERY)[0] + b * b + np.log(np.sqrt(4 * np.pi) / _FINE)
    value = size * (b * mean - log_sum + np.log(size) - 1) - b * b / 8
    return value.reshape(passed.shape) + passed - (counts @ u**2)[:, None, None] / 4


def _thinnings(z: FloatArray, weights: FloatArray, near: FloatArray, excess: FloatArray) -> Steps:
    """A step on a smooth curve, for the positive scores, the negative ones or both."""
    near, groups, u = near[:, None], np.arange(len(z)), _THINNING_BINS + _FINE
    used = near + _THINNING_BINS > 0  # no bin reaches across 0
    counts = np.array([_histograms(s * z - near, weights, _THINNING_BINS) * used for s in (-1, 1)])
    places, log_prior = _thresholds(near + 0.04 * np.arange(-4, 5), 0.04, near, 0.2)
    curve, outside = u ** np.arange(4.0)[:, None], np.where(used, 0.0, -100.0)
    below = np.clip(((places - near)[..., None] - _THINNING_BINS) / (2 * _FINE), 0, 1)
    design = np.concatenate([np.tile(curve, (*places.shape, 1, 1)), below[..., None, :]], axis=-2)
    sds, offset = np.array([1e3, 3, 0.4, 0.15, 4]), outside - u**2 / 4
    smooth = _poisson(counts, curve, offset, sds[:-1]).value
    stepped = _poisson(counts[:, :, None], design, offset[:, None], sds)

    # Each side's gain, as a quadratic in the log chance, so that both can share one.
    precision, gain, log_chance = stepped.precision, stepped.value - smooth[..., None], stepped.last
    common = (precision * log_chance).sum(axis=0) / precision.sum(axis=0)
    both = (gain - precision * (log_chance - common) ** 2 / 2).sum(axis=0)
    gain, log_chance = np.vstack([gain, [both]]), np.vstack([log_chance, [common]])
    precision = np.vstack([precision, [precision.sum(axis=0)]])
    # Heaps of rounded scores scatter more than counts do, and a step must stand out from that.
    least = stepped.dispersion.min(axis=-1, where=log_prior > -np.inf, initial=np.inf)
    dispersion = np.maximum(np.average(least, 0, counts.sum(axis=-1) + TINY), 1)

    scores = gain / dispersion[:, None] + log_prior + np.log([0.1, 0.4, 0.5])[:, None, None]
    scores[log_chance > np.log(_CHANCES[1])] = -1e9
    scores = scores.mT.reshape(-1, len(z))
    side, best = np.divmod(scores.argmax(axis=0), places.shape[1])
    gain, log_chance, precision = (a[side, groups, best] for a in (gain, log_chance, precision))
    bell = _poisson(counts, curve[:3], outside, _BELL_SDS).value - smooth
    shown = (scores.max(axis=0) > 1) & ((bell * _SIDES[side].T).sum(axis=0) <= gain)
    density = THINNING_ODDS / np.log(_CHANCES[1] / _CHANCES[0])
    log_odds = np.log(density) + log_sum_exp(scores) - gain / dispersion
    excess = np.minimum(excess, scores.max(axis=0) + _SUSPECT - 1) * shown
    error = np.sqrt(dispersion / precision)
    return Steps.at(places[groups, best], side, np.exp(log_chance), error, log_odds, excess)


def _thresholds(
    others: FloatArray, widths: Floats, near: FloatArray, within: float
) -> tuple[FloatArray, FloatArray]:
    """The usual thresholds nearby and then these others, with their log prior probabilities."""
    distance = np.abs(_USUAL - near)
    most = (distance < within).sum(axis=1).max()
    usual = distance.argsort(axis=1)[:, :most]
    shares = _USUAL_SHARES[usual] * (np.abs(_USUAL[usual] - near) < within)
    shares = np.hstack([shares, np.broadcast_to(_OTHER_DENSITY * widths, others.shape)])
    return np.hstack([_USUAL[usual].clip(near - within, near + within), others]), log(shares)


def _histograms(z: FloatArray, weights: FloatArray, edges: FloatArray) -> FloatArray:
    """(groups, bins), for even bins with these lower edges."""
    size = len(edges) + 2
    place = np.clip((z - edges[0]) / (edges[1] - edges[0]) + 1, 0, size - 1).astype(np.intp)
    place += size * np.arange(len(z))[:, None]
    counts = np.bincount(place.ravel(), weights.ravel(), size * len(z))
    return counts.reshape(-1, size)[:, 1:-1].astype(float)


class _PoissonFits(NamedTuple):
    value: FloatArray  # the penalised log likelihood
    last: FloatArray  # the last coefficient
    precision: FloatArray  # and its precision
    dispersion: FloatArray  # Pearson's


def _poisson(
    counts: FloatArray, design: FloatArray, offset: FloatArray, sds: FloatArray
) -> _PoissonFits:
    """Many log-linear regressions, with normal priors of these sds on their coefficients.

    `design` is (..., coefficients, bins), and its first coefficient is the intercept. Each stops
    by itself, so that a group's answer does not depend on the others.
    """
    shape = np.broadcast_shapes(counts.shape, design[..., 0, :].shape)
    counts, offset = (np.broadcast_to(a, shape).reshape(-1, shape[-1]) for a in (counts, offset))
    x = np.broadcast_to(design, (*shape[:-1], *design.shape[-2:])).reshape(
        len(counts), len(sds), -1
    )
    means = (counts + 0.1 * counts.mean(axis=1, keepdims=True) + 1e-3) * np.exp(
        (offset + 3).clip(max=0)
    )
    linear, going = np.log(means) - offset, np.arange(len(counts))
    coefficients, precision = np.empty(x.shape[:2]), np.empty(len(counts))
    for _ in range(12):
        mean, before = means[going], linear[going]
        root = inverse_root((x * mean[:, None]) @ x.mT + np.diag(sds**-2.0))
        target = np.einsum("pkb,pb->pk", x, mean * (before - 1) + counts[going])
        coefficients[going] = found = np.einsum(
            "pji,pj->pi", root, np.einsum("pij,pj->pi", root, target)
        )
        linear[going] = after = np.einsum("pk,pkb->pb", found, x).clip(-200, 30)
        means[going], precision[going] = np.exp(after + offset[going]), root[:, -1, -1] ** -2
        moving = np.einsum("pb,pb->p", means[going], (after - before) ** 2) >= 0.05
        if not moving.all():
            going, x = going[moving], x[moving]
        if not len(going):
            break
    value = (counts * (linear + offset) - means).sum(axis=1) - ((coefficients / sds) ** 2).sum(
        1
    ) / 2
    dispersion = ((counts - means) ** 2 - counts + means).sum(axis=1) / (means.sum(axis=1) + 1e-9)
    columns = value, coefficients[:, -1], precision, dispersion.clip(0)
    return _PoissonFits._make(column.reshape(shape[:-1]) for column in columns)
