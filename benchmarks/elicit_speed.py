"""Time elicitation beside PreliZ, from a cold start and warm.

PreliZ needs an environment of its own:

    python -m venv .peers/preliz
    .peers/preliz/bin/pip install preliz==0.24.0 "arviz<1" "pytensor<2.37" "matplotlib<3.11"
    PRELIZ_PYTHON=.peers/preliz/bin/python python benchmarks/elicit_speed.py

Each figure is the best of several runs. Without PRELIZ_PYTHON only priorsmith is timed.
"""

import os
import subprocess
import sys
import time

OURS = "import priorsmith as ps; q = lambda *values: dict(zip((0.25, 0.5, 0.75), values))"
THEIRS = "import preliz as pz"
ENTROPY = "mass=0.9, tie_break='entropy'"  # the problem that PreliZ's maxent solves
CASES = {
    "normal, quartiles": ("'normal', quantiles=q(-1, 0, 1)", "quartile(pz.Normal(), -1, 0, 1"),
    "normal, skewed quartiles": (
        "'normal', quantiles=q(1, 2, 10)",
        "quartile(pz.Normal(), 1, 2, 10",
    ),
    "Cauchy, quartiles": ("'cauchy', quantiles=q(-1, 0, 1)", "quartile(pz.Cauchy(), -1, 0, 1"),
    "gamma, quartiles": ("'gamma', quantiles=q(2, 4, 7)", "quartile(pz.Gamma(), 2, 4, 7"),
    "beta, quartiles": ("'beta', quantiles=q(.1, .2, .35)", "quartile(pz.Beta(), .1, .2, .35"),
    "normal, interval": (f"'normal', interval=(1, 10), {ENTROPY}", "maxent(pz.Normal(), 1, 10, .9"),
    "gamma, interval": (f"'gamma', interval=(1, 10), {ENTROPY}", "maxent(pz.Gamma(), 1, 10, .9"),
    "beta, interval": (f"'beta', interval=(.1, .4), {ENTROPY}", "maxent(pz.Beta(), .1, .4, .9"),
    "half-normal, interval": (
        f"'half-normal', interval=(0, 3), {ENTROPY}",
        "maxent(pz.HalfNormal(), 0, 3, .9",
    ),
}


def cold(python, setup, call, runs=3):
    """Seconds from starting the interpreter to its exit with the prior made."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run([python, "-c", f"{setup}\n{call}"], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def warm(python, setup, calls):
    """Seconds for each call, in one process that has already made it."""
    script = (
        f"{setup}\nimport timeit\nfor call in {calls!r}:\n"
        "    print(min(timeit.repeat(call, globals=globals(), number=1, repeat=50)))"
    )
    done = subprocess.run([python, "-c", script], check=True, capture_output=True, text=True)
    return [float(word) for word in done.stdout.split()[-len(calls) :]]


def timings(python, setup, calls):
    rows = {f"warm: {name}": t for name, t in zip(CASES, warm(python, setup, calls), strict=True)}
    for name, call in zip(CASES, calls, strict=True):
        if name.startswith("gamma"):
            rows[f"cold: {name}"] = cold(python, setup, call)
    return rows


def main():
    ours = timings(sys.executable, OURS, [f"ps.elicit({call})" for call, _ in CASES.values()])
    theirs = {}
    if python := os.environ.get("PRELIZ_PYTHON"):
        theirs = timings(python, THEIRS, [f"pz.{call}, plot=False)" for _, call in CASES.values()])
    print("| Call | priorsmith, ms | PreliZ, ms | Ratio |\n|---|---|---|---|")
    for name, seconds in ours.items():
        beside = f"{1e3 * theirs[name]:.2f} | {theirs[name] / seconds:.1f}" if theirs else "- | -"
        print(f"| {name} | {1e3 * seconds:.2f} | {beside} |")


if __name__ == "__main__":
    main()
