"""Log likelihoods of many mixtures, each for the rows of its own group: most of a fit's work."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...bayes.rule import marginal_cost, mixture_log_marginal
from ...distributions import Mixture
from ...distributions.mixture import stack_rows
from ...likelihoods.selected import SelectionRule
from ...numerics.arrays import EVERY, FloatArray, IntArray, blocks, log, sliced
from ...numerics.caching import cached_property
from ...numerics.special import mills_ratio
from ...numerics.threads import in_parallel
from ..sample import DataScale, Sample
from ..thresholds import MANY_ROWS
from .marginal_table import MarginalTable

_SINGLE_RANGE = 1e12  # from the least se to the largest se or distance, if their squares are to fit
_FAR = 1e15  # units, in place of an infinite limit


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
        if self._normal_rows is not None and shapes.batch_shape[-1] == 1:
            return self._of_normals(self._normal_rows, groups, shapes, centres)
        if self._table is None or shapes.batch_shape[-1] > 1:
            return self._in_blocks(groups, shapes, centres, None)
        prior = Mixture.lift(shapes, 4)
        if centres is not None:
            prior = prior.shifted(centres + self.base[groups, None], self.sample.data.link)
        held, found = (
            self._table.holds(prior, groups),
            np.empty((*prior.batch_shape[:2], len(groups), 1)),
        )
        for table, own in ((self._table, np.flatnonzero(held)), (None, np.flatnonzero(~held))):
            if len(own):
                pick = partial(_part, problems=own, rows=EVERY)
                at = None if centres is None else pick(centres)
                found[:, :, own] = self._in_blocks(groups[own], shapes.map_parts(pick), at, table)
        return found

    @cached_property
    def _table(self) -> MarginalTable | None:
        """The sample keeps it, for all the candidates."""
        known = vars(self.sample)
        if "_table" not in known:
            known["_table"] = MarginalTable.of(self.sample, self.data_scale)
        return known["_table"]

    def _in_blocks(
        self,
        groups: IntArray,
        shapes: Mixture,
        centres: FloatArray | None,
        table: MarginalTable | None,
    ) -> FloatArray:
        sample, data, count = self.sample, self.sample.data, self.sample.shape[1]
        alike, offset = sample.covariates is None, 0.0 if table else sample.offset
        if centres is not None and data.additive:  # differences stay exact, however far out
            data = data.observing(data.observed - self.base[:, None])
        elif centres is not None:
            centres = centres + self.base[groups, None]

        def block(at: tuple[slice, slice]) -> FloatArray:
            index = (groups[at[0]] if len(self.base) > 1 else slice(1), at[1])
            prior = Mixture.lift(shapes.map_parts(lambda value: _part(value, *at)), 4)
            if centres is not None:
                prior = prior.shifted(_part(centres, *at) + sliced(offset, index), data.link)
            formula = partial(table.log_marginal, index) if table else mixture_log_marginal
            with np.errstate(all="ignore"):
                terms = formula(data[index], prior) * sample.weights[index]
            return terms.sum(axis=-1, keepdims=True) if alike else terms

        each = 2 * len(shapes.weights) if table else marginal_cost(data, shapes)
        each *= shapes.batch_shape[0] * (1 if centres is None else len(centres))
        parts, spans = blocks(len(groups), each * count // 2), blocks(count, each // 2)
        pieces = iter(in_parallel(block, [(some, span) for some in parts for span in spans]))
        found = np.block([[next(pieces) for _ in spans] for _ in parts])
        return np.fmax(found.sum(axis=-1, keepdims=True) if alike else found, -1e100)

    def _of_normals(
        self, rows: FloatArray, groups: IntArray, shapes: Mixture, centres: FloatArray | None
    ) -> FloatArray:
        """The same for `_normal_rows`, in place: about four times as quick."""
        unit, many = self.data_scale.unit[groups, None], len(self.base) > 1

        def laid(values: FloatArray) -> FloatArray:
            return (values.mT if many else values).astype(rows.dtype)

        loc = stack_rows([part.mean() for part in shapes.parts])[:, None]
        loc = laid((loc if centres is None else loc + centres) / unit)
        spread = laid(stack_rows([part.var() * (2 / unit**2) for part in shapes.parts]))[:, None]
        log_shares, weights = laid(log(shapes.weights))[:, None], self.sample.weights

        def block(some: slice) -> FloatArray:
            at = (..., some) if many else (..., some, slice(None))
            x, noise, *rule = rows.take(groups[some], -1) if many else rows
            variance, terms = noise + spread[at], x - loc[at]
            log_seen = _log_seen(rule, log_shares[at], loc[at], variance) if rule else None
            terms *= terms
            terms /= variance
            height = np.log(variance, out=variance)
            height *= -0.5
            height += log_shares[at]
            top = np.subtract(height, terms, out=terms).max(axis=0)
            terms -= top
            top += np.log(np.exp(terms.clip(-80, 0, out=terms), out=terms).sum(axis=0))
            top = (top if log_seen is None else top - log_seen).astype(float)
            own = weights[groups[some]].T.copy() if many else weights
            return np.einsum("csnp,np->csp" if many else "cspn,pn->csp", top, own)

        each = loc[..., 0, 0].size * self.sample.shape[1] * rows.itemsize // 32
        found = np.concatenate(in_parallel(block, blocks(len(groups), each)), axis=-1)[..., None]
        return found - self.data_scale.count[groups, None] * np.log(np.sqrt(np.pi) * unit)

    @cached_property
    def _normal_rows(self) -> FloatArray | None:
        """Estimates, twice their variances and any selection rule, in each group's own unit.

        A few rows need only single precision. NumPy is quick along the last axis, so that is the
        groups' if there are several.
        """
        sample, scale, data = self.sample, self.data_scale, self.sample.data
        plain = data.unselected
        if not (plain.gaussian and plain.additive) or sample.covariates is not None:
            return None
        base, unit = self.base[:, None], scale.unit[:, None]
        x, se = (plain.observed - base) / unit, sample.approximation.se / unit
        largest = np.maximum(np.abs(x), se).max(axis=1) * scale.unit
        few = scale.count.max() <= MANY_ROWS and (largest < _SINGLE_RANGE * scale.finest).all()
        columns = [x, 2 * se**2]
        if data.selected:
            if not few:  # the chance of being seen would have too few digits
                return None
            *limits, chance = (data.columns[name] for name in SelectionRule._fields)
            columns += [*np.clip((np.array(limits) - base) / unit, -_FAR, _FAR), chance]
        rows = np.array(columns, np.float32 if few else float)
        return rows.mT.copy() if len(base) > 1 else rows


def _log_seen(
    rule: list[FloatArray], log_shares: FloatArray, loc: FloatArray, twice_variance: FloatArray
) -> FloatArray:
    """The log chance that a mixture's row is seen, to six digits."""
    (low, high, chance), sharpness, beyond = rule, np.sqrt(2 / twice_variance), 0.0
    for limit, side in ((low, -1), (high, 1)):
        if (side * limit).min() < _FAR / 2:
            z = ((loc - limit) * (side * sharpness)).clip(-12, 12)
            smaller = np.exp(z * z * -0.5) * mills_ratio(np.abs(z, dtype=np.float32))
            beyond = beyond + (np.exp(log_shares) * np.abs((z > 0) - smaller)).sum(axis=0)
    return np.log(chance + (1 - chance) * beyond + 1e-35)


def _part(values: FloatArray, problems: IntArray | slice, rows: slice) -> FloatArray:
    """Of an array whose last two axes may each have one value for all."""
    values = values[..., problems, :] if values.shape[-2] > 1 else values
    return values[..., rows] if values.shape[-1] > 1 else values
