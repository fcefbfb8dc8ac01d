//! An M-estimate with its covariance, and what can be inferred from the two.

use std::fmt;

use nalgebra::{DMatrix, DVector};

use super::equation::Point;
use super::jacobian::Jacobian;
use super::linear::{SINGULAR, congruence, invert};
use super::long_run::MAX_COLUMNS;
use super::root::regular;
use super::{
    Bandwidth, Kernel, LongRunOptions, chi_squared_tail, critical_value, long_run_cov, newton,
};
use crate::error::ensure;
use crate::{Error, Result};

/// How to iterate, and how to estimate the covariance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// How Ψ, the long-run covariance of the terms, is estimated.
    pub long_run: LongRunOptions,
    /// The terms are the scores of a correct likelihood, so Ψ = −Φ: Le Cam's efficient case.
    pub efficient: bool,
    /// The most Newton steps before giving up.
    pub max_steps: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { long_run: LongRunOptions::adaptive(), efficient: false, max_steps: 100 }
    }
}

impl Options {
    pub(super) fn check_width(&self, q: usize) -> Result<()> {
        ensure!(q <= MAX_COLUMNS, TooLarge, "{q} parameters are past the limit of {MAX_COLUMNS}");
        Ok(())
    }

    pub(super) fn check_length(&self, n: usize, q: usize) -> Result<()> {
        ensure!(n > q, Data, "{q} parameters need more than {n} observations");
        if self.efficient { Ok(()) } else { self.long_run.check(n, q) }
    }
}

/// An estimate and its covariance. It prints as a summary.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// The estimate.
    pub params: DVector<f64>,
    /// Its covariance, `Φ⁻¹ΨΦ⁻ᵀ / n`.
    pub cov: DMatrix<f64>,
    /// Φ, the Jacobian of the mean of the terms.
    pub jacobian: DMatrix<f64>,
    /// Ψ, the long-run covariance of the terms.
    pub long_run_cov: DMatrix<f64>,
    /// The bandwidth behind Ψ; NaN in the efficient case.
    pub bandwidth: f64,
    /// The number of terms.
    pub n: usize,
    /// The number of Newton steps taken.
    pub steps: usize,
    /// The options used.
    pub options: Options,
}

impl Estimate {
    pub(super) fn new(
        params: DVector<f64>,
        at: Point,
        jacobian: Jacobian,
        steps: usize,
        options: &Options,
    ) -> Result<Self> {
        let (n, inverse) = (at.n(), regular(&jacobian, &at)?);
        let reach = jacobian.matrix.abs() * params.abs();
        ensure!(
            !jacobian.jumpy || (0..params.len()).any(|i| at.size(i) > 1e-10 * reach[i]),
            Numerical,
            "no convergence to a single root: every term vanishes near u = {:?}, as when a \
             regressor separates the outcomes",
            params.as_slice()
        );
        let (long_run_cov, bandwidth) = if options.efficient {
            let information = -(jacobian.matrix.transpose() + &jacobian.matrix) / 2.0;
            ensure!(
                newton::inverse(&information).is_some(),
                Numerical,
                "the efficient covariance needs the scores of a likelihood near its maximum, but \
                 the Jacobian is not negative definite at u = {:?}",
                params.as_slice()
            );
            (information, f64::NAN)
        } else {
            let meat = long_run_cov(at.terms, &options.long_run)?;
            (meat.cov, meat.bandwidth)
        };
        let cov = congruence(inverse, &long_run_cov) / n as f64;
        let (jacobian, options) = (jacobian.matrix, *options);
        Ok(Self { params, cov, jacobian, long_run_cov, bandwidth, n, steps, options })
    }

    /// The standard errors.
    pub fn se(&self) -> DVector<f64> {
        self.cov.diagonal().map(|variance| variance.max(0.0).sqrt())
    }

    /// An interval for each parameter, with coverage `level` in large samples.
    pub fn ci(&self, level: f64) -> Result<Vec<[f64; 2]>> {
        let half = self.se() * critical_value(level)?;
        Ok(self.params.iter().zip(&half).map(|(u, half)| [u - half, u + half]).collect())
    }

    /// Tests the hypothesis `restrictions · u = values`.
    pub fn wald(&self, restrictions: &DMatrix<f64>, values: &[f64]) -> Result<Wald> {
        Wald::new(&self.params, &self.cov, restrictions, values)
    }
}

/// The outcome of a Wald test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wald {
    /// Chi-squared under the hypothesis.
    pub statistic: f64,
    /// Its degrees of freedom: the number of restrictions.
    pub df: usize,
    /// The probability of a larger statistic under the hypothesis.
    pub p_value: f64,
}

impl Wald {
    pub(crate) fn new(
        params: &DVector<f64>,
        cov: &DMatrix<f64>,
        restrictions: &DMatrix<f64>,
        values: &[f64],
    ) -> Result<Self> {
        let (df, q, shape) = (values.len(), params.len(), restrictions.shape());
        ensure!(
            (1..=q).contains(&df) && shape == (df, q),
            Parameter,
            "a test takes 1 to {q} rows of {q} coefficients and a value for each row, not shape \
             {shape:?} and {df} values"
        );
        let finite = restrictions.iter().chain(values).all(|x| x.is_finite());
        ensure!(finite, Parameter, "the restrictions and their values must be finite");
        let gap = restrictions * params - DVector::from_column_slice(values);
        let precision = invert(&congruence(restrictions, cov), SINGULAR).ok_or_else(|| {
            Error::Numerical("the restrictions are redundant: their covariance is singular".into())
        })?;
        let statistic = gap.dot(&(precision * &gap));
        Ok(Self { statistic, df, p_value: chi_squared_tail(statistic, df) })
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.steps == 1 { "" } else { "s" };
        writeln!(
            out,
            "M-estimate from {} observations, {} Newton step{plural}",
            self.n, self.steps
        )?;
        writeln!(
            out,
            "{:6}{:>14}{:>14}{:>28}{:>9}",
            "", "estimate", "std. error", "95% interval", "p (= 0)"
        )?;
        let intervals = self.ci(0.95).map_err(|_| fmt::Error)?;
        for (j, (&se, [low, high])) in self.se().iter().zip(intervals).enumerate() {
            let (name, u) = (format!("u[{j}]"), self.params[j]);
            let p = chi_squared_tail((u / se).powi(2), 1);
            let [u, se, low, high] = [u, se, low, high].map(|x| to_precision(x, se));
            writeln!(out, "{name:6} {u:>13} {se:>13} {low:>13} {high:>13}{p:>9.4}")?;
        }
        if self.options.efficient {
            return write!(
                out,
                "Covariance: inverse information; no kernel, bandwidth or prewhitening"
            );
        }
        let LongRunOptions { kernel, bandwidth, prewhiten, .. } = self.options.long_run;
        let kernel = match kernel {
            Kernel::Bartlett => "Bartlett",
            Kernel::Parzen => "Parzen",
            Kernel::QuadraticSpectral => "quadratic spectral",
        };
        let rule = match bandwidth {
            Bandwidth::Andrews => "Andrews",
            Bandwidth::Adaptive => "adaptive Andrews",
            Bandwidth::NeweyWest => "Newey-West",
            Bandwidth::Fixed(_) => "given",
        };
        let whitening = if prewhiten == 0 { "no".into() } else { format!("VAR({prewhiten})") };
        let width = self.bandwidth;
        write!(
            out,
            "Sandwich: {kernel} kernel, bandwidth {width:.2} ({rule}), {whitening} prewhitening"
        )
    }
}

/// `x` down to the third digit of its standard error.
fn to_precision(x: f64, se: f64) -> String {
    let place = |x: f64| if x.is_normal() { x.abs().log10().floor() as i32 } else { 0 };
    let last = if se > 0.0 { place(se) - 2 } else { place(x) - 5 };
    if (-9..=0).contains(&last) {
        format!("{x:.*}", -last as usize)
    } else {
        format!("{x:.*e}", (place(x) - last).clamp(0, 15) as usize)
    }
}
