"""What a wrong choice is expected to cost, when the cost is the distance from a threshold."""

import numpy as np

from ..bayes.rowwise import ACCURACY, Posteriors
from ..distributions import Beta, Distribution, Gamma, Mixture, Normal, Point
from ..numerics.arrays import TINY, FloatArray
from ..numerics.quadrature import panel_rule

_REACH = 1000  # standard deviations of a tail that are integrated
_NODES, _WEIGHTS = (a.ravel() for a in panel_rule(np.array([0, 0.07, 0.3, 1])))


def expected_losses(posteriors: Posteriors, threshold: float) -> dict[str, FloatArray]:
    """E max(threshold − θ, 0) for a row that is chosen, and E max(θ − threshold, 0) if not."""

    def both(posterior: Mixture) -> tuple[FloatArray, FloatArray]:
        # In logs, a small loss is smooth and keeps its relative accuracy.
        logs = np.log(np.maximum(losses(posterior, threshold), TINY))
        return logs, ACCURACY * (2 + (logs - logs.max(axis=0)) ** 2 / 4)

    logs = posteriors.measure(both, 2, effort=4, key=("loss", threshold))
    values = np.where(logs < np.log(TINY) + 1, 0, np.exp(logs))
    return {"loss_if_chosen": values[0], "loss_if_not": values[1]}


def losses(distribution: Distribution, threshold: float) -> FloatArray:
    """The two expected losses, as (2, *batch).

    They differ by the mean's distance from the threshold, so each component needs only its
    smaller one, from the tail that faces away from its mean.
    """
    total = np.zeros(1)
    with np.errstate(all="ignore"):
        for weights, part in Mixture.lift(distribution).split():
            lead = part.mean() - threshold
            smaller = np.maximum(_smaller_loss(part, threshold, lead), 0)
            pair = np.array([smaller + np.maximum(-lead, 0), smaller + np.maximum(lead, 0)])
            total = total + np.where(weights == 0, 0, weights * pair).sum(axis=1)
    return total


def _smaller_loss(part: Distribution, threshold: float, lead: FloatArray) -> FloatArray:
    """Pearson's families have E[(θ − mean) if θ > t] = a quadratic in t times the density."""
    match part:
        case Point():
            return 0 * lead
        case Normal():
            quadratic = part.var()
        case Gamma():
            quadratic = threshold / part.rate
        case Beta():
            quadratic = threshold * (1 - threshold) / (part.a + part.b)
        case _:
            return _tail_area(part, threshold, lead)
    tail = np.where(lead > 0, part.cdf(threshold), part.sf(threshold))
    return np.nan_to_num(quadratic * part.pdf(threshold), posinf=0) - np.abs(lead) * tail


def _tail_area(part: Distribution, threshold: float, lead: FloatArray) -> FloatArray:
    """The area under the tail beyond the threshold, in steps that grow with the distance."""
    low, high = part.support()
    room = np.maximum(np.where(lead > 0, threshold - low, high - threshold), 0)
    scale = part.std()
    if not np.isfinite(scale).all():
        scale = np.where(np.isfinite(scale), scale, part.ppf(0.9) - part.ppf(0.1))
    span = np.log1p(np.minimum(room / scale, _REACH))
    area = 0 * lead
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        distance = scale * np.expm1(node * span)
        below = part.cdf(threshold + np.where(lead > 0, -distance, distance))
        area += weight * span * (scale + distance) * np.where(lead > 0, below, 1 - below)
    return np.where(scale > 0, area, 0)
