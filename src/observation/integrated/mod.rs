//! Integrated sampling: a sample sees the mean of the signal over its interval.
//!
//! The transfer matrix is an integral over the share of the interval spent in each state
//! ([`shares`]). It is a smooth function of the sample, so it is computed by quadrature
//! ([`gaussian`], [`poisson`]) at a few points and interpolated between them ([`table`]).

mod gaussian;
mod legendre;
mod poisson;
mod shares;
mod table;

use super::chain::Chain;
use super::emission::Emission;
use super::{Observation, Transfer};
use crate::filter::{Belief, Window};
use crate::simd::*;
use table::Table;

/// The highest rate per sample that the quadrature resolves.
pub(crate) const FASTEST: f64 = 300.0;

/// The log-scale, then three integrals, then their derivatives by each of up to six parameters.
/// The integrals are `M00`, `M11` and `M01 / λdt`, which reversibility makes equal to `M10 / μdt`.
type Entries<S> = [V<S>; 3 * LANES];

/// Where the integrals (`order` 0) or their derivatives by parameter `order − 1` begin.
const fn place(order: usize) -> usize {
    1 + 3 * order
}

pub(crate) struct Integrated<const P: usize> {
    chain: Chain,
    divergence: f64,
    table: Table<P>,
}

impl<const P: usize> Integrated<P> {
    pub fn gaussian(chain: Chain, levels: [f64; 2], sds: [f64; 2]) -> Self {
        let emissions = [0, 1].map(|j| Emission::gaussian(levels[j], sds[j]));
        Self {
            chain,
            divergence: Emission::divergence(&emissions),
            table: Table::gaussian(chain, levels, sds),
        }
    }

    pub fn poisson(chain: Chain, means: [f64; 2]) -> Self {
        let divergence = Emission::divergence(&means.map(Emission::poisson));
        Self { chain, divergence, table: Table::poisson(chain, means) }
    }
}

impl<const P: usize> Observation<2, P> for Integrated<P> {
    const STAGED: usize = Table::<P>::ROWS;

    #[inline(always)]
    fn stage<S: Simd>(&self, simd: S, samples: &[Lanes], staged: &mut [Lanes]) {
        self.table.stage(simd, samples, staged);
    }

    fn start(&self) -> Belief<2, P> {
        self.chain.stationary()
    }

    /// However clear a sample, a jump at the very end of its interval leaves some doubt.
    fn memory(&self) -> f64 {
        self.chain.memory(self.divergence) + 4.0
    }

    #[inline(always)]
    fn transfer<S: Simd>(&self, simd: S, window: Window<'_>) -> Transfer<S, 2, P> {
        let entries = Table::<P>::entries(simd, window.staged);
        let mut transfer = Transfer::zero(simd);
        transfer.log_scale = entries[0];
        let ([a, b], cross) = (self.chain.rates, entries[place(0) + 2]);
        transfer.matrix = [[entries[place(0)], cross * a], [cross * b, entries[place(0) + 1]]];
        for p in 0..P {
            let at = place(p + 1);
            let up = if p == 0 { entries[at + 2] + cross } else { entries[at + 2] };
            let down = if p == 1 { entries[at + 2] + cross } else { entries[at + 2] };
            transfer.slopes[p] = [[entries[at], up * a], [down * b, entries[at + 1]]];
        }
        transfer
    }
}
