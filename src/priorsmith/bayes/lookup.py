"""Columns of a large table, looked up by each row's estimate and log se.

Under one prior, everything about a row is a smooth function of the two numbers of its normal
approximation. So a column is computed at a few thousand made-up rows, and interpolated.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..distributions import Mixture
from ..likelihoods import Likelihood
from ..likelihoods.base import NormalApproximation
from ..numerics.arrays import EVERY, FloatArray, IntArray
from ..numerics.interpolation import MOST_POINTS, Interpolant, Points
from ..numerics.links import Link

FEWEST_ROWS = 2000
_MOST_STRATA = 32
_LOG_FACTOR = np.log(4)  # a tile of level 0 spans this much in log se


class _Axes(NamedTuple):
    """A row's point is (estimate - origin) / hypot(se, width), and its log se down from `unit`."""

    origin: float
    width: float
    unit: float

    @classmethod
    def suiting(cls, prior: Mixture, link: Link) -> "_Axes":
        """Around the narrowest component that matters, where a posterior turns most sharply."""
        weights = np.ravel(prior.weights)
        with np.errstate(all="ignore"):
            means, sds = (
                np.concatenate([np.broadcast_to(m(p), w.shape).ravel() for w, p in prior.split()])
                for m in (lambda part: part.mean(), lambda part: part.std())
            )
            means = np.nan_to_num(link.forward(means), posinf=0, neginf=0)
            sds = np.nan_to_num(sds / np.exp(link.log_slope(means)), posinf=0)
            # Of components about as narrow, the heaviest.
            peaks = np.where(weights >= 0.15 * weights.max(), weights / sds, 0)
        origin, width = float(means[peaks.argmax()]), float(sds[peaks.argmax()])
        if not link.linear:  # a count of 0 has this se, and so lies on a tile's edge
            return cls(origin, min(width, 1), np.sqrt(2) * (1 + 1e-12))
        spread = weights @ (np.abs(means - origin) + sds)
        return cls(origin, width, float(np.clip(spread, 1e-50, 1e50)) if spread else 1.0)

    def _scale(self, se: FloatArray) -> FloatArray:
        return np.sqrt(se * se + self.width**2) if self.width else se

    def points(self, estimate: FloatArray, se: FloatArray, rows: IntArray) -> Points:
        x = (estimate - self.origin) / self._scale(se)
        return Points.of(x, np.log(self.unit / se) / _LOG_FACTOR, rows)

    def rows(self, points: FloatArray, stratum: float) -> NormalApproximation:
        se = self.unit * np.exp(-_LOG_FACTOR * points[1])
        return NormalApproximation(self.origin + points[0] * self._scale(se), se, stratum)


@dataclass(frozen=True, eq=False)
class Lookup:
    """What has been tabulated under one prior. All the batches of a table share it.

    It grows where rows lie, may be shared by threads, and can be pickled.
    """

    total: int | None = None  # the rows of the whole table, if it comes in batches
    _interpolants: dict[Hashable, Interpolant] = field(default_factory=dict)

    def fill(
        self,
        out: FloatArray,
        exact: Callable[[Likelihood], tuple[FloatArray, FloatArray]],
        key: Hashable | None,
        data: Likelihood,
        rows: IntArray,
        prior: Mixture,
    ) -> IntArray:
        """Write a statistic of these rows into `out`, (outputs, all rows), where it is tabulated.

        `exact` gives it at made-up rows, with the error allowed. Only one with a `key` is kept.
        Returns the rows that still lack an output, with like rows side by side.
        """
        axes = _Axes.suiting(prior, data.link)
        strata, unplaced = _placed(data, rows, axes)
        left = [unplaced]
        for stratum, points in strata:

            def at(nodes: FloatArray, stratum: float = stratum) -> tuple[FloatArray, FloatArray]:
                return exact(data.from_approximation(axes.rows(nodes, stratum)))

            interpolant = Interpolant()
            if key is not None:
                interpolant = self._interpolants.setdefault((key, stratum, axes), interpolant)
            left.append(interpolant.fill(out, at, points, max(self.total or 0, len(points))))
        return np.concatenate(left)


def _placed(
    data: Likelihood, rows: IntArray, axes: _Axes
) -> tuple[list[tuple[float, Points]], IntArray]:
    """Each stratum with its rows' points, and the other rows. The data keep them, for reuse."""
    known = vars(data).setdefault("_points", {})
    key = int(rows[0]), len(rows), axes
    if key not in known:
        whole = len(rows) == len(data) and data.ordinary.all()
        own = rows if whole else rows[data.ordinary[rows]]
        estimate, se, stratum = (data if whole else data[own]).normal_approximation()
        strata = np.unique(stratum)
        if len(strata) > _MOST_STRATA or not len(own) or len(data) >= MOST_POINTS:
            known[key] = [], rows
        else:
            masks = [EVERY] if len(strata) == 1 else [stratum == value for value in strata]
            points = [axes.points(estimate[mask], se[mask], own[mask]) for mask in masks]
            others = rows[:0] if whole else rows[~data.ordinary[rows]]
            known[key] = list(zip(strata.tolist(), points, strict=True)), others
    return known[key]
