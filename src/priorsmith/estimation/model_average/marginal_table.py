"""Rows' log marginals under any normal kernel, interpolated from those under a grid of them.

The candidates ask for thousands of kernels for each row. Where each would take a quadrature, two
hundred are computed, and a matrix product gives the rest.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from ...bayes.quadrature import is_normal
from ...bayes.rule import component_log_marginals
from ...distributions import Distribution, Mixture, Point
from ...distributions.mixture import stack_rows
from ...likelihoods import Likelihood
from ...numerics.arrays import BoolArray, FloatArray, IntArray, blocks, log, log_sum_exp, sliced
from ...numerics.polynomials import series_through
from ...numerics.threads import in_parallel
from ..sample import DataScale, Sample

_NODES = chebpts1(14)
_REACH = 6.0  # of a kernel's centre from the rows' origin, in its blurred width
_WIDEST = 30.0  # kernel, in the rows' spread
_MOST_ROWS = 2500  # in which the errors add up to well under a nat
_MOST_ERROR = 0.05  # nats a row, by last terms that overstate it twenty times or more


class MarginalTable(NamedTuple):
    """A kernel's coordinates are the log of its width, blurred by a small se, and its centre."""

    origin: FloatArray  # (groups,), as the next three are
    blur: FloatArray
    span: FloatArray  # of the log width
    sound: BoolArray
    series: FloatArray  # (groups, terms, rows)

    @classmethod
    def of(cls, sample: Sample, data_scale: DataScale) -> Self | None:
        """None where marginals have a formula, or each row has a prior of its own."""
        data, count = sample.data, data_scale.count
        quick = data.additive or not is_normal(data, data.kernel(0.0, 1.0, 0.0))
        if quick or data.selected or sample.covariates is not None or count.max() > _MOST_ROWS:
            return None
        origin, blur = data_scale.origin, np.maximum(data_scale.finest, data_scale.noise / 2)
        span = np.log(np.maximum(_WIDEST * data_scale.unit, 2 * data_scale.reach) / blur)
        blurred = blur * np.exp(span * (1 + _NODES[:, None, None]) / 2)
        centres = (origin + _REACH * _NODES[:, None] * blurred)[..., None]
        widths = np.sqrt(blurred**2 - blur**2)[..., None]
        found = np.empty((len(_NODES), len(_NODES), *sample.shape))

        def fill(at: tuple[slice, slice]) -> None:
            own = centres[:, :, at[0]] + sliced(sample.offset, at)
            kernels = data.kernel(own, widths[:, :, at[0]], 0.0)
            with np.errstate(all="ignore"):
                found[:, :, at[0], at[1]] = component_log_marginals(data[at], kernels)

        groups, rows = sample.shape
        each = 3 * len(_NODES) ** 2
        in_parallel(fill, [(g, r) for g in blocks(groups, each * rows) for r in blocks(rows, each)])
        found = found.clip(-1e30)
        series = series_through(_NODES, series_through(_NODES, found).swapaxes(0, 1))
        error = sample.total(np.abs(series[-1]).sum(axis=0) + np.abs(series[:, -1]).sum(axis=0))
        series = series.reshape(-1, groups, rows).swapaxes(0, 1).astype(np.float32, order="C")
        return cls(origin, blur, span, error < _MOST_ERROR * (count + 4), series)

    def holds(self, prior: Mixture, groups: IntArray) -> BoolArray:
        """For each problem. The prior's batch is (centres, nodes, problems, 1)."""
        held = self.sound[groups]
        for weights, part in prior.split():
            if not isinstance(part, Point):
                outside = (np.abs(self._coordinates(part, groups)) > 1) & (weights[..., 0] > 0)
                held &= ~outside.any(axis=(0, 1, 2, 3))
        return held

    def log_marginal(
        self, index: tuple[IntArray | slice, slice], data: Likelihood, prior: Mixture
    ) -> FloatArray:
        """As `mixture_log_marginal`, for the `data` at this index of the sample."""

        def of(part: Distribution) -> FloatArray:
            if isinstance(part, Point):
                return data.log_density(part.at)
            places = self._coordinates(part, index[0]).clip(-1, 1)
            lines = places.reshape(2, -1, places.shape[-1]).mT.astype(np.float32)
            centres, widths = np.moveaxis(chebvander(lines, len(_NODES) - 1), -1, 2)
            terms = (centres[:, :, None] * widths[:, None]).reshape(
                len(centres), -1, lines.shape[-1]
            )
            found = terms.mT @ self.series[index[0], :, index[1]]
            return found.swapaxes(0, 1).astype(float, order="C").reshape(*places.shape[1:], -1)

        return log_sum_exp(stack_rows([log(w) + of(part) for w, part in prior.split()]))

    def _coordinates(self, kernels: Distribution, groups: IntArray | slice) -> FloatArray:
        """Within (-1, 1) if the table holds them."""
        loc, scale = (value[..., 0] for value in kernels.parameters.values())
        blurred = np.hypot(scale, self.blur[groups])
        centre = (loc - self.origin[groups]) / (_REACH * blurred)
        width = 2 * np.log(blurred / self.blur[groups]) / self.span[groups] - 1
        return np.array(np.broadcast_arrays(centre, width))
