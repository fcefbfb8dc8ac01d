//! Why a model that has been fitted may give no rates.

use super::options::FitOptions;
use crate::estimate::correlated::{CorrelatedFit, Verdict};
use crate::estimate::excerpt::{ladder, on_excerpt};
use crate::estimate::likelihood::Maximum;
use crate::estimate::plain::rivals::{self, gaussian_twin, independent_noise};
use crate::estimate::scales::scales;
use crate::estimate::survey::Survey;
use crate::model::Data;
use crate::{Model, Noise, Result, Sampling, Status};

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
/// Whatever the clearance, drift can pass for so few switches of a step under so many deviations.
const DRIFTLIKE: (f64, f64) = (60.0, 3.3);
/// The log-likelihood that two states must gain over Gaussian noise of the same spectrum. Below
/// the clearance that follows, it is twice that.
const OVER_TWIN: (f64, f64) = (4.0, 1.5);

const NO_SWITCHING: &str =
    "Nothing sets the trace apart from noise. Record for longer, or with less noise.";
const LIKE_CORRELATED_NOISE: &str = "Nothing sets the trace apart from correlated noise: the signal is too weak or \
    too short. Record for longer, or, if you know that the noise is white, use noise=\"white\".";
const ONLY_NOISE_CHANGES: &str = "The size of the noise changes, but there is no clear step between two levels. If \
    that is the signal, use noise=\"per_state\".";
const ONLY_TAILS: &str = "Single samples stray as far on one side as on the other, as in noise with heavy tails or \
    of changing size. No second level stands out.";
const ONLY_DRIFT: &str = "The baseline drifts, and nothing sets the rest apart from noise. Record for longer, or, if \
    you know that the noise is white, use noise=\"white\" with drift=True.";
const TOO_FAST: &str =
    "The dwells are too short for this sampling to resolve. Sample faster, with a wider filter.";

pub(super) type Objection = (Status, &'static str);

pub(super) fn to_correlated(
    found: &CorrelatedFit,
    survey: &Survey,
    options: &FitOptions,
) -> Option<Objection> {
    if found.verdict == Verdict::TooFast {
        return Some((Status::TooFast, TOO_FAST));
    }
    let model = found.model();
    let doubted = found.verdict == Verdict::NoSwitching
        || is_faint(&model, survey) && !is_vouched_for(options);
    doubted.then_some((Status::NoSwitching, LIKE_CORRELATED_NOISE))
}

/// A caller who names the noise or the levels knows that there is a signal.
fn is_vouched_for(options: &FitOptions) -> bool {
    options.noise.is_some() || options.levels.is_some()
}

fn is_faint(model: &Model, survey: &Survey) -> bool {
    let switches = model.chain().switches() * survey.seen as f64;
    model.clearance() < FAINT.0 * (FAINT.1 / switches).powf(0.25).clamp(1.0, 2.5)
}

/// To a model of samples whose drift has been subtracted. The noise often follows the baseline, as
/// shot noise does, and what is left of that passes for a faint signal.
pub(super) fn after_drift(
    model: &Model,
    survey: &Survey,
    options: &FitOptions,
) -> Option<Objection> {
    if is_vouched_for(options) {
        return None;
    }
    let objection = |message| (Status::NoSwitching, message);
    let only_noise = model.only_noise_changes().then_some(ONLY_NOISE_CHANGES);
    only_noise.or(is_faint(model, survey).then_some(ONLY_DRIFT)).map(objection)
}

pub(super) fn to_plain(
    top: &Maximum,
    data: Data<'_>,
    survey: &Survey,
    options: &FitOptions,
) -> Result<Option<Objection>> {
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
    let all_free = options.noise.is_none() && !fixed;
    let suspect = all_free && matches!(model.noise, Noise::Gaussian(_));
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
    let slow_and_weak =
        jumps < DRIFTLIKE.0 && model.step().abs() < DRIFTLIKE.1 * model.noise_sd()[0];
    let drifts = all_free && slow_and_weak && !matches!(model.noise, Noise::Binary(_));
    if (drifts || suspect && model.clearance() < CLEAR) && !beats_twin(model, data)? {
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
            Ok(as_if_gaussian(model, excerpt)? - gaussian_twin(model, excerpt)?)
        })?;
        if lead > needed * if size < total { 3.0 } else { 1.0 } {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The log-likelihood, less what counts gain by their shape alone.
fn as_if_gaussian(model: &Model, data: Data<'_>) -> Result<f64> {
    let loglik = model.totals::<0>(data)?.loglik;
    if model.noise != Noise::Counts {
        return Ok(loglik);
    }
    let survey = Survey::of(data.traces())?;
    let gaussian = Model { noise: Noise::Gaussian(model.noise_sd()), ..model.clone() };
    Ok(loglik - independent_noise(model, &survey) + independent_noise(&gaussian, &survey))
}
