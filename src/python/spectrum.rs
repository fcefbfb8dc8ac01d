//! The spectrum and its Lorentzian.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::Array;
use super::run;

#[pyfunction]
pub(super) fn spectrum<'py>(
    py: Python<'py>,
    z: Array<'py>,
    dt: f64,
    segment: Option<usize>,
    threads: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let samples = z.samples();
    let found = run(py, threads, || crate::spectrum(&*samples, dt, segment))?;
    let fields = PyDict::new(py);
    fields.set_item("frequencies", found.frequencies.into_pyarray(py))?;
    fields.set_item("psd", found.psd.into_pyarray(py))?;
    fields.set_item("fitted_psd", found.fitted_psd.into_pyarray(py))?;
    fields.set_item("total_rate", found.total_rate)?;
    fields.set_item("total_rate_se", found.total_rate_se)?;
    fields.set_item("degrees_of_freedom", found.degrees_of_freedom)?;
    fields.set_item("band", <(f64, f64)>::from(found.band))?;
    fields.set_item("segment", found.segment)?;
    fields.set_item("status", found.status.name())?;
    fields.set_item("message", found.message)?;
    Ok(fields)
}
