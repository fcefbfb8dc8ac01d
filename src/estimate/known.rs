//! What the paper's estimators take as given.

use std::f64::consts::SQRT_2;

use serde::{Deserialize, Serialize};

use super::excerpt::quantile;
use crate::error::ensure;
use crate::{Model, Noise, Result, Samples, Sampling};

/// Further than this many standard deviations from the levels, a density's logarithm overflows.
const FARTHEST: f64 = 1e100;
/// Noise reaches this many standard deviations at most, and seldom more than the second number.
const REACH: f64 = 8.0;
const USUAL_REACH: f64 = 3.0;
/// The samples by which a trace's scale is judged, and those by which its noise is.
const PROBES: usize = 128;
const NEIGHBOURS: usize = 1 << 14;
/// The chance that Gaussian noise exceeds its standard deviation in size.
const BEYOND_ONE_SD: f64 = 0.3173;

/// Everything about a model but its rates, and what is known of those.
///
/// ```
/// use hidden_telegraph::{Known, Model, moments};
///
/// let model = Model::continuous([1.0, 0.5], [0.0, 3.0], 1.0, 0.02)?;
/// let known = Known::of(&model).with_bounds(0.1, 5.0)?;
/// let estimate = moments(&model.simulate(500_000, 1)?.values, &known, None)?;
/// assert!((estimate.rates[0] - 1.0).abs() < 4.0 * estimate.rates_se[0]);
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Known {
    /// Its rates are never read.
    pub(crate) template: Model,
    pub(crate) bounds: Option<[f64; 2]>,
    pub(crate) equal_rates: bool,
}

impl Known {
    /// Levels, noise and sampling, with nothing known of the rates.
    pub fn new(
        levels: [f64; 2],
        noise: impl Into<Noise>,
        dt: f64,
        sampling: Sampling,
    ) -> Result<Self> {
        Ok(Self::of(&Model::new([1.0; 2], levels, noise, dt)?.with_sampling(sampling)))
    }

    /// All of a model but its rates.
    pub fn of(model: &Model) -> Self {
        Self { template: model.clone(), bounds: None, equal_rates: false }
    }

    /// Both rates lie from `lowest` to `highest`: equation (10).
    pub fn with_bounds(self, lowest: f64, highest: f64) -> Result<Self> {
        let bounded = Self { bounds: Some([lowest, highest]), ..self };
        bounded.check_bounds()?;
        Ok(bounded)
    }

    /// Whether `λ = μ`.
    #[must_use]
    pub fn with_equal_rates(self, equal_rates: bool) -> Self {
        Self { equal_rates, ..self }
    }

    fn check_bounds(&self) -> Result<()> {
        let Some([low, high]) = self.bounds else { return Ok(()) };
        let ordered = 0.0 < low && low < high && high.is_finite();
        ensure!(ordered, Parameter, "bounds must be finite, with 0 < c0 < c1, not ({low}, {high})");
        let [slowest, fastest] = self.limits();
        ensure!(
            slowest < fastest,
            Parameter,
            "bounds ({low}, {high}) leave no rate that samples every {} can show",
            self.dt()
        );
        Ok(())
    }

    /// Refuses what no estimator can work with.
    pub(crate) fn check(&self) -> Result<()> {
        let levels = self.template.levels;
        ensure!(levels[0] != levels[1], Parameter, "the levels must differ, not be {levels:?}");
        let independent = !matches!(self.template.noise, Noise::Correlated(_));
        ensure!(
            independent,
            Parameter,
            "only `fit` and an `Online` that learns take correlated noise"
        );
        self.check_bounds()
    }

    /// Refuses a trace that holds nothing, or that this model cannot have given.
    pub(crate) fn admit(&self, z: &dyn Samples) -> Result<()> {
        self.check()?;
        self.template.admit(z)?;
        self.check_scale(z)
    }

    /// The lowest and highest sample that the model makes believable.
    pub(crate) fn range(&self) -> [f64; 2] {
        let ([first, second], sds) = (self.template.levels, self.template.noise_sd());
        let margin = REACH * sds[0].max(sds[1]) + (second - first).abs();
        [first.min(second) - margin, first.max(second) + margin]
    }

    /// Refuses a trace that scatters far more, or far less, than these levels and this noise allow.
    pub(crate) fn check_scale(&self, z: &dyn Samples) -> Result<()> {
        let probe = |index| {
            let mut sample = [0.0];
            z.read(index, &mut sample);
            sample[0]
        };
        let places = (0..z.len()).step_by(z.len() / PROBES + 1);
        let mut probes: Vec<f64> = places.map(probe).filter(|z| z.is_finite()).collect();
        let (levels, [first, second]) = (self.template.levels, self.template.noise_sd());
        let (seen, loudest) = (probes.len(), first.max(second));
        let (middle, half) = (levels[0].midpoint(levels[1]), self.template.step().abs() / 2.0);
        let is_stray = |z: &&f64| (*z - middle).abs() > 1.02 * half + USUAL_REACH * loudest;
        ensure!(
            5 * probes.iter().filter(is_stray).count() <= seen.max(PROBES / 4),
            Data,
            "many samples lie far from both levels {levels:?} for a noise_sd of {loudest:.3e}. \
             Check the units; noise_sd is per sample, so noise_sd = sigma / sqrt(dt); and the \
             cumulative path X is converted with z = np.diff(X) / dt"
        );
        if seen < PROBES / 4 {
            return Ok(());
        }
        // Gaussian noise alone would make this 3.3 standard deviations.
        let width = quantile(&mut probes, 0.95) - quantile(&mut probes, 0.05);
        ensure!(
            width == 0.0 || width >= first.min(second),
            Data,
            "the samples scatter far too little for a noise_sd of {loudest:.3e}: nine in ten lie \
             in a range of {width:.3e}. Check the units; increments of the path X must be divided \
             by dt, as in z = np.diff(X) / dt"
        );
        Ok(())
    }

    /// Whether neighbouring samples clearly differ by more than the noise and these rates explain.
    pub(crate) fn understates_noise(&self, z: &dyn Samples, rates: [f64; 2]) -> bool {
        let Noise::Gaussian([first, second]) = self.template.noise else { return false };
        let mut opening = vec![0.0; z.len().min(NEIGHBOURS)];
        z.read(0, &mut opening);
        let sd = SQRT_2 * first.max(second);
        let changes = opening.windows(2).map(|pair| (pair[1] - pair[0]).abs());
        let pairs = changes.clone().filter(|change| !change.is_nan()).count() as f64;
        let large = changes.filter(|&change| change > sd).count() as f64;
        // A shift of `d` standard deviations raises the chance of a large change by under `d²/4`.
        let switching = 4.0 * self.dt() / (rates[0].recip() + rates[1].recip());
        let by_switches = switching.min(1.0) * (self.template.step() / sd / 2.0).powi(2).min(1.0);
        // Three over the root of the count is five standard errors.
        large / pairs > BEYOND_ONE_SD + by_switches + 3.0 / pairs.sqrt()
    }

    /// The largest size of a sample that the filter can take.
    pub(crate) fn farthest(&self) -> f64 {
        let [first, second] = self.template.noise_sd();
        (self.template.levels[0].abs() + FARTHEST * first.min(second)).min(f64::MAX)
    }

    pub(crate) fn dt(&self) -> f64 {
        self.template.dt
    }

    /// The lowest and highest rate at which the filter is run.
    pub(crate) fn limits(&self) -> [f64; 2] {
        let [low, high] = self.bounds.unwrap_or([0.0, f64::INFINITY]);
        let [slowest, fastest] = self.template.sampling.rates_sought().map(|rate| rate / self.dt());
        [low.max(slowest), high.min(fastest)]
    }

    /// The rates moved into the bounds, if there are any. NaN stays NaN.
    pub(crate) fn clip(&self, rates: [f64; 2]) -> [f64; 2] {
        self.bounds.map_or(rates, |[low, high]| rates.map(|rate| rate.clamp(low, high)))
    }

    /// The model with the nearest rates at which the filter can run.
    pub(crate) fn model(&self, rates: [f64; 2]) -> Model {
        let [low, high] = self.limits();
        Model { rates: rates.map(|rate| rate.max(low).min(high)), ..self.template.clone() }
    }

    /// A positive duration as the nearest number of samples.
    pub(crate) fn samples_in(&self, name: &str, duration: f64) -> Result<usize> {
        let samples = (crate::error::positive(name, duration)? / self.dt()).round();
        ensure!(
            samples >= 1.0,
            Parameter,
            "{name} is a duration, and {duration} is less than one sample of {}",
            self.dt()
        );
        Ok(samples as usize)
    }
}
