"""The level of white noise in a signal."""

import numpy as np
import pywt
from scipy.fft import prev_fast_len
from scipy.special import chdtr, chdtrc, chdtri

from ..numerics.arrays import FloatArray, weighted_median
from .frames import Waves, hann
from .levels import power

_WIDTHS = (32, 128)
_RUN = 16  # this many equal samples in a row are padding or saturation, which hold no noise


def noise_level(signal: FloatArray) -> float:
    """The lowest of a few robust estimates, since the signal itself can only raise them.

    Jumps and spikes touch few of the finest wavelets; tones and chirps touch few windowed waves.
    """
    signal = _without_flat_runs(signal)
    wavelet = pywt.Wavelet("sym8" if len(signal) >= 64 else "db2")
    squares = np.convolve(signal, wavelet.dec_hi, "valid") ** 2
    variance = _quiet_variance(squares, lags=[2, 4], df=1)
    margin = 1 + 2 / np.sqrt(len(signal))  # or the lowest would be low by chance
    for width in _WIDTHS:
        if len(signal) >= 8 * width:
            levels = Waves(width).analyse(signal[: len(signal) // width * width])
            # The upper three quarters of the spectrum, in the windows that do not wrap round.
            squares = np.concatenate([power(level[:, 2:-1]) for level in levels])[width // 8 : -1]
            variance = min(variance, margin * _quiet_variance(squares, lags=[3, 4], df=2))
    if len(signal) >= 256:  # one window over it all parts close harmonics, but is less precise
        width = prev_fast_len(len(signal), real=True)
        squares = power(np.fft.rfft(signal[:width] * hann(width))[width // 8 : -1])
        variance = min(variance, margin**3 * _quiet_variance(squares, lags=[3, 4], df=2))
    return float(np.sqrt(variance))


def _quiet_variance(squares: FloatArray, lags: list[int], df: int) -> float:
    """A clipped mean of the chi-squared values whose neighbours at `lags` look like noise.

    Those neighbours have noise of their own, so choosing by them favours no size of noise.
    """
    reach = max(lags)
    wrapped, around = np.concatenate([squares[-reach:], squares, squares[:reach]]), 0 * squares
    for lag in (*lags, *np.negative(lags)):
        around += wrapped[reach + lag :][: len(squares)]
    around /= 2 * len(lags)
    least, clip = np.quantile(around, 0.25), 2 + 2 / df
    clipped_mean = chdtr(df + 2, clip * df) + clip * chdtrc(df, clip * df)
    variance = weighted_median(squares.ravel()) * df / chdtri(df, 0.5)
    for _ in range(6):
        quiet = around <= max(2 * variance, least)
        clipped = np.minimum(squares, clip * variance, out=wrapped[: len(squares)])
        clipped *= quiet
        variance = clipped.sum() / np.count_nonzero(quiet) / clipped_mean
    return variance


def _without_flat_runs(signal: FloatArray) -> FloatArray:
    starts = np.flatnonzero(np.diff(signal, prepend=np.nan))
    lengths = np.diff(starts, append=len(signal))
    live = lengths < _RUN
    # Clean steps and spikes have flat runs too, with too few changes between them to be noise.
    noisy = live.sum() > max(2 * _RUN * np.sum(~live), lengths[live].sum() / 3)
    return signal[np.repeat(live, lengths)] if noisy else signal
