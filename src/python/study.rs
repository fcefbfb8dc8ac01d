//! Monte Carlo studies. NumPy allocates the draws.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use super::fit::Options;
use super::model::PyModel;
use super::online::PyOnline;
use super::paper::{KnownArgs, OneStepArgs};
use super::run;
use crate::study::{Estimator, Grid, Study, summarize};
use crate::{Error, Result};

const REPORT_EVERY: Duration = Duration::from_millis(100);

/// The model, the lengths, the times along the one length, each estimator's name and options, and
/// the seed.
#[derive(FromPyObject)]
struct Plan<'py>(
    Bound<'py, PyModel>,
    Vec<usize>,
    Option<Vec<f64>>,
    Vec<(String, Bound<'py, PyAny>)>,
    u64,
);

impl Plan<'_> {
    fn build(self) -> PyResult<Study> {
        let Self(model, lengths, at, estimators, seed) = self;
        let grid = match (at, &lengths[..]) {
            (None, _) => Grid::Lengths(lengths),
            (Some(at), &[n]) => Grid::Along(n, at),
            _ => Err(Error::Parameter("at records along one n; give one of them alone".into()))?,
        };
        let estimators = estimators.iter().map(estimator).collect::<PyResult<_>>()?;
        Ok(Study { model: model.get().0.clone(), grid, estimators, seed })
    }
}

fn estimator((name, options): &(String, Bound<'_, PyAny>)) -> PyResult<Estimator> {
    Ok(match name.as_str() {
        "moments" => {
            let (known, block): (KnownArgs, _) = options.extract()?;
            Estimator::Moments(known.build()?, block)
        }
        "one_step" => {
            let (known, options): (KnownArgs, OneStepArgs) = options.extract()?;
            Estimator::OneStep(known.build()?, options.build()?)
        }
        "online" => {
            Estimator::Online(Box::new(options.cast::<PyOnline>()?.get().copy(options.py())?))
        }
        "fit" => Estimator::Fit(options.extract::<Options>()?.parse()?),
        _ => Estimator::Mle(options.extract::<KnownArgs>()?.build()?),
    })
}

/// Checks the plan, and returns the time of each estimate.
#[pyfunction]
fn study_times(plan: Plan<'_>) -> PyResult<Vec<f64>> {
    Ok(plan.build()?.times()?)
}

/// Fills `draws` from replication `first` on, telling `progress` how many more are done.
#[pyfunction]
fn study_fill(
    plan: Plan<'_>,
    first: u64,
    mut draws: PyReadwriteArray1<'_, f64>,
    progress: Option<Py<PyAny>>,
    threads: usize,
) -> PyResult<()> {
    let (py, study) = (draws.py(), plan.build()?);
    let draws = draws.as_slice_mut()?.as_chunks_mut().0.as_chunks_mut().0;
    let (caller, unreported) = (std::thread::current().id(), AtomicUsize::new(0));
    let reported = Mutex::new(Instant::now());
    let report = || -> Result<()> {
        let Some(progress) = &progress else { return Ok(()) };
        Python::attach(|py| progress.call1(py, (unreported.swap(0, Relaxed),)).map(drop))
            .map_err(|error| Error::Caller(error.into()))
    };
    let done = || {
        unreported.fetch_add(1, Relaxed);
        if std::thread::current().id() == caller
            && let Ok(mut last) = reported.lock()
            && last.elapsed() >= REPORT_EVERY
        {
            *last = Instant::now();
            return report();
        }
        Ok(())
    };
    run(py, threads, || study.fill(first, draws, &done).and_then(|()| report()))
}

/// For each rate and time: the failures, then bias, RMSE, efficiency, coverage and slope, each
/// followed by its error.
#[pyfunction]
fn study_summary(
    draws: PyReadonlyArray1<'_, f64>,
    times: Vec<f64>,
    truth: [f64; 2],
    bound: [f64; 2],
    level: f64,
) -> PyResult<Vec<(usize, Vec<f64>)>> {
    let draws = draws.as_slice()?.as_chunks().0.as_chunks().0;
    let summaries = summarize(draws, &times, truth, bound, level)?;
    let rows = summaries.iter().flat_map(|summary| {
        summary.at.iter().map(|at| {
            let figures = [at.bias, at.rmse, at.efficiency, at.coverage, summary.slope];
            (at.failed, figures.iter().flat_map(|figure| [figure.value, figure.se]).collect())
        })
    });
    Ok(rows.collect())
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(study_times, module)?)?;
    module.add_function(wrap_pyfunction!(study_fill, module)?)?;
    module.add_function(wrap_pyfunction!(study_summary, module)?)
}
