"""However a long run ends early, it says why, and leaves earlier output as it was."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import priorsmith as ps
from priorsmith import progress
from priorsmith.cli import main
from priorsmith.execution.engines.local import Local

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
SCRIPT = """
import resource, sys, time
from priorsmith.execution.batches import stream
from priorsmith.io import writing
from priorsmith.cli import main
stream.BATCH_ROWS, stream.BATCH_BYTES = 1000, 40_000
{}
sys.exit(main(sys.argv[1:]))
"""
STALL = """
blocks, seen = writing._blocks, []
def stalled(table, header):
    seen.append(header)
    for _ in range(600 * (len(seen) > 6)):  # a signal that comes just before a sleep waits for it
        time.sleep(0.1)
    return blocks(table, header)
writing._blocks = stalled
"""


@pytest.fixture
def run(tmp_path, effects):
    effects().write_csv(tmp_path / "in.csv")
    (tmp_path / "spool").mkdir()

    def start(out, setup=""):
        if out != "-":
            (tmp_path / out).write_text("earlier")
        command = [sys.executable, "-c", SCRIPT.format(setup), "apply", "normal(0, 1)", "in.csv"]
        return subprocess.Popen(
            [*command, "--out", out],
            cwd=tmp_path,
            env={**os.environ, "TMPDIR": str(tmp_path / "spool")},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: [signal.signal(sign, signal.SIG_DFL) for sign in (signal.SIGINT, 1)],
        )

    return start


def assert_untouched(folder, out):
    assert (folder / out).read_text() == "earlier"
    assert {path.name for path in folder.rglob("*")} == {"in.csv", "spool", out}


@pytest.mark.parametrize(
    ("sign", "word"),
    [
        (signal.SIGINT, "interrupted"),
        (signal.SIGTERM, "terminated"),
        (1, "terminated"),
    ],  # 1 is SIGHUP
)
def test_a_signal_while_writing(run, tmp_path, sign, word):
    process = run("out.csv", STALL)
    while process.poll() is None and not any(tmp_path.glob("spool/*")):
        time.sleep(0.02)
    while process.poll() is None and not any(p.stat().st_size for p in tmp_path.glob(".prior*")):
        time.sleep(0.02)
    process.send_signal(sign)
    assert process.communicate(timeout=30)[1] == f"priorsmith: {word}\n"
    assert process.returncode == 128 + sign
    assert_untouched(tmp_path, "out.csv")


@pytest.mark.parametrize(
    ("out", "limit", "cause"),
    [
        ("out.csv", 1_000_000, "cannot write out.csv"),
        ("out.parquet", 500_000, "cannot write out.parquet"),
        ("out.csv", 5000, "set TMPDIR"),
    ],
)
def test_no_room_on_the_disk(run, tmp_path, out, limit, cause):
    setup = "from priorsmith.execution.batches import buckets; buckets.BUCKET_ROWS = 1000; "
    process = run(out, f"{setup}resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))")
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 2 and cause in message and "too large" in message, message
    assert_untouched(tmp_path, out)


def test_a_closed_pipe_ends_quietly(run, tmp_path):
    with run("-") as process:
        assert process.stdout.readline().startswith("id,beta,se,posterior_mean")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)
    assert not any((tmp_path / "spool").iterdir())


def test_a_bad_row_near_the_end_is_named(tmp_path, effects, batches, capsys):
    lines = effects().write_csv().splitlines()
    lines[5990], lines[10] = "bad,0.5,-1", ""
    (tmp_path / "in.csv").write_text("\n".join(lines))
    (tmp_path / "out.csv").write_text("earlier")
    assert main(["fit", str(tmp_path / "in.csv"), "--out", str(tmp_path / "out.csv")]) == 2
    assert "row 5989 (line 5991), column 'se'" in capsys.readouterr().err
    assert (tmp_path / "out.csv").read_text() == "earlier"


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(monkeypatch, capsys, terminal):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    for _ in progress.tracked(range(3), "Reading", 3):
        time.sleep(0.1)
    printed = capsys.readouterr()
    assert ("Reading" in printed.err, printed.out) == (terminal, "")


def test_more_batches_can_be_loaded_than_files_can_be_open():
    import resource

    engine, limits = Local(), resource.getrlimit(resource.RLIMIT_NOFILE)
    kept = engine.keep(engine.map(np.arange, range(400)))
    list(engine.each(kept, "Keeping"))
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        assert list(map(len, list(engine.each(kept, "Loading")))) == list(range(400))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("function", ["posterior", "log_marginal"])
def test_a_slow_update_shows_progress_from_python(monkeypatch, capsys, function):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    slow = ps.Custom(lambda theta, x: time.sleep(0.03) or -((theta - x) ** 2), x=[1.0])
    getattr(ps, function)(slow, ps.Normal(0, 1))
    assert "ing" in capsys.readouterr().err
