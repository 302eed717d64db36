"""An error that the rows share, which no number of them averages away.

Rows whose errors are correlated put the prior's centre just off 0, and with thousands of rows
taken as independent that would give every one of them a sign. No data can tell this from a small
effect that all rows really have, so the centre's uncertainty is widened until it covers both.
Posterior means stay as they are.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...numerics.arrays import TINY
from ...numerics.quadrature import normal_rule
from ..nodes import GroupNote, Nodes
from ..sample import DataScale
from ..signs.z_scores import may_share_errors

_COVER = 1.25  # the least spread about a small centre, in units of that centre
_BLOCK = 50  # rows that may share one error, as variants in linkage do
_SMALL = 0.3, 0.45  # the least and the most that a shared error may reach, in standard errors
NOTE = (
    "the centre is so near 0 that an error which the rows share could explain it, and the "
    "intervals allow for that; if their errors are independent, say --independent"
)


def note_on(before: Sequence[Nodes], after: Sequence[Nodes], data_scale: DataScale) -> GroupNote:
    """For the groups where it made a difference that a reader would see."""
    added = sum(
        (old.weights.sum(axis=0) * (new.covariance - old.covariance)[..., 0, 0]).sum(axis=0)
        for old, new in zip(before, after, strict=True)
    )
    return GroupNote(added > (0.05 * data_scale.noise) ** 2, NOTE)


def with_shared_error(nodes: Nodes, data_scale: DataScale) -> Nodes:
    """The nodes with any small centre made uncertain; themselves, if none has one."""
    if not (many := may_share_errors(data_scale.count)).any():
        return nodes
    moments = [np.broadcast_arrays(w, p.mean(), p.var()) for w, p in nodes.shapes.split()]
    shape = nodes.coefficients.shape[:-1]
    weights, means, variances = (
        np.concatenate([np.broadcast_to(own, (len(own), *shape)) for own in column])
        for column in zip(*moments, strict=True)
    )
    # Only the components within the noise of 0 have a sign that is in question.
    means = means + nodes.coefficients[..., 0]
    weights = weights * np.exp(-(means**2 + variances) / (2 * data_scale.noise**2)) + TINY
    centre = np.average(means, axis=0, weights=weights)
    variance = np.average(variances + (means - centre) ** 2, axis=0, weights=weights)

    reach = data_scale.noise * np.clip(3 * np.sqrt(_BLOCK / data_scale.count), *_SMALL)
    small = np.exp(-(np.minimum(np.abs(centre) / reach, 10) ** 4))
    lacking = (_COVER * centre) ** 2 - variance - nodes.covariance[..., 0, 0]
    added = np.maximum(lacking, 0) * small * many
    if not (added > 1e-3 * variance).any():
        return nodes
    covariance = np.array(nodes.covariance)
    covariance[..., 0, 0] += added
    if len(nodes.offsets) > 1:
        return replace(nodes, covariance=covariance)
    offsets, shares = normal_rule(2)
    weights = shares[:, None, None] * nodes.weights
    return replace(nodes, covariance=covariance, offsets=offsets, weights=weights)
