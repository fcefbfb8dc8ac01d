//! Measures of the bulk of the samples, which a few wild ones do not move.

use crate::Samples;
use crate::estimate::excerpt::{probes, quantile};

const PROBES: usize = 8192;
/// The share of samples at each end that may be wild.
pub(super) const TAIL: f64 = 0.005;

pub(super) fn some_samples(traces: &[&dyn Samples]) -> Vec<f64> {
    probes(traces, PROBES, [0]).map(|[z]| z).collect()
}

/// The range of all values but the few at each end that may be wild.
pub(super) fn central_range(values: &mut [f64]) -> [f64; 2] {
    [TAIL, 1.0 - TAIL].map(|share| quantile(values, share))
}

/// The low and the high level, each with the deviation of the samples past it, which are the outer
/// half of its noise.
pub(super) fn outer_noise(values: &[f64], levels: [f64; 2]) -> [(f64, f64); 2] {
    [(levels[0].min(levels[1]), -1.0), (levels[0].max(levels[1]), 1.0)].map(|(level, outward)| {
        let past = values.iter().map(|z| (z - level) * outward).filter(|&past| past > 0.0);
        (level, quantile(&mut past.collect::<Vec<_>>(), 0.68))
    })
}

/// The deviation of white noise, in which 84% of neighbours are within two of them.
pub(super) fn neighbour_noise(traces: &[&dyn Samples]) -> f64 {
    distance(traces, 1, 0.84) / 2.0
}

/// This `share` of the samples are no further from the one `lag` later.
pub(super) fn distance(traces: &[&dyn Samples], lag: usize, share: f64) -> f64 {
    let pairs = probes(traces, PROBES, [0, lag]);
    quantile(&mut pairs.map(|[a, b]| (a - b).abs()).collect::<Vec<_>>(), share)
}
