//! Safeguarded Newton ascent.

use nalgebra::{DMatrix, DVector};

use crate::Result;
use crate::error::ensure;

/// An objective near one point, to second order.
#[derive(Clone, Debug)]
pub(crate) struct Quadratic {
    pub value: f64,
    pub gradient: DVector<f64>,
    /// Minus the Hessian, or a stand-in such as the sum of outer products of scores.
    pub information: DMatrix<f64>,
}

/// What keeps an ascent on safe ground.
#[derive(Clone, Debug)]
pub(crate) struct Safeguards {
    /// The lowest and highest value of each parameter.
    pub bounds: Vec<(f64, f64)>,
    /// The most that any parameter may move in one step.
    pub longest_step: f64,
    /// Stop when `gradient · step` is below this; for a log-likelihood it is the squared distance
    /// to the maximum in standard errors.
    pub tolerance: f64,
    pub max_evaluations: usize,
    /// Correct the information by the change of the gradient; for when it is only a stand-in.
    pub secant: bool,
}

/// Where an ascent ended.
#[derive(Clone, Debug)]
pub(crate) struct Summit {
    pub params: DVector<f64>,
    /// The objective at `params`; its last, small step is extrapolated.
    pub value: f64,
    /// The last evaluation and its place.
    pub last: (DVector<f64>, Quadratic),
    pub converged: bool,
}

/// The inverse of a symmetric matrix, if it is positive definite. Units do not matter.
pub(crate) fn inverse(information: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let inverse = information.clone().cholesky()?.inverse();
    inverse.iter().all(|x| x.is_finite()).then_some(inverse)
}

/// The step `information⁻¹ · gradient`, with the least ridge that makes it go uphill.
pub(crate) fn step(information: &DMatrix<f64>, gradient: &DVector<f64>) -> Option<DVector<f64>> {
    [0.0, 1e-10, 1e-6, 1e-3, 0.1, 2.0, 1e2, 1e6].into_iter().find_map(|ridge| {
        let mut damped = information.clone();
        for i in 0..gradient.len() {
            let own = information[(i, i)];
            damped[(i, i)] = if own == 0.0 { 1.0 } else { own + ridge * own.abs() };
        }
        let step = damped.cholesky()?.solve(gradient);
        step.iter().all(|x| x.is_finite()).then_some(step)
    })
}

/// Climbs from `start`. Steps are capped, kept within bounds and shortened until they gain.
pub(crate) fn maximize(
    objective: &mut dyn FnMut(&DVector<f64>) -> Result<Quadratic>,
    start: DVector<f64>,
    guards: &Safeguards,
) -> Result<Summit> {
    let mut params = guards.confine(start);
    let mut here = objective(&params)?;
    ensure!(here.is_finite(), Numerical, "the objective is not finite at the starting point");
    let mut secants = Vec::new();
    let mut evaluations = 1;
    'climb: while let Some(direction) = guards.direction(&params, &here, &secants) {
        let decrement = here.gradient.dot(&direction);
        // Gains below the rounding error of the objective cannot be verified.
        let noise = 1e-13 * here.value.abs();
        if decrement <= guards.tolerance {
            let small = direction.amax() <= 0.1 * guards.longest_step;
            let share = if small { 1.0 } else { 0.0 };
            return Ok(Summit {
                params: guards.confine(&params + direction * share),
                value: here.value + share * decrement / 2.0,
                last: (params, here),
                converged: true,
            });
        }
        let mut share = (guards.longest_step / direction.amax()).min(1.0);
        loop {
            if evaluations == guards.max_evaluations {
                break 'climb;
            }
            evaluations += 1;
            let trial = guards.confine(&params + &direction * share);
            let there = objective(&trial)?;
            let moved = &trial - &params;
            let (gain, promised) = (there.value - here.value, here.gradient.dot(&moved));
            if there.is_finite() && gain >= 1e-4 * promised.max(0.0) - noise {
                if guards.secant {
                    guards.remember(&mut secants, moved, &here.gradient - &there.gradient);
                }
                (params, here) = (trial, there);
                break;
            }
            // The top of the parabola through both values; `max` discards a NaN.
            let shrink = (0.5 * promised / (promised - gain)).max(0.1);
            share *= shrink.min(0.5);
        }
    }
    Ok(Summit { params: params.clone(), value: here.value, last: (params, here), converged: false })
}

/// A step, and how far the gradient fell along it.
type Secant = (DVector<f64>, DVector<f64>);

impl Quadratic {
    fn is_finite(&self) -> bool {
        let mut entries = self.gradient.iter().chain(&self.information);
        self.value.is_finite() && entries.all(|x| x.is_finite())
    }
}

impl Safeguards {
    fn confine(&self, mut params: DVector<f64>) -> DVector<f64> {
        for (value, &(low, high)) in params.iter_mut().zip(&self.bounds) {
            *value = value.max(low).min(high);
        }
        params
    }

    /// Curvature seen before a long step says nothing about the place reached.
    fn remember(&self, secants: &mut Vec<Secant>, moved: DVector<f64>, fall: DVector<f64>) {
        if moved.amax() > 0.2 * self.longest_step {
            secants.clear();
        } else if secants.len() > moved.len() {
            secants.remove(0);
        }
        secants.push((moved, fall));
    }

    /// The Newton direction among the parameters that are not pressed against a bound.
    fn direction(
        &self,
        params: &DVector<f64>,
        here: &Quadratic,
        secants: &[Secant],
    ) -> Option<DVector<f64>> {
        let mut information = here.information.clone();
        for (moved, fall) in secants {
            let expected = &information * moved;
            let (seen, assumed) = (fall.dot(moved), expected.dot(moved));
            if assumed > 0.0 {
                // Powell's damping keeps the BFGS update positive definite.
                let trust =
                    if seen < 0.1 * assumed { 0.9 * assumed / (assumed - seen) } else { 1.0 };
                let fall = fall * trust + &expected * (1.0 - trust);
                information.ger(1.0 / fall.dot(moved), &fall, &fall, 1.0);
                information.ger(-1.0 / assumed, &expected, &expected, 1.0);
            }
        }
        let mut gradient = here.gradient.clone();
        let mut push = gradient.clone();
        let mut free = vec![true; params.len()];
        for round in 0..=params.len() + 1 {
            let mut held = false;
            for (i, &(low, high)) in self.bounds.iter().enumerate() {
                let pressed =
                    params[i] <= low && push[i] < 0.0 || params[i] >= high && push[i] > 0.0;
                if pressed && free[i] {
                    information.row_mut(i).fill(0.0);
                    information.column_mut(i).fill(0.0);
                    (gradient[i], free[i], held) = (0.0, false, true);
                }
            }
            if round > 0 && !held {
                break;
            }
            push = step(&information, &gradient)?;
        }
        Some(push)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rosenbrock's valley, upside down, with Gauss and Newton's stand-in for the curvature.
    fn ridge(u: &DVector<f64>) -> Result<Quadratic> {
        let residual = DVector::from_vec(vec![10.0 * (u[1] - u[0] * u[0]), 1.0 - u[0]]);
        let slope = DMatrix::from_row_slice(2, 2, &[-20.0 * u[0], 10.0, -1.0, 0.0]);
        Ok(Quadratic {
            value: -residual.norm_squared() / 2.0,
            gradient: -slope.tr_mul(&residual),
            information: slope.tr_mul(&slope),
        })
    }

    fn climb(highest: f64, max_evaluations: usize) -> Summit {
        let guards = Safeguards {
            bounds: vec![(-5.0, highest), (-5.0, 5.0)],
            longest_step: 1.0,
            tolerance: 1e-14,
            max_evaluations,
            secant: true,
        };
        maximize(&mut ridge, DVector::from_vec(vec![-1.2, 1.0]), &guards).unwrap()
    }

    #[test]
    fn finds_free_and_bounded_maxima() {
        for (highest, x) in [(5.0, 1.0), (0.5, 0.5)] {
            let summit = climb(highest, 200);
            assert!(summit.converged);
            assert!((summit.params - DVector::from_vec(vec![x, x * x])).amax() < 1e-6);
        }
    }

    #[test]
    fn says_when_it_stopped_short() {
        assert!(!climb(5.0, 3).converged);
    }
}
