//! Gaussian noise, sixteen samples at a time, by the method of Box and Muller.
//!
//! No multiplication is fused with an addition, so every instruction set gives the same bits.

use rand::Rng;

use crate::simd::*;

const BATCH: usize = 256;

/// Replaces each value by `observe(value, noise)`, with standard normal noise.
#[inline(always)]
pub(super) fn apply(values: &mut [f64], stream: &mut impl Rng, observe: impl Fn(f64, f64) -> f64) {
    let mut noise = [0.0; BATCH];
    for values in values.chunks_mut(BATCH) {
        let noise = &mut noise[..values.len().next_multiple_of(2 * LANES)];
        // Uniform on [1, 2).
        noise.fill_with(|| f64::from_bits(stream.next_u64() >> 12 | 1f64.to_bits()));
        dispatch!(simd => {
            for pair in noise.chunks_exact_mut(2 * LANES) {
                let (first, second) = pair.split_at_mut(LANES);
                let [x, y] = normals(V::from_slice(simd, first), V::from_slice(simd, second));
                x.store_slice(first);
                y.store_slice(second);
            }
            for (value, &noise) in values.iter_mut().zip(&*noise) {
                *value = observe(*value, noise);
            }
        });
    }
}

#[inline(always)]
fn normals<S: Simd>(first: V<S>, second: V<S>) -> [V<S>; 2] {
    let radius = (ln(-first + 2.0) * -2.0).max(0.0).sqrt();
    // Taylor's series on a quarter of the angle, which is then doubled twice.
    let angle = (second - 1.5) * std::f64::consts::FRAC_PI_2;
    let (square, one) = (angle * angle, V::splat(first.simd, 1.0));
    let (mut cos, mut sinc) = (one, one);
    for term in (1..8).rev() {
        let even = f64::from(2 * term);
        cos = one - cos * (square * (1.0 / (even * (even - 1.0))));
        sinc = one - sinc * (square * (1.0 / (even * (even + 1.0))));
    }
    let mut sin = sinc * angle;
    for _ in 0..2 {
        (cos, sin) = ((cos - sin) * (cos + sin), (sin + sin) * cos);
    }
    [radius * cos, radius * sin]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_formula() {
        for k in 0..1000 {
            let (u, v) = (1.0 + f64::from(k + 1) / 1001.0, 1.0 + f64::from(k * 37 % 1000) / 1000.0);
            let [x, y] =
                dispatch!(simd => normals(V::splat(simd, u), V::splat(simd, v)).map(|z| z[0]));
            let (radius, angle) =
                ((-2.0 * (2.0 - u).ln()).sqrt(), std::f64::consts::TAU * (v - 1.5));
            assert!((x - radius * angle.cos()).hypot(y - radius * angle.sin()) < 1e-13, "{u} {v}");
        }
    }
}
