"""The library's front: users' data in, results out. The command line makes the same calls."""

from .applying import apply
from .comparing import compare
from .fits import Fit
from .fitting import fit
from .results import Result

__all__ = ["Fit", "Result", "apply", "compare", "fit"]
