"""One self-contained HTML page for a fit or a batch."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from ._core import __version__
from ._summary import batch_rows
from ._trace import Trace

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from ._result import FitResult

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1f23; background: #fff;
       max-width: 70rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.1rem; margin-top: 2rem }
.status { padding: .5rem .9rem; border-left: 4px solid #0072b2; background: #eef5fa }
.status.doubt { border-color: #d55e00; background: #fdf2e9 }
.status b { font-weight: 500 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .2rem .8rem; text-align: left; vertical-align: top }
thead th { border-bottom: 1px solid #1b1f23 } tbody tr:nth-child(even) { background: #f5f6f7 }
section { overflow-x: auto } figure { margin: 1.5rem 0 } img { width: 100% }
figcaption, footer, small { color: #555; font-size: .87rem } footer { margin-top: 2rem }
"""
_FIT_CAPTION = (
    "Above, the samples after clean-up (grey), the fitted levels (dashed) and the decoded states "
    "(black). Below, the samples against the model's density; the complete decoded dwells against "
    "the fitted exponential laws, which also count dwells too short to decode; the spectrum "
    "against the fitted Lorentzian; and each sample against the next."
)
_BATCH_CAPTION = "Rates with 95% intervals. Hollow marks have a status other than ok."


def fit_page(result: FitResult, traces: Sequence[Trace], figure: Figure) -> str:
    """The summary, the figure and the inputs of one fit."""
    content = f"<section>{result.summary().html}</section>{_figure(figure, _FIT_CAPTION)}"
    return _page(content, traces)


def batch_page(
    table: pd.DataFrame, time_unit: str | None, traces: Sequence[Trace], figure: Figure
) -> str:
    """The rates of every row of a batch, as a figure and a table."""
    counts = table["status"].astype(str).value_counts()
    tally = ", ".join(f"{n:,} {status}" for status, n in counts.items())
    kind = "ok" if list(counts.index) == ["ok"] else "doubt"
    heads, *rows = batch_rows(table, time_unit)
    lines = []
    for position, (row, message) in enumerate(zip(rows, table["message"], strict=True)):
        label, *numbers, status = map(escape, row)
        numbers = [number.replace(" ", "&nbsp;") for number in numbers]
        lines.append([str(position), label, *numbers, f"{status} <small>{escape(message)}</small>"])
    content = (
        f'<p class="status {kind}"><b>{len(table):,} fits: {escape(tally)}.</b></p>'
        f"{_figure(figure, _BATCH_CAPTION)}{_table(['', *heads], lines)}"
    )
    return _page(content, traces)


def _page(content: str, traces: Sequence[Trace]) -> str:
    others = f" and {len(traces) - 1:,} more" if len(traces) > 1 else ""
    title = escape(f"Switching rates of {os.path.basename(traces[0].name or '')}{others}")
    inputs = [[escape(trace.name or ""), escape(trace.source or "")] for trace in traces]
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{_STYLE}</style>
<h1>{title}</h1>
{content}
<details{" open" * (len(traces) <= 10)}><summary>What was read</summary>
{_table(["file", "taken from it"], inputs)}</details>
<footer>hidden-telegraph {__version__}</footer>
</html>
"""


def _table(heads: list[str], lines: list[list[str]]) -> str:
    """A table of plain headings over cells that are HTML already."""
    head = "".join(f"<th>{escape(text)}</th>" for text in heads)
    body = "".join(f"<tr><td>{'</td><td>'.join(cells)}</td></tr>\n" for cells in lines)
    return f"<section><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></section>"


def _figure(figure: Figure, caption: str) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=180)
    source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
    return (
        f'<figure><img alt="The figure that the caption describes" src="{source}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
