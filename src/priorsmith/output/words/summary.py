"""A result in plain words, for people."""

from functools import partial
from operator import add
from typing import Any

import numpy as np

from ...decisions.verdicts import stated_marks
from ...display import Entries, noted, titled
from ...errors import counted
from ...estimation.fitted import FittedPrior
from ...execution.row_source import Columns
from ...execution.rows import Part
from ...results.fit import Fit
from ...results.frames import TermIntervals
from ...results.result import Result
from ...results.scoring import Question
from . import dependence, noise, outcomes, overall
from .numbers import decimals_for, figures, interval, number, percent
from .wording import Wording

_SHAPES = {
    "normal": "a single bell",
    "heavy-tailed": "a single peak with heavy tails",
    "peaked": "a sharp peak with heavy tails",
    "two-humped": "two humps",
    "flat": "flat-topped",
    "right-skewed": "skewed to the right",
    "left-skewed": "skewed to the left",
    "with-outliers": "a single bell, with outliers",
    "flexible": "irregular, so learnt from the data",
    "mostly-null": "a spike at 0, with the rest spread about it",
    "flexible-with-null": "a spike at 0, with the rest learnt from the data",
}
_MOST_GROUPS = 10


def summarise(result: Result, question: Question) -> str:
    reading = result.specimen.reading
    entries = [("Read", " ".join(reading))] if reading else []
    entries += [("Noise", model.describe()) for model in result.scorer.noise if model.describe()]
    if result.outcomes:
        tables = outcomes.overview(result, question), outcomes.groups(result)
        sections = [titled(entries), *tables, titled(noted(result.notes))]
    else:
        sections = [titled([*entries, *_findings(result, question), *noted(result.notes)])]
    return "\n\n".join([_heading(result), *("\n".join(lines) for lines in sections if lines)])


def _heading(result: Result) -> str:
    used = result.rows_used if isinstance(result, Fit) else result.rows
    labels = result.row_source.design.labels
    rows = counted(used) if used == result.rows else f"{used:,} of {result.rows:,} rows"
    rows += f" of {len(result.outcomes)} outcomes" if result.outcomes else ""
    rows += "" if labels is None else f" in {counted(len(labels), 'group')}"
    if isinstance(result, Fit):
        return f"Fitted a prior to {rows} (family {result.family}, method {result.method})."
    return f"Applied the prior to {rows}."


def _findings(result: Result, question: Question) -> Entries:
    meaning = result.specimen.data.effect_scale.explain(question.threshold)
    threshold = [("Threshold", meaning)] if meaning else []
    rows = [("Verdict", _verdict(result, question)), ("Shrinkage", _shrinkage(result, question))]
    if not isinstance(result, Fit):
        return [*threshold, *rows]
    wording, level = Wording.of(result.specimen), question.level
    model = [*dependence.entries(result, wording), *noise.entries(result)]
    if result.fitted_prior.labels is not None:
        return [*threshold, *_groups(result, wording, level), *rows, *model]
    (terms,) = result.overall_by_group(level).values()
    return [*threshold, *_overall(terms, wording, level), *rows, *_model(result), *model]


def _overall(terms: TermIntervals, wording: Wording, level: float) -> Entries:
    average = overall.average_sentence(terms, wording, level)
    if wording.scale.natural_name:
        average += f" The {wording.scale} is {interval(figures(terms['average']))}."
    spread = [
        overall.spread_sentence(terms, wording),
        overall.null_sentence(terms),
        overall.new_unit_sentence(terms, wording, level),
    ]
    if wording.scale.signless:  # their average is 0 by assumption
        return [("Spread", " ".join(filter(None, spread[:2])))]
    entries = [("Overall", average), ("Spread", " ".join(filter(None, spread)))]
    for title, prefix in (("Slopes", "slope_"), ("Group sds", "sd_")):
        if text := overall.listed(terms, prefix):
            entries.append((title, f"{text}."))
    return entries


def _groups(fit: Fit, wording: Wording, level: float) -> Entries:
    labels = fit.fitted_prior.labels or ()
    fitted = [group for group in range(len(labels)) if group not in fit.scorer.failures]
    entries = [("Overall", f"Each group's average {wording.noun} ({100 * level:g}% interval):")]
    for group, terms in fit.overall_by_group(level, set(fitted[:_MOST_GROUPS])).items():
        average = interval(wording.figures(terms["average"]))
        text = f"{labels[group]}: {average}, sd {number(terms['sd'][0])}"
        slopes = overall.listed(terms, "slope_")
        entries.append(("", f"{text}; slopes: {slopes}" if slopes else text))
    more = len(fitted) - _MOST_GROUPS
    return entries + [("", f"and {more:,} more groups; --json lists them all.")] * (more > 0)


def _model(fit: Fit) -> Entries:
    """The prior that was fitted: its shape if that was learnt, and otherwise its values."""
    values, likelihood = fit.hyperparameters, f"{fit.log_likelihood:.2f}"
    if not fit.fitted_prior.adaptive:
        return [("Values", f"{_values(values)}; log likelihood {likelihood}.")]
    weights = {name: values.get(f"weight_{name}", 0) for name in _SHAPES}
    best = max(weights, key=lambda name: weights[name])
    text = f"{_SHAPES[best].capitalize()} ({weights[best]:.0%} of the evidence)."
    if weights[best] < 0.7:
        text = f"Uncertain, so several are averaged. The likeliest is {text[0].lower()}{text[1:]}"
    return [("Shape", f"{text} Log likelihood {likelihood}.")]


def typical_name(result: Result, wording: Wording) -> str:
    """What rows are judged against when no mark is stated."""
    design = result.row_source.design
    if not all(term.within for term in design.terms):
        return "what is typical of rows like them"
    if design.labels is not None:
        return "what is typical of their group"
    prior = result.scorer.prior
    if isinstance(prior, FittedPrior):
        return f"the typical {wording.value(float(prior.prior.median()))}"
    if prior.priors.shared:
        median = prior.priors.prior(np.zeros(1, np.intp)).median().item()
        return f"the typical {wording.value(median)}"
    return "their priors' medians"


def _verdict(result: Result, question: Question) -> str:
    wording, counts = Wording.of(result.specimen), result.verdicts(*question[:2])
    marks = stated_marks(result.specimen.data, question.threshold)
    text = wording.calls(counts, marks, "" if marks else typical_name(result, wording))
    if result.specimen.data.effect_scale.signless:
        found = result.gather(
            partial(_discoveries, 1 - question.level), add, question._replace(extra=("null",))
        )
        rows = "1 row has" if found == 1 else f"{found:,} rows have"
        return f"{text} {rows} a q-value under {1 - question.level:.3g}."
    if counts["above"] + counts["below"] > 1:
        text += f" Under {100 * (1 - question.level):.3g}% of these calls should be wrong."
    return text


def _discoveries(rate: float, part: Part, columns: Columns) -> int:
    return int((columns["qvalue"] < rate).sum())


def _shrinkage(result: Result, question: Question) -> str:
    if (deciles := result.leaning(question)) is None:
        return "No row has a posterior that uses its own data."
    low, middle, high = map(percent, deciles)
    most = f"; most lean {low} to {high}" * (low != high)
    return f"A typical row leans {middle} on the prior{most}."


def _values(values: dict[str, Any]) -> str:
    hidden = ("weight_", "variance")
    shown = [
        f"{len(value)} components"
        if name == "weights"
        else f"{name} {_rounded(value, values.get('sd', 0) if name == 'mean' else 0)}"
        for name, value in values.items()
        if not name.startswith(hidden) and (name == "weights" or np.isscalar(value))
    ]
    return ", ".join(shown)


def _rounded(value: float, spread: float) -> str:
    """Four figures, or three of the spread about it."""
    return number(value, decimals_for(spread, 3)) if 0 < spread < np.inf else f"{value:.4g}"
