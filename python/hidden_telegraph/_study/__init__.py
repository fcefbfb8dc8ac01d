"""Monte Carlo studies of the estimators."""

from .result import Study
from .run import study

__all__ = ["Study", "study"]
