//! The fit of several channels that watch one signal, such as I and Q.
//!
//! If both states share a noise covariance Σ, the samples tell about the state only through their
//! projection on Σ⁻¹ × (the step between the levels). So the one-channel [`fit`] of a projection
//! alternates with a regression that improves the projection, and ends at the joint maximum.

mod cloud;
mod job;
mod phase;
mod projection;
mod regression;

pub use projection::Projection;

use nalgebra::DVector;

use crate::error::ensure;
use crate::samples::borrowed;
use crate::{Clock, Fit, FitOptions, NoiseKind, Result, Samples, Status};
use cloud::{Cloud, Recording};
use job::Job;

const MAX_CHANNELS: usize = 256;
/// Within so many dwells, the phase may move a level by this share of the step.
const DWELLS: f64 = 4.0;
const STRAY: f64 = 0.5;

const RESTLESS: &str = "The phase moves the levels too fast to be told from switching, so these \
    rates may be far off. Lock the phase to a reference, or fit the amplitude alone.";

/// The result of [`fit_channels`].
#[derive(Clone, Debug)]
pub struct ChannelFit {
    /// The fit of the [`Projection`] on `weights`: rates, status and states come from here.
    pub projected: Fit,
    /// Scaled so that the projection's step is the distance between the two levels.
    pub weights: Vec<f64>,
    /// The channels' values in each state; with no model, their means.
    pub levels: [Vec<f64>; 2],
    /// Their standard errors.
    pub levels_se: [Vec<f64>; 2],
    /// The rows of the noise's covariance across channels, per sample.
    pub noise_cov: Vec<Vec<f64>>,
    /// The log-likelihood of all channels; across the projection, noise counts as white.
    pub loglik: f64,
}

impl ChannelFit {
    fn doubt(&mut self, message: &str) {
        (self.projected.status, self.projected.message) = (Status::NotTwoState, message.into());
    }
}

/// Fits a signal seen in several channels whose noise is correlated. `traces` holds the channels
/// of each trace, and several traces are pooled.
///
/// State 0 is the level nearer the origin, an order that no rotation of the channels changes.
/// Of two that are about equally far, it is the one with the lesser phase.
/// Known `levels` keep their own order.
///
/// Two channels count as I and Q: a phase that drifts is turned back, unless `drift` forbids it.
/// [`Projection::as_fitted`] then gives the sum that was fitted.
///
/// ```
/// use hidden_telegraph::{FitOptions, Model, fit_channels};
///
/// let model = Model::new([20.0, 50.0], [1.0, 2.0], 0.5, 1e-3)?;
/// let i = model.simulate(50_000, 1)?.values;
/// // The second channel holds only noise.
/// let q = Model::new([1.0, 1.0], [0.0, 1e-9], 0.5, 1e-3)?.simulate(50_000, 2)?.values;
/// let result = fit_channels(&[&[&i, &q]], 1e-3, None, &FitOptions::default())?;
/// assert!((result.levels[1][0] - 2.0).abs() < 0.03 && result.levels[1][1].abs() < 0.03);
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
pub fn fit_channels<'a>(
    traces: &[&[&dyn Samples]],
    clock: impl Into<Clock<'a>>,
    levels: Option<[&[f64]; 2]>,
    options: &FitOptions,
) -> Result<ChannelFit> {
    check(traces, levels, options)?;
    let known = levels.map(|pair| pair.map(DVector::from_column_slice));
    let (clock, cloud) = (clock.into(), Cloud::new(traces)?);
    let may_turn = cloud.mean.len() == 2 && options.allows(options.drift);
    let phases = match may_turn && cloud.is_slow_throughout() {
        true => phase::follow(&cloud, traces)?,
        false => Vec::new(),
    };
    if phases.is_empty() {
        return Job { traces, clock, known, options, cloud }.solve();
    }
    let turn = |(&channels, phase)| {
        [&[1.0, 0.0], &[0.0, 1.0]].map(|weights| Projection {
            channels,
            weights,
            phase: Some(phase),
        })
    };
    let pairs: Vec<_> = traces.iter().zip(&phases).map(turn).collect();
    let pairs: Vec<_> = pairs.iter().map(|pair| borrowed(pair)).collect();
    let traces = &pairs.iter().map(Vec::as_slice).collect::<Vec<_>>();
    let mut found = Job { traces, clock, known, options, cloud: Cloud::new(traces)? }.solve()?;
    if let Some(model) = &found.projected.model {
        let lag = (DWELLS / model.chain().switches()) as usize;
        let radius = found.levels.iter().map(|level| level[0].hypot(level[1])).fold(0.0, f64::max);
        if radius * phase::roughness(&phases, lag) > STRAY * model.step().abs() {
            found.doubt(RESTLESS);
        }
    }
    found.projected.findings.insert(0, phase::sentence(&phases));
    found.projected.cleanup.phases = phases;
    Ok(found)
}

fn check(traces: Recording<'_>, levels: Option<[&[f64]; 2]>, options: &FitOptions) -> Result<()> {
    let m = traces.first().map_or(0, |channels| channels.len());
    ensure!(m > 0, Data, "there are no channels to fit");
    ensure!(m <= MAX_CHANNELS, TooLarge, "{m} channels are past the limit of {MAX_CHANNELS}");
    for channels in traces {
        Projection::new(channels, &vec![0.0; m])?;
    }
    ensure!(options.levels.is_none(), Parameter, "with channels, each known level is a vector");
    ensure!(
        options.noise_sd.is_none(),
        Parameter,
        "with channels the noise is a covariance and is always estimated; leave out noise_sd"
    );
    let discrete = matches!(options.noise, Some(NoiseKind::Binary | NoiseKind::Counts));
    ensure!(
        !discrete,
        Parameter,
        "a sum of channels is neither binary nor counts; use noise='auto'"
    );
    if let Some([first, second]) = levels {
        let valid = |level: &[f64]| level.len() == m && level.iter().all(|x| x.is_finite());
        ensure!(
            valid(first) && valid(second) && first != second,
            Parameter,
            "levels must be two different vectors of {m} finite numbers, not {first:?} and {second:?}"
        );
    }
    Ok(())
}
