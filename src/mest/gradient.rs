//! The gradient of each term of an objective, by central differences.

use nalgebra::{DMatrix, DVector};

use super::equation::ROWS;
use super::linear::{SINGULAR, invert, sum, sum_pairs};
use super::{Equation, Objective};
use crate::Result;
use crate::error::{ensure, filled};
use crate::parallel::check_interrupt;

/// Over the step that fixes a direction's scale, the terms bend by this share of their change.
const BEND: f64 = 1e-3;
/// The step of a difference is this many times shorter.
const SHORTER: f64 = 30.0;

pub(super) struct Gradient<'a> {
    objective: &'a dyn Objective,
    n: usize,
    /// A column for each direction of differencing: the step that fixes its scale.
    steps: DMatrix<f64>,
}

impl<'a> Gradient<'a> {
    /// Differences along the axes, for an objective of `n` terms.
    pub fn new(objective: &'a dyn Objective, n: usize, start: &DVector<f64>) -> Self {
        let steps = start.map(|u| if u.is_normal() { BEND * u.abs() } else { BEND });
        Self { objective, n, steps: DMatrix::from_diagonal(&steps) }
    }

    /// Differences along the columns of `axes` from now on.
    pub fn turn(&mut self, axes: DMatrix<f64>) {
        self.steps = axes * BEND;
    }

    /// The mean of the objective's terms.
    pub fn value(&self, u: &DVector<f64>) -> Result<f64> {
        Ok(self.values(u)?.chunks(ROWS).map(sum).sum::<f64>() / self.n as f64)
    }

    fn values(&self, u: &DVector<f64>) -> Result<Vec<f64>> {
        check_interrupt()?;
        let terms = self.objective.terms(u.as_slice())?;
        let (len, n) = (terms.len(), self.n);
        ensure!(len == n, Parameter, "the objective returned {n} terms at first, and then {len}");
        Ok(terms)
    }

    /// Finds in each direction a step over which the terms are nearly, but not quite, straight.
    pub fn rescale(&mut self, u: &DVector<f64>) -> Result<()> {
        let centre = self.values(u)?;
        let rounding = 1e-12 * sum_pairs(&centre, &centre, |x, _| x.abs());
        for j in 0..u.len() {
            let (mut length, mut too_short, mut too_long) = (1.0, 0.0, f64::INFINITY);
            for _ in 0..24 {
                let step = self.steps.column(j) * length;
                let (ahead, behind) = (self.values(&(u + &step))?, self.values(&(u - &step))?);
                let change = sum_pairs(&ahead, &behind, |a, b| (a - b).abs());
                let bends = ahead.iter().zip(&behind).zip(&centre);
                let bend: f64 = bends.map(|((a, b), c)| (a - c + (b - c)).abs()).sum();
                let ratio = if bend <= rounding { 0.0 } else { 2.0 * bend / (change * BEND) };
                if (0.3..3.0).contains(&ratio) || too_long < 3.0 * too_short {
                    break;
                }
                *(if ratio < 1.0 { &mut too_short } else { &mut too_long }) = length;
                length *= if ratio.is_finite() { (1.0 / ratio).min(1e3) } else { 1e-3 };
                if too_short > 0.0 && too_long.is_finite() {
                    length = too_short.sqrt() * too_long.sqrt();
                }
            }
            // Terms that never bend, or have no slope here, give no scale.
            let felt = |i: usize| (self.steps[(i, j)] * length).abs() > 1e-13 * u[i].abs();
            if (1e-60..1e60).contains(&length) && (0..u.len()).any(felt) {
                self.steps.column_mut(j).scale_mut(length);
            }
        }
        Ok(())
    }
}

impl Equation for Gradient<'_> {
    fn terms(&self, u: &[f64]) -> Result<DMatrix<f64>> {
        let (u, q) = (DVector::from_column_slice(u), u.len());
        // The steps as rounding lets them be taken, so that both ends are exact.
        let steps = DMatrix::from_fn(q, q, |i, j| {
            let least = if i == j { 1e-14 * u[i].abs() } else { 0.0 };
            let step = self.steps[(i, j)] / SHORTER;
            (u[i].abs() + step.abs().max(least) - u[i].abs()).copysign(step)
        });
        let inverse = invert(&steps, SINGULAR).unwrap_or_else(|| steps.map(|_| f64::NAN));
        let mut slopes = filled(0.0, self.n * q)?;
        for (j, step) in steps.column_iter().enumerate() {
            let (ahead, behind) = (self.values(&(&u + step))?, self.values(&(&u - step))?);
            for (i, column) in slopes.chunks_mut(self.n).enumerate() {
                let weight = inverse[(j, i)] / 2.0;
                if weight != 0.0 {
                    let changes = ahead.iter().zip(&behind).map(|(a, b)| a - b);
                    column.iter_mut().zip(changes).for_each(|(slope, x)| *slope += weight * x);
                }
            }
        }
        Ok(DMatrix::from_vec(self.n, q, slopes))
    }
}
