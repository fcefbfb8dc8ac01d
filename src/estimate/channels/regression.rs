//! The regression of several channels on the hidden state of their projection.

use nalgebra::{DMatrix, DVector};

use super::cloud::{Cloud, Recording, products, slices, spans};
use crate::mest::linear::pseudo_inverse;
use crate::samples::BLOCK;
use crate::{Model, Result, Samples, Sampling, parallel};

/// The trace is cut into about this many groups, whose scatter gives errors.
const GROUPS: usize = 128;

/// What the channels do when the state changes.
pub(super) struct Regression {
    /// The change of each channel from state 0 to state 1.
    pub step: DVector<f64>,
    /// The step as the channels' covariance holds it, which is what the weights must be made from.
    pub aim: DVector<f64>,
    /// For each state, the variance of each channel's level if the projection's were known.
    pub variances: [DVector<f64>; 2],
}

impl Regression {
    /// Regresses the channels on the smoothed state of `projected`, which follows `model`, and on
    /// its noise. The second term takes up what the projection's noise shares with the channels,
    /// so that the first gives their step whichever way the projection points.
    pub fn new(
        cloud: &Cloud,
        recording: Recording<'_>,
        projected: &[&dyn Samples],
        model: &Model,
    ) -> Result<Self> {
        let (m, jobs) = (cloud.mean.len(), spans(recording));
        let total: usize = jobs.iter().map(|job| job.2).sum();
        let group = total.div_ceil(GROUPS);
        let integrated = model.sampling() == Sampling::Integrated;
        let [low, high] = model.occupancy();
        let [first, second] = model.noise_sd().map(|sd| (sd / model.step()).powi(2));
        let variance = low * first + high * second;
        let parts = parallel::map(jobs.iter(), 10 * total, |&(k, first, span)| {
            let mut signal = vec![0.0; span];
            projected[k].read(first, &mut signal);
            let beliefs = model.smooth(&signal)?;
            let (mut groups, mut columns) = (Vec::new(), vec![Vec::new(); m]);
            for from in (0..span).step_by(group) {
                let (mut sums, to) = (DMatrix::zeros(3, 3 + m), span.min(from + group));
                for start in (from..to).step_by(BLOCK) {
                    let len = BLOCK.min(to - start);
                    let mut used = cloud.read(recording[k], first + start, &mut columns, len);
                    let (mut state, mut noise) = (vec![0.0; len], vec![0.0; len]);
                    for (i, t) in (start..start + len).enumerate() {
                        if signal[t].is_nan() || used[i] == 0.0 {
                            used[i] = 0.0;
                            continue;
                        }
                        let seen = (signal[t] - model.levels()[0]) / model.step();
                        let ends = [beliefs[t.saturating_sub(1)][1], beliefs[t][1]];
                        state[i] = if integrated { share(ends, seen, variance) } else { ends[1] };
                        noise[i] = seen - state[i];
                    }
                    let terms = [&used[..], &state, &noise];
                    sums += products(&terms, &[&terms[..], &slices(&columns, 0..len)].concat());
                }
                groups.push(sums);
            }
            Ok(groups)
        })?;
        Ok(Self::solve(&parts.concat(), m, [low * high, variance]))
    }

    /// Each group holds the products of (1, state, noise) with those three and the `m` channels.
    /// The model gives the variances of the `signal` and the `noise`, in squared steps.
    fn solve(groups: &[DMatrix<f64>], m: usize, [signal, noise]: [f64; 2]) -> Self {
        let sums = groups.iter().fold(DMatrix::zeros(3, 3 + m), |sum, group| sum + group);
        let inverse = pseudo_inverse(&sums.columns(0, 3).into());
        let slopes = &inverse * sums.columns(3, m);
        let mut variances = [DVector::zeros(m), DVector::zeros(m)];
        for group in groups {
            let pull = &inverse * (group.columns(3, m) - group.columns(0, 3) * &slopes);
            for i in 0..m {
                variances[0][i] += pull[(0, i)].powi(2);
                variances[1][i] += (pull[(0, i)] + pull[(1, i)]).powi(2);
            }
        }
        // The noise's covariance with the projection should be its variance. Under a huge step, a
        // chance difference between the two would throw the weights far off.
        let mean = |i: usize, j: usize| sums[(i, j)] / sums[(0, 0)];
        let excess = mean(2, 1) + mean(2, 2) - mean(2, 0) * (mean(1, 0) + mean(2, 0)) - noise;
        let [step, along_noise] = [1, 2].map(|term| slopes.row(term).transpose());
        Self { aim: &step + (along_noise - &step) * (excess / signal), step, variances }
    }
}

/// Roughly the expected share of an interval spent in state 1, from the chance of that state at its
/// `ends`, and from the sample and its noise `variance` in units of the step.
fn share(ends: [f64; 2], seen: f64, variance: f64) -> f64 {
    let middle = (ends[0] + ends[1]) / 2.0;
    let (surprise, doubt) = (seen - middle, (ends[1] - ends[0]).powi(2) / 12.0);
    // What the noise cannot explain is a visit too short to reach either end.
    let trust = if surprise.powi(2) >= 25.0 * variance { 1.0 } else { doubt / (doubt + variance) };
    (middle + trust * surprise).clamp(0.0, 1.0)
}
