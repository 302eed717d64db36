"""How often the interval for the launched winners' total holds the truth, in simulated archives.

python benchmarks/total_coverage.py [ARCHIVES] [FAMILY [METHOD]]
"""

import sys

import numpy as np

import priorsmith as ps

TRUTHS = {
    "normal": lambda rng, n: rng.normal(0, 1, n),
    "narrow": lambda rng, n: rng.normal(-0.1, 0.3, n),
    "heavy-tailed": lambda rng, n: 0.5 * rng.standard_t(3, n),
    "mostly-null": lambda rng, n: rng.normal(0.5, 2, n) * (rng.random(n) < 0.2),
    "skewed": lambda rng, n: rng.exponential(1, n) - 0.8,
    "two-humped": lambda rng, n: rng.normal(np.where(rng.random(n) < 0.3, 2, -0.5), 0.3),
}


def archive(rng, truth, tests, options):
    """Whether the interval holds the truth; the true, corrected and naive totals."""
    launched = np.zeros(tests, bool)
    while not launched.any():
        theta, se = truth(rng, tests), np.exp(rng.uniform(np.log(0.5), np.log(2), tests))
        estimate = rng.normal(theta, se)
        launched = estimate > 1.96 * se
    total = ps.fit(ps.Estimates(estimate, se), *options).total(launched)
    true = theta[launched].sum()
    return total.lower <= true <= total.upper, true, total.estimate, total.naive


def main(archives="200", *options):
    print("truth          tests  coverage  mean total: true  corrected    naive")
    for tests in (20, 200, 2000):
        for seed, (name, truth) in enumerate(TRUTHS.items()):
            rng = np.random.default_rng([seed, tests])
            found = [archive(rng, truth, tests, options) for _ in range(int(archives))]
            covered, true, corrected, naive = np.mean(found, axis=0)
            print(f"{name:<13} {tests:>6} {covered:>9.2f} {true:>17.1f} {corrected:>10.1f}", end="")
            print(f" {naive:>8.1f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
