//! Piecewise polynomials in the sample that stand in for the quadrature.
//!
//! Cells lie around each level and are built when a sample first falls in them, so a short trace
//! pays only for what it touches. Samples outside every cell are integrated directly.

use std::sync::OnceLock;

use nalgebra::DMatrix;

use super::gaussian::Gaussian;
use super::poisson::Poisson;
use super::shares::Shares;
use super::{Entries, place};
use crate::observation::STAGE;
use crate::observation::chain::Chain;
use crate::simd::*;

/// The width of a cell in units of the lesser noise; degree seven is then good to about 1e-8.
const WIDTH: f64 = 0.4;
/// Cells reach this many times the larger noise beyond a level, and halfway to the other level.
const TAIL: f64 = 10.0;
const MAX_REACH: usize = 512;
const HALF: usize = LANES / 2;

/// Eight items, here the powers of a polynomial, with a number for every entry: see [`Table::slot`].
type Cell = Box<[Lanes]>;

enum Law {
    Gaussian(Gaussian),
    /// Counts are whole numbers, so each has a cell of its own, with a constant polynomial.
    Poisson(Poisson),
}

pub(super) struct Table<const P: usize> {
    shares: Shares,
    law: Law,
    /// The two centres that cells lie around, and the number of cells to a unit of the samples.
    centres: [f64; 2],
    density: f64,
    /// Cells on each side of a level's own.
    reach: usize,
    /// Those around level 0, those around level 1, and one for gaps.
    cells: Vec<OnceLock<Cell>>,
}

impl<const P: usize> Table<P> {
    /// Entries fill whole blocks of eight, and then a half block if that is enough for the rest.
    const BLOCKS: usize = (place(P + 1) + HALF - 1) / LANES;
    const HAS_HALF: bool = place(P + 1) > LANES * Self::BLOCKS;
    /// The vectors that eight items take: the powers of a cell, or the samples of a step.
    pub const ROWS: usize = LANES * Self::BLOCKS + if Self::HAS_HALF { HALF } else { 0 };

    /// The row and lane of an item's entry. A whole block has a row for each item, and the half
    /// block one for every two.
    #[inline(always)]
    fn slot(item: usize, entry: usize) -> (usize, usize) {
        match entry / LANES {
            block if block < Self::BLOCKS => (block * LANES + item, entry % LANES),
            block => (block * LANES + item / 2, item % 2 * HALF + entry % LANES),
        }
    }

    pub fn gaussian(chain: Chain, levels: [f64; 2], sds: [f64; 2]) -> Self {
        let (law, density) = (Gaussian::new(levels, sds), 1.0 / (WIDTH * sds[0].min(sds[1])));
        let reach = TAIL.max(law.step.abs() / 2.0) * law.unit * density;
        Self::new(chain, Law::Gaussian(law), levels, density, reach)
    }

    pub fn poisson(chain: Chain, means: [f64; 2]) -> Self {
        let highest = means[0].max(means[1]);
        let reach = highest + TAIL * (highest.sqrt() + 1.0);
        Self::new(chain, Law::Poisson(Poisson { means }), [0.0; 2], 1.0, reach)
    }

    fn new(chain: Chain, law: Law, centres: [f64; 2], density: f64, reach: f64) -> Self {
        let reach = (reach.ceil() as usize).min(MAX_REACH);
        let cells = (0..4 * reach + 3).map(|_| OnceLock::new()).collect();
        Self { shares: Shares::new(chain), law, centres, density, reach, cells }
    }

    /// Evaluates each sample's cell into [`ROWS`](Self::ROWS) rows for each vector of samples.
    /// Short loops keep many independent look-ups in flight.
    #[inline(always)]
    pub fn stage<S: Simd>(&self, simd: S, samples: &[Lanes], staged: &mut [Lanes]) {
        let (zero, reach) = (V::splat(simd, 0.0), self.reach as f64);
        let gap = zero + (ROUND + 4.0 * reach + 2.0);
        let own = [zero + reach, zero + (3.0 * reach + 1.0)];
        let (mut indices, mut offsets, mut beyond) =
            ([[0; LANES]; STAGE], [Lanes::default(); STAGE], 0);
        for (step, z) in samples.iter().take(STAGE).enumerate() {
            let z = z.load(simd);
            let from = [z - self.centres[0], z - self.centres[1]];
            let first = from[0].abs().simd_le(from[1].abs());
            let position = first.select(from[0], from[1]) * self.density;
            let inside = position.abs().simd_lt(reach + 0.5);
            let rounded = position + ROUND;
            offsets[step] = inside.select(position - (rounded - ROUND), zero).into();
            indices[step] =
                inside.select(rounded + first.select(own[0], own[1]), gap).to_bits().to_array();
            beyond |= position.abs().simd_ge(reach + 0.5).to_bitmask() << (LANES * step);
        }
        let cells = &self.cells[..];
        for (step, rows) in staged.chunks_exact_mut(Self::ROWS).take(STAGE).enumerate() {
            unrolled!(lane < LANES, {
                let (index, offset) = (indices[step][lane] as u32 as usize, offsets[step].0[lane]);
                let cell = &cells[index].get().unwrap_or_else(|| self.build(index))[..Self::ROWS];
                for first in (0..Self::BLOCKS).map(|block| block * LANES) {
                    let mut value = cell[first + LANES - 1].load(simd);
                    for power in (0..LANES - 1).rev() {
                        value = value.mul_add(offset, cell[first + power].load(simd));
                    }
                    rows[first + lane] = value.into();
                }
                if Self::HAS_HALF {
                    // Each row holds an even power and the next odd one.
                    let (pairs, square) = (&cell[LANES * Self::BLOCKS..], offset * offset);
                    let mut both = pairs[HALF - 1].load(simd);
                    for pair in (0..HALF - 1).rev() {
                        both = both.mul_add(square, pairs[pair].load(simd));
                    }
                    let (even, odd) = both.split();
                    let value = odd.mul_add(offset, even);
                    let (row, at) = Self::slot(lane, LANES * Self::BLOCKS);
                    value.store_slice(&mut rows[row].0[at..at + HALF]);
                }
            });
        }
        if beyond != 0 {
            self.stage_directly(samples, beyond, staged);
        }
    }

    /// The entries of a vector of samples, from its staged rows.
    #[inline(always)]
    pub fn entries<S: Simd>(simd: S, staged: &[Lanes]) -> Entries<S> {
        let (staged, zero) = (&staged[..Self::ROWS], V::splat(simd, 0.0));
        let mut entries = [zero; 3 * LANES];
        for block in 0..Self::BLOCKS {
            let mut rows = [zero; LANES];
            for lane in 0..LANES {
                rows[lane] = staged[block * LANES + lane].load(simd);
            }
            entries[block * LANES..][..LANES].copy_from_slice(&transpose(rows));
        }
        if Self::HAS_HALF {
            let first = LANES * Self::BLOCKS;
            let (even, odd) = staged[first].load(simd).deinterleave(staged[first + 1].load(simd));
            let later = staged[first + 2].load(simd).deinterleave(staged[first + 3].load(simd));
            (entries[first], entries[first + 2]) = even.deinterleave(later.0);
            (entries[first + 1], entries[first + 3]) = odd.deinterleave(later.1);
        }
        entries
    }

    /// Stages the samples that lie beyond every cell, which have their bits set in `beyond`.
    #[cold]
    #[inline(never)]
    fn stage_directly(&self, samples: &[Lanes], mut beyond: u64, staged: &mut [Lanes]) {
        while beyond != 0 {
            let (mut places, mut distances) = ([None; LANES], Lanes::default());
            for slot in 0..LANES.min(beyond.count_ones() as usize) {
                let bit = beyond.trailing_zeros() as usize;
                places[slot] = Some((bit / LANES, bit % LANES));
                distances.0[slot] = samples[bit / LANES].0[bit % LANES] - self.centres[0];
                beyond &= beyond - 1;
            }
            let entries = self.integrate(distances);
            for (slot, (step, lane)) in places.into_iter().flatten().enumerate() {
                for entry in 0..place(P + 1) {
                    let (row, at) = Self::slot(lane, entry);
                    staged[step * Self::ROWS + row].0[at] = entries[entry].0[slot];
                }
            }
        }
    }

    /// The entries of samples given by their distance from the first centre.
    #[cold]
    #[inline(never)]
    fn integrate(&self, distances: Lanes) -> [Lanes; 3 * LANES] {
        let mut entries = [Lanes::default(); 3 * LANES];
        dispatch!(simd => {
            let (shares, distances) = (&self.shares, distances.load(simd));
            let sums = match &self.law {
                Law::Gaussian(law) => law.integrate::<_, P>(simd, shares, distances / law.unit),
                Law::Poisson(law) => law.integrate::<_, P>(simd, shares, distances),
            };
            for entry in 0..place(P + 1) {
                entries[entry] = sums[entry].into();
            }
        });
        entries
    }

    #[cold]
    #[inline(never)]
    fn build(&self, index: usize) -> &Cell {
        self.cells[index].get_or_init(|| {
            let mut cell = vec![Lanes::default(); Self::ROWS].into_boxed_slice();
            let (side, within) = (index / (2 * self.reach + 1), index % (2 * self.reach + 1));
            let position = within as f64 - self.reach as f64;
            let constant = match self.law {
                _ if side == 2 => self.shares.unseen(),
                Law::Poisson(_) => self.integrate(Lanes([position; LANES])).map(|entry| entry.0[0]),
                Law::Gaussian(_) => {
                    let centre = self.centres[side] - self.centres[0];
                    let nodes = chebyshev().nodes.0.map(|t| centre + (position + t) / self.density);
                    let values = self.integrate(Lanes(nodes));
                    dispatch!(simd => Self::interpolate(simd, &values, &mut cell));
                    return cell;
                }
            };
            for entry in 0..place(P + 1) {
                let (row, at) = Self::slot(0, entry);
                cell[row].0[at] = constant[entry];
            }
            cell
        })
    }

    #[inline(always)]
    fn interpolate<S: Simd>(simd: S, values: &[Lanes; 3 * LANES], cell: &mut [Lanes]) {
        let Chebyshev { nodes, weights } = chebyshev();
        // The log-scale bends sharply where a jump becomes likelier than none, and so would entries
        // divided by it. A parabola takes out the size and leaves them smooth.
        let (t, log) = (nodes.load(simd), values[0].load(simd));
        let (outer, inner) = ((log[0] + log[7]) / 2.0, (log[3] + log[4]) / 2.0);
        let bend = (outer - inner) / (t[0] * t[0] - t[3] * t[3]);
        let slope = (log[0] - log[7]) / (2.0 * t[0]);
        let parabola = t.mul_add(bend, slope).mul_add(t, inner);
        let rescale = exp((log - parabola).clamp(-100.0, 100.0));
        for block in 0..Self::BLOCKS + usize::from(Self::HAS_HALF) {
            let mut rows = [parabola - inner; LANES];
            for row in usize::from(block == 0)..LANES {
                rows[row] = values[block * LANES + row].load(simd) * rescale;
            }
            let at_nodes = transpose(rows);
            for power in 0..LANES {
                let mut sum = at_nodes[0] * weights[power][0];
                for node in 1..LANES {
                    sum = at_nodes[node].mul_add(weights[power][node], sum);
                }
                let (row, at) = Self::slot(power, block * LANES);
                let width = if block < Self::BLOCKS { LANES } else { HALF };
                cell[row].0[at..at + width].copy_from_slice(&sum.to_array()[..width]);
            }
        }
        cell[0].0[0] += inner;
    }
}

/// Chebyshev nodes on [−½, ½], and the weights that turn values there into coefficients.
struct Chebyshev {
    nodes: Lanes,
    weights: [[f64; LANES]; LANES],
}

fn chebyshev() -> &'static Chebyshev {
    static RULE: OnceLock<Chebyshev> = OnceLock::new();
    RULE.get_or_init(|| {
        let angle = |k: usize| std::f64::consts::PI * (k as f64 + 0.5) / LANES as f64;
        let nodes: [f64; LANES] = std::array::from_fn(|k| angle(k).cos() / 2.0);
        let powers = DMatrix::from_fn(LANES, LANES, |node, power| nodes[node].powi(power as i32));
        let inverse = powers.try_inverse().expect("the nodes are distinct");
        let weights =
            std::array::from_fn(|power| std::array::from_fn(|node| inverse[(power, node)]));
        Chebyshev { nodes: Lanes(nodes), weights }
    })
}
