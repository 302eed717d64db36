"""The public calls: check a signal, find its noise level, and hand it to a method."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from ..errors import InputError
from ..likelihoods.validation import LARGEST, as_column, refuse_extremes
from ..numerics.arrays import BoolArray, FloatArray, weighted_median
from ..numerics.threads import computing
from ..progress import working
from .auto import auto
from .bams import Bams
from .noise import noise_level

Method = Literal["auto", "bams"]

SHORTEST = 8  # samples
_ROUNDING = 1e-11  # of the signal's range: the wavelets' filters are exact to about this
_NAMED_GAPS = 10


@dataclass(frozen=True, eq=False)
class Denoised:
    """A denoised signal, with what is known of its error, as `denoise_with_band` returns it.

    Attributes
    ----------
    signal, sd : ndarray
        The posterior mean and standard deviation of each sample.
    noise_sd, noise_df : float
        The noise's standard deviation, and the degrees of freedom on which it was estimated.
    weights : dict
        Each transform's weight in the average.
    notes : tuple of str
        Anything doubtful.

    Examples
    --------
    >>> step = np.repeat([0.0, 5.0], 256)
    >>> noisy = np.random.default_rng(0).normal(step, 1)
    >>> print(round(ps.denoise_with_band(noisy).noise_sd, 1))
    1.0
    """

    signal: FloatArray
    sd: FloatArray
    noise_sd: float
    weights: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    noise_df: float = np.inf

    def band(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """The lower and upper limits of a pointwise band."""
        if not 0 < level < 1:
            raise InputError(f"a band's level lies between 0 and 1, got {level:g}")
        half = self.sd * stdtrit(self.noise_df, (1 + level) / 2)
        return self.signal - half, self.signal + half


def denoise(
    signal: ArrayLike, method: Method = "auto", *, noise_sd: float | None = None
) -> FloatArray:
    """Remove white noise from a signal.

    Parameters
    ----------
    signal : array_like
        Evenly spaced samples, of any length.
    method : {"auto", "bams"}
        "auto" learns its priors from the signal. "bams" is the published rule, which is quicker and
        treats the signal as periodic.
    noise_sd : float, optional
        The noise's standard deviation. By default it is estimated.

    Returns
    -------
    ndarray
        The estimate, as long as the signal.

    Examples
    --------
    >>> step = np.repeat([0.0, 5.0], 256)
    >>> noisy = np.random.default_rng(0).normal(step, 1)
    >>> print(np.std(ps.denoise(noisy) - step) < 0.2)
    True
    """
    return _denoised(signal, method, noise_sd, band=False).signal


def denoise_with_band(
    signal: ArrayLike, method: Method = "auto", *, noise_sd: float | None = None
) -> Denoised:
    """As `denoise`, with a pointwise band, the noise level and each wavelet's weight.

    Parameters
    ----------
    signal : array_like
        Evenly spaced samples, of any length.
    method : {"auto", "bams"}
        "auto" learns its priors from the signal. "bams" is the published rule, which is quicker and
        treats the signal as periodic.
    noise_sd : float, optional
        The noise's standard deviation. By default it is estimated.

    Returns
    -------
    Denoised

    Examples
    --------
    >>> step = np.repeat([0.0, 5.0], 256)
    >>> noisy = np.random.default_rng(0).normal(step, 1)
    >>> low, high = ps.denoise_with_band(noisy).band(0.95)
    >>> print(np.mean((low < step) & (step < high)) > 0.9)
    True
    """
    return _denoised(signal, method, noise_sd, band=True)


@working("Denoising")
@computing()
def _denoised(signal: ArrayLike, method: Method, noise_sd: float | None, band: bool) -> Denoised:
    if method not in get_args(Method):
        raise InputError(f"the method is 'auto' or 'bams', got {method!r}")
    usable = isinstance(noise_sd, Real) and 0 <= float(noise_sd) <= LARGEST
    if noise_sd is not None and not usable:
        raise InputError(f"the noise's sd must be a finite number, at least 0, got {noise_sd!r}")
    samples, span = _checked(signal)
    if len(samples) < SHORTEST:
        why = f"Fewer than {SHORTEST} samples cannot be told from their noise"
        return _unchanged(samples, np.nan if noise_sd is None else noise_sd, why)

    # Wavelet filters leak a little of a constant, so take it out. A few samples will find it.
    centre = weighted_median(samples[:: 1 + len(samples) // 1000])
    centred = np.subtract(samples, centre, out=samples)
    bams = Bams(centred) if method == "bams" else None
    noise, df = noise_sd, np.inf
    if noise is None:
        noise = bams.noise_level() if bams else noise_level(centred)
        df = len(samples) / 5  # quartiles of n / 2 details; auto's estimate is a little better
    if noise <= max(_ROUNDING * span, 1 / LARGEST):
        return _unchanged(_checked(signal)[0], 0.0, "No noise was found")
    notes: tuple[str, ...] = ()
    if bams:
        (mean, variance), weights = bams.posterior(noise, band), {"sym8": 1.0}
        if band and noise_sd is None and noise > 2 * noise_level(centred):
            notes = ("bams took fast oscillations for noise, and removed them. Use auto.",)
    else:
        mean, variance, weights = auto(centred / noise)
        mean, variance = noise * mean, noise**2 * variance
    mean += centre
    return Denoised(mean, np.sqrt(variance if band else []), noise, weights, notes, df)


def _unchanged(samples: FloatArray, noise: float, why: str) -> Denoised:
    notes = (f"{why}, so the signal is unchanged.",)
    return Denoised(samples, np.full(len(samples), float(noise)), noise, notes=notes)


def _checked(signal: Any) -> tuple[FloatArray, float]:
    """The samples as a new array of floats, and their range."""
    if getattr(getattr(signal, "dtype", None), "kind", "") == "c":
        raise InputError("the signal is complex: denoise its real and imaginary parts separately")
    samples = as_column(signal, "signal")
    if samples.ndim == 0 or samples.size == 0:
        raise InputError("the signal must be a sequence of at least one sample")
    low, high = samples.min(), samples.max()
    if not -LARGEST <= low <= high <= LARGEST:
        _refuse_gaps(np.isnan(samples), "missing")
        _refuse_gaps(np.isinf(samples), "infinite")
        refuse_extremes(samples, "signal")
    if 0 < high - low < _ROUNDING**-1 / LARGEST:
        raise InputError(f"the signal's range is only {high - low:.3g}; change the units")
    return samples, high - low


def _refuse_gaps(bad: BoolArray, what: str) -> None:
    """Name the bad samples, as runs counted from 1."""
    runs = np.flatnonzero(np.diff(bad, prepend=False, append=False)).reshape(-1, 2)
    if not len(runs):
        return
    names = [f"{a + 1}" if b == a + 1 else f"{a + 1}-{b}" for a, b in runs[:_NAMED_GAPS]]
    listing = ", ".join(names) + (" and more" if len(runs) > _NAMED_GAPS else "")
    count = int(bad.sum())
    which = f"sample {listing} is" if count == 1 else f"{count:,} samples ({listing}) are"
    raise InputError(
        f"{which} {what}; fill in, or denoise each unbroken stretch on its own", int(runs[0, 0])
    )
