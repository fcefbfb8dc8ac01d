//! What the paper's estimators take as given.

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Model, Noise, Result, Samples, Sampling};

/// The rates per sample that an estimator may try. Past the upper ones, samples are independent.
const SLOWEST: f64 = 1e-13;
const FASTEST_POINT: f64 = 5.0;
const FASTEST_INTEGRATED: f64 = 20.0;
/// Further than this many standard deviations from the levels, a density's logarithm overflows.
const FARTHEST: f64 = 1e100;
/// Noise reaches this many standard deviations, and so many samples are held against that.
const REACH: f64 = 8.0;
const PROBES: usize = 128;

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

    /// Refuses a trace most of which is out of that range.
    pub(crate) fn check_scale(&self, z: &dyn Samples) -> Result<()> {
        let ([low, high], mut sample) = (self.range(), [0.0]);
        let (mut seen, mut strays) = (0, 0);
        for index in (0..z.len()).step_by(z.len() / PROBES + 1) {
            z.read(index, &mut sample);
            seen += usize::from(sample[0].is_finite());
            strays += usize::from(sample[0].is_finite() && !(low..=high).contains(&sample[0]));
        }
        ensure!(
            2 * strays <= seen.max(PROBES / 8),
            Data,
            "most samples lie far from both levels {:?}; check the units and noise_sd, and if this \
             is the cumulative path X, convert it with z = np.diff(X) / dt",
            self.template.levels
        );
        Ok(())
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
        let point = self.template.sampling == Sampling::Point;
        let fastest = if point { FASTEST_POINT } else { FASTEST_INTEGRATED };
        [low.max(SLOWEST / self.dt()), high.min(fastest / self.dt())]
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
