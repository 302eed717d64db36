"""The evidence for each of the default's parametric candidates, and the nodes that stand for it.

Each pair of a candidate and a group is a problem of its own, which is worked on until its integral
is settled or its candidate is hopeless. So a group's answer does not depend on the others.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...numerics.arrays import FloatArray, Floats, IntArray, log_sum_exp, normalise, present
from ...numerics.newton import least_squares
from ...numerics.quadrature import normal_rule
from ...numerics.special import LOG_ROOT_2PI
from ..nodes import Nodes
from ..parametric.hyperparameters import SCALE, Centre, Parametric
from ..parametric.marginal_likelihood import CoefficientPrior, MarginalLikelihood
from ..parametric.specification import make_model
from ..request import Request
from ..sample import DataScale, TrainingSet
from ..thresholds import MANY_ROWS
from .candidates import Candidates, ScalePrior, TailWeight
from .grouped_rows import GroupedRows
from .scale_grid import Refinement, ScaleGrid

LEAST_WEIGHT = 2e-4  # of a node
_HOPELESS = 9.0  # nats behind the best candidate
_VAGUENESS = 4.0  # the sd of the hyperprior on the centre, in units of the data's spread
_MOST_ROUNDS = 12
_STENCIL = np.sqrt(3) * np.array([-1.0, 0.0, 1.0])  # Gauss-Hermite's three nodes
# Where the spread follows a power of the se, each shape is tried with each of these.
_POWERS = np.linspace(-1.5, 1.5, 13)
_POWER_SD = 0.5


def slope_cost(data_scale: DataScale) -> FloatArray:
    """About what one coefficient takes from the log evidence."""
    return np.log(_VAGUENESS * np.sqrt(data_scale.count))


class Problems(NamedTuple):
    shape: IntArray
    group: IntArray
    power: FloatArray
    log_probability: FloatArray

    def take(self, some: IntArray) -> "Problems":
        return Problems._make(column[some] for column in self)


class Integrals(NamedTuple):
    problems: Problems
    grid: ScaleGrid
    log_weights: FloatArray  # (nodes, problems); their sum is the evidence times the probability

    def take(self, some: IntArray) -> "Integrals":
        problems, grid, log_weights = self
        return Integrals(problems.take(some), grid.take(some), log_weights.take(some, axis=1))

    @classmethod
    def joined(cls, pieces: list[Self]) -> Self:
        problems, grids, log_weights = zip(*pieces, strict=True)
        return cls(
            Problems._make(map(np.concatenate, zip(*problems, strict=True))),
            ScaleGrid._make(np.concatenate(own, axis=1) for own in zip(*grids, strict=True)),
            np.concatenate(log_weights, axis=1),
        )


@dataclass(frozen=True, eq=False)
class CandidateModel:
    """Candidates that share their hyperpriors: all the smooth ones, or all those with nulls."""

    candidates: Candidates
    model: MarginalLikelihood  # for its coefficients: their design, their prior and their base
    scale_prior: ScalePrior
    sketch: GroupedRows
    working: GroupedRows

    @classmethod
    def of(cls, candidates: Candidates, training: TrainingSet, request: Request) -> Self:
        data_scale, smooth, sample = training.data_scale, candidates.smooth, training.working
        first = training.sketch if sample.covariates is None else sample
        centre = Centre(free=smooth and not request.symmetric)
        family = Parametric("auto", candidates.build, (SCALE,), centre)
        model = make_model(family, first, data_scale, request, bayes=True, vagueness=_VAGUENESS)
        link, typical = sample.data.hyperprior_link, model.axes[0].typical
        working = GroupedRows(sample, data_scale, model.base)
        return cls(
            candidates.symmetric() if request.symmetric else candidates,
            model,
            ScalePrior.of(typical, smooth, link, data_scale.count),
            working if first is sample else GroupedRows(first, data_scale, model.base),
            working,
        )

    def integrals(self, best: FloatArray, sketch_offset: float = 0.0) -> Integrals:
        """Those that may come near the `best` log evidence known for their group.

        A good prior's log likelihood on the sketch is higher by about the offset.
        """
        problems, grid = self._start()
        if self.sketch is not self.working:
            error = 5e-4 * self.model.data_scale.count.max()  # a sketch errs a little in each row
            rough = self._settled(self.sketch, problems, grid, best + sketch_offset, error)
            problems, grid, _ = rough
            if not len(problems.group):
                return rough
        return self._settled(self.working, problems, grid, best, 0.0)

    def log_evidence(self, integrals: Integrals) -> FloatArray:
        """(shapes, groups), with their probabilities."""
        found = np.full(self.candidates.log_probabilities.shape, -np.inf)
        np.logaddexp.at(found, integrals.problems[:2], log_sum_exp(integrals.log_weights))
        return found

    def _start(self) -> tuple[Problems, ScaleGrid]:
        """Every problem, with scales from well under the rows' spread to beyond it."""
        model, data_scale, typical = self.model, self.model.data_scale, self.model.axes[0].typical
        powers = np.zeros(1) if model.spread_coding is None else _POWERS
        log_shares = np.log(normalise(-((powers[:, None] / _POWER_SD) ** 2) / 2)[0][:, 0])
        log_probabilities = self.candidates.log_probabilities[..., None] + log_shares
        shape, group, power = at = np.nonzero(log_probabilities > -np.inf)
        widest = np.maximum(data_scale.reach / np.sqrt(data_scale.count), 2 * typical)
        doubt = 3 / np.sqrt(data_scale.count)
        least = np.log(typical) - (1.6 if self.candidates.smooth else 2.7) - doubt / 2
        grid = ScaleGrid.spanning(least, np.log(widest) + doubt)
        if model.prior:
            means, root = self._first_coefficients(np.exp(grid.log_scales))
            grid = grid._replace(root=root).take(group)
            grid = grid._replace(mean=means[self.candidates.tails[shape], :, group].swapaxes(0, 1))
        else:
            grid = grid.take(group)
        return Problems(shape, group, powers[power], log_probabilities[at]), grid

    def _first_coefficients(self, scales: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Least squares at each scale, for each `TailWeight`; and its covariance's root."""
        model, sample, x = self.model, self.model.sample, self.model.design
        estimate, se, _ = sample.approximation
        y, variance = estimate - sample.offset - model.base[:, None], se**2 + scales[..., None] ** 2
        precision = sample.weights / variance
        plain, root = least_squares(x, y, precision)
        # A short-tailed shape sits midway between the rows' ends, to which their skewness points.
        left = y - np.einsum("gnk,sgk->sgn", x, plain)
        square = (precision * left**2).sum(axis=-1) / precision.sum(axis=-1) + scales**2 / 100
        midway = least_squares(x, y + left * (left**2 / (2 * square[..., None])), precision)[0]
        # Heavy tails keep an outlier from dragging the centre, as Cauchy's weights do.
        left = y - (model.data_scale.origin - model.base)[:, None]
        for _ in range(1 if sample.covariates is None else 3):
            robust = least_squares(x, y, sample.weights / (variance + left**2 / 3))[0]
            left = y - np.einsum("gnk,sgk->sgn", x, robust)
        return np.array([midway, plain, robust]), root

    def _settled(
        self, rows: GroupedRows, problems: Problems, grid: ScaleGrid, best: FloatArray, error: float
    ) -> Integrals:
        """Move each grid until it fits. The rows' log likelihoods may be out by `error`."""
        done, best = [], best.copy()
        for turn in range(_MOST_ROUNDS):
            groups = problems.group
            # Steps must shorten, since nothing checks that they go uphill.
            most = np.maximum(0.3 * 0.6**turn * rows.data_scale.count[groups], 2)
            density, step = self._over_coefficients(rows, problems, grid, most)
            density += self.scale_prior.take(groups).log_density(grid.log_scales)
            density += problems.log_probability
            grid, log_weights = step.grid, density + grid.log_spacings
            peak, surely = grid.peak(density), (density - step.gain).max(axis=0)
            volume = np.log(peak.sd) + LOG_ROOT_2PI
            # A grid that is still moving may yet lose what it has, so it leads only for this turn.
            np.maximum.at(leading := best.copy(), groups, surely + volume)
            change = (normalise(log_weights)[0] * step.change).sum(axis=0)
            # A parabola may promise too little, the more so the coarser it is.
            hope = peak.height - surely + 2 * change + (peak.spacing / peak.sd) ** 2 / 8
            if turn < 2:  # and narrow humps fit badly until they are nearly in place
                hope += most * (self.candidates.tails[problems.shape] == TailWeight.SHORT)
            behind = leading[groups] - (peak.height + volume + hope)
            # A candidate of little weight need not be as exact, nor one that is slow to settle.
            ease = turn + np.maximum(behind, 0)
            settled = (change < 0.3 * (1 + ease)) & grid.resolves(peak, 1 + 0.1 * ease)
            settled |= turn == _MOST_ROUNDS - 1
            alive = behind < _HOPELESS + error
            ready, going = np.flatnonzero(alive & settled), np.flatnonzero(alive & ~settled)
            done.append(Integrals(problems, grid, log_weights).take(ready))
            np.maximum.at(best, groups[ready], (surely + volume)[ready])
            if not len(going):
                break
            problems, grid = problems.take(going), grid.moved_to(peak).take(going)
        return Integrals.joined(done)

    def _over_coefficients(
        self, rows: GroupedRows, problems: Problems, grid: ScaleGrid, most: FloatArray
    ) -> tuple[FloatArray, Refinement]:
        """The log likelihood at each scale, with the coefficients integrated out.

        Three values across each row's centre make a parabola, and the parabolas a better normal.
        """
        if self.model.prior is None:
            density = self._log_likelihoods(rows, problems, grid.log_scales, None)[0, ..., 0]
            return density, Refinement(grid, 0.0, 0.0, 0.0)
        x, prior, groups = self.model.design[problems.group], self.model.prior, problems.group
        spread = np.einsum("spij,pnj->spni", grid.root, x)
        sd = np.sqrt(np.einsum("...i,...i->...", spread, spread))
        if x.shape[1] > 1:  # with no intercept, a row's centre may not move at all
            sd = np.maximum(sd, 1e-3 * sd.max(axis=-1, keepdims=True))
        centres = np.einsum("pnk,spk->spn", x, grid.mean) + _STENCIL[:, None, None, None] * sd
        below, middle, above = self._log_likelihoods(rows, problems, grid.log_scales, centres)
        prior = CoefficientPrior(prior.rows[groups], prior.mean[groups], prior.sd[groups])
        density, gradient, hessian = prior.local(grid.mean)
        gradient += np.einsum("spn,pnk->spk", (above - below) / (2 * _STENCIL[2] * sd), x)
        # A mixture can leave a parabola upside down.
        bend = (2 * middle - below - above).clip(0) / (_STENCIL[2] * sd) ** 2
        step = grid.step(gradient, np.einsum("spn,pni,pnj->spij", bend, x, x) - hessian, most)
        return density + np.einsum("spn->sp", middle) + step.gain + step.log_volume, step

    def _log_likelihoods(
        self, rows: GroupedRows, problems: Problems, log_scales: FloatArray, at: FloatArray | None
    ) -> FloatArray:
        groups, coding = problems.group, self.model.spread_coding
        shapes = self.candidates.build(problems.shape[None], np.exp(log_scales), groups)
        shapes = shapes.map_parts(lambda value: value[..., None])
        if coding is not None:
            relative = present(rows.sample.data.log_se)[groups] + coding[groups, :1]
            shapes = shapes.stretched(np.exp(problems.power[:, None] * relative))
        return rows.log_likelihoods(groups, shapes, at)

    def nodes(self, integrals: Integrals, log_total: FloatArray) -> list[Nodes]:
        """One set of nodes, weighed against each group's total; or none, if all are slight."""
        model, groups = self.model, np.arange(len(log_total))
        order = integrals.problems.group.argsort(kind="stable")
        problems, grid, log_weights = integrals.take(order)
        columns = grid.thinned(log_weights - log_total[problems.group])
        problem, node = np.nonzero(columns[0].T >= LEAST_WEIGHT)
        if not len(node):
            return []
        weights, log_scales, mean, covariance = (column[node, problem] for column in columns)
        problems = problems.take(problem)
        offsets, shares = self._centres(problems, log_scales, mean, covariance)
        rank = np.arange(len(node)) - np.searchsorted(problems.group, groups)[problems.group]

        def by_group(values: NDArray[Any], idle: Floats = 0) -> NDArray[Any]:
            """(nodes, groups, ...). A group with fewer nodes than another has idle ones."""
            table = np.full((rank.max() + 1, len(groups), *values.shape[1:]), idle, values.dtype)
            table[rank, problems.group] = values
            return table

        scales, coding = by_group(np.exp(log_scales), self.scale_prior.unit), present(model.coding)
        shapes = self.candidates.build(by_group(problems.shape), scales, groups)
        coefficients = np.einsum("gik,ngk->ngi", coding, by_group(mean))
        coefficients[..., 0] += model.base
        nodes = Nodes(
            shapes.only(shapes.weights.max(axis=(1, 2)) > 0),
            coefficients,
            np.einsum("gik,ngkl,gjl->ngij", coding, by_group(covariance), coding),
            offsets,
            np.array([by_group(share * weights) for share in shares]),
        )
        if model.spread_coding is not None:
            nodes = replace(nodes, spread=by_group(problems.power)[..., None] * model.spread_coding)
        return [nodes]

    def _centres(
        self, problems: Problems, log_scales: FloatArray, mean: FloatArray, covariance: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The offsets at which each node's centre is integrated, and their shares."""
        sample, prior, groups = self.working.sample, self.model.prior, problems.group
        if prior is None:
            return normal_rule(1)
        if sample.covariates is not None:
            return normal_rule(3)
        if sample.data.additive or self.model.data_scale.count.max() > MANY_ROWS:
            return normal_rule(2)
        # With rare events or selection, a centre's posterior is far from normal.
        offsets, shares = normal_rule(5)
        centres = mean + offsets[:, None, None] * np.sqrt(covariance[..., 0])
        found = self._log_likelihoods(self.working, problems, log_scales[None], centres[:, None])
        density = found[:, 0] - ((centres - prior.mean[groups]) / prior.sd[groups]) ** 2 / 2
        return offsets, normalise(density[..., 0] + (np.log(shares) + offsets**2 / 2)[:, None])[0]
