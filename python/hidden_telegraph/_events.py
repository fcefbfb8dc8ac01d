"""Decoded states as a table of dwells."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats
from ._timebase import as_durations
from ._trace import Trace

if TYPE_CHECKING:
    import pandas as pd

    from ._result import FitResult

# A dwell runs on through a spike, but not through more samples set aside than this.
_LONGEST_SPIKE = 3
# Between uneven timestamps, this many typical intervals with no sample are a gap.
_HOLE = 10


class Decoded(NamedTuple):
    """A fitted trace, its samples after clean-up, and its states if there is a model."""

    trace: Trace
    cleaned: NDArray[Any]
    states: NDArray[np.uint8] | None


class Dwells(NamedTuple):
    """Runs of one state within a trace; a field for each column of `events`."""

    start: Floats
    duration: Floats
    state: NDArray[np.uint8]
    censored: NDArray[np.bool_]
    first_sample: NDArray[np.intp]
    samples: NDArray[np.intp]


def decode(result: FitResult, z: object = None) -> list[Decoded]:
    """Each trace of a fit with what the fit made of it."""
    traces, cleaned = result._traces(z), result.cleaned(z)
    states: Any = [None] * len(traces) if result.model is None else result.states(z)
    lists = (item if isinstance(item, list) else [item] for item in (cleaned, states))
    return [Decoded(*parts) for parts in zip(traces, *lists, strict=True)]


def events(result: FitResult, z: object = None) -> pd.DataFrame:
    """A row for each dwell; see `FitResult.events`."""
    import pandas as pd

    decoded = decode(result, z)
    found = [dwells(one) for one in decoded]
    table = pd.DataFrame(Dwells(*map(np.concatenate, zip(*found, strict=True)))._asdict())
    counts = [len(one.start) for one in found]
    origins = [one.trace.origin for one in decoded if one.trace.origin is not None]
    if len(origins) == len(decoded):
        mixed = len({str(origin.tz) for origin in origins}) > 1
        zeros = pd.to_datetime(origins, utc=mixed).repeat(counts)
        table["start"] = zeros + as_durations(table["start"].to_numpy())
    if len(decoded) > 1:
        labels = [one.trace.name or position for position, one in enumerate(decoded)]
        table.insert(0, "trace", pd.Index(labels).repeat(counts))
    return table


def dwells(decoded: Decoded) -> Dwells:
    """The runs of one state, cut at every gap. With no states there are none."""
    trace, states = decoded.trace, decoded.states
    if states is None:
        none = np.empty(0, np.intp)
        return Dwells(np.empty(0), np.empty(0), none.astype(np.uint8), none > 0, none, none)
    unseen = _unseen(decoded)
    typical, holes = 0.0, np.empty(0, np.intp)
    if trace.times is not None:
        intervals = np.diff(trace.times)
        typical = float(np.median(intervals))
        holes = np.flatnonzero(intervals > _HOLE * typical) + 1
    cuts = np.concatenate([[0, len(states)], holes, _changes(unseen)])
    edges = np.union1d(cuts, _changes(states))
    first, after = edges[:-1], edges[1:]
    first, after = first[~unseen[first]], after[~unseen[first]]
    start = trace.time_at(first)
    if trace.times is None:
        duration = (after - first) * (trace.dt or 1.0)
    else:
        closed = np.isin(after, holes)
        duration = np.where(closed, trace.times[after - 1] + typical, trace.time_at(after)) - start
    censored = np.isin(first, cuts) | np.isin(after, cuts)
    return Dwells(start, duration, states[first], censored, first, after - first)


def _changes(values: NDArray[Any]) -> NDArray[np.intp]:
    return np.flatnonzero(values[1:] != values[:-1]) + 1


def _unseen(decoded: Decoded) -> NDArray[np.bool_]:
    """Gaps in the input, and long stretches that the clean-up set aside."""
    unseen: NDArray[np.bool_] = np.isnan(decoded.cleaned)
    if unseen.any():
        edges = np.flatnonzero(np.diff(unseen, prepend=False, append=False))
        lengths = edges[1::2] - edges[::2]
        lost = np.flatnonzero(unseen)
        missing = np.isnan(decoded.trace.values[lost]).reshape(len(lost), -1).any(axis=1)
        unseen[lost] = missing | np.repeat(lengths > _LONGEST_SPIKE, lengths)
    return unseen
