"""benchmarks/constants.py must go on describing the default that is shipped."""

import importlib

import numpy as np
import pytest
from shared_data import ROOT

import priorsmith as ps


@pytest.fixture
def constants(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("constants")


def test_each_shape_is_close_to_the_one_that_is_derived(constants):
    for meaning, derived, shape in constants.derived_shapes():
        assert constants.divergence(derived, shape[2:5]) < 0.025, meaning


def test_the_simulation_weighs_the_candidates_as_the_default_does(constants, monkeypatch):
    monkeypatch.setattr(constants, "ROWS", 80)
    prior, shipped = ps.Normal(0, 1), np.log([own.prior_probability for own in constants.SHAPES])
    cell = constants.by_candidate(prior, 8, seed=0)
    theta, data = constants.estimates(prior, 80, np.random.default_rng([0, 8]))
    mean = ps.fit(data, by=np.arange(80) // 8).posterior.mean()
    (error,) = constants.judged([cell], shipped)[1] * cell[2]
    assert error == pytest.approx(np.mean((mean - theta) ** 2), rel=0.01)
