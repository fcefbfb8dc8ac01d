//! Stretches where the instrument was clipped, or stuck at one value.

use std::ops::Range;

use super::Cleanup;
use super::bulk::{central_range, distance, some_samples};
use crate::estimate::blocks;
use crate::{Result, Samples};

const SHORTEST: usize = 8;
/// Repeats by chance, and dwells on a noiseless level, come in all lengths. Stuck runs are few, and
/// this many times longer than any other.
const APART: usize = 4;
const FEW: usize = 30;
/// A noiseless signal settles into a run by a move of less than this share of the one that ends it.
const GENTLE: f64 = 0.02;
/// Held readings lie at so many values, this share of the trace's range apart. Noiseless levels do not.
const HELD_VALUES: (usize, f64) = (8, 1e-3);
/// They are looked for only if chance repeats less than this share of the samples.
const FINE_GRAINED: f64 = 0.1;

/// A trace's number, and samples of it that are all the same.
type Run = (usize, Range<usize>);

impl Cleanup {
    pub fn set_aside_stuck(&mut self, traces: &[&dyn Samples]) -> Result<()> {
        let mut runs = held(traces)?;
        if runs.is_empty() {
            runs = few_and_long(traces)?;
        }
        let mut ranges = vec![Vec::new(); traces.len()];
        runs.into_iter().for_each(|(number, run)| ranges[number].push(run));
        self.stuck += self.set_aside(ranges);
        Ok(())
    }
}

/// Shows `visit` each run of two samples or more, and its value.
fn each_run(traces: &[&dyn Samples], mut visit: impl FnMut(Run, f64)) -> Result<()> {
    for (number, trace) in traces.iter().enumerate() {
        let (mut value, mut since) = (f64::NAN, 0);
        let mut end_run = |run: Range<usize>, value| {
            if run.len() > 1 {
                visit((number, run), value);
            }
        };
        trace.scan(0..trace.len(), |start, block| {
            for (k, &z) in block.iter().enumerate() {
                if z != value {
                    end_run(since..start + k, value);
                    (value, since) = (z, start + k);
                }
            }
        })?;
        end_run(since..trace.len(), value);
    }
    Ok(())
}

/// The runs where a logger kept its last reading, however many there are.
fn held(traces: &[&dyn Samples]) -> Result<Vec<Run>> {
    // If most samples repeat the last, the runs are dwells.
    if !(distance(traces, 1, 0.5) > 0.0) {
        return Ok(Vec::new());
    }
    let (mut runs, mut values, mut by_chance) = (Vec::new(), Vec::new(), 0);
    each_run(traces, |(number, run), value| {
        if run.len() < SHORTEST {
            by_chance += run.len();
        } else {
            // The first sample is a real reading.
            runs.push((number, run.start + 1..run.end));
            values.push(value);
        }
    })?;
    values.sort_unstable_by(f64::total_cmp);
    let [low, high] = central_range(&mut some_samples(traces));
    values.dedup_by(|next, kept| *next - *kept <= HELD_VALUES.1 * (high - low));
    let live = blocks::count(traces, 1) - length(&runs);
    let is_noisy = (by_chance as f64) < FINE_GRAINED * live as f64;
    Ok(if is_noisy && values.len() >= HELD_VALUES.0 { runs } else { Vec::new() })
}

fn few_and_long(traces: &[&dyn Samples]) -> Result<Vec<Run>> {
    let few = FEW + traces.len();
    let by_length = |runs: &mut Vec<Run>| {
        runs.sort_by_key(|(_, run)| std::cmp::Reverse(run.len()));
        runs.truncate(few + 1);
    };
    let (mut longest, mut repeats) = (Vec::new(), 0);
    each_run(traces, |run, _| {
        repeats += run.1.len();
        longest.push(run);
        if longest.len() > 8 * few {
            by_length(&mut longest);
        }
    })?;
    by_length(&mut longest);
    let len = |rank: usize| longest.get(rank).map_or(1, |(_, run)| run.len());
    let stuck = (1..=few).rfind(|&count| len(count - 1) >= SHORTEST.max(APART * len(count)));
    longest.truncate(stuck.unwrap_or(0));

    let flat = length(&longest);
    let is_noisy = 2 * (repeats - flat) < blocks::count(traces, 1) - flat;
    let settled = longest.iter().filter(|(number, run)| is_settled(traces[*number], run));
    Ok(if is_noisy && 3 * settled.count() < longest.len() { longest } else { Vec::new() })
}

fn length(runs: &[Run]) -> usize {
    runs.iter().map(|(_, run)| run.len()).sum()
}

/// Whether the run is the end of a filtered edge, and so a dwell.
fn is_settled(trace: &dyn Samples, run: &Range<usize>) -> bool {
    let (mut entry, mut exit) = ([0.0; 3], [0.0; 3]);
    let (entry, exit) =
        (trace.padded(run.start, 2, &mut entry), trace.padded(run.end, 1, &mut exit));
    (entry[2] - entry[1]).abs().max((entry[2] - entry[0]).abs())
        < GENTLE * (exit[2] - exit[0]).abs()
}
