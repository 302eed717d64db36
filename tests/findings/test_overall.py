import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from selected_tables import published
from shared_data import EXAMPLES

import priorsmith as ps
from priorsmith.cli import main

BCG = str(EXAMPLES / "bcg.csv")


def terms(fit, level=0.95):
    return {term: limits for term, *limits in fit.overall(level).rows()}


def tables(studies, sd, count, *options):
    """The limits of the average in each of many meta-analyses, whose truth is 0.15."""
    rng = np.random.default_rng(studies)
    se = rng.uniform(0.1, 0.4, count * studies)
    data = ps.Estimates(rng.normal(0.15, np.hypot(sd, se)), se)
    found = ps.fit(data, *options, by=np.arange(len(se)) // studies).overall()
    return found.filter(term="average").select("lower", "upper").to_numpy().T


@pytest.mark.parametrize(("studies", "sd", "family"), [(3, 1, "auto"), (6, 0.4, "normal")])
def test_few_studies_far_apart_still_cover_their_average(studies, sd, family):
    lower, upper = tables(studies, sd, 500, family)
    assert np.mean((lower < 0.15) & (upper > 0.15)) > 0.93


def test_studies_that_agree_do_not_pay_for_a_spread_that_they_lack():
    ours, fixed_effect = (np.diff(tables(10, 0, 100, *o), axis=0) for o in ((), ("normal", "reml")))
    assert ours.mean() < 1.3 * fixed_effect.mean()  # Knapp and Hartung's is 1.1 times as wide


@pytest.mark.parametrize("family", ["auto", "point-normal", "scale-mixture", "nonparametric"])
def test_no_spike_pulls_the_average(family):
    rng = np.random.default_rng(0)
    data = ps.Estimates(0.6 * (np.arange(60) % 5 == 0) + rng.normal(0, 0.15, 60), 0.15)
    estimate, lower, _ = terms(ps.fit(data, family))["average"]
    assert estimate == pytest.approx(data.estimate.mean(), abs=1e-3) and lower > 0


def test_stated_hyperpriors_give_bayesmetas_answers():
    found = terms(ps.fit(BCG, "normal", hyperprior={"mean": "flat", "sd": ps.HalfNormal(0.5)}))
    assert found["average"] == pytest.approx([-0.7091, -1.0919, -0.3466], abs=1e-3)
    assert found["sd"] == pytest.approx([0.5538, 0.3455, 0.9019], abs=1e-3)
    assert found["new_unit"] == pytest.approx([-0.7083, -1.9607, 0.5195], abs=4e-3)


@pytest.mark.parametrize(
    "options", [(), ("gamma", "moments"), ("log-normal",), ("nonparametric",)], ids=str
)
def test_rates_are_averaged_on_their_own_scale_by_every_family(options):
    rng = np.random.default_rng(1)
    exposure = rng.uniform(20, 100, 400)
    counts = rng.poisson(exposure * rng.gamma(4, 0.125, 400))
    found = terms(ps.fit(ps.Counts(counts, exposure), *options), 0.99)
    for term, true in (("average", 0.5), ("sd", 0.25)):
        assert true * 0.7 < found[term][1] < true < found[term][2] < true * 1.3


def test_the_share_of_nulls_has_an_interval_that_holds_it():
    rng = np.random.default_rng(0)
    theta = rng.normal(0, 4, 5000) * (rng.random(5000) < 0.2)
    _, lower, upper = terms(ps.fit(ps.Estimates(rng.normal(theta), 1)))["null_share"]
    assert 0.4 < lower < 0.8 < upper < 0.95


def test_groups_and_ratios_come_back_in_the_kind_of_frame_that_was_given():
    frame = pd.read_csv(BCG).assign(
        risk_ratio=lambda f: np.exp(f.estimate), late=lambda f: 1 * (f.year > 1965)
    )
    found = ps.fit(frame, ratio="risk_ratio", se="se", by="late", covariates="latitude").overall()
    assert list(found)[:5] == ["late", "term", "estimate", "lower", "upper"]
    found = found.set_index(["late", "term"])
    for term in ("average", "new_unit", "slope_latitude"):
        assert found.ratio_lower[1, term] == pytest.approx(np.exp(found.lower[1, term]))
    assert np.isnan(found.ratio[0, "sd"])


def test_the_command_reports_it_and_a_folder_gives_the_same(tmp_path, capsys):
    whole = pl.read_csv(BCG).select("estimate", "se")
    for i, part in enumerate(whole.iter_slices(5)):
        part.write_parquet(tmp_path / f"{i}.parquet")
    assert main(["fit", str(tmp_path), "--json", "--level", "0.9"]) == 0
    printed = pl.DataFrame(json.loads(capsys.readouterr().out)["overall"])
    assert printed[:, 1:].to_numpy() == pytest.approx(ps.fit(whole).overall(0.9)[:, 1:].to_numpy())
    assert (
        ps.fit(tmp_path)
        .table(extra=["rank", "loss", "null"])
        .equals(ps.fit(whole).table(extra=["rank", "loss", "null"]))
    )


def test_a_selected_literature_gets_the_average_of_all_that_were_run():
    rng, covered = np.random.default_rng(0), []
    for _ in range(8):
        se = rng.lognormal(0, 0.3, 1500)
        estimate = rng.normal(rng.normal(0.3, 1, 1500), se)
        seen = (estimate > 1.96 * se) | (rng.random(1500) < 0.1)
        _, lower, upper = terms(ps.fit(ps.Estimates(estimate[seen], se[seen])))["average"]
        assert upper < estimate[seen].mean() - 0.3
        covered.append(lower < 0.3 < upper)
    assert sum(covered) >= 7


def limits(data, size, term, **options):
    """A term's limits in each of the tables of this size that the rows make."""
    found = ps.fit(data, by=np.arange(len(data)) // size, **options).overall()
    return found.filter(term=term).select("lower", "upper").to_numpy().T


@pytest.mark.parametrize(
    ("size", "low", "high", "chance", "least"),
    [
        (10, -np.inf, 1.96, 0, 0.9),
        (40, -np.inf, 1.96, 0.1, 0.9),
        (40, -1.96, 1.96, 0.1, 0.9),
    ],
)
def test_the_average_covers_a_bias_too_faint_to_correct(size, low, high, chance, least):
    data = published(80 * size, low, high, chance, ps.Normal(0.8, 0.7))[1]
    lower, upper = limits(data, size, "average")
    assert np.mean((lower < 0.8) & (upper > 0.8)) > least
    assert np.mean(limits(data, size, "average", selection="none")[0] < 0.8) < 0.5


@pytest.mark.parametrize(
    "prior", [ps.Normal(0, 0.7), ps.Normal(0.5, 0.3), ps.Normal(8, 1)], ids=str
)
def test_rows_that_speak_against_a_bias_pay_little_for_it(prior):
    data = published(1200, chance=1, prior=prior)[1]
    wary, trusting = (limits(data, 20, "average", selection=own) for own in (None, "none"))
    assert np.ptp(wary, axis=0).mean() < 1.1 * np.ptp(trusting, axis=0).mean()


@pytest.mark.parametrize(("size", "mean", "sd"), [(10, 0.5, 0), (10, 1, 0.5), (40, 1, 0.5)])
def test_mostly_significant_rows_stay_near_knapp_and_hartungs_width(size, mean, sd):
    rng = np.random.default_rng(size)
    se = rng.uniform(0.1, 0.4, (200, size))
    estimate = rng.normal(mean, np.hypot(sd, se))
    data, by = ps.Estimates(estimate.ravel(), se.ravel()), np.arange(se.size) // size
    reml = ps.fit(data, "normal", "reml", by=by).hyperparameters.values()
    centre, variance = (np.array([[own[name]] for own in reml]) for name in ("mean", "variance"))
    scatter = np.average((estimate - centre) ** 2, axis=1, weights=1 / (se**2 + variance))
    theirs = 2 * ps.StudentT(size - 1, 0, 1).ppf(0.975) * np.sqrt(scatter / (size - 1))
    assert np.ptp(limits(data, size, "average"), axis=0).mean() < 1.15 * theirs.mean()


def test_a_bias_is_allowed_for_alike_in_any_units_sign_and_company():
    data = published(36, -np.inf, chance=0.2, prior=ps.Normal(0.8, 0.7))[1]
    alone = terms(ps.fit(ps.Estimates(-1e3 * data.estimate[:12], 1e3 * data.se[:12])))["average"]
    assert limits(data, 12, "average")[::-1, 0] == pytest.approx(
        np.divide(alone[1:], -1e3), abs=0.01
    )


def test_a_curve_in_a_covariate_is_not_taken_for_a_bias():
    rng = np.random.default_rng(0)
    u = rng.random(200)
    data = ps.Estimates(rng.normal(2 * np.sin(9 * u), 0.5), 0.4)
    wary, trusting = (terms(ps.fit(data, covariates=u, selection=own)) for own in (None, "none"))
    assert wary["average"] == pytest.approx(trusting["average"], abs=0.01)


def test_the_sd_covers_a_few_real_effects_among_nulls():
    rng = np.random.default_rng(0)
    theta = rng.normal(0, 3, 6000) * (rng.random(6000) < 0.1)
    lower, upper = limits(ps.Estimates(rng.normal(theta), 1), 40, "sd")
    assert np.mean((lower < 0.9**0.5) & (upper > 0.9**0.5)) > 0.9


def test_the_sd_of_normal_effects_pays_little_for_heavier_tails():
    data = ps.Estimates(np.random.default_rng(0).normal(0, 3, 1600), 1)
    lower, upper = limits(data, 40, "sd")
    assert np.median(upper / lower) < 1.2 * 1.66  # the exact interval's, for a normal


def test_the_sd_covers_skewed_effects_beside_a_strong_covariate():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    data = ps.Estimates(rng.normal(rng.lognormal(0, 0.7, 3000) + 2 * x), 1)
    lower, upper = limits(data, 100, "sd", covariates=x)
    true = ps.LogNormal(0, 0.7).std()
    assert np.mean((lower < true) & (upper > true)) >= 0.9


def test_a_useless_covariate_does_not_make_a_skewed_spread_look_surer():
    rng = np.random.default_rng(1)
    trials = rng.integers(20, 900, 150)
    data = ps.Proportions(rng.binomial(trials, rng.beta(3, 70, 150)), trials)
    fits = ps.fit(data), ps.fit(data, covariates=rng.normal(size=(150, 1)))
    plain, adjusted = (np.ptp(fit.overall().row(1)[1:]) for fit in fits)
    assert adjusted > 0.9 * plain
