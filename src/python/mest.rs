//! Python functions as estimating equations and objectives.

use std::sync::OnceLock;

use numpy::ndarray::{Array2, ArrayView2, Axis};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::run;
use crate::error::ensure;
use crate::mest::equation::ROWS;
use crate::mest::linear::sum;
use crate::mest::{
    self, Bandwidth, DMatrix, DVector, Equation, Estimate, LongRunOptions, Objective, Options, Wald,
};
use crate::{Error, Result, parallel};

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(long_run_cov, module)?)?;
    module.add_function(wrap_pyfunction!(m_estimate, module)?)?;
    module.add_function(wrap_pyfunction!(wald, module)?)?;
    module.add_function(wrap_pyfunction!(critical_value, module)?)
}

#[derive(FromPyObject)]
enum Width {
    Rule(String),
    Rows(f64),
}

/// Kernel, bandwidth, prewhitening order and whether to standardise.
#[derive(FromPyObject)]
struct Meat(String, Width, usize, bool);

impl Meat {
    fn options(&self) -> Result<LongRunOptions> {
        let bandwidth = match &self.1 {
            Width::Rule(name) => name.parse()?,
            Width::Rows(rows) => Bandwidth::Fixed(*rows),
        };
        Ok(LongRunOptions {
            kernel: self.0.parse()?,
            bandwidth,
            prewhiten: self.2,
            standardize: self.3,
        })
    }
}

fn to_matrix(array: ArrayView2<'_, f64>) -> Result<DMatrix<f64>> {
    let (n, q) = array.dim();
    // Having seen that it fits, take memory that the threads are the first to touch.
    let fits = Vec::<f64>::new().try_reserve_exact(n * q).is_ok();
    ensure!(fits, TooLarge, "there is not enough memory for {n} × {q} values");
    let mut values = vec![0.0; n * q];
    // Each job takes some rows of every column, so that a row is fetched from memory once.
    const SPAN: usize = 64 * ROWS;
    let mut jobs: Vec<Vec<&mut [f64]>> = (0..n.div_ceil(SPAN)).map(|_| Vec::new()).collect();
    for column in values.chunks_mut(n.max(1)) {
        jobs.iter_mut().zip(column.chunks_mut(SPAN)).for_each(|(job, rows)| job.push(rows));
    }
    parallel::map(
        jobs.into_iter().zip(array.axis_chunks_iter(Axis(0), SPAN)),
        n * q,
        |(mut job, rows)| {
            for (k, block) in rows.axis_chunks_iter(Axis(0), ROWS).enumerate() {
                for (out, column) in job.iter_mut().zip(block.columns()) {
                    let out = &mut out[k * ROWS..][..column.len()];
                    out.iter_mut().enumerate().for_each(|(t, out)| *out = column[t]);
                }
            }
            Ok(())
        },
    )?;
    Ok(DMatrix::from_vec(n, q, values))
}

fn to_array<'py>(py: Python<'py>, matrix: &DMatrix<f64>) -> Bound<'py, PyArray2<f64>> {
    Array2::from_shape_fn(matrix.shape(), |index| matrix[index]).into_pyarray(py)
}

/// Column means without a copy, whichever way the array lies.
fn column_means(array: ArrayView2<'_, f64>) -> DVector<f64> {
    let (n, q) = array.dim();
    let mut totals = DVector::zeros(q);
    // Whole rows side by side make a line that is long enough to vectorise.
    let mut line = vec![0.0; 8 * q];
    for block in array.axis_chunks_iter(Axis(0), ROWS) {
        if let Some(rows) = block.as_slice() {
            line.fill(0.0);
            for rows in rows.chunks(8 * q) {
                line.iter_mut().zip(rows).for_each(|(total, x)| *total += x);
            }
            line.iter().enumerate().for_each(|(k, total)| totals[k % q] += total);
        } else {
            for (total, column) in totals.iter_mut().zip(block.columns()) {
                *total += column.as_slice().map_or_else(|| column.sum(), sum);
            }
        }
    }
    totals / n as f64
}

/// Calls `function(u)` with the GIL and reads what it returns. Its exception passes unchanged.
fn call<T>(
    function: &Py<PyAny>,
    u: &[f64],
    read: impl FnOnce(ArrayView2<'_, f64>) -> Result<T>,
) -> Result<T> {
    Python::attach(|py| {
        let returned = function.bind(py).call1((PyArray1::from_slice(py, u),));
        let array = returned.and_then(|array| array.extract::<PyReadonlyArray2<f64>>());
        read(array.map_err(|raised| Error::Caller(Box::new(raised)))?.as_array())
    })
}

/// Each function maps `u` to a two-dimensional array whose width Python has checked.
struct Functions {
    terms: Py<PyAny>,
    jacobian: Option<Py<PyAny>>,
    n: OnceLock<usize>,
}

impl Functions {
    fn read<T>(&self, u: &[f64], read: fn(ArrayView2<'_, f64>) -> Result<T>) -> Result<T> {
        call(&self.terms, u, |terms| {
            let (rows, n) = (terms.nrows(), *self.n.get_or_init(|| terms.nrows()));
            ensure!(
                rows == n,
                Parameter,
                "the function returned {n} rows at first, and then {rows}"
            );
            read(terms)
        })
    }
}

impl Equation for Functions {
    fn terms(&self, u: &[f64]) -> Result<DMatrix<f64>> {
        self.read(u, to_matrix)
    }

    fn mean(&self, u: &[f64]) -> Result<DVector<f64>> {
        self.read(u, |terms| Ok(column_means(terms)))
    }

    fn jacobian(&self, u: &[f64]) -> Result<Option<DMatrix<f64>>> {
        self.jacobian.as_ref().map(|jacobian| call(jacobian, u, to_matrix)).transpose()
    }
}

struct Criterion(Py<PyAny>, Option<Functions>);

impl Objective for Criterion {
    fn terms(&self, u: &[f64]) -> Result<Vec<f64>> {
        call(&self.0, u, |terms| Ok(to_matrix(terms)?.data.into()))
    }

    fn gradient(&self) -> Option<&dyn Equation> {
        self.1.as_ref().map(|gradient| gradient as _)
    }
}

#[pyfunction]
fn long_run_cov<'py>(
    py: Python<'py>,
    x: PyReadonlyArray2<'py, f64>,
    meat: Meat,
    threads: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (x, options) = (x.as_array(), meat.options()?);
    let found = run(py, threads, || {
        options.check(x.nrows(), x.ncols())?;
        mest::long_run_cov(to_matrix(x)?, &options)
    })?;
    Ok(to_array(py, &found.cov))
}

/// The maximiser of `objective`, or without one the root of `psi` or `steps` steps towards it.
#[pyfunction]
fn m_estimate<'py>(
    py: Python<'py>,
    functions: [Option<Py<PyAny>>; 3],
    start: Vec<f64>,
    steps: Option<usize>,
    options: (Meat, bool, usize),
    threads: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let ([objective, psi, jacobian], (meat, efficient, max_steps)) = (functions, options);
    let options = Options { long_run: meat.options()?, efficient, max_steps };
    let psi = psi.map(|terms| Functions { terms, jacobian, n: OnceLock::new() });
    let found: Estimate = run(py, threads, || match (objective, psi, steps) {
        (Some(objective), psi, _) => mest::maximize(&Criterion(objective, psi), &start, &options),
        (None, Some(psi), Some(steps)) => mest::one_step(&psi, &start, steps, &options),
        (None, Some(psi), None) => mest::solve(&psi, &start, &options),
        (None, None, _) => Err(Error::Parameter("there is no function to estimate by".into())),
    })?;
    let fields = PyDict::new(py);
    fields.set_item("params", PyArray1::from_slice(py, found.params.as_slice()))?;
    fields.set_item("se", PyArray1::from_slice(py, found.se().as_slice()))?;
    fields.set_item("cov", to_array(py, &found.cov))?;
    fields.set_item("jacobian", to_array(py, &found.jacobian))?;
    fields.set_item("long_run_cov", to_array(py, &found.long_run_cov))?;
    fields.set_item("bandwidth", found.bandwidth)?;
    fields.set_item("n", found.n)?;
    fields.set_item("steps", found.steps)?;
    fields.set_item("_summary", found.to_string())?;
    Ok(fields)
}

#[pyfunction]
fn wald(
    params: PyReadonlyArray1<'_, f64>,
    cov: PyReadonlyArray2<'_, f64>,
    restrictions: PyReadonlyArray2<'_, f64>,
    values: Vec<f64>,
) -> PyResult<(f64, usize, f64)> {
    let params = DVector::from_vec(params.as_array().to_vec());
    let (cov, restrictions) = (to_matrix(cov.as_array())?, to_matrix(restrictions.as_array())?);
    let test = Wald::new(&params, &cov, &restrictions, &values)?;
    Ok((test.statistic, test.df, test.p_value))
}

#[pyfunction]
#[pyo3(signature = (level, degrees = f64::INFINITY))]
fn critical_value(level: f64, degrees: f64) -> PyResult<f64> {
    Ok(mest::student_critical_value(level, degrees)?)
}
