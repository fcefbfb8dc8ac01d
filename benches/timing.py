"""What the speed benchmarks share: their traces, a stopwatch and Markdown tables."""

import math
import time

import hidden_telegraph as ht

DT = 1e-3
RATES = 10.0, 20.0
LEVELS = 0.0, 1.0


def case(n, noise_sd=0.25, rates=RATES, sampling="point", seed=1):
    """A model and a trace drawn from it."""
    model = ht.Model(rates, LEVELS, noise_sd, DT, sampling)
    return model, model.simulate(n, seed=seed).values


def once(job):
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def best(job, budget=0.3):
    """The least time of the calls that fit in `budget` seconds; at least two, unless very slow.

    The first call may pay for memory that the machine has never handed out before.
    """
    times = [once(job)[0]]
    spent = times[0]
    while spent < budget or (len(times) < 2 and spent < 10):
        times.append(once(job)[0])
        spent += times[-1]
    return min(times)


def figure(value):
    """Three digits, and never an exponent."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def duration(seconds):
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds * 1e9)} ns"


def power(n):
    return f"1e{round(math.log10(n))}"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title, *columns):
    """Starts a table; rows are printed as they are measured."""
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
