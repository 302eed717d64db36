"""Elicited priors are checked against SciPy's formulas, textbook values and PreliZ's answers."""

import pickle

import numpy as np
import pytest
from scipy import stats
from shared_data import reference

import priorsmith as ps

POSITIVE = (0, None)


def quartiles(*values):
    return dict(zip((0.25, 0.5, 0.75), values, strict=True))


def member(family, generator):
    """A random member, as SciPy has it."""
    scale, shape = 10 ** generator.uniform(-8, 8), 10 ** generator.uniform(-0.5, 1.5)
    loc = scale * generator.normal(0, 100)
    return {
        "normal": stats.norm(loc, scale),
        "student-t": stats.t(4, loc, scale),
        "cauchy": stats.cauchy(loc, scale),
        "laplace": stats.laplace(loc, scale),
        "log-normal": stats.lognorm(1 / shape, scale=scale),
        "logit-normal": stats.johnsonsb(generator.normal(0, 2), shape),
        "gamma": stats.gamma(shape**2, scale=scale),
        "inverse-gamma": stats.invgamma(2 + shape, scale=scale),
        "beta": stats.beta(shape, 10 ** generator.uniform(0, 5)),
        "half-normal": stats.halfnorm(scale=scale),
        "half-cauchy": stats.halfcauchy(scale=scale),
        "exponential": stats.expon(scale=scale),
        "weibull": stats.weibull_min(shape, scale=scale),
        "fisk": stats.fisk(2.5 + shape, scale=scale),
        "gumbel_r": stats.gumbel_r(loc, scale),
    }[family]


FAMILIES = ["normal", "student-t", "cauchy", "laplace", "log-normal", "logit-normal", "gamma"]
FAMILIES += ["inverse-gamma", "beta", "half-normal", "half-cauchy", "exponential", "weibull"]


@pytest.mark.parametrize("family", [*FAMILIES, "fisk", "gumbel_r"])
def test_a_members_own_statements_lead_back_to_it_at_any_scale(family):
    generator, levels = np.random.default_rng(1), np.array([0.03, 0.5, 0.9])
    for _ in range(3):
        truth = member(family, generator)
        ways = [
            {"quantiles": {p: truth.ppf(p) for p in (0.01, 0.7)}},
            {"quantiles": {p: truth.ppf(p) for p in (0.05, 0.25, 0.5, 0.999)}},
        ]
        if not family.startswith(("half", "exp")):
            ways.append({"interval": truth.interval(0.8), "mass": 0.8})
        if "cauchy" not in family:
            ways.append({"mean": truth.mean(), "sd": truth.std()})
        for way in ways:
            assert ps.elicit(family, **way).cdf(truth.ppf(levels)) == pytest.approx(
                levels, abs=1e-6
            )


@pytest.mark.parametrize("family", ["normal", "gamma", "weibull", "beta", "log-normal"])
def test_a_mean_with_a_quantile_or_an_interval_is_met(family):
    generator = np.random.default_rng(2)
    for _ in range(4):
        truth = member(family, generator)
        mean, (low, high) = truth.mean(), truth.ppf([0.2, 0.95])
        first = ps.to_scipy(ps.elicit(family, mean=mean, quantiles={0.95: high}))
        second = ps.to_scipy(ps.elicit(family, mean=mean, interval=(low, high), mass=0.75))
        got = [
            first.mean() / mean,
            second.mean() / mean,
            first.cdf(high),
            second.cdf(high) - second.cdf(low),
        ]
        assert got == pytest.approx([1, 1, 0.95, 0.75], rel=1e-6)


def test_textbook_values():
    assert ps.elicit("normal", quantiles=quartiles(-1, 0, 1)).var() == pytest.approx(
        2.1981093383, rel=1e-9
    )
    prior = ps.elicit("inverse-gamma", mean=200, sd=100)
    assert isinstance(prior, ps.InverseGamma)
    assert (prior.shape, prior.scale) == (6, 1000)


@pytest.mark.parametrize(
    ("entry", "family", "statements"),
    [
        ("normal_quartiles", "normal", {"quantiles": quartiles(-1, 0, 1)}),
        ("cauchy_quartiles", "cauchy", {"quantiles": quartiles(-1, 0, 1)}),
        ("normal_skewed_quartiles", "normal", {"quantiles": quartiles(1, 2, 10)}),
        ("beta_maxent_interval", "beta", {"interval": (0.1, 0.4), "mass": 0.9}),
        ("gamma_maxent_interval", "gamma", {"interval": (1, 10), "mass": 0.9}),
    ],
)
def test_agrees_with_preliz(entry, family, statements):
    theirs = reference()["elicitation (no data)"][entry]["quartiles"]
    prior = ps.elicit(family, **statements, tie_break="entropy")
    assert prior.ppf([0.25, 0.5, 0.75]) == pytest.approx(theirs, rel=1e-4, abs=1e-9)


def test_an_interval_needs_no_guess_and_the_tie_break_is_stated():
    prior = ps.elicit("gamma", interval=(2, 10), mass=0.9)
    assert (prior.shape, 1 / prior.rate) == pytest.approx((4.5897, 1.16485), rel=1e-5)
    assert "equal tails" in str(prior)
    vaguest = ps.elicit("gamma", interval=(2, 10), mass=0.9, tie_break="entropy")
    assert "most entropy" in str(vaguest)
    assert ps.to_scipy(vaguest).entropy() > ps.to_scipy(prior).entropy()


def test_too_few_statements_give_the_most_entropy():
    assert ps.elicit("gamma", mean=3).shape == pytest.approx(1, rel=1e-4)
    prior = ps.elicit("log-normal", interval=(0, 10), mass=0.9)
    assert prior.scale == pytest.approx(1 / stats.norm.ppf(0.9), rel=1e-5)


def test_of_two_solutions_the_vaguer_is_chosen_and_the_other_is_shown():
    prior = ps.elicit("log-normal", mean=5, quantiles={0.95: 15})
    z = stats.norm.ppf(0.95)
    assert prior.scale == pytest.approx(z - np.sqrt(z * z - 2 * np.log(3)))
    assert f"{z + np.sqrt(z * z - 2 * np.log(3)):.6g}) meets them too" in str(prior)


@pytest.mark.parametrize(("centre", "half"), [(0, 1e-12), (0, 1e12), (1e9, 1)])
def test_extreme_intervals_are_met(centre, half):
    prior = ps.elicit("normal", interval=(centre - half, centre + half), mass=0.9)
    assert prior.loc == pytest.approx(centre, rel=1e-15, abs=0)
    assert prior.scale == pytest.approx(0.607957 * half, rel=1e-6, abs=0)


def test_a_beta_meets_a_tiny_interval():
    prior = ps.elicit("beta", interval=(1e-6, 1e-5), mass=0.9)
    assert np.diff(stats.beta.cdf([1e-6, 1e-5], prior.a, prior.b)) == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("family", "statements", "message"),
    [
        ("normal", {"interval": (2, 1), "mass": 0.9}, "lower bound, 2, must be below .* 1"),
        ("normal", {"interval": (1, 1), "mass": 0.9}, "lower bound, 1, must be below"),
        ("normal", {"interval": (0, 1), "mass": 1.2}, "mass .* got 1.2"),
        ("normal", {"interval": (0, 1)}, "go together"),
        ("beta", {"interval": (0.5, 2), "mass": 0.9}, "outside the beta's support"),
        ("normal", {"interval": (-1, 1), "mass": 1}, "unbounded. Use a bounded family"),
        ("exponential", {"interval": (9, 10), "mass": 0.9}, "at most 3.87%"),
        ("gamma", {"mean": 0.1, "interval": (1, 2), "mass": 0.9}, "mean of at least 0.9"),
        (
            "normal",
            {"quantiles": {0.5: 5}, "interval": (0, 1), "mass": 0.9},
            "90% between 0 and 1.*median of 5",
        ),
        (
            "normal",
            {"quantiles": {0.1: 0, 0.9: 1}, "interval": (-1, 2), "mass": 0.5},
            "at least 80%",
        ),
        ("normal", {"quantiles": quartiles(1, 0, 2)}, "out of order"),
        ("normal", {"quantiles": {5: 0.5}}, "probability, then value"),
        ("normal", {"mean": 0, "sd": 1, "quantiles": {0.5: 2}}, "sd of at least 2"),
        ("normal", {"mean": 1, "quantiles": {0.5: 2}}, "no normal prior has"),
        ("normal", {"mean": 1}, "Add an sd"),
        ("normal", {"mean": 1, "quantiles": {0.5: 1}}, "Add an sd"),
        ("normal", {"sd": 1}, "Add a quantile"),
        ("normal", {"mean": np.nan, "sd": 1}, "finite"),
        ("normal", {"mean": 1, "sd": 0}, "above 0"),
        ("normal", {}, "state something"),
        ("normal", {"mean": 1, "sd": 2, "support": POSITIVE}, "no normal prior has"),
        (None, {"mean": 1}, "Add an sd"),
        ("beta", {"mean": 0.5, "sd": 0.6}, "below 0.5"),
        ("gamma", {"mean": -1, "sd": 1}, "outside the gamma's support"),
        ("cauchy", {"mean": 1, "sd": 1}, "no finite mean"),
        ("gama", {"mean": 1}, "Did you mean 'gamma'"),
        ("binom", {"mean": 1}, "n is a whole number"),
        ("gamma", {"mean": 1, "fixed": {"k": 1}}, "no 'k' to fix"),
    ],
)
def test_impossible_statements_are_refused_with_their_cause(family, statements, message):
    with pytest.raises(ps.InputError, match=message):
        ps.elicit(family, **statements)


def test_a_compromise_shows_asked_against_achieved_and_suggests_skew():
    prior = ps.elicit("normal", quantiles=quartiles(0, 0.1, 10))
    assert [row.asked for row in prior.statements] == [0.25, 0.5, 0.75]
    assert [row.achieved for row in prior.statements] == pytest.approx(
        [0.37, 0.38, 0.75], abs=0.005
    )
    assert "skewed family" in str(prior)


def test_one_wild_quantile_does_not_trap_the_compromise():
    prior = ps.elicit("normal", quantiles=quartiles(-1, 0, 1) | {0.99: 1000})
    assert prior.miss == pytest.approx(0.01)


@pytest.mark.parametrize("family", [None, "normal", "student-t", "gamma", "logistic"])
def test_limits_are_kept(family):
    prior = ps.elicit(family, quantiles=quartiles(0.5, 2, 3.5), support=POSITIVE)
    assert prior.cdf(0) == 0
    assert [row.achieved for row in prior.statements] == pytest.approx(prior.cdf([0.5, 2, 3.5]))
    assert prior.miss < 0.08


@pytest.mark.parametrize(
    "family", ["normal", "laplace", "gamma", "beta", "logit-normal", "logistic"]
)
@pytest.mark.parametrize("support", [(2, 12), (-1, 12)])
def test_moments_are_met_within_limits(family, support):
    prior = ps.elicit(family, mean=6, sd=2, support=support)
    x = np.linspace(*support, 20001)[1:-1]
    moments = [np.trapezoid(prior.pdf(x) * g, x) for g in (1, x, (x - 6) ** 2)]
    assert moments == pytest.approx([1, 6, 4], rel=3e-4)
    assert prior.support() == support


def test_limits_alone_give_a_flat_prior():
    assert ps.elicit(support=(0, 10)).pdf([1, 7]) == pytest.approx([0.1, 0.1], rel=1e-5)


def test_all_the_mass_in_an_interval_suits_a_bounded_family():
    assert isinstance(ps.elicit("uniform", interval=(2, 3), mass=1), ps.Uniform)
    prior = ps.elicit("beta", mean=2.2, sd=0.1, interval=(2, 3), mass=1)
    assert (*prior.support(), prior.mean()) == pytest.approx((2, 3, 2.2))


def test_student_t_frees_its_degrees_of_freedom_only_when_the_statements_need_it():
    stated = {p: stats.t.ppf(p, 1.7, 3, 2) for p in (0.5, 0.75, 0.99)}
    assert ps.elicit("student-t", quantiles=stated).df == pytest.approx(1.7)
    assert ps.elicit("student-t", quantiles=stated, fixed={"df": 7}).df == 7
    assert "degrees of freedom are 4" in str(ps.elicit("student-t", mean=0, sd=1))


def test_scipy_families_serve_by_name_or_object():
    stated = {p: stats.skewnorm.ppf(p, -2, 5, 3) for p in (0.1, 0.5, 0.9)}
    assert ps.elicit(stats.skewnorm, quantiles=stated).shapes == pytest.approx((-2,), rel=1e-5)
    counts = ps.elicit("nbinom", mean=4, sd=12**0.5)
    assert counts.pmf(3) == pytest.approx(0.1316872428)
    assert "nbinom(" in str(counts)
    assert ps.elicit("binom", mean=3, fixed={"n": 10}).pmf(0) == pytest.approx(0.7**10)


def test_with_no_family_the_result_is_the_best_and_shows_the_ranking():
    truth = stats.lognorm(0.8, scale=3)
    prior = ps.elicit(quantiles={p: truth.ppf(p) for p in (0.05, 0.5, 0.95)}, support=POSITIVE)
    assert isinstance(prior, ps.LogNormal)
    assert prior.scale == pytest.approx(0.8)
    misses = [round(ranked.miss, 3) for ranked in prior.ranking]
    assert misses == sorted(misses)
    assert all(ranked.family in str(prior) for ranked in prior.ranking)
    assert isinstance(ps.elicit(mean=5, sd=2), ps.Normal)


def test_a_limit_that_nobody_stated_is_pointed_out():
    assert "not stated" in str(ps.elicit(quantiles=quartiles(1, 2, 10)))


@pytest.mark.parametrize(
    ("noise", "mean", "variance", "expected"),
    [
        ({"se": 1}, 1, 3, ps.Normal(1, 2**0.5)),
        ({"exposure": 1}, 4, 12, ps.Gamma(2, rate=0.5)),
        ({"exposure": 10}, 4, 12, ps.Gamma(2, rate=5)),
        ({"trials": 10}, 4, 6, ps.Beta(2, 3)),
    ],
)
def test_beliefs_about_an_observation_give_the_textbook_priors(noise, mean, variance, expected):
    prior = ps.elicit(predictive_mean=mean, predictive_variance=variance, **noise)
    assert isinstance(prior, type(expected))
    assert prior.parameters == pytest.approx(expected.parameters)
    predictive = ps.predictive(prior, **noise)
    assert (predictive.mean(), predictive.var()) == pytest.approx((mean, variance))


@pytest.mark.parametrize(
    ("noise", "variance", "message"),
    [
        ({"se": 2}, 3, "noise alone gives 4"),
        ({"exposure": 1}, 3, "noise alone gives 4"),
        ({"trials": 10}, 2, "noise alone gives 2.4"),
        ({"trials": 10}, 25, "below 24"),
        ({"trials": 1}, 1, "at least 2"),
        ({"trials": 3}, 1, "between 0 and the 3 trials"),
        ({}, 9, "one of se"),
    ],
)
def test_impossible_beliefs_about_an_observation_explain_themselves(noise, variance, message):
    with pytest.raises(ps.InputError, match=message):
        ps.elicit(predictive_mean=4, predictive_variance=variance, **noise)


def test_experts_pool_into_a_mixture():
    panel = ps.pool([{"family": "gamma", "mean": 2, "sd": 1}, stats.lognorm(0.5)], weights=[3, 1])
    assert panel.pdf(1.5) == pytest.approx(
        0.75 * stats.gamma.pdf(1.5, 4, scale=0.5) + 0.25 * stats.lognorm.pdf(1.5, 0.5)
    )
    with pytest.raises(ps.InputError, match="2 priors to pool, and 1 weights"):
        ps.pool([ps.Normal(), ps.Normal()], [1])


def test_the_account_survives_pickling_and_stays_off_derived_values():
    prior = ps.elicit("normal", mean=0, sd=1)
    assert str(pickle.loads(pickle.dumps(prior))) == str(prior)
    assert type(ps.posterior(ps.Estimates(1, 1), prior)) is ps.Normal


def test_the_ranking_gives_each_familys_entropy_even_with_a_kink():
    ranking = ps.elicit(quantiles={0.25: 1, 0.75: 3}).ranking
    assert {"laplace", "normal", "gamma", "cauchy"} <= {each.family for each in ranking}
    for each in ranking:
        assert each.entropy == pytest.approx(ps.to_scipy(each.prior).entropy(), abs=1e-5)
