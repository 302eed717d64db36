"""A maximum entropy density as the named distribution that it is, or else as a table."""

from collections.abc import Callable, Iterator

import numpy as np

from ...distributions import (
    Beta,
    Distribution,
    Gamma,
    HalfNormal,
    InverseGamma,
    Laplace,
    LogNormal,
    Mixture,
    Normal,
    Tabulated,
    Uniform,
)
from ...distributions.piecewise import Piecewise
from ...distributions.truncated import Truncated, truncate
from ...numerics.arrays import FloatArray
from ...numerics.quadrature import panel_rule
from .solver import EntropyProblem, EntropySolution

LogKernel = Callable[[FloatArray], FloatArray]


@np.errstate(all="ignore")
def density_of(
    problem: EntropyProblem, solution: EntropySolution, reference: Distribution | None
) -> Distribution:
    """One named distribution, or one between each pair of jumps, or else a table."""
    share = solution.mass[: len(solution.x) - len(problem.points)].sum()

    def log_density(x: FloatArray) -> FloatArray:
        return problem.log_density(solution, x) - np.log(share)

    table = _table(problem, solution, log_density)
    if named := _named(log_density, table, problem.low, problem.high, reference):
        return named
    joints = _joints(problem, log_density)
    ends = [problem.low, *joints, problem.high]
    masses = np.diff(table.cdf(ends))
    # A joint belongs to the piece on its left, as P(x <= value) has it.
    ends_above = [problem.low, *(np.nextafter(v, np.inf) if v else 1e-300 for v in joints)]
    pieces = [
        _named(log_density, table, low, high, reference)
        for low, high in zip(ends_above, ends[1:], strict=True)
        if joints
    ]
    return Mixture(_tidy(masses), pieces) if pieces and all(pieces) else table


def _table(problem: EntropyProblem, solution: EntropySolution, log_density: LogKernel) -> Piecewise:
    """It reaches far past the mass, so that surprising data still meet the right tail."""
    link, inner, outer = problem.link, solution.edges, problem.edges(1e60)
    heavy = outer[log_density(link.inverse(outer)) + link.log_slope(outer) > -200]
    outer = np.union1d(problem.edges(1e6), heavy)
    edges = np.union1d(inner, outer[(outer < inner[0]) | (outer > inner[-1])])
    position = panel_rule(edges)[0]
    values = np.fmax(log_density(link.inverse(position)) + link.log_slope(position), -1e100)
    low, high = np.array([problem.low, problem.high])
    table = Piecewise(low, high, edges, values, np.zeros(1))
    # Quadrature over it should split at each jump, and look at each of several modes.
    breaks = np.union1d(problem.anchors, table.ppf(np.linspace(0.05, 0.95, 7)))
    return Piecewise(low, high, edges, values, breaks)


def _joints(problem: EntropyProblem, log_density: LogKernel) -> list[float]:
    """The anchors at which the density jumps or turns a corner."""
    x, step = problem.anchors, 1e-5 * problem.frame[1]
    around = log_density(x + step * np.array([-3, -1, 1, 3])[:, None])
    third, fourth = np.diff(around, 3, axis=0)[0], np.diff(around, 2, axis=0).sum(0)
    return x[np.abs(third) + np.abs(fourth) > 1e-7].tolist()


def _named(
    log_density: LogKernel,
    table: Piecewise,
    low: float,
    high: float,
    reference: Distribution | None,
) -> Distribution | None:
    """The named distribution whose log density on (low, high) is this one's, up to a constant."""
    start, stop = table.cdf([low, high])
    if not stop - start > 1e-12:
        return None
    x = table.ppf(start + (stop - start) * np.linspace(0.02, 0.98, 25))
    # It must agree wherever there is mass, and also far out, where rare data would find it.
    nodes = table._link().inverse(panel_rule(table.edges)[0]).ravel()
    nodes = nodes[(nodes > low) & (nodes < high) & (nodes > table.low + 1e-250)]
    truth = log_density(nodes)
    seen = truth > truth.max() - 700
    nodes, truth = nodes[seen], truth[seen]
    centre = log_density(x[12:13])[0]
    for whole in (reference, *_candidates(x, log_density(x), low, high)):
        if whole is None:
            continue
        part = truncate(whole, low, high)
        if isinstance(part, Truncated) and isinstance(whole, Mixture | Tabulated):
            continue
        gap = (part.logpdf(nodes) - part.logpdf(x[12])) - (truth - centre)
        if part.support() == (low, high) and np.all(
            np.abs(gap) < 1e-7 * (1 + np.abs(truth - centre))
        ):
            return part
    return None


def _candidates(
    x: FloatArray, height: FloatArray, low: float, high: float
) -> Iterator[Distribution]:
    """Each family's member with the closest log density: its terms are linear in their weights."""

    def weights(*terms: FloatArray) -> FloatArray:
        columns = np.stack([term - term.mean() for term in terms], 1)
        sizes = np.abs(columns).max(0)
        return np.linalg.lstsq(columns / sizes, height - height.mean())[0] / sizes

    if high - low < np.inf:
        yield Uniform.of(low, high)
    [slope], middle = weights(x), x[12]
    if low == 0 and slope < 0:
        yield Gamma.of(np.float64(1), _tidy(-slope))
    if np.isfinite(peak := low if slope < 0 else high) and slope:
        yield Laplace.of(peak, _tidy(1 / abs(slope)))
    linear, square = weights(x - middle, (x - middle) ** 2)
    if square < 0:
        scale = _tidy(np.sqrt(-0.5 / square))
        loc = _tidy(middle - linear / (2 * square), scale)
        yield HalfNormal.of(scale) if loc == low == 0 else Normal.of(loc, scale)
    if (fall := -weights(np.abs(x - middle))[0]) > 0:
        yield Laplace.of(_tidy(middle, 1 / fall), _tidy(1 / fall))
    if not x[0] > 0:
        return
    logs = np.log(x)
    if min(both := _tidy(weights(logs, -x) + np.array([1, 0]))) > 0:
        yield Gamma.of(*both)
    if min(both := _tidy(weights(-logs, -1 / x) - [1, 0])) > 0:
        yield InverseGamma.of(*both)
    if x[-1] < 1 and min(both := _tidy(weights(logs, np.log1p(-x)) + 1)) > 0:
        yield Beta.of(*both)
    linear, square = weights(logs, logs**2)
    if square < 0:
        scale = _tidy(np.sqrt(-0.5 / square))
        yield LogNormal.of(_tidy(-(linear + 1) / (2 * square), scale), scale)


def _tidy(values: FloatArray, unit: FloatArray | None = None) -> FloatArray:
    """Rounded where the solver's digits end, so that a 2 does not print as 1.99999999999."""
    values = np.asarray(values, dtype=float)
    units = np.abs(values) if unit is None else np.full(values.shape, unit)
    places = 10 - np.floor(np.log10(np.nan_to_num(units, nan=1, posinf=1) + 1e-300)).astype(int)
    rounded = [
        round(v, n) + 0.0
        for v, n in zip(values.ravel().tolist(), places.ravel().tolist(), strict=True)
    ]
    return np.reshape(rounded, values.shape)[()]
