//! `_core.fit`, `_core.fit_each` and `_core.Fit`.

use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use super::arrays::Array;
use super::fingerprint::fingerprint;
use super::model::PyModel;
use super::{pickle, run};
use crate::{Clock, Error, Fit, FitOptions, Quantity, Result, Samples, Status};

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
    fn times(&self) -> PyResult<Vec<&[f64]>> {
        match self {
            Self::Every(_) => Ok(Vec::new()),
            Self::At(arrays) => arrays.iter().map(|times| Ok(times.as_slice()?)).collect(),
        }
    }

    fn clock<'a>(&self, times: &'a [&'a [f64]]) -> Clock<'a> {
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

fn cells(quantity: &Quantity, level: f64) -> Result<[f64; 4]> {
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
#[pyfunction]
fn fit_each<'py>(
    py: Python<'py>,
    inputs: Vec<(Array<'py>, Timing<'py>)>,
    options: Options,
    threads: usize,
) -> PyResult<(Bound<'py, PyArray1<f64>>, Vec<Words>)> {
    let options = options.parse()?;
    let views: Vec<_> = inputs.iter().map(|(trace, _)| trace.samples()).collect();
    let times = inputs.iter().map(|(_, timing)| timing.times()).collect::<PyResult<Vec<_>>>()?;
    let item = |k: usize| (&*views[k] as &dyn Samples, inputs[k].1.clock(&times[k]));
    let traces: Vec<_> = (0..inputs.len()).map(item).collect();
    let (mut numbers, mut words) = (Vec::new(), Vec::new());
    for result in run(py, threads, || crate::fit_each(&traces, &options))? {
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

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyFit>()?;
    module.add_function(wrap_pyfunction!(fit, module)?)?;
    module.add_function(wrap_pyfunction!(fit_each, module)?)?;
    module.add_function(wrap_pyfunction!(fingerprint_of, module)?)
}
