"""Studies and batches on executors that misbehave."""

import itertools
from concurrent.futures import Future, ThreadPoolExecutor

import hidden_telegraph as ht
import numpy as np
import pytest

MODEL = ht.Model((0.02, 0.05), (1, 0), 0.5, 1.0, "point")
ROWS = list(MODEL.simulate(2000, 1, replications=6).values)
# Traces with and without channels go in separate tasks.
MIXED = [row * (1 + 1j) if k % 2 else row for k, row in enumerate(ROWS)]


def study(**options):
    return ht.study(MODEL, 5000, 131, "one_step", seed=5, **options).estimates["one_step"]


def batch(**options):
    return ht.fit_each(MIXED, 1.0, **options)[["rate_up", "rate_down"]].to_numpy()


def failure(error):
    future = Future()
    future.set_exception(error)
    return future


@pytest.mark.parametrize("job", [study, batch])
def test_a_result_lost_on_its_way_is_computed_again(job):
    submitted = itertools.count()

    class Lossy(ThreadPoolExecutor):
        def submit(self, *task):
            if next(submitted) in (0, 3):
                return failure(ValueError("too many values to unpack"))
            return super().submit(*task)

    with Lossy(2) as executor:
        assert np.array_equal(job(executor=executor), job())


@pytest.mark.parametrize("job", [study, batch])
def test_a_task_that_always_fails_gives_its_error_and_cancels_the_rest(job):
    doomed, waiting = [], []

    class Stuck:
        def submit(self, work, *arguments):
            if doomed and any(a is not b for a, b in zip(arguments, doomed[0], strict=True)):
                waiting.append(Future())
                return waiting[-1]
            doomed.append(arguments)
            return failure(MemoryError("the worker is too small"))

    with pytest.raises(MemoryError, match="too small"):
        job(executor=Stuck())
    assert len(doomed) == 3
    assert {future.cancelled() for future in waiting} == {True}
