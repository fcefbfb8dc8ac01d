//! `_core.Online`. One thread may feed it while another reads.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::Array;
use super::fit::Options;
use super::paper::KnownArgs;
use super::run;
use crate::error::ensure;
use crate::{Online, Result};

thread_local! {
    /// A signal handler runs inside the call that it interrupts, and must not wait for its lock.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[pyclass(name = "Online", module = "hidden_telegraph._core", frozen)]
pub(super) struct PyOnline(Mutex<Online>);

impl PyOnline {
    fn wrap(online: Online, memory: Option<f64>) -> Result<Self> {
        let Some(memory) = memory else { return Ok(Self(Mutex::new(online))) };
        Self::wrap(online.with_memory(memory)?, None)
    }

    fn with<T: Send>(
        &self,
        py: Python<'_>,
        threads: usize,
        work: impl FnOnce(&mut Online) -> Result<T> + Send,
    ) -> PyResult<T> {
        run(py, threads, || {
            let free = !INSIDE.replace(true);
            ensure!(free, Parameter, "an Online cannot be used from a signal that interrupts one");
            let result = work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner));
            INSIDE.set(false);
            result
        })
    }

    pub fn copy(&self, py: Python<'_>) -> PyResult<Online> {
        self.with(py, 1, |online| Ok(online.clone()))
    }
}

#[pymethods]
impl PyOnline {
    #[new]
    fn from_bytes(state: &[u8]) -> Result<Self> {
        Self::wrap(Online::from_bytes(state)?, None)
    }

    fn __getnewargs__(&self, py: Python<'_>) -> PyResult<(Vec<u8>,)> {
        self.with(py, 1, |online| Ok((online.to_bytes()?,)))
    }

    #[staticmethod]
    fn following(known: KnownArgs<'_>, memory: Option<f64>) -> Result<Self> {
        Self::wrap(Online::new(known.build()?)?, memory)
    }

    #[staticmethod]
    fn learning(dt: f64, options: Options, memory: Option<f64>) -> Result<Self> {
        Self::wrap(Online::learning(dt, options.parse()?)?, memory)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        run(py, 1, || Self::wrap(Online::load(path)?, None))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.with(py, 1, |online| online.save(path))
    }

    fn update(&self, py: Python<'_>, chunk: Array<'_>, threads: usize) -> PyResult<()> {
        let chunk = chunk.samples();
        self.with(py, threads, |online| online.update(&*chunk))
    }

    /// The sampling interval, the memory time and the number of samples taken in.
    fn clock(&self, py: Python<'_>) -> PyResult<(f64, Option<f64>, usize)> {
        self.with(py, 1, |online| Ok((online.dt(), online.memory(), online.samples())))
    }

    fn fingerprint(&self, py: Python<'_>) -> PyResult<u32> {
        self.with(py, 1, |online| Ok(online.fingerprint()))
    }

    #[staticmethod]
    fn fingerprint_after(before: u32, seen: usize, chunk: Array<'_>) -> u32 {
        Online::fingerprint_after(before, seen, &*chunk.samples())
    }

    fn has_settings_of(&self, py: Python<'_>, other: &Self) -> PyResult<bool> {
        let other = other.copy(py)?;
        self.with(py, 1, |online| Ok(online.has_settings_of(&other)))
    }

    fn read<'py>(
        &self,
        py: Python<'py>,
        all: bool,
        threads: usize,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (reading, samples, dt) = self.with(py, threads, |online| {
            let reading = if all { online.read_all() } else { online.read() };
            Ok((reading?, online.samples(), online.dt()))
        })?;
        let fields = PyDict::new(py);
        fields.set_item("n_samples", samples)?;
        fields.set_item("time", samples as f64 * dt)?;
        fields.set_item("status", reading.status.name())?;
        fields.set_item("message", reading.message)?;
        fields.set_item("rates", reading.rates)?;
        fields.set_item("rates_se", reading.rates_se)?;
        fields.set_item("levels", reading.levels)?;
        fields.set_item("noise_sd", reading.noise_sd)?;
        Ok(fields)
    }
}
