//! The one-step estimator-process: equation (36), and a form of it that refreshes its rates.

pub(crate) mod evidence;
pub(crate) mod learning;
pub(crate) mod path;
pub(crate) mod tracker;

use super::known::Known;
use super::mle_process::{TOLERANCE, at_maximum};
use super::moments::{moments, rough_rates};
use crate::error::ensure;
use crate::samples::Stretch;
use crate::{Result, Samples};
use learning::{Attempt, LEARNT, attempt};
pub use path::{Point, Process};
use tracker::Tracker;

/// The exponent of the learning interval that equation (36) gets unless another is given.
const DELTA: f64 = 0.75;

/// How long the learning interval is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Learning {
    /// Until both rates are known to a quarter; without refreshes, `Exponent(0.75)`.
    #[default]
    Auto,
    /// This duration.
    Duration(f64),
    /// The paper's `T^δ`, for a `δ` between ½ and 1. It depends on the unit of time.
    Exponent(f64),
}

/// The options of [`one_step`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OneStep {
    /// Start at the learning interval's maximum likelihood and move the filter's rates each time
    /// the length has grown by a quarter. `false` is equation (36) as printed.
    pub refresh: bool,
    /// The length of the learning interval.
    pub learning: Learning,
    /// The block of the [`moments`] that start equation (36).
    pub block: Option<f64>,
}

impl Default for OneStep {
    fn default() -> Self {
        Self { refresh: true, learning: Learning::Auto, block: None }
    }
}

/// Estimates the rates at each of the times `at`, in one pass over the samples.
///
/// The default grid runs from the end of the learning interval to the end of the trace and grows
/// by a quarter from point to point.
///
/// ```
/// use hidden_telegraph::{Known, Model, OneStep, one_step};
///
/// let model = Model::continuous([1.0, 0.5], [0.0, 3.0], 1.0, 0.02)?;
/// let trace = model.simulate(500_000, 1)?.values;
/// let process = one_step(&trace, &Known::of(&model), &OneStep::default(), Some(&[5e3, 1e4]))?;
/// let last = process.points[1];
/// assert!((last.rates[0] - 1.0).abs() < 4.0 * last.rates_se[0]);
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
pub fn one_step(
    z: &dyn Samples,
    known: &Known,
    options: &OneStep,
    at: Option<&[f64]>,
) -> Result<Process> {
    known.admit(z)?;
    let dt = known.dt();
    let grid = at.map(|at| path::grid(at, dt, z.len())).transpose()?;
    let (learnt, mut tracker) = options.start(z, known)?;
    let preliminary = tracker.as_ref().map_or([f64::NAN; 2], |tracker| tracker.evidence.anchor);
    // Equation (36) has nothing to say until some information has followed the learning interval.
    let first = if options.refresh { learnt } else { path::next_rung(learnt + learnt / 8) };
    let read = if options.refresh { Point::refreshed } else { Point::printed };
    // Under too low a noise the scores' outer product overstates the curvature, so every step falls
    // short and the start is never forgotten. Each refresh then goes to the maximum itself.
    let opening = Stretch { of: z, start: 0, len: learnt };
    let steps_fall_short = options.refresh && known.understates_noise(&opening, preliminary);

    let point = |end: usize| {
        let Some(tracker) = tracker.as_mut().filter(|_| end >= learnt) else {
            return Ok(Point::unknown(end as f64 * dt));
        };
        let mut rung = path::next_rung(tracker.position);
        while steps_fall_short && rung <= end {
            let so_far = Stretch { of: z, start: 0, len: rung };
            if let Some(best) = at_maximum(&so_far, known, tracker.evidence.anchor, TOLERANCE)? {
                *tracker = best;
            }
            rung = path::next_rung(rung);
        }
        let start = tracker.position;
        tracker
            .advance(&Stretch { of: z, start, len: end - start }, known)
            .map_err(|e| located(z, e))?;
        Ok(read(end as f64 * dt, &tracker.evidence, known))
    };
    let grid = grid.unwrap_or_else(|| path::ladder(first, z.len()));
    let points = grid.into_iter().map(point).collect::<Result<_>>()?;
    Ok(Process { points, preliminary, learning: learnt as f64 * dt })
}

/// An infinite sample's place in the whole trace, where a pass gave its place in a stretch.
fn located(z: &dyn Samples, error: crate::Error) -> crate::Error {
    crate::samples::refuse_infinite(&[z]).err().unwrap_or(error)
}

impl OneStep {
    /// The length of the learning interval, and the tracker at its end if it gave any rates.
    fn start(&self, z: &dyn Samples, known: &Known) -> Result<(usize, Option<Tracker>)> {
        let first = |len| Stretch { of: z, start: 0, len };
        let len = self.fixed_length(z.len(), known)?;
        if let Some(len) = len.filter(|_| !self.refresh) {
            let rates = moments(&first(len), known, self.block)?.rates;
            let tracker = (rates[0] > 0.0).then(|| Tracker::begin(&first(len), known, rates));
            return Ok((len, tracker.transpose()?.map(Tracker::never_refreshed)));
        }
        if let Some(block) = self.block {
            known.samples_in("block", block)?;
        }
        let mut next = path::next_rung(0);
        while len.is_none() && next < z.len() {
            match attempt(&first(next), known, LEARNT)? {
                Attempt::Learnt(tracker) => return Ok((next, Some(tracker))),
                Attempt::Retry(longer) => next = longer,
            }
        }
        let len = len.unwrap_or(z.len());
        let Some(rough) = rough_rates(&first(len), known)? else {
            return Err(crate::Error::Data(
                "fewer than 2 samples to learn from are not NaN".into(),
            ));
        };
        Ok((len, at_maximum(&first(len), known, rough, TOLERANCE)?))
    }

    /// The samples in the learning interval, unless the data are to decide.
    fn fixed_length(&self, samples: usize, known: &Known) -> Result<Option<usize>> {
        let end = samples as f64 * known.dt();
        let duration = match self.learning {
            Learning::Auto if self.refresh => return Ok(None),
            Learning::Auto => power(end, DELTA)?,
            Learning::Exponent(delta) => power(end, delta)?,
            Learning::Duration(duration) => duration,
        };
        let len = known.samples_in("learning", duration)?;
        let fits = len < samples || self.refresh && len == samples;
        ensure!(fits, Parameter, "learning for {duration} leaves nothing of a trace of {end}");
        Ok(Some(len))
    }
}

fn power(end: f64, delta: f64) -> Result<f64> {
    ensure!(delta > 0.5 && delta < 1.0, Parameter, "delta must lie between 0.5 and 1, not {delta}");
    ensure!(
        end > 1.0,
        Parameter,
        "the learning interval T^delta needs T > 1, and this trace has T = {end}; give its \
         duration as `learning`, or use a smaller unit of time"
    );
    Ok(end.powf(delta))
}
