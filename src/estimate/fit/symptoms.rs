//! Signs that a model with independent noise does not describe the samples.

use crate::error::filled;
use crate::estimate::excerpt::on_excerpt;
use crate::estimate::likelihood::PARAMETERS;
use crate::estimate::plain::Sketch;
use crate::estimate::scales::{Scale, scales};
use crate::estimate::survey::Survey;
use crate::model::Data;
use crate::samples::borrowed;
use crate::{Model, Noise, Result, Sampling};

/// The least and the most samples whose residuals are examined.
const EXAMINED: (usize, usize) = (1 << 16, 1 << 19);
const SIGNIFICANT: f64 = 4.0;
/// The root of a harmless covariance, in steps: between blocks of up to eight samples, where it
/// betrays a filter, and between longer ones.
const HARMLESS: [f64; 2] = [0.012, 0.03];
/// Noise below this share of the step, and a correlation of the rates' scores that matters there.
const QUIET: f64 = 0.08;
const RUNS: f64 = 0.1;
/// A few edges cannot reach the usual significance, so a much higher correlation needs only this.
const FEW_RUNS: (f64, f64) = (2.0, 0.3);

/// Whether some sample lies further out than the noise would ever take it.
pub(super) fn has_outliers(model: &Model, survey: &Survey) -> bool {
    let (sds, reach) = (model.noise_sd(), (2.0 * (survey.seen as f64).ln()).sqrt() + 1.3);
    // A count's upper tail is longer than a Gaussian's.
    let skew = if model.noise == Noise::Counts { reach * reach / 5.0 } else { 0.0 };
    (0..2).all(|j| survey.lowest < model.levels[j] - reach * sds[j])
        || (0..2).all(|j| survey.highest > model.levels[j] + reach * sds[j] + skew)
}

/// Whether the model leaves a correlation that is both real and large enough to matter.
///
/// The residual is each sample's score for a shift of both levels. If the model is right, no
/// function of the past predicts it, however weak the signal; a filter, hum, drift or a third level
/// each make it predictable at some scale.
pub(super) fn is_coloured(sketch: &Sketch, data: Data<'_>) -> Result<bool> {
    let model = &sketch.best().model;
    if matches!(model.noise, Noise::Binary(_)) {
        return Ok(false);
    }
    let size = sketch.size.clamp(EXAMINED.0, EXAMINED.1);
    let units = if model.noise == Noise::Counts { [1.0; 2] } else { model.noise_sd() };
    let [low, high] = units.map(|unit| unit / model.step().abs());
    let shifts = score_scales(model, data, size, [0.0, 0.0, low, high, 0.0, 0.0])?;
    let matters = |(level, scale): (usize, &Scale)| {
        let harmless = HARMLESS[usize::from(level > 3)];
        scale.significance().abs() > SIGNIFICANT && scale.covariance().abs() > harmless * harmless
    };
    if shifts.iter().enumerate().any(matters) {
        return Ok(true);
    }
    // With hardly any noise, an integrated model explains each sample of a slow edge by jumps of
    // its own and leaves no residual. Then it is the scores of the rates that come in runs.
    if model.sampling == Sampling::Point || low.min(high) > QUIET {
        return Ok(false);
    }
    let jumps = score_scales(model, data, size, [1.0, 1.0, 0.0, 0.0, 0.0, 0.0])?;
    Ok(jumps.first().is_some_and(|scale| {
        let exceeds =
            |(errors, least)| scale.significance() > errors && scale.correlation() > least;
        exceeds((SIGNIFICANT, RUNS)) || exceeds(FEW_RUNS)
    }))
}

/// The scales, on an excerpt, of this weighted sum of the scores of the parameters.
fn score_scales(
    model: &Model,
    data: Data<'_>,
    size: usize,
    weights: [f64; PARAMETERS],
) -> Result<Vec<Scale>> {
    on_excerpt(data, size, |excerpt| {
        let mut scores = filled(0.0, excerpt.len())?;
        model.scores_into(excerpt, weights, &mut scores)?;
        let mut rest = &scores[..];
        let pieces: Vec<&[f64]> =
            excerpt.traces().filter_map(|trace| rest.split_off(..trace.len())).collect();
        scales(borrowed(&pieces).into_iter(), 0.0, 1.0)
    })
}
