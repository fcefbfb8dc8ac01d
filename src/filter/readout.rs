//! Passes that give a row for every sample: the filter, the smoother and the decoder.

use std::sync::{Mutex, PoisonError};

use super::plan::{Plan, Span};
use super::recursion::sum;
use super::sweep::Sweep;
use super::tile::scatter;
use super::{Belief, seams};
use crate::error::ensure;
use crate::observation::Observation;
use crate::simd::*;
use crate::{Result, Samples};

/// Segments of the smoother are this short so that their forward beliefs stay in cache.
const SMOOTHED_SEGMENT: usize = 2040;
/// Equally likely paths are settled in favour of the lower state, the same way at every sample.
const TIE_BREAK: f64 = 1.0 + 1e-9;

/// Where rows go: `width` cells for each sample of the traces laid end to end.
pub(crate) struct Sheet<'a, T> {
    pub cells: &'a mut [T],
    pub width: usize,
    /// Turns a run of the pass's rows into the same samples' cells.
    pub write: &'a (dyn Fn(&[f64], &mut [T]) + Sync),
}

/// Rows are the `N` probabilities given the samples so far, then `N` slopes for each parameter.
pub(crate) fn filter<T: Send, const N: usize, const P: usize>(
    observation: &impl Observation<N, P>,
    traces: &[&dyn Samples],
    sheet: Sheet<'_, T>,
) -> Result<()> {
    let (width, kept) = (Belief::<N, P>::ROW, Belief::<N, P>::HISTORY);
    one_way(observation, traces, sheet, width, &|history| {
        dispatch!(simd => {
            for step in 0..history.len() / kept {
                let weights = load::<_, N>(simd, &history[step * kept..]);
                store(normalized(weights), &mut history[step * width..]);
                for slope in N..width {
                    let value = history[step * kept + slope].load(simd);
                    history[step * width + slope] = (value * sum(&weights).recip()).into();
                }
            }
        });
    })
}

/// Rows are one number: the sample's scores, added with these `weights`.
pub(crate) fn scores<T: Send, const N: usize, const P: usize>(
    observation: &impl Observation<N, P>,
    traces: &[&dyn Samples],
    weights: [f64; P],
    sheet: Sheet<'_, T>,
) -> Result<()> {
    let (first, kept) = (Belief::<N, P>::ROW, Belief::<N, P>::HISTORY);
    one_way(observation, traces, sheet, 1, &|history| {
        dispatch!(simd => {
            for step in 0..history.len() / kept {
                let (scores, mut total) = (load::<_, P>(simd, &history[step * kept + first..]), nothing(simd));
                for p in 0..P {
                    total = scores[p].mul_add(weights[p], total);
                }
                history[step] = total.into();
            }
        });
    })
}

/// `digest` overwrites the start of a tile's history with rows of this `width`.
fn one_way<T: Send, const N: usize, const P: usize>(
    observation: &impl Observation<N, P>,
    traces: &[&dyn Samples],
    sheet: Sheet<'_, T>,
    width: usize,
    digest: &(dyn Fn(&mut [Lanes]) + Sync),
) -> Result<()> {
    let sweep = Sweep::new::<_, false, false>(observation, traces, observation.start());
    let plan = Plan::new(sweep.lengths(), sweep.memory, usize::MAX);
    let pages = Pages::new(sheet, &plan)?;
    seams::settle(&plan, [&sweep], &|spans, [carry]| {
        let mut runs = Vec::new();
        let mut watch = |offset: usize, history: &mut [Lanes]| {
            digest(history);
            let rows = &history[..history.len() / Belief::<N, P>::HISTORY * width];
            pages.write(spans, offset, rows, width, &mut runs);
        };
        sweep.run(spans, carry, Some(&mut watch))
    })?;
    Ok(())
}

/// Rows are the `N` probabilities given all samples.
pub(crate) fn smooth<T: Send, const N: usize>(
    observation: &impl Observation<N, 0>,
    traces: &[&dyn Samples],
    sheet: Sheet<'_, T>,
) -> Result<()> {
    let forward = Sweep::new::<_, false, false>(observation, traces, observation.start());
    both_ways(&forward, &Sweep::new::<_, true, false>(observation, traces, indifferent()), sheet)
}

/// Rows are one number: the state on the likeliest path.
///
/// A state is on that path if the best way to it times the best way on from it is greatest, so the
/// decoder is the smoother with a maximum in place of the sum.
pub(crate) fn decode<T: Send, const N: usize>(
    observation: &impl Observation<N, 0>,
    traces: &[&dyn Samples],
    sheet: Sheet<'_, T>,
) -> Result<()> {
    let forward = Sweep::new::<_, false, true>(observation, traces, observation.start_of_path());
    both_ways(&forward, &Sweep::new::<_, true, true>(observation, traces, indifferent()), sheet)
}

fn indifferent<const N: usize>() -> Belief<N, 0> {
    Belief { weights: [1.0 / N as f64; N], slopes: [] }
}

fn both_ways<T: Send, const N: usize>(
    forward: &Sweep<N, 0>,
    backward: &Sweep<N, 0>,
    sheet: Sheet<'_, T>,
) -> Result<()> {
    let plan = Plan::new(forward.lengths(), forward.memory, SMOOTHED_SEGMENT);
    let pages = Pages::new(sheet, &plan)?;
    let width = if forward.best { 1 } else { N };
    seams::settle(&plan, [forward, backward], &|spans, [there, back]| {
        let (mut pasts, mut runs) = (Vec::with_capacity(N * spans[0].len), Vec::new());
        let mut keep = |_, history: &mut [Lanes]| pasts.extend_from_slice(history);
        forward.run(spans, there, Some(&mut keep))?;
        let mut join = |offset: usize, futures: &mut [Lanes]| {
            dispatch!(simd => combine::<_, N>(simd, &pasts[N * offset..], futures, forward.best));
            let rows = &futures[..futures.len() / N * width];
            pages.write(spans, offset, rows, width, &mut runs);
        };
        backward.run(spans, back, Some(&mut join))
    })?;
    Ok(())
}

/// Overwrites `futures` with the probabilities, or its start with the `best` states.
#[inline(always)]
fn combine<S: Simd, const N: usize>(simd: S, pasts: &[Lanes], futures: &mut [Lanes], best: bool) {
    for step in 0..futures.len() / N {
        // Either side may have shrunk since it was last rescaled; both together could underflow.
        let mut joint = normalized(load::<S, N>(simd, &pasts[N * step..]));
        for j in 0..N {
            joint[j] *= futures[N * step + j].load(simd);
        }
        if best {
            let (mut state, mut lead) = (V::splat(simd, 0.0), joint[0]);
            for j in 1..N {
                state = joint[j].simd_gt(lead * TIE_BREAK).select(V::splat(simd, j as f64), state);
                lead = lead.max(joint[j]);
            }
            futures[step] = state.into();
        } else {
            store(normalized(joint), &mut futures[N * step..]);
        }
    }
}

#[inline(always)]
fn store<S: Simd, const N: usize>(vectors: [V<S>; N], row: &mut [Lanes]) {
    for j in 0..N {
        row[j] = vectors[j].into();
    }
}

#[inline(always)]
fn normalized<S: Simd, const N: usize>(mut weights: [V<S>; N]) -> [V<S>; N] {
    let inverse = sum(&weights).recip();
    for weight in &mut weights {
        *weight = (*weight * inverse).min(1.0);
    }
    weights
}

/// A sheet cut into one page for each segment, so that threads can fill it.
struct Pages<'a, T> {
    pages: Vec<Mutex<&'a mut [T]>>,
    width: usize,
    write: &'a (dyn Fn(&[f64], &mut [T]) + Sync),
}

impl<'a, T> Pages<'a, T> {
    fn new(Sheet { mut cells, width, write }: Sheet<'a, T>, plan: &Plan) -> Result<Self> {
        let (found, needed) = (cells.len(), width * plan.samples);
        ensure!(found == needed, Parameter, "the output holds {found} values, not {needed}");
        let cut = |&seat| cells.split_off_mut(..width * plan.span(seat).len).map(Mutex::new);
        Ok(Self { pages: plan.seats.iter().filter_map(cut).collect(), width, write })
    }

    /// Writes a tile's `rows`, which hold `per_sample` numbers for each sample.
    fn write(
        &self,
        spans: &[Span],
        offset: usize,
        rows: &[Lanes],
        per_sample: usize,
        runs: &mut Vec<f64>,
    ) {
        let (stride, steps) = (scatter(rows, runs), rows.len() / per_sample);
        for (lane, span) in spans.iter().enumerate().filter(|(_, span)| offset < span.len) {
            let mut page = self.pages[span.index].lock().unwrap_or_else(PoisonError::into_inner);
            let cells = &mut page[self.width * offset..][..self.width * steps];
            (self.write)(&runs[lane * stride..][..rows.len()], cells);
        }
    }
}
