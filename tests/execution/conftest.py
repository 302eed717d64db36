import numpy as np
import polars as pl
import pytest

from priorsmith.execution.batches import buckets, stream

PRECISE = ("posterior_mean", "posterior_sd", "posterior_lower", "posterior_upper")


@pytest.fixture
def batches(monkeypatch):
    """Make small files count as large."""

    def of(size=1000, bucket=2500):
        monkeypatch.setattr(stream, "BATCH_ROWS", size)
        monkeypatch.setattr(stream, "BATCH_BYTES", 40 * size)
        monkeypatch.setattr(stream, "SMALL_BYTES", 0)
        monkeypatch.setattr(stream, "WHOLE_BATCHES", 1)
        monkeypatch.setattr(buckets, "BUCKET_ROWS", bucket)

    of()
    return of


@pytest.fixture(scope="session")
def effects():
    """A table of sparse effects."""

    def of(count=6000, seed=0):
        rng = np.random.default_rng(seed)
        se = np.exp(rng.normal(0, 0.3, count))
        theta = rng.normal(0.5, 2, count) * (rng.random(count) < 0.3)
        names = [f"rs{i}" for i in range(count)]
        return pl.DataFrame({"id": names, "beta": rng.normal(theta, se), "se": se})

    return of


@pytest.fixture(scope="session")
def agree():
    """Check two tables of results against the promised accuracy."""

    def check(found, expected):
        assert found.columns == expected.columns
        for name in expected.columns:
            ours, theirs = found[name], expected[name]
            if name == "verdict":  # s-values are binned, so the last row to be called may differ
                borderline = expected["svalue"].filter(ours.ne_missing(theirs)).to_list()
                assert borderline in ([], [pytest.approx(0.05, abs=1e-3)])
                continue
            if not theirs.dtype.is_float():
                assert ours.to_list() == theirs.to_list(), name
                continue
            assert ours.is_null().equals(theirs.is_null()), name
            unit = expected["posterior_sd"] if name in PRECISE else 1
            allowed = 5e-3 if name == "conflict" else 2e-4 if name == "data_weight" else 1e-4
            if name == "svalue":  # two rows that are all but equal may swap their ranks
                allowed += (expected["lfsr"] - theirs) / expected["lfsr"].rank() * 1.01
            assert ((ours - theirs).abs() - allowed * unit).fill_null(0).max() <= 0, name

    return check
