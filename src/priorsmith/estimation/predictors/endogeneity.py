"""How far a link between the rows' values and their precision may be made by the outcome itself."""

import numpy as np

from ...bayes.rule import mixture_log_marginal
from ...distributions import Mixture
from ...likelihoods import Likelihood
from ...numerics.arrays import FloatArray, present
from ..nodes import GroupNote
from .basis import PRECISION
from .model_frame import ModelFrame
from .regression import Regression

_VISIBLE = 0.02  # of a row's noise variance; a smaller trend is not worth a note
_LOSS = 0.01  # the share by which doubt may raise the error, if a trend in size is real


def probability(regression: Regression) -> tuple[float, list[GroupNote]]:
    """That the precision only follows each row's own outcome, and a note on it.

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
    known = data.supports_moments and np.isfinite(mean).all()
    if not (known and np.isfinite(noise := data.noise_variance(mean)).all()):
        return np.inf, np.inf
    _, b, c = data.variance_function()
    ratio = np.minimum((data.raw - mean) ** 2 / noise, 100)
    skewness = (b + 2 * c * mean) / np.sqrt(noise)  # a skewed count's square varies more
    trust = weights / (2 + 1.5 * skewness**2)
    order = np.argsort(present(data.log_se))
    fifth = np.minimum(5 * np.cumsum(weights[order]) / weights.sum(), 4.5).astype(int)
    excess, total = (np.bincount(fifth, own[order], 5) for own in (trust * (ratio - 1), trust))
    z = np.append(excess, excess.sum()) / np.sqrt(np.append(total, total.sum()) + 1e-12)
    return 1 + excess.sum() / total.sum(), z.min()


def _could_stop_early(frame: ModelFrame, trend: FloatArray) -> bool:
    """Stopping at an event makes the size fall as the rarer outcome's rate rises, and no faster."""
    estimate, log_size = frame.data.normal_approximation().estimate, -2 * present(frame.data.log_se)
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
