"""Exceptions and warnings. A senseless argument raises a plain `ValueError` or `TypeError`."""


class DataError(ValueError):
    """The data cannot be used as they are; the message names the cause."""


class TooLargeError(ValueError, MemoryError):
    """The request is past a stated limit, or past memory."""


class NumericalError(ValueError, ArithmeticError):
    """An iteration met a singular matrix or did not converge."""


class FitWarning(UserWarning):
    """A fit ended with a status other than `ok`."""
