//! The belief at the start of each segment.
//!
//! The filter forgets, so a short run-up usually gives that belief. It is checked against the end
//! of the segment before, and mended where it differs. If the filter forgets too slowly for that,
//! every segment is run from every state and the results are chained, which is exact.

use super::Belief;
use super::plan::Plan;
use super::sweep::{Leg, Sweep};
use crate::{Result, parallel};

/// The relative difference across a seam that passes as rounding.
const TOLERANCE: f64 = 1e-10;
/// Rounds of local repair before the exact route.
const REPAIRS: usize = 2;

type Beliefs<const N: usize, const P: usize> = Vec<Belief<N, P>>;

/// Runs a group of segments from the given beliefs, once for each of `K` sweeps.
type Job<'a, const N: usize, const P: usize, const K: usize> =
    &'a (dyn Fn(&[usize], [Beliefs<N, P>; K]) -> Result<[Vec<Leg<N, P>>; K]> + Sync);

/// Calls `job` on every group until each has last been run from the right beliefs. Returns the legs
/// of each sweep in the order of the data.
pub(super) fn settle<const N: usize, const P: usize, const K: usize>(
    plan: &Plan,
    sweeps: [&Sweep<N, P>; K],
    job: Job<N, P, K>,
) -> Result<[Vec<Leg<N, P>>; K]> {
    let longest = plan.segments.iter().map(|span| span.len).max().unwrap_or(0);
    let mut repairs = if sweeps[0].memory > N * longest { None } else { Some(REPAIRS) };
    let mut starts = [const { Vec::new() }; K];
    let mut legs = [const { Vec::new() }; K];
    let mut pending: Vec<&[usize]> = plan.groups().collect();
    for (k, sweep) in sweeps.iter().enumerate() {
        starts[k] = if repairs.is_some() { run_up(plan, sweep)? } else { exact(plan, sweep)? };
        legs[k] = vec![Leg { totals: super::Totals::ZERO, end: sweep.entry }; plan.segments.len()];
    }
    while !pending.is_empty() {
        let work = cost::<N, P>(K * plan.samples) / plan.groups().len() * pending.len();
        let results = parallel::map(pending.iter(), work, |group| {
            job(group, std::array::from_fn(|k| group.iter().map(|&i| starts[k][i]).collect()))
        })?;
        for (group, result) in pending.iter().zip(results) {
            for (k, fresh) in result.into_iter().enumerate() {
                group.iter().zip(fresh).for_each(|(&index, leg)| legs[k][index] = leg);
            }
        }
        let Some(left) = repairs else { break };
        let mut stale = vec![false; plan.segments.len()];
        for (k, sweep) in sweeps.iter().enumerate() {
            for (index, start) in starts[k].iter_mut().enumerate() {
                let before = plan.upstream(index, sweep.backward).map(|before| legs[k][before].end);
                if let Some(end) = before.filter(|end| !agree(end, start)) {
                    (*start, stale[index]) = (end, true);
                }
            }
        }
        pending = plan.groups().filter(|group| group.iter().any(|&index| stale[index])).collect();
        repairs = left.checked_sub(1);
        if repairs.is_none() && !pending.is_empty() {
            for (k, sweep) in sweeps.iter().enumerate() {
                starts[k] = exact(plan, sweep)?;
            }
            pending = plan.groups().collect();
        }
    }
    Ok(legs)
}

/// The work in a pass over so many samples, as [`parallel::map`] counts it.
fn cost<const N: usize, const P: usize>(samples: usize) -> usize {
    samples.saturating_mul(N * (1 + P)) / 4
}

fn agree<const N: usize, const P: usize>(a: &Belief<N, P>, b: &Belief<N, P>) -> bool {
    (0..N).all(|j| {
        let close = |x: f64, y: f64| (x - y).abs() <= TOLERANCE * (a.weights[j] + x.abs()) + 1e-120;
        close(a.weights[j], b.weights[j]) && (0..P).all(|p| close(a.slopes[p][j], b.slopes[p][j]))
    })
}

/// Each segment's leg, in the order of the data, when `run` is given its group.
fn each_segment<const N: usize, const P: usize>(
    plan: &Plan,
    samples: usize,
    run: &(dyn Fn(&[usize]) -> Result<Vec<Leg<N, P>>> + Sync),
) -> Result<Vec<Leg<N, P>>> {
    let legs = parallel::map(plan.groups(), cost::<N, P>(samples), run)?.concat();
    let mut ordered = legs.clone();
    plan.groups().flatten().zip(legs).for_each(|(&index, leg)| ordered[index] = leg);
    Ok(ordered)
}

fn run_up<const N: usize, const P: usize>(
    plan: &Plan,
    sweep: &Sweep<N, P>,
) -> Result<Beliefs<N, P>> {
    let legs = each_segment(plan, sweep.memory * plan.segments.len(), &|group| {
        let spans: Vec<_> = group.iter().map(|&i| sweep.approach(plan.segments[i])).collect();
        sweep.run(&spans, &vec![sweep.entry; group.len()], None)
    })?;
    Ok(legs.iter().map(|leg| leg.end).collect())
}

fn exact<const N: usize, const P: usize>(
    plan: &Plan,
    sweep: &Sweep<N, P>,
) -> Result<Beliefs<N, P>> {
    let count = plan.segments.len();
    let mut starts = vec![sweep.entry; count];
    if (0..count).all(|index| plan.upstream(index, false).is_none()) {
        return Ok(starts);
    }
    let mut from_state = Vec::with_capacity(N);
    for state in 0..N {
        let mut certain = Belief { weights: [0.0; N], slopes: [[0.0; N]; P] };
        certain.weights[state] = 1.0;
        from_state.push(each_segment(plan, plan.samples, &|group| {
            sweep.run(&plan.spans(group), &vec![certain; group.len()], None)
        })?);
    }
    for step in 0..count {
        let index = if sweep.backward { count - 1 - step } else { step };
        if let Some(before) = plan.upstream(index, sweep.backward) {
            let legs = std::array::from_fn(|state| &from_state[state][before]);
            starts[index] = chain(&starts[before], legs, sweep.best);
        }
    }
    Ok(starts)
}

/// The belief after a segment, from the belief before it and the segment's leg from each state.
fn chain<const N: usize, const P: usize>(
    before: &Belief<N, P>,
    legs: [&Leg<N, P>; N],
    best: bool,
) -> Belief<N, P> {
    let evidence = |i: usize| legs[i].totals.loglik + before.weights[i].ln();
    let highest = (0..N).map(evidence).fold(f64::MIN, f64::max);
    let mut after = Belief { weights: [0.0; N], slopes: [[0.0; N]; P] };
    for (i, leg) in legs.iter().enumerate().filter(|&(i, _)| before.weights[i] > 0.0) {
        let weight = (evidence(i) - highest).exp();
        for j in 0..N {
            let (share, so_far) = (weight * leg.end.weights[j], after.weights[j]);
            after.weights[j] = if best { share.max(so_far) } else { share + so_far };
            for p in 0..P {
                let score = before.slopes[p][i] / before.weights[i] + leg.totals.score[p];
                after.slopes[p][j] += share * score + weight * leg.end.slopes[p][j];
            }
        }
    }
    let total: f64 = after.weights.iter().sum();
    let weights = after.weights.map(|weight| weight / total);
    let slopes = after.slopes.map(|slopes| {
        let score: f64 = slopes.iter().sum();
        std::array::from_fn(|j| (slopes[j] - weights[j] * score) / total)
    });
    Belief { weights, slopes }
}
