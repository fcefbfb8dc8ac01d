//! What a regression says about the levels, and about the edge between them.

use serde::{Deserialize, Serialize};

use crate::observation::correlated::Regression;

/// Blocks for which an edge is followed.
const HORIZON: usize = 64;
/// Blocks within which the end of an edge is sought.
const LONGEST_EDGE: usize = 12;
/// In the regression's unit, which is a first guess of the step.
const LEAST_STEP: f64 = 1e-3;
const MOST_POLES: usize = 4;

/// The mean course of the block means after a jump to state 1.
pub(super) struct Response {
    /// The share of the step that each block has reached, from the block that holds the jump.
    shares: Vec<f64>,
    /// In the regression's unit.
    pub step: f64,
}

impl Response {
    pub fn of(regression: &Regression) -> Self {
        let mut course: Vec<f64> = Vec::with_capacity(HORIZON);
        for k in 0..HORIZON {
            let past = course.iter().rev().zip(regression.feedback).map(|(x, factor)| x * factor);
            course.push(regression.weights.iter().take(k + 1).sum::<f64>() + past.sum::<f64>());
        }
        // Under slow noise the oldest lags also stand in for states that have left the window, and
        // the course dips or stalls and then creeps past the true step.
        let limit = regression.weights.iter().sum::<f64>() / pull(regression).max(1e-3);
        let ends_edge = |&k: &usize| {
            let most = if limit > 1.15 * course[k] { 1.007 } else { 1.0 };
            course[k + 1] < most * course[k] && course[k] > 0.6 * course[k + LONGEST_EDGE]
        };
        let step = match (1..LONGEST_EDGE).find(ends_edge) {
            // A little above the limit is a filter's overshoot.
            Some(k) if !(0.8 * course[k]..course[k]).contains(&limit) => course[k],
            _ => limit,
        }
        .max(LEAST_STEP);
        let rising = course.iter().map(|x| (x / step).clamp(0.0, 1.0)).take_while(|&x| x < 1.0);
        Self { shares: rising.collect(), step }
    }

    /// Whether the states differ in level at all, and in the expected direction.
    pub fn rises(&self) -> bool {
        self.step > LEAST_STEP
    }

    /// Blocks from the middle of the block that holds the jump until the edge is half way.
    pub fn half_way(&self) -> f64 {
        let k = self.shares.iter().take_while(|&&share| share < 0.5).count();
        let before = k.checked_sub(1).map_or(0.0, |k| self.shares[k]);
        let after = self.shares.get(k).copied().unwrap_or(1.0);
        k as f64 - (after - 0.5) / (after - before)
    }

    /// The filter that gives such edges, when a block holds `size` samples.
    pub fn low_pass(&self, size: usize) -> LowPass {
        // `∫ share (1 − share) dt` is a width wherever the edge lies; blocks alone give it 1/4.
        let blurred: f64 = self.shares.iter().map(|share| share * (1.0 - share)).sum();
        let width = (blurred * blurred - 1.0 / 16.0).max(0.0).sqrt();
        // Where long blocks hardly see the edge, its width is mostly chance.
        let width = if size > 8 && width < 0.3 { 0.0 } else { width };
        let mean_time = self.shares.iter().map(|share| 1.0 - share).sum::<f64>() - 0.5;
        let long_tail = mean_time - self.half_way() > 0.3 * width;
        let (poles, width_of_unit_pole) = if long_tail { (1, 0.5) } else { (MOST_POLES, 1.094) };
        LowPass { poles, time_constant: width * size as f64 / width_of_unit_pole }
    }
}

/// How strongly the regression is drawn back to its levels; nearly nothing on a wandering baseline.
fn pull(regression: &Regression) -> f64 {
    1.0 - regression.feedback.iter().sum::<f64>()
}

/// A regression with much the same edges that follows any baseline.
pub(super) fn without_pull(mut regression: Regression) -> Regression {
    regression.feedback[0] += pull(&regression);
    regression.weights[2] = -regression.weights[0] - regression.weights[1];
    Regression { intercept: 0.0, ..regression }
}

/// Both levels in the data's units, when state 1 holds the share `high` of the time.
pub(super) fn levels(regression: &Regression, high: f64) -> [f64; 2] {
    let drive = regression.intercept + high * regression.weights.iter().sum::<f64>();
    // With no pull this tends to the origin, which is a mean of the samples.
    let mean = drive / pull(regression).max(5e-3);
    let step = Response::of(regression).step;
    [-high, 1.0 - high].map(|side| regression.origin + regression.unit * (mean + side * step))
}

/// One pole, or four equal ones: a stand-in for the instrument's filter with edges as wide.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct LowPass {
    poles: usize,
    /// Of each pole, in samples; zero for no filter.
    time_constant: f64,
}

impl LowPass {
    /// Samples from a jump until its edge is half way.
    pub fn delay(&self) -> f64 {
        (self.poles as f64 - 0.32) * self.time_constant
    }

    /// Samples that an edge takes from 10% to 90%.
    pub fn rise_time(&self) -> f64 {
        self.time_constant * if self.poles == 1 { 2.2 } else { 4.9 }
    }

    pub fn is_valid(&self) -> bool {
        self.poles <= MOST_POLES && (0.0..f64::INFINITY).contains(&self.time_constant)
    }

    /// Filters, sample by sample, a signal that has long been at its first value.
    pub fn start(self) -> impl FnMut(f64) -> f64 {
        // Sampling narrows a short pole; this one keeps the variance of its impulse response.
        let root = (1.0 + 4.0 * self.time_constant.powi(2)).sqrt();
        let gain = 2.0 / (root + 1.0);
        let mut stages = None;
        move |mut value| {
            for held in &mut stages.get_or_insert([value; MOST_POLES])[..self.poles] {
                // The offset keeps a decay towards zero from going subnormal, which is slow.
                *held = (*held + gain * (value - *held) + 1e-100) - 1e-100;
                value = *held;
            }
            value
        }
    }
}
