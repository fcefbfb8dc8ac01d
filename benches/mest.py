"""The figures in docs/m-estimates.md, one study at a time."""

import argparse
import sys
import time
from pathlib import Path

import hidden_telegraph as ht
import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import instruments


def least_squares(u, data):
    x, y = data
    return x * (y - x @ u)[:, None]


def huber(u, data):
    x, y = data
    return x * np.clip(y - x @ u, -1.345, 1.345)[:, None]


def hard_huber(u, data):
    x, y = data
    return x * np.clip(y - x @ u, -0.5, 0.5)[:, None]


def logistic(u, data):
    x, y = data
    return x * ((y > 1) - expit(x @ u))[:, None]


def vector_form(psi):
    """One equation for each column of y, stacked."""

    def stacked(u, data):
        x, y = data
        rows = u.reshape(y.shape[1], -1)
        return np.hstack([psi(row, (x, column)) for row, column in zip(rows, y.T, strict=True)])

    return stacked


def autoregression(rng, n, rho, columns):
    shocks = rng.normal(size=(n + 500, columns))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], shocks, axis=0)[500:]


def regression(rng, n):
    """Regressor and errors both have autocorrelation 0.9."""
    regressor, errors = autoregression(rng, n, 0.9, 2).T
    x, truth = np.column_stack([np.ones(n), regressor]), np.array([1.0, 0.5])
    return (x, (x @ truth + errors)[:, None]), truth


def student_var(rng, n):
    """A VAR(1) in two variables, with Student errors of 5 degrees of freedom."""
    matrix = np.array([[0.5, 0.2], [-0.3, 0.4]])
    roots, vectors = np.linalg.eig(matrix)
    shocks = np.linalg.solve(vectors, rng.standard_t(5, size=(2, n + 501)))
    modes = [lfilter([1], [1, -root], row) for root, row in zip(roots, shocks, strict=True)]
    z = (vectors @ modes).real.T[500:]
    return (z[:-1], z[1:]), matrix.ravel()


def noisy_telegraph(rng, n):
    """The mean of a telegraph signal with a correlation time of 20 samples, under noise."""
    z = instruments.clean(rng, 10 * n, (0.025, 0.025), 0.7).samples
    return (np.ones((len(z), 1)), z[:, None]), np.array([0.5])


def fitted_by_least_squares(data):
    return np.linalg.lstsq(*data, rcond=None)[0].T.ravel()


def best_time(call, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def speed(rng, runs):
    from arch.covariance.var import PreWhitenedRecolored
    from delicatessen import MEstimator

    def race(name, ours, theirs):
        ours, theirs = best_time(ours), best_time(theirs, 2)
        print(f"{name:32}{ours:7.3f} s   peer {theirs:6.2f} s   {theirs / ours:5.1f}x")

    draws = autoregression(rng, 10**6, 0.5, 5)
    race(
        "long_run_cov",
        lambda: ht.mest.long_run_cov(draws),
        lambda: PreWhitenedRecolored(draws, lags=1).cov.long_run,
    )
    x = np.column_stack([np.ones(len(draws)), draws[:, 1:]])
    data = x, x @ [1, 0.5, -0.5, 0.2, 0] + draws[:, 0]
    for psi in (least_squares, huber, logistic):
        race(
            f"solve, {psi.__name__}",
            lambda psi=psi: ht.mest.solve(psi, data, np.zeros(5)),
            lambda psi=psi: MEstimator(lambda theta: psi(theta, data).T, np.zeros(5)).estimate(),
        )
    wide = best_time(lambda: ht.mest.long_run_cov(draws, bandwidth=1e5))
    print(f"{'long_run_cov, bandwidth 1e5':32}{wide:7.3f} s")
    z = instruments.clean(rng, 10**7, (0.01, 0.02), 0.5).samples
    print(f"{'spectrum, 1e7 samples':32}{best_time(lambda: ht.spectrum(z, 1.0)):7.3f} s")


def coverage(rng, runs):
    cases = [(d, psi, {}) for d in (student_var, regression) for psi in (least_squares, huber)]
    for hard in ((regression, hard_huber), (noisy_telegraph, least_squares)):
        cases += [(*hard, {"bandwidth": rule}) for rule in ("adaptive", "andrews")]
    for design, psi, options in cases:
        covered = []
        for _ in range(runs):
            data, truth = design(rng, 5000)
            start = fitted_by_least_squares(data)
            low, high = ht.mest.solve(vector_form(psi), data, start, **options).ci().T
            covered.append((low < truth) & (truth < high))
        shares = np.round(100 * np.mean(covered, axis=0), 1)
        print(design.__name__, psi.__name__, *options.values(), shares, flush=True)


def gap(rng, runs):
    psi = vector_form(huber)
    for design in (student_var, regression):
        for n in (500, 5000, 50_000):
            gaps = []
            for _ in range(runs // 20):
                data, _ = design(rng, n)
                start = fitted_by_least_squares(data)
                step, root = ht.mest.one_step(psi, data, start), ht.mest.solve(psi, data, start)
                gaps.append(np.sqrt(n) * np.linalg.norm(step.params - root.params))
            print(f"{design.__name__} n = {n}: mean of √n·gap {np.mean(gaps):.4f}", flush=True)


def spectrum(rng, runs):
    def clean(*settings):
        return f"{settings}", lambda: instruments.clean(rng, 50_000, *settings)

    cases = [
        clean((0.01, 0.02), 0.5, "integrated"),
        clean((0.01, 0.02), 2.0, "point"),
        clean((0.1, 0.1), 0.05, "integrated"),
        clean((0.5, 0.4), 0.2, "integrated"),
        clean((0.002, 0.06), 0.3, "point"),
        clean((0.002, 0.002), 0.3, "point"),
        ("0/1 readouts", lambda: instruments.binary(rng, 50_000, (0.01, 0.02), (0.1, 0.2))),
        ("Bessel filter", lambda: instruments.bessel(rng, 50_000, (0.005, 0.01), timing="point")),
        ("1/f noise", lambda: instruments.pink(rng, 50_000, (0.01, 0.02))),
        ("Hum", lambda: instruments.hum(rng, 50_000, (0.01, 0.02))),
        ("Drift", lambda: instruments.drift(rng, 50_000, (0.01, 0.02))),
    ]
    for name, draw in cases:
        ratios, covered, good = [], [], []
        for _ in range(runs):
            case = draw()
            result, truth = ht.spectrum(case.samples, 1.0), case.rates.sum()
            low, high = result.total_rate_ci()
            ratios.append(result.total_rate / truth)
            covered.append(low < truth < high)
            good.append(result.status == "ok")
        bias, scatter = np.nanmean(ratios) - 1, np.nanstd(ratios)
        shares = f"cover {np.mean(covered):.1%}  ok {np.mean(good):.0%}"
        print(f"{name:36} bias {bias:+.1%}  sd {scatter:.1%}  {shares}")


def channels(rng, runs):
    rates, noise = np.array([0.01, 0.02]), np.array([[0.8, -0.3], [-0.3, 0.5]])
    levels = np.array([[1.0, 0.5], [1.8, 1.1]])

    def draw(n):
        share = instruments.clean(rng, n, rates, 0.0, "integrated").samples
        errors = rng.multivariate_normal([0, 0], noise, size=n)
        return (levels[0] + np.outer(share, levels[1] - levels[0]) + errors) @ [1, 1j]

    views = {"I and Q": lambda z: z, "I alone": np.real, "Q alone": np.imag}
    rows = {name: [] for name in views}
    for _ in range(runs // 2):
        z = draw(50_000)
        for name, view in views.items():
            result = ht.fit(view(z), 1.0, noise="white")
            low, high = result.rates_ci().T
            rows[name].append([result.rates / rates, (low < rates) & (rates < high)])
    for name, row in rows.items():
        ratios, covered = np.swapaxes(row, 0, 1)
        print(f"{name}: sd {100 * ratios.std(0).round(3)}%, cover {100 * covered.mean(0)}%")
    z = draw(10**6)
    for name, view in views.items():
        print(f"{name}, 1e6 samples: {best_time(lambda view=view: ht.fit(view(z), 1.0)):.3f} s")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (speed, coverage, gap, spectrum, channels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    studies[arguments.study](np.random.default_rng(arguments.seed), arguments.runs)
