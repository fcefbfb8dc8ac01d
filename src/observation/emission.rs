//! The law of a sample given one state.

/// A log-density that is at most quadratic: `constant + x (linear + quadratic · x)` in
/// `x = (z − mean) · gain`. For each law here, `x` is also the score of the location parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Emission {
    pub mean: f64,
    pub gain: f64,
    pub constant: f64,
    pub linear: f64,
    pub quadratic: f64,
    /// The variance of `x`.
    variance: f64,
}

/// `ln √(2π)`.
pub(crate) const LN_ROOT_TAU: f64 = 0.918_938_533_204_672_8;

impl Emission {
    /// The location parameter is the mean in units of `sd`, and the scale parameter `ln sd`.
    pub fn gaussian(mean: f64, sd: f64) -> Self {
        let constant = -LN_ROOT_TAU - sd.ln();
        Self { mean, gain: 1.0 / sd, constant, linear: 0.0, quadratic: -0.5, variance: 1.0 }
    }

    /// Counts, less the term `ln z!` that no parameter moves. The location is `ln mean`.
    pub fn poisson(mean: f64) -> Self {
        let linear = mean.ln();
        Self {
            mean,
            gain: 1.0,
            constant: mean * (linear - 1.0),
            linear,
            quadratic: 0.0,
            variance: mean,
        }
    }

    /// A readout that shows `wrong` with probability `error`, and otherwise `right`. The location
    /// is the log-odds of an error.
    pub fn readout(right: f64, wrong: f64, error: f64) -> Self {
        let linear = (error / (1.0 - error)).ln();
        Self {
            mean: right + error * (wrong - right),
            gain: 1.0 / (wrong - right),
            constant: (-error).ln_1p() + error * linear,
            linear,
            quadratic: 0.0,
            variance: error * (1.0 - error),
        }
    }

    /// The lesser Kullback–Leibler divergence between two laws of one family.
    pub fn divergence([first, second]: &[Self; 2]) -> f64 {
        let one_way =
            |truth: &Self, other: &Self| truth.expected_under(truth) - other.expected_under(truth);
        one_way(first, second).min(one_way(second, first)).max(0.0)
    }

    fn expected_under(&self, truth: &Self) -> f64 {
        let x = (truth.mean - self.mean) * self.gain;
        let variance = truth.variance * (self.gain / truth.gain).powi(2);
        self.constant + self.linear * x + self.quadratic * (x * x + variance)
    }
}
