import html
import inspect
import os
import re
import shlex
import shutil

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from samples import SEVEN, TEN, rates, sparse
from shared_data import EXAMPLES

import priorsmith as ps
from priorsmith.cli import main
from priorsmith.execution.batches import stream
from priorsmith.output.report.call import OPTIONS, command_line

BCG = str(EXAMPLES / "bcg.csv")
ARMS = {"treated_events": "events_vacc", "treated_size": "n_vacc"}
ARMS |= {"control_events": "events_ctrl", "control_size": "n_ctrl"}


def page_of(result, tmp_path, **options):
    result.report(tmp_path / "report.html", **options)
    return (tmp_path / "report.html").read_text("utf-8")


def inside(page, opening):
    return html.unescape(re.search(f"<{opening}>(.*?)</", page, re.S)[1])


@pytest.mark.parametrize(
    ("make", "charts", "headline"),
    [
        (lambda: ps.apply(ps.Normal(0, 1), TEN), 4, "of 10 effects are clearly above 0"),
        (lambda: ps.apply(ps.Point(0), TEN), 4, "None of the 10 effects clearly differs from 0."),
        (lambda: ps.apply(ps.Normal(100, 15), SEVEN), 4, "All 7 effects are clearly above 0."),
        (lambda: ps.apply(ps.Normal(0, 1), ps.Estimates(5, 0)), 1, "It is not clear"),
        (lambda: ps.fit(ps.Estimates([1, np.nan, 5, 3, 0], [1, 1, 0, np.inf, 1])), 4, " 4 eff"),
        (lambda: ps.fit(BCG, covariates=["latitude"], **ARMS), 5, "ratios are clearly below 1."),
        (lambda: ps.fit(rates("counts", 90)[1], by=np.arange(90) % 2), 5, "90 rates"),
        (lambda: ps.fit(rates("proportions", 5)[1]), 5, "5 proportions"),
        (lambda: ps.fit(rates("variances", 70)[1]), 4, "70 variances"),
        (lambda: ps.fit(ps.Custom(lambda t, x: -((x - t) ** 2), x=[1, 4, 9])), 3, "3 values"),
        (lambda: ps.sensitivity(TEN, ps.Normal(0, 1)), 4, "of 10 effects"),
    ],
)
def test_every_kind_of_result_opens_with_its_finding(make, charts, headline, tmp_path):
    page = page_of(make(), tmp_path)
    assert headline in inside(page, "h1") and page.count("<figure>") >= charts
    plain = page.partition('id="data"')[0]
    assert not re.search(r"\b(nan|inf|None)\b", re.sub('src="[^"]*"|None of', "", plain))


def test_the_page_the_summary_and_the_json_count_the_verdict_column(tmp_path):
    fit, asked = ps.fit(BCG), {"level": 0.9, "threshold": 0.2}
    below = (fit.table(**asked)["verdict"] == "below").sum()
    sentence = f"{below} of 13 effects are clearly below"
    page = page_of(fit, tmp_path, **asked)
    assert inside(page, "h1") == f"{sentence} −0.2." and sentence in fit.summary(**asked)
    assert fit.to_dict(**asked)["verdicts"]["below"] == below and "Chance below −0.2" in page


def test_strong_evidence_does_not_change_the_question(tmp_path):
    estimates = np.random.default_rng(0).normal(-0.8, 0.05, 15)
    page = page_of(ps.fit(ps.Estimates(estimates, 0.05)), tmp_path)
    assert inside(page, "h1") == "All 15 effects are clearly below 0."
    assert inside(page, "strong").startswith("The average effect is −0.81")


def test_null_studies_show_no_effect_beside_their_own_intervals(tmp_path):
    frame = pl.DataFrame({"odds_ratio": np.linspace(0.8, 1.1, 10), "se": 0.3})
    page = page_of(ps.fit(frame, "normal", "reml", ratio="odds_ratio"), tmp_path)
    assert inside(page, "h1").startswith("No clear effect.")
    assert page.count('class="own"') == 10 and page.count('class="line average"') == 1
    assert re.search(r"0\.44\d* to 1\.44", page)  # 0.8 × exp(±1.96 × 0.3)


def test_groups_of_different_scales_keep_their_own_digits_and_axes(tmp_path):
    unit, z = np.repeat([500, 4e-4], 20), np.tile(np.linspace(-4, 6, 20), 2)
    frame = pl.DataFrame(
        {"metric": np.repeat(["revenue", "rate"], 20), "estimate": z * unit, "se": unit}
    )
    fit = ps.fit(frame, by="metric")
    page = page_of(fit, tmp_path, total=fit.total())
    assert "<td>0.00240</td>" in page and "<td>3,000</td>" in page
    assert "each has its own axis" in page and "All groups," not in page
    assert page.index('id="groups"') < page.index('id="total"') < page.index('class="group"')


def test_launches_and_the_winners_left_behind_are_named_beside_the_total(tmp_path):
    names, shipped = ["Banner", "Colour", "Filter", "Search"], [True, True, False, False]
    frame = pl.DataFrame({"test": names, "gain": [9.0, 1, 8, 0], "se": 1, "shipped": shipped})
    result = ps.apply(ps.Normal(0, 3), frame, estimate="gain")
    page = page_of(result, tmp_path, total=result.total("shipped"))
    section = html.unescape(re.search('id="total">(.*?)</section>', page, re.S)[1])
    assert re.findall('class="name">(.*?)<', section) == names[:3] and "total 'gain'" in section
    assert section.index("Colour") < section.index("not launched") < section.index("Filter")


@pytest.mark.parametrize(
    ("columns", "label", "names"),
    [
        ({"date": ["2021-03-04", "2021-03-05"], "ward": ["Oak", "Elm"]}, None, ["Oak", "Elm"]),
        ({"code": ["RX101", "RX102"], "site": ["Leeds", "York"]}, None, ["Leeds", "York"]),
        ({"code": ["RX101", "RX102"], "site": ["Leeds", "York"]}, "code", ["RX101", "RX102"]),
        ({"test": ["Cart", "Cart"], "arm": [1, 2]}, None, ["Cart · arm 1", "Cart · arm 2"]),
        ({"test": ["Cart", "Cart"]}, None, ["Cart (row 1)", "Cart (row 2)"]),
        ({"test": ["Cart", None], "x": [0.5, 0.25]}, "test", ["Cart", "Row 2"]),
    ],
)
def test_names_are_readable_and_distinct(columns, label, names):
    result = ps.apply(ps.Normal(0, 1), pl.DataFrame({**columns, "estimate": [2, 1], "se": 1}))
    axes = result.plot("forest", Figure().subplots(), label)
    assert [text.get_text() for text in axes.get_yticklabels()] == names


def test_a_table_too_large_for_the_page_says_where_its_rows_are(tmp_path):
    result = ps.apply(ps.Normal(0, 1), ps.Estimates(*sparse(150_000)[1:]))
    page = page_of(result, tmp_path, table_path="all.csv")
    assert len(page.encode()) < 1.5e6 and "They are all in <code>all.csv" in page
    assert f"Row {result.posterior.mean().argmax() + 1}<" in page


def test_the_command_is_quoted_for_each_shell():
    plain = ["apply", "normal(0,1)", "my data.csv", "a&b", "--level=0.9"]
    both = 'apply "normal(0,1)" "my data.csv" "a&b" --level=0.9'
    assert command_line(plain, windows=True) == command_line(plain, windows=False) == both
    paths = [r"C:\data\a.csv", r"C:\my data\(1).csv"]
    assert command_line(paths, windows=True) == r'C:\data\a.csv "C:\my data\(1).csv"'
    odd = [*paths, "it's", 'say "$x"', ""]
    assert shlex.split(command_line(odd, windows=False)) == odd


def test_the_page_is_the_same_whatever_the_users_style_and_leaves_it_alone(tmp_path):
    plain = page_of(ps.fit(TEN), tmp_path)
    with matplotlib.rc_context({"axes.facecolor": "black", "font.size": 30}):
        assert page_of(ps.fit(TEN), tmp_path) == plain
        assert matplotlib.rcParams["font.size"] == 30


def test_the_quoted_call_and_command_reproduce_the_report(tmp_path, monkeypatch):
    options = {"hyperprior": {"sd": ps.HalfNormal(0.5)}, "bounds": {"mean": (None, 0)}}
    fit = ps.fit(BCG, "normal", selection="none", **options)
    asked = {"level": 0.9, "threshold": 0.1, "label": "year"}
    page = page_of(fit, tmp_path, total=fit.total(weights="latitude"), **asked)
    (again := tmp_path / "again").mkdir()
    monkeypatch.chdir(again)
    exec(inside(page, 'pre id="command"'), {})
    assert (again / "report.html").read_text("utf-8") == page
    path = tmp_path / "my report.html"
    arguments = ["apply", "normal(0, 1)", BCG, "--report", str(path), "--level", "0.9"]
    assert main(arguments) == 0
    quoted = inside(path.read_text("utf-8"), 'pre id="command"')
    assert shlex.split(quoted) == ["priorsmith", *arguments]


def test_the_quoted_call_knows_every_option_of_a_request():
    keywords = inspect.signature(ps.fit).parameters.keys() - {"covariates"}
    assert set(OPTIONS) == keywords & vars(ps.fit(TEN, "normal", "reml").request).keys()


def test_a_report_never_replaces_the_input_or_another_output(tmp_path, capsys):
    shutil.copy(BCG, data := tmp_path / "data.csv")
    os.link(data, link := tmp_path / "link.html")
    out = tmp_path / "out.csv"
    for report in (data, link, out, tmp_path / "absent" / "r.html", "-"):
        assert main(["fit", str(data), "--out", str(out), "--report", str(report)]) == 2
    with pytest.raises(ps.InputError, match="input file"):
        ps.fit(data).report(link)
    assert data.read_bytes() == (EXAMPLES / "bcg.csv").read_bytes() and not out.exists()


def test_a_failure_leaves_the_old_report(tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(ps.InputError):
        ps.fit(TEN).report(path, level=2)
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["report.html"]


def test_a_folder_is_reported_like_one_file_or_refused_before_the_fit(
    tmp_path, monkeypatch, capsys
):
    _, x, se = sparse(300)
    frame = pl.DataFrame({"id": [f"g{i}" for i in range(300)], "estimate": x, "se": se})
    (folder := tmp_path / "parts").mkdir()
    for i, part in enumerate(frame.iter_slices(100)):
        part.write_parquet(folder / f"{i}.parquet")
    whole, parts = (page_of(ps.apply(ps.Normal(0, 1), d), tmp_path) for d in (frame, folder))
    assert re.search('id="data".*', parts)[0] == re.search('id="data".*', whole)[0]
    path = str(tmp_path / "r.html")
    assert main(["fit", str(folder), "--total", "--report", path]) == 0
    monkeypatch.setattr(stream, "MOST_WHOLE_ROWS", 299)
    monkeypatch.setattr("priorsmith.fit", None)
    assert main(["fit", str(folder), "--report", path]) == 2
    assert "the limit for that is 299" in capsys.readouterr().err
