"""A learnt prior for several outcomes, apart from the rows that taught it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...bayes.vectors import VectorPriors
from ...distributions import Distribution
from ...numerics.arrays import FloatArray
from ..fitted import FittedPrior
from ..nodes import RowDesign


@dataclass(frozen=True, eq=False, repr=False)
class FittedVectors(FittedPrior):
    """Each of its batches is one group's `Estimate`. It remembers how its table was read."""

    roles: Mapping[str, list[str | float]] = field(default_factory=dict)

    def _priors(self, nodes: Sequence[Any], design: RowDesign, fitted: bool) -> Any:
        ((for_new_rows, for_fitted_rows, error),) = nodes
        if fitted:
            return VectorPriors(for_fitted_rows.with_rows_axis(), error)
        return VectorPriors(for_new_rows.with_rows_axis())

    def _at(self, group: int, row: FloatArray, log_se: FloatArray | None) -> Distribution:
        estimate: Any = self.batches[self.places[group, 0]][0]
        return estimate.prior

    @property
    def outcomes(self) -> int:
        return self._at(int(self.places[:, 0].argmax()), np.zeros(0), None).event_shape[0]
