"""ML-II, moments and the NPMLE against closed forms and high-precision values."""

import numpy as np
import pytest
from samples import SCHOOLS, SCORES, SEVEN, TEN, UNEQUAL, mentions, sparse
from scipy import optimize, stats

import priorsmith as ps

FIVE = ps.Estimates([-3, -1, 0, -2, 1], 1)


@pytest.mark.parametrize(
    ("data", "bounds", "mean", "variance", "log_m"),
    [
        (SEVEN, None, 109.28571429, 209.06122449, -29.999957614),
        (ps.Estimates(SCORES, 20), None, 109.28571429, 0, -30.106981362),
        (UNEQUAL, None, 103.77811312, 150.32425182, -29.692916346),
        (SCHOOLS, None, 7.685616725, 0, -29.674243688),
        (FIVE, None, -1, 1, -8.8275606174),
        (FIVE, {"mean": (0, None)}, 0, 2, -9.8412233877),
        (ps.Estimates([-1, 3], 1), None, 1, 3, -4.2241714275),
    ],
)
def test_normal_ml2(data, bounds, mean, variance, log_m):
    fit = ps.fit(data, "normal", "ml2", bounds=bounds)
    assert fit.hyperparameters["mean"] == pytest.approx(mean, rel=1e-8, abs=0)
    assert fit.prior.var() == pytest.approx(variance, rel=1e-8, abs=0)
    assert fit.log_likelihood == pytest.approx(log_m, rel=1e-9)
    assert mentions(fit, "boundary") == (variance == 0 or bounds is not None)


def test_ml2_finds_the_global_maximum_past_a_local_one():
    fit = ps.fit(ps.Estimates([0, 0, 0, 12], [0.5, 0.5, 0.5, 2.5]), "normal", "ml2")
    assert fit.hyperparameters["variance"] == pytest.approx(18.413436052, rel=1e-8)
    assert fit.log_likelihood == pytest.approx(-11.999524871, rel=1e-9)


@pytest.mark.parametrize("family", ["laplace", "student-t", "point-normal", "point-laplace"])
@pytest.mark.parametrize("seed", range(3))
def test_no_global_search_beats_ml2(family, seed):
    _, x, se = sparse(40, seed)
    data = ps.Estimates(x + 1, se)

    def loss(p):
        slab = {"student-t": ps.StudentT(1 / p[2], p[0], p[1]), "point-normal": ps.Normal(*p[:2])}
        prior = slab.get(family, ps.Laplace(*p[:2]))
        if "point" in family:
            prior = ps.Mixture([1 - p[2], p[2]], [ps.Point(p[0]), prior])
        return -ps.log_marginal(data, prior).sum()

    box = [(-1, 3), (0.01, 8), (0.001, 1)]
    found = optimize.differential_evolution(loss, box, seed=1, popsize=5, maxiter=12)
    assert ps.fit(data, family, "ml2", free=["mean"]).log_likelihood > -found.fun - 1e-6


def test_fixed_and_bounded_spreads():
    fixed = ps.fit(SEVEN, "normal", "ml2", fixed={"variance": 50})
    assert fixed.prior.std() == pytest.approx(50**0.5)
    bounded = ps.fit(SEVEN, "normal", "ml2", bounds={"sd": (None, 5)})
    assert bounded.hyperparameters["sd"] == 5
    assert mentions(bounded, "sd lies on its upper boundary")
    given = ps.fit(ps.Estimates(2, 1), "normal", "ml2", fixed={"mean": 0, "sd": 1})
    assert given.posterior.mean() == pytest.approx([1])


def test_a_weak_signal_in_many_rows():
    data = ps.Estimates(np.tile([1.02, -1.02], 50_000), 1)
    fit = ps.fit(data, "normal", "ml2", fixed={"mean": 0})
    assert fit.hyperparameters["sd"] == pytest.approx(0.200998, abs=1e-6)


def test_a_tiny_slab_is_found():
    data = ps.Estimates(np.r_[np.zeros(1999), 6], 1)
    fit = ps.fit(data, "point-normal", "ml2")
    assert fit.hyperparameters["weight"] == pytest.approx(0.00061, abs=1e-5)
    assert fit.hyperparameters["sd"] == pytest.approx(5.32, abs=0.01)
    gain = fit.log_likelihood - ps.log_marginal(data, ps.Point(0)).sum()
    assert (gain, fit.posterior.mean()[-1]) == pytest.approx((7.30, 5.79), abs=0.01)


@pytest.mark.parametrize(
    ("method", "unequal", "schools"),
    [
        ("moments", 157.91836735, -70.5625),
        ("dersimonian-laird", 218.93885733, -44.552955017),
        ("paule-mandel", 196.52997411, None),
    ],
)
def test_moment_estimators(method, unequal, schools):
    assert ps.fit(UNEQUAL, "normal", method).prior.var() == pytest.approx(unequal, rel=1e-9)
    clamped = ps.fit(SCHOOLS, "normal", method)
    assert clamped.prior.var() == 0
    if schools:
        assert clamped.hyperparameters["raw_variance"] == pytest.approx(schools, rel=1e-9)
        assert mentions(clamped, "negative")


def test_a_negative_moment_variance_gives_the_pooled_rate():
    fit = ps.fit(ps.Counts([1, 0, 2, 2, 2], [25, 25, 100, 100, 150]), "gamma", "moments")
    assert fit.hyperparameters["raw_variance"] == pytest.approx(-0.000158, abs=1e-6)
    assert fit.posterior.mean() == pytest.approx([0.0175] * 5)
    assert mentions(fit, "negative")


def test_moments_recover_a_gamma_and_a_beta_from_their_exact_marginals():
    k = np.arange(200)
    counts = ps.Counts(k, weights=1e6 * stats.nbinom.pmf(k, 2, 1 / 3))
    gamma = ps.fit(counts, "gamma", "moments").prior
    assert (gamma.shape, gamma.rate) == pytest.approx((2, 0.5))
    hits = ps.Proportions(k[:11], 10, weights=1e6 * stats.betabinom.pmf(k[:11], 10, 2, 3))
    for method in ("moments", "ml2"):
        beta = ps.fit(hits, "beta", method).prior
        assert (beta.a, beta.b) == pytest.approx((2, 3), rel=1e-6)


def test_npmle_on_given_points():
    data = ps.Counts(range(5), weights=[30, 25, 20, 15, 10])
    fit = ps.fit(data, "nonparametric", points=[0.5, 3])
    assert fit.prior.pmf(0.5) == pytest.approx(0.50833539926, rel=1e-8)
    assert fit.log_likelihood / 100 == pytest.approx(-1.6520536016, rel=1e-9)
    assert fit.hyperparameters["kl_distance"] == pytest.approx(0.10757408046, rel=1e-8)


def test_npmle_with_a_repeated_point():
    fit = ps.fit(ps.Estimates([-10, -10, 10], 1), "nonparametric", points=[-10, -10, 0, 10])
    assert fit.prior.pmf([-10, 10]) == pytest.approx([2 / 3, 1 / 3])
    assert fit.hyperparameters["optimality_gap"] < 1e-8


@pytest.mark.parametrize(
    ("c", "atoms"), [(0.8, [0]), (2, [-1.998651346, 1.998651346]), (4, [-4, 4])]
)
def test_npmle_of_two_points(c, atoms):
    fit = ps.fit(ps.Estimates([-c, c], 1), "nonparametric")
    assert fit.hyperparameters["atoms"] == pytest.approx(atoms, abs=1e-4)


def test_npmle_off_the_grid():
    fit = ps.fit(TEN, "nonparametric")
    assert fit.log_likelihood == pytest.approx(-20.570778954, abs=1e-8)
    found = fit.hyperparameters
    assert found["atoms"] == pytest.approx([-1.3389445597, 0.49241549219, 5.2268620056], abs=1e-4)
    assert found["weights"] == pytest.approx(
        [0.15572998416, 0.54375290668, 0.30051710916], abs=1e-4
    )


def test_npmle_of_insurance_claims_allows_a_rate_of_zero():
    fit = ps.fit(ps.Counts(range(8), weights=[7840, 1317, 239, 42, 14, 4, 4, 1]), "nonparametric")
    assert fit.log_likelihood == pytest.approx(-5340.7034643, abs=2e-5)
    assert fit.prior.pmf(0) > 0.3


@pytest.mark.parametrize("seed", range(4))
def test_the_reported_gap_bounds_the_gradient_everywhere(seed):
    _, x, se = sparse(300, seed)
    fit = ps.fit(ps.Estimates(x, se), "nonparametric")
    theta = np.linspace(x.min(), x.max(), 5000)[:, None]
    gradient = (stats.norm.pdf(x, theta, se) / np.exp(fit.log_marginals)).mean(axis=1)
    assert fit.hyperparameters["optimality_gap"] < 1e-5
    assert 300 * np.log(gradient.max()) < 1e-3


@pytest.mark.parametrize("family", ["scale-mixture", "unimodal"])
def test_ten_zeros_give_clean_weights(family):
    fit = ps.fit(ps.Estimates(np.zeros(10), 1), family)
    assert fit.hyperparameters["weights"] == pytest.approx([1])
    assert fit.posterior.mean().tolist() == [0] * 10


@pytest.mark.parametrize("family", ["scale-mixture", "unimodal"])
def test_a_freed_centre_follows_the_data_and_gives_no_sign(family):
    _, x, se = sparse()
    fit = ps.fit(ps.Estimates(x + 40, se), family, free=["mean"])
    assert fit.hyperparameters["mean"] == pytest.approx(40, abs=0.5)
    assert fit.log_likelihood >= ps.fit(ps.Estimates(x, se), family).log_likelihood - 0.01
    assert np.isnan(fit.columns()["svalue"]).all()
    assert mentions(fit, "left empty")


def test_a_users_family():
    class Box:
        hyperparameters = {"half": (0, None)}  # noqa: RUF012

        def prior(self, half):
            return ps.Uniform(-half, half)

    def loss(half):
        return -ps.log_marginal(TEN, ps.Uniform(-half, half)).sum()

    best = optimize.minimize_scalar(loss, bounds=(1, 20))
    assert ps.fit(TEN, Box(), "ml2").hyperparameters["half"] == pytest.approx(best.x, rel=1e-4)
    assert ps.fit(TEN, Box()).hyperposterior["half"].ppf(0.05) < best.x


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "gamma"}, "unknown family 'gamma'; for Estimates there are auto, normal"),
        ({"method": "em"}, "unknown method"),
        ({"method": "reml"}, "name a family such as normal"),
        ({"family": "laplace", "method": "reml"}, "for reml, name a family such as normal"),
        ({"family": "normal", "fixed": {"tau": 1}}, "no hyperparameter 'tau'; it has mean, sd"),
        ({"family": "normal", "fixed": {"sd": -1}}, "cannot be fixed at -1"),
        ({"family": "normal", "fixed": {"sd": 1}, "free": ["sd"]}, "sd is fixed"),
        ({"family": "normal", "bounds": {"mean": (2, 1)}}, "low below high"),
        ({"family": "normal", "bounds": {"sd": (-2, -1)}}, "no possible value"),
        ({"family": "normal", "method": "ml2", "hyperprior": {"sd": "flat"}}, "hierarchical"),
        ({"family": "normal", "points": [1]}, "nonparametric"),
        ({"family": "nonparametric", "covariates": ["log_se"]}, "no covariates"),
        ({"estimate": "x"}, "no columns to choose"),
    ],
)
def test_unsupported_requests_say_why(options, message):
    with pytest.raises(ps.InputError, match=message):
        ps.fit(UNEQUAL, **options)
