"""The shortest mixture that stands in for posterior draws, or for a prior too long to write."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ...distributions import Beta, Distribution, Gamma, Mixture, Normal
from ...distributions.atoms import atoms_of, single
from ...errors import InputError, refuse_rows
from ...numerics.arrays import FloatArray, log, weighted_median
from ...numerics.links import Link
from ...numerics.threads import computing
from ..account import explained, plain
from .discretise import condensed, quadrature
from .short_mixture import KERNELS, MixtureFitter

MOST_COMPONENTS = 12
FEWEST_DRAWS = 10


@dataclass(frozen=True)
class Approximation:
    """How far a short mixture lies from what it stands for."""

    family: str
    kl: float  # KL(original || mixture) in nats; estimated for draws, infinite for point masses
    cdf_gap: float  # the largest difference between the two cdfs
    notes: tuple[str, ...]

    @property
    def error(self) -> str:
        error = f"KL divergence {self.kl:.2g} nats, largest cdf gap {self.cdf_gap:.2g}"
        return f"Approximation error: {error}."

    def __str__(self) -> str:
        return "\n".join([self.error, *self.notes])


def check_options(
    family: str | None, components: int | None, tolerance: float, width: float | None = None
) -> None:
    if family is not None and family not in KERNELS:
        raise InputError(f"a short mixture's family is one of {', '.join(KERNELS)}; got {family!r}")
    if components is not None and components not in range(1, MOST_COMPONENTS + 1):
        raise InputError(f"components must be from 1 to {MOST_COMPONENTS}, got {components!r}")
    if not tolerance > 0 or (width is not None and not 0 < width < np.inf):
        raise InputError("tolerance and width must be above 0")


def _family_for(low: float, high: float) -> str:
    return "normal" if low < 0 else "beta" if high <= 1 else "gamma"


@computing()
def approximate_prior(
    prior: Any,
    family: str | None = None,
    components: int | None = None,
    tolerance: float = 5e-4,
    width: float | None = None,
    bounded_density: bool = False,
) -> Any:
    """Components are added until the KL divergence is under `tolerance`, or there are so many."""
    check_options(family, components, tolerance, width)
    prior, count = plain(single(prior)), components
    low, high = prior.support()
    family = family or _family_for(low, high)
    link, notes = KERNELS[family].link, []
    if (outside := prior.below(link.low) + prior.sf(link.high)) > 1e-6:
        raise InputError(f"a {family} mixture cannot reach {100 * outside:.3g}% of this prior")
    places, masses, smooth = atoms_of(prior)
    target = prior
    if len(places):
        width = width or _spike_width(prior, places, smooth)
        parts = [(masses, _spikes(places, width, link)), *smooth]
        target = Mixture.of(np.concatenate([w for w, _ in parts]), *(p for _, p in parts))
    position, mass = quadrature(target, link)
    x = link.inverse(position)
    ceiling = mass @ target.logpdf(x)
    fitter = MixtureFitter(family, *condensed(position, mass), bounded_density=bounded_density)
    for _, state in islice(fitter.grown(), count or MOST_COMPONENTS):
        fitted = fitter.mixture(state)
        if not len(places) and _alike(Mixture.lift(prior), fitted):
            return explained(prior, Approximation(family, 0.0, 0.0, ()))
        kl = max(float(ceiling - mass @ fitted.logpdf(x)), 0.0)
        if count is None and kl < tolerance:
            break
    if len(places):
        shift = np.trapezoid(np.abs(prior.cdf(x) - fitted.cdf(x)), x)
        notes.append(
            f"Point masses ({masses.sum():.3g} of the prior) were spread to an sd of {width:.3g}, "
            f"so no value is exact any more. Mass moved by {shift:.2g} on average."
        )
    elif count is None and kl >= tolerance:
        notes.append(
            f"{len(fitted.weights)} components did not reach the tolerance of {tolerance:g}."
        )
    if (spilt := fitted.below(low) + fitted.sf(high)) > 1e-4 and not len(places):
        notes.append(f"{100 * spilt:.2g}% of the mixture lies outside {low:g} to {high:g}.")
    checked = np.concatenate([x, places, np.nextafter(places, -np.inf)])
    gap = float(np.abs(prior.cdf(checked) - fitted.cdf(checked)).max())
    error = Approximation(family, np.inf if len(places) else kl, gap, tuple(notes))
    return explained(fitted.simplest(), error)


def _alike(prior: Mixture, fitted: Mixture) -> bool:
    kinds = {type(part) for part in (*prior.parts, *fitted.parts)}
    return len(kinds) == 1 and len(prior.weights) == len(fitted.weights)


def _spike_width(prior: Distribution, places: FloatArray, smooth: list[Any]) -> float:
    """A twentieth of the prior's spread, or enough to join up points on a regular grid."""
    # Far tails must not widen it, so the central range counts unless one point holds all of that.
    ranges = prior.ppf([0.98, 1 - 1e-4]) - prior.ppf([0.02, 1e-4])
    spread = min(prior.std(), next((each / 4 for each in ranges if each > 0), np.inf))
    if not 0 < spread < np.inf:
        raise InputError(f"this prior is the single value {places[0]:g}: give a width to spread it")
    steps = np.diff(places)
    regular = not smooth and len(steps) > 2 and np.allclose(steps, steps[0], atol=0)
    return float(max(spread / 20, 0.6 * steps[0] if regular else 0))


def _spikes(places: FloatArray, width: float, link: Link) -> Distribution:
    if link.finite:
        width = min(width, 0.25)
    centres = np.clip(places, link.low + width, link.high - width)
    kind: Any = Normal if link.linear else Beta if link.finite else Gamma
    return kind.matching(centres, np.full(len(places), width**2))


@computing()
def approximate_draws(
    draws: Any, weights: Any, family: str | None, count: int | None, tolerance: float
) -> Any:
    x, mass = _checked(draws, weights)
    notes = []
    if family is None:
        inside = x[mass > 0].min() > 0
        family = _family_for(0 if inside else -1, np.nextafter(x[mass > 0].max(), np.inf))
        if inside:
            limits = "between 0 and 1" if family == "beta" else "above 0"
            notes.append(
                f"Every draw is {limits}, so the prior is too. "
                "If the parameter has no such limit, ask for the family normal."
            )
    link = KERNELS[family].link
    problem = f"a {family} mixture needs draws strictly between {link.low:g} and {link.high:g}"
    refuse_rows(((x <= link.low) | (x >= link.high)) & (mass > 0), x, "draws", problem)
    size = 1 / float(mass @ mass)
    x, which = np.unique(x[mass > 0], return_inverse=True)
    mass = np.bincount(which, mass[mass > 0]).astype(float)
    if size < FEWEST_DRAWS - 1e-9 or len(x) < 3:
        raise InputError(
            f"a mixture needs at least {FEWEST_DRAWS} draws that vary; "
            f"got {size:.3g} in effect, with {len(x)} distinct"
        )
    position = link.forward(x)
    fitter = MixtureFitter(
        family, *condensed(position, mass), float(weighted_median(np.diff(position))), size
    )
    price = max(1.5 * np.log(size) / size, tolerance / 5)  # of a component, in nats a draw
    best, chosen = -np.inf, np.empty((3, 0))
    for height, state in islice(fitter.grown(), count or MOST_COMPONENTS):
        score = height - price * state.shape[1]
        if count or score > best:
            best, chosen = score, state
        elif state.shape[1] > chosen.shape[1] + 1:
            break
    if count and chosen.shape[1] < count:
        raise InputError(f"these draws support at most {chosen.shape[1]} components, not {count}")
    fitted = fitter.mixture(chosen)
    error = Approximation(family, *misfit(x, mass, fitted.cdf, size), (*notes, chance_gap(size)))
    return explained(fitted.simplest(), error)


def _checked(draws: Any, weights: Any) -> tuple[FloatArray, FloatArray]:
    try:
        x = np.asarray(draws, dtype=float)
        mass = np.ones(x.shape) if weights is None else np.asarray(weights, dtype=float)
    except (TypeError, ValueError):
        raise InputError("give a distribution, or draws and weights that are numbers") from None
    if x.squeeze().ndim > 1 and getattr(draws, "dims", None) != ("chain", "draw"):
        raise InputError(
            f"got draws of shape {x.shape}: give one parameter's, and join chains with .ravel()"
        )
    if mass.shape != x.shape:
        raise InputError(f"got draws of shape {x.shape}, and weights of shape {mass.shape}")
    x, mass = x.ravel(), mass.ravel()
    refuse_rows(~np.isfinite(x), x, "draws", "a draw must be a finite number")
    refuse_rows(~((mass >= 0) & (mass < np.inf)), mass, "weights", "must be finite and at least 0")
    if not mass.any():
        raise InputError("there are no draws with any weight")
    return x, mass / mass.sum()


def chance_gap(draws: float) -> str:
    return f"Chance alone gives {draws:,.0f} draws a gap of up to {1.36 / draws**0.5:.2g}."


def misfit(
    x: FloatArray, mass: FloatArray, cdf: Callable[[FloatArray], FloatArray], size: float
) -> tuple[float, float]:
    """The KL divergence and the largest cdf gap, from sorted values that are worth `size` draws.

    The divergence is over bins of equal mass, less what chance alone would give.
    """
    top, fitted = np.cumsum(mass), cdf(x)
    gap = float(max((top - fitted).max(), (fitted - top + mass).max()))
    bins = int(np.clip(np.sqrt(size), 3, 100))
    last = np.unique(np.searchsorted(top, np.arange(1, bins) / bins).clip(max=len(x) - 2))
    seen = np.diff(top[last], prepend=0, append=top[-1])
    expected = np.diff(cdf((x[last] + x[last + 1]) / 2), prepend=0, append=1)
    return max(float(seen @ (log(seen) - log(expected)) - len(last) / (2 * size)), 0.0), gap
