import numpy as np
import pytest
from samples import SCHOOLS, SEVEN, TEN, mentions
from scipy import stats
from scipy.special import logsumexp

import priorsmith as ps

FLAT = {"mean": "flat", "sd": "flat"}


def moments(fit):
    found = fit.hyperposterior
    return [
        value
        for name in ("mean", "sd", "variance")
        for value in (found[name].mean(), found[name].std())
    ]


def test_seven_scores():
    hyperprior = {"mean": ps.Normal(100, 20), "variance": ps.InverseGamma(6, 1000)}
    fit = ps.fit(SEVEN, "normal", hyperprior=hyperprior)
    means = [
        91.194314516,
        99.671281254,
        103.58372744,
        108.14824799,
        113.36484291,
        118.58143782,
        128.36255329,
    ]
    sds = [
        8.6550727238,
        8.4339994661,
        8.3778959158,
        8.3503109162,
        8.369164185,
        8.441379253,
        8.715246355,
    ]
    assert fit.posterior.mean() == pytest.approx(means, rel=1e-8)
    assert fit.posterior.std() == pytest.approx(sds, rel=1e-8)
    expected = [108.37437913, 6.2696925945, 14.111066564, 2.8229220906, 207.0910887, 88.07794345]
    assert moments(fit) == pytest.approx(expected, rel=1e-8)
    assert fit.hyperparameters["sd"] == pytest.approx(13.729149859, rel=1e-8)
    assert fit.log_evidence == pytest.approx(-31.412259938, rel=1e-9)


def test_eight_schools_under_flat_hyperpriors():
    fit = ps.fit(SCHOOLS, "normal", hyperprior=FLAT)
    means = [
        11.40026087,
        7.8945522837,
        6.1307468569,
        7.6446786243,
        5.1264241119,
        6.1385362429,
        10.666983328,
        8.4568178276,
    ]
    sds = [
        8.3414162375,
        6.2748354302,
        7.7651673878,
        6.5462611514,
        6.3574197444,
        6.7102949677,
        6.7855866224,
        7.888198294,
    ]
    assert fit.posterior.mean() == pytest.approx(means, rel=1e-8)
    assert fit.posterior.std() == pytest.approx(sds, rel=1e-8)
    expected = [7.9323750182, 5.1783947797, 6.5754833467, 5.650379337, 75.163767895, 162.20159059]
    assert moments(fit) == pytest.approx(expected, rel=1e-8)
    assert fit.hyperparameters["sd"] == pytest.approx(5.2385147231, rel=1e-8)
    assert fit.prior.var() == pytest.approx(5.1783947797**2 + 75.163767895, rel=1e-8)


@pytest.mark.parametrize(
    ("rows", "hyperprior", "direction"),
    [
        (2, FLAT, "grows"),
        (3, {"mean": "flat", "variance": "flat"}, "grows"),
        (8, {"sd": "log-flat"}, "shrinks"),
    ],
)
def test_an_improper_posterior_is_refused(rows, hyperprior, direction):
    with pytest.raises(ps.InputError, match=f"improper: as sd {direction}"):
        ps.fit(SCHOOLS[:rows], "normal", hyperprior=hyperprior)


def test_a_flat_centre_needs_an_event():
    with pytest.raises(ps.InputError, match="improper"):
        ps.fit(ps.Counts([0, 0, 0], 5), "log-normal", hyperprior={"mean": "flat"})


def test_infinite_moments_are_reported_as_such():
    fit = ps.fit(SCHOOLS[:4], "normal", hyperprior=FLAT)
    assert np.isfinite(fit.hyperposterior["sd"].mean())
    assert fit.hyperposterior["sd"].var() == np.inf
    assert mentions(fit, "no finite variance")


def spike(slab):
    return lambda weight, scale: ps.Mixture(
        [1 - weight, weight], [ps.Point(0 * scale), slab(0, scale)]
    )


CASES = {
    "laplace": (TEN, ps.Laplace, {"mean": stats.norm(0, 3), "scale": stats.halfnorm(0, 2)}),
    "normal": (TEN, ps.Normal, {"mean": stats.uniform(0, 1.5), "sd": stats.uniform(0, 4)}),
    "point-normal": (TEN, spike(ps.Normal), {"weight": stats.beta(2, 2), "sd": stats.gamma(3)}),
    "gamma": (
        ps.Counts([0, 3, 9, 2, 14], [1, 2, 3, 2, 4]),
        lambda shape, rate: ps.Gamma(shape, rate=rate),
        {"shape": stats.gamma(2), "rate": stats.gamma(2, scale=0.5)},
    ),
    "beta": (
        ps.Proportions([0, 3, 9, 2, 14], [10, 20, 30, 20, 25]),
        lambda mean, total: ps.Beta(mean * total, (1 - mean) * total),
        {"mean": stats.beta(2, 3), "concentration": stats.gamma(3, scale=3)},
    ),
    "inverse-gamma": (
        ps.Variances([0.5, 1.2, 3, 0.9], 12),
        ps.InverseGamma,
        {"shape": stats.gamma(4), "scale": stats.gamma(4)},
    ),
}


@pytest.mark.parametrize("family", CASES)
def test_any_hyperprior_agrees_with_a_brute_force_grid(family):
    data, build, hyperprior = CASES[family]
    nodes, weights = np.polynomial.legendre.leggauss(70)
    values = [
        grid.ravel() for grid in np.meshgrid(*(p.ppf((nodes + 1) / 2) for p in hyperprior.values()))
    ]
    rows = [data[np.full(len(values[0]), i)] for i in range(len(data))]
    log_joint = sum(ps.log_marginal(row, build(*values)) for row in rows)
    log_joint += np.log(np.outer(weights, weights).ravel() / 4)
    mass = np.exp(log_joint - logsumexp(log_joint))
    first = ps.posterior(rows[0], build(*values))

    fit = ps.fit(data, family, hyperprior=hyperprior)
    assert fit.log_evidence == pytest.approx(logsumexp(log_joint), abs=1e-3)
    assert fit.posterior.mean()[0] == pytest.approx(mass @ first.mean(), rel=1e-3)
    assert mass @ first.cdf(fit.posterior.ppf(0.1)[0]) == pytest.approx(0.1, abs=3e-3)
    for name, grid in zip(hyperprior, values, strict=True):
        assert fit.hyperposterior[name].mean() == pytest.approx(mass @ grid, rel=3e-3)


def test_regression_agrees_with_the_joint_normal():
    rng = np.random.default_rng(1)
    x, se = rng.normal(1950, 10, (12, 2)), rng.uniform(0.5, 2, 12)
    y = 0.1 * x[:, 0] - 195 + rng.normal(0, 1.5, 12)
    hyperprior = {
        "mean": ps.Normal(0, 300),
        "slope_x1": ps.Normal(0, 1),
        "slope_x2": ps.Normal(0, 1),
    }
    fit = ps.fit(
        ps.Estimates(y, se), "normal", fixed={"sd": 1}, hyperprior=hyperprior, covariates=x
    )
    prior = 300**2 + x @ x.T + np.eye(12)
    marginal = prior + np.diag(se**2)
    gain = np.linalg.solve(marginal, np.diag(se**2))
    assert fit.posterior.mean() == pytest.approx(y - gain.T @ y, abs=1e-6)
    assert fit.posterior.var() == pytest.approx(se**2 * (1 - np.diag(gain)), rel=1e-6)
    log_m = -0.5 * (y @ np.linalg.solve(marginal, y) + np.linalg.slogdet(2 * np.pi * marginal)[1])
    assert fit.log_evidence == pytest.approx(log_m, abs=1e-6)


def test_a_row_of_weight_zero_is_a_new_row():
    weighted = ps.fit(ps.Estimates(SCHOOLS.estimate, SCHOOLS.se, weights=[0] + [1] * 7), "normal")
    new = ps.posterior(SCHOOLS[:1], ps.fit(SCHOOLS[1:], "normal").prior)
    assert weighted.posterior.mean()[0] == pytest.approx(new.mean()[0], rel=1e-6)
    assert weighted.posterior.std()[0] == pytest.approx(new.std()[0], rel=1e-6)


@pytest.mark.parametrize("rows", [5, 10])
def test_a_derived_hyperparameter_follows_the_one_behind_it(rows):
    fit, chances = ps.fit(TEN[:rows], "laplace"), [0.5, 0.025, 0.975]
    expected = np.sqrt(2) * fit.hyperposterior["scale"].ppf(chances)
    assert fit.hyperposterior["sd"].ppf(chances) == pytest.approx(expected, rel=1e-6)
    assert fit.overall().row(1)[1:] == pytest.approx(expected, rel=0.02)


def test_student_t_agrees_with_a_brute_force_grid():
    hyperprior = {"scale": stats.halfnorm(0, 2), "df": stats.gamma(2, loc=1, scale=10)}
    nodes, weights = np.polynomial.legendre.leggauss(30)
    scale, df = np.reshape(
        np.meshgrid(*(own.ppf((nodes + 1) / 2) for own in hyperprior.values())), (2, -1)
    )
    rows, priors = [TEN[np.full(len(df), i)] for i in range(10)], ps.StudentT(df, 0, scale)
    log_joint = sum(ps.log_marginal(row, priors) for row in rows)
    log_joint += np.log(np.outer(weights, weights).ravel() / 4)
    mass = np.exp(log_joint - logsumexp(log_joint))

    fit = ps.fit(TEN, "student-t", fixed={"mean": 0}, hyperprior=hyperprior)
    assert fit.log_evidence == pytest.approx(logsumexp(log_joint), abs=2e-3)
    first = mass @ ps.posterior(rows[0], priors).mean()
    assert fit.posterior.mean()[0] == pytest.approx(first, rel=1e-3)


class Box:
    hyperparameters = {"centre": (None, None), "half_width": (0, None)}  # noqa: RUF012

    def prior(self, centre, half_width):
        return ps.Uniform(centre - half_width, centre + half_width)


@pytest.mark.parametrize("method", ["hierarchical", "ml2"])
@pytest.mark.parametrize("half_width", [0, 3])
def test_a_users_width_is_never_tried_where_it_would_round_away(method, half_width):
    rng = np.random.default_rng(0)
    theta = 100 + half_width * rng.uniform(-1, 1, 30)
    fit = ps.fit(ps.Estimates(rng.normal(theta, 0.8), 1), Box(), method)
    assert fit.hyperparameters["centre"] == pytest.approx(100, abs=0.7)
    assert fit.hyperparameters["half_width"] == pytest.approx(half_width, abs=0.7)


@pytest.mark.parametrize("df", [None, 6])
@pytest.mark.parametrize("family", ["student-t", "laplace", "point-laplace"])
def test_many_small_groups_take_a_coarser_grid_and_lose_little(family, df):
    rng = np.random.default_rng(0)
    se, groups = rng.lognormal(0, 0.5, 144), np.arange(144) // 16
    data = ps.Estimates(rng.normal(rng.standard_t(3, 144), se), se, df, moderated=bool(df))
    together, alone = ps.fit(data, family, by=groups).columns(), ps.fit(data[:16], family).columns()
    for name in ("posterior_mean", "posterior_sd", "posterior_lower", "posterior_upper"):
        errors = np.abs(together[name][:16] - alone[name]) / alone["posterior_sd"]
        assert errors.mean() < 0.005
    assert together["conflict"][:16] == pytest.approx(alone["conflict"], rel=0.02)
