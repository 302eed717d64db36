"""Standard errors that were estimated are moderated by each other before the prior is fitted."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from shared_data import ROOT

import priorsmith as ps
from priorsmith.likelihoods.scale_mixtures import t_scales


def noisy_table(rng, true_se, df, nulls=0.9, slab=4.0):
    count = len(true_se)
    theta = np.where(rng.random(count) < nulls, 0, rng.normal(0, slab, count))
    se = true_se * np.sqrt(rng.chisquare(df, count) / df)
    return theta, ps.Estimates(rng.normal(theta, true_se), se, df)


def moderated(data, **options):
    return ps.fit(data, "normal", "ml2", **options).posterior.data


def test_calls_are_honest_on_three_degrees_of_freedom():
    theta, data = noisy_table(np.random.default_rng(1), np.ones(20_000), 3)
    table = ps.fit(data).columns()
    called = table["svalue"] < 0.05
    assert called.sum() > 800
    assert np.mean(theta[called] * table["posterior_mean"][called] <= 0) < 0.065
    oracle = ps.posterior(
        ps.Estimates(data.estimate, 1), ps.Mixture([0.9, 0.1], [ps.Point(0), ps.Normal(0, 4)])
    )
    errors = [np.mean((own - theta) ** 2) for own in (table["posterior_mean"], oracle.mean())]
    assert errors[0] < 1.05 * errors[1]


def test_inverse_gamma_variances_get_smyths_formula():
    rng = np.random.default_rng(2)
    _, data = noisy_table(rng, 0.3 * np.sqrt(4 / rng.chisquare(4, 6000)), 4)
    fit = ps.fit(data, "normal", "ml2")
    assert fit.hyperparameters["variance_prior_df"] == pytest.approx(4, rel=0.12)
    table = fit.table()
    expected = np.sqrt((4 * 0.3**2 + 4 * data.se**2) / 8)
    assert np.median(table["moderated_df"]) == 8
    assert np.quantile(np.abs(table["moderated_se"] / expected - 1), 0.99) < 0.04
    assert table["se"].to_list() == data.se.tolist()


@pytest.mark.parametrize(
    "true_se",
    [
        lambda rng, n: rng.lognormal(0, 0.5, n),
        lambda rng, n: rng.lognormal(0, 2, n),
        lambda rng, n: np.where(rng.random(n) < 0.02, 5.0, 1.0),
        lambda rng, n: np.where(rng.random(n) < 0.4, 0.01, 1.0),
    ],
    ids=["log-normal", "over decades", "outliers", "two kinds"],
)
def test_null_p_values_are_uniform_whatever_the_variances(true_se):
    rng = np.random.default_rng(3)
    rows = moderated(noisy_table(rng, true_se(rng, 20_000), 3, nulls=1)[1])
    p = 2 * stats.t.sf(np.abs(rows.estimate / rows.se), rows.df)
    assert 0.04 < np.mean(p < 0.05) < 0.056
    assert np.mean(p < 0.001) < 0.0018


def test_a_wild_variance_is_believed_and_costs_the_others_nothing():
    rng = np.random.default_rng(4)
    rows = moderated(noisy_table(rng, np.r_[np.full(20, 30.0), np.ones(2000)], 4)[1])
    assert np.median(rows.se[:20]) > 15
    assert np.median(rows.se[20:]) == pytest.approx(1, abs=0.04)
    assert np.median(rows.df[20:]) >= 50


def test_the_variances_follow_a_curve_in_a_covariate():
    rng = np.random.default_rng(5)
    x = rng.uniform(0, 3, 3000)
    true_se = np.exp(np.sin(2 * x))
    rows = moderated(noisy_table(rng, true_se, 2)[1], covariates=x[:, None])
    assert np.std(np.log(rows.se / true_se)) < 0.1


def test_log_se_does_not_explain_its_own_luck():
    data = noisy_table(np.random.default_rng(6), np.ones(2000), 3)[1]
    for covariates in (["log_se"], np.log(data.se)[:, None]):
        assert np.std(np.log(moderated(data, covariates=covariates).se)) < 0.1


def test_an_sd_of_zero_and_a_size_of_one_take_the_learnt_variance():
    rng = np.random.default_rng(7)
    size = rng.integers(2, 12, 600)
    sd = 2 * np.sqrt(rng.chisquare(size - 1) / (size - 1))
    size[:3], sd[:3] = (1, 2, 2), (np.nan, 0, 1e-16)
    table = ps.fit(ps.Estimates.from_means(rng.normal(10, 3, 600), sd, size)).table()
    assert table["moderated_se"][:3].to_list() == pytest.approx([2, 2**0.5, 2**0.5], rel=0.15)
    assert table["posterior_sd"][:3].min() > 1
    assert all("rests on the other rows" in note for note in table["note"][:3])


def test_errors_that_are_moderated_already_are_left_alone():
    data = noisy_table(np.random.default_rng(8), np.ones(300), 3)[1]
    stated = ps.Estimates(data.estimate, data.se, 3, moderated=True)
    statistics = ps.Estimates(data.estimate / data.se, 1, 3)
    for given in (stated, statistics):
        rows = moderated(given)
        assert (rows.se == given.se).all() and (rows.df == 3).all()
    assert (ps.apply(ps.Normal(0, 1), data).posterior.data.se == data.se).all()


def test_each_group_has_its_own_variances_in_its_own_units():
    rng = np.random.default_rng(9)
    first, second = (noisy_table(rng, rng.lognormal(0, 0.3, n), 3)[1] for n in (40, 300))
    both = ps.Estimates(
        np.r_[first.estimate, 1e6 * second.estimate], np.r_[first.se, 1e6 * second.se], 3
    )
    together = moderated(both, by=np.repeat(["a", "b"], [40, 300])).se
    assert together == pytest.approx(np.r_[moderated(first).se, 1e6 * moderated(second).se])


def test_a_saved_fit_moderates_new_rows_as_it_did_its_own(tmp_path):
    rng = np.random.default_rng(10)
    x = rng.normal(size=400)
    data = noisy_table(rng, np.exp(x / 2), 3)[1]
    frame = pl.DataFrame({"estimate": data.estimate, "se": data.se, "df": 3, "x": x})
    fit = ps.fit(frame, "normal", "ml2", covariates=["x"])
    fit.save(tmp_path / "fit.json")
    again = ps.apply(ps.load(tmp_path / "fit.json"), frame[:1]).table()
    for name in ("moderated_se", "posterior_mean", "posterior_sd"):
        assert again[name][0] == pytest.approx(fit.table()[name][0])


def test_a_saved_prior_of_the_variances_still_opens():
    prior = ps.load(ROOT / "tests/output/saved_v2/fit-moderated.json")
    table = ps.apply(prior, ps.Estimates([1.0, 1.0], [0.1, 3.0], 3)).table()
    assert table["moderated_se"].to_list() == pytest.approx([0.8242, 1.789], abs=1e-3)


def test_the_next_estimate_has_the_moderated_error():
    data = noisy_table(np.random.default_rng(12), np.exp(np.linspace(-1, 1, 50)), 4)[1]
    table = ps.fit(data, "normal", "ml2").predict()
    noise = table["moderated_se"] ** 2 * table["moderated_df"] / (table["moderated_df"] - 2)
    expected = np.sqrt(table["posterior_sd"] ** 2 + noise).to_numpy()
    assert table["predicted_sd"].to_numpy() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("family", ["auto", "inverse-gamma", "log-normal"])
def test_a_variance_that_is_rounding_error_is_a_tie(family):
    rng = np.random.default_rng(11)
    variance = rng.chisquare(2, 80) / 2 * rng.lognormal(0, 0.5, 80)
    variance[:6] = 0, 1e-31, 3e-32, 1e-31, 2e-30, 1e-31
    middles = ps.fit(ps.Variances(variance, 2), family).posterior.median()
    assert middles[1:6] == pytest.approx(np.full(5, middles[0]))
    assert 0.5 < middles[0] < 1.5


@pytest.mark.parametrize("df", [2, 5, 12, 50])
def test_the_few_normals_that_stand_for_a_moderated_error_are_students_t(df):
    z = stats.t.isf([0.5, 0.2, 0.02, 1e-3, 1e-4], df)
    log_weights, factors = t_scales(np.array([df]), np.zeros(1), rough=True)
    density = (np.exp(log_weights) * stats.norm.pdf(z, 0, factors)).sum(axis=0)
    assert density == pytest.approx(stats.t.pdf(z, df), rel=0.01)
