"""The same jobs in hmmlearn, deeptime and dynamax. Each maker returns calls by name.

Peers get the true model for passes and a good start for fits, and dynamax is compiled beforehand.
Its `fit_em` has no test of convergence, so its fit is a compiled EM step written here.
A fit returns the levels and the transition matrix. hmmlearn simulates in a Python loop, far behind
the other two, so that is not timed.
"""

import logging
from functools import partial
from typing import NamedTuple

import numpy as np
from timing import best, once

# EM stops once an iteration gains less log-likelihood than this.
CONVERGED = 1e-3
MAX_ITERATIONS = 5000


def start(z):
    """Levels at the quartiles, the trace's own spread, and dwells of twenty samples."""
    return np.quantile(z, [0.25, 0.75]), z.std(), np.array([[0.95, 0.05], [0.05, 0.95]])


def default_hmmlearn_fit(z):
    """What a user of hmmlearn writes first: a k-means start and at most ten iterations."""
    from hmmlearn.hmm import GaussianHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    return GaussianHMM(2, random_state=1).fit(z[:, None])


def hmmlearn(model, z):
    from hmmlearn.hmm import GaussianHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)

    def build(levels, sd, transitions, iterations=1):
        hmm = GaussianHMM(
            2, implementation="scaling", init_params="", tol=CONVERGED, n_iter=iterations
        )
        hmm.startprob_, hmm.transmat_ = np.array(model.occupancy), transitions
        hmm.means_, hmm.covars_ = np.reshape(levels, (2, 1)), np.full((2, 1), sd**2)
        return hmm

    def fit(iterations=MAX_ITERATIONS):
        found = build(*start(z), iterations).fit(column)
        return found.means_[:, 0], found.transmat_

    true, column = build(model.levels, model.noise_sd[0], model.transition_matrix), z[:, None]
    return {
        "loglik": lambda: true.score(column),
        "smooth": lambda: true.predict_proba(column),
        "decode": lambda: true.decode(column),
        "fit": fit,
    }


def deeptime(model, z):
    from deeptime.markov.hmm import (
        GaussianOutputModel,
        HiddenMarkovModel,
        MaximumLikelihoodHMM,
        viterbi,
    )
    from deeptime.markov.hmm._hmm_bindings import util

    def build(levels, sd, transitions):
        output = GaussianOutputModel(2, means=np.array(levels, float), sigmas=np.full(2, sd))
        return HiddenMarkovModel(transitions, output, np.array(model.occupancy))

    true = build(model.levels, model.noise_sd[0], model.transition_matrix)
    transitions, prior = model.transition_matrix, np.array(model.occupancy)

    def smooth():
        densities = true.output_model.to_state_probability_trajectory(z)
        past, future, both = (np.empty_like(densities) for _ in range(3))
        util.forward(transitions, densities, prior, past)
        util.backward(transitions, densities, future)
        util.state_probabilities(past, future, both)
        return both

    def fit(iterations=MAX_ITERATIONS):
        first = build(*start(z))
        options = {"reversible": False, "accuracy": CONVERGED, "maxit": iterations}
        found = MaximumLikelihoodHMM(first, lagtime=1, **options).fit([z]).fetch_model()
        return found.output_model.means, found.transition_model.transition_matrix

    def loglik():
        densities = true.output_model.to_state_probability_trajectory(z)
        return util.forward(transitions, densities, prior, np.empty_like(densities))

    return {
        "loglik": loglik,
        "smooth": smooth,
        "decode": lambda: viterbi(
            transitions, true.output_model.to_state_probability_trajectory(z), prior
        ),
        "simulate": lambda: true.simulate(len(z)),
        "fit": fit,
    }


def dynamax(model, z):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother

    prior, transitions = jnp.array(model.occupancy), jnp.array(model.transition_matrix)
    levels, sd, samples = jnp.array(model.levels), model.noise_sd[0], jnp.array(z)

    def densities(z, levels=levels, sd=sd):
        return jax.scipy.stats.norm.logpdf(z[:, None], levels, sd)

    def call(job):
        compiled = jax.jit(lambda z: job(prior, transitions, densities(z)))
        compiled(samples).block_until_ready()
        return lambda: compiled(samples).block_until_ready()

    @jax.jit
    def em_step(z, levels, sd, transitions):
        found = hmm_smoother(prior, transitions, densities(z, levels, sd))
        weights = found.smoothed_probs / found.smoothed_probs.sum(axis=0)
        levels = z @ weights
        sd = jnp.sqrt((weights * (z[:, None] - levels) ** 2).sum(axis=0))
        counts = found.trans_probs
        return found.marginal_loglik, levels, sd, counts / counts.sum(axis=1, keepdims=True)

    def fit(iterations=MAX_ITERATIONS):
        levels, sd, transitions = start(z)
        state, before = (levels, np.full(2, sd), transitions), -np.inf
        for _ in range(iterations):
            loglik, *state = em_step(samples, *state)
            if float(loglik) - before < CONVERGED:
                break
            before = float(loglik)
        return np.array(state[0]), np.array(state[2])

    fit(2)
    return {
        "loglik": call(lambda *given: hmm_filter(*given).marginal_loglik),
        "smooth": call(lambda *given: hmm_smoother(*given).smoothed_probs),
        "decode": call(hmm_posterior_mode),
        "fit": fit,
    }


class Timed(NamedTuple):
    seconds: float
    peer: str


class Peers:
    """All three on one point-sampled trace, checked to give the same answers as `model`."""

    def __init__(self, model, z):
        self.dt = model.dt
        self.calls = {maker.__name__: maker(model, z) for maker in (hmmlearn, deeptime, dynamax)}
        for peer, calls in self.calls.items():
            same = {"rtol": 1e-6, "atol": 1e-6, "err_msg": peer}
            np.testing.assert_allclose(calls["loglik"](), model.loglik(z), **same)
            np.testing.assert_allclose(calls["smooth"](), model.smooth(z), **same)

    def fastest(self, job):
        return min(
            Timed(best(calls[job]), peer) for peer, calls in self.calls.items() if job in calls
        )

    def fastest_fit(self, among=None):
        """The time to convergence, and the rates up and down that were found.

        All run EM from one start, so a few iterations tell which of them to run to the end.
        """
        trials = {
            peer: best(partial(self.calls[peer]["fit"], 8), 0.05) for peer in among or self.calls
        }
        peer = min(trials, key=trials.get)
        seconds, (levels, transitions) = once(self.calls[peer]["fit"])
        if seconds < 1:
            seconds = min(seconds, best(self.calls[peer]["fit"]))
        leaving = (1 - np.diag(transitions))[np.argsort(levels)]
        total_rate = -np.log1p(-leaving.sum()) / self.dt
        return Timed(seconds, peer), total_rate * leaving / leaving.sum()
