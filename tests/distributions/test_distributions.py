import numpy as np
import pytest
from scipy import integrate, stats

import priorsmith as ps
from priorsmith.distributions.counts import BetaBinomial, Binomial, NegativeBinomial, Poisson
from priorsmith.distributions.pieces import TruncatedExponential, TruncatedNormal
from priorsmith.distributions.positive import BetaPrime

PAIRS = [
    (ps.Normal(1, 2), stats.norm(1, 2)),
    (ps.Laplace(1, 2), stats.laplace(1, 2)),
    (ps.StudentT(5, 1, 2), stats.t(5, 1, 2)),
    (ps.Uniform(1, 3), stats.uniform(1, 2)),
    (ps.Gamma(0.4, rate=2), stats.gamma(0.4, scale=0.5)),
    (ps.InverseGamma(6, 1000), stats.invgamma(6, scale=1000)),
    (ps.HalfNormal(2), stats.halfnorm(scale=2)),
    (ps.LogNormal(1, 0.5), stats.lognorm(0.5, scale=np.e)),
    (ps.Beta(0.7, 30), stats.beta(0.7, 30)),
    (BetaPrime(3, 7, 2), stats.betaprime(3, 7, scale=2)),
    (TruncatedNormal.between(1.0, 2.0, -3.0, 2.0), stats.truncnorm(-2, 0.5, 1, 2)),
    (TruncatedNormal.between(0.0, 1.0, 8.0, 9.0), stats.truncnorm(8, 9)),
    (TruncatedExponential(1, 6, 3), stats.truncexpon(3, 1, 2)),
    (Poisson(4.5), stats.poisson(4.5)),
    (NegativeBinomial(2.5, 10), stats.nbinom(2.5, 0.2)),
    (Binomial(30, 0.2), stats.binom(30, 0.2)),
    (BetaBinomial(40, 2, 3), stats.betabinom(40, 2, 3)),
    (BetaBinomial(400, 0.4, 9), stats.betabinom(400, 0.4, 9)),
]


@pytest.mark.parametrize(("ours", "theirs"), PAIRS, ids=lambda d: type(d).__name__)
def test_distributions_agree_with_scipy(ours, theirs):
    p = np.array([0.001, 0.1, 0.51, 0.9, 0.999])
    x = theirs.ppf(p)
    density = "logpmf" if ours.integer else "logpdf"
    assert ours.ppf(p) == pytest.approx(x, rel=1e-8)
    assert getattr(ours, density)(x) == pytest.approx(getattr(theirs, density)(x), rel=1e-9)
    assert ours.cdf(x) == pytest.approx(theirs.cdf(x), rel=1e-6)
    assert ours.sf(x) == pytest.approx(theirs.sf(x), rel=1e-6)
    assert (ours.mean(), ours.var()) == pytest.approx((theirs.mean(), theirs.var()), rel=1e-8)
    assert ours.support() == pytest.approx(theirs.support())


def test_logit_normal_moments_match_adaptive_quadrature():
    prior = ps.LogitNormal(-2, 3)
    mean = integrate.quad(lambda z: stats.norm.pdf(z) / (1 + np.exp(2 - 3 * z)), -12, 12)[0]
    assert prior.mean() == pytest.approx(mean, rel=1e-9)


def test_a_mixed_prior_has_its_atom_in_pmf_and_in_its_quantiles():
    prior = ps.Mixture([0.6, 0.4], [ps.Point(0), ps.Normal(0, 2)])
    assert prior.pmf(0) == pytest.approx(0.6)
    assert prior.pdf(1) == pytest.approx(0.4 * stats.norm.pdf(1, 0, 2))
    assert (prior.cdf(0), prior.below(0)) == pytest.approx((0.8, 0.2))
    assert prior.ppf([0.1, 0.21, 0.79, 0.9]) == pytest.approx([-1.3489795004, 0, 0, 1.3489795004])
    assert prior.var() == pytest.approx(1.6)


def test_quantiles_of_random_mixtures_invert_the_cdf():
    rng = np.random.default_rng(0)
    p = np.array([1e-6, 0.025, 0.3, 0.5, 0.975])
    for _ in range(20):
        components = [ps.Normal(rng.normal(0, 30), np.exp(rng.normal(0, 3))) for _ in range(3)]
        components += [stats.gumbel_r(1, 2), ps.Gamma(rng.uniform(0.5, 5), rate=1)]
        prior = ps.Mixture(rng.dirichlet(np.ones(5)), components)
        assert prior.cdf(prior.ppf(p)) == pytest.approx(p, rel=1e-7)


@pytest.mark.parametrize("p", [1e-200, 1e-5, 0.025, 0.975])
def test_quantiles_of_normal_mixtures_match_bisection_however_narrow_their_components(p):
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.full(4, 0.3), 3000).T
    loc, scale = rng.normal(0, 3, weights.shape), 10 ** rng.uniform(-13, 0.5, weights.shape)
    mixtures = ps.Mixture(weights, ps.Normal(loc, scale))
    low, high = np.full(3000, -1e3), np.full(3000, 1e3)
    for _ in range(70):
        x = (low + high) / 2
        short = (weights * stats.norm.cdf(x, loc, scale)).sum(axis=0) < p
        low, high = np.where(short, x, low), np.where(short, high, x)
    assert np.max(np.abs(mixtures.ppf(p) - x) / mixtures.std()) < 1e-9
    assert np.max(np.abs(mixtures.roughened().ppf(p) - x) / mixtures.std()) < 4e-5


def test_draws_follow_the_mixture_and_repeat_with_a_seed():
    prior = ps.Mixture([0.3, 0.7], [ps.Normal(-3, 1), ps.Laplace(2, 1)])
    draws = prior.rvs(5000, random_state=1)
    assert stats.kstest(draws, prior.cdf).pvalue > 0.01
    assert np.array_equal(draws, prior.rvs(5000, random_state=1))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ps.Normal(0, -1), "scale cannot be negative"),
        (lambda: ps.Gamma(0, rate=1), "shape must be positive"),
        (lambda: ps.Beta("a", 1), "must be a number"),
        (lambda: ps.Uniform(2, 1), "low below high"),
        (lambda: ps.Mixture([0.5, 0.6], [ps.Point(0), ps.Point(1)]), "sum to 1"),
        (lambda: ps.Mixture([1], [ps.Point(0), ps.Point(1)]), "2 components"),
        (lambda: ps.Mixture([1], ["normal"]), "a prior is a distribution"),
    ],
)
def test_invalid_parameters_are_refused(build, message):
    with pytest.raises(ps.InputError, match=message):
        build()


def test_quantiles_of_normals_that_share_one_centre():
    weights, scales, p = np.array([0.7, 0.3]), np.array([0.5, 3.0]), np.array([0.02, 0.4, 0.9])
    quantiles = ps.Mixture.of(weights, ps.Normal.of(np.ones(1), scales)).ppf(p)
    assert stats.norm.cdf(quantiles[:, None], 1, scales) @ weights == pytest.approx(p)
