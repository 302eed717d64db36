"""The table of bounds, and the commands robust, robustify, ess and sample."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import priorsmith as ps
from priorsmith.cli import main

PRIOR = f"normal(0, {2.19**0.5})"


@pytest.fixture
def rows(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("id,estimate,se\n001,1,1\n002,4,1\n003,,1\n004,-2.1,1\n")
    return str(path)


def printed(capsys, *arguments):
    assert main(arguments) == 0
    return capsys.readouterr().out


def test_the_table_keeps_the_input_and_adds_bounds_and_a_sentence(rows, tmp_path, capsys):
    out = str(tmp_path / "out.csv")
    summary = printed(
        capsys,
        "robust",
        rows,
        "--prior",
        PRIOR,
        "--epsilon",
        "0.2",
        "--between",
        "-inf:0",
        "--out",
        out,
    )
    table = pl.read_csv(out, schema_overrides={"id": pl.String})
    assert table["id"].to_list() == ["001", "002", "003", "004"]
    assert table["mean_lowest"][:2].to_list() == pytest.approx([0.50565051698, 2.4265039349])
    assert table["prob_between_highest"][:2].to_list() == pytest.approx(
        [0.39524896353, 0.00229436769]
    )
    assert table["decision"].to_list() == ["undecided", "above", None, "below"]
    margin = (0.05 - 0.00045942846132) * 0.01819177005  # against an atom at 0, the worst there is
    assert table["flip_epsilon"][1] == pytest.approx(margin / (margin + 0.95 * stats.norm.pdf(4)))
    assert table["statement"][1].startswith(
        "The effect is above 0 with at least 95% probability, and that holds unless more than 87%"
    )
    assert table["statement"][2] is None and "missing" in table["note"][2]
    assert "still decided whatever that 20% is: 1." in " ".join(summary.split())


def test_with_no_prior_the_default_fit_is_the_base(rows, capsys):
    found = json.loads(printed(capsys, "robust", rows, "--json", "--shape", "unimodal"))
    means = ps.fit(rows).posterior.mean()
    assert found["family"] == "auto" and found["mean_lowest"][2] is None
    for row in (0, 1, 3):
        assert found["posterior_mean"][row] == pytest.approx(means[row])
        assert found["mean_lowest"][row] < means[row] < found["mean_highest"][row]


def test_pooled_rows_give_one_answer_and_never_overwrite_their_file(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("estimate,se\n3,2\n5,2\n3.5,2\n4.5,2\n")
    result = ps.sensitivity(path, ps.Normal(0, 2.19**0.5), 0.2, pooled=True)
    assert result.table()["mean_highest"].to_list() == pytest.approx([4.5387975117])
    with pytest.raises(ps.InputError, match="input file"):
        result.write(path)


def test_a_rate_needs_a_threshold_to_be_decided():
    result = ps.sensitivity(ps.Counts([30, 2], 10), ps.Gamma(2, rate=2))
    assert "decision" not in result.table().columns and "Give a threshold" in str(result)
    assert result.table(threshold=1)["decision"].to_list() == ["above", "below"]
    assert result.statements(threshold=1)[1].startswith("The rate is below 1 ")


def test_a_long_table_shows_its_most_fragile_decisions():
    x = np.linspace(0, 6, 61)
    result = ps.sensitivity(ps.Estimates(x, 1), ps.Normal(0, 1))
    weakest = np.flatnonzero(x / 2 > 1.6449 * 0.5**0.5)[0]
    assert str(result).split("Row ")[1].startswith(f"{weakest + 1} ")


def test_the_likeliest_member_is_saved_for_use(rows, tmp_path, capsys):
    saved = str(tmp_path / "prior.json")
    found = json.loads(
        printed(capsys, "robust", rows, "--prior", PRIOR, "--ml2", "--save", saved, "--json")
    )
    assert ps.apply(ps.load(saved), rows).log_likelihood == pytest.approx(found["log_likelihood"])


def test_a_robust_prior_is_worth_fewer_trials(tmp_path, capsys):
    saved = str(tmp_path / "prior.json")
    printed(capsys, "robustify", "beta(12, 28)", "--save", saved)
    assert ps.load(saved).mean() == pytest.approx(0.8 * 0.3 + 0.2 * 0.5)
    assert "40 by ELIR" in printed(capsys, "ess", "beta(12, 28)")
    assert 1 < json.loads(printed(capsys, "ess", saved, "--json"))["moments"] < 10


def test_a_column_of_raw_values_gives_the_t_interval(tmp_path, capsys):
    path = tmp_path / "values.csv"
    path.write_text("name,mg\na,4.2\nb,5.1\nc,3.8\nd,NA\ne,6.0\nf,5.5\ng,4.9\n")
    found = json.loads(printed(capsys, "sample", str(path), "--json"))
    assert (found["mu"]["lower"], found["mu"]["upper"]) == pytest.approx(
        (4.0630253296, 5.7703080038)
    )
    assert found["notes"] == ["left out 1 row with no value"]
    conjugate = printed(capsys, "sample", str(path), "--prior", "normal-inverse-gamma(4, 2, 3, 2)")
    assert "4.688" in conjugate and "before the data" in conjugate


def test_a_totals_row_is_not_a_value(tmp_path, capsys):
    path = tmp_path / "values.csv"
    path.write_text("name,mg\na,4.2\nb,5.1\nc,3.8\nTotal,13.1\n")
    found = json.loads(printed(capsys, "sample", str(path), "--json"))
    assert found["count"] == 3 and "Row 4 looks like a total" in found["notes"][0]
    assert json.loads(printed(capsys, "sample", str(path), "--json", "--keep-totals"))["count"] == 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["robust", "ROWS", "--epsilon", "10"], "epsilon"),
        (["robust", "ROWS", "--level", "95"], "level"),
        (["robust", "ROWS", "--pooled"], "supply one"),
        (["robust", "ROWS", "--ml2"], "--prior"),
        (["robust", "ROWS", "--save", "prior.json"], "--ml2"),
        (["robust", "ROWS", "--prior", PRIOR, "--between", "2:1"], "low below high"),
        (["robust", "ROWS", "--prior", PRIOR, "--out", "ROWS"], "input file"),
        (["robust", "ROWS", "--prior", PRIOR, "--ml2", "--pooled", "--out", "ROWS"], "same"),
        (["sample", "ROWS"], "--column"),
        (["sample", "ROWS", "--column", "se"], "improper"),
        (["sample", "ROWS", "--prior", "flat"], "--prior"),
        (["ess", PRIOR], "se"),
    ],
)
def test_bad_input_exits_2_with_its_cause(arguments, cause, rows, capsys):
    assert main([rows if word == "ROWS" else word for word in arguments]) == 2
    assert cause in capsys.readouterr().err


def test_a_statement_names_the_scale_of_its_figures():
    bounds = ps.sensitivity({"HR": [0.5, 0.9], "se": [0.1, 0.2]}, ps.Normal(0, 1))
    assert bounds.statements()[0].startswith("The log hazard ratio is below 0 ")
