"""Conflict scores, and the calibration of a whole fit."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats

import priorsmith as ps


def scores(prior, data):
    return ps.calibration(ps.apply(prior, data)).conflict


def test_a_lift_that_the_prior_all_but_ignores_has_its_conflict_beside_it():
    result = ps.apply(ps.Normal(0, 0.05), ps.Estimates(1.5, 0.6))
    assert result.columns()["posterior_mean"] == pytest.approx([0.01034], abs=1e-5)
    assert result.columns()["data_weight"] == pytest.approx([0.0069], abs=1e-4)
    assert ps.calibration(result).conflict == pytest.approx([2 * stats.norm.sf(1.5 / 0.3625**0.5)])


def test_counts_take_the_tail_that_includes_their_own_value():
    k = np.array([0, 1, 3, 9, 10])
    for prior, data, marginal in [
        (ps.Gamma(2, rate=0.5), ps.Counts(k), stats.nbinom(2, 1 / 3)),
        (ps.Beta(2, 3), ps.Proportions(k, 10), stats.betabinom(10, 2, 3)),
        (ps.Point(0.3), ps.Proportions(k, 10), stats.binom(10, 0.3)),
    ]:
        expected = np.minimum(2 * np.minimum(marginal.cdf(k), marginal.sf(k - 1)), 1)
        assert scores(prior, data) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("data", "prior", "tail"),
    [
        (ps.Estimates(9, 1), stats.laplace(), lambda t: stats.norm.sf(9 - t)),
        (ps.Estimates(30, 1), stats.t(3), lambda t: stats.norm.sf(30 - t)),
        (ps.Estimates(4, 1), stats.uniform(-1, 2), lambda t: stats.norm.sf(4 - t)),
        (ps.Estimates(-7, 1, df=4), stats.norm(), lambda t: stats.t.cdf(-7 - t, 4)),
        (ps.Counts(40, 3), stats.lognorm(0.5), lambda t: stats.poisson.sf(39, 3 * t)),
        (ps.Counts(0, 30), stats.lognorm(0.5), lambda t: stats.poisson.cdf(0, 30 * t)),
        (ps.Proportions(20, 20), stats.uniform(0.1, 0.6), lambda t: t**20),
        (ps.Variances(9, 5), stats.lognorm(0.5), lambda t: stats.chi2.sf(45 / t, 5)),
    ],
)
def test_pairs_with_no_formula_agree_with_direct_integration(data, prior, tail):
    edges = np.unique(np.clip([-np.inf, -30, -1, 0, 0.3, 1, 5, 25, 35, np.inf], *prior.support()))
    pieces = [
        integrate.quad(lambda t: tail(t) * prior.pdf(t), a, b, epsabs=1e-14)[0]
        for a, b in pairwise(edges)
    ]
    assert scores(prior, data) == pytest.approx([2 * sum(pieces)], rel=1e-5)


def simulated(kind, count, seed=0):
    generator = np.random.default_rng(seed)
    if kind == "estimates":
        prior = ps.Mixture([0.7, 0.3], [ps.Point(0), ps.Laplace(0, 2)])
        se = generator.uniform(0.5, 2, count)
        return prior, ps.Estimates(
            prior.rvs(count, generator) + se * generator.normal(size=count), se
        )
    if kind == "counts":
        prior, exposure = ps.LogNormal(-1.5, 1), generator.uniform(0.5, 5, count)
        return prior, ps.Counts(generator.poisson(prior.rvs(count, generator) * exposure), exposure)
    prior, trials = (
        ps.Mixture([0.5, 0.5], [ps.Beta(1, 9), ps.Beta(9, 2)]),
        generator.integers(1, 30, count),
    )
    return prior, ps.Proportions(generator.binomial(trials, prior.rvs(count, generator)), trials)


@pytest.mark.parametrize("kind", ["estimates", "counts", "proportions"])
def test_large_tables_agree_with_their_rows_taken_alone(kind):
    prior, data = simulated(kind, 30_000)
    whole = scores(prior, data)
    rows = np.r_[np.argsort(whole)[:5], np.arange(100)]
    assert whole[rows] == pytest.approx(scores(prior, data[rows]), rel=3e-3)


@pytest.mark.parametrize("count", [1, 10, 300, 30_000])
@pytest.mark.parametrize("kind", ["estimates", "counts", "proportions"])
def test_the_true_prior_draws_no_note_at_any_size(kind, count):
    check = ps.calibration(ps.apply(*simulated(kind, count, seed=1)))
    assert check.notes() == []
    assert check.distance < check.tolerance


def test_frequency_weights_count_as_repeated_rows():
    values, frequencies = np.arange(8), np.array([7840, 1317, 239, 42, 14, 4, 4, 1])
    for prior, misfits in [(ps.Point(0.214), True), (ps.Gamma(0.7, rate=3.27), False)]:
        weighted = ps.calibration(ps.apply(prior, ps.Counts(values, weights=frequencies)))
        repeated = ps.calibration(ps.apply(prior, ps.Counts(np.repeat(values, frequencies))))
        assert weighted.observed == pytest.approx(repeated.observed, abs=1e-3)
        assert weighted.misfits == repeated.misfits == misfits


@pytest.mark.parametrize(
    ("prior", "symptom"),
    [
        (ps.Normal(2, 2), "lower half"),
        (ps.Normal(0, 0.3), "middle half"),
        (ps.Normal(0, 9), "middle half"),
    ],
)
def test_a_wrong_prior_is_told_how_it_is_wrong(prior, symptom):
    data = ps.Estimates(np.random.default_rng(2).normal(0, 5**0.5, 500), 1)
    assert symptom in ps.calibration(ps.apply(prior, data)).notes()[0]


@pytest.mark.parametrize("z", [40, 1e3, 1e6])
def test_a_normal_prior_warns_of_an_outlier(z):
    data = ps.Estimates(np.r_[np.random.default_rng(3).normal(0, 1.3, 199), z], 1)
    check = ps.calibration(ps.fit(data, "normal", "ml2"))
    assert "row 200 lies far outside" in check.notes()[-1]
    assert np.flatnonzero(check.row_notes()[0].rows).tolist() == [199]


def test_a_new_row_beyond_a_finite_prior_gets_a_note():
    prior = ps.Mixture([0.5, 0.5], [ps.Point(0), ps.Point(3)])
    result = ps.apply(prior, ps.Estimates([1, 50, 1000], 1))
    assert result.posterior.mean()[1:] == pytest.approx([3, 3])
    assert ps.calibration(result).outliers.tolist() == [False, True, True]


def test_rows_with_no_marginal_have_no_score():
    data = ps.Estimates([np.nan, 1, 1, 0], [1, 0, np.inf, 1])
    assert scores(ps.Normal(), data) == pytest.approx([np.nan] * 3 + [1], nan_ok=True)
    custom = ps.Custom(lambda theta, x: -((x - theta) ** 2), x=[1.0, 2.0])
    check = ps.calibration(ps.apply(ps.Normal(), custom))
    assert np.isnan(check.conflict).all() and check.notes() == []


def test_each_row_is_scored_under_its_own_group():
    group = np.arange(30) % 2
    data = ps.Estimates(100 * group + np.random.default_rng(4).standard_t(4, 30), 0.5)
    fit = ps.fit(data, "student-t", "ml2", by=group)
    expected = [scores(fit.prior_for(group[row]), data[row])[0] for row in range(4)]
    assert ps.calibration(fit).conflict[:4] == pytest.approx(expected, rel=1e-5)


def test_a_misfit_is_noted_only_where_it_moves_the_results_and_with_its_cause():
    rng = np.random.default_rng(0)
    theta, noise = rng.normal(size=(2, 40_000))

    def notes(prior, se):
        result = ps.apply(prior, ps.Estimates(theta + se * noise, se))
        assert result.calibration.misfits
        return " ".join(result.notes)

    assert "does not fit" not in notes(ps.Normal(0.1, 1), se=1)  # 53% against 50%
    assert "does not fit" not in notes(ps.Normal(0.5, 1), se=0.01)  # the rows speak for themselves
    assert "centre is too high" in notes(ps.Normal(0.5, 1), se=1)
    assert "too narrow" in notes(ps.Normal(0, 0.3), se=1)
    assert "too wide" in notes(ps.Normal(0, 3), se=1)


@pytest.mark.parametrize(
    ("noise", "error"), [("normal", stats.norm()), ("laplace", stats.laplace(0, 0.5**0.5))]
)
@pytest.mark.parametrize(
    ("prior", "shape"),
    [(ps.Laplace, stats.laplace()), (lambda loc, scale: ps.StudentT(3, loc, scale), stats.t(3))],
)
def test_each_row_under_its_own_heavy_tailed_prior_gets_its_tail(noise, error, prior, shape):
    loc, gaps = np.array([100.0, -3, 0]), np.array([0.5, -4, 15])
    found = scores(prior(loc, 1), ps.Estimates(loc + gaps, 1, noise=noise))
    for gap, conflict in zip(np.abs(gaps), found, strict=True):
        joint = lambda e, gap=gap: error.pdf(e) * shape.sf(gap - e)  # noqa: E731
        tail = integrate.quad(joint, -30, 50, points=[0, gap], epsabs=0)[0]
        assert conflict == pytest.approx(2 * tail, rel=1e-3)
