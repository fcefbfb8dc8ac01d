"""Switching rates of a two-state signal hidden in noise, with honest errors."""

from ._core import __version__
from ._errors import DataError, FitWarning, NumericalError, TooLargeError

__all__ = [
    "DataError",
    "FitWarning",
    "NumericalError",
    "TooLargeError",
    "__version__",
]
