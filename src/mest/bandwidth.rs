//! Rules that choose a kernel's bandwidth from the data.

use super::Kernel;
use super::linear::{dot, sum, sum_pairs};
use crate::{Error, Result, parallel};

/// Block means count as correlated from this many standard errors.
const SIGNIFICANT: f64 = 3.5;
const FEWEST_BLOCKS: usize = 32;
/// Past this lag-1 correlation, a small error in the prewhitening is a large one in the result.
const PERSISTENT: f64 = 0.6;

/// The lag at which a [`Kernel`]'s argument is one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Bandwidth {
    /// Andrews's (1991) rule, from a first-order autoregression of each column.
    #[default]
    Andrews,
    /// Andrews's rule, widened where one autoregression is likely to miss memory: if means of 2,
    /// 4, 8, ... rows are clearly correlated, as when a slow signal lies under fast noise, or if a
    /// column is so persistent that prewhitening has to guess most of the answer.
    ///
    /// A widened estimate is noisier, and is raised by a few times `bandwidth / n` so that normal
    /// 95% intervals keep their level.
    Adaptive,
    /// Newey and West's (1994) rule, from the first autocovariances of the sum of the columns.
    NeweyWest,
    /// This number of rows. Zero keeps lag 0 alone, for independent rows.
    Fixed(f64),
}

impl std::str::FromStr for Bandwidth {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "andrews" => Ok(Self::Andrews),
            "adaptive" => Ok(Self::Adaptive),
            "newey_west" => Ok(Self::NeweyWest),
            _ => Err(Error::Parameter(format!(
                "bandwidth must be 'andrews', 'adaptive', 'newey_west' or a number, not {name:?}"
            ))),
        }
    }
}

impl Bandwidth {
    /// The bandwidth for `columns`, which count as if multiplied by `units` and have lost
    /// `prewhitened` rows. [`Self::Adaptive`] is not widened here.
    pub(super) fn choose(
        self,
        kernel: Kernel,
        columns: &[&[f64]],
        units: &[f64],
        prewhitened: usize,
    ) -> Result<f64> {
        let n = columns[0].len();
        let work = n * columns.len();
        let chosen = match self {
            Self::Fixed(bandwidth) => bandwidth,
            Self::NeweyWest => newey_west(kernel, columns, units, prewhitened),
            Self::Andrews | Self::Adaptive => {
                let (mut curved, mut total) = (0.0, 0.0);
                let fits = parallel::map(columns.iter(), work, |x| Ok(autoregression(x)))?;
                for ((rho, variance), unit) in fits.into_iter().zip(units) {
                    let weight = (variance * (unit / (1.0 - rho)).powi(2)).powi(2);
                    if weight > 0.0 && weight.is_finite() {
                        curved += weight * curvature(kernel, rho).powi(2);
                        total += weight;
                    }
                }
                optimal(kernel, (curved / total).sqrt(), n)
            }
        };
        // Columns that do not vary give 0/0.
        Ok(if chosen.is_finite() { chosen } else { 0.0 })
    }
}

/// The least bandwidth for standardised columns, judged before they are prewhitened: what they
/// would need without it. Clipping an autoregression, as Huber's ψ does, lowers its lag-1
/// correlation more than its later ones, by too little to detect and too much to ignore.
pub(super) fn for_persistence(kernel: Kernel, columns: &[&[f64]]) -> f64 {
    let n = columns[0].len();
    let rho = columns.iter().map(|x| dot(x, &x[1..]) / n as f64).fold(0.0, f64::max);
    let needed = optimal(kernel, curvature(kernel, rho), n);
    if rho > PERSISTENT { needed.min(n as f64 / 50.0) } else { 0.0 }
}

/// The least bandwidth for the memory that block means of the columns show.
pub(super) fn for_blocks(kernel: Kernel, columns: &[&[f64]]) -> Result<f64> {
    let n = columns[0].len();
    let each =
        parallel::map(columns.iter(), n * columns.len(), |x| Ok(widest_over_blocks(kernel, x)))?;
    // With a window as wide as the series, a demeaned series sums to nothing.
    Ok(each.into_iter().fold(0.0, f64::max).min(n as f64 / 4.0))
}

/// The bandwidth of least mean squared error, given the spectrum's relative curvature at zero.
fn optimal(kernel: Kernel, curvature: f64, n: usize) -> f64 {
    let (constant, power) = match kernel {
        Kernel::Bartlett => (1.1447, 1.0 / 3.0),
        Kernel::Parzen => (2.6614, 0.2),
        Kernel::QuadraticSpectral => (1.3221, 0.2),
    };
    constant * (curvature * curvature * n as f64).powf(power)
}

/// That curvature for a first-order autoregression.
fn curvature(kernel: Kernel, rho: f64) -> f64 {
    let other = if kernel == Kernel::Bartlett { 1.0 + rho } else { 1.0 - rho };
    2.0 * rho / ((1.0 - rho) * other)
}

/// The slope and residual variance of a nearly centred series on its last value and a constant.
fn autoregression(x: &[f64]) -> (f64, f64) {
    let (first, last, pairs) = (x[0], x[x.len() - 1], (x.len() - 1) as f64);
    let (total, squares) = (sum(x), dot(x, x));
    let (past, present) = (total - last, total - first);
    let cross = dot(x, &x[1..]) - past * present / pairs;
    let rho = cross / (squares - last * last - past * past / pairs);
    (rho, (squares - first * first - present * present / pairs - rho * cross) / pairs)
}

fn widest_over_blocks(kernel: Kernel, column: &[f64]) -> f64 {
    let halved = |x: &[f64]| x.as_chunks().0.iter().map(|[a, b]| a + b).collect::<Vec<f64>>();
    let (mut blocks, mut width, mut widest) = (halved(column), 2.0, 0.0_f64);
    while blocks.len() >= FEWEST_BLOCKS {
        let cross = dot(&blocks, &blocks[1..]);
        // This standard error holds when the variance comes in bursts, as that of scores does.
        let error = sum_pairs(&blocks, &blocks[1..], |a, b| (a * b).powi(2)).sqrt();
        if cross > SIGNIFICANT * error {
            let rho = cross / dot(&blocks, &blocks);
            widest = widest.max(width * optimal(kernel, curvature(kernel, rho), blocks.len()));
        }
        (blocks, width) = (halved(&blocks), 2.0 * width);
    }
    widest
}

fn newey_west(kernel: Kernel, columns: &[&[f64]], units: &[f64], prewhitened: usize) -> f64 {
    let mut total = vec![0.0; columns[0].len()];
    for (column, unit) in columns.iter().zip(units) {
        total.iter_mut().zip(*column).for_each(|(total, x)| *total += unit * x);
    }
    let (growth, order) = match kernel {
        Kernel::Bartlett => (2.0 / 9.0, 1),
        Kernel::Parzen => (4.0 / 25.0, 2),
        Kernel::QuadraticSpectral => (2.0 / 25.0, 2),
    };
    let n = total.len() + prewhitened;
    let lags = if prewhitened > 0 { 3.0 } else { 4.0 } * (n as f64 / 100.0).powf(growth);
    let (mut level, mut moment) = (dot(&total, &total), 0.0);
    for lag in 1..=(lags as usize).min(total.len()) {
        let both_sides = 2.0 * dot(&total, &total[lag..]);
        level += both_sides;
        moment += (lag as f64).powi(order) * both_sides;
    }
    let bandwidth = optimal(kernel, moment / level, n);
    // For the triangle, their rule gives a whole number of lags.
    if kernel == Kernel::Bartlett { bandwidth.floor() + 1.0 } else { bandwidth }
}
