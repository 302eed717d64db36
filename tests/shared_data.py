"""Real data and peers' answers, which live beside the checkout. Tests skip without them."""

import json
from functools import cache
from pathlib import Path

import polars as pl
import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
DATA = ROOT.parent / "shared" / "data"


def shared_path(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs ../shared/data/{name}")
    return DATA / name


def shared_table(name):
    return pl.read_csv(shared_path(f"{name}.csv"), infer_schema_length=None)


@cache
def reference():
    return json.loads(shared_path("reference.json").read_text())["results"]
