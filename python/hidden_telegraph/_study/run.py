"""Replications run on this machine's threads, or on an executor's workers."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import Floats, as_count, as_threads, frozen
from .._errors import FitWarning, TooLargeError
from .._known import as_times
from .._model import Model, as_seed
from .._progress import Advance, progress_bar
from .._tasks import spread
from .estimators import Estimators, build, choose
from .result import Study

if TYPE_CHECKING:
    from concurrent.futures import Executor

Plan: TypeAlias = tuple[_core.Model, list[int], list[float] | None, list[tuple[str, Any]], int]

MAX_ESTIMATES = 2 * 10**8
# A task takes about this many samples, a fraction of a second, within these numbers of tasks.
_TASK_SAMPLES = 20_000_000
_TASKS = 64, 10_000


def study(
    model: Model,
    n: int | Sequence[int],
    replications: int = 1000,
    estimators: Estimators = ("moments", "one_step", "mle"),
    *,
    at: ArrayLike | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    threads: int | None = None,
) -> Study:
    """Simulate many traces, estimate the rates from each, and keep only the estimates.

    Replication `k` is row `k` of `model.simulate(n, seed, replications=...)`. The result has the
    same bits whatever the threads or the executor.

    Args:
        model: What is simulated.
        n: The samples in a trace. With several, the shorter traces are the starts of the longest.
        replications: How many traces.
        estimators: Names out of "moments", "one_step", "mle", "online" and "fit", or pairs
            `(name, options)` with the options of the function of that name; a dict gives them
            labels. All but "fit" know the model's levels, noise and sampling, unless an option
            gives others.
        at: Times at which to record along each trace, for one `n`.
        seed: By default a fresh one, which the result keeps.
        executor: Any `concurrent.futures.Executor`, to spread the work over processes or machines.
        progress: Whether to show a bar. By default a terminal shows one after a second.
        threads: The most threads to use: every core by default, or one for each executor task.
    """
    if not isinstance(model, Model):
        raise TypeError(f"a study simulates a Model, not {type(model).__name__}")
    lengths = [as_count("n", length, least=1) for length in np.ravel(np.array(n)).tolist()]
    replications, seed = as_count("replications", replications, least=1), as_seed(seed)
    chosen, grid = choose(estimators), None if at is None else as_times(at).tolist()
    built = [build(model, *estimator) for estimator in chosen.values()]
    plan = model._core, lengths, grid, built, seed
    times = frozen(np.array(_core.study_times(plan)))
    if (size := replications * len(chosen) * len(times)) > MAX_ESTIMATES:
        raise TooLargeError(f"{size:.1e} estimates are past the limit of {MAX_ESTIMATES:.0e}")

    draws = np.empty((replications, len(chosen), len(times), 2, 2))
    with progress_bar(replications, progress) as advance:
        if executor is None:
            _core.study_fill(plan, 0, draws.reshape(-1), advance, as_threads(threads))
        else:
            _spread(executor, plan, draws, advance, 1 if threads is None else as_threads(threads))
    one_time = at is None and np.ndim(n) == 0
    result = Study(model, tuple(lengths), times, seed, chosen, frozen(draws), one_time)
    if failures := {label: count for label, count in result.failed.items() if count}:
        counts = ", ".join(f"{count} of {label}" for label, count in failures.items())
        message = f"out of {replications} replications, some lack an estimate: {counts}"
        warnings.warn(f"{message}; see `failed` in the summary", FitWarning, stacklevel=2)
    return result


def _spread(
    executor: Executor, plan: Plan, draws: Floats, advance: Advance | None, threads: int
) -> None:
    count = min(max(len(draws) * max(plan[1]) // _TASK_SAMPLES, _TASKS[0]), _TASKS[1])
    size = -(-len(draws) // count)
    firsts = range(0, len(draws), size)

    def receive(position: int, part: Floats) -> None:
        draws[firsts[position] :][:size] = part
        if advance:
            advance(len(part))

    tasks = [(plan, first, draws[first:][:size].shape, threads) for first in firsts]
    spread(executor, replicate, tasks, receive)


def replicate(plan: Plan, first: int, shape: tuple[int, ...], threads: int) -> Floats:
    """One task. It depends on its arguments alone, so a lost one can be run again."""
    draws = np.empty(shape)
    _core.study_fill(plan, first, draws.reshape(-1), None, threads)
    return draws
