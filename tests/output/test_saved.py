"""Saving and loading. The files in saved_v1 must open in every later release: never edit them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import SCHOOLS, rates, sparse
from scipy import stats
from shared_data import EXAMPLES

import priorsmith as ps
from priorsmith.likelihoods import NoiseModel
from priorsmith.output.saved import files, fits

BCG, FIXTURES = EXAMPLES / "bcg.csv", Path(__file__).with_name("saved_v1")
FITS = {
    "default": (BCG, {}),
    "flexible": (ps.Estimates(*sparse(3000)[1:]), {}),
    "groups": (BCG, {"by": "allocation", "family": "normal"}),
    "covariates": (BCG, {"covariates": ["log(latitude)", "allocation", "log_se"]}),
    "unimodal": (SCHOOLS, {"family": "unimodal"}),
    "freed spike": (BCG, {"family": "point-laplace", "method": "ml2", "free": ["mean"]}),
    "counts": (rates("counts", 30)[1], {"family": "log-normal", "method": "ml2"}),
    "proportions": (rates("proportions", 10)[1], {}),
    "variances": (rates("variances", 30)[1], {"family": "nonparametric"}),
}


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_gives_identical_results(name, tmp_path):
    data, options = FITS[name]
    fit = ps.fit(data, **options)
    ps.save(fit, tmp_path / "fit.json")
    loaded = ps.load(tmp_path / "fit.json")
    assert ps.apply(loaded, data).table().equals(ps.apply(fit, data).table())
    assert loaded.hyperparameters == fit.hyperparameters
    ps.save(loaded, tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "fit.json").read_bytes()


@pytest.mark.parametrize(
    "prior",
    [
        ps.Gamma(2, rate=0.5),
        ps.Mixture([0.5, 0.3, 0.2], [ps.Point(0), ps.StudentT(3, 0, 1), ps.Uniform(0, 2)]),
        stats.skewnorm(3, 1, 2),
        ps.posterior(ps.Estimates(1, 1), ps.Laplace(0, 1))[0],
        ps.posterior(ps.Counts(3), ps.LogNormal(0, 1))[0],
    ],
    ids=lambda prior: type(prior).__name__,
)
def test_a_loaded_distribution_is_the_same_prior(prior, tmp_path):
    ps.save(prior, tmp_path / "prior.json")
    loaded = ps.load(tmp_path / "prior.json")
    assert np.array_equal(ps.log_marginal(SCHOOLS, loaded), ps.log_marginal(SCHOOLS, prior))


def test_a_program_that_only_loads_can_open_every_kind_of_record():
    paths = sorted(FIXTURES.with_name("saved_v2").glob("*.json"))
    program = "import sys, priorsmith as ps; print(len([*map(ps.load, sys.argv[1:])]))"
    opened = subprocess.check_output([sys.executable, "-c", program, *paths])
    assert int(opened) == len(paths) > 0


def test_every_noise_model_that_a_fit_can_learn_can_be_loaded():
    ps.fit(SCHOOLS, "normal")  # which imports them
    assert set(NoiseModel.__subclasses__()) == set(fits.NOISE_MODELS.values())


def test_a_saved_fit_holds_no_rows(tmp_path):
    for rows in (3000, 30_000):
        ps.save(ps.fit(ps.Estimates(*sparse(rows)[1:])), tmp_path / "fit.json")
        assert (tmp_path / "fit.json").stat().st_size < 15_000


def test_an_unseen_group_or_the_wrong_kind_of_data_is_refused():
    fit = ps.fit(BCG, "normal", "ml2", by="allocation")
    with pytest.raises(ps.InputError, match=r"row 2.*has not seen the group 'new'"):
        ps.apply(fit, {"estimate": [1, 2], "se": [1, 1], "allocation": ["random", "new"]})
    with pytest.raises(ps.InputError, match="not for Counts"):
        ps.apply(ps.fit(SCHOOLS), ps.Counts(3))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "not a valid saved prior"),
        (lambda text: text.replace('"version": 2', '"version": 99'), "version 99"),
        (lambda text: text.replace('"Normal"', '"os.system"'), "no distribution 'os.system'"),
        (lambda text: text.replace("2.5", "-2.5"), "scale cannot be negative"),
        (lambda text: text.replace("0.75", "0.5"), "weights sum to 1"),
        (lambda text: text.replace('"scale"', '"size"'), "not a valid saved prior"),
        (lambda text: "estimate,se\n1,2\n", "not a valid saved prior"),
    ],
)
def test_a_damaged_file_is_refused_by_name(damage, message, tmp_path):
    path = tmp_path / "prior.json"
    ps.save(ps.Mixture([0.75, 0.25], [ps.Normal(0, 1), ps.Normal(0, 2.5)]), path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(ps.InputError, match=rf"prior\.json.*{message}"):
        ps.load(path)


def test_every_damaged_number_in_a_fit_is_refused_or_harmless(tmp_path):
    path, rng = tmp_path / "fit.json", np.random.default_rng(0)
    ps.save(ps.fit(BCG, "normal", "reml", by="allocation"), path)
    lines = path.read_text().splitlines()
    for line in rng.choice(len(lines), 60):
        path.write_text("\n".join(lines[:line] + lines[line + 1 :]))
        try:
            loaded = ps.load(path)
        except ps.InputError:
            continue
        assert np.isfinite(loaded.prior_for("random").mean())


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    ps.save(ps.Normal(0, 1), tmp_path / "prior.json")
    monkeypatch.setattr(files, "MOST_BYTES", 20)
    with pytest.raises(ps.InputError, match="over the limit"):
        ps.load(tmp_path / "prior.json")


@pytest.mark.parametrize(
    "name", sorted(p.stem for p in FIXTURES.glob("*.json") if p.stem != "expected")
)
def test_version_1_files_still_open_whole(name):
    expected = json.loads((FIXTURES / "expected.json").read_text())[name]
    prior = ps.load(FIXTURES / f"{name}.json")
    prior = (
        prior.prior_for(**expected["for"]) if "for" in expected else getattr(prior, "prior", prior)
    )
    prior = getattr(prior, "predictive", prior)
    found = [*np.ravel(prior.mean()), *np.ravel(prior.std())]
    assert found == pytest.approx(expected["moments"], rel=1e-9)
    if "cdf" in expected:
        assert prior.cdf(0.3) == pytest.approx(expected["cdf"], rel=1e-9)


def test_an_earlier_files_power_still_stretches_its_prior():
    path = FIXTURES / "fit-covariates.json"
    ((nodes,),) = json.loads(path.read_text())["fit"]["batches"]
    (power,), (pivot,) = nodes["power"]["values"], nodes["pivot"]["values"]
    loaded = ps.load(path)
    sds = [loaded.prior_for(latitude=30, allocation="random", se=k * pivot).std() for k in (1, 3)]
    sd = loaded.hyperparameters["sd"]
    assert sds == pytest.approx([sd, sd * 3**power])
