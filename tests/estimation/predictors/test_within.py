"""Groups that borrow from each other. tests/peers has their agreement with lme4 and metafor."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import priorsmith as ps
from priorsmith.estimation.predictors import model_frame


def table(rows=400, groups=80, seed=3):
    """Wards within hospitals, crossed with methods; and the true effects."""
    rng = np.random.default_rng(seed)
    ward, method = rng.integers(0, groups, rows), rng.integers(0, groups // 2, rows)
    effects = rng.normal(size=(3, groups))
    theta = 0.7 * effects[0, ward] + effects[1, ward // 8] + 0.5 * effects[2, method]
    theta += rng.normal(0, 0.4, rows)
    se = np.exp(rng.uniform(-1, 0, rows))
    columns = {"ward": ward, "hospital": [f"h{own}" for own in ward // 8], "method": method}
    return pl.DataFrame({**columns, "estimate": rng.normal(theta, se), "se": se}), theta


def covered(fit, theta):
    low, high = fit.posterior.interval(0.95)
    return np.mean((low <= theta) & (theta <= high))


def test_rows_groups_and_totals_are_those_of_the_joint_normal():
    rows, _ = table(120, 24)
    names, sds = ["ward", "hospital", "method"], {"sd": 0.4, "sd_ward": 0.7, "sd_hospital": 1.0}
    fixed, vague = {**sds, "sd_method": 0.5}, {"mean": ps.Normal(0, 3)}
    fit = ps.fit(rows, "normal", fixed=fixed, hyperprior=vague, within=names)

    same = {name: rows[name].to_numpy() == rows[name].to_numpy()[:, None] for name in names}
    prior = 9 + 0.16 * np.eye(120) + sum(fixed[f"sd_{name}"] ** 2 * same[name] for name in names)
    inverse = np.linalg.inv(prior + np.diag(rows["se"].to_numpy() ** 2))
    x, covariance = rows["estimate"].to_numpy(), prior - prior @ inverse @ prior
    assert fit.posterior.mean() == pytest.approx(prior @ inverse @ x, abs=1e-7)
    assert fit.posterior.var() == pytest.approx(np.diag(covariance), abs=1e-7)

    first = 9 + same["hospital"][0] + 0.49 * same["ward"][0]  # its ward's covariance with each row
    ward = fit.groups().row(by_predicate=pl.col("ward") == rows["ward"][0], named=True)
    assert ward["posterior_mean"] == pytest.approx(first @ inverse @ x, abs=1e-7)
    assert ward["posterior_sd"] ** 2 == pytest.approx(10.49 - first @ inverse @ first, abs=1e-7)

    chosen = np.arange(120) % 3 == 0
    total = fit.total(launched=chosen)
    spread = np.sqrt(covariance[chosen][:, chosen].sum())
    assert total.upper - total.lower == pytest.approx(2 * 1.96 * spread, rel=0.01)


def test_large_crossed_factors_agree_with_the_joint_solution(monkeypatch):
    rows, _ = table(1500, 200)
    joint = ps.fit(rows, "normal", "reml", within=["ward", "method"])
    monkeypatch.setattr(model_frame, "_DENSE_WORK", 0)
    apart = ps.fit(rows, "normal", "reml", within=["ward", "method"])
    assert apart.hyperparameters == pytest.approx(joint.hyperparameters, abs=0.005)
    assert apart.posterior.mean() == pytest.approx(joint.posterior.mean(), abs=0.01)
    assert apart.posterior.std() == pytest.approx(joint.posterior.std(), rel=0.04)


def test_the_default_is_near_the_oracle_on_small_groups():
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(500), 4)
    averages = rng.normal(size=500)
    theta = rng.normal(averages[labels], 0.4)
    x = rng.normal(theta)
    centre = (x.reshape(500, 4).sum(axis=1) / 5.16)[labels]
    oracle, fit = centre + 0.16 / 1.16 * (x - centre), ps.fit(ps.Estimates(x, 1), within=labels)
    assert np.mean((fit.posterior.mean() - theta) ** 2) < 1.03 * np.mean((oracle - theta) ** 2)
    assert covered(fit, theta) > 0.93
    low, high = fit.groups()["posterior_lower", "posterior_upper"].to_numpy().T
    assert np.mean((low <= averages) & (averages <= high)) > 0.93


@pytest.mark.parametrize("family", ["auto", "conjugate"])
@pytest.mark.parametrize("kind", ["counts", "proportions", "variances"])
def test_rates_and_variances_borrow_within_groups(kind, family):
    rng = np.random.default_rng(4)
    labels = rng.integers(0, 100, 800)
    position = rng.normal(rng.normal(0, 0.8, 100)[labels], 0.5)
    theta = expit(position - 1) if kind == "proportions" else np.exp(position)
    data = {
        "counts": lambda: ps.Counts(rng.poisson(3 * theta), 3),
        "proportions": lambda: ps.Proportions(rng.binomial(15, theta), 15),
        "variances": lambda: ps.Variances(theta * rng.chisquare(5, 800) / 5, 5),
    }[kind]()
    fit = ps.fit(data, "auto" if family == "auto" else data.families[0], within=labels)
    assert covered(fit, theta) > (0.92 if family == "auto" else 0.9)  # the truth is not conjugate
    assert fit.hyperparameters["sd_group"] == pytest.approx(0.8, abs=0.15)


def test_a_new_group_gets_the_prior_for_one(tmp_path):
    rows, _ = table()
    fit = ps.fit(rows, "normal", "reml", within=["ward", "hospital"])
    values = fit.hyperparameters
    assert fit.prior.var() > values["sd"] ** 2 + values["sd_ward"] ** 2 + values["sd_hospital"] ** 2
    fit.save(tmp_path / "prior.json")
    new = pl.DataFrame(
        {"ward": [0, 999, 999], "hospital": ["h0", "h0", "x"], "estimate": 0.0, "se": 1e6}
    )
    found = ps.apply(ps.load(tmp_path / "prior.json"), new).posterior
    priors = fit.prior_for(ward=0), fit.prior_for(hospital="h0"), fit.prior
    assert found.mean() == pytest.approx([prior.mean() for prior in priors])
    assert found.std() == pytest.approx([prior.std() for prior in priors])
    assert (np.diff(found.std()) > 0).all()


def test_a_row_without_a_label_is_in_a_group_of_its_own(tmp_path):
    rows, theta = table()
    rows = rows.with_columns(pl.when(pl.int_range(pl.len()) >= 150).then("ward").alias("ward"))
    fit = ps.fit(rows, within="ward")
    assert covered(fit, theta) > 0.92
    fit.save(tmp_path / "prior.json")
    assert ps.load(tmp_path / "prior.json").prior.std() == pytest.approx(fit.prior.std())


def test_compare_and_sensitivity_take_groups():
    rows, _ = table(200, 40)
    scores = [ps.compare(rows, ["normal"], "ml2", **own) for own in ({}, {"within": "ward"})]
    assert scores[1]["log_score"][0] > scores[0]["log_score"][0] + 0.2
    bounds, fit = ps.sensitivity(rows, within="ward").columns(), ps.fit(rows, within="ward")
    assert (bounds["mean_lowest"] <= fit.posterior.mean() + 1e-9).all()
    assert (fit.posterior.mean() <= bounds["mean_highest"] + 1e-9).all()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda own: own["nodes"][0]["centres"][0]["levels"][0]["mean"].pop(), "matching sizes"),
        (lambda own: own["nodes"][0]["centres"][0].update(functions=[7]), "the basis's"),
        (lambda own: own["nodes"][0]["shape"].update(weights=[0.5]), "sum to 1"),
        (lambda own: own.update(batch=3), "in a batch"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, message):
    path = tmp_path / "prior.json"
    ps.fit(table(60, 12)[0], "normal", "reml", within="ward").save(path)
    saved = json.loads(path.read_text())
    damage(saved["fit"]["predictors"][0])
    path.write_text(json.dumps(saved))
    with pytest.raises(ps.InputError, match=message):
        ps.load(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "one"}, "'one'.*2 or more levels"),
        ({"within": "each"}, "'each'.*one for every row"),
        ({"within": "ward", "by": "ward"}, "'ward'.*only one of"),
        ({"within": "ward", "family": "nonparametric"}, "auto takes covariates and within"),
        ({"within": "ward", "family": "normal", "method": "moments"}, "hierarchical or ml2"),
    ],
)
def test_groups_that_cannot_be_used_are_named(options, message):
    rows = table(60, 12)[0].with_columns(one=pl.lit("a"), each=pl.int_range(pl.len()))
    with pytest.raises(ps.InputError, match=message):
        ps.fit(rows, **options)


def sparse_rows(rows, noise):
    """Mostly nulls, with groups, levels and a covariate that mean nothing."""
    rng = np.random.default_rng(rows)
    se = rng.lognormal(0, 0.5, rows)
    theta = np.where(rng.random(rows) < 0.7, 0, 2 * rng.standard_t(4, rows))
    errors = {"normal": rng.normal(0, se), "laplace": rng.laplace(0, 0.707 * se)}[noise]
    rng = np.random.default_rng(rows)
    group, level = rng.integers(0, max(rows // 8, 3), rows), rng.integers(0, 5, rows)
    x = np.where(np.arange(rows) == 3, 0, rng.normal(size=rows))
    return ps.Estimates(theta + errors, se, noise=noise), group, np.array(list("abcde"))[level], x


def test_rows_that_may_be_null_do_not_carry_their_groups_off():
    data, group, _, x = sparse_rows(100, "normal")
    fit = ps.fit(data, "point-laplace", within=group, covariates=x)
    assert fit.hyperparameters["sd_group"] < np.abs(data.estimate).max()
    assert fit.log_likelihood > ps.fit(data, "point-laplace").log_likelihood - 5


def test_a_row_in_a_straight_tail_does_not_carry_its_level_off():
    data, _, level, x = sparse_rows(22, "laplace")
    found = ps.fit(data, covariates={"x": x, "f": level}).hyperparameters
    slopes = [value for name, value in found.items() if name.startswith("slope_")]
    assert np.abs(slopes).max() < 2 * np.ptp(data.estimate)


def humps_in_groups(rows, size, sd):
    """Effects near -2 and 2 about their groups' own, and those groups."""
    rng, group = np.random.default_rng(1), np.arange(rows) // size
    return rng.normal(rng.choice([-2, 2], rows), 0.4) + rng.normal(0, sd, rows)[group], group, rng


@pytest.mark.parametrize("kind", ["counts", "proportions", "variances"])
def test_precise_rates_of_two_kinds_keep_their_groups_in_place(kind):
    effects, group, rng = humps_in_groups(4000, 5, 0.7)
    position, size = 0.35 * effects - 2, np.ceil(rng.lognormal(5.5, 1, 4000))
    theta = expit(position) if kind == "proportions" else np.exp(position)
    if kind == "counts":
        data = ps.Counts(rng.poisson(theta * size), size)
    elif kind == "proportions":
        data = ps.Proportions(rng.binomial(size.astype(int), theta), size)
    else:
        data = ps.Variances(theta * rng.chisquare(size / 4) / (size / 4), size / 4)
    fit = ps.fit(data, within=group)
    assert fit.hyperparameters["sd_group"] == pytest.approx(0.35 * 0.7, rel=0.15)
    assert covered(fit, theta) == pytest.approx(0.95, abs=0.02)
    assert np.mean((fit.posterior.mean() - theta) ** 2) < 0.7 * np.mean((data.raw - theta) ** 2)


@pytest.mark.parametrize(("size", "sd"), [(2, 0.3), (5, 0), (2, 1.5)])
def test_small_groups_do_not_take_the_width_of_their_rows_humps(size, sd):
    theta, group, rng = humps_in_groups(3000, size, sd)
    se = rng.lognormal(-1, 0.5, 3000)
    data = ps.Estimates(rng.normal(theta, se), se)
    fit = ps.fit(data, within=group)
    assert covered(fit, theta) == pytest.approx(0.95, abs=0.025)
    assert np.mean((fit.posterior.mean() - theta) ** 2) < np.mean((data.raw - theta) ** 2)


def test_sparse_effects_about_their_groups_own_are_not_taken_for_nulls():
    rng, group = np.random.default_rng(2), np.arange(4000) // 5
    theta = rng.normal(0, 3, 4000) * (rng.random(4000) < 0.15) + rng.normal(0, 0.3, 4000)[group]
    se = rng.lognormal(0, 0.7, 4000)
    assert covered(ps.fit(ps.Estimates(rng.normal(theta, se), se), within=group), theta) > 0.92


def test_heavy_tails_do_not_hide_how_far_pairs_differ():
    rng, group = np.random.default_rng(4), np.arange(12_000) // 2
    theta = rng.standard_t(4, 12_000) + rng.normal(0, 0.5, 12_000)[group]
    fit = ps.fit(ps.Estimates(rng.normal(theta, 0.3), 0.3), within=group)
    assert fit.hyperparameters["sd_group"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("seed", range(8))
def test_groups_of_very_unlike_rates_differ_no_more_than_their_rows(seed):
    rng, group = np.random.default_rng(seed), np.arange(30) // 3
    logs = rng.normal(0, 2, 30) + rng.normal(0, 0.5, 30)[group]
    df, pair = rng.integers(2, 12, 30), np.arange(150) // 2
    variances = ps.fit(ps.Variances(np.exp(logs) * rng.chisquare(df) / df, df), within=group)
    assert variances.hyperparameters["sd_group"] < 1.5 * logs.std()
    logs = rng.normal(0, 3, 150) + rng.normal(0, 0.5, 150)[pair]
    counts = ps.fit(ps.Counts(rng.poisson(10 * np.exp(logs)), 10), within=pair)
    assert counts.hyperparameters["sd_group"] < 1.5 * logs.std()


def test_variances_that_spread_wider_than_any_inverse_gamma_leave_their_groups_alike():
    rng, group = np.random.default_rng(0), np.arange(200) // 5
    truth, df = np.exp(rng.normal(0, 4, 200) + rng.normal(0, 0.5, 200)[group]), 5
    fit = ps.fit(ps.Variances(truth * rng.chisquare(df, 200) / df, df), within=group)
    assert fit.hyperparameters["sd_group"] < 1.5
    assert covered(fit, truth) > 0.9
