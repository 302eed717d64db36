"""The default's parametric candidates, fitted and integrated side by side."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...numerics.arrays import FloatArray, IntArray
from ...numerics.newton import Optimum, inverse_root
from ..nodes import Nodes
from ..parametric.hyperparameters import Centre, Parametric
from ..parametric.integration import QuadratureGrid, condensed, integrate, pruned, standard_grid
from ..parametric.marginal_likelihood import MarginalLikelihood
from ..parametric.search import climb, with_centres
from ..parametric.specification import make_model
from ..request import Request
from ..sample import DataScale, TrainingSet
from ..thresholds import MANY_ROWS
from . import candidates

LEAST_WEIGHT = 2e-4  # of a node
_SETTLED = 1e-4  # nats from a mode
_VAGUENESS = 4.0  # the sd of the hyperprior on the centre, in units of the data's spread


def slope_cost(data_scale: DataScale) -> FloatArray:
    """About what one coefficient takes from the log evidence."""
    return np.log(_VAGUENESS * np.sqrt(data_scale.count))


@dataclass(frozen=True, eq=False)
class LaplaceFits:
    """One family's candidates at their modes on the sketch. Arrays are (candidates, groups)."""

    training: TrainingSet
    model: MarginalLikelihood
    shapes: tuple[candidates.Shape, ...]
    optimum: Optimum
    log_probabilities: FloatArray

    @classmethod
    def smooth(cls, training: TrainingSet, request: Request) -> Self:
        shapes = candidates.smooth(training.data.link)
        log_probabilities = np.log(candidates.smooth_probabilities(shapes, training.data_scale))
        family = candidates.smooth_shapes(training.data)
        if request.symmetric:
            family = replace(family, centre=Centre(free=False))
        return cls._at_modes(family, shapes, log_probabilities, training, request)

    @classmethod
    def with_nulls(cls, training: TrainingSet, request: Request, charge: FloatArray) -> Self:
        shapes = candidates.with_nulls(training.data, training.data_scale)
        log_probabilities = (
            np.log(candidates.null_probabilities(shapes, training.data_scale)) - charge
        )
        family = candidates.null_shapes(training.data, shapes)
        return cls._at_modes(family, shapes, log_probabilities, training, request)

    @classmethod
    def _at_modes(
        cls,
        family: Parametric,
        shapes: tuple[candidates.Shape, ...],
        log_probabilities: FloatArray,
        training: TrainingSet,
        request: Request,
    ) -> Self:
        data_scale, sketch = training.data_scale, training.sketch
        if request.symmetric:
            log_probabilities = np.where(
                [[s.symmetric] for s in shapes], log_probabilities, -np.inf
            )
        model = make_model(family, sketch, data_scale, request, bayes=True, vagueness=_VAGUENESS)
        axes = (
            candidates.wary_of_zero(
                model.axes[0],
                shapes[0].name != "mostly-null",
                sketch.data.hyperprior_link,
                data_scale.count,
            ),
            *model.axes[1:],
        )
        model = replace(model, axes=axes, fixed={"choice": np.arange(len(shapes))[:, None]})
        typical = np.stack([axis.coordinate(axis.typical) for axis in axes], axis=-1)
        scan = np.tile(typical, (4, 1, 1, 1))
        scan[:3, ..., 0] += np.array([-2.2, -1, 0])[:, None, None]
        scan[3, ..., 0] = np.log(
            np.maximum(data_scale.reach / np.sqrt(data_scale.count), 2 * data_scale.unit)
        )
        points = np.repeat(with_centres(model, scan, several=False)[0], len(shapes), axis=1)
        if model.intercept and sketch.covariates is None:
            points[:, 1:, :, -1] = 0  # the robust centre, which an outlier does not drag
        best = model.objective(points).argmax(axis=0)[None, ..., None]
        optimum = climb(
            model,
            np.take_along_axis(points, best, 0)[0],
            tolerance=_SETTLED if sketch is training.working else 0.01,
            steps=25,
        )
        return cls(training, model, shapes, optimum, log_probabilities)

    @property
    def scores(self) -> FloatArray:
        """Laplace's estimate of each one's log evidence."""
        sds = np.diagonal(inverse_root(-self.optimum.hessian), axis1=-2, axis2=-1)
        sds = np.minimum(sds, [3] + [np.inf] * (sds.shape[-1] - 1))
        return (
            self.optimum.value + np.log(sds * np.sqrt(2 * np.pi)).sum(-1) + self.log_probabilities
        )

    def refined(self, running: IntArray) -> tuple[MarginalLikelihood, Optimum]:
        """These candidates at their modes on the full sample."""
        model = replace(self.model, fixed={"choice": running[:, None]})
        optimum = Optimum(*(column[running] for column in self.optimum))
        if model.sample is self.training.working:
            return model, optimum
        model = model.on(self.training.working)
        return model, climb(model, optimum.point, tolerance=_SETTLED, steps=25)

    def integrated(self, least: FloatArray) -> "IntegratedFits | None":
        """Those that score at least this much, if there are any."""
        alive = self.scores > least
        running = np.flatnonzero(alive.any(axis=1))
        if not len(running):
            return None
        model, optimum = self.refined(running)
        many = self.training.count > MANY_ROWS
        rules = [
            standard_grid(-4.2, 3.3, 7),
            *[standard_grid(-2.5, 2.5, 5)] * (len(model.axes) - 1),
        ]
        centres = 3 if many or model.sample.data.link.linear else 5
        steps = (1 if many else 2) * (1 if model.sample.covariates is None else 3)
        grid = integrate(model, optimum, rules, centres=centres, steps=steps)
        log_probabilities = np.where(alive, self.log_probabilities, -np.inf)[running]
        grid = replace(grid, log_weights=grid.log_weights + log_probabilities)
        return IntegratedFits(model, [self.shapes[i].name for i in running], grid, many)


@dataclass(frozen=True, eq=False)
class IntegratedFits:
    model: MarginalLikelihood  # its fixed `choice` lists the candidates
    names: list[str]
    grid: QuadratureGrid  # with the batch (candidates, groups), and their probabilities included
    many_rows: bool

    def nodes(self, log_total: FloatArray) -> list[Nodes]:
        """All the candidates as one set of nodes, less those of negligible weight; or none."""
        grid, kept, choices = self.grid, [], []
        leading = (grid.log_evidence - log_total).max(axis=1) > np.log(LEAST_WEIGHT)
        for i in np.flatnonzero(leading):
            own = QuadratureGrid(
                grid.point[:, i], grid.covariance[:, i], grid.offsets, grid.log_weights[:, :, i]
            )
            own = condensed(own, len(self.model.axes)) if self.many_rows else own
            kept.append(pruned(own, log_total, LEAST_WEIGHT))
            choices += [self.model.fixed["choice"][i]] * len(kept[-1][0].point)
        if not choices:
            return []
        point = np.concatenate([own.point for own, _ in kept])
        covariance = np.concatenate([own.covariance for own, _ in kept])
        weights = np.concatenate([weights for _, weights in kept], axis=1)
        model = replace(self.model, fixed={"choice": np.array(choices)})
        return [model.nodes(point, covariance, kept[0][0].offsets, weights)]
