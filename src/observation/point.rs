//! Point sampling: a sample sees the state at one instant.

use super::chain::{Chain, Transition};
use super::emission::Emission;
use super::{Observation, Transfer};
use crate::filter::{Belief, Window};
use crate::simd::*;

/// Evidence against a state stops here, far beyond the odds against any jump, so that nothing
/// underflows.
const STRONGEST_EVIDENCE: f64 = 200.0;

/// With `UNEVEN`, a second column gives the time since the previous sample, in sampling intervals.
pub(crate) struct Point<const P: usize, const UNEVEN: bool = false> {
    chain: Chain,
    step: Transition<f64>,
    emissions: [Emission; 2],
}

impl<const P: usize, const UNEVEN: bool> Point<P, UNEVEN> {
    pub fn new(chain: Chain, emissions: [Emission; 2]) -> Self {
        Self { chain, step: chain.step(), emissions }
    }

    #[inline(always)]
    fn transition<S: Simd>(&self, simd: S, window: Window<'_>) -> Transition<V<S>> {
        if UNEVEN {
            let span = window.at(simd, 1, 0);
            let span = span.is_nan().select(V::splat(simd, 1.0), span);
            let (kept, gained) = exp_and_minus_one((span * -self.chain.total()).max(-100.0));
            return self.chain.over(span, kept, -gained);
        }
        let zeros = [[V::splat(simd, 0.0); 2]; 2];
        let mut step = Transition { matrix: zeros, slopes: [zeros; 2] };
        for i in 0..2 {
            for j in 0..2 {
                step.matrix[i][j] = V::splat(simd, self.step.matrix[i][j]);
                step.slopes[0][i][j] = V::splat(simd, self.step.slopes[0][i][j]);
                step.slopes[1][i][j] = V::splat(simd, self.step.slopes[1][i][j]);
            }
        }
        step
    }
}

impl<const P: usize, const UNEVEN: bool> Observation<2, P> for Point<P, UNEVEN> {
    fn columns(&self) -> usize {
        1 + usize::from(UNEVEN)
    }

    fn start(&self) -> Belief<2, P> {
        self.chain.stationary()
    }

    /// The state before the first sample is no part of the path: these weights make the best first
    /// step as likely as the stationary law says.
    fn start_of_path(&self) -> Belief<2, P> {
        let weights = [0, 1].map(|j| self.chain.occupancy[j] / self.step.matrix[j][j]);
        Belief { weights, ..self.start() }
    }

    fn memory(&self) -> f64 {
        self.chain.memory(Emission::divergence(&self.emissions))
    }

    #[inline(always)]
    fn moves(parameter: usize, _from: usize, to: usize) -> bool {
        parameter < 2 || parameter % 2 == to
    }

    #[inline(always)]
    fn transfer<S: Simd>(&self, simd: S, window: Window<'_>) -> Transfer<S, 2, P> {
        let (zero, one) = (V::splat(simd, 0.0), V::splat(simd, 1.0));
        let z = window.at(simd, 0, 0);
        let seen = z.simd_eq(z);
        let (mut x, mut log) = ([zero; 2], [zero; 2]);
        for (j, law) in self.emissions.iter().enumerate() {
            x[j] = (z - law.mean) * law.gain;
            let density = x[j].mul_add(law.quadratic, law.linear).mul_add(x[j], law.constant);
            log[j] = seen.select(density, zero);
        }
        let first_leads = log[0].simd_ge(log[1]);
        let ratio = exp(-(log[0] - log[1]).abs().min(STRONGEST_EVIDENCE));
        let weight = [first_leads.select(one, ratio), first_leads.select(ratio, one)];

        let step = self.transition(simd, window);
        let mut transfer = Transfer::zero(simd);
        transfer.log_scale = log[0].max(log[1]);
        for j in 0..2 {
            let scores = [seen.select(x[j], zero), seen.select(x[j].mul_add(x[j], -1.0), zero)];
            for i in 0..2 {
                transfer.matrix[i][j] = step.matrix[i][j] * weight[j];
                for p in 0..P {
                    transfer.slopes[p][i][j] = match p {
                        0 | 1 => step.slopes[p][i][j] * weight[j],
                        _ => transfer.matrix[i][j] * scores[p / 2 - 1],
                    };
                }
            }
        }
        transfer
    }
}
