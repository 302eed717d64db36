"""The sets of columns that are enough to make data of each kind."""

from itertools import product
from typing import NamedTuple

Chosen = dict[str, str | float]  # the column or number in each role


class Form(NamedTuple):
    kind: str
    needs: tuple[str, ...]
    takes: tuple[str, ...] = ()

    @property
    def has_arms(self) -> bool:
        return self.kind in EFFECTS


MEANS, EVENTS, RATES = (f"{what} in two arms" for what in ("means", "events", "rates"))
EFFECTS = {
    MEANS: ("lift", "difference", "standardised", "ratio-of-means"),
    EVENTS: ("risk-ratio", "odds-ratio", "difference", "lift"),
    RATES: ("rate-ratio", "difference"),
}
NEEDS_ARMS = "--effect compares two arms: name their columns with the --treated-* flags"


def _arms(kind: str, *quantities: str) -> Form:
    roles = (f"{arm}_{quantity}" for arm in ("treated", "control") for quantity in quantities)
    return Form(kind, tuple(roles))


# Best first. A t statistic outranks limits, which then rest on a t quantile that we may not know.
_SPREADS = ("se", "sampling_variance", "t", "lower upper", "z", "statistic", "neg_log10_p", "p")
SPREADS = tuple(tuple(roles.split()) for roles in _SPREADS)
FORMS = (
    *(
        Form("estimates", (centre, *spread), ("df",))
        for spread, centre in product(SPREADS, ("estimate", "ratio"))
    ),
    Form("estimates", ("estimate", "sd", "size")),
    Form("correlations", ("pearson_r", "size")),
    Form("estimates", ("z",)),
    Form("estimates", ("t", "df")),
    _arms(MEANS, "mean", "variance", "size"),
    _arms(MEANS, "mean", "sd", "size"),
    _arms(MEANS, "mean", "se", "size"),
    _arms(MEANS, "mean", "se"),
    _arms(RATES, "events", "exposure"),
    _arms(EVENTS, "events", "size"),
    _arms(EVENTS, "events", "non_events"),
    Form("proportions", ("successes", "trials")),
    Form("counts", ("count", "exposure")),
    Form("variances", ("variance", "df")),
    Form("counts", ("count",)),
    Form("p-values", ("p",)),
    Form("p-values", ("neg_log10_p",)),
)
