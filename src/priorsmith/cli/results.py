"""What `fit` and `apply` share: where results go, and how they are printed."""

import json
import math
import os
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from ..errors import InputError

Several = Annotated[list[str] | None, Parameter(consume_multiple=True)]


@Parameter(name="*", group=Group("Output", sort_key=0), negative=())
@dataclass(frozen=True, kw_only=True)
class Output:
    out: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """Write the table here (.csv, .tsv, .gz, .parquet, .xlsx); - prints it as CSV."""
    json: bool = False
    """Print JSON in place of the summary."""
    level: float = 0.95
    """The probability inside each row's interval."""
    threshold: float = 0.0
    """The size that matters: prob_above and prob_below are the chances of passing it."""

    def check(self, *others: str | None) -> None:
        """Refuse clashing outputs before any work is done."""
        if self.out == "-" and self.json:
            raise InputError(
                "--out - and --json both print, so choose one; --out FILE goes with --json"
            )
        paths = [os.path.realpath(path) for path in (self.out, *others) if path and path != "-"]
        if len(set(paths)) < len(paths):
            raise InputError("two of the files that are named are the same; give each its own name")

    def deliver(self, result: Any) -> None:
        if self.out:
            result.write(self.out, self.level, self.threshold)
        if self.json:
            print_json(result.to_dict())
        elif self.out != "-":
            print(result.summary(self.level, self.threshold))
            print(
                f"\nWrote {self.out}." if self.out else "\nAdd --out FILE for each row's posterior."
            )


def print_json(value: Any) -> None:
    """Strict JSON, in which what is not finite is null."""

    def finite(item: Any) -> Any:
        if isinstance(item, dict):
            return {str(name): finite(inner) for name, inner in item.items()}
        if isinstance(item, list | tuple):
            return [finite(inner) for inner in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    print(json.dumps(finite(value), indent=2))
