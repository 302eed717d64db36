"""The prior that meets the statements and otherwise says least."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from ...display import aligned
from ...distributions import Distribution, Mixture, Normal, Point
from ...distributions.atoms import atoms_of, single
from ...distributions.geometric import Geometric
from ...errors import InputError, listed
from ...numerics.arrays import FloatArray, log
from ...numerics.threads import computing
from ..account import Comparison, explained, plain
from ..judgements import Judgements, bounds, number, sorted_quantiles
from .closed_forms import density_of
from .moment_constraints import MomentConstraint, constraints_of, gaps_at
from .solver import EntropyProblem, EntropySolution


@dataclass(frozen=True)
class MaximumEntropy:
    """The density is the reference times exp(sum of multiplier * function), normalised.

    The mean's function is x and the variance's x**2. A quantile's is 1 at or below it.
    """

    entropy: float  # relative to the reference
    multipliers: FloatArray  # one for each statement; NaN if the answer is only their limit
    statements: tuple[Comparison, ...]
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        pairs = zip(self.statements, self.multipliers, strict=True)
        rows = [[*row.cells(), f"{multiplier:.8g}"] for row, multiplier in pairs]
        table = aligned([["", "asked", "achieved", "multiplier"], *rows]) if rows else []
        return "\n".join(
            [*table, f"Entropy {round(self.entropy, 12) + 0.0:.8g} nats.", *self.notes]
        )


@computing()
def maxent(
    support: tuple[float | None, float | None] | None = None,
    points: Any = None,
    integers: bool = False,
    mean: float | None = None,
    variance: float | None = None,
    quantiles: Mapping[float, float] | None = None,
    expectations: Sequence[tuple[Callable[[Any], Any] | str, float]] | None = None,
    reference: Any = None,
) -> Any:
    """The prior of greatest entropy that has these moments, quantiles and expectations.

    Parameters
    ----------
    support
        (low, high), with None for an open end. By default the reference's range, or the line.
    points
        A finite set of values, in place of a range.
    integers
        Whether it lies on the whole numbers of the support.
    mean, variance
        A variance needs a mean.
    quantiles
        {probability: value}.
    expectations
        Pairs (function, its expected value). Common functions have names, such as "log".
    reference
        The prior to stay close to: a distribution, a density function that may be improper, or a
        weight for each point. By default it is flat.

    Returns
    -------
    Distribution
        With `entropy`, `multipliers` and `statements`.

    Examples
    --------
    >>> print(ps.maxent(support=(0, None), mean=4).plain)
    Gamma(shape=1, rate=0.25)
    """
    mean = None if mean is None else number(mean, "the mean")
    if variance is not None:
        if mean is None:
            raise InputError("a variance is measured from the mean: state the mean too")
        if (variance := number(variance, "the variance")) < 0:
            raise InputError(f"the variance cannot be negative, got {variance:g}")
    stated = Judgements(
        mean, None if variance is None else variance**0.5, sorted_quantiles(quantiles)
    )
    constraints = constraints_of(stated, expectations)
    problem, base = _problem(
        constraints, stated, *bounds(support, "support"), points, integers, reference
    )
    if problem.smooth and not problem.integers and not len(problem.points):
        if variance == 0:
            raise InputError(f"a variance of 0 leaves one value: use Point({mean:g})")
        stated.check(problem.low, problem.high, "the support")
    textbook = reference is None and len(constraints) == len(stated) and not stated.quantiles
    if textbook and (known := _textbook(problem, stated)):
        return known
    solution = problem.solve()
    discrete = problem.integers or not problem.smooth
    if solution.status != "solved" and not (solution.status == "edge" and discrete):
        _refuse(problem, solution)
    achieved = np.nan_to_num(gaps_at(constraints, solution.x)) @ solution.mass
    rows = tuple(
        Comparison(c.label, c.value, c.value + float(gap))
        for c, gap in zip(constraints, achieved, strict=True)
    )
    multipliers, notes = solution.multipliers.copy(), []
    if mean is not None and variance is not None:
        multipliers[0] -= 2 * mean * multipliers[1]
    if solution.status == "edge":
        multipliers[:] = np.nan
        notes.append("The statements rule some values out, which no finite multipliers do.")
    account = MaximumEntropy(solution.entropy, multipliers, rows, tuple(notes))
    return explained(_prior(problem, solution, base), account)


def _problem(
    constraints: list[MomentConstraint],
    stated: Judgements,
    low: float,
    high: float,
    points: Any,
    integers: bool,
    reference: Any,
) -> tuple[EntropyProblem, Distribution | None]:
    marks = [value for _, value in stated.quantiles]
    if stated.mean is not None:
        marks += [stated.mean + (stated.sd or 0) * side for side in (-1, 0, 1)]
    base, atoms, masses, smooth = None, np.empty(0), np.empty(0), True
    if hasattr(reference, "cdf") or hasattr(reference, "as_distribution"):
        base = plain(single(reference))
        counted = hasattr(getattr(reference, "dist", None), "pmf") and not hasattr(
            reference.dist, "xk"
        )
        source = reference if counted else base  # SciPy's own keeps the tail that atoms cut short
        own_low, own_high = source.support()
        low, high = max(low, float(own_low)), min(high, float(own_high))
        marks += base.ppf([0.16, 0.5, 0.84]).tolist()
        if counted or base.integer:
            integers, log_reference = True, source.logpmf
        else:
            atoms, masses, parts = atoms_of(base)
            smooth = bool(parts)
            log_reference = base.logpdf if smooth else base.logpmf
            for _, part in parts:
                marks += [v for at in (*part.support(), *part.kinks()) for v in np.ravel(at)]
                if len(parts) > 1 or part.batch_shape[0] > 1:
                    marks += np.ravel(part.median())[:20].tolist()
    elif callable(reference):
        density = MomentConstraint("", "", reference, 0.0)

        def log_reference(x: FloatArray) -> FloatArray:
            if ((values := density.gap(x)) < 0).any():
                raise InputError(f"the reference is negative at {x[values < 0][0]:.6g}")
            return log(np.minimum(values, 1e300))

    else:
        log_reference = np.zeros_like
    weights = None if base is not None or callable(reference) else reference
    if points is not None:
        atoms, log_weights = _points(points, weights, low, high, integers)
        log_weights, smooth = log_weights + log_reference(atoms), False
    elif weights is not None:
        raise InputError(
            "a reference is a distribution, a density function, or the points' weights"
        )
    else:
        inside = (atoms >= low) & (atoms <= high) & ((atoms % 1 == 0) | (not integers))
        atoms, log_weights = atoms[inside], log(masses[inside])
    if integers:
        low, high = np.ceil(low), np.floor(high)
    if low > high or (low == high and smooth and not integers):
        raise InputError("the support holds no value that the reference allows")
    known = np.array([mark for mark in marks if np.isfinite(mark)])
    return EntropyProblem(
        constraints, low, high, log_reference, known, integers, atoms, log_weights, smooth
    ), base


def _points(
    points: Any, weights: Any, low: float, high: float, whole: bool
) -> tuple[FloatArray, FloatArray]:
    try:
        x = np.array(list(points), dtype=float)
        weights = np.ones(x.shape) if weights is None else np.asarray(weights, dtype=float)
    except (TypeError, ValueError):
        raise InputError("points, and their reference weights, must be lists of numbers") from None
    if x.ndim != 1 or not len(x) or not np.isfinite(x).all():
        raise InputError("points must be one or more finite numbers")
    if weights.shape != x.shape or not np.all((weights >= 0) & (weights < np.inf)):
        raise InputError(f"the reference needs a weight of at least 0 for each of {len(x)} points")
    x, first = np.unique(x, return_index=True)
    if (out := (x < low) | (x > high) | (whole & (x % 1 != 0))).any():
        raise InputError(f"the point {x[out][0]:g} is outside the support, or the reference's")
    return x, log(weights[first])


def _textbook(problem: EntropyProblem, stated: Judgements) -> Any:
    """The two answers whose formulas reach sizes that no grid can."""
    mean, sd, low = stated.mean, stated.sd, problem.low
    if mean is None or not problem.smooth or problem.high < np.inf:
        return None
    rows = tuple(Comparison(each.label, each.value, each.value) for each in problem.constraints)
    if sd is not None and low == -np.inf and not problem.integers:
        entropy = np.log(sd) + 0.5 * (1 + np.log(2 * np.pi))
        multipliers = np.array([mean, -0.5]) / sd**2
        return explained(Normal(mean, sd), MaximumEntropy(float(entropy), multipliers, rows))
    if sd is None and problem.integers and 0 < (excess := mean - low) < np.inf:
        decay = np.log1p(1 / excess)
        account = MaximumEntropy(float(np.log1p(excess) + excess * decay), np.array([-decay]), rows)
        return explained(Geometric(1 / (1 + excess), low), account)
    return None


def _prior(
    problem: EntropyProblem, solution: EntropySolution, base: Distribution | None
) -> Distribution:
    first = len(solution.x) - len(problem.points) if len(solution.edges) else 0
    places, masses = solution.x[first:], solution.mass[first:]
    endless = problem.integers and problem.smooth and problem.high == np.inf
    if endless and solution.status == "solved":
        steps = np.diff(problem.log_density(solution, places))
        if places[0] == problem.low and np.ptp(steps) < 1e-9 * -steps[0]:
            return Geometric(-np.expm1(steps[0]), problem.low)
    held = masses > (1e-40 if problem.integers and problem.high - problem.low > 1e4 else 0)
    shares, members = [masses[held].sum()], []
    if held.any():
        members.append(Mixture.of(masses[held] / shares[0], Point.of(places[held])).simplest())
    if len(solution.edges):
        members.append(density_of(problem, solution, base))
    return members[0] if len(members) == 1 else Mixture(np.r_[shares, 1 - shares[0]], members)


def _refuse_runaway(problem: EntropyProblem, solution: EntropySolution) -> NoReturn:
    """The mass spreads without end, or some of it must go ever farther out."""
    constraints, whole_line = problem.constraints, problem.low == -problem.high
    limit = "a lower limit" if problem.low == -np.inf else "an upper limit"
    limit = "both limits" if whole_line else limit
    if solution.status == "unbounded":
        phrases = [each.phrase for each in constraints]
        stated = f"{listed(phrases)} alone" if phrases else "nothing stated"
        moment = "a mean and a variance" if whole_line else "a mean"
        moment = "a variance" if any(each.label == "mean" for each in constraints) else moment
        raise InputError(
            f"no proper prior has the most entropy: with {stated}, it can spread without end "
            f"(the answer is improper). Add {moment}, {limit} for the support, or a proper "
            "reference prior"
        )
    culprit = constraints[int(np.argmax(solution.leaks[:-1]))]
    rest = replace(problem, constraints=[c for c in constraints if c is not culprit]).solve()
    remedy = f"Add {limit} for the support or a higher moment, or use elicit with a named family"
    if rest.status == "solved":
        free = culprit.value + np.nan_to_num(culprit.gap(rest.x)) @ rest.mass
        free = free * (abs(free) > 1e-8 * abs(culprit.value)) + 0.0
        remedy = f"Without that statement it would be {free:.6g}. {remedy}"
    raise InputError(
        f"the greatest entropy is not attained: {culprit.phrase} is met only by sending ever "
        f"less mass ever farther out. {remedy}"
    )


def _refuse(problem: EntropyProblem, solution: EntropySolution) -> NoReturn:
    """Say which statement is at fault, and what to add."""
    constraints = list(problem.constraints)
    if solution.status in ("unbounded", "unattained"):
        _refuse_runaway(problem, solution)
    if solution.status == "stalled":
        raise InputError(
            f"{listed([c.phrase for c in constraints])} could not be met to working precision. "
            "Check that they are compatible; rescaling x or narrowing the support may help"
        )
    for each in list(constraints):  # drop every statement without which the rest still fail
        others = [c for c in constraints if c is not each]
        if others and replace(problem, constraints=others).solve().status == solution.status:
            constraints = others
    phrases = listed([each.phrase for each in constraints])
    if solution.status == "edge":
        raise InputError(
            f"{phrases} can be met only by ruling values out altogether: "
            "state those limits as the support, or as points"
        )
    if len(constraints) > 1:
        raise InputError(
            f"the statements are infeasible: {phrases} contradict each other on this "
            "support. Change or drop one"
        )
    values = constraints[0].gap(solution.x) + constraints[0].value
    short = np.nanmax(values) < constraints[0].value
    side, reach = ("most", np.nanmax(values)) if short else ("least", np.nanmin(values))
    raise InputError(
        f"{phrases} is infeasible: on this support it is at {side} {round(reach, 12):.6g}. "
        "Change it, or widen the support"
    )
