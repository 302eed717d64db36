"""One prior for several parameters, from their posterior draws."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from ...display import aligned
from ...distributions.joint import JointPrior, NamedParameter, Support
from ...distributions.multivariate import MultivariateNormal, NormalMixture
from ...errors import InputError, counted
from ...estimation.multivariate.estimate import estimate_prior
from ...likelihoods.vectors import Vectors
from ...numerics.arrays import FloatArray
from ...numerics.autocorrelation import effective_draws
from ...numerics.threads import computing
from ..account import explained
from ..judgements import bounds
from .funnels import straightened
from .supports import fitted_support, inferred_support, off_limits
from .univariate import FEWEST_DRAWS, Approximation, chance_gap, misfit

_NARROWEST = 0.15  # a component's least sd, as a share of the whole's: samplers diverge on less
_ROUNDING = 1e-10  # an eigenvalue of the correlations under which a relation counts as exact
_MOST_MIXED = 30  # values, beyond which draws cannot pay for a second component
_SIMULATED = 30_000  # of the prior's own draws, to measure its error by
_DRAWS_A_VALUE = 150  # effective ones, for errors of about 0.1 sd in a later posterior's means


def approximate_jointly(
    draws: Mapping[str, FloatArray],
    support: Mapping[str, Any] | None = None,
    components: int | None = None,
    weights: FloatArray | None = None,
) -> JointPrior:
    """`draws` are finite, of shape (count, *the parameter's), and vary."""
    support = {} if support is None else support
    if not isinstance(support, Mapping):
        raise InputError('support maps parameters to their ranges, as in {"sigma": (0, None)}')
    if unknown := support.keys() - draws.keys():
        raise InputError(f"support names {unknown.pop()!r}; the parameters are {', '.join(draws)}")
    draws, effective = _unweighted(draws, weights)
    found = [_unconstrained(name, own, support.get(name), effective) for name, own in draws.items()]
    parameters, free = tuple(each for each, _ in found), _side_by_side([own for _, own in found])
    with computing():
        centre, root, z = _whitened(free)
        prior = JointPrior(parameters, centre, root, _mixture(z, effective, components))
        prior, z = _with_any_funnel(prior, z, effective, components)
        return explained(prior, _account(prior, draws, free, z, effective, given=support))


def _side_by_side(arrays: list[FloatArray]) -> FloatArray:
    return np.hstack([array.reshape(len(array), -1) for array in arrays])


def _unweighted(
    draws: Mapping[str, FloatArray], weights: FloatArray | None
) -> tuple[Mapping[str, FloatArray], float]:
    """Draws of equal weight, by systematic resampling, and how many they are worth."""
    values = _side_by_side(list(draws.values()))
    count, size = values.shape
    effective, share = float(np.median(effective_draws(values))), 1.0
    if weights is not None:
        marks = (np.arange(count) + 0.5) / count * weights.sum()
        chosen = np.searchsorted(np.cumsum(weights), marks)
        draws = {name: own[chosen] for name, own in draws.items()}
        share = weights.sum() ** 2 / (weights @ weights) / count
    if share * count < (needed := max(5 * size, FEWEST_DRAWS)):
        largest = max(draws, key=lambda name: draws[name].size)
        raise InputError(
            f"a joint prior of {counted(size, 'value')} needs at least {needed:,} draws, and got "
            f"{share * count:,.0f}. Sample longer, or choose fewer parameters (parameters=, or "
            f"--column): {largest!r} has {counted(draws[largest][0].size, 'value')}"
        )
    return draws, share * effective


def _unconstrained(
    name: str, draws: FloatArray, given: Any, effective: float
) -> tuple[NamedParameter, FloatArray]:
    """The parameter with its range, and its draws on the line."""
    if not (draws % 1).any() and len(np.unique(draws)) < min(30, len(draws) / 10):
        raise InputError(f"{name!r} is discrete, which a joint prior cannot be: leave it out")
    if given is None:
        draws = off_limits(draws, 0.0, 1.0)
        support = inferred_support(draws, effective)
    else:
        low, high = bounds(given, f"support of {name!r}")
        if (outside := (draws < low) | (draws > high)).any():
            raise InputError(
                f"{name!r} must lie between {low:g} and {high:g}, "
                f"and has a draw of {draws[outside][0]:.10g}"
            )
        draws = off_limits(draws, low, high)
        support = fitted_support(draws, low, high)
    return NamedParameter(name, draws.shape[1:], support), support.unconstrain(draws)[0]


def _whitened(free: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """A centre, a root and uncorrelated draws z, such that free = centre + root @ z."""
    centre, sd = free.mean(axis=0), free.std(axis=0)
    standard = (free - centre) / sd
    values, axes = np.linalg.eigh(standard.T @ standard / len(free))
    kept = values > _ROUNDING
    # The symmetric root keeps each z close to one parameter, whose shape the mixture then finds.
    turn = axes.T if kept.all() else np.eye(kept.sum())
    axes, lengths = axes[:, kept], np.sqrt(values[kept])
    return centre, sd[:, None] * (axes * lengths) @ turn, standard @ (axes / lengths) @ turn


def _mixture(z: FloatArray, effective: float, most: int | None) -> NormalMixture:
    """The draws count as noisy rows, and get that noise back: so no component is narrower."""
    count, size = z.shape
    standard = MultivariateNormal(np.zeros(size), np.eye(size))
    if most == 1 or size > _MOST_MIXED:
        return standard
    # The search weighs components by the bulk of the draws, yet new data may move the posterior
    # into a tail. So where a component costs few parameters, the draws count for more.
    generosity = np.clip(60 / ((size + 1) * (size + 2)), 1, 3)
    core = np.ptp(np.quantile(z, [0.16, 0.84], axis=0), axis=0) / 2  # under 1 if tails are heavy
    noise = np.diag((_NARROWEST * np.clip(core, 1e-4, 1)) ** 2)
    rows = Vectors(z, noise, weights=np.full(count, generosity * effective / count))
    found = estimate_prior(rows, mixture=True).fitted
    mixture = NormalMixture.of(found.weights, found.means, found.covariances + noise)
    while most and len(mixture.weights) > most:
        mixture = _with_a_pair_merged(mixture)
    if len(mixture.weights) == 1:
        return standard
    if core.min() < 0.6:  # a few far draws then decide the covariance, and should not move the core
        return mixture
    # Exactly the draws' mean and covariance, which the search only comes near.
    back = np.linalg.inv(np.linalg.cholesky(mixture.cov()))
    covariances = back @ mixture.covariances @ back.T
    means = (mixture.means - mixture.mean()) @ back.T
    return NormalMixture.of(mixture.weights, means, (covariances + covariances.mT) / 2)


def _with_any_funnel(
    plain: JointPrior, z: FloatArray, effective: float, most: int | None
) -> tuple[JointPrior, FloatArray]:
    """A mixture for the leaders and one normal for the rest, if AIC prefers it; and its z."""
    found = straightened(plain, z, effective)
    if found is None:
        return plain, z
    funnel, (first, rest) = found.funnel, np.hsplit(found.z, [found.funnel.leaders])
    leading, rank = _mixture(first, effective, most), z.shape[1]
    means = np.tile(found.z.mean(axis=0), (len(leading.weights), 1))
    covariances = np.zeros((len(means), rank, rank))
    means[:, : funnel.leaders] = leading.means
    covariances[:, : funnel.leaders, : funnel.leaders] = leading.covariances
    covariances[:, funnel.leaders :, funnel.leaders :] = np.cov(rest.T, bias=True)
    mixture = NormalMixture.of(leading.weights, means, covariances)

    def cost(own: NormalMixture) -> float:
        size = own.means.shape[1]
        return (len(own.weights) - 1) * (size + 1) * (size + 2) / 2

    gain = np.mean(mixture.logpdf(found.z) - plain.mixture.logpdf(z)) + found.log_slope
    added = np.count_nonzero([funnel.stretch, funnel.shift]) + cost(leading) - cost(plain.mixture)
    if effective * gain < added:
        return plain, z
    centre, root = plain.centre + plain.root @ found.offset, plain.root @ found.turn
    return JointPrior(plain.parameters, centre, root, mixture, funnel), found.z


def _with_a_pair_merged(mixture: NormalMixture) -> NormalMixture:
    """One component fewer, by Runnalls's rule: the merger that adds least entropy."""
    weights, means, covariances = mixture.weights, mixture.means, mixture.covariances

    def merged(pair: list[int]) -> NormalMixture:
        total = weights[pair].sum()
        both = NormalMixture.of(weights[pair] / total, means[pair], covariances[pair])
        return NormalMixture.of(
            np.append(np.delete(weights, pair), total),
            np.vstack([np.delete(means, pair, 0), both.mean()]),
            np.vstack([np.delete(covariances, pair, 0), both.cov()[None]]),
        )

    mergers = (merged(list(pair)) for pair in combinations(range(len(weights)), 2))
    return min(mergers, key=lambda each: each.weights @ np.linalg.slogdet(each.covariances)[1])


def _account(
    prior: JointPrior,
    draws: Mapping[str, FloatArray],
    free: FloatArray,
    z: FloatArray,
    effective: float,
    given: Mapping[str, Any],
) -> Approximation:
    mixture, root, rank = prior.mixture, prior.root, z.shape[1]
    own_z = mixture.rvs(_SIMULATED, 0)
    simulated = np.sort(prior.unconstrained(own_z.T), axis=1)
    kl, gaps = np.transpose(
        [_misfit(seen, own, effective) for seen, own in zip(free.T, simulated, strict=True)]
    )
    rows = [["", "range", "mean", "sd", "cdf gap"]]
    for each, at in prior.places():
        own = draws[each.name]
        moments = ["", ""] if each.shape else [f"{own.mean():.4g}", f"{own.std():.4g}"]
        rows.append([each.name, str(each.support), *moments, f"{gaps[at].max():.3f}"])
    notes = [*aligned(rows)]
    if limited := [
        p.name for p in prior.parameters if p.name not in given and p.support != Support()
    ]:
        notes.append(
            f"Limits inferred from the draws: {', '.join(limited)}. Give support for others."
        )
    if rank < len(root) - sum(p.size // p.shape[-1] for p in prior.parameters if p.support.simplex):
        notes.append("Some values follow linearly from others, and do so in the prior too.")
    # Marginals can be right while the dependence is wrong. The log density sees both.
    joint_gap = _misfit(mixture.logpdf(z), np.sort(mixture.logpdf(own_z)), effective)[1]
    notes.append(
        f"The gap for all values together, in their log density, is {joint_gap:.2g}. "
        f"{chance_gap(effective)}"
    )
    if joint_gap > 0.05 + 2 / np.sqrt(effective):
        notes.append(
            "The mixture misses some of their dependence. Leave out any parameter that is computed "
            "from others, and give group effects in their non-centred form."
        )
    if effective < _DRAWS_A_VALUE * rank:
        notes.append(
            f"With these draws, chance can move the next posterior by about "
            f"{0.1 * np.sqrt(_DRAWS_A_VALUE * rank / effective):.2f} sd. More draws, or fewer "
            "parameters, lessen that."
        )
    return Approximation("normal", float(kl.max()), float(gaps.max()), tuple(notes))


def _misfit(seen: FloatArray, simulated: FloatArray, effective: float) -> tuple[float, float]:
    values, counts = np.unique(seen, return_counts=True)
    levels = (np.arange(len(simulated)) + 0.5) / len(simulated)
    return misfit(values, counts / len(seen), lambda x: np.interp(x, simulated, levels), effective)
