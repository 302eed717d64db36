"""Time everything: python benchmarks/speed.py [SECTION ...]

Sections: default, npmle, peers, groups, cliffs, features, commands, memory, and the scripts that
time the other features (elicit_speed, robust_speed, vectors, denoising, reading). With none named,
all of them run.
"""

import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_time, duration, heading, peer, show
from shapes import SHAPES, estimates, rates

import priorsmith as ps
from priorsmith.families.registry import families_for

KINDS = ("counts", "proportions", "variances")
BESIDE = ("job", "data", "rows", "ours", "peer", "ratio", "log likelihood")


def moments_of(data, family):
    """From arrays to each row's posterior mean and sd."""
    fit = ps.fit(type(data)(**data.columns), family)
    fit.posterior.mean(), fit.posterior.std()
    return fit


def table_of(data, **options):
    fit = ps.fit(type(data)(**data.columns), **options)
    fit.table()
    return fit


def beside(label, shape, data, work, job, extra=None):
    theirs, seconds = peer(job, {**data.columns, **(extra or {})}), best_time(work)
    cells = ["not run"] + [""] * 2
    if theirs:
        gain = (
            "" if theirs["loglik"] is None else f"{work().log_likelihood - theirs['loglik']:+.2f}"
        )
        cells = [duration(theirs["seconds"]), f"{theirs['seconds'] / seconds:,.0f}x", gain]
    show(label, shape, f"{len(data):,}", duration(seconds), *cells)


def default():
    heading("The default's whole table, beside ash()", *BESIDE)
    for shape in SHAPES:
        data = estimates(shape, 100_000)
        beside("default table", shape, data, partial(table_of, data), "ash")


def npmle():
    heading("The nonparametric fit, beside mixsqp", *BESIDE)
    for shape in SHAPES:
        data = estimates(shape, 100_000)
        beside("nonparametric", shape, data, partial(moments_of, data, "nonparametric"), "mixsqp")


def peers():
    heading("Beside the peers", *BESIDE)
    jobs = {"scale-mixture": "ash-normal", "unimodal": "ash-uniform", "nonparametric": "mixsqp"}
    for rows in (1000, 100_000):
        for shape in SHAPES[:7]:
            data = estimates(shape, rows)
            for family, job in jobs.items():
                if rows == 1000 or family != "nonparametric":
                    beside(family, shape, data, partial(moments_of, data, family), job)
            if rows == 1000:
                beside("default table", shape, data, partial(table_of, data), "ash-intervals")
        for kind in KINDS[:2]:
            data = rates(kind, rows)
            beside(
                "nonparametric",
                kind,
                data,
                partial(moments_of, data, "nonparametric"),
                f"mixsqp-{kind}",
            )
    for rows in (8, 100):
        data = estimates("sparse", rows)
        for family, job in jobs.items():
            beside(family, "sparse", data, partial(moments_of, data, family), job)
        beside("default table", "sparse", data, partial(table_of, data), "ash-intervals")
        beside(
            "normal ml2",
            "sparse",
            data,
            partial(table_of, data, family="normal", method="ml2"),
            "metafor",
        )


def groups():
    names = "data", "default", "normal by ml2", "peer", "the default's ratio"
    heading("10,000 groups of 20, beside a loop of metafor", *names)
    by = np.arange(200_000) // 20
    for shape in SHAPES:
        data = estimates(shape, len(by))
        theirs = peer("metafor-loop", {**data.columns, "group": by})
        ours = [
            best_time(partial(table_of, data, by=by, **options))
            for options in ({}, {"family": "normal", "method": "ml2"})
        ]
        cells = ["not run", ""]
        if theirs:
            cells = [duration(theirs["seconds"]), f"{theirs['seconds'] / ours[0]:.0f}x"]
        show(shape, *map(duration, ours), *cells)


def cliffs():
    """The dearest combinations, each against the default at its size."""
    heading("The dearest combinations", "job", "rows", "time", "times the default")
    few, many = estimates("heavy tails", 100), estimates("heavy tails", 2000)
    large, rng = estimates("heavy tails", 100_000), np.random.default_rng(0)
    counts = ps.Counts(rng.negative_binomial(11, 0.18, 100))
    proportions, sizes = rates("proportions", 100_000), rng.integers(50, 600, (2, 2000))
    events = rng.binomial(sizes, [[0.015], [0.01]])
    rare = ps.TwoArms(events[0], sizes[0], events[1], sizes[1])

    def with_df(data):
        return ps.Estimates(data.estimate, data.se * np.sqrt(rng.chisquare(4, len(data)) / 4), 4)

    def normal(theta, x, se):
        return -0.5 * ((x - theta) / se) ** 2 - np.log(se)

    def heavy(theta, x, se):
        return -2.5 * np.log1p(((x - theta) / se) ** 2 / 4) - np.log(se)

    def biased(theta, bias, x, se):
        return normal(theta + bias, x, se)

    def custom(kind, data, *arguments, **options):
        return data, lambda: ps.fit(
            kind(*arguments, x=data.estimate, se=data.se), **options
        ).table()

    laplace = ps.Estimates(few.estimate, few.se, noise="laplace")
    nested = partial(ps.fit, with_df(many), by=np.arange(2000) % 5, within=np.arange(2000) % 12)
    jobs = {
        "student-t": (few, partial(table_of, few, family="student-t")),
        "log-normal": (few, partial(table_of, rates("counts", 100), family="log-normal")),
        "logit-normal": (few, partial(table_of, rates("proportions", 100), family="logit-normal")),
        "predict under log-normal": (few, lambda: ps.fit(counts, "log-normal").predict()),
        "student-t with df": (many, partial(table_of, with_df(many), family="student-t")),
        "student-t with Laplace noise": (few, partial(table_of, laplace, family="student-t")),
        "student-t with log_se": (
            many,
            partial(table_of, many, family="student-t", covariates=["log_se"]),
        ),
        "errors on 4 df": (large, partial(table_of, with_df(large))),
        "predict with df, by and within": (many, lambda: nested().predict(se=1)),
        "TwoArms with rare events": (many, lambda: ps.fit(rare).table()),
        "Custom": custom(ps.Custom, many, normal),
        "Custom, not log-concave": custom(ps.Custom, many, heavy),
        "The same, with a covariate": custom(ps.Custom, few, heavy, covariates=few.se[:, None]),
        "Integrated": custom(ps.Integrated, few, biased, ps.Normal(0, 0.5)),
        "symmetric bounds on proportions": (
            large,
            lambda: ps.sensitivity(ps.fit(proportions), shape="symmetric").table(),
        ),
    }
    for label, (plain, work) in jobs.items():
        seconds, usual = best_time(work), best_time(partial(table_of, plain))
        show(label, f"{len(plain):,}", duration(seconds), f"{seconds / usual:.0f}")


def features():
    """Every likelihood, family and method, with its whole table."""
    sizes = (100, 1000, 10_000, 100_000, 1_000_000)
    heading("Fit and table", "data", "family", "method", *(f"{n:,} rows" for n in sizes), "per row")

    def line(name, make, family="auto", method=None, options=lambda rows: {}):
        times = []
        for rows in sizes:
            work = partial(table_of, make(rows), family=family, method=method, **options(rows))
            times.append(best_time(work, 0.2))
        show(
            name,
            family,
            method or "",
            *map(duration, times),
            f"{times[-1] / sizes[-1] * 1e6:.2f} us",
        )

    makers = {"estimates": partial(estimates, "sparse")} | {k: partial(rates, k) for k in KINDS}
    for name, make in makers.items():
        for family, own in families_for(make(10)).items():
            for method in own.methods:
                line(name, make, family, method)
    for shape in SHAPES[1:]:
        line(shape, partial(estimates, shape))
    line("t errors", lambda rows: ps.Estimates(**estimates("sparse", rows).columns, df=6))

    def covariates(rows):
        return {"covariates": np.random.default_rng(0).normal(size=(rows, 3))}

    line("3 covariates", partial(estimates, "two humps"), options=covariates)
    line("3 covariates", partial(estimates, "two humps"), "normal", "ml2", covariates)
    line("10 groups", makers["estimates"], options=lambda rows: {"by": np.arange(rows) % 10})


def commands():
    heading("Whole commands, start-up included", "command", "time")
    with tempfile.TemporaryDirectory() as folder:

        def run(label, *command):
            work = partial(subprocess.run, command, check=True, capture_output=True, cwd=folder)
            show(label, duration(best_time(work, 3)))

        for name, data in {
            "1k": estimates("sparse", 1000),
            "100k": estimates("sparse", 100_000),
            "1m": estimates("sparse", 1_000_000),
            "counts": rates("counts", 100_000),
            "trials": rates("proportions", 10),
        }.items():
            pl.DataFrame(data.columns).write_csv(Path(folder, f"{name}.csv"))
        for words in (
            "--help",
            "fit 1k.csv --out o.csv",
            "fit 1k.csv --family normal --method ml2 --save p.json",
            "fit 100k.csv --out o.csv",
            "fit 1m.csv --out o.csv",
            "fit counts.csv --out o.csv",
            "fit 100k.csv --report r.html",
            "apply p.json 100k.csv --out o.csv",
            "compare 1k.csv --families auto normal nonparametric",
            "predict counts.csv --out o.csv",
            "historical trials.csv",
            "robust 100k.csv --out o.csv",
            "export p.json --to stan",
            "elicit gamma --mean 5 --sd 3",
            "maxent --support 0 inf --mean 5",
            "denoise 100k.csv --column estimate --out o.csv",
        ):
            run(f"priorsmith {words}", sys.executable, "-m", "priorsmith", *words.split())
        if shutil.which("Rscript"):
            script = "library(ashr); d <- read.csv('1k.csv');"
            script += "write.csv(ash(d$estimate, d$se)$result, 'o.csv')"
            run("Rscript: load ashr, fit and write 1k.csv", "Rscript", "-e", script)


def memory():
    heading("Peak memory beyond the data, a million rows", "job", "MB")
    data = estimates("heavy tails", 1_000_000)
    jobs = {
        family: partial(moments_of, data, family)
        for family in ("scale-mixture", "unimodal", "nonparametric")
    }
    for label, work in {**jobs, "default table": partial(table_of, data)}.items():
        tracemalloc.start()
        work()
        show(label, round(tracemalloc.get_traced_memory()[1] / 1e6))
        tracemalloc.stop()


def script(name, *arguments):
    print(f"\n## {name}\n", flush=True)
    subprocess.run(
        [sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments], check=False
    )


OWN = default, npmle, peers, groups, cliffs, features, commands, memory
SECTIONS = {section.__name__: section for section in OWN}
SECTIONS |= {name: partial(script, name) for name in ("elicit_speed", "robust_speed", "reading")}
SECTIONS |= {name: partial(script, name, "speed") for name in ("vectors", "denoising")}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        SECTIONS[name]()
