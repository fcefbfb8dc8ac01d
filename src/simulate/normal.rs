//! Gaussian noise, sixteen samples at a time, by the method of Box and Muller.
//!
//! No multiplication is fused with an addition, so every instruction set gives the same bits.

use fearless_simd::u64x8;
use rand::Rng;

use crate::simd::*;

/// Vectors drawn at a time. Each part of the work is a short loop over them, which overlaps well.
const BATCH: usize = 32;

/// Replaces each value by `observe(value, noise)`, with standard normal noise.
#[inline(always)]
pub(super) fn apply(values: &mut [f64], stream: &mut impl Rng, observe: impl Fn(f64, f64) -> f64) {
    let seeds = [[(); LANES]; 4].map(|word| word.map(|()| stream.next_u64()));
    dispatch!(simd => {
        let (mut streams, mut noise) = (Streams::new(simd, seeds), [[0.0; LANES]; BATCH]);
        for values in values.chunks_mut(BATCH * LANES) {
            let (pairs, _) = noise[..2 * values.len().div_ceil(2 * LANES)].as_chunks_mut();
            for [square, turn] in &mut *pairs {
                (ln(-streams.uniform() + 2.0) * -2.0).store_array(square);
                streams.uniform().store_array(turn);
            }
            for [first, second] in pairs {
                let radius = V::load_array_ref(simd, first).max(0.0).sqrt();
                let [cos, sin] = direction(V::load_array_ref(simd, second) - 1.5);
                (radius * cos).store_array(first);
                (radius * sin).store_array(second);
            }
            for (value, &noise) in values.iter_mut().zip(noise.as_flattened()) {
                *value = observe(*value, noise);
            }
        }
    });
}

/// A xoshiro256++ generator in each lane. The library's gives one number at a time.
struct Streams<S: Simd>([u64x8<S>; 4]);

impl<S: Simd> Streams<S> {
    #[inline(always)]
    fn new(simd: S, seeds: [[u64; LANES]; 4]) -> Self {
        let mut words = [u64x8::splat(simd, 0); 4];
        for k in 0..4 {
            words[k] = u64x8::load_array(simd, seeds[k]);
        }
        Self(words)
    }

    /// Uniform on [1, 2).
    #[inline(always)]
    fn uniform(&mut self) -> V<S> {
        let [a, b, c, d] = self.0;
        let bits = rotate(a + d, 23) + a;
        self.0 = [a ^ d ^ b, b ^ c ^ a, c ^ a ^ (b << 17), rotate(d ^ b, 45)];
        V::from_bits(bits >> 12 | 1f64.to_bits())
    }
}

#[inline(always)]
fn rotate<S: Simd>(words: u64x8<S>, by: u32) -> u64x8<S> {
    words << by | words >> (64 - by)
}

/// The cosine and sine of up to half a turn either way.
#[inline(always)]
fn direction<S: Simd>(turns: V<S>) -> [V<S>; 2] {
    // Taylor's series for the sine of a quarter of the angle, which is then doubled twice.
    const SERIES: [f64; 8] = {
        let (mut series, mut k) = ([1.0; 8], 1);
        while k < 8 {
            series[k] = -series[k - 1] / (2 * k * (2 * k + 1)) as f64;
            k += 1;
        }
        series
    };
    let angle = turns * std::f64::consts::FRAC_PI_2;
    let sin = polynomial(angle * angle, SERIES) * angle;
    let square = sin * sin;
    let (cos, sin) = (-(square + square) + 1.0, (sin + sin) * (-square + 1.0).sqrt());
    [(cos - sin) * (cos + sin), (sin + sin) * cos]
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_xoshiro::Xoshiro256PlusPlus as Stream;

    use super::*;

    #[test]
    fn matches_the_formula_on_the_library_s_numbers() {
        let mut found = [0.0; 1000];
        apply(&mut found, &mut Stream::seed_from_u64(1), |_, noise| noise);
        let mut source = Stream::seed_from_u64(1);
        let words: Vec<u64> = (0..4 * LANES).map(|_| source.next_u64()).collect();
        for lane in 0..LANES {
            let seed = std::array::from_fn(|k| words[k / 8 * LANES + lane].to_le_bytes()[k % 8]);
            let mut stream = Stream::from_seed(seed);
            let mut uniform = || (stream.next_u64() >> 12) as f64 / 2f64.powi(52);
            for pair in found.chunks_exact(2 * LANES) {
                let radius = (-2.0 * (1.0 - uniform()).ln()).sqrt();
                let (sin, cos) = (std::f64::consts::TAU * (uniform() - 0.5)).sin_cos();
                assert!(
                    (pair[lane] - radius * cos).hypot(pair[LANES + lane] - radius * sin) < 1e-13
                );
            }
        }
    }
}
