//! The maximum-likelihood process: equation (3).

use super::known::Known;
use super::moments::rough_rates;
use super::one_step::evidence::tie;
use super::one_step::learning::{LEARNT, learn};
use super::one_step::{Point, Process, path};
use crate::mest::{DMatrix, DVector, newton};
use crate::model::Data;
use crate::samples::Stretch;
use crate::{Result, Samples};

/// Maximises the likelihood of the samples up to each of the times `at`.
///
/// Each search starts where the last one ended, and takes a few passes over its samples. The
/// default grid grows by a quarter from point to point. Without bounds, a point is NaN if its
/// likelihood has no maximum, as before the first switch.
pub fn mle_process(z: &dyn Samples, known: &Known, at: Option<&[f64]>) -> Result<Process> {
    known.admit(z)?;
    let grid = match at {
        Some(at) => path::grid(at, known.dt(), z.len())?,
        None => path::ladder(path::next_rung(0), z.len()),
    };
    let (mut warm, mut preliminary) = (None, None);
    let point = |len: usize| {
        let (so_far, time) = (Stretch { of: z, start: 0, len }, len as f64 * known.dt());
        let start = if warm.is_some() { warm } else { rough_rates(&so_far, known)? };
        preliminary = preliminary.or(start);
        let Some(best) = start.map(|rates| learn(&so_far, known, rates)).transpose()?.flatten()
        else {
            return Ok(Point::unknown(time));
        };
        // An estimate that is still vague may lie where the next search would find no slope.
        let sure = best.evidence.step(known.equal_rates).doubt() <= 2.0 * LEARNT;
        warm = sure.then_some(best.evidence.anchor);
        Ok(Point::at_anchor(time, &best.evidence, known))
    };
    let points = grid.into_iter().map(point).collect::<Result<_>>()?;
    Ok(Process { points, preliminary: preliminary.unwrap_or([f64::NAN; 2]), learning: 0.0 })
}

/// The rates of greatest likelihood, unless it keeps rising towards a rate of zero or infinity.
pub(crate) fn likeliest_rates(
    z: &dyn Samples,
    known: &Known,
    start: [f64; 2],
) -> Result<Option<[f64; 2]>> {
    let (tie, [low, high]) = (tie(known.equal_rates), known.limits().map(f64::ln));
    let free = tie.ncols();
    let rates = |u: &DVector<f64>| [u[0].exp(), u[free - 1].exp()];
    let mut objective = |u: &DVector<f64>| {
        let totals = known.model(rates(u)).totals::<2>(Data::even(&[z]))?;
        let information = DMatrix::from_fn(2, 2, |p, q| totals.information[p][q]);
        Ok(newton::Quadratic {
            value: totals.loglik,
            gradient: tie.tr_mul(&DVector::from_row_slice(&totals.score)),
            information: tie.tr_mul(&information) * &tie,
        })
    };
    let guards = newton::Safeguards {
        bounds: vec![(low, high); free],
        longest_step: 1.0,
        tolerance: 1e-6,
        max_evaluations: 60,
        secant: true,
    };
    let start = DVector::from_fn(free, |p, _| start[p].ln());
    let summit = newton::maximize(&mut objective, start, &guards)?;
    let inside = summit.params.iter().all(|&u| low < u && u < high);
    Ok((summit.converged && inside || known.bounds.is_some()).then(|| rates(&summit.params)))
}
