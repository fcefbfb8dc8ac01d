//! Thin bindings: `hidden_telegraph._core`. Arguments are tidied in Python, numbers made in Rust.

mod arrays;
mod channels;
mod each;
mod fingerprint;
mod fit;
mod mest;
mod model;
mod online;
mod paper;
mod pickle;
mod spectrum;
mod study;
mod text;

use std::cell::Cell;

use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::{Error, Result, with_interrupt, with_threads};

pyo3::import_exception!(hidden_telegraph._errors, DataError);
pyo3::import_exception!(hidden_telegraph._errors, NumericalError);
pyo3::import_exception!(hidden_telegraph._errors, TooLargeError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Parameter(message) => PyValueError::new_err(message),
            Error::Data(message) => DataError::new_err(message),
            Error::TooLarge(message) => TooLargeError::new_err(message),
            Error::Numerical(message) => NumericalError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            Error::Io(error) => error.into(),
            Error::Caller(error) => match error.downcast::<PyErr>() {
                Ok(raised) => *raised,
                Err(other) => PyRuntimeError::new_err(other.to_string()),
            },
        }
    }
}

/// Runs `work` without the GIL, on `threads` threads (zero for all), listening for signals.
fn run<T: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    thread_local! {
        /// What a signal handler raised.
        static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
    }
    let signalled =
        || Python::attach(|py| py.check_signals()).map_err(|e| RAISED.set(Some(e))).is_err();
    let result = py.detach(|| with_interrupt(signalled, || with_threads(threads, work)));
    RAISED.take().map_or_else(|| Ok(result?), Err)
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(text::parse_rows, module)?)?;
    channels::register(module)?;
    each::register(module)?;
    mest::register(module)?;
    fit::register(module)?;
    module.add_class::<online::PyOnline>()?;
    paper::register(module)?;
    study::register(module)?;
    module.add_class::<model::PyModel>()?;
    module.add_function(wrap_pyfunction!(spectrum::spectrum, module)?)?;
    Ok(())
}
