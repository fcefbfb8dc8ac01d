//! `_core.fit_channels` and `_core.project`. Channels come trace by trace in one flat list.

use numpy::PyReadwriteArray1;
use pyo3::prelude::*;

use super::arrays::Array;
use super::fingerprint::fingerprint;
use super::fit::{Input, Options, PyFit, Timing, on_traces};
use crate::error::ensure;
use crate::{Projection, Result, Samples};

/// Weights, levels, their errors, the noise's covariance and the log-likelihood.
type Vectors = (Vec<f64>, [Vec<f64>; 2], [Vec<f64>; 2], Vec<Vec<f64>>, f64);

/// The fit of the projection, that projection's fingerprint, and the rest.
#[pyfunction]
fn fit_channels(
    py: Python<'_>,
    input: Input<'_>,
    channels: usize,
    levels: Option<[Vec<f64>; 2]>,
    options: Options,
    threads: usize,
) -> PyResult<(PyFit, u64, Vectors)> {
    let (options, levels) =
        (options.parse()?, levels.as_ref().map(|pair| pair.each_ref().map(Vec::as_slice)));
    on_traces(py, input, threads, |all, clock| {
        let traces: Vec<_> = all.chunks(channels.max(1)).collect();
        let found = crate::fit_channels(&traces, clock, levels, &options)?;
        let projections = traces.iter().enumerate().map(|(number, channels)| {
            Ok(Projection::new(channels, &found.weights)?.as_fitted(&found.projected, number))
        });
        let projections = projections.collect::<Result<Vec<_>>>()?;
        let print =
            fingerprint(&projections.iter().map(|z| z as &dyn Samples).collect::<Vec<_>>())?;
        let vectors = (found.weights, found.levels, found.levels_se, found.noise_cov, found.loglik);
        Ok((PyFit(found.projected), print, vectors))
    })
}

#[pyfunction]
fn project(
    channels: Vec<Array<'_>>,
    weights: Vec<f64>,
    fit: &PyFit,
    number: usize,
    mut out: PyReadwriteArray1<'_, f64>,
) -> PyResult<()> {
    let (py, out) = (out.py(), out.as_slice_mut()?);
    on_traces(py, (channels, Timing::Every(1.0)), 1, |channels, _| {
        let projection = Projection::new(channels, &weights)?.as_fitted(&fit.0, number);
        ensure!(projection.len() == out.len(), Parameter, "the output has the wrong length");
        projection.read(0, out);
        Ok(())
    })
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_channels, module)?)?;
    module.add_function(wrap_pyfunction!(project, module)?)
}
