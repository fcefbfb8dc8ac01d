//! A fitted filter and noise, and what they say about each original sample.

use rand::Rng;
use serde::{Deserialize, Serialize};

use super::colour::Colour;
use super::edge::{LowPass, Response};
use super::{Blockwise, Signal, blocks};
use crate::error::ensure;
use crate::filter::{self, Belief, Sheet, Totals};
use crate::observation::chain::Chain;
use crate::samples::borrowed;
use crate::{Result, Samples};

/// How an instrument turns a telegraph signal into samples: its filter and its noise.
///
/// The default fit makes one. All sizes are relative to the step between the levels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instrument {
    /// Gives the likelihood.
    pub(super) coarse: Blockwise,
    /// Gives the states.
    pub(super) fine: Blockwise,
    pub(super) low_pass: LowPass,
    pub(super) colour: Colour,
    pub(super) relative_sd: [f64; 2],
}

impl Instrument {
    /// The samples in a block. The likelihood is that of the blocks' means.
    pub fn block_size(&self) -> usize {
        self.coarse.size
    }

    /// Samples that an edge takes from 10% to 90% of the step; zero without a filter.
    pub fn rise_time(&self) -> f64 {
        self.low_pass.rise_time()
    }

    /// The sd of one sample in each state, as a share of the step.
    pub fn relative_sd(&self) -> [f64; 2] {
        self.relative_sd
    }

    /// The correlation of the noise in neighbouring samples.
    pub fn noise_correlation(&self) -> f64 {
        self.colour.lag_one()
    }

    /// The log-likelihood of the block means, with its score and information in the log-rates.
    pub(crate) fn totals<const P: usize>(
        &self,
        signal: Signal,
        traces: &[&dyn Samples],
    ) -> Result<Totals<P>> {
        Ok(self.batches(signal, traces, usize::MAX)?.iter().fold(Totals::ZERO, Totals::plus))
    }

    /// The totals of consecutive batches of at most `longest` samples. Past the two log-rates, the
    /// derivatives are zero: the instrument is held fixed.
    pub(crate) fn batches<const P: usize>(
        &self,
        signal: Signal,
        traces: &[&dyn Samples],
        longest: usize,
    ) -> Result<Vec<Totals<P>>> {
        let means = blocks::lazy(traces, self.coarse.size);
        let (means, longest) = (&borrowed(&means), longest / self.coarse.size);
        Ok(match P {
            0 => filter::batches(&self.coarse.observation::<0>(signal), means, longest)?
                .iter()
                .map(Totals::widened)
                .collect(),
            _ => filter::batches(&self.coarse.observation::<2>(signal), means, longest)?
                .iter()
                .map(Totals::widened)
                .collect(),
        })
    }

    /// Two cells a sample: each state's probability, given the blocks that have ended by then.
    pub(crate) fn filter(
        &self,
        signal: Signal,
        traces: &[&dyn Samples],
        cells: &mut [f64],
    ) -> Result<()> {
        let observation = self.fine.observation::<0>(signal);
        let prior = Chain::new(signal.rates).occupancy;
        self.spread(
            traces,
            Sheet { cells, width: 2, write: &newest_state },
            &|means, sheet| filter::filter(&observation, means, sheet),
            &|rows| delay_rows(rows, self.fine.size - 1, &prior),
        )
    }

    /// Two cells a sample: the derivatives of the filtered probability of state 0 by the rates,
    /// when a sample lasts `dt`.
    pub(crate) fn sensitivity(
        &self,
        signal: Signal,
        dt: f64,
        traces: &[&dyn Samples],
        cells: &mut [f64],
    ) -> Result<()> {
        let observation = self.fine.observation::<2>(signal);
        let by_rates = |slopes: [f64; 2]| [0, 1].map(|p| slopes[p] / signal.rates[p] * dt);
        let prior = by_rates(Chain::new(signal.rates).stationary().slopes.map(|slopes| slopes[0]));
        let write = &|rows: &[f64], cells: &mut [f64]| {
            for (row, cells) in
                rows.chunks_exact(Belief::<4, 2>::ROW).zip(cells.chunks_exact_mut(2))
            {
                cells.copy_from_slice(&by_rates([row[4] + row[6], row[8] + row[10]]));
            }
        };
        self.spread(
            traces,
            Sheet { cells, width: 2, write },
            &|means, sheet| filter::filter(&observation, means, sheet),
            &|rows| delay_rows(rows, self.fine.size - 1, &prior),
        )
    }

    /// Two cells a sample: each state's probability given the whole trace, without the filter's delay.
    pub(crate) fn smooth(
        &self,
        signal: Signal,
        traces: &[&dyn Samples],
        cells: &mut [f64],
    ) -> Result<()> {
        let (observation, shift) = (self.fine.observation::<0>(signal), self.shift());
        self.spread(
            traces,
            Sheet { cells, width: 2, write: &newest_state },
            &|means, sheet| filter::smooth(&observation, means, sheet),
            &|rows| shift_rows(rows, 2, shift),
        )
    }

    /// The likeliest states, without the filter's delay.
    pub(crate) fn decode(
        &self,
        signal: Signal,
        traces: &[&dyn Samples],
        cells: &mut [u8],
    ) -> Result<()> {
        let (observation, shift) = (self.fine.observation::<0>(signal), self.shift());
        let write = &|pairs: &[f64], cells: &mut [u8]| {
            cells.iter_mut().zip(pairs).for_each(|(cell, &pair)| *cell = pair as u8 & 1);
        };
        self.spread(
            traces,
            Sheet { cells, width: 1, write },
            &|means, sheet| filter::decode(&observation, means, sheet),
            &|rows| shift_rows(rows, 1, shift),
        )
    }

    /// Turns each sample's share of state 1 into what the instrument would record, piece by piece.
    pub(crate) fn recorder(&self, signal: Signal, rng: impl Rng) -> impl FnMut(&mut [f64]) {
        let (mut filtered, mut noise) = (self.low_pass.start(), self.colour.noise(rng));
        move |shares| {
            for (value, noise) in shares.iter_mut().zip(&mut noise) {
                let share = filtered(*value);
                let sd = (1.0 - share) * self.relative_sd[0] + share * self.relative_sd[1];
                *value = signal.levels[0] + signal.step() * (share + sd * noise);
            }
        }
    }

    /// Whether a stored instrument is one that a fit could have made.
    pub(crate) fn is_valid(&self) -> bool {
        let sized = |model: &Blockwise| (1..=1 << 32).contains(&(model.size as u64));
        sized(&self.coarse)
            && sized(&self.fine)
            && self.low_pass.is_valid()
            && self.colour.is_valid()
    }

    /// Runs a `pass` that writes a row for each block, repeats that row for the block's samples,
    /// and lets `align` move each trace's rows in time.
    fn spread<T: Copy>(
        &self,
        traces: &[&dyn Samples],
        Sheet { cells, width, write }: Sheet<'_, T>,
        pass: Pass<'_, T>,
        align: &dyn Fn(&mut [T]),
    ) -> Result<()> {
        let size = self.fine.size;
        let (mut samples, mut rows) = (blocks::count(traces, 1), blocks::count(traces, size));
        let (found, needed) = (cells.len(), width * samples);
        ensure!(found == needed, Parameter, "the output holds {found} values, not {needed}");
        let means = blocks::lazy(traces, size);
        pass(&borrowed(&means), Sheet { cells: &mut cells[..width * rows], width, write })?;
        // From the end, so that no row is overwritten before it is read.
        for len in traces.iter().rev().map(|trace| trace.len()) {
            (samples, rows) = (samples - len, rows - len.div_ceil(size));
            for block in (0..len.div_ceil(size)).rev().filter(|_| size > 1) {
                for k in (block * size..len.min((block + 1) * size)).rev() {
                    for cell in 0..width {
                        cells[width * (samples + k) + cell] = cells[width * (rows + block) + cell];
                    }
                }
            }
            align(&mut cells[width * samples..][..width * len]);
        }
        Ok(())
    }

    /// Samples from the start of the block where the state changes to the jump before the filter.
    fn shift(&self) -> isize {
        let half_way =
            (0.5 + Response::of(&self.fine.regression).half_way()) * self.fine.size as f64;
        (half_way - self.low_pass.delay()).round() as isize
    }
}

type Pass<'a, T> = &'a dyn Fn(&[&dyn Samples], Sheet<'_, T>) -> Result<()>;

/// From the probabilities of the pairs of states to those of the newer one.
fn newest_state(rows: &[f64], cells: &mut [f64]) {
    for (row, cells) in rows.chunks_exact(4).zip(cells.chunks_exact_mut(2)) {
        cells.copy_from_slice(&[(row[0] + row[2]).min(1.0), (row[1] + row[3]).min(1.0)]);
    }
}

/// Moves rows `by` places later, and fills the places left with `first`.
fn delay_rows<T: Copy>(rows: &mut [T], by: usize, first: &[T]) {
    let cells = by.saturating_mul(first.len()).min(rows.len());
    rows.copy_within(..rows.len() - cells, cells);
    rows[..cells].chunks_exact_mut(first.len()).for_each(|row| row.copy_from_slice(first));
}

/// Moves rows later, or earlier if `by` is negative, and repeats the row at the edge.
fn shift_rows<T: Copy>(rows: &mut [T], width: usize, by: isize) {
    if by < 0 {
        rows.reverse();
    }
    if let Some(first) = rows.get(..width).map(<[T]>::to_vec) {
        delay_rows(rows, by.unsigned_abs(), &first);
    }
    if by < 0 {
        rows.reverse();
    }
}
