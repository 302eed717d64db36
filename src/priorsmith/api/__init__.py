"""The library's front: users' data in, results out. The command line makes the same calls."""

from .comparing import compare
from .fitting import Fit, apply, fit
from .results import Result

__all__ = ["Fit", "Result", "apply", "compare", "fit"]
