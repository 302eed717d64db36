"""Summaries, interpolation and side-by-side groups give what the plain computation gives."""

import numpy as np
import pytest
from samples import mentions, rates, sparse

import priorsmith as ps
from priorsmith.estimation.nonparametric import centred, npmle
from priorsmith.estimation.parametric import ml2
from priorsmith.likelihoods.binning import Anchor, BinnedData


def data_of(kind, n):
    return ps.Estimates(*sparse(n)[1:]) if kind == "estimates" else rates(kind, n)[1]


@pytest.mark.parametrize(
    ("kind", "family"),
    [
        ("estimates", "point-laplace"),
        ("estimates", "scale-mixture"),
        ("estimates", "unimodal"),
        ("estimates", "nonparametric"),
        ("counts", "gamma"),
        ("counts", "nonparametric"),
        ("proportions", "beta"),
        ("variances", "inverse-gamma"),
    ],
)
def test_a_summary_costs_under_a_millionth_of_a_nat_a_row(kind, family, monkeypatch):
    data = data_of(kind, 25_000)
    summarised = ps.fit(data, family, "ml2").log_likelihood
    for module, name in (
        (ml2, "POLISH_UP_TO"),
        (centred, "EXACT_UP_TO"),
        (npmle, "EXACT_UP_TO"),
    ):
        monkeypatch.setattr(module, name, np.inf)
    assert ps.fit(data, family, "ml2").log_likelihood - summarised < 1e-6 * len(data)


def test_summaries_add():
    data = data_of("estimates", 5000)
    anchor = Anchor.of(data.normal_approximation(), None)
    whole = BinnedData.of(data.normal_approximation(), None, anchor)
    halves = BinnedData.merged(
        [BinnedData.of(data[i::2].normal_approximation(), None, anchor) for i in (0, 1)]
    )
    for name in ("keys", "weight", "mean", "scatter"):
        assert getattr(halves, name) == pytest.approx(getattr(whole, name), abs=1e-10)


def test_precise_nulls_keep_their_cells_far_from_the_median():
    rng = np.random.default_rng(0)
    theta = np.where(rng.random(30_000) < 0.3, 0, rng.normal(5, 3, 30_000))
    fit = ps.fit(ps.Estimates(rng.normal(theta, 1e-5), 1e-5), "point-normal", "ml2")
    assert fit.hyperparameters["weight"] == pytest.approx(np.mean(theta != 0), abs=1e-3)


def test_very_precise_rows_keep_their_values_under_the_npmle():
    x = np.random.default_rng(0).normal(size=20_000)
    fit = ps.fit(ps.Estimates(x, 1e-4), "nonparametric")
    assert np.abs(fit.posterior.mean() - x).max() < 5e-4
    assert mentions(fit, "narrow bumps")


@pytest.mark.parametrize(
    ("kind", "family"),
    [("estimates", "auto"), ("estimates", "unimodal"), ("estimates", "nonparametric")]
    + [(kind, "auto") for kind in ("counts", "proportions", "variances")],
)
def test_an_interpolated_table_is_within_a_ten_thousandth_of_an_sd(kind, family):
    fit = ps.fit(data_of(kind, 40_000), family)
    rows = np.arange(0, 40_000, 17)
    exact, table = fit.posterior[rows], fit.columns(0.9, 0.4)
    expected = {
        "mean": exact.mean(),
        "sd": exact.std(),
        "lower": exact.ppf(0.05),
        "upper": exact.ppf(0.95),
    }
    for name, values in expected.items():
        assert (
            np.abs(table[f"posterior_{name}"][rows] - values) <= 1e-4 * exact.std() + 1e-14
        ).all()
    assert table["prob_above"][rows] == pytest.approx(exact.sf(0.4), abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("estimates", {}),
        ("estimates", {"family": "normal"}),
        ("estimates", {"family": "normal", "method": "paule-mandel"}),
        ("estimates", {"family": "normal", "method": "reml", "covariates": ["log_se"]}),
        ("estimates", {"family": "point-laplace", "method": "ml2"}),
        ("estimates", {"family": "nonparametric"}),
        ("counts", {}),
        ("proportions", {"family": "beta", "method": "ml2"}),
    ],
    ids=str,
)
def test_groups_are_separate_fits(kind, options):
    data, sizes = data_of(kind, 260), [5, 6, 7, 20, 22, 200]
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(6), sizes))
    together = ps.fit(data, by=groups, **options)
    for group in range(6):
        alone = ps.fit(data[groups == group], **options)
        for name, column in alone.columns().items():
            np.testing.assert_allclose(
                together.columns()[name][groups == group], column, rtol=1e-5, atol=1e-6
            )
        assert together.hyperparameters[group]["mean"] == pytest.approx(
            alone.hyperparameters["mean"], abs=1e-6
        )


def test_a_group_that_cannot_be_fitted_stops_no_other():
    data = ps.Estimates([1, 2, 3, 4, 9, 5], 1)
    table = ps.fit(data, by=["a", "a", "a", "a", "b", None]).table()
    assert table["posterior_mean"].is_null().to_list() == [False] * 4 + [True] * 2
    assert "one row cannot fit a prior" in table["note"][4]
    assert table["note"][5] == "its group is missing"


def test_two_points_a_cell_move_a_fit_by_little_of_its_own_error():
    data = data_of("estimates", 50_000)
    rows = data.normal_approximation()
    points, weights, _ = BinnedData.of(rows, None, Anchor.of(rows, None)).points(halved=True)

    def scores(estimate, se, _):
        variance = se**2 + 1
        return np.array([estimate / variance, (estimate**2 / variance - 1) / variance])

    errors = scores(*points) @ weights - scores(*rows).sum(axis=1)
    assert (np.abs(errors) < 0.2 * np.linalg.norm(scores(*rows), axis=1)).all()


def test_atoms_do_not_fit_the_points_that_stand_for_very_precise_rows():
    rng = np.random.default_rng(0)
    data = ps.Estimates(rng.laplace(size=30_000), 1e-3 * rng.uniform(0.5, 2, 30_000))
    truth = ps.log_marginal(data, ps.Laplace(0, 1)).sum()
    assert ps.fit(data, "nonparametric").log_likelihood > truth - 0.02 * len(data)
