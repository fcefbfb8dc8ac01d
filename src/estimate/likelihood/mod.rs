//! Maximum likelihood over any subset of a two-state model's six parameters, and its errors.

mod chart;
mod errors;

pub(crate) use errors::Errors;

use chart::Chart;
use nalgebra::{DMatrix, DVector};

use crate::filter::Totals;
use crate::mest::newton::{self, Quadratic, Safeguards};
use crate::model::Data;
use crate::{Model, Result};

/// The log-rates, a location for each state, and a log-scale for each state.
pub(crate) const PARAMETERS: usize = 6;
pub(crate) type Covariance = [[f64; PARAMETERS]; PARAMETERS];

const MAX_EVALUATIONS: usize = 100;
/// The least error probability or mean count.
pub(crate) const RAREST: f64 = 1e-12;

/// How the two states' values of one kind of parameter may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tie {
    Fixed,
    Shared,
    Each,
}

/// Which parameters are estimated.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Freedom {
    pub rates: Tie,
    /// Levels, mean counts or error probabilities.
    pub locations: Tie,
    pub scales: Tie,
    /// Limits on both rates, in the unit of the model's `dt`.
    pub bounds: Option<(f64, f64)>,
}

impl Freedom {
    /// The parameters that each coordinate of the search moves.
    fn coordinates(&self) -> Vec<std::ops::Range<usize>> {
        let mut coordinates = Vec::with_capacity(PARAMETERS);
        for (tie, first) in [(self.rates, 0), (self.locations, 2), (self.scales, 4)] {
            match tie {
                Tie::Fixed => {}
                Tie::Shared => coordinates.push(first..first + 2),
                Tie::Each => coordinates.extend([first..first + 1, first + 1..first + 2]),
            }
        }
        coordinates
    }
}

/// The moments of about `count` standardised residuals.
pub(crate) struct Shape {
    pub count: f64,
    pub skewness: f64,
    pub kurtosis: f64,
}

/// The top of the likelihood.
#[derive(Clone)]
pub(crate) struct Maximum {
    pub model: Model,
    /// Less any term that no parameter moves.
    pub loglik: f64,
    pub converged: bool,
    chart: Chart,
    /// The last place evaluated, a negligible step from `model`.
    last: (DVector<f64>, Quadratic),
    totals: Totals<PARAMETERS>,
}

/// Climbs from `start` until the squared distance to the top, in standard errors, is `tolerance`.
pub(crate) fn maximize(
    start: &Model,
    freedom: Freedom,
    data: Data<'_>,
    tolerance: f64,
) -> Result<Maximum> {
    let chart = Chart::new(start, freedom);
    let guards = Safeguards {
        bounds: chart.bounds(),
        longest_step: 1.5,
        tolerance,
        max_evaluations: MAX_EVALUATIONS,
        secant: true,
    };
    let mut totals = Totals::ZERO;
    let mut objective = |at: &DVector<f64>| {
        let model = chart.model(at);
        totals = chart.totals(&model, data)?;
        Ok(chart.project(&model, &totals))
    };
    let summit =
        newton::maximize(&mut objective, DVector::zeros(chart.coordinates.len()), &guards)?;
    let (model, loglik) = (chart.model(&summit.params), summit.value);
    Ok(Maximum { model, loglik, converged: summit.converged, chart, last: summit.last, totals })
}

impl Maximum {
    pub fn freedom(&self) -> Freedom {
        self.chart.freedom
    }

    /// The score statistic for letting the parameters move as `wider` allows.
    pub fn score_test(&self, wider: Freedom) -> f64 {
        let decrement = |at: &Quadratic| {
            newton::step(&at.information, &at.gradient).map_or(0.0, |step| step.dot(&at.gradient))
        };
        let model = self.chart.model(&self.last.0);
        decrement(&Chart::new(&model, wider).project(&model, &self.totals))
            - decrement(&self.last.1)
    }

    /// The shape of a state's Gaussian residuals `x`. It costs nothing, since the scores of level
    /// and noise are `x` and `x² − 1`.
    pub fn noise_shape(&self, state: usize) -> Shape {
        let (level, noise, information) = (2 + state, 4 + state, &self.totals.information);
        let count = information[level][level];
        Shape {
            count,
            skewness: information[level][noise] / count,
            kurtosis: information[noise][noise] / count + 1.0,
        }
    }

    /// Whether the noisier state's residuals look like two levels rather than one Gaussian.
    pub fn has_two_peaked_noise(&self) -> bool {
        let shape =
            self.noise_shape(usize::from(self.model.noise_sd()[1] > self.model.noise_sd()[0]));
        // This is three for a Gaussian, and one for two values.
        let blur = shape.kurtosis - shape.skewness.powi(2);
        blur < 3.0 - (3.0 * (24.0 / shape.count).sqrt()).max(0.7)
    }

    /// The larger relative error of the two rates, roughly; infinite if they are not determined.
    pub fn rate_error(&self) -> f64 {
        let rates = self.chart.coordinates.iter().take_while(|moved| moved.start < 2).count();
        let worst = |cov: DMatrix<f64>| (0..rates).map(|i| cov[(i, i)]).fold(0.0, f64::max).sqrt();
        newton::inverse(&self.last.1.information).map_or(f64::INFINITY, worst)
    }
}
