"""One fit for each of many traces, or for each window of one."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Floats, as_count, as_numbers, as_threads
from ._channels import as_channels, as_level_vectors, real_channels, stacked
from ._errors import DataError, FitWarning
from ._inputs import Timing, as_interval, as_trace, mixed_time_units, times_of_each, timing
from ._options import fit_options
from ._progress import progress_bar
from ._tasks import spread
from ._timebase import as_durations
from ._trace import Trace

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd

    from ._result import FitResult

_NUMBERS = (
    *("rate_up", "rate_up_se", "rate_up_ci_low", "rate_up_ci_high"),
    *("rate_down", "rate_down_se", "rate_down_ci_low", "rate_down_ci_high"),
    *("level_low", "level_low_se", "level_high", "level_high_se"),
    *("noise_sd_low", "noise_sd_high", "dwell_low", "dwell_high"),
    *("occupancy_high", "step", "snr", "switches", "loglik", "n_samples"),
)
_WORDS = "status", "noise", "sampling", "message"
# A batch is long enough to keep every core busy, and short enough to move the progress bar.
_BATCH_SAMPLES = 1 << 22
_BATCH_TRACES = 16
_MAX_WINDOWS = 1_000_000
# No rates come of so few samples.
_TOO_SHORT = 17

_Item = tuple[NDArray[Any], Timing]
# The numbers of all rows, and the words of each.
_Rows = tuple[Floats, list[tuple[str, str, str, str]]]


def fit_each(
    traces: Any,
    dt: Any = None,
    *,
    times: Any = None,
    channels: int | None = None,
    window: Any = None,
    hop: Any = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    threads: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Fit every trace by itself, in parallel, and return a table with a row for each.

    A trace that `fit` would refuse gets the status `"invalid"` and the reason as its message; the
    batch goes on. `rate_up` is always from the low level to the high one, and intervals are 95%.

    Args:
        traces: A list or dict of traces of any lengths, an array with time last, or a DataFrame
            with a column for each. Rows are labelled by key, file name, column or position.
        dt: The time between samples, unless the traces bring their own.
        times: Timestamps in place of `dt`: one set for all traces, or a list with one for each.
        channels: The number of channels in each trace, which is then (n, m); in an array, the
            last two axes. Complex samples are an I/Q pair. A row describes the channels' best
            weighted sum, in which the low level is the one nearer the origin.
        window: Cut one long trace into windows of this duration; rows are labelled by the time at
            each window's centre.
        hop: The time from one window to the next; by default they do not overlap.
        executor: A `concurrent.futures.Executor` to spread the work over processes or machines.
        progress: Show a progress bar; by default only on a terminal, once a second has passed.
        threads: The most cores for each call into the core.
        options: As for `fit`.
    """
    # Wrong options are refused at once, even if no trace is sound.
    _core.fit_each([], _without_levels(options), as_threads(threads))
    count = None if channels is None else as_count("channels", channels, least=1)
    traces, convert = stacked(traces, count), partial(as_channels, channels=count)
    if dt is not None:
        as_interval(dt)
    if window is not None:
        whole = as_trace(traces, dt, times, convert)
        members, index = _windows(whole, window, window if hop is None else hop)
        dt, times, convert = None, None, partial(np.asarray)
    elif hop is not None:
        raise ValueError("`hop` needs `window`")
    else:
        members, index = _members(traces, (count or 1) > 1)
    stamps = times_of_each(times, len(members))

    items, sound, refusals = [], [], {}
    for position, (member, own_times) in enumerate(zip(members, stamps, strict=True)):
        try:
            trace = as_trace(member, dt, own_times, convert)
            items.append((trace.values, timing([trace])))
            sound.append(trace)
        except DataError as error:
            items.append((np.empty(0), 1.0))
            refusals[position] = str(error)
    if units := mixed_time_units(sound):
        warnings.warn(f"the rows cannot be compared: they are in {units}", FitWarning, stacklevel=2)
    numbers, words = _run(items, (options, as_threads(threads)), executor, progress)
    for position, reason in refusals.items():
        words[position] = (*words[position][:-1], reason)
    return _table(numbers, words, index)


def row_of(result: FitResult, label: str | None) -> pd.DataFrame:
    """A finished fit as a table of `fit_each` with one row."""
    import pandas as pd

    return _table(*_core.row_of(result._core), pd.Index([label], name="trace"))


def _table(numbers: Floats, words: Sequence[Sequence[str]], index: pd.Index[Any]) -> pd.DataFrame:
    import pandas as pd

    table = pd.DataFrame(numbers.reshape(-1, len(_NUMBERS)), index=index, columns=list(_NUMBERS))
    table["n_samples"] = table["n_samples"].fillna(0).astype(np.int64)
    for place, name in enumerate(_WORDS):
        table.insert(table.shape[1] if place else 0, name, [row[place] for row in words])
    return table


def _members(traces: Any, several_channels: bool) -> tuple[Sequence[Any], pd.Index[Any]]:
    """The traces one by one, and their labels."""
    import pandas as pd

    if isinstance(traces, Mapping):
        return list(traces.values()), pd.Index(list(traces))
    if isinstance(traces, pd.DataFrame) and not several_channels:
        return [column for _, column in traces.items()], traces.columns
    if isinstance(traces, Iterator):
        traces = list(traces)
    if isinstance(traces, Trace | pd.Series | pd.DataFrame):
        traces = [traces]
    if isinstance(traces, np.ndarray) and traces.dtype == object and traces.ndim == 1:
        traces = list(traces)
    if isinstance(traces, list | tuple) and not (traces and all(map(np.isscalar, traces))):
        names = [trace.name if isinstance(trace, Trace) else None for trace in traces]
        named = bool(names) and all(names)
        return traces, pd.Index(names if named else range(len(traces)), name="trace")
    array, axes = as_numbers(traces), 1 + several_channels
    if array.ndim == 2 and axes == 1 and 1 < array.shape[1] < _TOO_SHORT < len(array) / 10:
        hint = "time runs along the last axis; if each column is a trace, pass the transpose"
        warnings.warn(f"in an array of shape {array.shape}, {hint}", FitWarning, stacklevel=3)
    if array.ndim <= axes + 1:
        members = list(array) if array.ndim > axes else [array]
        return members, pd.RangeIndex(len(members), name="trace")
    places = array.shape[:-axes]
    return [array[at] for at in np.ndindex(places)], pd.MultiIndex.from_product(
        list(map(range, places))
    )


def _windows(trace: Trace, window: Any, hop: Any) -> tuple[Sequence[Trace], pd.Index[Any]]:
    """Whole windows of a trace, and the times of their centres."""
    import pandas as pd

    length, hop = as_interval(window, "window")[0], as_interval(hop, "hop")[0]
    first, end = trace.time_at([0, len(trace)])
    spare = (end - first - length) / hop + 1e-9
    if spare < 0:
        raise DataError(f"the window, {length:g}, is longer than the trace, {end - first:g}")
    if spare >= _MAX_WINDOWS:
        raise ValueError(f"{spare:.1e} windows are past the limit of {_MAX_WINDOWS:,}")
    offsets = hop * np.arange(math.floor(spare) + 1)
    edges = np.stack([offsets, offsets + length], axis=1)
    if trace.times is None:
        cuts = np.rint(edges / trace.dt).astype(int)
        windows = [Trace(trace.values[a:b], trace.dt) for a, b in cuts]
    else:
        cuts = np.searchsorted(trace.times, first + edges)
        windows = [Trace(trace.values[a:b], times=trace.times[a:b]) for a, b in cuts]
    centres = first + offsets + length / 2
    if trace.origin is None:
        return windows, pd.Index(centres, name="time")
    return windows, trace.origin + pd.TimedeltaIndex(as_durations(centres), name="time")


def _run(
    items: list[_Item],
    settings: tuple[dict[str, Any], int],
    executor: Executor | None,
    progress: bool | None,
) -> _Rows:
    batches = list(_batches(items))
    rows: list[_Rows] = [(np.empty(0), [])] * len(batches)
    with progress_bar(len(items), progress) as advance:

        def receive(position: int, done: _Rows) -> None:
            rows[position] = done
            if advance:
                advance(len(batches[position]))

        if executor is None:
            for position, batch in enumerate(batches):
                receive(position, _fit_batch(batch, *settings))
        else:
            spread(executor, _fit_batch, [(batch, *settings) for batch in batches], receive)
    numbers = np.concatenate([np.empty(0), *(numbers for numbers, _ in rows)])
    return numbers, [row for _, words in rows for row in words]


def _batches(items: list[_Item]) -> Iterator[list[_Item]]:
    """Runs of traces that all have channels, or all have none."""
    for _, alike in groupby(items, lambda item: item[0].ndim):
        batch, samples = [], 0
        for item in alike:
            batch.append(item)
            samples += item[0].size
            if samples >= _BATCH_SAMPLES and len(batch) >= _BATCH_TRACES:
                yield batch
                batch, samples = [], 0
        if batch:
            yield batch


def _fit_batch(batch: list[_Item], options: dict[str, Any], threads: int) -> _Rows:
    if batch[0][0].ndim == 2:
        recordings = [(real_channels(values), clock) for values, clock in batch]
        levels = as_level_vectors(options.get("levels"))
        return _core.fit_each_recording(recordings, levels, _without_levels(options), threads)
    # Refused traces are empty, and have no use for levels, which may be the others' vectors.
    sound = any(len(values) for values, _ in batch)
    settings = fit_options(**options) if sound else _without_levels(options)
    return _core.fit_each(batch, settings, threads)


def _without_levels(options: dict[str, Any]) -> dict[str, Any]:
    return fit_options(**{name: value for name, value in options.items() if name != "levels"})
