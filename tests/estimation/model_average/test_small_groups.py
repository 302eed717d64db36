"""The default's quadrature and merging, against a dense grid; and groups against lone tables."""

import numpy as np
import pytest
from samples import rates
from scipy import special, stats

import priorsmith as ps
from priorsmith.estimation.model_average import candidates
from priorsmith.estimation.sample import DataScale, Sample

TRUTHS = {
    "sparse": ps.Mixture([0.8, 0.2], [ps.Point(0), ps.Normal(0, 3)]),
    "uneven humps": ps.Mixture([0.3, 0.7], [ps.Normal(-4, 0.6), ps.Normal(2, 0.6)]),
    "heavy-tailed": ps.StudentT(1.5, 1, 1),
}


def estimates(name, rows):
    rng = np.random.default_rng(rows)
    se = np.exp(rng.uniform(-0.7, 0.7, rows))
    return ps.Estimates(rng.normal(TRUTHS[name].rvs(rows, rng), se), se)


def on_a_dense_grid(data, at):
    """The log evidence; and each row's posterior mean, and its cdf `at` one value."""
    x, noise, first = data.estimate, data.se**2, np.zeros(1, int)
    about = DataScale.of(Sample(data[None, :], np.ones((1, len(x)))))
    log_weights, means, chances = [], [], []
    for own in candidates.smooth_candidates(data, about), candidates.null_candidates(data, about):
        unit = about.unit if own.smooth else np.hypot(about.unit, about.origin)
        hyperprior = candidates.ScalePrior.of(unit, own.smooth, data.link, about.count)
        for scale in unit * np.exp(np.arange(-4, 3.5, 0.15)):
            each = np.arange(len(own.shapes))[None]
            shapes = own.build(each, scale + 0 * each, first).map_parts(lambda value: value[:, 0])
            loc, var = (
                np.vstack([moment(part) + 0 * shapes.weights[0] for part in shapes.parts])
                for moment in (lambda part: part.mean(), lambda part: part.var())
            )
            loc, var, shares = (a[..., None, None] for a in (loc, var, shapes.weights))
            log_prior = own.log_probabilities + hyperprior.log_density(np.log(scale)) + np.log(0.15)
            if own.smooth:
                centres = about.origin + np.linspace(-1.5, 1.5, 61) * np.hypot(scale, 1)
                log_prior = log_prior + stats.norm.logpdf(centres, about.origin, 4 * unit)
                log_prior, loc = log_prior + np.log(centres[1] - centres[0]), loc + centres[:, None]
            joint = shares * (stats.norm.pdf(x, loc, np.sqrt(noise + var)) + 1e-300)
            log_weights.append((log_prior + np.log(joint.sum(axis=0)).sum(axis=-1)).ravel())
            trust, joint = var / (noise + var), joint / joint.sum(axis=0)
            mean, sd = loc + trust * (x - loc), np.sqrt(trust * noise) + 1e-12
            means.append((joint * mean).sum(axis=0).reshape(-1, len(x)))
            chances.append((joint * special.ndtr((at - mean) / sd)).sum(axis=0).reshape(-1, len(x)))
    log_weights = np.concatenate(log_weights)
    weights = special.softmax(log_weights)
    return special.logsumexp(log_weights), weights @ np.vstack(means), weights @ np.vstack(chances)


@pytest.mark.parametrize("name", TRUTHS)
@pytest.mark.parametrize("rows", [8, 25])
def test_the_average_is_that_of_a_dense_grid(name, rows):
    data = estimates(name, rows)
    fit = ps.fit(data, selection="none")
    at = fit.posterior.ppf(0.975) + 1e-9  # just past an atom, if it falls on one
    log_evidence, mean, chance = on_a_dense_grid(data, at)
    assert fit.log_evidence == pytest.approx(log_evidence, abs=0.1)
    assert (np.abs(fit.posterior.mean() - mean) / fit.posterior.std()).max() < 0.04
    assert chance == pytest.approx(fit.posterior.cdf(at), abs=0.005)


def selected(rows):
    z = np.random.default_rng(3).normal(1, 2, 10 * rows)
    return ps.Estimates(z[np.abs(z) > 1.96][:rows], 1)


@pytest.mark.parametrize(
    "data",
    [
        estimates("sparse", 120),
        estimates("uneven humps", 120),
        ps.Estimates(estimates("heavy-tailed", 120).estimate, 1, df=5, moderated=True),
        selected(120),
        rates("counts", 120)[1],
    ],
    ids=["sparse", "humps", "student", "selected", "counts"],
)
def test_a_group_gets_the_same_alone_as_among_others(data):
    by = np.random.default_rng(0).integers(0, 7, len(data))
    together = ps.fit(data, by=by).columns()
    for group in (0, 6):
        alone = ps.fit(data[by == group]).columns()
        for name in ("posterior_mean", "posterior_sd", "posterior_lower", "lfsr", "conflict"):
            # How finely Student's errors are integrated depends on how many components there are.
            rel = 1e-3 if "df" in data.columns else 1e-6
            expected = pytest.approx(alone[name], rel=rel, abs=1e-9, nan_ok=True)
            assert together[name][by == group] == expected


def test_a_saved_fit_merges_its_components_as_the_fit_did(tmp_path):
    data = estimates("sparse", 12)
    ps.fit(data).save(tmp_path / "prior.json")
    again, prior = ps.load(tmp_path / "prior.json").prior, ps.fit(data).prior
    assert len(again.weights) == len(prior.weights) < 60
    assert again.ppf([0.01, 0.9]) == pytest.approx(prior.ppf([0.01, 0.9]))


@pytest.mark.parametrize("rows", [20, 5000])
def test_an_absurd_outlier_leaves_the_other_rows_as_a_large_one_does(rows):
    x = np.random.default_rng(rows).normal(0, 2, rows - 1)
    large, absurd = (ps.fit(ps.Estimates(np.r_[x, far], 1)).posterior.mean() for far in (1e4, 1e40))
    assert absurd[:-1] == pytest.approx(large[:-1], abs=0.02)
    assert absurd[-1] == pytest.approx(1e40)


def test_groups_may_differ_in_their_degrees_of_freedom():
    rng, by = np.random.default_rng(0), np.arange(1600) // 20
    data = ps.Estimates(rng.normal(0, 2, 1600), 1, df=np.where(by < 3, 1.5, 200), moderated=True)
    together = ps.fit(data, by=by).columns()
    for group in (0, 79):
        alone = ps.fit(data[by == group]).columns()
        for name in ("posterior_mean", "posterior_upper"):
            assert together[name][by == group] == pytest.approx(alone[name], abs=0.01)
