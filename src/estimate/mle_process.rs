//! The maximum-likelihood process: equation (3).

use super::known::Known;
use super::likelihood::{Freedom, Tie, maximize};
use super::moments::rough_rates;
use super::one_step::tracker::Tracker;
use super::one_step::{Point, Process, path};
use crate::error::ensure;
use crate::model::Data;
use crate::samples::Stretch;
use crate::{Error, Result, Samples};

/// The squared distance to the maximum, in standard errors, at which a search ends.
pub(crate) const TOLERANCE: f64 = 1e-6;
/// An estimate with a larger relative error may lie where the next search would find no slope.
const WARM: f64 = 0.5;
/// With this relative error, a search has ended on a plain and not on a peak.
const FLAT: f64 = 10.0;

/// Maximises the likelihood of the samples up to each of the times `at`.
///
/// Each search starts where the last one ended, and takes a few passes over its samples. The
/// default grid grows by a quarter from point to point. Without bounds, a point is NaN if its
/// likelihood has no maximum, as before the first switch.
pub fn mle_process(z: &dyn Samples, known: &Known, at: Option<&[f64]>) -> Result<Process> {
    known.admit(z)?;
    let grid = match at {
        Some(at) => path::grid(at, known.dt(), z.len())?,
        None => path::ladder(path::next_rung(0), z.len()),
    };
    let (mut warm, mut preliminary) = (None, None);
    let point = |len: usize| {
        let (so_far, time) = (Stretch { of: z, start: 0, len }, len as f64 * known.dt());
        let start = if warm.is_some() { warm } else { rough_rates(&so_far, known)? };
        preliminary = preliminary.or(start);
        let Some(best) =
            start.map(|rates| at_maximum(&so_far, known, rates, TOLERANCE)).transpose()?.flatten()
        else {
            return Ok(Point::unknown(time));
        };
        let sure = best.evidence.step(known.equal_rates).doubt() <= WARM;
        warm = sure.then_some(best.evidence.anchor);
        Ok(Point::at_anchor(time, &best.evidence, known))
    };
    let points = grid.into_iter().map(point).collect::<Result<_>>()?;
    let seen = preliminary.is_some() || rough_rates(z, known)?.is_some();
    ensure!(seen, Data, "fewer than 2 samples are not NaN");
    Ok(Process { points, preliminary: preliminary.unwrap_or([f64::NAN; 2]), learning: 0.0 })
}

/// A tracker that has passed `z` at the rates of greatest likelihood, found to within `tolerance`
/// squared standard errors. Without bounds there is none if the likelihood has no peak.
pub(crate) fn at_maximum(
    z: &dyn Samples,
    known: &Known,
    start: [f64; 2],
    tolerance: f64,
) -> Result<Option<Tracker>> {
    let ([low, high], fixed) = (known.limits(), Tie::Fixed);
    let rates = if known.equal_rates { Tie::Shared } else { Tie::Each };
    let freedom = Freedom { rates, locations: fixed, scales: fixed, bounds: Some((low, high)) };
    let top = match maximize(&known.model(start), freedom, Data::even(&[z]), tolerance) {
        Err(Error::Numerical(_)) => return Ok(None),
        result => result?,
    };
    let inside = top.model.rates.iter().all(|rate| (1.01 * low..0.99 * high).contains(rate));
    let found = known.bounds.is_some() || top.converged && inside && top.rate_error() < FLAT;
    found.then(|| Tracker::begin(z, known, top.model.rates)).transpose()
}
