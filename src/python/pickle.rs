//! Core objects as bytes, for `pickle`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The first byte of every state; it changes when an old state could be misread.
const FORMAT: u8 = 1;

pub(super) fn dump(value: &impl Serialize) -> PyResult<Vec<u8>> {
    let mut bytes = vec![FORMAT];
    ciborium::into_writer(value, &mut bytes).map_err(|e| PyValueError::new_err(e.to_string()))?;
    Ok(bytes)
}

pub(super) fn load<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    let Some((&FORMAT, state)) = bytes.split_first() else {
        return Err(PyValueError::new_err("this object was pickled by a newer hidden-telegraph"));
    };
    ciborium::from_reader(state).map_err(|e| PyValueError::new_err(format!("damaged pickle: {e}")))
}
