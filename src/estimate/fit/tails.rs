//! Independent noise that is not Gaussian.
//!
//! A heavy tail, or a clipped one that makes the other look heavy, passes for brief dwells. Means of
//! a few samples are much nearer Gaussian, and are integrated samples of the same signal. So where
//! the noise is misshapen, the rates are taken from ever longer blocks until they stop falling.

use crate::estimate::blocks;
use crate::estimate::likelihood::{Maximum, Tie, maximize};
use crate::estimate::plain::tolerance;
use crate::model::Data;
use crate::{Fit, Model, Noise, Result, Sampling};

const SIZES: [usize; 4] = [4, 8, 16, 32];
/// The highest rate per block at which blocks still lose little.
const UNHURRIED: f64 = 0.7;
/// If less than this share of the step is left, the blocks have blurred real dwells: at first, where
/// the tails have widened it, and from one size to the next.
const KEPT: [f64; 2] = [0.94, 0.98];
/// The least skewness and excess kurtosis that are worth a look, and the chance allowed for in
/// standard errors.
const MISSHAPEN: [f64; 2] = [0.2, 0.3];
const SIGNIFICANT: f64 = 4.0;
/// The least fall of the log-rates that is worth acting on: at first, and from one size to the next.
const FALL: [f64; 2] = [0.02, 0.015];
/// The sd of the relative bias that misshapen noise leaves in both rates.
const LASTING: f64 = 0.035;

/// Whether the noise may be far enough from Gaussian to raise the rates. Doubt about the states
/// bends the scores too, so only a fall of the rates shows that it is.
fn is_misshapen(top: &Maximum) -> bool {
    let misshapen = |state: usize| {
        let shape = top.noise_shape(state);
        let chance = [6.0, 24.0].map(|variance| SIGNIFICANT * (variance / shape.count).sqrt());
        shape.skewness.abs() > MISSHAPEN[0].max(chance[0])
            || shape.kurtosis - 3.0 > MISSHAPEN[1].max(chance[1])
    };
    top.freedom().scales != Tie::Fixed && top.model.clearance() >= 4.0 && (0..2).any(misshapen)
}

/// The block size and the maximum on its means, if they give clearly lower rates than `top`.
pub(super) fn steadier(top: &Maximum, data: Data<'_>) -> Result<Option<(usize, Maximum)>> {
    if data.timed || !is_misshapen(top) {
        return Ok(None);
    }
    let mut best: Option<(usize, Maximum)> = None;
    for size in SIZES {
        let (last_size, last) = best.as_ref().map_or((1, top), |(size, last)| (*size, last));
        let start = rescaled(&last.model, size as f64 / last_size as f64);
        if start.rates.iter().any(|&rate| rate > UNHURRIED) {
            break;
        }
        let next = blocks::with(data.columns, size, |means| {
            let means = Data::even(means);
            maximize(&start, top.freedom(), means, tolerance(means.len()))
        })?;
        let fall = (start.chain().switches() / next.model.chain().switches()).ln();
        // Both estimates see the same dwells, so they differ by much less than either's error.
        let chance = next.rate_error() * next.model.chain().total().sqrt() * 1.5;
        let stage = usize::from(best.is_some());
        let same_signal = next.model.step() / last.model.step() > KEPT[stage];
        if !(next.converged && same_signal && fall > FALL[stage].max(chance)) {
            break;
        }
        best = Some((size, next));
    }
    Ok(best)
}

/// The fit with errors that allow for the bias that is left.
pub(super) fn with_allowance(mut fit: Fit) -> Fit {
    for row in &mut fit.covariance[..2] {
        row[..2].iter_mut().for_each(|entry| *entry += LASTING * LASTING);
    }
    fit
}

/// The model of means of `factor` samples, with rates per mean.
pub(super) fn rescaled(model: &Model, factor: f64) -> Model {
    Model {
        rates: model.rates.map(|rate| rate * factor),
        noise: Noise::Gaussian(model.noise_sd().map(|sd| sd / factor.sqrt())),
        sampling: Sampling::Integrated,
        ..model.clone()
    }
}
