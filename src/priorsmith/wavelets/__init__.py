"""Denoising: priors on a signal's wavelet coefficients."""

from .denoising import Denoised, denoise, denoise_with_band

__all__ = ["Denoised", "denoise", "denoise_with_band"]
