//! What replications say about an estimator, and how surely.

use super::Draw;
use crate::Result;
use crate::error::ensure;
use crate::mest::critical_value;

/// The relative error of [`Model::fisher_information`](crate::Model::fisher_information).
const BOUND_ERROR: f64 = 0.005;

/// A figure and its Monte Carlo standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measured {
    /// The figure.
    pub value: f64,
    /// Its standard error over repeated studies.
    pub se: f64,
}

/// How well one rate was estimated at one time, among the replications that gave an estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Performance {
    /// The replications that gave none.
    pub failed: usize,
    /// The mean error.
    pub bias: Measured,
    /// The root of the mean squared error.
    pub rmse: Measured,
    /// The Cramér–Rao bound over the mean squared error.
    pub efficiency: Measured,
    /// The share of intervals, a normal quantile of standard errors wide each way, that hold the
    /// truth. A missing standard error counts as a miss.
    pub coverage: Measured,
}

/// One estimator's results for one rate.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// One for each time.
    pub at: Vec<Performance>,
    /// The least-squares slope of log RMSE on log time: −½ for a √T-consistent estimator.
    pub slope: Measured,
}

/// Judges `draws`, which hold a row of `times.len()` for each replication, against `truth`.
///
/// `bound` is each rate's least variance at time 1, and `level` the intervals' confidence.
pub fn summarize(
    draws: &[Draw],
    times: &[f64],
    truth: [f64; 2],
    bound: [f64; 2],
    level: f64,
) -> Result<[Summary; 2]> {
    let (width, critical) = (times.len(), critical_value(level)?);
    let whole = width > 0 && draws.len().is_multiple_of(width);
    ensure!(whole, Parameter, "{} draws do not make rows of {width}", draws.len());
    Ok([0, 1].map(|p| {
        let performance = |k: usize| {
            let column = draws.iter().skip(k).step_by(width);
            let errors = column.map(|[rates, se]| (rates[p] - truth[p], se[p]));
            judge(errors, bound[p] / times[k], critical)
        };
        let at: Vec<_> = (0..width).map(performance).collect();
        let slope = slope(draws, times, &at, |[rates, _]| rates[p] - truth[p]);
        Summary { at, slope }
    }))
}

fn judge(
    errors: impl Iterator<Item = (f64, f64)> + Clone,
    bound: f64,
    critical: f64,
) -> Performance {
    let given = errors.clone().filter(|(error, _)| error.is_finite());
    let square = mean(given.clone().map(|(error, _)| error * error));
    let (rmse, efficiency) = (square.value.sqrt(), bound / square.value);
    Performance {
        failed: errors.count() - given.clone().count(),
        bias: mean(given.clone().map(|(error, _)| error)),
        rmse: Measured { value: rmse, se: square.se / (2.0 * rmse) },
        efficiency: Measured {
            value: efficiency,
            se: efficiency * (square.se / square.value).hypot(BOUND_ERROR),
        },
        coverage: mean(given.map(|(error, se)| f64::from(error.abs() <= critical * se))),
    }
}

fn mean(values: impl Iterator<Item = f64> + Clone) -> Measured {
    let count = values.clone().count() as f64;
    let value = values.clone().sum::<f64>() / count;
    let variance = values.map(|x| (x - value).powi(2)).sum::<f64>() / (count - 1.0);
    Measured { value, se: (variance / count).sqrt() }
}

/// A replication's errors at different times are correlated, so the slope's error comes from each
/// replication's influence on it.
fn slope(
    draws: &[Draw],
    times: &[f64],
    at: &[Performance],
    error: impl Fn(&Draw) -> f64,
) -> Measured {
    let usable: Vec<usize> = (0..at.len()).filter(|&k| at[k].rmse.value > 0.0).collect();
    let centre = mean(usable.iter().map(|&k| times[k].ln())).value;
    let offset = |k: usize| times[k].ln() - centre;
    let spread: f64 = usable.iter().map(|&k| offset(k).powi(2)).sum();
    let replications = draws.len() / times.len();
    let influence = |row: &[Draw]| {
        let term = |&k: &usize| {
            let excess = (error(&row[k]) / at[k].rmse.value).powi(2) - 1.0;
            offset(k) * excess / (2 * (replications - at[k].failed)) as f64
        };
        usable.iter().map(term).filter(|term| term.is_finite()).sum::<f64>().powi(2)
    };
    Measured {
        value: usable.iter().map(|&k| offset(k) * at[k].rmse.value.ln()).sum::<f64>() / spread,
        se: draws.chunks(times.len()).map(influence).sum::<f64>().sqrt() / spread,
    }
}
