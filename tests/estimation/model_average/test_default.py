"""The default against known truths. `benchmarks/honesty.py` is the full simulation."""

import numpy as np
import pytest
from samples import rates, rmse, sparse
from scipy import stats

import priorsmith as ps

TRUTHS = {
    "normal": ps.Normal(0, 1),
    "off-centre": ps.Normal(7, 0.5),
    "sparse": ps.Mixture([0.9, 0.1], [ps.Point(0), ps.Normal(0, 3)]),
    "two-humped": ps.Mixture([0.3, 0.7], [ps.Normal(-3, 0.5), ps.Normal(1.5, 0.5)]),
    "heavy-tailed": ps.StudentT(3, 0, 1),
}


def simulate(truth, rows, repeats):
    rng = np.random.default_rng(rows)
    theta, se = truth.rvs(rows * repeats, rng), np.exp(rng.uniform(-0.7, 0.7, rows * repeats))
    data = ps.Estimates(rng.normal(theta, se), se)
    return theta, data, ps.fit(data, by=np.arange(rows * repeats) // rows)


def coverage(fit, theta):
    columns = fit.columns()
    return np.mean((columns["posterior_lower"] <= theta) & (theta <= columns["posterior_upper"]))


@pytest.mark.parametrize("name", TRUTHS)
@pytest.mark.parametrize(
    ("rows", "repeats", "excess"), [(8, 400, None), (200, 15, 1.12), (5000, 1, 1.04)]
)
def test_intervals_cover_and_errors_are_near_the_oracles(name, rows, repeats, excess):
    theta, data, fit = simulate(TRUTHS[name], rows, repeats)
    assert coverage(fit, theta) > 0.93 - 0.01  # less two standard errors of this small simulation
    if excess:
        assert rmse(fit, theta) ** 2 < excess * rmse(ps.apply(TRUTHS[name], data), theta) ** 2


def test_s_values_bound_the_wrong_signs_among_nulls():
    theta, _, fit = simulate(TRUTHS["sparse"], 20_000, 4)
    columns = fit.columns()
    assert np.mean((theta * columns["posterior_mean"])[columns["svalue"] < 0.05] <= 0) < 0.06


@pytest.mark.parametrize("kind", ["counts", "proportions", "variances"])
@pytest.mark.parametrize("rows", [10, 3000])
def test_rates_and_variances_are_covered(kind, rows):
    theta, data = rates(kind, 3000)
    assert coverage(ps.fit(data, by=np.arange(3000) // rows), theta) > 0.93


def test_t_errors_cover_where_normal_ones_do_not():
    rng = np.random.default_rng(0)
    theta = rng.normal(0, 3, 3000)
    x = theta + rng.standard_t(3, 3000)
    assert coverage(ps.fit(ps.Estimates(x, 1, df=3)), theta) > 0.935
    assert coverage(ps.fit(ps.Estimates(x, 1)), theta) < 0.9


@pytest.mark.parametrize("rows", [500, 20_000])
def test_covariates_move_the_centre_and_log_se_the_spread(rows):
    rng = np.random.default_rng(1)
    se, kind = np.exp(rng.uniform(-1, 1, rows)), rng.choice(["a", "b", "c"], rows)
    theta = 4.0 * (kind == "b") + rng.normal(0, 2 * se)
    table = {"estimate": rng.normal(theta, se), "se": se, "kind": kind}
    fit = ps.fit(table, covariates=["kind", "log_se"])
    assert fit.hyperparameters["slope_kind=b"] == pytest.approx(4, abs=12 / rows**0.5)
    wide, narrow = (fit.prior_for(kind="b", se=se).std() for se in (2, 0.5))
    assert wide / narrow == pytest.approx(4, rel=0.2)
    assert coverage(fit, theta) > 0.93
    with pytest.raises(ps.InputError, match="prior_for"):
        fit.prior  # noqa: B018


def test_a_custom_likelihood_is_fitted_like_a_built_in_one():
    data = rates("counts", 40)[1]

    def log_density(rate, events, time):
        return stats.poisson.logpmf(events, rate * time)

    custom = ps.Custom(log_density, events=data.count, time=data.exposure, support=(0, None))
    for family in ("gamma", "nonparametric"):
        expected = ps.fit(data, family, "ml2").log_likelihood
        assert ps.fit(custom, family, "ml2").log_likelihood == pytest.approx(expected, abs=1e-5)
    assert ps.fit(custom[:8]).posterior.mean() == pytest.approx(
        ps.fit(data[:8]).posterior.mean(), rel=0.15
    )


def test_compare_ranks_the_true_family_ahead_and_ignores_row_order():
    _, x, se = sparse(600)
    families = ["normal", "point-laplace"]
    ranking = ps.compare(ps.Estimates(x, se), families, "ml2")
    assert ranking["family"].to_list() == ["point-laplace", "normal"]
    assert ranking["difference"][1] < -2 * ranking["difference_se"][1]
    reversed_ = ps.compare(ps.Estimates(x[::-1], se[::-1]), families, "ml2")
    assert reversed_["log_score"].to_list() == pytest.approx(ranking["log_score"].to_list())


def test_compare_scores_each_row_under_a_prior_that_did_not_see_it():
    x = np.array([-3, -1, 0.5, 2, 6, 7])
    rest = [np.delete(x, i) for i in range(6)]
    expected = np.mean([stats.norm.logpdf(x[i], r.mean(), r.std()) for i, r in enumerate(rest)])
    assert ps.compare(ps.Estimates(x, 1), "normal", "ml2")["log_score"][0] == pytest.approx(
        expected
    )


def test_a_candidate_that_wins_on_the_rows_is_not_dropped_on_their_sketch():
    rng = np.random.default_rng(2027)
    se = 10 ** rng.uniform(-0.3, 0.3, 100_000)
    assert ps.fit(ps.Estimates(rng.normal(0, se), se)).hyperparameters["weight_mostly-null"] > 0.9


@pytest.mark.parametrize("seed", range(8))
def test_a_nearly_empty_row_does_not_widen_the_prior(seed):
    estimates = np.random.default_rng(seed).normal(0, 2, 40)
    without = ps.fit(ps.Estimates(estimates, 1)).prior
    among = ps.fit(ps.Estimates([*estimates, 1.5e6], [1] * 40 + [1e6])).prior
    assert among.std() == pytest.approx(without.std(), rel=0.03)
