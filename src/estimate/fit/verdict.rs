//! From a maximum to a result: its status, its errors and its words.

use super::options::{FitOptions, NoiseKind};
use super::result::Fit;
use crate::estimate::Status;
use crate::estimate::excerpt::{ladder, on_excerpt};
use crate::estimate::likelihood::{Errors, Maximum, PARAMETERS, Tie};
use crate::estimate::plain::rivals::{beats_independent_noise, gaussian_twin, independent_noise};
use crate::estimate::survey::Survey;
use crate::model::Data;
use crate::{Model, Noise, Result, Sampling};

/// The highest rate per sample that can still be resolved.
const FASTEST: f64 = 2.5;
/// Above this clearance, Gaussian noise cannot pass for two states.
const CLEAR: f64 = 6.0;
/// The log-likelihood that two states must gain over Gaussian noise of the same spectrum.
const OVER_TWIN: f64 = 4.0;
/// With this many samples and rates known this well, the outer products of the scores give the
/// observed information to a few percent, and save a pass for each parameter.
const LARGE: (usize, f64) = (200_000, 0.04);

const NO_SWITCHING: &str =
    "Nothing sets the trace apart from noise. Record for longer, or with less noise.";
const LIKE_CORRELATED_NOISE: &str = "Nothing sets the trace apart from correlated noise: the signal is too weak or \
    too short. Record for longer, or, if you know that the noise is white, use noise=\"white\".";
const TOO_FAST: &str =
    "The dwells are too short for this sampling to resolve. Sample faster, with a wider filter.";
const NOT_CONVERGED: &str =
    "The optimiser stopped before it reached a maximum. Try fixing the levels or the noise.";

pub(super) fn plain(
    top: Maximum,
    data: Data<'_>,
    survey: &Survey,
    options: &FitOptions,
) -> Result<Fit> {
    let noise = match top.model.noise {
        Noise::Counts => NoiseKind::Counts,
        Noise::Binary(_) => NoiseKind::Binary,
        _ if top.model.noise_sd()[0] != top.model.noise_sd()[1] => NoiseKind::PerState,
        _ => NoiseKind::White,
    };
    let mut unmoved = 0.0;
    for trace in data.traces().filter(|trace| noise == NoiseKind::Counts && !trace.is_empty()) {
        unmoved += top.model.admit(trace)?;
    }
    let mut fit = Fit {
        status: Status::Ok,
        message: String::new(),
        findings: Vec::new(),
        model: None,
        noise,
        loglik: independent_noise(&top.model, survey) + unmoved,
        n_samples: survey.seen,
        n_traces: data.traces().count(),
        dt: 1.0,
        moments: [survey.mean, survey.sd()],
        covariance: [[f64::NAN; PARAMETERS]; PARAMETERS],
    };
    if let Some((status, message)) = objection(&top, data, survey, options)? {
        return Ok(Fit { status, message: message.into(), ..fit });
    }
    let large = survey.seen >= LARGE.0 && top.rate_error() < LARGE.1;
    fit.covariance =
        top.covariance(data, if large { Errors::OuterProducts } else { Errors::Observed })?;
    fit.loglik = top.model.totals::<0>(data)?.loglik + unmoved;
    if !top.converged || fit.covariance[0][0].is_nan() {
        (fit.status, fit.message) = (Status::NotConverged, NOT_CONVERGED.into());
    }
    fit.findings.push(describe(&top, noise));
    fit.model = Some(top.model);
    if options.levels.is_none() && options.noise_sd.is_none_or(|[a, b]| a == b) {
        order_states(&mut fit);
    }
    Ok(fit)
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
    let switches = beats_independent_noise(top, survey) || fixed && beats_either_state(top, data)?;
    if !switches {
        return Ok(Some((Status::NoSwitching, NO_SWITCHING)));
    }
    let fastest = match model.sampling {
        Sampling::Point => model.chain().total(),
        Sampling::Integrated => model.rates[0].max(model.rates[1]),
    };
    if fastest > FASTEST {
        return Ok(Some((Status::TooFast, TOO_FAST)));
    }
    let suspect = options.noise.is_none() && !fixed && matches!(model.noise, Noise::Gaussian(_));
    if suspect && clearance(model) < CLEAR && !beats_twin(model, data)? {
        return Ok(Some((Status::NoSwitching, LIKE_CORRELATED_NOISE)));
    }
    Ok(None)
}

/// The step in standard errors of the mean over the shorter dwell.
pub(super) fn clearance(model: &Model) -> f64 {
    let (sds, rates) = (model.noise_sd(), model.chain().rates);
    model.step().abs() / sds[0].max(sds[1]) / rates[0].max(rates[1]).sqrt()
}

/// Whether switching explains the data better than the model's own states do alone.
fn beats_either_state(top: &Maximum, data: Data<'_>) -> Result<bool> {
    let frozen = Model { rates: [1e-20; 2], ..top.model.clone() };
    Ok(top.freedom().rates != Tie::Fixed && top.loglik - frozen.totals::<0>(data)?.loglik > 12.0)
}

fn beats_twin(model: &Model, data: Data<'_>) -> Result<bool> {
    let total = data.len();
    for size in ladder(total) {
        let lead = on_excerpt(data, size, |excerpt| -> Result<f64> {
            Ok(model.totals::<0>(excerpt)?.loglik - gaussian_twin(model, excerpt)?)
        })?;
        if lead > OVER_TWIN * if size < total { 3.0 } else { 1.0 } {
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
