"""Under the default, covariates move the centre, spread and nulls along learnt curves."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import priorsmith as ps

ROWS = 3000


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def effects(rng, centre=0.0, sd=1.0, real=1.0, rows=ROWS):
    """True effects, their estimates with an se of 1, and the oracle's posterior means."""
    theta = (rng.random(rows) < real) * (centre + sd * rng.normal(size=rows))
    x = rng.normal(theta)
    slab = real * stats.norm.pdf(x, centre, np.hypot(sd, 1))
    share = slab / (slab + (1 - real) * stats.norm.pdf(x))
    return theta, ps.Estimates(x, 1), share * (x - (x - centre) / (sd**2 + 1))


def error(estimates, theta):
    return np.mean((estimates - theta) ** 2)


def covered(fit, theta):
    low, high = fit.posterior.interval(0.95)
    return (low <= theta) & (theta <= high)


@pytest.mark.parametrize(
    "truth",
    [
        lambda u: {"centre": 2 * np.sin(3 * np.pi * u), "sd": 0.6},
        lambda u: {"sd": np.exp(2.5 * u - 1.5)},
        lambda u: {"sd": 3, "real": 0.01 + 0.6 * u**4},
    ],
    ids=["centre", "spread", "nulls"],
)
@pytest.mark.parametrize("given", [lambda u: u, lambda u: np.exp(2 * stats.norm.ppf(u))])
def test_each_part_of_the_prior_follows_a_covariate_on_any_scale(rng, truth, given):
    u = np.sort(rng.random(ROWS))
    theta, data, oracle = effects(rng, **truth(u))
    fit = ps.fit(data, covariates=given(u))
    assert error(fit.posterior.mean(), theta) < 1.06 * error(oracle, theta)
    assert covered(fit, theta).reshape(5, -1).mean(axis=1).min() > 0.91


def test_useless_covariates_cost_nothing(rng):
    theta, data, _ = effects(rng, sd=0.5)
    fit = ps.fit(data, covariates=rng.normal(size=(ROWS, 10)))
    assert error(fit.posterior.mean(), theta) < 1.02 * error(ps.fit(data).posterior.mean(), theta)


@pytest.mark.parametrize("kind", ["counts", "proportions", "variances"])
def test_rates_and_variances_follow_a_curve(rng, kind):
    u = rng.random(1500)
    position = rng.normal(1.5 * np.sin(6 * u), 0.4)
    if kind == "proportions":
        theta = expit(position)
        data = ps.Proportions(rng.binomial(12, theta), 12)
    else:
        theta = np.exp(position)
        counts = ps.Counts(rng.poisson(4 * theta), 4)
        data = counts if kind == "counts" else ps.Variances(theta * rng.chisquare(6, 1500) / 6, 6)
    fit = ps.fit(data, covariates=u)
    assert covered(fit, theta).mean() > 0.92
    assert error(fit.posterior.mean(), theta) < 0.8 * error(ps.fit(data).posterior.mean(), theta)


@pytest.mark.parametrize("levels", [12, 300])
def test_a_factors_levels_are_pooled(rng, levels):
    level = rng.integers(0, levels, 900)
    theta, data, _ = effects(rng, rng.normal(size=levels)[level], 0.8, rows=900)
    fit = ps.fit(data, covariates={"kind": level.astype(str)})
    assert covered(fit, theta).mean() > 0.91  # the spread of 900 rows is known to about 7%
    assert error(fit.posterior.mean(), theta) < 0.9 * error(ps.fit(data).posterior.mean(), theta)
    unseen = ps.apply(fit, ps.Estimates([0.0], 1e3), covariates={"kind": ["new"]})
    assert unseen.posterior.std() == pytest.approx([theta.std()], rel=0.15)


@pytest.mark.parametrize("code", [np.nan, 9999.0])
def test_a_row_with_a_missing_or_coded_covariate_gets_an_honest_result(rng, code):
    u = rng.normal(size=ROWS)
    theta, data, oracle = effects(rng, 2 * u, 0.3)
    lost = np.arange(ROWS) < 100
    fit = ps.fit(data, covariates=np.where(lost, code, u))
    assert covered(fit, theta)[lost].mean() > 0.89
    assert error(fit.posterior.mean()[~lost], theta[~lost]) < 1.05 * error(oracle, theta)


@pytest.mark.parametrize("rows", [14, 3000])
def test_one_9999_does_not_spoil_rates(rng, rows):
    age = rng.uniform(20, 80, rows)
    theta = rng.gamma(20, np.exp(0.02 * age) / 20)
    data = ps.Counts(rng.poisson(3 * theta), 3)
    without = ps.fit(data[1:], covariates=age[1:]).posterior
    coded = ps.fit(data, covariates=np.r_[9999, age[1:]]).posterior.mean()
    assert np.mean(np.abs(coded[1:] - without.mean()) / without.std()) < 0.5
    assert np.isfinite(coded[0])


@pytest.mark.parametrize("rows", [14, 24, 45])
def test_one_wild_estimate_does_not_spoil_the_others(rng, rows):
    inside, errors = [], []
    for _ in range(6):
        u = rng.normal(size=rows)
        theta, data, _ = effects(rng, u, rows=rows)
        fit = ps.fit(ps.Estimates(np.r_[1e5, data.estimate[1:]], 1), covariates=u)
        assert fit.posterior.mean()[0] == pytest.approx(1e5, abs=2)
        inside.append(covered(fit, theta)[1:])
        errors.append(error(fit.posterior.mean()[1:], theta[1:]))
    assert np.mean(inside) > 0.88
    assert np.mean(errors) < 0.9


def test_a_few_rows_give_a_new_one_without_its_covariate_their_whole_spread(rng):
    year = rng.normal(2000, 5, 14)
    data = ps.Estimates(rng.normal(year - 2000, 0.5), 0.4)
    rows = ps.Estimates([0, 0], 1e4)
    new = ps.apply(ps.fit(data, covariates=year), rows, covariates=[np.nan, 2000]).posterior
    assert new.mean() == pytest.approx([data.estimate.mean(), 0], abs=0.4)
    assert new.std()[0] == pytest.approx(data.estimate.std(), rel=0.1)


def test_no_answer_jumps_as_rows_are_added(rng):
    u = rng.normal(size=30)
    _, data, _ = effects(rng, u, rows=30)
    for rows in (16, 28):  # where curves begin, and where lines end
        weights = [np.arange(30) < rows + 1e-6] * np.ones((2, 1))
        weights[:, rows] = 0, 1e-3
        before, after = (
            ps.fit(data.replace(weights=own), covariates=u).posterior.mean() for own in weights
        )
        assert after[:rows] == pytest.approx(before[:rows], abs=0.03)


def test_results_do_not_depend_on_units(rng):
    u = rng.random(400)
    _, data, _ = effects(rng, np.sin(6 * u), np.exp(u - 1), rows=400)
    scaled = ps.fit(ps.Estimates(1e4 * data.estimate, 1e4), covariates=2000 + 1e-2 * u)
    expected = ps.fit(data, covariates=u).posterior.mean()
    assert scaled.posterior.mean() / 1e4 == pytest.approx(expected, abs=2e-3)


def test_a_weak_slopes_interval_is_not_pulled_to_zero(rng):
    u = rng.normal(size=400)
    _, data, _ = effects(rng, 0.08 * u, rows=400)
    line = stats.linregress(u, data.estimate)
    found = {row[0]: row[1:] for row in ps.fit(data, covariates=u).overall().rows()}["slope_x1"]
    assert found == pytest.approx(line.slope + line.stderr * np.array([0, -1.96, 1.96]), abs=0.015)


@pytest.mark.parametrize(
    ("values", "message"),
    [([1.0] * 6, "constant"), ([np.nan] * 6, "no numbers"), (list("abcdef"), "one for every row")],
)
def test_a_covariate_that_cannot_be_used_is_named(values, message):
    with pytest.raises(ps.InputError, match=f"dose.*{message}"):
        ps.fit(ps.Estimates(np.arange(6.0), 1), covariates={"dose": values})


def test_rates_whose_spread_follows_a_covariate_are_covered_along_it():
    rng = np.random.default_rng(3)
    x, size = rng.normal(size=5000), np.ceil(rng.lognormal(6, 1, 5000))
    theta = np.exp(0.35 * (rng.standard_t(3, 5000) * np.exp(0.4 * x) + 0.6 * x).clip(-10, 10) - 2)
    data = ps.Counts(rng.poisson(theta * size), size)
    low, high = ps.fit(data, covariates=x[:, None]).posterior.interval(0.95)
    inside = (low <= theta) & (theta <= high)
    assert [inside[x < -1].mean(), inside[x > 1].mean()] == pytest.approx([0.95] * 2, abs=0.035)


def test_a_small_table_has_results_when_its_covariate_gets_no_share():
    rng = np.random.default_rng(13)
    data = ps.Estimates(rng.normal(rng.choice([-5, 5], 50), 1), 1)
    fit, plain = ps.fit(data, covariates=rng.normal(size=(50, 1))), ps.fit(data)
    assert fit.posterior.mean() == pytest.approx(plain.posterior.mean(), abs=1e-9)


def test_a_covariate_that_a_group_shows_once_has_no_slope_there():
    data = ps.Estimates([0.18, -0.6, -1.78], 1)
    fit = ps.fit(data, by=["a", "a", "b"], covariates={"x": [1, np.nan, 0]})
    assert "slope_x" not in fit.hyperparameters["a"]
    assert -0.6 < fit.hyperparameters["a"]["mean"] < 0.18
