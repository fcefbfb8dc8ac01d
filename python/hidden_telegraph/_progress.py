"""The progress bar of batches and studies."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Advance: TypeAlias = Callable[[int], object]


@contextlib.contextmanager
def progress_bar(total: int, shown: bool | None) -> Iterator[Advance | None]:
    """A function to tell of finished traces. By default a terminal shows a bar after a second."""
    if shown is False:
        yield None
        return
    from tqdm.auto import tqdm

    # tqdm's watchdog is a thread, and a process with threads cannot fork safely.
    bar_type: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    hidden, delay = (False, 0) if shown else (None, 1)
    with bar_type(total=total, unit=" traces", disable=hidden, delay=delay, miniters=1) as bar:
        yield bar.update
