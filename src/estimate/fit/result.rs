//! What the default fit returns.

use serde::{Deserialize, Serialize};

use super::clock::{Clock, Grid};
use super::options::NoiseKind;
use crate::error::filled;
use crate::estimate::Status;
use crate::estimate::cleanup::Cleanup;
use crate::estimate::likelihood::{Covariance, PARAMETERS};
use crate::mest::critical_value;
use crate::model::Data;
use crate::samples::borrowed;
use crate::{Error, Model, Noise, Result, Samples};

/// An estimate with its standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    /// The estimate.
    pub value: f64,
    /// Its standard error.
    pub se: f64,
    scale: Scale,
}

/// The scale on which an estimate is nearly normal.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Scale {
    Plain,
    Log,
    LogOdds,
}

impl Quantity {
    /// The confidence interval at a level such as 0.95. It stays within the possible values.
    pub fn interval(&self, level: f64) -> Result<[f64; 2]> {
        let (value, reach) = (self.value, critical_value(level)? * self.se);
        Ok([-reach, reach].map(|shift| match self.scale {
            _ if shift == 0.0 => value,
            Scale::Plain => value + shift,
            Scale::Log => value * (shift / value).exp(),
            Scale::LogOdds => {
                value / (value + (1.0 - value) * (-shift / (value * (1.0 - value))).exp())
            }
        }))
    }
}

/// The result of [`fit`](crate::fit). Pairs are in the order of the states.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fit {
    /// Whether the estimates can be trusted.
    pub status: Status,
    /// Unless the status is `Ok`, the cause and what to try.
    pub message: String,
    /// What was found in the data and what was done about it, a sentence each.
    pub findings: Vec<String>,
    /// The fitted model, unless the rates are NaN.
    pub model: Option<Model>,
    /// The kind of noise that was fitted.
    pub noise: NoiseKind,
    /// The log-likelihood of the samples that were used.
    pub loglik: f64,
    /// How many samples were used: all but gaps and those set aside.
    pub n_samples: usize,
    /// How many traces were pooled.
    pub n_traces: usize,
    /// The sampling interval; for uneven times, the mean of the usual ones.
    pub dt: f64,
    /// Without a model, the mean and the standard deviation of the samples.
    pub(super) moments: [f64; 2],
    /// Of the log-rates, the levels in units of the step, and the logarithms of the noise. For
    /// counts the second pair is the log-means, and for a readout the log-odds of an error.
    pub(super) covariance: Covariance,
    pub(crate) cleanup: Cleanup,
}

impl Fit {
    /// The rates `[λ, μ]` of leaving each state, in the unit of `dt`.
    pub fn rates(&self) -> [Quantity; 2] {
        [0, 1].map(|j| self.logarithmic(|model| (model.rates[j], along(j, 1.0))))
    }

    /// The covariance of the two rates.
    pub fn cov(&self) -> [[f64; 2]; 2] {
        let rates = self.rates().map(|rate| rate.value);
        [0, 1].map(|p| [0, 1].map(|q| self.covariance[p][q] * rates[p] * rates[q]))
    }

    /// The mean time spent in each state per visit.
    pub fn dwell_times(&self) -> [Quantity; 2] {
        [0, 1].map(|j| self.logarithmic(|model| (model.rates[j].recip(), along(j, 1.0))))
    }

    /// The long-run share of time in each state.
    pub fn occupancy(&self) -> [Quantity; 2] {
        [0, 1].map(|j| {
            self.derive(Scale::LogOdds, |model| {
                let [low, high] = model.occupancy();
                (model.occupancy()[j], [low * high, -low * high, 0.0, 0.0, 0.0, 0.0])
            })
        })
    }

    /// The signal in each state; with no model, the mean of the samples.
    pub fn levels(&self) -> [Quantity; 2] {
        let level =
            |j: usize| self.derive(Scale::Plain, |model| (model.levels[j], level_slopes(model, j)));
        [0, 1].map(|j| self.or_moment(level(j), 0))
    }

    /// The standard deviation of a sample in each state; with no model, that of all samples.
    pub fn noise_sd(&self) -> [Quantity; 2] {
        let sd =
            |j: usize| self.logarithmic(|model| (model.noise_sd()[j], log_noise_slopes(model, j)));
        [0, 1].map(|j| self.or_moment(sd(j), 1))
    }

    /// For a binary readout, the chance of a wrong reading in each state.
    pub fn error_probabilities(&self) -> Option<[Quantity; 2]> {
        let Noise::Binary(errors) = self.model.as_ref()?.noise else { return None };
        let error = |j: usize| (errors[j], along(2 + j, errors[j] * (1.0 - errors[j])));
        Some([0, 1].map(|j| self.derive(Scale::LogOdds, |_| error(j))))
    }

    /// The distance between the levels.
    pub fn step(&self) -> Quantity {
        self.logarithmic(|model| (model.step().abs(), log_step_slopes(model)))
    }

    /// The step over the root mean square of the two noise levels.
    pub fn snr(&self) -> Quantity {
        self.logarithmic(|model| {
            let sds = model.noise_sd();
            let (size, mut slopes) = (sds[0].hypot(sds[1]), log_step_slopes(model));
            for j in 0..2 {
                for (slope, own) in slopes.iter_mut().zip(log_noise_slopes(model, j)) {
                    *slope -= own * (sds[j] / size).powi(2);
                }
            }
            (model.step().abs() / size * std::f64::consts::SQRT_2, slopes)
        })
    }

    /// The corner of the signal's Lorentzian spectrum, `(λ + μ) / 2π`.
    pub fn corner_frequency(&self) -> Quantity {
        self.logarithmic(|model| {
            let ([low, high], total) = (model.occupancy(), model.rates[0] + model.rates[1]);
            (total / std::f64::consts::TAU, [high, low, 0.0, 0.0, 0.0, 0.0])
        })
    }

    /// The expected number of switches, either way, in the time observed, unresolved ones included.
    pub fn switches(&self) -> Quantity {
        self.logarithmic(|model| {
            let [low, high] = model.occupancy();
            (model.chain().switches() * self.n_samples as f64, [low, high, 0.0, 0.0, 0.0, 0.0])
        })
    }

    /// The likeliest state of every sample of the fitted traces, laid end to end.
    pub fn states<'a>(
        &self,
        traces: &[&dyn Samples],
        clock: impl Into<Clock<'a>>,
    ) -> Result<Vec<u8>> {
        let mut states = filled(0, traces.iter().map(|trace| trace.len()).sum())?;
        self.states_into(traces, clock.into(), &mut states)?;
        Ok(states)
    }

    pub(crate) fn states_into(
        &self,
        traces: &[&dyn Samples],
        clock: Clock<'_>,
        out: &mut [u8],
    ) -> Result<()> {
        let no_model = || Error::Data(format!("there are no states to decode: {}", self.message));
        let model = self.model.as_ref().ok_or_else(no_model)?;
        let grid = Grid::new(traces, clock)?;
        let cleaned = self.cleanup.lazily(&grid.traces());
        let traces = borrowed(&cleaned);
        let timed = Data { columns: &grid.columns(&traces), timed: grid.timed };
        let data = if self.noise == NoiseKind::Correlated { Data::even(&traces) } else { timed };
        grid.collect(out, |states| model.decode_into(data, states))
    }

    /// The samples as the model saw them, with NaN where they were set aside.
    pub(crate) fn cleaned_into(
        &self,
        traces: &[&dyn Samples],
        clock: Clock<'_>,
        out: &mut [f64],
    ) -> Result<()> {
        let grid = Grid::new(traces, clock)?;
        grid.collect(out, |mut rest| {
            for trace in self.cleanup.lazily(&grid.traces()) {
                trace.read(0, rest.split_off_mut(..trace.len()).unwrap_or_default());
            }
            Ok(())
        })
    }

    /// The delta method: `of` gives a value and its slopes in the parameters of `covariance`.
    fn derive(&self, scale: Scale, of: impl Fn(&Model) -> (f64, Slopes)) -> Quantity {
        let (value, slopes) = self.model.as_ref().map_or((f64::NAN, [f64::NAN; PARAMETERS]), of);
        let row =
            |p: usize| (0..PARAMETERS).map(move |q| slopes[p] * self.covariance[p][q] * slopes[q]);
        let variance: f64 = (0..PARAMETERS).flat_map(row).sum();
        Quantity { value, se: variance.abs().sqrt(), scale }
    }

    /// The same for a positive value, given the slopes of its logarithm.
    fn logarithmic(&self, of: impl Fn(&Model) -> (f64, Slopes)) -> Quantity {
        let quantity = self.derive(Scale::Log, of);
        Quantity { se: quantity.se * quantity.value, ..quantity }
    }

    fn or_moment(&self, quantity: Quantity, moment: usize) -> Quantity {
        if self.model.is_some() {
            quantity
        } else {
            Quantity { value: self.moments[moment], ..quantity }
        }
    }
}

type Slopes = [f64; PARAMETERS];

fn along(parameter: usize, slope: f64) -> Slopes {
    std::array::from_fn(|p| if p == parameter { slope } else { 0.0 })
}

fn level_slopes(model: &Model, state: usize) -> Slopes {
    match model.noise {
        Noise::Counts => along(2 + state, model.levels[state]),
        Noise::Binary(_) => [0.0; PARAMETERS],
        _ => along(2 + state, model.step().abs()),
    }
}

fn log_step_slopes(model: &Model) -> Slopes {
    let [first, second] = [0, 1].map(|j| level_slopes(model, j));
    std::array::from_fn(|p| (second[p] - first[p]) / model.step())
}

fn log_noise_slopes(model: &Model, state: usize) -> Slopes {
    match model.noise {
        Noise::Counts => along(2 + state, 0.5),
        Noise::Binary(errors) => along(2 + state, 0.5 - errors[state]),
        _ => along(4 + state, 1.0),
    }
}
