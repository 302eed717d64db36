"""2x2 tables by their own binomials, against SciPy and direct maximisation."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import priorsmith as ps

ARMS = ("treated_events", "treated_size", "control_events", "control_size")


def trials(seed, count, sizes, risk, log_ratio=0.4, allocation=1):
    rng = np.random.default_rng(seed)
    treated, control = rng.integers(*sizes, (2, count)) * [[allocation], [1]]
    odds = risk / (1 - risk) * np.exp(log_ratio)
    cells = rng.binomial(treated, odds / (1 + odds)), treated, rng.binomial(control, risk), control
    return [column[cells[0] + cells[2] > 0] for column in cells]


def conditional(theta, a, treated, c, control):
    return stats.nchypergeom_fisher.logpmf(a, treated + control, treated, a + c, np.exp(theta))


@pytest.mark.parametrize(
    ("sizes", "risk"), [((2, 10), 0.3), ((10, 60), 0.4), ((60, 300), 0.4), ((50, 900), 0.01)]
)
@pytest.mark.parametrize("theta", [-1.5, 0, 0.7, 3])
def test_an_odds_ratio_has_the_noncentral_hypergeometric_likelihood(sizes, risk, theta):
    cells = trials(1, 40, sizes, risk)
    found = ps.log_marginal(ps.TwoArms(*cells), ps.Point(theta))
    assert found == pytest.approx(conditional(theta, *cells), abs=1e-4)


@pytest.mark.parametrize("theta", [-90, -25, 0.5, 25, 90])
def test_summed_tables_stay_exact_far_out_and_with_very_unequal_arms(theta):
    tables = [(0, 60, 60, 10**8), (60, 10**8, 0, 60), (30, 60, 30, 60), (2, 9, 0, 5), (4, 4, 3, 3)]

    def exact(a, treated, c, control):
        events = range(max(0, a + c - control), min(treated, a + c) + 1)
        ways = {k: math.comb(treated, k) * math.comb(control, a + c - k) for k in events}
        logs = {k: math.log(count) + k * theta for k, count in ways.items()}
        return logs[a] - np.logaddexp.reduce(list(logs.values()))

    found = ps.log_marginal(ps.TwoArms(*np.transpose(tables)), ps.Point(theta))
    assert found == pytest.approx([exact(*table) for table in tables], abs=1e-4)


@pytest.mark.parametrize("table", [(0, 20, 3, 25), (12, 40, 5, 35), (9, 9, 6, 10), (7, 7, 4, 4)])
def test_a_risk_ratio_takes_each_tables_best_baseline(table):
    a, treated, c, control = table

    def profile(theta):
        def cost(risk):
            arms = stats.binom.logpmf([a, c], [treated, control], [risk * np.exp(theta), risk])
            return -arms.sum()

        ends = 1e-9, min(1, np.exp(-theta)) - 1e-12
        return -optimize.minimize_scalar(cost, bounds=ends, options={"xatol": 1e-12}).fun

    data, thetas = ps.TwoArms(*table, effect="risk-ratio"), np.array([-1, 0, 0.2, 1.5])
    found, expected = data.log_density(thetas), np.array([profile(t) for t in thetas])
    assert found - found[1] == pytest.approx(expected - expected[1], abs=1e-5)


@pytest.mark.parametrize(
    "prior", [ps.Normal(0.2, 0.5), ps.Normal(0, 10), ps.Laplace(0, 1)], ids=str
)
def test_an_empty_arm_gets_its_exact_posterior(prior):
    theta = np.linspace(-60, 20, 4001)
    joint = np.exp(prior.logpdf(theta) + 4 * np.log(2 / (2 + np.exp(theta))))  # 0 of 4 events
    data = ps.TwoArms(0, 10**6, 4, 2 * 10**6)
    assert ps.posterior(data, prior).mean() == pytest.approx(theta @ joint / joint.sum(), abs=1e-3)
    assert ps.log_marginal(data, prior) == pytest.approx(np.log(joint.sum() * 0.02), abs=1e-3)


def test_a_common_odds_ratio_is_the_conditional_maximum_likelihood_estimate():
    cells = trials(2, 40, (50, 500), 0.003, allocation=2)
    best = optimize.minimize_scalar(lambda t: -conditional(t, *cells).sum(), bounds=(-3, 3))
    fit = ps.fit(ps.TwoArms(*cells), "normal", "ml2", fixed={"sd": 0})
    assert fit.hyperparameters["mean"] == pytest.approx(best.x, abs=1e-3)


@pytest.mark.parametrize("effect", ["odds-ratio", "risk-ratio"])
def test_rare_events_are_not_pulled_toward_no_effect(effect):
    frame = pl.DataFrame(dict(zip(ARMS, trials(3, 3000, (50, 400), 0.003, 0.7), strict=True)))
    exact, corrected = (ps.fit(frame, "normal", own, effect=effect) for own in ("ml2", "reml"))
    _, average, lower, upper, *_ = exact.overall().row(0)
    assert lower < 0.7 < upper and average == pytest.approx(0.7, abs=0.06)
    assert corrected.hyperparameters["mean"] < 0.55
    assert not any("0.5 was added" in note for note in exact.notes)
    assert any("0.5 was added" in note for note in corrected.notes)


def test_the_default_keeps_rare_events_within_reason():
    data = ps.TwoArms(*trials(4, 40, (50, 400), 0.003))
    fit = ps.fit(data)
    assert fit.posterior.std().max() < 1.5
    # Its many components are integrated briefly; one at a time, they are exact.
    new = ps.apply(fit, data).posterior
    prior, rows = ps.Mixture.lift(fit.prior), data[:5]
    theta = np.linspace(-25, 25, 20_001)[:, None]
    joint = np.exp(prior.logpdf(theta) + rows.log_density(theta)) * 0.0025
    total = joint.sum(axis=0) + prior.pmf(0) * np.exp(rows.log_density(0.0))
    assert new.mean()[:5] == pytest.approx((theta * joint).sum(axis=0) / total, abs=0.01)


@pytest.mark.parametrize("effect", ["odds-ratio", "risk-ratio"])
def test_a_bins_row_has_the_likelihood_of_a_rare_table_in_its_place(effect):
    data = ps.TwoArms([0, 3, 12], 10**7, [4, 3, 1], 3 * 10**7, effect)
    rough = data.normal_approximation()
    treated, control = data.treated_events + 0.5, data.control_events + 0.5
    made_up = data.from_approximation(
        rough._replace(stratum=(control - treated) / (control + treated))
    )
    theta = np.array([[-3], [0], [1], [4]])
    split = 1 / (1 + 3 * np.exp(-theta))
    expected = stats.binom.logpmf(data.treated_events, treated + control - 1, split)
    assert made_up.log_density(theta) == pytest.approx(expected, abs=1e-4)


def test_a_table_with_no_events_gets_the_prior():
    table = ps.apply(ps.Normal(0.3, 1), ps.TwoArms([0, 1], 50, [0, np.nan], 50)).table()
    assert table.columns[:4] == list(ARMS)
    assert table["posterior_mean"].to_list() == [0.3, None]
    assert table["note"].to_list() == [
        "no information: this is the prior",
        "control_events is missing",
    ]


def test_impossible_tables_are_named():
    with pytest.raises(ps.InputError, match="row 2, column 'control_events': more events"):
        ps.TwoArms([1, 1], 5, [2, 6], 5)
    with pytest.raises(ps.InputError, match="effect is 'odds-ratio' or 'risk-ratio'"):
        ps.TwoArms(1, 5, 2, 5, effect="lift")


def test_many_components_may_all_be_wide():
    data = ps.TwoArms([3, 9], [80, 200], [5, 4], [90, 210])
    normals = ps.Normal(np.zeros(12), np.linspace(1, 4, 12))
    theta = np.linspace(-8, 8, 4001)[:, None]
    density = np.exp(data.log_density(theta)) * normals.pdf(theta).sum(axis=1, keepdims=True)
    found = ps.posterior(data, ps.Mixture(np.full(12, 1 / 12), normals)).mean()
    assert found == pytest.approx((theta * density).sum(axis=0) / density.sum(axis=0), abs=2e-3)
