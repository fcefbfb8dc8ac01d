//! The entries of eight samples at a time, without a table.

use super::gaussian::Gaussian;
use super::poisson::Poisson;
use super::shares::Shares;
use super::{Entries, entries};
use crate::observation::Staged;
use crate::simd::*;

pub(super) enum Law {
    Gaussian(Gaussian),
    Poisson(Poisson),
}

pub(super) struct Quadrature<const P: usize> {
    pub shares: Shares,
    pub law: Law,
}

impl<const P: usize> Quadrature<P> {
    /// Samples are measured from here, so that a large offset costs no digits.
    pub fn origin(&self) -> f64 {
        match &self.law {
            Law::Gaussian(law) => law.levels[0],
            Law::Poisson(_) => 0.0,
        }
    }

    /// The entries of samples at these distances from the origin.
    #[inline(never)]
    pub fn at(&self, distances: Lanes) -> Staged {
        dispatch!(simd => Self::stored(match &self.law {
            Law::Gaussian(law) => law.integrate::<_, P>(simd, &self.shares, distances.load(simd) * law.unit.recip()),
            Law::Poisson(law) => law.integrate::<_, P>(simd, &self.shares, distances.load(simd)),
        }))
    }

    /// The entries of a gap.
    pub fn unseen(&self) -> Staged {
        dispatch!(simd => Self::stored(self.shares.unseen::<_, P>(simd)))
    }

    #[inline(always)]
    fn stored<S: Simd>(sums: Entries<S>) -> Staged {
        let mut staged = Staged::default();
        for entry in 0..entries(P) {
            staged[entry] = sums[entry].into();
        }
        staged
    }
}
