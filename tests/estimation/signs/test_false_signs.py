"""Calls, which are rows with an svalue under 0.05, where the textbook's assumptions fail."""

import numpy as np
import polars as pl
import pytest
from shared_data import ROOT, shared_path

import priorsmith as ps

SPARSE = ps.Mixture([0.9, 0.1], [ps.Point(0), ps.Normal(0, 3)])


def simulated(prior, size, seed=0, inflation=1.0):
    rng = np.random.default_rng(seed)
    theta, se = prior.rvs(size, rng), np.exp(rng.uniform(-0.5, 0.5, size))
    return theta, ps.Estimates(rng.normal(theta, inflation * se), se)


def calls(result):
    return result.columns()["svalue"] < 0.05


def wrong(theta, result):
    return np.mean((theta * result.columns()["posterior_mean"])[calls(result)] <= 0)


# Small tables


def test_svalue_is_honest_on_eight_rows_that_are_mostly_null():
    theta, data = simulated(SPARSE, 8 * 1500)
    assert wrong(theta, ps.fit(data, by=np.arange(len(theta)) // 8)) < 0.08


def test_eight_clear_effects_are_still_called():
    assert calls(ps.fit(ps.Estimates([3, -2.5, 4, 2.2, -3, 5, 2.8, -4], 1))).all()


def test_the_lfsr_never_falls_below_the_posteriors_own_and_is_exact_under_a_stated_prior():
    data = simulated(SPARSE, 12, seed=3)[1]
    fit = ps.fit(data)
    for result, equal in ((fit, False), (ps.apply(fit.prior, data), True)):
        own = 1 - np.maximum(result.posterior.sf(0), result.posterior.below(0))
        assert (result.columns()["lfsr"] > own - 1e-9).all()
        assert np.allclose(result.columns()["lfsr"], own) == equal


@pytest.mark.parametrize("size", [64, 70, 77, 89])
def test_no_answer_jumps_when_a_row_joins(size):
    humps = ps.Mixture([0.3, 0.4, 0.3], [ps.Normal(centre, 0.4) for centre in (-5, 0, 5)])
    data = simulated(humps, size)[1]
    before = ps.fit(data).posterior
    after = ps.fit(ps.Estimates(np.r_[data.estimate, 0.5], np.r_[data.se, 30])).posterior
    assert np.max(np.abs(after.mean()[:-1] - before.mean()) / before.std()) < 0.15


def test_effects_too_small_to_tell_from_nulls_are_covered():
    nearly_null = ps.Mixture([0.9, 0.1], [ps.Normal(0, 0.25), ps.Normal(0, 3)])
    theta, data = simulated(nearly_null, 12_000)
    low, high = ps.fit(data).posterior.interval(0.95)
    assert np.mean((low <= theta) & (theta <= high)) > 0.92


# Shared errors


@pytest.mark.parametrize("shared", [-0.06, 0.2])
def test_a_small_centre_gives_no_row_a_sign_and_moves_no_mean(shared):
    data = ps.Estimates(np.random.default_rng(1).normal(shared, 0.97, 10_000), 1)
    wary, trusting = ps.fit(data), ps.fit(data, independent=True)
    low, high = wary.posterior.interval(0.95)
    assert not calls(wary).any()
    assert ((low < 0) & (high > 0)).all()
    assert wary.posterior.mean() == pytest.approx(trusting.posterior.mean(), abs=2e-3)
    assert any("share" in note for note in wary.notes)
    average = wary.overall().row(0, named=True)
    assert average["lower"] < 0 < average["upper"]
    assert calls(trusting).mean() > 0.9 or abs(shared) < 0.1


def test_a_large_centre_is_believed():
    assert calls(ps.fit(simulated(ps.Normal(1, 0.1), 2000)[1])).all()


def test_nulls_that_share_errors_in_blocks_are_seldom_called():
    rng, shares = np.random.default_rng(4), []
    for _ in range(20):
        z = np.sqrt(0.8) * rng.normal(size=125).repeat(40) + np.sqrt(0.2) * rng.normal(size=5000)
        shares.append(calls(ps.fit(ps.Estimates(z, 1))).mean())
    assert np.count_nonzero(shares) <= 3
    assert max(shares) < 0.02


def test_a_permuted_trait_has_no_hits():
    fit = ps.fit(shared_path("programs/null_gwas.tsv.gz"))
    assert not calls(fit).any()
    assert not any("follow their se" in note for note in fit.notes)


def test_effects_of_one_size_keep_the_posteriors_own_lfsr():
    fit = ps.fit(simulated(ps.Normal(0, 1.5), 3000)[1])
    assert fit.fitted_prior.caution is None


def test_z_scores_that_are_as_wide_in_noisy_rows_are_doubted():
    data = simulated(ps.Point(0), 6000, inflation=1.5)[1]
    assert calls(ps.fit(data)).sum() < 0.4 * calls(ps.fit(data, independent=True)).sum()


# Arbitrary signs


@pytest.mark.parametrize(
    ("family", "size"),
    [("auto", 20), ("auto", 1500), *((f, 200) for f in ("normal", "unimodal", "nonparametric"))],
)
def test_under_symmetry_flipping_signs_only_flips_the_answers(family, size):
    data = simulated(ps.Normal(1, 1.5), size)[1]
    flips = np.random.default_rng(5).choice([-1, 1], size)
    fit, flipped = (
        ps.fit(ps.Estimates(f * data.estimate, data.se), family, symmetric=True) for f in (1, flips)
    )
    assert flipped.posterior.mean() == pytest.approx(flips * fit.posterior.mean(), abs=1e-9)
    assert fit.prior.sf(0.7) == pytest.approx(fit.prior.cdf(-0.7))
    assert fit.prior.ppf(0.84) == pytest.approx(
        np.sqrt(np.mean(data.estimate**2 - data.se**2)), rel=0.3
    )


def test_a_scan_is_symmetric_unless_its_alleles_were_aligned():
    data = simulated(SPARSE, 1500)[1]
    alleles = {"SNP": [f"rs{i}" for i in range(1500)], "A1": "A", "A2": "G", "SE": data.se}
    scan, aligned = (
        pl.DataFrame({**alleles, "BETA": b}) for b in (data.estimate, abs(data.estimate))
    )
    assert "symmetric about 0" in " ".join(ps.fit(scan).summary().split())
    assert "Signs" not in ps.fit(scan, symmetric=False).summary()
    assert "Signs" not in ps.fit(aligned).summary()


def test_symmetry_refuses_another_centre():
    with pytest.raises(ps.InputError, match="another mean"):
        ps.fit(ps.Estimates([1, 2, 3], 1), "normal", fixed={"mean": 1}, symmetric=True)


# Inflated noise


@pytest.fixture(scope="module")
def inflated():
    prior = ps.Mixture([0.98, 0.02], [ps.Point(0), ps.Normal(0, 5)])
    return simulated(prior, 20_000, inflation=1.25)


def test_the_summary_says_how_wide_the_central_z_values_are(inflated):
    fit = ps.fit(inflated[1])
    assert fit.to_dict()["noise"]["z_width"] == pytest.approx(1.25, abs=0.03)
    assert "--inflation" in fit.summary()


@pytest.mark.parametrize("source", ["estimate", "controls"])
def test_an_inflation_is_learnt(inflated, source):
    theta, data = inflated
    controls = (theta == 0) & (np.arange(len(theta)) < 200)
    fit = ps.fit(data, **{"controls": controls} if source == "controls" else {"inflation": source})
    assert fit.hyperparameters["inflation"] == pytest.approx(1.25, abs=0.04)
    assert wrong(theta, fit) < 0.09


def test_controls_tell_inflation_from_many_real_effects():
    theta, data = simulated(ps.Mixture([0.1, 0.9], [ps.Point(0), ps.Normal(0, 2)]), 4000, 1, 1.25)
    assert 1.2 < ps.fit(data, controls=theta == 0).hyperparameters["inflation"] < 1.4


def test_a_stated_factor_multiplies_every_se_and_is_saved(tmp_path):
    data = simulated(SPARSE, 40)[1]
    fit, by_hand = ps.fit(data, inflation=1.5), ps.Estimates(data.estimate, 1.5 * data.se)
    assert fit.posterior.std() == pytest.approx(ps.fit(by_hand).posterior.std())
    fit.save(tmp_path / "prior.json")
    applied = ps.apply(ps.load(tmp_path / "prior.json"), data)
    assert applied.posterior.std() == pytest.approx(ps.posterior(by_hand, fit.prior).std())
    assert applied.columns()["lfsr"] == pytest.approx(ps.apply(fit, data).columns()["lfsr"])


def test_a_saved_inflation_and_caution_still_open():
    prior = ps.load(ROOT / "tests/output/saved_v2/fit-inflated.json")
    found = ps.apply(prior, ps.Estimates([0.5, 4.0], 1)).columns()
    trust = 0.5088**2 / (0.5088**2 + 1.1**2)
    assert found["posterior_mean"][1] == pytest.approx(0.5333 + trust * (4 - 0.5333), abs=1e-3)
    assert found["lfsr"] == pytest.approx([0.858, 0.0066], abs=1e-3)


def test_each_large_group_has_its_own_inflation():
    z = np.random.default_rng(6).normal(size=6000) * np.repeat([1.1, 1.6], 3000)
    values = ps.fit(
        ps.Estimates(z, 1), by=np.repeat(["a", "b"], 3000), inflation="estimate"
    ).hyperparameters
    assert [values[label]["inflation"] for label in "ab"] == pytest.approx([1.1, 1.6], rel=0.06)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (ps.Estimates([1, 2, 3], 1), {"inflation": "estimate"}, "at least 50 rows"),
        (ps.Estimates(np.linspace(3, 9, 99), 1), {"inflation": "estimate"}, "near 0"),
        (ps.Estimates([1, 2, 3], 1), {"inflation": -1}, "a factor"),
        (ps.Estimates([1, 2, 3], 1), {"controls": [True, False, False]}, "at least 5"),
        (ps.Estimates([1, 2, 3], 1), {"controls": [1, 0, 7]}, "yes or no"),
        (ps.Estimates([1, 2, 3], 1), {"controls": [1, 0, 0], "inflation": 2}, "do not state"),
        (ps.Counts([1, 2, 3], 1), {"inflation": 2}, "have none"),
    ],
)
def test_an_inflation_that_cannot_be_is_refused(data, options, cause):
    with pytest.raises(ps.InputError, match=cause):
        ps.fit(data, **options)
