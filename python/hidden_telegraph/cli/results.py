"""What `fit` prints and writes, for one estimate or for a batch."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import hidden_telegraph as ht

from .._each import row_of
from .._summary import aligned, batch_rows
from .errors import progress, say
from .outputs import as_json, write_figure, write_table, writing

if TYPE_CHECKING:
    import pandas as pd


class Outputs(NamedTuple):
    """The files that were asked for."""

    output: str | None
    events: str | None
    plot: str | None
    report: str | None


def publish_fit(
    result: ht.FitResult, traces: list[ht.Trace], outputs: Outputs, in_json: bool
) -> str:
    """Writes the files for one estimate, and returns the text to print."""
    if outputs.output:
        label = traces[0].name if len(traces) == 1 else f"{len(traces)} traces, pooled"
        write_table(row_of(result, label).reset_index(), outputs.output)
    if outputs.events:
        write_table(result.events(), outputs.events)
    if outputs.plot or outputs.report:
        from matplotlib.figure import Figure

        from .._plot import Scene, overview
        from .._report import fit_page

        figure = overview(Scene(getattr(result, "projection", result)), Figure())
        if outputs.plot:
            write_figure(figure, outputs.plot)
        if outputs.report:
            _write_page(fit_page(result, traces, figure), outputs.report)
    return as_json(result.to_dict()) if in_json else str(result.summary())


def publish_batch(
    table: pd.DataFrame,
    traces: list[ht.Trace],
    options: dict[str, Any],
    outputs: Outputs,
    in_json: bool,
) -> str:
    """The same for a table of `fit_each` whose labels are its first column."""
    units = {trace.time_unit for trace in traces}
    time_unit = units.pop() if len(units) == 1 else None
    doubtful = table["status"][table["status"] != "ok"].value_counts()
    if len(doubtful):
        tally = ", ".join(f"{count:,} {status}" for status, count in doubtful.items())
        say(f"warning: of {len(table):,} fits, {tally}")
    if outputs.output:
        write_table(table, outputs.output)
    if outputs.events:
        write_table(_events_of_each(table, traces, options), outputs.events)
    if outputs.plot or outputs.report:
        from matplotlib.figure import Figure

        from .._plot import batch
        from .._report import batch_page

        figure = batch.rates(table, time_unit, Figure())
        if outputs.plot:
            write_figure(figure, outputs.plot)
        if outputs.report:
            _write_page(batch_page(table, time_unit, traces, figure), outputs.report)
    if in_json:
        return as_json(table.to_dict("records"))
    return "\n".join(aligned(batch_rows(table, time_unit), "<>^>^<"))


def _events_of_each(
    table: pd.DataFrame, traces: list[ht.Trace], options: dict[str, Any]
) -> pd.DataFrame:
    """A batch keeps no models, so each trace that has rates is fitted again and decoded."""
    import pandas as pd

    from .._events import Dwells

    fitted = set(table["trace"][table["rate_up"].notna()])
    parts = []
    for trace in progress([trace for trace in traces if trace.name in fitted], "trace"):
        with warnings.catch_warnings(action="ignore", category=ht.FitWarning):
            parts.append(ht.fit(trace, **options).events().assign(trace=trace.name))
    return pd.concat(parts or [pd.DataFrame()]).reindex(columns=["trace", *Dwells._fields])


def _write_page(page: str, path: str) -> None:
    with writing(path) as file:
        file.write(page.encode(errors="backslashreplace"))
