//! Which law the samples follow: a two-valued readout, counts, or Gaussian noise.

use super::options::{FitOptions, NoiseKind};
use crate::error::ensure;
use crate::estimate::excerpt::on_excerpt;
use crate::estimate::likelihood::{Freedom, Maximum, RAREST, Tie, maximize};
use crate::estimate::plain::{Law, Search, Sketch, price, tolerance};
use crate::estimate::survey::{Survey, every};
use crate::model::Data;
use crate::{Model, Noise, Result, Samples};

/// Above this, counts are as good as Gaussian with a noise level for each state.
const MANY_COUNTS: f64 = 500.0;
/// A narrower Gaussian would give one whole number a density above one.
const NARROWEST: f64 = 0.45;

/// The search that suits the data and the options, and its sketch.
pub(super) fn choose(
    data: Data<'_>,
    survey: &Survey,
    options: &FitOptions,
) -> Result<(Search, Sketch)> {
    let traces: Vec<&dyn Samples> = data.traces().collect();
    let ends = [survey.lowest, survey.highest];
    let values = options.levels.unwrap_or(ends);
    let two_valued = || every(&traces, |z| (z == values[0]) | (z == values[1]));
    let counts =
        || Ok::<_, crate::Error>(ends[0] >= 0.0 && every(&traces, |z| z == z as u32 as f64)?);
    let sketch = |law| {
        let FitOptions { sampling, levels, noise_sd, equal_rates, .. } = *options;
        let search = Search { law, sampling, levels, noise_sd, equal_rates };
        search.sketch(data, survey).map(|sketch| (search, sketch))
    };
    match options.noise {
        Some(NoiseKind::White) => sketch(Law::Gaussian(Some(Tie::Shared))),
        Some(NoiseKind::PerState) => sketch(Law::Gaussian(Some(Tie::Each))),
        Some(NoiseKind::Binary) => {
            ensure!(
                two_valued()?,
                Data,
                "noise='binary' needs every sample to be one of {values:?}"
            );
            sketch(Law::Binary(values))
        }
        Some(NoiseKind::Counts) => {
            ensure!(
                counts()?,
                Data,
                "noise='counts' needs every sample to be a whole number, not negative"
            );
            sketch(Law::Counts)
        }
        None if options.noise_sd.is_none() && two_valued()? => sketch(Law::Binary(values)),
        None if options.noise_sd.is_none() && ends[1] < MANY_COUNTS && counts()? => {
            let (poisson, gaussian) = (sketch(Law::Counts)?, sketch(Law::Gaussian(None))?);
            let models = [&poisson, &gaussian].map(|(_, sketch)| &sketch.best().model);
            let fits = on_excerpt(data, poisson.1.size, |excerpt| {
                is_poisson(models[0], models[1], excerpt)
            })?;
            Ok(if fits { poisson } else { gaussian })
        }
        _ => sketch(Law::Gaussian(None)),
    }
}

/// Whether counts explain whole numbers at least as well as Gaussian noise, whose density at whole
/// numbers is nearly a probability.
fn is_poisson(counts: &Model, gaussian: &Model, data: Data<'_>) -> Result<bool> {
    let noise = Noise::Gaussian(gaussian.noise_sd().map(|sd| sd.max(NARROWEST)));
    let rival = Model { noise, ..gaussian.clone() }.totals::<0>(data)?.loglik;
    let loglik = counts.totals::<0>(data)?.loglik + counts.unmoved(data)?;
    Ok(loglik + 2.0 * price(data.len()) > rival)
}

/// A readout with no sign of errors is taken as exact, which gives the dwell-time answer.
pub(super) fn simplify(top: Maximum, data: Data<'_>) -> Result<Maximum> {
    let Noise::Binary(errors) = top.model.noise else { return Ok(top) };
    let samples = data.len();
    if errors[0].max(errors[1]) > 0.2 {
        return Ok(top);
    }
    let exact = Model { noise: Noise::Binary([RAREST; 2]), ..top.model.clone() };
    let freedom = Freedom { locations: Tie::Fixed, ..top.freedom() };
    let exact = maximize(&exact, freedom, data, tolerance(samples).min(1e-6))?;
    Ok(if top.loglik - exact.loglik < 3.0 { exact } else { top })
}
