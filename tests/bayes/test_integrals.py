"""Quadrature that rows and components share, against the closed forms of the same models."""

import numpy as np
import pytest
from scipy import stats

import priorsmith as ps
from priorsmith.bayes.rule import component_log_marginals

DENSITIES = {
    "normal": (lambda theta, x, se: stats.norm.logpdf(x, theta, se), {}),
    "heavy": (lambda theta, x, se: stats.t.logpdf(x, 3, theta, se), {"df": 3}),
    "kinked": (
        lambda theta, x, se: stats.laplace.logpdf(x, theta, se / 2**0.5),
        {"noise": "laplace"},
    ),
}


def both_ways(kind, count, unit=1.0):
    """The same rows as a log density and as estimates, two of them far out."""
    rng, (log_density, options) = np.random.default_rng(0), DENSITIES[kind]
    se = rng.lognormal(0, 0.8, count) * unit
    x = rng.normal(0, np.hypot(se, 1.5 * unit)) + np.r_[25, -60, np.zeros(count - 2)] * unit
    return ps.Custom(log_density, x=x, se=se), ps.Estimates(x, se, **options)


@pytest.mark.parametrize("kind", DENSITIES)
@pytest.mark.parametrize("unit", [1e-6, 1, 1e7])
@pytest.mark.parametrize("moved", [False, True], ids=["shared", "each row's own"])
def test_marginals_under_many_components_are_the_closed_forms(kind, unit, moved):
    general, closed = both_ways(kind, 40, unit)
    rng = np.random.default_rng(1)
    loc = rng.normal(0, 2, (30, 40 if moved else 1))
    components = ps.Normal(loc * unit, np.geomspace(1e-3, 1e3, 30)[:, None] * unit)
    found, expected = (component_log_marginals(own, components) for own in (general, closed))
    assert found == pytest.approx(expected, rel=1e-7, abs=1e-6)


@pytest.mark.parametrize("kind", ["normal", "heavy"])
def test_one_table_for_many_components_is_their_mixture(kind):
    general, closed = both_ways(kind, 12)
    normals = ps.Normal(np.linspace(-3, 3, 60), np.geomspace(0.02, 8, 60))
    prior = ps.Mixture([0.4, 0.6], [ps.Point(0), ps.Mixture(np.full(60, 1 / 60), normals)])
    found, expected = ps.posterior(general, prior), ps.posterior(closed, prior)
    for measure in (lambda d: d.mean(), lambda d: d.std(), lambda d: d.ppf(0.9), lambda d: d.sf(1)):
        assert measure(found) == pytest.approx(measure(expected), abs=2e-5)


def test_a_row_that_conflicts_with_every_component_gets_the_peak_between():
    prior = ps.Mixture(np.full(8, 1 / 8), ps.Normal(np.arange(8.0), 1e-3))
    general = ps.Custom(lambda theta, x: ps.Normal(theta, 1e-3).logpdf(x), x=[9.0, -3.0])
    found = ps.posterior(general, prior)
    assert found.mean() == pytest.approx([8, -1.5], abs=1e-7)
    assert found.std() == pytest.approx(np.full(2, 1e-3 / 2**0.5), rel=1e-4)


def test_laplace_noise_under_uniforms_has_the_closed_form_that_quadrature_gives():
    general, closed = both_ways("kinked", 12)
    prior = ps.Mixture([0.5, 0.3, 0.2], ps.Uniform([-1, 0, -90], [0, 0.01, 40]))
    assert ps.log_marginal(closed, prior) == pytest.approx(ps.log_marginal(general, prior))
    found, expected = ps.posterior(closed, prior), ps.posterior(general, prior)
    assert found.std() == pytest.approx(expected.std(), rel=1e-5)
    assert found.ppf(0.1) == pytest.approx(expected.ppf(0.1), abs=1e-4)


def test_a_fitted_rows_posterior_keeps_each_nodes_share():
    general, closed = both_ways("heavy", 15)
    found, expected = (
        ps.fit(own, "normal").posterior for own in (general, closed.replace(moderated=True))
    )
    assert found.mean() == pytest.approx(expected.mean(), abs=0.01)
    assert found.std() == pytest.approx(expected.std(), rel=0.01)


def test_a_normal_prior_with_no_spread_is_a_point():
    data = ps.Custom(DENSITIES["heavy"][0], x=[0.1, -0.2, 0.3, 0, 0.2], se=1)
    assert ps.log_marginal(data, ps.Normal(1, 0)) == pytest.approx(data.log_density(1.0))
    fit = ps.fit(data, "normal", "ml2")
    assert fit.table()["posterior_mean"].to_numpy() == pytest.approx(np.full(5, fit.prior.mean()))


@pytest.mark.parametrize("size", [{"exposure": 3}, {"se": 1}, {"df": 4}])
def test_one_integrated_predictive_gives_numbers(size):
    coming = ps.predictive(ps.LogNormal(0, 1), **size)
    found = coming.median(), coming.cdf(2), coming.sf(2), coming.pdf(2), coming.pmf(2), coming.std()
    assert [np.ndim(value) for value in found] == [0] * 6


@pytest.mark.parametrize(
    ("family", "error"), [("normal", 1e-4), ("laplace", 0.05), ("student-t", 0.01), ("auto", 0.1)]
)
def test_a_normal_log_density_in_small_groups_is_the_same_estimates(family, error):
    """The errors are those of the closed forms' few centres, which only a normal prior escapes."""
    rng = np.random.default_rng(3)
    se = rng.lognormal(0, 0.5, 24)
    x, by = rng.normal(0.5, np.hypot(se, 0.5)), np.arange(24) // 6
    general = ps.Custom(lambda theta, x, se: -0.5 * ((x - theta) / se) ** 2, x=x, se=se)
    found, expected = (
        ps.fit(own, family, by=by).columns() for own in (general, ps.Estimates(x, se))
    )
    for name in ("posterior_mean", "posterior_sd", "posterior_lower", "posterior_upper"):
        assert (np.abs(found[name] - expected[name]) < error * expected["posterior_sd"]).all()


def test_a_rate_under_gammas_is_the_closed_form_for_counts():
    counts, exposure = np.array([0, 1, 7, 300.0]), np.array([1, 20, 3, 100.0])
    general = ps.Custom(
        lambda rate, k, e: stats.poisson.logpmf(k, rate * e),
        support=(0, None),
        k=counts,
        e=exposure,
    )
    shapes = np.geomspace(0.3, 1e6, 12)[:, None]
    gammas = ps.Gamma(shapes, rate=shapes / 2)
    expected = component_log_marginals(ps.Counts(counts, exposure), gammas)
    assert component_log_marginals(general, gammas) == pytest.approx(expected, abs=1e-5)


def test_student_t_priors_that_share_a_rows_nodes_get_the_closed_form():
    general, closed = both_ways("normal", 12)
    loc = np.random.default_rng(2).normal(0, 0.3, (20, 12))
    priors = ps.StudentT(np.geomspace(2.5, 40, 20)[:, None], loc, np.geomspace(0.3, 2, 20)[:, None])
    expected = component_log_marginals(closed, priors)
    assert component_log_marginals(general, priors) == pytest.approx(expected, abs=1e-5)


def test_rows_that_give_only_an_interval_can_be_fitted():
    low = np.floor(np.random.default_rng(0).normal(0, 2, 30))
    data = ps.Custom(lambda theta, low: np.where(abs(theta - low - 1) < 1, 0.0, -np.inf), low=low)
    mass = stats.norm.cdf(low + 2, 0, 2) - stats.norm.cdf(low, 0, 2)
    assert ps.log_marginal(data, ps.Normal(0, 2)) == pytest.approx(np.log(mass))
    table = ps.fit(data, by=np.arange(30) // 10).columns()
    assert ((low < table["posterior_lower"]) & (table["posterior_upper"] < low + 2)).all()


def test_kinks_in_the_rows_do_not_pass_for_a_vast_volume():
    means, sds = np.linspace(-4, 5, 200), (np.arange(200) + 0.5) / 50
    hyperprior = {"sd": ps.HalfNormal(1), "mean": ps.Normal(0, 3)}
    rng = np.random.default_rng(26)
    se = rng.lognormal(0, 0.6, 10)
    data = ps.Estimates(rng.normal(0.5, np.hypot(se, 0.2)), se, noise="laplace")
    logs = data.log_marginal(ps.Normal(means[:, None, None], sds[:, None])).sum(axis=-1)
    mass = np.exp(logs - sds**2 / 2 - means[:, None] ** 2 / 18).sum(axis=0).cumsum()
    found = ps.fit(data, "normal", hyperprior=hyperprior).hyperparameters["sd"]
    assert found == pytest.approx(np.interp(mass[-1] / 2, mass, sds + 0.01), rel=0.015)


def test_a_tables_quantiles_invert_its_tails():
    general, closed = both_ways("normal", 12)
    found, expected = (ps.posterior(own, ps.Normal(1, 2)) for own in (general, closed))
    assert found.cdf(found.ppf(1e-30)) == pytest.approx(np.full(12, 1e-30), rel=1e-6, abs=0)
    for p in (1e-4, 0.3, 0.5, 0.99):
        assert found.ppf(p) == pytest.approx(expected.ppf(p), abs=1e-5)
        assert found.isf(p) == pytest.approx(expected.isf(p), abs=1e-5)


WALLED = {
    "rounded": lambda z: np.where(np.abs(z) < 1, 0, -np.inf),
    "one-sided": lambda z: np.where(z < 1, z, -np.inf),
    "truncated": lambda z: np.where(np.abs(z) < 1, -4.5 * z * z, -np.inf),
}


@pytest.mark.parametrize("kind", WALLED)
@pytest.mark.parametrize("prior", [ps.Normal(0.3, 8), ps.Laplace(0.3, 0.5), ps.StudentT(3, 0, 1)])
def test_a_likelihood_that_ends_at_a_wall_is_integrated_up_to_it(kind, prior):
    x, unit = np.array([-0.28, 3.0, 37.2]), np.array([0.6, 2.0, 0.01])
    rows = ps.Custom(lambda theta, x, unit: WALLED[kind]((theta - x) / unit), x=x, unit=unit)
    edges = np.linspace(-40 if kind == "one-sided" else -1, 1, 40_001)[:, None]
    z = (edges[1:] + edges[:-1]) / 2
    theta = x + unit * z
    mass = np.exp(WALLED[kind](z) + prior.logpdf(theta)) * unit * np.diff(edges, axis=0)
    assert ps.log_marginal(rows, prior) == pytest.approx(np.log(mass.sum(axis=0)), abs=1e-5)
    means = np.average(theta, axis=0, weights=mass)
    assert ps.posterior(rows, prior).mean() == pytest.approx(means, abs=1e-5)


def test_rows_with_copies_of_a_few_priors_get_what_each_would_alone():
    rng, (custom, estimates) = np.random.default_rng(1), both_ways("normal", 90)
    group = rng.choice(5, 90, p=[0.6, 0.2, 0.1, 0.08, 0.02])
    priors = ps.Laplace(rng.normal(size=(30, 5))[:, group], rng.lognormal(size=(30, 1)))
    found, exact = (component_log_marginals(rows, priors) for rows in (custom, estimates))
    assert found == pytest.approx(exact, abs=1e-5)


def test_conflict_in_groups_is_each_rows_tail_under_its_groups_prior():
    rng = np.random.default_rng(2)
    by, exposure = rng.integers(0, 4, 60), rng.lognormal(2, 1, 60)
    count = rng.poisson(exposure * rng.lognormal(by - 2.0, 0.5))
    fit = ps.fit(ps.Counts(count, exposure), "log-normal", by=by)
    edges = np.exp(np.linspace(-25, 15, 8001))[:, None]
    masses = np.diff([fit.prior_for(group).cdf(edges[:, 0]) for group in range(4)])[by].T
    given = stats.poisson(np.sqrt(edges[1:] * edges[:-1]) * exposure)
    tails = [(masses * tail).sum(axis=0) for tail in (given.cdf(count), given.sf(count - 1))]
    exact = np.minimum(2 * np.minimum(*tails), 1)
    assert fit.columns()["conflict"] == pytest.approx(exact, rel=1e-3)
