//! The one-step estimate and the root of an estimating equation.

use nalgebra::{DMatrix, DVector};

use super::equation::{Equation, Point};
use super::jacobian::{Differences, FINE, Jacobian};
use super::linear::{SINGULAR, congruence};
use super::{Estimate, Options};
use crate::error::ensure;
use crate::{Error, Result};

/// The last step is at most this share of the scatter that one observation would leave.
const TOLERANCE: f64 = 1e-6;
const MAX_HALVINGS: i32 = 12;
const MAX_RESCUES: usize = 10;

/// Takes `steps` plain Newton steps `u − Φ⁻¹ · mean ψ(u)` from `start`.
///
/// If `start` is √n-consistent, one step has the same limit distribution as the root (Theorem 1
/// of Kushnir and Varypaev). The covariance is evaluated where the last step ends.
pub fn one_step(
    equation: &dyn Equation,
    start: &[f64],
    steps: usize,
    options: &Options,
) -> Result<Estimate> {
    let most = options.max_steps;
    ensure!((1..=most).contains(&steps), Parameter, "steps must be from 1 to {most}, not {steps}");
    let mut here = first_point(equation, start, options)?;
    let mut differences = Differences::new(equation, start.len(), FINE);
    for _ in 0..steps {
        let u = &here.u - regular(&differences.jacobian(&here)?, &here)? * &here.mean;
        here = Point::new(equation, u)?.finite("where the Newton step ended, at")?;
    }
    let jacobian = differences.jacobian(&here)?;
    Estimate::new(here.u.clone(), here, jacobian, steps, options)
}

/// Finds a root of the equation (Corollary 1) by damped Newton steps from `start`.
///
/// ```
/// use hidden_telegraph::mest::{DMatrix, Options, solve};
///
/// // Huber's location: the outlier counts as if it lay one unit away.
/// let x = [0.1, -0.4, 0.3, 50.0, -0.2, 0.2, 0.4, -0.3, 0.0, -0.2];
/// let psi = |u: &[f64]| DMatrix::from_fn(x.len(), 1, |t, _| (x[t] - u[0]).clamp(-1.0, 1.0));
/// let estimate = solve(&psi, &[0.0], &Options::default())?;
/// assert!((estimate.params[0] - 0.1).abs() < 1e-9);
/// println!("{estimate}");
/// # Ok::<(), hidden_telegraph::Error>(())
/// ```
pub fn solve(equation: &dyn Equation, start: &[f64], options: &Options) -> Result<Estimate> {
    let here = first_point(equation, start, options)?;
    iterate(Differences::new(equation, start.len(), FINE), here, options)
}

pub(super) fn check_start(start: &[f64]) -> Result<DVector<f64>> {
    let valid = !start.is_empty() && start.iter().all(|x| x.is_finite());
    ensure!(valid, Parameter, "start must hold a finite number for each parameter, not {start:?}");
    Ok(DVector::from_column_slice(start))
}

fn first_point(equation: &dyn Equation, start: &[f64], options: &Options) -> Result<Point> {
    options.check_width(start.len())?;
    let point = Point::new(equation, check_start(start)?)?.finite("at the start,")?;
    options.check_length(point.n(), start.len())?;
    Ok(point)
}

/// The inverse of a Jacobian that must have one.
pub(super) fn regular<'a>(jacobian: &'a Jacobian, at: &Point) -> Result<&'a DMatrix<f64>> {
    jacobian.inverse.as_ref().ok_or_else(|| {
        let idle = jacobian.matrix.column_iter().position(|column| column.amax() == 0.0);
        let cause = match idle {
            Some(j) => format!("parameter {j} has no effect there; check it, or start elsewhere"),
            None => "the parameters are not identified there; look for redundant ones, centre \
                     the regressors, or start elsewhere"
                .into(),
        };
        Error::Numerical(format!("the Jacobian is singular at u = {:?}: {cause}", at.u.as_slice()))
    })
}

/// Broyden's method, with a fresh Jacobian whenever progress slows and to confirm the root.
pub(super) fn iterate(
    mut differences: Differences<'_>,
    mut here: Point,
    options: &Options,
) -> Result<Estimate> {
    let (mut updated, mut steps, mut rescues) = (None, 0, 0);
    loop {
        let fresh = updated.is_none();
        if fresh && here.terms.is_empty() {
            here = Point::new(differences.equation, here.u)?.finite("at")?;
        }
        let jacobian = updated.take().map_or_else(|| differences.jacobian(&here), Ok)?;
        let newton = Newton::new(&jacobian, &here);
        if let Some(newton) = &newton {
            if newton.within(|j| TOLERANCE * newton.scatter[j] + f64::EPSILON * here.u[j].abs()) {
                if fresh {
                    return Estimate::new(
                        &here.u + &newton.step,
                        here,
                        jacobian,
                        steps + 1,
                        options,
                    );
                }
                continue;
            }
            if steps >= options.max_steps {
                return Err(unconverged(&here, &format!("in {steps} steps")));
            }
            let halvings = if fresh { MAX_HALVINGS } else { 0 };
            if let Some((there, left)) = newton.descend(&differences, &here, halvings)? {
                updated = (left < 0.5).then(|| newton.broyden(&jacobian, &here, &there));
                (here, steps) = (there, steps + 1);
                continue;
            }
        }
        if !fresh {
            continue;
        }
        if newton.as_ref().is_some_and(|newton| newton.is_grain(&jacobian, &here)) {
            return Estimate::new(here.u.clone(), here, jacobian, steps, options);
        }
        rescues += 1;
        match if rescues <= MAX_RESCUES { rescue(&differences, &here)? } else { None } {
            Some(there) => here = there,
            None => {
                regular(&jacobian, &here)?;
                return Err(unconverged(&here, "as no step comes closer to a root"));
            }
        }
    }
}

fn unconverged(at: &Point, how: &str) -> Error {
    Error::Numerical(format!(
        "no convergence {how}: at u = {:?} the estimating function has mean {:?}. There may be no \
         root; try a better start",
        at.u.as_slice(),
        at.mean.as_slice()
    ))
}

/// A Newton step, with the yardstick by which it is judged.
struct Newton<'a> {
    inverse: &'a DMatrix<f64>,
    step: DVector<f64>,
    /// The standard error that one observation would leave.
    scatter: DVector<f64>,
    /// The reciprocal of each parameter's scale.
    weights: DVector<f64>,
    jumpy: bool,
}

impl<'a> Newton<'a> {
    fn new(jacobian: &'a Jacobian, at: &Point) -> Option<Self> {
        let inverse = jacobian.inverse.as_ref()?;
        let step = -(inverse * &at.mean);
        let scatter = congruence(inverse, &at.spread).diagonal().map(|x| x.abs().sqrt());
        let weight = |j: usize, _| {
            let scales = [scatter[j].hypot(step[j]), at.u[j].abs()];
            scales.into_iter().find(|x| x.is_normal()).map_or(0.0, f64::recip)
        };
        Some(Self {
            inverse,
            weights: DVector::from_fn(step.len(), weight),
            step,
            scatter,
            jumpy: jacobian.jumpy,
        })
    }

    fn within(&self, limit: impl Fn(usize) -> f64) -> bool {
        self.step.iter().enumerate().all(|(j, step)| step.abs() <= limit(j))
    }

    /// Whether the step is below what rounding, or the equation's jumps, let anyone resolve.
    fn is_grain(&self, jacobian: &Jacobian, at: &Point) -> bool {
        let rounding = self.inverse.abs() * (jacobian.matrix.abs() * at.u.abs()) * f64::EPSILON;
        let n = at.n() as f64;
        if jacobian.jumpy {
            // Each parameter can leave a few terms' worth of the sum unbalanced.
            let grain = (4.0 * at.u.len() as f64).powi(2) / n;
            return n * at.pull().dot(&at.mean) <= grain.clamp(0.01, 1.0);
        }
        // Whatever the cause, a thousandth of a standard error is of no account.
        let share = 1e-3 / n.sqrt();
        self.within(|j| 8.0 * rounding[j] + share * self.scatter[j])
    }

    /// The longest of the step's halvings that leaves a shorter step to go, and the share left.
    fn descend(
        &self,
        differences: &Differences<'_>,
        from: &Point,
        halvings: i32,
    ) -> Result<Option<(Point, f64)>> {
        let length = |step: &DVector<f64>| step.component_mul(&self.weights).norm();
        for share in (0..=halvings).map(|k| 0.5_f64.powi(k)) {
            let u = &from.u + &self.step * share;
            let there = from.moved(u.clone(), differences.mean(&u)?);
            let left = length(&(self.inverse * &there.mean)) / length(&self.step);
            let closer = match self.jumpy {
                // A Jacobian counted from jumps is too noisy a yardstick.
                true => there.pull().dot(&there.mean) < 0.99 * from.pull().dot(&from.mean),
                false => left < 1.0 - 0.1 * share,
            };
            if there.is_finite() && closer {
                return Ok(Some((there, left)));
            }
        }
        Ok(None)
    }

    /// The least change to the Jacobian that explains the move just made.
    fn broyden(&self, jacobian: &Jacobian, from: &Point, to: &Point) -> Jacobian {
        let moved = &to.u - &from.u;
        let surprise = &to.mean - &from.mean - &jacobian.matrix * &moved;
        let dual = moved.component_mul(&self.weights).component_mul(&self.weights);
        let mut matrix = jacobian.matrix.clone();
        matrix.ger(1.0 / dual.dot(&moved), &surprise, &dual, 1.0);
        Jacobian::new(matrix, SINGULAR, jacobian.jumpy)
    }
}

/// Far from its root, a bounded equation such as Huber's is flat and its Jacobian says nothing.
/// Treats the terms as scores, and follows their mean until it changes sign.
fn rescue(differences: &Differences<'_>, from: &Point) -> Result<Option<Point>> {
    let direction = from.pull();
    let pull = direction.dot(&from.mean);
    if !(pull * from.n() as f64 > 1.0) {
        return Ok(None);
    }
    let pull_at =
        |t: f64| differences.mean(&(&from.u + &direction * t)).map(|mean| direction.dot(&mean));
    for mut beyond in (-4..8).flat_map(|k| [1.0, -1.0].map(|sign| sign * 100_f64.powi(k))) {
        if !(pull_at(beyond)? < 0.0) {
            continue;
        }
        let mut short = 0.0;
        for _ in 0..70 {
            let middle = (short + beyond) / 2.0;
            let left = pull_at(middle)?;
            if left.abs() < 0.05 * pull {
                let there = Point::new(differences.equation, &from.u + &direction * middle)?;
                return Ok(there.is_finite().then_some(there));
            }
            *(if left > 0.0 { &mut short } else { &mut beyond }) = middle;
        }
        break;
    }
    Ok(None)
}
