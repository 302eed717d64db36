"""The options that several commands share, for where their results go."""

import json
import math
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cyclopts import Group, Parameter

import priorsmith as ps

from ..errors import InputError
from ..progress import working
from .parsing import ARGUMENTS, Language, Out, Several, split_commas

if TYPE_CHECKING:
    from ..decisions.totals import Total
    from ..results.result import Result

_OUTPUT = Group("Output", sort_key=0)


def check_outputs(out: str | None, as_json: bool, *others: str | None) -> None:
    """Refuse, before any work is done, outputs that clash or that cannot be written."""
    if out == "-" and as_json:
        raise InputError(
            "--out - and --json both print, so choose one; --out FILE goes with --json"
        )
    paths = [os.path.realpath(path) for path in (out, *others) if path and path != "-"]
    if len(set(paths)) < len(paths):
        raise InputError("two of the files that are named are the same; give each its own name")
    if out and out != "-":
        from ..io.writing import rehearse

        rehearse(out)


def print_json(value: Any) -> None:
    """Strict JSON, in which what is not finite is null."""

    def finite(item: Any) -> Any:
        item = item._asdict() if hasattr(item, "_asdict") else item
        item = item.tolist() if hasattr(item, "tolist") else item
        if isinstance(item, dict):
            return {str(name): finite(inner) for name, inner in item.items()}
        if isinstance(item, list | tuple):
            return [finite(inner) for inner in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    print(json.dumps(finite(value), indent=2))


@Parameter(name="*", group=_OUTPUT, negative=())
@dataclass(frozen=True, kw_only=True)
class Output:
    """A result's table and its summary."""

    out: Out = None
    """Write the table here (.csv, .tsv, .gz, .parquet, .xlsx; NAME/ for a folder of Parquet
    files); - prints it as CSV."""
    json: bool = False
    """Print JSON in place of the summary."""
    level: float = 0.95
    """The probability inside each row's interval."""
    threshold: float = 0.0
    """The size that matters, on the fitted scale: for prob_above, prob_below and the verdict."""
    ratio_threshold: float | None = None
    """The same as a ratio, for ratios, fold changes and lifts: 1.05 means 5%."""

    def deliver(
        self,
        result: "Result",
        save: str | None = None,
        total: "Total | None" = None,
        extra: Iterable[str] = (),
    ) -> None:
        """The table is the likelier to fail, so no saved prior is replaced until it is written."""
        threshold = result.threshold_of(self.ratio_threshold, self.threshold)
        for path in filter(None, (save, self.out)):
            result.protect(path)
        if self.out == "-":
            if meaning := result.specimen.data.effect_scale.explain(threshold):
                print(f"priorsmith: the threshold {meaning}", file=sys.stderr)
            if save:
                ps.save(result, save)  # the reader may close the pipe early
            result.write(self.out, self.level, threshold, extra)
            return
        with working("Working"):
            if self.out:
                result.write(self.out, self.level, threshold, extra)
            found: Any = (result.to_dict if self.json else result.summary)(self.level, threshold)
            if save:
                ps.save(result, save)
        if self.json:
            print_json({**found, "total": total.to_dict()} if total else found)
            return
        print(f"{found}\n{total}" if total else found)
        print(f"\nWrote {self.out}." if self.out else "\nAdd --out FILE for each row's posterior.")
        if save:
            print(f"Saved {save}.")


@Parameter(name="*", group=_OUTPUT, negative=())
@dataclass(frozen=True, kw_only=True)
class ReportedOutput(Output):
    """The same for `fit` and `apply`, which add a report and the winners' total."""

    extra: Several = None
    """More columns for --out: rank (with an interval, and the chance of being highest), loss (the
    expected loss of each choice) and null (the chance of no effect, and q-values)."""
    report: str | None = None
    """Write a self-contained HTML page here, for a reader who is no statistician."""
    label: Several = None
    """The columns that name the report's rows. By default, those that look most like names."""
    total: bool = False
    """For A/B tests: add up the significant winners, corrected for the winner's curse."""
    launched: str | None = None
    """Add up the rows that this yes-or-no column marks instead."""
    total_weights: str | None = None
    """Multiply each effect in the total by this column, such as its share of the traffic."""

    @property
    def _adds_up(self) -> bool:
        return self.total or self.launched is not None or self.total_weights is not None

    def check(self, file: str, *others: str | None) -> None:
        """Refuse, before a long fit, whatever could not be made from this file."""
        from ..execution.batches.stream import check_fits_in_memory
        from ..io.writing import rehearse
        from ..results.extras import checked

        check_outputs(self.out, self.json, self.report, *others)
        if checked(split_commas(self.extra)) and not self.out:
            raise InputError("--extra adds columns to the table, so it needs --out")
        if self.label and self.report is None:
            raise InputError("--label names the rows of a report, so it needs --report")
        if self.report == "-":
            raise InputError("--report writes a file; give it a name, such as report.html")
        if self._adds_up and self.out == "-" and not self.report:
            raise InputError("--out - prints the table alone; for the total, use --out FILE")
        if self.report is not None:
            rehearse(self.report, table=False)
        if self.report or self._adds_up:
            check_fits_in_memory(file, "a report or a total")

    def deliver_all(
        self, result: "Result", save: str | None = None, written: str | None = None
    ) -> None:
        """With any report and total. `written` is a file that the command has written already."""
        for path in filter(None, (save, self.out, self.report)):
            result.protect(path)
        with working("Working"):
            total = None
            if self._adds_up:
                total = result.total(self.launched, self.level, self.total_weights)
            if self.report:
                from ..output.report.call import command_line

                result.report(
                    self.report,
                    self.level,
                    result.threshold_of(self.ratio_threshold, self.threshold),
                    label=self.label,
                    total=total,
                    command=command_line(["priorsmith", *ARGUMENTS.get()]),
                    table_path=None if self.out == "-" else self.out,
                )
        self.deliver(result, save, total, split_commas(self.extra))
        if not self.json and self.out != "-":
            for path in filter(None, (written, self.report)):
                print(f"Wrote {path}.")


@Parameter(name="*", group=Group("Result", sort_key=1), negative=(), show_default=False)
@dataclass(frozen=True, kw_only=True)
class PriorOutput:
    """A prior that a command has built: printed, saved or exported."""

    save: str | None = None
    """Save the prior to this JSON file."""
    json: bool = False
    """Print the summary as JSON."""
    to: Language | None = None
    """Print the prior as source code. The summary goes to standard error."""
    name: str | None = None
    """The parameter's name in that code; for brms, a class or a coefficient."""
    smooth: bool = False
    """Where a sampler cannot take the prior, export the nearest smooth one, with its error."""

    def deliver(self, prior: Any) -> None:
        from ..output.words import priors

        if self.json and self.to:
            raise InputError("--json and --to both print; choose one")
        if (self.name is not None or self.smooth) and not self.to:
            raise InputError("--name and --smooth shape exported code: add --to")
        source = self.to and ps.export(prior, self.to, self.name, self.smooth)
        if self.save is not None:
            ps.save(prior, self.save)
        if self.json:
            print_json(priors.facts(prior))
            return
        lines = priors.summary(prior) + [f"Saved {self.save}."] * (self.save is not None)
        print("\n".join(lines), file=sys.stderr if source else sys.stdout)
        print(source or "", end="")
