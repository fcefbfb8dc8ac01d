//! The learning interval: the first samples, from which the process takes its start.

use super::path::next_rung;
use super::tracker::Tracker;
use crate::estimate::known::Known;
use crate::estimate::mle_process::at_maximum;
use crate::estimate::moments::rough_rates;
use crate::{Result, Samples};

/// Learning ends when both rates have this relative standard error.
pub(crate) const LEARNT: f64 = 0.25;
/// With this much doubt at the rough rates, the search for the maximum is not worth its passes.
const HOPELESS: f64 = 1.5;
/// The step that follows the search takes it the rest of the way from this near to the maximum.
const NEAR: f64 = 1e-2;
/// The most that the interval grows from one attempt to the next.
const GROWTH: f64 = 3.0;

pub(crate) enum Attempt {
    /// At the maximum of the likelihood, ready to run on.
    Learnt(Tracker),
    /// Too few samples; the length at which to try again.
    Retry(usize),
}

/// Tries to learn both rates to a relative error of `goal`.
pub(crate) fn attempt(z: &dyn Samples, known: &Known, goal: f64) -> Result<Attempt> {
    let doubt_of = |tracker: &Tracker| tracker.evidence.step(known.equal_rates).doubt();
    let mut doubt = f64::INFINITY;
    if let Some(rough) = rough_rates(z, known)? {
        doubt = doubt_of(&Tracker::begin(z, known, rough)?);
        if doubt <= HOPELESS * goal {
            let best = learn(z, known, rough)?;
            doubt = best.as_ref().map_or(f64::INFINITY, doubt_of);
            if let Some(tracker) = best.filter(|_| doubt <= goal) {
                return Ok(Attempt::Learnt(tracker));
            }
        }
    }
    let growth = (doubt / goal).powi(2).clamp(1.0, GROWTH);
    Ok(Attempt::Retry(next_rung((z.len() as f64 * growth) as usize)))
}

/// The tracker near the maximum of the likelihood of `z`, if there is one.
pub(crate) fn learn(z: &dyn Samples, known: &Known, start: [f64; 2]) -> Result<Option<Tracker>> {
    at_maximum(z, known, start, NEAR)
}
