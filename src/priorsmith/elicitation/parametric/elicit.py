"""A prior from stated moments, quantiles or the mass in an interval."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from ...distributions import Mixture, registry
from ...distributions.atoms import single
from ...errors import InputError
from ..account import Elicited, Ranked, explained, plain
from ..judgements import Judgements, bounds
from .arrays import elicit_dirichlet, elicit_lkj
from .matching import Match, Matching, TooVague, entropy
from .parameterisations import (
    PARAMETERISATIONS,
    STUDENT_ANY_DF,
    USUAL_DF,
    parameterisation_of,
)
from .predictive_moments import PredictiveMoments
from .search_space import Parameterisation, SearchSpace

_NEAR = 0.01  # a miss in probability that is finer than anyone's judgement


def elicit(
    family: Any = None,
    mean: Any = None,
    sd: float | None = None,
    quantiles: Mapping[float, float] | None = None,
    interval: tuple[float | None, float | None] | None = None,
    mass: float | None = None,
    support: tuple[float | None, float | None] | None = None,
    *,
    mode: float | None = None,
    median: float | None = None,
    shares: Sequence[float] | None = None,
    dimension: int | None = None,
    fixed: Mapping[str, float] | None = None,
    tie_break: str = "equal-tails",
    predictive_mean: float | None = None,
    predictive_variance: float | None = None,
    se: float | None = None,
    exposure: float | None = None,
    trials: int | None = None,
) -> Any:
    """The prior in a named family that meets your judgements, or the families ranked by them.

    Parameters
    ----------
    family
        One of ours, such as "gamma", or of scipy.stats. With none, the best of those that suit.
    mean, sd, mode, median
        The prior's own.
    quantiles
        {probability: value}.
    interval, mass
        (low, high), and the probability between them.
    support
        Hard limits (low, high), with None for an open end.
    shares
        For "dirichlet": the expected shares. The other judgements are about the first.
    dimension
        For "lkj": the number of variables. The other judgements are about any one correlation.
    fixed
        Parameters to hold, as in {"df": 3}.
    tie_break : {"equal-tails", "entropy"}
        How to choose where an interval leaves many priors.
    predictive_mean, predictive_variance
        Those of one observation, noise included, in place of judgements about the parameter.
    se, exposure, trials
        That observation's: give one.

    Returns
    -------
    Distribution
        With `statements` (asked and achieved), `miss`, `notes` and, with no family, `ranking`.

    Examples
    --------
    >>> prior = ps.elicit("gamma", mode=2, sd=2)
    >>> print(f"{prior.shape:.3f} {prior.rate:.3f}")
    2.618 0.809
    """
    if tie_break not in ("equal-tails", "entropy"):
        raise InputError(f"tie_break is 'equal-tails' or 'entropy', got {tie_break!r}")
    kind = "dirichlet" if family is None and shares is not None else _array_family(family)
    if kind == "dirichlet" and shares is None:
        shares, mean = mean, None
    stated = Judgements.parse(mean, sd, quantiles, interval, mass, mode, median)
    if (shares is not None and kind != "dirichlet") or (dimension is not None and kind != "lkj"):
        raise InputError("shares are for the family dirichlet, and a dimension is for lkj")
    if kind:
        if fixed or any(v is not None for v in (support, predictive_mean, predictive_variance)):
            raise InputError(f"{kind} takes an sd, quantiles or the mass in an interval; no more")
        return (
            elicit_dirichlet(shares, stated)
            if kind == "dirichlet"
            else elicit_lkj(dimension, stated)
        )
    low, high = bounds(support, "support")
    predictive = None
    if any(v is not None for v in (predictive_mean, predictive_variance, se, exposure, trials)):
        if len(stated):
            raise InputError("state beliefs about the parameter or about an observation, not both")
        if family == "gamma" and (se, exposure, trials) == (None, None, None):
            exposure = 1
        predictive = PredictiveMoments.parse(
            predictive_mean, predictive_variance, se=se, exposure=exposure, trials=trials
        )
        stated, link = Judgements(*predictive.prior_moments()), predictive.row.link
        family = family or predictive.row.families[0]
        low, high = max(low, float(link.low)), min(high, float(link.high))
    if not len(stated) and high - low == np.inf:
        raise InputError("state something: a mean and sd, quantiles, or the mass in an interval")
    equal_tails = tie_break == "equal-tails"
    if family is None:
        if fixed:
            raise InputError("fixed parameters belong to a family: name it")
        return _ranked(stated, low, high, equal_tails)
    prior = _elicited(family, fixed or {}, stated, low, high, equal_tails)
    if predictive:
        return explained(prior, replace(prior.account, statements=predictive.compared(prior)))
    return prior


def _array_family(family: Any) -> str | None:
    name = str(getattr(family, "__name__", family)).lower()
    return name if name in ("dirichlet", "lkj") else None


def pool(priors: Sequence[Any], weights: Sequence[float] | None = None) -> Mixture:
    """Several experts' priors as one mixture: the linear opinion pool.

    Parameters
    ----------
    priors
        Each is a distribution, or a dict of the arguments of `elicit`.
    weights
        By default equal. They need not sum to 1.

    Returns
    -------
    Mixture

    Examples
    --------
    >>> ps.pool([ps.Normal(0, 1), ps.Normal(3, 1)], weights=[3, 1])
    Mixture([0.75, 0.25], [Normal(loc=0, scale=1), Normal(loc=3, scale=1)])
    """
    members = [single(elicit(**p) if isinstance(p, Mapping) else p) for p in priors]
    shares = np.ones(len(members)) if weights is None else np.asarray(weights, dtype=float)
    if not members or shares.shape != (len(members),):
        raise InputError(f"got {len(members)} priors to pool, and {shares.size} weights")
    if not (np.all(shares >= 0) and 0 < shares.sum() < np.inf):
        raise InputError(f"weights must be at least 0, and not all 0; got {shares.tolist()}")
    return Mixture(shares / shares.sum(), [plain(member) for member in members])


def _elicited(
    name: Any, fixed: Any, asked: Judgements, low: float, high: float, equal_tails: bool
) -> Any:
    family, stated = parameterisation_of(name, fixed, low, high), asked
    if stated.interval and stated.interval[2] == 1:
        own = SearchSpace.within(family, low, high)
        start, stop, _ = stated.interval
        if not (family.bounded or family.link.finite or start <= own.low < own.high <= stop):
            raise InputError(
                f"no {family.name} prior has {stated.phrases[-1]}: it is unbounded. Use a bounded "
                "family (beta, logit-normal, uniform), give that range as the support, "
                "or state a mass below 1"
            )
        stated, low, high = _as_limits(stated, low, high)
        family = parameterisation_of(name, fixed, low, high)
    space = SearchSpace.within(family, low, high)
    where = (
        "the support" if (low, high) == (space.low, space.high) else f"the {family.name}'s support"
    )
    stated.check(space.low, space.high, where, family.discrete)
    match = _match(space, stated, equal_tails)
    notes = list(match.notes)
    if family is PARAMETERISATIONS["student-t"] and match.miss > 0:
        freed = SearchSpace.within(STUDENT_ANY_DF, low, high).with_guess(stated)
        match = Matching(freed, stated, lenient=True).best(equal_tails)
        notes = list(match.notes)
    elif family.name.endswith("student-t") and not fixed:
        notes.append(f"The degrees of freedom are {USUAL_DF:g}, as none were fixed.")
    if family.discrete:
        notes.insert(0, f"These point masses are {cast(Any, match.prior).account}.")
    if match.miss > _NEAR:
        notes.append(_advice(family, stated, match))
    account = Elicited(
        family.name, asked.compared(match.prior, family.discrete), match.miss, (*notes,)
    )
    return explained(match.prior, account)


def _as_limits(stated: Judgements, low: float, high: float) -> tuple[Judgements, float, float]:
    """An interval that holds all the mass is a narrower support."""
    if not stated.interval or stated.interval[2] < 1:
        return stated, low, high
    inside = max(low, stated.interval[0]), min(high, stated.interval[1])
    return replace(stated, interval=None), *bounds(inside, "range left by the interval")


def _match(space: SearchSpace, stated: Judgements, equal_tails: bool) -> Match:
    ours = space.family is PARAMETERISATIONS.get(space.family.name)
    kind = registry.names()[space.family.name].build if ours else None
    as_it_is = not space.truncated and (space.origin, space.unit) == (0, 1)
    only_moments = len(stated) == 2 and stated.mean is not None and stated.sd is not None
    if kind and hasattr(kind, "matching") and as_it_is and only_moments:
        return Match(kind.matching(*np.array([stated.mean, stated.sd]) ** [1, 2]), 0.0)
    return Matching(space.with_guess(stated), stated).best(equal_tails)


def _advice(family: Parameterisation, stated: Judgements, match: Match) -> str:
    advice = "Name no family to see which ones suit."
    if family.link.linear and family.size == 2 and len(stated.quantiles) > 2:
        levels, values = np.array(stated.quantiles).T
        standard = (values - match.prior.ppf(levels))[[0, len(levels) // 2, -1]]
        if abs(standard @ [1, -2, 1]) > 0.1 * np.ptp(values):
            advice = (
                "They are skewed: try a skewed family, such as log-normal or gamma with a lower "
                "limit, or skewnorm."
            )
    return (
        f"No {family.name} prior meets all the statements. This is the closest, and misses by up "
        f"to {match.miss:.2g} in probability. {advice}"
    )


def _ranked(stated: Judgements, low: float, high: float, equal_tails: bool) -> Any:
    """Closest first. Among equals, families made for the stated range, and then by entropy."""
    stated, low, high = _as_limits(stated, low, high)
    stated.check(low, high, "the support")
    found, refusals = [], []
    for name, family in PARAMETERISATIONS.items():
        try:
            space = SearchSpace.within(family, low, high)
            # A horseshoe's pole is more than any judgement says.
            if name == "horseshoe" or (space.truncated and name not in ("normal", "student-t")):
                continue
            prior = _elicited(name, {}, stated, low, high, equal_tails)
        except InputError as refusal:
            refusals.append(refusal)
            continue
        narrower = (space.low, space.high) != (low, high)
        ranked = Ranked(name, prior, prior.miss, float(entropy(prior)[0]))
        order = (
            round(prior.miss, 3) if prior.miss > _NEAR else 1e-3 * (prior.miss > 0),
            narrower,
            space.truncated,
            -round(ranked.entropy, 6),
            family.size,
        )
        found.append((order, ranked))
    vague = [refusal for refusal in refusals if isinstance(refusal, TooVague)]
    if vague and all(order[1] for order, _ in found):
        raise vague[0]
    if not found:
        raise InputError(f"no family suits; maxent needs none. For one, {refusals[0]}")
    ranking = tuple(ranked for _, ranked in sorted(found, key=lambda pair: pair[0]))
    best = ranking[0].prior
    notes = [note.removesuffix(" Name no family to see which ones suit.") for note in best.notes]
    start, stop = best.support()
    if start > low or stop < high:
        notes.append(f"It lies between {start:g} and {stop:g}, which was not stated: check that.")
    return explained(best, replace(best.account, notes=tuple(notes), ranking=ranking))
