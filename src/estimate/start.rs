//! A first model from moments alone, with no guess and no random choice.

use super::scales::{Scale, scales};
use super::survey::Survey;
use crate::model::Data;
use crate::{Model, Noise, Result, Sampling};

/// A start with too much noise is soon corrected; one with too little is not.
const LEAST_NOISE: f64 = 0.1;
const RAREST_STATE: f64 = 1e-3;

pub(crate) struct Start {
    /// Point-sampled, with one Gaussian noise level and rates per sample.
    pub model: Model,
    /// How far the trace's correlation stands out from independent noise, in standard errors.
    pub prominence: f64,
}

/// The covariance of neighbouring block means over the signal's variance, for a total rate of `x`
/// per block.
fn attenuation(x: f64) -> f64 {
    ((-x).exp_m1() / x).powi(2)
}

/// `survey` describes `data`, which must not be constant. Given `levels` are kept in their order.
pub(crate) fn start(data: Data<'_>, survey: &Survey, levels: Option<[f64; 2]>) -> Result<Start> {
    let scales = scales(data.traces(), survey.mean, survey.sd())?;
    let prominence = |&level: &usize| scales[level].prominence();
    let clearest = (0..scales.len()).max_by(|a, b| prominence(a).total_cmp(&prominence(b)));
    let clearest = clearest.filter(|level| prominence(level) > 0.0);
    let moments = clearest.map_or((0.5, 0.5, 0.0), |level| signal(&scales, level));
    let model = with_moments(moments, survey, levels);
    Ok(Start { model, prominence: clearest.as_ref().map_or(0.0, prominence) })
}

/// A start that takes the samples for two clear levels with brief dwells.
pub(crate) fn start_from_histogram(
    data: Data<'_>,
    survey: &Survey,
    levels: Option<[f64; 2]>,
) -> Result<Model> {
    let (mut cubes, gain) = (0.0, survey.sd().recip());
    for trace in data.traces() {
        trace.scan(0..trace.len(), |_, block| {
            cubes += block
                .iter()
                .filter(|z| !z.is_nan())
                .map(|z| ((z - survey.mean) * gain).powi(3))
                .sum::<f64>();
        })?;
    }
    Ok(with_moments((0.5, 0.8, cubes / survey.seen as f64), survey, levels))
}

/// The model whose signal has this total rate, share of the variance and skewness.
fn with_moments(
    (total, variance, skewness): (f64, f64, f64),
    survey: &Survey,
    levels: Option<[f64; 2]>,
) -> Model {
    let (mean, sd) = (survey.mean, survey.sd());
    let (high, levels) = match levels {
        Some(levels) => (((mean - levels[0]) / (levels[1] - levels[0])).clamp(0.02, 0.98), levels),
        None => {
            let high = (1.0 - skewness / skewness.hypot(2.0)) / 2.0;
            let high = high.clamp(RAREST_STATE, 1.0 - RAREST_STATE);
            let step = sd * (variance / (high * (1.0 - high))).sqrt();
            let (below, above) = (mean - high * step, mean + (1.0 - high) * step);
            (high, [below.max(survey.lowest), above.min(survey.highest)])
        }
    };
    let noise = (sd * (1.0 - variance).sqrt()).max(LEAST_NOISE * (levels[1] - levels[0]).abs());
    Model {
        rates: [total * high, total * (1.0 - high)],
        levels,
        noise: Noise::Gaussian([noise; 2]),
        dt: 1.0,
        sampling: Sampling::Point,
    }
}

/// The signal's total rate, its share of the variance and its skewness, from the scale where it
/// shows best and the scale where its correlation has faded.
fn signal(scales: &[Scale], level: usize) -> (f64, f64, f64) {
    let (near, block) = (scales[level], (1u64 << level) as f64);
    let kept = |far: usize| scales[far].covariance() / near.covariance();
    let far = (level + 1..scales.len()).find(|&far| !(kept(far) > 0.6));
    let (far, kept) = far.map_or((scales.len(), 0.5), |far| (far, kept(far).max(0.3)));
    let stretch = (1u64 << (far - level)) as f64;
    // The total rate per near block at which the far blocks keep that much, by bisection.
    let (mut low, mut high) = (0.1 / stretch, 1.5f64);
    for _ in 0..10 {
        let x = (low * high).sqrt();
        *(if attenuation(x * stretch) > kept * attenuation(x) { &mut low } else { &mut high }) = x;
    }
    let variance = (near.covariance() / attenuation(low)).clamp(1e-12, 0.99);
    let third = near.third_moment() / (attenuation(low) * (-low).exp());
    (low / block, variance, third / variance.powf(1.5))
}
