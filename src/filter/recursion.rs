//! The recursion itself: a belief times a transfer matrix, for eight segments at once.

use super::tile::Tile;
use super::{Belief, Totals};
use crate::observation::{MOST_STAGED, Observation, STAGE, Transfer};
use crate::simd::*;

/// What eight segments carry from one tile to the next.
#[derive(Clone, Copy)]
pub(super) struct Carry<const N: usize, const P: usize, T = Lanes> {
    belief: Belief<N, P, T>,
    /// The likelihood is `exp(log_scale) · mantissa · 2^exponent`, so no sample needs a logarithm.
    log_scale: T,
    mantissa: T,
    exponent: T,
    score: [T; P],
    /// The lower triangle.
    information: [[T; P]; P],
}

impl<const N: usize, const P: usize, T: Copy> Carry<N, P, T> {
    fn filled(value: T) -> Self {
        Self {
            belief: Belief { weights: [value; N], slopes: [[value; N]; P] },
            log_scale: value,
            mantissa: value,
            exponent: value,
            score: [value; P],
            information: [[value; P]; P],
        }
    }

    /// Shows `visit` each number here beside its counterpart in `other`.
    #[inline(always)]
    fn pair<U>(&mut self, other: &mut Carry<N, P, U>, visit: impl Fn(&mut T, &mut U)) {
        visit(&mut self.log_scale, &mut other.log_scale);
        visit(&mut self.mantissa, &mut other.mantissa);
        visit(&mut self.exponent, &mut other.exponent);
        for i in 0..N {
            visit(&mut self.belief.weights[i], &mut other.belief.weights[i]);
        }
        for p in 0..P {
            visit(&mut self.score[p], &mut other.score[p]);
            for i in 0..N {
                visit(&mut self.belief.slopes[p][i], &mut other.belief.slopes[p][i]);
            }
            for q in 0..P {
                if q <= p {
                    visit(&mut self.information[p][q], &mut other.information[p][q]);
                }
            }
        }
    }
}

impl<const N: usize, const P: usize> Carry<N, P> {
    pub fn new() -> Self {
        let mut carry = Self::filled(Lanes::default());
        carry.belief.weights = [Lanes([1.0; LANES]); N];
        carry.mantissa = Lanes([1.0; LANES]);
        carry
    }

    /// Starts one lane afresh.
    pub fn begin(&mut self, lane: usize, belief: Belief<N, P>) {
        let mut fresh = Carry { belief, mantissa: 1.0, ..Carry::filled(0.0) };
        self.pair(&mut fresh, |lanes, value| lanes.0[lane] = *value);
    }

    /// Where one lane stands.
    pub fn report(&mut self, lane: usize) -> (Totals<P>, Belief<N, P>) {
        let mut own = Carry::filled(0.0);
        self.pair(&mut own, |lanes, value| *value = lanes.0[lane]);
        let loglik = own.log_scale + own.mantissa.ln() + own.exponent * std::f64::consts::LN_2;
        let symmetric = |p: usize| std::array::from_fn(|q| own.information[p.max(q)][p.min(q)]);
        (
            Totals { loglik, score: own.score, information: std::array::from_fn(symmetric) },
            own.belief,
        )
    }
}

/// Takes `carry` through a tile, `BACKWARD` with transposed matrices if asked, and keeping only the
/// `BEST` way into each state if asked.
///
/// Unless `history` is empty, it receives for each sample the belief about the state at that
/// sample's end: `N` weights, not normalised when `P` is zero, then `N` slopes for each parameter.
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
    let mut staged = [Lanes::default(); STAGE * MOST_STAGED];
    let stages = tile.steps.div_ceil(STAGE);
    for stage in 0..stages {
        let first = STAGE * if BACKWARD { stages - 1 - stage } else { stage };
        let steps = STAGE.min(tile.steps - first);
        observation.stage(simd, tile.samples(first, steps), &mut staged[..steps * O::STAGED]);
        for count in 0..steps {
            let within = if BACKWARD { steps - 1 - count } else { count };
            let (step, own) = (first + within, &staged[within * O::STAGED..][..O::STAGED]);
            let transfer = observation.transfer(simd, tile.window(step, own));
            let mut score = [transfer.log_scale; P];
            if BACKWARD {
                record(&now.belief, &score, history, step);
            }
            now.belief = multiply::<S, O, N, P, BACKWARD, BEST>(simd, &now.belief, &transfer);
            now.log_scale += transfer.log_scale;
            // The division is the slowest link of the chain, and a plain belief can go without it
            // for a few steps.
            if P > 0 || N > 2 || count == 3 || count + 1 == steps {
                score = normalize(&mut now);
            }
            if !BACKWARD {
                record(&now.belief, &score, history, step);
            }
        }
    }
    // In a gap some slopes decay for ever; subnormal ones would be slow.
    for slopes in &mut now.belief.slopes {
        for slope in slopes {
            *slope = (*slope + 1e-130) - 1e-130;
        }
    }
    now.pair(
        carry,
        #[inline(always)]
        |vector, lanes| *lanes = (*vector).into(),
    );
}

#[inline(always)]
fn multiply<S: Simd, O, const N: usize, const P: usize, const BACKWARD: bool, const BEST: bool>(
    simd: S,
    belief: &Belief<N, P, V<S>>,
    transfer: &Transfer<S, N, P>,
) -> Belief<N, P, V<S>>
where
    O: Observation<N, P>,
{
    // Unlike +0, adding −0 changes nothing, so the compiler drops it.
    let nothing = V::splat(simd, -0.0);
    let mut next = Belief { weights: [nothing; N], slopes: [[nothing; N]; P] };
    for target in 0..N {
        for source in 0..N {
            let (i, j) = if BACKWARD { (target, source) } else { (source, target) };
            if O::links(i, j) {
                let (weight, so_far) = (belief.weights[source], next.weights[target]);
                next.weights[target] = match BEST {
                    true => (weight * transfer.matrix[i][j]).max(so_far),
                    false => weight.mul_add(transfer.matrix[i][j], so_far),
                };
            }
        }
    }
    unrolled!(p < P, {
        for j in 0..N {
            let mut slope = nothing;
            for i in 0..N {
                if O::moves(p, i, j) {
                    slope = belief.weights[i].mul_add(transfer.slopes[p][i][j], slope);
                }
                if O::links(i, j) {
                    slope = belief.slopes[p][i].mul_add(transfer.matrix[i][j], slope);
                }
            }
            next.slopes[p][j] = slope;
        }
    });
    next
}

/// Makes the belief a probability again. What is divided out is the sample's likelihood, and its
/// score is returned.
#[inline(always)]
fn normalize<S: Simd, const N: usize, const P: usize>(now: &mut Carry<N, P, V<S>>) -> [V<S>; P] {
    let likelihood = sum(&now.belief.weights);
    let inverse = likelihood.recip();
    for weight in &mut now.belief.weights {
        *weight *= inverse;
    }
    let (mantissa, exponent) = split(now.mantissa * likelihood);
    (now.mantissa, now.exponent) = (mantissa, now.exponent + exponent);

    let mut score = [inverse; P];
    unrolled!(p < P, {
        score[p] *= sum(&now.belief.slopes[p]);
        now.score[p] += score[p];
        for j in 0..N {
            let slope = &mut now.belief.slopes[p][j];
            *slope = slope.mul_sub(inverse, now.belief.weights[j] * score[p]);
        }
    });
    unrolled!(p < P, {
        for q in 0..P {
            if q <= p {
                now.information[p][q] = score[p].mul_add(score[q], now.information[p][q]);
            }
        }
    });
    score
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
    score: &[V<S>; P],
    history: &mut [Lanes],
    step: usize,
) {
    let width = Belief::<N, P>::ROW;
    let Some(row) = history.get_mut(step * width..(step + 1) * width) else { return };
    for j in 0..N {
        row[j] = belief.weights[j].into();
        for p in 0..P {
            row[N * (1 + p) + j] = belief.slopes[p][j].into();
        }
    }
    for p in 0..P {
        row[N * (1 + P) + p] = score[p].into();
    }
}
