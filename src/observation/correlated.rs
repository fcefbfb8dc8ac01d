//! A filtered signal in correlated noise: a sample is regressed on its own past and the last states.
//!
//! The hidden state is the pair of the last two telegraph states, so one step sees a *window* of
//! three. Both are numbers whose bit `j` is the state `j` steps ago.

use serde::{Deserialize, Serialize};

use super::chain::{Chain, Transition};
use super::emission::LN_ROOT_TAU;
use super::{Observation, Transfer};
use crate::filter::{Belief, Window};
use crate::simd::*;

/// Past samples in the regression.
pub(crate) const LAGS: usize = 4;
/// Telegraph states in a window.
pub(crate) const SPAN: usize = 3;
const WINDOWS: usize = 1 << SPAN;

// Places in the vector of parameters, which opens with the two log-rates.
pub(crate) const INTERCEPT: usize = 2;
pub(crate) const WEIGHTS: usize = 3;
pub(crate) const LOG_SDS: usize = WEIGHTS + SPAN;
pub(crate) const FEEDBACK: usize = LOG_SDS + 4;
pub(crate) const PARAMETERS: usize = FEEDBACK + LAGS;

/// Evidence against a window stops here, so that nothing underflows.
const STRONGEST_EVIDENCE: f64 = 200.0;

/// `x[k] = intercept + Σ weights[j] · state[k − j] + Σ feedback[j] · x[k − 1 − j] + error`, where
/// `x = (sample − origin) / unit`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Regression {
    pub origin: f64,
    /// Negative if state 1 is the lower level.
    pub unit: f64,
    pub intercept: f64,
    pub weights: [f64; SPAN],
    /// The log of the error's sd: its base, the tilt towards state 1, the excess in a step that
    /// holds a jump, and the excess in the step after.
    pub log_sds: [f64; 4],
    pub feedback: [f64; LAGS],
}

impl Regression {
    /// All parameters in their order.
    pub fn parameters(&self, chain: &Chain) -> Vec<f64> {
        let opening = [chain.rates[0].ln(), chain.rates[1].ln(), self.intercept];
        [&opening[..], &self.weights, &self.log_sds, &self.feedback].concat()
    }

    /// The reverse of [`parameters`](Self::parameters), in this regression's units.
    pub fn with(&self, parameters: &[f64]) -> (Chain, Self) {
        let regression = Self {
            intercept: parameters[INTERCEPT],
            weights: std::array::from_fn(|j| parameters[WEIGHTS + j]),
            log_sds: std::array::from_fn(|j| parameters[LOG_SDS + j]),
            feedback: std::array::from_fn(|j| parameters[FEEDBACK + j]),
            ..*self
        };
        (Chain::new([parameters[0].exp(), parameters[1].exp()]), regression)
    }
}

/// How much of a term of [`Regression::log_sds`] a window takes. The time of a jump within its step
/// is unknown, and that widens the error.
#[inline(always)]
const fn loading(term: usize, window: usize) -> f64 {
    let jumps = window ^ window >> 1;
    match term {
        0 => 1.0,
        1 if jumps & 1 == 0 => (window & 1) as f64 * 2.0 - 1.0,
        2 if jumps & 1 == 1 => 1.0,
        3 if jumps & 3 == 2 => 1.0,
        _ => 0.0,
    }
}

/// The regression as the recursion sees it, differentiated by the first `P` parameters.
pub(crate) struct Correlated<const P: usize> {
    chain: Chain,
    step: Transition<f64>,
    regression: Regression,
    /// For each window: the mean, one over the sd, and the log of the density's peak.
    laws: [[f64; 3]; WINDOWS],
}

impl<const P: usize> Correlated<P> {
    pub fn new(chain: Chain, regression: Regression) -> Self {
        let laws = std::array::from_fn(|window| {
            let mean: f64 =
                (0..SPAN).map(|j| regression.weights[j] * (window >> j & 1) as f64).sum();
            let log_sd: f64 =
                (0..4).map(|term| regression.log_sds[term] * loading(term, window)).sum();
            let peak = -LN_ROOT_TAU - log_sd - regression.unit.abs().ln();
            [regression.intercept + mean, (-log_sd).exp(), peak]
        });
        Self { chain, step: chain.step(), regression, laws }
    }
}

impl<const P: usize> Observation<4, P> for Correlated<P> {
    fn lags(&self) -> usize {
        LAGS
    }

    /// The older state of the pair is forgotten before the first sample that has all its lags.
    fn start(&self) -> Belief<4, P> {
        let Belief { weights, slopes } = self.chain.stationary::<P>();
        let spread = |[first, second]: [f64; 2]| [first, 0.0, 0.0, second];
        Belief { weights: spread(weights), slopes: slopes.map(spread) }
    }

    fn memory(&self) -> f64 {
        let distance = (self.laws[WINDOWS - 1][0] - self.laws[0][0]) * self.laws[0][1];
        self.chain.memory(distance * distance / 2.0) + 4.0 * LAGS as f64
    }

    #[inline(always)]
    fn links(from: usize, to: usize) -> bool {
        from & 1 == to >> 1
    }

    #[inline(always)]
    fn transfer<S: Simd>(
        &self,
        simd: S,
        samples: Window<'_>,
        before: [V<S>; 4],
    ) -> Transfer<S, 4, P> {
        let zero = V::splat(simd, 0.0);
        let Regression { origin, unit, feedback, .. } = self.regression;
        let mut surprise = (samples.at(simd, 0, 0) - origin) * unit.recip();
        let mut past = [zero; LAGS];
        for j in 0..LAGS {
            past[j] = (samples.at(simd, 0, j + 1) - origin) * unit.recip();
            surprise = past[j].mul_add(-feedback[j], surprise);
        }
        // A sample that lacks one of its lags counts as a gap.
        let seen = surprise.simd_eq(surprise);
        for j in 0..LAGS {
            past[j] = seen.select(past[j], zero);
        }

        let mut transfer = Transfer::zero(simd);
        let (mut errors, mut logs) = ([zero; WINDOWS], [zero; WINDOWS]);
        for (window, &[mean, gain, peak]) in self.laws.iter().enumerate() {
            errors[window] = seen.select((surprise - mean) * gain, zero);
            logs[window] = seen.select((errors[window] * -0.5).mul_add(errors[window], peak), zero);
        }
        transfer.log_scale = logs[0];
        for window in 1..WINDOWS {
            transfer.log_scale = transfer.log_scale.max(logs[window]);
        }

        unrolled!(window < WINDOWS, {
            let (from, to, error) = (window >> 1, window & 3, errors[window]);
            let density = exp((logs[window] - transfer.log_scale).max(-STRONGEST_EVIDENCE));
            let entry = density * self.step.matrix[from & 1][to & 1];
            transfer.matrix[from][to] = entry;
            let flow = before[from] * entry;
            let by_mean = flow * error * self.laws[window][1];
            let by_sd = seen.select(flow * error.mul_add(error, -1.0), zero);
            unrolled!(p < if P < FEEDBACK { P } else { FEEDBACK }, {
                transfer.slopes[p][to] += match p {
                    ..INTERCEPT => before[from] * density * self.step.slopes[p][from & 1][to & 1],
                    INTERCEPT => by_mean,
                    WEIGHTS..LOG_SDS if window >> (p - WEIGHTS) & 1 == 1 => by_mean,
                    LOG_SDS.. if loading(p - LOG_SDS, window) != 0.0 => {
                        by_sd * loading(p - LOG_SDS, window)
                    }
                    _ => nothing(simd),
                };
            });
        });
        for p in FEEDBACK..P {
            for to in 0..4 {
                transfer.slopes[p][to] = transfer.slopes[INTERCEPT][to] * past[p - FEEDBACK];
            }
        }
        transfer
    }
}
