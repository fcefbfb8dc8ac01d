//! Monte Carlo studies: traces are simulated, estimated and thrown away, one to a thread.

mod summary;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use crate::error::{ensure, filled};
use crate::estimate::one_step::path;
use crate::simulate::Simulator;
use crate::{Error, FitOptions, Known, Model, OneStep, Online, Process, Result, Status};
use crate::{fit, mle_process, moments, one_step, parallel};
pub use summary::{Measured, Performance, Summary, summarize};

/// A thread holds one trace at a time.
const LONGEST: usize = 1_000_000_000;
/// Longer traces take turns, and share the threads, so that only one is in memory.
const LONGEST_SIDE_BY_SIDE: usize = 1 << 25;
/// Replications handed to the threads at a time.
const ROUND: usize = 1 << 14;

/// Both rates, then their standard errors. NaN where the estimator gave none.
pub type Draw = [[f64; 2]; 2];

const FAILED: Draw = [[f64::NAN; 2]; 2];

/// An estimator with its options.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Estimator {
    /// [`moments`] with this block.
    Moments(Known, Option<f64>),
    /// [`one_step`].
    OneStep(Known, OneStep),
    /// [`mle_process`].
    Mle(Known),
    /// A copy of this [`Online`], fed the trace.
    Online(Box<Online>),
    /// The default [`fit`]. A fit that did not converge has failed.
    Fit(FitOptions),
}

/// Where along a replication the estimates are taken.
#[derive(Clone, Debug)]
pub enum Grid {
    /// At the end of its first so many samples, each treated as a whole trace.
    Lengths(Vec<usize>),
    /// At these times along a trace of so many samples.
    Along(usize, Vec<f64>),
}

/// The plan of a study. Replication `k` is [`Model::simulate_replication`] with the same seed, so
/// any range of replications can run anywhere and give the same bits.
///
/// ```
/// use hidden_telegraph::study::{Estimator, Grid, Study, summarize};
/// use hidden_telegraph::{Known, Model};
///
/// let model = Model::continuous([1.0, 0.5], [0.0, 3.0], 1.0, 0.02)?;
/// let estimators = vec![Estimator::Moments(Known::of(&model), None)];
/// let study = Study { model, grid: Grid::Lengths(vec![20_000, 80_000]), estimators, seed: 1 };
/// let draws = &study.run(0..50)?[0];
/// let [up, _] = summarize(draws, &study.times()?, [1.0, 0.5], [f64::NAN; 2], 0.95)?;
/// assert!((up.slope.value + 0.5).abs() < 4.0 * up.slope.se);
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Study {
    /// What is simulated.
    pub model: Model,
    /// Where estimates are taken.
    pub grid: Grid,
    /// What is applied to every replication.
    pub estimators: Vec<Estimator>,
    /// The seed of all replications.
    pub seed: u64,
}

impl Study {
    /// The time of each estimate along a replication.
    pub fn times(&self) -> Result<Vec<f64>> {
        let (dt, longest) = (self.model.dt, self.longest());
        self.model.check_size(longest, 1)?;
        ensure!(longest <= LONGEST, TooLarge, "n = {longest} is past the limit of {LONGEST}");
        let counts = match &self.grid {
            Grid::Lengths(lengths) => lengths.clone(),
            Grid::Along(n, at) => path::grid(at, dt, *n)?,
        };
        ensure!(!counts.contains(&0), Parameter, "every estimate needs at least one sample");
        Ok(counts.into_iter().map(|count| count as f64 * dt).collect())
    }

    /// For each estimator, a row of draws for each replication, with one draw for each time.
    pub fn run(&self, replications: Range<u64>) -> Result<Vec<Vec<Draw>>> {
        let (width, count) = (self.times()?.len(), self.estimators.len());
        let rows = replications.end.saturating_sub(replications.start) as usize;
        let mut draws = filled(FAILED, rows.saturating_mul(width * count))?;
        self.fill(replications.start, &mut draws, &|| Ok(()))?;
        let of = |e| draws.chunks(width).skip(e).step_by(count).flatten().copied().collect();
        Ok((0..count).map(of).collect())
    }

    /// Fills `draws` by replication, estimator and time, and calls `done` after each replication.
    pub(crate) fn fill(
        &self,
        first: u64,
        draws: &mut [Draw],
        done: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<()> {
        ensure!(!self.estimators.is_empty(), Parameter, "a study needs an estimator");
        let (times, longest) = (self.times()?, self.longest());
        let row = times.len() * self.estimators.len();
        // Fresh memory costs as much as the simulation that fills it.
        let spare = Mutex::new(Vec::<Vec<f64>>::new());
        let spares = || spare.lock().unwrap_or_else(PoisonError::into_inner);
        for (round, draws) in draws.chunks_mut(ROUND * row).enumerate() {
            let work = if longest > LONGEST_SIDE_BY_SIDE { 0 } else { usize::MAX };
            parallel::map(draws.chunks_mut(row).enumerate(), work, |(index, draws)| {
                let reused = spares().pop();
                let mut z = reused.map_or_else(|| filled(0.0, longest), Ok)?;
                let replication = first.wrapping_add((round * ROUND + index) as u64);
                Simulator::new(&self.model, self.seed, replication).fill(&mut z, None, None)?;
                for (estimator, draws) in self.estimators.iter().zip(draws.chunks_mut(times.len()))
                {
                    self.estimate(estimator, &z, &times, draws)?;
                }
                spares().push(z);
                done()
            })?;
        }
        Ok(())
    }

    fn longest(&self) -> usize {
        match &self.grid {
            Grid::Lengths(lengths) => lengths.iter().copied().max().unwrap_or(0),
            Grid::Along(n, _) => *n,
        }
    }

    fn estimate(&self, by: &Estimator, z: &[f64], times: &[f64], draws: &mut [Draw]) -> Result<()> {
        let is_process = !matches!(by, Estimator::Moments(..) | Estimator::Fit(_));
        if is_process && matches!(self.grid, Grid::Along(..)) {
            return record(by.apply(&self.model, z, times), draws);
        }
        for (time, draw) in times.chunks(1).zip(draws.chunks_mut(1)) {
            record(
                by.apply(&self.model, &z[..(time[0] / self.model.dt).round() as usize], time),
                draw,
            )?;
        }
        Ok(())
    }
}

/// Data that an estimator refuses are a failed replication; senseless options end the study.
fn record(result: Result<Vec<Draw>>, draws: &mut [Draw]) -> Result<()> {
    match result {
        Ok(found) => draws.copy_from_slice(&found),
        Err(Error::Data(_) | Error::Numerical(_)) => draws.fill(FAILED),
        Err(error) => return Err(error),
    }
    Ok(())
}

impl Estimator {
    /// A draw for each of the times `at`, which only a process may have more than one of.
    fn apply(&self, model: &Model, z: &[f64], at: &[f64]) -> Result<Vec<Draw>> {
        let along = |path: Process| path.points.iter().map(|p| [p.rates, p.rates_se]).collect();
        match self {
            Self::Moments(known, block) => {
                moments(&z, known, *block).map(|found| vec![[found.rates, found.rates_se]])
            }
            Self::OneStep(known, options) => one_step(&z, known, options, Some(at)).map(along),
            Self::Mle(known) => mle_process(&z, known, Some(at)).map(along),
            Self::Online(fresh) => {
                let mut online = fresh.clone();
                let draw = |end: usize| {
                    online.update(&&z[online.samples()..end])?;
                    let reading = online.read()?;
                    Ok(oriented([reading.rates, reading.rates_se], reading.levels, model))
                };
                path::grid(at, model.dt, z.len())?.into_iter().map(draw).collect()
            }
            Self::Fit(options) => {
                let found = fit(&[&z], model.dt, options)?;
                let (rates, levels) = (found.rates(), found.levels().map(|level| level.value));
                let draw = [rates.map(|rate| rate.value), rates.map(|rate| rate.se)];
                let converged = found.status != Status::NotConverged;
                Ok(vec![if converged { oriented(draw, levels, model) } else { FAILED }])
            }
        }
    }
}

/// Estimated levels are ordered low, high, which the model's need not be.
fn oriented(draw: Draw, levels: [f64; 2], model: &Model) -> Draw {
    let swapped = (levels[1] < levels[0]) != (model.step() < 0.0);
    if swapped { draw.map(|[first, second]| [second, first]) } else { draw }
}
