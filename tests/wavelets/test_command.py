import io
import json

import numpy as np
import polars as pl
import pytest

import priorsmith as ps
from priorsmith.cli import main

TIMES = np.arange(200) / 50
VOLTS = (5.0 * (TIMES > 1.5) + np.random.default_rng(0).standard_normal(200)).round(3)


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(columns, *options):
        pl.DataFrame(columns, nan_to_null=True).write_csv("trace.csv")
        return main(["denoise", "trace.csv", *options]), *capsys.readouterr()

    return command


@pytest.mark.parametrize("method", ["auto", "bams"])
def test_the_table_is_the_input_plus_the_librarys_result(run, method):
    options = ["--method", method, "--level", "0.8", "--noise-sd", "1.1", "--out", "-"]
    status, out, _ = run({"Time (s)": TIMES, "volts": VOLTS, "site": "007"}, *options)
    table, result = pl.read_csv(io.StringIO(out)), ps.denoise_with_band(VOLTS, method, noise_sd=1.1)
    assert status == 0 and out.splitlines()[1].startswith(f"0.0,{VOLTS[0]},007,")
    expected = [result.signal, result.sd, *result.band(0.8)]
    assert table.columns[3:] == [f"posterior_{name}" for name in ("mean", "sd", "lower", "upper")]
    np.testing.assert_allclose(table[:, 3:].to_numpy().T, expected)


@pytest.mark.parametrize("others", [{}, {"x": TIMES}, {"t": TIMES**2}, {"label": "a"}])
def test_the_signal_is_found_beside_times_and_labels(run, others):
    summary = json.loads(run({**others, "y": VOLTS}, "--json")[1])
    assert (summary["column"], summary["rows"]) == ("y", 200)
    assert summary["noise_sd"] == pytest.approx(1, abs=0.15)


def test_two_signals_need_a_choice(run):
    columns = {"left": VOLTS, "right": -VOLTS}
    status, _, err = run(columns)
    assert status == 2 and "--column" in err and "'left', 'right'" in err
    assert "'right'" in run(columns, "--column", "right", "--out", "clean.csv")[1]
    assert pl.read_csv("clean.csv")["posterior_mean"].to_numpy() == pytest.approx(
        ps.denoise(-VOLTS)
    )


def test_times_are_never_taken_for_the_signal(run):
    assert run({"time": TIMES, "volts": np.full(200, np.nan)})[0] == 2


@pytest.mark.parametrize("others", [{}, {"time": TIMES}])
def test_missing_samples_are_named_and_nothing_is_written(run, others, tmp_path):
    gappy = np.where(np.isin(np.arange(200), [9, 50, 51]), np.nan, VOLTS)
    status, _, err = run({**others, "volts": gappy}, "--out", "clean.csv")
    assert status == 2 and not (tmp_path / "clean.csv").exists()
    assert "trace.csv, row 10 (line 11), column 'volts': 3 samples (10, 51-52) are missing" in err


def test_times_with_a_gap_get_a_note_and_times_out_of_order_an_error(run):
    assert "first at row 101" in run({"time": TIMES + (TIMES >= 2), "volts": VOLTS})[1]
    status, _, err = run({"time": TIMES % 2, "volts": VOLTS})
    assert status == 2 and "row 101" in err and "out of order" in err


def test_dates_out_of_order_are_an_error_too(run):
    dates = (np.datetime64("2020-01-01") + np.arange(200) % 150).astype(str)
    status, _, err = run({"date": dates, "volts": VOLTS})
    assert status == 2 and "row 151" in err


def test_a_short_signal_gives_valid_json(run):
    assert json.loads(run({"volts": VOLTS[:3]}, "--json")[1])["noise_sd"] is None


@pytest.mark.parametrize(
    "options",
    [["--out", "trace.csv"], ["--level", "95"], ["--noise-sd", "-1"], ["--column", "amps"]],
)
def test_bad_options_exit_2(run, options):
    status, out, err = run({"volts": VOLTS}, *options)
    assert (status, out) == (2, "") and err.startswith("priorsmith: ")
