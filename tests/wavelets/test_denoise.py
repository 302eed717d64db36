import numpy as np
import pytest
import pywt

import priorsmith as ps

both = pytest.mark.parametrize("method", ["auto", "bams"])


def sample(name, length=1024, seed=0, sd=7):
    signal = pywt.data.demo_signal(name, length)[:length]
    signal *= sd / signal.std()
    return signal, signal + np.random.default_rng(seed).standard_normal(length)


def error(estimate, signal):
    return np.mean((estimate - signal) ** 2)


def test_auto_has_under_half_the_error_of_bayes_shrink_and_an_honest_band():
    bayes_shrink = {"Blocks": 0.3617, "Bumps": 0.4786, "HeaviSine": 0.0930, "Doppler": 0.2401}
    ratios = []
    for name, theirs in bayes_shrink.items():
        errors, hits = [], []
        for seed in range(8):
            signal, noisy = sample(name, seed=seed)
            result = ps.denoise_with_band(noisy)
            lower, upper = result.band(0.95)
            errors.append(error(result.signal, signal))
            hits.append((lower < signal) & (signal < upper))
        assert np.mean(hits) > 0.95
        assert np.mean(result.sd**2) < 3 * np.mean(errors) + 0.05
        ratios.append(np.mean(errors) / theirs)
    assert np.exp(np.mean(np.log(ratios))) < 0.45


@pytest.mark.parametrize(
    ("name", "best"), [("Blocks", "haar"), ("HiSine", "gabor"), ("LinChirp", "gabor")]
)
def test_auto_finds_the_noise_level_and_the_transform_that_suits(name, best):
    signal, noisy = sample(name, 1500)
    result = ps.denoise_with_band(noisy)
    assert result.noise_sd == pytest.approx(1, abs=0.12)
    assert sum(weight for key, weight in result.weights.items() if key.startswith(best)) > 0.8
    assert error(result.signal, signal) < 0.2


def test_auto_does_not_join_one_end_to_the_other():
    line = np.linspace(0, 60, 777)
    noises = np.random.default_rng(0).standard_normal((6, 777))
    ends = [(ps.denoise(line + noise) - line)[[0, 1, 2, -3, -2, -1]] for noise in noises]
    assert error(np.array(ends), 0) < 0.3


def test_auto_nears_the_optimal_smoother_of_a_random_walk():
    steps, noise = np.random.default_rng(0).standard_normal((2, 4000))
    walk = np.cumsum(0.3 * steps)
    kalman = 0.3 / np.sqrt(4 + 0.3**2)
    assert error(ps.denoise(walk + noise), walk) < 1.25 * kalman


def test_auto_flattens_pure_noise():
    assert np.std(ps.denoise(np.random.default_rng(0).standard_normal(3000))) < 0.1


def test_close_harmonics_are_not_taken_for_noise():
    times, rng = np.arange(4000), np.random.default_rng(0)
    hum = sum(3 * np.sin(k * times / 9 + rng.uniform(0, 6)) for k in range(1, 28))
    result = ps.denoise_with_band(hum + rng.standard_normal(4000))
    assert result.noise_sd == pytest.approx(1, abs=0.2) and error(result.signal, hum) < 0.5


def test_clean_spikes_between_flat_runs_are_not_taken_for_noise():
    spikes = np.zeros(8000)
    spikes[::100] = np.random.default_rng(0).uniform(1, 5, 80)
    assert np.array_equal(ps.denoise(spikes), spikes)


def test_padding_does_not_hide_the_noise():
    _, noisy = sample("HeaviSine")
    padded = np.concatenate([noisy, np.zeros(3000)])
    assert ps.denoise_with_band(padded).noise_sd == pytest.approx(1, abs=0.1)


@both
@pytest.mark.parametrize("length", [*range(1, 19), 31, 33, 63, 96, 127, 257, 769, 1025])
def test_any_length_comes_back(method, length):
    noisy = np.random.default_rng(length).standard_normal(length)
    result = ps.denoise_with_band(noisy, method)
    assert result.signal.shape == result.sd.shape == (length,)
    if length < 8:
        assert np.array_equal(result.signal, noisy)
        assert np.isnan(result.band()).all() and result.notes
    else:
        assert np.all(result.sd > 0) and np.sum(result.signal**2) < np.sum(noisy**2)


@both
@pytest.mark.parametrize("noise_sd", [None, 0, 1])
@pytest.mark.parametrize("value", [0, 0.1, -3e12])
def test_a_constant_is_unchanged(method, value, noise_sd):
    assert ps.denoise([value] * 100, method, noise_sd=noise_sd).tolist() == [value] * 100


@both
@pytest.mark.parametrize("clean", [np.repeat([0.1, 5, -2], 200), np.linspace(-1, 9, 500)])
def test_a_signal_without_noise_is_unchanged(method, clean):
    result = ps.denoise_with_band(clean, method)
    assert np.array_equal(result.signal, clean)
    assert result.noise_sd == 0 and "No noise" in result.notes[0]


@both
@pytest.mark.parametrize(("scale", "shift"), [(1e-60, 0), (-1e60, 0), (1, 1e9)])
def test_units_and_origin_do_not_matter(method, scale, shift):
    _, noisy = sample("Bumps", 600)
    scale = abs(scale) if method == "bams" else scale  # its two quartiles are not mirror images
    moved = (ps.denoise(noisy * scale + shift, method) - shift) / scale
    assert moved == pytest.approx(ps.denoise(noisy, method), abs=1e-5)


@pytest.mark.parametrize("height", [1e3, 1e9])
def test_a_spike_is_kept_and_spoils_nothing_else(height):
    signal, noisy = sample("HeaviSine")
    signal[400] += height
    noisy[400] += height
    assert error(ps.denoise(noisy), signal) < 0.15


@both
def test_a_given_noise_level_is_used_and_the_input_is_left_alone(method):
    _, noisy = sample("Doppler")
    before = noisy.copy()
    result = ps.denoise_with_band(noisy, method, noise_sd=1e-4)
    assert result.noise_sd == 1e-4 and result.signal == pytest.approx(before, abs=1e-3)
    assert result.band(0.95)[1] - result.signal == pytest.approx(1.959964 * result.sd)
    assert np.array_equal(noisy, before)


def test_bams_says_when_it_has_taken_a_tone_for_noise():
    assert "Use auto" in ps.denoise_with_band(sample("HiSine")[1], "bams").notes[0]
    assert not ps.denoise_with_band(sample("Blocks")[1], "bams").notes


@pytest.mark.parametrize(
    ("signal", "message"),
    [
        ([1, None, 3], "sample 2 is missing"),
        ([np.nan, 1, np.nan, np.nan, np.nan, 2], r"4 samples \(1, 3-5\) are missing"),
        ([1, np.nan] * 50, r"50 samples \(2, 4, .* 20 and more\)"),
        (np.ma.masked_equal([1, 2, -999], -999), "sample 3 is missing"),
        ([1, 2, -np.inf], "sample 3 is infinite"),
        ([1, "high"], "row 2.*expected a number"),
        ([1e200, 1], "change the units"),
        ([1e-200, 0], "change the units"),
        ([], "at least one sample"),
        (3.0, "a sequence"),
        (np.ones((4, 4)), r"shape \(4, 4\)"),
        (np.array([1j, 2]), "complex"),
        ([[1, 2], [3]], "expected a number"),
    ],
)
def test_a_bad_signal_is_refused_with_its_cause(signal, message):
    with pytest.raises(ps.InputError, match=message):
        ps.denoise(signal)


def test_bad_options_are_refused():
    for options in [{"method": "soft"}, *({"noise_sd": sd} for sd in (-1, np.nan, np.inf, "1"))]:
        with pytest.raises(ps.InputError):
            ps.denoise([1, 2, 3], **options)
    with pytest.raises(ps.InputError, match="between 0 and 1"):
        ps.denoise_with_band([1, 2, 3]).band(95)
