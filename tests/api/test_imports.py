"""Each public name loads only the layers that it needs, so that commands start quickly."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("name", "unneeded"),
    [
        ("fit", ["polars", "matplotlib", "scipy.stats", "priorsmith.elicitation"]),
        ("approximate", ["polars", "priorsmith.execution"]),
    ],
)
def test_a_name_leaves_other_layers_unloaded(name, unneeded):
    script = f"import sys, priorsmith; priorsmith.{name}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "numpy" in loaded
    assert not {*unneeded} & {*loaded}
