"""Efficiency and coverage: python benches/efficiency.py CASE [REPLICATIONS].

CASE is strong (step 3, T = 1e4), weak (step 1, T = 1e5), coverage (`one_step` alone, weak),
learnt (`Online` against `fit`, strong) or instruments (`Online` on tests/instruments.py's traces).
"""

import sys
import warnings
from pathlib import Path

import hidden_telegraph as ht
import numpy as np

RATES, DT, BOUNDS = (1.0, 0.5), 0.02, {"bounds": (0.1, 5)}
KNOWN = {
    "mle": "mle",
    "one_step": "one_step",
    "online": "online",
    "moments": "moments",
    "moments, block 1": ("moments", {"block": 1.0, **BOUNDS}),
    "equation (36)": ("one_step", {"refresh": False, **BOUNDS}),
}
LEARNT = {"fit": "fit", "online": ("online", {"levels": None, "noise_sd": None})}
CASES = {
    "strong": (3, 1e4, KNOWN),
    "weak": (1, 1e5, KNOWN),
    "coverage": (1, 1e5, {"one_step": "one_step"}),
    "learnt": (3, 1e4, LEARNT),
}


def compare(step, end, estimators, replications):
    """Each estimator against the first, on the same traces, halfway and at the end."""
    model = ht.Model.continuous(RATES, (0, step), 1, DT)
    found = ht.study(model, end / DT, replications, estimators, at=[end / 2, end], seed=1)
    losses = {label: (rates - RATES) ** 2 for label, rates in found.estimates.items()}
    table, reference = found.summary(), next(iter(losses.values()))
    for name in "ratio", "ratio_se":
        table[name] = np.nan
    for label, loss in losses.items():
        ratio = np.nanmean(loss, axis=0) / np.nanmean(reference, axis=0)
        scatter = np.nanstd(loss - ratio * reference, axis=0) / np.nanmean(reference, axis=0)
        rows = table.estimator == label
        table.loc[rows, "ratio"] = ratio.T.ravel()
        table.loc[rows, "ratio_se"] = scatter.T.ravel() / np.sqrt(replications)
    shown = ["estimator", "rate", "time", "failed", "ratio", "ratio_se", "efficiency", "coverage"]
    print(found, table[shown].to_string(index=False, float_format="%.3f"), sep="\n")


def on_instruments(replications):
    """The mean relative error of `Online` and of `fit`, and how often `Online` says ok."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    import instruments

    warnings.simplefilter("ignore", ht.FitWarning)
    for row in "one_pole", "bessel", "pink", "drift", "hum", "spikes", "together":
        errors, ok = [], 0
        for seed in range(replications):
            case, online = instruments.draw(row, seed), ht.Online(1.0)
            for chunk in np.array_split(case.samples, 100):
                online.update(chunk)
            errors.append(
                np.array([online.rates, ht.fit(case.samples, 1.0).rates]) / case.rates - 1
            )
            ok += online.status == "ok"
        bias, size = np.nanmean(errors, axis=(0, 2)), np.nanmean(np.abs(errors), axis=(0, 2))
        print(
            f"{row:<9} ok {ok}/{replications}; bias {bias[0]:+.1%} (fit {bias[1]:+.1%}); "
            f"mean absolute error {size[0]:.1%} (fit {size[1]:.1%})"
        )


if __name__ == "__main__":
    case, count = sys.argv[1], [int(word) for word in sys.argv[2:]]
    if case == "instruments":
        on_instruments(*count or [20])
    else:
        compare(*CASES[case], *count or [1000])
