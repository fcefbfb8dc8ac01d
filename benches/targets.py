"""The ratios that the project holds itself to, each beside its target."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import mode

import hidden_telegraph as ht
import numpy as np
from peers import Peers, Timed, default_hmmlearn_fit
from threadpoolctl import threadpool_limits
from timing import DT, best, case, duration, figure, once, power, row, table

SPEED_UPS = {"loglik": 20, "score": 10, "smooth": 8, "decode": 6, "simulate": 12}
COLUMNS = "Ours", "Fastest peer", "Ratio", "Target", "Met"


def on_one_thread(name, model, z):
    if name == "simulate":
        return lambda: model.simulate(len(z), seed=1, threads=1)
    return lambda: getattr(model, name)(z, threads=1)


def at_least(label, ours, theirs, target, *more):
    ratio, peer = theirs.seconds / ours, f"{duration(theirs.seconds)} ({theirs.peer})"
    met = "yes" if ratio >= target else "NO"
    row(label, duration(ours), peer, f"{figure(ratio)}×", f"≥ {target}×", met, *more)


def at_most(label, first, second, target):
    ratio = second / first
    met = "yes" if ratio <= target else "NO"
    row(label, duration(first), duration(second), figure(ratio), f"≤ {target}", met)


def passes():
    point, integrated, short = case(10**6), case(10**6, sampling="integrated"), case(10**3)
    peers = Peers(*point)
    theirs = {name: peers.fastest(name) for name in SPEED_UPS if name != "score"}
    theirs["score"] = theirs["loglik"]
    ours = {
        name: [best(on_one_thread(name, *given)) for given in (point, integrated)]
        for name in SPEED_UPS
    }

    table("Passes on one thread (`score` against the peers' log-likelihood)", "Call", *COLUMNS)
    for name, target in SPEED_UPS.items():
        at_least(f"`{name}`, n = 1e6", ours[name][0], theirs[name], target)
    at_least("`loglik`, integrated, n = 1e6", ours["loglik"][1], theirs["loglik"], 10)
    brief = best(on_one_thread("loglik", *short))
    at_least("`loglik`, n = 1e3", brief, Peers(*short).fastest("loglik"), 10)

    table("Integrated sampling, n = 1e6", "Call", "Point", "Integrated", *COLUMNS[2:])
    for name, times in ours.items():
        at_most(f"`{name}`", *times, 2)


def fits():
    title = "Default fits on all threads, against EM run to convergence"
    table(title, "Job", *COLUMNS, "Our rates", "The peer's")
    for noise_sd, target in (0.25, 25), (2, 200):
        model, z = case(10**6, noise_sd)
        theirs, their_rates = Peers(model, z).fastest_fit()
        found = ht.fit(z, DT)
        ours = ", ".join(map("{:.2f} ± {:.2f}".format, found.rates, found.rates_se))
        # Times compare only if both sides reach the same answer.
        agree = np.all(abs(their_rates - found.rates) < found.rates_se)
        peer = "{:.2f}, {:.2f}".format(*their_rates) + ("" if agree else " (DIFFERENT)")
        label = f"`fit`, n = 1e6, noise {noise_sd}"
        at_least(label, best(partial(ht.fit, z, DT), 1), theirs, target, ours, peer)


def short_fits(traces=15):
    """The iterations that EM needs differ greatly between short traces, so one will not do."""
    rivals = {"The peers' own fitters": ("hmmlearn", "deeptime"), "With our EM on dynamax": None}
    ours, theirs = [], {label: [] for label in rivals}
    for seed in range(traces):
        model, z = case(10**3, seed=seed)
        peers = Peers(model, z)
        ours.append(best(partial(ht.fit, z, DT), 0.1))
        for label, among in rivals.items():
            theirs[label].append(peers.fastest_fit(among)[0])
    table(f"`fit` at n = 1e3: the mean over {traces} traces", "Against", *COLUMNS)
    for label, timed in theirs.items():
        seconds, names = zip(*timed, strict=True)
        at_least(label, np.mean(ours), Timed(np.mean(seconds), f"mostly {mode(names)}"), 10)


def batch(traces=10_000, sampled=100):
    z = case(1)[0].simulate(2000, seed=1, replications=traces).values
    default_hmmlearn_fit(z[-1])

    def loop_on(threads):
        with threadpool_limits(threads):
            return once(lambda: [default_hmmlearn_fit(trace) for trace in z[:sampled]])[0]

    # Threads can slow its k-means down on traces this short, so the peer gets the better way.
    loop = min(loop_on(1), loop_on(None))
    ours = best(lambda: ht.fit_each(z, DT, progress=False))
    table(f"A batch, against default hmmlearn fits scaled up from {sampled}", "Job", *COLUMNS)
    theirs = Timed(loop * traces / sampled, "hmmlearn")
    at_least(f"`fit_each`, {traces:,} × 2,000", ours, theirs, 50)


def scaling():
    model, long = case(10**8)
    title = "Time per sample on long traces (passes on one thread, `fit` on all)"
    table(title, "Call", "n = 1e7", "n = 1e8", *COLUMNS[2:])
    for name in *SPEED_UPS, "fit":
        times = [
            best(partial(ht.fit, z, DT) if name == "fit" else on_one_thread(name, model, z))
            / len(z)
            for z in (long[: 10**7], long)
        ]
        at_most(f"`{name}`", *times, 1.3)


def targets():
    """Every speed target, in about two minutes."""
    passes()
    fits()
    short_fits()
    batch()
    scaling()


def resident_bytes(field):
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024


def peak_beyond_array(name, sampling, n, piece=10**5):
    """Runs in a new process. The trace is drawn in pieces, so that drawing it sets no peak."""
    model, z = case(1, sampling=sampling)[0], np.empty(n)
    for seed, part in enumerate(z.reshape(-1, piece)):
        part[:] = model.simulate(piece, seed=seed).values
    before = resident_bytes("VmRSS")
    ht.fit(z, DT) if name == "fit" else getattr(model, name)(z)
    return resident_bytes("VmHWM") - before


def memory():
    """Peak memory beyond the array, on Linux."""
    table("Peak memory beyond a float64 array", "Call", "Sampling", "n", "MB", "Share of the array")
    for name in "loglik", "fit":
        for sampling in "point", "integrated":
            for n in 10**7, 10**8:
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    peak = process.submit(peak_beyond_array, name, sampling, n).result()
                row(f"`{name}`", sampling, power(n), f"{peak / 1e6:.1f}", f"{peak / (8 * n):.1%}")
