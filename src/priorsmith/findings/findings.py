"""What a fit says of a batch of groups, beyond their priors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from ..distributions import Distribution
from ..estimation.coding import linear_design, slope_names
from ..estimation.learn import FittedGroups, Plan
from ..estimation.nodes import AnyNodes, GroupNote, NodePriors, Nodes, RowDesign
from ..estimation.request import Request
from ..estimation.sample import TrainingSet
from ..numerics.arrays import FloatArray, present
from ..numerics.caching import cached_property
from .checks import check_fit
from .overall import OverallTerm, overall_terms

_SHOWS_ITS_WIDTH = 200  # rows


class Findings:
    """Whatever needs the rows is a cached property here, so that it can outlast them."""

    def __init__(self, batch: FittedGroups, plan: Plan, request: Request) -> None:
        self.batch, self.request = batch, request
        # A user's own method may not pickle.
        self.plan = plan._replace(solve=cast(Any, None), treatments=None)

    @cached_property
    def hyperposterior(self) -> Mapping[str, Distribution]:
        """A batch of distributions for each hyperparameter, if they were integrated."""
        found = self.batch.solution.hyperposterior
        return {} if found is None else found.distributions()

    @cached_property
    def values(self) -> Mapping[str, FloatArray]:
        """The hyperparameters; integrated ones are posterior medians."""
        solution = self.batch.solution
        if self.hyperposterior:
            return {name: own.median() for name, own in self.hyperposterior.items()}
        if "mean" in solution.values or not self.plan.adaptive:
            return solution.values
        return {**_typical_prior(self.batch, self.request), **solution.values}

    @cached_property
    def overall(self) -> Mapping[str, OverallTerm]:
        return overall_terms(self.batch, self.plan, self.request)

    @cached_property
    def noise(self) -> Mapping[str, FloatArray]:
        """The rule of any selection that was weighed; or else the width of the central z values."""
        training, selection = self.batch.training, self.batch.solution.selection
        found: dict[str, FloatArray] = {}
        if training.data.event_shape:
            return found
        if selection is not None:
            rule = {f"selection_{name}": own for name, own in selection.rule._asdict().items()}
            found = {"selection_probability": selection.probability, **rule}
            if (selection.probability > 0.5).any():
                return found
        enough = training.data.signed and training.data_scale.count.min() >= _SHOWS_ITS_WIDTH
        if enough and training.scores.share(-1.5, 1.5).min() > 0.15:  # or none could be null
            found["z_width"] = training.scores.central_width()
        return found

    @cached_property
    def notes(self) -> Sequence[GroupNote]:
        if self.batch.training.data.event_shape:
            return self.batch.solution.notes
        return check_fit(self.batch, self.plan, self.request)

    def release_rows(self) -> None:
        """Work everything out now, and let go of the rows."""
        for name in dir(type(self)):
            if isinstance(getattr(type(self), name), cached_property):
                getattr(self, name)
        solution = replace(self.batch.solution, hyperposterior=None)
        self.batch = FittedGroups(self.batch.groups, TrainingSet(None), solution)


def _typical_prior(batch: FittedGroups, request: Request) -> dict[str, FloatArray]:
    """The mean and sd of each group's prior, at the middle of its covariates; and their slopes.

    They are posterior medians. The moments of the prior for a new unit would not serve: on a few
    rows they come from the far tail of the hyperprior.
    """
    nodes, sample = batch.solution.nodes, batch.training.working
    places = np.arange(len(batch.groups))
    design = RowDesign(places)
    if slopes := slope_names(request.terms):
        middle = np.median(linear_design(request.terms, present(sample.columns)), axis=1)
        design = RowDesign(places, middle)
    layers = NodePriors([*map(_at_middle_centre, nodes)], sample.data.link, design).layers_of(
        places
    )
    weights, means, sds = np.hstack(
        [
            np.reshape(np.broadcast_arrays(own, priors.mean(), priors.std()), (3, -1, len(places)))
            for own, priors in layers
        ]
    )
    lines = (own for own in nodes if isinstance(own, Nodes))
    coefficients = np.sum([np.einsum("mjg,jgk->kg", n.weights, n.coefficients) for n in lines], 0)
    return {
        "mean": _middle(means, weights),
        "sd": _middle(sds, weights),
        **dict(zip(slopes, coefficients[1:], strict=False)),  # a constant has no slope
    }


def _at_middle_centre(nodes: AnyNodes) -> AnyNodes:
    """A few centres have the right variance, but none of them need be near the median."""
    if not isinstance(nodes, Nodes):
        return nodes
    return replace(nodes, offsets=np.zeros(1), weights=nodes.weights.sum(axis=0, keepdims=True))


def _middle(values: FloatArray, weights: FloatArray) -> FloatArray:
    """The mean of the middle fifth, on the first axis: a median that does not jump among nodes."""
    order = np.argsort(values, axis=0)
    values, weights = (np.take_along_axis(own, order, 0) for own in (values, weights))
    shares = np.diff(np.clip(np.cumsum(weights, axis=0), 0.4, 0.6), axis=0, prepend=0.4) / 0.2
    return (np.where(shares > 0, values, 0) * shares).sum(axis=0)
