//! The one recursion, and the passes built on it.
//!
//! Traces are cut into segments ([`plan`]) that run side by side, eight to a vector and one group
//! of eight to a thread ([`sweep`], [`recursion`]). Each segment needs the belief that the one
//! before it ends with; [`seams`] supplies these and checks them.
//!
//! Every pass takes pooled traces as one slice, with `observation.columns()` entries to a trace.

mod carry;
mod plan;
mod readout;
mod recursion;
mod seams;
mod sweep;
#[cfg(test)]
mod tests;
mod tile;

pub(crate) use readout::{Sheet, decode, filter, scores, smooth};
pub(crate) use tile::Window;

use crate::observation::Observation;
use crate::simd::LANES;
use crate::{Result, Samples};
use plan::Plan;
use seams::Group;
use sweep::Sweep;

/// The probability of each state, and its derivative by each parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Belief<const N: usize, const P: usize, T = f64> {
    pub weights: [T; N],
    pub slopes: [[T; N]; P],
}

impl<const N: usize, const P: usize> Belief<N, P> {
    /// The length of a row of [`filter`].
    pub const ROW: usize = N * (1 + P);
    /// The recursion keeps the sample's scores as well.
    const HISTORY: usize = Self::ROW + P;
}

/// Sums over samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Totals<const P: usize> {
    pub loglik: f64,
    pub score: [f64; P],
    /// The sum of the outer products of the samples' scores.
    pub information: [[f64; P]; P],
}

impl<const P: usize> Totals<P> {
    pub const ZERO: Self = Self { loglik: 0.0, score: [0.0; P], information: [[0.0; P]; P] };

    /// The same totals among more parameters, which get zeros.
    pub fn widened<const Q: usize>(&self) -> Totals<Q> {
        let mut wide = Totals { loglik: self.loglik, ..Totals::ZERO };
        wide.score[..P].copy_from_slice(&self.score);
        for p in 0..P {
            wide.information[p][..P].copy_from_slice(&self.information[p]);
        }
        wide
    }

    pub fn plus(mut self, other: &Self) -> Self {
        self.loglik += other.loglik;
        for p in 0..P {
            self.score[p] += other.score[p];
            for q in 0..P {
                self.information[p][q] += other.information[p][q];
            }
        }
        self
    }
}

/// The log-likelihood of independent traces, with its score and information.
pub(crate) fn totals<const N: usize, const P: usize>(
    observation: &impl Observation<N, P>,
    traces: &[&dyn Samples],
) -> Result<Totals<P>> {
    Ok(advance(observation, traces, observation.start())?.0)
}

/// The totals of traces that each start at `from`, and the belief after the last sample.
pub(crate) fn advance<const N: usize, const P: usize>(
    observation: &impl Observation<N, P>,
    traces: &[&dyn Samples],
    from: Belief<N, P>,
) -> Result<(Totals<P>, Belief<N, P>)> {
    let (plan, groups) = forward(observation, traces, from, usize::MAX)?;
    let totals =
        groups.iter().fold(Totals::ZERO, |sum, group| sum.plus(&group.ends[0].totals(0..LANES)));
    let end =
        plan.seats.last().map_or(from, |seat| groups[seat.group].ends[0].belief.get(seat.lane));
    Ok((totals, end))
}

/// The totals of consecutive batches of at most `longest` samples, as a sandwich needs them.
pub(crate) fn batches<const N: usize, const P: usize>(
    observation: &impl Observation<N, P>,
    traces: &[&dyn Samples],
    longest: usize,
) -> Result<Vec<Totals<P>>> {
    let (plan, groups) = forward(observation, traces, observation.start(), longest)?;
    Ok(plan
        .seats
        .iter()
        .map(|seat| groups[seat.group].ends[0].totals(seat.lane..seat.lane + 1))
        .collect())
}

fn forward<const N: usize, const P: usize>(
    observation: &impl Observation<N, P>,
    traces: &[&dyn Samples],
    from: Belief<N, P>,
    longest: usize,
) -> Result<(Plan, Vec<Group<N, P, 1>>)> {
    let sweep = Sweep::new::<_, false, false>(observation, traces, from);
    let plan = Plan::new(sweep.lengths(), sweep.memory, longest);
    let groups = seams::settle(&plan, [&sweep], &|spans, [carry]| sweep.run(spans, carry, None))?;
    Ok((plan, groups))
}
