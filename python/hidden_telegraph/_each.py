"""One fit for each of many traces, or for each window of one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Floats, as_numbers, as_threads
from ._errors import DataError
from ._inputs import Timing, as_interval, as_trace, is_pool, timing
from ._options import fit_options
from ._trace import Trace

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd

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

_Item = tuple[NDArray[Any], Timing]


def fit_each(
    traces: Any,
    dt: Any = None,
    *,
    times: Any = None,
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
        window: Cut one long trace into windows of this duration; rows are labelled by the time at
            each window's centre.
        hop: The time from one window to the next; by default they do not overlap.
        executor: A `concurrent.futures.Executor` to spread the work over processes or machines.
        progress: Show a progress bar; by default only on a terminal, once a second has passed.
        threads: The most cores for each call into the core.
        options: As for `fit`.
    """
    import pandas as pd

    settings = fit_options(**options), as_threads(threads)
    _core.fit_each([], *settings)
    if dt is not None:
        as_interval(dt)
    if window is not None:
        members, index = _windows(
            as_trace(traces, dt, times), window, window if hop is None else hop
        )
        dt = times = None
    elif hop is not None:
        raise ValueError("`hop` needs `window`")
    else:
        members, index = _members(traces)
    stamps = times if is_pool(times) else [times] * len(members)
    if len(stamps) != len(members):
        raise ValueError(f"there are {len(members)} traces but {len(stamps)} sets of times")

    items, refusals = [], {}
    for position, (member, own_times) in enumerate(zip(members, stamps, strict=True)):
        try:
            trace = as_trace(member, dt, own_times)
            items.append((trace.values, timing([trace])))
        except DataError as error:
            items.append((np.empty(0), 1.0))
            refusals[position] = str(error)
    numbers, words = _run(items, settings, executor, progress)
    for position, reason in refusals.items():
        words[position] = (*words[position][:-1], reason)

    table = pd.DataFrame(numbers.reshape(-1, len(_NUMBERS)), index=index, columns=list(_NUMBERS))
    table["n_samples"] = table["n_samples"].fillna(0).astype(np.int64)
    for place, name in enumerate(_WORDS):
        table.insert(table.shape[1] if place else 0, name, [row[place] for row in words])
    return table


def _members(traces: Any) -> tuple[Sequence[Any], pd.Index[Any]]:
    """The traces one by one, and their labels."""
    import pandas as pd

    if isinstance(traces, Mapping):
        return list(traces.values()), pd.Index(list(traces))
    if isinstance(traces, pd.DataFrame):
        return [column for _, column in traces.items()], traces.columns
    if isinstance(traces, Iterator):
        traces = list(traces)
    if isinstance(traces, Trace | pd.Series):
        traces = [traces]
    if isinstance(traces, np.ndarray) and traces.dtype == object and traces.ndim == 1:
        traces = list(traces)
    if isinstance(traces, list | tuple) and not (traces and all(map(np.isscalar, traces))):
        names = [trace.name if isinstance(trace, Trace) else None for trace in traces]
        named = bool(names) and all(names)
        return traces, pd.Index(names if named else range(len(traces)), name="trace")
    array = np.atleast_2d(as_numbers(traces))
    if array.ndim == 2:
        return list(array), pd.RangeIndex(len(array), name="trace")
    places = array.shape[:-1]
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
    return windows, pd.Index(first + offsets + length / 2, name="time")


def _run(
    items: list[_Item],
    settings: tuple[dict[str, Any], int],
    executor: Executor | None,
    progress: bool | None,
) -> tuple[Floats, list[tuple[str, ...]]]:
    from tqdm.auto import tqdm

    batches = list(_batches(items))
    jobs = [] if executor is None else [executor.submit(_fit_batch, b, *settings) for b in batches]
    numbers: list[Floats] = [np.empty(0)]
    words: list[tuple[str, ...]] = []
    hidden = None if progress is None else not progress
    try:
        with tqdm(
            total=len(items), unit="trace", disable=hidden, delay=0 if progress else 1
        ) as bar:
            for k, batch in enumerate(batches):
                done = jobs[k].result() if jobs else _fit_batch(batch, *settings)
                numbers.append(done[0])
                words += done[1]
                bar.update(len(batch))
    finally:
        for job in jobs:
            job.cancel()
    return np.concatenate(numbers), words


def _batches(items: list[_Item]) -> Iterator[list[_Item]]:
    start = samples = 0
    for end, (values, _) in enumerate(items, 1):
        samples += len(values)
        if end == len(items) or (samples >= _BATCH_SAMPLES and end - start >= _BATCH_TRACES):
            yield items[start:end]
            start, samples = end, 0


def _fit_batch(
    batch: list[_Item], options: dict[str, Any], threads: int
) -> tuple[Floats, list[tuple[str, str, str, str]]]:
    return _core.fit_each(batch, options, threads)
