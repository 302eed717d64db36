import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import SCHOOLS, rates, sparse
from scipy import stats
from shared_data import EXAMPLES, reference, shared_table

import priorsmith as ps

BCG = EXAMPLES / "bcg.csv"


def test_the_table_of_one_row_under_a_stated_prior():
    row = ps.apply(ps.Normal(0, 1), ps.Estimates(2, 1)).table(threshold=0.5).row(0, named=True)
    expected = {"posterior_lower": -0.38590, "posterior_upper": 2.38590, "data_weight": 0.5}
    expected |= {"prob_above": 0.76025, "prob_below": 0.01695, "lfsr": stats.norm.sf(2**0.5)}
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert row["note"] is None


def test_a_shrunk_lift_shows_why():
    row = ps.apply(ps.Normal(0, 0.05), ps.Estimates(1.5, 0.6)).table().row(0, named=True)
    assert (row["posterior_mean"], row["data_weight"]) == pytest.approx((0.01034, 0.0069), abs=1e-5)
    assert row["conflict"] == pytest.approx(2 * stats.norm.sf(1.5 / np.hypot(0.6, 0.05)))


def test_rates_have_a_one_sided_threshold_and_no_sign():
    row = ps.apply(ps.Beta(2, 2), ps.Proportions(2, 10)).table(threshold=0.2).row(0, named=True)
    assert row["prob_below"] == pytest.approx(stats.beta.cdf(0.2, 4, 10))
    assert row["data_weight"] == pytest.approx(10 / 14)
    assert row["lfsr"] is row["svalue"] is None


def test_s_values_are_running_means_within_groups_and_equal_for_ties():
    _, x, se = sparse(60)
    x, se, groups = np.tile(x, 2), np.tile(se, 2), np.arange(120) % 2
    columns = ps.fit(ps.Estimates(x, se), "point-normal", "ml2", by=groups).columns()
    lfsr = columns["lfsr"]
    expected = [
        lfsr[(groups == g) & (lfsr <= own)].mean() for g, own in zip(groups, lfsr, strict=True)
    ]
    assert columns["svalue"] == pytest.approx(expected, rel=1e-12)


def test_a_fitted_row_is_not_counted_twice():
    fit = ps.fit(SCHOOLS, "normal")
    assert fit.posterior.std()[4] > 1.05 * ps.posterior(SCHOOLS, fit.prior).std()[4]
    assert fit.log_likelihood == pytest.approx(ps.log_marginal(SCHOOLS, fit.prior).sum())


def test_frames_come_back_in_kind():
    frame = pd.read_csv(BCG).set_index("year")
    table = ps.fit(frame, "normal", "ml2").table()
    assert table.index.equals(frame.index)
    from_path = ps.fit(BCG, "normal", "ml2").table()
    assert isinstance(from_path, pl.DataFrame)
    assert table["posterior_mean"].to_numpy() == pytest.approx(
        from_path["posterior_mean"].to_numpy()
    )


def test_ratios_are_reported_on_both_scales():
    table = ps.fit({"OR": [1.2, 0.8, 1.5, 1.1], "se": [0.1, 0.2, 0.3, 0.1]}).table()
    assert table["posterior_ratio_lower"].to_numpy() == pytest.approx(
        np.exp(table["posterior_lower"].to_numpy())
    )


def test_prior_for_takes_groups_and_covariates_by_name():
    fit = ps.fit(BCG, "normal", "ml2", covariates=["log(latitude)", "allocation"])
    found = fit.hyperparameters
    mean = (
        found["mean"] + found["slope_log(latitude)"] * np.log(40) + found["slope_allocation=random"]
    )
    assert fit.prior_for(latitude=40, allocation="random").mean() == pytest.approx(mean)
    with pytest.raises(ps.InputError, match="one of alternate, random, systematic"):
        fit.prior_for(latitude=40, allocation="other")
    grouped = ps.fit(BCG, "normal", "ml2", by="allocation")
    assert grouped.prior_for("random").mean() == grouped.hyperparameters["random"]["mean"]
    with pytest.raises(ps.InputError, match="has not seen the group 'other'"):
        grouped.prior_for(allocation="other")


def test_a_missing_covariate_leaves_its_row_in_place():
    x = np.r_[np.nan, np.arange(7.0)]
    table = ps.fit(SCHOOLS, "normal", "reml", covariates=x).table()
    expected = ps.fit(SCHOOLS[1:], "normal", "reml", covariates=x[1:]).posterior.mean()
    assert table["posterior_mean"].to_list() == [None, *(pytest.approx(m) for m in expected)]
    assert table["note"][0] == "x1 is missing"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": np.ones(8)}, "constant"),
        ({"covariates": np.ones(3)}, "one value for each of 8 rows"),
        ({"covariates": ["year"]}, "names a column, but the data are arrays"),
        ({"family": "normal", "covariates": np.eye(8)[:, :7]}, "too few"),
        ({"by": np.arange(8)}, "no group could be fitted"),
    ],
)
def test_bad_designs_are_named(options, message):
    with pytest.raises(ps.InputError, match=message):
        ps.fit(SCHOOLS, **options)


@pytest.mark.parametrize("family", ["auto", "normal", "nonparametric"])
def test_a_fit_survives_pickling(family):
    fit = ps.fit(SCHOOLS, family)
    assert pickle.loads(pickle.dumps(fit)).table().equals(fit.table())


def test_a_pooled_fit_never_overwrites_its_input(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("estimate,se\n1,1\n2,1\n")
    fit = ps.fit(path, ps.Contaminated(ps.Normal(0, 1), 0.1), pooled=True)
    for output in (fit.write, fit.save):
        with pytest.raises(ps.InputError, match="it is the input"):
            output(path)


def test_predictions_match_the_negative_binomial():
    table = ps.apply(ps.Gamma(2, rate=1), ps.Counts([3, 40], [1, 4])).predict(exposure=[2, 0])
    exact = stats.nbinom(5, 0.5)
    first = table.select("^predicted_.*$").row(0)
    assert first == pytest.approx((exact.mean(), exact.std(), *exact.interval(0.95)))
    assert table.select("^predicted_.*$").row(1) == (0, 0, 0, 0)


def test_a_missing_row_has_no_prediction_and_is_named_beside_a_historical_prior():
    data = ps.Proportions([3, np.nan, 9, 5], 20)
    assert ps.fit(data).predict()["predicted_upper"].is_null().to_list() == [0, 1, 0, 0]
    assert "Left out row 2: successes is missing" in repr(ps.historical_prior(data))


def test_prediction_intervals_cover_the_next_period():
    theta, data = rates("proportions", 400)
    following = np.random.default_rng(1).binomial(50, theta)
    table = ps.fit(data).predict(trials=50, level=0.8)
    inside = (table["predicted_lower"].to_numpy() <= following) & (
        following <= table["predicted_upper"].to_numpy()
    )
    assert 0.78 < inside.mean() < 0.92


def test_the_prior_from_historical_controls():
    trials = shared_table("placebo_as")
    data = ps.Proportions(trials["responders"], trials["patients"])
    prior = ps.historical_prior(data, mean=ps.Normal(0, 2))
    peer = reference()["placebo_as"]["hier_binomial_logit_halfnormal_1_mu_normal_0_2"][
        "predictive_new_rate"
    ]
    assert (prior.mean(), prior.std()) == pytest.approx((peer["mean"], peer["sd"]), rel=5e-3)
    assert all(isinstance(component, ps.Beta) for component in prior.components)
    exact = ps.fit(
        data, "logit-normal", hyperprior={"mean": ps.Normal(0, 2), "sd": ps.HalfNormal(1)}
    ).prior
    grid = np.linspace(0, 1, 500)
    assert np.abs(prior.cdf(grid) - exact.cdf(grid)).max() == pytest.approx(prior.cdf_gap, rel=0.2)


def test_one_historical_trial_of_counts_gives_gammas_and_a_robust_part():
    prior = ps.historical_prior(ps.Counts(30, 100), robust=0.1)
    assert prior.median() == pytest.approx(0.3, rel=0.15)
    assert prior.weights[-1] == pytest.approx(0.1)
    assert prior.kl < 0.01


@pytest.mark.parametrize(
    "data",
    [
        ps.Counts([10, 20, 30], [17, 20, 26]),
        ps.Counts([0, 0, 1]),
        ps.Proportions([1, 2, 3], 10),
        ps.Variances([1, 2, 3], 6),
        ps.Estimates([1, 2, 3], 2),
    ],
)
def test_a_hyperpriors_tail_does_not_take_over_the_values_of_three_rows(data):
    values = ps.fit(data).hyperparameters
    assert data.raw.min() < values["mean"] < data.raw.max()
    assert 0 < values["sd"] < 2 * np.ptp(data.raw)


def test_the_mean_of_three_small_counts_is_its_posterior_median():
    """A dense grid gives 1.218: a little over the highest raw rate, since rates are skewed."""
    values = ps.fit(ps.Counts([1, 2, 3], [1.7, 2, 2.6])).hyperparameters
    assert values["mean"] == pytest.approx(1.218, rel=0.04)
    assert 0 < values["sd"] < 1.13


def test_the_values_of_a_large_table_are_the_moments_of_its_prior():
    fit = ps.fit(ps.Estimates(*sparse(20_000)[1:]))
    found = [fit.hyperparameters[name] for name in ("mean", "sd")]
    assert found == pytest.approx([fit.prior.mean(), fit.prior.std()], rel=0.03, abs=0.01)
