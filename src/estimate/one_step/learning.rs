//! The learning interval: the first samples, from which the process takes its start.

use super::evidence::Step;
use super::path::next_rung;
use super::tracker::Tracker;
use crate::estimate::known::Known;
use crate::estimate::mle_process::at_maximum;
use crate::estimate::moments::rough_rates;
use crate::mest::linear::dot;
use crate::{Result, Samples};

/// Learning ends when both rates have this relative standard error.
pub(crate) const LEARNT: f64 = 0.25;
/// With this much doubt at the rough rates, the search for the maximum is not worth its passes.
const HOPELESS: f64 = 1.5;
/// From this squared distance to the maximum, in standard errors, the next refresh goes the rest.
const NEAR: f64 = 0.25;
/// Beyond this length the moments alone, which outliers can mislead, rule nothing out.
const SHORT: usize = 4096;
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
    let mut doubt = f64::INFINITY;
    if let Some(rough) = rough_rates(z, known)?.filter(|_| known.check_scale(z).is_ok()) {
        // Even a signal without noise would leave this much.
        doubt = (known.model(rough).chain().switches() * z.len() as f64).sqrt().recip();
        if doubt <= HOPELESS * goal || z.len() > SHORT {
            let best = approach(z, known, rough, goal)?;
            doubt = best.as_ref().map_or(f64::INFINITY, |best| step(best, known).doubt());
            if let Some(tracker) = best.filter(|_| doubt <= goal) {
                return Ok(Attempt::Learnt(tracker));
            }
        }
    }
    let growth = (doubt / goal).powi(2).clamp(1.0, GROWTH);
    Ok(Attempt::Retry(next_rung((z.len() as f64 * growth) as usize)))
}

/// A tracker near the maximum, or one that shows that `goal` is out of reach. From the moments, one
/// step is nearly always enough.
fn approach(z: &dyn Samples, known: &Known, rough: [f64; 2], goal: f64) -> Result<Option<Tracker>> {
    let mut rates = rough;
    for _ in 0..2 {
        let tracker = Tracker::begin(z, known, rates)?;
        let step = step(&tracker, known);
        let distance = dot(&step.relative, &tracker.evidence.score);
        // Rates that are far too low hide the information that there is.
        let too_low = distance > 1.0 && step.relative.iter().all(|&d| d > 0.0);
        if distance <= NEAR || step.doubt() > HOPELESS * goal && !too_low {
            return Ok(Some(tracker));
        }
        rates = tracker.evidence.stepped(&step);
    }
    at_maximum(z, known, rates, NEAR)
}

fn step(tracker: &Tracker, known: &Known) -> Step {
    tracker.evidence.step(known.equal_rates)
}
