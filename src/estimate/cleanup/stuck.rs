//! Stretches where the instrument was clipped or stuck at one value.

use std::ops::Range;

use super::Cleanup;
use crate::{Result, Samples};

const SHORTEST: usize = 8;
/// Repeats by chance, and dwells on a noiseless level, come in all lengths. Stuck runs are few, and
/// this many times longer than any other.
const APART: usize = 4;
const FEW: usize = 30;
/// A noiseless signal settles into a run by a move of less than this share of the one that ends it.
const GENTLE: f64 = 0.02;

impl Cleanup {
    pub fn set_aside_stuck(&mut self, traces: &[&dyn Samples]) -> Result<()> {
        let few = FEW + traces.len();
        let mut longest: Vec<(usize, Range<usize>)> = Vec::new();
        let by_length = |runs: &mut Vec<(usize, Range<usize>)>| {
            runs.sort_by_key(|(_, run)| std::cmp::Reverse(run.len()));
            runs.truncate(few + 1);
        };
        let (mut repeats, mut total) = (0, 0);
        for (number, trace) in traces.iter().enumerate() {
            let (mut value, mut since) = (f64::NAN, 0);
            let mut end_run = |run: Range<usize>| {
                if run.len() > 1 {
                    repeats += run.len();
                    longest.push((number, run));
                    if longest.len() > 8 * few {
                        by_length(&mut longest);
                    }
                }
            };
            trace.scan(0..trace.len(), |start, block| {
                for (k, &z) in block.iter().enumerate() {
                    if z != value {
                        end_run(since..start + k);
                        (value, since) = (z, start + k);
                    }
                }
            })?;
            end_run(since..trace.len());
            total += trace.len();
        }
        by_length(&mut longest);
        let len = |rank: usize| longest.get(rank).map_or(1, |(_, run)| run.len());
        let stuck = (1..=few).rfind(|&count| len(count - 1) >= SHORTEST.max(APART * len(count)));
        longest.truncate(stuck.unwrap_or(0));

        let flat: usize = longest.iter().map(|(_, run)| run.len()).sum();
        let settled = longest.iter().filter(|(number, run)| is_settled(traces[*number], run));
        if 2 * (repeats - flat) < total - flat && 3 * settled.count() < longest.len() {
            let mut ranges = vec![Vec::new(); traces.len()];
            longest.into_iter().for_each(|(number, run)| ranges[number].push(run));
            self.stuck += self.set_aside(ranges);
        }
        Ok(())
    }
}

/// Whether the run is the end of a filtered edge, and so a dwell.
fn is_settled(trace: &dyn Samples, run: &Range<usize>) -> bool {
    let (mut entry, mut exit) = ([0.0; 3], [0.0; 3]);
    let (entry, exit) =
        (trace.padded(run.start, 2, &mut entry), trace.padded(run.end, 1, &mut exit));
    (entry[2] - entry[1]).abs().max((entry[2] - entry[0]).abs())
        < GENTLE * (exit[2] - exit[0]).abs()
}
