//! Spikes: samples far outside the range of the rest, or far from both their neighbours.
//!
//! Neither test needs a model, which a single spike could ruin. Lower ones are found afterwards.

use std::ops::Range;

use super::Cleanup;
use super::bulk::{TAIL, central_range, distance, neighbour_noise, outer_noise, some_samples};
use crate::estimate::excerpt::quantile;
use crate::samples::{BLOCK, borrowed};
use crate::{Result, Samples};

/// This share of samples at each end may be spikes if they lie so many times the width of the rest away.
const CORE: f64 = 0.1;
const ABSURD: f64 = 50.0;
/// A share of the whole range that only the end of an edge stays within.
const FAINT: f64 = 1e-3;
/// Standard deviations past the outer side of a level.
const BEYOND: f64 = 4.7;
/// A sharp spike lasts at most this many samples.
const BRIEF: usize = 4;
/// Samples this far apart often lie on different levels, yet on nearly the same baseline.
const ACROSS_JUMPS: usize = 61;
/// A spike stands this many standard deviations of white noise clear of both neighbours.
const CLEAR: f64 = 6.5;
/// Where there are this many spikes, there are lower ones too, and the bar is lowered.
const PLENTY: usize = 20;
const LOWERED: f64 = 0.75;
/// The most samples that are set aside after a spike, while a filter recovers from it.
const RECOVERY: usize = 64;

impl Cleanup {
    /// Sets aside samples further from the bulk than the bulk is wide.
    pub fn set_aside_far(&mut self, raw: &[&dyn Samples]) -> Result<()> {
        let cleaned = self.lazily(raw);
        let traces = borrowed(&cleaned);
        let mut values = some_samples(&traces);
        let [low, high] = central_range(&mut values);
        if !(high > low) {
            return Ok(());
        }
        let (mut low, mut high) = (2.0 * low - high, 2.0 * high - low);
        // Placeholders such as −999 may be too many for the tails, but lie absurdly far out.
        let core = [quantile(&mut values, CORE), quantile(&mut values, 1.0 - CORE)];
        let reach = ABSURD * (core[1] - core[0]);
        let beyond = |reach: f64| {
            values.iter().filter(|&&z| z < core[0] - reach || z > core[1] + reach).count()
        };
        // The edges of a noiseless signal, unlike placeholders, pass through every smaller size.
        let gradual = 10 * beyond(FAINT * (high - low)) < 9 * beyond(reach);
        if reach > 0.0 && !gradual {
            (low, high) = (low.max(core[0] - reach), high.min(core[1] + reach));
        }
        let mut ranges = find(&traces, |z, _| (z < low) | (z > high))?;
        for (ranges, trace) in ranges.iter_mut().zip(&traces) {
            for range in ranges.iter_mut().filter(|range| range.len() > 1) {
                let end = range.end + (range.len() + 2).min(RECOVERY);
                *range = range.start.saturating_sub(1)..end.min(trace.len());
            }
        }
        self.spikes += self.set_aside(ranges);
        Ok(())
    }

    /// Once the `levels` are known, sets aside the few samples that lie well outside both. Returns
    /// whether there were any.
    pub fn set_aside_beyond(&mut self, cleaned: &[&dyn Samples], levels: [f64; 2]) -> Result<bool> {
        let values = some_samples(cleaned);
        let [(low, below), (high, above)] = outer_noise(&values, levels);
        let margin = |sd: f64| (BEYOND * sd).max((high - low) / 2.0);
        let (low, high) = (low - margin(below), high + margin(above));
        let outside = |z: f64| (z < low) | (z > high);
        if values.iter().filter(|&&z| outside(z)).count() as f64 > 2.0 * TAIL * values.len() as f64
        {
            return Ok(false);
        }
        let added = self.set_aside(find(cleaned, |z, _| outside(z))?);
        self.spikes += added;
        Ok(added > 0)
    }

    /// Sets aside samples that stand further from neighbours on both sides than a jump could take them.
    pub fn set_aside_sharp(&mut self, raw: &[&dyn Samples]) -> Result<()> {
        let cleaned = self.apply(raw)?;
        let traces = borrowed(&cleaned);
        let noise = neighbour_noise(&traces);
        let jump = distance(&traces, ACROSS_JUMPS, 1.0 - 2.0 * TAIL);
        if !(noise > 0.0 && jump > 0.0) {
            return Ok(());
        }
        let bar = (1.3 * jump).max(CLEAR * noise);
        let clear = |z: f64, [before, after]: [f64; 2], bar: f64| {
            ((z - before > bar) & (z - after > bar)) | ((before - z > bar) & (after - z > bar))
        };
        let single: usize =
            find(&traces, |z, [near, _]| clear(z, near, bar))?.iter().map(Vec::len).sum();
        let near_bar = if self.spikes + single >= PLENTY { LOWERED * bar } else { bar };
        let ranges = find(&traces, |z, [near, far]| clear(z, near, near_bar) | clear(z, far, bar))?;
        self.spikes += self.set_aside(ranges);
        Ok(())
    }
}

/// The runs of samples for which `is_spike` holds, given each and its near and far neighbours.
pub(super) fn find(
    traces: &[&dyn Samples],
    is_spike: impl Fn(f64, [[f64; 2]; 2]) -> bool,
) -> Result<Vec<Vec<Range<usize>>>> {
    let mut scratch = vec![0.0; BLOCK + 2 * BRIEF];
    let in_trace = |&trace: &&dyn Samples| {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for start in (0..trace.len()).step_by(BLOCK) {
            crate::parallel::check_interrupt()?;
            let block = trace.padded(
                start,
                BRIEF,
                &mut scratch[..BLOCK.min(trace.len() - start) + 2 * BRIEF],
            );
            for (k, around) in block.windows(2 * BRIEF + 1).enumerate() {
                if is_spike(
                    around[BRIEF],
                    [1, BRIEF].map(|lag| [around[BRIEF - lag], around[BRIEF + lag]]),
                ) {
                    match runs.last_mut().filter(|run| run.end == start + k) {
                        Some(run) => run.end += 1,
                        None => runs.push(start + k..start + k + 1),
                    }
                }
            }
        }
        Ok(runs)
    };
    traces.iter().map(in_trace).collect()
}
