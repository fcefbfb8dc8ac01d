//! The distributions behind intervals and tests.

use std::f64::consts::{PI, SQRT_2};

use crate::Result;
use crate::error::ensure;

/// The value below which a standard normal variable lies with probability `p`; NaN outside [0, 1].
fn normal_quantile(p: f64) -> f64 {
    let tail = p.min(1.0 - p);
    if tail == 0.0 {
        return f64::INFINITY.copysign(p - 0.5);
    }
    // The logarithm of the tail is concave, so Newton's method from this bound never overshoots.
    let mut z = (-2.0 * (2.0 * tail).ln()).sqrt().min(38.4);
    if !(tail > 0.0) {
        return f64::NAN;
    }
    for _ in 0..8 {
        let beyond = libm::erfc(z / SQRT_2) / 2.0;
        z += (beyond / tail).ln() * beyond / (-z * z / 2.0).exp() * (2.0 * PI).sqrt();
    }
    z.copysign(p - 0.5)
}

/// The half-width, in standard errors, of a two-sided interval with coverage `level`.
///
/// ```
/// let z = hidden_telegraph::mest::critical_value(0.95)?;
/// assert!((z - 1.959963984540054).abs() < 1e-14);
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
pub fn critical_value(level: f64) -> Result<f64> {
    ensure!(level > 0.0 && level < 1.0, Parameter, "level must lie between 0 and 1, not {level:?}");
    Ok(-normal_quantile((1.0 - level) / 2.0))
}

/// The same when the standard error is itself an estimate with `degrees` degrees of freedom:
/// Student's quantile by Fisher's expansion, within 0.2% at 95% from 5 degrees on.
pub(crate) fn student_critical_value(level: f64, degrees: f64) -> Result<f64> {
    let z = critical_value(level)?;
    let s = z * z;
    let terms = [
        (s + 1.0) / 4.0,
        ((5.0 * s + 16.0) * s + 3.0) / 96.0,
        (((3.0 * s + 19.0) * s + 17.0) * s - 15.0) / 384.0,
    ];
    Ok(z * (1.0 + terms.iter().rev().fold(0.0, |sum, term| (sum + term) / degrees)))
}

/// The probability that a chi-squared variable with `degrees` degrees of freedom exceeds `x`.
pub(crate) fn chi_squared_tail(x: f64, degrees: usize) -> f64 {
    if x <= 0.0 || x == f64::INFINITY {
        return f64::from(x <= 0.0);
    }
    // Every two degrees of freedom add one Poisson term.
    let (half, odd) = (x / 2.0, (degrees % 2) as f64);
    let term = |k: usize| {
        let power = k as f64 + odd / 2.0;
        (power * half.ln() - half - libm::lgamma(power + 1.0)).exp()
    };
    (odd * libm::erfc(half.sqrt()) + (0..degrees / 2).map(term).sum::<f64>()).clamp(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_invert_the_distribution() {
        for p in [1e-300, 1e-20, 1e-3, 0.2, 0.499, 0.5, 0.7, 0.999] {
            let back = libm::erfc(-normal_quantile(p) / SQRT_2) / 2.0;
            assert!((back / p - 1.0).abs() < 1e-12, "{p} came back as {back}");
        }
        assert_eq!(normal_quantile(0.0), f64::NEG_INFINITY);
        assert!(normal_quantile(1.1).is_nan() && normal_quantile(f64::NAN).is_nan());
    }

    #[test]
    fn student_values_match_the_table() {
        for (degrees, t) in [(5.0, 2.570582), (30.0, 2.042272)] {
            assert!((student_critical_value(0.95, degrees).unwrap() / t - 1.0).abs() < 2e-3);
        }
    }

    #[test]
    fn tails_match_the_table_of_five_percent_points() {
        for (degrees, x) in [(1, 3.841459), (2, 5.991465), (5, 11.070498), (100, 124.342113)] {
            assert!((chi_squared_tail(x, degrees) - 0.05).abs() < 1e-7);
        }
    }
}
