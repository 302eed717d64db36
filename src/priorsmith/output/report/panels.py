"""What the page shows of rows that share a prior: the whole table, or one of its groups."""

from dataclasses import dataclass

import numpy as np

from ...decisions.verdicts import WORDS
from ...diagnostics.ranges import PosteriorRange
from ...estimation.thresholds import FEW_ROWS
from ...numerics.arrays import BoolArray, IntArray
from ...numerics.caching import cached_property
from ..plots.results import FOREST_ROWS
from ..view import View, only_rows
from ..words.summary import typical_name
from .charts import chart
from .forests import Forest, Line

DOUBT = 0.1  # the share of the prior that the sensitivity check lets be wrong
WHOLE_FOREST = 40  # rows; more are shown by their highest and lowest
_FUNNEL_FROM, _VOLCANO_FROM = 5, 500  # rows
_MOST_GROUPS = 60
_COMPARABLE = 5  # how far groups' errors may differ, if plain effects are to share an axis


@dataclass(frozen=True, eq=False)
class Panel:
    view: View

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many rows have each verdict."""
        verdicts = self.view.verdicts
        return {word: int((verdicts == side).sum()) for side, word in enumerate(WORDS, -1)}

    @property
    def size(self) -> int:
        return sum(self.counts.values())

    @property
    def marks(self) -> tuple[str, str]:
        """In words, what a row must lie below, and above."""
        view = self.view
        if view.stated_marks:
            return view.wording.mark(view.stated_marks[0]), view.wording.mark(view.stated_marks[1])
        name = typical_name(view.result, view.wording)
        name = f"the typical {view.text(view.shared_marks[0])}" if view.shared_marks else name
        return name, name

    @property
    def calls(self) -> str:
        return self.view.wording.calls(self.counts, self.view.stated_marks, self.marks[0])

    @property
    def average_side(self) -> int:
        """Whether the average is clearly above the stated marks, or clearly below."""
        if not (self.view.terms and self.view.stated_marks):
            return 0
        (_, lower, upper), (low, high) = self.view.terms["average"], self.view.stated_marks
        return ((lower > high) - (upper < low)) * (lower < upper)

    @property
    def most_extreme(self) -> dict[str, str] | None:
        view = self.view
        known = ~np.isnan(view.raw + view.mean)
        if known.sum() < 2:
            return None
        row = np.argmax(np.where(known, np.abs(view.raw - np.nanmedian(view.mean)), -1))
        (name,) = view.names(np.array([row]))
        return {"name": name, "raw": view.text(view.raw[row]), "mean": view.text(view.mean[row])}

    @cached_property
    def rows(self) -> IntArray:
        few = self.size <= (WHOLE_FOREST if self.view.group is None else FOREST_ROWS)
        return self.view.leading(self.size if few else FOREST_ROWS)

    @property
    def _gap(self) -> tuple[int, int]:
        return len(self.rows) // 2, self.size - len(self.rows)

    @cached_property
    def forest(self) -> Forest:
        view, lines = self.view, row_lines(self.view, self.rows)
        if terms := view.terms:
            average, new = terms["average"], terms["new_unit"]
            lines.append(Line("Average", average, view.wording.figures(average), "average"))
            lines.append(Line("A new one", new, view.wording.figures(new), "range"))
        return Forest.of(lines, view.shared_marks, view.wording, self._gap)

    @cached_property
    def firm(self) -> BoolArray:
        """The rows shown whose calls would be no shakier than the others', were the prior wrong."""
        view, rows = self.view, self.rows
        sides, errors = view.verdicts, 1 - np.maximum(*view.chances)
        allowed = errors[np.abs(sides) == 1].max(initial=1 - view.level)
        marks = np.where(sides[rows] > 0, view.marks[1, rows], view.marks[0, rows])
        firm = np.zeros(len(rows), bool)
        for side, mark in {own for own in zip(sides[rows], marks, strict=True) if own[0]}:
            mine = (sides[rows] == side) & (marks == mark)
            ranges = PosteriorRange(only_rows(view.result.posterior, rows[mine]), DOUBT)
            low, high = (mark, None) if side > 0 else (None, mark)
            firm[mine] = ranges.probability(low, high, "neither")[0][rows[mine]] >= 1 - allowed
        return firm

    @property
    def clear_shown(self) -> int:
        return int(np.count_nonzero(self.view.verdicts[self.rows]))

    @property
    def under_doubt(self) -> Forest:
        """How far the best estimates could move."""
        view, rows, lines = self.view, self.rows, []
        ends = PosteriorRange(only_rows(view.result.posterior, rows), DOUBT).mean()
        for row, name, firm in zip(rows, view.names(rows), self.firm, strict=True):
            was = "Could turn unclear" if view.columns["verdict"][row] else "Unclear"
            kind, remark = ("clear", "Stays clear") if firm else ("unclear", was)
            limits = view.mean[row], ends[0][row], ends[1][row]
            lines.append(Line(name, limits, (), kind, remark=remark))
        return Forest.of(lines, view.shared_marks, view.wording, self._gap)

    @property
    def few(self) -> bool:
        return self.size <= FEW_ROWS

    def charts(self, *kinds: str) -> dict[str, str]:
        """These charts by kind, after the funnel or the volcano if one suits."""
        view = self.view
        errors = view.data[view.members & view.data.ordinary].normal_approximation().se
        if view.data.signed and self.size >= _VOLCANO_FROM:
            kinds = ("volcano", *kinds)
        elif len(errors) >= _FUNNEL_FROM and np.ptp(errors) > 0:
            kinds = ("funnel", *kinds)
        return {kind: source for kind in kinds if (source := chart(view, kind))}


def row_lines(view: View, rows: IntArray) -> list[Line]:
    """Each row's posterior and its own measurement."""
    columns = view.columns
    found = np.array([columns[f"posterior_{name}"][rows] for name in ("mean", "lower", "upper")])
    measured, lines = np.vstack([view.raw[rows], view.own_intervals(rows)]), []
    for i, (row, name) in enumerate(zip(rows, view.names(rows), strict=True)):
        best, own = ([view.text(x, view.groups[row]) for x in v[:, i]] for v in (found, measured))
        kind = "clear" if columns["verdict"][row] else "unclear"
        lines.append(Line(name, found[:, i].tolist(), best, kind, measured[:, i].tolist(), own))
    return lines


def compared_groups(view: View) -> list[Forest]:
    """The largest groups' averages: on one axis, or on one each if their scales differ."""
    wording, groups, lines = view.wording, view.largest_groups(_MOST_GROUPS), []
    marks = sorted(set(view.stated_marks or ()))
    for group in groups:
        panel = Panel(view.of_group(group))
        terms = panel.view.terms
        limits = terms["average"] if terms else panel.view.spread
        counts = "{above:,} above, {below:,} below".format(**panel.counts)
        kind, remark = "average" if terms else "range", f"{counts}, of {panel.size:,}"
        lines.append(
            Line(view.group_name(group), limits, wording.figures(limits), kind, remark=remark)
        )
    errors = view.errors[groups]
    unitless = wording.scale.kind != "plain" or not wording.signed
    if errors.max() > errors.min() * (_COMPARABLE**3 if unitless else _COMPARABLE):
        return [Forest.of([line], marks, wording) for line in lines]
    return [Forest.of(sorted(lines, key=lambda line: -line.limits[0]), marks, wording)]
