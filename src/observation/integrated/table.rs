//! Piecewise polynomials in the sample that stand in for the quadrature.
//!
//! Cells lie around each level, and reach further the more samples there are to repay them. Samples
//! outside every cell are integrated directly.

use super::entries;
use super::interpolation::{CELLS, NODES, POWERS, coefficients};
use super::quadrature::{Law, Quadrature};
use crate::observation::{STAGE, Staged};
use crate::simd::*;

/// The width of a panel of cells in units of the lesser noise, for an error of about 1e-8.
const PANEL: f64 = 0.4;
/// Cells reach at most this many times the larger noise beyond a level, or halfway to the other.
const TAIL: f64 = 10.0;
const MAX_REACH: f64 = 512.0;
/// A pass over this many samples takes as long as building a panel.
const REPAID: f64 = 250.0;
const HALF: usize = LANES / 2;

pub(super) struct Table<const P: usize> {
    quadrature: Quadrature<P>,
    /// The low and the high centre that cells lie around, and the cells to a unit of the samples.
    centres: [f64; 2],
    density: f64,
    /// Cells on the far side of each centre's own, and on the side of the other centre.
    reach: usize,
    inward: usize,
    /// The cell for gaps, then the others in order: see [`Table::slot`].
    rows: Vec<Lanes>,
}

impl<const P: usize> Table<P> {
    const ENTRIES: usize = entries(P);
    /// Few entries share a row between two powers. Otherwise each block of eight has a row for each.
    const PAIRED: bool = Self::ENTRIES <= HALF;
    const BLOCKS: usize = Self::ENTRIES.div_ceil(LANES);
    const DEPTH: usize = if Self::PAIRED { POWERS / 2 } else { POWERS };
    const WIDTH: usize = if Self::PAIRED { HALF } else { LANES };
    const ROWS: usize = Self::BLOCKS * Self::DEPTH;

    /// The row and lane of a coefficient within its cell.
    #[inline(always)]
    fn slot(power: usize, entry: usize) -> (usize, usize) {
        match Self::PAIRED {
            true => (power / 2, power % 2 * HALF + entry),
            false => (entry / LANES * POWERS + power, entry % LANES),
        }
    }

    /// A table for a pass over so many `samples`.
    pub fn new(quadrature: Quadrature<P>, samples: usize) -> Self {
        // Counts are whole numbers, so each has a cell of its own, with a constant polynomial.
        let ([first, second], panel, noise) = match &quadrature.law {
            Law::Gaussian(law) => {
                (law.levels, PANEL * law.unit * law.sds[0].min(law.sds[1]), law.unit)
            }
            Law::Poisson(law) => (
                law.means.map(f64::round),
                CELLS as f64,
                law.means[0].max(law.means[1]).sqrt() + 1.0,
            ),
        };
        let centres = [first.min(second), first.max(second)];
        // These distances are in panels.
        let (halfway, samples) = ((centres[1] - centres[0]) / panel / 2.0, samples as f64);
        let likely = (2.0 * samples.ln()).sqrt() * noise / panel - 1.0;
        let repaid = samples * quadrature.shares.chain.switches().max(1.0 / REPAID) / 4.0;
        let useful = halfway.max(TAIL * noise / panel).min(samples / (2 * LANES) as f64);
        let reach = likely.max(repaid).min(useful).min(MAX_REACH);
        let [reach, inward] =
            [reach, reach.min(halfway + 0.51)].map(|panels| panels as usize * CELLS + CELLS / 2);
        let density = CELLS as f64 / panel;
        let mut table = Self { quadrature, centres, density, reach, inward, rows: Vec::new() };
        table.rows = table.build();
        table
    }

    fn build(&self) -> Vec<Lanes> {
        let side = self.reach + 1 + self.inward;
        let mut rows = vec![Lanes::default(); (1 + 2 * side) * Self::ROWS];
        let (gap, cells) = rows.split_at_mut(Self::ROWS);
        Self::hold(&self.quadrature.unseen(), 0, gap);
        // So many cells on from the middle of one, as a distance from the quadrature's origin.
        let place = |index: usize, offset: f64| {
            let (centre, own) =
                if index < side { (0, self.reach) } else { (1, side + self.inward) };
            let position = index as f64 - own as f64 + offset;
            self.centres[centre] - self.quadrature.origin() + position / self.density
        };
        if let Law::Poisson(_) = self.quadrature.law {
            for (group, cells) in cells.chunks_mut(LANES * Self::ROWS).enumerate() {
                let counts = std::array::from_fn(|lane| place(group * LANES + lane, 0.0).max(0.0));
                let values = self.quadrature.at(Lanes(counts));
                for (lane, cell) in cells.chunks_mut(Self::ROWS).enumerate() {
                    Self::hold(&values, lane, cell);
                }
            }
            return rows;
        }
        for (panel, cells) in cells.chunks_mut(CELLS * Self::ROWS).enumerate() {
            let values =
                self.quadrature.at(Lanes(NODES.map(|node| place(panel * CELLS + CELLS / 2, node))));
            dispatch!(simd => Self::interpolate(simd, &values, cells));
        }
        rows
    }

    /// Fills the cells of a panel from the `values` at its nodes.
    #[inline(always)]
    fn interpolate<S: Simd>(simd: S, values: &Staged, cells: &mut [Lanes]) {
        for first in (0..Self::BLOCKS).map(|block| block * LANES) {
            let at_nodes = transpose(load(simd, &values[first..]));
            for (index, cell) in cells.chunks_exact_mut(Self::ROWS).enumerate() {
                let powers = coefficients(&at_nodes, index);
                for power in 0..POWERS {
                    let (row, at) = Self::slot(power, first);
                    cell[row].0[at..][..Self::WIDTH]
                        .copy_from_slice(&powers[power].to_array()[..Self::WIDTH]);
                }
            }
        }
    }

    /// Makes a cell constant, at one lane of `values`.
    fn hold(values: &Staged, lane: usize, cell: &mut [Lanes]) {
        for entry in 0..Self::ENTRIES {
            let (row, at) = Self::slot(0, entry);
            cell[row].0[at] = values[entry].0[lane];
        }
    }

    /// Gives each vector of samples its entries. Short loops keep many look-ups in flight.
    #[inline(always)]
    pub fn stage<S: Simd>(&self, simd: S, samples: &[Lanes], staged: &mut [Staged; STAGE]) {
        // Until the entries replace them, a step's rows hold where its samples fall.
        const FIRST_ROW: usize = 0;
        const OFFSET: usize = 1;
        const SQUARE: usize = 2;
        let (zero, edge) = (V::splat(simd, 0.0), self.reach as f64 + 0.5);
        let middle = self.centres[0].midpoint(self.centres[1]);
        let own = [self.reach + 1, self.reach + 2 * self.inward + 2];
        let own = [
            zero + (ROUND + (own[0] * Self::ROWS) as f64),
            zero + (ROUND + (own[1] * Self::ROWS) as f64),
        ];
        let (centres, mut furthest) = ([zero + self.centres[0], zero + self.centres[1]], zero);
        for (z, staged) in samples.iter().zip(&mut *staged) {
            let z = z.load(simd);
            let first = z.simd_le(middle);
            let position = (z - first.select(centres[0], centres[1])) * self.density;
            let (inside, cell) = (position.abs().simd_lt(edge), position.round_ties_even());
            let row = cell.mul_add(Self::ROWS as f64, first.select(own[0], own[1]));
            let offset = inside.select(position - cell, zero);
            staged[FIRST_ROW] = inside.select(row, zero).into();
            staged[OFFSET] = offset.into();
            if Self::PAIRED {
                staged[SQUARE] = (offset * offset).into();
            }
            furthest = position.abs().max_precise(furthest);
        }
        for staged in staged.iter_mut().take(samples.len()) {
            let (offset, arguments) =
                (staged[OFFSET].load(simd), &staged[if Self::PAIRED { SQUARE } else { OFFSET }]);
            let mut values = [[zero; LANES]; 2];
            unrolled!(lane < LANES, {
                let first = staged[FIRST_ROW].0[lane].to_bits() as u32 as usize;
                let cell = &self.rows[first..first + Self::ROWS];
                unrolled!(block < Self::BLOCKS, {
                    let rows = &cell[block * Self::DEPTH..][..Self::DEPTH];
                    let mut value = rows[Self::DEPTH - 1].load(simd);
                    for row in (0..Self::DEPTH - 1).rev() {
                        value = value.mul_add(arguments.0[lane], rows[row].load(simd));
                    }
                    values[block][lane] = value;
                });
            });
            let values = [transpose(values[0]), transpose(values[1])];
            unrolled!(entry < Self::ENTRIES, {
                staged[entry] = match Self::PAIRED {
                    true => values[0][HALF + entry % HALF]
                        .mul_add(offset, values[0][entry % HALF])
                        .into(),
                    false => values[entry / LANES][entry % LANES].into(),
                };
            });
        }
        if furthest.simd_ge(edge).any_true() {
            self.stage_directly(samples, staged);
        }
    }

    /// Stages the samples that lie beyond every cell, eight at a time.
    #[cold]
    #[inline(never)]
    fn stage_directly(&self, samples: &[Lanes], staged: &mut [Staged; STAGE]) {
        let edge = self.reach as f64 + 0.5;
        let is_beyond = |z: f64| {
            self.centres.iter().all(|centre| ((z - centre) * self.density).abs() >= edge - 1e-9)
        };
        let all = (0..samples.len()).flat_map(|step| (0..LANES).map(move |lane| (step, lane)));
        let mut beyond = all.filter(|&(step, lane)| is_beyond(samples[step].0[lane])).peekable();
        while let Some(&first) = beyond.peek() {
            let places: [_; LANES] = std::array::from_fn(|_| beyond.next().unwrap_or(first));
            let values = self.quadrature.at(Lanes(
                places.map(|(step, lane)| samples[step].0[lane] - self.quadrature.origin()),
            ));
            for (slot, (step, lane)) in places.into_iter().enumerate() {
                for entry in 0..Self::ENTRIES {
                    staged[step][entry].0[lane] = values[entry].0[slot];
                }
            }
        }
    }
}
