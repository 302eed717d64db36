"""The command line: a thin front over the library. It imports no numerics until a command runs."""

import os
import sys
from collections.abc import Sequence

# Each command is the function of its name, in the module of its name.
COMMANDS = [
    "fit",
    "apply",
    "compare",
    "predict",
    "historical",
    "robust",
    "robustify",
    "ess",
    "sample",
    "denoise",
    "elicit",
    "maxent",
    "pool",
    "approximate",
    "export",
]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Bad input exits 2 with its cause, and a closed pipe ends quietly."""
    from importlib import import_module

    from cyclopts import App, CycloptsError, Parameter

    from ..errors import InputError
    from .vectors import with_files_apart

    arguments = list(sys.argv[1:] if arguments is None else arguments)
    app = App(
        name="priorsmith",
        help="Build Bayesian priors from data or knowledge, use them, and check how much they "
        "mattered.\n\nExample: priorsmith fit examples/bcg.csv --out shrunk.csv",
        default_parameter=Parameter(negative=()),
        result_action="return_none",
    )
    for name in [name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS:
        app.command(getattr(import_module(f".{name}", __name__), name))
    try:
        app(with_files_apart(arguments), exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        print(f"priorsmith: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        print("priorsmith: interrupted", file=sys.stderr)
        return 130
    return 0
