"""How the samples are spread: one at a time, and each against the next."""

from __future__ import annotations

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from .._arrays import Floats
from .scene import DATA, MODEL, STATE_COLOURS, Scene, legend

_SHARES = (np.arange(64) + 0.5) / 64


def histogram(ax: Axes, scene: Scene) -> None:
    """The samples' density against the model's, and each state's part of that."""
    result, values = scene.result, scene.pairs[0][np.isfinite(scene.pairs[0])]
    edges = bin_edges(scene, int(np.clip(math.sqrt(len(values)), 20, 120)))
    counts = np.histogram(values, len(edges) - 1, (edges[0], edges[-1]))[0]
    density = counts / (len(values) * (edges[1] - edges[0])) * scene.scale
    ax.stairs(density, edges / scene.scale, fill=True, color=DATA, alpha=0.6, lw=0)
    top = density.max()
    if result.model is not None:
        at, parts = _model_density(scene, edges)
        parts *= scene.scale
        marker = "o" if len(at) < 40 else None
        solid, dashed = ("", "") if len(at) == 2 else ("-", "--")
        for part, name, colour in zip(parts, scene.names, STATE_COLOURS, strict=False):
            ax.plot(
                at / scene.scale,
                part,
                color=colour,
                ls=solid,
                lw=1.3,
                marker=marker,
                ms=3,
                label=name,
            )
        total = parts.sum(axis=0)
        ax.plot(at / scene.scale, total, dashed or "_", color=MODEL, lw=0.9, ms=14, label="model")
        top = max(top, min(total.max(), 2 * top))
        legend(ax, ncols=3, loc="upper center", columnspacing=0.9, handletextpad=0.4)
    # A rare state is lost on a linear axis.
    if result.occupancy.min() < 0.1:
        floor = density[density > 0].min()
        ax.set_yscale("log")
        ax.set_ylim(floor / 2, top * (top / floor) ** 0.2 * 1.5)
    else:
        ax.set_ylim(0, 1.2 * top)
    ax.set_xlim(*edges[[0, -1]] / scene.scale)
    ax.set_xlabel(scene.signal_label())
    ax.set_ylabel("probability density")


def _model_density(scene: Scene, edges: Floats) -> tuple[Floats, Floats]:
    """Values, and their density among samples in state 0, in state 1 and (evenly) in both."""
    result = scene.result
    stays = np.exp(-result.rates * result.dt * (result.sampling == "integrated"))
    share = np.concatenate([[0, 1], _SHARES])[:, None]
    mean = (1 - share) * result.levels[0] + share * result.levels[1]
    at = np.linspace(edges[0], edges[-1], 400)
    if (errors := result.error_probabilities) is not None:
        at, second = result.levels, (1 - share) * errors[0] + share * (1 - errors[1])
        laws = np.hstack([1 - second, second]) / (edges[1] - edges[0])
    elif result.noise == "counts":
        at = np.unique(np.maximum(at[1:-1].round(), 0))
        factorials = np.array([math.lgamma(k + 1) for k in at])
        laws = np.exp(at * np.log(np.maximum(mean, 1e-300)) - mean - factorials)
    else:
        variance = (1 - share) * result.noise_sd[0] ** 2 + share * result.noise_sd[1] ** 2
        variance = np.maximum(variance, (at[1] - at[0]) ** 2)
        laws = np.exp(-((at - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
    pure = result.occupancy * stays
    return at, np.vstack([pure[:, None] * laws[:2], (1 - pure.sum()) * laws[2:].mean(axis=0)])


def lag(ax: Axes, scene: Scene) -> None:
    """Each sample against the next. Levels are spots on the diagonal, switches lie off it."""
    pairs = scene.pairs[:, np.isfinite(scene.pairs).all(axis=0)]
    edges = bin_edges(scene, int(np.clip(math.sqrt(pairs.shape[1]) / 2, 20, 100)))
    bins = len(edges) - 1
    x, y = np.clip((pairs - edges[0]) / (edges[1] - edges[0]) + 1, 0, bins + 1).astype(np.intp)
    counts = np.bincount(y * (bins + 2) + x, minlength=(bins + 2) ** 2).reshape(bins + 2, -1)
    low, high = edges[[0, -1]] / scene.scale
    image = ax.imshow(
        counts[1:-1, 1:-1],
        origin="lower",
        extent=(low, high, low, high),
        aspect="auto",
        interpolation="nearest",
        cmap="viridis_r",
        norm=LogNorm(1, max(counts.max(), 10)),
    )
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.045, 1)))
    bar.ax.tick_params(labelsize=8)
    bar.set_label("pairs", size=9)
    ax.set_xlabel(scene.signal_label(" at t"))
    ax.set_ylabel(scene.signal_label(" at t + dt"))


def bin_edges(scene: Scene, bins: int) -> Floats:
    """Even bins. A digitiser's steps fall equally into each, or the histogram grows a comb."""
    low, high = scene.span
    seen = np.unique(scene.pairs[0][:: scene.pairs.shape[1] // 50_000 + 1])
    seen = seen[(low <= seen) & (seen <= high)]
    steps = np.diff(seen)
    if not 0 < len(steps) < min(30 * bins, scene.pairs.shape[1] / 3):
        margin = 0.04 * (high - low) or 0.5
        return np.linspace(low - margin, high + margin, bins + 1)
    # Printed values are rounded, so the step is measured over many of them.
    step = (seen[-1] - seen[0]) / np.round(steps / np.median(steps)).sum()
    if len(steps) < 3 and scene.result.noise != "counts":
        step /= 9
    width = step * math.ceil((high - low) / step / bins)
    begin = seen[0] - step / 2 - width * math.ceil((seen[0] - low) / width)
    return np.asarray(begin + width * np.arange(math.floor((high - begin) / width) + 2))
