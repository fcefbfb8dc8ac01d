//! What is taken out of a recording before it is modelled.
//!
//! Each step, in a file of its own, looks at the traces as cleaned so far and adds to a [`Cleanup`].
//! The input is never changed: the clean-up is applied as samples are read.

mod baseline;
mod bulk;
mod bursts;
mod digitiser;
mod levelling;
mod lines;
mod residual;
mod settling;
mod spikes;
mod stuck;
pub(crate) mod track;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::dither::Dither;
use crate::error::filled;
use crate::{Result, Samples};
pub(crate) use lines::Line;
pub(crate) use residual::Occupation;
use track::Track;

/// The most cleaned samples that are kept in memory; more are worked out again on each pass.
const MOST_KEPT: usize = 1 << 22;

/// The corrections of pooled traces.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cleanup {
    /// One for each trace, or none if nothing has been done.
    pub traces: Vec<Correction>,
    pub spikes: usize,
    pub stuck: usize,
    pub bursts: usize,
    pub settling: usize,
    /// For I/Q samples whose phase moves, the angle by which each trace is turned back before its
    /// channels are summed.
    pub phases: Vec<Track<1>>,
}

/// The corrections of one trace.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Correction {
    /// Samples that become gaps, in order and apart.
    aside: Vec<Range<usize>>,
    pub lines: Vec<Line>,
    pub baseline: Option<Track<1>>,
    dither: Option<Dither>,
}

impl Cleanup {
    pub fn is_empty(&self) -> bool {
        self.traces.is_empty()
    }

    pub fn has_set_aside(&self) -> bool {
        self.count_aside() > 0
    }

    fn count_aside(&self) -> usize {
        self.spikes + self.stuck + self.bursts + self.settling
    }

    pub fn has_only_spikes(&self) -> bool {
        self.spikes > 0 && self.count_aside() == self.spikes && self.keeps_values()
    }

    pub fn has_drift(&self) -> bool {
        self.traces.iter().flat_map(|trace| &trace.baseline).any(|track| !track.is_constant())
    }

    /// Whether nothing was done to so many `samples` but to set aside a chance few.
    pub fn is_slight(&self, samples: usize) -> bool {
        self.keeps_values() && self.count_aside() <= 5 + samples / 2000
    }

    /// Whether the samples that are not set aside are as given.
    fn keeps_values(&self) -> bool {
        let untouched = |trace: &Correction| {
            trace.lines.is_empty() && trace.baseline.is_none() && trace.dither.is_none()
        };
        self.traces.iter().all(untouched)
    }

    /// The traces as cleaned, worked out as they are read.
    pub fn lazily<'a>(&self, traces: &[&'a dyn Samples]) -> Vec<Cleaned<'a>> {
        let cleaned =
            |(k, &raw)| Cleaned { raw, correction: self.traces.get(k).cloned(), kept: None };
        traces.iter().enumerate().map(cleaned).collect()
    }

    /// The traces as cleaned, to be read many times.
    pub fn apply<'a>(&self, traces: &[&'a dyn Samples]) -> Result<Vec<Cleaned<'a>>> {
        let mut cleaned = self.lazily(traces);
        if !self.is_empty() && traces.iter().map(|trace| trace.len()).sum::<usize>() <= MOST_KEPT {
            for trace in &mut cleaned {
                let mut kept = filled(0.0, trace.len())?;
                trace.read(0, &mut kept);
                trace.kept = Some(kept);
            }
        }
        Ok(cleaned)
    }

    /// What was done, a sentence for each step. Frequencies are in cycles per unit of `dt`.
    pub fn findings(&self, dt: f64, step: f64) -> Vec<String> {
        let aside = |n: usize, place: &str| {
            (n > 0)
                .then(|| format!("Set aside {n} sample{} {place}.", if n == 1 { "" } else { "s" }))
        };
        let sentences = [
            aside(self.settling, "at the start, where the baseline is still settling"),
            aside(self.stuck, "in clipped or constant stretches"),
            aside(self.spikes, "in spikes"),
            aside(self.bursts, "in bursts of loud noise"),
            digitiser::sentence(&self.traces),
            lines::sentence(&self.traces, dt),
            baseline::sentence(&self.traces, step),
        ];
        sentences.into_iter().flatten().collect()
    }

    fn corrections(&mut self, traces: usize) -> &mut [Correction] {
        self.traces.resize_with(traces, Correction::default);
        &mut self.traces
    }

    fn set_baselines(&mut self, tracks: Vec<Track<1>>) {
        for (correction, track) in self.corrections(tracks.len()).iter_mut().zip(tracks) {
            correction.baseline = Some(track);
        }
    }

    /// Turns these ranges of each trace into gaps. Returns how many samples that adds.
    fn set_aside(&mut self, ranges: Vec<Vec<Range<usize>>>) -> usize {
        if ranges.iter().all(Vec::is_empty) {
            return 0;
        }
        let size = |ranges: &[Range<usize>]| ranges.iter().map(Range::len).sum::<usize>();
        let mut added = 0;
        for (Correction { aside, .. }, new) in self.corrections(ranges.len()).iter_mut().zip(ranges)
        {
            let before = size(aside);
            aside.extend(new);
            aside.sort_by_key(|range| range.start);
            aside.dedup_by(|next, last| {
                let joined = next.start <= last.end;
                if joined {
                    last.end = last.end.max(next.end);
                }
                joined
            });
            added += size(aside) - before;
        }
        added
    }
}

/// A trace with its corrections applied.
pub(crate) struct Cleaned<'a> {
    raw: &'a dyn Samples,
    correction: Option<Correction>,
    kept: Option<Vec<f64>>,
}

impl Samples for Cleaned<'_> {
    fn len(&self) -> usize {
        self.raw.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        if let Some(kept) = &self.kept {
            return kept.read(start, out);
        }
        self.raw.read(start, out);
        let Some(Correction { aside, lines, baseline, dither }) = &self.correction else { return };
        lines.iter().for_each(|line| line.subtract(start, out));
        baseline.iter().for_each(|track| baseline::subtract(track, start, out));
        dither.iter().for_each(|dither| dither.add(start, out));
        let end = start + out.len();
        let first = aside.partition_point(|range| range.end <= start);
        for range in aside[first..].iter().take_while(|range| range.start < end) {
            out[range.start.max(start) - start..range.end.min(end) - start].fill(f64::NAN);
        }
    }

    fn as_f64(&self) -> Option<&[f64]> {
        if self.correction.is_none() { self.raw.as_f64() } else { self.kept.as_deref() }
    }
}
