"""Users' files and frames: reading them, finding what their columns mean, and writing results.

Names load on first use, so that `Roles` and `atomic_path` cost no import of Polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .atomic import atomic_path
    from .observed import Observed, observe
    from .reading import read_table, table_of
    from .roles import Roles
    from .table import Table

_MODULES = {
    "Observed": "observed",
    "Roles": "roles",
    "Table": "table",
    "atomic_path": "atomic",
    "observe": "observed",
    "read_table": "reading",
    "table_of": "reading",
}
__all__ = ["Observed", "Roles", "Table", "atomic_path", "observe", "read_table", "table_of"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
