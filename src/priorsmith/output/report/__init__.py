"""One self-contained HTML page on a result, for a reader who is no statistician."""

from .page import write_report

__all__ = ["write_report"]
