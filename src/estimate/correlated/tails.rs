//! Correlated noise that is not Gaussian.
//!
//! A heavy tail that has passed through the filter has the shape of a brief dwell, and so has the
//! inner tail of clipped noise. Short blocks count these as switches and gain evidence by it. Longer
//! ones are nearer Gaussian, so the rates are taken where they stop falling.

use super::climb::{self, Climbed};
use super::edge::{self, Response};
use super::survey::Survey;
use super::{Constraints, Verdict, blocks};
use crate::estimate::excerpt::probes;
use crate::{Result, Samples};

const PROBES: usize = 1 << 15;
/// The least excess or lack of kurtosis that is worth a look, and that which chance gives times
/// the root of the count.
const MISSHAPEN: (f64, f64) = (0.4, 25.0);
/// A spread of more steps than this beyond a level is that of a wandering baseline.
const WIDEST: f64 = 0.8;
/// The most [`Climbed::haste`] at which longer blocks still count dwells well.
const UNHURRIED: f64 = 0.7;
/// The least fall of the log-rates that is acted on, and the most since blocks half as long.
const FALL: (f64, f64) = (0.02, 0.7);
/// The step of the same signal lies within these factors of that on short blocks, which clipping
/// inflates.
const SAME_STEP: std::ops::Range<f64> = 0.55..1.8;
/// The relative bias that no block size removes, for each unit of excess kurtosis and at most.
const LASTING: (f64, f64) = (0.045, 0.07);
/// The share of the fall since blocks half as long that may be still to come.
const TO_COME: f64 = 0.3;

/// If the noise is misshapen, the fit to use in place of `best`, and the sd of the relative bias
/// that it may still have.
pub(super) fn steadier(
    traces: &[&dyn Samples],
    survey: &Survey,
    best: &Climbed,
    constraints: &Constraints,
) -> Result<Option<(Climbed, f64)>> {
    let pace = |fit: &Climbed| (fit.chain.switches() / fit.model.size as f64).ln();
    let step = |fit: &Climbed| Response::of(&fit.model.regression).step * fit.model.regression.unit;
    let last_fall = |fit: &Climbed| {
        let half = survey.sound.iter().find(|half| 2 * half.model.size <= fit.model.size);
        half.map_or(0.0, |half| pace(half) - pace(fit)).max(0.0)
    };
    let longer = survey.sound.iter().filter(|fit| {
        fit.model.size > best.model.size
            && fit.haste() < UNHURRIED
            && SAME_STEP.contains(&(step(fit) / step(best)))
            && pace(&survey.coarse.fit) - pace(fit) > FALL.0
            && last_fall(fit) < FALL.1
    });
    let lowest = longer.min_by(|a, b| pace(a).total_cmp(&pace(b)));
    let Climbed { model, chain, .. } = lowest.unwrap_or(best);
    let Some(excess) = misshapen(traces, edge::levels(&model.regression, chain.occupancy[1]))
    else {
        return Ok(None);
    };
    let lasting = (LASTING.0 * excess).min(LASTING.1);
    if let Some(rough) = lowest {
        let finish = |means: &[&dyn Samples]| climb::finish(means, rough, constraints);
        let (found, _) = blocks::with(traces, rough.model.size, finish)?;
        if pace(best) - pace(&found) > FALL.0 && found.verdict() == Verdict::Resolved {
            return Ok(Some((found, lasting.hypot(TO_COME * last_fall(rough)))));
        }
    }
    Ok(Some((best.clone(), lasting)))
}

/// How far the kurtosis on the outer side of a level is from a Gaussian's, if it is far: that of
/// the samples, which shows clipping, or of their outward kicks, which a filter has not yet blurred.
/// Real brief dwells point inwards, and leave both alone.
fn misshapen(traces: &[&dyn Samples], levels: [f64; 2]) -> Option<f64> {
    let pairs: Vec<[f64; 2]> = probes(traces, PROBES, [0, 1]).collect();
    let of_level = |j: usize| {
        let outward = |z: f64| (z - levels[j]) / (levels[j] - levels[1 - j]);
        let beyond = || pairs.iter().map(|pair| pair.map(outward)).filter(|pair| pair[0] > 0.0);
        let squares: f64 = beyond().map(|[x, _]| x * x).sum();
        if squares > WIDEST * WIDEST * beyond().count() as f64 {
            return None;
        }
        let memory = beyond().map(|[x, y]| x * y).sum::<f64>() / squares;
        let kicks = beyond().map(|[x, y]| y - memory * x).filter(|&kick| kick > 0.0);
        Some([excess(beyond().map(|[x, _]| x).collect()), excess(kicks.collect())])
    };
    [of_level(0)?, of_level(1)?].into_iter().flatten().flatten().reduce(f64::max)
}

/// The size of the excess kurtosis of one half of a symmetric law, unless it is slight.
fn excess(half: Vec<f64>) -> Option<f64> {
    let [count, second, fourth] = [0, 2, 4].map(|p| half.iter().map(|x| x.powi(p)).sum());
    let excess = f64::abs(count * fourth / (second * second) - 3.0);
    (excess > MISSHAPEN.0.max(MISSHAPEN.1 / f64::sqrt(count))).then_some(excess)
}
