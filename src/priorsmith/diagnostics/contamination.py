"""The epsilon-contamination class, and its member that makes the data likeliest (ML-II)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..bayes.rule import log_marginal, prior_for_rows
from ..distributions import Distribution, Mixture, Point, Uniform, as_distribution
from ..distributions.atoms import single
from ..errors import InputError
from ..estimation.fitted import FittedPrior
from ..estimation.learn import Plan
from ..estimation.nodes import GroupNote, Solution
from ..estimation.nonparametric.mixture_basis import fit_weights, log_likelihoods, solution_of
from ..estimation.nonparametric.npmle import lattice
from ..estimation.request import Request
from ..estimation.sample import Sample, TrainingSet
from ..estimation.thresholds import EXACT_UP_TO
from ..families.base import Family
from ..likelihoods import Likelihood
from ..numerics.arrays import FloatArray, log
from ..numerics.caching import cached_property
from ..numerics.mixture_weights import Weights
from ..numerics.roots import solve_increasing
from .extremes import RowLikelihoods, families
from .mode import mode_of

SHAPES = ("any", "unimodal", "symmetric")
_MOST_CELLS = 2e7  # of the likelihood matrix


@dataclass(frozen=True, eq=False)
class Contaminated(Family):
    """All the priors (1 - epsilon) base + epsilon q: a share epsilon of the base is in doubt.

    `posterior_range` bounds posteriors over the class. As a family for `fit`, it gives its ML-II
    member.

    Parameters
    ----------
    base
        A distribution or a fit.
    epsilon
        The share in doubt.
    shape
        What q may be: "any" distribution, a "unimodal" one, or a "symmetric" unimodal one.
    mode
        Where the last two peak. By default it is the base's own mode.

    Examples
    --------
    >>> doubt = ps.Contaminated(ps.Normal(0, 1), epsilon=0.1)
    >>> np.round(ps.posterior_range(ps.Estimates(2, se=1), doubt).mean(), 2).ravel()
    array([0.94, 1.43])
    """

    base: Any
    epsilon: float
    shape: str = "any"
    mode: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(getattr(self.base, "fitted_prior", self.base), FittedPrior):
            self.__dict__["base"] = as_distribution(self.base)
        check_doubt(self.epsilon, self.shape, self.mode)

    @property
    def name(self) -> str:
        return "contaminated"

    def plan(self, method: str, request: Request) -> Plan:
        self.check(request)
        return Plan(self.name, method, self._likeliest, needs=1)

    def corrects_selection(self, method: str) -> bool:
        return False

    def against_symmetry(self, request: Request) -> str:
        return "a contamination class"

    def _likeliest(self, training: TrainingSet) -> Solution:
        base = single(self.base)
        sample = training.sample(EXACT_UP_TO, thinned=self.shape != "any")
        rows = sample.data[0, :]
        mode = 0.0
        if self.shape != "any":
            mode = float(modes(prior_for_rows(rows, base), rows, self.mode)[0])
        kept = log(1 - self.epsilon) + log_marginal(rows, base)

        def blended(log_marginals: FloatArray) -> FloatArray:
            return np.logaddexp(kept, log(self.epsilon) + log_marginals)

        line = _Line(self.shape, mode, rows)
        notes: list[str] = []
        if len(rows) == 1 or self.epsilon == 0:
            place = np.array([line.likeliest()])
            found = Weights(np.zeros(1, int), place, np.ones(1), 0.0, 0.0)
        else:
            found, notes = line.best_mixture(sample, blended)
        order = np.argsort(~np.isnan(found.positions), kind="stable")
        found = found._replace(positions=found.positions[order], weights=found.weights[order])
        doubt, values = line.mixture(found.positions, found.weights)
        prior = Mixture.join([1 - self.epsilon, self.epsilon], [base, doubt])
        prior = prior.selected(prior.weights > 0)
        if len(rows) == 1:
            values["base_weight"] = np.exp(kept - log_marginal(rows, prior))[0]
        if self.epsilon > 0:
            notes.append(
                "the contamination was chosen to suit these rows, so their intervals understate "
                "the doubt; the bounds over the whole class do not"
            )
        values = {
            "epsilon": np.array(self.epsilon),
            "mean": prior.mean(),
            "sd": prior.std(),
            **values,
        }
        solution = solution_of(prior, found, sample is not training.rows, **values)
        return replace(
            solution,
            notes=[*solution.notes, *(GroupNote(np.ones(1, bool), text) for text in notes)],
        )


def check_doubt(epsilon: Any, shape: Any, mode: Any) -> None:
    if not (_is_number(epsilon) and 0 <= epsilon <= 1):
        raise InputError(
            f"epsilon is the share of the prior in doubt, from 0 to 1, such as 0.1; got {epsilon!r}"
        )
    if not isinstance(shape, str) or shape not in SHAPES:
        raise InputError(f"the shape is one of {', '.join(SHAPES)}; got {shape!r}")
    if mode is not None and shape == "any":
        raise InputError("a mode is for the shapes unimodal and symmetric; name one of them")
    if mode is not None and not (_is_number(mode) and np.isfinite(mode)):
        raise InputError(f"the mode must be a finite number, got {mode!r}")


def _is_number(value: Any) -> bool:
    return np.ndim(value) == 0 and np.asarray(value).dtype.kind in "fiu"


def modes(prior: Mixture, data: Likelihood, given: float | None) -> FloatArray:
    """The mode of each prior in a batch, or the one that the user gave."""
    low, high = data.link.low, data.link.high
    if given is None:
        return np.clip(mode_of(prior), low, high)
    if not low <= given <= high:
        raise InputError(f"the mode must lie between {low:g} and {high:g}, got {given:g}")
    return np.full(1, float(given))


@dataclass(frozen=True)
class _Line:
    """A class's extreme members, by position: an atom's place on the link scale, or the signed
    distance from the mode to a uniform's end. NaN stands for the atom at the mode.
    """

    shape: str
    mode: float
    rows: Likelihood

    def members(self, positions: FloatArray) -> Distribution:
        link = self.rows.link
        if self.shape == "any":
            return Point.of(link.inverse(positions))
        least = 1e-12 * abs(self.mode) + 1e-150
        z = np.where(np.abs(positions) < least, least, positions)
        other = -z if self.shape == "symmetric" else 0 * z
        return Uniform.of(*np.clip(self.mode + np.sort([z, other], axis=0), link.low, link.high))

    def mixture(
        self, positions: FloatArray, weights: FloatArray
    ) -> tuple[Mixture, dict[str, FloatArray]]:
        """The contamination, and its description. An atom at the mode must come first."""
        members, atoms = self.members(positions[~np.isnan(positions)]), int(np.isnan(positions[0]))
        if self.shape == "any":
            return Mixture.of(weights, members), {"atoms": members.mean()}
        parts = [Point.of(np.array([self.mode]))] * atoms + [members] * (len(weights) > atoms)
        lows, highs = (np.r_[[self.mode] * atoms, end] for end in members.support())
        return Mixture.of(weights, *parts), {"mode": self.mode, "lows": lows, "highs": highs}

    def likeliest(self) -> float:
        """The position of the member with the highest marginal for the first row."""
        row, mode = self.rows[:1], np.array([self.mode])
        rows = RowLikelihoods(row, row.raw)
        with np.errstate(all="ignore"):
            if self.shape == "any":
                return float(row.link.forward(rows.highest(-np.inf, np.inf)[1])[0])
            lines: list[Any] = families(rows, self.shape, mode, None)
            level = rows.highest(-np.inf, np.inf)[0]
            found = [line.search(lambda height, *_: height - level - 1, 1e-13) for line in lines]
            best = int(np.argmax([height for height, _ in found]))
            (height, z), line = found[best], lines[best]
            if not height + level + 1 > rows.log_likelihood(mode) + 1e-12:
                return np.nan

            def slope(z: FloatArray) -> FloatArray:
                """A uniform gains by widening while the likelihood at its ends is above average."""
                ends = rows.log_likelihood(mode + z * np.array(line.sides)[:, None])
                return np.exp(ends - line.at(z[None])[0]).mean(axis=0) - 1

            low, high = z * (1 - 1e-3), np.minimum(z * (1 + 1e-3), line.limit)
            if (before := slope(low)) > 0 > (after := slope(high)):
                bend = (before - after) / (high - low)
                z = solve_increasing(lambda at, _: (-slope(at), bend), z, high - low, 1e-9)
        return float(z[0] * line.sides[-1])

    def best_mixture(
        self, sample: Sample, blended: Callable[[FloatArray], FloatArray]
    ) -> tuple[Weights, list[str]]:
        link, notes = self.rows.link, []
        if self.shape == "any":
            positions, most = lattice(sample), _MOST_CELLS // sample.shape[1]
            fixed = np.array([end for end in (link.low, link.high) if np.isfinite(end)])
        else:
            positions, most, fixed = self._distances(sample), 300, np.array([self.mode])
        if len(positions) > most:
            positions = positions[np.linspace(0, len(positions) - 1, int(most)).astype(int)]
            if self.shape == "any":
                notes.append(
                    f"the atoms were sought near {len(positions):,} places only, and the "
                    "optimality gap is among those"
                )
        if not len(positions):  # a symmetric class whose mode is an end of the range
            return Weights(np.zeros(1, int), np.full(1, np.nan), np.ones(1), 0.0, 0.0), notes
        found = fit_weights(
            sample,
            1e-13 if len(self.rows) < 100 else 1e-8,
            blended(log_likelihoods(sample, Point.of(fixed))) if len(fixed) else None,
            positions,
            lambda places: blended(self._log_marginals(sample, places)),
        )
        if self.shape == "any":
            places, at_end = found.positions.copy(), np.isnan(found.positions)
            places[at_end] = link.forward(fixed[found.columns[at_end] - len(positions)])
            found = found._replace(positions=places)
        return found, notes

    @cached_property
    def _lines(self) -> list[Any]:
        modes = np.full(len(self.rows), self.mode)
        return families(RowLikelihoods(self.rows, self.rows.raw), self.shape, modes, None)

    def _log_marginals(self, sample: Sample, positions: FloatArray) -> FloatArray:
        if self.shape == "any":
            return log_likelihoods(sample, self.members(positions))

        def column(z: float) -> FloatArray:
            with np.errstate(all="ignore"):
                line = self._lines[-1 if z > 0 else 0]
                return line.at(np.minimum(abs(z), line.limit)[None])[0][0]

        return np.reshape([column(z) for z in positions], (len(positions), len(self.rows)))

    def _distances(self, sample: Sample) -> FloatArray:
        """Ends for the uniforms: at the data, where a marginal changes fast, and evenly in logs."""
        link, (estimate, se, _) = self.rows.link, self.rows.normal_approximation()
        reached = np.r_[lattice(sample)[::2], (estimate + 6 * se).max(), (estimate - 6 * se).min()]
        distances = link.inverse(reached) - self.mode
        finest = (link.inverse(estimate + se) - link.inverse(estimate)).min()
        ladder = np.geomspace(finest / 20, 2 * max(np.abs(distances).max(), finest), 40)
        below, above = link.low - self.mode, link.high - self.mode
        if self.shape == "symmetric":
            distances = np.minimum(np.r_[np.abs(distances), ladder], min(-below, above))
        else:
            distances = np.clip(np.r_[distances, ladder, -ladder], below, above)
        distances = np.unique(distances[distances != 0])
        apart = np.diff(distances, prepend=-np.inf) > 1e-3 * finest
        return distances[apart | (distances == distances.max(initial=-np.inf))]
