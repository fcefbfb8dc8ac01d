"""Redraws the paper's three claims: python examples/paper.py [FIGURE] [REPLICATIONS]."""

import sys
from statistics import NormalDist

import hidden_telegraph as ht
import matplotlib.pyplot as plt
import numpy as np

figure_path = sys.argv[1] if len(sys.argv) > 1 else "paper.png"
replications = int(sys.argv[2]) if len(sys.argv) > 2 else 400

model = ht.Model.continuous(rates=(1, 0.5), levels=(0, 3), sigma=1, dt=0.02)
bounded = {"bounds": (0.1, 5)}
estimators = {
    "moments (16)": ("moments", {"block": 1.0, **bounded}),
    "one-step (36)": ("one_step", {"refresh": False, **bounded}),
    "one-step, refreshed": ("one_step", bounded),
    "MLE (3)": ("mle", bounded),
}
figure, (rate, limit, path) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")

# The error falls as the root of the length.
growing = ht.study(model, [31_250, 125_000, 500_000], replications, estimators, seed=1)
for label, rows in growing.summary().query("rate == 'lambda'").groupby("estimator", sort=False):
    slope = f"{label}: slope {rows.slope.iloc[0]:.2f} ± {rows.slope_se.iloc[0]:.2f}"
    rate.errorbar(rows.time, rows.rmse, rows.rmse_se, marker=".", label=slope)
least_sd = np.sqrt(growing.bound()[0] / growing.times)
rate.plot(growing.times, least_sd, "k:", label="Cramér–Rao bound")
rate.set(xscale="log", yscale="log", xlabel="T", ylabel="RMSE of λ", title="√T rate")
figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize="small")

# It tends to a normal law; an efficient estimator's has the bound for its variance.
normal = [NormalDist().inv_cdf((k + 0.5) / replications) for k in range(replications)]
for rates in growing.estimates.values():
    limit.plot(normal, np.sort(rates[:, -1, 0] - model.rates[0]) / least_sd[-1], ".", markersize=3)
limit.axline((0, 0), slope=1, color="k", linestyle=":")
limit.set(xlabel="normal quantile", ylabel="error of λ over the bound's sd", title="Normal limit")

# The process is efficient at every time, not only at the end.
along = ht.study(model, 500_000, replications, estimators, at=np.arange(2, 11, 2) * 1e3, seed=2)
for _, rows in along.summary().query("rate == 'lambda'").groupby("estimator", sort=False):
    path.errorbar(rows.time / 1e4, rows.efficiency, rows.efficiency_se, marker=".")
path.axhline(1, color="k", linestyle=":")
path.set(xlabel="t / T", ylabel="bound / mean squared error", title="Efficiency along the path")

figure.savefig(figure_path, dpi=100)
