//! A hidden telegraph process and the way it is seen, valid by construction.

mod information;
mod passes;

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{ensure, positive};
use crate::estimate::correlated::{Instrument, Signal};
use crate::observation::chain::Chain;
use crate::{Error, Result};
pub(crate) use passes::Data;

/// What a sample sees of its interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sampling {
    /// The mean over the interval, `ΔX / dt`: cameras, counters and averaging digitisers.
    #[default]
    Integrated,
    /// The value at the interval's end.
    Point,
}

impl Sampling {
    /// `"integrated"` or `"point"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Integrated => "integrated",
            Self::Point => "point",
        }
    }

    /// The rates per sample that a search may try. Past the higher, samples are all but independent.
    pub(crate) fn rates_sought(self) -> [f64; 2] {
        [1e-14, if self == Self::Point { 5.0 } else { 20.0 }]
    }
}

impl FromStr for Sampling {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = [Self::Integrated, Self::Point].into_iter().find(|kind| kind.name() == name);
        found.ok_or_else(|| {
            Error::Parameter(format!("sampling must be 'integrated' or 'point', not '{name}'"))
        })
    }
}

/// How samples scatter around the signal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Noise {
    /// Independent and Gaussian, with this standard deviation per sample in each state.
    Gaussian([f64; 2]),
    /// Poisson counts; the levels are the mean counts per sample.
    Counts,
    /// Every sample is one of the two levels, and the wrong one with this probability in each state.
    Binary([f64; 2]),
    /// A low-pass filter, correlated noise, or both, as the default fit found them.
    Correlated(Box<Instrument>),
}

impl From<f64> for Noise {
    fn from(sd: f64) -> Self {
        Self::Gaussian([sd; 2])
    }
}

impl From<[f64; 2]> for Noise {
    fn from(sds: [f64; 2]) -> Self {
        Self::Gaussian(sds)
    }
}

/// A signal that leaves `levels[0]` at `rates[0]` and `levels[1]` at `rates[1]`, sampled every `dt`.
///
/// ```
/// use hidden_telegraph::Model;
///
/// let model = Model::new([1.0, 0.5], [0.0, 3.0], 2.0, 0.02)?;
/// let trace = model.simulate(10_000, 1)?.values;
/// let wrong = Model::new([10.0, 5.0], [0.0, 3.0], 2.0, 0.02)?;
/// assert!(model.loglik(&trace)? > wrong.loglik(&trace)?);
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Model {
    pub(crate) rates: [f64; 2],
    pub(crate) levels: [f64; 2],
    pub(crate) noise: Noise,
    pub(crate) dt: f64,
    pub(crate) sampling: Sampling,
}

impl Serialize for Model {
    fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        Self::serialize(self, to)
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        Self::deserialize(from)?.checked().map_err(serde::de::Error::custom)
    }
}

impl Model {
    /// A model with integrated sampling. `noise` is a standard deviation per sample, one for each
    /// state, or a [`Noise`]. A model without noise can be simulated but has no likelihood.
    pub fn new(
        rates: [f64; 2],
        levels: [f64; 2],
        noise: impl Into<Noise>,
        dt: f64,
    ) -> Result<Self> {
        let noise = noise.into();
        Self { rates, levels, noise, dt, sampling: Sampling::Integrated }
            .with_sampling(Sampling::Integrated)
            .checked()
    }

    /// The increments of `dX = Y dt + sigma dW`, divided by `dt`.
    pub fn continuous(rates: [f64; 2], levels: [f64; 2], sigma: f64, dt: f64) -> Result<Self> {
        ensure!(
            sigma.is_finite() && sigma >= 0.0,
            Parameter,
            "sigma must be finite and not negative, not {sigma:?}"
        );
        Self::new(rates, levels, sigma / positive("dt", dt)?.sqrt(), dt)
    }

    /// The same model with another sampling. A binary readout always samples a point.
    #[must_use]
    pub fn with_sampling(self, sampling: Sampling) -> Self {
        let binary = matches!(self.noise, Noise::Binary(_));
        Self { sampling: if binary { Sampling::Point } else { sampling }, ..self }
    }

    pub(crate) fn checked(self) -> Result<Self> {
        positive("dt", self.dt)?;
        for rate in self.rates {
            positive("rates", rate)?;
            positive("rate × dt", 2.0 * rate * self.dt)?;
        }
        let levels = self.levels;
        ensure!(self.step().is_finite(), Parameter, "levels must be finite, not {levels:?}");
        match self.noise {
            Noise::Gaussian(sds) => {
                let valid = sds.iter().all(|sd| sd.is_finite() && *sd >= 0.0);
                ensure!(valid, Parameter, "noise_sd must be finite and not negative, not {sds:?}");
            }
            Noise::Counts => {
                let valid = levels.iter().all(|mean| (1e-30..=1e15).contains(mean));
                ensure!(
                    valid,
                    Parameter,
                    "mean counts must lie between 1e-30 and 1e15, not {levels:?}"
                );
            }
            Noise::Correlated(ref instrument) => {
                ensure!(
                    instrument.is_valid(),
                    Parameter,
                    "the description of the noise is damaged"
                );
                ensure!(
                    self.step() != 0.0,
                    Parameter,
                    "correlated noise needs two different levels"
                );
            }
            Noise::Binary(errors) => {
                let valid = errors.iter().all(|&error| error > 0.0 && error < 1.0);
                ensure!(
                    valid,
                    Parameter,
                    "error probabilities must lie between 0 and 1, not {errors:?}"
                );
                ensure!(
                    self.step() != 0.0,
                    Parameter,
                    "a binary readout needs two different levels"
                );
            }
        }
        Ok(self)
    }

    /// The rates `[λ, μ]` of leaving each state, in the unit of `dt`.
    pub fn rates(&self) -> [f64; 2] {
        self.rates
    }

    /// The signal in each state.
    pub fn levels(&self) -> [f64; 2] {
        self.levels
    }

    /// How samples scatter around the signal.
    pub fn noise(&self) -> &Noise {
        &self.noise
    }

    /// The standard deviation of a sample in each state.
    pub fn noise_sd(&self) -> [f64; 2] {
        match self.noise {
            Noise::Gaussian(sds) => sds,
            Noise::Counts => self.levels.map(f64::sqrt),
            Noise::Correlated(ref fitted) => fitted.relative_sd().map(|sd| sd * self.step().abs()),
            Noise::Binary(errors) => errors.map(|p| self.step().abs() * (p * (1.0 - p)).sqrt()),
        }
    }

    /// The time between samples.
    pub fn dt(&self) -> f64 {
        self.dt
    }

    /// What a sample sees of its interval.
    pub fn sampling(&self) -> Sampling {
        self.sampling
    }

    /// The long-run share of time in each state: equation (4).
    pub fn occupancy(&self) -> [f64; 2] {
        self.chain().occupancy
    }

    /// The probability of going from the row's state to the column's over one `dt`: equation (5).
    pub fn transition_matrix(&self) -> [[f64; 2]; 2] {
        self.chain().step().matrix
    }

    pub(crate) fn step(&self) -> f64 {
        self.levels[1] - self.levels[0]
    }

    /// The instrument and the signal that it records, if the noise is correlated.
    pub(crate) fn instrument(&self) -> Option<(&Instrument, Signal)> {
        let Noise::Correlated(instrument) = &self.noise else { return None };
        Some((instrument, Signal { rates: self.chain().rates, levels: self.levels }))
    }

    /// The step in standard errors of the mean over the shorter dwell.
    pub(crate) fn clearance(&self) -> f64 {
        let (sds, rates) = (self.noise_sd(), self.chain().rates);
        self.step().abs() / sds[0].max(sds[1]) / rates[0].max(rates[1]).sqrt()
    }

    /// The state that holds so little of the time that its samples could pass for outliers.
    pub(crate) fn rare_state(&self) -> Option<usize> {
        self.occupancy().iter().position(|&share| share < 0.1)
    }

    /// Whether the states differ in the size of their noise rather than in level.
    pub(crate) fn only_noise_changes(&self) -> bool {
        let [first, second] = self.noise_sd();
        self.step().abs() < (first - second).abs().min(0.3 * first.max(second))
    }

    pub(crate) fn chain(&self) -> Chain {
        Chain::new(self.rates.map(|rate| rate * self.dt))
    }
}
