//! Where a sample that holds a jump looks so like any other that both samplings give the same
//! estimates. Then the dearer one is tried only at the end.

use crate::estimate::likelihood::{Maximum, Tie, maximize};
use crate::model::Data;
use crate::{Model, Noise, Result, Sampling};

/// In a trace this long, the two maxima are the same to a small part of their errors.
const LONG: usize = 200_000;

pub(super) fn applies(model: &Model) -> bool {
    let Noise::Gaussian([first, second]) = model.noise else { return false };
    let contrast = (model.step() / first).powi(2);
    first == second && contrast < 1.0 && contrast * model.chain().total() < 0.02
}

/// The likelier of a point-sampled maximum and the integrated one beside it.
pub(super) fn settle(mut top: Maximum, data: Data<'_>, tolerance: f64) -> Result<Maximum> {
    let other = as_integrated(&top);
    let loglik = other.totals::<0>(data)?.loglik;
    if loglik < top.loglik {
        return Ok(top);
    }
    if data.len() < LONG {
        return maximize(&other, top.freedom(), data, tolerance);
    }
    (top.model, top.loglik) = (other, loglik);
    Ok(top)
}

/// The integrated model with the spectrum of a point-sampled one. Averaging takes a little off the
/// signal's variance, which the noise makes up.
fn as_integrated(top: &Maximum) -> Model {
    let model = &top.model;
    let free = f64::from(top.freedom().scales != Tie::Fixed);
    let lost = free * model.step().abs() * (model.chain().switches() / 6.0).sqrt();
    let noise = Noise::Gaussian(model.noise_sd().map(|sd| sd.hypot(lost)));
    Model { noise, sampling: Sampling::Integrated, ..model.clone() }
}
