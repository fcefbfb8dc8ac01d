"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _together(*options: Callable[[_Command], _Command]) -> Callable[[_Command], _Command]:
    """Several options as one decorator, listed in the help in this order."""

    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def clean_up_option(name: str, task: str) -> Callable[[_Command], _Command]:
    """A pair of flags that force and forbid a step which is otherwise taken where needed."""
    return click.option(f"--{name}/--no-{name}", default=None, help=f"{task}  [default: if found]")


def one_or_two(text: str) -> float | tuple[float, ...]:
    """A number for both states, or one for each with a comma between."""
    numbers = tuple(map(float, text.split(",")))
    return numbers[0] if len(numbers) == 1 else numbers


def count(text: str) -> int:
    """A whole number, which may be written 1e6."""
    if not float(text).is_integer() or float(text) < 1:
        raise ValueError(f"{text} is not a whole number above zero")
    return int(float(text))


def duration(text: str) -> float:
    """A time, in seconds if it has a unit such as ms."""
    from .._readers import labels

    return labels.in_seconds(*labels.duration(text, "a time"))


threads_option = click.option(
    "--threads", type=click.IntRange(1), metavar="N", help="Threads to use.  [default: all cores]"
)

# Each of these is passed to `read` under its own name.
reading_options = _together(
    click.option("--time-column", metavar="NAME", help="The timestamps, by name or position."),
    click.option("--time-file", metavar="FILE", help="Another file that holds the timestamps."),
    click.option("--dt", metavar="TIME", help="The sampling interval, such as 1e-4 or 0.1ms."),
    click.option("--time-unit", metavar="UNIT", help="The unit of the timestamps or of --dt."),
    click.option("--unit", metavar="UNIT", help="The unit of the signal, for labels."),
    click.option("--time-axis", type=int, metavar="N", help="The axis of time in a stored array."),
    click.option("--delimiter", metavar="CHAR", help="What separates the columns; or 'tab'."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--skip-rows", type=click.IntRange(0), metavar="N", help="Lines to pass over."),
    click.option("--date-format", metavar="FORM", help="How dates are written, as for strptime."),
    click.option("--dtype", metavar="TYPE", help="Raw binary: its samples' type, such as int16."),
    click.option("--offset", type=click.IntRange(0), metavar="N", help="Raw: bytes to pass over."),
    click.option("--interleaved", type=click.IntRange(1), metavar="N", help="Raw: its channels."),
)
