//! Point sampling: a sample sees the state at one instant.

use super::chain::{Chain, Transition};
use super::emission::Emission;
use super::{Observation, STAGE, Staged, Transfer};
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

    /// Leaves the log-scale, each state's weight, and the scores of the parameters after the rates.
    /// Two short loops overlap better than one long one.
    #[inline(always)]
    fn stage<S: Simd>(&self, simd: S, samples: &[Lanes], staged: &mut [Staged; STAGE]) {
        let (zero, one) = (V::splat(simd, 0.0), V::splat(simd, 1.0));
        for (z, staged) in samples.iter().zip(&mut *staged) {
            let z = z.load(simd);
            let (seen, mut log) = (z.simd_eq(z), [zero; 2]);
            for (j, law) in self.emissions.iter().enumerate() {
                let x = (z - law.mean) * law.gain;
                let density = x.mul_add(law.quadratic, law.linear).mul_add(x, law.constant);
                log[j] = seen.select(density, zero);
                if P > 2 {
                    staged[3 + j] = seen.select(x, zero).into();
                    staged[5 + j] = seen.select(x.mul_add(x, -1.0), zero).into();
                }
            }
            staged[0] = log[0].max(log[1]).into();
            staged[1] = (log[0] - log[1]).into();
        }
        for staged in staged.iter_mut().take(samples.len()) {
            let lead = staged[1].load(simd);
            let (first_leads, ratio) =
                (lead.simd_ge(0.0), exp(-lead.abs().min(STRONGEST_EVIDENCE)));
            staged[1] = first_leads.select(one, ratio).into();
            staged[2] = first_leads.select(ratio, one).into();
        }
    }

    #[inline(always)]
    fn transfer<S: Simd>(
        &self,
        simd: S,
        window: Window<'_>,
        before: [V<S>; 2],
    ) -> Transfer<S, 2, P> {
        let (step, staged) = (self.transition(simd, window), window.staged);
        let mut transfer = Transfer::zero(simd);
        transfer.log_scale = staged[0].load(simd);
        let weights = [staged[1].load(simd), staged[2].load(simd)];
        for j in 0..2 {
            let column = [step.matrix[0][j] * weights[j], step.matrix[1][j] * weights[j]];
            (transfer.matrix[0][j], transfer.matrix[1][j]) = column.into();
            let after = before[1].mul_add(column[1], before[0] * column[0]);
            for p in (2 + j..P).step_by(2) {
                transfer.slopes[p][j] = after * staged[1 + p].load(simd);
            }
        }
        for p in 0..P.min(2) {
            // What one state gains by a rate, the other loses.
            let gain = before[1].mul_add(step.slopes[p][1][0], before[0] * step.slopes[p][0][0]);
            transfer.slopes[p] = [gain * weights[0], -gain * weights[1]];
        }
        transfer
    }
}
