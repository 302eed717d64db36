"""Every ```python and ```sh block in the README and the docs runs, in page order."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from shared_data import EXAMPLES, ROOT

import priorsmith as ps
from priorsmith.cli import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif ".venv" not in code:  # the README's two commands are what `.ci/run` itself runs
            done = subprocess.run(["sh", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_and_command_is_in_the_reference():
    library, commands = (
        (ROOT / "docs" / name).read_text() for name in ("api.md", "command-line.md")
    )
    assert [name for name in ps.__all__ if not re.search(rf"`{name}\b", library)] == []
    assert [name for name in COMMANDS if f"`{name}" not in commands] == []
