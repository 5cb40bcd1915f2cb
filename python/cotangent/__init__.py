"""Trains one model across parties that hold different columns of the same rows.

The `cotangent` program does all the work. This package hands it data frames, and reads back what it writes.
"""

from importlib.metadata import distributions

from ._errors import DivergedError, Error, InputError
from ._model import Model, load
from ._partnership import overlap, relay, screen
from ._results import Report, Run, Screening
from ._training import node, train, tune

# The package may be on the path without having been installed.
__version__ = next((found.version for found in distributions(name="cotangent")), "unknown")
__all__ = [
    "DivergedError",
    "Error",
    "InputError",
    "Model",
    "Report",
    "Run",
    "Screening",
    "load",
    "node",
    "overlap",
    "relay",
    "screen",
    "train",
    "tune",
]
