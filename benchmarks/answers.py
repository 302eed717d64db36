"""How often the overall terms, ranks, verdicts and q-values are right, and what they cost.

python benchmarks/answers.py [average] [terms] [rows] [cost]
"""

import sys
import time

import numpy as np
import polars as pl
from harness import duration, heading, show
from scipy import stats

import priorsmith as ps

TRUTHS = {
    "normal": lambda rng, size: rng.normal(0.3, 1, size),
    "heavy-tailed": lambda rng, size: 0.3 + 0.7 * rng.standard_t(5, size),
    "skewed": lambda rng, size: rng.lognormal(0, 0.8, size),
    "half null": lambda rng, size: rng.normal(0, 3, size) * (rng.random(size) < 0.5),
    "90% null": lambda rng, size: rng.normal(1, 3, size) * (rng.random(size) < 0.1),
}
MOMENTS = {  # mean, sd and share of nulls
    "normal": (0.3, 1, 0),
    "heavy-tailed": (0.3, 0.7 * (5 / 3) ** 0.5, 0),
    "skewed": (np.exp(0.32), (np.expm1(0.64) * np.exp(0.64)) ** 0.5, 0),
    "half null": (0, 4.5**0.5, 0.5),
    "90% null": (0.1, 0.99**0.5, 0.9),
}


def fit_each(kind, *columns, **options):
    """One fit whose groups are the rows of these (tables, units) arrays."""
    tables, units = columns[0].shape
    data = kind(*(column.ravel() for column in columns))
    return ps.fit(data, by=np.repeat(np.arange(tables), units), **options)


def limits(fit, term):
    return fit.overall().filter(pl.col("term") == term).select("lower", "upper").to_numpy().T


def covers(ends, truth):
    return np.mean((ends[0] <= truth) & (truth <= ends[1]))


def knapp_hartung_width(estimate, se):
    reml = fit_each(ps.Estimates, estimate, se, family="normal", method="reml").hyperparameters
    mean, variance = (np.array([[own[k]] for own in reml.values()]) for k in ("mean", "variance"))
    weights, freedom = 1 / (se**2 + variance), se.shape[1] - 1
    scatter = (weights * (estimate - mean) ** 2).sum(1) / freedom
    return 2 * stats.t.ppf(0.975, freedom) * np.sqrt(scatter / weights.sum(1))


def average(tables=1000):
    sds = (0, 0.1, 0.2, 0.4, 1)
    title = "The default's average: coverage (width over Knapp and Hartung's)"
    heading(title, "Studies", *(f"sd {sd}" for sd in sds))
    for studies in (3, 5, 10, 20, 50):
        cells = []
        for sd in sds:
            rng = np.random.default_rng([studies, int(10 * sd)])
            se = rng.uniform(0.1, 0.4, (tables, studies))
            estimate = rng.normal(0.15, np.hypot(sd, se))
            ends = limits(fit_each(ps.Estimates, estimate, se), "average")
            ratio = np.mean(ends[1] - ends[0]) / knapp_hartung_width(estimate, se).mean()
            cells.append(f"{covers(ends, 0.15):.3f} ({ratio:.2f})")
        show(studies, *cells)


def terms(tables=300):
    heading("Coverage of the other terms", "Truth", "Rows", "average", "sd", "null_share")
    for rows, count in ((8, tables), (40, tables), (1000, tables // 3)):
        rng, size = np.random.default_rng(rows), (count, rows)
        for name, truth in TRUTHS.items():
            se = np.exp(rng.normal(0, 0.4, size))
            fit = fit_each(ps.Estimates, rng.normal(truth(rng, size), se), se)
            named = zip(("average", "sd", "null_share"), MOMENTS[name], strict=True)
            show(name, rows, *(f"{covers(limits(fit, term), true):.2f}" for term, true in named))
        trials, rate = rng.integers(20, 400, size), 0.05 * rng.lognormal(-0.125, 0.5, size)
        fits = {"rates": fit_each(ps.Counts, rng.poisson(trials * rate), trials)}
        fits["proportions"] = fit_each(ps.Proportions, rng.binomial(trials, rate), trials)
        for name, fit in fits.items():
            named = {"average": 0.05, "sd": 0.05 * np.expm1(0.25) ** 0.5}.items()
            show(
                name, rows, *(f"{covers(limits(fit, term), true):.2f}" for term, true in named), ""
            )


def rows():
    names = "Ranks covered", "Wrong verdicts", "Wrong at threshold 1", "Nulls at q < 0.05"
    heading("Ranks, verdicts and q-values", "Truth", "Rows", *names)
    for units, tables in ((20, 300), (300, 30), (10_000, 3)):
        rng, size = np.random.default_rng(units), (tables, units)
        for name, truth in TRUTHS.items():
            theta, se = truth(rng, size), np.exp(rng.normal(0, 0.4, size))
            fit = fit_each(ps.Estimates, rng.normal(theta, se), se)
            found = fit.columns(extra=["rank", "null"])
            rank = stats.rankdata(-theta + 1e-9 * rng.random(size), axis=1).ravel()
            theta, cells = theta.ravel(), [covers((found["rank_lower"], found["rank_upper"]), rank)]
            for threshold in (0, 1):
                side = fit.columns(threshold=threshold)["verdict"]
                cells.append(share((side * theta <= threshold)[side != 0]))
            cells.append(share((theta == 0)[found["qvalue"] < 0.05]))
            show(name, units, *(f"{cell:.3f}" for cell in cells))


def share(wrong):
    return wrong.sum() / max(len(wrong), 1)


def processor_time(work, *arguments, **named):
    start = time.process_time()
    work(*arguments, **named)
    return time.process_time() - start


def cost():
    heading("Processor time at 100,000 rows", "Truth", "Table", "rank", "loss", "null", "overall")
    rng = np.random.default_rng(0)
    for name, truth in TRUTHS.items():
        se = np.exp(rng.normal(0, 0.4, 100_000))
        data, times = ps.Estimates(rng.normal(truth(rng, len(se)), se), se), []
        for _ in range(3):
            fit = ps.fit(data)
            extras = [processor_time(fit.table, extra=own) for own in ((), "rank", "loss", "null")]
            times.append([*extras, processor_time(fit.overall)])
        show(name, *map(duration, np.min(times, axis=0)))
    fitting = min(processor_time(ps.fit, data[:1000]) for _ in range(5))
    prior, sizes = ps.fit(data[:1000]).prior, np.geomspace(0.05, 3, 20)
    planning = min(processor_time(ps.plan, prior, se=sizes) for _ in range(5))
    print(f"\nA plan of 20 sizes: {duration(planning)}. A fit of 1,000 rows: {duration(fitting)}.")


if __name__ == "__main__":
    for part in (average, terms, rows, cost):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
