"""One self-contained HTML page on a result, for a reader who is no statistician."""
