"""With no options, the prior follows each row's precision as far as that can be believed."""

import numpy as np
import pytest
from scipy.special import expit

import priorsmith as ps
from priorsmith.estimation.predictors import deconvolution, precision

ROWS = 2500


def coverage_by_fifths(fit, theta, order):
    low, high = fit.posterior.interval(0.95)
    inside = ((low <= theta) & (theta <= high))[np.argsort(order)]
    return np.array([part.mean() for part in np.array_split(inside, 5)])


def error(estimates, theta):
    return np.mean((estimates - theta) ** 2)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def se(rng):
    return np.exp(rng.uniform(-1.2, 1.2, ROWS))


def test_a_spread_that_follows_the_se_is_learnt(rng, se):
    theta = rng.normal(0, se)
    data = ps.Estimates(rng.normal(theta, se), se)
    fit = ps.fit(data)
    assert coverage_by_fifths(fit, theta, se).min() > 0.92
    assert error(fit.posterior.mean(), theta) < 1.03 * error(data.estimate / 2, theta)
    assert fit.prior_for(se=2).std() == pytest.approx(2, rel=0.15)
    assert fit.prior.std() == pytest.approx(theta.std(), rel=0.1)
    assert coverage_by_fifths(ps.fit(data, follow_precision=False), theta, se)[-1] < 0.6


@pytest.mark.parametrize("hump", [0.0, 2.8])
def test_beside_nulls_a_shape_is_learnt_only_if_it_is_no_bell(rng, se, hump, monkeypatch):
    real = rng.normal(rng.choice([-hump, hump], len(se)), np.sqrt(9 - hump**2))
    theta, learnt, learn = real * se * (rng.random(len(se)) < 0.3), [], deconvolution._default_for
    monkeypatch.setattr(deconvolution, "_default_for", lambda *a: learnt.append(a) or learn(*a))
    fit = ps.fit(ps.Estimates(rng.normal(theta, se), se))
    assert bool(learnt) == bool(hump)
    assert coverage_by_fifths(fit, theta, se).min() > 0.92


def test_new_rows_get_the_prior_for_their_own_precision(rng, se, tmp_path):
    ps.fit(ps.Estimates(rng.normal(0, 2**0.5 * se), se)).save(tmp_path / "prior.json")
    new = ps.apply(ps.load(tmp_path / "prior.json"), ps.Estimates([1, 6], [0.5, 3]))
    assert new.posterior.mean() == pytest.approx([0.5, 3], rel=0.15)


@pytest.mark.parametrize("slope", [0.4, -0.3])
def test_rates_follow_their_exposure(rng, slope):
    exposure = np.exp(rng.uniform(0, 5, ROWS))
    mean = (exposure / 15) ** slope
    theta = rng.gamma(10, mean / 10)
    count = rng.poisson(theta * exposure)
    fit, oracle = ps.fit(ps.Counts(count, exposure)), (10 + count) / (10 / mean + exposure)
    assert coverage_by_fifths(fit, theta, exposure).min() > 0.92
    assert error(fit.posterior.mean(), theta) < 1.05 * error(oracle, theta)


def test_means_follow_their_size_and_not_their_sd(rng):
    size = np.exp(rng.uniform(1.5, 5, ROWS)).astype(int)
    theta = rng.normal(0.4 * np.log(size), 0.4)
    sd = 2 * np.sqrt(rng.chisquare(size - 1) / (size - 1))
    fit = ps.fit(ps.Estimates.from_means(rng.normal(theta, 2 / np.sqrt(size)), sd, size))
    assert coverage_by_fifths(fit, theta, size).min() > 0.92
    assert fit.prior_for(size=100).mean() == pytest.approx(0.4 * np.log(100), abs=0.06)


def test_intervals_cover_both_twins_of_a_centre_that_follows_the_se(rng, se):
    theta = rng.normal(-np.log(se), 0.5)
    real = ps.fit(ps.Estimates(rng.normal(theta, se), se))
    assert coverage_by_fifths(real, theta, se).min() > 0.9
    assert any("both explanations" in note for note in real.notes)

    trials, theta = rng.integers(40, 400, ROWS), rng.normal(-2, 0.7, ROWS)
    hits = rng.binomial(trials, expit(theta))
    cells = np.array([hits, trials - hits]) + 0.5
    data = ps.Estimates(np.log(cells[0] / cells[1]), np.sqrt((1 / cells).sum(axis=0)))
    assert coverage_by_fifths(ps.fit(data), theta, data.se).min() > 0.88


@pytest.mark.parametrize("most", [10, 30])
def test_trials_that_stop_at_a_success_are_not_followed(rng, most):
    theta, hits = rng.beta(6, 50, ROWS), rng.integers(10, most + 1, ROWS)
    fit = ps.fit(ps.Proportions(hits, hits + rng.negative_binomial(hits, theta)))
    assert coverage_by_fifths(fit, theta, rng.random(ROWS)).min() > 0.92
    assert any("does not follow" in note for note in fit.notes)


def test_person_years_that_end_at_the_event_are_not_followed(rng):
    theta = rng.gamma(4, 0.04, ROWS)
    times = rng.exponential(1 / theta, (30, ROWS))
    fit = ps.fit(ps.Counts((times < 5).sum(axis=0), np.minimum(times, 5).sum(axis=0)))
    assert coverage_by_fifths(fit, theta, rng.random(ROWS)).min() > 0.92


def test_a_table_without_the_effect_keeps_its_plain_prior(rng, se):
    data = ps.Estimates(rng.normal(rng.standard_t(4, ROWS), se), se)
    plain = ps.fit(data, follow_precision=False)
    assert ps.fit(data).posterior.mean() == pytest.approx(plain.posterior.mean(), abs=1e-12)


def test_a_group_follows_its_precision_as_it_would_alone(rng, se):
    theta = np.r_[rng.normal(-2 * np.log(se[:60]), 0.3), rng.normal(0, 1, 120)]
    data = ps.Estimates(rng.normal(theta, se[:180]), se[:180])
    together = ps.fit(data, by=np.arange(180) // 60).posterior.mean()
    assert together[:60] == pytest.approx(ps.fit(data[:60]).posterior.mean(), abs=1e-9)
    assert together[:60] != pytest.approx(
        ps.fit(data[:60], follow_precision=False).posterior.mean()
    )


def test_a_prior_that_follows_the_se_stays_symmetric_if_it_must():
    rng = np.random.default_rng(3)
    se = rng.lognormal(0, 0.6, 30_000)
    data = ps.Estimates(rng.normal(2 * rng.laplace(size=len(se)) * se**0.8, se), se)
    prior, x = ps.fit(data, symmetric=True).prior, np.array([0.5, 1.5, 4])
    above, below = (ps.posterior(ps.Estimates(own, 1.0), prior).mean() for own in (x, -x))
    assert above == pytest.approx(-below, abs=1e-4)


def test_null_tables_seldom_pay_for_trying_the_precision(rng, monkeypatch):
    found, screen = [], precision.screen

    def watched(*arguments):
        found.append(screen(*arguments))
        return found[-1]

    monkeypatch.setattr(precision, "screen", watched)
    se = rng.lognormal(0, 0.5, 200 * 40)
    ps.fit(ps.Estimates(rng.normal(0, se), se), by=np.arange(len(se)) // 200)
    assert len(np.concatenate(found)) == 40
    assert np.mean(np.concatenate(found) > 0) < 0.15
