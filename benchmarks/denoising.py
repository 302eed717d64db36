"""Denoising beside scikit-image's BayesShrink: squared error, the band's coverage, and time.

python benchmarks/denoising.py [standard] [others] [lengths] [speed]

Exits 1 if a target is missed. Needs the `peers` extra.
"""

import sys
import warnings
from functools import partial
from timeit import repeat

import numpy as np
import pywt
from skimage.restoration import denoise_wavelet

import priorsmith as ps

STANDARD = ["Blocks", "Bumps", "HeaviSine", "Doppler"]
FIXED_LENGTH = ["Gabor", "sineoneoverx"]
PIECEWISE = ["Ramp", "Piece-Regular", "Piece-Polynomial", "Riemann", "ECG"]
OSCILLATING = [name for name in pywt.data.demo_signal("list") if name not in STANDARD + PIECEWISE]

bayes_shrink = partial(denoise_wavelet, wavelet="sym8", wavelet_levels=7, rescale_sigma=False)


def truth(name, length, sd):
    if name == "ECG":
        signal = pywt.data.ecg().astype(float)
    else:
        signal = pywt.data.demo_signal(name, None if name in FIXED_LENGTH else length).real
    return signal * sd / signal.std()


def measure(signal, repetitions):
    """Mean squared errors, and for each method the 95% band's coverage at each sample."""
    errors = dict.fromkeys(["BayesShrink", "bams", "auto"], 0.0)
    coverage = dict.fromkeys(["bams", "auto"], 0.0)
    for seed in range(repetitions):
        noisy = signal + np.random.default_rng(seed).standard_normal(len(signal))
        errors["BayesShrink"] += np.mean((bayes_shrink(noisy) - signal) ** 2) / repetitions
        for method in coverage:
            result = ps.denoise_with_band(noisy, method)
            lower, upper = result.band(0.95)
            errors[method] += np.mean((result.signal - signal) ** 2) / repetitions
            coverage[method] += ((lower <= signal) & (signal <= upper)) / repetitions
    return errors, coverage


def table(title, signals, repetitions):
    """Print a row for each signal, and return the geometric mean of auto's relative error."""
    print(f"\n{title}, {repetitions} draws of noise each")
    print(f"{'':18}{'BayesShrink':>12}{'bams':>8}{'auto':>8}{'ratio':>7}", end="")
    print("   coverage (all, sharpest 2%): bams, auto")
    ratios = []
    for name, signal in signals.items():
        errors, coverage = measure(signal, repetitions)
        ratios.append(errors["auto"] / errors["BayesShrink"])
        sharpest = 1 + np.argsort(-np.abs(np.diff(signal, 2)))[: len(signal) // 50]
        print(f"{name:18}{errors['BayesShrink']:12.4f}", end="")
        print(f"{errors['bams']:8.4f}{errors['auto']:8.4f}{ratios[-1]:7.3f}", end="")
        print(*(f"   {hit.mean():.3f} {hit[sharpest].mean():.2f}" for hit in coverage.values()))
    ratio = np.exp(np.mean(np.log(ratios)))
    print(f"geometric mean of auto / BayesShrink: {ratio:.3f}")
    return ratio


def standard():
    signals = {name: truth(name, 1024, sd=7) for name in STANDARD}
    return table("1,024 samples, signal sd 7", signals, 100) <= 0.45


def others():
    ratios = [
        table(f"{title} signals, sd 7", {name: truth(name, 1024, sd=7) for name in names}, 20)
        for title, names in [("Piecewise and rough", PIECEWISE), ("Oscillating", OSCILLATING)]
    ]
    return max(ratios) <= 0.5


def lengths():
    ratios = [
        table(f"{n:,} samples, signal sd {sd}", {s: truth(s, n, sd) for s in STANDARD}, draws)
        for n, sd, draws in [
            (256, 7, 40),
            (500, 7, 40),
            (1000, 3, 20),
            (2000, 15, 20),
            (5000, 7, 10),
            (65_536, 7, 3),
        ]
    ]
    overall = np.exp(np.mean(np.log(ratios)))
    print(f"\nover all lengths: {overall:.3f}")
    return overall <= 0.5


def speed():
    print(f"\nBest time in seconds\n{'samples':>10}{'BayesShrink':>13}{'bams':>9}{'auto':>9}")
    times = {}
    for n in [1 << 10, 1 << 16, 1 << 18, 1_000_000, 1 << 22]:
        noisy = truth("Doppler", n, sd=7) + np.random.default_rng(0).standard_normal(n)
        runs = [(bayes_shrink, 15), (partial(ps.denoise, method="bams"), 15), (ps.denoise, 3)]
        times[n] = [min(repeat(partial(run, noisy), number=1, repeat=k)) for run, k in runs]
        print(f"{n:10,}{times[n][0]:13.4f}{times[n][1]:9.4f}{times[n][2]:9.3f}")
    growth = np.divide(times[1 << 22], times[1 << 18]) / (16 * 22 / 18)
    print(f"growth from 2^18 to 2^22, over n log n: bams {growth[1]:.2f}, auto {growth[2]:.2f}")
    # A signal that has outgrown the processor's cache costs more for each sample.
    return times[1_000_000][1] <= times[1_000_000][0] and max(growth[1:]) < 1.5


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Level value of 7 is too high")
    parts = {part.__name__: part for part in (standard, others, lengths, speed)}
    missed = [name for name in sys.argv[1:] or parts if not parts[name]()]
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)
