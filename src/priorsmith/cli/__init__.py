"""The command line: a thin front over the library. It imports no numerics until a command runs."""

import atexit
import errno
import gc
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from io import TextIOWrapper

from cyclopts import App, CycloptsError, Parameter

import priorsmith as ps

from ..errors import InputError
from .parsing import ARGUMENTS, with_files_apart

_MODULES = {
    "tables": "fit apply compare predict robust",
    "trials": "historical difference plan",
    "priors": "elicit maxent pool approximate robustify ess export",
    "one_column": "sample denoise",
}
COMMANDS = {name: module for module, names in _MODULES.items() for name in names.split()}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Bad input exits 2 with its cause, and a closed pipe ends quietly."""
    if arguments is None:  # the process is ours, and ends with the command
        atexit.register(gc.freeze)  # or Python spends a fifth of a second taking its modules apart
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    ARGUMENTS.set(arguments)
    if (limit := os.environ.get("PRIORSMITH_THREADS", "")).isdecimal() and int(limit):
        os.environ.setdefault("POLARS_MAX_THREADS", limit)  # Polars reads it once, on import
    app = App(
        name="priorsmith",
        version=ps.__version__,
        help="Build Bayesian priors from data or knowledge, use them, and check how much they "
        "mattered.\n\nExample: priorsmith fit examples/bcg.csv --out shrunk.csv",
        default_parameter=Parameter(negative=()),
        result_action="return_none",
        suppress_keyboard_interrupt=False,
    )
    for name in [name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS:
        app.command(getattr(import_module(f".commands.{COMMANDS[name]}", __name__), name))
    if isinstance(sys.stdout, TextIOWrapper):  # Windows redirects it in Windows-1252
        sys.stdout.reconfigure(errors="backslashreplace")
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
    except _Signalled as stop:
        with suppress(OSError):  # after a hangup there is no terminal to tell
            print("priorsmith: terminated", file=sys.stderr)
        return 128 + stop.args[0]
    except KeyboardInterrupt:
        print("priorsmith: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0


class _Signalled(KeyboardInterrupt):
    """Holds the signal's number."""


@contextmanager
def _stopping_tidily() -> Iterator[None]:
    """Let signals that end a process unwind as Ctrl-C does, so that unfinished files go."""

    def stop(number: int, _: object) -> None:
        raise _Signalled(number)

    names = ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGBREAK")
    with ExitStack() as later:
        for number in (getattr(signal, name) for name in names if hasattr(signal, name)):
            if signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice to ignore one stands
                with suppress(ValueError):  # only the main thread has signals
                    later.callback(signal.signal, number, signal.signal(number, stop))
        yield
