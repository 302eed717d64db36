"""The one rule by which a row is called clearly above or below its mark.

Rows are called, surest first, for as long as the expected share of wrong calls in their group
stays under 1 − level. Three guards keep that from saying more than the rows do:

- A row that is itself in real doubt is not called, however many sure ones would average it out.
- Nothing is called in a group unless some row's whole interval clears the mark.
- An interval of no width comes from a plugged-in prior or a broken row, and decides nothing.
"""

from collections.abc import Hashable, Mapping

import numpy as np

from ..bayes.rowwise import Posteriors, RowPriors, posterior_of
from ..likelihoods import Likelihood
from ..numerics.arrays import BoolArray, FloatArray, IntArray

WORDS = ("below", "unclear", "above")  # for the sides -1, 0 and 1
_MOST_DOUBT = 5  # the most error that one call may carry, in shares of 1 − level


def stated_marks(data: Likelihood, threshold: float) -> tuple[float, float] | None:
    """What a row must lie below, or above. None if that is the typical value under its prior."""
    if data.signed:
        return 0.0 - threshold, threshold
    mark = threshold or data.effect_scale.mark
    return (mark, mark) if mark else None


def chances_beyond(
    posteriors: Posteriors, marks: FloatArray, key: Hashable | None = None
) -> tuple[FloatArray, FloatArray]:
    """Each row's chance of lying above its own mark, and below it."""

    def statistic(
        data: Likelihood, priors: RowPriors, rows: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        posterior = posterior_of(data, priors, rows)
        above = posterior.sf(marks[rows])
        values = np.array([above, 1 - above - posterior.pmf(marks[rows])])
        return values, np.full(values.shape, 1e-5)

    # A lookup's made-up rows take the first row's mark, so it serves only where all have that one.
    alike = all(np.ptp(marks[rows]) == 0 for rows, _ in posteriors.segments)
    above, below = np.clip(posteriors.evaluate(statistic, 2, 12 * alike, key), 0, 1)
    return above, below


def candidates(
    columns: Mapping[str, FloatArray], above: FloatArray, below: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The side that each row would be called on, and the chance that the call would be wrong."""
    decides = columns["posterior_upper"] > columns["posterior_lower"]
    return np.sign(above - below) * decides, np.where(decides, 1 - np.maximum(above, below), np.nan)


def clears(error: FloatArray, level: float) -> BoolArray:
    """The rows whose whole interval lies beyond the mark."""
    return error < (1 - level) / 2


def called(error: FloatArray, running_error: FloatArray, level: float) -> BoolArray:
    """The rows to call, in groups where some row `clears`."""
    return (running_error < 1 - level) & (error < min(_MOST_DOUBT * (1 - level), 0.5))
