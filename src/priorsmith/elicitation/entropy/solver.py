"""Maximum entropy on a continuum or on endless integers, by nodes that adapt to the answer.

A grid that stops somewhere makes every problem look solvable. So an answer counts only if its own
formula puts nothing that matters beyond the grid, as far out as floating point can look.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...errors import InputError
from ...numerics.arrays import BoolArray, FloatArray, IntArray, log
from ...numerics.caching import cached_property
from ...numerics.links import Link
from ...numerics.polynomials import polynomial_at, powers_through
from ...numerics.quadrature import PANEL_NODES, panel_rule
from ...numerics.roots import solve_increasing
from .dual import Dual, independent, minimise_dual
from .moment_constraints import MomentConstraint, gaps_at

MOST_INTEGERS = 2_000_000
MOST_PANELS = 20_000
_REACHES = (60, 1e3, 1e6, 1e12, 1e24, 1e48, 1e96)  # in units of the statements' own scale
_CHECKS = np.array([1e-7, 0.5, 1 - 1e-7])  # places in a panel at which its polynomial is tested
_TO_CHECKS = polynomial_at(
    powers_through(PANEL_NODES, np.eye(len(PANEL_NODES)))[..., None], _CHECKS
)


def _crossings(constraint: MomentConstraint, probe: FloatArray, home: float) -> FloatArray:
    """The few nearest `home`, as a sine has many. A function may jump, so its slope is no guide."""
    above = constraint.gap(probe) > 0
    at = np.flatnonzero(above[1:] != above[:-1])
    at = at[np.argsort(np.abs(probe[at] - home))[:4]]
    left, right, before = probe[at], probe[at + 1], above[at]

    def side(x: FloatArray, which: IntArray | slice) -> tuple[FloatArray, FloatArray]:
        return np.where((constraint.gap(x) > 0) == before[which], -1.0, 1.0), np.zeros(len(x))

    found = solve_increasing(side, (left + right) / 2, (right - left) / 4)
    return np.where(left * right <= 0, 0, found)


def _none() -> FloatArray:
    return np.empty(0)


@dataclass(frozen=True)
class EntropySolution:
    """`status` is that of a `Dual`, or "unbounded" or "unattained" if the mass runs away."""

    status: str
    multipliers: FloatArray
    entropy: float
    x: FloatArray  # the nodes
    mass: FloatArray
    edges: FloatArray = field(default_factory=_none)  # of any panels, on the link scale
    leaks: FloatArray = field(default_factory=_none)  # what each constraint gains from the far ends


@dataclass(frozen=True)
class EntropyProblem:
    constraints: Sequence[MomentConstraint]
    low: float
    high: float
    log_reference: Callable[[FloatArray], FloatArray]
    marks: FloatArray  # values known to matter: where the statements and the reference sit, or jump
    integers: bool
    points: FloatArray  # a finite support, or else the reference's point masses
    point_log_weights: FloatArray
    smooth: bool  # whether the reference has a density

    @cached_property
    def link(self) -> Link:
        return Link(self.low - self.integers, self.high + self.integers)

    def log_density(self, solution: EntropySolution, x: FloatArray) -> FloatArray:
        used = np.flatnonzero(solution.multipliers).tolist()
        gaps = gaps_at([self.constraints[k] for k in used], x)
        tilt = np.tensordot(solution.multipliers[used], gaps, 1)
        return self.log_reference(x) + tilt - solution.entropy

    @np.errstate(all="ignore")
    def solve(self) -> EntropySolution:
        if not self.smooth:
            return self._on_points(self.points, self.point_log_weights)
        before: EntropySolution | None = None
        for reach in _REACHES:
            solution = self._on_integers(reach) if self.integers else self._on_panels(reach, before)
            if solution is None:
                break
            if (
                solution.status == "edge"
                and self.integers
                and not self._shares(solution, reach).any()
            ):
                return solution
            if solution.status != "solved":
                far_enough = 1e3 if self.integers or self.link.finite else 1e12
                if before is not None or reach >= far_enough:
                    return before or solution
                continue
            leaks = self._leaks(solution)
            if leaks.max() < 1e-10:
                return self._resolved(solution)
            shares = self._shares(solution, reach) + 1e-12 * np.minimum(leaks, 1)
            grew = before is not None and solution.entropy > before.entropy + 0.5
            solution = replace(solution, status="unbounded" if grew else "unattained", leaks=shares)
            if before is not None and reach >= 1e6 and shares.max() > 0.8 * before.leaks.max():
                return solution
            before = solution
        if before is None or (self.integers and before.status == "unattained" and leaks.max() < 1):
            raise InputError(
                f"the answer spreads over more than {MOST_INTEGERS:,} integers: give a narrower "
                "support, or treat the quantity as continuous"
            )
        return before

    # Nodes

    @cached_property
    def anchors(self) -> FloatArray:
        """The marks, and the values at which each function crosses its target."""
        sizes = np.geomspace(1e-30, 1e30, 4001)
        probe = np.concatenate([-sizes[::-1], sizes])
        if not self.link.linear:
            probe = self.link.inverse(np.linspace(-70, 70, 8001))
        probe = np.union1d(probe, self.marks)
        probe = probe[(probe > self.link.low) & (probe < self.link.high)]
        home = np.median(self.marks) if len(self.marks) else 0
        functions = [each for each in self.constraints if each.label.startswith("E[")]
        crossings = [_crossings(each, probe, home) for each in functions]
        anchors = np.unique(np.concatenate([self.marks, *crossings]))
        return anchors[(anchors > self.link.low) & (anchors < self.link.high)]

    @cached_property
    def frame(self) -> tuple[float, float]:
        """A centre and a scale for the values in play."""
        ends = [end for end in (self.low, self.high) if np.isfinite(end)]
        values = self.anchors if len(self.anchors) else np.array([np.mean(ends or 0)])
        centre = float(np.median(values))
        scales = [np.ptp(values) / 2, *(abs(centre - end) for end in ends), abs(centre), 1.0]
        return centre, float(max(next(scale for scale in scales if scale > 0), self.integers))

    def edges(self, reach: float) -> FloatArray:
        """Panels on the link scale, which widen with distance from the centre."""
        (centre, scale), link = self.frame, self.link
        steps = scale * np.append(0, np.geomspace(0.25, reach, int(2 + 2 * np.log(4 * reach))))
        values = np.concatenate([centre - steps, centre + steps, self.anchors, [0.0]])
        values = values[(values > link.low) & (values < link.high)]
        edges = link.forward(values[np.abs(values - centre) <= steps[-1]])
        # A link never reaches a finite end: go on toward it. Beside a pole such as 1/x, stop where
        # a function has outgrown its usual size, as one stops along an open tail.
        core = link.inverse(edges[np.argsort(np.abs(edges - link.forward(centre)))[:5]])
        usual = np.nan_to_num(np.abs(gaps_at(self.constraints, core)), posinf=0).max(
            1, keepdims=True
        )
        for side, end in ((-1, edges.min()), (1, edges.max())):
            if link.bounded[side > 0]:
                inward = np.clip(end + side * np.geomspace(0.5, 1400, 24), *link.reach())
                sizes = np.abs(gaps_at(self.constraints, link.inverse(inward)))
                edges = np.append(
                    edges, inward[~(sizes > 1e3 * reach * usual).any(0) | ~usual.all()]
                )
        return np.unique(np.clip(edges, *link.reach()))

    def _dual(
        self, x: FloatArray, log_weights: FloatArray, start: FloatArray | None = None
    ) -> tuple[Dual, FloatArray]:
        gaps = gaps_at(self.constraints, x)
        held = log_weights > -np.inf
        if not held.any():
            raise InputError("the reference has no mass on the support")
        for each, row in zip(self.constraints, gaps, strict=True):
            if (bad := held & ~np.isfinite(row)).any():
                raise InputError(
                    f"the function in {each.phrase} has no finite value at {x[bad][-1]:.6g}: "
                    "narrow the support"
                )
        gaps = np.where(held, gaps, 0)
        keep = independent(gaps[:, held])
        dual = minimise_dual(
            gaps[keep][:, held], log_weights[held], start if start is None else start[keep]
        )
        multipliers, mass, face = np.zeros(len(gaps)), np.zeros(len(x)), held.copy()
        multipliers[keep], mass[held], face[held] = dual.multipliers, dual.mass, dual.face
        if dual.status == "solved":  # rounding must not decide whether a tail rises or falls
            multipliers[np.abs(multipliers) * np.sqrt(gaps**2 @ mass) < 1e-10] = 0
        return replace(dual, multipliers=multipliers, mass=mass, face=face), gaps

    def _on_points(self, x: FloatArray, log_weights: FloatArray) -> EntropySolution:
        dual, _ = self._dual(x, log_weights)
        if dual.status != "edge" or dual.face is None:
            return EntropySolution(dual.status, dual.multipliers, dual.entropy, x, dual.mass)
        limit = self._on_points(x, np.where(dual.face, log_weights, -np.inf))
        return replace(limit, status="edge") if limit.status == "solved" else limit

    def _on_integers(self, reach: float) -> EntropySolution | None:
        centre, scale = self.frame
        low, high = self.low, self.high
        if high - low >= MOST_INTEGERS:
            low, high = max(low, centre - reach * scale), min(high, centre + reach * scale)
        if high - low >= MOST_INTEGERS:
            return None
        x = np.arange(np.ceil(low), np.floor(high) + 1)
        return self._on_points(x, self.log_reference(x))

    def _on_panels(self, reach: float, before: EntropySolution | None) -> EntropySolution:
        link, edges = self.link, self.edges(reach)
        start, failures = before.multipliers if before else None, 0
        for _ in range(70):
            position, weights = panel_rule(edges)
            x, log_weights = link.inverse(position), log(weights) + link.log_slope(position)
            nodes = np.append(x, self.points)
            log_masses = np.append(log_weights + self.log_reference(x), self.point_log_weights)
            dual, gaps = self._dual(nodes, log_masses, start)
            solution = EntropySolution(
                dual.status, dual.multipliers, dual.entropy, nodes, dual.mass, edges
            )
            if dual.status == "solved":
                split, start = self._rough(solution, gaps), dual.multipliers
            else:  # the answer may be narrower than the nodes: look closer where the mass gathers
                tilt = np.where(log_masses > -np.inf, dual.multipliers @ gaps, -np.inf)
                best = np.argsort(-tilt[: x.size].reshape(x.shape).max(1))[:3]
                split, failures = np.isin(np.arange(len(x)), best), failures + 1
            finer = np.union1d(
                edges, (edges[:-1, None] + np.diff(edges)[:, None] * [0.25, 0.5, 0.75])[split]
            )
            if len(finer) == len(edges) or failures > 14:
                return solution
            if len(edges := finer) > MOST_PANELS:
                break
        return replace(solution, status="stalled")

    # Checks

    def _rough(self, solution: EntropySolution, gaps: FloatArray) -> BoolArray:
        """The panels on which a polynomial follows the density, or a function, too loosely."""
        link, edges = self.link, solution.edges
        widths, count = np.diff(edges), len(PANEL_NODES)
        position = np.hstack([panel_rule(edges)[0], edges[:-1, None] + widths[:, None] * _CHECKS])
        x = link.inverse(position)
        height = np.fmax(self.log_density(solution, x) + link.log_slope(position), -1e100)
        sizes = np.sqrt(gaps**2 @ solution.mass) + 1e-300
        functions = np.nan_to_num(
            gaps_at(self.constraints, x) / sizes[:, None, None], posinf=0, neginf=0
        )
        curves = np.concatenate([height[None], functions])
        error = np.abs(curves[..., :count] @ _TO_CHECKS - curves[..., count:]).max(-1)
        weight = 1 + np.abs(functions).max((0, 2), initial=0)
        error = np.maximum(error[0], error[1:].max(0, initial=0) / weight)
        # Near a large value or a finite end, x itself has few digits to tell positions apart.
        digits = np.spacing(np.abs(x)) / np.exp(link.log_slope(position)) / widths[:, None]
        error = np.minimum(error + 1e-13 * np.ptp(height, axis=1) ** 10, 1)
        matters = np.exp(np.minimum(height.max(1), 600)) * widths * weight * error > 1e-12
        return matters & (
            error > 100 * digits.max(1) * np.minimum(np.ptp(curves, axis=2).max(0), 1)
        )

    def _resolved(self, solution: EntropySolution) -> EntropySolution:
        """Refuse an answer with mass nearer to a finite end than floating point can tell."""
        for end, position in zip((self.low, self.high), self.link.reach(), strict=True):
            if self.integers or not np.isfinite(end):
                continue
            x = self.link.inverse(np.array([position]))
            if self.log_density(solution, x) + self.link.log_slope(position) > np.log(1e-6):
                raise InputError(
                    f"the answer piles up too close to {end:.10g} to be computed: measure x from "
                    "that end, or use elicit with a gamma or a beta"
                )
        return solution

    def _leaks(self, solution: EntropySolution) -> FloatArray:
        """What the total mass, and each constraint, would gain from beyond the nodes."""
        position, weights = (a.ravel() for a in panel_rule(self.edges(1e140)))
        x = self.link.inverse(position)
        nodes = solution.x[: len(solution.x) - (0 if self.integers else len(self.points))]
        first, last = (
            nodes[[0, -1]] if self.integers else self.link.inverse(solution.edges[[0, -1]])
        )
        beyond = ((x < first) & (x >= self.low)) | ((x > last) & (x <= self.high))
        x = np.round(x[beyond]) if self.integers else x[beyond]
        mass = np.exp(self.log_density(solution, x) + self.link.log_slope(position[beyond]))
        return self._gains(solution, x, np.nan_to_num(mass * weights[beyond], nan=np.inf))

    def _shares(self, solution: EntropySolution, reach: float) -> FloatArray:
        """What the total mass, and each constraint, gain from the outermost nodes."""
        centre, scale = self.frame
        far = np.abs(solution.x - centre) > 0.3 * reach * scale
        return self._gains(solution, solution.x[far], solution.mass[far])

    def _gains(self, solution: EntropySolution, x: FloatArray, mass: FloatArray) -> FloatArray:
        sizes = np.nan_to_num(np.abs(gaps_at(self.constraints, solution.x))) @ solution.mass
        gains = np.abs(gaps_at(self.constraints, x[mass > 0])) @ mass[mass > 0] / (sizes + 1e-300)
        return np.nan_to_num(np.append(gains, mass.sum()), nan=np.inf)
