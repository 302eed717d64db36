import numpy as np
import pytest
import pywt

from priorsmith.wavelets.auto import least_risk_weights
from priorsmith.wavelets.frames import Wavelets, Waves
from priorsmith.wavelets.levels import power, shrink_level
from priorsmith.wavelets.periodic import split

FRAMES = [Wavelets("haar", 7), Wavelets("sym8", 6), Wavelets("db2", 2), Waves(32), Waves(256)]


def noise(*shape):
    return np.random.default_rng(1).standard_normal(shape)


@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_gives_the_signal_back(frame):
    assert frame.synthesise(frame.analyse(noise(640))) == pytest.approx(noise(640), abs=1e-10)


@pytest.mark.parametrize("frame", FRAMES)
def test_white_noise_keeps_its_variance_both_ways(frame):
    levels = frame.analyse(noise(1 << 17))
    assert [power(level).mean() for level in levels] == pytest.approx([1] * len(levels), rel=0.1)
    assert frame.spread([np.ones(level.shape) for level in levels]) == pytest.approx(1)


def test_sixteen_shifts_are_the_stationary_transform_down_to_four_levels():
    frame = Wavelets("sym4", 4)
    ours = frame.synthesise([np.tanh(level) for level in frame.analyse(noise(256))])
    levels = pywt.swt(noise(256), "sym4", 4, trim_approx=True)
    assert ours == pytest.approx(pywt.iswt([np.tanh(level) for level in levels], "sym4"))


@pytest.mark.parametrize("frame", FRAMES)
def test_a_coefficients_variance_lands_on_the_samples_under_it(frame):
    levels = [np.zeros(level.shape) for level in frame.analyse(np.zeros(1024))]
    levels[-2][1, levels[-2].shape[1] // 2] = 1
    shape = frame.synthesise(levels) ** 2
    places = [np.average(np.arange(1024), weights=w) for w in (shape, frame.spread(levels))]
    assert places[0] == pytest.approx(places[1], abs=1)


@pytest.mark.parametrize("length", [1 << 12, 40_001, 150_022])
def test_matrix_steps_agree_with_pywavelets(length):
    wavelet = pywt.Wavelet("sym8")
    parts = pywt.dwt(noise(length), wavelet, "periodization")
    np.testing.assert_allclose(split(noise(length), wavelet), parts, atol=1e-13)


@pytest.mark.parametrize("neighbours", [(1.0,), (0.3, 1.0, 0.3)])
def test_a_level_of_normal_coefficients_learns_the_linear_rule(neighbours):
    level = 2 * noise(1, 200_000)  # prior variance 3
    variance = shrink_level(mean := level.copy(), neighbours, slice(None), repeats=1)
    assert np.sqrt(np.mean((mean - 0.75 * level) ** 2)) < 0.03
    assert variance.mean() == pytest.approx(0.75, abs=0.01)


def test_posterior_variance_is_the_slope_that_steins_estimate_needs():
    sparse = noise(20_000) * np.where(np.arange(20_000) % 9, 1, 6)
    probes = np.linspace(-8, 8, 1601)
    level = np.concatenate([sparse, probes])[None]
    variance = shrink_level(level, (1.0,), slice(20_000), 1)[0, 20_000:]
    assert np.gradient(level[0, 20_000:], probes) == pytest.approx(variance, abs=0.03)


def test_weights_minimise_the_risk_estimate():
    residuals, slopes = noise(2, 500) + noise(500) / 2, np.array([0.1, 0.3])
    shares = np.linspace([0, 1], [1, 0], 10_001)
    risks = np.mean((shares @ residuals) ** 2, axis=1) + 2 * shares @ slopes
    assert least_risk_weights(residuals, slopes) == pytest.approx(shares[risks.argmin()], abs=1e-3)
