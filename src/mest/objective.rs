//! The maximiser of an objective: an ascent, then the root of its gradient.

use nalgebra::{DMatrix, DVector};

use super::equation::{Equation, Point};
use super::gradient::Gradient;
use super::jacobian::{Differences, FINE, WELL_CONDITIONED};
use super::linear::{invert, with_eigenvalues};
use super::newton::{self, Quadratic, Safeguards};
use super::root::{check_start, iterate};
use super::{Estimate, Options};
use crate::error::ensure;
use crate::{Error, Result};

/// The share by which differences move a gradient that is itself a difference.
const COARSE: f64 = 3e-4;
/// Scales and curvature are measured again after this many evaluations.
const ROUND: usize = 20;

/// An objective `Σ_t f_t(u)` to maximise. Any closure from `&[f64]` to a vector is one.
pub trait Objective {
    /// The terms `f_t(u)`, in order of time. Outside the parameter space, return NaN.
    fn terms(&self, u: &[f64]) -> Result<Vec<f64>>;

    /// The gradients of the terms, whose Jacobian is the mean Hessian. By default they are found
    /// numerically.
    fn gradient(&self) -> Option<&dyn Equation> {
        None
    }
}

impl<F: Fn(&[f64]) -> Vec<f64>> Objective for F {
    fn terms(&self, u: &[f64]) -> Result<Vec<f64>> {
        Ok(self(u))
    }
}

/// Climbs from `start` to a local maximum. The covariance is the sandwich of the gradient.
///
/// ```
/// use hidden_telegraph::mest::{Options, maximize};
///
/// let waits = [0.5, 2.0, 1.5, 0.25, 4.0, 0.75, 1.0, 6.0];
/// let loglik = |u: &[f64]| waits.iter().map(|x| u[0].ln() - u[0] * x).collect::<Vec<_>>();
/// let rate = maximize(&loglik, &[10.0], &Options::default())?;
/// assert!((rate.params[0] - 0.5).abs() < 1e-7);
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
pub fn maximize(objective: &dyn Objective, start: &[f64], options: &Options) -> Result<Estimate> {
    let (mut u, q) = (check_start(start)?, start.len());
    options.check_width(q)?;
    let terms = objective.terms(start)?;
    options.check_length(terms.len(), q)?;
    if let Some(row) = terms.iter().position(|x| !x.is_finite()) {
        let fault = format!("is not finite ({} in row {row})", terms[row]);
        return Err(Error::Data(format!("the objective {fault} at the start, u = {start:?}")));
    }
    let mut numerical = Gradient::new(objective, terms.len(), &u);
    let fine = if objective.gradient().is_some() { FINE } else { COARSE };
    let (mut rounds, mut converged) = (0, false);
    let estimate = loop {
        if objective.gradient().is_none() {
            numerical.rescale(&u)?;
        }
        let gradient = objective.gradient().unwrap_or(&numerical);
        let here = Point::new(gradient, u)?.finite("(the objective's gradient) at")?;
        let mut differences = Differences::new(gradient, q, fine);
        if converged || rounds * 5 >= options.max_steps {
            break iterate(differences, here, options)?;
        }
        let frame = Frame::new(&here, &differences.rough_jacobian(&here)?);
        (u, converged) = frame.climb(&numerical, &differences, &here)?;
        if let Some(axes) = frame.slanted_axes() {
            numerical.turn(axes);
        }
        converged |= u == here.u;
        rounds += 1;
    };
    let curvature = -(estimate.jacobian.transpose() + &estimate.jacobian);
    ensure!(
        newton::inverse(&curvature).is_some(),
        Numerical,
        "no convergence to a maximum: u = {:?} is a minimum or a saddle point; start elsewhere, \
         or if the objective is a loss, negate it",
        estimate.params.as_slice()
    );
    Ok(Estimate { steps: estimate.steps + rounds, ..estimate })
}

/// Units in which the curvature at one point has a unit diagonal.
struct Frame {
    /// That curvature, made positive definite.
    information: DMatrix<f64>,
    /// One unit of each parameter.
    units: DVector<f64>,
    /// One unit of the objective's mean.
    height: f64,
}

impl Frame {
    fn new(at: &Point, hessian: &DMatrix<f64>) -> Self {
        let q = at.u.len();
        let mut curvature = -(hessian.transpose() + hessian) / 2.0;
        for j in 0..q {
            // With no curvature to go by, a step as long as the parameter is the first guess.
            let own = [curvature[(j, j)].abs(), at.size(j) / at.u[j].abs(), at.size(j)];
            curvature[(j, j)] = own.into_iter().find(|x| x.is_normal()).unwrap_or(1.0);
        }
        let (information, units) = with_eigenvalues(&curvature, |x| x.abs().max(1e-10));
        let scatter = (0..q).map(|j| at.size(j) * units[j]).fold(1e-150, f64::max);
        Self { information, units: DVector::from_vec(units) * scatter, height: scatter * scatter }
    }

    /// The axes of a narrow, slanted ridge, across which differences would lose their digits.
    fn slanted_axes(&self) -> Option<DMatrix<f64>> {
        let (root, _) = with_eigenvalues(&self.information, |x| x.max(1e-10).powf(-0.5));
        let narrow = invert(&self.information, WELL_CONDITIONED).is_none();
        narrow.then(|| DMatrix::from_diagonal(&self.units) * root)
    }

    /// A quasi-Newton ascent; returns where it ended, and whether that is the top.
    fn climb(
        &self,
        objective: &Gradient<'_>,
        gradient: &Differences<'_>,
        from: &Point,
    ) -> Result<(DVector<f64>, bool)> {
        let q = from.u.len();
        let place = |v: &DVector<f64>| &from.u + v.component_mul(&self.units);
        let mut quadratic = |v: &DVector<f64>| {
            let u = place(v);
            let value = objective.value(&u)? / self.height;
            let slope = if value.is_finite() { gradient.mean(&u)? } else { DVector::zeros(q) };
            let gradient = slope.component_mul(&self.units) / self.height;
            Ok(Quadratic { value, gradient, information: self.information.clone() })
        };
        let guards = Safeguards {
            bounds: vec![(f64::NEG_INFINITY, f64::INFINITY); q],
            longest_step: 1e3,
            tolerance: 1e-4 / from.n() as f64,
            max_evaluations: ROUND,
            secant: true,
        };
        let summit = newton::maximize(&mut quadratic, DVector::zeros(q), &guards)?;
        let reached = summit.last.0;
        // The tolerance was set by the scatter at `from`, so it holds only nearby.
        let nearby = reached.dot(&(&self.information * &reached)) < 0.25;
        Ok((place(&reached), summit.converged && nearby))
    }
}
