//! The long-run covariance of a stationary series.

use nalgebra::DMatrix;

use super::bandwidth::{for_blocks, for_persistence};
use super::linear::{columns, congruence, dot, scaled, semidefinite, sum_pairs};
use super::prewhiten::prewhiten;
use super::{Bandwidth, Kernel};
use crate::error::ensure;
use crate::{Error, Result, parallel};

/// The most columns, and the most columns times prewhitening lags.
pub(super) const MAX_COLUMNS: usize = 1000;
/// The weight at which R's sandwich cuts a window.
const NEGLIGIBLE: f64 = 1e-7;
/// A widened window is cut at this one, which takes a tenth of the lags.
const FAINT: f64 = 1e-5;

/// How to estimate a long-run covariance. The default is that of R's `sandwich::lrvar`, but for
/// `standardize`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LongRunOptions {
    /// The lag window.
    pub kernel: Kernel,
    /// Its width, or the rule that chooses it.
    pub bandwidth: Bandwidth,
    /// The order of a vector autoregression that is taken out first and put back last; 0 for none.
    pub prewhiten: usize,
    /// Choose the bandwidth as if every column had unit variance, so that units do not matter.
    pub standardize: bool,
}

impl Default for LongRunOptions {
    fn default() -> Self {
        let (kernel, bandwidth) = Default::default();
        Self { kernel, bandwidth, prewhiten: 1, standardize: true }
    }
}

impl LongRunOptions {
    /// The default with [`Bandwidth::Adaptive`]: the choice for standard errors.
    pub fn adaptive() -> Self {
        Self { bandwidth: Bandwidth::Adaptive, ..Self::default() }
    }

    /// Refuses what cannot work on `n` rows and `q` columns.
    pub(crate) fn check(&self, n: usize, q: usize) -> Result<()> {
        if let Bandwidth::Fixed(width) = self.bandwidth {
            let valid = width >= 0.0 && width.is_finite();
            ensure!(valid, Parameter, "bandwidth must be finite and not negative, not {width:?}");
        }
        ensure!(q > 0, Data, "the series has no columns");
        ensure!(n >= 2, Data, "a long-run covariance needs at least 2 rows (times), not {n}");
        let order = self.prewhiten;
        ensure!(
            q.saturating_mul(order.max(1)) <= MAX_COLUMNS,
            TooLarge,
            "{q} columns with prewhiten={order} are past the limit of {MAX_COLUMNS} columns times \
             lags; time must run down the rows"
        );
        let needed = order * (q + 1) + 2;
        ensure!(
            n >= needed,
            Data,
            "prewhiten={order} needs at least {needed} rows (times) for {q} columns, not {n}"
        );
        Ok(())
    }
}

/// A long-run covariance and the bandwidth behind it.
#[derive(Clone, Debug)]
pub struct LongRun {
    /// The sum of the autocovariances at all lags: `n` times the covariance of the column means.
    pub cov: DMatrix<f64>,
    /// The bandwidth used, in rows.
    pub bandwidth: f64,
}

/// Estimates the long-run covariance of the columns of `x`, whose rows are times.
///
/// Columns are demeaned, and the result is positive semi-definite. `x` is taken by value because
/// the work is done in its memory.
///
/// ```
/// use hidden_telegraph::mest::{Bandwidth, DMatrix, Kernel, LongRunOptions, long_run_cov};
///
/// let x = DMatrix::from_vec(4, 1, vec![3.0, 3.0, 1.0, 1.0]);
/// let (kernel, bandwidth) = (Kernel::Bartlett, Bandwidth::Fixed(2.0));
/// let options = LongRunOptions { kernel, bandwidth, prewhiten: 0, ..Default::default() };
/// // The variance is 1 and lag 1, with autocovariance 1/4, counts twice at half weight.
/// assert!((long_run_cov(x, &options)?.cov[(0, 0)] - 1.25).abs() < 1e-12);
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
pub fn long_run_cov(mut x: DMatrix<f64>, options: &LongRunOptions) -> Result<LongRun> {
    let (n, q) = x.shape();
    options.check(n, q)?;
    let sizes = parallel::map(x.as_mut_slice().chunks_mut(n).enumerate(), n * q, standardize)?;
    let (kernel, adaptive) = (options.kernel, options.bandwidth == Bandwidth::Adaptive);
    let persistent = if adaptive { for_persistence(kernel, &columns(&x)) } else { 0.0 };
    let colour = prewhiten(&mut x, options.prewhiten)?;
    let white: Vec<&[f64]> = columns(&x).iter().map(|all| &all[options.prewhiten..]).collect();

    let largest = sizes.iter().copied().fold(0.0, f64::max);
    let unit = |size: &f64| if options.standardize { 1.0 } else { size / largest };
    let units: Vec<f64> = sizes.iter().map(unit).collect();
    let chosen = options.bandwidth.choose(kernel, &white, &units, options.prewhiten)?;
    let least = if adaptive { for_blocks(kernel, &white)?.max(persistent) } else { 0.0 };
    let (bandwidth, sum) = if least > chosen {
        (least, kernel.sum(&white, least, FAINT)? * kernel.allowance(least / n as f64))
    } else {
        (chosen, kernel.sum(&white, chosen, NEGLIGIBLE)?)
    };
    let meat = semidefinite(sum / n as f64);
    let mut cov = scaled(&congruence(&colour, &meat), &sizes, &sizes);
    cov.fill_upper_triangle_with_lower_triangle();
    ensure!(
        cov.iter().all(|x| x.is_finite()),
        Data,
        "the covariance overflows; rescale the series"
    );
    Ok(LongRun { cov, bandwidth })
}

/// Gives a column zero mean and unit variance, and returns its standard deviation.
fn standardize((index, column): (usize, &mut [f64])) -> Result<f64> {
    // Measured from its first value, a constant column is exactly zero.
    let (origin, n) = (column[0], column.len() as f64);
    let spread = sum_pairs(column, column, |x, _| (x - origin).abs()) / n;
    if !spread.is_finite() {
        return Err(Error::Data(match column.iter().position(|x| !x.is_finite()) {
            Some(row) => format!("row {row}, column {index} is not finite: {}", column[row]),
            None => format!("column {index} overflows; rescale it"),
        }));
    }
    if spread < f64::MIN_POSITIVE {
        column.fill(0.0);
        return Ok(0.0);
    }
    let mean = sum_pairs(column, column, |x, _| x - origin) / n;
    let shrink = 1.0 / spread;
    column.iter_mut().for_each(|x| *x = (*x - origin - mean) * shrink);
    let sd = (dot(column, column) / n).sqrt();
    let shrink = 1.0 / sd;
    column.iter_mut().for_each(|x| *x *= shrink);
    Ok(sd * spread)
}
