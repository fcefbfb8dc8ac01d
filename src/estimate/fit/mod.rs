//! The default fit: raw samples in, rates with errors and a status out.

mod case;
mod choice;
mod clock;
mod cumulative;
mod dwells;
mod faint_colour;
mod law;
mod levels;
mod loudness;
mod misfit;
mod objection;
mod options;
mod result;
mod sweeps;
mod symptoms;
mod tails;
mod verdict;

pub use clock::Clock;
pub use options::{FitOptions, NoiseKind};
pub use result::{Fit, Quantity};

use super::survey::Survey;
use crate::{Error, Result, Samples, parallel};
use clock::Grid;

/// Estimates rates, levels and noise by maximum likelihood. Several traces are pooled.
///
/// ```
/// use hidden_telegraph::{FitOptions, Model, Status, fit};
///
/// let trace = Model::new([20.0, 50.0], [0.0, 1.0], 0.4, 1e-3)?.simulate(100_000, 1)?.values;
/// let result = fit(&[&trace], 1e-3, &FitOptions::default())?;
/// assert_eq!(result.status, Status::Ok);
/// let [low, high] = result.rates()[0].interval(0.999)?;
/// assert!(low < 20.0 && 20.0 < high);
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
pub fn fit<'a>(
    traces: &[&dyn Samples],
    clock: impl Into<Clock<'a>>,
    options: &FitOptions,
) -> Result<Fit> {
    options.check()?;
    let grid = Grid::new(traces, clock.into())?;
    let survey = Survey::checked(traces)?;
    if options.drift != Some(true) && options.noise != Some(NoiseKind::Correlated) {
        cumulative::refuse(traces, &survey)?;
    }
    let mut fit = choice::choose(&grid, survey, options)?;
    fit.findings.splice(0..0, fit.cleanup.findings(grid.dt, fit.step().value));
    fit.dt = grid.dt;
    if let Some(model) = &mut fit.model {
        (model.rates, model.dt) = (model.rates.map(|rate| rate / grid.dt), grid.dt);
    }
    Ok(fit)
}

/// Fits each trace by itself, in parallel. A trace that [`fit`] refuses gets its own error and
/// never stops the batch.
pub fn fit_each(
    traces: &[(&dyn Samples, Clock<'_>)],
    options: &FitOptions,
) -> Result<Vec<Result<Fit>>> {
    options.check()?;
    let work = traces.iter().map(|(trace, _)| 50 * trace.len()).sum();
    parallel::map(traces.iter(), work, |&(trace, clock)| match fit(&[trace], clock, options) {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        result => Ok(result),
    })
}
