//! The Jacobian of an equation's mean, by differences whose steps follow the problem's own scale.
//!
//! A step is judged by how far it moves the mean, as a share of the size of the terms, so neither
//! the units nor the origin of a parameter matter.

use nalgebra::{DMatrix, DVector};

use super::equation::{Equation, Point};
use super::linear::{SINGULAR, congruence, invert};
use crate::Result;
use crate::error::ensure;
use crate::parallel::check_interrupt;

/// The share by which a forward difference should move an equation known to full precision.
pub(super) const FINE: f64 = 1e-6;
/// The same for a central difference.
const CENTRAL: f64 = 1e-4;
/// Past this condition number, differences along the axes lose too many digits.
pub(super) const WELL_CONDITIONED: f64 = 300.0;
/// Past this one, they cannot tell the matrix from a singular one.
const RESOLVABLE: f64 = 1e10;
/// A smooth equation follows its Jacobian to better than this over a fine step.
const SMOOTH: f64 = 1e-2;
const MAX_TRIALS: usize = 24;

#[derive(Clone)]
pub(super) struct Jacobian {
    pub matrix: DMatrix<f64>,
    /// `None` if the matrix is singular.
    pub inverse: Option<DMatrix<f64>>,
    /// The equation moves in jumps, as a quantile's does, and this is its trend across many.
    pub jumpy: bool,
}

impl Jacobian {
    pub fn new(matrix: DMatrix<f64>, limit: f64, jumpy: bool) -> Self {
        Self { inverse: invert(&matrix, limit), matrix, jumpy }
    }
}

/// Differentiates one equation at point after point, remembering the scales it has found.
pub(super) struct Differences<'a> {
    pub equation: &'a dyn Equation,
    fine: f64,
    /// For each parameter, the change that moves the mean by the size of the terms; 0 if unknown.
    units: Vec<f64>,
    /// The last Jacobian that forward differences gave.
    last: Option<Jacobian>,
}

impl<'a> Differences<'a> {
    /// `fine` is [`FINE`], or more for an equation that is itself a difference.
    pub fn new(equation: &'a dyn Equation, q: usize, fine: f64) -> Self {
        Self { equation, fine, units: vec![0.0; q], last: None }
    }

    /// The caller's Jacobian if there is one, or else a numerical one.
    pub fn jacobian(&mut self, at: &Point) -> Result<Jacobian> {
        let (u, q) = (at.u.as_slice(), at.u.len());
        if let Some(given) = self.equation.jacobian(u)? {
            let shape = given.shape();
            ensure!(shape == (q, q), Parameter, "the Jacobian must be ({q}, {q}), not {shape:?}");
            let finite = given.iter().all(|x| x.is_finite());
            ensure!(finite, Data, "the Jacobian is not finite at u = {u:?}");
            return Ok(Jacobian::new(given, SINGULAR, false));
        }
        // One evaluation shows that a linear equation needs no more.
        if let Some(last) = self.last.take()
            && self.misprediction(at, &last.matrix)? < 1e-7
        {
            return Ok(last);
        }
        if let Some(matrix) = self.along_axes(at, false)?
            && self.misprediction(at, &matrix)? < SMOOTH
        {
            let plain = self.fine == FINE && invert(&matrix, WELL_CONDITIONED).is_some();
            let found = Jacobian::new(matrix, RESOLVABLE, false);
            if plain {
                return Ok(self.last.insert(found).clone());
            }
            let refined = self.along_spread(at, &found, CENTRAL.max(self.fine))?.unwrap_or(found);
            return if refined.jumpy { self.across_jumps(at, refined) } else { Ok(refined) };
        }
        let matrix = self.along_axes(at, true)?.unwrap_or_else(|| DMatrix::zeros(q, q));
        // Counts of jumps are too noisy to find a narrow ridge, but the terms' own covariance shows
        // it: for scores, the Jacobian has that shape.
        let like_spread =
            |i: usize, j: usize| matrix[(j, j)] * at.spread[(i, j)] / at.spread[(j, j)];
        let guess = Jacobian::new(DMatrix::from_fn(q, q, like_spread), RESOLVABLE, true);
        let ridge = guess.inverse.is_some() && invert(&guess.matrix, 5.0).is_none();
        self.across_jumps(at, if ridge { guess } else { Jacobian::new(matrix, RESOLVABLE, true) })
    }

    /// Each round finds the directions for the next, until two agree on the estimate's scatter. A
    /// Jacobian that never settles is noise, and counts as singular.
    fn across_jumps(&self, at: &Point, mut rough: Jacobian) -> Result<Jacobian> {
        let scatter =
            |found: &Jacobian| Some(congruence(found.inverse.as_ref()?, &at.spread).diagonal());
        for round in 0..6 {
            let Some(next) = self.along_spread(at, &rough, wide(at))? else { break };
            let ratios =
                scatter(&next).zip(scatter(&rough)).map(|(new, old)| new.component_div(&old));
            if round > 0 && ratios.is_some_and(|all| all.iter().all(|x| (0.6..1.7).contains(x))) {
                return Ok(next);
            }
            rough = next;
        }
        Ok(Jacobian { inverse: None, ..rough })
    }

    /// A Jacobian good enough to steer by, at the least cost.
    pub fn rough_jacobian(&mut self, at: &Point) -> Result<DMatrix<f64>> {
        if self.equation.jacobian(at.u.as_slice())?.is_none()
            && let Some(matrix) = self.along_axes(at, false)?
        {
            return Ok(matrix);
        }
        Ok(self.jacobian(at)?.matrix)
    }

    pub fn mean(&self, u: &DVector<f64>) -> Result<DVector<f64>> {
        check_interrupt()?;
        let mean = self.equation.mean(u.as_slice())?;
        let (len, q) = (mean.len(), u.len());
        ensure!(len == q, Parameter, "the mean of the terms must have {q} entries, not {len}");
        Ok(mean)
    }

    /// The step as rounding lets it be taken, and the change of the mean over it.
    fn difference(
        &self,
        at: &Point,
        step: &DVector<f64>,
        central: bool,
    ) -> Result<[DVector<f64>; 2]> {
        let (ahead, behind) = (&at.u + step, if central { &at.u - step } else { at.u.clone() });
        let before = if central { self.mean(&behind)? } else { at.mean.clone() };
        let mut change = self.mean(&ahead)? - before;
        for i in 0..change.len() {
            // Two ways of adding the same terms differ by this much.
            if change[i].abs() <= 1e-13 * at.size(i) {
                change[i] = 0.0;
            }
        }
        Ok([ahead - behind, change])
    }

    /// Differences in one parameter at a time; `None` if no fine step moves the mean only a little.
    fn along_axes(&mut self, at: &Point, across_jumps: bool) -> Result<Option<DMatrix<f64>>> {
        let q = at.u.len();
        let (target, enough, tightest) =
            if across_jumps { (wide(at), 0.5..2.0, 1.2) } else { (self.fine, 3e-3..10.0, 10.0) };
        let mut matrix = DMatrix::zeros(q, q);
        for j in 0..q {
            let guess = [self.units[j], at.u[j].abs(), 1.0].into_iter().find(|x| x.is_normal());
            let least = 4.0 * f64::EPSILON * at.u[j].abs();
            let mut length = (target * guess.unwrap_or(1.0)).max(least);
            let (mut too_short, mut too_long) = (0.0, f64::INFINITY);
            for _ in 0..MAX_TRIALS {
                let step = DVector::from_fn(q, |i, _| if i == j { length } else { 0.0 });
                let [taken, change] = self.difference(at, &step, across_jumps)?;
                let ratio = excess(at, &change, target, enough.start);
                if ratio.is_finite() && ratio > 0.0 {
                    matrix.set_column(j, &(change / taken[j]));
                }
                if enough.contains(&ratio) {
                    if !across_jumps {
                        self.units[j] = length / (ratio * target);
                    }
                    too_long = f64::INFINITY;
                    break;
                }
                *(if ratio < 1.0 { &mut too_short } else { &mut too_long }) = length;
                if too_long < tightest * too_short.max(least) {
                    break;
                }
                length *= if ratio.is_finite() { (1.0 / ratio).min(1e4) } else { 1e-4 };
                length = length.max(least);
                if too_short > 0.0 && too_long.is_finite() {
                    length = too_short.sqrt() * too_long.sqrt();
                }
            }
            if too_long.is_finite() && !across_jumps {
                return Ok(None);
            }
        }
        Ok(Some(matrix))
    }

    /// Central differences along the axes of the estimate's own scatter, where the problem is
    /// perfectly conditioned. `rough` gives those axes, if they exist.
    fn along_spread(&self, at: &Point, rough: &Jacobian, share: f64) -> Result<Option<Jacobian>> {
        let Some(inverse) = &rough.inverse else { return Ok(None) };
        let q = at.u.len();
        let scatter = congruence(inverse, &at.spread).diagonal().map(f64::sqrt);
        let (reach, mut spread) = (rough.matrix.abs() * scatter, at.spread.clone());
        for i in (0..q).filter(|&i| at.spread[(i, i)] == 0.0) {
            spread[(i, i)] = reach[i].powi(2);
        }
        let Some(root) = invert(&spread, SINGULAR).and_then(|_| spread.cholesky()) else {
            return Ok(None);
        };
        let directions = inverse * root.l() * share;
        let (mut steps, mut changes) = (DMatrix::zeros(q, q), DMatrix::zeros(q, q));
        let mut jumpy = rough.jumpy;
        for j in 0..q {
            let step: DVector<f64> = directions.column(j).into();
            let [forth, rise] = self.difference(at, &step, false)?;
            let [back, fall] = self.difference(at, &-step, false)?;
            let (change, bend) = (&rise - &fall, rise + fall);
            jumpy |=
                bend.dot(&root.solve(&bend)) > SMOOTH.powi(2) * change.dot(&root.solve(&change));
            steps.set_column(j, &(forth - back));
            changes.set_column(j, &change);
        }
        // A nearly exact fit has a scatter so small that its differences are rounding error.
        let resolved = (0..q).all(|j| directions.row(j).amax() > 1e-12 * at.u[j].abs());
        let refined = invert(&steps, SINGULAR).filter(|_| resolved).map(|steps| changes * steps);
        let refined = refined.map(|matrix| Jacobian::new(matrix, SINGULAR, jumpy));
        Ok(refined.filter(|refined| refined.inverse.is_some()))
    }

    /// How far the mean strays from `matrix` over a fine step in a direction not yet tried.
    fn misprediction(&self, at: &Point, matrix: &DMatrix<f64>) -> Result<f64> {
        // Irrational lengths, so that counts of jumps cannot agree by chance.
        let length = |j: usize| {
            -self.fine * self.units[j] * (0.6 + (0.754_877_666 * (j + 1) as f64).fract())
        };
        let step = DVector::from_fn(at.u.len(), |j, _| length(j));
        let [taken, change] = self.difference(at, &step, false)?;
        let (error, reach) = (change - matrix * &taken, matrix.abs() * taken.abs());
        let share = |i: usize| error[i].abs() / (reach[i] + 1e-10 * at.size(i) + f64::MIN_POSITIVE);
        // Past the edge of the parameter space there is nothing to compare with.
        Ok(if error.iter().all(|x| x.is_finite()) {
            (0..error.len()).map(share).fold(0.0, f64::max)
        } else {
            SMOOTH / 2.0
        })
    }
}

/// The share for an equation that jumps; it shrinks with `n` as Hall and Sheather's bandwidth does.
fn wide(at: &Point) -> f64 {
    (1.5 / (at.n() as f64).cbrt()).min(0.4)
}

/// The size of a change as a multiple of the `target` share; infinite if it is not finite.
fn excess(at: &Point, change: &DVector<f64>, target: f64, enough: f64) -> f64 {
    if !change.iter().all(|x| x.is_finite()) {
        return f64::INFINITY;
    }
    let moved = (0..change.len()).filter(|&i| change[i] != 0.0);
    let ratios = moved.map(|i| {
        let ratio = change[i].abs() / (at.size(i) * target);
        // A column with no scatter is zero at the root, so no change is large beside it.
        if at.spread[(i, i)] == 0.0 { ratio.min(1.5 * enough) } else { ratio }
    });
    ratios.fold(0.0, f64::max)
}
