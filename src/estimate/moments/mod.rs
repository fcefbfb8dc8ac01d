//! The method of moments: equations (11) to (16) and (21).

mod blocks;
mod curve;

use super::known::Known;
use crate::error::ensure;
use crate::mest::linear::congruence;
use crate::mest::{DMatrix, LongRunOptions, long_run_cov};
use crate::{Result, Samples};
use blocks::Sums;
use curve::Curve;

/// The moment estimate, and the statistics on the way to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    /// `[λ, μ]`, moved into the bounds. NaN if (13) has no solution and there are no bounds.
    pub rates: [f64; 2],
    /// The rates as equation (16) gives them.
    pub raw_rates: [f64; 2],
    /// Their standard errors, from the long-run covariance. NaN unless `solved`.
    pub rates_se: [f64; 2],
    /// Their covariance.
    pub cov: [[f64; 2]; 2],
    /// Equation (12): the mean square of the block means, less the noise's part.
    pub zeta: f64,
    /// Equation (14): the signal's variance, before the floor of (21).
    pub eta: f64,
    /// Equation (15): the estimate of `λ + μ`.
    pub beta: f64,
    /// Whether equation (13) has a solution, within twice the bounds if there are any.
    pub solved: bool,
    /// The duration of a block.
    pub block: f64,
}

/// Estimates the rates from the mean and the mean square of block means.
///
/// `block` is a duration, 1 in the paper. By default it is the one that should give the least
/// error, and the answer does not depend on the unit of time. See [`Known`] for an example.
pub fn moments(z: &dyn Samples, known: &Known, block: Option<f64>) -> Result<Moments> {
    known.admit(z)?;
    let (curve, dt) = (Curve::new(known), known.dt());
    let size = block_size(z, known, &curve, block)?;
    let batches = blocks::batches(z, curve.scale, size)?;
    let sums = batches.iter().fold(Sums::default(), Sums::plus);
    ensure!(
        sums.count >= 2,
        Data,
        "the trace holds {} blocks of {size} samples without a gap, and moments need at least 2",
        sums.count
    );

    let (size, share) = (size as f64, sums.mean());
    let variance = sums.mean_square() - share * share - curve.noise_in(size, share);
    let spread = share * (1.0 - share);
    let floored = known.bounds.map_or(spread, |[low, high]| spread.max((low / high).powi(2) / 8.0));
    let within = |beta: &f64| known.bounds.is_none_or(|[a, b]| (2.0 * a..=2.0 * b).contains(beta));
    let root = curve.solve(size, variance / floored).filter(|_| floored > 0.0);
    let root = root.map(|total| total / dt).filter(within);
    let beta = root.or(known.bounds.map(|[low, high]| low + high)).unwrap_or(f64::NAN);
    let split = if known.equal_rates { [0.5; 2] } else { [share, 1.0 - share] };
    let raw_rates = split.map(|part| part * beta);

    // The derivatives of log β, then of the rates, by the mean and the mean square.
    let by_square = 1.0 / (floored * curve.slope(size, beta * dt));
    let by_spread = if floored == spread { variance / spread * (1.0 - 2.0 * share) } else { 0.0 };
    let by_mean = -by_square * (2.0 * share + (curve.noise[1] - curve.noise[0]) / size + by_spread);
    let shift = if known.equal_rates { [0.0; 2] } else { [beta, -beta] };
    let rows = [0, 1].map(|i| [raw_rates[i] * by_mean + shift[i], raw_rates[i] * by_square]);
    let cov = match root {
        Some(_) => covariance(&batches, sums.count, rows)?,
        None => [[f64::NAN; 2]; 2],
    };

    let step = curve.scale.step;
    Ok(Moments {
        rates: known.clip(raw_rates),
        raw_rates,
        rates_se: [0, 1].map(|i| cov[i][i].sqrt()),
        cov,
        zeta: (curve.scale.origin + share * step).powi(2) + variance * step * step,
        eta: spread * step * step,
        beta,
        solved: root.is_some(),
        block: size * dt,
    })
}

/// Rough rates from the same moments, for a search to start from. Any two samples give some.
pub(crate) fn rough_rates(z: &dyn Samples, known: &Known) -> Result<Option<[f64; 2]>> {
    Ok(survey(z, known, &Curve::new(known))?.map(|(_, total, share)| {
        let split = if known.equal_rates { [0.5; 2] } else { [share, 1.0 - share] };
        split.map(|part| part * total / known.dt())
    }))
}

/// The sums at all block lengths, a rough `(λ + μ)·dt`, and the share of state 1.
fn survey(z: &dyn Samples, known: &Known, curve: &Curve) -> Result<Option<(Vec<Sums>, f64, f64)>> {
    let pyramid = |close_gaps| blocks::pyramid(z, curve.scale, known.range(), close_gaps);
    let floors = pyramid(false)?;
    let (seen, paired) = (floors[0].count as f64, 2.0 * floors[1].count as f64);
    // Scattered gaps leave no long blocks. Closing them speeds the signal up; closing a long gap
    // does not.
    let closed = (floors[0].count < z.len()).then(|| pyramid(true)).transpose()?;
    let pace = if closed.is_some() { (paired / seen).max(seen / z.len() as f64) } else { 1.0 };
    let pilot = curve.pilot(closed.as_ref().unwrap_or(&floors), known);
    Ok(pilot.map(|(total, share)| (floors, total * pace, share)))
}

fn block_size(z: &dyn Samples, known: &Known, curve: &Curve, block: Option<f64>) -> Result<usize> {
    let Some(block) = block else {
        let best = |(floors, total, share): (Vec<_>, _, _)| curve.best_size(&floors, total, share);
        return Ok(survey(z, known, curve)?.map_or(curve.shortest(), best));
    };
    let size = known.samples_in("block", block)?;
    ensure!(size >= curve.shortest(), Parameter, "a block must hold at least 2 point samples");
    Ok(size)
}

/// The covariance of the `rows`' combinations of the mean and the mean square of `count` blocks.
fn covariance(batches: &[Sums], count: usize, rows: [[f64; 2]; 2]) -> Result<[[f64; 2]; 2]> {
    let full = &batches[..batches.len() - 1];
    if full.len() < 8 {
        return Ok([[f64::NAN; 2]; 2]);
    }
    // The square less the mean is small and nearly independent of the mean, unlike the square.
    let term =
        |t: usize, j| if j == 0 { full[t].mean() } else { full[t].mean_square() - full[t].mean() };
    let long_run = long_run_cov(DMatrix::from_fn(full.len(), 2, term), &LongRunOptions::default())?;
    let weights = DMatrix::from_fn(2, 2, |i, j| rows[i][j..].iter().sum());
    let cov = congruence(&weights, &long_run.cov) * (full[0].count as f64 / count as f64);
    Ok([0, 1].map(|i| [0, 1].map(|j| cov[(i, j)])))
}
