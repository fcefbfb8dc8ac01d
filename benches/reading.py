"""Times the command line against loading the same CSV with pandas, and the package's start-up.

python benches/reading.py [ROWS]
"""

import compileall
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hidden_telegraph as ht
import numpy as np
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
    pandas, ours, command = best(
        5, lambda: pd.read_csv(path), lambda: ht.read(path), process(*COMMAND, "fit", path)
    )
    print(f"\n{rows} rows, {path.stat().st_size / 1e6:.0f} MB")
    print(f"pandas.read_csv           {pandas:6.2f} s")
    print(f"ht.read                   {ours:6.2f} s  {ours / pandas:.2f} of that")
    print(f"hidden-telegraph fit      {command:6.2f} s  {command / pandas:.2f} of that")


def other_shapes(path):
    """The same numbers as other programs lay them out."""
    text = path.read_bytes()

    def compare(name, content, **options):
        path.write_bytes(content)
        pandas, ours = best(3, lambda: pd.read_csv(path, **options), lambda: ht.read_all(path))
        print(f"{name:<26}{ours:6.2f} s  {ours / pandas:.2f} of pandas.read_csv")

    european = text.translate(bytes.maketrans(b",.", b";,")).replace(b"\n", b"\r\n")
    compare("decimal commas, CRLF", european, sep=";", decimal=",")
    signal = bytearray(re.sub(rb"[^\n]*,", b"", text.partition(b"\n")[2]))
    compare("one column", signal, header=None)
    codes = np.frombuffer(signal, np.uint8)
    ends = np.flatnonzero(codes == ord("\n"))
    codes[np.delete(ends, np.s_[19::20])] = ord("\t")
    compare("twenty columns", signal, sep="\t", header=None)


if __name__ == "__main__":
    start_up()
    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder) / "large.csv"
        large_csv(sys.argv[1] if len(sys.argv) > 1 else "1e7", large)
        other_shapes(large)
