//! Maximum likelihood at one block size.

use nalgebra::{DMatrix, DVector};

use super::{Blockwise, Constraints};
use crate::mest::newton::{self, Quadratic, Safeguards};
use crate::observation::chain::Chain;
use crate::observation::correlated::*;
use crate::{Result, Samples, filter};

/// The highest rate per block; successive states are all but independent there.
const FASTEST: f64 = 3.0;
/// The least noise, as a share of the step.
const QUIETEST: f64 = 1e-5;
/// Added to the information of each log-rate, so that it can always be inverted.
const RATE_DAMPING: f64 = 0.02;
/// With fewer switches, outer products of scores stand in badly for the curvature.
const FEW_SWITCHES: f64 = 300.0;

/// How far a climb goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    /// To within about this many nats, for comparing block sizes. Both levels have the same noise,
    /// or the climb might end with a quiet state and a busy one in place of two levels.
    Rough(f64),
    Full,
}

/// Where a climb ended.
#[derive(Clone)]
pub(super) struct Climbed {
    pub model: Blockwise,
    /// Per block.
    pub chain: Chain,
    pub loglik: f64,
    /// Of all parameters, in the order of [`Regression::parameters`].
    pub cov: DMatrix<f64>,
    pub converged: bool,
}

impl Climbed {
    pub fn rates_per_sample(&self) -> [f64; 2] {
        self.chain.rates.map(|rate| rate / self.model.size as f64)
    }
}

pub(super) fn climb(
    blocks: &[&dyn Samples],
    (chain, model): (Chain, Blockwise),
    constraints: &Constraints,
    effort: Effort,
) -> Result<Climbed> {
    let start = model.regression;
    let count = super::blocks::count(blocks, 1) as f64;
    let mut objective = |free: &DVector<f64>| {
        let (parameters, slopes) = constrained(free, &start, constraints);
        let (chain, regression) = start.with(parameters.as_slice());
        let totals = filter::totals(&Correlated::<PARAMETERS>::new(chain, regression), blocks)?;
        let outer =
            DMatrix::from_row_slice(PARAMETERS, PARAMETERS, totals.information.as_flattened());
        // A few jumps cannot settle the shape of an edge; this keeps such steps short.
        let damping =
            DVector::from_fn(PARAMETERS, |p, _| if p < INTERCEPT { RATE_DAMPING } else { 1.0 });
        Ok(Quadratic {
            value: totals.loglik,
            gradient: slopes.tr_mul(&DVector::from_row_slice(&totals.score)),
            information: slopes.tr_mul(&(outer * &slopes)) + DMatrix::from_diagonal(&damping),
        })
    };

    let (tolerance, max_evaluations, tilt) = match effort {
        Effort::Rough(nats) => (nats, 20, 0.0),
        // On a long trace the model's own error dwarfs what further steps would gain.
        Effort::Full => (0.2 + 1e-7 * count, 100, 1.2),
    };
    let mut bounds = vec![(f64::NEG_INFINITY, f64::INFINITY); PARAMETERS];
    bounds[..INTERCEPT].fill(((0.1 / count).ln(), FASTEST.ln()));
    // No window may be much quieter than the rest: it could fit one sample perfectly.
    let excess = (0.0, -QUIETEST.ln());
    bounds[LOG_SDS..FEEDBACK].copy_from_slice(&[
        (QUIETEST.ln(), 10.0),
        (-tilt, tilt),
        excess,
        excess,
    ]);
    let guards = Safeguards { bounds, longest_step: 1.0, tolerance, max_evaluations, secant: true };
    let summit = newton::maximize(&mut objective, start.parameters(&chain).into(), &guards)?;

    let (parameters, slopes) = constrained(&summit.params, &start, constraints);
    let (chain, regression) = start.with(parameters.as_slice());
    let (place, here) = &summit.last;
    let few_switches = effort == Effort::Full && chain.switches() * count < FEW_SWITCHES;
    let observed =
        if few_switches { Some(observe_rates(&mut objective, place, here)?) } else { None };
    let cov = (observed.iter().chain([&here.information]).find_map(newton::inverse))
        .unwrap_or_else(|| DMatrix::from_element(PARAMETERS, PARAMETERS, f64::NAN));
    Ok(Climbed {
        model: Blockwise { regression, ..model },
        chain,
        loglik: summit.value,
        cov: &slopes * cov * slopes.transpose(),
        converged: summit.converged,
    })
}

/// The information with the rates' rows taken from the real curvature.
fn observe_rates(
    objective: &mut dyn FnMut(&DVector<f64>) -> Result<Quadratic>,
    place: &DVector<f64>,
    here: &Quadratic,
) -> Result<DMatrix<f64>> {
    const NUDGE: f64 = 1e-3;
    let mut information = here.information.clone();
    for p in 0..INTERCEPT {
        let mut nudged = place.clone();
        nudged[p] += NUDGE;
        let mut curvature = (&here.gradient - objective(&nudged)?.gradient) / NUDGE;
        curvature[p] += RATE_DAMPING;
        information.set_column(p, &curvature);
        information.set_row(p, &curvature.transpose());
    }
    Ok(information)
}

/// The parameters with those that the constraints determine put right, and their Jacobian.
fn constrained(
    free: &DVector<f64>,
    units: &Regression,
    constraints: &Constraints,
) -> (DVector<f64>, DMatrix<f64>) {
    let mut slopes = DMatrix::identity(PARAMETERS, PARAMETERS);
    let mut offset = DVector::zeros(PARAMETERS);
    if constraints.equal_rates {
        (slopes[(1, 0)], slopes[(1, 1)]) = (1.0, 0.0);
    }
    if let Some(levels) = constraints.levels {
        // A level is where the regression settles: its constant terms over 1 − Σ feedback.
        let [first, second] = levels.map(|level| (level - units.origin) / units.unit);
        let last_weight = WEIGHTS + SPAN - 1;
        slopes.view_mut((last_weight, WEIGHTS), (1, SPAN)).fill(-1.0);
        for (p, settled) in [(INTERCEPT, first), (last_weight, second - first)] {
            slopes.view_mut((p, FEEDBACK), (1, LAGS)).fill(-settled);
            (slopes[(p, p)], offset[p]) = (0.0, settled);
        }
    }
    (&slopes * free + offset, slopes)
}
