"""`hidden-telegraph fit`"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import numpy as np

import hidden_telegraph as ht

from .errors import REFUSALS, describe, progress, say
from .options import clean_up_option, one_or_two, reading_options, threads_option
from .outputs import OUTPUT, check_outputs, figure_path, table_path
from .results import Outputs, publish_batch, publish_fit

if TYPE_CHECKING:
    import pandas as pd

_NOISES = "auto", "white", "per_state", "correlated", "binary", "counts"
_CLEAN_UP = "spikes", "hum", "drift", "offsets"
_FIT_OPTIONS = "levels", "noise_sd", "equal_rates", "sampling", "noise", "threads", *_CLEAN_UP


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
@click.option(
    "-o", "--output", type=table_path, metavar="FILE", help="Write the estimates as a .csv table."
)
@click.option(
    "--events", type=table_path, metavar="FILE", help="Write every dwell to a .csv table."
)
@click.option(
    "--plot", type=figure_path, metavar="FILE", help="Write the figure as .png, .pdf or .svg."
)
@click.option("--report", type=OUTPUT, help="Write one self-contained .html page.")
@click.option("--levels", type=float, nargs=2, metavar="Y0 Y1", help="Fix the levels.")
@click.option("--noise-sd", type=one_or_two, metavar="SD[,SD]", help="Fix the noise per sample.")
@click.option("--equal-rates", is_flag=True, default=None, help="Tie the two rates.")
@click.option("--sampling", type=click.Choice(["auto", "integrated", "point"]))
@click.option("--noise", type=click.Choice(_NOISES))
@clean_up_option("spikes", "Set aside spikes and spoilt stretches.")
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
    rest["threads"] = options.get("threads")
    check_outputs(outputs, [*files, rest["time_file"]])
    if in_json and "-" in outputs:
        raise click.UsageError("--json and an output named - both want standard output")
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
    others = f" (and {len(traces) - 1:,} more)" if len(traces) > 1 else ""
    say(f"read {traces[0].name}: {traces[0].source}{others}")
    if channels:
        options["channels"] = traces[0].values.shape[1]
    if window:
        if len(traces) > 1:
            raise click.UsageError("--window takes one trace")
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
    if untimed := [trace for trace in traces if trace.dt is None and trace.times is None]:
        raise click.UsageError(
            f"{path}: {untimed[0].source}. Give --dt (--dt 1 for rates per sample), or "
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
    table = ht.fit_each(traces, **options).reset_index()
    for row, item in enumerate(loaded):
        if isinstance(item, _Failure):
            table.loc[row, "message"] = describe(item.error)
    return table


def _duration(name: str, text: str | None, trace: ht.Trace) -> float | None:
    """A length of time such as 2.5 or 10ms, in the trace's own unit."""
    from .._inputs import as_interval

    if text is None:
        return None
    length, unit = as_interval(text, name)
    if unit and trace.time_unit != "s":
        raise click.UsageError(f"{name} {text} has a unit of time, but the trace has none")
    return length
