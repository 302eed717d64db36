import io
import json
import subprocess
import sys

import polars as pl
import pytest
from shared_data import EXAMPLES

import priorsmith as ps
from priorsmith.cli import COMMANDS, main

BCG = str(EXAMPLES / "bcg.csv")


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """A command's exit code, standard output and standard error."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(words), *capfd.readouterr())


def test_the_main_job_returns_the_input_as_typed_with_posteriors(run, tmp_path):
    code, summary, _ = run(
        "fit", BCG, "--family", "normal", "--method", "ml2", "--out", "shrunk.csv"
    )
    lines = (tmp_path / "shrunk.csv").read_text().splitlines()
    given = (EXAMPLES / "bcg.csv").read_text().splitlines()
    assert code == 0
    assert all(line.startswith(f"{original},") for line, original in zip(lines, given, strict=True))
    assert pl.read_csv(tmp_path / "shrunk.csv")["posterior_mean"][0] == pytest.approx(-0.7935560782)
    assert "'se' is the standard error" in summary


def test_json_and_a_printed_table(run):
    found = json.loads(run("fit", BCG, "--family", "normal", "--method", "reml", "--json")[1])
    assert {
        "family",
        "method",
        "rows",
        "log_likelihood",
        "hyperparameters",
        "notes",
    } <= found.keys()
    assert found["hyperparameters"]["variance"] == pytest.approx(0.3132432581)
    printed = pl.read_csv(io.StringIO(run("fit", BCG, "--out", "-", "--level", "0.5")[1]))
    assert printed["posterior_upper"].to_numpy() == pytest.approx(ps.fit(BCG).posterior.ppf(0.75))


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (
            ["--hyperprior", "sd=half-normal(0.5)", "mean=flat"],
            {"hyperprior": {"sd": ps.HalfNormal(0.5), "mean": "flat"}},
        ),
        (
            ["--hyperprior", "variance=inverse-gamma(shape=3, scale=1)"],
            {"hyperprior": {"variance": ps.InverseGamma(3, 1)}},
        ),
        (
            ["--method", "ml2", "--bounds", "mean=-0.5:"],
            {"method": "ml2", "bounds": {"mean": (-0.5, None)}},
        ),
        (["--fixed", "mean=0"], {"fixed": {"mean": 0}}),
        (["--covariates", "latitude", "allocation"], {"covariates": ["latitude", "allocation"]}),
        (["--by", "allocation"], {"by": "allocation"}),
    ],
)
def test_options_mean_what_the_librarys_do(run, words, options):
    found = json.loads(run("fit", BCG, "--family", "normal", "--json", *words)[1])
    assert found["log_likelihood"] == ps.fit(BCG, "normal", **options).log_likelihood


def test_points_may_be_negative(run):
    found = json.loads(
        run("fit", BCG, "--family", "nonparametric", "--points", "-1.5,-0.5,0", "--json")[1]
    )
    assert found["hyperparameters"]["atoms"] == [-1.5, -0.5, 0]


def test_save_then_apply(run):
    run("fit", BCG, "--covariates", "latitude", "--save", "prior.json")
    table = pl.read_csv(io.StringIO(run("apply", "prior.json", BCG, "--out", "-")[1]))
    expected = ps.apply(ps.fit(BCG, covariates="latitude"), BCG).posterior.mean()
    assert table["posterior_mean"].to_numpy() == pytest.approx(expected, rel=1e-12)


def test_compare_predict_and_historical(run):
    assert "best" in run("compare", BCG, "--families", "normal", "point-normal")[1]
    batting = str(EXAMPLES / "efron_morris.csv")
    table = pl.read_csv(io.StringIO(run("predict", batting, "--next", "100")[1]))
    assert table["predicted_mean"].to_numpy() == pytest.approx(
        100 * table["posterior_mean"].to_numpy()
    )
    assert "Approximation error" in run("historical", batting)[1]


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("estimate,se\n1,1\n2,-1\n", [], "row 2 (line 3), column 'se'"),
        ("estimate,se\n1,1\nabc,1\n", [], "row 2 (line 3), column 'estimate'"),
        ("estimate,se\n", [], "no observations"),
        ("estimate,se\n1,1\n", [], "one row cannot fit a prior"),
        ("estimate,se\n1,1\n2,1\n", ["--level", "95"], "level lies between 0 and 1"),
        ("estimate,se\n1,1\n2,1\n", ["--by", "site"], "no column 'site'"),
        (
            "estimate,se\n1,1\n2,1\n",
            ["--family", "normal", "--hyperprior", "sd=exec(1)"],
            "unknown distribution",
        ),
        ("estimate,se\n1,1\n2,1\n", ["--fixed", "mean"], "NAME=VALUE"),
        ("estimate,se\n1,1\n2,1\n", ["--save", "in.csv"], "it is the input file"),
        ("estimate,se\n1,1\n2,1\n", ["--save", "out.csv"], "the same"),
        ("estimate,se\n1,1\n2,1\n", ["--nonsense"], "--nonsense"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(run, tmp_path, text, words, message):
    (tmp_path / "in.csv").write_text(text)
    code, _, error = run("fit", "in.csv", "--out", "out.csv", *words)
    assert (code, message in error) == (2, True), error
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
    assert (tmp_path / "in.csv").read_text() == text


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_help_has_an_example(run, command):
    assert f"priorsmith {command} " in run(command, "--help")[1].partition("Example")[2]


def test_help_imports_no_numerics():
    script = (
        "import sys; from priorsmith.cli import main; main(['--help']); main(['fit', '--help']);"
    )
    script += "sys.exit(bool({'numpy', 'scipy', 'polars'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
