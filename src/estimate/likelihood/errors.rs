//! The covariance of a maximum.

use nalgebra::DMatrix;

use super::{Covariance, Maximum, PARAMETERS};
use crate::mest::{newton, sandwich};
use crate::model::Data;
use crate::{Noise, Result};

/// How the errors of a maximum are found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Errors {
    /// From the outer products of the samples' scores, at no further cost.
    OuterProducts,
    /// The same, but with the observed information among the rates, at two cheap passes.
    ObservedRates,
    /// From the observed information, at one pass for each free parameter.
    Observed,
    /// From the observed information and the scatter of the scores of batches this long; these
    /// hold even if the model does not.
    Sandwich(usize),
}

impl Maximum {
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
            let observed = among_free(&self.observed_information(data, errors)?);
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
    fn observed_information(&self, data: Data<'_>, errors: Errors) -> Result<DMatrix<f64>> {
        let (at, here) = &self.last;
        let mut information = here.information.clone();
        let last = if errors == Errors::ObservedRates { 1 } else { PARAMETERS };
        for (i, moved) in
            self.chart.coordinates.iter().filter(|moved| moved.start <= last).enumerate()
        {
            let (mut nearby, mut step) = (at.clone(), 1e-5);
            if let (Noise::Gaussian(sds), 2 | 3) = (&self.model.noise, moved.start) {
                // A step that a level on a large offset can still resolve.
                let j = moved.start - 2;
                step = (step * sds[j]).max(1e-12 * self.model.levels[j].abs()).min(sds[j])
                    / self.chart.unit;
            }
            nearby[i] += step;
            let model = self.chart.model(&nearby);
            // By symmetry, the cheap pass is enough for a rate: later columns give the rest of its.
            let totals = match moved.start {
                0 | 1 => model.totals::<2>(data)?.widened(),
                _ => model.totals(data)?,
            };
            information
                .set_column(i, &((&here.gradient - self.chart.gradient(&model, &totals)) / step));
        }
        information.fill_lower_triangle_with_upper_triangle();
        Ok(information)
    }

    /// The variance of the score, from the scatter among batches.
    fn scatter(&self, data: Data<'_>, batch: usize) -> Result<DMatrix<f64>> {
        let size = self.last.0.len();
        let mut meat = DMatrix::zeros(size, size);
        let batches = self.model.batches(data, batch)?;
        let degrees = batches.len() as f64 / (batches.len() as f64 - 1.0).max(1.0);
        for totals in &batches {
            let score = self.chart.gradient(&self.model, totals);
            meat.ger(degrees, &score, &score, 1.0);
        }
        Ok(meat)
    }
}
