//! The fit behind a low-pass filter of unknown shape, or in correlated noise.
//!
//! Samples are averaged in [`blocks`], and each mean is regressed on its own past and the last three
//! states. A [`survey`] chooses the block size, a [`climb`] fits the whole trace at that size, and
//! the result is an [`Instrument`].

mod climb;
mod colour;
mod edge;
mod gaussian;
mod instrument;
mod residual;
mod start;
mod survey;
mod tails;
#[cfg(test)]
mod tests;

pub use instrument::Instrument;

use nalgebra::DVector;
use serde::{Deserialize, Serialize};

use crate::estimate::blocks;
use crate::estimate::dither::{Dither, Dithered};
use crate::observation::chain::Chain;
use crate::observation::correlated::{Correlated, PARAMETERS, Regression};
use crate::samples::{Stretch, borrowed, refuse_infinite};
use crate::{Result, Samples};
use climb::Climbed;
use colour::Colour;
use edge::Response;

/// Evidence, in nats, that Gaussian noise does not reach by chance.
const SIGNIFICANT: f64 = 12.0;
/// The noise that is added to a trace with almost none, as a share of the step. Without it, the
/// regression gains most by tracing the exact shape of an edge, along a ridge with no clear top.
const DITHER: f64 = 0.06;

/// What the caller knows beforehand.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Constraints {
    /// Distinct, in either order. Without them, state 0 is the lower level.
    pub levels: Option<[f64; 2]>,
    pub equal_rates: bool,
}

/// Whether the rates mean anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Resolved,
    /// Gaussian noise explains the trace as well.
    NoSwitching,
    /// Dwells are shorter than an edge, or than a sample.
    TooFast,
    /// The trace is not Gaussian noise, but what sets it apart is no switching between two levels.
    NotTwoLevels,
}

#[derive(Clone, Debug)]
pub(crate) struct CorrelatedFit {
    pub verdict: Verdict,
    pub converged: bool,
    /// Whether the noise is far from Gaussian.
    misshapen: bool,
    /// Per sample.
    pub rates: [f64; 2],
    /// Of the log-rates, with an allowance for the model's own error.
    pub log_rates_cov: [[f64; 2]; 2],
    pub levels: [f64; 2],
    pub levels_se: [f64; 2],
    /// Of the block means, and so not comparable with a likelihood of single samples.
    pub loglik: f64,
    pub instrument: Instrument,
}

/// The hidden signal that an [`Instrument`] records.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signal {
    /// Per sample.
    pub rates: [f64; 2],
    pub levels: [f64; 2],
}

impl Signal {
    fn step(&self) -> f64 {
        self.levels[1] - self.levels[0]
    }
}

/// A regression for the means of blocks of `size` samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Blockwise {
    size: usize,
    regression: Regression,
}

impl Blockwise {
    /// The same regression for a signal whose levels are zero and one.
    fn relative_to(mut self, signal: Signal) -> Self {
        self.regression.origin = (self.regression.origin - signal.levels[0]) / signal.step();
        self.regression.unit /= signal.step();
        self
    }

    /// For a regression that [`relative_to`](Self::relative_to) gave.
    fn observation<const P: usize>(mut self, signal: Signal) -> Correlated<P> {
        self.regression.origin = signal.levels[0] + self.regression.origin * signal.step();
        self.regression.unit *= signal.step();
        let chain = Chain::new(signal.rates.map(|rate| rate * self.size as f64));
        Correlated::new(chain, self.regression)
    }
}

/// Fits pooled traces, in which NaN is a gap. `None` if they are constant, or too short or too full
/// of gaps for a regression.
pub(crate) fn fit(
    traces: &[&dyn Samples],
    constraints: &Constraints,
) -> Result<Option<CorrelatedFit>> {
    let Some(mut survey) = survey::survey(traces, constraints)? else {
        return refuse_infinite(traces).map(|()| None);
    };
    let first = survey.coarse.fit.model.regression;
    let sd = DITHER * (Response::of(&first).step.min(1.0) * first.unit).abs();
    let dithered: Vec<_> = traces
        .iter()
        .enumerate()
        .map(|(trace, &of)| Dithered { of, by: Dither { sd, trace } })
        .collect();
    let mut fitted = traces.to_vec();
    if climb::floored(&first)
        && let Some(again) = survey::survey(&borrowed(&dithered), constraints)?
    {
        (survey, fitted) = (again, borrowed(&dithered));
    }
    let switching = survey.evidence > SIGNIFICANT;
    let rough = &survey.coarse.fit;
    let size = rough.model.size;
    let (best, gain) = match switching {
        true => blocks::with(&fitted, size, |blocks| climb::finish(blocks, rough, constraints))?,
        false => (rough.clone(), 0.0),
    };
    let steadier =
        if switching { tails::steadier(&fitted, &survey, &best, constraints)? } else { None };
    let misshapen = steadier.is_some();
    let (best, bias) = steadier.unwrap_or((best, 0.0));

    let rates = best.rates_per_sample();
    // The finer fit saw only the excerpt. It serves if the rough one suited the whole trace.
    let typical = gain * (survey.length as f64 / blocks::count(traces, 1) as f64) < 50.0;
    let fine = Some(survey.fine.fit.model)
        .filter(|fine| typical && best.model.size == size && fine.size < size);
    let fine = fine.unwrap_or(best.model);
    let low_pass = Response::of(&fine.regression).low_pass(fine.size);
    let (levels, levels_se) =
        constraints.levels.map_or_else(|| levels(&best), |given| (given, [0.0; 2]));
    let signal = Signal { rates, levels };
    let mut instrument = Instrument {
        coarse: best.model.relative_to(signal),
        fine: fine.relative_to(signal),
        low_pass,
        colour: Colour::default(),
        relative_sd: [0.0; 2],
    };
    residual::measure(&mut instrument, signal, &Stretch::leading(traces, survey.length))?;

    let allowance = model_error(best.haste()).powi(2) + bias * bias;
    let mut found = CorrelatedFit {
        verdict: best.verdict(),
        converged: best.converged,
        misshapen,
        rates,
        log_rates_cov: [0, 1].map(|i| [0, 1].map(|j| best.cov[(i, j)] + allowance)),
        levels,
        levels_se,
        loglik: instrument.totals::<0>(signal, traces)?.loglik,
        instrument,
    };
    if !switching || found.model().only_noise_changes() {
        found.verdict = Verdict::NoSwitching;
    }
    Ok(Some(found))
}

/// The sd of the relative bias that both rates share, over filters and noises with a known truth.
fn model_error(haste: f64) -> f64 {
    0.004 + 0.03 * haste + 0.12 * haste * haste
}

/// The levels, and their errors by the delta method.
fn levels(fit: &Climbed) -> ([f64; 2], [f64; 2]) {
    const NUDGE: f64 = 1e-7;
    /// The model's own error, as a share of the step.
    const ALLOWANCE: f64 = 0.01;
    let at = |nudged: Option<usize>| {
        let mut parameters = fit.model.regression.parameters(&fit.chain);
        nudged.into_iter().for_each(|p| parameters[p] += NUDGE);
        let (chain, regression) = fit.model.regression.with(&parameters);
        edge::levels(&regression, chain.occupancy[1])
    };
    let levels = at(None);
    let step = (levels[1] - levels[0]).abs();
    let errors = [0, 1].map(|j| {
        let slopes =
            DVector::from_fn(PARAMETERS, |p, _| (at(Some(p))[j] - levels[j]) / step / NUDGE);
        step * (slopes.dot(&(&fit.cov * &slopes)) + ALLOWANCE * ALLOWANCE).sqrt()
    });
    (levels, errors)
}

impl CorrelatedFit {
    /// The fitted model, with rates per sample.
    pub fn model(&self) -> crate::Model {
        let noise = crate::Noise::Correlated(Box::new(self.instrument.clone()));
        crate::Model {
            rates: self.rates,
            levels: self.levels,
            noise,
            dt: 1.0,
            sampling: Default::default(),
        }
    }

    /// What was found and done, in plain words.
    pub fn sentence(&self) -> String {
        let (rise, size) = (self.instrument.rise_time(), self.instrument.block_size());
        let correlation = self.instrument.noise_correlation();
        let noise = format!("the noise of neighbouring samples has correlation {correlation:.2}");
        let edges = match rise < 1.5 {
            true => "The edges show no filter".to_owned(),
            false => format!("Edges rise in about {rise:.0} samples, as behind a low-pass filter"),
        };
        let what = if size == 1 { "sample".to_owned() } else { format!("mean of {size} samples") };
        let why = match self.misshapen {
            true => {
                " The noise is not Gaussian, which the length of the means and the errors allow for."
            }
            false => "",
        };
        format!(
            "{edges}, and {noise}. Each {what} was modelled from those before it and the recent states.{why}"
        )
    }
}
