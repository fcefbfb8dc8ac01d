"""`hidden-telegraph fit`"""

from __future__ import annotations

import dataclasses
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import numpy as np

import hidden_telegraph as ht

from .errors import REFUSALS, describe, progress, say
from .options import clean_up_option, one_or_two, reading_options, threads_option
from .outputs import OUTPUT, check_outputs, suffix_of
from .results import Outputs, one_row, publish_batch, publish_fit

if TYPE_CHECKING:
    pass

if TYPE_CHECKING:
    import pandas as pd

_NOISES = "auto", "white", "per_state", "correlated", "binary", "counts"
_CLEAN_UP = "spikes", "hum", "drift", "offsets"
_FIT_OPTIONS = "levels", "noise_sd", "equal_rates", "sampling", "noise", "threads", *_CLEAN_UP
_FIGURE_FORMATS = "png", "pdf", "svg", "eps", "jpg", "jpeg", "tif", "tiff"


class _Failure(NamedTuple):
    path: str
    error: Exception


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "-c",
    "--column",
    "columns",
    multiple=True,
    metavar="NAME",
    help="The signal, by name, pattern or position from 0. May be repeated.",
)
@click.option("--all-columns", is_flag=True, help="Take every column, row or sweep as a trace.")
@click.option(
    "--channels", is_flag=True, help="Take them as channels of one recording, as I and Q."
)
@click.option("--each", is_flag=True, help="Fit each trace alone instead of pooling them.")
@click.option("--window", metavar="TIME", help="Fit windows of one trace: rates against time.")
@click.option("--hop", metavar="TIME", help="From one window to the next.  [default: --window]")
@click.option("--json", "in_json", is_flag=True, help="Print JSON.")
@click.option("-o", "--output", type=OUTPUT, help="Write the estimates as a .csv table.")
@click.option("--events", type=OUTPUT, help="Write every dwell to a .csv table.")
@click.option("--plot", type=OUTPUT, help="Write the figure as .png, .pdf or .svg.")
@click.option("--report", type=OUTPUT, help="Write one self-contained .html page.")
@click.option("--levels", type=float, nargs=2, metavar="Y0 Y1", help="Fix the levels.")
@click.option("--noise-sd", type=one_or_two, metavar="SD[,SD]", help="Fix the noise per sample.")
@click.option("--equal-rates", is_flag=True, default=None, help="Tie the two rates.")
@click.option("--sampling", type=click.Choice(["auto", "integrated", "point"]))
@click.option("--noise", type=click.Choice(_NOISES))
@clean_up_option("spikes", "Set spikes aside.")
@clean_up_option("hum", "Subtract spectral lines.")
@clean_up_option("drift", "Follow a drifting baseline.")
@clean_up_option("offsets", "Give each trace an offset.")
@reading_options
@threads_option
def fit(
    files: tuple[str, ...],
    columns: tuple[str, ...],
    all_columns: bool,
    channels: bool,
    each: bool,
    window: str | None,
    hop: str | None,
    in_json: bool,
    **rest: Any,
) -> None:
    """Estimate both switching rates from one or more files.

    A FILE is delimited text, .npy, .npz, raw binary, HDF5, NetCDF, MAT, TDMS or ABF; "-" is
    standard input. Several traces are pooled into one estimate unless --each is given.
    """
    outputs = Outputs(*map(rest.pop, Outputs._fields))
    options = {key: value for key in _FIT_OPTIONS if (value := rest.pop(key)) is not None}
    check_outputs(outputs, [*files, rest["time_file"]])
    if outputs.plot and suffix_of(outputs.plot) not in _FIGURE_FORMATS:
        raise click.UsageError(f"--plot needs a name that ends in .{', .'.join(_FIGURE_FORMATS)}")
    if columns and all_columns:
        raise click.UsageError("give --column or --all-columns, not both")
    if (hop and not window) or (window and outputs.events):
        raise click.UsageError("--hop needs --window, and --events cannot be used with it")

    loaded: list[ht.Trace | _Failure] = []
    for path in progress(files, "file"):
        try:
            loaded += _read(path, columns, all_columns, channels, rest)
        except (*REFUSALS, click.UsageError) as error:
            if not each:
                raise
            loaded.append(_Failure(path, error))
    traces = [item for item in loaded if isinstance(item, ht.Trace)]
    failures = [item for item in loaded if isinstance(item, _Failure)]
    if not traces:
        raise failures[0].error
    for _, failure in failures:
        say(f"warning: {describe(failure)}")
    others = f" (and {len(traces) - 1:,} more traces)" if len(traces) > 1 else ""
    say(f"read {traces[0].name}: {traces[0].source}{others}")
    if channels:
        options["channels"] = traces[0].values.shape[1]
    if window:
        if len(traces) > 1 or _has_channels(traces[0]):
            raise click.UsageError("--window takes one trace of one channel")
        length, step = _duration("--window", window, traces[0]), _duration("--hop", hop, traces[0])
        table = ht.fit_each(traces[0], window=length, hop=step, **options).reset_index()
        text = publish_batch(table, traces, options, outputs, in_json)
    elif each:
        text = publish_batch(_fit_each(loaded, options), traces, options, outputs, in_json)
    else:
        result = ht.fit(traces if len(traces) > 1 else traces[0], **options)
        text = publish_fit(result, traces, outputs, in_json)
    if "-" not in outputs:
        click.echo(text)


def _read(
    path: str, columns: tuple[str, ...], every: bool, channels: bool, options: dict[str, Any]
) -> list[ht.Trace]:
    if columns or every or channels:
        traces = ht.read_all(path, columns or None, **options)
    else:
        traces = [ht.read(path, **options)]
    if any(trace.dt is None and trace.times is None for trace in traces):
        raise click.UsageError(
            f"{path} has no sampling interval. Give --dt (--dt 1 for rates per sample), or "
            "--time-column if a column holds the times"
        )
    if not channels:
        return traces
    if len(traces) < 2 or len(set(map(len, traces))) > 1:
        raise ht.DataError(f"{path}: --channels needs two or more columns of one length")
    values, source = np.column_stack(traces), "; ".join(trace.source or "" for trace in traces)
    return [dataclasses.replace(traces[0], values=values, name=path, column=None, source=source)]


def _fit_each(loaded: list[ht.Trace | _Failure], options: dict[str, Any]) -> pd.DataFrame:
    """A row for each trace, and an invalid one in the place of each file that was not read."""
    empty = np.empty(0)
    traces = [t if isinstance(t, ht.Trace) else ht.Trace(empty, 1.0, name=t.path) for t in loaded]
    if any(map(_has_channels, traces)):
        table = _fit_in_turn(traces, options)
    else:
        table = ht.fit_each(traces, **options).reset_index()
    for row, item in enumerate(loaded):
        if isinstance(item, _Failure):
            table.loc[row, "message"] = describe(item.error)
    return table


def _has_channels(trace: ht.Trace) -> bool:
    return trace.values.ndim > 1 or trace.values.dtype.kind == "c"


def _fit_in_turn(traces: list[ht.Trace], options: dict[str, Any]) -> pd.DataFrame:
    """The table of `fit_each` for traces with channels, which only `fit` takes."""
    import pandas as pd

    table = ht.fit_each([ht.Trace(np.empty(0), 1.0, name=t.name) for t in traces]).reset_index()
    rows = [table[row : row + 1] for row in range(len(table))]
    for row, trace in enumerate(progress(traces, "trace")):
        try:
            with warnings.catch_warnings(action="ignore", category=ht.FitWarning):
                rows[row] = one_row(ht.fit(trace, **options), trace.name)
        except ht.DataError as error:
            rows[row] = rows[row].assign(message=str(error))
    return pd.concat(rows, ignore_index=True)


def _duration(name: str, text: str | None, trace: ht.Trace) -> float | None:
    """A length of time such as 2.5 or 10ms, in the trace's own unit."""
    from .._readers.labels import quantity, seconds_in

    if text is None:
        return None
    length, unit = quantity(text, name)
    if unit and not (seconds_in(unit) and trace.time_unit == "s"):
        raise click.UsageError(f"{name} {text} needs a unit of time on both it and the trace")
    return length * (seconds_in(unit) or 1.0)
