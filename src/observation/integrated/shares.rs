//! The law of the shares of an interval spent in each state, and sums against it.
//!
//! With rates `a, b` per sample, shares `u + w = 1` and `q = a b u w`, the densities are
//! `exp(−a u − b w)` times `a b u F₁(q)` to stay in state 0, `a b w F₁(q)` to stay in state 1 and
//! `a F₀(q)` to go up, where `F_k(q) = Σ qʲ / (j! (j + k)!)` is a rescaled Bessel function. An
//! interval with no jump adds an atom at each end.

use super::{Entries, place};
use crate::observation::chain::Chain;
use crate::simd::*;

pub(super) struct Shares {
    pub chain: Chain,
    /// `1 / j²` and `1 / (j (j + 1))` for Horner's rule, from the last term that matters to the first.
    ratios: Vec<[f64; 2]>,
}

/// What a sample says about one pair of shares.
pub(super) struct Evidence<S: Simd> {
    /// The density of the sample, times the quadrature weight, is `weight · exp(log)`.
    pub weight: V<S>,
    pub log: V<S>,
    /// The score of each parameter after the rates.
    pub scores: [V<S>; 4],
}

impl Shares {
    pub fn new(chain: Chain) -> Self {
        let highest = chain.rates[0] * chain.rates[1] / 4.0;
        let (mut ratios, mut term, mut sum) = (Vec::new(), highest, 1.0);
        while term > 1e-12 * sum {
            let j = ratios.len() as f64 + 1.0;
            ratios.push([1.0 / (j * j), 1.0 / (j * (j + 1.0))]);
            sum += term;
            term *= highest / ((j + 1.0) * (j + 1.0));
        }
        ratios.reverse();
        Self { chain, ratios }
    }

    /// Adds one quadrature node to `sums`.
    #[inline(always)]
    pub fn add_node<S: Simd, const P: usize>(
        &self,
        sums: &mut Entries<S>,
        [u, w]: [V<S>; 2],
        evidence: Evidence<S>,
    ) {
        let [a, b] = self.chain.rates;
        let leaving = [u * a, w * b];
        let q = leaving[0] * leaving[1];
        let (mut f0, mut f1) = (V::splat(u.simd, 1.0), V::splat(u.simd, 1.0));
        for ratio in &self.ratios {
            (f0, f1) = (f0.mul_add(q * ratio[0], 1.0), f1.mul_add(q * ratio[1], 1.0));
        }
        let weight = evidence.weight * exp((evidence.log - leaving[0] - leaving[1]).max(-600.0));
        let stay = [weight * u * (a * b), weight * w * (a * b)];
        let terms = [stay[0] * f1, stay[1] * f1, weight * f0];
        for k in 0..3 {
            sums[place(0) + k] += terms[k];
            for p in 0..P {
                sums[place(p + 1) + k] += match (p, k) {
                    (0 | 1, 2) => weight * (q * f1 - leaving[p] * f0),
                    (0 | 1, _) => stay[k] * (f0 - leaving[p] * f1),
                    _ => terms[k] * evidence.scores[p - 2],
                };
            }
        }
    }

    /// Adds the intervals spent wholly in `state`.
    #[inline(always)]
    pub fn add_atom<S: Simd, const P: usize>(
        &self,
        sums: &mut Entries<S>,
        state: usize,
        evidence: Evidence<S>,
    ) {
        let rate = self.chain.rates[state];
        let term = evidence.weight * exp((evidence.log - rate).max(-600.0));
        sums[place(0) + state] += term;
        for p in (state..P).step_by(2) {
            sums[place(p + 1) + state] +=
                if p < 2 { term * -rate } else { term * evidence.scores[p - 2] };
        }
    }

    /// Moves the size of the sums into their log-scale.
    #[inline(always)]
    pub fn normalize<S: Simd, const P: usize>(&self, sums: &mut Entries<S>) {
        let stay = sums[place(0)] + sums[place(0) + 1];
        // So far out that rounding closes the window of integration, a jump must stay possible.
        sums[place(0) + 2] = sums[place(0) + 2].max(stay * 1e-20);
        let total = sums[place(0) + 2].mul_add(self.chain.total(), stay).max(1e-300);
        sums[0] += ln(total);
        let inverse = total.recip();
        for entry in place(0)..place(P + 1) {
            sums[entry] *= inverse;
        }
    }

    /// The entries of a gap: the plain transition matrix.
    pub fn unseen(&self) -> [f64; 3 * LANES] {
        let (step, a) = (self.chain.step(), self.chain.rates[0]);
        let mut entries = [0.0; 3 * LANES];
        for (order, m) in [step.matrix, step.slopes[0], step.slopes[1]].iter().enumerate() {
            entries[place(order)..place(order + 1)].copy_from_slice(&[
                m[0][0],
                m[1][1],
                m[0][1] / a,
            ]);
        }
        entries[place(1) + 2] -= entries[place(0) + 2];
        entries
    }
}
