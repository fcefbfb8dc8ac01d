//! Integrated sampling: a sample sees the mean of the signal over its interval.
//!
//! The transfer matrix is an integral over the share of the interval spent in each state
//! ([`shares`]). It is a smooth function of the sample, so it is computed by quadrature
//! ([`gaussian`], [`poisson`]) at a few points and interpolated between them ([`table`]).

mod gaussian;
mod interpolation;
mod legendre;
mod poisson;
mod quadrature;
mod shares;
mod table;

use super::chain::Chain;
use super::emission::Emission;
use super::{Observation, STAGE, Staged, Transfer};
use crate::filter::{Belief, Window};
use crate::simd::*;
use gaussian::Gaussian;
use poisson::Poisson;
use quadrature::{Law, Quadrature};
use shares::Shares;
use table::Table;

/// The highest rate per sample that the quadrature resolves.
pub(crate) const FASTEST: f64 = 300.0;

/// The log-scale, then the five integrals of [`shares`], then their derivatives by a location and by
/// a scale. Without parameters, only `M00` and `M11` follow the log-scale.
type Entries<S> = [V<S>; 2 * LANES];

/// Where the integrals (`order` 0) or their derivatives begin.
const fn place(order: usize) -> usize {
    1 + 5 * order
}

/// How many entries `parameters` need.
const fn entries(parameters: usize) -> usize {
    if parameters == 0 { 3 } else { place(parameters.div_ceil(2)) }
}

/// For each state, the parts weighted by its share: of staying in 0, staying in 1 and crossing.
#[inline(always)]
fn by_state<S: Simd>(simd: S, staged: &Staged, order: usize) -> [[V<S>; 3]; 2] {
    let [stay_0, mixed, stay_1, cross_0, cross_1] = load(simd, &staged[place(order)..]);
    [[stay_0, mixed, cross_0], [mixed, stay_1, cross_1]]
}

pub(crate) struct Integrated<const P: usize> {
    chain: Chain,
    divergence: f64,
    /// The unit of state 1's location over that of state 0's.
    ratio: f64,
    table: Table<P>,
}

/// Each is made for a pass over so many `samples`.
impl<const P: usize> Integrated<P> {
    pub fn gaussian(chain: Chain, levels: [f64; 2], sds: [f64; 2], samples: usize) -> Self {
        let emissions = [0, 1].map(|j| Emission::gaussian(levels[j], sds[j]));
        Self::new(chain, Law::Gaussian(Gaussian::new(levels, sds)), emissions, sds, samples)
    }

    pub fn poisson(chain: Chain, means: [f64; 2], samples: usize) -> Self {
        Self::new(
            chain,
            Law::Poisson(Poisson { means }),
            means.map(Emission::poisson),
            means,
            samples,
        )
    }

    fn new(
        chain: Chain,
        law: Law,
        emissions: [Emission; 2],
        units: [f64; 2],
        samples: usize,
    ) -> Self {
        let table = Table::new(Quadrature { shares: Shares::new(chain), law }, samples);
        Self {
            chain,
            divergence: Emission::divergence(&emissions),
            ratio: units[1] / units[0],
            table,
        }
    }
}

impl<const P: usize> Observation<2, P> for Integrated<P> {
    #[inline(always)]
    fn stage<S: Simd>(&self, simd: S, samples: &[Lanes], staged: &mut [Staged; STAGE]) {
        self.table.stage(simd, samples, staged);
    }

    fn start(&self) -> Belief<2, P> {
        self.chain.stationary()
    }

    /// However clear a sample, a jump at the very end of its interval leaves some doubt.
    fn memory(&self) -> f64 {
        self.chain.memory(self.divergence) + 10.0
    }

    #[inline(always)]
    fn transfer<S: Simd>(
        &self,
        simd: S,
        window: Window<'_>,
        before: [V<S>; 2],
    ) -> Transfer<S, 2, P> {
        let mut transfer = Transfer::zero(simd);
        let (staged, [a, b]) = (window.staged, self.chain.rates);
        let (up, down) = (V::splat(simd, a), V::splat(simd, b));
        transfer.log_scale = staged[0].load(simd);
        if P == 0 {
            transfer.matrix = [[staged[1].load(simd), up], [down, staged[2].load(simd)]];
            return transfer;
        }
        let leaving = [before[0] * a, before[1] * b];
        let parts = by_state(simd, staged, 0);
        transfer.matrix = [[parts[0][0] + parts[1][0], up], [down, parts[0][1] + parts[1][1]]];
        for p in 0..P.min(2) {
            // A log-rate scores one for each jump out of its state, less the rate times the share.
            let rate = -self.chain.rates[p];
            let cross = parts[p][2].mul_add(rate, parts[0][1]);
            for j in 0..2 {
                let stay = parts[p][j].mul_add(rate, parts[j][2] * (a * b));
                let extra = if j == p { nothing(simd) } else { leaving[p] };
                transfer.slopes[p][j] =
                    before[j].mul_add(stay, leaving[1 - j].mul_add(cross, extra));
            }
        }
        for order in 1..P / 2 {
            let parts = by_state(simd, staged, order);
            for (state, unit) in [1.0, self.ratio.powi(order as i32)].into_iter().enumerate() {
                for j in 0..2 {
                    let slope =
                        leaving[1 - j].mul_add(parts[state][2], before[j] * parts[state][j]);
                    transfer.slopes[2 * order + state][j] = slope * unit;
                }
            }
        }
        transfer
    }
}
