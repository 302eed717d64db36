"""Time bounds on the posterior mean, and conflict scores, against the default fit with its table.

Run: python benchmarks/robust_speed.py [ROWS]
"""

import sys
import time

import numpy as np

import priorsmith as ps


def tables(rows):
    generator = np.random.default_rng(0)
    se = np.exp(generator.uniform(np.log(0.3), np.log(3), rows))
    noise, nonzero = se * generator.normal(size=rows), generator.random(rows) < 0.2
    yield "sparse effects", ps.Estimates(nonzero * 1.5 * generator.standard_t(5, rows) + noise, se)
    yield "normal effects", ps.Estimates(generator.normal(1, 2, rows) + noise, se)
    yield "two humps", ps.Estimates(generator.choice([-3, 3], rows) + noise, se)
    exposure = generator.uniform(1, 50, rows)
    yield "counts", ps.Counts(generator.poisson(exposure * generator.gamma(2, 0.2, rows)), exposure)
    trials = generator.integers(1, 300, rows)
    yield (
        "proportions",
        ps.Proportions(generator.binomial(trials, generator.beta(3, 20, rows)), trials),
    )


def best(job, prepare):
    """The shortest of three runs, each on a fresh input, since results keep what they compute."""
    times = []
    for _ in range(3):
        given = prepare()
        start = time.perf_counter()
        job(given)
        times.append(time.perf_counter() - start)
    return min(times)


def measure(name, data):
    fit = ps.fit(data)
    fitting = best(lambda rows: ps.fit(rows).table(), lambda: data)
    cells = [f"{fitting:.3f} s", f"{best(ps.calibration, lambda: ps.fit(data)):.3f} s"]
    for shape in ("any", "unimodal", "symmetric"):
        doubt = ps.Contaminated(fit, 0.1, shape)
        seconds = best(lambda own: ps.posterior_range(data, own).mean(), lambda doubt=doubt: doubt)
        cells.append(f"{seconds:.3f} s ({seconds / fitting:.1f}x)")
    print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    print("| Data | Fit and table | Conflict | Any | Unimodal | Symmetric |\n" + "|---" * 6 + "|")
    for name, data in tables(int(sys.argv[1]) if sys.argv[1:] else 100_000):
        measure(name, data)
