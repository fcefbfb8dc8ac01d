"""Standard error: exceptions and warnings as one line each, progress, and the exit status."""

from __future__ import annotations

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, TypeVar

import click

from .._errors import DataError, NumericalError

_Item = TypeVar("_Item")

REFUSALS = (DataError, NumericalError, MemoryError, OSError, ImportError)


class Commands(click.Group):
    """A group whose commands end without a traceback."""

    def main(self, *args: Any, **options: Any) -> NoReturn:
        # A console that lacks a letter of a file's name must not cost the result.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        # The interpreter need not search every module for garbage on its way out.
        atexit.register(gc.freeze)
        options["standalone_mode"] = False
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
                sys.exit(super().main(*args, **options) or 0)
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            sys.exit(error.exit_code)
        except click.ClickException as error:
            _stop(error.format_message(), error.exit_code)
        except click.Abort:
            _stop("interrupted", 130)
        except REFUSALS as error:
            _stop(describe(error), 1)
        except ValueError as error:
            _stop(describe(error), 2)


def describe(error: BaseException) -> str:
    """What went wrong, without the error numbers and class names."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or ("out of memory" if isinstance(error, MemoryError) else repr(error))


def say(message: str) -> None:
    """One line on standard error."""
    click.echo(" ".join(message.splitlines()), err=True)


def progress(items: Sequence[_Item], unit: str) -> Iterable[_Item]:
    """The items, with a progress bar on a terminal once a second has passed."""
    if len(items) < 2 or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, unit=unit, delay=1, leave=False)


def _stop(message: str, status: int) -> NoReturn:
    say(f"error: {message}")
    sys.exit(status)
