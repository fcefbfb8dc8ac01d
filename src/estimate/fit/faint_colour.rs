//! Coloured noise that a weak signal hides.
//!
//! Where it takes many samples to see a jump, a little correlation in the noise passes for brief
//! dwells. The rates rise and absorb it, so the residuals look white. But the means of blocks are
//! then noisier than those of independent samples would be.

use super::tails;
use crate::estimate::blocks;
use crate::estimate::likelihood::{Errors, Maximum, maximize};
use crate::model::Data;
use crate::{Noise, Result};

/// Above this clearance, colour that moves the rates shows in the residuals.
const CLEAR: f64 = 10.0;
/// Rates with a greater relative error are too rough to be misled.
const ROUGH: f64 = 0.5;
/// Blocks last these shares of the shorter dwell: short ones show brief colour, and long ones slow.
const BLOCKS: [f64; 2] = [0.125, 0.5];
/// Two samples may last this share of it at most.
const LONGEST: f64 = 0.7;
const SIGNIFICANT: f64 = 3.3;
/// The least change of the log-rates that is worth acting on.
const HARMLESS: f64 = 0.02;

/// Whether a fit, even a rough one, is of the kind that such noise misleads.
pub(super) fn may_hide_in(top: &Maximum, data: Data<'_>) -> bool {
    let model = &top.model;
    matches!(model.noise, Noise::Gaussian(_))
        && !data.timed
        && model.clearance() < CLEAR
        && top.rate_error() < ROUGH
}

/// Whether block means show another size of noise than `top`, the maximum on all of `data`, and
/// other rates with it.
pub(super) fn is_in(top: &Maximum, data: Data<'_>) -> Result<bool> {
    let fastest = top.model.rates[0].max(top.model.rates[1]);
    if 2.0 * fastest > LONGEST {
        return Ok(false);
    }
    let mut sizes = BLOCKS.map(|share| ((share / fastest) as usize).max(2)).to_vec();
    sizes.dedup();
    let variance = log_noise_variance(top, data)?;
    for size in sizes {
        if shows_in_blocks(top, variance, data, size)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `variance` is that of the log-noise of `top`.
fn shows_in_blocks(top: &Maximum, variance: f64, data: Data<'_>, size: usize) -> Result<bool> {
    let expected = tails::rescaled(&top.model, size as f64);
    let (found, doubt) = blocks::with(data.columns, size, |means| {
        let means = Data::even(means);
        let found = maximize(&expected, top.freedom(), means, 1.0)?;
        log_noise_variance(&found, means).map(|doubt| (found.model, doubt))
    })?;
    let log_noise = |[first, second]: [f64; 2]| first.ln().midpoint(second.ln());
    let excess = log_noise(found.noise_sd()) - log_noise(expected.noise_sd());
    // Hausman's test: if the noise is white, the variances of the two estimates subtract.
    let chance = (doubt - variance).sqrt();
    let moved = (found.chain().switches() / expected.chain().switches()).ln();
    Ok(excess.abs() > SIGNIFICANT * chance && moved.abs() > HARMLESS)
}

/// Of the mean of both states' log-noise.
fn log_noise_variance(top: &Maximum, data: Data<'_>) -> Result<f64> {
    let cov = top.covariance(data, Errors::OuterProducts)?;
    Ok((cov[4][4] + 2.0 * cov[4][5] + cov[5][5]) / 4.0)
}
