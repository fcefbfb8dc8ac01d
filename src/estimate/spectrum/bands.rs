//! The bands of frequency that are fitted.

use std::ops::Range;

/// Frequency bins gathered into bands a sixteenth of their frequency wide, without the two ends.
pub(super) fn bands(segment: usize) -> Vec<Range<usize>> {
    let next = |start: usize| (start + (start / 16).max(1)).min(segment / 2);
    let after = |band: &Range<usize>| (band.end < segment / 2).then(|| band.end..next(band.end));
    std::iter::successors(Some(1..2), after).collect()
}

/// The bands that stand out from those on both sides, with their neighbours: hum, not signal.
pub(super) fn lines(observed: &[f64], values: &[f64]) -> Vec<bool> {
    let mut lines = vec![false; observed.len()];
    for b in 2..observed.len() - 2 {
        // The window spreads a line over its neighbours, so look beyond them.
        let (left, right) = (b.saturating_sub(3), (b + 3).min(observed.len() - 1));
        let sides = [observed[left] + observed[b - 2], observed[b + 2] + observed[right]];
        if observed[b] > sides[0].max(sides[1]) / 2.0 * (1.02 + 7.0 / values[b].sqrt()) {
            lines[b - 1..=b + 1].fill(true);
        }
    }
    lines
}
