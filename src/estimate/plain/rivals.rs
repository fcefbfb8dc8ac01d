//! Noise with no switching at all, which a two-state model has to beat.

use crate::estimate::likelihood::Maximum;
use crate::estimate::survey::Survey;
use crate::model::Data;
use crate::observation::emission::LN_ROOT_TAU;
use crate::{Model, Noise, Result, Sampling};

/// The greatest log-likelihood of one state with the model's kind of noise, less the same terms as
/// the model's own.
pub(crate) fn independent_noise(model: &Model, survey: &Survey) -> f64 {
    let per_sample = match model.noise {
        Noise::Counts => survey.mean * (survey.mean.ln() - 1.0),
        Noise::Binary(_) => {
            let share = (survey.mean - survey.lowest) / survey.range();
            share * share.ln() + (1.0 - share) * (-share).ln_1p()
        }
        _ => -LN_ROOT_TAU - survey.sd().ln() - 0.5,
    };
    per_sample * survey.seen as f64
}

/// The log-likelihood that two states gain over independent noise.
pub(crate) fn gain(top: &Maximum, survey: &Survey) -> f64 {
    top.loglik - independent_noise(&top.model, survey)
}

/// The gain that independent noise gives by chance in about one trace of a thousand, or fewer.
pub(crate) fn needed(survey: &Survey) -> f64 {
    let samples = survey.seen as f64;
    (5.0 + 0.7 * samples.ln()).min(12.0) + 30.0 / (samples - 2.0)
}

/// The log-likelihood of Gaussian noise with the model's mean and spectrum, by a Kalman filter.
pub(crate) fn gaussian_twin(model: &Model, data: Data<'_>) -> Result<f64> {
    let ([low, high], total) = (model.occupancy(), model.chain().total());
    let (unit, sds) = (model.step().abs(), model.noise_sd());
    let mean = low * model.levels[0] + high * model.levels[1];
    let decay = (-total).exp();
    let (at_zero, signal) = match model.sampling {
        Sampling::Point => (1.0, 1.0),
        Sampling::Integrated => (
            2.0 * (total + (-total).exp_m1()) / (total * total),
            ((-total).exp_m1() / total).powi(2) / decay,
        ),
    };
    let noise = low * (sds[0] / unit).powi(2) + high * (sds[1] / unit).powi(2);
    let white = (noise + low * high * (at_zero - signal)).max(0.01 * noise);
    let signal = low * high * signal;

    let mut loglik = 0.0;
    for trace in data.traces() {
        let (mut level, mut doubt) = (0.0, signal);
        // Between gaps the doubt settles, and with it the gain and the density's constant.
        let (mut settled, mut precision, mut constant) = (f64::NAN, 0.0, 0.0);
        trace.scan(0..trace.len(), |_, block| {
            for &z in block {
                let mut left = doubt;
                if !z.is_nan() {
                    if !((doubt - settled).abs() <= 1e-9 * doubt) {
                        (settled, precision) = (doubt, (doubt + white).recip());
                        constant = 0.5 * precision.ln() - LN_ROOT_TAU - unit.ln();
                    }
                    let miss = (z - mean) / unit - level;
                    loglik += constant - 0.5 * precision * miss * miss;
                    level += settled * precision * miss;
                    left = settled * precision * white;
                }
                (level, doubt) = (decay * level, signal + decay * decay * (left - signal));
            }
        })?;
    }
    Ok(loglik)
}
