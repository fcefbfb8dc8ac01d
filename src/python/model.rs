//! `_core.Model`. NumPy allocates every large output, so running out of memory is an exception.

use numpy::{PyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use super::arrays::Array;
use super::{pickle, run};
use crate::model::Data;
use crate::simulate::Simulator;
use crate::{Error, Model, Noise, Result, Samples, parallel};

#[pyclass(name = "Model", module = "hidden_telegraph._core", frozen, eq)]
#[derive(PartialEq)]
pub(super) struct PyModel(pub Model);

impl PyModel {
    /// Runs a pass that fills `out` with a row for each sample.
    fn fill<T: numpy::Element + Send>(
        &self,
        z: Array<'_>,
        mut out: PyReadwriteArray1<'_, T>,
        threads: usize,
        pass: fn(&Model, Data<'_>, &mut [T]) -> Result<()>,
    ) -> PyResult<()> {
        let (py, z) = (out.py(), z.samples());
        let (z, cells): (&dyn Samples, _) = (&*z, out.as_slice_mut()?);
        run(py, threads, || self.0.admit(z).and_then(|_| pass(&self.0, Data::even(&[z]), cells)))
    }
}

#[pymethods]
impl PyModel {
    #[new]
    fn load(state: &[u8]) -> PyResult<Self> {
        pickle::load(state).map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((pickle::dump(&self.0)?,))
    }

    /// `scatter` holds the standard deviations, or a binary readout's error probabilities.
    #[staticmethod]
    fn build(
        rates: [f64; 2],
        levels: [f64; 2],
        noise: &str,
        scatter: [f64; 2],
        dt: f64,
        sampling: &str,
    ) -> Result<Self> {
        let noise = match noise {
            "gaussian" => Noise::Gaussian(scatter),
            "counts" => Noise::Counts,
            "binary" => Noise::Binary(scatter),
            other => return Err(Error::Parameter(format!("there is no noise called '{other}'"))),
        };
        Ok(Self(Model::new(rates, levels, noise, dt)?.with_sampling(sampling.parse()?)))
    }

    #[staticmethod]
    fn continuous(rates: [f64; 2], levels: [f64; 2], sigma: f64, dt: f64) -> Result<Self> {
        Model::continuous(rates, levels, sigma, dt).map(Self)
    }

    #[getter]
    fn rates(&self) -> (f64, f64) {
        self.0.rates().into()
    }

    #[getter]
    fn levels(&self) -> (f64, f64) {
        self.0.levels().into()
    }

    #[getter]
    fn noise_sd(&self) -> (f64, f64) {
        self.0.noise_sd().into()
    }

    #[getter]
    fn noise(&self) -> &'static str {
        match self.0.noise() {
            Noise::Gaussian(_) => "gaussian",
            Noise::Counts => "counts",
            Noise::Binary(_) => "binary",
            Noise::Correlated(_) => "correlated",
        }
    }

    #[getter]
    fn error_probabilities(&self) -> Option<(f64, f64)> {
        if let Noise::Binary(errors) = *self.0.noise() { Some(errors.into()) } else { None }
    }

    #[getter]
    fn dt(&self) -> f64 {
        self.0.dt()
    }

    #[getter]
    fn sampling(&self) -> &'static str {
        self.0.sampling().name()
    }

    #[getter]
    fn occupancy(&self) -> (f64, f64) {
        self.0.occupancy().into()
    }

    #[getter]
    fn transition_matrix(&self) -> [[f64; 2]; 2] {
        self.0.transition_matrix()
    }

    fn fisher_information(&self, py: Python<'_>, threads: usize) -> PyResult<[[f64; 2]; 2]> {
        run(py, threads, || self.0.fisher_information())
    }

    fn loglik(&self, py: Python<'_>, z: Array<'_>, threads: usize) -> PyResult<f64> {
        let z = z.samples();
        run(py, threads, || self.0.loglik(&*z))
    }

    fn score(&self, py: Python<'_>, z: Array<'_>, threads: usize) -> PyResult<[f64; 2]> {
        let z = z.samples();
        run(py, threads, || self.0.score(&*z))
    }

    fn filter(
        &self,
        z: Array<'_>,
        out: PyReadwriteArray1<'_, f64>,
        threads: usize,
    ) -> PyResult<()> {
        self.fill(z, out, threads, Model::filter_into)
    }

    fn sensitivity(
        &self,
        z: Array<'_>,
        out: PyReadwriteArray1<'_, f64>,
        threads: usize,
    ) -> PyResult<()> {
        self.fill(z, out, threads, Model::sensitivity_into)
    }

    fn smooth(
        &self,
        z: Array<'_>,
        out: PyReadwriteArray1<'_, f64>,
        threads: usize,
    ) -> PyResult<()> {
        self.fill(z, out, threads, Model::smooth_into)
    }

    fn decode(&self, z: Array<'_>, out: PyReadwriteArray1<'_, u8>, threads: usize) -> PyResult<()> {
        self.fill(z, out, threads, Model::decode_into)
    }

    fn check_size(&self, n: usize, replications: usize) -> Result<()> {
        self.0.check_size(n, replications)
    }

    /// Fills rows of `n` samples. Returns each row's jump times.
    fn simulate<'py>(
        &self,
        n: usize,
        seed: u64,
        mut values: PyReadwriteArray1<'py, f64>,
        mut states: PyReadwriteArray1<'py, u8>,
        threads: usize,
    ) -> PyResult<Vec<Bound<'py, PyArray1<f64>>>> {
        let py = values.py();
        let (values, states) = (values.as_slice_mut()?, states.as_slice_mut()?);
        let jumps = run(py, threads, || {
            let work = 4 * values.len();
            let rows = values.chunks_mut(n.max(1)).zip(states.chunks_mut(n.max(1))).enumerate();
            parallel::map(rows, work, |(row, (values, states))| {
                let mut jumps = Vec::new();
                Simulator::new(&self.0, seed, row as u64).fill(
                    values,
                    Some(states),
                    Some(&mut jumps),
                )?;
                Ok(jumps)
            })
        })?;
        Ok(jumps.into_iter().map(|times| PyArray1::from_vec(py, times)).collect())
    }
}
