"""Switching rates of a two-state signal hidden in noise, with honest errors."""

from . import mest
from ._channels import ChannelFitResult
from ._core import __version__
from ._each import fit_each
from ._errors import DataError, FitWarning, NumericalError, TooLargeError
from ._fit import fit
from ._model import Model
from ._moments import Moments, moments
from ._online import Online
from ._phi import condition_m, phi, phi_derivative, phi_inverse
from ._process import Process, mle_process, one_step
from ._readers import read, read_all
from ._result import FitResult
from ._simulation import Simulation
from ._spectrum import Spectrum, spectrum
from ._study import Study, study
from ._trace import Trace

__all__ = [
    "ChannelFitResult",
    "DataError",
    "FitResult",
    "FitWarning",
    "Model",
    "Moments",
    "NumericalError",
    "Online",
    "Process",
    "Simulation",
    "Spectrum",
    "Study",
    "TooLargeError",
    "Trace",
    "__version__",
    "condition_m",
    "fit",
    "fit_each",
    "mest",
    "mle_process",
    "moments",
    "one_step",
    "phi",
    "phi_derivative",
    "phi_inverse",
    "read",
    "read_all",
    "spectrum",
    "study",
]
