"""The closed forms of wavelet shrinkage, against values worked out independently."""

import numpy as np
import pytest
import pywt

import priorsmith as ps
from priorsmith.wavelets import bams

# d, mu, tau, log m(d), mean and sd without the spike, P(theta = 0) and mean with a spike of 0.9
RULE = [
    (0.5, 0.5, 2, -1.8419261286, 0.33584644982, 0.9664195828, 0.9451117319, 0.01843402998),
    (2, 0.5, 2, -2.3018793436, 1.4179989119, 1.1728186068, 0.85887249938, 0.20011864231),
    (-6, 0.5, 2, -4.1238209069, -4.8538796433, 1.742555762, 0.40803327543, -2.8733352339),
    (2, 1, 3, -2.4287772433, 1.7347622605, 0.9486406257, 0.81015245729, 0.32934035234),
    (2, 0.5, 0.5, -2.4755310283, 0.47312297734, 0.74668296256, 0.8786394138, 0.057418481874),
    (2, 0.5, 1, -2.2876820725, 1, 1.0274023338, 6 / 7, 1 / 7),
    (2, 0.5, 1 + 1e-9, -2.2876820723, 1.0000000007, 1.0274023341, 0.85714285712, 0.14285714298),
    (2000, 0.5, 2, -1001.0986123, 1998.6666667, 2.1081851068, 0, 1998.6666667),
]


def errors(name, smoother, draws):
    signal = pywt.data.demo_signal(name, 1024)
    signal *= 7 / signal.std()
    noises = (np.random.default_rng(seed).standard_normal(1024) for seed in range(draws))
    return [np.mean((smoother(signal + noise) - signal) ** 2) for noise in noises]


@pytest.mark.parametrize(("d", "mu", "tau", "log_m", "mean", "sd", "zero", "shrunk"), RULE)
def test_bams_rule_matches_its_table(d, mu, tau, log_m, mean, sd, zero, shrunk):
    noise = mu**-0.5
    data = ps.Estimates(d, noise, noise="laplace")
    assert ps.log_marginal(data, ps.Laplace(0, tau)) == pytest.approx([log_m], rel=1e-10)
    slab, spiked = (bams.rule(np.array([d / noise]), tau / noise, p, True) for p in (0, 0.9))
    assert noise * slab[0] == pytest.approx([mean], rel=1e-10)
    assert noise * np.sqrt(slab[1]) == pytest.approx([sd], rel=1e-9)
    assert noise * spiked[0] == pytest.approx([shrunk], rel=1e-9)
    posterior = ps.posterior(data, ps.Mixture([0.9, 0.1], [ps.Point(0), ps.Laplace(0, tau)]))
    assert posterior.pmf(0) == pytest.approx([zero], rel=1e-10)
    assert noise**2 * spiked[1] == pytest.approx(posterior.var())


def test_double_exponential_densities():
    error = ps.log_marginal(ps.Estimates(1.5, 1, noise="laplace"), ps.Point(0))
    assert np.exp(error) == pytest.approx([0.084763188031], rel=1e-10)
    posterior = ps.posterior(ps.Estimates(2, 2**0.5, noise="laplace"), ps.Laplace(0, 2))
    assert posterior.pdf(1) == pytest.approx([0.27871592716], rel=1e-10)


def point_laplace(w, a):
    return ps.Mixture([1 - w, w], [ps.Point(0), ps.Laplace(0, 1 / a)])


def test_point_laplace_rule_with_normal_noise():
    data, prior = ps.Estimates([1, 3, 50], 1), point_laplace(0.2, 0.5)
    log_m, means = [-1.4979907702, -4.1247197246, -27.870732274], [0.095008011832, 1.9554296409]
    assert ps.log_marginal(data, prior) == pytest.approx(log_m, rel=1e-10)
    assert ps.posterior(data, prior).mean() == pytest.approx([*means, 49.5], rel=1e-10)


def test_point_laplace_fit_of_one_level():
    data = ps.Estimates([0.1, -0.4, 0.8, -1.2, 0.3, -0.6, 1.5, 0, 5, -7], 1)
    fit = ps.fit(data, family="point-laplace", method="ml2")
    assert fit.hyperparameters["weight"] == pytest.approx(0.30389905716, abs=1e-7)
    assert 1 / fit.hyperparameters["scale"] == pytest.approx(0.24267243713, abs=1e-7)
    assert fit.log_likelihood == pytest.approx(-21.055766512, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "first", "average"),
    [
        ("Blocks", 0.36527145, 0.3440),
        ("Bumps", 0.35839805, 0.3887),
        ("HeaviSine", 0.08094030, 0.0819),
        ("Doppler", 0.15397641, 0.1507),
    ],
)
def test_bams_has_its_known_error(name, first, average):
    found = errors(name, lambda noisy: ps.denoise(noisy, "bams"), 100)
    assert found[0] == pytest.approx(first, abs=5e-9)
    assert np.mean(found) == pytest.approx(average, abs=5e-5)


@pytest.mark.parametrize(
    ("name", "average"),
    [("Blocks", 0.2097), ("Bumps", 0.2272), ("HeaviSine", 0.0631), ("Doppler", 0.0968)],
)
def test_bams_rule_has_its_known_error_on_the_stationary_transform(name, average):
    def stationary(noisy):
        trend, *details = pywt.swt(noisy, "sym8", 7, trim_approx=True)
        finest = np.sort(details[-1])
        noise = (finest[767] - finest[255]) / 1.5
        tau = np.sqrt(noisy.var(ddof=1) / noise**2 - 1)
        spikes = 1 - np.arange(1.0, 8)[:, None] ** -1.5
        [shrunk] = bams.rule(np.array(details) / noise, tau, spikes, band=False)
        return pywt.iswt([trend, *noise * shrunk], "sym8")

    assert np.mean(errors(name, stationary, 100)) == pytest.approx(average, abs=5e-5)


@pytest.mark.parametrize("tau", [1e-3, 0.3, 0.706, 0.7071, 0.5**0.5, 0.7077, 7, 1e6])
def test_the_closed_form_is_bayes_rule_at_every_size(tau):
    d = np.r_[0, np.geomspace(1e-6, 1e4, 200), -3, -500]
    prior = ps.Mixture([0.8, 0.2], [ps.Point(0), ps.Laplace(0, tau)])
    posterior = ps.posterior(ps.Estimates(d, 1, noise="laplace"), prior)
    mean, variance = bams.rule(d, tau, 0.8, band=True)
    assert mean == pytest.approx(posterior.mean(), rel=1e-8, abs=1e-11)
    assert variance == pytest.approx(posterior.var(), rel=1e-6)


def test_bams_removes_every_detail_when_the_noise_explains_all_the_variance():
    noisy = np.random.default_rng(0).standard_normal(1024)
    trend, *details = pywt.wavedec(noisy, "sym8", "periodization", level=6)
    trend = pywt.idwt(pywt.dwt(trend, "sym8", "periodization")[0], None, "sym8", "periodization")
    smooth = pywt.waverec([trend, *map(np.zeros_like, details)], "sym8", "periodization")
    assert ps.denoise(noisy, "bams", noise_sd=2) == pytest.approx(smooth, abs=1e-9)
