"""Tasks that depend on their arguments alone, run on an executor's workers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_Result = TypeVar("_Result")

# Dask fails a finished task, with an error of no particular type, if its worker dies just as the
# result is handed over. So any failure is tried again.
_ATTEMPTS = 3


def spread(
    executor: Executor,
    work: Callable[..., _Result],
    tasks: Sequence[tuple[Any, ...]],
    receive: Callable[[int, _Result], None],
) -> None:
    """Call `receive(k, work(*tasks[k]))` for each task as it ends. An error cancels the rest."""
    from queue import SimpleQueue

    running: dict[Future[_Result], tuple[int, int]] = {}
    ended: SimpleQueue[Future[_Result]] = SimpleQueue()

    def submit(position: int, attempt: int) -> None:
        future = executor.submit(work, *tasks[position])
        running[future] = position, attempt
        future.add_done_callback(ended.put)

    try:
        for position in range(len(tasks)):
            submit(position, 1)
        while running:
            future = ended.get()
            position, attempt = running.pop(future)
            if future.exception() is not None and attempt < _ATTEMPTS:
                submit(position, attempt + 1)
            else:
                receive(position, future.result())
    finally:
        for future in running:
            future.cancel()
