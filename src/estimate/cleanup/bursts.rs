//! Bursts of loud noise, whose inward excursions would pass for brief dwells.
//!
//! Rapid switching is loud too, but stays between the levels. Only noise reaches outside them again
//! and again, and it does so whatever the state, so leaving it out favours neither.

use std::ops::Range;

use super::Cleanup;
use super::bulk::{neighbour_noise, outer_noise, some_samples};
use super::spikes::find;
use crate::estimate::excerpt::quantile;
use crate::samples::{Stretch, borrowed};
use crate::{Model, Result, Samples};

/// A stray sample lies this many deviations outside a level, and the next many from the one before.
const STRAY: (f64, f64) = (3.0, 3.0);
/// A ringing filter takes an edge up to this share of the step past its level.
const OVERSHOOT: f64 = 0.25;
/// Gaussian noise gives one in so many samples. A trace may show fewer, if its noisier state is rare.
const SPARSEST: usize = 750;
/// Strays belong together if they are this many times closer than usual.
const CROWDED: usize = 6;
/// A burst has at least so many runs of strays, and the log-odds against their meeting by chance,
/// as those of heavy tails do, are the next number.
const FEWEST: usize = 3;
const UNLIKELY: f64 = 12.0;
/// The least factor by which its noise exceeds that of the rest, and what chance adds to that
/// times the root of its length.
const LOUDER: (f64, f64) = (1.4, 4.0);
/// It may reach this many mean spacings beyond its outermost strays.
const FRINGE: usize = 4;

impl Cleanup {
    /// Sets aside the stretches where stray samples crowd. Returns whether there were new ones.
    pub fn set_aside_bursts(&mut self, raw: &[&dyn Samples], model: &Model) -> Result<bool> {
        let ordinary = Ordinary::new(&borrowed(&self.lazily(raw)), model);
        // The loudest samples of a burst have been taken for spikes.
        let mut unbroken = self.clone();
        unbroken.traces.iter_mut().for_each(|correction| correction.aside.clear());
        let traces = unbroken.lazily(raw);
        let traces = borrowed(&traces);
        let strays = find(&traces, |z, [[before, _], _]| ordinary.is_stray(z, before))?;
        let usual = usual_spacing(&traces, &strays).min(SPARSEST);

        let in_trace = |(&trace, strays): (&&dyn Samples, &Vec<Range<usize>>)| {
            let crowds = strays.chunk_by(|one, next| next.start - one.end < usual / CROWDED);
            crowds.filter_map(|crowd| ordinary.burst(trace, crowd, usual)).collect()
        };
        let added = self.set_aside(traces.iter().zip(&strays).map(in_trace).collect());
        self.bursts += added;
        Ok(added > 0)
    }
}

/// The recording as it is outside its bursts.
struct Ordinary<'a> {
    model: &'a Model,
    /// The range that samples seldom leave, and the noise between neighbours.
    low: f64,
    high: f64,
    noise: f64,
}

impl<'a> Ordinary<'a> {
    fn new(cleaned: &[&dyn Samples], model: &'a Model) -> Self {
        let [(low, below), (high, above)] = outer_noise(&some_samples(cleaned), model.levels);
        let margin = |sd: f64| (STRAY.0 * sd).max(OVERSHOOT * (high - low) + 2.0 * sd);
        Self {
            model,
            low: low - margin(below),
            high: high + margin(above),
            noise: neighbour_noise(cleaned),
        }
    }

    fn is_stray(&self, z: f64, before: f64) -> bool {
        ((z < self.low) | (z > self.high)) & ((z - before).abs() > STRAY.1 * self.noise)
    }

    /// The samples of the burst that this crowd of strays marks, if it marks one. Strays are
    /// `usual` samples apart elsewhere.
    fn burst(
        &self,
        trace: &dyn Samples,
        crowd: &[Range<usize>],
        usual: usize,
    ) -> Option<Range<usize>> {
        let (start, end) = (crowd[0].start, crowd[crowd.len() - 1].end);
        let spacing = (end - start).div_ceil(crowd.len());
        let odds = (crowd.len() - 1) as f64 * (usual as f64 / spacing as f64).ln();
        let inside = Stretch { of: trace, start, len: end - start };
        let is_burst = crowd.len() >= FEWEST
            && odds > UNLIKELY
            && self.is_centred(&inside)
            && self.is_louder(&inside);
        let fringe = FRINGE * spacing;
        is_burst.then(|| start.saturating_sub(fringe)..trace.len().min(end + fringe))
    }

    /// A third level or a drift lies outside too, but stays there. Nor is a rare level's own noise
    /// a burst.
    fn is_centred(&self, stretch: &dyn Samples) -> bool {
        let mut values = some_samples(&[stretch]);
        let [lower, middle, upper] = [0.25, 0.5, 0.75].map(|share| quantile(&mut values, share));
        let doubt = 2.0 * (upper - lower) / (values.len() as f64).sqrt();
        let rests_on_rare = self.model.rare_state().is_some_and(|rare| {
            let [own, other] = [rare, 1 - rare].map(|j| (middle - self.model.levels[j]).abs());
            other > own.max(doubt)
        });
        lower < self.high && upper > self.low && !rests_on_rare
    }

    fn is_louder(&self, stretch: &dyn Samples) -> bool {
        neighbour_noise(&[stretch])
            > self.noise * (LOUDER.0 + LOUDER.1 / (stretch.len() as f64).sqrt())
    }
}

/// Half of all samples lie in a stretch without strays that is at least this long.
fn usual_spacing(traces: &[&dyn Samples], strays: &[Vec<Range<usize>>]) -> usize {
    let mut spacings = Vec::new();
    for (trace, strays) in traces.iter().zip(strays) {
        let starts = [0].into_iter().chain(strays.iter().map(|stray| stray.end));
        let ends = strays.iter().map(|stray| stray.start).chain([trace.len()]);
        spacings.extend(starts.zip(ends).map(|(start, end)| end - start));
    }
    spacings.sort_unstable();
    let mut left = spacings.iter().sum::<usize>() / 2;
    let reaches_half = |spacing: &usize| {
        left = left.saturating_sub(*spacing);
        left == 0
    };
    spacings.into_iter().find(reaches_half).unwrap_or(0)
}
