"""The mode of a prior, about which unimodal contaminations are built."""

import numpy as np

from ..distributions import Distribution, Mixture, Uniform
from ..distributions.mixture import stack_rows
from ..distributions.modes import mode_by_formula
from ..numerics.arrays import FloatArray, present
from ..numerics.maxima import maximise

_CELLS, _WINDOW = 24, 3


def mode_of(prior: Mixture) -> FloatArray:
    """One for each prior of a batch: its highest point, in the stretch that holds the most mass.

    The second clause keeps a negligible spike, such as a fit may carry, from being the mode.
    """
    known = [_own_mode(part) for part in prior.parts]
    if all(mode is not None for mode in known):
        lowest, highest = (stack_rows([present(mode)[side] for mode in known]) for side in (0, 1))
        lowest, highest = lowest.max(axis=0), highest.min(axis=0)
        if (lowest <= highest).all():  # the components share a mode
            return (lowest + highest) / 2 + np.zeros(prior.batch_shape)
    first, last = prior.ppf(0.04), prior.ppf(0.96)
    grid = first + (last - first) * np.linspace(0, 1, _CELLS + 1)[:, None]
    upto = np.vstack([prior.below(grid[:1]), prior.cdf(grid[1:])])
    masses = upto[_WINDOW:] - upto[:-_WINDOW]
    start, reach = masses.argmax(axis=0), (last - first) / _CELLS
    low, high = np.clip(
        [first + (start - 2) * reach, first + (start + _WINDOW + 2) * reach], *prior.support()
    )
    # Components' own modes and ends come first, so that an exact one wins a tie.
    offers, weights = [], []
    for (own, part), mode in zip(prior.split(), known, strict=True):
        for offer in part.support() if mode is None else mode:
            offers.append(
                np.broadcast_to(np.where(np.isfinite(offer), offer, low), (len(own), *low.shape))
            )
            weights.append(np.broadcast_to(own, offers[-1].shape))
    places = np.vstack(offers)
    heaviest = np.argsort(-np.vstack(weights) * ((places >= low) & (places <= high)), axis=0)[:12]
    places = np.clip(np.take_along_axis(places, heaviest, 0), low, high)
    atoms, density = prior.pmf(places), prior.logpdf(places)
    grid = low + (high - low) * np.linspace(0, 1, 9)[:, None]
    height, peak, _ = maximise(lambda x, which: prior[which].logpdf(x), grid, floor=1e-11)
    atom, top = (np.take_along_axis(places, a.argmax(axis=0)[None], 0)[0] for a in (atoms, density))
    peak = np.where(density.max(axis=0) > height - 1e-10, top, peak)
    return np.where(atoms.max(axis=0) > 0.25 * masses.max(axis=0), atom, peak)


def _own_mode(part: Distribution) -> tuple[FloatArray, FloatArray] | None:
    """The lowest and highest mode of each component, where a formula gives them."""
    if isinstance(part, Uniform):
        low, high = np.broadcast_arrays(part.low, part.high)
        return low, high
    if (mode := mode_by_formula(part)) is None:
        return None
    return (np.where(np.isnan(mode), part.mean(), mode),) * 2
