//! One quick pass that learns what kind of numbers a recording holds.

use crate::error::ensure;
use crate::samples::{BLOCK, refuse_infinite};
use crate::simd::*;
use crate::{Result, Samples, parallel};

const PIECE: usize = 64 * BLOCK;

/// Counts and moments of the samples that are not gaps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Survey {
    pub seen: usize,
    pub lowest: f64,
    pub highest: f64,
    pub mean: f64,
    /// The sum of squared deviations from the mean.
    squares: f64,
    /// Whether nine equal samples stand in a row somewhere; sure to be noticed from 32 on.
    pub has_flat_run: bool,
}

impl Survey {
    const EMPTY: Self = Self {
        seen: 0,
        lowest: f64::INFINITY,
        highest: f64::NEG_INFINITY,
        mean: 0.0,
        squares: 0.0,
        has_flat_run: false,
    };

    pub fn of<'a>(traces: impl Iterator<Item = &'a dyn Samples>) -> Result<Self> {
        let cut = |trace: &'a dyn Samples| {
            let len = trace.len();
            (0..len).step_by(PIECE).map(move |start| (trace, start..len.min(start + PIECE)))
        };
        let pieces: Vec<_> = traces.flat_map(cut).collect();
        let work = pieces.iter().map(|(_, range)| range.len()).sum::<usize>() / 8;
        let parts = parallel::map(pieces.into_iter(), work, |(trace, range)| {
            let mut survey = Self::EMPTY;
            trace.scan(range, |_, block| {
                survey = survey.plus(dispatch!(simd => tally(simd, block)))
            })?;
            Ok(survey)
        })?;
        Ok(parts.into_iter().fold(Self::EMPTY, Self::plus))
    }

    /// The survey of traces that an estimator can use, or the reason why it cannot.
    pub fn checked(traces: &[&dyn Samples]) -> Result<Self> {
        ensure!(traces.iter().any(|trace| !trace.is_empty()), Data, "the trace is empty");
        let survey = Self::of(traces.iter().copied())?;
        let Self { seen, lowest, highest, .. } = survey;
        ensure!(seen > 0, Data, "every sample is NaN or masked");
        if lowest.is_infinite() || highest.is_infinite() {
            refuse_infinite(traces)?;
        }
        ensure!(seen > 1, Data, "the trace has only one sample, and rates need many");
        ensure!(lowest < highest, Data, "the trace is constant: every sample is {lowest:?}");
        ensure!(
            (1e-140..1e140).contains(&survey.range()),
            Data,
            "the samples span {:e}, outside the limits of 1e-140 to 1e140; rescale them, or set \
             placeholders to NaN",
            survey.range()
        );
        Ok(survey)
    }

    pub fn range(&self) -> f64 {
        self.highest - self.lowest
    }

    pub fn sd(&self) -> f64 {
        (self.squares / self.seen as f64).sqrt()
    }

    fn plus(self, other: Self) -> Self {
        let seen = self.seen + other.seen;
        let (gap, share) = (other.mean - self.mean, other.seen as f64 / seen.max(1) as f64);
        Self {
            seen,
            lowest: self.lowest.min(other.lowest),
            highest: self.highest.max(other.highest),
            mean: self.mean + gap * share,
            squares: self.squares + other.squares + gap * share * self.seen as f64 * gap,
            has_flat_run: self.has_flat_run || other.has_flat_run,
        }
    }
}

#[inline(always)]
fn tally<S: Simd>(simd: S, block: &[f64]) -> Survey {
    let Some(&origin) = block.iter().find(|z| !z.is_nan()) else { return Survey::EMPTY };
    let zero = V::splat(simd, 0.0);
    let (mut count, mut sum, mut squares) = (zero, zero, zero);
    let (mut lowest, mut highest) = (zero + origin, zero + origin);
    let (mut before, mut has_flat_run) = (f64::NAN, false);
    let (whole, rest) = block.as_chunks::<LANES>();
    let mut last = [f64::NAN; LANES];
    last[..rest.len()].copy_from_slice(rest);
    for chunk in whole.iter().chain([&last]) {
        let z = V::load_array_ref(simd, chunk);
        has_flat_run |= z.simd_eq(before).all_true();
        before = chunk[LANES - 1];
        let seen = z.simd_eq(z);
        let z = seen.select(z, zero + origin);
        (lowest, highest) = (lowest.min(z), highest.max(z));
        count += seen.select(zero + 1.0, zero);
        sum += z - origin;
        squares = (z - origin).mul_add(z - origin, squares);
    }
    let (count, sum) = (count.reduce_sum(), sum.reduce_sum());
    Survey {
        seen: count as usize,
        lowest: lowest.reduce_min(),
        highest: highest.reduce_max(),
        mean: origin + sum / count,
        squares: (squares.reduce_sum() - sum * sum / count).max(0.0),
        has_flat_run,
    }
}

/// Whether every sample that is not a gap passes `test`. Stops at the first that fails.
pub(crate) fn every(traces: &[&dyn Samples], test: impl Fn(f64) -> bool) -> Result<bool> {
    let mut scratch = [0.0; 256];
    for trace in traces {
        for start in (0..trace.len()).step_by(scratch.len()) {
            let len = scratch.len().min(trace.len() - start);
            let block = trace.view(start, &mut scratch[..len]);
            if !block.iter().fold(true, |all, &z| all & (z.is_nan() | test(z))) {
                return Ok(false);
            }
            if start % PIECE == 0 {
                parallel::check_interrupt()?;
            }
        }
    }
    Ok(true)
}
