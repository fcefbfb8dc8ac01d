"""`hidden-telegraph simulate`"""

from __future__ import annotations

from typing import IO, Any

import click
import numpy as np
from numpy.typing import NDArray

from .._model import Model
from .options import count, one_or_two, threads_option
from .outputs import OUTPUT, check_outputs, suffix_of, writing

_ROWS = 1 << 16


@click.command()
@click.option(
    "--rates",
    type=float,
    nargs=2,
    required=True,
    metavar="R0 R1",
    help="The rates of leaving states 0 and 1, per second.",
)
@click.option(
    "--levels", type=float, nargs=2, default=(0, 1), metavar="Y0 Y1", help="[default: 0 1]"
)
@click.option(
    "--noise-sd",
    type=one_or_two,
    default="0.25",
    metavar="SD[,SD]",
    help="Noise per sample, for both states or for each.  [default: 0.25]",
)
@click.option("--dt", type=float, required=True, help="The sampling interval, in seconds.")
@click.option("-n", "--samples", type=count, required=True, metavar="N", help="How many samples.")
@click.option("--sampling", type=click.Choice(["integrated", "point"]), default="integrated")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Makes the trace repeatable.")
@click.option("--states", is_flag=True, help="Add the true states.")
@click.option("--digits", type=click.IntRange(1, 17), metavar="N", help="Digits to keep in text.")
@click.option("-o", "--output", type=OUTPUT, default="-", help="A .csv, .npy or .npz file.")
@threads_option
def simulate(
    samples: int,
    seed: int | None,
    states: bool,
    digits: int | None,
    output: str,
    threads: int | None,
    **parameters: Any,
) -> None:
    """Draw an exact trace from a two-state model.

    It goes to standard output as CSV unless --output names a file. A .npy file holds the samples
    alone; the other forms keep the sampling interval.
    """
    check_outputs([output])
    if states and suffix_of(output) == "npy":
        raise click.UsageError("a .npy file holds the samples alone; use .npz or .csv for --states")
    drawn = Model(**parameters).simulate(samples, seed=seed, threads=threads)
    columns: dict[str, Any] = {"signal": drawn.values} | ({"state": drawn.states} if states else {})
    with writing(output) as file:
        if suffix_of(output) == "npy":
            np.save(file, drawn.values)
        elif suffix_of(output) == "npz":
            np.savez(file, dt=parameters["dt"], time_unit="s", **columns)
        else:
            _write_text(file, columns, parameters["dt"], digits)


def _write_text(
    file: IO[bytes], columns: dict[str, NDArray[Any]], dt: float, digits: int | None
) -> None:
    # One format for a block of rows is several times faster than pandas or numpy.savetxt.
    row = ",".join(["%.13g", f"%.{digits}g" if digits else "%r", "%d"][: 1 + len(columns)]) + "\n"
    file.write(",".join(["time (s)", *columns]).encode() + b"\n")
    for begin in range(0, len(columns["signal"]), _ROWS):
        block = [column[begin : begin + _ROWS] for column in columns.values()]
        table = np.column_stack([(begin + np.arange(len(block[0]))) * dt, *block])
        file.write((row * len(table) % tuple(table.ravel().tolist())).encode())
