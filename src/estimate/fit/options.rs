//! What a caller may tell the default fit.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Error, Result, Sampling};

/// A kind of noise to fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NoiseKind {
    /// The paper's model as it stands: one standard deviation and independent samples. Nothing is
    /// cleaned up unless asked for, and the only rival is white noise.
    White,
    /// Independent Gaussian noise with a standard deviation for each state.
    PerState,
    /// A low-pass filter of unknown shape, or noise that is correlated in time.
    Correlated,
    /// A two-valued readout with an error probability for each state.
    Binary,
    /// Poisson counts.
    Counts,
}

impl NoiseKind {
    const ALL: [Self; 5] =
        [Self::White, Self::PerState, Self::Correlated, Self::Binary, Self::Counts];

    /// The name that Python and the command line use, such as `"per_state"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::White => "white",
            Self::PerState => "per_state",
            Self::Correlated => "correlated",
            Self::Binary => "binary",
            Self::Counts => "counts",
        }
    }
}

impl FromStr for NoiseKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            Error::Parameter(format!("noise must be auto, or one of {known}; not '{name}'"))
        })
    }
}

/// Options of [`fit`](crate::fit). Every `None` leaves the matter to the data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FitOptions {
    /// Known levels. They keep their order; estimated levels are ordered low, high.
    pub levels: Option<[f64; 2]>,
    /// The known standard deviation of a sample in each state.
    pub noise_sd: Option<[f64; 2]>,
    /// Ties the two rates together.
    pub equal_rates: bool,
    /// What a sample sees of its interval.
    pub sampling: Option<Sampling>,
    /// The kind of noise.
    pub noise: Option<NoiseKind>,
    /// Whether spikes, bursts of noise, settling, and stuck or clipped stretches are set aside.
    pub spikes: Option<bool>,
    /// Whether mains hum and other spectral lines are subtracted.
    pub hum: Option<bool>,
    /// Whether a slowly moving baseline is subtracted.
    pub drift: Option<bool>,
    /// Whether each pooled trace gets a baseline of its own.
    pub offsets: Option<bool>,
}

impl FitOptions {
    /// Whether the fit looks for faults of the instrument by itself.
    pub(crate) fn is_searching(&self) -> bool {
        matches!(self.noise, None | Some(NoiseKind::PerState | NoiseKind::Correlated))
    }

    /// Whether a clean-up step or the correlated model is asked for, whatever the data look like.
    pub(crate) fn insists(&self) -> bool {
        let switches = [self.spikes, self.hum, self.drift, self.offsets];
        switches.contains(&Some(true)) || self.noise == Some(NoiseKind::Correlated)
    }

    pub(crate) fn insists_on_baseline(&self) -> bool {
        [self.drift, self.offsets].contains(&Some(true))
    }

    /// Whether the clean-up step with this switch may run.
    pub(crate) fn allows(&self, switch: Option<bool>) -> bool {
        switch.unwrap_or(self.is_searching())
    }

    pub(crate) fn fixes_anything(&self) -> bool {
        self.levels.is_some()
            || self.noise_sd.is_some()
            || self.equal_rates
            || self.sampling.is_some()
    }

    pub(crate) fn check(&self) -> Result<()> {
        if let Some(levels @ [first, second]) = self.levels {
            let valid = (second - first).is_finite() && first != second;
            ensure!(
                valid,
                Parameter,
                "levels must be two different finite numbers, not {levels:?}"
            );
        }
        if let Some(sds) = self.noise_sd {
            let valid = sds.iter().all(|sd| sd.is_finite() && *sd > 0.0);
            ensure!(valid, Parameter, "noise_sd must be positive and finite, not {sds:?}");
        }
        if let Some(kind @ (NoiseKind::Binary | NoiseKind::Counts)) = self.noise {
            let name = kind.name();
            ensure!(self.noise_sd.is_none(), Parameter, "noise='{name}' takes no noise_sd");
        }
        Ok(())
    }
}
