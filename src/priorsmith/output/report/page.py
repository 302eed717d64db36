"""Fill in the page's template, which holds its prose, and write it."""

import os
import re
from base64 import b64encode
from dataclasses import replace
from hashlib import sha256
from importlib.resources import files
from typing import Any, cast

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

import priorsmith as ps

from ...decisions.totals import Total
from ...errors import InputError, counted
from ...io.atomic import atomic_path
from ...likelihoods.vectors import Vectors
from ...results.result import Path, Result
from ...results.scoring import Question
from ..plots.canvas import shortened
from ..row_names import LabelColumns
from ..view import View, highest_and_lowest
from ..words import overall
from ..words.numbers import percent
from ..words.outcomes import overview
from .call import calls_of
from .charts import chart
from .forests import Forest
from .panels import DOUBT, WHOLE_FOREST, Panel, compared_groups, row_lines
from .table import RowTable

_MOST_PANELS = 8
# Controls, and the halves of characters that a file name which is not UTF-8 leaves behind.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


def write_report(
    result: Result,
    path: Path,
    level: float,
    threshold: float,
    title: str | None,
    label: LabelColumns,
    total: Total | None,
    command: str | None,
    table_path: str | None,
) -> None:
    result.protect(path)
    label = label if label is None or isinstance(label, str) else list(label)
    joint, result = result, result.outcome(0) if result.outcomes else result
    view, table = View(result, level, threshold, label), result.source.table
    if total is not None and len(total.rows) != result.rows:
        raise InputError("this total is of another table")
    with atomic_path(path) as temporary:
        if not view.counts.any():
            raise InputError("there is nothing to report: no row has both a value and a prior")
        options = {"level": level, "threshold": threshold, "title": title, "label": label}
        named = os.path.basename(table.name) if table is not None and table.place.file else None
        page = _render(
            title=title or named,
            command=command or calls_of(joint, total, options),
            table_path=table_path,
            joint=joint,
            **_findings(view, total),
            **_of_outcomes(joint, view),
        )
        temporary.write_text(_UNPRINTABLE.sub("�", page.lstrip()), encoding="utf-8", newline="\n")


def _findings(view: View, total: Total | None) -> dict[str, Any]:
    result, grouped = view.result, view.result.design.labels is not None
    leans = result.leaning(Question(view.level, view.threshold))
    largest = view.largest_groups(_MOST_PANELS) if grouped else []
    return {
        "view": view,
        "result": result,
        "words": view.wording,
        "whole": Panel(view),
        "panels": [Panel(view.of_group(group)) for group in largest],
        "comparison": compared_groups(view) if grouped else [],
        "lean": 0 if leans is None else leans[1],
        "total": total,
        "launches": total and _launches(view, total),
        "table": RowTable(view, None if total is None else total.rows),
    }


def _of_outcomes(joint: Result, view: View) -> dict[str, Any]:
    """What the page adds for several outcomes, of which `view` is the first."""
    if not joint.outcomes:
        return {}
    names = list(cast(Vectors, joint.data).reported)[1:]
    others = {
        name: Panel(replace(view, result=joint.outcome(name))) for name in names[:_MOST_PANELS]
    }
    lines = overview(joint, Question(view.level, view.threshold))
    return {"others": others, "overview": "\n".join(lines)}


def _launches(view: View, total: Total) -> list[dict[str, Any]]:
    """For each of the groups with most launches: its launches, and its other clear winners."""
    groups = view.groups[total.rows & (view.groups >= 0)]
    busiest = np.sort(np.argsort(-np.bincount(groups, minlength=1), kind="stable")[:_MOST_PANELS])
    found = []
    for group in busiest.tolist():
        own = view.of_group(group) if total.groups else view
        named: dict[str, Any] = {"name": view.group_name(group)}
        missed = (own.verdicts == 1) & ~total.rows
        for key, mask in (("launched", total.rows), ("missed", missed)):
            means = np.where(mask, own.mean, np.nan)
            rows, count = highest_and_lowest(means, WHOLE_FOREST), int((~np.isnan(means)).sum())
            gap = len(rows) // 2, count - len(rows)
            lines, winners = row_lines(own, rows), total.rows & (own.verdicts == 1)
            for i in np.flatnonzero(winners[rows]):
                lines[i] = lines[i]._replace(remark="Clear winner")
            named[key] = Forest.of(lines, own.shared_marks, view.wording, gap) if count else None
        found.append(named)
    return found


def _render(**context: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": counted,
        "percent": percent,
        "shortened": shortened,
        "grouped": "{:,.0f}".format,
        "minus": lambda text: re.sub(r"(?<![\w.])-(?=\d|inf)", "−", text),
    }
    style, script = (
        files(__package__).joinpath("templates", name).read_text("utf-8")
        for name in ("page.css", "table.js")
    )
    return environment.get_template("page.html").render(
        style=style,
        script=script,
        digest=b64encode(sha256(script.encode()).digest()).decode(),
        version=ps.__version__,
        sentences=overall,
        chart=chart,
        doubt=DOUBT,
        **context,
    )
