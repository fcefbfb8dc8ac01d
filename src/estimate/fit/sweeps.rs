//! Many short traces, most of which rest on one level.
//!
//! Such a trace's level could as well be its offset, and a regression on its own past hardly sees
//! it. But if the traces' means gather at two heights, those are the levels.

use crate::estimate::blocks::{self, BlockMeans};
use crate::{Model, Samples};

const FEWEST_TRACES: usize = 10;
/// The most switches in a trace, on average, and the fewest in all.
const SWITCHES: (f64, f64) = (1.5, 10.0);
/// At most this share of the means lie the next share of the step outside the levels.
const OUTSIDE: (f64, f64) = (0.05, 0.25);
/// The error of such levels, as a share of the step: their model knows nothing of the filter.
pub(super) const LEVEL_ERROR: f64 = 0.02;

/// The levels of a `plain` model, from low to high, if the traces rest on them.
pub(super) fn resting_levels(plain: &Model, traces: &[&dyn Samples]) -> Option<[f64; 2]> {
    let switches = plain.chain().switches() * blocks::count(traces, 1) as f64;
    let count = traces.len() as f64;
    if traces.len() < FEWEST_TRACES || !(SWITCHES.1..SWITCHES.0 * count).contains(&switches) {
        return None;
    }
    let [low, high] = [f64::min, f64::max].map(|outer| outer(plain.levels[0], plain.levels[1]));
    let margin = OUTSIDE.1 * (high - low);
    let is_outside = |&&of: &&&dyn Samples| {
        let mut mean = [f64::NAN];
        if !of.is_empty() {
            BlockMeans { of, size: of.len() }.read(0, &mut mean);
        }
        mean[0] < low - margin || mean[0] > high + margin
    };
    (traces.iter().filter(is_outside).count() as f64 <= OUTSIDE.0 * count).then_some([low, high])
}
