//! The recursion itself: a belief times a transfer matrix, for eight segments at once.

use super::Belief;
use super::carry::Carry;
use super::tile::Tile;
use crate::observation::{Observation, STAGE, Staged, Transfer};
use crate::simd::*;

/// Takes `carry` through a tile, `BACKWARD` with transposed matrices if asked, and keeping only the
/// `BEST` way into each state if asked.
///
/// Unless `history` is empty, it receives for each sample the belief about the state at that
/// sample's end: `N` weights, then `N` slopes for each parameter, all in one unknown scale.
/// The sample's `P` scores close the row.
#[inline(always)]
pub(super) fn cross<
    S: Simd,
    O,
    const N: usize,
    const P: usize,
    const BACKWARD: bool,
    const BEST: bool,
>(
    simd: S,
    observation: &O,
    tile: &Tile,
    staged: &mut [Staged; STAGE],
    carry: &mut Carry<N, P>,
    history: &mut [Lanes],
) where
    O: Observation<N, P>,
{
    let mut now = Carry::filled(V::splat(simd, 0.0));
    now.pair(
        carry,
        #[inline(always)]
        |vector, lanes| *vector = lanes.load(simd),
    );
    if N == 2 {
        // The slopes of two states cancel, and the rarer state's has all its digits.
        let first_is_rarer = now.belief.weights[0].simd_le(now.belief.weights[1]);
        for slopes in &mut now.belief.slopes {
            slopes[0] = first_is_rarer.select(slopes[0], -slopes[1]);
        }
    }
    let mut scores = [[Lanes::default(); P]; STAGE];
    let stages = tile.steps.div_ceil(STAGE);
    for stage in 0..stages {
        let first = STAGE * if BACKWARD { stages - 1 - stage } else { stage };
        let steps = STAGE.min(tile.steps - first);
        observation.stage(simd, tile.samples(first, steps), staged);
        // A division is the slowest link of the chain, and two states can go without it for a while.
        let run = if N == 2 { 4 } else { 1 };
        for start in (0..steps).step_by(run) {
            for count in start..steps.min(start + run) {
                let within = if BACKWARD { steps - 1 - count } else { count } % STAGE;
                let (step, before) = (first + within, now.belief.weights);
                let transfer =
                    observation.transfer(simd, tile.window(step, &staged[within]), before);
                if BACKWARD {
                    record(&now.belief, &scores[within], history, step);
                }
                now.log_scale += transfer.log_scale;
                now.belief.weights = multiply::<S, O, N, P, BACKWARD, BEST>(
                    before,
                    &transfer.matrix,
                    [nothing(simd); N],
                );
                differentiate::<S, O, N, P>(&mut now.belief, &transfer, &mut scores[within]);
                if !BACKWARD {
                    record(&now.belief, &scores[within], history, step);
                }
            }
            normalize(&mut now);
        }
        // In a loop of their own, the sums find room in the registers.
        for score in &scores[..steps] {
            unrolled!(p < P, {
                now.score[p] += score[p].load(simd);
                unrolled!(q < P, {
                    if q <= p {
                        now.information[p][q] =
                            score[p].load(simd).mul_add(score[q].load(simd), now.information[p][q]);
                    }
                });
            });
        }
    }
    // In a gap some slopes decay for ever; subnormal ones would be slow.
    for slopes in &mut now.belief.slopes {
        *slopes = completed(*slopes);
        for slope in slopes {
            *slope = (*slope + 1e-130) - 1e-130;
        }
    }
    carry.pair(
        &now,
        #[inline(always)]
        |lanes, vector| *lanes = (*vector).into(),
    );
}

/// Of two states' slopes only the first is carried, which halves the work.
#[inline(always)]
fn completed<S: Simd, const N: usize>(mut slopes: [V<S>; N]) -> [V<S>; N] {
    if N == 2 {
        slopes[1] = -slopes[0];
    }
    slopes
}

/// `row · matrix + sums`.
#[inline(always)]
fn multiply<S: Simd, O, const N: usize, const P: usize, const BACKWARD: bool, const BEST: bool>(
    row: [V<S>; N],
    matrix: &[[V<S>; N]; N],
    mut sums: [V<S>; N],
) -> [V<S>; N]
where
    O: Observation<N, P>,
{
    for target in 0..N {
        for source in 0..N {
            let (i, j) = if BACKWARD { (target, source) } else { (source, target) };
            if O::links(i, j) {
                sums[target] = match BEST {
                    true => (row[source] * matrix[i][j]).max(sums[target]),
                    false => row[source].mul_add(matrix[i][j], sums[target]),
                };
            }
        }
    }
    sums
}

/// Takes the slopes through the step that the weights have just taken, and finds its scores. The
/// slopes stay those of the probabilities, times the sum of the weights.
#[inline(always)]
fn differentiate<S: Simd, O: Observation<N, P>, const N: usize, const P: usize>(
    belief: &mut Belief<N, P, V<S>>,
    transfer: &Transfer<S, N, P>,
    scores: &mut [Lanes; P],
) {
    let (weights, matrix) = (belief.weights, &transfer.matrix);
    let inverse = sum(&weights).recip();
    unrolled!(p < P, {
        let (slopes, mut raw) = (&mut belief.slopes[p], transfer.slopes[p]);
        if N == 2 {
            for j in 0..N {
                raw[j] = slopes[0].mul_add(matrix[0][j] - matrix[1][j], raw[j]);
            }
            slopes[0] = raw[0].mul_sub(weights[1] * inverse, raw[1] * (weights[0] * inverse));
        } else {
            raw = multiply::<S, O, N, P, false, false>(*slopes, matrix, raw);
            for j in 0..N {
                slopes[j] = weights[j].mul_add(-(sum(&raw) * inverse), raw[j]);
            }
        }
        scores[p] = (sum(&raw) * inverse).into();
    });
}

/// Makes the belief a probability again. What is divided out is the likelihood of the samples since
/// the last time.
#[inline(always)]
fn normalize<S: Simd, const N: usize, const P: usize>(now: &mut Carry<N, P, V<S>>) {
    let likelihood = sum(&now.belief.weights);
    let inverse = likelihood.recip();
    for j in 0..N {
        now.belief.weights[j] *= inverse;
        unrolled!(p < P, { now.belief.slopes[p][j] *= inverse });
    }
    let (mantissa, exponent) = split(now.mantissa * likelihood);
    (now.mantissa, now.exponent) = (mantissa, now.exponent + exponent);
}

#[inline(always)]
pub(super) fn sum<S: Simd, const N: usize>(terms: &[V<S>; N]) -> V<S> {
    let mut total = terms[0];
    for i in 1..N {
        total += terms[i];
    }
    total
}

#[inline(always)]
fn record<S: Simd, const N: usize, const P: usize>(
    belief: &Belief<N, P, V<S>>,
    score: &[Lanes; P],
    history: &mut [Lanes],
    step: usize,
) {
    let width = Belief::<N, P>::HISTORY;
    let Some(row) = history.get_mut(step * width..(step + 1) * width) else { return };
    for j in 0..N {
        row[j] = belief.weights[j].into();
        for p in 0..P {
            row[N * (1 + p) + j] = completed(belief.slopes[p])[j].into();
        }
    }
    row[Belief::<N, P>::ROW..].copy_from_slice(score);
}
