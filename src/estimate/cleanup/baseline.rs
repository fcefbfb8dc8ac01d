//! Slow drift, and offsets between pooled traces: the smooth part of what the signal leaves.

use super::residual::Occupation;
use super::track::{Bin, MAX_BINS, Track};
use super::{Cleanup, Correction};
use crate::samples::borrowed;
use crate::{FitOptions, Result, Samples};

/// A baseline that varies by less than this share of the step, as a standard deviation, is left in.
const NEGLIGIBLE: f64 = 0.025;
/// A bin lasts a dwell, but within these limits: the fewest samples, and the fewest bins.
const FINEST: (usize, usize) = (8, 64);

impl Cleanup {
    /// Estimates the baseline afresh. Returns whether there is one worth subtracting.
    ///
    /// Levels stay those of the mean baseline, unless they are given.
    pub fn subtract_baseline(
        &mut self,
        raw: &[&dyn Samples],
        occupation: &mut Occupation,
        options: &FitOptions,
    ) -> Result<bool> {
        self.traces.iter_mut().for_each(|correction| correction.baseline = None);
        let longest = raw.iter().map(|trace| trace.len()).max().unwrap_or(0);
        let spacing = (occupation.dwell as usize).min(longest / FINEST.1).max(FINEST.0);
        let spacing = spacing.max(longest.div_ceil(MAX_BINS));
        let sums = bin_sums(&borrowed(&self.lazily(raw)), occupation, spacing)?;
        let width = (2.0 * occupation.dwell / spacing as f64).ceil() as usize;
        let step = local_step(&sums, width).unwrap_or(occupation.levels[1] - occupation.levels[0]);
        occupation.levels[1] = occupation.levels[0] + step;

        let heights = |bins: &Vec<[f64; 3]>| -> Vec<Bin<1>> {
            let height = |&[high, sum, seen]: &[f64; 3]| {
                ([(sum - step * high) / seen.max(1.0)], seen / spacing as f64)
            };
            bins.iter().map(height).collect()
        };
        let bins: Vec<_> = sums.iter().map(heights).collect();
        let overall = mean(bins.iter().flatten());
        let means: Vec<f64> = bins.iter().map(|bins| mean(bins.iter())).collect();
        let mut tracks: Vec<_> = bins.iter().map(|bins| Track::smooth(bins, spacing)).collect();

        let weights: Vec<f64> =
            bins.iter().map(|bins| bins.iter().map(|bin| bin.1).sum()).collect();
        let matters = |variance: &dyn Fn(usize) -> f64| {
            let total: f64 = (0..raw.len()).map(|k| weights[k] * variance(k)).sum();
            total > weights.iter().sum::<f64>() * (NEGLIGIBLE * step).powi(2)
        };
        let wander = |k: usize| tracks[k].variance_about(means[k]);
        // A trace's mean differs from the others' by chance too, as much as its bins suggest.
        let offset = |k: usize| {
            let scatter: f64 =
                bins[k].iter().map(|([bin], weight)| weight * (bin - means[k]).powi(2)).sum();
            (means[k] - overall).powi(2) - 2.0 * scatter / weights[k].max(1.0).powi(2)
        };
        let wanted = |switch: Option<bool>, variance| {
            options.allows(switch) && (switch.is_some() || matters(variance))
        };
        let drift = wanted(options.drift, &wander);
        let offsets = raw.len() > 1 && wanted(options.offsets, &offset);
        if !(drift || offsets) {
            return Ok(false);
        }
        let given = options.levels.map(|[a, b]| (a + b - step) / 2.0 - occupation.levels[0]);
        for (track, &own) in tracks.iter_mut().zip(&means) {
            if !drift {
                *track = Track::constant([own]);
            }
            track.shift(if offsets { 0.0 } else { overall - own } - given.unwrap_or(overall));
        }
        self.set_baselines(tracks);
        Ok(true)
    }
}

fn mean<'a>(bins: impl Iterator<Item = &'a Bin<1>>) -> f64 {
    let (sum, total) =
        bins.fold((0.0, 0.0), |(sum, total), ([bin], weight)| (sum + weight * bin, total + weight));
    sum / f64::max(total, f64::MIN_POSITIVE)
}

/// [`Occupation::sums`] for each bin of each trace.
fn bin_sums(
    traces: &[&dyn Samples],
    occupation: &Occupation,
    spacing: usize,
) -> Result<Vec<Vec<[f64; 3]>>> {
    let one = |(number, trace): (usize, &&dyn Samples)| {
        let mut bins = vec![[0.0; 3]; trace.len().div_ceil(spacing)];
        trace.scan(0..trace.len(), |mut start, mut block| {
            while let Some(piece) = block
                .split_off(..block.len().min(spacing - start % spacing))
                .filter(|piece| !piece.is_empty())
            {
                let (bin, sums) =
                    (&mut bins[start / spacing], occupation.sums(number, start, piece));
                *bin = [0, 1, 2].map(|k| bin[k] + sums[k]);
                start += piece.len();
            }
        })?;
        Ok(bins)
    };
    traces.iter().enumerate().map(one).collect()
}

/// The step, from second differences of stretches of `width` bins. No smooth baseline disturbs
/// these, and stretches of a few dwells are long enough for the shape of an edge not to.
fn local_step(traces: &[Vec<[f64; 3]>], width: usize) -> Option<f64> {
    let (mut products, mut squares) = (0.0, 0.0);
    for bins in traces {
        let width = width.min(bins.len() / 6).max(1);
        let total =
            |bins: &[[f64; 3]]| [0, 1, 2].map(|k| bins.iter().map(|bin| bin[k]).sum::<f64>());
        let stretches: Vec<[f64; 3]> = bins.windows(width).map(total).collect();
        for window in stretches.windows(2 * width + 1) {
            let [before, at, after] = [0, width, 2 * width].map(|k| window[k]);
            let seen = before[2].min(at[2]).min(after[2]);
            if seen > 0.0 {
                let bend =
                    |k: usize| before[k] / before[2] - 2.0 * at[k] / at[2] + after[k] / after[2];
                (products, squares) =
                    (products + seen * bend(0) * bend(1), squares + seen * bend(0) * bend(0));
            }
        }
    }
    Some(products / squares).filter(|step| step.is_normal())
}

pub(super) fn subtract(track: &Track<1>, start: usize, out: &mut [f64]) {
    track.pieces(start, out, |_, [value], [slope], piece| {
        (0i32..).zip(piece).for_each(|(k, z)| *z -= value + slope * f64::from(k));
    });
}

pub(super) fn sentence(traces: &[Correction], step: f64) -> Option<String> {
    let tracks = || traces.iter().filter_map(|trace| trace.baseline.as_ref());
    let values = || tracks().flat_map(|track| track.knots().as_flattened()).copied();
    let span = (values().reduce(f64::max)? - values().reduce(f64::min)?) / step.abs();
    let size = if span.is_finite() { format!(", spanning {span:.2} steps") } else { String::new() };
    let what = match (traces.len(), tracks().all(Track::is_constant)) {
        (1, _) => "a slow drift of the baseline",
        (_, true) => "an offset from each trace",
        (_, false) => "each trace's offset and slow drift",
    };
    Some(format!("Subtracted {what}{size}."))
}
