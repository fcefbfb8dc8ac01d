"""Times the command line against loading the same CSV with pandas, and the package's start-up.

python benches/reading.py [ROWS]
"""

import compileall
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hidden_telegraph as ht
import pandas as pd

COMMAND = [sys.executable, "-m", "hidden_telegraph"]


def best(repeats, *jobs):
    """Each job's least time. They take turns, so a busy moment does not favour one."""
    times = [[] for _ in jobs]
    for _ in range(repeats):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [min(taken) for taken in times]


def process(*command):
    return lambda: subprocess.run(command, check=True, capture_output=True)


def python(code):
    return process(sys.executable, "-c", code)


def start_up():
    # An installed package has its bytecode; a checkout may not.
    compileall.compile_dir(Path(ht.__file__).parent, quiet=1)
    numpy, package, helped = best(
        10, python("import numpy"), python("import hidden_telegraph"), process(*COMMAND, "--help")
    )
    print(f"import numpy              {numpy * 1e3:6.0f} ms")
    print(f"import hidden_telegraph   {(package - numpy) * 1e3:+6.0f} ms")
    print(f"hidden-telegraph --help   {(helped - numpy) * 1e3:+6.0f} ms")


def large_csv(rows, path):
    model = ["--rates", "100", "200", "--dt", "1e-4", "--seed", "1", "--digits", "6"]
    process(*COMMAND, "simulate", *model, "-n", rows, "-o", path)()
    pandas, ours, pandas_process, command = best(
        2,
        lambda: pd.read_csv(path),
        lambda: ht.read(path),
        python(f"import pandas; pandas.read_csv({path!r})"),
        process(*COMMAND, "fit", path),
    )
    print(f"\n{rows} rows, {Path(path).stat().st_size / 1e6:.0f} MB")
    print(f"pandas.read_csv           {pandas:6.2f} s")
    print(f"ht.read                   {ours:6.2f} s  {ours / pandas:.2f} of that")
    print(f"pandas, as a process      {pandas_process:6.2f} s")
    print(
        f"hidden-telegraph fit      {command:6.2f} s  {command / pandas_process:.2f} of that, "
        f"{command / pandas:.2f} of read_csv alone"
    )


if __name__ == "__main__":
    start_up()
    with tempfile.TemporaryDirectory() as folder:
        large_csv(sys.argv[1] if len(sys.argv) > 1 else "1e7", str(Path(folder) / "large.csv"))
