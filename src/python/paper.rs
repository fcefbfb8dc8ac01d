//! The paper's estimators: Φ, moments and the two processes.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::Array;
use super::model::PyModel;
use super::run;
use crate::error::ensure;
use crate::{Known, Learning, OneStep, Process, Result};

/// A model whose rates are ignored, the bounds, and whether the rates are equal.
#[derive(FromPyObject)]
pub(super) struct KnownArgs<'py>(Bound<'py, PyModel>, Option<[f64; 2]>, bool);

impl KnownArgs<'_> {
    pub fn build(&self) -> Result<Known> {
        let known = Known::of(&self.0.get().0).with_equal_rates(self.2);
        let Some([lowest, highest]) = self.1 else { return Ok(known) };
        known.with_bounds(lowest, highest)
    }
}

/// `refresh`, `learning`, `delta` and `block`.
#[derive(FromPyObject)]
pub(super) struct OneStepArgs(bool, Option<f64>, Option<f64>, Option<f64>);

impl OneStepArgs {
    pub fn build(&self) -> Result<OneStep> {
        let &Self(refresh, duration, delta, block) = self;
        ensure!(
            duration.is_none() || delta.is_none(),
            Parameter,
            "give learning or delta, not both"
        );
        let learning = duration.map(Learning::Duration).or(delta.map(Learning::Exponent));
        Ok(OneStep { refresh, learning: learning.unwrap_or_default(), block })
    }
}

type Floats<'py> = Bound<'py, PyArray1<f64>>;
/// The points' numbers laid end to end, the preliminary rates and the learning interval.
type Recorded<'py> = (Floats<'py>, [f64; 2], f64);

/// Φ for `order` 0, its derivative for 1 and its inverse for −1.
#[pyfunction]
fn phi<'py>(x: PyReadonlyArray1<'py, f64>, order: i8) -> Floats<'py> {
    let function = match order {
        0 => crate::phi,
        1 => crate::phi_derivative,
        _ => crate::phi_inverse,
    };
    PyArray1::from_iter(x.py(), x.as_array().iter().map(|&x| function(x)))
}

#[pyfunction]
fn condition_m(levels: [f64; 2], lowest_rate: f64, sigma: f64, order: u32) -> bool {
    crate::condition_m(levels, lowest_rate, sigma, order)
}

#[pyfunction]
fn moments<'py>(
    py: Python<'py>,
    z: Array<'_>,
    known: KnownArgs<'_>,
    block: Option<f64>,
    threads: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let (z, known) = (z.samples(), known.build()?);
    let found = run(py, threads, || crate::moments(&*z, &known, block))?;
    let fields = PyDict::new(py);
    macro_rules! copy {
        ($($name:ident),*) => { $(fields.set_item(stringify!($name), found.$name)?;)* };
    }
    copy!(rates, raw_rates, rates_se, cov, zeta, eta, beta, solved, block);
    Ok(fields)
}

/// The one-step process, or without its `options` the maximum-likelihood process.
#[pyfunction]
fn process<'py>(
    py: Python<'py>,
    z: Array<'_>,
    known: KnownArgs<'_>,
    options: Option<OneStepArgs>,
    at: Option<PyReadonlyArray1<'_, f64>>,
    threads: usize,
) -> PyResult<Recorded<'py>> {
    let (z, known) = (z.samples(), known.build()?);
    let options = options.map(|options| options.build()).transpose()?;
    let at = at.as_ref().map(|at| at.as_slice()).transpose()?;
    let Process { points, preliminary, learning } = run(py, threads, || match options {
        Some(options) => crate::one_step(&*z, &known, &options, at),
        None => crate::mle_process(&*z, &known, at),
    })?;
    let numbers = points.iter().flat_map(|point| {
        let [first, second] = point.information;
        let pairs = [point.rates, point.raw_rates, point.rates_se, point.score, first, second];
        std::iter::once(point.time).chain(pairs.into_iter().flatten())
    });
    Ok((PyArray1::from_iter(py, numbers), preliminary, learning))
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(phi, module)?)?;
    module.add_function(wrap_pyfunction!(condition_m, module)?)?;
    module.add_function(wrap_pyfunction!(moments, module)?)?;
    module.add_function(wrap_pyfunction!(process, module)?)
}
