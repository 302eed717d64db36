"""The moment approach: from beliefs about an observation to the moments of its parameter."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import InputError
from ...likelihoods import Counts, Estimates, Likelihood, Proportions
from ..account import Comparison
from ..judgements import number

_OBSERVATIONS = {"se": Estimates, "exposure": Counts, "trials": Proportions}


@dataclass(frozen=True)
class PredictiveMoments:
    """The stated mean and variance of one observation, such as `row` would hold."""

    row: Likelihood
    mean: float
    variance: float

    @classmethod
    def parse(cls, mean: Any, variance: Any, **noise: Any) -> "PredictiveMoments":
        given = {kind: size for kind, size in noise.items() if size is not None}
        if mean is None or variance is None or len(given) != 1:
            raise InputError(
                "beliefs about an observation need its predictive mean, its predictive variance, "
                "and one of se (an estimate), exposure (a count) or trials (successes)"
            )
        [(kind, size)] = given.items()
        size = number(size, kind)
        if kind == "trials" and (size < 2 or size % 1):
            raise InputError(
                f"trials must be a whole number of at least 2, got {size:g}: "
                "a single trial says nothing of how its probability varies"
            )
        if size < 0 or (size == 0 and kind != "se"):
            raise InputError(f"{kind} must be above 0, got {size:g}")
        moments = number(mean, "the predictive mean"), number(variance, "the predictive variance")
        return cls(_OBSERVATIONS[kind](0, size), *moments)

    def _variance(self, mean: float, variance: float) -> float:
        """The observation's, if theta has these moments."""
        return np.ravel(self.row.size**2 * (self.row.noise_variance(mean, variance) + variance))[0]

    def prior_moments(self) -> tuple[float, float]:
        """The mean and sd of theta."""
        row, link, [size] = self.row, self.row.link, np.ravel(self.row.size)
        if not link.low < (mean := self.mean / size) < link.high:
            limits = f"between 0 and the {size:g} trials" if link.finite else "above 0"
            raise InputError(f"the predictive mean must be {limits}, got {self.mean:g}")
        noise, kind = self._variance(mean, 0), str(row.size_column)
        if self.variance <= noise:
            raise InputError(
                f"a predictive variance of {self.variance:g} leaves no room for a prior: sampling "
                f"noise alone gives {noise:.6g} at {kind} {row.columns[kind][0]:g}, even if the "
                "parameter were known. Doubt about it adds to that, so state a variance above "
                f"{noise:.6g}"
            )
        if link.finite and self.variance >= size * noise:
            raise InputError(
                f"the predictive variance must be below {size * noise:.6g}, which is reached "
                f"only if the trials all succeed or all fail; got {self.variance:g}"
            )
        gain = size**2 * (1 + np.ravel(row.variance_function()[2])[0])
        return mean, float(np.sqrt((self.variance - noise) / gain))

    def compared(self, prior: Any) -> tuple[Comparison, ...]:
        mean, [size] = float(prior.mean()), np.ravel(self.row.size)
        variance = self._variance(mean, prior.var())
        return (
            Comparison("predictive mean", self.mean, float(size * mean)),
            Comparison("predictive variance", self.variance, float(variance)),
        )
