"""The model in plain sequential NumPy, sharing nothing with the product."""

import numpy as np
from scipy import linalg, special, stats


def transition(model, span=1.0):
    lam, mu = model.rates
    return linalg.expm(np.array([[-lam, lam], [mu, -mu]]) * model.dt * span)


def density(model, z, u):
    """Of the samples (rows), given the shares u of state 0 (columns)."""
    z = np.asarray(z, float)[:, None]
    mean = u * model.levels[0] + (1 - u) * model.levels[1]
    if model.noise == "counts":
        return stats.poisson.pmf(z, mean)
    if model.noise == "binary":
        error = u * model.error_probabilities[0] + (1 - u) * model.error_probabilities[1]
        return np.where(z == mean, 1 - error, error)
    variance = u * model.noise_sd[0] ** 2 + (1 - u) * model.noise_sd[1] ** 2
    return np.exp(-0.5 * (z - mean) ** 2 / variance) / np.sqrt(2 * np.pi * variance)


def matrices(model, z, panels=100):
    """M[k, i, j] = p(z[k], end state j | start state i)."""
    ends = density(model, z, np.array([1.0, 0.0]))
    if model.sampling == "point":
        m = transition(model) * ends[:, None, :]
    else:
        a, b = np.multiply(model.rates, model.dt)
        nodes, weights = np.polynomial.legendre.leggauss(12)
        edges = (1 - np.cos(np.linspace(0, np.pi, panels + 1))) / 2
        u = (edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2).ravel()
        du = (np.diff(edges)[:, None] * weights / 2).ravel()
        e, x = np.exp(-a * u - b * (1 - u)), 2 * np.sqrt(a * b * u * (1 - u))
        shares = [
            e * np.sqrt(a * b * u / (1 - u)) * special.i1(x),
            a * e * special.i0(x),
            b * e * special.i0(x),
            e * np.sqrt(a * b * (1 - u) / u) * special.i1(x),
        ]
        m = (density(model, z, u) @ (np.array(shares) * du).T).reshape(-1, 2, 2)
        m[:, 0, 0] += np.exp(-a) * ends[:, 0]
        m[:, 1, 1] += np.exp(-b) * ends[:, 1]
    m[np.isnan(np.asarray(z, float))] = transition(model)
    return m


def stationary(model):
    return np.array(model.rates[::-1]) / sum(model.rates)


def forward(model, m):
    """The log-likelihood and the filter."""
    belief, filtered, likelihoods = stationary(model), np.empty((len(m), 2)), np.empty(len(m))
    for k, matrix in enumerate(m):
        belief = belief @ matrix
        likelihoods[k] = belief[0] + belief[1]
        filtered[k] = belief = belief / likelihoods[k]
    return np.log(likelihoods).sum(), filtered


def loglik(model, z):
    return forward(model, matrices(model, z))[0]


def smoothed(m, filtered):
    future, rows = np.ones(2), np.empty_like(filtered)
    for k in reversed(range(len(m))):
        rows[k] = filtered[k] * future
        future = m[k] @ future
        future /= future[0] + future[1]
    return rows / rows.sum(axis=1, keepdims=True)


def viterbi(model, m):
    with np.errstate(divide="ignore"):
        logs = np.log(m)
        best = np.log(stationary(model) @ m[0])
    if model.sampling == "integrated":
        best = (np.log(stationary(model))[:, None] + logs[0]).max(axis=0)
    came_from = np.zeros((len(m), 2), int)
    for k in range(1, len(m)):
        ways = best[:, None] + logs[k]
        came_from[k], best = ways.argmax(axis=0), ways.max(axis=0)
    path = [best.argmax()]
    for k in range(len(m) - 1, 0, -1):
        path.append(came_from[k, path[-1]])
    return np.array(path[::-1])
