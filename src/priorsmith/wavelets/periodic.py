"""One step of PyWavelets' periodised transform, a third quicker for a long signal and filter.

A step is linear and local, so a run of its outputs is a window of its inputs times a small fixed
matrix. PyWavelets supplies that matrix, and BLAS applies it faster than a convolution would.
"""

from functools import cache

import numpy as np
import pywt

from ..numerics.arrays import FloatArray

MODE = "periodization"
_RUN = 8  # coefficients of each kind that come from one window
_BATCH = 1024  # windows, which stay in the processor's cache
_SHORT = 1 << 12  # samples, below which PyWavelets is the quicker


def split(signal: FloatArray, wavelet: pywt.Wavelet) -> tuple[FloatArray, FloatArray]:
    """The trend and the details, as `pywt.dwt` gives them."""
    if len(signal) < _SHORT:
        return pywt.dwt(signal, wavelet, MODE)
    if len(signal) % 2:
        signal = np.append(signal, signal[-1])
    count, matrices = len(signal) // 2, _matrices(wavelet)
    trend, details = parts = [np.empty((-(-count // _RUN), _RUN)) for _ in matrices]
    for first in range(0, len(trend), _BATCH):
        rows = slice(first, min(first + _BATCH, len(trend)))
        windows = _windows(signal, rows, len(matrices[0]))
        for part, matrix in zip(parts, matrices, strict=True):
            np.matmul(windows, matrix, out=part[rows])
    return trend.ravel()[:count], details.ravel()[:count]


@cache
def _matrices(wavelet: pywt.Wavelet) -> list[FloatArray]:
    reach = wavelet.dec_len // 4
    responses = pywt.dwt(np.eye(2 * (_RUN + 2 * reach)), wavelet, MODE)
    return [response[:, reach:-reach].copy() for response in responses]


def _windows(signal: FloatArray, rows: slice, width: int) -> FloatArray:
    """They wrap round at the ends, and are copied: BLAS takes no rows that overlap in memory."""
    hop, margin = 2 * _RUN, width // 2 - _RUN
    start, stop = rows.start * hop - margin, rows.stop * hop + margin
    before, after = signal[len(signal) + start :], signal[: max(stop - len(signal), 0)]
    span = np.concatenate([before, signal[max(start, 0) : stop], after])
    strides = hop * span.itemsize, span.itemsize
    return np.ndarray((rows.stop - rows.start, width), float, span, strides=strides).copy()
