"""Tables that were selected by significance: python benchmarks/selection.py [SECTION ...]

The sections are cut, totals, thinned, average, unselected and replications. Each cell pools seeded
tables, and error is over that of an oracle that knows the prior. `replications` needs ../shared.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from harness import heading, peer, show
from scipy.special import ndtr, ndtri
from true_priors import normals

import priorsmith as ps

PRIORS = {
    "normal": ps.Normal(0, 1.2),
    "shifted": ps.Normal(0.7, 1),
    "heavy-tailed": normals([0.6, 0.3, 0.1], [0, 0, 0], [0.5, 1.2, 3]),
    "60% null": ps.Mixture([0.6, 0.4], [ps.Point(0), ps.Normal(0.5, 2)]),
    "92% null": ps.Mixture([0.92, 0.08], [ps.Point(0), ps.Normal(0, 3.5)]),
}
LARGE = {
    "about 3 se": ps.Normal(3, 0.6),
    "about 6 se": ps.Normal(6, 1),
    "4 se either way": normals([0.5, 0.5], [-4, 4], [1, 1]),
    "2 to 9 se": ps.Uniform(2, 9),
}
LITERATURES = (0, 0.2), (0.2, 0.1), (0.3, 0.3)  # the true effects' mean and sd
BIASES = {  # a study's chance of being seen, by its z; and any cut that the fit is told of
    "3 times": (lambda z: np.where(z > 1.96, 1, 1 / 3), None),
    "10 times": (lambda z: np.where(z > 1.96, 1, 0.1), None),
    "10 times, either sign": (lambda z: np.where(np.abs(z) > 1.96, 1, 0.1), None),
    "only those": (lambda z: z > 1.96, None),
    "only those, stated": (lambda z: z > 1.96, 0.05),
    "5 times, from z = 1.5": (lambda z: np.where(z > 1.5, 1, 0.2), None),
    "10 times, smoothly": (lambda z: 0.1 + 0.9 * ndtr((z - 1.7) / 0.5), None),
}


def selected(prior, size, count, p, sides=2, chance=0.0, seed=0):
    """`count` tables of `size` rows. Rows that miss the two-sided `p` are kept with this chance."""
    rng, kept = np.random.default_rng([2028, seed, size]), np.empty((3, 0))
    while kept.shape[1] < size * count:
        theta, se = prior.rvs(50_000, rng), np.exp(rng.uniform(-0.5, 0.5, 50_000))
        estimate = rng.normal(theta, se)
        z = np.abs(estimate / se) if sides == 2 else estimate / se
        seen = (z > -ndtri(p / 2)) | (rng.random(len(z)) < chance)
        kept = np.hstack([kept, np.array([theta, estimate, se])[:, seen]])
    theta, estimate, se = kept[:, : size * count]
    return theta, ps.Estimates(estimate, se), np.arange(size * count) // size


def scored(theta, data, prior, found):
    """Coverage, error and the share of calls that are wrong."""
    mean, called = found["posterior_mean"], found["svalue"] < 0.05
    covered = (found["posterior_lower"] <= theta) & (theta <= found["posterior_upper"])
    error = np.mean((mean - theta) ** 2) / np.mean((ps.posterior(data, prior).mean() - theta) ** 2)
    return f"{covered.mean():.3f} / {error:.2f} / {np.mean((theta * mean)[called] <= 0):.1%}"


def on_cut():
    heading("Cut tables: coverage / error / wrong calls", "rows", "cut", *PRIORS)
    cuts = [(0.05, 2, None), (0.05, 1, None), (5e-4, 2, None), (0.02, 1, None), (0.05, 2, 1)]
    for size, count in ((50, 24), (300, 6)):
        for seed, (p, sides, decimals) in enumerate(cuts):
            cells = []
            for prior in PRIORS.values():
                theta, data, tables = selected(prior, size, count, p, sides, seed=seed)
                if decimals:
                    data = ps.Estimates(data.estimate.round(decimals), data.se.round(decimals))
                cells.append(scored(theta, data, prior, ps.fit(data, by=tables).columns()))
            kind = ", positive" * (sides == 1) + ", rounded" * bool(decimals)
            show(size, f"p < {p:g}{kind}", *cells)


def on_totals():
    heading("Winners alone: tables whose interval holds the total / its ratio", "rows", *PRIORS)
    for size, count in ((15, 100), (58, 60)):
        cells = []
        for prior in PRIORS.values():
            theta, data, tables = selected(prior, size, count, 0.05, sides=1, seed=10)
            total, truths = ps.fit(data, by=tables).total(), np.bincount(tables, theta)
            held = [own.lower < truths[i] < own.upper for i, own in total.groups.items()]
            cells.append(f"{np.mean(held):.2f} / {total.estimate / theta.sum():.2f}")
        show(size, *cells)


def on_thinned():
    title = "400 rows, significant ones ten times as likely: coverage / error / wrong calls"
    heading(title, "favoured", "method", *PRIORS)
    for sides in (2, 1):
        rows = {"default": [], 'selection="none"': [], "metafor's selmodel": []}
        for prior in PRIORS.values():
            theta, data, tables = selected(prior, 400, 6, 0.05, sides, chance=0.1, seed=20)
            default, plain = (ps.fit(data, by=tables, selection=s) for s in (None, "none"))
            found = [default.columns(), plain.columns(), selmodel(data, tables, sides)]
            for cells, own in zip(rows.values(), found, strict=True):
                cells.append(scored(theta, data, prior, own) if own else "not run")
        for method, cells in rows.items():
            show("either sign" if sides == 2 else "positive", method, *cells)


def selmodel(data, tables, sides):
    """Posteriors under the normal prior of a step-function model that is told the true step."""
    found = peer(f"metafor-selmodel-{sides}", {**data.columns, "group": tables})
    return found and ps.apply(ps.Normal(found["mean"], found["sd"]), data).columns()


def literatures(chance, size, count):
    """Meta-analyses whose studies are seen with a chance that depends on z; and their averages."""
    rng, columns = np.random.default_rng([2028, size]), []
    for mean, sd in LITERATURES:
        se = rng.uniform(0.1, 0.4, 30 * size * count)
        estimate = rng.normal(mean, np.hypot(sd, se))
        seen = np.flatnonzero(rng.random(len(se)) < chance(estimate / se))[: size * count]
        columns.append([estimate[seen], se[seen]])
    return ps.Estimates(*np.hstack(columns)), np.repeat(np.array(LITERATURES)[:, 0], count)


def averages(data, size, selection=None):
    """The limits of each table's average, and whether it was corrected."""
    fit = ps.fit(data, by=np.arange(len(data)) // size, selection=selection)
    lower, upper = fit.overall().filter(term="average").select("lower", "upper").to_numpy().T
    found = fit.fitted_prior.selection
    return lower, upper, found.probability > 0.5 if found else np.zeros(len(lower), bool)


def on_average():
    sizes = {10: 100, 20: 100, 50: 100, 100: 30, 300: 20}
    title = "The average's coverage: all tables (share corrected: those / the rest)"
    heading(title, "favoured", *(f"{size} rows" for size in sizes))
    for name, (chance, stated) in BIASES.items():
        cells = []
        for size, count in sizes.items():
            data, truth = literatures(chance, size, count)
            lower, upper, corrected = averages(data, size, stated)
            held = (lower < truth) & (truth < upper)
            parts = (
                f"{held[own].mean():.2f}" if own.sum() > 9 else "-"
                for own in (corrected, ~corrected)
            )
            cells.append(f"{held.mean():.2f} ({corrected.mean():.0%}: {' / '.join(parts)})")
        show(name, *cells)
    cells = []
    for size, count in sizes.items():
        data = literatures(np.ones_like, size, count)[0]
        wary, trusting = (np.diff(averages(data, size, own)[:2], axis=0) for own in (None, "none"))
        cells.append(f"{np.median(wary / trusting):.2f} / {wary.mean() / trusting.mean():.2f}")
    show('none: median / mean width over selection="none"', *cells)


def on_unselected():
    priors = {"normal": PRIORS["normal"], "92% null": PRIORS["92% null"], **LARGE}
    heading('Unselected tables: error over that with selection="none"', "rows", *priors)
    for size, count in ((8, 300), (30, 80), (300, 10)):
        cells = []
        for prior in priors.values():
            theta, data, tables = selected(prior, size, count, 1.0, seed=30)
            means = (ps.fit(data, by=tables, selection=s).posterior.mean() for s in (None, "none"))
            errors = [np.mean((mean - theta) ** 2) for mean in means]
            cells.append(f"{errors[0] / errors[1]:.3f}")
        show(size, *cells)


def on_replications():
    table = pl.read_csv(Path(__file__).parents[2] / "shared/data/replicated/replications.csv")
    data, truth = ps.Estimates(table["estimate"], table["se"]), table["truth"].to_numpy()
    heading("143 published studies, against their replications", "method", "error")
    for method, mean in {
        "as published": data.estimate,
        'selection="none"': ps.fit(data, selection="none").posterior.mean(),
        "metafor's selmodel": table["peer_plain"].to_numpy(),
        "default": ps.fit(data).posterior.mean(),
    }.items():
        show(method, f"{np.mean((mean - truth) ** 2) - table['truth_variance'].mean():.4f}")


if __name__ == "__main__":
    for section in sys.argv[1:] or (
        "cut",
        "totals",
        "thinned",
        "average",
        "unselected",
        "replications",
    ):
        globals()[f"on_{section}"]()
