//! The hidden two-state chain: equations (4) and (5) and their derivatives by the log-rates.

use std::ops::{Add, Mul, Neg};

use crate::filter::Belief;

/// The lowest rate per sample that the recursion can carry.
pub(crate) const SLOWEST: f64 = 1e-30;

/// Both rates, per sample.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chain {
    pub rates: [f64; 2],
    pub occupancy: [f64; 2],
}

/// A transition matrix and its derivatives by the two log-rates.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transition<T> {
    pub matrix: [[T; 2]; 2],
    pub slopes: [[[T; 2]; 2]; 2],
}

impl Chain {
    pub fn new(rates: [f64; 2]) -> Self {
        let total = rates[0] + rates[1];
        Self { rates, occupancy: [rates[1] / total, rates[0] / total] }
    }

    #[inline(always)]
    pub fn total(&self) -> f64 {
        self.rates[0] + self.rates[1]
    }

    /// The expected number of switches, either way, in one sample.
    pub fn switches(&self) -> f64 {
        2.0 * self.occupancy[0] * self.rates[0]
    }

    pub fn stationary<const P: usize>(&self) -> Belief<2, P> {
        let spread = self.occupancy[0] * self.occupancy[1];
        let mut slopes = [[0.0; 2]; P];
        for (slope, sign) in slopes.iter_mut().zip([1.0, -1.0]) {
            *slope = [-sign * spread, sign * spread];
        }
        Belief { weights: self.occupancy, slopes }
    }

    /// The transition over one sample.
    pub fn step(&self) -> Transition<f64> {
        self.over(1.0, (-self.total()).exp(), -(-self.total()).exp_m1())
    }

    /// The transition over `span` samples, given `kept = exp(−total · span)` and `lost = 1 − kept`.
    #[inline(always)]
    pub fn over<T>(&self, span: T, kept: T, lost: T) -> Transition<T>
    where
        T: Copy + Add<Output = T> + Add<f64, Output = T> + Neg<Output = T>,
        T: Mul<Output = T> + Mul<f64, Output = T>,
    {
        let ([a, b], [low, high]) = (self.rates, self.occupancy);
        let (shift, speed) = (lost * (low * high), span * kept);
        let up = [shift + speed * (high * a), -shift + speed * (high * b)];
        let down = [-shift + speed * (low * a), shift + speed * (low * b)];
        Transition {
            matrix: [[kept * high + low, lost * high], [lost * low, kept * low + high]],
            slopes: [
                [[-up[0], up[0]], [down[0], -down[0]]],
                [[-up[1], up[1]], [down[1], -down[1]]],
            ],
        }
    }

    /// Samples until the filter forgets its start, when each brings `divergence` nats of evidence
    /// on the state. The evidence has to outlast its own fluctuations and the odds against a jump.
    pub fn memory(&self, divergence: f64) -> f64 {
        let odds = -self.total().min(1.0).ln();
        2.0 + 1.0 / (divergence / (70.0 + 4.0 * odds) + self.total() / 26.0)
    }
}
