"""The default against known truths: python benchmarks/honesty.py [estimates] [rates] [batting]

Each cell pools many seeded tables. The oracle knows the true prior. `batting` needs ../shared.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from harness import heading, peer, show
from true_priors import EFFECTS, RATES, estimates

import priorsmith as ps

REPEATS = {8: 1000, 30: 400, 200: 100, 2000: 15, 100_000: 2}
PEER_ROWS = 4000  # the slower peers take the first tables of a cell, up to this many rows


def ours(data, tables, *family):
    columns = ps.fit(data, *family, by=tables).columns()
    return {name: columns[f"posterior_{name}"] for name in ("mean", "lower", "upper")} | columns


def scores(theta, found, oracle):
    """Coverage; and the interval score and squared error, each over the oracle's."""
    rows = len(found["mean"])

    def raw(mean, lower, upper):
        truth, (mean, lower, upper) = (
            theta[:rows],
            (np.array(a, float)[:rows] for a in (mean, lower, upper)),
        )
        miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
        return np.array(
            [np.mean(miss == 0), np.mean(upper - lower + 40 * miss), np.mean((mean - truth) ** 2)]
        )

    best = raw(*(oracle[f"posterior_{name}"] for name in ("mean", "lower", "upper")))
    return raw(found["mean"], found["lower"], found["upper"]) / [1, *best[1:]]


def on_estimates():
    worst, signs = defaultdict(list), []
    heading("Estimates: coverage / interval score / squared error", "true prior", *REPEATS)
    for number, (name, prior) in enumerate(EFFECTS.items()):
        cells = []
        for rows, repeats in REPEATS.items():
            theta, data = estimates(
                prior, rows * repeats, np.random.default_rng([2027, number, rows])
            )
            tables, oracle = np.arange(len(theta)) // rows, ps.apply(prior, data).columns()
            some = slice(max(PEER_ROWS // rows, 1) * rows)
            columns = {**data[some].columns, "group": tables[some]}
            found = {
                "default": ours(data, tables),
                "NPMLE": ours(data[some], tables[some], "nonparametric"),
                "ashr": peer("ash-posteriors", columns),
                # It builds a matrix of rows by rows.
                "metafor": peer("metafor-posteriors", columns) if rows <= 2000 else None,
            }
            for method, own in found.items():
                if own:
                    worst[method, rows].append(scores(theta, own, oracle))
            cells.append("{:.3f} / {:.2f} / {:.3f}".format(*worst["default", rows][-1]))
            if name == "sparse":
                called = found["default"]["svalue"] < 0.05
                wrong = (theta * found["default"]["mean"])[called] <= 0
                signs.append(f"{wrong.mean():.1%} of {called.sum():,}")
        show(name, *cells)
    heading("The worst of each, over those priors", "method", *REPEATS)
    for method in ("default", "ashr", "metafor", "NPMLE"):
        found = [np.array(worst[method, rows]) for rows in REPEATS]
        show(
            method,
            *(
                f"{a[:, 0].min():.3f} / {a[:, 1].max():.2f} / {a[:, 2].max():.2f}"
                if len(a)
                else "not run"
                for a in found
            ),
        )
    heading("Calls at svalue < 0.05 that are null or of the wrong sign", "", *REPEATS)
    show("90% nulls", *signs)


def on_rates():
    heading("Counts, proportions and variances: coverage", "truth", *REPEATS)
    for number, (name, simulate) in enumerate(RATES.items()):
        cells = []
        for rows, repeats in REPEATS.items():
            size = rows * max(repeats // 2, 1)
            theta, data = simulate(size, np.random.default_rng([2027, number, rows]))
            low, high = ps.fit(data, by=np.arange(size) // rows).posterior.interval(0.95)
            cells.append(f"{np.mean((low <= theta) & (theta <= high)):.3f}")
        show(name, *cells)


def on_batting():
    heading("Forecasts of batting", "data", "prior", "covariates", "error", "weighted", "log score")
    for name in ("batting_halves", "batting_seasons"):
        table = pl.read_csv(Path(__file__).parents[2] / "shared" / "data" / f"{name}.csv")
        hits, tries = table["hits_next"].to_numpy(), table["at_bats_next"].to_numpy()
        for covariates in (None, ["log(at_bats)", "pitcher"]):
            for family in (("beta", "ml2"), ("auto",)):
                posterior = ps.fit(table, *family, covariates=covariates).posterior[tries > 0]
                next_ = ps.Proportions(hits[tries > 0], tries[tries > 0])
                squares = (posterior.mean() - next_.raw) ** 2
                errors = [np.sqrt(np.average(squares, weights=w)) for w in (None, next_.trials)]
                score = ps.log_marginal(next_, posterior).mean()
                show(
                    name,
                    family[0],
                    "yes" if covariates else "no",
                    *(f"{e:.5f}" for e in errors),
                    f"{score:.4f}",
                )


if __name__ == "__main__":
    for section in sys.argv[1:] or ("estimates", "rates", "batting"):
        {"estimates": on_estimates, "rates": on_rates, "batting": on_batting}[section]()
