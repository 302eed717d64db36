"""Transforms that are averaged over shifts: wavelets, and windowed waves for what oscillates.

Each turns a periodic signal into levels of coefficients, shaped (rows, time), in which white noise
of variance 1 keeps that variance. Level 0 is the coarse trend, which is never shrunk.

`analyse` gives the levels, `synthesise` undoes it, and `spread` takes the coefficients' variances
to the samples'. `repeats` is how many times over a level covers the signal. `neighbours` are
weights along time, 1 in the middle, of the coefficients that share a prior variance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view

from ..numerics.arrays import FloatArray, blocks

SHIFT_BITS = 4  # 16 shifts: the error with 128 was no lower, to three figures
OVERLAP = 4  # windows that cover each sample


def squared(wavelet: str) -> pywt.Wavelet:
    """Filters that carry variances. They give each coefficient's variance to the samples under
    it: exactly so for Haar, and with the right total and about the right place for the others.
    """
    return pywt.Wavelet(filter_bank=np.square(pywt.Wavelet(wavelet).filter_bank))


@dataclass(frozen=True)
class Wavelets:
    """An orthogonal wavelet transform at 16 shifts, a row for each.

    Row r is shifted by the binary digits of r, repeated. So the shifts are spread evenly at every
    level, and all levels together hold 5n numbers, where the stationary transform holds n log n.
    """

    name: str
    depth: int
    neighbours: tuple[float, ...] = (1.0,)

    def repeats(self, level: FloatArray) -> int:
        return len(level)

    def analyse(self, signal: FloatArray) -> list[FloatArray]:
        trend, details = signal[None], []
        for step in range(self.depth):
            if step < SHIFT_BITS:  # shifts that agree so far have shared a row
                trend = np.vstack([trend, trend])
            trend, detail = pywt.dwt(_shift(trend, step, -1), self.name, "periodization")
            details.append(detail)
        return [trend, *reversed(details)]

    def synthesise(self, levels: Sequence[FloatArray]) -> FloatArray:
        return self._invert(levels, self.name)

    def spread(self, variances: Sequence[FloatArray]) -> FloatArray:
        return self._invert(variances, squared(self.name))

    def _invert(self, levels: Sequence[FloatArray], wavelet: Any) -> FloatArray:
        trend = levels[0]
        for step, detail in zip(reversed(range(self.depth)), levels[1:], strict=True):
            trend = _shift(pywt.idwt(trend, detail, wavelet, "periodization"), step, 1)
            if step < SHIFT_BITS:
                trend = trend.reshape(2, -1, trend.shape[1]).mean(axis=0)
        return trend[0]


def _shift(rows: FloatArray, step: int, by: int) -> FloatArray:
    """Roll, in place, the rows whose shift has a 1 for this step's digit."""
    moved = rows.reshape(-1, 2, 1 << step % SHIFT_BITS, rows.shape[1])[:, 1]
    moved[...] = np.roll(moved, by, axis=-1)
    return rows


def hann(width: int) -> FloatArray:
    """A smooth window whose squares sum to 1."""
    return np.sin(np.pi * (np.arange(width) + 0.5) / width) ** 2 * np.sqrt(8 / (3 * width))


@dataclass(frozen=True)
class Waves:
    """A short-time Fourier transform (Gabor's wavelets), whose levels are octaves.

    A tone or a chirp fills a whole level of an ordinary wavelet transform, and few of these.
    """

    width: int  # a power of two, whose quarter divides the signal's length
    neighbours: tuple[float, ...] = (1.0,)

    @property
    def name(self) -> str:
        return f"gabor{self.width}"

    def repeats(self, level: FloatArray) -> int:
        return OVERLAP

    def analyse(self, signal: FloatArray) -> list[FloatArray]:
        wrapped = np.pad(signal, (self.width // 2, self.width // 2 - 1), "wrap")
        pieces = sliding_window_view(wrapped, self.width)[:: self.width // OVERLAP]
        spectra, window = np.empty((self.width // 2 + 1, len(pieces)), complex), hann(self.width)
        for times in blocks(*pieces.shape):
            spectra[:, times] = np.fft.rfft(pieces[times] * window).T
        return np.split(spectra, [1, *(1 << np.arange(2, self.width.bit_length() - 2))])

    def synthesise(self, levels: Sequence[FloatArray]) -> FloatArray:
        def pieces(times: slice) -> FloatArray:
            return np.fft.irfft(np.hstack([level[:, times].T for level in levels]))

        return self._overlaid(pieces, levels[0].shape[1], hann(self.width))

    def spread(self, variances: Sequence[FloatArray]) -> FloatArray:
        # Every frequency but the first and the last stands for its negative too.
        total = 2 * sum(level.sum(axis=0) for level in variances)
        total -= variances[0][0] + variances[-1][-1]
        window = hann(self.width) ** 2 / self.width
        return self._overlaid(lambda times: total[times, None], len(total), window)

    def _overlaid(
        self, pieces: Callable[[slice], FloatArray], count: int, window: FloatArray
    ) -> FloatArray:
        """The sum of all the pieces, each times the window, and a hop after the one before."""
        hop, half = self.width // OVERLAP, OVERLAP // 2
        total = np.zeros((count + OVERLAP, hop))
        for times in blocks(count, self.width):
            for lag, part in enumerate(np.hsplit(pieces(times) * (hop * window), OVERLAP)):
                total[lag:][times] += part
        total[half:OVERLAP] += total[-half:]
        total[-OVERLAP:-half] += total[:half]
        return total[half:-half].ravel()


Frame = Wavelets | Waves
