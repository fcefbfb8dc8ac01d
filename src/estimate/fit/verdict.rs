//! From a maximum to a result: its status, its errors and its words.

use super::misfit::Misfit;
use super::objection::{self, Objection};
use super::options::{FitOptions, NoiseKind};
use super::result::Fit;
use super::tails;
use crate::estimate::Status;
use crate::estimate::blocks;
use crate::estimate::cleanup::Cleanup;
use crate::estimate::correlated::CorrelatedFit;
use crate::estimate::likelihood::{Errors, Maximum, PARAMETERS, Tie};
use crate::estimate::plain::rivals::independent_noise;
use crate::estimate::survey::Survey;
use crate::model::Data;
use crate::{Model, Noise, Result, Sampling};

/// With this many samples and rates known this well, the outer products of the scores give the
/// observed information to a few percent, and save a pass for each parameter.
const LARGE: (usize, f64) = (200_000, 0.04);
/// From this clearance, so many samples of a state do the same for its level and noise.
const SURE_STATES: f64 = 12.0;
const SURE_LEVEL: f64 = 5000.0;

const NOT_CONVERGED: &str =
    "The optimiser stopped before it reached a maximum. Try fixing the levels or the noise.";

/// The relative error allowed for in the size of correlated noise.
const NOISE_ALLOWANCE: f64 = 0.02;
/// A sandwich takes batches of about this many switches, but at least this many batches.
const BATCH: (f64, usize) = (40.0, 16);

impl Fit {
    /// A result with no model yet.
    fn blank(noise: NoiseKind, loglik: f64, data: Data<'_>, survey: &Survey) -> Self {
        Self {
            status: Status::Ok,
            message: String::new(),
            findings: Vec::new(),
            model: None,
            noise,
            loglik,
            n_samples: survey.seen,
            n_traces: data.traces().count(),
            dt: 1.0,
            moments: [survey.mean, survey.sd()],
            covariance: [[f64::NAN; PARAMETERS]; PARAMETERS],
            cleanup: Cleanup::default(),
        }
    }

    fn judged(self, status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), ..self }
    }

    fn with_model(self, model: Model, converged: bool, misfit: Option<Misfit>) -> Self {
        let fit = Self { model: Some(model), ..self };
        match misfit {
            Some(misfit) => fit.judged(Status::NotTwoState, misfit.message()),
            None if converged && fit.covariance[0][0].is_finite() => fit,
            None => fit.judged(Status::NotConverged, NOT_CONVERGED),
        }
    }
}

fn batch_length(model: &Model, data: Data<'_>) -> usize {
    ((BATCH.0 / model.chain().switches()) as usize).min(data.len() / BATCH.1).max(1)
}

/// Whether so many samples clearly belong to each state that only the rates are in any doubt.
fn has_sure_levels(top: &Maximum) -> bool {
    let count = top.noise_shape(0).count.min(top.noise_shape(1).count);
    matches!(top.model.noise, Noise::Gaussian(_))
        && top.model.clearance() > SURE_STATES
        && count > SURE_LEVEL
}

fn noise_kind(model: &Model) -> NoiseKind {
    match model.noise {
        Noise::Counts => NoiseKind::Counts,
        Noise::Binary(_) => NoiseKind::Binary,
        _ if model.noise_sd()[0] != model.noise_sd()[1] => NoiseKind::PerState,
        _ => NoiseKind::White,
    }
}

/// A result with no rates, which describes the samples as independent noise.
pub(super) fn refused(
    top: &Maximum,
    (status, message): Objection,
    data: Data<'_>,
    survey: &Survey,
) -> Result<Fit> {
    let loglik = independent_noise(&top.model, survey) + top.model.unmoved(data)?;
    Ok(Fit::blank(noise_kind(&top.model), loglik, data, survey).judged(status, message))
}

pub(super) fn plain(
    top: Maximum,
    misfit: Option<Misfit>,
    data: Data<'_>,
    survey: &Survey,
    options: &FitOptions,
) -> Result<Fit> {
    if let Some(objection) = objection::to_plain(&top, data, survey, options)? {
        return refused(&top, objection, data, survey);
    }
    let (model, noise) = (&top.model, noise_kind(&top.model));
    let misfit = if misfit.is_some() { misfit } else { Misfit::of_dwells(model, data, options)? };
    let errors = match misfit {
        Some(_) => Errors::Sandwich(batch_length(model, data)),
        None if survey.seen >= LARGE.0 && top.rate_error() < LARGE.1 => Errors::OuterProducts,
        None if survey.seen >= LARGE.0 && has_sure_levels(&top) => Errors::ObservedRates,
        None => Errors::Observed,
    };
    let loglik = model.totals::<0>(data)?.loglik + model.unmoved(data)?;
    let mut fit = Fit::blank(noise, loglik, data, survey);
    fit.covariance = top.covariance(data, errors)?;
    fit.findings.push(describe(&top, noise));
    let mut fit = fit.with_model(top.model, top.converged, misfit);
    if options.levels.is_none() && options.noise_sd.is_none_or(|[a, b]| a == b) {
        order_states(&mut fit);
    }
    Ok(fit)
}

/// The result for single samples, from the maximum on the means of blocks of `size`.
pub(super) fn in_blocks(
    top: Maximum,
    size: usize,
    data: Data<'_>,
    survey: &Survey,
    options: &FitOptions,
) -> Result<Fit> {
    let mut fit = blocks::with(data.columns, size, |means| {
        plain(top, None, Data::even(means), &Survey::checked(means)?, options)
    })?;
    (fit.n_samples, fit.moments) = (survey.seen, [survey.mean, survey.sd()]);
    if let Some(model) = &mut fit.model {
        *model = tails::rescaled(model, (size as f64).recip());
        fit.loglik = model.totals::<0>(data)?.loglik;
        fit.findings = vec![format!(
            "The noise is not Gaussian and would pass for brief dwells, so the fit used means of {size} samples."
        )];
    }
    Ok(fit)
}

pub(super) fn correlated(
    found: &CorrelatedFit,
    data: Data<'_>,
    survey: &Survey,
    options: &FitOptions,
) -> Result<Fit> {
    let mut fit = Fit::blank(NoiseKind::Correlated, found.loglik, data, survey);
    if let Some((status, message)) = objection::to_correlated(found, survey, options) {
        return Ok(fit.judged(status, message));
    }
    let model = found.model();
    fit.findings.push(found.sentence());
    if options.noise_sd.is_some() {
        fit.findings
            .push("The given noise_sd describes independent samples, and was not used.".into());
    }
    let misfit = Misfit::of_dwells(&model, data, options)?;
    // The sandwich of each rate by itself: the scatter of its score over what the model expects.
    let mut widening = [1.0; 2];
    if misfit.is_some() {
        let traces: Vec<_> = data.traces().collect();
        let batches = model.batches::<2>(Data::even(&traces), batch_length(&model, data))?;
        widening = [0, 1].map(|p| {
            let scatter: f64 = batches.iter().map(|batch| batch.score[p].powi(2)).sum();
            (scatter / batches.iter().map(|batch| batch.information[p][p]).sum::<f64>()).sqrt()
        });
    }
    fit.covariance = [[0.0; PARAMETERS]; PARAMETERS];
    for j in 0..2 {
        for k in 0..2 {
            fit.covariance[j][k] = found.log_rates_cov[j][k] * widening[j] * widening[k];
        }
        fit.covariance[2 + j][2 + j] = (found.levels_se[j] / model.step()).powi(2);
        // The noise is measured on the samples between jumps, of which few are independent.
        let blocks =
            survey.seen as f64 * model.occupancy()[j] / found.instrument.block_size() as f64;
        fit.covariance[4 + j][4 + j] = 0.5 / blocks + NOISE_ALLOWANCE * NOISE_ALLOWANCE;
    }
    Ok(fit.with_model(model, found.converged, misfit))
}

fn describe(top: &Maximum, noise: NoiseKind) -> String {
    let sampling = match top.model.sampling {
        Sampling::Integrated => "Each sample is a mean over its interval",
        Sampling::Point => "Each sample sees one instant",
    };
    match (&top.model.noise, noise) {
        (Noise::Binary(_), _) if top.freedom().locations == Tie::Fixed => {
            "The samples take two values and show no readout errors.".into()
        }
        (Noise::Binary(errors), _) => {
            let [first, second] = errors.map(|error| 100.0 * error);
            format!(
                "The samples take two values; {first:.2}% of them are wrong in state 0 and {second:.2}% in state 1."
            )
        }
        (Noise::Counts, _) => "The samples are Poisson counts.".into(),
        (_, NoiseKind::PerState) => {
            format!("{sampling}, in white noise that depends on the level.")
        }
        _ => format!("{sampling}, in white noise."),
    }
}

/// Makes state 0 the lower one.
fn order_states(fit: &mut Fit) {
    let Some(model) = fit.model.as_mut().filter(|model| model.step() < 0.0) else { return };
    model.rates.reverse();
    model.levels.reverse();
    if let Noise::Gaussian(sds) = &mut model.noise {
        sds.reverse();
    }
    fit.covariance = std::array::from_fn(|p| std::array::from_fn(|q| fit.covariance[p ^ 1][q ^ 1]));
}
