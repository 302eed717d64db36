"""The commands give what the library gives."""

import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import priorsmith as ps
from priorsmith.cli import main
from priorsmith.cli.commands.priors import maxent
from priorsmith.elicitation.entropy.moment_constraints import FUNCTIONS


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(line, *more, status=0):
        assert main([*line.split(), *more]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return command


def test_elicit_reads_negative_numbers_and_open_ends(run):
    facts = json.loads(run("elicit normal --quartiles -3 -2 -1 --support -inf inf --json"))
    assert facts["parameters"] == pytest.approx({"loc": -2, "scale": 1 / stats.norm.ppf(0.75)})
    assert [row["achieved"] for row in facts["statements"]] == pytest.approx([0.25, 0.5, 0.75])


def test_elicit_ranks_families_and_prints_strict_json(run):
    facts = json.loads(run("elicit --interval -1 1 --mass 0.9 --json"), parse_constant=pytest.fail)
    assert {"normal", "cauchy", "laplace"} <= {ranked["family"] for ranked in facts["ranking"]}
    assert json.loads(run("elicit cauchy --quantiles 0.5=0 0.75=1 --json"))["sd"] is None


def test_beliefs_about_an_observation(run):
    assert "Beta(a=2, b=3)" in run("elicit --predictive-mean 4 --predictive-variance 6 --trials 10")


def test_maxent_takes_points_named_functions_and_a_reference(run):
    die = json.loads(run("maxent --points 1 2 3 4 5 6 --mean 4.5 --json"))
    assert (die["entropy"], *die["multipliers"]) == pytest.approx((1.6135810982, 0.37104893808))
    assert "Laplace(loc=0, scale=2)" in run("maxent --expectations abs=2")
    assert "Geometric(p=0.166667" in run("maxent --support 0 inf --integers --mean 5")
    assert "Normal(loc=1, scale=1)" in run("maxent --mean 1 --reference normal(0,1)")
    assert all(name in maxent.__doc__ for name in FUNCTIONS)


@pytest.mark.parametrize(
    "line",
    [
        "elicit weibull --mean 3 --sd 2",
        "elicit student-t --support 0 inf --quantiles 0.5=2 0.9=5",
        "elicit beta --support 0 100 --mean 30 --sd 10",
        "maxent --support 0 inf --mean 5 --quantiles 0.95=20",
        "maxent --support 0 inf --integers --mean 5",
        "maxent --mean 0 --variance 1 --expectations x^4=2",
    ],
)
def test_a_saved_prior_is_the_same_prior_and_exports_the_same(run, line):
    facts = json.loads(run(f"{line} --save prior.json --json"))
    loaded = ps.load("prior.json")
    assert {p: loaded.ppf(float(p)) for p in facts["quantiles"]} == facts["quantiles"]
    assert run("export prior.json --to stan --smooth") == run(f"{line} --to stan --smooth")


def test_experts_pool(run):
    run("elicit normal --mean 0 --sd 5 --save wide.json")
    facts = json.loads(run("pool normal(0,1) wide.json --weights 4 1 --json"))
    assert facts["sd"] ** 2 == pytest.approx(5.8)


def test_draws_are_found_among_a_samplers_columns(run, tmp_path):
    draws = np.random.default_rng(1).normal(0, 2, 400)
    rows = "".join(f"1,{i},-3.5,{draw:.17g}\n" for i, draw in enumerate(draws))
    (tmp_path / "draws.csv").write_text(f"chain,draw,lp__,mu\n{rows}")
    facts = json.loads(run("approximate draws.csv --json"))
    assert facts["parameters"] == pytest.approx({"loc": draws.mean(), "scale": draws.std()})
    assert "stand-in" in run("approximate draws.csv --to pymc")
    assert "column 'mu'" in run("approximate draws.csv --family gamma", status=2)
    run("approximate draws.csv --save draws.csv", status=2)


def test_cmdstans_comments_and_warm_up_are_not_draws(run, tmp_path):
    draws = np.random.default_rng(2).gamma(3, size=200)
    rows = "".join(f"-3.5,0.9,{draw:.17g},1\n" for draw in draws)
    (tmp_path / "output.csv").write_text(
        "# stan_version_major = 2\nlp__,accept_stat__,tau,mu\n-9,0.1,1e6,1\n"
        "# Adaptation terminated\n"
        f"# 1.1, 0.7\n{rows}# \n#  Elapsed Time: 0.01 seconds (Warm-up)\n"
    )
    facts = json.loads(run("approximate output.csv --column tau --json"))
    assert (facts["kind"], facts["mean"]) == ("Gamma", pytest.approx(draws.mean()))
    run("approximate output.csv --column tau --save output.csv", status=2)


def test_a_new_process_loads_every_kind_of_elicited_prior(run):
    run("elicit weibull --mean 3 --sd 2 --save 1.json")
    run("maxent --support 0 inf --mean 3 --quantiles 0.95=20 --save 2.json")
    run("maxent --mean 3 --variance 1 --expectations x^4=137 --support -9 9 --save 3.json")
    script = "import priorsmith as ps; print(*(ps.load(f'{i}.json').mean() for i in (1, 2, 3)))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert [*map(float, done.stdout.split())] == pytest.approx([3, 3, 3]), done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("elicit normal --quartiles 1 0 2", "out of order"),
        ("elicit normal --quantiles 20", "pairs such as"),
        ("elicit normal --quantiles 0.5=1 0.5=2", "two different"),
        ("elicit normal --mean 0 --sd 1 --json --to stan", "choose one"),
        ("maxent --mean 1", "improper"),
        ("maxent --support 0 1 --expectations __import__('os').getpid()=1", "unknown function"),
        ("maxent --points 1 2 --mean 1.5 --to stan --save prior.json", "point masses"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_writes_nothing(run, tmp_path, line, message):
    assert message in run(line, status=2)
    assert not list(tmp_path.iterdir())


def test_a_cold_start_imports_nothing_heavy():
    script = (
        "import sys; from priorsmith.cli import main\n"
        "main('elicit gamma --interval 2 10 --mass 0.9 --tie-break entropy --to stan'.split())\n"
        "assert not {'scipy.stats', 'scipy.optimize', 'polars', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
