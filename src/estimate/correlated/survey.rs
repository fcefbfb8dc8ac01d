//! The choice of the block size.
//!
//! Each size is scored by its *evidence*: how far the switching model's log-likelihood exceeds the
//! Gaussian rival's on the same blocks. Blocks that are too long blur dwells, and blocks that are
//! too short leave more of an edge than three states can describe. Both lose evidence.

use super::climb::{self, Climbed, QUIETEST};
use super::edge::Response;
use super::start::{Moments, guess, guess_adrift};
use super::{Blockwise, Constraints, SIGNIFICANT, Verdict, blocks, gaussian};
use crate::estimate::excerpt::quantile;
use crate::observation::chain::Chain;
use crate::observation::correlated::Regression;
use crate::samples::Stretch;
use crate::samples::borrowed;
use crate::{Result, Samples};

/// Samples in the first excerpt, and the most blocks that are fitted without good reason.
const PILOT: usize = 1 << 16;
/// Samples in which repeated readings are looked for.
const OPENING: usize = 1 << 12;
/// The fewest blocks that are fitted, and the fewest if they are single samples.
const FEWEST_BLOCKS: usize = 100;
const FEWEST_SAMPLES: usize = 40;
/// Sizes whose evidence is within this share of the best are as good.
const NEAR: f64 = 0.03;
/// A fit with less than this share of the greatest evidence has missed what the trace holds.
const TRIFLE: f64 = 0.02;
/// No step is this many times the samples' greatest distance from their mean.
const WIDEST: f64 = 3.0;
/// Up to this total rate per block, dwells that hide within a block do no harm.
const UNHURRIED: f64 = 0.4;

/// The fit of an excerpt at one block size.
#[derive(Clone)]
pub(super) struct Trial {
    pub fit: Climbed,
    pub evidence: f64,
}

impl Trial {
    /// Whether it describes two levels, with more than the `least` evidence.
    fn is_sound(&self, least: f64) -> bool {
        self.evidence > least && self.fit.verdict() == Verdict::Resolved
    }
}

pub(super) struct Survey {
    /// The longest of the best blocks: the edge's shape matters least there, so it gives the rates.
    pub coarse: Trial,
    /// The shortest of the best blocks, which places jumps most finely.
    pub fine: Trial,
    /// The fits that describe two levels, from the longest blocks down.
    pub sound: Vec<Climbed>,
    /// The greatest evidence at any size.
    pub evidence: f64,
    /// How many of the first samples were looked at.
    pub length: usize,
}

/// Looks at ever longer excerpts until one shows plenty of switching. `None` if nothing can be fitted.
pub(super) fn survey(traces: &[&dyn Samples], constraints: &Constraints) -> Result<Option<Survey>> {
    let total = blocks::count(traces, 1);
    let (mut best, mut length) = (None::<Survey>, total.min(PILOT));
    loop {
        let trials = ladder(&borrowed(&Stretch::leading(traces, length)), constraints)?;
        if let Some(found) = choose(&trials, length) {
            let fit = &found.coarse.fit;
            let switches = fit.chain.switches() * (length / fit.model.size) as f64;
            if found.evidence > 5.0 * SIGNIFICANT && switches > 50.0 {
                return Ok(Some(found));
            }
            best = best.filter(|best| best.evidence > found.evidence).or(Some(found));
        }
        if length == total {
            return Ok(best);
        }
        length = total.min(length.saturating_mul(16));
    }
}

/// Trials from the longest blocks down, for as long as shorter ones may do better.
fn ladder(traces: &[&dyn Samples], constraints: &Constraints) -> Result<Vec<Trial>> {
    let length = blocks::count(traces, 1);
    // Longer blocks are averaged from these, so that a long trace is read once.
    let base = length.div_ceil(PILOT).next_power_of_two();
    let kept = blocks::collect(traces, base)?;
    let doubling = (3..=(length / FEWEST_BLOCKS).max(1).ilog2()).rev().map(|power| 1 << power);

    let mut trials: Vec<Trial> = Vec::new();
    let held = hold(traces);
    for size in doubling.chain([6, 4, 3, 2, 1]).filter(|&size| size >= held) {
        let (last, earlier) = match trials.split_last() {
            Some((last, earlier)) => (last.evidence, greatest_evidence(earlier)),
            None => (0.0, 0.0),
        };
        let rising = last > SIGNIFICANT && last > (1.0 + NEAR) * earlier;
        // The shortest blocks cost the most, so they must hold some promise.
        let promise = if size == 1 { 1.0 } else { 1.0 - 2.0 * NEAR };
        let fallen = earlier > 5.0 * SIGNIFICANT && last < promise * earlier;
        let costly = size < base && !rising || length / size > blocks::MOST_KEPT;
        if costly || size < 4 && fallen {
            break;
        }
        let means = match size % base {
            0 => blocks::collect(&borrowed(&kept), size / base)?,
            _ => blocks::collect(traces, size)?,
        };
        let nats = (0.1 * NEAR * last).max(1.0);
        trials.extend(trial(&means, size, constraints, nats)?);
    }
    Ok(trials)
}

/// For how many samples each reading is repeated, as by a logger that polls faster than its meter.
/// Within a shorter block, each new reading would pass for a jump.
fn hold(traces: &[&dyn Samples]) -> usize {
    let Some(trace) = traces.iter().max_by_key(|trace| trace.len()) else { return 1 };
    let mut opening = vec![0.0; trace.len().min(OPENING)];
    trace.read(0, &mut opening);
    let mut runs: Vec<f64> = opening.chunk_by(|a, b| a == b).map(|run| run.len() as f64).collect();
    let [short, long] = [0.1, 0.8].map(|share| quantile(&mut runs, share));
    let regular = runs.len() >= FEWEST_SAMPLES && short >= 2.0 && long <= 1.25 * short + 1.0;
    if regular { long as usize } else { 1 }
}

fn trial(
    means: &[Vec<f64>],
    size: usize,
    constraints: &Constraints,
    nats: f64,
) -> Result<Option<Trial>> {
    let Some(moments) = Moments::of(means) else { return Ok(None) };
    let rival = gaussian::rival(means, &moments);
    if rival.rows < if size == 1 { FEWEST_SAMPLES } else { FEWEST_BLOCKS } {
        return Ok(None);
    }
    let from = |(chain, regression): (Chain, Regression)| -> Result<Trial> {
        let fit = climb::rough(&borrowed(means), chain, Blockwise { size, regression }, nats)?;
        let evidence = fit.loglik - rival.loglik(QUIETEST * regression.unit.abs());
        let response = Response::of(&fit.model.regression);
        // Near a unit root, the states can stand for slopes, of a step that the samples never make.
        let step = response.step * fit.model.regression.unit.abs();
        let rises = response.rises() && step < WIDEST * moments.reach * moments.sd;
        Ok(Trial { evidence: if rises { evidence } else { evidence.min(0.0) }, fit })
    };
    let sign = constraints.levels.map_or(1.0, |[first, second]| (second - first).signum());
    let steady = from(guess(means, &moments, sign))?;
    let as_guessed = (0.7..1.4).contains(&Response::of(&steady.fit.model.regression).step);
    if steady.is_sound(5.0 * SIGNIFICANT) && as_guessed {
        return Ok(Some(steady));
    }
    let adrift = guess_adrift(means, &moments, sign).map(from).transpose()?;
    Ok(adrift.filter(|adrift| adrift.is_sound(steady.evidence)).or(Some(steady)))
}

fn greatest_evidence(trials: &[Trial]) -> f64 {
    trials.iter().map(|trial| trial.evidence).fold(f64::NEG_INFINITY, f64::max)
}

fn choose(trials: &[Trial], length: usize) -> Option<Survey> {
    // Noise that is not Gaussian gives evidence too, and may give more than the switching does.
    let least = SIGNIFICANT.max(TRIFLE * greatest_evidence(trials));
    let sound: Vec<Trial> = trials.iter().filter(|trial| trial.is_sound(least)).cloned().collect();
    let trials = if sound.is_empty() { trials } else { &sound };
    let evidence = greatest_evidence(trials);
    // The root allows for chance.
    let enough = evidence - NEAR * evidence.abs() - 0.5 * evidence.abs().sqrt();
    let mut good = trials.iter().filter(|trial| trial.evidence >= enough);
    let fine = good.clone().next_back()?;
    let coarse = good.find(|trial| trial.fit.chain.total() < UNHURRIED).unwrap_or(fine);
    let (coarse, fine) = (coarse.clone(), fine.clone());
    let sound = sound.into_iter().map(|trial| trial.fit).collect();
    Some(Survey { coarse, fine, sound, evidence, length })
}
