"""The dual of maximum entropy on a finite set of weighted nodes.

It has its own Newton loop because the failures matter as much as the minimum: where there is none,
the steps must show whether the statements are infeasible or are met only in a limit. Moments far
out in a tail also differ by a hundred orders of magnitude, which only a square root can hold.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...numerics.arrays import BoolArray, FloatArray, log_sum_exp


@dataclass(frozen=True)
class Dual:
    """Node i has mass exp(log_weights[i] + multipliers @ gaps[:, i] - entropy).

    "infeasible" comes with proof: every node is on one side of a plane through the target.
    "edge" means that the target is met only in the limit, by the nodes of `face`.
    """

    status: Literal["solved", "edge", "infeasible", "stalled"]
    multipliers: FloatArray
    entropy: float
    mass: FloatArray
    face: BoolArray | None = None


def independent(gaps: FloatArray) -> BoolArray:
    """A mask of the constraints (rows) that do not follow from the ones before them."""
    evened = gaps / (1 + np.abs(gaps).max(0, initial=0))
    keep, basis = np.zeros(len(gaps), bool), np.empty((0, gaps.shape[1]))
    for k, row in enumerate(evened):
        rest = row - (basis @ row) @ basis
        rest -= (basis @ rest) @ basis
        if np.linalg.norm(rest) > 1e-11 * np.linalg.norm(row):
            keep[k], basis = True, np.vstack([basis, rest / np.linalg.norm(rest)])
    return keep


@np.errstate(all="ignore")
def minimise_dual(
    gaps: FloatArray, log_weights: FloatArray, start: FloatArray | None = None
) -> Dual:
    """Damped Newton steps on log Z. `gaps` (constraints, nodes) are functions less targets."""

    def log_total(multipliers: FloatArray) -> float:
        return float(np.nan_to_num(log_sum_exp(log_weights + multipliers @ gaps), nan=np.inf))

    multipliers = np.zeros(len(gaps))
    if start is not None and log_total(start) < log_total(multipliers):
        multipliers = start
    height, last = log_total(multipliers), np.inf
    for _ in range(200):
        tilt = multipliers @ gaps
        mass = np.exp(log_weights + tilt - height)
        if not len(gaps):
            return Dual("solved", multipliers, height, mass)
        if (tilt < -1e-13 * (np.abs(multipliers) @ np.abs(gaps))).all():
            return Dual("infeasible", multipliers, -np.inf, mass)
        step, promise = _newton_step(gaps, mass)
        if promise < 1e-13:
            # Inside the hull the steps vanish. On its edge each still drains the same nodes.
            drained = step @ gaps < -1e-2
            if last / 10 < promise < 100 * mass[drained].sum() < 1e-8:
                return Dual("edge", multipliers, height, mass, ~drained)
            met = (np.abs(gaps @ mass) <= 1e-9 * (np.abs(gaps) @ mass)).all()
            if met and (promise < 1e-27 or promise > 0.5 * last):
                return Dual("solved", multipliers, height, mass)
        last, length = promise, min(1.0, 1e3 * max(1, abs(height)) / promise)
        rounding = 1e-14 * (1 + abs(height) + mass @ np.abs(tilt))
        for _ in range(200):
            if (lower := log_total(multipliers + length * step)) < (
                height - 1e-4 * length * promise + rounding
            ):
                break
            length /= 3
        if length * promise < 1e-30:
            break
        multipliers, height = multipliers + length * step, lower
    plane = _separating_plane(gaps)
    if plane is None:
        return Dual("stalled", multipliers, height, mass)
    return Dual("infeasible", plane, -np.inf, mass)


def _separating_plane(gaps: FloatArray) -> FloatArray | None:
    """Multipliers that tilt every node down, by a linear programme; None if there are none."""
    from scipy.optimize import linprog

    unit = np.array([np.quantile(row[row > 0], 0.1) for row in np.abs(gaps)])
    nodes = gaps.T / unit
    nodes /= np.abs(nodes).max(1, keepdims=True) + 1e-300
    margin = np.eye(len(gaps) + 1)[-1]
    rows = np.hstack([nodes, np.ones((len(nodes), 1))])
    found = linprog(-margin, rows, np.zeros(len(nodes)), bounds=(-1, 1)).x
    if found is None or not (nodes @ found[:-1] < 0).all():
        return None
    return found[:-1] / unit


def _newton_step(gaps: FloatArray, mass: FloatArray) -> tuple[FloatArray, float]:
    """The step and the fall that it promises, from a square root of the covariance."""
    mean = gaps @ mass
    spread = (gaps - mean[:, None]) * np.sqrt(mass)
    unit = np.linalg.norm(spread, axis=1) + np.abs(mean) + 1e-150
    root = np.linalg.qr((spread / unit[:, None]).T, mode="r")
    _, strengths, directions = np.linalg.svd(root)
    strengths = np.pad(strengths, (0, len(gaps) - len(strengths)))
    along = directions @ (mean / unit)
    scaled = along / (strengths**2 + 1e-22)
    return -(scaled @ directions) / unit, float(scaled @ along)
