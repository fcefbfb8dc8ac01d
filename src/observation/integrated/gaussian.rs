//! Quadrature for an integrated sample in Gaussian noise.
//!
//! With a share `w` in state 1, mean and variance are both linear in `w`, so the squared residual
//! is convex in it. Each sample is integrated only over the window of shares that fit it, which
//! keeps the rule short for any noise and any tail. Nodes are spaced in the standard deviation,
//! which cancels the density's `1 / sd`.

use super::shares::{Evidence, Shares};
use super::{Entries, legendre};
use crate::observation::emission::LN_ROOT_TAU;
use crate::simd::*;

/// Shares whose squared residual exceeds the least by this much are left out.
const WINDOW: f64 = 38.0;

pub(super) struct Gaussian {
    pub levels: [f64; 2],
    /// The larger standard deviation: the unit of `step` and `sds`.
    pub unit: f64,
    step: f64,
    pub sds: [f64; 2],
    log_density: f64,
    /// Extra nodes for unequal noise, which crowds the integrand towards the quiet level.
    crowding: f64,
}

impl Gaussian {
    pub fn new(levels: [f64; 2], sds: [f64; 2]) -> Self {
        let unit = sds[0].max(sds[1]);
        Self {
            levels,
            unit,
            step: (levels[1] - levels[0]) / unit,
            sds: sds.map(|sd| sd / unit),
            log_density: -LN_ROOT_TAU - unit.ln(),
            crowding: 7.0 * ((unit / sds[0].min(sds[1])).sqrt() - 1.0),
        }
    }

    /// The entries for samples at `residual` units from level 0.
    #[inline(always)]
    pub fn integrate<S: Simd, const P: usize>(
        &self,
        simd: S,
        shares: &Shares,
        residual: V<S>,
    ) -> Entries<S> {
        let (zero, one) = (V::splat(simd, 0.0), V::splat(simd, 1.0));
        let [s0, s1] = self.sds;
        let ends = [residual * (1.0 / s0), (residual - self.step) * (1.0 / s1)];
        let (least, window) = self.window(shares, residual);
        let mut sums = [zero; _];
        sums[0] = least.mul_add(-0.5, self.log_density);

        let mut variation = zero;
        for state in 0..2 {
            let (x, excess) = (ends[state], ends[state] * ends[state] - least);
            variation += excess.max(0.0).min(WINDOW);
            let (weight, log) = (one / self.sds[state], (excess * -0.5).min(0.0));
            let evidence = Evidence { weight, log, scores: scores(x, weight * s0) };
            shares.add_atom::<S, P>(&mut sums, state, evidence);
        }

        let curvature = variation.reduce_max() / 2.0 + 2.0 * shares.chain.total();
        let (mean, width) = (1.0 / (s0 + s1), window[1] - window[0]);
        // Short loops over a few nodes overlap better than one long one.
        let mut nodes = [([zero; 2], Evidence::blank(simd)); 8];
        for rule in legendre::rule(4.0 + 3.0 * curvature.sqrt() + self.crowding).chunks(nodes.len())
        {
            for (&(place, weight), node) in rule.iter().zip(&mut nodes) {
                let along = width.mul_add(place, window[0]);
                let (u, w, inverse) = if s0 == s1 {
                    (one - along, along, one)
                } else {
                    let sd = along.mul_add(s1 - s0, s0);
                    ((one - along) * (sd + s1) * mean, along * (sd + s0) * mean, sd.recip())
                };
                let x = w.mul_add(-self.step, residual) * inverse;
                let evidence = Evidence {
                    weight: width * (2.0 * mean * weight),
                    log: (x.mul_add(-x, least) * 0.5).min(0.0),
                    scores: scores(x, inverse * s0),
                };
                *node = ([u, w], evidence);
            }
            shares.add_nodes::<S, P>(&mut sums, &mut nodes[..rule.len()]);
        }
        shares.normalize::<S, P>(&mut sums);
        sums
    }

    /// The least squared residual over all shares, and the window around it as fractions of the way
    /// from one standard deviation to the other.
    #[inline(always)]
    fn window<S: Simd>(&self, shares: &Shares, residual: V<S>) -> (V<S>, [V<S>; 2]) {
        let (zero, step, [s0, s1]) = (V::splat(residual.simd, 0.0), self.step, self.sds);
        let (base, growth) = (s0 * s0, s1 * s1 - s0 * s0);
        let (mut best, mut least) = (zero, residual * residual / base);
        let exact = residual / step;
        for candidate in [zero + 1.0, exact, -exact - 2.0 * base / growth] {
            let w = candidate.max_precise(0.0).min(1.0);
            let miss = residual - w * step;
            let square = miss * miss / w.mul_add(growth, base);
            let better = square.simd_lt(least);
            (best, least) = (better.select(w, best), better.select(square, least));
        }
        let [a, b] = shares.chain.rates;
        let margin = WINDOW + 2.0 * a.max(b);
        let room = best.mul_add(growth, base) * margin;
        let tilt = (residual - best * step) * step + (least + margin) * (growth / 2.0);
        let root = tilt.mul_add(tilt, room * (step * step)).sqrt() + tilt.abs() + 1e-100;
        let (near, far) = (room / root, root / (step * step));
        let rising = tilt.simd_ge(0.0);
        let mut window = [best - rising.select(near, far), best + rising.select(far, near)];
        for edge in &mut window {
            let w = edge.max_precise(0.0).min(1.0);
            *edge = w * (s0 + s1) / (w.mul_add(growth, base).max(0.0).sqrt() + s0);
        }
        (least, window)
    }
}

/// Of a standardised residual `x`, where state 0's standard deviation is `ratio` times its own.
#[inline(always)]
fn scores<S: Simd>(x: V<S>, ratio: V<S>) -> [V<S>; 2] {
    [x * ratio, x.mul_add(x, -1.0) * (ratio * ratio)]
}
