"""Accuracy of the default fit on traces as instruments record them.

    python benches/accuracy.py [--runs 100] [--peers 10] [--verbose] [ROW ...]

Prints a Markdown table. Bias is the mean relative error of both rates, over the fits that are ok.
A default hmmlearn fit and a midpoint threshold get the first `--peers` traces of each row.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import hidden_telegraph as ht
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import instruments


def timed(work, *arguments, **options):
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start


def hmmlearn_rates(z):
    from hmmlearn.hmm import GaussianHMM

    model = GaussianHMM(2, random_state=0).fit(z[:, None])
    low, high = np.argsort(model.means_.ravel())
    return np.array([model.transmat_[low, high], model.transmat_[high, low]])


def threshold_rates(z):
    high = z > np.mean(np.quantile(z, [0.05, 0.95]))
    jumps = np.diff(high.astype(int))
    return np.array([(jumps > 0).sum() / (~high).sum(), (jumps < 0).sum() / high.sum()])


def run(name, seed, arguments):
    case = instruments.draw(name, seed)
    fit, seconds = timed(ht.fit, case.samples, **case.arguments, threads=arguments.threads)
    low, high = fit.rates_ci().T
    record = {
        "status": fit.status,
        "plain": fit.noise == "white" and len(fit.findings) == 1,
        "error": fit.rates / case.rates - 1,
        "se": fit.rates_se / case.rates,
        "covered": (low <= case.rates) & (case.rates <= high),
        "seconds": seconds,
    }
    if seed - arguments.first_seed < arguments.peers and not np.isnan(case.rates[0]):
        z = np.abs(case.samples) if np.iscomplexobj(case.samples) else case.samples
        rates, record["peer seconds"] = timed(hmmlearn_rates, z)
        record["hmmlearn"] = rates / case.rates - 1
        record["threshold"] = threshold_rates(z) / case.rates - 1
    expected = instruments.MISFITS.get(instruments.MAKERS[name], {"ok"})
    far = np.abs(record["error"]) > np.maximum(0.06, 3.5 * record["se"])
    if arguments.verbose and (fit.status not in expected or far.any()):
        settings = {
            k: np.round(v, 4).tolist() if not isinstance(v, str) else v
            for k, v in case.settings.items()
        }
        print(name, seed, fit.status, record["error"].round(2), case.rates.round(4), settings)
        print("   ", fit.message[:90], *(finding[:70] for finding in fit.findings))
    return record | {"right": fit.status in expected}


def table_row(name, records):
    def column(key):
        return np.array([record[key] for record in records if key in record])

    cells = [name, f"{column('right').mean():.0%}"]
    if instruments.MAKERS[name] in instruments.MISFITS:
        return [*cells, *[""] * 5, f"{1e3 * column('seconds').mean():.0f}"]
    ok = column("right")
    errors, ses = column("error")[ok], column("se")[ok]
    wrong = (np.abs(errors) > np.maximum(0.15, 4 * ses)).any(axis=1)
    cells += [
        f"{column('plain').mean():.0%}",
        f"{np.nanmean(errors):+.1%}",
        f"{column('covered')[ok].mean():.0%}",
        f"{np.sqrt(np.nanmean(ses**2)) / np.nanstd(errors):.2f}",
        f"{wrong.mean():.1%}",
        f"{1e3 * column('seconds').mean():.0f}",
    ]
    if "hmmlearn" in records[0]:
        cells += [f"{1e3 * column('peer seconds').mean():.0f}"]
        cells += [
            f"{np.median(np.abs(e)):.0%}" for e in (errors, column("hmmlearn"), column("threshold"))
        ]
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(instruments.MAKERS))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--peers", type=int, default=0)
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    heads = [
        "Row",
        "Right status",
        "Plain model",
        "Bias",
        "Coverage",
        "Error / spread",
        "`ok` but wrong",
        "ms",
    ]
    if arguments.peers:
        heads += ["hmmlearn ms", "Median miss", "hmmlearn's", "Threshold's"]
    print("|", " | ".join(heads), "|\n" + "| --- " * len(heads) + "|")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    for name in arguments.rows:
        print(
            "|",
            " | ".join(table_row(name, [run(name, s, arguments) for s in seeds])),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
