//! The coordinates in which the likelihood is climbed.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::{Freedom, PARAMETERS, RAREST, Tie};
use crate::filter::Totals;
use crate::mest::newton::Quadratic;
use crate::model::Data;
use crate::{Model, Noise, Result};

/// Noise is not followed below this share of the step, or of the other state's noise: on a
/// noiseless or quantised level the likelihood would grow without end.
const QUIETEST: f64 = 1e-6;
const QUIETEST_OF_PAIR: f64 = 0.02;

/// Coordinates of order one around a model.
#[derive(Clone)]
pub(super) struct Chart {
    origin: Model,
    pub freedom: Freedom,
    pub coordinates: Vec<Range<usize>>,
    /// The unit of a Gaussian level.
    pub unit: f64,
}

impl Chart {
    pub fn new(origin: &Model, freedom: Freedom) -> Self {
        let [first, second] = origin.noise_sd();
        let unit = first.max(second).max(origin.step().abs() / 4.0);
        Self { origin: origin.clone(), freedom, coordinates: freedom.coordinates(), unit }
    }

    pub fn model(&self, at: &DVector<f64>) -> Model {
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

    pub fn bounds(&self) -> Vec<(f64, f64)> {
        let model = &self.origin;
        let [slowest, fastest] = model.sampling.rates_sought().map(|rate| rate / model.dt);
        let (slow, fast) = self.freedom.bounds.unwrap_or((0.0, f64::INFINITY));
        let rates = [slow, fast].map(|rate| rate.clamp(slowest, fastest));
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

    pub fn totals(&self, model: &Model, data: Data<'_>) -> Result<Totals<PARAMETERS>> {
        match (self.freedom.locations, self.freedom.scales) {
            (Tie::Fixed, Tie::Fixed) => Ok(model.totals::<2>(data)?.widened()),
            _ => model.totals(data),
        }
    }

    /// How far each of the observation's parameters moves with its coordinate.
    fn gains(&self, model: &Model) -> [f64; PARAMETERS] {
        let Noise::Gaussian(sds) = model.noise else { return [1.0; PARAMETERS] };
        [1.0, 1.0, self.unit / sds[0], self.unit / sds[1], 1.0, 1.0]
    }

    /// The score in this chart's coordinates.
    pub fn gradient(&self, model: &Model, totals: &Totals<PARAMETERS>) -> DVector<f64> {
        let gain = self.gains(model);
        let slope = |moved: &Range<usize>| moved.clone().map(|p| gain[p] * totals.score[p]).sum();
        DVector::from_vec(self.coordinates.iter().map(slope).collect())
    }

    /// The totals in this chart's coordinates.
    pub fn project(&self, model: &Model, totals: &Totals<PARAMETERS>) -> Quadratic {
        let (gain, mut information) = (self.gains(model), totals.information);
        for j in 0..2 {
            // Outer products vanish where samples sit exactly on a level, but curvature does not.
            let telling = if matches!(model.noise, Noise::Gaussian(_)) { 4 + j } else { 2 + j };
            information[2 + j][2 + j] += (-totals.score[telling]).max(0.0);
        }
        let size = self.coordinates.len();
        let mut curvature = DMatrix::zeros(size, size);
        for (i, rows) in self.coordinates.iter().enumerate() {
            for (k, columns) in self.coordinates.iter().enumerate() {
                let row = |p: usize| {
                    columns.clone().map(|q| gain[p] * gain[q] * information[p][q]).sum::<f64>()
                };
                curvature[(i, k)] = rows.clone().map(row).sum();
            }
        }
        Quadratic {
            value: totals.loglik,
            gradient: self.gradient(model, totals),
            information: curvature,
        }
    }
}
