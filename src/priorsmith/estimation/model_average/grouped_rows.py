"""Log likelihoods of many mixtures, each for the rows of its own group: most of a fit's work."""

from dataclasses import dataclass

import numpy as np

from ...bayes.rule import marginal_cost, mixture_log_marginal
from ...distributions import Mixture
from ...distributions.mixture import stack_rows
from ...numerics.arrays import FloatArray, IntArray, blocks, log, sliced
from ...numerics.caching import cached_property
from ...numerics.threads import in_parallel
from ..sample import DataScale, Sample
from ..thresholds import MANY_ROWS

_SINGLE_RANGE = 1e12  # from the least se to the largest se or distance, if their squares are to fit


@dataclass(frozen=True, eq=False)
class GroupedRows:
    sample: Sample
    data_scale: DataScale
    base: FloatArray  # (groups,): where centres are measured from

    def log_likelihoods(
        self, groups: IntArray, shapes: Mixture, centres: FloatArray | None
    ) -> FloatArray:
        """Under `shapes`, whose batch is (nodes, problems, rows), moved to each of the `centres`.

        The result is (centres, nodes, problems, rows). Without covariates one row stands for all.
        """
        sample, data, count = self.sample, self.sample.data, self.sample.shape[1]
        alike = sample.covariates is None
        if data.gaussian and data.additive and alike and shapes.batch_shape[-1] == 1:
            return self._of_normals(groups, shapes, centres)
        if centres is not None and data.additive:  # differences stay exact, however far out
            data = data.observing(data.observed - self.base[:, None])
        elif centres is not None:
            centres = centres + self.base[groups, None]

        def block(at: tuple[slice, slice]) -> FloatArray:
            index = (groups[at[0]] if len(self.base) > 1 else slice(1), at[1])
            prior = Mixture.lift(shapes.map_parts(lambda value: _part(value, *at)), 4)
            if centres is not None:
                prior = prior.shifted(_part(centres, *at) + sliced(sample.offset, index), data.link)
            with np.errstate(all="ignore"):
                terms = mixture_log_marginal(data[index], prior) * sample.weights[index]
            return terms.sum(axis=-1, keepdims=True) if alike else terms

        each = marginal_cost(data, shapes) * shapes.batch_shape[0]
        each *= 1 if centres is None else len(centres)
        parts, spans = blocks(len(groups), each * count // 2), blocks(count, each // 2)
        pieces = iter(in_parallel(block, [(some, span) for some in parts for span in spans]))
        found = np.block([[next(pieces) for _ in spans] for _ in parts])
        return np.fmax(found.sum(axis=-1, keepdims=True) if alike else found, -1e100)

    def _of_normals(
        self, groups: IntArray, shapes: Mixture, centres: FloatArray | None
    ) -> FloatArray:
        """The same for normal rows, in place and in each group's own unit: four times as quick."""
        unit, many = self.data_scale.unit[groups, None], len(self.base) > 1
        rows, weights = self._standardised

        def laid(values: FloatArray) -> FloatArray:
            return (values.mT if many else values).astype(rows.dtype)

        loc = stack_rows([part.mean() for part in shapes.parts])[:, None]
        loc = laid((loc if centres is None else loc + centres) / unit)
        spread = laid(stack_rows([part.var() * (2 / unit**2) for part in shapes.parts]))
        log_weights = laid(log(shapes.weights))

        def block(some: slice) -> FloatArray:
            at = (..., some) if many else (..., some, slice(None))
            (x, noise), own = (a.take(groups[some], -1) if many else a for a in (rows, weights))
            variance = (noise + spread[at])[:, None]
            terms = x - loc[at]
            terms *= terms
            terms /= variance
            height = np.log(variance, out=variance)
            height *= -0.5
            height += log_weights[at][:, None]
            np.subtract(height, terms, out=terms)
            top = terms.max(axis=0)
            terms -= top
            top += np.log(np.exp(terms.clip(-80, 0, out=terms), out=terms).sum(axis=0))
            return np.einsum("csnp,np->csp" if many else "cspn,pn->csp", top.astype(float), own)

        each = loc[..., 0, 0].size * self.sample.shape[1] * rows.itemsize // 16
        found = np.concatenate(in_parallel(block, blocks(len(groups), each)), axis=-1)[..., None]
        return found - self.data_scale.count[groups, None] * np.log(np.sqrt(np.pi) * unit)

    @cached_property
    def _standardised(self) -> tuple[FloatArray, FloatArray]:
        """Estimates and twice their variances, in single precision if they are few; and weights.

        NumPy is quick along the last axis, so that is the groups' if there are several.
        """
        (estimate, se, _), scale, weights = (
            self.sample.approximation,
            self.data_scale,
            self.sample.weights,
        )
        rows = np.array([estimate - self.base[:, None], se]) / scale.unit[:, None]
        within = np.abs(rows).max(axis=(0, 2)) * scale.unit < _SINGLE_RANGE * scale.finest
        rows[1] *= 2 * rows[1]
        if len(self.base) > 1:
            rows, weights = rows.mT, weights.T.copy()
        few = scale.count.max() <= MANY_ROWS and within.all()
        return rows.astype(np.float32 if few else float, order="C"), weights


def _part(values: FloatArray, problems: slice, rows: slice) -> FloatArray:
    """Of an array whose last two axes may each have one value for all."""
    values = values[..., problems, :] if values.shape[-2] > 1 else values
    return values[..., rows] if values.shape[-1] > 1 else values
