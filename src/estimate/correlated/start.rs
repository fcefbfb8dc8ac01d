//! A first guess that needs no hints.
//!
//! Gaussian noise of any colour adds nothing to the third and fourth cumulants, so these give the
//! step and the occupancy of a two-level signal directly.

use crate::observation::chain::Chain;
use crate::observation::correlated::Regression;

/// The highest total rate per block to start from; noise inflates a count of crossings.
const FASTEST: f64 = 0.2;

/// Blocks over which a baseline is taken to be level.
const STRETCH: usize = 128;

/// The mean and the central moments of the samples that are present.
pub(super) struct Moments {
    pub count: f64,
    pub mean: f64,
    pub sd: f64,
    skewness: f64,
    excess_kurtosis: f64,
    lag_one: f64,
    /// The greatest distance from the mean, in sd.
    pub reach: f64,
}

impl Moments {
    /// `None` if the samples do not vary.
    pub fn of(traces: &[Vec<f64>]) -> Option<Self> {
        let seen = || traces.iter().flatten().filter(|z| !z.is_nan());
        let first = *seen().next()?;
        let (count, sum, width) = seen().fold((0.0, 0.0, 0.0), |(count, sum, width), z| {
            (count + 1.0, sum + (z - first), f64::max(width, (z - first).abs()))
        });
        let (mean, gain) = (first + sum / count, 1.0 / width);
        let [mut second, mut third, mut fourth, mut lagged, mut pairs, mut reach] = [0.0; 6];
        for trace in traces {
            let mut before = f64::NAN;
            for x in trace.iter().map(|z| (z - mean) * gain) {
                if !x.is_nan() {
                    (second, third, fourth) =
                        (second + x * x, third + x.powi(3), fourth + x.powi(4));
                    reach = x.abs().max(reach);
                }
                if !(x * before).is_nan() {
                    (lagged, pairs) = (lagged + x * before, pairs + 1.0);
                }
                before = x;
            }
        }
        let sd = (second / count).sqrt();
        (sd > 0.0 && pairs > 0.0).then(|| Self {
            count,
            mean,
            sd: sd * width,
            skewness: third / count / sd.powi(3),
            excess_kurtosis: fourth / count / sd.powi(4) - 3.0,
            lag_one: lagged / pairs / (sd * sd),
            reach: reach / sd,
        })
    }

    /// The signal's share `v` of the variance: the positive root of `2v³ + κ₄v = κ₃²`.
    fn signal_share(&self) -> f64 {
        let (mut low, mut high) = (0.0, 0.95);
        for _ in 0..40 {
            let v: f64 = (low + high) / 2.0;
            let above = 2.0 * v.powi(3) + self.excess_kurtosis * v > self.skewness.powi(2);
            (low, high) = if above { (low, v) } else { (v, high) };
        }
        // Without clear tails, a tiny root is chance, and a climb from it would hardly move.
        let clear_tails = self.excess_kurtosis > 50.0 / self.count.sqrt();
        high.max(if clear_tails { 1.0 / self.count } else { 0.05 })
    }
}

/// Rates per block and a regression in units of the step. `sign` is that of the step.
pub(super) fn guess(blocks: &[Vec<f64>], moments: &Moments, sign: f64) -> (Chain, Regression) {
    let share = moments.signal_share();
    let lopsided = sign * moments.skewness / share;
    let step = (lopsided * lopsided + 4.0 * share).sqrt();
    let rarest = 1.0 / moments.count;
    let high = (0.5 - 0.5 * lopsided / step).clamp(rarest, 1.0 - rarest);
    let step = step.min(2.0 * moments.reach);
    let (origin, unit) = (moments.mean, sign * step * moments.sd);

    let switches = crossings(blocks, origin - high * unit, unit).max(1) as f64;
    let total = (switches / moments.count / (2.0 * high * (1.0 - high))).min(FASTEST);
    let memory = ((moments.lag_one - share * (-total).exp()) / (1.0 - share)).clamp(0.0, 0.8);
    let sd = ((1.0 - share) * (1.0 - memory * memory)).sqrt() / step;
    let jump = (0.25 / sd).hypot(1.0).ln();
    let regression = Regression {
        origin,
        unit,
        intercept: -high * (1.0 - memory),
        weights: [0.3 - 0.1 * memory, 0.7 - 0.6 * memory, -0.3 * memory],
        log_sds: [sd.ln(), tilt(blocks, origin - high * unit, unit), jump, jump / 3.0],
        feedback: [memory, 0.0, 0.0, 0.0],
    };
    (Chain::new([total * high, total * (1.0 - high)]), regression)
}

/// A guess that ignores the baseline, if the baseline may hold much of the variance: the cumulants
/// are those around local means, and each block is predicted from the last ones and the jumps since.
pub(super) fn guess_adrift(
    blocks: &[Vec<f64>],
    moments: &Moments,
    sign: f64,
) -> Option<(Chain, Regression)> {
    let mut centred = blocks.to_vec();
    for stretch in centred.iter_mut().flat_map(|trace| trace.chunks_mut(STRETCH)) {
        let seen = stretch.iter().filter(|z| !z.is_nan());
        let mean = seen.clone().sum::<f64>() / seen.count() as f64;
        stretch.iter_mut().for_each(|z| *z -= mean);
    }
    let local = Moments::of(&centred).filter(|local| local.sd < 0.75 * moments.sd)?;
    let (chain, steady) = guess(&centred, &local, sign);
    let [log_sd, _, jump, after] = steady.log_sds;
    let regression = Regression {
        origin: moments.mean,
        unit: steady.unit,
        intercept: 0.0,
        weights: [0.3, 0.4, -0.7],
        log_sds: [log_sd + 0.2, 0.0, jump, after],
        feedback: [0.75, 0.15, 0.05, 0.05],
    };
    Some((chain, regression))
}

/// Half the log of the ratio of the levels' noises, judged by the samples that lie outside the
/// levels. Zero unless they clearly differ.
fn tilt(traces: &[Vec<f64>], level: f64, step: f64) -> f64 {
    let (mut counts, mut sums) = ([0.0; 2], [0.0; 2]);
    for x in traces.iter().flatten().map(|z| (z - level) / step) {
        for (j, beyond) in [-x, x - 1.0].into_iter().enumerate() {
            counts[j] += f64::from(beyond > 0.0);
            sums[j] += beyond.max(0.0);
        }
    }
    let tilt = 0.5 * (sums[1] / counts[1] * counts[0] / sums[0]).ln();
    let chance = 1.5 / counts[0].min(counts[1]).sqrt();
    if tilt.abs() > chance.max(0.12) { tilt } else { 0.0 }
}

/// How often the traces go nearly all the way from one level to the other.
fn crossings(traces: &[Vec<f64>], level: f64, step: f64) -> usize {
    let in_one = |trace: &Vec<f64>| {
        let (mut high, mut count) = (false, 0);
        for x in trace.iter().map(|z| (z - level) / step) {
            let crossed = if high { x < 0.15 } else { x > 0.85 };
            (high, count) = (high != crossed, count + usize::from(crossed));
        }
        count
    };
    traces.iter().map(in_one).sum()
}
