//! `_core.fit` and `_core.Fit`.

use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use super::arrays::Array;
use super::fingerprint::fingerprint;
use super::model::PyModel;
use super::{pickle, run};
use crate::{Clock, Error, Fit, FitOptions, Quantity, Result, Samples};

/// The dictionary that `_options.fit_options` makes.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(super) struct Options {
    levels: Option<[f64; 2]>,
    noise_sd: Option<[f64; 2]>,
    equal_rates: bool,
    sampling: Option<String>,
    noise: Option<String>,
    spikes: Option<bool>,
    hum: Option<bool>,
    drift: Option<bool>,
    offsets: Option<bool>,
}

impl Options {
    pub fn parse(self) -> Result<FitOptions> {
        let Self { levels, noise_sd, equal_rates, spikes, hum, drift, offsets, .. } = self;
        let sampling = self.sampling.map(|name| name.parse()).transpose()?;
        let noise = self.noise.map(|name| name.parse()).transpose()?;
        Ok(FitOptions {
            levels,
            noise_sd,
            equal_rates,
            sampling,
            noise,
            spikes,
            hum,
            drift,
            offsets,
        })
    }
}

/// One interval, or the times of each trace.
#[derive(FromPyObject)]
pub(super) enum Timing<'py> {
    Every(f64),
    At(Vec<PyReadonlyArray1<'py, f64>>),
}

impl Timing<'_> {
    pub fn times(&self) -> PyResult<Vec<&[f64]>> {
        match self {
            Self::Every(_) => Ok(Vec::new()),
            Self::At(arrays) => arrays.iter().map(|times| Ok(times.as_slice()?)).collect(),
        }
    }

    pub fn clock<'a>(&self, times: &'a [&'a [f64]]) -> Clock<'a> {
        if let Self::Every(dt) = *self { Clock::Every(dt) } else { Clock::At(times) }
    }
}

/// Runs `work` on the traces without the GIL.
pub(super) fn on_traces<T: Send>(
    py: Python<'_>,
    (traces, timing): (Vec<Array<'_>>, Timing<'_>),
    threads: usize,
    work: impl FnOnce(&[&dyn Samples], Clock<'_>) -> Result<T> + Send,
) -> PyResult<T> {
    let (views, times): (Vec<_>, _) =
        (traces.iter().map(Array::samples).collect(), timing.times()?);
    let traces: Vec<&dyn Samples> = views.iter().map(|view| &**view as _).collect();
    let clock = timing.clock(&times);
    run(py, threads, || work(&traces, clock))
}

pub(super) type Input<'py> = (Vec<Array<'py>>, Timing<'py>);

#[pyclass(name = "Fit", module = "hidden_telegraph._core", frozen)]
pub(super) struct PyFit(pub Fit);

#[pymethods]
impl PyFit {
    #[new]
    fn load(state: &[u8]) -> PyResult<Self> {
        pickle::load(state).map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((pickle::dump(&self.0)?,))
    }

    #[getter]
    fn status(&self) -> &'static str {
        self.0.status.name()
    }

    #[getter]
    fn message(&self) -> &str {
        &self.0.message
    }

    #[getter]
    fn findings(&self) -> Vec<String> {
        self.0.findings.clone()
    }

    #[getter]
    fn model(&self) -> Option<PyModel> {
        self.0.model.clone().map(PyModel)
    }

    #[getter]
    fn noise(&self) -> &'static str {
        self.0.noise.name()
    }

    #[getter]
    fn loglik(&self) -> f64 {
        self.0.loglik
    }

    #[getter]
    fn n_samples(&self) -> usize {
        self.0.n_samples
    }

    #[getter]
    fn n_traces(&self) -> usize {
        self.0.n_traces
    }

    #[getter]
    fn dt(&self) -> f64 {
        self.0.dt
    }

    #[getter]
    fn cov(&self) -> [[f64; 2]; 2] {
        self.0.cov()
    }

    /// A row of value, standard error and interval for each part of the named quantity.
    fn quantity(&self, name: &str, level: f64) -> Result<Vec<[f64; 4]>> {
        let fit = &self.0;
        let parts = match name {
            "rates" => fit.rates().to_vec(),
            "dwell_times" => fit.dwell_times().to_vec(),
            "occupancy" => fit.occupancy().to_vec(),
            "levels" => fit.levels().to_vec(),
            "noise_sd" => fit.noise_sd().to_vec(),
            "error_probabilities" => fit.error_probabilities().into_iter().flatten().collect(),
            "step" => vec![fit.step()],
            "snr" => vec![fit.snr()],
            "corner_frequency" => vec![fit.corner_frequency()],
            "switches" => vec![fit.switches()],
            _ => return Err(Error::Parameter(format!("a fit has no quantity '{name}'"))),
        };
        parts.iter().map(|part| cells(part, level)).collect()
    }

    fn states(
        &self,
        input: Input<'_>,
        mut out: PyReadwriteArray1<'_, u8>,
        threads: usize,
    ) -> PyResult<()> {
        let (py, out) = (out.py(), out.as_slice_mut()?);
        on_traces(py, input, threads, |traces, clock| self.0.states_into(traces, clock, out))
    }

    fn cleaned(&self, input: Input<'_>, mut out: PyReadwriteArray1<'_, f64>) -> PyResult<()> {
        let (py, out) = (out.py(), out.as_slice_mut()?);
        on_traces(py, input, 1, |traces, clock| self.0.cleaned_into(traces, clock, out))
    }
}

pub(super) fn cells(quantity: &Quantity, level: f64) -> Result<[f64; 4]> {
    let [low, high] = quantity.interval(level)?;
    Ok([quantity.value, quantity.se, low, high])
}

/// The fit, and the fingerprint of its input.
#[pyfunction]
fn fit(
    py: Python<'_>,
    input: Input<'_>,
    options: Options,
    threads: usize,
) -> PyResult<(PyFit, u64)> {
    let options = options.parse()?;
    on_traces(py, input, threads, |traces, clock| {
        Ok((PyFit(crate::fit(traces, clock, &options)?), fingerprint(traces)?))
    })
}

#[pyfunction(name = "fingerprint")]
fn fingerprint_of(py: Python<'_>, traces: Vec<Array<'_>>) -> PyResult<u64> {
    on_traces(py, (traces, Timing::Every(1.0)), 1, |traces, _| fingerprint(traces))
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyFit>()?;
    module.add_function(wrap_pyfunction!(fit, module)?)?;
    module.add_function(wrap_pyfunction!(fingerprint_of, module)?)
}
