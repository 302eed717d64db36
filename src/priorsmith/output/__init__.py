"""Saved files, exports, plots and the report."""
