//! From a maximum to a result: its status, its errors and its words.

use super::misfit::Misfit;
use super::options::{FitOptions, NoiseKind};
use super::result::Fit;
use super::tails;
use crate::estimate::Status;
use crate::estimate::blocks;
use crate::estimate::cleanup::Cleanup;
use crate::estimate::correlated::{CorrelatedFit, Verdict};
use crate::estimate::excerpt::{ladder, on_excerpt};
use crate::estimate::likelihood::{Errors, Maximum, PARAMETERS, Tie};
use crate::estimate::plain::rivals::{self, gaussian_twin, independent_noise};
use crate::estimate::scales::scales;
use crate::estimate::survey::Survey;
use crate::model::Data;
use crate::{Model, Noise, Result, Sampling};

/// The highest rate per sample that can still be resolved.
const FASTEST: f64 = 2.5;
/// Above this total rate, independent noise of the right shape would fit as well.
/// A trace needs so many samples to show its correlation.
const HASTY: (f64, usize) = (2.0, 300);
const FEWEST_JUMPS: f64 = 0.2;
/// A state may be a tail of the noise from this rate, if the other rate is within this share of it.
const FLEETING: (f64, f64) = (0.7, 0.2);
/// It is one if its mirror image loses less than this share of its gain.
const MIRRORED: f64 = 0.8;
/// From this clearance, and that much more over the number of switches, a step is real even if the
/// change of the noise is greater.
const SURE_STEP: (f64, f64) = (2.0, 50.0);
/// Above this clearance, Gaussian noise cannot pass for two states.
const CLEAR: f64 = 6.0;
/// Below this one, the slight skew of correlated noise can: that of a signal faster than the filter.
/// With fewer switches than the second number, chance can too, and the bar rises.
const FAINT: (f64, f64) = (3.0, 100.0);
/// The log-likelihood that two states must gain over Gaussian noise of the same spectrum. Below
/// the clearance that follows, it is twice that.
const OVER_TWIN: (f64, f64) = (4.0, 1.5);
/// With this many samples and rates known this well, the outer products of the scores give the
/// observed information to a few percent, and save a pass for each parameter.
const LARGE: (usize, f64) = (200_000, 0.04);
/// So many samples of a state do the same for its level and noise.
const SURE_LEVEL: f64 = 5000.0;

const NO_SWITCHING: &str =
    "Nothing sets the trace apart from noise. Record for longer, or with less noise.";
const LIKE_CORRELATED_NOISE: &str = "Nothing sets the trace apart from correlated noise: the signal is too weak or \
    too short. Record for longer, or, if you know that the noise is white, use noise=\"white\".";
const ONLY_NOISE_CHANGES: &str = "The size of the noise changes, but there is no clear step between two levels. If \
    that is the signal, use noise=\"per_state\".";
const ONLY_TAILS: &str = "Single samples stray as far on one side as on the other, as in noise with heavy tails or \
    of changing size. No second level stands out.";
const TOO_FAST: &str =
    "The dwells are too short for this sampling to resolve. Sample faster, with a wider filter.";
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
        && top.model.clearance() > 2.0 * CLEAR
        && count > SURE_LEVEL
}

pub(super) fn plain(
    top: Maximum,
    misfit: Option<Misfit>,
    data: Data<'_>,
    survey: &Survey,
    options: &FitOptions,
) -> Result<Fit> {
    let model = &top.model;
    let noise = match model.noise {
        Noise::Counts => NoiseKind::Counts,
        Noise::Binary(_) => NoiseKind::Binary,
        _ if model.noise_sd()[0] != model.noise_sd()[1] => NoiseKind::PerState,
        _ => NoiseKind::White,
    };
    let unmoved = model.unmoved(data)?;
    let mut fit = Fit::blank(noise, independent_noise(model, survey) + unmoved, data, survey);
    if let Some((status, message)) = objection(&top, data, survey, options)? {
        return Ok(fit.judged(status, message));
    }
    let misfit = if misfit.is_some() { misfit } else { Misfit::of_dwells(model, data, options)? };
    let errors = match misfit {
        Some(_) => Errors::Sandwich(batch_length(model, data)),
        None if survey.seen >= LARGE.0 && top.rate_error() < LARGE.1 => Errors::OuterProducts,
        None if survey.seen >= LARGE.0 && has_sure_levels(&top) => Errors::ObservedRates,
        None => Errors::Observed,
    };
    fit.covariance = top.covariance(data, errors)?;
    fit.loglik = model.totals::<0>(data)?.loglik + unmoved;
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
    if found.verdict == Verdict::TooFast {
        return Ok(fit.judged(Status::TooFast, TOO_FAST));
    }
    let model = found.model();
    let vouched = options.noise.is_some() || options.levels.is_some();
    let switches = model.chain().switches() * survey.seen as f64;
    let faint = model.clearance() < FAINT.0 * (FAINT.1 / switches).powf(0.25).clamp(1.0, 2.5);
    if found.verdict == Verdict::NoSwitching || faint && !vouched {
        return Ok(fit.judged(Status::NoSwitching, LIKE_CORRELATED_NOISE));
    }
    fit.findings.push(found.sentence());
    if options.noise_sd.is_some() {
        fit.findings
            .push("The given noise_sd describes independent samples, and was not used.".into());
    }
    let misfit = Misfit::of_dwells(&model, data, options)?;
    // The sandwich of each rate by itself: the scatter of its score over what the model expects.
    let mut widening = [1.0; 2];
    if misfit.is_some() {
        let batches = model.batches::<2>(data, batch_length(&model, data))?;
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

/// Why there are no rates to give, if there are none.
fn objection(
    top: &Maximum,
    data: Data<'_>,
    survey: &Survey,
    options: &FitOptions,
) -> Result<Option<(Status, &'static str)>> {
    let model = &top.model;
    // A wrong fixed level or noise is no evidence against switching.
    let fixed = options.levels.is_some() || options.noise_sd.is_some();
    let needed = rivals::needed(survey);
    let switches =
        rivals::gain(top, survey) > needed || fixed && gain_over_either_state(top, data)? > needed;
    // Pooled traces at different heights fit two states with no jump between them.
    let jumps = model.chain().switches() * data.len() as f64;
    if !switches || jumps < FEWEST_JUMPS {
        return Ok(Some((Status::NoSwitching, NO_SWITCHING)));
    }
    let suspect = options.noise.is_none() && !fixed && matches!(model.noise, Noise::Gaussian(_));
    if suspect && is_a_tail(top, data, survey)? {
        return Ok(Some((Status::NoSwitching, ONLY_TAILS)));
    }
    let fastest = match model.sampling {
        Sampling::Point => model.chain().total(),
        Sampling::Integrated => model.rates[0].max(model.rates[1]),
    };
    let hasty = model.chain().total() > HASTY.0 && survey.seen >= HASTY.1;
    if fastest > FASTEST || hasty && !is_correlated(data, survey)? {
        // A few chance outliers make a state that never lasts, too.
        let sure = fixed || rivals::gain(top, survey) > 2.0 * needed;
        return Ok(Some(if sure {
            (Status::TooFast, TOO_FAST)
        } else {
            (Status::NoSwitching, NO_SWITCHING)
        }));
    }
    let sure_step = model.clearance() > SURE_STEP.0 + SURE_STEP.1 / jumps;
    if suspect && model.only_noise_changes() && !sure_step {
        return Ok(Some((Status::NoSwitching, ONLY_NOISE_CHANGES)));
    }
    if suspect && model.clearance() < CLEAR && !beats_twin(model, data)? {
        return Ok(Some((Status::NoSwitching, LIKE_CORRELATED_NOISE)));
    }
    Ok(None)
}

/// Whether a rare state that hardly lasts would do nearly as well on the other side of the mean.
fn is_a_tail(top: &Maximum, data: Data<'_>, survey: &Survey) -> Result<bool> {
    let model = &top.model;
    let [slow, fast] = [f64::min, f64::max].map(|outer| outer(model.rates[0], model.rates[1]));
    if fast < FLEETING.0 || slow > FLEETING.1 * fast {
        return Ok(false);
    }
    let levels = model.levels.map(|level| 2.0 * survey.mean - level);
    let lost = top.loglik - Model { levels, ..model.clone() }.totals::<0>(data)?.loglik;
    Ok(lost < MIRRORED * rivals::gain(top, survey))
}

fn is_correlated(data: Data<'_>, survey: &Survey) -> Result<bool> {
    let scales = scales(data.traces(), survey.mean, survey.sd())?;
    Ok(scales.first().is_some_and(|scale| scale.prominence() > 4.0))
}

/// The log-likelihood that switching gains over staying in one of the model's own states.
fn gain_over_either_state(top: &Maximum, data: Data<'_>) -> Result<f64> {
    let frozen = Model { rates: [1e-20; 2], ..top.model.clone() };
    Ok(top.loglik - frozen.totals::<0>(data)?.loglik)
}

fn beats_twin(model: &Model, data: Data<'_>) -> Result<bool> {
    let total = data.len();
    let needed = OVER_TWIN.0 * if model.clearance() < OVER_TWIN.1 { 2.0 } else { 1.0 };
    for size in ladder(total) {
        let lead = on_excerpt(data, size, |excerpt| -> Result<f64> {
            Ok(model.totals::<0>(excerpt)?.loglik - gaussian_twin(model, excerpt)?)
        })?;
        if lead > needed * if size < total { 3.0 } else { 1.0 } {
            return Ok(true);
        }
    }
    Ok(false)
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
