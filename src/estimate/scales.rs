//! How neighbouring block means vary together, for blocks of 1, 2, 4, ... samples.
//!
//! Independent noise adds nothing to a product of different blocks, so these moments show a signal
//! however weak it is in one sample, and show what a model has left unexplained.

use crate::samples::BLOCK;
use crate::simd::*;
use crate::{Result, Samples};

/// Moments of the standardised means of blocks of one length.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scale {
    /// How many pairs of neighbours the sums run over.
    pub pairs: f64,
    squares: f64,
    products: f64,
    /// The sum of the squared products.
    scatter: f64,
    triples: f64,
}

impl Scale {
    /// The mean product of two neighbours.
    pub fn covariance(&self) -> f64 {
        self.products / self.pairs
    }

    pub fn correlation(&self) -> f64 {
        self.products / self.squares.max(f64::MIN_POSITIVE)
    }

    /// The mean product of three neighbours.
    pub fn third_moment(&self) -> f64 {
        self.triples / self.pairs
    }

    /// The covariance in standard errors, were the blocks independent and alike.
    pub fn prominence(&self) -> f64 {
        self.correlation() * self.pairs.sqrt()
    }

    /// The same, but safe against noise whose size varies.
    pub fn significance(&self) -> f64 {
        self.products / self.scatter.max(f64::MIN_POSITIVE).sqrt()
    }
}

/// Entry `k` describes blocks of `2^k` samples of `(z − centre) / unit`.
pub(crate) fn scales<'a>(
    traces: impl Iterator<Item = &'a dyn Samples>,
    centre: f64,
    unit: f64,
) -> Result<Vec<Scale>> {
    let (mut scales, mut values, mut coarse) = (Vec::new(), Vec::new(), Vec::new());
    let gain = unit.recip();
    for trace in traces {
        coarse.clear();
        trace.scan(0..trace.len(), |_, block| {
            values.clear();
            values.extend(block.iter().map(|z| (z - centre) * gain));
            climb(&mut values, 0, &mut scales);
            coarse.extend(values.first().filter(|_| block.len() == BLOCK));
        })?;
        climb(&mut coarse, BLOCK.ilog2() as usize, &mut scales);
    }
    Ok(scales)
}

/// Adds `values` to `scales[level]`, their pairwise means to the next, and so on until one is left.
fn climb(values: &mut Vec<f64>, mut level: usize, scales: &mut Vec<Scale>) {
    while values.len() > 1 {
        let len = values.len();
        values.resize(len.next_multiple_of(2 * LANES) + 2, f64::NAN);
        scales.resize(scales.len().max(level + 1), Scale::default());
        dispatch!(simd => add_and_halve(simd, values, &mut scales[level]));
        values.truncate(len / 2);
        level += 1;
    }
}

#[inline(always)]
fn add_and_halve<S: Simd>(simd: S, values: &mut [f64], scale: &mut Scale) {
    let zero = V::splat(simd, 0.0);
    let mut sums = [zero; 5];
    for window in values.windows(LANES + 2).step_by(LANES) {
        let first = V::from_slice(simd, &window[..LANES]);
        let second = V::from_slice(simd, &window[1..=LANES]);
        let product = first * second;
        let triple = product * V::from_slice(simd, &window[2..]);
        let seen = product.simd_eq(product);
        let product = seen.select(product, zero);
        sums[0] += seen.select(zero + 1.0, zero);
        sums[1] += seen.select(first.mul_add(first, second * second), zero);
        sums[2] += product;
        sums[3] = product.mul_add(product, sums[3]);
        sums[4] += triple.is_nan().select(zero, triple);
    }
    scale.pairs += sums[0].reduce_sum();
    scale.squares += sums[1].reduce_sum() / 2.0;
    scale.products += sums[2].reduce_sum();
    scale.scatter += sums[3].reduce_sum();
    scale.triples += sums[4].reduce_sum();
    for block in 0..values.len() / (2 * LANES) {
        let pair = &values[2 * LANES * block..][..2 * LANES];
        let (even, odd) =
            V::from_slice(simd, &pair[..LANES]).deinterleave(V::from_slice(simd, &pair[LANES..]));
        let mean = even.is_nan().select(odd, odd.is_nan().select(even, (even + odd) * 0.5));
        mean.store_slice(&mut values[LANES * block..][..LANES]);
    }
}
