"""Whether it is worth trying a prior that follows the rows' precision."""

from collections.abc import Sequence

import numpy as np

from ...bayes.rule import mixture_log_marginal
from ...distributions import Mixture
from ...likelihoods import Likelihood
from ...numerics.arrays import FloatArray
from ..nodes import GroupNote
from ..sample import DataScale, Sample
from .basis import PRECISION, Basis, Curves
from .model_frame import ModelFrame, columns_of, log_se_of
from .regression import Regression

_LEAST_ROWS = 32
_RELIABLE = 2.5, 4.0  # the variance of log se among rows, over that of its own error
_NUDGE = 0.01
_VISIBLE = 0.02  # of a row's noise variance; a smaller trend is not worth a note
_LOSS = 0.01  # the share by which doubt may raise the error, if a trend in size is real


def reliability(sample: Sample, data_scale: DataScale, curves: Sequence[Curves] = ()) -> FloatArray:
    """For each group, from 0 to 1, whether its rows' precisions say anything about their units.

    They do not if the rows are few, or if standard errors differ by little more than their own
    error, once any `curves` have explained them: an outlying replicate then moves the estimate
    and its se together.
    """
    log_se, rows = log_se_of(sample.data), sample.weights.sum(axis=1)
    apart, error = log_se - log_se[:, :1], sample.total(sample.data.log_se_variance) / rows
    variance = sample.total(apart**2) / rows - (sample.total(apart) / rows) ** 2
    if curves and error.any():
        some = slice(None, None, sample.shape[1] // 5000 + 1)
        values = Basis(curves).at(columns_of(sample)[0, some], None).values.T
        variance = np.var(apart[0, some] - values @ np.linalg.lstsq(values, apart[0, some])[0])
    low, high = _RELIABLE
    enough = np.clip(data_scale.count / _LEAST_ROWS - 1, 0, 1)
    return enough * np.clip((variance / (error + 1e-12) - low) / (high - low), 0, 1)


def screen(sample: Sample, data_scale: DataScale, prior: Mixture) -> FloatArray:
    """For each group, 0 if its plain prior suits rows of any precision, rising to 1 if not.

    It has score tests for a line or a bend, in the centre or the spread; and one for effects in
    proportion to the se, which the noisy rows show best and the others give little weight.
    """
    data, weights, rows = sample.data, sample.weights, data_scale.count
    log_se = log_se_of(data) - log_se_of(data)[:, :1]
    prior, origin = (
        prior.map_parts(lambda value: value[:, None, :, None]),
        data_scale.origin[:, None],
    )
    nudge = (
        _NUDGE
        * np.minimum(data_scale.unit if data.link.linear else 1, 10 * data_scale.finest)[:, None]
    )
    with np.errstate(all="ignore"):
        nudged = prior.shifted(nudge * np.array([-1, 0, 1])[:, None, None], data.link)
        below, middle, above = mixture_log_marginal(data, nudged)
        spread = blur = np.expm1(above - middle) + np.expm1(below - middle)
        scaling = 0 * rows
        if data.link.linear:
            wider = prior.shifted(-origin, data.link).stretched(1 + 1e-4).shifted(origin, data.link)
            spread = mixture_log_marginal(data, wider)[0] - middle
            scaling = _z(blur * sample.approximation.se**2, [blur, spread], weights).clip(0) ** 2
        scores = np.array([above - below, spread])
        line = _z(scores * log_se, [scores], weights) ** 2
        bend = _z(scores * log_se**2, [scores, scores * log_se], weights) ** 2
    # Evidence asks more of a bend, and more as the rows grow. So do few rows' scores for the
    # spread, since they are skewed.
    centre, spread = np.maximum(line, bend - 2) - 0.8 * np.log(rows)
    scaling = scaling + 3 - 0.4 * np.log(rows) - 240 / rows
    excess = np.max([centre - 1, spread - 80 / np.sqrt(rows), scaling], 0)
    return np.clip((excess - 3.5) / 3, 0, 1)


def _z(scores: FloatArray, nuisances: list[FloatArray], weights: FloatArray) -> FloatArray:
    """The z value of the scores' sum, once they are regressed on the scores of what was fitted."""
    size = (weights * scores**2).sum(axis=-1)
    while nuisances:
        first, *others = nuisances
        pull = weights * first / (weights * first**2).sum(axis=-1, keepdims=True)
        scores, *nuisances = (
            x - first * (pull * x).sum(-1, keepdims=True) for x in (scores, *others)
        )
    variance = (weights * scores**2).sum(axis=-1) + 1e-10 * size
    return np.nan_to_num((weights * scores).sum(axis=-1) / np.sqrt(variance), posinf=0, neginf=0)


def doubt(regression: Regression) -> tuple[float, list[GroupNote]]:
    """The probability that the precision only follows each row's own outcome, and a note on it.

    No data can rule that out. But rows that vary less than their noise allows prove it.
    """
    frame, moves = regression.frame, regression.moves
    data, weights, column = frame.data, frame.weights, frame.data.precision_column
    place = next(place for own, place in frame.basis if own.column == PRECISION)
    coefficients = regression.centre.solved[0].predictor.padded(frame.basis.size)
    trend = coefficients[place] @ frame.evaluated.values[place]
    widths = regression.shape.moments[1] * np.exp(moves.log_spread)
    explained, left = (np.average(own**2 + 0 * trend, weights=weights) for own in (trend, widths))
    matters = float(np.clip(10 * explained / (explained + left), 0, 1))

    prior = regression.shape.without_far().prior(moves)
    scatter, least = _scatter(data, prior, weights)
    proved = float(np.clip((-least - 2.5) / 2, 0, 1))
    share, unclear, cause, remedy = 0.0, 0.0, "", ""
    if column == "se":
        share, unclear = 0.5, 1.0
        cause = "each se was computed from its estimate, or small studies are inflated"
        remedy = "the counts or sample sizes behind the estimates"
    elif data.discrete and _could_stop_early(frame, trend):
        proved = max(proved, float(np.clip(_missing_low_counts(frame, prior) / 5 - 1, 0, 1)))
        # What the plain prior would add to the error if the trend is real.
        noise = left / max(scatter - 1, 1e-3)
        loss = noise / left * explained / (explained + left + noise)
        unclear = max(np.clip((1.3 - scatter) / 0.2, 0, 1), _counts_look_planned(frame))
        share = max(0.5 * unclear, min(np.sqrt(_LOSS / (loss + 1e-12)), 1))
        cause, remedy = f"the {column} end at an event", f"a covariate with the planned {column}"

    seen = f"the {data.noun}s follow their {column}"
    text = (
        f"{seen}, as they would also seem to if {cause}; intervals cover both explanations, and "
        f"{remedy} would settle it"
    )
    if proved > 0.5:
        text = (
            f"{seen}, but vary about that trend less than their noise allows; so the outcome "
            f"decides the {column}, and the prior does not follow it"
        )
    visible = explained > _VISIBLE * np.median(data.normal_approximation().se) ** 2
    told = visible and (proved > 0.5 or matters * unclear > 0.5)
    notes = [GroupNote(np.ones(1, bool), text)] if told else []
    return proved + (1 - proved) * matters * share, notes


def _scatter(data: Likelihood, prior: Mixture, weights: FloatArray) -> tuple[float, float]:
    """The rows' variance about their priors' means, over their noise's; and the least z score for
    that being 1, over all the rows and over each fifth by precision.
    """
    mean = prior.mean()
    if not (data.supports_moments and np.isfinite(mean).all()):
        return np.inf, np.inf
    _, b, c = data.variance_function()
    noise = data.noise_variance(mean)
    if not np.isfinite(noise).all():
        return np.inf, np.inf
    ratio = np.minimum((data.raw - mean) ** 2 / noise, 100)
    trust = weights / (
        2 + 1.5 * (b + 2 * c * mean) ** 2 / noise
    )  # a skewed count's square varies more
    order = np.argsort(log_se_of(data))
    fifth = np.minimum(5 * np.cumsum(weights[order]) / weights.sum(), 4.5).astype(int)
    excess, total = (np.bincount(fifth, own[order], 5) for own in (trust * (ratio - 1), trust))
    z = np.append(excess, excess.sum()) / np.sqrt(np.append(total, total.sum()) + 1e-12)
    return 1 + excess.sum() / total.sum(), z.min()


def _could_stop_early(frame: ModelFrame, trend: FloatArray) -> bool:
    """Stopping at an event makes the size fall as the rarer outcome's rate rises, and no faster."""
    estimate, log_size = frame.data.normal_approximation().estimate, -2 * log_se_of(frame.data)
    moments = np.cov([log_size, trend, estimate], aweights=frame.weights)
    return bool(0 < (1 if _mostly_successes(frame) else -1) * moments[0, 1] / moments[2, 2] < 1.25)


def _mostly_successes(frame: ModelFrame) -> bool:
    return frame.data.link.finite and frame.origin > 0


def _rarer_counts(frame: ModelFrame) -> FloatArray:
    data = frame.data
    return data.size - data.observed if _mostly_successes(frame) else data.observed


def _missing_low_counts(frame: ModelFrame, prior: Mixture) -> float:
    """How many rows the trend expects below the least count. A rule for stopping leaves none."""
    data, least = frame.data, np.round(_rarer_counts(frame).min())
    if least < 1:
        return 0.0
    some = slice(None, None, len(data) // 500 + 1)
    counts = np.arange(max(least - 8, 0), least)[:, None]
    rows = data[some].observing(
        np.asarray(data.size)[some] - counts if _mostly_successes(frame) else counts
    )
    own = Mixture.lift(prior[np.arange(len(data))[some]], 2)
    with np.errstate(all="ignore"):
        chances = np.nansum(np.exp(mixture_log_marginal(rows, own)), axis=0)
    return frame.count * float(np.average(chances, weights=frame.weights[some]))


def _counts_look_planned(frame: ModelFrame) -> float:
    """1 if the counts are unrelated to the rates, as they are when each was fixed in advance."""
    counts = _rarer_counts(frame)
    if counts.min() < 0.5:
        return 0.0
    moments = np.cov(np.log([counts, counts / frame.data.size]), aweights=frame.weights)
    squared = frame.count * moments[0, 1] ** 2 / (moments[0, 0] * moments[1, 1] + 1e-300)
    return float(np.clip(3.2 - np.sqrt(squared), 0, 1))
