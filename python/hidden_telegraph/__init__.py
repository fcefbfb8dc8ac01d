"""Switching rates of a two-state signal hidden in noise, with honest errors."""

from . import mest
from ._core import __version__
from ._each import fit_each
from ._errors import DataError, FitWarning, NumericalError, TooLargeError
from ._fit import fit
from ._model import Model
from ._readers import read, read_all
from ._result import FitResult
from ._simulation import Simulation
from ._spectrum import Spectrum, spectrum
from ._trace import Trace

__all__ = [
    "DataError",
    "FitResult",
    "FitWarning",
    "Model",
    "NumericalError",
    "Simulation",
    "Spectrum",
    "TooLargeError",
    "Trace",
    "__version__",
    "fit",
    "fit_each",
    "mest",
    "read",
    "read_all",
    "spectrum",
]
