//! An estimate as a function of time, and the grid on which it is recorded.

use super::evidence::Evidence;
use crate::Result;
use crate::error::ensure;
use crate::estimate::known::Known;

const FIRST_RUNG: usize = 256;
const MAX_POINTS: usize = 10_000_000;

/// An estimator-process: the estimate from the samples up to each time of a grid.
#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    /// One for each time, in order.
    pub points: Vec<Point>,
    /// The rates from which the process set out.
    pub preliminary: [f64; 2],
    /// The duration of the learning interval. Earlier points are NaN.
    pub learning: f64,
}

/// The estimate at one time. It is NaN where the samples so far do not give one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// The end of the last sample used, from zero at the start of the first.
    pub time: f64,
    /// `[λ, μ]`, moved into the bounds.
    pub rates: [f64; 2],
    /// The rates before that.
    pub raw_rates: [f64; 2],
    /// Their standard errors, from the empirical information.
    pub rates_se: [f64; 2],
    /// The paper's `Δ`: the score that has yet to be stepped on, over the root of the time.
    pub score: [f64; 2],
    /// The empirical Fisher information of `[λ, μ]` per unit time.
    pub information: [[f64; 2]; 2],
}

impl Point {
    pub(crate) fn unknown(time: f64) -> Self {
        let nan = [f64::NAN; 2];
        Self { time, rates: nan, raw_rates: nan, rates_se: nan, score: nan, information: [nan; 2] }
    }

    /// Equation (36): a full step in the rates themselves.
    pub(crate) fn printed(time: f64, evidence: &Evidence, known: &Known) -> Self {
        let step = evidence.step(known.equal_rates);
        let raw_rates = [0, 1].map(|p| evidence.anchor[p] * (1.0 + step.relative[p]));
        let rates_se = step.errors_of(evidence.anchor);
        Self::new(time, evidence, known, raw_rates, rates_se)
    }

    /// The step that a refresh would take now.
    pub(crate) fn refreshed(time: f64, evidence: &Evidence, known: &Known) -> Self {
        let step = evidence.step(known.equal_rates);
        let raw_rates = evidence.stepped(&step);
        let rates_se = step.errors_of(known.clip(raw_rates));
        Self::new(time, evidence, known, raw_rates, rates_se)
    }

    /// The anchor itself, where it is a maximum of the likelihood.
    pub(crate) fn at_anchor(time: f64, evidence: &Evidence, known: &Known) -> Self {
        let rates_se = evidence.step(known.equal_rates).errors_of(evidence.anchor);
        Self::new(time, evidence, known, evidence.anchor, rates_se)
    }

    fn new(time: f64, of: &Evidence, known: &Known, raw: [f64; 2], rates_se: [f64; 2]) -> Self {
        let row = |p: usize| [0, 1].map(|q| of.information[p][q] / (of.anchor[p] * of.anchor[q]));
        Self {
            time,
            rates: known.clip(raw),
            raw_rates: raw,
            rates_se,
            score: [0, 1].map(|p| of.score[p] / of.anchor[p] / time.sqrt()),
            information: [0, 1].map(|p| row(p).map(|entry| entry / time)),
        }
    }
}

/// The first rung beyond `position` of a fixed ladder of lengths that grow by a quarter.
pub(crate) fn next_rung(position: usize) -> usize {
    let mut rung = FIRST_RUNG;
    while rung <= position && rung < usize::MAX {
        rung = rung.saturating_add(rung / 32 * 8);
    }
    rung
}

/// The default grid: `first`, the rungs after it, and `last`.
pub(crate) fn ladder(first: usize, last: usize) -> Vec<usize> {
    let next = |&rung: &usize| (rung < last).then(|| next_rung(rung).min(last));
    std::iter::successors(Some(first.min(last)), next).collect()
}

/// The number of samples up to each of the times `at`, in a trace of `len` samples.
pub(crate) fn grid(at: &[f64], dt: f64, len: usize) -> Result<Vec<usize>> {
    ensure!(!at.is_empty(), Parameter, "at must hold at least one time");
    ensure!(at.len() <= MAX_POINTS, TooLarge, "at is past the limit of {MAX_POINTS} times");
    if let Some(k) = at.windows(2).position(|pair| pair[1] < pair[0]) {
        return Err(crate::Error::Parameter(format!("at goes back in time at index {}", k + 1)));
    }
    let count = |&time: &f64| {
        let (samples, end) = ((time / dt).round(), len as f64 * dt);
        let inside = time >= 0.0 && samples <= len as f64;
        ensure!(inside, Parameter, "at holds the time {time}, but the trace runs from 0 to {end}");
        Ok(samples as usize)
    };
    at.iter().map(count).collect()
}
