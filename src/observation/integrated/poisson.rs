//! Quadrature for a count whose mean follows the signal through its interval.

use super::shares::{Evidence, Shares};
use super::{Entries, legendre};
use crate::simd::*;

pub(super) struct Poisson {
    pub means: [f64; 2],
}

impl Poisson {
    /// The entries for counts `z`, less the term `ln z!`.
    #[inline(always)]
    pub fn integrate<S: Simd, const P: usize>(
        &self,
        simd: S,
        shares: &Shares,
        z: V<S>,
    ) -> Entries<S> {
        let (zero, [m0, m1]) = (V::splat(simd, 0.0), self.means);
        let mut sums = [zero; _];
        let likeliest = z.max(m0.min(m1)).min(m0.max(m1));
        sums[0] = z * ln(likeliest) - likeliest;
        for (state, mean) in self.means.into_iter().enumerate() {
            let evidence = self.evidence(z, sums[0], mean, 1.0);
            shares.add_atom::<S, P>(&mut sums, state, evidence);
        }
        // A count's standard deviation is about a half on the scale of square roots.
        let distance = 2.0 * (m1.sqrt() - m0.sqrt()).abs();
        let nodes = 12.0 + 2.0 * distance + 4.0 * shares.chain.total().sqrt();
        for &(w, weight) in legendre::rule(nodes) {
            let evidence = self.evidence(z, sums[0], m0 + w * (m1 - m0), weight);
            shares.add_nodes::<S, P>(&mut sums, &mut [([zero + (1.0 - w), zero + w], evidence)]);
        }
        shares.normalize::<S, P>(&mut sums);
        sums
    }

    #[inline(always)]
    fn evidence<S: Simd>(&self, z: V<S>, log_scale: V<S>, mean: f64, weight: f64) -> Evidence<S> {
        let (zero, surplus) = (V::splat(z.simd, 0.0), z.mul_add(1.0 / mean, -1.0));
        Evidence {
            weight: zero + weight,
            log: (z.mul_add(mean.ln(), -mean) - log_scale).min(1.0),
            scores: [surplus * self.means[0], zero],
        }
    }
}
