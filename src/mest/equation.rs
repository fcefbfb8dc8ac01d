//! What the caller supplies, and its value at one point.

use std::iter::StepBy;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::linear::{columns, dot, pseudo_inverse, sum};
use crate::error::ensure;
use crate::parallel::{self, check_interrupt};
use crate::{Error, Result};

/// Rows summed at a time: they stay in cache, and rounding errors stay small.
pub(crate) const ROWS: usize = 1024;

/// Shares `rows` among a fixed number of jobs. Each gets the starts of its blocks of [`ROWS`].
pub(super) fn shares_of(rows: Range<usize>) -> impl ExactSizeIterator<Item = StepBy<Range<usize>>> {
    let (end, span) = (rows.end, rows.end.div_ceil(16).next_multiple_of(ROWS));
    rows.step_by(span).map(move |first| (first..end.min(first + span)).step_by(ROWS))
}

/// An estimating equation `Σ_t ψ_t(u) = 0`. Any closure from `&[f64]` to a matrix is one.
pub trait Equation {
    /// The terms `ψ_t(u)`: a row for each time, in order, and a column for each parameter.
    /// Outside the parameter space, return NaN and the solver will step back.
    fn terms(&self, u: &[f64]) -> Result<DMatrix<f64>>;

    /// The mean of the terms. Override it if that is cheaper than storing them.
    fn mean(&self, u: &[f64]) -> Result<DVector<f64>> {
        Ok(column_means(&checked(self.terms(u)?, u.len())?))
    }

    /// Φ, whose entry `(i, j)` is the mean (or the expectation) of `∂ψ_i/∂u_j`. By default it is
    /// found numerically.
    fn jacobian(&self, _u: &[f64]) -> Result<Option<DMatrix<f64>>> {
        Ok(None)
    }
}

impl<F: Fn(&[f64]) -> DMatrix<f64>> Equation for F {
    fn terms(&self, u: &[f64]) -> Result<DMatrix<f64>> {
        Ok(self(u))
    }
}

fn checked(terms: DMatrix<f64>, q: usize) -> Result<DMatrix<f64>> {
    ensure!(
        terms.ncols() == q && terms.nrows() > 0,
        Parameter,
        "the estimating function must return shape (n, {q}), a row per observation and a column \
         per parameter, not {:?}",
        terms.shape()
    );
    Ok(terms)
}

fn column_means(terms: &DMatrix<f64>) -> DVector<f64> {
    let mean = |column: &&[f64]| column.chunks(ROWS).map(sum).sum::<f64>() / column.len() as f64;
    DVector::from_vec(columns(terms).iter().map(mean).collect())
}

/// An equation's terms at one value of the parameter.
pub(super) struct Point {
    pub u: DVector<f64>,
    /// Empty after a [`Point::moved`].
    pub terms: DMatrix<f64>,
    pub mean: DVector<f64>,
    /// The covariance of a row; exactly zero for a column that is the same in every row.
    pub spread: DMatrix<f64>,
}

impl Point {
    pub fn new(equation: &dyn Equation, u: DVector<f64>) -> Result<Self> {
        check_interrupt()?;
        let q = u.len();
        let terms = checked(equation.terms(u.as_slice())?, q)?;
        let (n, mean, all) = (terms.nrows(), column_means(&terms), columns(&terms));
        let constant = |column: &[f64]| column.iter().all(|&x| x == column[0]);
        let varying: Vec<usize> = (0..q).filter(|&i| !constant(all[i])).collect();
        let parts = parallel::map(shares_of(0..n), n * q, |blocks| {
            let (mut part, mut centred) = (DMatrix::zeros(q, q), vec![Vec::new(); q]);
            for start in blocks {
                check_interrupt()?;
                for &i in &varying {
                    let (rows, centre) = (&all[i][start..n.min(start + ROWS)], mean[i]);
                    centred[i].clear();
                    centred[i].extend(rows.iter().map(|x| x - centre));
                    (0..=i).for_each(|j| part[(i, j)] += dot(&centred[i], &centred[j]));
                }
            }
            Ok(part)
        })?;
        let mut spread = parts.into_iter().fold(DMatrix::zeros(q, q), |sum, part| sum + part);
        spread.fill_upper_triangle_with_lower_triangle();
        Ok(Self { u, mean, spread: spread / n as f64, terms })
    }

    /// A cheap stand-in for a point nearby: it has its own mean, but this one's spread.
    pub fn moved(&self, u: DVector<f64>, mean: DVector<f64>) -> Self {
        Self { u, mean, terms: DMatrix::zeros(self.n(), 0), spread: self.spread.clone() }
    }

    pub fn n(&self) -> usize {
        self.terms.nrows()
    }

    pub fn is_finite(&self) -> bool {
        self.mean.iter().chain(&self.spread).all(|x| x.is_finite())
    }

    /// The point itself, or an error that names its first bad value.
    pub fn finite(self, place: &str) -> Result<Self> {
        if self.is_finite() {
            return Ok(self);
        }
        let fault = match self.terms.iter().position(|x| !x.is_finite()) {
            Some(i) => {
                let (row, column) = (i % self.n(), i / self.n());
                format!("is not finite ({} in row {row}, column {column})", self.terms[i])
            }
            None => "is too large to square".into(),
        };
        let u = self.u.as_slice();
        Err(Error::Data(format!("the estimating function {fault} {place} u = {u:?}")))
    }

    /// The step that the mean would call for if the terms were scores. Its product with the mean is
    /// the squared distance from a root, in standard errors, over `n`.
    pub fn pull(&self) -> DVector<f64> {
        let mut squares = self.spread.clone();
        squares.ger(1.0, &self.mean, &self.mean, 1.0);
        match squares.iter().all(|x| x.is_finite()) {
            true => pseudo_inverse(&squares) * &self.mean,
            false => self.mean.map(|_| f64::NAN),
        }
    }

    /// The root mean square of column `i`.
    pub fn size(&self, i: usize) -> f64 {
        self.spread[(i, i)].sqrt().hypot(self.mean[i])
    }
}
