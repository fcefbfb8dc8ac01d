//! Maximum likelihood over any subset of a two-state model's six parameters, and its errors.

use nalgebra::{DMatrix, DVector};

use crate::filter::Totals;
use crate::mest::newton::{self, Quadratic, Safeguards};
use crate::mest::sandwich;
use crate::model::Data;
use crate::{Model, Noise, Result, Sampling};

/// The log-rates, a location for each state, and a log-scale for each state.
pub(crate) const PARAMETERS: usize = 6;
pub(crate) type Covariance = [[f64; PARAMETERS]; PARAMETERS];

const MAX_EVALUATIONS: usize = 100;
/// The search's range of rates per sample. Past the upper ends, samples are all but independent.
const SLOWEST: f64 = 1e-14;
const FASTEST_POINT: f64 = 5.0;
const FASTEST_INTEGRATED: f64 = 20.0;
/// Noise is not followed below this share of the step, or of the other state's noise: on a
/// noiseless or quantised level the likelihood would grow without end.
const QUIETEST: f64 = 1e-6;
const QUIETEST_OF_PAIR: f64 = 0.02;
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

/// Coordinates of order one around a model.
#[derive(Clone)]
struct Chart {
    origin: Model,
    freedom: Freedom,
    coordinates: Vec<std::ops::Range<usize>>,
    /// The unit of a Gaussian level.
    unit: f64,
}

impl Chart {
    fn new(origin: &Model, freedom: Freedom) -> Self {
        let [first, second] = origin.noise_sd();
        let unit = first.max(second).max(origin.step().abs() / 4.0);
        Self { origin: origin.clone(), freedom, coordinates: freedom.coordinates(), unit }
    }

    fn model(&self, at: &DVector<f64>) -> Model {
        let mut shift = [0.0; PARAMETERS];
        for (moved, &by) in self.coordinates.iter().zip(at) {
            shift[moved.clone()].fill(by);
        }
        let mut model = self.origin.clone();
        for j in 0..2 {
            model.rates[j] *= shift[j].exp();
            let location = shift[2 + j];
            match &mut model.noise {
                Noise::Gaussian(sds) => {
                    model.levels[j] += location * self.unit;
                    sds[j] *= shift[4 + j].exp();
                }
                Noise::Counts => model.levels[j] *= location.exp(),
                // Its parameters have a climb of their own; here only the rates can move.
                Noise::Correlated(_) => {}
                Noise::Binary(errors) => {
                    errors[j] /= errors[j] + (1.0 - errors[j]) / location.exp()
                }
            }
        }
        model
    }

    fn bounds(&self) -> Vec<(f64, f64)> {
        let model = &self.origin;
        let fastest =
            if model.sampling == Sampling::Point { FASTEST_POINT } else { FASTEST_INTEGRATED };
        let (slow, fast) = self.freedom.bounds.unwrap_or((0.0, f64::INFINITY));
        let rates = [slow, fast].map(|rate| rate.clamp(SLOWEST / model.dt, fastest / model.dt));
        let loudest = model.noise_sd()[0].max(model.noise_sd()[1]);
        let mut quietest = QUIETEST * loudest.max(model.step().abs());
        if self.freedom.scales == Tie::Each {
            quietest = quietest.max(QUIETEST_OF_PAIR * loudest);
        }
        let bound = |parameter: usize| match (parameter / 2, parameter % 2, &model.noise) {
            (0, j, _) => ((rates[0] / model.rates[j]).ln(), (rates[1] / model.rates[j]).ln()),
            (1, j, Noise::Counts) => ((RAREST / model.levels[j]).ln(), 30.0),
            (1, j, Noise::Binary(errors)) => {
                let odds = errors[j] / (1.0 - errors[j]);
                ((RAREST / odds).ln(), -(RAREST * odds).ln())
            }
            (1, ..) => (f64::MIN, f64::MAX),
            (_, j, _) => ((quietest / model.noise_sd()[j]).ln(), 10.0),
        };
        self.coordinates.iter().map(|moved| bound(moved.start)).collect()
    }

    fn totals(&self, model: &Model, data: Data<'_>) -> Result<Totals<PARAMETERS>> {
        match (self.freedom.locations, self.freedom.scales) {
            (Tie::Fixed, Tie::Fixed) => Ok(model.totals::<2>(data)?.widened()),
            _ => model.totals(data),
        }
    }

    /// The totals in this chart's coordinates.
    fn project(&self, model: &Model, totals: &Totals<PARAMETERS>) -> Quadratic {
        let mut gain = [1.0; PARAMETERS];
        let mut information = totals.information;
        for j in 0..2 {
            // Outer products vanish where samples sit exactly on a level, but curvature does not.
            let missing = match model.noise {
                Noise::Gaussian(sds) => {
                    gain[2 + j] = self.unit / sds[j];
                    -totals.score[4 + j]
                }
                _ => -totals.score[2 + j],
            };
            information[2 + j][2 + j] += missing.max(0.0);
        }
        let (moved, size) = (&self.coordinates, self.coordinates.len());
        let slope = |i: usize, _| moved[i].clone().map(|p| gain[p] * totals.score[p]).sum();
        let curvature = |i: usize, k: usize| {
            let row = |p: usize| {
                moved[k].clone().map(|q| gain[p] * gain[q] * information[p][q]).sum::<f64>()
            };
            moved[i].clone().map(row).sum()
        };
        Quadratic {
            value: totals.loglik,
            gradient: DVector::from_fn(size, slope),
            information: DMatrix::from_fn(size, size, curvature),
        }
    }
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

/// How the errors of a maximum are found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Errors {
    /// From the outer products of the samples' scores, at no further cost.
    OuterProducts,
    /// From the observed information, at one pass for each free parameter.
    Observed,
    /// From the observed information and the scatter of the scores of batches this long; these
    /// hold even if the model does not.
    Sandwich(usize),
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

    /// Whether the noisier state's residuals look like two levels rather than one Gaussian.
    ///
    /// The scores of its level and its noise are `x` and `x² − 1`, so their information gives the
    /// kurtosis less the squared skewness less one: two for a Gaussian, and zero for two values.
    pub fn has_two_peaked_noise(&self) -> bool {
        let state = usize::from(self.model.noise_sd()[1] > self.model.noise_sd()[0]);
        let (level, noise, information) = (2 + state, 4 + state, &self.totals.information);
        let count = information[level][level];
        let blur = (information[noise][noise] - information[level][noise].powi(2) / count) / count;
        blur < 2.0 - (3.0 * (24.0 / count).sqrt()).max(0.7)
    }

    /// The larger relative error of the two rates, roughly; infinite if they are not determined.
    pub fn rate_error(&self) -> f64 {
        let rates = self.chart.coordinates.iter().take_while(|moved| moved.start < 2).count();
        let worst = |cov: DMatrix<f64>| (0..rates).map(|i| cov[(i, i)]).fold(0.0, f64::max).sqrt();
        newton::inverse(&self.last.1.information).map_or(f64::INFINITY, worst)
    }

    /// The covariance of the six parameters, with Gaussian levels in units of the step. Parameters
    /// that are fixed, or at a bound, have none. NaN if the maximum is not a peak.
    pub fn covariance(&self, data: Data<'_>, errors: Errors) -> Result<Covariance> {
        let (at, outer) = (&self.last.0, &self.last.1.information);
        let bounds = self.chart.bounds();
        let free: Vec<usize> = (0..at.len()).filter(|&i| i < 2 || at[i] > bounds[i].0).collect();
        let among_free = |m: &DMatrix<f64>| {
            DMatrix::from_fn(free.len(), free.len(), |i, k| m[(free[i], free[k])])
        };
        let mut information = among_free(outer);
        if errors != Errors::OuterProducts {
            let observed = among_free(&self.observed_information(data)?);
            if newton::inverse(&observed).is_some() {
                information = observed;
            }
        }
        let mut cov = newton::inverse(&information);
        if let Errors::Sandwich(batch) = errors {
            cov = sandwich(&information, &among_free(&self.scatter(data, batch)?)).ok().or(cov);
        }
        let Some(cov) = cov else { return Ok([[f64::NAN; PARAMETERS]; PARAMETERS]) };

        let gaussian = matches!(self.model.noise, Noise::Gaussian(_));
        let unit = |p| {
            if gaussian && p / 2 == 1 { self.chart.unit / self.model.step().abs() } else { 1.0 }
        };
        let place = |p| free.iter().position(|&i| self.chart.coordinates[i].contains(&p));
        let entry =
            |p, q| place(p).zip(place(q)).map_or(0.0, |index| cov[index] * unit(p) * unit(q));
        Ok(std::array::from_fn(|p| std::array::from_fn(|q| entry(p, q))))
    }

    /// Minus the Hessian, by differences of the exact score.
    fn observed_information(&self, data: Data<'_>) -> Result<DMatrix<f64>> {
        let (at, here) = &self.last;
        let mut information = here.information.clone();
        for (i, moved) in self.chart.coordinates.iter().enumerate() {
            let (mut nearby, mut step) = (at.clone(), 1e-5);
            if let (Noise::Gaussian(sds), 2 | 3) = (&self.model.noise, moved.start) {
                // A step that a level on a large offset can still resolve.
                let j = moved.start - 2;
                step = (step * sds[j]).max(1e-12 * self.model.levels[j].abs()).min(sds[j])
                    / self.chart.unit;
            }
            nearby[i] += step;
            let model = self.chart.model(&nearby);
            let there = self.chart.project(&model, &self.chart.totals(&model, data)?);
            information.set_column(i, &((&here.gradient - there.gradient) / step));
        }
        Ok((&information + information.transpose()) / 2.0)
    }

    /// The variance of the score, from the scatter among batches.
    fn scatter(&self, data: Data<'_>, batch: usize) -> Result<DMatrix<f64>> {
        let size = self.last.0.len();
        let mut meat = DMatrix::zeros(size, size);
        let batches = self.model.batches(data, batch)?;
        let degrees = batches.len() as f64 / (batches.len() as f64 - 1.0).max(1.0);
        for totals in &batches {
            let score = self.chart.project(&self.model, totals).gradient;
            meat.ger(degrees, &score, &score, 1.0);
        }
        Ok(meat)
    }
}
