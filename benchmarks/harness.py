"""Timing, and running the R peers under caps. They need Rscript on PATH; see docs/benchmarks.md."""

import json
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import polars as pl

PEER_SECONDS = 200
PEER_BYTES = 12 << 30


def best_time(work, budget=1.0):
    """The quickest of several runs, after one to warm up unless it is slow."""
    times = []
    while len(times) < 2 or (sum(times) < budget and len(times) < 40):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        if times[0] > 5:
            break
    return min(times)


def peer(job, columns):
    """What peers.R gives for a job on these columns; None without R, or past a cap."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "in.csv"), Path(folder, "out.json")
        pl.DataFrame(columns).write_csv(given)
        try:
            subprocess.run(
                ["Rscript", Path(__file__).with_name("peers.R"), job, given, found],
                check=True,
                capture_output=True,
                timeout=PEER_SECONDS,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES)),
            )
        except subprocess.SubprocessError:
            return None
        return json.loads(found.read_text())


def show(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title, *names):
    print(f"\n## {title}\n")
    show(*names)
    show(*["---"] * len(names))


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
