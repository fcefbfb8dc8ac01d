//! A first baseline, for drift so large that a model would take it for the signal.
//!
//! A running mean removes drift, but also the signal if its window is too short. The window is the
//! one that leaves block means most like a telegraph signal: near two values, and moving by jumps.

use super::Cleanup;
use super::track::{Bin, MAX_BINS, Track};
use crate::estimate::blocks;
use crate::estimate::survey::Survey;
use crate::samples::{Stretch, borrowed};
use crate::{Result, Samples};

/// The most and the fewest block means that are examined at each block size.
const BLOCKS: (usize, usize) = (1 << 14, 100);
/// Half-widths of the running mean, in blocks.
const REACHES: [usize; 5] = [16, 64, 256, 1024, BLOCKS.0];
/// A two-level signal's jumps are at least four variances high; drift moves by much less.
const JUMPY: f64 = 2.5;
/// Levelling is needed only if it removes this share of the variance.
const NEEDED: f64 = 0.05;
const BINS_IN_REACH: usize = 4;

impl Cleanup {
    /// Subtracts a running mean from the `cleaned` traces if that is needed. Returns whether it was.
    pub fn level_roughly(&mut self, cleaned: &[&dyn Samples], survey: &Survey) -> Result<bool> {
        let Some(reach) = best_reach(cleaned, survey)? else { return Ok(false) };
        let (mut tracks, mut removed, mut total) = (Vec::new(), 0.0, 0.0);
        for &trace in cleaned {
            let spacing =
                (reach.min(trace.len()) / BINS_IN_REACH).max(trace.len().div_ceil(MAX_BINS)).max(1);
            let bin = |&mean: &f64| -> Bin<1> {
                if mean.is_nan() { ([0.0], 0.0) } else { ([mean - survey.mean], 1.0) }
            };
            let bins: Vec<_> = blocks::collect(&[trace], spacing)?[0].iter().map(bin).collect();
            let track =
                Track::local_lines(&bins, spacing, (reach < trace.len()).then_some(BINS_IN_REACH));
            removed += track.variance_about(0.0) * trace.len() as f64;
            total += survey.sd().powi(2) * trace.len() as f64;
            tracks.push(track);
        }
        if removed < NEEDED * total {
            return Ok(false);
        }
        self.set_baselines(tracks);
        Ok(true)
    }
}

/// The running mean's half-width in samples, or `None` if the traces do best as they are.
fn best_reach(traces: &[&dyn Samples], survey: &Survey) -> Result<Option<usize>> {
    let total = blocks::count(traces, 1);
    let mut best = (f64::INFINITY, None);
    let sizes = std::iter::successors(Some(2), |size| Some(size * 3));
    for size in sizes.take_while(|size| total / size >= BLOCKS.1) {
        let mut means =
            blocks::collect(&borrowed(&Stretch::leading(traces, BLOCKS.0 * size)), size)?;
        means.iter_mut().flatten().for_each(|mean| *mean = (*mean - survey.mean) / survey.sd());
        let as_given = (total <= BLOCKS.0 * size).then_some(None);
        for reach in as_given.into_iter().chain(REACHES.map(Some)) {
            if let Some(blur) = blur(&means, reach).filter(|&blur| blur < best.0) {
                best = (blur, reach.map(|reach| reach.saturating_mul(size)));
            }
        }
    }
    Ok(best.1)
}

/// Of the series less their running means, if they move by jumps: kurtosis less squared skewness
/// less one, which is zero for two values. As a share of the kurtosis, it stays below that of
/// Gaussian noise even if one level is rare.
fn blur(series: &[Vec<f64>], reach: Option<usize>) -> Option<f64> {
    let (mut powers, mut jumps) = ([0.0; 5], [0.0; 2]);
    for values in series {
        let mut sums = Vec::with_capacity(values.len() + 1);
        sums.push((0.0, 0.0));
        for value in values {
            let (sum, count) = sums[sums.len() - 1];
            sums.push(if value.is_nan() { (sum, count) } else { (sum + value, count + 1.0) });
        }
        let mut recent = [f64::NAN; 2];
        for (k, value) in values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            let mean = reach.map_or(0.0, |reach| {
                let (from, to) =
                    (sums[k.saturating_sub(reach)], sums[values.len().min(k + reach + 1)]);
                (to.0 - from.0) / (to.1 - from.1)
            });
            let x = value - mean;
            let terms = [1.0, x, x * x, x * x * x, x * x * x * x];
            powers = std::array::from_fn(|p| powers[p] + terms[p]);
            // Two blocks apart, so that a jump within a block counts in full.
            let jump = (x - recent[0]).powi(2).max(0.0);
            (jumps, recent) = ([jumps[0] + jump, jumps[1] + jump * jump], [recent[1], x]);
        }
    }
    let [_, _, variance, third, fourth] = powers.map(|sum| sum / powers[0]);
    let blur = 1.0 - (third * third / variance + variance * variance) / fourth;
    (jumps[1] > JUMPY * jumps[0] * variance).then_some(blur)
}
