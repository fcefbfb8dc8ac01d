//! Maximum likelihood at one block size.

use nalgebra::{DMatrix, DVector};

use super::edge::{self, Response};
use super::{Blockwise, Constraints, Verdict};
use crate::mest::newton::{self, Quadratic, Safeguards};
use crate::observation::chain::Chain;
use crate::observation::correlated::*;
use crate::{Result, Samples, filter};

/// The highest rate per block; successive states are all but independent there.
const FASTEST: f64 = 3.0;
/// The least error, as a share of the step. Three states describe an edge no better than this, and
/// on a quieter trace its ringing would be taken for further jumps.
pub(super) const QUIETEST: f64 = 0.03;
/// The most [`Climbed::haste`] at which dwells can be resolved.
const MOST_HASTE: f64 = 1.2;
/// Half the log of the greatest ratio between the levels' noises.
const STEEPEST_TILT: f64 = 1.2;
/// Added to the information of each log-rate, so that it can always be inverted.
const RATE_DAMPING: f64 = 0.02;
/// With fewer switches, outer products of scores stand in badly for the curvature.
const FEW_SWITCHES: f64 = 300.0;

/// How far a climb goes.
#[derive(Clone, Copy)]
enum Effort {
    /// To within about this many nats, for comparing block sizes.
    Rough(f64),
    Full,
}

/// Whether a climb may change the ratio of the levels' noises.
#[derive(Clone, Copy)]
enum Tilt {
    Free,
    Held,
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

    /// Where jumps come in bursts, unequal noise lets the states slide from two levels to a quiet
    /// spell and a busy one. The step shrinks when they do.
    fn slid_from(&self, other: &Self) -> bool {
        let step = |fit: &Self| Response::of(&fit.model.regression).step;
        other.verdict() == Verdict::Resolved && step(self) < 0.85 * step(other)
    }

    /// The sum of the rates, times the samples that it takes to see a jump.
    pub fn haste(&self) -> f64 {
        let edge = Response::of(&self.model.regression).low_pass(1).rise_time() / 2.0;
        self.chain.total() * edge.max(1.0)
    }

    /// Whether the states are two levels, and jumps between them can be told apart.
    pub fn verdict(&self) -> Verdict {
        // The unknown time of a jump adds at most half a step to the error. A fit that needs more
        // uses its jumps for something else, such as noise that comes and goes.
        let [quiet, tilt, jump, after] = self.model.regression.log_sds;
        let step = Response::of(&self.model.regression).step;
        let widest = (1.5 * (quiet + tilt.abs()).exp()).hypot(0.6 * step);
        match self.haste() {
            haste if haste > MOST_HASTE => Verdict::TooFast,
            _ if (quiet + jump.max(after)).exp() > widest => Verdict::NotTwoLevels,
            _ => Verdict::Resolved,
        }
    }
}

/// A fit from a first guess, good to about so many `nats`.
pub(super) fn rough(
    blocks: &[&dyn Samples],
    chain: Chain,
    guess: Blockwise,
    nats: f64,
) -> Result<Climbed> {
    let attempt = |start, tilt| {
        climb(blocks, (chain, start), &Constraints::default(), Effort::Rough(nats), tilt)
    };
    let mut level = guess;
    level.regression.log_sds[1] = 0.0;
    let even = attempt(level, Tilt::Held)?;
    if guess == level || even.verdict() == Verdict::Resolved && floored(&even.model.regression) {
        return Ok(even);
    }
    let tilted = attempt(guess, Tilt::Free)?;
    let better = tilted.loglik > even.loglik && !tilted.slid_from(&even);
    Ok(if better { tilted } else { even })
}

/// The full fit, from a rough one of the same block size, and the nats that it gains on that.
pub(super) fn finish(
    blocks: &[&dyn Samples],
    rough: &Climbed,
    constraints: &Constraints,
) -> Result<(Climbed, f64)> {
    let loglik = |regression| {
        filter::totals(&Correlated::<0>::new(rough.chain, regression), blocks).map(|sum| sum.loglik)
    };
    let (mut start, before) = (rough.model, loglik(rough.model.regression)?);
    // The baseline may leave the range that it had in the rough fit's excerpt.
    let adrift = edge::without_pull(start.regression);
    if loglik(adrift)? > before {
        start.regression = adrift;
    }
    let attempt = |tilt| climb(blocks, (rough.chain, start), constraints, Effort::Full, tilt);
    let best = attempt(Tilt::Free)?;
    let best = if best.slid_from(rough) { attempt(Tilt::Held)? } else { best };
    let gain = best.loglik - before;
    Ok((best, gain))
}

fn climb(
    blocks: &[&dyn Samples],
    (chain, model): (Chain, Blockwise),
    constraints: &Constraints,
    effort: Effort,
    tilt: Tilt,
) -> Result<Climbed> {
    let start = model.regression;
    let count = super::blocks::count(blocks, 1) as f64;
    let mut objective = |free: &DVector<f64>| {
        let (parameters, slopes) = constrained(free, &start, constraints);
        let (chain, regression) = start.with(parameters.as_slice());
        let totals = filter::totals(&Correlated::<PARAMETERS>::new(chain, regression), blocks)?;
        let outer =
            DMatrix::from_row_slice(PARAMETERS, PARAMETERS, totals.information.as_flattened());
        let damping = damping(&chain, &regression, count);
        Ok(Quadratic {
            value: totals.loglik,
            gradient: slopes.tr_mul(&DVector::from_row_slice(&totals.score)),
            information: slopes.tr_mul(&(outer * &slopes)) + DMatrix::from_diagonal(&damping),
        })
    };

    let (tolerance, max_evaluations) = match effort {
        Effort::Rough(nats) => (nats, 20),
        // On a long trace the model's own error dwarfs what further steps would gain.
        Effort::Full => (0.2 + 1e-7 * count, 100),
    };
    let headroom = (start.log_sds[0] - QUIETEST.ln()).clamp(0.0, STEEPEST_TILT);
    let tilt = match tilt {
        Tilt::Free => (-headroom, headroom),
        Tilt::Held => (start.log_sds[1], start.log_sds[1]),
    };
    let mut bounds = vec![(f64::NEG_INFINITY, f64::INFINITY); PARAMETERS];
    bounds[..INTERCEPT].fill(((0.1 / count).ln(), FASTEST.ln()));
    // No window may be much quieter than the rest: it could fit one sample perfectly.
    let excess = (0.0, -QUIETEST.ln());
    bounds[LOG_SDS..FEEDBACK].copy_from_slice(&[(QUIETEST.ln(), 10.0), tilt, excess, excess]);
    let guards = Safeguards { bounds, longest_step: 1.0, tolerance, max_evaluations, secant: true };
    let summit = newton::maximize(&mut objective, start.parameters(&chain).into(), &guards)?;

    let (parameters, slopes) = constrained(&summit.params, &start, constraints);
    let (chain, regression) = start.with(parameters.as_slice());
    let (place, here) = &summit.last;
    let few_switches = matches!(effort, Effort::Full) && chain.switches() * count < FEW_SWITCHES;
    let observed =
        if few_switches { Some(observe_rates(&mut objective, place, here)?) } else { None };
    // What rests on a bound is not estimated, and its scores need not sum to zero.
    let invert = |mut information: DMatrix<f64>| {
        for p in (LOG_SDS..FEEDBACK).filter(|&p| place[p] <= guards.bounds[p].0) {
            information.row_mut(p).fill(0.0);
            information.column_mut(p).fill(0.0);
            information[(p, p)] = 1.0;
        }
        newton::inverse(&information)
    };
    let cov = (observed.into_iter().chain([here.information.clone()]).find_map(invert))
        .unwrap_or_else(|| DMatrix::from_element(PARAMETERS, PARAMETERS, f64::NAN));
    Ok(Climbed {
        model: Blockwise { regression, ..model },
        chain,
        loglik: summit.value,
        cov: &slopes * cov * slopes.transpose(),
        converged: summit.converged,
    })
}

/// Whether the error rests on its least size.
pub(super) fn floored(regression: &Regression) -> bool {
    regression.log_sds[0] <= QUIETEST.ln()
}

/// Curvature added to the outer products of the scores, where these fall short of the real one.
fn damping(chain: &Chain, regression: &Regression, count: f64) -> DVector<f64> {
    // Errors far below the least sd have scores that vanish, though the curvature does not.
    let curvature =
        |log_sd: f64| if floored(regression) { 0.1 * (-2.0 * log_sd).exp() } else { 0.0 };
    let [quiet, _, jump, _] = regression.log_sds;
    DVector::from_fn(PARAMETERS, |p, _| match p {
        ..INTERCEPT => RATE_DAMPING,
        // A few jumps cannot settle the shape of an edge; the ones keep such steps short.
        LOG_SDS..FEEDBACK => 1.0,
        WEIGHTS..LOG_SDS => 1.0 + count * chain.switches() * curvature(quiet + jump),
        INTERCEPT | FEEDBACK.. => 1.0 + count * curvature(quiet),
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
