"""`hidden-telegraph watch`"""

from __future__ import annotations

import contextlib
import math
import os
import signal
import time
from collections.abc import Iterator
from typing import Any

import click
from numpy.typing import NDArray

from .._arrays import as_samples
from .._errors import DataError
from .._online import Online, in_words
from .errors import say
from .options import duration, one_or_two, threads_option
from .outputs import as_json, check_outputs

_SETTINGS = "levels", "noise_sd", "sampling", "bounds", "equal_rates", "memory", "noise"
_SAVE_EVERY = 10.0
_SECONDS = click.FloatRange(0)


@click.command()
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--dt", metavar="TIME", help="The sampling interval, unless the file gives it.")
@click.option("-c", "--column", metavar="NAME", help="The signal, by name or position from 0.")
@click.option("--levels", type=float, nargs=2, metavar="Y0 Y1", help="[default: learnt]")
@click.option("--noise-sd", type=one_or_two, metavar="SD[,SD]", help="[default: learnt]")
@click.option("--noise", metavar="KIND", help="The kind of noise to learn, as for `fit`.")
@click.option("--sampling", type=click.Choice(["auto", "integrated", "point"]))
@click.option("--bounds", type=float, nargs=2, metavar="C0 C1", help="Limits on both rates.")
@click.option("--equal-rates", is_flag=True, default=None, help="Assume that λ = μ.")
@click.option("--memory", type=duration, metavar="TIME", help="Forget over this time, such as 10s.")
@click.option("--every", type=_SECONDS, default=1, help="Seconds between lines.  [default: 1]")
@click.option("--json", "in_json", is_flag=True, help="Print each line as a JSON object.")
@click.option("--follow/--no-follow", default=True, help="Wait for FILE to grow.  [default: wait]")
@click.option("--idle", type=_SECONDS, help="Stop once FILE has not grown for so many seconds.")
@click.option("--checkpoint", metavar="PATH", help="Save the state here, and resume from it.")
@click.option("--time-column", metavar="NAME", help="The timestamps that give the interval.")
@click.option("--delimiter", metavar="CHAR", help="What separates columns, if it is in doubt.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, likewise.")
@click.option("--skip-rows", type=click.IntRange(0), metavar="N", help="Opening lines to ignore.")
@click.option("--dtype", metavar="TYPE", help="Read raw binary samples, such as int16.")
@threads_option
def watch(
    file: str,
    column: str | None,
    every: float,
    in_json: bool,
    follow: bool,
    idle: float | None,
    checkpoint: str | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Print a running estimate from standard input or a growing FILE.

    Rows are taken as evenly spaced. It stops when the input is closed, or on Ctrl-C, with a last
    line that takes in every sample. When it resumes from a checkpoint, it passes over the samples
    of FILE that it has seen, and refuses another recording; standard input is taken to hold new
    samples.
    """
    from .._readers.stream import arriving, samples_in

    check_outputs([checkpoint], [file])
    settings = {name: value for name in _SETTINGS if (value := options.pop(name)) is not None}
    reading: Any = options | {"threads": threads}
    patience = 0.0 if file == "-" or not follow else math.inf if idle is None else idle
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open(0 if file == "-" else file, "rb", closefd=file != "-") as source:
        dt, taken, chunks = samples_in(arriving(source.fileno(), patience), file, column, reading)
        online = _begin(dt, settings, checkpoint, threads)
        waiting = "; Ctrl-C stops" if patience == math.inf else ""
        say(f"watching {'standard input' if file == '-' else file}; so far {taken}{waiting}")
        if online.n_samples:
            say(f"resuming from {checkpoint}, which has seen {online.n_samples:,} samples")
            if file != "-" and os.path.isfile(file):
                chunks = _unseen(online, chunks)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                _feed(online, chunks, every, in_json, checkpoint)
        finally:
            if checkpoint:
                online.save(checkpoint)
    _show(online.to_dict(final=True), in_json)


def _begin(
    dt: float | None, settings: dict[str, Any], checkpoint: str | None, threads: int | None
) -> Online:
    if not (checkpoint and os.path.exists(checkpoint)):
        if dt is None:
            raise click.UsageError("the input does not give its sampling interval; use --dt")
        return Online(dt, threads=threads, **settings)
    online = Online.load(checkpoint, threads=threads)
    # An interval that is read off rounded stamps depends a little on how many there are.
    same_clock = dt is None or math.isclose(dt, online.dt, rel_tol=1e-3)
    same_settings = online._core.has_settings_of(Online(online.dt, **settings)._core)
    if not same_clock or (settings and not same_settings):
        raise click.UsageError(
            f"{checkpoint} was made with another dt or other options; leave them out to resume it"
        )
    return online


def _unseen(online: Online, chunks: Iterator[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """The samples after those that `online` has seen, once these have proved to be the same."""
    seen, passed, fingerprint = online.n_samples, 0, 0
    fault = "holds fewer samples than"
    for chunk in chunks:
        old = chunk[: seen - passed]
        fingerprint = online._core.fingerprint_after(fingerprint, passed, as_samples(old))
        passed += len(old)
        if passed == seen:
            if fingerprint == online._core.fingerprint():
                yield chunk[len(old) :]
                yield from chunks
                return
            fault = "does not begin with the samples that"
            break
        # At the file's end, only a line that has yet to be closed is worth waiting for.
        if not len(chunk) and passed < seen - 1:
            break
    raise DataError(
        f"the file {fault} the checkpoint has seen; name a new checkpoint, or to pool two "
        "recordings, send this one to standard input"
    )


def _feed(
    online: Online,
    chunks: Iterator[NDArray[Any]],
    every: float,
    in_json: bool,
    checkpoint: str | None,
) -> None:
    shown = saved = online.n_samples
    shown_at = saved_at = time.monotonic()
    for chunk in chunks:
        try:
            online.update(chunk)
        except DataError as error:
            raise DataError(f"after {online.n_samples} samples: {error}") from None
        if online.n_samples > shown and time.monotonic() - shown_at >= every:
            _show(online.to_dict(), in_json)
            shown, shown_at = online.n_samples, time.monotonic()
        if checkpoint and online.n_samples > saved and time.monotonic() - saved_at >= _SAVE_EVERY:
            online.save(checkpoint)
            saved, saved_at = online.n_samples, time.monotonic()


def _show(now: dict[str, Any], in_json: bool) -> None:
    if in_json:
        click.echo(as_json(now, indent=None))
    else:
        click.echo(f"t = {now['time']:<9.6g} {in_words(now)}")
