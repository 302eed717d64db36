import numpy as np
import pytest
from scipy import optimize, stats
from selected_tables import EFFECTS, coverage, error, published
from shared_data import shared_table

import priorsmith as ps


def found(fit):
    return fit.to_dict()["noise"]


@pytest.mark.parametrize(
    ("low", "high"), [(-1.96, 1.96), (-np.inf, 1.96), (-3.1, 3.1), (-2.3, np.inf)]
)
def test_the_default_finds_a_cut_and_corrects_the_rows(low, high):
    theta, data = published(600, low, high)
    fit = ps.fit(data)
    rule = found(fit)
    assert (rule["selection_low"], rule["selection_high"]) == pytest.approx((low, high), abs=0.02)
    assert rule["selection_probability"] > 0.99
    assert coverage(theta, fit) > 0.92
    assert error(theta, fit) < 1.1
    assert "were kept" in " ".join(fit.summary().split())
    assert not any("does not fit" in note for note in fit.notes)


def test_selection_can_be_forbidden():
    theta, data = published(300)
    fit = ps.fit(data, selection="none")
    assert coverage(theta, fit) < 0.6
    assert "Selection" not in fit.summary()


def test_a_custom_likelihood_that_is_normal_is_corrected_as_estimates_are():
    theta, data = published(300)
    custom = ps.Custom(lambda at, x, se: stats.norm.logpdf(x, at, se), x=data.estimate, se=data.se)
    assert coverage(theta, ps.fit(custom)) > 0.92


@pytest.mark.parametrize("noise", [stats.t(4), stats.laplace()], ids=["t", "Laplace"])
def test_other_custom_errors_are_not_corrected_with_a_normals_tails(noise):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 1.5, 1500) + noise.rvs(1500, random_state=rng)
    custom = ps.Custom(lambda at, x: noise.logpdf(x - at), x=x[np.abs(x) > 2.5])
    fit, plain = ps.fit(custom), ps.fit(custom, selection="none")
    assert fit.posterior.mean() == pytest.approx(plain.posterior.mean())
    assert any("look selected" in note for note in fit.notes)
    with pytest.raises(ps.InputError, match="too far from normal"):
        ps.fit(custom, selection=0.2)


def test_a_missing_first_row_does_not_make_custom_errors_seem_normal():
    rng, noise = np.random.default_rng(0), stats.t(4)
    x = rng.normal(0, 1.5, 1500) + noise.rvs(1500, random_state=rng)
    custom = ps.Custom(lambda at, x: noise.logpdf(x - at), x=np.r_[np.nan, x[np.abs(x) > 2.5]])
    means, clean = ps.fit(custom).posterior.mean(), ps.fit(custom[1:]).posterior.mean()
    assert means[1:] == pytest.approx(clean)


def test_some_rows_of_a_custom_table_are_judged_by_their_own_errors():
    def log_density(at, x, heavy):
        return np.where(heavy, stats.laplace.logpdf(x - at), stats.norm.logpdf(x - at))

    custom = ps.Custom(log_density, x=np.linspace(2, 5, 30), heavy=np.arange(30) < 10)
    ps.fit(custom, "normal", method="ml2", selection=0.2)
    with pytest.raises(ps.InputError, match="too far from normal"):
        ps.fit(custom[:10], "normal", method="ml2", selection=0.2)


def test_rounding_blurs_the_edge_and_does_not_hide_it():
    theta, data = published(600)
    rounded = ps.Estimates(data.estimate.round(1), data.se.round(1))
    assert np.abs(rounded.estimate / rounded.se).min() < 1.9
    assert coverage(theta, ps.fit(rounded)) > 0.92


def test_a_cut_on_t_tests_is_found_though_their_errors_are_then_moderated():
    rng = np.random.default_rng(1)
    theta, se = rng.normal(0, 1.2, 6000), np.sqrt(rng.chisquare(10, 6000) / 10)
    estimate = rng.normal(theta)
    kept = np.abs(estimate / se) > stats.t.isf(0.025, 10)
    fit = ps.fit(ps.Estimates(estimate[kept], se[kept], 10))
    assert found(fit)["selection_high"] == pytest.approx(1.96, abs=0.01)
    assert coverage(theta[kept], fit) > 0.88


@pytest.mark.parametrize("low", [-1.96, -np.inf])
def test_publication_bias_is_learnt(low):
    theta, data = published(800, low, chance=0.1)
    fit = ps.fit(data)
    assert found(fit)["selection_chance"] == pytest.approx(0.1, rel=0.5)
    assert found(fit)["selection_low"] == pytest.approx(low, abs=0.01)
    assert coverage(theta, fit) > 0.92
    assert error(theta, fit) < 1.1


def test_each_group_has_its_own_selection():
    tables = [
        published(50, seed=1),
        published(50, chance=1, seed=2),
        published(50, -np.inf, seed=3),
    ]
    columns = [np.concatenate([data.columns[k] for _, data in tables]) for k in ("estimate", "se")]
    together = ps.fit(ps.Estimates(*columns), by=np.arange(150) // 50)
    apart = np.concatenate([ps.fit(data).posterior.mean() for _, data in tables])
    assert together.posterior.mean() == pytest.approx(apart, abs=0.01)
    assert "In 2 of 3 groups" in together.summary()


def test_the_total_of_winners_alone_holds_the_truth():
    theta, data = published(30 * 58, -np.inf, prior=ps.Normal(0, 0.6))
    tables = np.arange(len(theta)) // 58
    total, truths = ps.fit(data, by=tables).total(), np.bincount(tables, theta)
    assert np.mean([own.lower < truths[i] < own.upper for i, own in total.groups.items()]) > 0.85
    assert total.corrected
    assert total.estimate == pytest.approx(theta.sum(), rel=0.3)
    assert total.naive > 3 * theta.sum()


def test_winners_given_as_counts_get_the_total_of_their_log_ratios():
    rng = np.random.default_rng(0)
    treated, control = rng.binomial(10_000, 0.04 * np.exp(rng.normal(0, [[0.06], [0]], (2, 1500))))
    arms = ps.TwoArms(treated, 10_000, control, 10_000, effect="risk-ratio")
    arms = arms[arms.z_scores() > 1.96]
    exact, by_logs = (ps.fit(own).total() for own in (arms, ps.Estimates(arms.estimate, arms.se)))
    assert exact.estimate == pytest.approx(by_logs.estimate, rel=0.1)
    assert exact.sd == pytest.approx(by_logs.sd, rel=0.3)


def test_a_total_is_not_called_corrected_when_it_is_not():
    data = published(58, -np.inf)[1]
    by_moments, too_few = ps.fit(data, "normal", "reml"), ps.fit(data[:4])
    assert any("look selected" in note for note in by_moments.notes)
    for total in (by_moments.total(), too_few.total()):
        assert not total.corrected
        assert "corrected" not in total.sentence()
    assert ps.fit(data[:4], selection=0.05).total().corrected
    assert ps.fit(data[:4], selection="none").total().corrected


@pytest.mark.parametrize("prior", [EFFECTS, ps.Normal(3, 0.5), ps.Normal(6, 1), ps.Uniform(2, 9)])
def test_unselected_tables_lose_nothing(prior):
    theta, data = published(1200, chance=1, prior=prior)
    fits = [ps.fit(data, by=np.arange(1200) // 40, selection=own) for own in (None, "none")]
    assert error(theta, fits[0], prior) < 1.01 * error(theta, fits[1], prior)


@pytest.mark.parametrize(("size", "spread"), [(500, 0), (500, 0.05), (500, 0.2), (3000, 0.5)])
def test_z_scores_that_are_merely_alike_are_no_cut(size, spread):
    rng = np.random.default_rng(2)
    estimate = rng.lognormal(0, 0.5, size)
    fit = ps.fit(ps.Estimates(estimate, estimate / rng.normal(5, spread, size)))
    assert fit.fitted_prior.selection is None


def test_ml2_under_a_stated_cut_is_the_truncated_normal_maximum():
    data = published(200, prior=ps.Normal(0.5, 1.5))[1]
    limit = stats.norm.isf(0.025) * data.se

    def loss(point):
        marginal = stats.norm(point[0], np.hypot(point[1], data.se))
        return np.sum(
            np.log(marginal.sf(limit) + marginal.cdf(-limit)) - marginal.logpdf(data.estimate)
        )

    best = optimize.minimize(loss, [0, 1], method="Nelder-Mead", options={"xatol": 1e-6}).x
    fit = ps.fit(data, "normal", "ml2", selection=0.05)
    assert [fit.hyperparameters[name] for name in ("mean", "sd")] == pytest.approx(best, abs=1e-3)
    assert fit.log_likelihood == pytest.approx(-loss(best), abs=1e-3)


def test_families_are_compared_on_what_could_have_been_seen():
    data = published(600, prior=ps.Laplace(0, 1.5))[1]
    assert ps.compare(data, ["normal", "laplace"], "ml2")["family"][0] == "laplace"


@pytest.mark.parametrize(
    ("family", "method"),
    [
        ("normal", "hierarchical"),
        *((name, "ml2") for name in ("laplace", "student-t", "point-normal", "point-laplace")),
        *((name, None) for name in ("scale-mixture", "unimodal", "nonparametric")),
    ],
)
def test_every_family_takes_a_stated_cut(family, method):
    theta, data = published(400)
    assert error(theta, ps.fit(data, family, method, selection=0.05)) < 1.2


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (ps.Estimates([0.1, 3, 4], 1), {"selection": 0.05}, "far from true of 1 row"),
        (ps.Estimates([2, 3, 4], 1), {"selection": 5}, "two-sided p value"),
        (ps.Estimates([2, 3, 4], 1), {"selection": "yes"}, "two-sided p value"),
        (ps.Counts([2, 3, 4], 1), {"selection": 0.05}, "with a sign"),
        (
            ps.Estimates([2, 3], 1),
            {"selection": 0.05, "family": "normal", "method": "reml"},
            "reml",
        ),
    ],
)
def test_a_selection_that_cannot_be_is_refused(data, options, cause):
    with pytest.raises(ps.InputError, match=cause):
        ps.fit(data, **options)


def test_published_studies_predict_their_replications_as_well_as_metafors_selection_model():
    table = shared_table("replicated/replications")
    mean = ps.fit(ps.Estimates(table["estimate"], table["se"])).posterior.mean()
    ours, peer = (
        ((own - table["truth"]) ** 2 - table["truth_variance"]).mean()
        for own in (table["peer_plain"] * 0 + mean, table["peer_plain"])
    )
    assert ours < 1.02 * peer
