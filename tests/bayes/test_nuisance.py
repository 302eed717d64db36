"""Nuisance parameters: the normal sample, integrated likelihoods, and double-exponential noise."""

# ruff: noqa: E501  (tables of cases read best with a row on each line)
import numpy as np
import pytest
from scipy import integrate, stats

import priorsmith as ps

X = np.array([4.2, 5.1, 3.8, 6.0, 5.5, 4.9])
CONJUGATE = ps.NormalInverseGamma(4, 2, 3, 2)


@pytest.mark.parametrize(
    ("prior", "df", "scale", "interval", "variance", "density", "log_marginal"),
    [
        ("reference", 5, 0.33208098075, (4.0630253296, 5.7703080038), 1.1027777778, 0.19482375415, -6.4641329235),
        ("flat-sd", 4, 0.3712778235, (3.8858341709, 5.9474991624), 1.6541666667, 0.19657764714, -6.4971671153),
        ("jeffreys", 6, 0.30314707346, (4.1748925000, 5.6584408334), 0.82708333333, 0.18842759431, -6.3073172921),
    ],
)  # fmt: skip
def test_improper_priors_give_their_known_posteriors(
    prior, df, scale, interval, variance, density, log_marginal
):
    posterior = ps.normal_posterior(X, prior)
    found = (
        posterior.mu.df,
        posterior.mu.scale,
        *posterior.mu.interval(0.95),
        posterior.sigma2.mean(),
    )
    assert found == pytest.approx((df, scale, *interval, variance), rel=1e-8)
    assert (posterior.predictive.pdf(6), posterior.log_marginal) == pytest.approx(
        (density, log_marginal), rel=1e-8
    )


def test_the_conjugate_prior_updates_to_its_known_posterior():
    posterior = ps.normal_posterior(X, CONJUGATE)
    assert (posterior.m, posterior.k, posterior.a, posterior.b) == pytest.approx(
        (4.6875, 8, 6, 4.284375)
    )
    found = posterior.mu.scale, posterior.sigma2.mean(), posterior.log_marginal
    assert found == pytest.approx((0.29876046007, 0.856875, -8.7628403785), rel=1e-8)
    densities = posterior.prior_predictive.pdf(6), posterior.predictive.pdf(6)
    assert densities == pytest.approx((0.064036122618, 0.14972796281), rel=1e-8)


def test_a_posterior_is_the_prior_for_the_next_sample():
    first = ps.normal_posterior(X[:3])
    second, whole = ps.normal_posterior(X[3:], first), ps.normal_posterior(X)
    assert second.mu.interval() == pytest.approx(whole.mu.interval())
    assert first.log_marginal + second.log_marginal == pytest.approx(whole.log_marginal)


def test_joint_draws_have_the_marginals():
    mu, sigma2 = CONJUGATE.rvs(4000, 0)
    assert stats.kstest(mu, CONJUGATE.mu.cdf).pvalue > 0.01
    assert stats.kstest(sigma2, CONJUGATE.sigma2.cdf).pvalue > 0.01


def test_a_large_offset_does_not_disturb_the_spread():
    assert ps.normal_posterior(X + 1e9).sigma2.mean() == pytest.approx(1.1027777778, rel=1e-6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ps.normal_posterior([1]), "improper: it needs at least 2"),
        (lambda: ps.normal_posterior([1], "jeffreys"), "improper: it needs at least 2"),
        (lambda: ps.normal_posterior([1, 2], "flat-sd"), "improper: it needs at least 3"),
        (lambda: ps.normal_posterior([0.1] * 7), "improper: the values are all equal"),
        (lambda: ps.normal_posterior(X).prior_predictive, "improper"),
        (lambda: ps.normal_posterior([]), "no observations"),
        (lambda: ps.normal_posterior([1, np.inf]), "row 2"),
        (lambda: ps.normal_posterior(X, "flat"), "flat-sd"),
        (lambda: ps.NormalInverseGamma(0, 0, 1, 1), "k must be positive"),
        (lambda: ps.Integrated(normal, "log-flat", x=[1.0]), "finite"),
        (lambda: ps.Integrated(normal, "log-flat", x=[0.0]), "finite"),
        (lambda: ps.Integrated(normal, "vague", x=[1.0]), "log-flat"),
    ],
)
def test_what_is_improper_is_refused_with_the_reason(call, cause):
    with pytest.raises(ps.InputError, match=cause):
        call()


def normal(theta, variance, x):
    return -0.5 * ((x - theta) ** 2 / variance + np.log(2 * np.pi * variance))


def whole_sample(mu, variance, mean, squares, n):
    return -0.5 * ((squares + n * (mean - mu) ** 2) / variance + n * np.log(2 * np.pi * variance))


def sample_likelihood(prior):
    return ps.Integrated(whole_sample, prior, mean=X.mean(), squares=X.var() * 6, n=6)


def test_integrating_before_bayes_rule_agrees_with_integrating_after():
    likelihood = sample_likelihood("log-flat")
    assert np.exp(likelihood.log_density(4.0)) == pytest.approx([1.1079520136e-4], rel=1e-8)
    interval = ps.posterior(likelihood, ps.Normal(5, 1e5)).interval(0.95)
    assert np.ravel(interval) == pytest.approx((4.0630253296, 5.7703080038), rel=1e-6)


def test_the_prior_of_the_nuisance_may_depend_on_theta():
    likelihood = sample_likelihood(lambda mu: ps.InverseGamma(3.5, 2 + (mu - 4) ** 2))
    assert ps.log_marginal(likelihood, CONJUGATE.mu) == pytest.approx([-8.7628403785], rel=1e-7)
    assert ps.posterior(likelihood, CONJUGATE.mu).mean() == pytest.approx([4.6875], rel=1e-7)


def test_an_exponential_variance_integrates_to_double_exponential_noise():
    x = np.array([1.5, -4, np.nan, 30])
    general, closed = (
        ps.Integrated(normal, ps.Gamma(1, rate=1), x=x),
        ps.Estimates(x, 1, noise="laplace"),
    )
    assert np.exp(closed.log_density(0.0)[0]) == pytest.approx(0.084763188031, rel=1e-8)
    theta = np.array([0, 1.5, 1.51, -9, 300])[:, None]
    known = ~np.isnan(x)
    assert general.log_density(theta)[:, known] == pytest.approx(
        closed.log_density(theta)[:, known], abs=1e-5
    )
    doubt = ps.Contaminated(ps.Laplace(0, 3), 0.1, "unimodal")
    found, expected = (
        np.array(ps.posterior_range(data, doubt).mean()) for data in (general, closed)
    )
    assert found == pytest.approx(expected, abs=2e-3, nan_ok=True)


def test_an_integrated_likelihood_can_be_fitted():
    x = np.random.default_rng(0).normal(1, 3, 30)
    general = ps.fit(ps.Integrated(normal, ps.InverseGamma(2, 2), x=x), "nonparametric")
    closed = ps.fit(ps.Estimates(x, 1, df=4), "nonparametric")
    assert general.log_likelihood == pytest.approx(closed.log_likelihood, abs=1e-4)


def test_a_nuisance_prior_may_have_atoms_and_a_bounded_range():
    def shifted(theta, bias, x):
        return stats.norm.logpdf(x - theta - bias)

    bias = ps.Mixture([0.6, 0.4], [ps.Point(0), ps.Uniform(0, 2)])
    slab = integrate.quad(lambda b: stats.norm.pdf(3 - b, 0, 2**0.5) / 2, 0, 2)[0]
    found = np.exp(ps.log_marginal(ps.Integrated(shifted, bias, x=[3.0]), ps.Normal()))
    assert found == pytest.approx([0.6 * stats.norm.pdf(3, 0, 2**0.5) + 0.4 * slab], rel=1e-6)


@pytest.mark.parametrize(
    ("d", "rate", "tau", "log_marginal", "mean", "sd"),
    [
        (0.5, 0.5, 2, -1.8419261286, 0.33584644982, 0.9664195828),
        (2, 0.5, 2, -2.3018793436, 1.4179989119, 1.1728186068),
        (-6, 0.5, 2, -4.1238209069, -4.8538796433, 1.742555762),
        (2, 1, 3, -2.4287772433, 1.7347622605, 0.9486406257),
        (2, 0.5, 0.5, -2.4755310283, 0.47312297734, 0.74668296256),
        (2, 0.5, 1, -2.2876820725, 1, 1.0274023338),
        (2, 0.5, 1 + 1e-9, -2.2876820723, 1.0000000007, 1.0274023341),
        (2000, 0.5, 2, -1001.0986123, 1998.6666667, 2.1081851068),
    ],
)
def test_laplace_noise_under_a_laplace_prior_is_exact(d, rate, tau, log_marginal, mean, sd):
    data, prior = ps.Estimates(d, rate**-0.5, noise="laplace"), ps.Laplace(0, tau)
    posterior = ps.posterior(data, prior)
    found = np.ravel([ps.log_marginal(data, prior), posterior.mean(), posterior.std()])
    assert found == pytest.approx((log_marginal, mean, sd), rel=1e-8)


def test_the_laplace_posterior_has_its_known_density():
    posterior = ps.posterior(ps.Estimates(2, 2**0.5, noise="laplace"), ps.Laplace(0, 2))
    assert posterior.pdf(1) == pytest.approx([0.27871592716], rel=1e-8)


def test_a_nuisance_with_two_modes_is_tabulated_far_into_the_tails():
    def shifted(theta, bias, x):
        return -0.5 * ((x - theta - bias) / 0.1) ** 2

    bias = ps.Mixture([0.5, 0.5], [ps.Normal(0, 0.05), ps.Normal(2, 1)])
    theta = np.r_[np.linspace(-8, 5, 200), 300, -1e5]
    sds = np.hypot([0.05, 1], 0.1)
    terms = stats.norm.logpdf(1 - theta[:, None], [0, 2], sds) + np.log(0.05 * np.sqrt(2 * np.pi))
    found = ps.Integrated(shifted, bias, x=[1.0]).log_density(theta[:, None])[:, 0]
    assert found == pytest.approx(np.logaddexp(*terms.T), rel=1e-5, abs=1e-4)
