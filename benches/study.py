"""Speed and memory of studies and of `Online`: python benches/study.py speed|memory|stream."""

import math
import os
import resource
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import hidden_telegraph as ht
import numba
import numpy as np

RATES, LEVELS, DT = (1.0, 0.5), (0.0, 3.0), 0.02
SD = DT**-0.5
SAMPLES = 20_000_000


@numba.njit(fastmath=True, nogil=True, error_model="numpy")
def scalar_replication(rng, n):
    """Simulates point samples and runs the refreshed one-step process, in one scalar loop.

    It starts at the true rates, so it is spared the learning interval's search.
    """
    dwells = 1 / (RATES[0] * DT), 1 / (RATES[1] * DT)
    state = int(rng.random() < RATES[0] / (RATES[0] + RATES[1]))
    until_jump = dwells[state] * rng.standard_exponential()
    gain, middle = (LEVELS[0] - LEVELS[1]) / SD**2, (LEVELS[0] + LEVELS[1]) / 2
    a, b = RATES[0] * DT, RATES[1] * DT
    pi, by_a, by_b, aa, ab, bb, done = b / (a + b), 0.0, 0.0, 0.0, 0.0, 0.0, 0
    while done < n:
        end = min(max(4096, done + done // 4), n)
        kept, low = math.exp(-a - b), b / (a + b)
        shift, score_a, score_b = low * (1 - low) * (1 - kept), 0.0, 0.0
        for _ in range(done, end):
            until_jump -= 1
            while until_jump < 0:
                state ^= 1
                until_jump += dwells[state] * rng.standard_exponential()
            ratio = math.exp(gain * (LEVELS[state] + SD * rng.standard_normal() - middle))
            excess = kept * (pi - low)
            prior, prior_a = low + excess, kept * by_a - a * excess - shift
            prior_b = kept * by_b - b * excess + shift
            inverse = 1 / (1 + prior * (ratio - 1))
            pi, slope, pull = prior * ratio * inverse, ratio * inverse**2, (ratio - 1) * inverse
            by_a, by_b, s, t = slope * prior_a, slope * prior_b, pull * prior_a, pull * prior_b
            score_a, score_b = score_a + s, score_b + t
            aa, ab, bb = aa + s * s, ab + s * t, bb + t * t
        determinant = aa * bb - ab * ab
        a *= math.exp(min(max((bb * score_a - ab * score_b) / determinant, -1), 1))
        b *= math.exp(min(max((aa * score_b - ab * score_a) / determinant, -1), 1))
        done = end
    return a / DT, b / DT


def with_numba(n, threads):
    streams = np.random.default_rng(1).spawn(SAMPLES // n)
    with ThreadPoolExecutor(threads) as pool:
        return np.array(list(pool.map(scalar_replication, streams, [n] * len(streams))))


def with_study(sampling, n, threads, replications=None):
    model, count = ht.Model(RATES, LEVELS, SD, DT, sampling), replications or SAMPLES // n
    found = ht.study(model, n, count, "one_step", seed=1, threads=threads, progress=False)
    return found.estimates["one_step"]


def speed():
    """Nanoseconds a sample: the best of five runs, taken in turns."""
    ways = {"numba": with_numba} | {s: partial(with_study, s) for s in ("point", "integrated")}
    for n in 100_000, 1_000_000:
        best = {}
        for _ in range(5):
            for name, way in ways.items():
                for threads in 1, 2:
                    start = time.perf_counter()
                    estimates = way(n, threads)
                    taken = (time.perf_counter() - start) / SAMPLES * 1e9
                    best[name, threads] = min(taken, best.get((name, threads), math.inf))
                    assert np.allclose(estimates.mean(axis=0), RATES, rtol=0.05)
        for name in ways:
            one, two = best[name, 1], best[name, 2]
            print(
                f"n = {n:>9,} {name:<11} {one:5.2f} ns, {two:5.2f} ns on two threads "
                f"({one / two:.2f}×); against Numba {best['numba', 1] / one:.2f}× and "
                f"{best['numba', 2] / two:.2f}×"
            )


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def memory():
    """The peak as replications grow, and the wait after Ctrl-C."""
    for replications in 10, 100, 1000:
        with_study("point", 1_000_000, None, replications)
        print(f"{replications:>5} replications of 1e6 samples: peak {peak_megabytes():.0f} MB")
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    start = time.perf_counter()
    try:
        with_study("integrated", 10_000_000, None, 1_000_000)
    except KeyboardInterrupt:
        print(f"stopped {time.perf_counter() - start - 1:.2f} s after Ctrl-C")


def stream(noise="given", samples="1e9"):
    """One recording, fed again and again to `Online` in chunks of 100,000."""
    model = ht.Model((20, 50), (0, 1), 0.4, 1e-3)
    chunks = model.simulate(5_000_000, 1).values.reshape(-1, 100_000)
    online = ht.Online(1e-3, model.levels, 0.4) if noise == "given" else ht.Online(1e-3)
    start = time.perf_counter()
    for end in float(samples) / 100, float(samples) / 10, float(samples):
        while online.n_samples < end:
            online.update(chunks[online.n_samples // 100_000 % len(chunks)])
        each = (time.perf_counter() - start) / end * 1e9
        print(f"{each:.1f} ns a sample, peak {peak_megabytes():.0f} MB: {online}")


if __name__ == "__main__":
    {"speed": speed, "memory": memory, "stream": stream}[sys.argv[1]](*sys.argv[2:])
