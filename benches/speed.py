"""Times the public calls through Python, Rust and the command line, and prints Markdown tables.

With no section named, all of them run. `make bench` builds for release first.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import hidden_telegraph as ht
import numpy as np
from peers import Peers
from targets import memory, targets
from timing import DT, LEVELS, RATES, best, case, duration, figure, power, row, table

SIZES = [10**2, 10**3, 10**4, 10**6, 10**8]
PASSES = "loglik", "score", "filter", "sensitivity", "smooth", "decode"
# Peers and tables of terms hold many copies of a trace, so they stop here.
MODERATE = 10**6
# What `case` is given for each.
SIGNALS = {
    "strong": {"noise_sd": 0.05},
    "usual": {},
    "weak": {"noise_sd": 2},
    "rare": {"rates": (0.1, 0.2)},
    "rare and weak": {"rates": (0.1, 0.2), "noise_sd": 2},
    "frequent": {"rates": (200, 400)},
}


def streamed(z, **known):
    online = ht.Online(DT, **known)
    for first in range(0, len(z), 10_000):
        online.update(z[first : first + 10_000])
    return online.rates


def trace_calls(model, z):
    """The calls whose work grows with a trace, by name. Each takes `threads=`."""
    known = {"levels": model.levels, "noise_sd": model.noise_sd, "sampling": model.sampling}
    return {
        "simulate": partial(model.simulate, len(z), seed=1),
        **{name: partial(getattr(model, name), z) for name in PASSES},
        "fit": partial(ht.fit, z, DT),
        "fit(noise='white')": partial(ht.fit, z, DT, noise="white"),
        "moments": partial(ht.moments, z, DT, **known),
        "one_step": partial(ht.one_step, z, DT, **known),
        "mle_process": partial(ht.mle_process, z, DT, **known),
        "Online": partial(streamed, z, **known),
        "Online, learning": partial(streamed, z),
        "spectrum": partial(ht.spectrum, z, DT),
    }


def cell(job):
    """A job's time, unless the trace is too short for it."""
    try:
        return duration(best(job))
    except ht.DataError:
        return "refused"


def calls(sizes):
    """Each pass and estimator at each length, beside the fastest peer and a read of the array."""
    for n in sizes:
        point, integrated = case(n), case(n, sampling="integrated")
        read, peers = best(point[1].max), Peers(*point) if n <= MODERATE else None
        title = f"Python, n = {power(n)} (reading the array takes {duration(read)})"
        columns = (
            "Point, one thread",
            "In reads",
            "Point, all",
            "Integrated, one",
            "Integrated, all",
        )
        table(title, "Call", *columns, "Fastest peer", "Peer / one thread")
        others = trace_calls(*integrated)
        for name, call in trace_calls(*point).items():
            try:
                ours = best(partial(call, threads=1))
            except ht.DataError:
                row(f"`{name}`", "refused", *[""] * 6)
                continue
            rival = "", ""
            if peers and name in peers.calls["deeptime"]:
                seconds, peer = peers.fastest_fit()[0] if name == "fit" else peers.fastest(name)
                rival = f"{duration(seconds)} ({peer})", f"{figure(seconds / ours)}×"
            rest = call, partial(others[name], threads=1), others[name]
            row(f"`{name}`", duration(ours), figure(ours / read), *map(cell, rest), *rival)


def compare(title, variants):
    """A row for each call, and a column for each (model, trace) in `variants`."""
    table(title, "Call", *variants)
    columns = [trace_calls(*given) for given in variants.values()]
    for name in columns[0]:
        row(f"`{name}`", *(cell(partial(column[name], threads=1)) for column in columns))


def signals(_):
    """Strong and weak signals, and rare and frequent switching."""
    for sampling in "point", "integrated":
        cases = {name: case(MODERATE, sampling=sampling, **how) for name, how in SIGNALS.items()}
        compare(f"Kinds of signal: {sampling} samples, n = 1e6, one thread", cases)


def types(_):
    """float32, int16 and strided input."""
    model = ht.Model(RATES, (0, 1000), 250, DT, "point")
    z = model.simulate(MODERATE, seed=1).values.round()
    arrays = {kind: z.astype(kind) for kind in ("float64", "float32", "int16")}
    arrays["strided float64"] = np.column_stack([z, z])[:, 0]
    compare("Kinds of array: n = 1e6, one thread", {k: (model, v) for k, v in arrays.items()})


def other_calls(n, folder):
    import matplotlib.pyplot as plt

    model, z = case(n)
    result, rows = ht.fit(z, DT), z.reshape(-1, min(n, 1000))
    iq = z + 0.25j * np.random.default_rng(1).standard_normal(n)
    times = DT * (np.arange(n) + np.random.default_rng(2).uniform(0, 0.5, n))
    np.save(folder / "z.npy", z)
    np.savetxt(folder / "z.csv", z, "%.6g")
    online = ht.Online(DT, LEVELS, 0.25)
    online.update(z)
    online.save(folder / "online")

    def plot():
        result.plot().savefig(folder / "fit.png")
        plt.close("all")

    def huber(u, z):
        return np.clip(z[:, None] - u, -1, 1)

    return {
        "fit, I/Q": partial(ht.fit, iq, DT),
        "fit, uneven times": partial(ht.fit, z, times=times),
        "fit_each, rows of up to 1e3": partial(ht.fit_each, rows, DT, progress=False),
        "FitResult.states": result.states,
        "FitResult.cleaned": result.cleaned,
        "FitResult.events": result.events,
        "FitResult.summary": result.summary,
        "FitResult.to_dict": result.to_dict,
        "FitResult.plot, saved": plot,
        "read, .npy": partial(ht.read, folder / "z.npy", dt=DT),
        "read, text": partial(ht.read, folder / "z.csv", dt=DT),
        "read_all, text": partial(ht.read_all, folder / "z.csv", dt=DT),
        "Online.save": partial(online.save, folder / "online"),
        "Online.load": partial(ht.Online.load, folder / "online"),
        "study, 10 replications": partial(ht.study, model, n, 10, seed=1, progress=False),
        "fisher_information": model.fisher_information,
        "phi": partial(ht.phi, abs(z)),
        "phi_derivative": partial(ht.phi_derivative, abs(z)),
        "phi_inverse": partial(ht.phi_inverse, ht.phi(abs(z))),
        "mest.long_run_cov": partial(ht.mest.long_run_cov, z),
        "mest.one_step": partial(ht.mest.one_step, huber, z, [0.3]),
        "mest.solve": partial(ht.mest.solve, huber, z, [0.3]),
        "mest.maximize": partial(ht.mest.maximize, lambda u, z: -np.cosh(z - u[0]), z, [0.3]),
    }


def others(sizes):
    """Results, figures, readers, batches, studies and M-estimates."""
    # A hundred samples show too few switches to give a result to work on.
    sizes = [n for n in sizes if 10**3 <= n <= MODERATE]
    if not sizes:
        return
    with tempfile.TemporaryDirectory() as top:
        columns = [other_calls(n, Path(tempfile.mkdtemp(dir=top))) for n in sizes]
        table("Other Python calls, all threads", "Call", *(f"n = {power(n)}" for n in sizes))
        for name in columns[0]:
            row(f"`{name}`", *(cell(column[name]) for column in columns))


def command_line(sizes):
    """Each subcommand as a process, start-up included."""
    model = f"--rates {RATES[0]} {RATES[1]} --dt {DT} --seed 1"
    # Each with the longest trace that it is given.
    lines = {
        "--help": 0,
        "simulate MODEL -n N -o N.npy": np.inf,
        "simulate MODEL -n N -o N.csv": MODERATE,
        f"fit N.npy --dt {DT}": np.inf,
        "fit N.csv": MODERATE,
        "fit N.csv --events events.csv": MODERATE,
        "fit N.csv --report page.html": MODERATE,
        "watch N.csv --no-follow": MODERATE,
        "study MODEL -n N -r 10": MODERATE,
    }
    with tempfile.TemporaryDirectory() as folder:

        def timed(*words):
            run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
            return duration(best(partial(run, [sys.executable, *words])))

        title = f"Command line (Python with numpy starts in {timed('-c', 'import numpy')})"
        table(title, "Command", *(f"N = {power(n)}" for n in sizes))
        for line, longest in lines.items():
            words = [line.replace("MODEL", model).replace("N", str(n)).split() for n in sizes]
            cells = (
                timed("-m", "hidden_telegraph", *given) if n <= max(longest, sizes[0]) else ""
                for n, given in zip(sizes, words, strict=True)
            )
            row(f"`{line}`", *cells)


def rust(sizes):
    """The crate's own calls, by criterion."""
    chosen = f"/({'|'.join(map(str, sizes))})$"
    command = ["cargo", "bench", "--features", "bench", "--bench", "core", "--", chosen]
    printed = subprocess.check_output(
        [*command, "--output-format", "bencher"], cwd=Path(__file__).parent.parent, text=True
    )
    times = {}
    for name, n, nanoseconds in re.findall(r"test (.+)/(\d+) \.\.\. bench: +([\d,]+)", printed):
        times.setdefault(name, {})[int(n)] = duration(int(nanoseconds.replace(",", "")) / 1e9)
    table("Rust (criterion's median)", "Call", *(f"n = {power(n)}" for n in sizes))
    for name, found in times.items():
        row(f"`{name}`", *(found.get(n, "") for n in sizes))


SECTIONS = {
    section.__name__: section
    for section in (targets, memory, calls, signals, types, others, command_line, rust)
}


def processor():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()


def main():
    listing = "\n".join(f"  {name:14}{section.__doc__}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"sections:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--longest", type=float, default=1e8, help="leave out longer traces")
    given = parser.parse_args()
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")

    os.environ.setdefault("MPLBACKEND", "agg")
    warnings.simplefilter("ignore", ht.FitWarning)
    print(f"hidden-telegraph {ht.__version__} on {processor()}, {os.cpu_count()} cores.")
    print(f"Unless stated: point samples, rates {RATES}, dt {DT}, a step of 1 in noise of 0.25.")
    sizes = [n for n in SIZES if n <= given.longest]
    for section in map(SECTIONS.get, given.sections or SECTIONS):
        # The targets are stated for fixed lengths.
        section() if section in (targets, memory) else section(sizes)


if __name__ == "__main__":
    main()
