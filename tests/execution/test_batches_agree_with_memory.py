"""A table taken in batches gives what the same table gives in memory."""

import gzip

import numpy as np
import polars as pl
import pytest

import priorsmith as ps
from priorsmith.bayes.describe import s_values
from priorsmith.execution.batches import stream
from priorsmith.execution.batches.in_batches import InBatches
from priorsmith.execution.batches.ranks import Sorted, medians, s_value_curves
from priorsmith.execution.engines.local import Local
from priorsmith.io.reading import read_table
from priorsmith.io.writing import write

pytestmark = pytest.mark.usefixtures("batches")
PRIOR = ps.Mixture([0.7, 0.3], [ps.Point(0), ps.Normal(0.5, 2)])


def streamed(result):
    assert isinstance(result.row_source, InBatches)
    return result


@pytest.mark.parametrize(("name", "size"), [("a.csv.gz", 700), ("a.parquet", 2100)])
def test_the_default_ignores_batch_size_and_order(tmp_path, effects, agree, batches, name, size):
    batches(size)
    table = effects()
    write(read_table(table.reverse()), tmp_path / name)
    found, expected = streamed(ps.fit(tmp_path / name)), ps.fit(table)
    agree(found.table().reverse(), expected.table())
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-5)
    assert found.hyperparameters == pytest.approx(expected.hyperparameters, abs=1e-7)
    assert found.calibration.observed == pytest.approx(expected.calibration.observed, abs=2e-3)
    assert found.posterior[5].mean() == pytest.approx(expected.posterior[5994].mean())
    assert "6,000 rows" in found.summary()


def test_groups_large_small_and_unfittable(tmp_path, effects, agree):
    names = np.array(["EU"] * 3000 + ["NA"] * 2700 + [f"s{i % 9}" for i in range(298)] + ["x", ""])
    table = effects().with_columns(region=names)
    table.write_csv(tmp_path / "a.csv")
    options = {"by": "region", "family": "normal"}
    found, expected = streamed(ps.fit(tmp_path / "a.csv", **options)), ps.fit(table, **options)
    agree(found.table().drop("region"), expected.table().drop("region"))
    assert {note[:30] for note in found.notes} == {note[:30] for note in expected.notes}
    found.save(tmp_path / "prior.json")
    prior = ps.load(tmp_path / "prior.json")
    applied = streamed(ps.apply(prior, tmp_path / "a.csv"))
    agree(applied.table().drop("region"), ps.apply(prior, table).table().drop("region"))


@pytest.mark.parametrize("family", ["auto", "normal"])
def test_covariates(tmp_path, effects, agree, family):
    x = np.random.default_rng(1).normal(size=6000)
    table = effects().with_columns(pl.col("beta") + x, x=x, late=np.repeat(["a", "b"], [5500, 500]))
    table.write_parquet(tmp_path / "a.parquet")
    found = streamed(ps.fit(tmp_path / "a.parquet", family, covariates=["x", "late"]))
    expected = ps.fit(table, family, covariates=["x", "late"])
    agree(found.table(), expected.table())
    assert found.hyperparameters["mean"] == pytest.approx(
        expected.hyperparameters["mean"], abs=1e-4
    )


def test_rounded_rows_tie_across_batches(tmp_path, effects, agree, batches):
    batches(3000)
    table = effects(9000).select(z=pl.col("beta").round(1))
    table.write_parquet(tmp_path / "a.parquet")
    agree(streamed(ps.apply(PRIOR, tmp_path / "a.parquet")).table(), ps.apply(PRIOR, table).table())


def test_an_untidy_file_comes_back_as_typed(tmp_path, effects, agree):
    lines = [
        f'"{a}\nb";{b:.5f};{c:.5f};{i};'.replace(".", ",")
        for i, (a, b, c) in enumerate(effects(3000).rows())
    ]
    lines[1500], lines[2000], lines[2900] = "", "x;NA;1;007;", "Total;9;1;1;"
    text = "\r\n".join(["id;beta;se;code;", *lines]).encode()
    (tmp_path / "a.csv").write_bytes(text)
    found = streamed(ps.apply(PRIOR, tmp_path / "a.csv"))
    expected = ps.apply(PRIOR, read_table(tmp_path / "a.csv"))
    assert found.to_dict()["reading"] == expected.to_dict()["reading"]
    assert sorted(found.notes) == sorted(expected.notes)
    for name in ("out.parquet", "parts/", "out.tsv.gz"):
        found.write(f"{tmp_path}/{name}")
    agree(pl.read_parquet(tmp_path / "out.parquet"), expected.table())
    agree(pl.read_parquet(tmp_path / "parts"), expected.table())
    written = gzip.decompress((tmp_path / "out.tsv.gz").read_bytes())
    typed = pl.read_csv(written, separator="\t", infer_schema=False)
    assert typed[:, :4].equals(expected.output().frame[:, :4])


def test_an_unlabelled_total_is_left_out(tmp_path):
    hits = np.random.default_rng(0).binomial(40, 0.2, 9000)
    table = pl.DataFrame({"hits": np.r_[hits, hits.sum()], "trials": [40] * 9000 + [360_000]})
    table.write_parquet(tmp_path / "a.parquet")
    found = streamed(ps.apply(ps.Beta(2, 8), tmp_path / "a.parquet"))
    assert "row 9001: looks like a total of other rows, so it was left out" in found.notes


def test_a_folder_is_its_files_in_order(tmp_path, effects, agree):
    table = effects(600).with_columns(chr=np.repeat([2, 10], 300))
    for (number,), part in table.partition_by("chr", as_dict=True, include_key=False).items():
        (folder := tmp_path / f"chr={number}").mkdir()
        part.write_csv(folder / "part.csv")
    (tmp_path / "_SUCCESS").touch()
    found = ps.fit(tmp_path, "normal", by="chr")
    agree(found.table(), ps.fit(table, "normal", by="chr").table())
    with pytest.raises(ps.InputError, match="in the input folder"):
        found.write(tmp_path / "out.csv")
    (tmp_path / "other.csv").write_text("beta,se\n1,1\n")
    with pytest.raises(ps.InputError, match=r"other\.csv: its columns are"):
        ps.fit(tmp_path)


def test_what_cannot_stream_is_read_whole_or_refused(tmp_path, effects, monkeypatch):
    effects().write_parquet(path := tmp_path / "a.parquet")
    assert len(ps.fit(path, "normal", "reml", covariates="log_se").row_source.parts) == 1
    monkeypatch.setattr(stream, "MOST_WHOLE_ROWS", 5000)
    with pytest.raises(ps.InputError, match="reml with covariates needs all the rows in memory"):
        ps.fit(path, "normal", "reml", covariates="log_se")


@pytest.mark.parametrize("weighted", [False, True])
def test_medians_are_exact_and_s_values_close(weighted):
    rng, engine = np.random.default_rng(3), Local()
    wild = np.r_[rng.standard_cauchy(3000) - 5, 1e100, -1e100, np.zeros(998)]
    lfsr = np.r_[np.zeros(5), 1 - rng.random(2995) * 1e-7, rng.random(1000).round(1)]
    weights = rng.integers(0, 4, 4000) if weighted else None

    def cut(values):
        parts = np.array_split(rng.permutation(4000), 7)
        own = [{0: Sorted.of(values[i], weights[i] * 1.0 if weighted else None)} for i in parts]
        return engine.map(dict, own)

    assert medians(engine, cut(wild))[0] == np.median(wild.repeat(weights if weighted else 1))
    found = np.interp(lfsr, *s_value_curves(engine, cut(lfsr))[0])
    assert np.abs(found - s_values(lfsr, weights)).max() < 1e-4


def test_sensitivity_and_compare_read_a_folder_and_keep_its_notes(tmp_path, effects):
    table = pl.concat([effects(40), pl.DataFrame({"id": "Total", "beta": 9.0, "se": 1.0})])
    table[:20].write_csv(tmp_path / "1.csv")
    table[20:].write_csv(tmp_path / "2.csv")
    found, expected = (ps.sensitivity(data, ps.Normal(0, 2)).table() for data in (tmp_path, table))
    assert found.equals(expected) and "looks like a total" in found["note"][-1]
    assert ps.compare(tmp_path, ["normal"], "ml2").equals(ps.compare(table, ["normal"], "ml2"))


@pytest.mark.parametrize("by", [None, "site"])
def test_several_outcomes(tmp_path, effects, batches, by):
    table = effects(3000).with_columns(other=pl.col("beta") + pl.col("beta").shuffle(1))
    table = table.with_columns(site=pl.int_range(3000) % 3)
    table.write_csv(tmp_path / "a.csv")
    options = {"estimate": ["beta", "other"], "se": ["se", 2], "correlation": 0.3, "by": by}
    batches(700, bucket=2500)
    fit, whole = streamed(ps.fit(tmp_path / "a.csv", **options)), ps.fit(table, **options)
    # A group that is too large to hold is fitted from a sample of its rows.
    assert fit.posterior.mean() == pytest.approx(whole.posterior.mean(), abs=1e-9 if by else 1)
    found, expected = (ps.apply(whole, data).table() for data in (tmp_path / "a.csv", table))
    assert found.columns == expected.columns and "3,000 rows of 2 outcomes" in fit.summary()
    for name in ("posterior_upper_other", "svalue_beta", "svalue_other"):
        assert found[name].to_numpy() == pytest.approx(expected[name].to_numpy(), abs=1e-4)
