//! The rows of `fit_each`: for traces, for recordings with channels, and for a finished fit.

use numpy::PyArray1;
use pyo3::prelude::*;

use super::arrays::Array;
use super::fit::{Input, Options, PyFit, Timing, cells};
use super::run;
use crate::{Error, Fit, Quantity, Result, Samples, Status, parallel};

/// Numbers in a row of `fit_each`; `_each.py` names them.
const ROW: usize = 22;

/// The numbers of a row, with states ordered low, high.
fn row(fit: &Fit) -> Result<Vec<f64>> {
    let low = usize::from(fit.levels()[0].value > fit.levels()[1].value);
    let ordered = |pair: [Quantity; 2]| [pair[low], pair[1 - low]];
    let mut row = Vec::with_capacity(ROW);
    for rate in ordered(fit.rates()) {
        row.extend(cells(&rate, 0.95)?);
    }
    row.extend(ordered(fit.levels()).iter().flat_map(|level| [level.value, level.se]));
    let rest = [ordered(fit.noise_sd()), ordered(fit.dwell_times())];
    let single = [ordered(fit.occupancy())[1], fit.step(), fit.snr(), fit.switches()];
    row.extend(rest.as_flattened().iter().chain(&single).map(|quantity| quantity.value));
    row.extend([fit.loglik, fit.n_samples as f64]);
    Ok(row)
}

/// The status, the noise, the sampling and the message.
type Words = (&'static str, &'static str, &'static str, String);

/// The numbers of all rows, and the words of each.
type Rows<'py> = (Bound<'py, PyArray1<f64>>, Vec<Words>);

fn rows(py: Python<'_>, results: Vec<Result<Fit>>) -> PyResult<Rows<'_>> {
    let (mut numbers, mut words) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(fit) => {
                numbers.extend(row(&fit)?);
                let sampling = fit.model.as_ref().map_or("", |model| model.sampling().name());
                words.push((fit.status.name(), fit.noise.name(), sampling, fit.message));
            }
            Err(error) => {
                numbers.extend([f64::NAN; ROW]);
                words.push((Status::Invalid.name(), "", "", error.to_string()));
            }
        }
    }
    Ok((PyArray1::from_vec(py, numbers), words))
}

#[pyfunction]
fn row_of<'py>(fit: Bound<'py, PyFit>) -> PyResult<Rows<'py>> {
    rows(fit.py(), vec![Ok(fit.get().0.clone())])
}

#[pyfunction]
fn fit_each<'py>(
    py: Python<'py>,
    inputs: Vec<(Array<'py>, Timing<'py>)>,
    options: Options,
    threads: usize,
) -> PyResult<Rows<'py>> {
    let options = options.parse()?;
    let views: Vec<_> = inputs.iter().map(|(trace, _)| trace.samples()).collect();
    let times = inputs.iter().map(|(_, timing)| timing.times()).collect::<PyResult<Vec<_>>>()?;
    let item = |k: usize| (&*views[k] as &dyn Samples, inputs[k].1.clock(&times[k]));
    let traces: Vec<_> = (0..inputs.len()).map(item).collect();
    rows(py, run(py, threads, || crate::fit_each(&traces, &options))?)
}

/// Each input is the channels of one recording, and its row describes their projection.
#[pyfunction]
fn fit_each_recording<'py>(
    py: Python<'py>,
    inputs: Vec<Input<'py>>,
    levels: Option<[Vec<f64>; 2]>,
    options: Options,
    threads: usize,
) -> PyResult<Rows<'py>> {
    let options = options.parse()?;
    let levels = levels.as_ref().map(|pair| pair.each_ref().map(Vec::as_slice));
    let times = inputs.iter().map(|(_, timing)| timing.times()).collect::<PyResult<Vec<_>>>()?;
    let item = |k: usize| (inputs[k].0.iter().map(Array::samples), inputs[k].1.clock(&times[k]));
    let items = (0..inputs.len()).map(item).map(|(views, clock)| (views.collect(), clock));
    let recordings: Vec<(Vec<_>, _)> = items.collect();
    let results = run(py, threads, || {
        parallel::map(recordings.iter(), usize::MAX, |(views, clock)| {
            let channels: Vec<&dyn Samples> = views.iter().map(|view| &**view as _).collect();
            match crate::fit_channels(&[&channels], *clock, levels, &options) {
                Err(error @ (Error::Interrupted | Error::Parameter(_))) => Err(error),
                result => Ok(result.map(|found| found.projected)),
            }
        })
    })?;
    rows(py, results)
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_each, module)?)?;
    module.add_function(wrap_pyfunction!(fit_each_recording, module)?)?;
    module.add_function(wrap_pyfunction!(row_of, module)?)
}
