//! The law of the shares of an interval spent in each state, and sums against it.
//!
//! With rates `a, b` per sample, shares `u + w = 1` and `q = a b u w`, the densities are
//! `exp(−a u − b w)` times `a b u F₁(q)` to stay in state 0, `a b w F₁(q)` to stay in state 1 and
//! `a F₀(q)` to go up, where `F_k(q) = Σ qʲ / (j! (j + k)!)` is a rescaled Bessel function. An
//! interval with no jump adds an atom at each end.
//!
//! Every parameter acts through one state's share, so five integrals give the matrix and all its
//! derivatives: staying in 0 weighted by `u`; the same weighted by `w`, which equals staying in 1
//! weighted by `u`; staying in 1 weighted by `w`; and going up, over `a`, weighted by `u` and by `w`.
//! Going down is `b / a` times going up. The last two add up to the scale of all the others.

use super::{Entries, legendre, place};
use crate::observation::chain::Chain;
use crate::simd::*;

pub(super) struct Shares {
    pub chain: Chain,
    /// `1 / j²` and `1 / (j (j + 1))` for Horner's rule, from the last term that matters to the first.
    ratios: Vec<[f64; 2]>,
}

/// What a sample says about one pair of shares.
#[derive(Clone, Copy)]
pub(super) struct Evidence<S: Simd> {
    /// The density of the sample, times the quadrature weight, is `weight · exp(log)`.
    pub weight: V<S>,
    pub log: V<S>,
    /// The scores of state 0's location and scale, for each unit of its share.
    pub scores: [V<S>; 2],
}

impl<S: Simd> Evidence<S> {
    /// What a gap says.
    #[inline(always)]
    pub fn blank(simd: S) -> Self {
        let zero = V::splat(simd, 0.0);
        Self { weight: zero + 1.0, log: zero, scores: [zero; 2] }
    }
}

impl Shares {
    pub fn new(chain: Chain) -> Self {
        let highest = chain.rates[0] * chain.rates[1] / 4.0;
        let (mut ratios, mut term, mut sum) = (Vec::new(), highest, 1.0);
        while term > 1e-12 * sum {
            let j = ratios.len() as f64 + 1.0;
            ratios.push([1.0 / (j * j), 1.0 / (j * (j + 1.0))]);
            sum += term;
            term *= highest / ((j + 1.0) * (j + 1.0));
        }
        ratios.reverse();
        Self { chain, ratios }
    }

    /// Adds quadrature nodes, each with its shares `[u, w]`, to `sums`.
    #[inline(always)]
    pub fn add_nodes<S: Simd, const P: usize>(
        &self,
        sums: &mut Entries<S>,
        nodes: &mut [([V<S>; 2], Evidence<S>)],
    ) {
        let [a, b] = self.chain.rates;
        for ([u, w], evidence) in &mut *nodes {
            evidence.weight *= exp(u.mul_add(-a, w.mul_add(-b, evidence.log)).max(-600.0));
        }
        for &([u, w], ref evidence) in &*nodes {
            let (q, one) = (u * w * (a * b), V::splat(u.simd, 1.0));
            let (mut f0, mut f1) = (one, one);
            for ratio in &self.ratios {
                (f0, f1) = (f0.mul_add(q * ratio[0], 1.0), f1.mul_add(q * ratio[1], 1.0));
            }
            let (stay, cross) = (evidence.weight * f1 * (a * b), evidence.weight * f0);
            let terms = [stay * (u * u), stay * (u * w), stay * (w * w), cross * u, cross * w];
            for k in 0..5 {
                add::<S, P>(sums, k, terms[k], evidence);
            }
        }
    }

    /// Adds the intervals spent wholly in `state`.
    #[inline(always)]
    pub fn add_atom<S: Simd, const P: usize>(
        &self,
        sums: &mut Entries<S>,
        state: usize,
        evidence: Evidence<S>,
    ) {
        let term = evidence.weight * exp((evidence.log - self.chain.rates[state]).max(-600.0));
        add::<S, P>(sums, 2 * state, term, &evidence);
    }

    /// Turns sums into entries. Divided by the density of a jump, they are smooth at any noise.
    #[inline(always)]
    pub fn normalize<S: Simd, const P: usize>(&self, sums: &mut Entries<S>) {
        let stays = [sums[1] + sums[2], sums[3] + sums[2]];
        // So far out that rounding closes the window of integration, a jump must stay possible.
        let cross = (sums[4] + sums[5]).max((stays[0] + stays[1]) * 1e-20).max(1e-300);
        sums[0] += ln(cross);
        if P == 0 {
            (sums[1], sums[2]) = stays.into();
        }
        let inverse = cross.recip();
        for entry in 1..super::entries(P) {
            sums[entry] *= inverse;
        }
    }

    /// The entries of a gap, which give the plain transition matrix.
    #[inline(always)]
    pub fn unseen<S: Simd, const P: usize>(&self, simd: S) -> Entries<S> {
        let zero = V::splat(simd, 0.0);
        let mut sums = [zero; _];
        let blank = Evidence::blank(simd);
        for state in 0..2 {
            self.add_atom::<S, P>(&mut sums, state, blank);
        }
        for &(w, weight) in legendre::rule(8.0 + 4.0 * self.chain.total().sqrt()) {
            let evidence = Evidence { weight: zero + weight, ..blank };
            self.add_nodes::<S, P>(&mut sums, &mut [([zero + (1.0 - w), zero + w], evidence)]);
        }
        self.normalize::<S, P>(&mut sums);
        sums
    }
}

/// Adds a term to one of the five integrals, and to its derivatives.
#[inline(always)]
fn add<S: Simd, const P: usize>(
    sums: &mut Entries<S>,
    integral: usize,
    term: V<S>,
    of: &Evidence<S>,
) {
    sums[place(0) + integral] += term;
    for order in 1..P / 2 {
        let entry = place(order) + integral;
        sums[entry] = term.mul_add(of.scores[order - 1], sums[entry]);
    }
}
