"""The command line: a thin front over the library. It imports no numerics until a command runs."""

import errno
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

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
    from .reporting import ARGUMENTS
    from .vectors import with_files_apart

    arguments = list(sys.argv[1:] if arguments is None else arguments)
    ARGUMENTS.set(arguments)
    app = App(
        name="priorsmith",
        help="Build Bayesian priors from data or knowledge, use them, and check how much they "
        "mattered.\n\nExample: priorsmith fit examples/bcg.csv --out shrunk.csv",
        default_parameter=Parameter(negative=()),
        result_action="return_none",
        suppress_keyboard_interrupt=False,
    )
    for name in [name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS:
        app.command(getattr(import_module(f".{name}", __name__), name))
    try:
        with _stopping_tidily():
            app(with_files_apart(arguments), exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        print(f"priorsmith: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        print(f"priorsmith: cannot write the output: {error.strerror}", file=sys.stderr)
        return 2
    except _Terminated:
        print("priorsmith: terminated", file=sys.stderr)
        return 128 + signal.SIGTERM
    except KeyboardInterrupt:
        print("priorsmith: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0


class _Terminated(KeyboardInterrupt):
    pass


@contextmanager
def _stopping_tidily() -> Iterator[None]:
    """Let SIGTERM unwind as Ctrl-C does, so that unfinished files are removed."""

    def stop(*_: object) -> None:
        raise _Terminated

    with ExitStack() as later:
        with suppress(ValueError):  # only the main thread has signals
            later.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, stop))
        yield
