//! The belief at the start of each segment.
//!
//! The filter forgets, so a short run-up usually gives that belief. It is checked against the end
//! of the segment before, and mended where it differs. If the filter forgets too slowly for that,
//! every segment is run from every state and the results are chained, which is exact.

use super::carry::Carry;
use super::plan::{Plan, Span};
use super::sweep::Sweep;
use super::{Belief, Totals};
use crate::simd::{LANES, Lanes};
use crate::{Result, parallel};

/// The relative difference across a seam that passes as rounding.
const TOLERANCE: f64 = 1e-10;
/// Rounds of local repair before the exact route.
const REPAIRS: usize = 2;

/// Eight segments, in each of `K` sweeps.
pub(super) struct Group<const N: usize, const P: usize, const K: usize> {
    starts: [Belief<N, P, Lanes>; K],
    pub ends: [Carry<N, P>; K],
    /// Whether the starts have changed since the ends were found.
    stale: bool,
}

/// Takes each sweep's carry through a group's spans.
type Job<'a, const N: usize, const P: usize, const K: usize> =
    &'a (dyn Fn(&[Span; LANES], &mut [Carry<N, P>; K]) -> Result<()> + Sync);

/// Calls `job` on every group until each has last been run from the right beliefs.
pub(super) fn settle<const N: usize, const P: usize, const K: usize>(
    plan: &Plan,
    sweeps: [&Sweep<N, P>; K],
    job: Job<N, P, K>,
) -> Result<Vec<Group<N, P, K>>> {
    let mut groups = Group::all(plan, sweeps.map(|sweep| &sweep.entry));
    if sweeps[0].memory <= N * plan.longest() {
        for round in 0..=REPAIRS {
            run(plan, &mut groups, (round == 0).then_some(sweeps), job)?;
            if !mend(plan, sweeps, &mut groups) {
                return Ok(groups);
            }
        }
    }
    for (k, sweep) in sweeps.iter().enumerate() {
        exact(plan, sweep, k, &mut groups)?;
    }
    run(plan, &mut groups, None, job)?;
    Ok(groups)
}

impl<const N: usize, const P: usize, const K: usize> Group<N, P, K> {
    fn all(plan: &Plan, starts: [&Belief<N, P>; K]) -> Vec<Self> {
        let fresh = |_| Self {
            starts: std::array::from_fn(|k| Belief::splat(starts[k])),
            ends: [const { Carry::filled(Lanes([0.0; LANES])) }; K],
            stale: true,
        };
        plan.groups.iter().map(fresh).collect()
    }
}

/// Runs the stale groups, after a run-up in these sweeps if any are given.
fn run<const N: usize, const P: usize, const K: usize>(
    plan: &Plan,
    groups: &mut [Group<N, P, K>],
    run_up: Option<[&Sweep<N, P>; K]>,
    job: Job<N, P, K>,
) -> Result<()> {
    let stale = groups.iter().filter(|group| group.stale).count();
    let work = (plan.samples / groups.len().max(1) * stale).saturating_mul(K * N * (1 + P)) / 4;
    parallel::map(groups.iter_mut().zip(&plan.groups), work, |(group, spans)| {
        if !std::mem::take(&mut group.stale) {
            return Ok(());
        }
        for (k, (start, carry)) in group.starts.iter_mut().zip(&mut group.ends).enumerate() {
            if let Some(sweep) = run_up.map(|sweeps| sweeps[k]) {
                carry.restart(start);
                let mut approaches = *spans;
                approaches.iter_mut().for_each(|span| *span = sweep.approach(*span));
                sweep.run(&approaches, carry, None)?;
                *start = carry.belief;
            }
            carry.restart(start);
        }
        job(spans, &mut group.ends)
    })?;
    Ok(())
}

/// Starts each segment where the one before it ended, if they differ. Returns whether any did.
fn mend<const N: usize, const P: usize, const K: usize>(
    plan: &Plan,
    sweeps: [&Sweep<N, P>; K],
    groups: &mut [Group<N, P, K>],
) -> bool {
    for (k, sweep) in sweeps.iter().enumerate() {
        for [before, after] in plan.seams(sweep.backward) {
            let end = &groups[before.group].ends[k].belief;
            if !agree((end, before.lane), (&groups[after.group].starts[k], after.lane)) {
                let (end, group) = (end.get(before.lane), &mut groups[after.group]);
                group.starts[k].set(after.lane, &end);
                group.stale = true;
            }
        }
    }
    groups.iter().any(|group| group.stale)
}

/// Whether two beliefs, each in the given lane, are the same but for rounding.
fn agree<const N: usize, const P: usize>(
    (a, lane): (&Belief<N, P, Lanes>, usize),
    (b, other): (&Belief<N, P, Lanes>, usize),
) -> bool {
    let mut all = true;
    for j in 0..N {
        let close = |x: &Lanes, y: &Lanes| {
            let (x, y) = (x.0[lane], y.0[other]);
            (x - y).abs() <= TOLERANCE * (a.weights[j].0[lane] + x.abs()) + 1e-120
        };
        all &= close(&a.weights[j], &b.weights[j]);
        (0..P).for_each(|p| all &= close(&a.slopes[p][j], &b.slopes[p][j]));
    }
    all
}

/// Finds the starts of sweep `k` with no guess.
fn exact<const N: usize, const P: usize, const K: usize>(
    plan: &Plan,
    sweep: &Sweep<N, P>,
    k: usize,
    groups: &mut [Group<N, P, K>],
) -> Result<()> {
    if plan.seams(sweep.backward).next().is_none() {
        return Ok(());
    }
    let mut from_state = Vec::with_capacity(N);
    for state in 0..N {
        let mut certain = Belief { weights: [0.0; N], slopes: [[0.0; N]; P] };
        certain.weights[state] = 1.0;
        from_state.push(Group::all(plan, [&certain]));
        run(plan, &mut from_state[state], None, &|spans, [carry]| sweep.run(spans, carry, None))?;
    }
    for [before, after] in plan.seams(sweep.backward) {
        let legs = std::array::from_fn(|state| {
            let [carry] = &from_state[state][before.group].ends;
            (carry.totals(before.lane..before.lane + 1), carry.belief.get(before.lane))
        });
        let start = chain(&groups[before.group].starts[k].get(before.lane), &legs, sweep.best);
        groups[after.group].starts[k].set(after.lane, &start);
        groups[after.group].stale = true;
    }
    Ok(())
}

/// The belief after a segment, from the belief before it and what the segment gave from each state.
fn chain<const N: usize, const P: usize>(
    before: &Belief<N, P>,
    legs: &[(Totals<P>, Belief<N, P>); N],
    best: bool,
) -> Belief<N, P> {
    let evidence = |i: usize| legs[i].0.loglik + before.weights[i].ln();
    let highest = (0..N).map(evidence).fold(f64::MIN, f64::max);
    let mut after = Belief { weights: [0.0; N], slopes: [[0.0; N]; P] };
    for (i, (totals, end)) in legs.iter().enumerate().filter(|&(i, _)| before.weights[i] > 0.0) {
        let weight = (evidence(i) - highest).exp();
        for j in 0..N {
            let (share, so_far) = (weight * end.weights[j], after.weights[j]);
            after.weights[j] = if best { share.max(so_far) } else { share + so_far };
            for p in 0..P {
                let score = before.slopes[p][i] / before.weights[i] + totals.score[p];
                after.slopes[p][j] += share * score + weight * end.slopes[p][j];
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
