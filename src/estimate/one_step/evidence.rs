//! The score and information gathered so far, and the step that they call for.

use serde::{Deserialize, Serialize};

use crate::filter::Totals;
use crate::mest::linear::congruence;
use crate::mest::{DMatrix, newton};

/// No log-rate moves further in one refreshed step.
const LONGEST_STEP: f64 = 1.0;
/// However low a rate was, its switches add as much to the information as to the score, and the
/// step stays below one. A step this near to one shows a rate that was far too low.
const FAR_TOO_LOW: f64 = 0.75;
/// The weight left to what was gathered at such a rate.
const DISTRUST: f64 = 0.1;

pub(crate) type Matrix = [[f64; 2]; 2];

/// A log-likelihood to second order in the log-rates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// The rates about which it is expanded.
    pub anchor: [f64; 2],
    pub score: [f64; 2],
    pub information: Matrix,
    /// The variance of the score. It is the information unless the past has been faded.
    variance: Matrix,
}

/// Newton's step from the anchor and its covariance, both relative to the rates.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub relative: [f64; 2],
    pub cov: Matrix,
}

impl Step {
    /// The standard errors of these rates.
    pub fn errors_of(&self, rates: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|p| rates[p] * self.cov[p][p].sqrt())
    }

    /// The larger relative error; infinite where the data do not determine the step.
    pub fn doubt(&self) -> f64 {
        let [first, second] = self.errors_of([1.0; 2]);
        if (first + second).is_nan() { f64::INFINITY } else { first.max(second) }
    }
}

impl Evidence {
    pub fn new(anchor: [f64; 2], totals: &Totals<2>) -> Self {
        let Totals { score, information, .. } = *totals;
        Self { anchor, score, information, variance: information }
    }

    /// What an estimate with this covariance stands for.
    pub fn of_estimate(rates: [f64; 2], cov: Matrix, equal_rates: bool) -> Self {
        // Each of two tied rates carries half of the information.
        let entry = |p: usize, q: usize| match (equal_rates, p == q) {
            (false, _) => cov[p][q] / rates[p] / rates[q],
            (true, true) => 2.0 * cov[p][p] / rates[p] / rates[p],
            (true, false) => 0.0,
        };
        let inverse = newton::inverse(&DMatrix::from_fn(2, 2, entry));
        let information = inverse.map_or([[0.0; 2]; 2], |m| [0, 1].map(|p| [m[(p, 0)], m[(p, 1)]]));
        Self::new(rates, &Totals { information, ..Totals::ZERO })
    }

    /// Moves to the maximum of the sum with `other`. Both must be at their own maxima.
    pub fn pool(&mut self, other: &Self, equal_rates: bool) {
        for p in 0..2 {
            for q in 0..2 {
                self.score[p] += other.information[p][q] * (other.anchor[q] / self.anchor[q]).ln();
                self.information[p][q] += other.information[p][q];
                self.variance[p][q] += other.variance[p][q];
            }
        }
        let step = self.step(equal_rates).relative;
        (self.anchor, self.score) = ([0, 1].map(|p| self.anchor[p] * step[p].exp()), [0.0; 2]);
    }

    pub fn add(&mut self, totals: &Totals<2>) {
        for p in 0..2 {
            self.score[p] += totals.score[p];
            for q in 0..2 {
                self.information[p][q] += totals.information[p][q];
                self.variance[p][q] += totals.information[p][q];
            }
        }
    }

    /// Lets every sample so far count for `weight` times as much.
    pub fn fade(&mut self, weight: f64) {
        self.score = self.score.map(|x| x * weight);
        self.information = self.information.map(|row| row.map(|x| x * weight));
        self.variance = self.variance.map(|row| row.map(|x| x * weight * weight));
    }

    /// Whether fading has left less information than one switch each way would give. The standard
    /// errors cannot show that, since they do not change when all weights fall alike.
    pub fn is_forgotten(&self, equal_rates: bool) -> bool {
        Self { variance: self.information, ..self.clone() }.step(equal_rates).doubt() > 1.0
    }

    /// NaN where the information is singular.
    pub fn step(&self, equal_rates: bool) -> Step {
        let matrix = |m: Matrix| DMatrix::from_fn(2, 2, |p, q| m[p][q]);
        // Turns the free parameters into the two log-rates.
        let tie = if equal_rates { DMatrix::repeat(2, 1, 1.0) } else { DMatrix::identity(2, 2) };
        let free = congruence(&tie.transpose(), &matrix(self.information));
        let Some(inverse) = newton::inverse(&free).map(|inverse| congruence(&tie, &inverse)) else {
            return Step { relative: [f64::NAN; 2], cov: [[f64::NAN; 2]; 2] };
        };
        let cov = congruence(&inverse, &matrix(self.variance));
        Step {
            relative: [0, 1].map(|p| (0..2).map(|q| inverse[(p, q)] * self.score[q]).sum()),
            cov: [0, 1].map(|p| [cov[(p, 0)], cov[(p, 1)]]),
        }
    }

    /// The rates after a capped step in their logarithms.
    pub fn stepped(&self, step: &Step) -> [f64; 2] {
        [0, 1].map(|p| self.anchor[p] * step.relative[p].clamp(-LONGEST_STEP, LONGEST_STEP).exp())
    }

    /// Takes the step, as far as `limits` allow. That uses up the score.
    pub fn refresh(&mut self, equal_rates: bool, [low, high]: [f64; 2]) {
        let step = self.step(equal_rates);
        if step.relative.iter().all(|d| d.is_finite()) {
            self.anchor = self.stepped(&step).map(|rate| rate.clamp(low, high));
            self.score = [0.0; 2];
            if step.relative.iter().any(|&d| d > FAR_TOO_LOW) {
                self.fade(DISTRUST);
            }
        }
    }

    pub fn is_valid(&self) -> bool {
        let matrices = [self.information, self.variance];
        self.anchor.iter().all(|&rate| rate > 0.0 && rate.is_finite())
            && self
                .score
                .iter()
                .chain(matrices.as_flattened().as_flattened())
                .all(|x| x.is_finite())
    }
}
