"""What a fit found of its rows' noise and selection, for the summary."""

import numpy as np
from scipy.special import ndtr

from ...display import Entries
from ...errors import counted
from ...estimation.nodes import Selection
from ...numerics.arrays import FloatArray
from ...results.fit import Fit

_WORTH_SAYING = 0.05  # the probability of a selection
_CLEARLY_WIDE = 1.05


def entries(fit: Fit) -> Entries:
    prior, findings, request, found = fit.fitted_prior, fit.findings, fit.request, []
    if prior.selection and (prior.selection.probability >= _WORTH_SAYING).any():
        found.append(("Selection", _selection(prior.selection, request.selection is not None)))
    if any(own.batch.solution.symmetric for own in findings):
        why = "as stated" if request.symmetric else "as in any genome-wide scan"
        text = f"Signs are arbitrary, {why}, so the prior is symmetric about 0."
        found.append(("Signs", text if request.symmetric else f"{text[:-1]} (see --symmetric)."))
    widths = np.concatenate([own.noise.get("z_width", []) for own in findings])
    if len(widths):
        found.append(("Z values", _widths(widths, request.inflation is None)))
    return found


def _selection(selection: Selection, stated: bool) -> str:
    likely = np.flatnonzero(selection.probability >= _WORTH_SAYING)
    first = likely[selection.probability[likely].argmax()]
    low, high, chance = (float(np.take(column, first)) for column in selection.rule)
    sign = "positive " if low == -np.inf else "negative " if high == np.inf else ""
    rows = f"{sign}rows with a two-sided p under {2 * ndtr(max(low, -high)):.2g}"
    what = f"only {rows} were kept"
    if chance:
        what = f"{rows} were {1 / chance:.2g} times as likely to be kept as the rest"
        what = what if chance > 0.0105 else f"hardly any but {rows} were kept"
    probability = selection.probability[first]
    sure = "over 99%" if probability > 0.99 else f"{probability:.0%}"
    text = f"As stated, {what}." if stated else f"It looks as if {what} (probability {sure})."
    if (groups := len(selection.probability)) > 1:
        text = f"In {len(likely):,} of {counted(groups, 'group')}. In the clearest: {text}"
    text += " The prior and every result allow for the rows that are missing"
    return text + ("." if stated else "; --selection none would not.")


def _widths(widths: FloatArray, uncorrected: bool) -> str:
    least, most = f"{widths.min():.2f}", f"{widths.max():.2f}"
    width = least if least == most else f"{least} to {most}"
    text = f"The central ones are {width} times as wide as noise alone."
    if uncorrected and widths.max() > _CLEARLY_WIDE:
        text += (
            " That is taken as real effects. Standard errors that are too small would look the "
            "same: if nearly all effects should be 0, see --inflation."
        )
    return text
